from pathlib import Path

import pytest
import torch
from diffusers import AutoencoderKLWan, WanTransformer3DModel
from dry_run import META, dry_recipe, dry_run, planned
from helpers import TINY_ROLLOUT, tiny
from metering import Meter
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from framewalk.models.lora import attach
from framewalk.models.store import load_model
from framewalk.models.transformer import shortcuts
from framewalk.models.transformer.cost import Shape
from framewalk.models.wan import adapter
from framewalk.models.wan.architecture import PUBLISHED
from framewalk.models.wan.frozen_cost import frozen_parts
from framewalk.study.design import built_in_studies
from framewalk.training.recipe.reading import BUILT_IN
from framewalk.training.registry import load_recipe
from framewalk.training.rl.passes import Passes
from framewalk.training.rl.recipe import RlRecipe

ON_THE_5B = [f"{name}-5b" for name, path in built_in_studies().items() if "\n5b:" in path.read_text()]


@pytest.mark.parametrize(
    "name", [*(path.stem for path in sorted(BUILT_IN.glob("*.yaml"))), *built_in_studies(), *ON_THE_5B]
)
def test_every_built_in_is_planned_offline(cli, monkeypatch, name):
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("plan used the network"))
    done = cli("plan", name)
    assert (done.status, "FLOP" in done.out) == (0, True), done.err
    assert not list(Path().iterdir())


def test_the_5b_has_its_known_sizes(cli):
    found = cli("plan", "wan22-5b-rl", "--json").json()
    assert found["tokens"] == 12_544
    assert tuple(found["parameters"].values()) == pytest.approx((5.00e9, 80.6e6), rel=2e-3)
    assert found["flops"]["forward"] == pytest.approx(170e12, rel=0.02)
    assert 14e9 < found["gpu_bytes"]["peak"] < 80e9
    assert len(found["notes"]) == 2


def test_a_benchmark_that_is_not_there_yet_is_planned_at_its_own_size(cli):
    sft, rl = (cli("plan", f"wan22-5b-{kind}-lean", "--json").json() for kind in ("sft", "rl"))
    assert (rl["tasks"], rl["steps"], sft["steps"]) == (6320, 790, 5 * 790)
    assert (sft["disk_bytes"]["latents"], rl["disk_bytes"]["latents"]) == (pytest.approx(61e9, rel=0.01), 0)
    assert cli("plan", "wan22-5b-rl", "data.game=sokoban", "data.difficulty=easy", "--json").json()["tasks"] == 464
    unknown = cli("plan", "wan22-5b-rl", "data.path=data/mine", "--json").json()
    assert (unknown["gpu_hours"], unknown["seconds_per_step"] > 0) == (None, True)
    assert cli("plan", "wan22-5b-rl", "data.path=data/mine").status == 0


@pytest.mark.parametrize("budget", ["null", 360_000])
def test_a_studys_control_gets_the_gpu_hours_of_its_arms(cli, budget):
    arms = cli("plan", "kl-weight-5b", f"cpu_seconds={budget}", "--ranks", 8, "--json").json()["arms"]
    hours = {name: arm["gpu_hours_of_parts"]["steps"] for name, arm in arms.items()}
    assert hours["sft-control"] == pytest.approx(hours["kl-0.1"], rel=0.03)
    assert hours["sft-control"] == pytest.approx(100, rel=0.001) or budget == "null"


def test_the_memory_of_the_decoding_stream_stays_through_the_update(cli):
    apart, together = (
        cli("plan", "wan22-5b-rl", f"rollout.overlap={overlap}", "--json").json()["gpu_bytes"]
        for overlap in ("false", "true")
    )
    assert together["decoding_stream"] == apart["decoding"] > 0
    assert together["step"] == apart["step"] + min(apart["decoding"], apart["activations"])


TWO_VIDEOS = "rollout={levels: 1, group_size: 2, steps: 2, window: null, window_latest: null}"


@pytest.mark.parametrize(
    "settings",
    [("wan22-5b-rl",), ("wan22-5b-rl-lean", "objective.name=self-imitation")],
    ids=["the paper's", "self-imitation"],
)
def test_the_plan_agrees_with_a_dry_run_of_the_5b(settings, monkeypatch):
    """With a third of its blocks, which are all alike. It has fewer frames too, to be quick."""
    monkeypatch.setitem(PUBLISHED["Wan-AI/Wan2.2-TI2V-5B-Diffusers"].transformer, "num_layers", 10)
    recipe = dry_recipe(*settings, TWO_VIDEOS, "data.frames=17")
    ours, real = planned(recipe), dry_run(recipe)
    assert ours["flops"] == pytest.approx(real["flops"], rel=0.02)
    assert ours == pytest.approx(real, rel=0.1)


def test_the_plan_of_episodes_agrees_with_a_dry_run(monkeypatch):
    """All routes of this game have one length, so that a step's few levels are as long as the plan's mean."""
    monkeypatch.setitem(PUBLISHED["Wan-AI/Wan2.2-TI2V-5B-Diffusers"].transformer, "num_layers", 10)
    rollout = "rollout={levels: 2, group_size: 2, steps: 2, batch_size: 2}"
    recipe = dry_recipe("wan22-5b-rl-moves", rollout, "data.game=odd_one_out", "pool={updates: 1, batch_size: 4}")
    ours, real = planned(recipe), dry_run(recipe)
    assert ours["flops"] == pytest.approx(real["flops"], rel=0.02)
    assert ours == pytest.approx(real, rel=0.1)


@pytest.mark.parametrize(
    ("name", "tiling"), [("Wan2.2-TI2V-5B", False), ("Wan2.1-T2V-14B", False), ("Wan2.2-TI2V-5B", True)]
)
def test_a_vaes_rates_are_those_of_a_dry_run(name, tiling):
    architecture, size = PUBLISHED[f"Wan-AI/{name}-Diffusers"], (9, 192, 512)
    parts, shapes = (
        frozen_parts(architecture, size, tiling, 2),
        {"encode": (3, *size), "decode": architecture.latent_shape(*size)},
    )
    with META:
        vae = AutoencoderKLWan.from_config(architecture.vae).requires_grad_(False)
    vae.use_tiling = tiling
    for use, method, dtype in (
        (parts.encoding, "encode", torch.float32),
        (parts.decoding, "decode", torch.float32),
        (parts.bf16_decoding, "decode", torch.bfloat16),
    )[tiling : 3 - tiling]:
        held = torch.nn.Module.to(vae, dtype).decoder if use is parts.bf16_decoding else vae
        with Meter() as meter:
            getattr(vae, method)(torch.zeros(1, *shapes[method], dtype=dtype, device=META))
        real = meter.flops, meter.peak_bytes, sum(weight.nbytes for weight in held.parameters())
        assert (use.work.flops, use.working_bytes, use.weight_bytes) == pytest.approx(real, rel=0.03)
        # The narrow tiles at an edge also wait for their weights, which the rates leave out.
        assert use.work.moved_bytes == pytest.approx(meter.moved_bytes, rel=0.15 if tiling else 0.03)


def test_a_lean_step_costs_a_twelfth_of_the_papers_at_its_size(cli):
    paper, lean = (cli("plan", name, "--json").json() for name in ("wan22-5b-rl", "wan22-5b-rl-lean"))
    assert (lean["video"], lean["videos_per_step"]) == (paper["video"], paper["videos_per_step"])
    assert paper["seconds_per_step"] > 12 * lean["seconds_per_step"]
    assert paper["flops"]["iteration"] > 12 * lean["flops"]["iteration"]


@pytest.mark.parametrize("kind", ["sft", "rl"])
def test_a_recipe_fits_24_gb_and_keeps_more_blocks_on_a_larger_card(cli, kind):
    lean, small, large = (
        cli("plan", f"wan22-5b-{kind}-{name}", "--card", card, "--json").json()
        for name, card in (("lean", "rtx4090"), ("24gb", "NVIDIA GeForce RTX 4090"), ("24gb", "h100"))
    )
    assert (lean["fits"], small["fits"], large["fits"]) == (False, True, True)
    assert "unlikely to fit" in lean["notes"][-1]
    assert small["kept_blocks"] < 3 < 20 < large["kept_blocks"] < 30
    assert "Did you mean 'a100'" in cli("plan", "smoke-sft", "--card", "a10").refusal()


def test_hours_add_up_over_steps_validation_and_ranks(cli):
    settings = "wan22-5b-rl", "data.path=null", "steps=20", "epochs=null", "reward.name=helpers:redness"
    one, eight, many = (cli("plan", *settings, "--ranks", count, "--json").json() for count in (1, 8, 48))
    parts = one["gpu_hours_of_parts"]
    assert one["gpu_hours"] == pytest.approx(sum(parts.values()))
    assert parts["steps"] == pytest.approx(20 * one["seconds_per_step"] / 3600)
    # Four validations of 16 videos in 50 steps, beside a rollout of 64 in 30.
    sampling, decoding = (one["seconds_of_phases"][phase] / 3600 for phase in ("sampling", "decoding"))
    assert parts["validation"] == pytest.approx(50 / 30 * sampling + decoding, rel=0.01)
    assert parts["prompts"] > 0
    assert eight["seconds_per_step"] == pytest.approx(one["seconds_per_step"] / 8)
    assert eight["gpu_hours"] == pytest.approx(one["gpu_hours"], rel=1e-3)
    assert many["seconds_per_step"] == pytest.approx(
        one["seconds_per_step"] / 32, rel=1e-3
    )  # some ranks have two videos
    assert one["host_bytes"] > one["trajectory_bytes"] > 36e9


@pytest.mark.parametrize(
    ("objective", "passes"),
    [
        ("{name: flow-grpo}", (2 * 29, 2 * 29, 2)),
        ("{name: flow-grpo, kl_weight: 0}", (2 * 29, 0, 2)),
        ("{name: diffusion-nft, draws: 3}", (3, 6, 1)),
        ("{name: self-imitation, draws: 2}", (2, 0, 1)),
    ],
)
def test_an_objective_is_charged_the_passes_that_it_makes(objective, passes):
    recipe = load_recipe(RlRecipe, "wan22-5b-rl", [f"objective={objective}"], needs_init=False)
    assert recipe.passes == Passes(*passes)


def test_a_pools_updates_are_charged_in_place_of_the_rollouts(cli):
    settings = "wan22-5b-rl", "objective.name=self-imitation"
    plain, pooled = (
        cli("plan", *settings, *more, "--json").json()["seconds_of_phases"]["update"]
        for more in ((), ("pool={size: 100, updates: 3, batch_size: 16}",))
    )
    assert pooled == pytest.approx(plain * 3 * 16 / 8)


@pytest.mark.parametrize("rank", [None, 8])
def test_the_arithmetic_agrees_with_torchs_counts(rank):
    network = WanTransformer3DModel((1, 2, 2), 2, 64, 4, 4, text_dim=32, ffn_dim=512, num_layers=6)
    if rank:
        attach(network, adapter.new_lora(network, rank, 0), 1)
    shortcuts.install(network)
    inputs = torch.zeros(1, 4, 4, 16, 16), torch.ones(1, 4), shortcuts.Text.of([torch.zeros(30, 32)], 512, "cpu")
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        output = shortcuts.predict(network, *inputs)
        forward = counter.get_total_flops()
        output.sum().backward()
    cost = Shape(network, 256, 32, rank).cost(value_bytes=4, is_recomputed=False)
    assert cost.forward.flops == pytest.approx(forward, rel=0.02)
    scores_again = 2 * 6 * 256 * (256 + 32) * 128  # which the plain kernel has kept
    assert cost.backward.flops == pytest.approx(counter.get_total_flops() - forward + scores_again, rel=0.15)
    kept = {}
    with torch.autograd.graph.saved_tensors_hooks(
        lambda t: kept.setdefault(t.untyped_storage().data_ptr(), t), lambda t: t
    ):
        shortcuts.predict(network, *inputs)
    weights = {parameter.untyped_storage().data_ptr() for parameter in network.parameters()}
    size = sum(tensor.untyped_storage().nbytes() for place, tensor in kept.items() if place not in weights)
    assert cost.activation_bytes == pytest.approx(size, rel=0.3)


def test_the_probe_passes_a_sound_codec(cli, sft_run):
    probed = cli("plan", "smoke-rl", f"init={sft_run}", "--probe", "--levels", 2, "--json").json()["probe"]
    assert (probed["round_trip_exact"], probed["groups_with_spread"], probed["warnings"]) == (1, 1, [])


def test_the_probe_warns_of_a_codec_that_loses_the_puzzle_and_of_no_spread(cli, ti2v):
    cli("generate", "--count", 4, "--frames", 17, "--width", 64, "--out", "data")
    settings = tiny(ti2v, *TINY_ROLLOUT, "init=null", "data.path=data", "update.min_spread=0.1")
    probed = cli("plan", "wan22-5b-rl", *settings, "--probe", "--levels", 1, "--json").json()["probe"]
    assert (probed["round_trip_exact"], len(probed["warnings"])) == (0, 2)
    assert probed["hours_per_epoch"] == pytest.approx(2 * probed["seconds_per_step"] / 3600)
    assert "probe: hours per epoch" in cli("plan", "wan22-5b-sft", *tiny(ti2v), "--probe", "--levels", 1).out


def test_the_probe_tells_whether_a_decoder_gives_the_codecs_verdicts(cli, sft_run, monkeypatch):
    monkeypatch.setattr(CodecOfARun, "run", sft_run)
    found = {}
    for is_still in (False, True):
        decoder = f"rollout.decoder={{name: 'test_plan:CodecOfARun', options: {{is_still: {is_still}}}}}"
        found[is_still] = cli("plan", "smoke-rl", f"init={sft_run}", decoder, "--probe", "--levels", 2, "--json").json()
    same, still = (own["probe"] for own in found.values())
    assert (same["decoder_videos"], same["decoder_agreement"], same["decoder_reward_gap"]) == (2 + 2 * 4, 1, 0)
    assert still["decoder_agreement"] == 0.8  # it loses the two true videos, and the model's own fail either way
    assert "only 80%" in still["warnings"][-1]


class CodecOfARun:
    run = None

    def __init__(self, is_still):
        self.codec, self.is_still = load_model(self.run, "cpu").policy.codec, is_still

    def __call__(self, latents):
        return [video[[0] * len(video)] if self.is_still else video for video in self.codec.decode(latents)]


def test_a_probe_that_is_out_of_time_samples_one_small_group_and_still_times_the_whole_step(cli, sft_run, monkeypatch):
    monkeypatch.setattr("framewalk.plan.probe.SECONDS", 0)
    rows = []

    def count_rows(network, latents, *rest, predict=shortcuts.predict):
        rows.append(len(latents))
        return predict(network, latents, *rest)

    monkeypatch.setattr(shortcuts, "predict", count_rows)
    monkeypatch.setattr("time.perf_counter", lambda: float(sum(rows)))  # a second for every video's pass
    settings = f"init={sft_run}", "rollout={levels: 8, group_size: 8, steps: 30, batch_size: 1}", "update.batch_size=1"
    probed = cli("plan", "smoke-rl", *settings, "--probe", "--json").json()["probe"]
    assert (probed["groups"], probed["group_size"]) == (1, 2)
    assert probed["seconds_per_step"] == pytest.approx(64 * (30 + 2 * 29), rel=1e-3)
    assert sum(rows) < 100
