"""`report`: the page of some folders, finished or not."""

from collections.abc import Sequence
from pathlib import Path

from framewalk.report import Arm, write_report, write_run_report
from framewalk.report.comparison import write_comparison_page
from framewalk.report.navigation import write_navigation_page
from framewalk.report.scores import write_score_page
from framewalk.runtime.errors import FramewalkError
from framewalk.scoring.compare import compare_folders
from framewalk.scoring.navigation.score import read_navigation
from framewalk.scoring.results.reading import read_results
from framewalk.scoring.videos.by_vrbench import ByVrBench
from framewalk.scoring.videos.method import Method
from framewalk.storage.outputs import check_output
from framewalk.storage.runs import Run, free_path


def build_report(folders: Sequence[Path], out: Path | None) -> Path:
    """One run or scored folder gets its own page anew. Several, or a folder that holds several, are compared."""
    if out and out.suffix.lower() not in (".html", ".htm"):
        raise FramewalkError(f"{out}: a page's name ends in .html. Name such a file.")
    is_navigation = len(folders) == 1 and Run(folders[0]).info_file.is_file() and Run(folders[0]).kind() == "nav score"
    runs = [Run(folders[0])] if is_navigation else [run for folder in folders for run in _runs_in(folder)]
    if len(runs) == 1 and runs[0].kind() != "eval":
        return _own_page(runs[0], out)
    check_output(out := out or free_path(Path("report"), ".html"))
    if all(run.kind() == "score" for run in runs):
        write_comparison_page(out, compare_folders([run.path for run in runs], [], [], []))
        return out
    names = [run.path.resolve().name for run in runs]
    if len(set(names)) < len(names):
        names = [str(run.path) for run in runs]
    write_report(out, f"{len(runs)} runs", ["Each is shown by its newest results."], list(map(_arm, names, runs)))
    return out


def _own_page(run: Run, out: Path | None) -> Path:
    """The page that the folder's own command wrote is the one file in it that may be replaced."""
    has_vrbench_alone = run.kind() == "score" and not (run.path / Method.FILES[0]).is_file()
    own = run.path / ByVrBench.FILES[1] if has_vrbench_alone else run.report
    if (out := out or own).resolve() != own.resolve():
        check_output(out)
    if run.kind() == "nav score":
        write_navigation_page(out, read_navigation(run.path))
    elif run.kind() == "score":
        write_score_page(out, *read_results(run.path))
    else:
        write_run_report(run, out)
    return out


def _runs_in(folder: Path) -> list[Run]:
    for depth in ("", "*/", "*/*/"):
        found = (Run(info.parent) for info in sorted(folder.glob(f"{depth}run.json")))
        if runs := [run for run in found if run.kind() in ("sft", "rl", "eval", "score")]:
            return runs
    raise FramewalkError(f"{folder}: it holds no run. Name a folder that sft, rl, eval or score wrote.")


def _arm(name: str, run: Run) -> Arm:
    if run.kind() != "score":
        return Arm(name, run.newest_results(), run)
    results, _ = read_results(run.path)
    if results.protocol == "vrbench":
        raise FramewalkError(f"{run.path}: VR-Bench's protocol cannot share a page with a run. Report it apart.")
    return Arm(name, run.path / Method.FILES[0], run, results=results)
