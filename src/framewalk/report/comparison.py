"""A comparison as Markdown, LaTeX, CSV or a page."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from framewalk.report.causes import failures
from framewalk.report.html import link_video, write_page
from framewalk.report.paper import PaperTable, paper_table
from framewalk.report.tables import write_csv
from framewalk.runtime.errors import FramewalkError
from framewalk.storage.comparison import Comparison, Contest, Estimate, MetricTable, Row
from framewalk.storage.files import write_text
from framewalk.storage.results import Outcome
from framewalk.video import VideoFile

LATEX_SPELLINGS = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}
"""Brackets and a star are braced too: at the start of a row, LaTeX would read them as arguments of the line break."""
MODELS_THAT_FIT = 3


@dataclass(frozen=True)
class Cell:
    mean: str = "-"
    low: str = ""
    high: str = ""
    is_bold: bool = False
    note: str = ""
    """The number of levels, where the scores of a row are over different ones."""

    @property
    def interval(self) -> str:
        return ", ".join(filter(None, (self.low and f"{self.low} to {self.high}", self.note)))


@dataclass(frozen=True)
class PrintedTable:
    """Each section is a list of (group, cells)."""

    title: str
    bolding: str
    headers: list[str]
    sections: list[list[tuple[str, list[Cell]]]]

    @property
    def caption(self) -> str:
        return f"{self.title} {self.bolding}"


def printed_tables(comparison: Comparison) -> Iterator[PrintedTable]:
    """For each metric: the scores, and then the differences."""
    first, *others = comparison.models
    for table in comparison.tables:
        unit = " in percent" if table.is_percent else ""
        scores: dict[str, list[tuple[str, list[Cell]]]] = {}
        differences: dict[str, list[tuple[str, list[Cell]]]] = {}
        for row in table.rows:
            cells = [_cell(table, row, score, is_best) for score, is_best in zip(row.scores, row.is_best, strict=True)]
            scores.setdefault(row.by, []).append((row.group, cells))
            cells = [
                _cell(table, row, gain, bool(gain and gain.excludes_zero), signed=True) for gain in row.differences
            ]
            differences.setdefault(row.by, []).append((row.group, cells))
        title = f"{table.title}{unit}, with 95% intervals over levels."
        yield PrintedTable(
            title,
            "The best of a row is bold, if all are scored alike on the same levels.",
            comparison.models,
            list(scores.values()),
        )
        if others:
            title = f"{table.title}: the difference from {first} on the same levels."
            yield PrintedTable(
                title, "It is bold if its 95% interval leaves out 0.", others, list(differences.values())
            )


def _cell(table: MetricTable, row: Row, estimate: Estimate | None, is_bold: bool, signed: bool = False) -> Cell:
    if estimate is None:
        return Cell()
    mean, low, high = (table.number(value, signed) for value in (estimate.mean, estimate.low, estimate.high))
    return Cell(mean, low, high, is_bold, "" if row.has_same_levels else f"n={estimate.levels}")


def _on_one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", _on_one_line(text))


def _write_markdown(path: Path, comparison: Comparison) -> None:
    lines = [f"> {_markdown_text(warning)}\n" for warning in comparison.warnings]
    if comparison.is_by_model:
        return write_text(path, "\n".join([*lines, *_paper_in_markdown(paper_table(comparison))]))
    for table in printed_tables(comparison):
        lines += [_markdown_text(table.caption), "", f"| | {' | '.join(map(_markdown_text, table.headers))} |"]
        lines.append("| --- |" + " ---: |" * len(table.headers))
        for group, cells in (row for section in table.sections for row in section):
            texts = ((f"**{c.mean}**" if c.is_bold else c.mean) + f" ({c.interval})" * bool(c.low) for c in cells)
            lines.append(f"| {_markdown_text(group)} | {' | '.join(texts)} |")
        lines.append("")
    return write_text(path, "\n".join(lines))


def _paper_in_markdown(table: PaperTable) -> Iterator[str]:
    headers = [_markdown_text(f"{group}: {metric}") for group, metrics in table.groups.items() for metric in metrics]
    yield from (
        _markdown_text(table.caption),
        "",
        f"| Model | {' | '.join(headers)} |",
        "| --- |" + " ---: |" * len(headers),
    )
    for model, cells in table.rows.items():
        texts = (f"**{text}**" if is_bold else text for text, is_bold in cells)
        yield f"| {_markdown_text(model)} | {' | '.join(texts)} |"
    yield ""


def _latex_text(text: str) -> str:
    return _on_one_line(text).translate(str.maketrans(LATEX_SPELLINGS))


def _latex_cell(cell: Cell) -> str:
    if not cell.low:
        return "--"
    mean = rf"\mathbf{{{cell.mean}}}" if cell.is_bold else cell.mean
    note = f" ${cell.note}$" if cell.note else ""
    return rf"${mean}$ {{\scriptsize $[{cell.low}, {cell.high}]${note}}}"


def _paper_in_latex(table: PaperTable) -> Iterator[str]:
    """It shrinks to the line's width if it is wider."""
    spans, rules, metrics = [""], [], ["Model"]
    for group, own in table.groups.items():
        spans.append(rf"\multicolumn{{{len(own)}}}{{c}}{{{_latex_text(group)}}}")
        rules.append(rf"\cmidrule(lr){{{len(metrics) + 1}-{len(metrics) + len(own)}}}")
        metrics += map(_latex_text, own)
    yield from (r"\begin{table}[htbp]", r"\centering", rf"\caption{{{_latex_text(table.caption)}}}")
    yield r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
    yield from (rf"\begin{{tabular}}{{l{'r' * (len(metrics) - 1)}}}", r"\toprule", " & ".join(spans) + r" \\")
    yield from (" ".join(rules), " & ".join(metrics) + r" \\", r"\midrule")
    for model, cells in table.rows.items():
        texts = (
            "--" if text == "-" else rf"$\mathbf{{{text}}}$" if is_bold else f"${text}$" for text, is_bold in cells
        )
        yield " & ".join([f"{{{_latex_text(model)}}}", *texts]) + r" \\"
    yield from (r"\bottomrule", r"\end{tabular}}", r"\end{table}")


def _write_latex(path: Path, comparison: Comparison) -> None:
    packages = "booktabs,graphicx" if comparison.is_by_model else "booktabs"
    lines = [rf"% Needs \usepackage{{{packages}}}.", *(f"% {_on_one_line(warning)}" for warning in comparison.warnings)]
    lines += _paper_in_latex(paper_table(comparison)) if comparison.is_by_model else []
    for table in [] if comparison.is_by_model else printed_tables(comparison):
        lines += ["", r"\begin{table}[htbp]", r"\centering", rf"\caption{{{_latex_text(table.caption)}}}"]
        lines += [r"\footnotesize\setlength{\tabcolsep}{3pt}"] * (len(table.headers) >= MODELS_THAT_FIT)
        lines += [rf"\begin{{tabular}}{{l{'r' * len(table.headers)}}}", r"\toprule"]
        lines.append(" & ".join(["", *map(_latex_text, table.headers)]) + r" \\")
        for section in table.sections:
            lines.append(r"\midrule")
            lines += [" & ".join([f"{{{_latex_text(g)}}}", *map(_latex_cell, cells)]) + r" \\" for g, cells in section]
        lines += [r"\bottomrule", r"\end{tabular}", r"\end{table}"]
    write_text(path, "\n".join(lines) + "\n")


def _write_csv(path: Path, comparison: Comparison) -> None:
    def columns(estimate: Estimate | None, prefix: str) -> dict[str, float | None]:
        return {prefix + field: getattr(estimate, field, None) for field in Estimate.model_fields}

    rows = [
        {"metric": table.metric, "by": row.by, "group": row.group, "model": model}
        | columns(score, "")
        | columns(difference, "difference_")
        for table in comparison.tables
        for row in table.rows
        for model, score, difference in zip(comparison.models, row.scores, [None, *row.differences], strict=True)
    ]
    write_csv(path, rows)


def write_comparison_page(path: Path, comparison: Comparison) -> None:
    levels = []
    for contest in comparison.contests:
        clips = []
        for model, folder, outcome in zip(comparison.models, comparison.folders, contest.outcomes, strict=True):
            if outcome:
                source = outcome.video and link_video(folder / outcome.video, path)
                clips.append({"model": model, "outcome": outcome, "source": source})
        if any(clip["source"] for clip in clips):
            levels.append((contest, clips))
    title = f"{len(comparison.models)} models compared"
    tables, stacks = list(printed_tables(comparison)), failures(comparison.failures, comparison.videos)
    write_page(path, "compare.html", title=title, comparison=comparison, levels=levels, tables=tables, failures=stacks)


def _write_figure(path: Path, comparison: Comparison) -> None:
    """Of the level on which the models disagree most, among those of which most have a video."""
    from framewalk.report.filmstrip import write_filmstrip  # matplotlib is slow to import

    def rows(contest: Contest) -> dict[str, tuple[VideoFile, Outcome]]:
        entries = zip(comparison.models, comparison.folders, contest.outcomes, strict=True)
        filmed = ((model, folder / own.video, own) for model, folder, own in entries if own and own.video)
        return {model: (VideoFile(file), own) for model, file, own in filmed if file.exists()}

    if not (shown := max(map(rows, comparison.contests), key=len)):
        raise FramewalkError(f"{path}: these results have no videos left to show. Put them back, or leave it out.")
    write_filmstrip(path, shown)


WRITERS: dict[str, Callable[[Path, Comparison], None]] = {
    ".md": _write_markdown,
    ".tex": _write_latex,
    ".csv": _write_csv,
    ".html": write_comparison_page,
    **dict.fromkeys((".png", ".pdf", ".svg"), _write_figure),
}
