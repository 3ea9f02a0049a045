"""The manual's commands and examples run, and its links lead somewhere."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
import typer

from framewalk.cli import app
from framewalk.storage.results import load_results

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "CHANGELOG.md"]


def blocks(page, *languages):
    return re.findall(rf"^```({'|'.join(languages)})\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(text):
    lines = (shlex.split(line.removeprefix("$ "), comments=True) for line in text.replace("\\\n", "").splitlines())
    return [words[words.index("framewalk") + 1 :] for words in lines if "framewalk" in words and words[0] != "cd"]


@pytest.mark.parametrize(
    "page", [page for page in PAGES[1:] if blocks(page, "sh", "python")], ids=lambda page: page.stem
)
def test_the_examples_run(cli, small_videos, page):
    shutil.copytree(ROOT / "examples", "examples")
    for language, text in blocks(page, "sh", "python"):
        if language == "python":
            exec(text, {})
        for command in commands(text) if language == "sh" else ():
            done = cli(*command)
            assert done.status == 0, (command, done.err)
    if page.stem == "extending":
        assert load_results(Path("island-scores/results.json")).summary.exact == 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_commands_too_heavy_to_run_are_at_least_well_formed(page):
    for words in (words for _, text in blocks(page, "console") for words in commands(text)):
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        assert command.make_context("framewalk", words)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_to_their_files_headings_and_functions(page):
    for text, target, heading in re.findall(r"\[([^]]*)\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
        if file.suffix == ".py" and (name := re.fullmatch(r"`(\w+)`", text)):
            assert re.search(rf"^(def|class) {name[1]}\b", file.read_text(), re.MULTILINE), name[1]


def test_the_recipe_reference_is_current():
    assert (
        runpy.run_path(f"{ROOT}/docs/recipe_reference.py")["page"]() == (ROOT / "docs/recipe-reference.md").read_text()
    )


def test_each_command_that_reproduces_a_paper_is_planned(cli):
    lines = [words for _, text in blocks(ROOT / "docs/reproduce.md", "console") for words in commands(text)]
    trained = {tuple(words[1:]) for words in lines if words[0] in ("plan", "study", "sft", "rl")}
    assert len(trained) == 5
    for words in trained:
        planned = cli("plan", *words, "--json").json()
        assert all(own["fits"] and own["gpu_hours"] > 1 for own in planned.get("arms", {"": planned}).values())


def test_the_tutorial_shows_the_example_game_as_it_is():
    assert ("python", (ROOT / "examples/coins.py").read_text()) in blocks(ROOT / "docs/tutorial.md", "python")
