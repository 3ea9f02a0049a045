"""Layers that compute in their input's dtype, whatever their weights are stored in.

They take the place of autocast, which keeps a copy of every trained weight, and has other rules on every device.
"""

from typing import Any

from peft.tuners import lora
from torch import Tensor, nn
from torch.nn.functional import linear, rms_norm


class _Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight.to(x.dtype), self.bias.to(x.dtype))


class _Conv3d(nn.Conv3d):
    def forward(self, x: Tensor) -> Tensor:
        return self._conv_forward(x, self.weight.to(x.dtype), None if self.bias is None else self.bias.to(x.dtype))


class _RmsNorm(nn.RMSNorm):
    def forward(self, x: Tensor) -> Tensor:
        return rms_norm(x, self.normalized_shape, self.weight.to(x.dtype), self.eps)


class _Adapted(lora.Linear):  # type: ignore[misc]
    def forward(self, x: Tensor) -> Tensor:
        """W x + b + B (scale A x). The last product adds itself in place, where peft goes over the output twice more.

        Merging B A into W would be cheaper still, but bf16 rounds most of a small update away.
        """
        down, up = (half["default"].weight.to(x.dtype) for half in (self.lora_A, self.lora_B))
        rows = x.flatten(0, -2)
        output = self.base_layer(rows).addmm_(linear(rows, down), up.T, alpha=self.scaling["default"])
        return output.unflatten(0, x.shape[:-1])


def follow_input_dtype(network: nn.Module) -> None:
    """The layers keep their parameters and their names."""
    replacements: dict[type, Any] = {
        nn.Linear: _Linear,
        nn.Conv3d: _Conv3d,
        nn.RMSNorm: _RmsNorm,
        lora.Linear: _Adapted,
    }
    for name, layer in network.named_modules():
        if "lora_" not in name:
            layer.__class__ = replacements.get(type(layer), type(layer))
