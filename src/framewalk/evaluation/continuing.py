"""Folders of `eval` and `sample`, which the same job can continue."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from framewalk.runtime import ranks
from framewalk.runtime.errors import FramewalkError
from framewalk.settings.overrides import differences
from framewalk.storage import migrations
from framewalk.storage.files import read_json, write_json
from framewalk.storage.runs import Run, claim


@contextmanager
def continuing(out: Path, kind: str, identity: dict[str, Any], resume: bool = True) -> Iterator[Run]:
    """Claim a folder for all ranks: a new one, or one that a job with the same identity began."""
    with ranks.entered_on_main(claim(out, resume)) as run:
        ranks.on_main(lambda: _open(run, kind, identity))
        yield run


def _open(run: Run, kind: str, identity: dict[str, Any]) -> None:
    run.check_kind(kind)
    if (record := run.path / "settings.json").is_file():
        _check_same(record, identity)
    else:
        run.begin(kind)
    write_json(record, identity)


def _check_same(record: Path, identity: dict[str, Any]) -> None:
    stored = read_json(record)
    if not (isinstance(stored, dict) and isinstance(stored.get("data"), dict)):
        raise FramewalkError(f"{record}: it is damaged. Name another --out.")
    if changed := differences(migrations.identity(stored, identity), identity):
        raise FramewalkError(f"{record.parent}: it was begun with {changed:.300}. Use the same, or another --out.")
