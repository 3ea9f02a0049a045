from pathlib import Path

import pytest
import torch
from diffusers import WanTransformer3DModel
from helpers import TINY_ROLLOUT, tiny
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from framewalk.models import shortcuts
from framewalk.models.transformer_cost import Shape
from framewalk.models.wan import adapter
from framewalk.training.recipe_file import BUILT_IN
from framewalk.workflows.study.design import built_in_studies


@pytest.mark.parametrize("name", [*(path.stem for path in sorted(BUILT_IN.glob("*.yaml"))), *built_in_studies()])
def test_every_built_in_is_planned_offline(cli, monkeypatch, name):
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("plan used the network"))
    done = cli("plan", name)
    assert (done.status, "FLOP" in done.out) == (0, True), done.err
    assert not list(Path().iterdir())


def test_the_5b_has_its_known_sizes(cli):
    planned = cli("plan", "wan22-5b-rl", "--json").json()
    assert planned["tokens"] == 12_544
    assert tuple(planned["parameters"].values()) == pytest.approx((5.00e9, 80.6e6), rel=2e-3)
    assert planned["flops"]["forward"] == pytest.approx(170e12, rel=0.02)
    assert 14e9 < planned["gpu_bytes"]["peak"] < 80e9
    assert len(planned["notes"]) == 2


@pytest.mark.parametrize("rank", [None, 8])
@pytest.mark.parametrize("is_stock", [False, True])
def test_the_arithmetic_agrees_with_torchs_counts(is_stock, rank):
    network = WanTransformer3DModel((1, 2, 2), 2, 64, 4, 4, text_dim=32, ffn_dim=512, num_layers=6)
    if rank:
        adapter.attach(network, adapter.new_lora(network, rank, 0), 1)
    if not is_stock:
        shortcuts.install(network)
    inputs = torch.zeros(1, 4, 4, 16, 16), torch.ones(1, 4), shortcuts.Text.of([torch.zeros(30, 32)], 512, "cpu")
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        output = shortcuts.predict(network, *inputs)
        forward = counter.get_total_flops()
        output.sum().backward()
    cost = Shape(network, 256, 512, rank, is_stock, prompt_tokens=32).cost(value_bytes=4, is_recomputed=False)
    assert cost.forward_flops == pytest.approx(forward, rel=0.02)
    assert cost.backward_flops == pytest.approx(counter.get_total_flops() - forward, rel=0.15)
    if not is_stock:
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
