"""What `plan` asks of a family: the price of one video."""

from collections.abc import Callable
from dataclasses import astuple, dataclass, field
from typing import Self

from torch import Tensor, nn
from torch.autograd.graph import saved_tensors_hooks
from torch.utils.flop_counter import FlopCounterMode


@dataclass(frozen=True)
class Work:
    """What a GPU must do. It adds up and scales."""

    bf16_flops: float = 0
    tf32_flops: float = 0
    """Those of fp32 convolutions, which torch gives to the tensor cores."""
    fp32_flops: float = 0
    moved_bytes: float = 0
    """Read and written by all but the large products."""

    @classmethod
    def of_products(cls, flops: float, value_bytes: int, moved_bytes: float = 0) -> "Work":
        return cls(**{"bf16_flops" if value_bytes == 2 else "fp32_flops": flops}, moved_bytes=moved_bytes)

    @property
    def flops(self) -> float:
        return self.bf16_flops + self.tf32_flops + self.fp32_flops

    def __add__(self, other: "Work") -> "Work":
        return Work(*(ours + theirs for ours, theirs in zip(astuple(self), astuple(other), strict=True)))

    def __rmul__(self, times: float) -> "Work":
        return Work(*(times * amount for amount in astuple(self)))


@dataclass(frozen=True)
class Use:
    """One use of a part that is never trained, such as decoding a video."""

    work: Work = Work()
    weight_bytes: int = 0
    working_bytes: int = 0


@dataclass(frozen=True)
class FrozenParts:
    """What is left at its default is counted as free."""

    decoding: Use = Use()
    """Of a video. Its weights are the whole codec's."""
    bf16_decoding: Use = Use()
    encoding: Use = Use()
    """Of a video."""
    picture: Use = Use()
    """Making a condition of a first picture. Its weights are those beside the codec's."""
    prompt: Use = Use()


@dataclass(frozen=True)
class Cost:
    """Of one video's pass through the network."""

    tokens: int
    """The positions that the network sees. `count` takes those of the latent, F h w."""
    latent_values: int
    parameters: int
    trained_parameters: int
    forward: Work
    backward: Work
    activation_bytes: int
    """What the pass keeps for its way back."""
    frozen_bytes: int = 0
    """Of the weights under an adapter. 0 if every weight is trained."""
    value_bytes: int = 4
    sampling_bytes: int = 0
    """The most that a pass without a gradient holds."""
    backward_bytes: int = 0
    """What the way back needs beside the activations."""
    blocks: int = 0
    """How many could be checkpointed."""
    parts: FrozenParts = field(default_factory=FrozenParts)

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
            forward=Work(fp32_flops=forward_flops),
            backward=Work(fp32_flops=counter.get_total_flops() - forward_flops),
            activation_bytes=sum(kept),
            frozen_bytes=sum(parameter.nbytes for parameter in parameters if not parameter.requires_grad),
        )
