"""`report`: the page of some folders, finished or not."""

from collections.abc import Sequence
from pathlib import Path

from framewalk.evaluation.reading import read_results
from framewalk.report import Arm, write_report, write_run_report
from framewalk.report.comparison import write_comparison_page
from framewalk.report.navigation import write_navigation_page
from framewalk.report.scores import write_score_page
from framewalk.runtime.errors import FramewalkError
from framewalk.storage.files import check_version, read_json
from framewalk.storage.results import MAX_RESULT_BYTES
from framewalk.storage.runs import Run, free_path
from framewalk.workflows.comparing import compare_folders
from framewalk.workflows.navigation import VERSION


def build_report(folders: Sequence[Path], out: Path | None) -> Path:
    """One run or scored folder gets its own page anew. Several, or a folder that holds several, are compared."""
    if out and out.suffix.lower() not in (".html", ".htm"):
        raise FramewalkError(f"{out}: a page's name ends in .html. Name such a file.")
    if len(folders) == 1 and Run(folders[0]).info_file.is_file() and Run(folders[0]).kind() == "nav score":
        check_version(results := read_json(file := folders[0] / "results.json", MAX_RESULT_BYTES), VERSION, file)
        write_navigation_page(out := out or Run(folders[0]).report, results)
        return out
    runs = [run for folder in folders for run in _runs_in(folder)]
    if len(runs) == 1 and runs[0].kind() in ("sft", "rl", "score"):
        [run] = runs
        if run.kind() == "score":
            write_score_page(out or run.report, read_results(run.path)[0])
        else:
            write_run_report(run, out)
        return out or run.report
    out = out or free_path(Path("report"), ".html")
    if all(run.kind() == "score" for run in runs) and any(read_results(r.path)[0].protocol == "vrbench" for r in runs):
        write_comparison_page(out, compare_folders([run.path for run in runs], [], [], []))
        return out
    names = [run.path.resolve().name for run in runs]
    if len(set(names)) < len(names):
        names = [str(run.path) for run in runs]
    arms = [Arm(name, _results_of(run), run) for name, run in zip(names, runs, strict=True)]
    write_report(out, f"{len(runs)} runs", ["Each is shown by its newest results."], arms)
    return out


def _runs_in(folder: Path) -> list[Run]:
    for depth in ("", "*/", "*/*/"):
        found = (Run(info.parent) for info in sorted(folder.glob(f"{depth}run.json")))
        if runs := [run for run in found if run.kind() in ("sft", "rl", "eval", "score")]:
            return runs
    raise FramewalkError(f"{folder}: it holds no run. Name a folder that sft, rl, eval or score wrote.")


def _results_of(run: Run) -> Path | None:
    return run.path / "results.json" if run.kind() == "score" else run.newest_results()
