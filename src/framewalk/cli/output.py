"""Options that commands share, and printing their results."""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from framewalk.runtime import MAX_SEED
from framewalk.runtime.errors import FramewalkError, Stopped, suggest

if TYPE_CHECKING:
    from framewalk.storage.results import Summary
    from framewalk.verifier import Verdict
    from framewalk.verifier.settings import Settings

CHOSEN = "chosen by their scores"
MAX_LISTED = 10

Word = TypeVar("Word", bound=str)

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
Seed = Annotated[int, typer.Option(min=0, max=MAX_SEED, metavar="N", help="The same seed gives the same result.")]
Overrides = Annotated[list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Settings to change.")]
Workers = Annotated[int | None, typer.Option(min=1, max=256, metavar="N", help="Processes; by default one per core.")]
Plugins = Annotated[list[str] | None, typer.Option("--plugin", metavar="MODULE:NAME", help="Load a game of your own.")]
Answer = Annotated[str | None, typer.Option(help="walk (the default), or line: one is drawn from start to goal.")]


@contextmanager
def working(plugins: Sequence[str] | None = None) -> Iterator[None]:
    """Load plug-in games, and keep what they or a library print off standard output."""
    from framewalk.puzzles import get_game

    with redirect_stdout(sys.stderr):
        for name in plugins or ():
            get_game(name)
        try:
            yield
        except Stopped as stop:  # typer would take it for a plain Ctrl-C, and say nothing
            print(f"Stopped. {stop}")
            raise typer.Exit(stop.exit_status) from None


def choose(option: str, word: str, choices: Sequence[Word]) -> Word:
    for choice in choices:
        if word.strip().lower().replace("_", "-") == choice:
            return choice
    raise FramewalkError(f"Unknown {option} '{word}'. {suggest(word, choices)}")


def verifier_settings(overrides: list[str] | None, answer: str | None) -> "Settings":
    from framewalk.settings.overrides import configure
    from framewalk.verifier.settings import Settings

    chosen = {"tolerances": {"answer": choose("answer", answer, ["walk", "line"])}} if answer else {}
    return configure(Settings, chosen, overrides or [])


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))


def print_result(document: Any, text: str, as_json: bool) -> None:
    if as_json:
        print_json(document)
    else:
        print(text)


def print_list(title: str, items: Sequence[str]) -> None:
    if items:
        print(f"{title}: {len(items)}", *items[:MAX_LISTED], *["..."] * (len(items) > MAX_LISTED), sep="\n  ")


def print_verdict(verdict: "Verdict") -> None:
    print(verdict.describe())
    for name in ("solved", "exact", "precision", "progress", "step_deviation", "fidelity", "reward"):
        value = getattr(verdict, name)
        shown = "-" if value is None else ("no", "yes")[value] if isinstance(value, bool) else f"{value:.3f}"
        print(f"  {name:<16}{shown}")
    for violation in verdict.violations:
        print(f"  {'violation':<16}{violation.kind} at frame {violation.frame}: {violation.message}")


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str]], caption: str | None = None) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    columns = (Column(header, justify="right" if index else "left") for index, header in enumerate(headers))
    table = Table(*columns, box=box.SIMPLE_HEAD, caption=caption, show_edge=False, collapse_padding=True)
    for row in rows:
        table.add_row(*("".join(c if c.isprintable() or c == "\n" else "?" for c in cell) for cell in row))
    console = Console(markup=False, highlight=False, emoji=False)
    console.width = max(console.width, 120, 16 * len(headers))
    console.print(table)


def print_summaries(summaries: Mapping[str, "Summary"], titles: Mapping[str, str] | None = None) -> None:
    from framewalk.storage.results import METRICS, format_mean

    if all(summary.exact is None for summary in summaries.values()):
        for name, summary in summaries.items():
            if summary.levels:
                print(f"{name}: {summary.levels} tasks, {_describe_scores(summary)}")
        return
    titles = titles or METRICS
    rows = (
        [name, str(summary.levels), *("\n".join(format_mean(summary, m)).replace(" to ", "-") for m in titles)]
        for name, summary in summaries.items()
    )
    headers = ["", "Levels", *(title.replace(" ", "\n", 1) for title in titles.values())]
    print_table(headers, rows, caption="Percent, with 95% intervals")


def _describe_scores(summary: "Summary") -> str:
    scores = []
    for name in (*summary.measures, "reward"):
        if name in summary.intervals:
            low, high = summary.intervals[name]
            scores.append(f"{name} {summary.mean(name):.4f} ({low:.4f} to {high:.4f})")
    scores += [f"{part} {mean:.4f}" for part, mean in summary.parts.items()]
    return ", ".join(scores) or "not scored: they have no levels. Set reward.name to score them."


def print_details(summary: "Summary", has_violations: bool = True) -> None:
    if has_violations and summary.exact is not None:
        violations = ", ".join(f"{kind} {count}" for kind, count in summary.violations.items())
        print(f"Violations: {violations or 'none'}")
    if summary.overruled:
        print(
            f"A person overruled {summary.overruled} verdicts. By the verifier: {_list_scores(summary.by_the_verifier)}"
        )
    for k, scores in summary.best_of.items() if max(summary.best_of, default=1) > 1 else ():
        print(f"Best of {k}: {_list_scores(scores)}" + f" ({CHOSEN})" * (k > 1))
    for k, screened in summary.screened.items():
        how = f"{CHOSEN} after {screened.steps} denoising steps, at {screened.cost:.0%} of the cost"
        print(f"Screened best of {k}: {_list_scores(screened.scores)} ({how})")


def _list_scores(scores: Mapping[str, float]) -> str:
    from framewalk.storage.results import METRICS

    return ", ".join(f"{name} {x:.1%}" if name in METRICS else f"{name} {x:.4f}" for name, x in scores.items())
