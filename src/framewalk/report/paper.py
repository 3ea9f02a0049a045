"""A paper's table: a row for each model, and columns by game and metric."""

from dataclasses import dataclass

from framewalk.storage.comparison import Comparison, MetricTable, Row


@dataclass(frozen=True)
class PaperTable:
    caption: str
    groups: dict[str, list[str]]
    """The two rows of headers: each game, and the metrics under it."""
    rows: dict[str, list[tuple[str, bool]]]
    """By model: each cell's text, and whether it is bold."""


def paper_table(comparison: Comparison) -> PaperTable:
    columns: dict[str, list[tuple[MetricTable, Row]]] = {}
    for table in comparison.tables:
        for row in table.rows:
            columns.setdefault(row.group, []).append((table, row))
    if len(columns) == 2 and "all" in columns:  # it would repeat the one game
        del columns["all"]
    columns = dict(sorted(columns.items(), key=lambda column: column[0] == "all"))

    def cell(table: MetricTable, row: Row, model: int) -> tuple[str, bool]:
        score = row.scores[model]
        return ("-", False) if score is None else (table.number(score.mean), row.is_best[model])

    cells = [column for own in columns.values() for column in own]
    unit = "Rates are in percent. " if any(table.is_percent for table in comparison.tables) else ""
    overruled = "".join(f" {name} has {n} overruled verdicts." for name, n in comparison.overruled.items())
    return PaperTable(
        f"Means over levels. {unit}The best of a column is bold, if all were scored alike on equal levels.{overruled}",
        {group: [table.title for table, _ in own] for group, own in columns.items()},
        {name: [cell(table, row, place) for table, row in cells] for place, name in enumerate(comparison.models)},
    )
