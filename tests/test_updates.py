"""Each update is the one that its formula gives: against a plain diffusers loop, and part by part."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from helpers import flat, redness, rl_step, smoke, tiny, write_start
from plain_loop import PlainLoop

from framewalk import LossTerm, Score
from framewalk.models.store import load_model
from framewalk.storage.runs import Run
from framewalk.training.data import TrainingData
from framewalk.training.optimizer.optimizer import Optimizer, OptimizerConfig
from framewalk.training.registry import load_recipe
from framewalk.training.rl.curriculum import STRETCH
from framewalk.training.rl.recipe import RlRecipe
from framewalk.training.setup import Setup


def spy_on(step):
    """A list that gets each batch in the objective's place."""
    batches = []
    step.objective = SimpleNamespace(needs=step.objective.needs, terms=lambda batch: batches.append(batch) or ())
    return batches


def wan_step(base, start, *overrides):
    rollout = "rollout={levels: 2, group_size: 3, steps: 4, batch_size: 4, overlap: false}"
    settings = tiny(base, rollout, "init=null", "update={batch_size: 4, min_spread: 0}", *overrides)
    recipe = load_recipe(RlRecipe, "wan22-5b-rl", settings)
    write_start(start, recipe)
    return rl_step(start, redness, recipe=recipe)[0]


@pytest.mark.parametrize(("kl_weight", "max_norm"), [(0, 100), (30, 100), (30, 1e-6)], ids=["plain", "kl", "clipped"])
def test_the_gradient_is_that_of_a_plain_diffusers_loop(ti2v, tmp_path, kl_weight, max_norm):
    settings = f"objective.kl_weight={kl_weight}", f"optimizer.max_grad_norm={max_norm}", "objective.clip_range=1e-4"
    step = wan_step(ti2v, tmp_path / "start", "sampler.guidance=1", *settings)
    step.model.policy.prepare(prompts := step.curriculum.sources[0].prompts(1))
    plain = PlainLoop.load(ti2v, tmp_path / "start", step.recipe, step.model.policy.text.embeddings[min(prompts)])
    generator = torch.Generator().manual_seed(0)
    for name, parameter in step.model.trained.items():  # away from the reference, so that the KL has a gradient
        parameter.data += 0.05 * torch.randn(parameter.shape, generator=generator)
        plain.trained[name].data.copy_(parameter)
    step(1)
    plain(1)
    assert plain.gradient_error(step.optimizer) < 5e-3


@pytest.mark.parametrize(
    ("objective", "is_guided"), [("flow-grpo", True), ("diffusion-nft", False), ("self-imitation", False)]
)
def test_only_flow_grpo_trains_the_guided_velocity(ti2v, tmp_path, objective, is_guided):
    step = wan_step(ti2v, tmp_path / "start", "sampler.guidance=5", f"objective.name={objective}")
    step.feedback = replace(step.feedback, reward=lambda videos, _: [Score(r, {"exact": 1}) for r in redness(videos)])
    batches = spy_on(step)
    step(1)
    batch, task = batches[0], step.curriculum.sources[0].task(STRETCH)
    x = batch.trajectory.latents
    t, condition = torch.full((len(x),), 0.5), step.model.condition([task] * len(x))
    with torch.no_grad():
        plain, guided = step.model.policy.velocity(condition)(x, t), step.model.velocity(condition)(x, t)
        assert (plain - guided)[0].abs().max() > 1e-3
        for velocity in filter(None, (batch.policy, batch.reference, batch.old)):
            torch.testing.assert_close(velocity(x, t)[0], (guided if is_guided else plain)[0], atol=1e-4, rtol=0)


def linear(**settings):
    network = torch.nn.Linear(2, 1, bias=False)
    torch.nn.init.zeros_(network.weight)
    return network, Optimizer(dict(network.named_parameters()), OptimizerConfig(**settings))


@pytest.mark.parametrize(("max_norm", "kept"), [(1, 0.2), (10, 1)])
def test_a_gradient_is_clipped_to_its_largest_norm(max_norm, kept):
    network, optimizer = linear(max_grad_norm=max_norm)
    network(torch.tensor([3.0, 4.0])).backward()
    assert optimizer.step() == pytest.approx(5)
    assert optimizer.state_dict()["exp_avg/weight"][0].tolist() == pytest.approx([0.3 * kept, 0.4 * kept])


def test_the_rate_rises_over_the_warm_up_and_then_stays():
    network, optimizer = linear(learning_rate=0.1, warmup=4)
    moves = []
    for _ in range(6):  # under a constant gradient, Adam moves by its rate
        before = flat(network)
        network(torch.tensor([0.3, 0.4])).backward()
        optimizer.step()
        moves.append((before - flat(network))[0].item())
    assert moves == pytest.approx([0.025, 0.05, 0.075, 0.1, 0.1, 0.1], rel=1e-4)


def inputs_of(network):
    """A list that gets the noisy latents and the times of each of nano's passes."""
    seen = []
    network.register_forward_pre_hook(lambda _, inputs: seen.append((inputs[0].chunk(2, dim=1)[0], inputs[1] / 1000)))
    return seen


@pytest.mark.parametrize(("shared_noise", "distinct"), [(False, 8), (True, 2)])
def test_every_step_and_every_video_or_group_starts_from_its_own_noise(sft_run, shared_noise, distinct):
    step, model = rl_step(sft_run, redness, f"rollout.shared_noise={shared_noise}")
    seen, starts = inputs_of(model.policy.network), []
    for number in (1, 2, 3):
        seen.clear()
        step(number)
        starts.append(seen[0][0])
    assert len(torch.cat(starts).unique(dim=0)) == 3 * distinct


def sft_step(start, *overrides):
    recipe = smoke("sft", *overrides)
    model = replace(load_model(start, "cpu", is_trained=True), card=recipe.card)
    return Setup(TrainingData(recipe)).step(model, Run(Path("unused"))), model


@pytest.mark.parametrize("shift", [1, 5])
def test_sft_draws_a_time_from_each_slice_and_shifts_it(sft_run, shift):
    step, model = sft_step(sft_run, f"sampler.shift={shift}", "demonstrations.count=8")
    seen = inputs_of(model.policy.network)
    step(1)
    step(2)
    first, second = (times.flatten() for _, times in seen)
    for t in (first, second):
        assert sorted((8 * t / (shift - (shift - 1) * t)).int().tolist()) == list(range(8))
    assert not torch.equal(first, second)


@pytest.mark.parametrize("shared_noise", [False, True])
def test_another_seed_gives_other_rollout_noise(sft_run, shared_noise):
    starts = []
    for seed in (0, 1):
        step, _ = rl_step(sft_run, redness, f"seed={seed}", f"rollout.shared_noise={shared_noise}")
        batches = spy_on(step)
        step(1)
        starts.append(batches[0].trajectory.transitions[0].before)
    assert not torch.equal(*starts)


def test_every_video_gets_fresh_noise_in_every_update(sft_run):
    draws = []
    for seed in (0, 1):
        step, _ = rl_step(sft_run, redness, f"seed={seed}", "update.passes=2")
        batches = spy_on(step)
        step(1)
        step(2)
        draws += [batch.noise() for batch in batches]
    assert len(torch.cat(draws).unique(dim=0)) == 2 * 2 * 2 * 8


@pytest.mark.parametrize(("latest", "starts"), [("null", {0, 1, 2}), (1, {0, 1})])
def test_the_window_starts_anywhere_up_to_its_latest(sft_run, latest, starts):
    step, _ = rl_step(sft_run, redness, f"rollout={{levels: 1, steps: 5, window: 2, window_latest: {latest}}}")
    batches = spy_on(step)
    for number in range(1, 13):
        step(number)
    windows = {tuple(transition.index for transition in batch.trajectory.transitions) for batch in batches}
    assert windows == {(start, start + 1) for start in starts}


def test_the_loss_and_its_statistics_are_means_over_the_videos_that_are_trained(sft_run):
    def reward(videos, task):
        return [0, 1, 1, 2] if task.key.endswith("1") else [1] * 4

    step, model = rl_step(sft_run, reward, "update.batch_size=3")
    weight = next(iter(model.trained.values()))

    def terms(batch):
        yield LossTerm(
            weight.flatten()[0] * batch.advantages.abs(), {"size": batch.advantages.abs()}, {"most": batch.advantages}
        )

    step.objective = SimpleNamespace(needs=step.objective.needs, terms=terms)
    metrics = step(1)
    assert (metrics["size"], metrics["grad_norm"]) == pytest.approx((0.5**0.5, 0.5**0.5))
    assert (metrics["groups_without_signal"], metrics["most"]) == (0.5, pytest.approx(2**0.5))


def test_a_levels_one_success_is_imitated(sft_run):
    def reward(videos, task):
        return [Score(0, {"exact": place == 2}) for place in range(4)]

    step, _ = rl_step(sft_run, reward, "objective.name=self-imitation")
    batches = spy_on(step)
    assert step(1)["groups_without_signal"] == 0
    assert [batch.advantages.tolist() for batch in batches] == [[1, 1]]


def test_the_old_policys_decay_ramps_up_to_its_limit(sft_run, monkeypatch):
    step, _ = rl_step(sft_run, redness, "objective={name: diffusion-nft, old_decay: 0.5, old_ramp: 0.2}")
    decays = []
    monkeypatch.setattr(step.old, "follow", decays.append)
    for number in (1, 2, 3):
        step(number)
    assert decays == pytest.approx([0.2, 0.4, 0.5])


def test_the_average_forgets_faster_at_first():
    network, optimizer = linear(learning_rate=1, average_decay=0.99)
    network(torch.tensor([0.3, 0.4])).backward()
    optimizer.step()
    assert optimizer.state_dict()["average/weight"][0].tolist() == pytest.approx([-0.9, -0.9])


@pytest.mark.parametrize("name", ["adamw", "muon"])
def test_weight_decay_shrinks_a_weight_that_has_no_gradient(name, capsys):
    matrix = torch.nn.Parameter(torch.ones(2, 2))
    optimizer = Optimizer({"blocks.0.w": matrix}, OptimizerConfig(name=name, learning_rate=0.1, weight_decay=0.5))
    (0 * matrix).sum().backward()
    optimizer.step()
    torch.testing.assert_close(matrix.data, torch.full((2, 2), 0.95))
    assert capsys.readouterr().err == ""


def test_muon_warns_if_it_has_no_matrix_to_take(capsys):
    linear(name="muon")
    assert "muon has no effect" in capsys.readouterr().err


def test_a_finite_gradient_ends_a_series_of_skips():
    network, optimizer = linear()
    for value in [*[torch.inf] * 9, 1.0] * 2:
        network(torch.tensor([value, 0])).backward()
        optimizer.step()
    assert (optimizer.updates, optimizer.skipped, optimizer.attempts) == (2, 18, 20)
