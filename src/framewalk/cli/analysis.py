"""Commands that read what earlier ones recorded."""

from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

from typer import Argument, Option

from framewalk.cli.output import AsJson, Overrides, choose, print_json, print_result, print_table, working

MAX_GROUPS_SHOWN = 40
RATES = {
    "cycle": "Groups with a cycle",
    "cycle_past_0.025": "  among wins above 0.525",
    "cycle_past_0.05": "  among wins above 0.55",
    "near_ties": "Pairs that are near ties",
    "clarity": "Mean clarity",
    "top_changed": "Top video is not the win rate's",
}


def advantages(
    graphs: Annotated[Path, Argument(help="Recorded preferences, as JSON or JSON Lines; or a run that saved some.")],
    overrides: Overrides = None,
    method: Annotated[
        str, Option(help="rap-walk, win-rate, bradley-terry, rank-centrality or pointwise.")
    ] = "rap-walk",
    draw: Annotated[Path | None, Option(help="Draw a group's graph into this .png, .svg or .pdf.")] = None,
    group: Annotated[str | None, Option(metavar="ID", help="The group to draw; by default the first.")] = None,
    as_json: AsJson = False,
) -> None:
    """Turn pairwise preferences into advantages, and say how tangled they are.

    Overrides change RAP-Walk's constants, as in entropy_floor=0.9 or solver=iteration.

    Example: framewalk advantages graphs.json --method rap-walk --draw graph.png
    """
    from framewalk.preferences import METHODS, WalkSettings
    from framewalk.scoring.advantages import rank_graphs
    from framewalk.settings.overrides import configure

    settings = configure(WalkSettings, {}, overrides or [])
    rows = rank_graphs(graphs, choose("method", method, METHODS), settings, draw, group)
    return print_json(rows) if as_json else _print_advantages(rows)


def _print_advantages(rows: list[dict[str, Any]]) -> None:
    shown = ([str(row["id"]), " ".join(f"{a:+.3f}" for a in row["advantages"])] for row in rows[:MAX_GROUPS_SHOWN])
    hint = f"The first {MAX_GROUPS_SHOWN} of {len(rows)}; --json gives all" if len(rows) > MAX_GROUPS_SHOWN else None
    print_table(["Group", "Advantages"], shown, caption=hint)
    for key, title in RATES.items():
        if values := [row[key] for row in rows if key in row]:
            print(f"{title:34}{fmean(values):.1%}")


def report(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="Runs, or folders of eval or score.")],
    out: Annotated[Path | None, Option(help="The page; by default one run's own, or report.html here.")] = None,
    as_json: AsJson = False,
) -> None:
    """Build the page of a run, even one that is still going, or compare several.

    Example: framewalk report runs/my-sft runs/my-rl --out compare.html
    """
    from framewalk.scoring.pages import build_report

    with working():
        page = build_report(folders, out)
    print_result({"report": str(page)}, f"Open {page}", as_json)


def compare(
    results: Annotated[list[Path], Argument(metavar="RESULTS...", help="Folders of score or eval, one per model.")],
    out: Annotated[
        list[Path] | None, Option(help="A .md, .tex, .csv or .html file, or a .png or .pdf filmstrip. Repeatable.")
    ] = None,
    metric: Annotated[list[str] | None, Option(help="Such as exact, pass@4 or failures. May be repeated.")] = None,
    by: Annotated[list[str] | None, Option(help="game, difficulty, skin, game/skin or all. May be repeated.")] = None,
    paper: Annotated[bool, Option("--paper", help="In .tex and .md: one table, with a row for each model.")] = False,
    as_json: AsJson = False,
) -> None:
    """Set models side by side. A column is named after its folder, and differences are from the first.

    Example: framewalk compare scores/wan scores/veo scores/sora --out table.tex --out page.html
    """
    from framewalk.report.comparison import printed_tables
    from framewalk.scoring.compare import compare_folders

    with working():
        comparison = compare_folders(results, out or [], metric or [], by or [], paper)
    if as_json:
        return print_json(comparison.model_dump(mode="json") | {"out": list(map(str, out or []))})
    for table in printed_tables(comparison):
        rows = (row for section in table.sections for row in section)
        lines = ([group, *(f"{c.mean}\n{c.interval}" if c.low else c.mean for c in cells)] for group, cells in rows)
        print(table.title)
        print_table(["", *table.headers], lines)
    return print(f"Wrote {', '.join(map(str, out))}" if out else "Add --out to write a table or a page.")


def list_built_in(
    what: Annotated[str | None, Argument(help="games, rewards, objectives, families, recipes or studies.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the built-in games, rewards, objectives, model families, recipes and studies.

    Example: framewalk list recipes
    """
    from framewalk.cli.listing import SECTIONS

    listed = {name: SECTIONS[name]() for name in ([choose("list", what, list(SECTIONS))] if what else SECTIONS)}
    lines = []
    for section, entries in listed.items():
        lines += ["", section.capitalize(), *(f"  {name:<24}{about}" for name, about in entries.items())]
    print_result(listed, "\n".join(lines[1:]), as_json)
