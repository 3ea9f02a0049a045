"""Recorded preferences: [{"id": ..., "pairwise": [[...]]}], as a JSON list or as JSON Lines."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from framewalk.preferences.matrix import MAX_GROUP, Array, average_orders, read_answers
from framewalk.runtime.errors import FramewalkError
from framewalk.storage.files import check_version, read_records

VERSION = 1
MAX_GRAPH_BYTES = 256 * 2**20
MAX_SCORE = 1e100


@dataclass(frozen=True, eq=False)
class Graph:
    id: str | int
    pairwise: Array | None
    scores: Array | None = None
    """Each video's own score, for the pointwise baseline."""
    answers: Array | None = None
    """`pairwise` as the judge gave it, with NaN for what was not asked."""

    def to_record(self, **more: Any) -> dict[str, Any]:
        arrays = {"pairwise": self.pairwise, "scores": self.scores}
        known = {name: values.tolist() for name, values in arrays.items() if values is not None}
        return {"version": VERSION, "id": self.id, **more, **known}


def read_graphs(path: Path) -> list[Graph]:
    """A file, or a run's folder of them."""
    folder = next((found for found in (path / "graphs", path) if found.is_dir()), None)
    files = sorted(folder.glob("*.json")) if folder else [path]
    graphs = [_parse(record, file, place) for file in files for place, record in read_records(file, MAX_GRAPH_BYTES)]
    if not graphs:
        raise FramewalkError(f'{path}: it holds no groups. Write each as {{"id": ..., "pairwise": [[...]]}}.')
    return graphs


def _parse(record: Any, path: Path, place: str) -> Graph:
    fields = {key.strip().lower(): value for key, value in record.items()} if isinstance(record, dict) else {}
    name = fields.get("id", place)
    if not isinstance(name, str | int):
        raise FramewalkError(f"{path}: {place}: the id is {name!r:.40}. Write it as text.")
    source = f"{path}: group {name!r:.80}"
    if isinstance(fields.get("version"), int):
        check_version(fields, VERSION, path)
    if fields.get("pairwise") is None and fields.get("scores") is None:
        raise FramewalkError(f'{source}: the key `pairwise` is missing. Write {{"id": ..., "pairwise": [[...]]}}.')
    answers = None if fields.get("pairwise") is None else read_answers(fields["pairwise"], source)
    pairwise = None if answers is None else average_orders(answers)
    if pairwise is not None and pairwise.ndim != 2:
        raise FramewalkError(f"{source}: pairwise is nested too deeply. Give G rows of G numbers.")
    if (scores := fields.get("scores")) is None:
        return Graph(name, pairwise, None, answers)
    sizes = range(2, MAX_GROUP + 1) if pairwise is None else [len(pairwise)]
    is_list = isinstance(scores, list) and len(scores) in sizes
    if not (is_list and all(isinstance(score, int | float) and abs(score) < MAX_SCORE for score in scores)):
        raise FramewalkError(f"{source}: scores is {scores!r:.60}. Give one finite number for each video.")
    return Graph(name, pairwise, np.array(scores, dtype=np.float64), answers)


def stack_graphs(graphs: Sequence[Graph]) -> tuple[Array | None, Array | None]:
    """The preferences (N, G, G) and scores (N, G) of graphs that are alike."""
    columns: list[Any] = [[graph.pairwise for graph in graphs], [graph.scores for graph in graphs]]
    pairwise, scores = (None if column[0] is None else np.stack(column) for column in columns)
    return pairwise, scores
