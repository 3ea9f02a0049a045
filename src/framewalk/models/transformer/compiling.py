"""Compiling a transformer's block once, for all blocks, and for sampling and training alike.

torch.compile makes one graph for passes with a gradient and another for those without. The two round differently,
so a replay would not give the rollout's own numbers. Here every pass runs the graph that has a gradient.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from framewalk.runtime.errors import FramewalkError, is_out_of_memory

MOST_GRAPHS = 64
"""Each video size takes two: one for a single video, and one for any larger batch."""


def one_graph(layers: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Of `layers(block, shared, modulation, *inputs)`, where the modulation and the inputs are (B, ...)."""
    torch.compiler.config.recompile_limit = max(torch.compiler.config.recompile_limit, MOST_GRAPHS)
    # Kernels that are chosen by timing could differ between ranks, and one rank may replay another's video.
    compiled = torch.compile(layers, fullgraph=True, dynamic=False, options={"deterministic": True})

    def run(block: Any, shared: Any, modulation: Tensor, *inputs: Tensor) -> Tensor:
        is_trained = torch.is_grad_enabled()
        inputs = tuple(x if is_trained and x.requires_grad else x.detach().requires_grad_() for x in inputs)
        for tensor in (modulation, *inputs):
            torch._dynamo.maybe_mark_dynamic(tensor, 0)
        try:
            with torch.enable_grad():
                output = compiled(block, shared, modulation, *inputs)
        except torch._dynamo.exc.TorchDynamoException as error:
            if is_out_of_memory(error):
                raise
            reason = " ".join(str(error).split())
            raise FramewalkError(f"torch.compile failed ({reason:.300}). Set memory.compile=false.") from error
        return output if is_trained else output.detach()

    return run
