"""From levels as people keep them to a paper's tables: rescoring, overrules, failures, the best of K and figures."""

import csv
import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import framewalk
from framewalk.data import find_levels
from framewalk.scoring.videos.by_verifier import ByVerifier
from framewalk.storage.results import load_results
from framewalk.video import write_image, write_video

TASKS = {
    f"{game}_{number}": task
    for game in ("maze", "trapfield")
    for number, task in enumerate(framewalk.generate_levels(game, 2, split="eval", width=84, frames=25))
}
PLAYS = {
    "solves": lambda frames: frames,
    "stops": lambda frames: frames[:12],
    "jumps": lambda frames: [*frames[:3], *frames[-4:], 255 - frames[-1]],
}


def film(folder, plays):
    """Each level gets a video of each of its plays."""
    for (name, task), own in zip(TASKS.items(), plays, strict=True):
        for sample, play in enumerate(own.split()):
            write_video(Path(folder, f"{name}_seed{sample}.mp4"), PLAYS[play](list(task.solutions[0])))


@pytest.fixture
def score(cli):
    """The levels lie loose in one folder, each beside its picture."""
    for name, task in TASKS.items():
        write_image(Path(f"levels/{name}.png"), task.image)
        Path(f"levels/{name}.json").write_text(json.dumps(task.level.to_state()))
    return lambda model, *more: cli(
        "score", "levels", model, "--out", f"scores/{model}", "--workers", 1, "--json", *more
    )


@pytest.fixture
def models(score):
    film("good", ["solves solves", "solves stops", "solves solves", "jumps solves"])
    film("poor & co", ["stops jumps", "stops stops", "jumps solves", "jumps jumps"])
    return [f"scores/{name}" for name in ("good", "poor & co") if score(name).json()]


@pytest.mark.parametrize("header", ["state,image", "STATE"])
def test_a_manifest_of_states_scores_as_their_folder_does(cli, score, header):
    film("model", ["solves", "stops", "jumps", "solves"])
    rows = (f"levels/{name}.json" + f",levels/{name}.png" * ("image" in header) for name in TASKS)
    Path("list.csv").write_text("\n".join([header, *rows]))
    listed, loose = cli("score", "list.csv", "model", "--out", "listed", "--json").json(), score("model").json()
    assert [own["solved"] for own in listed["outcomes"]] == [True, False, False, True]
    assert listed["summary"] == loose["summary"]
    assert all(item.prompt for path in ("list.csv", "levels") for item in find_levels(Path(path)))


@pytest.mark.parametrize("option", ["--kind", "--plugin"])
def test_score_takes_the_dataset_of_a_plug_in_kind_that_sample_used(cli, option):
    shutil.copytree(Path(__file__).parents[1] / "examples", "examples")
    for colour in ("red", "blue"):
        Path("fades", colour).mkdir(parents=True)
        Image.new("RGB", (16, 16)).save(
            f"fades/{colour}/{colour}.gif", save_all=True, append_images=[Image.new("RGB", (16, 16), colour)]
        )
    kind = "examples.colours:Colours"
    cli("sample", "test_paper:turns_red", "--dataset", "fades", f"data.kind={kind}", "--out", "red", "--json").json()
    outcomes = cli("score", "fades", "red", option, kind, "--out", "scores", "--json").json()["outcomes"]
    assert outcomes[0]["measures"]["closeness"] > outcomes[1]["measures"]["closeness"] + 0.3
    assert "closeness" in Path("scores/report.html").read_text()
    assert "is no game" in cli("score", "fades", "red", "--plugin", "pathlib:Path", "--out", "other").refusal()


def turns_red(task, seed):
    return [task.image, np.full_like(task.image, (255, 0, 0))]


def test_scoring_again_verifies_only_what_is_new_or_changed(score, monkeypatch):
    film("model", ["solves", "stops", "jumps", "solves"])
    first, verified, outcomes = score("model").json(), [], ByVerifier.outcomes
    monkeypatch.setattr(ByVerifier, "outcomes", lambda *own: verified.extend(v.stem for v in own[2]) or outcomes(*own))
    assert (score("model").json(), verified) == (first, [])
    film("model", ["", "solves", "", ""])
    write_image(Path("levels/trapfield_1.png"), TASKS["trapfield_0"].image)
    assert [own["solved"] for own in score("model").json()["outcomes"]] == [True, True, False, False]
    assert verified == ["maze_1_seed0", "trapfield_1_seed0"]
    score("model", "tolerances.goal_radius=0.9").json()
    assert len(verified) == 6


def test_a_person_has_the_last_word_until_the_video_changes(cli, score):
    film("model", ["solves", "stops", "jumps", "solves"])
    Path("marks.csv").write_text(
        "Level;Verdict;Note\r\nmaze_1;Solved;=near enough\r\ntrapfield_0;exact;\r\nmaze_0;exact;\r\n"
    )
    summary = score("model", "--overrule", "marks.csv").json()["summary"]
    assert (summary["solved"], summary["exact"], summary["overruled"]) == (1, 0.75, 2)
    assert summary["by_the_verifier"] == {"exact": 0.5, "solved": 0.5}
    assert load_results(Path("scores/model/results.json")).outcomes[1].overruled.model_dump() == {
        "solved": False,
        "exact": False,
        "note": "=near enough",
    }
    with Path("scores/model/scores.csv").open(newline="") as file:
        assert [row["verifier_verdict"] for row in csv.DictReader(file)] == ["", "failed", "failed", ""]
    assert "overruled 2" in cli("compare", "scores/model").err
    assert score("model").json()["summary"] == summary
    film("model", ["", "jumps", "", ""])
    assert score("model").json()["summary"]["overruled"] == 1
    Path("marks.csv").write_text("level,verdict\n")
    assert score("model", "--overrule", "marks.csv").json()["summary"]["solved"] == 0.5


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("level,verdict\nmaze_0,good", "the verdict is 'good'"),
        ("level,verdict\nmaze_9,failed", "no verdict to overrule"),
        ("level,sample,verdict\nmaze_0,first,failed", "no verdict to overrule"),
        ("level,verdict,video_digest\nmaze_0,failed,0123", "another video"),
        ("level,verdict\nmaze_0,failed\nmaze_0,solved", "an earlier row"),
        ("level,note\nmaze_0,failed", "'verdict' is missing"),
    ],
)
def test_marks_that_fit_no_video_are_refused(score, rows, cause):
    film("model", ["solves", "", "", ""])
    Path("marks.csv").write_text(rows)
    assert cause in score("model", "--overrule", "marks.csv").refusal()


def test_each_failed_video_counts_once_by_its_first_cause(cli, models):
    assert len(load_results(Path(models[1], "results.json")).outcomes[1].violations) > 1
    found = cli("compare", *models, "--metric", "failures", "--out", "page.html", "--json").json()
    assert found["failures"] == {"good": {"stops short": 1, "jump": 1}, "poor & co": {"jump": 4, "stops short": 3}}
    rows = {row["group"]: [score["mean"] for score in row["scores"]] for row in found["tables"][0]["rows"]}
    assert rows == {"jump": [1 / 8, 4 / 8], "stops short": [1 / 8, 3 / 8], "any cause": [2 / 8, 7 / 8]}
    assert 'title="jump: 50.0%"' in Path("page.html").read_text()


def test_the_best_of_k_has_an_interval_and_a_paired_difference(cli, models):
    tables = cli("compare", *models, "--metric", "pass@1", "--metric", "PASS@2", "--by", "all", "--json").json()[
        "tables"
    ]
    [[one], [two]] = (table["rows"] for table in tables)
    assert [[score["mean"] for score in row["scores"]] for row in (one, two)] == [[0.75, 0.125], [1, 0.25]]
    assert two["differences"][0]["mean"] == -0.75
    assert two["scores"][1]["low"] < 0.25 < two["scores"][1]["high"]
    assert "has 2 videos of maze/maze_0, and pass@3 needs 3" in cli("compare", *models, "--metric", "pass@3").refusal()


def test_a_papers_table_has_a_row_for_each_model(cli, models):
    metrics = "--metric", "solved", "--metric", "pass@2"
    cli("compare", *models, "--paper", *metrics, "--out", "table.md", "--out", "table.tex", "--json").json()
    assert Path("table.md").read_text().splitlines()[2:] == [
        "| Model | maze: Solved | maze: pass@2 | trapfield: Solved | trapfield: pass@2 | all: Solved | all: pass@2 |",
        "| --- |" + " ---: |" * 6,
        "| good |" + " **75.0** | **100.0** |" * 3,
        r"| poor \& co | 0.0 | 0.0 | 25.0 | 50.0 | 12.5 | 25.0 |",
    ]
    assert r"\cmidrule(lr){2-3} \cmidrule(lr){4-5} \cmidrule(lr){6-7}" in Path("table.tex").read_text()
    if shutil.which("pdflatex"):
        document = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}\input{table}\end{document}"
        subprocess.run(
            ["pdflatex", "-halt-on-error", document], check=True, stdin=subprocess.DEVNULL, capture_output=True
        )


def test_a_filmstrip_marks_the_first_violation_and_only_that(cli, models):
    def red_pixels(video):
        cli("verify", video, "--state", "levels/maze_0.json", "--filmstrip", "strip.png", "--json").json()
        pixels = np.array(Image.open("strip.png").convert("RGB"), int)
        return (np.abs(pixels - (229, 23, 63)).max(axis=2) < 4).sum()

    assert red_pixels("good/maze_0_seed0.mp4") == 0
    assert red_pixels("poor & co/maze_0_seed1.mp4") > 2000
    cli("compare", *models, "--out", "figure.png", "--json").json()
    assert Image.open("figure.png").height == pytest.approx(2 * Image.open("strip.png").height, abs=2)
