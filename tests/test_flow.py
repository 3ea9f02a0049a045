import math
from dataclasses import replace

import pytest
import torch
from torch.distributions import Normal, kl_divergence

from framewalk.flow import sampler
from framewalk.flow.advantages import group_advantages
from framewalk.flow.grpo import FlowGrpo, clipped_surrogate
from framewalk.flow.matching import flow_matching_loss
from framewalk.flow.nft import DiffusionNft
from framewalk.flow.objective import Batch
from framewalk.flow.sampler import Dynamics, Noise, SamplerConfig, denoise, sample
from framewalk.flow.schedule import time_grid
from framewalk.flow.self_imitation import SelfImitation
from framewalk.flow.steps import Gaussian, cps_step, sde_step

MEAN, STD = 1.5, 0.5
CPU = torch.device("cpu")


def gaussian_velocity(x, t):
    """E[noise - data | x] when the data is N(MEAN, STD^2)."""
    t = t.view(-1, 1)
    variance = (1 - t) ** 2 * STD**2 + t**2
    return (t - (1 - t) * STD**2) / variance * (x - (1 - t) * MEAN) - MEAN


def noise(count, size):
    return Noise([(0, row) for row in range(count)], (size,), CPU)


def roll_out(velocity, draws, times, noise_level, method="sde"):
    return sampler.roll_out(velocity, draws(), draws, Dynamics(times, range(len(times) - 2), noise_level, method))


def batch(trajectory, advantages, policy, reference=None, old=None):
    return Batch(trajectory, advantages, noise(*trajectory.latents.shape), 3.0, policy, reference, old)


def scaled(weight):
    return lambda x, t: weight * gaussian_velocity(x, t)


def test_the_grid_runs_from_one_to_zero():
    assert time_grid(4, shift=3) == pytest.approx([1, 0.9, 0.75, 0.5, 0])
    assert time_grid(1, shift=5) == [1, 0]


def test_the_ode_reaches_the_data():
    x = sample(gaussian_velocity, noise(1, 100_000)(), SamplerConfig(steps=300, shift=1))
    assert (x.mean().item(), x.std().item()) == pytest.approx((MEAN, STD), abs=0.01)


@pytest.mark.parametrize("noise_level", [0.3, 0.7, 1.0])
def test_the_sde_keeps_the_marginals_of_the_ode(noise_level):
    times = time_grid(300, shift=1)
    trajectory = roll_out(gaussian_velocity, noise(1, 40_000), times, noise_level)
    # g is singular at t = 1, so the first steps are coarse on any grid; the SDE soon forgets their error.
    for transition in trajectory.transitions[60::30]:
        t, x = times[transition.index + 1], transition.after
        expected = (1 - t) * MEAN, math.hypot((1 - t) * STD, t)
        assert (x.mean().item(), x.std().item()) == pytest.approx(expected, abs=0.015)
    x = trajectory.latents
    assert (x.mean().item(), x.std().item()) == pytest.approx((MEAN, STD), abs=0.015)
    # The same marginals, but other paths: the ODE's end is a function of its start.
    assert torch.corrcoef(torch.cat([trajectory.transitions[0].before, x]))[0, 1] < 0.95


@pytest.mark.parametrize("first_time", [1.0, 0.999999])
def test_the_first_step_is_guarded_by_its_index(first_time):
    times = [first_time, *time_grid(30, shift=5)[1:]]
    step = sde_step(torch.ones(1, 1), torch.zeros(1, 1), times, 0, noise_level=0.5)
    assert (step.mean.item(), step.std) == pytest.approx((0.875, 0.5), abs=1e-3)


def test_the_last_step_is_deterministic_and_not_trained():
    times = time_grid(4, shift=3)
    trajectory = roll_out(gaussian_velocity, noise(2, 8), times, 0.7)
    assert [transition.index for transition in trajectory.transitions] == [0, 1, 2]
    x = trajectory.transitions[-1].after
    torch.testing.assert_close(trajectory.latents, x - 0.5 * gaussian_velocity(x, torch.full((2,), 0.5)))


def test_step_maths_and_times_stay_fp32_under_a_bf16_model():
    seen = []

    def velocity(x, t):
        seen.append(t.dtype)
        return gaussian_velocity(x, t).bfloat16()

    trajectory = roll_out(velocity, noise(2, 8), time_grid(4, 3), 0.7)
    assert {*seen, trajectory.latents.dtype, trajectory.transitions[0].sampled_from.mean.dtype} == {torch.float32}


def test_log_probability_and_kl_agree_with_torch():
    first, second, x = torch.randn(3, 4, 10, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(Gaussian(first, 0.3).log_prob(x), Normal(first, 0.3).log_prob(x))
    expected = kl_divergence(Normal(first, 0.3), Normal(second, 0.3))
    torch.testing.assert_close(Gaussian(first, 0.3).kl(Gaussian(second, 0.3)), expected)


def test_kl_has_the_closed_form_in_velocities():
    t, h, a, change = 0.8, 0.04, 0.5, 0.02
    x, v, times = torch.zeros(1, 1), torch.ones(1, 1), [1.0, t, t - h]
    kl = sde_step(x, v + change, times, 1, a).kl(sde_step(x, v, times, 1, a))
    assert kl.item() == pytest.approx(h * (1 - t) * (1 + a**2 / 2) ** 2 / (2 * a**2 * t) * change**2, rel=1e-3)


@pytest.mark.parametrize("log_prob", ["mean", "sum"])
def test_the_ratio_is_that_of_the_two_densities(log_prob):
    trajectory = roll_out(gaussian_velocity, noise(3, 50), time_grid(2, 3), 0.7)
    [transition] = trajectory.transitions
    [term] = FlowGrpo(log_prob=log_prob).terms(batch(trajectory, torch.ones(3), scaled(1.1)))
    new, old = transition.replay(scaled(1.1)), transition.sampled_from
    change = Normal(new.mean, new.std).log_prob(transition.after) - Normal(old.mean, old.std).log_prob(transition.after)
    expected = getattr(change, log_prob)(dim=1).exp() - 1
    torch.testing.assert_close(term.statistics["ratio_minus_1"], expected, atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize(("kl_weight", "has_gradient"), [(0.04, True), (0.0, False)])
def test_the_kl_term_pulls_towards_the_reference(kl_weight, has_gradient):
    weight = torch.tensor(1.2, requires_grad=True)
    trajectory = roll_out(scaled(weight), noise(4, 16), time_grid(4, 3), 0.7)
    for term in FlowGrpo(kl_weight=kl_weight).terms(batch(trajectory, torch.zeros(4), scaled(weight), scaled(1.0))):
        term.loss.sum().backward()
    assert (weight.grad > 0) == has_gradient


@pytest.mark.parametrize(
    ("excess", "advantage", "gradient"),
    [(0.3, 1, 0), (-0.3, -1, 0), (0.1, 1, -1), (-0.1, -1, 1), (-0.3, 1, -1), (0.3, -1, 1)],
)
def test_clipping_acts_on_both_sides_and_only_against_a_gain(excess, advantage, gradient):
    value = torch.tensor([excess], requires_grad=True)
    loss = clipped_surrogate(value, torch.tensor([float(advantage)]), clip_range=0.2)
    loss.backward()
    ratio = 1 + excess
    assert loss.item() == pytest.approx(max(-advantage * ratio, -advantage * min(max(ratio, 0.8), 1.2)))
    assert value.grad.item() == gradient


def clipped_share(**settings):
    trajectory = roll_out(gaussian_velocity, noise(64, 2000), time_grid(4, 3), 0.7)
    advantages = torch.tensor([1.0, -1.0]).repeat(32)
    terms = list(FlowGrpo(**settings).terms(batch(trajectory, advantages, scaled(1.05))))
    return [torch.cat([t.statistics[side] for t in terms]).float().mean() for side in ("clipped_high", "clipped_low")]


def test_each_reduction_has_a_clip_range_that_acts():
    assert min(clipped_share(log_prob="mean") + clipped_share(log_prob="sum")) > 0.05
    assert max(clipped_share(log_prob="mean", clip_range=0.2)) == 0


def test_a_huge_summed_ratio_stays_finite():
    trajectory = roll_out(gaussian_velocity, noise(2, 5000), time_grid(2, 3), 0.7)
    [transition] = trajectory.transitions
    far = replace(transition, sampled_from=replace(transition.sampled_from, mean=transition.sampled_from.mean + 3))
    terms = FlowGrpo(log_prob="sum").terms(batch(replace(trajectory, transitions=[far]), -torch.ones(2), scaled(1.0)))
    assert next(terms).loss.isfinite().all()


def test_advantages_are_standardised_within_each_group():
    rewards = torch.tensor([[0.0, 1.0], [100.0, 90.0], [0.5, 0.5], [0.5, 0.501]])
    assert group_advantages(rewards, min_spread=0.01).tolist() == [[-1, 1], [1, -1], [0, 0], [0, 0]]
    assert group_advantages(torch.tensor([[1.0] + [0.0] * 99]), 0).max() == 5
    assert not group_advantages(torch.full((1, 7), 0.1, dtype=torch.float64), min_spread=0).any()


def test_the_sft_loss_is_zero_at_the_true_velocity():
    data, start = torch.randn(2, 3, 5, generator=torch.Generator().manual_seed(0))
    t = torch.tensor([0.1, 0.5, 1.0])
    assert flow_matching_loss(lambda x, t: (x - data) / t[:, None], data, start, t, "velocity").max() < 1e-10
    off_by_one = flow_matching_loss(lambda x, t: start - data + 1, data, start, t, "data")
    torch.testing.assert_close(off_by_one, t**2)


def test_noise_does_not_depend_on_the_batch():
    assert torch.equal(noise(4, 8)()[3], Noise([(0, 3)], (8,), CPU)()[0])


@pytest.mark.parametrize("noise_level", [0.0, 0.7, 1.0])
def test_cps_keeps_the_total_noise(noise_level):
    data, start, fresh = torch.randn(3, 1, 200_000, generator=torch.Generator().manual_seed(0))
    step = cps_step(0.2 * data + 0.8 * start, start - data, [1, 0.8, 0.5], 1, noise_level)
    left = step.mean + step.std * fresh - 0.5 * data
    assert left.std().item() == pytest.approx(0.5, abs=0.005)
    assert abs((left * data).mean()) < 0.005
    assert step.std == pytest.approx(0.5 * math.sin(noise_level * math.pi / 2))


def test_only_the_window_is_stochastic_and_kept():
    times, draws = time_grid(6, 3), noise(2, 8)
    x = denoise(gaussian_velocity, draws(), times[:3])
    trajectory = sampler.roll_out(gaussian_velocity, x, draws, Dynamics(times, range(2, 4), 0.7))
    assert [transition.index for transition in trajectory.transitions] == [2, 3]
    assert torch.equal(trajectory.latents, denoise(gaussian_velocity, trajectory.transitions[-1].after, times[4:]))
    twice = sampler.Trajectory.join([trajectory, trajectory]).map(lambda tensor: tensor[2:])
    for ours, theirs in zip(twice.transitions, trajectory.transitions, strict=True):
        assert torch.equal(ours.before, theirs.before)
        assert torch.equal(ours.after, theirs.after)
        assert torch.equal(ours.sampled_from.mean, theirs.sampled_from.mean)


def test_the_guards_ratio_is_the_plain_one_without_its_bias_and_scale():
    trajectory = roll_out(gaussian_velocity, noise(64, 500), time_grid(4, 3), 0.7)
    given = batch(trajectory, torch.ones(64), scaled(1.3))
    for plain, guarded, transition in zip(
        FlowGrpo().terms(given), FlowGrpo(guard=True).terms(given), trajectory.transitions, strict=True
    ):
        expected = transition.sampled_from.std * (
            plain.statistics["ratio_minus_1"].log1p() + plain.statistics["kl_to_old"]
        )
        torch.testing.assert_close(guarded.statistics["ratio_minus_1"].log1p(), expected, atol=1e-6, rtol=1e-3)


def test_the_nft_loss_is_its_formula():
    data, advantages = torch.randn(3, 40, generator=torch.Generator().manual_seed(0)), torch.tensor([2.0, 0, -5])
    seen = []

    def policy(x, t):
        seen.append((x, t))
        return 1.2 * gaussian_velocity(x, t)

    given = batch(sampler.Trajectory(data, []), advantages, policy, scaled(0.9), scaled(1.0))
    [term] = DiffusionNft(beta=0.1, kl_weight=0.3).terms(given)
    [(x, t)] = seen
    old, p = gaussian_velocity(x, t), torch.tensor([0.7, 0.5, 0])
    good, bad = ((e := x - t[:, None] * k * old - data).square().mean(1) / e.abs().mean(1) for k in (1.02, 0.98))
    torch.testing.assert_close(term.loss, 50 * (p * good + (1 - p) * bad) + 0.3 * (0.3 * old).square().mean(1))


@pytest.mark.parametrize(
    ("objective", "sign"), [(DiffusionNft(draws=4), 1), (DiffusionNft(draws=4), -1), (SelfImitation(draws=4), 1)]
)
def test_forward_process_objectives_move_towards_the_better_videos(objective, sign):
    data = sample(gaussian_velocity, noise(512, 1)(), SamplerConfig(steps=50))
    advantages = sign * (data[:, 0] - MEAN).sign()
    offset = torch.zeros((), requires_grad=True)
    weights = advantages.clamp(min=0) if objective.needs.successes else advantages
    given = batch(sampler.Trajectory(data, []), weights, lambda x, t: gaussian_velocity(x, t) - offset, None, scaled(1))
    given = replace(given, noise=Noise([(1, row) for row in range(512)], (1,), CPU))
    for term in objective.terms(given):
        term.loss.mean().backward()
    assert sign * offset.grad < -0.05


@pytest.mark.parametrize("steps", [3, 6])
@pytest.mark.parametrize("guard", [False, True])
def test_a_videos_loss_is_the_mean_over_its_steps_and_guard_divides_each_by_its_length(steps, guard):
    times, advantages = time_grid(steps, 3), torch.tensor([1.5, -0.5])
    trajectory = roll_out(gaussian_velocity, noise(2, 8), times, 0.7)
    terms = FlowGrpo(guard=guard).terms(batch(trajectory, advantages, gaussian_velocity))
    for index, term in zip(range(steps - 1), terms, strict=True):  # the ratio is 1, so the surrogate is -A
        length = times[index] - times[index + 1] if guard else 1
        torch.testing.assert_close(term.loss, -advantages / length / (steps - 1))


@pytest.mark.parametrize("objective", [DiffusionNft, SelfImitation])
def test_times_are_drawn_from_equal_slices_above_min_time_and_then_shifted(objective):
    seen = []

    def policy(x, t):
        seen.append(t / (3 - 2 * t))
        return x

    given = batch(sampler.Trajectory(torch.zeros(500, 1), []), torch.ones(500), policy, None, gaussian_velocity)
    list(objective(draws=2, min_time=0.6).terms(given))
    assert [bound.item() for u in seen for bound in u.aminmax()] == pytest.approx([0.6, 0.8, 0.8, 1], abs=0.005)


@pytest.mark.parametrize(("settings", "clip_range"), [({}, 1e-4), ({"log_prob": "sum"}, 0.2), ({"guard": True}, 2e-6)])
def test_the_default_clip_ranges_are_the_documented_ones(settings, clip_range):
    trajectory = roll_out(gaussian_velocity, noise(16, 2000), time_grid(2, 3), 0.7)
    given = batch(trajectory, torch.tensor([0.5, -0.5]).repeat(8), scaled(1.05))
    [default], [same], [other] = (
        FlowGrpo(**settings, clip_range=own).terms(given) for own in (None, clip_range, 2 * clip_range)
    )
    assert torch.equal(default.loss, same.loss)
    assert not torch.equal(default.loss, other.loss)
    excess, statistics = default.statistics["ratio_minus_1"], default.statistics
    assert torch.equal(statistics["far_from_one"], excess.abs() > clip_range)
    assert torch.equal(
        statistics["clipped_high"] | statistics["clipped_low"], 2 * given.advantages * excess > clip_range
    )


def test_a_rollout_takes_the_step_that_its_method_names():
    times = time_grid(2, 3)
    [transition] = roll_out(gaussian_velocity, noise(2, 8), times, 0.7, "cps").transitions
    expected = cps_step(transition.before, gaussian_velocity(transition.before, torch.ones(2)), times, 0, 0.7)
    assert torch.equal(transition.sampled_from.mean, expected.mean)


@pytest.mark.parametrize("draws", [1, 3])
def test_self_imitation_is_the_mean_sft_loss_over_its_draws(draws):
    def off_by_two(x, t):
        return x / t[:, None] + 2

    given = batch(sampler.Trajectory(torch.zeros(2, 5), []), torch.tensor([1.0, 0]), off_by_two)
    assert sum(term.loss for term in SelfImitation(draws=draws).terms(given)).tolist() == pytest.approx([4, 0])


@pytest.mark.parametrize(("draws", "error"), [(1, 2.0), (3, 2.0), (1, 0.0)])
def test_nft_averages_its_draws_and_passes_no_gradient_through_its_normaliser(draws, error):
    offset = torch.tensor(error, requires_grad=True)

    def policy(x, t):  # its clean latent is `offset` too low
        return (x + offset) / t[:, None]

    given = batch(sampler.Trajectory(torch.zeros(1, 5), []), torch.tensor([5.0]), policy, None, torch.no_grad()(policy))
    loss = sum(term.loss for term in DiffusionNft(draws=draws).terms(given))
    loss.backward()
    assert (loss.item(), offset.grad.item()) == pytest.approx((5 * error, 10 * bool(error)), abs=0.2)


@pytest.mark.parametrize("objective", [FlowGrpo, DiffusionNft])
def test_the_reference_is_kept_only_for_a_kl_term(objective):
    assert [objective(kl_weight=weight).needs.reference for weight in (0, 1e-4)] == [False, True]


@pytest.mark.parametrize("scale", [1e-12, 1e-3, 1, 1e9])
def test_a_rewards_scale_does_not_matter_and_its_rounding_is_no_signal(scale):
    third = float(torch.tensor(1 / 3))
    rewards = scale * torch.tensor([[0.500, 0.501], [-2, -1], [1 / 3, third], [0.1 + 0.2, 0.3]], dtype=torch.float64)
    assert group_advantages(rewards).round(decimals=6).tolist() == [[-1, 1], [-1, 1], [0, 0], [0, 0]]
