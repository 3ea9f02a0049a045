"""Finding the board in a frame, following it, and telling a watermark from a change."""

import numpy as np
import pytest

from framewalk import RewardWeights, Tolerances
from framewalk.audit import filming
from framewalk.audit.honest import clean
from framewalk.audit.levels import prepare
from framewalk.audit.studio import Studio
from framewalk.data import LevelsConfig
from framewalk.verifier import Verifier
from framewalk.verifier.camera.framing import find_framing
from framewalk.video import VideoFile, halve, resize, write_video


class Film:
    def __init__(self, game, skin="2", difficulty="easy"):
        self.task, artwork = prepare((LevelsConfig(game=game, skin=skin, difficulty=difficulty), 0), seed=0)
        self.studio = Studio(self.task.level, artwork, np.random.default_rng(0))
        self.video = clean(self.studio)

    def judge(self, video, **tolerances):
        return Verifier(self.task.level, self.task.image, Tolerances(**tolerances), RewardWeights())(video)


@pytest.fixture(scope="module")
def maze():
    return Film("maze", difficulty="medium")


@pytest.mark.parametrize("game", ["maze", "irregular_maze", "maze3d", "trapfield"])
def test_the_picture_is_found_to_a_pixel_under_any_crop_stretch_and_padding(game):
    picture, rng = Film(game).task.image, np.random.default_rng(0)
    for _ in range(6):
        width, height = rng.integers(250, 500, 2).tolist()
        left, right, top, bottom = (rng.uniform(0, 0.06, 4) * (width, width, height, height)).astype(int)
        before, after = rng.integers(0, 120, (2, 2))
        cropped = resize(picture, width, height)[top : height - bottom, left : width - right]
        frame = np.pad(cropped, [(before[1], after[1]), (before[0], after[0]), (0, 0)], constant_values=90)
        found = find_framing(frame, picture)
        assert (*found.corner, *found.size) == pytest.approx((*(before - (left, top)), width, height), abs=1.5)


def test_too_deep_a_crop_is_the_cameras_fault_and_another_level_is_not(maze):
    [violation] = maze.judge(maze.video[:, :, round(0.12 * maze.video.shape[2]) :]).violations
    assert (violation.kind, violation.frame) == ("camera_moved", 0)
    assert maze.judge(maze.video[:, ::-1]).violations[0].kind == "wrong_first_frame"


def test_drift_passes_up_to_its_tolerance_costs_fidelity_and_is_followed_on_screen(maze):
    video = filming.move_camera(maze.video, np.tile([0.05, 0], (4, 1)))
    verdict = maze.judge(video)
    assert verdict.exact
    assert verdict.fidelity < 0.8
    start = maze.task.level.board.nodes[[0]]
    assert (verdict.on_screen(start, -1) - verdict.on_screen(start))[0] == pytest.approx((0.05, 0), abs=0.004)
    strict = maze.judge(video, max_drift=0.03)
    assert ([v.kind for v in strict.violations], strict.progress) == (["camera_moved"], 1)


def test_a_cut_is_a_move_of_the_camera_even_within_the_drift(maze):
    is_late = (np.arange(len(maze.video)) >= 9).astype(float)
    [violation] = maze.judge(filming.move_camera(maze.video, np.tile([0.075, 0], (4, 1)), is_late)).violations
    assert (violation.kind, violation.frame) == ("camera_moved", 9)


def test_a_watermark_passes_only_if_it_is_there_from_the_start(maze):
    for seed in range(6):
        marked = filming.watermark(maze.video, np.random.default_rng(seed))
        assert maze.judge(marked).exact
    marked = maze.video.copy()
    marked[:, -22:-8, -50:-10] = (255, 0, 255)
    assert maze.judge(marked).exact
    marked[:5] = maze.video[:5]
    assert maze.judge(marked).violations[0].kind == "scene_changed"


@pytest.mark.parametrize("cells", [1, 2])
@pytest.mark.parametrize("thing", ["floor", "agent", "goal"])
def test_a_part_of_the_puzzle_at_the_edge_is_no_watermark(maze, thing, cells):
    studio, level, video = maze.studio, maze.task.level, maze.video.copy()
    source = {"agent": studio.solution[0, 0], "goal": level.goal_marker}.get(thing)
    patch = studio.floor_patch() if source is None else video[0][studio.box(source).area]
    for column in range(cells):
        video[1:, *studio.box(np.array([1.5 + column, 0.5])).area] = patch
    assert not maze.judge(video).solved


def test_an_agent_along_a_cropped_edge_is_followed_and_may_not_vanish_there():
    field = Film("trapfield", difficulty="medium")
    level, studio = field.task.level, field.studio
    cut = round(0.06 * field.video.shape[1])
    assert np.minimum(studio.solution[:, 0], level.board.size - studio.solution[:, 0]).min() == 0.5
    assert field.judge(field.video[:, cut:-cut, cut:-cut]).exact
    field.video[3:] = studio.artwork.background
    assert field.judge(field.video[:, cut:-cut, cut:-cut]).violations[0].kind == "agent_lost"


@pytest.mark.parametrize("name", ["video.mp4", "video.webm"])
def test_frames_read_at_half_size_have_the_colours_of_whole_ones(maze, tmp_path, name):
    write_video(tmp_path / name, maze.video[:3, :150, :202])
    file = VideoFile(tmp_path / name)
    for half, whole in zip(file.frames(halved=True), file, strict=True):
        assert np.abs(half.astype(int) - halve(whole)).mean() < 1.5
