"""The `download` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from framewalk.cli.output import AsJson, choose, print_result, working


def download(
    benchmark: Annotated[str, Argument(help="vr-bench or target-bench.")],
    out: Annotated[Path | None, Option(help="By default data/BENCHMARK, where the recipes look.")] = None,
    part: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Only eval, train or, of target-bench, the published models' videos. Repeatable."),
    ] = None,
    archives: Annotated[Path | None, Option(help="Unpack the archives in this folder, and download nothing.")] = None,
    as_json: AsJson = False,
) -> None:
    """Download a public benchmark from the Hugging Face Hub, and unpack it.

    The same command continues after a stop.

    Example: framewalk download vr-bench --part eval
    """
    from framewalk.data import download as downloading
    from framewalk.data.writers.archives import BENCHMARKS

    name = choose("benchmark", benchmark, list(BENCHMARKS))
    with working():
        rows = downloading.download(name, part or [], out or Path("data", name), archives)
    lines = (
        f"{row['folder']} holds {row['count']} {'videos' if row['part'] == 'videos' else 'tasks'}." for row in rows
    )
    print_result({"benchmark": name, "folders": rows}, "\n".join(lines), as_json)
