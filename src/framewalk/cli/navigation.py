"""The `nav` commands."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from framewalk.cli.output import (
    AsJson,
    Overrides,
    Seed,
    Workers,
    choose,
    print_json,
    print_list,
    print_result,
    print_table,
    working,
)


def score(
    dataset: Annotated[Path, Argument(help="A folder in Target-Bench's layout, or a manifest of your own logs.")],
    videos: Annotated[Path, Argument(help="One model's videos, each named after its segment.")],
    out: Annotated[Path, Option(help="The folder for the results.")],
    overrides: Overrides = None,
    decoder: Annotated[
        str, Option(help="geometric, vggt, room, paths (your own SEGMENT.csv) or module:Name.")
    ] = "geometric",
    preset: Annotated[str, Option(help="v1, the leaderboard's; or v2, with other weights and no lead-in.")] = "v1",
    shape_only: Annotated[
        bool, Option("--shape-only", help="Stretch a path that has no scale to the truth's length.")
    ] = False,
    workers: Workers = None,
    as_json: AsJson = False,
) -> None:
    """Read each video's camera path, and score it as Target-Bench does.

    Overrides go to the decoder, as in fov=90.

    Example: framewalk nav score data/world my-videos --out scores --preset v2
    """
    from framewalk.navigation.metrics import PRESETS
    from framewalk.report.navigation import navigation_table
    from framewalk.scoring.navigation.score import score_navigation
    from framewalk.settings.overrides import apply_overrides
    from framewalk.settings.plugins import Plugin

    chosen = Plugin(name=decoder if ":" in decoder else decoder.lower(), options=apply_overrides({}, overrides or []))
    with working():
        results = score_navigation(
            dataset, videos, out, chosen, choose("preset", preset, list(PRESETS)), workers, shape_only
        )
    if as_json:
        print_json(results)
        return
    print_table(*navigation_table(results))
    for status in ("failed", "missing"):
        rows = (row for row in results["segments"] if row["status"] == status)
        print_list(status.capitalize(), [f"{row['segment']}: {row['reason']}" for row in rows])
    print_list("Segments that cannot be read, left out", results["skipped_segments"])
    print_list("Videos of no segment, left out", results["unmatched_videos"])
    print(*results["notes"], f"Everything is in {out}. Open {out / 'report.html'}", sep="\n")


def generate(
    out: Annotated[Path, Option(help="The dataset's root folder.")],
    count: Annotated[
        int, Option(min=1, max=1_000_000, metavar="N", help="How many segments the split should hold.")
    ] = 30,
    split: Annotated[str, Option(help="train, validation or eval. No two share a room.")] = "eval",
    seed: Seed = 0,
    width: Annotated[int, Option(min=32, max=2048, metavar="PIXELS")] = 448,
    height: Annotated[int, Option(min=32, max=2048, metavar="PIXELS")] = 252,
    workers: Workers = None,
    as_json: AsJson = False,
) -> None:
    """Render a small first-person world, with exact camera poses, in Target-Bench's layout.

    Example: framewalk nav generate --count 30 --out data/world
    """
    from framewalk.data.splits import parse_split
    from framewalk.data.writers.target_bench import write_world

    written = write_world(out, parse_split(split), seed, count, (width, height), workers)
    document = {"folder": str(written.folder), "segments": written.levels, "new": written.new}
    print_result(document, f"{written.folder} holds {written.levels} segments, {written.new} of them new.", as_json)
