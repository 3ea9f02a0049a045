"""The page of a scored folder."""

from pathlib import Path

from framewalk.report.html import link_video, write_page
from framewalk.report.tables import benchmark_table
from framewalk.storage.results import Results


def write_score_page(path: Path, results: Results, folder: Path = Path()) -> None:
    """The videos' paths start at `folder`."""
    clips = [(outcome, outcome.video and link_video(folder / outcome.video, path)) for outcome in results.outcomes]
    theirs = benchmark_table(results)
    title = f"Scores of {results.settings.get('model', results.name)}"
    write_page(path, "scores.html", title=title, results=results, clips=clips, metrics=results.titles, theirs=theirs)
