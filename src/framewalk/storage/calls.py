"""The record of a function's calls, which lies beside its videos."""

from pathlib import Path

from pydantic import BaseModel

from framewalk.settings.config import validate
from framewalk.storage.files import check_version, read_json, write_json

VERSION = 1
FILE = "calls.json"
MAX_BYTES = 256 * 2**20


class Calls(BaseModel):
    version: int = VERSION
    model: str
    seed: int
    tasks: dict[str, str] = {}
    """By key: a digest of what the model was given."""
    failures: dict[str, dict[int, str]] = {}
    """By key and sample: why its last call gave no video."""

    def save(self, folder: Path) -> None:
        write_json(folder / FILE, self.model_dump(mode="json"))


def read_calls(folder: Path) -> Calls | None:
    """None if the folder is not one that framewalk filled."""
    if not ((file := folder / FILE).is_file() and (folder / "run.json").is_file()):
        return None
    check_version(stored := read_json(file, MAX_BYTES), VERSION, file)
    return validate(Calls, stored, file)
