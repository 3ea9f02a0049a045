"""Videos of several clips: how they are cut, continued, ended and learned from."""

import runpy
from dataclasses import replace
from itertools import pairwise, repeat
from pathlib import Path

import numpy as np
import pytest
import torch
from diffusers import WanPipeline
from helpers import flat, redness, rl_step, smoke, tiny, untimed_metrics, weights, write_start
from PIL import Image

import framewalk
from framewalk.data import DataConfig, Dataset, LevelStream, kind_of
from framewalk.data.demonstrations_config import DemonstrationsConfig
from framewalk.evaluation.ceiling import round_trip
from framewalk.evaluation.episodes import Drawn, begin, play
from framewalk.evaluation.scorer import Scorer
from framewalk.flow.sampler import Trajectory
from framewalk.models.store import load_model
from framewalk.puzzles import GAMES
from framewalk.rewards import Score
from framewalk.rewards.puzzle import PuzzleReward
from framewalk.training.rl.minibatch import by_clip
from framewalk.training.rl.rollout import collect
from framewalk.training.train import train
from framewalk.verifier import Tolerances
from framewalk.video import is_still, open_video

pytestmark = pytest.mark.usefixtures("small_videos")

DATA = DataConfig(size=11, width=66, height=66, frames=7, frames_per_cell=1, chain=8)
STREAM = LevelStream(DATA.levels, "validation", 0)
LONG = next(task for task in map(STREAM.task, range(99)) if 18 < task.level.shortest < 24)
MOVES = ("model.stride=2", "model.carries_latents=true", "data.frames=3", "data.frames_per_cell=2", "data.chain=20")
MOVES += ("demonstrations.count=4", "validation.levels=1", "sampler.steps=2")
TWO_CLIPS = ("data={game: odd_one_out, frames: 5, chain: 2}", "model.carries_latents=true")


def film(route, rests=True):
    return np.stack(list(STREAM.frames(LONG.level, route, rests)))


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    """An untrained nano that draws one move of a 7x7 maze a clip."""
    write_start(folder := tmp_path_factory.mktemp("moves") / "start", smoke("rl", *MOVES))
    return folder


def played(sft_run, video):
    """The episode of a model that draws the video's clips, and the latents that it was given."""
    model, given = framewalk.load_model(sft_run).load(), []
    model = replace(model, card=model.card.model_copy(update={"data": DATA.model_copy(update={"frames": 13})}))
    [episode] = begin(model, [(LONG, (0,))])

    def draw(episodes, condition):
        given.append(condition.given)
        return Drawn(Trajectory(torch.zeros(1, 1), []), [video[6 * len(episode.clips) :][:7]])

    play(model, [episode], repeat(draw), batch_size=1)
    return episode, torch.cat(given)


def test_no_route_is_left_out_that_the_clips_can_hold():
    assert STREAM.share_left_out(100) == 0
    assert LevelStream(DATA.model_copy(update={"chain": 2}).levels, "validation", 0).share_left_out(100) > 0.5


def test_each_clip_starts_from_the_last_frame_and_rest_ends_the_episode(sft_run):
    truth = film(LONG.level.solution)
    episode, given = played(sft_run, truth)
    assert (len(truth), len(episode.clips)) == (31, 5)
    assert np.array_equal(episode.video, truth)
    assert torch.allclose(given, load_model(sft_run).policy.codec.encode(truth[:-1:6, None]), atol=1e-4)
    assert Scorer()([episode.video], LONG)[0].exact


def test_the_verifier_has_no_say_in_the_end(sft_run):
    route = LONG.level.solution
    walks_on, _ = played(sft_run, film(route + route[-2::-1][:12]))
    rests_early, _ = played(sft_run, film(route[:7]))
    jumps, _ = played(sft_run, np.delete(film(route), np.s_[7:13], axis=0))
    assert [len(episode.clips) for episode in (walks_on, rests_early, jumps)] == [7, 2, 4]
    outcomes = Scorer()([episode.video for episode in (walks_on, rests_early, jumps)], LONG)
    assert [outcome.first_error for outcome in outcomes] == [
        (len(route), "a legal move that is not optimal"),
        (7, "stops short"),
        (7, "jump"),
    ]


@pytest.mark.parametrize("game", GAMES)
@pytest.mark.parametrize("skin", "1234")
def test_every_move_is_told_from_rest(game, skin):
    data = DataConfig(game=game, skin=skin, difficulty="hard" if game == "maze" else "easy", frames=3, chain=256)
    stream = LevelStream(data.model_copy(update={"frames_per_cell": 2, "width": 256, "height": 256}).levels, "eval", 0)
    level = stream.level(0)
    video = np.stack(list(stream.frames(level, level.solution[:5])))
    noisy = (video + np.random.default_rng(0).normal(0, 6, video.shape)).clip(0, 255).astype(np.uint8)
    still = [is_still(noisy[first], noisy[first + 1 : first + 3]) for first in range(0, len(video) - 1, 2)]
    assert still == [False] * (len(still) - 1) + [True]


def test_a_clip_is_on_course_only_if_it_is_full_and_every_move_is_optimal():
    route = LONG.level.solution
    routes = [route[:13], route[:12], [*route[:12], route[10]], [*route[:2], *route[:11]]]
    videos = [film(own, rests=False) for own in routes] + [film(route[:13]), film(route)]
    scores = PuzzleReward()(videos, replace(LONG, pace=DATA.pace))
    assert [score.parts["on_course"] for score in scores] == [1, 0, 0, 0, 0, 1]
    assert scores[0].value > scores[1].value > scores[2].value
    assert PuzzleReward()(videos[:1], LONG)[0].parts["on_course"] == 0


@pytest.mark.parametrize("game", ["maze", "irregular_maze", "sokoban", "flow_free", "sliding_puzzle"])
def test_checking_only_the_new_frames_finds_the_clip_that_jumps(game):
    data = DataConfig(game=game, width=128, height=128, frames=3, frames_per_cell=2, chain=99)
    stream = LevelStream(data.levels, "eval", 0)
    task = next(task for task in map(stream.task, range(50)) if task.level.shortest > 6)
    truth = np.stack(list(task.solutions[0]))

    def checks(video):
        is_right = kind_of(task).clip_checker(task, data, Tolerances())
        return [is_right(frames) for frames in np.split(video, range(3, len(video), 2))]

    assert all(checks(truth))
    assert checks(np.delete(truth, np.s_[5:11], axis=0))[:3] == [True, True, False]


@pytest.mark.parametrize("game", ["maze", "maze3d", "irregular_maze", "sokoban", "lights_out", "hanoi"])
def test_a_video_of_another_pace_is_cut_at_its_moves(cli, game):
    cli("generate", "--game", game, "--split", "train", "--count", 1, "--out", "levels", "--json").json()
    [file] = Path("levels").rglob("*.mp4")
    slow = np.stack(list(open_video(file)))[..., :3]
    framewalk.video.write_video(file, slow.repeat([20, *[1] * 11, 15, *[1] * (len(slow) - 13)], axis=0))
    data = DataConfig(path="levels", width=256, height=256, frames=5, frames_per_cell=4, chain=99, held_out=0)
    [(task, video)] = Dataset(data).demonstrations(DemonstrationsConfig())
    is_right = kind_of(task).clip_checker(task, data, Tolerances())
    assert len(video) == 1 + 4 * (kind_of(task).clips_needed(task, data) + 1)
    assert all(is_right(frames) for frames in np.split(video, range(5, len(video), 4)))
    assert [is_still(video[at], video[at + 1 : at + 5]) for at in (0, 4, len(video) - 5)][::2] == [False, True]


@pytest.mark.parametrize(("game", "size", "side"), [("irregular_maze", 10, 40), ("maze3d", 6, 112), ("maze", 7, 42)])
def test_cutting_a_fast_video_makes_no_jump(game, size, side):
    data = DataConfig(game=game, size=size, width=side, height=side, frames=4, chain=12, frames_per_cell=1)
    stream, outcomes = LevelStream(data.levels, "train", 0), {}
    for pace in (None, 1.25, 1.8):
        other = {"chain": 1, "frames": None, "frames_per_cell": pace} if pace else {}
        filming = LevelStream(data.levels.model_copy(update=other), "train", 0)
        for task in map(stream.task, range(3)):
            video = np.stack(list(filming.frames(task.level, task.level.solution)))
            try:
                cut = kind_of(task).in_clips(task, video, data, Tolerances())
            except framewalk.FramewalkError as error:
                outcomes.setdefault(pace, set()).add("refused" if "too few frames a move" in str(error) else error)
            else:
                outcomes.setdefault(pace, set()).add(framewalk.verify_video(cut, task.level, image=task.image).exact)
    assert outcomes[None] == outcomes[1.8] == {True}
    assert outcomes[1.25] <= {True, "refused"}


def test_a_generated_solution_is_in_the_clips_that_it_was_drawn_in():
    data = DataConfig(game="irregular_maze", size=10, width=40, height=40, frames=4, chain=8, frames_per_cell=1)
    for task in Dataset(data).source("eval", 0).distinct_tasks(10):
        [drawn] = task.solutions
        assert np.array_equal(kind_of(task).in_clips(task, drawn, data, Tolerances()), np.stack(list(drawn)))


def test_carried_latents_are_the_first_picture_and_the_last_frame(start):
    model = load_model(start)
    task = Dataset(model.card.data).source("eval", 0).task(0)
    clips = list(model.encode(task, np.stack(list(task.solutions[0]))))
    assert len(clips) == task.level.shortest + 1
    for (before, latents), (condition, _) in pairwise(clips):
        assert torch.equal(condition.given, torch.cat([before.given[:, :, :1], latents], dim=2))
    assert round_trip(model, [task], Scorer())[0].exact


def test_a_causal_vae_decodes_a_carried_clip_behind_what_it_was_encoded_behind(ti2v):
    model = framewalk.load_model(ti2v, ["data={width: 32, height: 32, frames: 5, chain: 2}"]).load()
    carrying = model.card.model.model_copy(update={"carries_latents": True})
    model = replace(model, card=model.card.model_copy(update={"model": carrying}))
    video, codec = np.random.default_rng(0).integers(256, size=(9, 32, 32, 3), dtype=np.uint8), model.policy.codec
    _, (condition, latents) = model.encode(framewalk.Task("plain", "go on", video[0]), video)
    [alone] = codec.decode(codec.encode(video[None, [0, 5, 6, 7, 8]]))
    assert np.array_equal(next(model.decode(latents, condition)), alone)


def test_the_ceiling_is_of_the_whole_route(sft_run):
    size = ["data.size=11", "data.width=66", "data.height=66", "data.chain=4"]
    [outcome] = round_trip(framewalk.load_model(sft_run, size).load(), [LONG], Scorer())
    assert outcome.exact


@pytest.mark.parametrize("family", ["nano", "ti2v", "i2v"])
def test_any_family_plays_episodes(cli, request, family):
    size = [] if family == "nano" else ["data.width=32", "data.height=32", "data.frames=5", "sampler.steps=2"]
    model = request.getfixturevalue("sft_run" if family == "nano" else family)
    task = framewalk.Task("plain", "go on", LONG.image)
    one = framewalk.load_model(model, size).sample(task)
    three = framewalk.load_model(model, [*size, "data.chain=3"]).sample(task)
    assert len(three) - 1 == 3 * (len(one) - 1)
    assert np.array_equal(three[: len(one)], one)
    assert not np.array_equal(three[len(one) :][: len(one) - 1], one[1:])


def test_the_commands_take_chain(cli, sft_run):
    assert cli("eval", sft_run, "--levels", 2, "--chain", 2, "--json").json()["settings"]["data"]["chain"] == 2
    framewalk.video.write_image(Path("first.png"), LONG.image)
    cli("sample", sft_run, "--image", "first.png", "--chain", 2, "--out", "two.mp4", "--json").json()
    assert len(list(open_video("two.mp4"))) == 25


@pytest.fixture
def errs_at_the_third_clip(monkeypatch):
    """Odd levels do. An untrained model would err at the first."""

    def clip_checker(self, task, data, tolerances):
        answers = iter([True, True, False] if int(task.key[-1]) % 2 else [True] * data.chain)
        return lambda frames: next(answers)

    monkeypatch.setattr("framewalk.data.kinds.puzzles.Puzzles.clip_checker", clip_checker)


def rolled_out(start, reward, *overrides):
    step, model = rl_step(start, reward, *MOVES, "data.chain=5", "data.game=lights_out", *overrides)
    tasks, needs = step.curriculum.draw(1, 2).tasks, step.objective.needs
    rollout = collect(model, tasks, step.recipe.rollout, 0, 1, needs, step.feedback.score)
    assessment = by_clip(step.feedback.assess(tasks, rollout.scored, 1), rollout, needs)
    return rollout, assessment.is_trained.view(2, 4, 5).int().tolist()


@pytest.mark.usefixtures("errs_at_the_third_clip")
def test_a_group_at_the_fork_differs_in_one_clip_and_only_that_is_ranked(start):
    seen = []
    rollout, is_trained = rolled_out(
        start, lambda videos, _: seen.append(videos) or redness(videos), "rollout.episodes=fork"
    )
    assert [np.shape(group)[:2] for group in seen] == [(4, 7), (1, 11)]
    assert len({video[:5].tobytes() for video in seen[0]}) == 1
    assert len({video[5:].tobytes() for video in seen[0]}) == 4
    assert is_trained == [[[0, 0, 1, 0, 0]] * 4, [[0] * 5] * 4]
    assert rollout.metrics == {"episode/clips": 4, "episode/right_clips": 3.5}


@pytest.mark.usefixtures("errs_at_the_third_clip")
@pytest.mark.parametrize(
    ("episodes", "right_one", "expected"),
    [
        ("fork", 2, [[0] * 5, [0] * 5, [1, 1, 1, 0, 0], [0] * 5]),
        ("fork", None, [[1, 1, 0, 0, 0], *[[0] * 5] * 3]),
        ("to-error", None, [[1, 1, 0, 0, 0], *[[0] * 5] * 3]),
    ],
)
def test_self_imitation_keeps_the_right_clips_and_a_correction(start, episodes, right_one, expected):
    def reward(videos, task):
        return [Score(0, {"on_course": len(video) == 11 or n == right_one}) for n, video in enumerate(videos)]

    _, is_trained = rolled_out(start, reward, f"rollout.episodes={episodes}", "objective.name=self-imitation")
    assert is_trained == [expected, [[1] * 5, *[[0] * 5] * 3]]


@pytest.mark.usefixtures("errs_at_the_third_clip")
def test_a_correction_is_paired_with_the_noise_that_failed(start):
    def reward(videos, task):
        return [Score(0, {"on_course": 1})] * len(videos)

    settings = "objective={name: self-imitation, paired: true}", "rollout.episodes=fork"
    rollout, _ = rolled_out(start, reward, *settings)
    _, forks = rollout.videos([2, 7, 12, 17])
    scout = rollout.episodes[0]
    failed = np.random.default_rng((0, 2**31 + 3, 1, 0, 2)).standard_normal(forks.latents.shape[1:], np.float32)
    assert all(np.array_equal(noise, failed) for noise in forks.paired_noise)
    assert not np.array_equal(scout.clips[1].trajectory.paired_noise[0], failed)
    assert len({latent.numpy().tobytes() for latent in forks.latents}) == 4


@pytest.mark.usefixtures("errs_at_the_third_clip")
@pytest.mark.parametrize("episodes", ["whole", "to-error", "fork"])
@pytest.mark.parametrize("more", ["rollout.overlap=true", "rollout={shared_noise: true, window: 1}"])
def test_replay_agrees_with_the_rollout(start, episodes, more):
    settings = "data.chain=4", "data.game=lights_out", f"rollout.episodes={episodes}", more
    step, model = rl_step(start, redness, *MOVES, *settings)
    before = flat(model.policy.network)
    assert step(1)["replay_mismatch"] < 1e-6
    assert not torch.equal(before, flat(model.policy.network))


@pytest.mark.usefixtures("errs_at_the_third_clip")
@pytest.mark.parametrize("objective", ["{name: self-imitation, paired: true}", "{name: diffusion-nft}"])
def test_a_resumed_run_of_episodes_has_the_same_weights(tmp_path, objective):
    settings = [*MOVES, "data.chain=4", "data.game=lights_out", "rollout.episodes=fork", f"objective={objective}"]
    settings += ["pool={size: 9, updates: 2}"] if "self" in objective else ["reward.name=helpers:redness"]
    train(smoke("rl", *settings, "steps=3"), tmp_path / "whole")
    train(smoke("rl", *settings, "steps=1"), tmp_path / "halves")
    train(smoke("rl", *settings, "steps=3"), tmp_path / "halves", resume=True)
    assert weights(tmp_path / "whole") == weights(tmp_path / "halves")
    assert untimed_metrics(tmp_path / "whole") == untimed_metrics(tmp_path / "halves")
    assert all(row["grad_norm"] for row in untimed_metrics(tmp_path / "whole"))
    assert "Where videos first go wrong" in (tmp_path / "whole" / "report.html").read_text()


def test_the_training_shift_changes_sft_and_not_the_sampler(tmp_path):
    for name, more in {"plain": [], "same": ["training_shift=3"], "high": ["training_shift=9"]}.items():
        train(smoke("sft", *MOVES, "steps=1", *more), tmp_path / name)
    assert weights(tmp_path / "plain") == weights(tmp_path / "same") != weights(tmp_path / "high")
    assert load_model(tmp_path / "high").card.sampler.shift == 3


def test_an_exported_lora_brings_its_settings_and_stock_diffusers_gives_our_video(cli, ti2v):
    settings = tiny(ti2v, *TWO_CLIPS, "batch_size=2", "optimizer.learning_rate=0.01", "validation.levels=1")
    cli("sft", "wan22-5b-sft-moves", *settings, "out=run", "--json").json()
    file = cli("export", "run", "--json").json()["file"]
    converted = cli("export", file, "--format", "comfyui", "--json").json()["file"]
    task = framewalk.Task("plain", "go on", np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8))
    ours = framewalk.load_model("run").sample(task)
    assert len(ours) == 9
    for lora in (file, converted, "run/model"):
        assert np.array_equal(framewalk.load_model(ti2v, lora=lora).sample(task), ours)
    sample = runpy.run_path(Path(__file__).parents[1] / "examples" / "moves_in_diffusers.py")["sample"]
    stock = sample(WanPipeline.from_pretrained(ti2v), file, Image.fromarray(task.image), task.prompt)
    assert np.abs(np.array(stock, int) - ours).max() <= 1


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (["rollout.episodes=fork"], "Raise data.chain"),
        (["model.carries_latents=true", "data.from_text=true"], "first picture"),
    ],
)
def test_settings_that_cannot_work_are_refused(cli, settings, cause):
    assert cause in cli("rl", "smoke-rl", *settings).refusal()
