"""A person's verdicts in place of the verifier's."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from framewalk.runtime.errors import FramewalkError, suggest
from framewalk.storage.results import VERDICTS, Outcome, Overruled
from framewalk.storage.table import Table, column_key, whole_number

COLUMNS = ("level", "sample", "verdict", "note", "video_digest")

Marks = Mapping[tuple[str, int], tuple[str, str]]
"""By level and sample: a verdict, and a note."""


def read_marks(path: Path, outcomes: Sequence[Outcome]) -> Marks:
    """A CSV as the page saves it. Only `level` and `verdict` are needed."""
    table, scored = Table(path, COLUMNS, ",".join(COLUMNS)), {(o.level, o.sample): o for o in outcomes}
    if lacking := {"level", "verdict"} - set(map(column_key, table.columns)):
        raise FramewalkError(f"{path}: the column '{min(lacking)}' is missing. Begin with `level,sample,verdict`.")
    marks: dict[tuple[str, int], tuple[str, str]] = {}
    for line, cells in table.rows(column_key):
        row, where = {name: cell.removeprefix("'") for name, cell in cells.items()}, f"{path}: line {line}"
        key, verdict = (row["level"], whole_number(row.get("sample") or "0")), row["verdict"].lower()
        if verdict not in VERDICTS:
            raise FramewalkError(f"{where}: the verdict is {verdict!r:.40}. {suggest(verdict, VERDICTS)}")
        if (outcome := scored.get(key)) is None or outcome.status != "scored" or outcome.solved is None:  # type: ignore[arg-type]
            raise FramewalkError(
                f"{where}: sample {row.get('sample') or 0} of {key[0]!r:.80} has no verdict to overrule."
            )
        if row.get("video_digest", "").lower() not in ("", outcome.video_digest):
            raise FramewalkError(f"{where}: it is about another video than {outcome.video}. Remove the row.")
        if marks.setdefault((outcome.level, outcome.sample), (verdict, row.get("note", "")))[0] != verdict:
            raise FramewalkError(f"{where}: an earlier row gives that video another verdict. Remove one.")
    return marks


def standing_marks(earlier: Iterable[Outcome], outcomes: Iterable[Outcome]) -> Marks:
    """Those of an earlier scoring whose videos have not changed."""
    marked = {(o.level, o.video_digest): (o.verdict, o.overruled.note) for o in earlier if o.overruled}
    return {(o.level, o.sample): marked[key] for o in outcomes if (key := (o.level, o.video_digest)) in marked}


def overrule(outcome: Outcome, marks: Marks) -> Outcome:
    """Only `solved` and `exact` change: the rest is measured, and a person has not measured it."""
    verdict, note = marks.get((outcome.level, outcome.sample), (outcome.verdict, ""))
    if verdict == outcome.verdict:
        return outcome
    kept = Overruled(solved=bool(outcome.solved), exact=bool(outcome.exact), note=note)
    return outcome.model_copy(update={"solved": verdict != "failed", "exact": verdict == "exact", "overruled": kept})
