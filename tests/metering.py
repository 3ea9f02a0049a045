"""Counting what code on the meta device would compute, move and hold on a GPU."""

import weakref
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import flop_registry

aten = torch.ops.aten
COUNTED_AS = {aten.addmm_: aten.addmm}
MIN_FLOPS_PER_BYTE = 100
"""A product with fewer, such as a LoRA's, waits for memory and not for arithmetic."""

_LAYOUTS: dict[Any, tuple[torch.Size, tuple[int, ...], torch.dtype]] = {}


class Meter(TorchDispatchMode):
    """Inside the block, it adds up every operation whose result is on the meta device."""

    def __init__(self) -> None:
        super().__init__()
        self.flops = 0
        self.moved_bytes = 0
        """Read and written by all but the large products."""
        self.live_bytes = self.peak_bytes = 0
        """Of the tensors that were made inside the block, or given to `hold`."""
        self._held: set[int] = set()

    def hold(self, tensor: Tensor) -> None:
        """Count its memory until it is freed."""
        storage = tensor.untyped_storage()
        if id(storage) not in self._held:
            self._held.add(id(storage))
            self.live_bytes += storage.nbytes()
            self.peak_bytes = max(self.peak_bytes, self.live_bytes)
            weakref.finalize(storage, self._release, id(storage), storage.nbytes())

    def _release(self, key: int, size: int) -> None:
        self._held.remove(key)
        self.live_bytes -= size

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = self.compute(func, args, kwargs or {})
        inputs, outputs = list(_on_meta(args)), list(_on_meta([result]))
        read = {id(tensor.untyped_storage()) for tensor in inputs}
        made = [tensor for tensor in outputs if id(tensor.untyped_storage()) not in read]
        for tensor in made:
            self.hold(tensor)
        if outputs and (made or func._schema.is_mutable):
            moved = sum(min(tensor.nbytes, tensor.untyped_storage().nbytes()) for tensor in (*inputs, *outputs))
            flops = self.flops_of(func.overloadpacket, args, result)
            self.flops += flops
            self.moved_bytes += moved if flops < MIN_FLOPS_PER_BYTE * moved else 0
        return result

    def compute(self, func: Any, args: Any, kwargs: Any) -> Any:
        """torch works out a result's shape in Python, which is slow, and a network asks for the same ones again."""
        if func._schema.is_mutable or any(returned.alias_info for returned in func._schema.returns):
            return func(*args, **kwargs)
        key = func, _describe(args), _describe(list(kwargs.items()))
        if known := _LAYOUTS.get(key):
            return torch.empty_strided(known[0], known[1], dtype=known[2], device="meta")
        result = func(*args, **kwargs)
        if isinstance(result, Tensor) and result.is_meta and func is not aten._unsafe_view.default:
            _LAYOUTS[key] = result.shape, result.stride(), result.dtype
        return result

    def flops_of(self, operation: Any, args: Any, result: Any) -> int:
        formula = flop_registry.get(COUNTED_AS.get(operation, operation))
        return formula(*args, out_val=result) if formula else 0


def _on_meta(values: Any) -> Iterator[Tensor]:
    for value in values:
        if isinstance(value, list | tuple):
            yield from _on_meta(value)
        elif isinstance(value, Tensor) and value.is_meta:
            yield value


def _describe(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.shape, value.stride(), value.dtype, value.is_meta
    return tuple(map(_describe, value)) if isinstance(value, list | tuple) else (type(value), value)
