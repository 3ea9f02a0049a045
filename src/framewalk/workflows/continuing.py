"""Folders of `eval` and `sample`, which the same job can continue."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from framewalk.rewards import RewardConfig
from framewalk.runtime import ranks
from framewalk.runtime.errors import FramewalkError
from framewalk.settings.config import validate
from framewalk.storage.files import read_json, write_json
from framewalk.storage.runs import Run, claim
from framewalk.training.recipe_file import differences


@contextmanager
def continuing(out: Path, kind: str, identity: dict[str, Any], resume: bool = True) -> Iterator[Run]:
    """Claim a folder for all ranks: a new one, or one that a job with the same identity began."""
    with ExitStack() as held:

        def open_folder() -> Run:
            run = held.enter_context(claim(out, resume))
            record = out / "settings.json"
            run.check_kind(kind)
            if not record.is_file():
                run.begin(kind)
                write_json(record, identity)
            elif changed := differences(_read_identity(record), identity):
                raise FramewalkError(f"{out}: it was begun with {changed:.300}. Use the same, or another --out.")
            return run

        yield ranks.on_main(open_folder)


def _read_identity(record: Path) -> dict[str, Any]:
    """Settings of the reward that were added since the folder was begun get their defaults."""
    identity = read_json(record)
    if not isinstance(identity, dict):
        raise FramewalkError(f"{record}: it is damaged. Name another --out.")
    return identity | {"reward": validate(RewardConfig, identity.get("reward"), record).model_dump(mode="json")}
