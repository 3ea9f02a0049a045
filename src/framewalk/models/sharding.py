"""Splitting a transformer's weights over the ranks with FSDP, and seeing its parameters whole or in part."""

from typing import Any

import torch
from torch import Tensor, nn

from framewalk.runtime import ranks


def shard(network: Any, device: torch.device, dtype: torch.dtype) -> None:
    """Split the blocks' matrices, which are nearly all of the weights. The rest, and a LoRA, stay whole.

    They are gathered in the passes' `dtype`, and their gradients are averaged in fp32.
    """
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard

    mesh = init_device_mesh(device.type, (ranks.count(),))
    whole = {
        parameter
        for name, parameter in network.named_parameters()
        if not name.startswith("blocks.") or parameter.ndim != 2 or "lora_" in name
    }
    for tensor in (*whole, *network.buffers()):
        tensor.data = tensor.data.to(device)
    # Timesteps and the modulation must reach the blocks in fp32, so inputs are left as they are.
    precision = MixedPrecisionPolicy(param_dtype=dtype, reduce_dtype=torch.float32, cast_forward_inputs=False)
    for module in (*network.blocks, network):
        fully_shard(module, mesh=mesh, reshard_after_forward=True, mp_policy=precision, ignored_params=whole)


def is_sharded(network: nn.Module) -> bool:
    """Whether it, or each of the transformers that it is made of, needs every rank in every pass."""
    return any(hasattr(module, "unshard") for module in (network, *network.children()))


def is_split(tensor: Tensor) -> bool:
    return hasattr(tensor, "device_mesh")


def trained(network: nn.Module) -> dict[str, Tensor]:
    return {name: parameter for name, parameter in network.named_parameters() if parameter.requires_grad}


@torch.no_grad()
def own_part(tensor: Any) -> Tensor:
    """This rank's rows, sharing their memory. A tensor that is not split is returned as it is."""
    return tensor.to_local().detach() if is_split(tensor) else tensor


def split_like(part: Tensor, like: Any) -> Any:
    """This rank's rows, as part of a tensor that is split as `like` is."""
    if not (is_split(like) and part.ndim):
        return part.detach()
    return type(like).from_local(part, like.device_mesh, like.placements, shape=like.shape, stride=like.stride())


def join_parts(part: Tensor, like: Any) -> Tensor:
    """The whole of a tensor that is split as `like` is. All ranks call it; the first gets it, on the CPU."""
    whole = split_like(part, like).full_tensor() if is_split(like) else part
    return whole.detach().cpu().contiguous() if ranks.is_main() else torch.empty(0)


def take_part(stored: Tensor | list[Tensor], like: Tensor) -> Tensor:
    """This rank's rows of a tensor that is to be split as `like` is. It was stored whole, or in pieces of rows."""
    if isinstance(stored, Tensor) and not (is_split(like) and stored.ndim):
        return stored
    rows = -(-len(like) // ranks.count()) if is_split(like) else len(like)
    start, taken = rows * ranks.index() if is_split(like) else 0, []
    for piece in [stored] if isinstance(stored, Tensor) else stored:
        taken.append(piece[max(start, 0) : max(start + rows, 0)])
        start -= len(piece)
    return torch.cat(taken)
