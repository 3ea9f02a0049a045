import json
import shutil

import numpy as np
import pytest
import torch
from diffusers import AutoencoderKLWan, WanTransformer3DModel

from framewalk import FramewalkError, verify_video
from framewalk.data import DataConfig, LevelStream
from framewalk.flow.sampler import SamplerConfig
from framewalk.models.model import Card, Model
from framewalk.models.nano.family import Nano, NanoConfig
from framewalk.models.policy import Condition
from framewalk.models.store import load_model
from framewalk.models.transformer import shortcuts
from framewalk.models.wan.vae import speed_up_norms

DATA = DataConfig(width=42, height=42, frames=13, frames_per_cell=1)
SMALL = NanoConfig(width=16, layers=2, heads=2, feed_forward=32)


def demonstrations(split, count, data=DATA):
    tasks = list(map(LevelStream(data.levels, split, 0).task, range(count)))
    return tasks, np.stack([list(task.solutions[0]) for task in tasks])


@pytest.fixture(scope="module")
def nano():
    return Nano.create(SMALL, demonstrations("train", 200)[1], seed=0)


def test_held_out_solutions_survive_the_codec(nano):
    model, (tasks, videos) = (
        Model(nano, Card(model=SMALL, sampler=SamplerConfig(), data=DATA)),
        demonstrations("eval", 30),
    )
    condition = model.condition(tasks)
    latents = torch.cat([next(model.encode(task, video))[1] for task, video in zip(tasks, videos, strict=True)])
    assert latents.shape[1:] == model.latent_shape(condition)
    assert latents.shape[2] == 1  # frame 0 is not among the generated values, so no loss can include it
    assert 0.5 < latents.std() < 2
    for task, video, decoded in zip(tasks, videos, model.decode(latents, condition), strict=True):
        assert np.abs(decoded.astype(int) - video).max() <= 1
        assert verify_video(decoded, task.level, task.image).exact


def test_a_codec_of_changes_keeps_scenes_off_the_grid_and_is_stored_whole(tmp_path):
    data = DataConfig(game="irregular_maze", size=10, width=48, height=48, frames=11, frames_per_cell=1)
    config = SMALL.model_copy(update={"codec": "changes", "channels": 128, "stride": 10})
    fitted = Nano.create(config, demonstrations("train", 80, data)[1], seed=0)
    fitted.save(tmp_path, fitted.network.state_dict())
    codec, (tasks, videos) = Nano.load(config, tmp_path).codec, demonstrations("validation", 4, data)
    latents = codec.encode(videos)
    assert torch.equal(latents, fitted.codec.encode(videos))
    assert torch.allclose(codec.encode(videos[:, :1]), latents[:, :, :1], atol=1e-4)
    for task, decoded in zip(tasks, codec.decode(latents), strict=True):
        assert verify_video(decoded, task.level, task.image).exact


@pytest.mark.parametrize("reads_prompts", [False, True])
def test_nano_reads_prompts_only_if_asked(nano, reads_prompts):
    policy = Nano(SMALL.model_copy(update={"reads_prompts": reads_prompts}), nano.codec)
    x = torch.ones(2, nano.codec.channels, 1, 3, 3)
    first, second = policy.velocity(Condition(["to the red crate", "to the blue crate"], x))(x, torch.ones(2))
    assert torch.allclose(first, second, atol=1e-6) != reads_prompts


def test_the_codec_is_causal(nano):
    _, videos = demonstrations("eval", 2)
    torch.testing.assert_close(nano.codec.encode(videos)[:, :, :1], nano.codec.encode(videos[:, :1]))


@pytest.mark.parametrize(("size", "cause"), [((13, 42, 40), "multiple of model.patch"), ((12, 42, 42), "12 frames")])
def test_sizes_are_refused_not_rounded(nano, size, cause):
    with pytest.raises(FramewalkError, match=cause):
        nano.latent_shape(*size)


def transformer(patch=(1, 2, 2)):
    torch.manual_seed(0)
    return WanTransformer3DModel(patch, 2, 12, 4, 4, text_dim=8, freq_dim=16, ffn_dim=24, num_layers=2)


@pytest.mark.parametrize("is_recomputed", [False, True])
@pytest.mark.parametrize(
    ("tokens", "length", "frame_times"), [((1, 1), 1, 1), ((5, 2), 512, 3), ((6, 3), 7, 1), ((9, 9), 9, 3)]
)
def test_the_shortcuts_give_stock_outputs_and_gradients(tokens, length, frame_times, is_recomputed):
    stock, ours = transformer(), transformer()
    shortcuts.install(ours)
    assert "forward" in vars(ours)
    ours.gradient_checkpointing = is_recomputed
    first, second = (torch.randn(count, 8) for count in tokens)
    latents, times = torch.randn(3, 4, 3, 4, 6), 1000 * torch.rand(3, frame_times)
    results = []
    for network in (stock, ours):
        text = shortcuts.Text.of([first, second, first], length, latents.device)
        with torch.no_grad():
            shortcuts.predict(network, -latents, times / 2, text)
            kept = shortcuts.predict(network, latents, times, text)
        output = shortcuts.predict(network, latents, times, text)
        gradients = torch.autograd.grad(output.square().mean(), list(network.parameters()), materialize_grads=True)
        results.append([kept, output, *gradients])
    torch.testing.assert_close(*results, atol=1e-5, rtol=1e-4)


def test_the_folded_padding_keeps_its_weight_in_bf16():
    for tokens in range(1, 510):
        bias = shortcuts.Text.of([torch.zeros(tokens, 1)], 512, torch.device("cpu")).bias()
        assert bias.bfloat16().double().exp().sum().item() == pytest.approx(512, rel=3e-4)


@pytest.mark.parametrize("is_right", [True, False])
def test_the_vae_keeps_its_output_whether_or_not_its_norms_are_replaced(monkeypatch, is_right):
    torch.manual_seed(0)
    vae, latents = AutoencoderKLWan(base_dim=4, z_dim=4, dim_mult=[1] * 4, num_res_blocks=1), torch.randn(2, 4, 2, 2, 3)
    norms = [module for module in vae.requires_grad_(False).modules() if hasattr(module, "gamma")]
    for norm in norms:
        norm.gamma.uniform_(0.5, 1.5)
    expected = vae.decode(latents).sample
    if not is_right:
        monkeypatch.setattr("framewalk.models.wan.vae._normalise_channels", lambda _, x: x)
    speed_up_norms(vae)
    assert {"forward" in vars(norm) for norm in norms} == {is_right}
    torch.testing.assert_close(vae.decode(latents).sample, expected, atol=1e-4, rtol=0)


def test_shortcuts_that_disagree_are_not_used(monkeypatch, capsys):
    monkeypatch.setattr(shortcuts, "_rotate", lambda x, turns: x)
    monkeypatch.setattr(shortcuts, "_agrees", shortcuts._agrees.__wrapped__)
    shortcuts.install(network := transformer())
    assert "forward" not in vars(network)
    assert "slower" in capsys.readouterr().err


def test_a_damaged_or_newer_model_is_refused(sft_run, tmp_path):
    folder = shutil.copytree(sft_run / "model", tmp_path / "model")
    (folder / "transformer.safetensors").write_bytes(b"not weights")
    with pytest.raises(FramewalkError, match="cannot be loaded"):
        load_model(folder)
    (folder / "framewalk.json").write_text(json.dumps({"version": 99}))
    with pytest.raises(FramewalkError, match="Upgrade framewalk"):
        load_model(folder)
