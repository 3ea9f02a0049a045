"""Self-imitation from a pool of successes, with retries."""

import numpy as np
import pytest
import torch
from helpers import flat, odd_levels_succeed, rl_step, smoke, untimed_metrics, weights

from framewalk import FramewalkError
from framewalk.rewards import Score
from framewalk.training import sft
from framewalk.training.train import train

pytestmark = pytest.mark.usefixtures("small_videos")

POOLED = ("objective.name=self-imitation", "rollout.group_size=1", "rollout.levels=4", "pool.size=6", "pool.updates=2")


def test_only_successes_are_kept_and_the_oldest_leave(sft_run):
    step, model = rl_step(sft_run / "model", odd_levels_succeed, *POOLED)
    assert [step(number)["pool"] for number in range(1, 5)] == [2, 4, 6, 6]
    tasks = [step.curriculum.sources[0].task(10**8 + index) for index in range(4, 16, 2)]
    assert torch.allclose(
        torch.cat([kept.condition.given for kept in step.replay.kept]), model.condition(tasks).given, atol=1e-4
    )
    assert step.optimizer.updates == 8


def test_an_empty_pool_changes_nothing(sft_run):
    step, model = rl_step(sft_run / "model", lambda videos, _: [Score(0, {"exact": 0})] * len(videos), *POOLED)
    before = flat(model.policy.network)
    assert step(1)["pool"] == 0
    assert torch.equal(flat(model.policy.network), before)


def test_failed_levels_are_retried_by_the_starting_model(sft_run):
    retried = []

    def reward(videos, task):
        if len(videos) == 1:
            return odd_levels_succeed(videos, task)
        retried.append((int(task.key[-1]) % 2, flat(model.policy.network), np.array_equal(*videos[:2])))
        return [Score(0, {"exact": number == 2}) for number in range(len(videos))]

    step, model = rl_step(sft_run / "model", reward, *POOLED, "pool.size=99", "pool.retries=3", "pool.retry_copies=2")
    start = flat(model.policy.network)
    assert [(row["pool"], row["found_by_retries"]) for row in (step(1), step(2))] == [(6, 1), (12, 1)]
    assert [(odd, torch.equal(used, start), alike) for odd, used, alike in retried] == [(0, True, False)] * 4
    assert not torch.equal(flat(model.policy.network), start)


def test_a_judges_answers_on_the_retries_are_kept_beside_the_steps_own(cli):
    settings = "judge.name=helpers:Redder", "preferences.weight=0.5", "reward.name=helpers:odd_levels_succeed"
    cli(
        "rl", "smoke-rl", *POOLED, *settings, "rollout.group_size=3", "pool.retries=4", "steps=1", "out=run", "--json"
    ).json()
    graphs = cli("advantages", "run", "--json").json()
    assert sorted(len(graph["advantages"]) for graph in graphs) == [3, 3, 3, 3, 4, 4]
    assert len({graph["id"] for graph in graphs}) == 6


def test_a_resumed_run_has_the_same_pool_of_several_sizes(tmp_path):
    looped = ["model.repeats=2", "model.reach=1", "data.chain=2", "validation.levels=1", "demonstrations.count=8"]
    stages = ["curriculum.stages=[{size: 9, width: 54, height: 54}]", "curriculum.patience=1"]
    settings = [*POOLED, *looped, *stages, "pool.retries=2", "reward.name=helpers:odd_levels_succeed"]
    train(smoke("rl", *settings, "steps=4"), tmp_path / "whole")
    train(smoke("rl", *settings, "steps=2"), tmp_path / "halves")
    train(smoke("rl", *settings, "steps=4"), tmp_path / "halves", resume=True)
    assert weights(tmp_path / "whole") == weights(tmp_path / "halves")
    assert untimed_metrics(tmp_path / "whole") == untimed_metrics(tmp_path / "halves")


def test_an_anchor_can_keep_to_low_noise(sft_run, monkeypatch):
    anchor = ["anchor.weight=1", "anchor.max_time=0.25", "demonstrations.count=8"]
    step, _ = rl_step(sft_run / "model", odd_levels_succeed, *POOLED, *anchor)
    times, loss = [], sft.flow_matching_loss
    monkeypatch.setattr(sft, "flow_matching_loss", lambda *given: times.append(given[3]) or loss(*given))
    step(1)
    assert 0.4 < torch.cat(times).max() <= 0.5  # 0.25, after the shift of 3


@pytest.mark.parametrize(("override", "cause"), [("pool.size=9", "does not train on"), ("pool.retries=2", "size 0")])
def test_a_pool_that_would_do_nothing_is_refused(override, cause):
    with pytest.raises(FramewalkError, match=cause):
        smoke("rl", override).build_objective()
