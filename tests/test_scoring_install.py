"""`pip install ./scoring` gives all that scoring needs. It is built, and run with only its dependencies in reach."""

import json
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
PROGRAM = """
import contextlib, io, json, sys
import framewalk
from framewalk.cli import main

found = {}
for command in sys.argv[1:]:
    sys.argv = ["framewalk", *command.split()]
    with contextlib.redirect_stderr(io.StringIO()) as errors:
        try:
            main()
        except SystemExit as end:
            found[command] = end.code, errors.getvalue()
tasks = framewalk.generate_levels(count=2, width=84, frames=13)
found["solved"] = [own.solved for own in framewalk.verify_videos([list(tasks[0].solutions[0])] * 2, tasks)]
results = framewalk.evaluate(lambda task, seed: list(tasks[0].solutions[0]), tasks, out="called")
found["called"] = [outcome.solved for outcome in results.outcomes]
framewalk.Score
try:
    framewalk.train
except framewalk.FramewalkError as error:
    found["train"] = str(error)
print(json.dumps(found))
"""
COMMANDS = (
    "generate --count 1 --width 84 --frames 13 --out data",
    "score data data --out scores",
    "score data data --out theirs --protocol vrbench",
    "report scores --out page.html",
    "nav generate --count 1 --width 32 --height 32 --out world",
)


def with_dependencies(requirements):
    names = set()
    for requirement in map(Requirement, requirements or ()):
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            names |= {canonicalize_name(requirement.name), *with_dependencies(metadata.requires(requirement.name))}
    return names


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    """What PROGRAM finds in an interpreter whose only packages are in one folder."""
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
    command = [sys.executable, "-S", "-c", PROGRAM, *COMMANDS, "sft smoke-sft"]
    environment = os.environ | {"PYTHONPATH": str(folder / "site")}
    done = subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def test_it_is_the_whole_without_the_training_libraries():
    whole, scoring = (set(file["project"]["dependencies"]) for file in (WHOLE, SCORING))
    assert scoring < whole
    assert {Requirement(text).name for text in whole - scoring} == set(TRAINING_LIBRARIES)
    assert not with_dependencies(scoring) & set(TRAINING_LIBRARIES)
    assert SCORING["tool"]["setuptools"]["package-data"] == WHOLE["tool"]["setuptools"]["package-data"]


@pytest.mark.parametrize("command", COMMANDS)
def test_its_commands_generate_score_and_report(found, command):
    status, errors = found[command]
    assert status == 0, errors


def test_its_library_verifies_a_batch(found):
    assert found["solved"] == [True, False]


def test_its_library_evaluates_a_function(found):
    assert found["called"] == [True, False]


def test_training_says_what_is_missing(found):
    status, errors = found["sft smoke-sft"]
    assert status == 2
    assert all("needs torch, which the scoring-only install leaves out" in text for text in (errors, found["train"]))
