"""The curriculum, the reward's schedule, successes, the old policy and the guards."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from helpers import Redder, flat, redness, rl_step, smoke

import framewalk
from framewalk import FramewalkError, Score, Task
from framewalk.data import DataConfig, Dataset, LevelsConfig, LevelStream
from framewalk.rewards.judges import UnusableAnswerError
from framewalk.rewards.puzzle import PuzzleReward, _score
from framewalk.storage.runs import Run
from framewalk.training.rl.curriculum import STRETCH, Curriculum, CurriculumConfig
from framewalk.training.rl.feedback import Feedback, ScoredVideo
from framewalk.training.rl.judging import Judging, PreferencesConfig
from framewalk.training.session.health import Health
from framewalk.training.train import train
from framewalk.video import write_image

pytestmark = pytest.mark.usefixtures("small_videos")

TASK = Task("task", "")
MAZES = Dataset(DataConfig(width=42, height=42, frames=25))


def test_levels_with_a_signal_come_back_until_they_have_none():
    curriculum = Curriculum(CurriculumConfig(revisit=0.5), [MAZES], 0)
    drawn = []
    for step, useful in enumerate([{1, 3}, {3}, set(), set()], 1):
        batch = curriculum.draw(step, 4)
        curriculum.record(batch, [index - STRETCH in useful for index in batch.indices], [0.0] * 4)
        drawn.append(sorted(index - STRETCH for index in batch.indices))
    assert drawn == [[0, 1, 2, 3], [1, 3, 4, 5], [3, 6, 7, 8], [9, 10, 11, 12]]


@pytest.mark.parametrize(("reward", "sizes"), [(0.7, {7}), (0.9, {7, 9})])
def test_the_curriculum_moves_up_once_a_stage_is_learned_and_reviews(reward, sizes):
    config = CurriculumConfig(stages=[{"size": 9}], review=0.3)
    curriculum, seen = Curriculum(config, list(map(Dataset, config.data_of_stages(MAZES.config))), 0), []
    for step in range(1, 41):
        batch = curriculum.draw(step, 1)
        curriculum.record(batch, [True], [reward])
        seen.append(batch.tasks[0].level.board.size[0])
    assert (set(seen[:20]), set(seen[20:])) == ({7}, sizes)


def test_reward_weights_follow_their_schedule():
    scored = [
        ScoredVideo(Score(9, {"precision": 1.0, "exact": 0.0}), None),
        ScoredVideo(Score(9, {"exact": 3.0}), None),
    ]
    feedback = Feedback(None, schedule={10: {"precision": 1}, 20: {"exact": 1}})
    assessed = [feedback.assess([TASK], scored, step) for step in (1, 15, 99)]
    assert [own.metrics["reward"] for own in assessed] == [0.5, 1.0, 1.5]
    assert [own.advantages[0, 0] for own in assessed] == [1, -1, -1]
    with pytest.raises(FramewalkError, match=r"no part 'exakt'\. Did you mean 'exact'"):
        Feedback(None, schedule={0: {"exakt": 1}}).assess([TASK], scored, 1)


def test_only_one_verified_success_of_each_group_is_imitated():
    scored = [ScoredVideo(Score(0.9, {"exact": exact}), None) for exact in (0, 1, 1, 1, 1, 1, 0, 0, 0)]
    assessment = Feedback(None, successes="exact").assess([TASK] * 3, scored, 1)
    assert assessment.is_trained.nonzero().tolist() == [[0, 1], [1, 0]]


def test_the_old_policy_follows_slowly_and_samples_the_rollouts(sft_run):
    settings = "objective={name: diffusion-nft, old_decay: 0.75, old_ramp: 1}", "rollout.noise_level=0"
    step, model = rl_step(sft_run, redness, *settings)
    network, sampled_by = model.policy.network, []
    start = flat(network)
    assert step(1)["distance_to_old"] == 0
    expected = start.lerp(flat(network), 0.25)
    network.register_forward_hook(lambda *_: sampled_by.append(flat(network)))
    assert step(2)["distance_to_old"] > 0
    torch.testing.assert_close(sampled_by[0], expected)


def test_the_anchor_adds_the_sft_gradient(sft_run):
    losses = []
    for weight in (1e-9, 100):
        step, _ = rl_step(
            sft_run, redness, f"anchor={{weight: {weight}, target: data}}", "optimizer.learning_rate=0.01"
        )
        losses.append([step(number)["anchor_loss"] for number in range(1, 13)])
    assert losses[0][0] == losses[1][0]
    assert sum(losses[1][-4:]) < 0.9 * sum(losses[0][-4:])


def test_an_objective_of_the_users_own_is_called(cli, sft_run):
    Path("my_objective.py").write_text(
        "from framewalk import LossTerm, Needs\n"
        "class Weighted:\n"
        "    needs = Needs(transitions=True)\n"
        "    def terms(self, batch):\n"
        "        for step in batch.trajectory.transitions:\n"
        "            log_prob = step.replay(batch.policy).log_prob(step.after).flatten(1).mean(1)\n"
        "            yield LossTerm(-batch.advantages * log_prob, {'mine': log_prob})\n"
    )
    out = cli("rl", "smoke-rl", f"init={sft_run}", "steps=1", "objective.name=my_objective:Weighted", "--json").json()[
        "out"
    ]
    [row] = Run(Path(out)).metrics()
    assert row["mine"] < 0 < row["grad_norm"]


@pytest.mark.parametrize(
    ("key", "values", "words"),
    [
        ("replay_far_share", [0, 0.01, 0.6, 0.6], "step 3, rollout and replay disagree"),
        ("reward/fidelity", [0.99] * 5 + [0.5] * 5, "step 7, fidelity has collapsed"),
        ("reward/fidelity", [0.99] + [0.5] * 5, "step 4, fidelity has collapsed"),
        ("reward/fidelity", [0.9, 0.5, 0.8, 0.55] * 5 + [0.1] * 5, "step 22, fidelity has collapsed"),
        ("groups_without_signal", [1] * 9 + [0.5] + [1] * 12, "step 20, no group has had a signal"),
        ("validation/score", [0.5, 0.8, 0.75, 0.6, 0.5], "fallen to 0.600, from 0.800 at step 2"),
    ],
)
def test_each_trouble_is_said_once_in_words(key, values, words):
    health = Health()
    rows = ({"step": step, key: value, "replay_mismatch": 0.1} for step, value in enumerate(values, 1))
    [warning] = [text for row in rows for text in health.warnings(row)]
    assert words in warning


def test_a_replay_that_differs_from_its_rollout_is_noticed(sft_run):
    step, model = rl_step(sft_run, redness, "objective.clip_range=0.2")
    model.policy.network.register_forward_hook(lambda _m, _i, out: out + 0.1 * out.requires_grad)
    assert "disagree" in Health().warnings({"step": 1, **step(1)})[0]


def test_the_best_model_outlives_a_collapse(sft_run, tmp_path, monkeypatch, capsys):
    from framewalk.training.rl import feedback

    standardise = feedback.group_advantages
    monkeypatch.setattr(feedback, "group_advantages", lambda *arguments: -standardise(*arguments))
    settings = f"init={sft_run}", "reward.name=helpers:redness", "rollout.group_size=16", "optimizer.learning_rate=0.01"
    for number, task in enumerate(MAZES.source("train", 0).distinct_tasks(8)):  # with no level, the reward picks
        write_image(tmp_path / f"{number}.png", task.image)
    (tmp_path / "tasks.csv").write_text("prompt,image\n" + "".join(f"a maze,{number}.png\n" for number in range(8)))
    settings += f"data.path={tmp_path / 'tasks.csv'}", "data.held_out=3"
    final = train(smoke("rl", *settings, "validation.every=2", "steps=12"), tmp_path / "run")
    best = json.loads((tmp_path / "run/best/validation.json").read_text())
    assert (best["measure"], best["step"] < 6) == ("reward", True)
    assert best["score"] > final.summary.reward + 1
    assert "validation score has fallen" in capsys.readouterr().err


def test_an_unusable_group_leaves_the_others_rewards_with_their_own_tasks():
    rewards = [[0.0, 0.2], None, [0.9, 0.9], [0.4, 1.0]]
    groups = [
        [ScoredVideo(Score(r)) for r in own] if own else [ScoredVideo(problem="No letter.")] * 2 for own in rewards
    ]
    assessment = Feedback(None).assess([TASK] * 4, [reading for group in groups for reading in group], 1)
    assert assessment.rewards == pytest.approx([0.1, None, 0.9, 0.7])
    assert assessment.has_signal == [True, False, False, True]
    assert assessment.metrics == pytest.approx(
        {"reward": 3.4 / 6, "groups_without_signal": 0.5, "groups_unusable": 0.25}
    )

    curriculum = Curriculum(CurriculumConfig(revisit=0.5), [MAZES], 0)
    curriculum.record(curriculum.draw(1, 4), [True, True, False, False], [0.0] * 4)
    curriculum.record(curriculum.draw(2, 4), assessment.has_signal, assessment.rewards)
    assert curriculum.state_dict()[0]["rewards"] == pytest.approx([0, 0.8])  # of the two fresh levels


def test_with_a_judge_the_success_that_it_prefers_is_imitated():
    feedback = Feedback(None, Judging(Redder(), PreferencesConfig(weight=0.5)), successes="exact")
    scored = [ScoredVideo(Score(1.0, {"exact": exact}), red) for exact, red in ((1, 0.0), (1, 1.0), (0, 2.0), (1, 0.5))]
    assert feedback.assess([TASK], scored, 1).is_trained.tolist() == [[False, True, False, False]]


def test_patience_ends_each_stage_but_the_last():
    config = CurriculumConfig(stages=[{"skin": "2"}, {"skin": "3"}], patience=2, review=0)
    curriculum, batches = Curriculum(config, list(map(Dataset, config.data_of_stages(MAZES.config))), 0), []
    for step in range(1, 9):
        batches.append(curriculum.draw(step, 1))
        curriculum.record(batches[-1], [True], [0.0])
    assert [batch.stage for batch in batches] == [0, 0, 1, 1, 2, 2, 2, 2]
    assert len({batch.indices[0] for batch in batches}) == 8


def test_an_epoch_of_rl_draws_each_task_of_the_files_once(cli, sft_run):
    cli("generate", "--count", 6, "--width", 42, "--frames", 13, "--out", "data")
    drawn = []

    def reward(videos, task):
        drawn.extend([task.key] * (len(videos) == 4))
        return redness(videos)

    settings = {"init": sft_run, "data.path": "data", "epochs": 1, "validation.levels": 1}
    assert len(framewalk.train("smoke-rl", "run", settings, reward=reward).metrics) == 3
    assert len(drawn) == len(set(drawn)) == 6


@pytest.mark.parametrize("method", ["rap-walk", "pointwise"])
def test_a_judge_alone_trains_without_the_reward_and_its_answers_are_kept(cli, method):
    settings = "steps=1", "judge.name=simulated", f"preferences.method={method}", "validation.levels=1"
    cli("rl", "smoke-rl", *settings, "out=run", "--json").json()
    [row], graphs = Run(Path("run")).metrics(), json.loads(Path("run/graphs/step-00000001.json").read_text())
    assert ("reward" in row, row["grad_norm"] > 0) == (False, True)
    assert [graph.get("pairwise") is None for graph in graphs] == [method == "pointwise"] * 2
    diagnostics = [value for key, value in row.items() if key.startswith("judge/") and key != "judge/questions"]
    assert bool(diagnostics) == (method == "rap-walk")


def test_a_group_that_the_reward_cannot_answer_for_is_left_out(sft_run, capsys):
    def reward(videos, task):
        if task.key.endswith("1"):
            raise UnusableAnswerError("No letter.")
        return redness(videos)

    metrics = rl_step(sft_run, reward)[0](1)
    assert (metrics["groups_unusable"], metrics["grad_norm"] > 0) == (0.5, True)
    assert "step 1 leaves out 1 of 2 groups. No letter." in capsys.readouterr().err


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (["objective={guard: true, log_prob: sum}"], "ratio is a mean"),
        (["rollout={steps: 3, window: 3}"], "must be under steps"),
        (["rollout={steps: 3, window: 1, window_latest: 2}"], "must be under steps"),
        (["rollout.window_latest=1"], "needs a window"),
        (["rollout={method: cps, noise_level: 1.5}"], "at most 1 for cps"),
        (["rollout={noise_level: 0, shared_noise: true}"], "would all be the same"),
        (["preferences.weight=0.5"], "without a judge"),
        (["reward_schedule={0: {exact: 1}, 5: {}}"], "has no weights"),
        (["judge.name=simulated", "objective.name=self-imitation"], "need the reward"),
        (["judge.name=simulated", "reward_schedule={0: {exact: 1}}"], "need the reward"),
        (["optimizer.name=muon", "memory.shard=true"], "whole matrices"),
    ],
)
def test_settings_that_contradict_each_other_are_refused(overrides, cause):
    with pytest.raises(FramewalkError, match=cause):
        smoke("rl", *overrides).build_objective()


@pytest.mark.parametrize(
    ("rollout", "stochastic_steps"),
    [("window: 2", 2), ("window: 1, window_latest: 1", 1), ("method: cps, noise_level: 1", 2), ("noise_level: 0", 0)],
)
def test_settings_at_those_limits_are_taken(rollout, stochastic_steps):
    assert smoke("rl", f"rollout={{steps: 3, {rollout}}}").rollout.stochastic_steps == stochastic_steps


@pytest.mark.parametrize(
    ("moves", "fidelities", "min_spread", "has_signal"),
    [
        ((-1, -1), (0.84, 0.87), None, False),
        ((3, 3), (0.84, 0.87), None, False),
        ((-1, -1), (0.6, 0.87), None, True),
        ((-3, -2), (0.87, 0.84), None, True),
        ((-1, -1), (0.84, 0.87), 0, True),
    ],
)
def test_by_default_one_move_is_a_signal_and_a_pictures_jitter_is_none(moves, fidelities, min_spread, has_signal):
    stream, reward = LevelStream(LevelsConfig(difficulty="hard", width=90, height=90), "train", 0), PuzzleReward()
    task = max(map(stream.task, range(9)), key=lambda task: task.level.shortest)
    route, scored = task.level.solution, []
    assert len(route) > 30
    for last, fidelity in zip(moves, fidelities, strict=True):
        verdict = reward.verifier(task)(stream.frames(task.level, route[: last % len(route) + 1]))
        scored.append(ScoredVideo(_score(replace(verdict, fidelity=fidelity), task)))
    assessment = Feedback(reward, min_spread=min_spread).assess([task], scored, 1)
    assert assessment.advantages.tolist() == [[-1, 1] if has_signal else [0, 0]]
