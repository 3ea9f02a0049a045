"""The page of a scored folder."""

from pathlib import Path

from framewalk.report.html import link_video, write_page
from framewalk.storage.results import Results


def write_score_page(path: Path, results: Results) -> None:
    clips = [(o, o.video and link_video(Path(o.video), path, number)) for number, o in enumerate(results.outcomes)]
    write_page(
        path, "scores.html", title=f"Scores of {results.name}", results=results, clips=clips, metrics=results.titles
    )
