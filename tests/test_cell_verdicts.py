"""The reader of games of cells."""

import csv
import json
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from framewalk import FramewalkError, Level, Move, RewardWeights, Tolerances, load_level, verify_video
from framewalk.audit import honest, orders
from framewalk.audit.cells import legal
from framewalk.audit.levels import OF_CELLS, prepare, route_lengths, stage_video, studio_for
from framewalk.data import LevelsConfig, LevelStream
from framewalk.puzzles import CellLevel, get_game, parse_level
from framewalk.puzzles.registry import CELL_GAMES
from framewalk.verifier import Verifier
from framewalk.video import VideoFile, resize

SLOW_TO_FOLLOW = {"shrunk", "stretched", "letterboxed", "noisy", "jittery", "padded", "wide_margins", "zooming"}
SLOW_TO_FOLLOW |= {"warping", "rippling", "blurred", "brightness_drift", "strobe", "twice_as_long", "sweep"}
"""What is done to the whole frame is alike in all games, and is tried on two."""


def staged(game, skin="1", difficulty="easy", seed=0):
    pieces = 2 if game == "sokoban" else None
    return prepare((LevelsConfig(game=game, skin=skin, difficulty=difficulty, pieces=pieces), 0), seed)


def judge(task, video):
    return verify_video(video, task.level, task.image)


@pytest.mark.parametrize(
    ("game", "skin"),
    [
        *((game, "2") for game in list(CELL_GAMES)),
        *((f"other_games:{name}", "3") for name in ("Pegs", "Traffic", "Sorting", "Ice")),
    ],
)
def test_no_cheat_is_solved_every_honest_video_is_and_the_orders_hold(game, skin):
    task, artwork = staged(game, skin)
    verifier = Verifier(task.level, task.image, Tolerances(), RewardWeights())
    kinds = OF_CELLS if game in ("sliding_puzzle", "lights_out") else [k for k in OF_CELLS if k not in SLOW_TO_FOLLOW]
    videos = ((kind, stage_video(task, artwork, 0, kind)) for kind in kinds)
    verdicts = {kind: verifier(video) for kind, video in videos if video is not None}
    assert len(verdicts) > 20
    judged = {kind: verdict for kind, verdict in verdicts.items() if kind not in orders.SPOILED}
    wrong = {
        k: v.describe() for k, v in judged.items() if (v.solved, v.exact) != (k in orders.SOLVED, k in orders.EXACT)
    }
    level = orders.Standings({kind: v.reward for kind, v in verdicts.items()}, route_lengths(task, artwork, 0))
    assert (
        wrong | {(a, b): name for name, order in orders.ORDERS.items() for a, b, holds in order(level) if not holds}
        == {}
    )


@pytest.fixture(scope="module")
def room():
    game = CELL_GAMES["sokoban"]
    level = parse_level({"game_type": "sokoban", "rows": ["#######", "#@-$-.#", "#-----#", "#######"]})
    artwork = game.draw(level, game.skins["2"], 168, 96)
    task = replace(staged("sokoban")[0], level=level.shown_in(artwork), image=artwork.frame(level.start))
    return task, studio_for(task, artwork, 0, "")


@pytest.mark.parametrize(
    ("changes", "kind", "message"),
    [
        ({(0, 6): "-"}, "scene_changed", "row 1, column 7 turns from 'wall' into 'floor', which no legal move does"),
        ({(2, 1): "$"}, "illegal_move", "row 3, column 2 turns from 'floor' into 'box', which no legal move does"),
        ({(1, 1): "-", (1, 3): "-", (1, 4): "@", (1, 5): "*"}, "jump", "moves are left out"),
    ],
)
def test_a_violation_says_which_cell_did_what_and_when(room, changes, kind, message):
    task, studio = room
    wrong = studio.artwork.frame(task.level.start, Move(changes), 1.0)
    [violation] = judge(task, np.stack([task.image] * 3 + [wrong] * 2)).violations
    assert (violation.kind, violation.frame) == (kind, 3)
    assert message in violation.message
    assert (int(violation.position[1]), int(violation.position[0])) in changes


def test_progress_goes_on_past_damage_to_the_scene_but_not_past_an_illegal_move(room):
    task, studio = room
    smudged, doubled = (studio.film(studio.solution) for _ in range(2))
    smudged[2:, :24, 72:96] = 0, 255, 255
    doubled[6:, 48:72, 48:72] = task.image[24:48, 24:48]
    assert [(v.solved, v.progress) for v in (judge(task, smudged), judge(task, doubled))] == [
        (False, 1),
        (False, pytest.approx(1 / 3)),
    ]


@pytest.mark.parametrize("skin", ["1", "2", "3"])
def test_faint_moves_cost_but_an_afterimage_is_no_search(skin):
    task, artwork = staged("sliding_puzzle", skin)
    studio = studio_for(task, artwork, 0, "")
    assert judge(task, legal.faint_moves(studio, 0.15)).reward <= 0.95
    assert judge(task, honest.afterimage(studio)).reward > 0.95


def test_a_cell_may_change_by_a_wipe():
    task, artwork = staged("flow_free")
    frames = [task.image]
    for state in task.level.solution[1:]:
        before, after = frames[-1], artwork.frame(state)
        columns = np.arange(after.shape[1])[:, None] % 36
        frames += [np.where(columns < edge, after, before) for edge in (9, 18, 27, 36)]
    assert judge(task, np.stack(frames)).exact


@pytest.mark.parametrize("game", list(CELL_GAMES))
def test_tiny_videos_are_judged_and_noise_is_never_solved(game):
    rng, pieces = np.random.default_rng(0), 2 if game == "sokoban" else None
    rows, columns = LevelStream(LevelsConfig(game=game, pieces=pieces), "train", 0).level(0).shape
    config = LevelsConfig(game=game, pieces=pieces, width=6 * columns, height=6 * rows, frames_per_cell=1)
    task = LevelStream(config, "train", 0).task(0)
    video = np.stack(list(task.solutions[0]))
    assert judge(task, (video + rng.normal(0, 5, video.shape)).clip(0, 255).astype(np.uint8)).exact
    for grain in (2, 5, 6 * rows):
        noise = (
            resize(rng.integers(256, size=(grain, grain, 3), dtype=np.uint8), 6 * columns, 6 * rows) for _ in video
        )
        assert not judge(
            task, np.stack([task.image, *(cv2.addWeighted(task.image, 0.4, n, 0.6, 0) for n in noise)])
        ).solved


def test_a_board_may_lie_anywhere_in_its_picture_and_the_video_be_grey(room):
    task, studio = room
    video = np.pad(studio.film(studio.solution), [(0, 0), (30, 6), (11, 21), (0, 0)], constant_values=230)
    board = {"image_width": 200, "image_height": 132, "board": {"x": 11, "y": 30, "width": 168, "height": 96}}
    level = parse_level(task.level.to_state() | {"render": board})
    verdict = verify_video(video, level, video[0])
    assert verdict.exact
    assert verdict.on_screen(verdict.route[-1]) * (200, 132) == pytest.approx([11 + 4.5 * 24, 30 + 1.5 * 24])
    assert verify_video(np.stack([cv2.cvtColor(f, cv2.COLOR_RGB2GRAY) for f in video]), level, video[0]).exact


def test_a_level_that_does_not_go_with_its_picture_is_refused(room):
    task, _ = room
    level, game = task.level, CELL_GAMES["sokoban"]
    for other, message in (
        (CellLevel(level.rules, level.rows), r"Play brings '\*', '\+' onto the board"),
        (level.shown_in(game.draw(level, game.skins["4"], 168, 96)), "does not look in the key as"),
        (
            level.after(["#######\n#@-$-.#\n#--#--#\n#######"]),
            "row 3, column 4 is '#' in the state, and looks like '-'",
        ),
    ):
        with pytest.raises(FramewalkError, match=message):
            verify_video(task.image[None], other, task.image)


def test_a_walk_that_asks_for_another_referee_is_refused():
    task = LevelStream(LevelsConfig(), "train", 0).task(0)
    assert isinstance(task.level, Level)
    task.level.referee = "tiles"
    with pytest.raises(FramewalkError, match=r"Write it as framewalk\.Rules"):
        judge(task, task.image[None])


def test_videos_by_other_renderers_get_their_verdicts(reference_data, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1])
    get_game("examples.minigrid_lava:LavaCrossing")
    root = reference_data / "grid-games"
    cases = list(csv.DictReader((root / "cases.csv").read_text().splitlines()))
    assert len(cases) == 30
    for case in cases:
        verdict = verify_video(root / case["video"], level := load_level(root / case["state"]))
        assert (verdict.solved, verdict.exact) == (case["expected_solved"] == "1",) * 2, case
        assert level.shortest == int(case["shortest"])


def test_vbvrs_puzzles_are_solved_but_not_without_their_middle(reference_data):
    folders = sorted((reference_data / "sliding-puzzle").glob("*/*/"))
    assert len(folders) == 3
    for folder in folders:
        level, video = load_level(folder / "metadata.json"), list(VideoFile(folder / "ground_truth.mp4"))
        assert level.shortest <= json.loads((folder / "metadata.json").read_text())["parameters"]["solution_length"]
        assert verify_video(folder / "ground_truth.mp4", level).solved
        assert not verify_video(np.stack(video[: len(video) // 3] + video[-len(video) // 3 :]), level).solved


def test_an_audit_takes_labelled_videos(cli):
    cli("generate", "--game", "lights_out", "--count", 2, "--frames", 13, "--out", "data", "--workers", 1)
    home = "data/train/lights_out/1/easy"
    Path("labels.csv").write_text(
        "My labels\nVideo;State;Solved\n"
        f"{home}/videos/easy_0001_0.mp4;{home}/states/easy_0001.json;yes\n"
        f"{home}/videos/easy_0002_0.mp4;{home}/states/easy_0001.json;0\n"
        f"{home}/videos/easy_0002_0.mp4;{home}/states/easy_0002.json;FALSE\n"
    )
    findings = cli("audit", "puzzle", "--labels", "labels.csv", "--workers", 1, "--json").json()
    assert [findings[key] for key in ("honest", "honest_misjudged", "cheats", "cheats_solved")] == [1, 0, 2, 1]
    Path("labels.csv").write_text("video,state,solved\na.mp4,a.json,perhaps\n")
    assert "line 2 needs" in cli("audit", "puzzle", "--labels", "labels.csv").refusal()


@pytest.mark.parametrize(
    ("game", "skin", "seed", "kind"),
    [
        pytest.param("sudoku", "2", 5, "clean", id="a line between boxes is no part of a digit"),
        pytest.param("odd_one_out", "4", 5, "compressed", id="a grey board gets a coloured mark"),
        pytest.param("sokoban", "4", 5, "hurried", id="a step back after a push"),
        pytest.param("sliding_puzzle", "1", 6, "afterimage", id="a see-through tile is no darker tile"),
        pytest.param("sliding_puzzle", "2", 9, "afterimage", id="two numbers over each other are no third"),
        pytest.param("key_door", "3", 0, "hurried", id="to the key and back within a frame"),
        pytest.param("sokoban", "4", 5, "two_at_once", id="a faint player stays behind"),
        pytest.param("key_door", "3", 6, "vanish", id="the player is gone before the goal"),
        pytest.param("key_door", "1", 5, "changes_under_way", id="the player changes on its way"),
        pytest.param("key_door", "1", 5, "camera_closes_in", id="a zoom over flat cells"),
    ],
)
def test_videos_at_the_edge_of_what_can_be_seen(game, skin, seed, kind):
    task, artwork = staged(game, skin, seed=seed)
    assert judge(task, stage_video(task, artwork, seed, kind)).solved == (kind in orders.SOLVED)


def test_a_bright_digit_that_fades_in_is_not_taken_for_a_dimmer_one():
    task, artwork = prepare((LevelsConfig(game="sudoku", skin="1", difficulty="medium"), 4), 102)
    assert judge(task, stage_video(task, artwork, 102, "clean")).exact


def test_a_fade_that_is_nearly_done_is_not_taken_for_a_search():
    task, artwork = staged("lights_out", difficulty="medium", seed=7)
    assert judge(task, stage_video(task, artwork, 7, "clean")).reward > 0.99


def test_a_long_slide_is_not_taken_back_after_one_cell():
    game = get_game("other_games:Ice")
    level = parse_level({"game_type": "ice", "rows": ["@...g", "....."]})
    artwork = game.draw(level, game.skins["1"], 200, 80)
    solution = np.linspace(0, 1, 17)
    for moments, is_solved in ((solution, True), (np.r_[solution[:5], solution[3:0:-1], solution], False)):
        video = np.stack(list(level.film(artwork, level.solution, moments)))
        assert verify_video(video, level.shown_in(artwork), video[0]).solved == is_solved


def test_an_audit_keeps_the_level_of_each_video_that_fools_the_reward(cli):
    cli("audit", "last-frame", "--game", "lights_out", "--levels", 1, "--workers", 1, "--out", "kept")
    [video], [state] = Path("kept/samples/cell_blinks").iterdir(), Path("kept/states").iterdir()
    assert verify_video(video, state).violations[0].kind in ("illegal_move", "jump")
