"""nano with local attention and repeated layers."""

import pytest
import torch
from diffusers import WanTransformer3DModel

from framewalk.models.nano.family import NanoConfig
from framewalk.models.policy import MemoryConfig
from framewalk.models.transformer import shortcuts
from framewalk.models.transformer.loop import Loop


def transformer():
    torch.manual_seed(0)
    return WanTransformer3DModel(**NanoConfig(width=24, layers=2, heads=2, feed_forward=16).transformer(3))


def predict(latents, timesteps, text, repeats, reach):
    shortcuts.install(network := transformer())
    text = shortcuts.Text.of(list(text[:, None]), 1, latents.device)
    return shortcuts.predict(network, latents, timesteps[:, None], text, Loop(repeats, reach))


def inputs(frames, rows, columns):
    generator = torch.Generator().manual_seed(1)
    latents = torch.randn(2, 6, frames, rows, columns, generator=generator)
    return latents, torch.tensor([300.0, 900]), torch.randn(2, 32, generator=generator)


@pytest.mark.parametrize("reach", [None, 4])
def test_one_repeat_that_sees_everything_is_wans_own_pass(reach):
    latents, timesteps, text = inputs(2, 3, 5)
    stock = transformer()(latents, timesteps, text[:, None], return_dict=False)[0]
    assert torch.allclose(predict(latents, timesteps, text, 1, reach), stock, atol=1e-5)


@pytest.mark.parametrize(("repeats", "reach"), [(1, 1), (2, 1), (1, 2)])
def test_a_token_sees_as_far_as_its_reach_times_its_depth(repeats, reach):
    latents, timesteps, text = inputs(2, 6, 7)
    output = predict(latents.requires_grad_(), timesteps, text, repeats, reach)
    [gradient] = torch.autograd.grad(output[0, :, 0, 0, 0].sum(), latents)
    expected = torch.zeros(2, 2, 6, 7, dtype=torch.bool)
    side = 1 + 2 * repeats * reach
    expected[0, :, :side, :side] = True
    assert torch.equal(gradient.ne(0).any(dim=1), expected)


def test_a_larger_picture_gets_more_repeats_and_is_costed_so():
    once, looped = NanoConfig(stride=6), NanoConfig(stride=6, repeats=5, patches_per_repeat=14)
    assert [looped.repeats_for(side, side) for side in (7, 11, 15)] == [5, 9, 16]
    plain, repeated = (config.cost(7, 90, 90, MemoryConfig()) for config in (once, looped))
    assert repeated.parameters == plain.parameters
    assert repeated.forward.flops == pytest.approx(16 * plain.forward.flops, rel=0.01)
