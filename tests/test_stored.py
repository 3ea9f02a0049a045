"""Version 1 of each stored format still opens. Never write tests/stored again: add to it."""

import shutil
from pathlib import Path

import pytest

from framewalk.datasets.segments import read_segments
from framewalk.storage.runs import Run


@pytest.fixture(autouse=True)
def stored(cli):
    shutil.copytree(Path(__file__).parent / "stored", ".", dirs_exist_ok=True)


def test_a_run_resumes_and_its_model_and_graphs_are_read(cli):
    assert len(cli("advantages", "run", "--json").json()) == 2
    assert cli("eval", "run", "--levels", 1, "--json").json()["levels"] == 1
    assert cli("report", "run", "scores", "--json").json()
    before = Run(Path("run")).metrics()
    cli("rl", "run/recipe.yaml", "steps=2", "--resume", "--json").json()
    assert Run(Path("run")).metrics()[:-1] == before


def test_datasets_are_scored_and_extended(cli):
    assert cli("score", "levels", "levels", "--out", "scores", "--json").json()["summary"]["exact"] == 1
    more = cli("generate", "--count", 2, "--split", "eval", "--width", 42, "--frames", 13, "--out", "levels", "--json")
    assert more.json()["new"] == 1
    assert (
        cli("nav", "generate", "--count", 2, "--width", 32, "--height", 32, "--out", "world", "--json").json()["new"]
        == 1
    )
    assert [len(segment.truth(False)) for segment in read_segments(Path("world"))[0]] == [49, 49]
