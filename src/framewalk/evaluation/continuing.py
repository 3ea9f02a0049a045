"""Folders of `eval` and `sample`, which the same job can continue."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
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
    with ExitStack() as held:

        def open_folder() -> Run:
            run = held.enter_context(claim(out, resume))
            record = out / "settings.json"
            run.check_kind(kind)
            if record.is_file():
                _check_same(record, identity)
            else:
                run.begin(kind)
            write_json(record, identity)
            return run

        yield ranks.on_main(open_folder)


def _check_same(record: Path, identity: dict[str, Any]) -> None:
    stored = read_json(record)
    if not (isinstance(stored, dict) and isinstance(stored.get("data"), dict)):
        raise FramewalkError(f"{record}: it is damaged. Name another --out.")
    if changed := differences(migrations.identity(stored, identity), identity):
        raise FramewalkError(f"{record.parent}: it was begun with {changed:.300}. Use the same, or another --out.")
