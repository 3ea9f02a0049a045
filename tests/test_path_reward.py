"""The reward that pays for where the camera went."""

import weakref
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from framewalk import FramewalkError
from framewalk.audit import walks
from framewalk.data import DataConfig, Dataset
from framewalk.navigation.course import KEPT_SCENES, WorldCourse
from framewalk.navigation.world.scene import make_scene
from framewalk.rewards import RewardConfig
from framewalk.storage.runs import Run
from framewalk.training.registry import load_recipe
from framewalk.training.rl.recipe import RlRecipe
from framewalk.video import resize, write_video

pytestmark = pytest.mark.usefixtures("small_videos")


def reward(decoder="auto"):
    return RewardConfig(name="path", options={"decoder": decoder}).build()


@pytest.mark.parametrize(("decoder", "scene"), [("room", 0), ("room", 1), ("geometric", 0)])
def test_right_walks_are_above_wrong_ones_and_those_without_a_path_get_the_least(decoder, scene):
    task, videos = walks.stage_walks(walks.Walk(scene), seed=900)
    slow = ("own_route", "degraded", "reversed") if decoder == "geometric" else ()
    scores = {kind: reward(decoder)([video], task)[0].value for kind, video in videos if kind not in slow}
    assert min(scores.get(kind, 1) for kind in walks.HONEST) > 0.85
    assert 0 < scores["frozen"] < scores["stop_short"] < 0.3
    assert scores["wrong_target"] < 0.4
    assert [scores.get(kind, 0) for kind in ("crossfade", "cut_to_end", "melting", "reversed")] == [0] * 4


@pytest.mark.parametrize(("size", "frames"), [((32, 16), 5), ((64, 40), 9)])
@pytest.mark.parametrize("scene", range(3))
def test_a_small_scene_that_melts_gets_0_and_a_degraded_one_does_not(monkeypatch, size, frames, scene):
    monkeypatch.setattr(walks, "SIZE", size)
    monkeypatch.setattr(walks, "FRAMES", frames)
    task, videos = walks.stage_walks(walks.Walk(scene), seed=900)
    scores = {kind: reward()([video], task)[0].value for kind, video in videos if kind in ("degraded", "melting")}
    assert scores["degraded"] > 0.9
    assert scores["melting"] == 0


@pytest.mark.parametrize("index", range(3))
def test_the_room_places_small_frames_near_their_poses(index):
    course = WorldCourse(make_scene("validation", 0, index), (64, 40), frames=5)
    centres, _ = course.room(list(course), None)
    assert np.abs(centres[:, [0, 2]] - course.truth(False)[::12]).max() < 0.25


def test_five_small_frames_are_enough_to_tell_a_walk_from_a_fade_a_cut_and_noise():
    task = Dataset(DataConfig(kind="world", width=64, height=40, frames=5)).source("validation", 0).task(0)
    truth, shares = np.stack(list(task.solutions[0])), np.linspace(0, 1, 5)[:, None, None, None]
    fade = (truth[0] * (1 - shares) + truth[-1] * shares).astype(np.uint8)
    noise = np.concatenate([truth[:1], np.random.default_rng(0).integers(256, size=truth[1:].shape, dtype=np.uint8)])
    right, *wrong = reward()([truth, fade, truth[[0, 0, 4, 4, 4]], noise], task)
    assert (right.value > 0.9, right.parts["reached"]) == (True, 1)
    assert [(score.value, score.parts["coherent"]) for score in wrong] == [(0, 0)] * 3


def test_tasks_that_are_held_do_not_hold_their_textures():
    scenes = Dataset(DataConfig(kind="world", width=32, height=16, frames=5)).source("validation", 0)
    first = scenes.task(0)
    camera, room = weakref.ref(first.course.camera), weakref.ref(first.course.room)
    assert all(task.course.room for task in scenes.distinct_tasks(KEPT_SCENES))
    assert (camera(), room()) == (None, None)
    assert np.array_equal(next(iter(first.course)), first.image)


def test_path_is_the_default_wherever_tasks_have_trajectories(cli, world):
    def default(path):
        return load_recipe(RlRecipe, "smoke-rl", [f"data.path={path}"]).reward.name

    segment = min((world / "Train").glob("train_*"))
    [video], [trajectory] = segment.glob("*_video.mp4"), segment.glob("*.csv")
    Path("logs.csv").write_text(f"video,prompt,Trajectory,lead_in\n{video},Walk.,{trajectory},12\n")
    Path("half.csv").write_text(f"video,prompt,trajectory\n{video},Walk.,{trajectory}\n{video},Go.,\n")
    assert [default(path) for path in (world, "logs.csv", "half.csv")] == ["path", "path", "embedding"]
    assert load_recipe(RlRecipe, "wan22-5b-nav-rl", [], needs_init=False).reward.name == "embedding"


def test_a_task_that_could_only_get_0_is_refused(cli, world):
    task = Dataset(DataConfig(path=world, fit="stretch")).source("train", 0).task(0)
    video = np.stack(list(task.solutions[0]))[..., :3]
    assert reward()([video], task)[0].value > 0.85
    with pytest.raises(FramewalkError, match="every video would get 0"):
        reward("geometric")([video], task)
    with pytest.raises(FramewalkError, match="knows only the rooms"):
        reward("room")([video], replace(task, course=replace(task.course, trajectory=None)))
    assert "has no trajectory" in cli("rl", "smoke-rl", "reward.name=path").refusal()


def test_nav_score_places_small_videos_in_their_rooms(cli, world):
    for item in Dataset(DataConfig(path=world, fit="stretch")).items("eval"):
        file = Path(f"videos/{item.key}.mp4")
        write_video(file, (resize(frame, 64, 36) for frame in item.clips[0]))
    scored = cli("nav", "score", world, "videos", "--out", "out", "--decoder", "room", "--preset", "v2", "--json")
    assert scored.json()["summary"]["mean"]["overall"] > 0.9


def test_the_generated_world_trains_and_is_measured_whatever_the_reward(cli):
    data = "data={kind: world, width: 36, height: 24, frames: 3, frames_per_cell: null}"
    small = "model.stride=1", "demonstrations.count=2", "validation.levels=1", "steps=1", "rollout.levels=1"
    cli("rl", "smoke-rl", data, *small, "out=run", "--json").json()
    assert "reward/coherent" in Run(Path("run")).metrics()[0]
    assert list(cli("eval", "run", "--levels", 1, "--json").json()["measures"]) == ["overall", "reached", "coherent"]
