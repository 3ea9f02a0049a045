"""What `plan` asks of a family: the price of one video."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from torch import Tensor, nn
from torch.autograd.graph import saved_tensors_hooks
from torch.utils.flop_counter import FlopCounterMode


@dataclass(frozen=True)
class Cost:
    """Of one video's pass through the network."""

    tokens: int
    """The positions that the network sees. `count` takes those of the latent, F h w."""
    latent_values: int
    parameters: int
    trained_parameters: int
    forward_flops: int
    backward_flops: int
    activation_bytes: int
    """What the pass keeps for its way back."""
    frozen_bytes: int = 0
    """Of the weights under an adapter. 0 if every weight is trained."""
    codec_bytes: int = 0
    decoding_bytes: int = 0

    @classmethod
    def count(cls, network: nn.Module, forward: Callable[[], Tensor]) -> Self:
        """Count a pass that gives one video's velocity, (1, C, F, h, w). On the meta device nothing is computed."""
        kept: list[int] = []

        def keep(tensor: Tensor) -> Tensor:
            if not isinstance(tensor, nn.Parameter):
                kept.append(tensor.nbytes)
            return tensor

        with FlopCounterMode(display=False) as counter:
            with saved_tensors_hooks(keep, lambda tensor: tensor):
                velocity = forward()
            forward_flops = counter.get_total_flops()
            velocity.sum().backward()
        parameters = list(network.parameters())
        return cls(
            tokens=velocity[0, 0].numel(),
            latent_values=velocity.numel(),
            parameters=sum(parameter.numel() for parameter in parameters),
            trained_parameters=sum(parameter.numel() for parameter in parameters if parameter.requires_grad),
            forward_flops=forward_flops,
            backward_flops=counter.get_total_flops() - forward_flops,
            activation_bytes=sum(kept),
            frozen_bytes=sum(parameter.nbytes for parameter in parameters if not parameter.requires_grad),
        )
