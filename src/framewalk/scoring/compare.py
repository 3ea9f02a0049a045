"""`compare`: folders of scores in, tables and a page out."""

from collections.abc import Sequence
from pathlib import Path

from framewalk.report.comparison import WRITERS
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.progress import warn
from framewalk.scoring.results.comparison import compare
from framewalk.scoring.results.reading import OWN_FILES, read_results
from framewalk.storage.comparison import Comparison
from framewalk.storage.outputs import check_output
from framewalk.storage.results import VRBENCH_FILE

MAX_MODELS = 50


def compare_folders(
    paths: Sequence[Path], outs: Sequence[Path], metrics: Sequence[str], by: Sequence[str], is_by_model: bool = False
) -> Comparison:
    if len(paths) > MAX_MODELS:
        raise FramewalkError(f"Cannot compare {len(paths)} models. Name {MAX_MODELS} at most.")
    for out in outs:
        if out.suffix.lower() not in WRITERS:
            raise FramewalkError(f"{out}: cannot write that format. End the name in {', '.join(WRITERS)}.")
        check_output(out, paths)
    models, folders = zip(*map(read_results, paths), strict=True)
    comparison = compare(_names(paths), models, folders, metrics, by or ["game"] * is_by_model)
    comparison.is_by_model = is_by_model
    for warning in comparison.warnings:
        warn(warning)
    for out in outs:
        WRITERS[out.suffix.lower()](out, comparison)
    return comparison


def _home(path: Path) -> Path:
    """A file that a user has named speaks for itself."""
    if not path.is_file():
        return path
    return path.parent if path.name in (*OWN_FILES, VRBENCH_FILE) else path.with_suffix("")


def _names(paths: Sequence[Path]) -> list[str]:
    """Each folder's name, or as much of the end of its path as tells them all apart."""
    folders = [_home(path.resolve()).parts for path in paths]
    for depth in range(1, max(map(len, folders)) + 1):
        names = ["/".join(parts[-depth:]) for parts in folders]
        if len(set(names)) == len(names):
            return names
    names = [str(path) for path in paths]
    if len({path.resolve() for path in paths}) < len(paths):
        raise FramewalkError("The same results are named twice. Name each once.")
    return names
