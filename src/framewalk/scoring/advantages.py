"""`advantages`: recorded graphs in, advantages and diagnostics out."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from framewalk.preferences import Method, WalkSettings, advantages
from framewalk.preferences.diagnostics import diagnose, diagnose_answers
from framewalk.preferences.graphs import Graph, read_graphs, stack_graphs
from framewalk.preferences.matrix import RECIPROCITY
from framewalk.preferences.walk import walk
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.progress import warn
from framewalk.storage.outputs import check_output

BATCH_ENTRIES = 2**20


def rank_graphs(
    path: Path, method: Method, settings: WalkSettings, picture: Path | None, group: str | None
) -> list[dict[str, Any]]:
    """One row for each group, in the file's order. `picture` gets the graph of `group`, or else of the first."""
    if picture:
        check_output(picture, [path])
    graphs, alike = read_graphs(path), defaultdict(list)
    for graph in graphs:
        alike[np.shape(graph.pairwise), np.shape(graph.scores)].append(graph)  # type: ignore[arg-type]
    rows: dict[Graph, dict[str, Any]] = {}
    for (shape, _), members in alike.items():
        size = BATCH_ENTRIES // int(np.prod(shape))
        for batch in (members[start : start + size] for start in range(0, len(members), size)):
            rows |= dict(zip(batch, _rank(batch, method, settings, path), strict=True))
    _warn_of_raw_answers(list(rows.values()), path)
    if picture:
        from framewalk.report.graph import draw_graph

        drawn = next((graph for graph in graphs if group in (None, str(graph.id))), None)
        if drawn is None or drawn.pairwise is None:
            raise FramewalkError(f"{path}: it has no group '{group}' with pairwise preferences. Name another --group.")
        draw_graph(picture, f"{drawn.id} ({method})", drawn.pairwise, np.array(rows[drawn]["advantages"]))
    return [rows[graph] for graph in graphs]


def _warn_of_raw_answers(rows: Sequence[dict[str, Any]], path: Path) -> None:
    if gaps := [gap for row in rows if (gap := row.get("order_disagreement", 0)) > RECIPROCITY]:
        warn(
            f"In {len(gaps)} of {len(rows)} groups of {path}, opposite entries do not add up to 1: the two orders "
            f"disagree by {np.mean(gaps):.3f} on average. They are taken as a judge's raw answers, and averaged."
        )
    if shares := [share for row in rows if (share := row.get("unasked", 0))]:
        warn(
            f"In {len(shares)} of {len(rows)} groups of {path}, {np.mean(shares):.0%} of the pairs were never asked. "
            "They count as no preference."
        )


def _rank(graphs: Sequence[Graph], method: Method, settings: WalkSettings, path: Path) -> list[dict[str, Any]]:
    pairwise, scores = stack_graphs(graphs)
    try:
        if method == "rap-walk" and pairwise is not None:
            columns = vars(walk(pairwise, settings)).copy()
            del columns["clarity"]  # the diagnostics give its mean
        else:
            columns = {"advantages": advantages(method, pairwise, scores, settings)}
    except FramewalkError as error:
        if len(graphs) == 1:
            raise FramewalkError(f"{path}: group {graphs[0].id!r}: {error}") from None
        return [row for graph in graphs for row in _rank([graph], method, settings, path)]
    if pairwise is not None:
        columns |= diagnose(pairwise, columns["advantages"])
        columns |= diagnose_answers(np.array([graph.answers for graph in graphs]))
    return [
        {"id": graph.id, "method": method} | {name: values[index].tolist() for name, values in columns.items()}
        for index, graph in enumerate(graphs)
    ]
