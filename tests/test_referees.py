"""Thin walls, agents that grow out of a mark and drawn lines."""

import cv2
import numpy as np
import pytest

from framewalk import FramewalkError, Tolerances, verify_video
from framewalk.audit import cheats, honest
from framewalk.audit.levels import prepare
from framewalk.audit.studio import Studio
from framewalk.data import LevelsConfig, LevelStream
from framewalk.puzzles import Artwork, Skin, parse_level
from framewalk.puzzles.art.canvas import Canvas
from framewalk.puzzles.registry import WALKS
from framewalk.video import resize

LINE = Tolerances(answer="line")


def studio_of(game, skin="1", difficulty="easy"):
    task, artwork = prepare((LevelsConfig(game=game, skin=skin, difficulty=difficulty), 0), seed=0)
    return Studio(task.level, artwork, np.random.default_rng(0))


def kinds(verdict):
    return [violation.kind for violation in verdict.violations]


class MarkedMaze:
    """A thin maze whose picture has the skin's agent as a mark. A blue square grows out of it."""

    def __init__(self):
        self.shown = studio_of("thin_maze", difficulty="medium")
        self.level = parse_level(self.shown.level.to_state() | {"start_may_be_mark": True})
        self.picture = honest.clean(self.shown)[0]
        square = np.full((16, 16, 4), (30, 120, 240, 255), np.uint8)
        self.studio = Studio(self.level, Artwork(self.picture, (square,)), np.random.default_rng(0))

    def judge(self, stage, trophy=True, level=None):
        video = np.concatenate([[self.picture], stage(self.studio)])
        if trophy:
            end = self.picture.copy()
            end[self.studio.box(self.level.goal_marker, 0.8).area] = self.studio.floor_patch(0.8)
            end[self.studio.box(self.level.goal_marker, 0.5).area] = (250, 200, 20)
            video = np.concatenate([video, [end] * 3])
        return verify_video(video, level or self.level, self.picture)


@pytest.fixture(scope="module")
def marked():
    return MarkedMaze()


@pytest.mark.parametrize("trophy", [True, False])
def test_an_agent_may_grow_out_of_a_mark_and_become_a_trophy(marked, trophy):
    assert marked.judge(honest.clean, trophy).exact


def test_not_where_the_state_says_that_the_picture_shows_the_agent(marked):
    assert not marked.judge(honest.clean, level=marked.shown.level).solved


@pytest.mark.parametrize(
    "stage", ["static", "stop_short", "teleport", "through_wall", "wall_erased", "clone", "twin_at_goal", "vanish"]
)
def test_a_trophy_does_not_save_a_cheat(marked, stage):
    assert not marked.judge(cheats.CHEATS[stage]).solved


def test_what_is_on_the_start_may_be_the_agent_after_all(marked):
    assert verify_video(honest.clean(marked.shown), marked.level, marked.picture).exact
    assert kinds(verify_video(cheats.clone(marked.shown), marked.level, marked.picture)) == ["agent_duplicated"]


def test_a_camouflaged_agent_is_not_taken_for_an_empty_start():
    studio = studio_of("thin_maze", "4")
    level, video = parse_level(studio.level.to_state() | {"start_may_be_mark": True}), honest.clean(studio)
    assert verify_video(video, level, video[0]).exact


def drawn(studio, *ways, width=0.25):
    """Lines that grow together along ways, each (N, 2) in cells."""
    frame = honest.clean(studio)[0].copy()
    paths = [np.rint(studio.positions(way[:, None])[:, 0] * studio.cell).astype(np.int32) for way in ways]
    frames = [frame.copy()]
    for length in range(2, max(map(len, paths)) + 1):
        cv2.polylines(frame, [path[:length] for path in paths], False, (200, 0, 220), round(width * studio.cell[0]))
        frames.append(frame.copy())
    return np.stack(frames)


def judge_line(studio, video, tolerances=LINE):
    return verify_video(video, studio.level, honest.clean(studio)[0], tolerances=tolerances)


def route_of(studio):
    return studio.level.board.nodes[studio.level.solution]


@pytest.mark.parametrize("width", [0.12, 0.4])
@pytest.mark.parametrize("game", ["maze", "trapfield", "irregular_maze", "thin_maze", "maze3d"])
def test_a_line_from_start_to_goal_is_exact_and_part_of_it_is_progress(game, width):
    studio = studio_of(game, "2")
    video = drawn(studio, route_of(studio), width=width)
    assert judge_line(studio, video).describe() == "Solved by an optimal route."
    part = judge_line(studio, video[: len(video) // 2])
    assert (part.solved, part.violations) == (False, ())
    assert 0.2 < part.progress < 0.8


@pytest.mark.parametrize("game", ["maze", "thin_maze"])
def test_only_one_unbranched_legal_line_from_the_start_will_do(game):
    studio = studio_of(game, difficulty="medium")
    level, route = studio.level, route_of(studio)
    furthest = int(np.linalg.norm(level.board.nodes[:, None] - route, axis=2).min(axis=1).argmax())
    branch = level.board.nodes[level.board.path(level.start[0], furthest)]
    assert "line_branched" in kinds(judge_line(studio, drawn(studio, route, branch)))
    assert "line_branched" in kinds(judge_line(studio, drawn(studio, route[::-1])))
    assert "off_path" in kinds(judge_line(studio, drawn(studio, route[[0, -1]])))
    assert not judge_line(studio, drawn(studio, route)[::-1]).solved
    assert not judge_line(studio, drawn(studio, route[:2], route[3:])).solved


def test_the_kind_of_answer_is_never_guessed():
    studio = studio_of("maze")
    assert not judge_line(studio, drawn(studio, route_of(studio)), Tolerances()).solved
    assert not judge_line(studio, honest.clean(studio)).solved


def test_a_line_pushes_no_box():
    studio = studio_of("sokoban")
    with pytest.raises(FramewalkError, match="A line cannot solve sokoban"):
        judge_line(studio, honest.clean(studio))


@pytest.mark.parametrize("game", WALKS)
def test_whatever_an_untrained_model_makes_gets_a_verdict(game):
    rng, level = np.random.default_rng(0), LevelStream(LevelsConfig(game=game), "train", 0).level(0)
    side = max(2 * round(2.1 * max(level.board.size)), 24)
    task = LevelStream(LevelsConfig(game=game, width=side, height=side), "train", 0).task(0)
    for grain in (2, 3, 5, 8, side):
        noise = [resize(rng.integers(256, size=(grain, grain, 3), dtype=np.uint8), side, side) for _ in range(4)]
        video = np.stack([cv2.addWeighted(task.image, 0.4, frame, 0.6, 0) for frame in noise])
        for frames in (video, np.stack([task.image, *video])):
            assert not verify_video(frames, task.level, task.image).solved


@pytest.mark.parametrize("index", range(3))
def test_an_agent_and_a_box_that_are_plain_squares_are_kept_apart(index):
    colours = {"wall": "#000000", "floor": "#f3f8ee", "goal": "#fe7e7d", "box": "#8e7938", "player": "#a0d438"}
    stream = LevelStream(LevelsConfig(game="sokoban"), "train", 0)
    stream.skin = Skin(colours, lambda: {role: Canvas(colour).pixels() for role, colour in colours.items()})
    task = stream.task(index)
    assert verify_video(np.stack(list(task.solutions[0])), task.level, task.image).exact


@pytest.mark.parametrize(("skin", "side"), [("1", 40), ("2", 40), ("3", 50)])
def test_roads_of_a_few_pixels_keep_their_edges_under_the_start(skin, side):
    config = LevelsConfig(game="irregular_maze", size=10, width=side, height=side, skin=skin)
    for task in map(LevelStream(config, "validation", 0).task, range(16)):
        video = np.stack(list(task.solutions[0]))
        assert verify_video(video, task.level, task.image).exact
        start = (task.level.board.nodes[task.level.start[0]] * side / task.level.board.size).astype(int)
        around_start = np.s_[:, max(start[1] - 2, 0) : start[1] + 3, max(start[0] - 2, 0) : start[0] + 3]
        video[around_start] = video[:1][around_start]
        assert not verify_video(video, task.level, task.image).solved


def test_an_untrained_models_videos_do_not_all_tie():
    task = LevelStream(LevelsConfig(width=42, height=42), "train", 0).task(0)
    noise = np.random.default_rng(0).normal(size=(6, 42, 42, 3))
    videos = (
        np.stack([task.image, *(task.image + spread * noise).clip(0, 255).astype(np.uint8)]) for spread in (40, 90)
    )
    better, worse = (verify_video(video, task.level, task.image).reward for video in videos)
    assert better > worse > 0
