"""`pip install ./scoring` gives all that scoring needs. It is built, and run with only its dependencies in reach."""

import os
import shutil
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from framewalk.runtime.errors import TRAINING_LIBRARIES

ROOT = Path(__file__).parents[1]
WHOLE, SCORING = (tomllib.loads((ROOT / name / "pyproject.toml").read_text()) for name in (".", "scoring"))


def with_dependencies(requirements):
    names = set()
    for requirement in map(Requirement, requirements or ()):
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            names |= {canonicalize_name(requirement.name), *with_dependencies(metadata.requires(requirement.name))}
    return names


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Runs an interpreter whose only packages are in one folder."""
    folder = tmp_path_factory.mktemp("scoring")
    for name in ("src", "scoring"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__", "*.egg-info", "build"))
    offline = ["--no-deps", "--no-build-isolation", "--no-index", "--no-compile", "--quiet"]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *offline, "-t", "site", "./scoring"], cwd=folder, check=True
    )
    for distribution in map(metadata.distribution, with_dependencies(SCORING["project"]["dependencies"])):
        for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            (folder / "site" / top).symlink_to(distribution.locate_file(top))

    def run(*arguments):
        environment = os.environ | {"PYTHONPATH": str(folder / "site")}
        command = [sys.executable, "-S", *arguments]
        return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)

    return run


def test_it_is_the_whole_without_the_training_libraries():
    whole, scoring = (set(file["project"]["dependencies"]) for file in (WHOLE, SCORING))
    assert scoring < whole
    assert {Requirement(text).name for text in whole - scoring} == set(TRAINING_LIBRARIES)
    assert not with_dependencies(scoring) & set(TRAINING_LIBRARIES)
    assert SCORING["tool"]["setuptools"]["package-data"] == WHOLE["tool"]["setuptools"]["package-data"]


def test_its_commands_generate_score_and_report(python):
    for command in (
        "generate --count 1 --out data",
        "score data data --out scores",
        "score data data --out theirs --protocol vrbench",
        "report scores --out page.html",
        "nav generate --count 1 --width 32 --height 32 --out world",
    ):
        done = python("-m", "framewalk", *command.split())
        assert done.returncode == 0, (command, done.stderr)


def test_its_library_verifies_a_batch(python):
    program = (
        "from framewalk import Score, generate_levels, verify_videos\n"
        "tasks = generate_levels(count=2)\n"
        "print([verdict.solved for verdict in verify_videos([list(tasks[0].solutions[0])] * 2, tasks)])"
    )
    assert python("-c", program).stdout == "[True, False]\n"


def test_training_says_what_is_missing(python):
    command, call = python("-m", "framewalk", "sft", "smoke-sft"), python("-c", "from framewalk import train")
    assert command.returncode == 2
    assert all("needs torch, which the scoring-only install leaves out" in done.stderr for done in (command, call))
