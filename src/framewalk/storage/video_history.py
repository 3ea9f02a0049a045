"""Videos from through a run. Each series keeps a bounded number of steps."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from framewalk.settings.config import validate
from framewalk.storage.files import check_version, read_json, write_json
from framewalk.storage.results import Outcome
from framewalk.storage.runs import Run, remove_own

VERSION = 1
MAX_STEPS = 16
INDEX = "videos.json"


class Snapshot(BaseModel):
    """One step's videos, by their captions. Each outcome's `video` is a file beside the index."""

    version: int = VERSION
    step: int
    clips: dict[str, Outcome]


class VideoHistory:
    def __init__(self, run: Run, name: Literal["rollouts", "validation"]) -> None:
        self.name, self._path = name, run.samples / "history" / name

    def folder(self, step: int) -> Path:
        return self._path / f"step-{step:08d}"

    def steps(self) -> list[int]:
        return sorted(int(index.parent.name[5:]) for index in self._path.glob(f"step-{'[0-9]' * 8}/{INDEX}"))

    def snapshots(self) -> list[Snapshot]:
        snapshots = []
        for index in (self.folder(step) / INDEX for step in self.steps()):
            check_version(data := read_json(index), VERSION, index)
            snapshots.append(validate(Snapshot, data, index))
        return snapshots

    def add(self, snapshot: Snapshot) -> None:
        """Once its videos are in its folder. Later steps are of a try that was not saved, and go."""
        write_json(self.folder(snapshot.step) / INDEX, snapshot.model_dump(mode="json"))
        kept = [step for step in self.steps() if step <= snapshot.step]
        while len(kept) > MAX_STEPS:
            del kept[min(range(1, len(kept) - 1), key=lambda place: kept[place + 1] - kept[place - 1])]
        for step in set(self.steps()) - set(kept):
            remove_own(self.folder(step), (INDEX, "[0-9].webm", "best.webm", "worst.webm", "only.webm"))
