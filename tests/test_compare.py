"""From folders of videos, named as services name them, to tables."""

import csv
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from framewalk.data import LevelsConfig
from framewalk.data.writers.vrbench import write_dataset
from framewalk.rewards.registry import BUILT_IN
from framewalk.scoring.results.statistics import mean_interval
from framewalk.video import VideoFile, write_video

ODD_NAME = "a_b & 100% #1 {x} ~^ $|[y] <é>"
SOLVES = {"wan": (1, 2), "veo": (1, 2, 3, 4), "sora": (), ODD_NAME: (3,)}


@pytest.fixture(scope="module")
def levels(tmp_path_factory):
    root = tmp_path_factory.mktemp("levels")
    for game in ("maze", "trapfield"):
        write_dataset(root, LevelsConfig(game=game, frames=16, width=84, height=84), "eval", 0, 4, workers=1)
    return root


def film(levels, folder, solves, name="{game}/1/easy_{number:04}.mp4", games=("maze", "trapfield")):
    for game in games:
        for number in range(1, 5):
            frames = list(VideoFile(levels / f"eval/{game}/1/easy/videos/easy_{number:04}_0.mp4"))
            path = Path(folder, name.format(game=game, number=number))
            write_video(path, frames if number in solves else frames[:1] * 3)


@pytest.fixture
def scored(cli, levels):
    for model, solves in SOLVES.items():
        film(levels, Path("videos", model), solves)
        cli("score", levels, Path("videos", model), "--out", Path("scores", model), "--workers", 1, "--json").json()
    return [Path("scores", model) for model in SOLVES]


def test_tables_have_each_models_score_and_its_paired_difference(cli, scored):
    done = cli("compare", *scored, *(f"--out=table.{suffix}" for suffix in ("md", "csv", "tex", "html")), "--json")
    assert (done.json()["models"], done.json()["warnings"]) == (list(SOLVES), [])
    with Path("table.csv").open(newline="", encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if (row["metric"], row["group"]) == ("exact", "all")]
    assert [(row["mean"], row["difference_mean"]) for row in rows] == [
        ("0.5", ""),
        ("1.0", "0.5"),
        ("0.0", "-0.5"),
        ("0.25", "-0.25"),
    ]
    assert float(rows[1]["difference_low"]) == pytest.approx(mean_interval([0, 0, 1, 1] * 2)[0])
    markdown = Path("table.md").read_text(encoding="utf-8")
    assert "| all | 50.0 (21.5 to 78.5) | **100.0** (67.6 to 100.0) |" in markdown
    assert r"\$\|\[y\] \<é\>" in markdown
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    Path("paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{table}\end{document}"
    )
    subprocess.run(["pdflatex", "-halt-on-error", "-interaction=batchmode", "paper.tex"], check=True)


def test_it_says_when_the_levels_or_the_verifier_differ(cli, levels):
    film(levels, "videos", (1,))
    cli("score", levels, "videos", "--out", "whole", "--workers", 1)
    cli("score", levels / "eval/maze", "videos/maze", "tolerances.goal_radius=1", "--out", "part", "--workers", 1)
    cli(
        "generate",
        "--split",
        "eval",
        "--seed",
        1,
        "--count",
        4,
        "--frames",
        16,
        "--width",
        84,
        "--out",
        "other",
        "--workers",
        1,
    )
    cli("score", "other", "videos/maze", "--out", "reseeded", "--workers", 1)
    found = cli("compare", "whole", "part", "--json").json()
    warnings, rows = found["warnings"], found["tables"][0]["rows"]
    assert all(row["differences"] == [None] and not any(row["is_best"]) for row in rows)
    assert "differ in the verifier" in warnings[0]
    assert "whole has 8, part has 4, and 4 are common" in warnings[1]
    found = cli("compare", "whole", "reseeded", "--json").json()
    assert "4 names stand for different levels" in found["warnings"][-1]
    assert found["tables"][0]["rows"][-1]["differences"] == [None]


def test_vrbenchs_protocol_is_compared_and_reported_and_so_are_its_own_files(cli, levels):
    for model in ("wan", "veo"):
        film(levels, model, SOLVES[model], "kling_v2_easy_{number:04}.mp4", ["maze"])
        options = "--protocol", "vrbench", "--tracker", "ncc", "--workers", 1, "--json"
        own = cli("score", levels / "eval/maze", model, "--out", f"scores/{model}", *options).json()
    shutil.copytree("scores/veo/easy", "theirs/easy")
    tables = cli("compare", "scores/wan", "scores/veo", "theirs", "--json").json()["tables"]
    assert [table["title"] for table in tables] == ["EM", "SR", "PR", "SD", "MF"]
    summary, row = own["folders"]["easy"]["summary"], tables[1]["rows"][-1]
    assert [score["mean"] for score in row["scores"]] == [0.5, summary["sr"], summary["sr"]]
    assert row["differences"][0] == row["differences"][1]
    for folders in (["scores/wan"], ["scores/wan", "scores/veo"]):
        page = Path(cli("report", *folders, "--json").json()["report"]).read_text()
        assert "SR" in page
        assert "kling_v2_easy_0001.mp4" in page


@pytest.mark.parametrize(
    "name", ["kling_v2_{game}_easy_{number:04}.mp4", "{game}/Sora 2 - EASY-{number:04} (final).mp4"]
)
def test_videos_may_be_named_as_services_name_them(cli, levels, name):
    film(levels, "videos", (1, 2), name)
    done = cli("score", levels, "videos", "--out", "scores", "--workers", 1, "--json")
    assert (done.json()["summary"]["exact"], done.json()["summary"]["missing"]) == (0.5, 0)


@pytest.mark.parametrize(
    ("name", "message"),
    [("kling_easy_0001.mp4", "could be of"), ("maze/v_easy_0001_or_easy_0002.mp4", "names both")],
)
def test_it_never_guesses_between_two_levels(cli, levels, name, message):
    film(levels, "videos", (), name, ["maze"])
    assert message in cli("score", levels, "videos", "--out", "scores").refusal()


def test_a_mapping_file_names_the_levels(cli, levels):
    film(levels, "videos", (1, 2), "{number}f3a.mp4", ["maze"])
    Path("map.csv").write_text("Level;Video\nmaze/1/easy_0001;1f3a.mp4\neval/maze/1/easy_0003;3f3a.mp4\n")
    found = cli("score", levels, "videos", "--map", "map.csv", "--out", "scores", "--workers", 1, "--json").json()
    assert [outcome["level"] for outcome in found["outcomes"] if outcome["exact"]] == ["eval/maze/1/easy_0001"]
    assert len(found["unmatched_videos"]) == 2
    Path("videos/1f3a.mp4").rename("videos/vide\u0301o.mp4")
    Path("map.csv").write_text("video,level\nvid\u00e9o.mp4,maze/1/easy_0001\n", encoding="utf-8")
    assert cli("score", levels, "videos", "--map", "map.csv", "--out", "mac", "--json").json()["summary"]["exact"] > 0
    Path("map.csv").write_text("video,level\n")
    assert "no rows" in cli("score", levels, "videos", "--map", "map.csv", "--out", "s").refusal()
    Path("map.csv").write_text("video,level\n2f3a.mp4,easy_0001\n")
    assert "line 2: 'easy_0001' could be" in cli("score", levels, "videos", "--map", "map.csv", "--out", "s").refusal()


def test_a_reward_of_ones_own_is_the_score_with_pass_at_k(cli, levels):
    Path("moving.py").write_text("def reward(videos, task):\n    return [float(len(v) > 3) for v in videos]\n")
    film(levels, "videos", (1, 2), "easy_{number:04}_0.mp4", ["maze"])
    film(levels, "videos", (2, 3), "easy_{number:04}_1.mp4", ["maze"])
    found = cli("score", levels / "eval/maze", "videos", "--reward", "moving:reward", "--out", "own", "--json").json()
    assert found["summary"]["best_of"] == {"1": {"reward": 0.5}, "2": {"reward": 0.75}}
    assert all(outcome["level_digest"] for outcome in found["outcomes"])
    assert [table["title"] for table in cli("compare", "own", "--json").json()["tables"]] == ["Reward"]
    Path("tasks.jsonl").write_text(json.dumps({"id": "easy_0001", "prompt": "A walk."}))
    assert "reward 0.5000" in cli("score", "tasks.jsonl", "videos", "--reward", "moving:reward", "--out", "other").out


@pytest.mark.parametrize("values", [[0.4], [1.0] * 3, [0.0] * 50, [-7.0] * 2])
def test_no_interval_has_zero_width(values):
    low, high = mean_interval(values)
    assert low <= values[0] <= high
    assert high - low > 0.05


def test_list_names_what_is_built_in(cli):
    listed = cli("list", "--json").json()
    assert tuple(listed["rewards"]) == BUILT_IN
    for section, key in (("objectives", "objective"), ("families", "model")):
        refusal = cli("plan", "smoke-rl", f"{key}.name=zzz").refusal()
        assert all(name in refusal for name in listed[section])
    assert all(about for entries in listed.values() for about in entries.values())
    assert "thin_maze" in cli("list", "games").out
