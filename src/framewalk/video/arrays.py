"""Another program's arrays and tensors as uint8 RGB. torch is never imported: its tensors convert themselves."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from framewalk.runtime.errors import FramewalkError
from framewalk.video.frames import Pixels

VIDEO_LAYOUTS = ("THWC", "TCHW", "CTHW")
PICTURE_LAYOUTS = ("HWC", "CHW")
MAX_CHANNELS = 4
OVERSHOOT = 0.25
"""A decoder strays a little past its range, and is clipped. Past this share of the range, the range is wrong."""


def to_pixels(values: Any, layouts: Sequence[str], value_range: tuple[float, float]) -> Pixels:
    """uint8 with the channels last, from whichever of `layouts` fits. `value_range` is black and white, in floats."""
    array = _to_numpy(values)
    layout = _find_layout(array.shape, layouts)
    axes = [layout.index(axis) for axis in "THWC" if axis in layout]
    return np.ascontiguousarray(_to_bytes(array, value_range).transpose(axes))


def _to_numpy(values: Any) -> NDArray[Any]:
    if hasattr(values, "detach"):
        tensor = values.detach().cpu()
        return (tensor.float() if tensor.is_floating_point() else tensor).numpy()  # NumPy has no bf16
    if not isinstance(values, list | tuple):
        return np.asarray(values)
    frames = [_to_numpy(frame) for frame in values]
    if len({(frame.shape, frame.dtype) for frame in frames}) != 1:
        raise FramewalkError("it has no frames, or they differ in size or type. Pass frames that are alike.")
    return np.stack(frames)


def _find_layout(shape: tuple[int, ...], layouts: Sequence[str]) -> str:
    """Three channels are likelier than one or four, so (4, 3, H, W) is four frames."""
    channels = {}
    for layout in layouts:
        sizes = dict(zip(layout, shape, strict=False))
        if len(layout) == len(shape) and all(shape) and sizes["C"] <= MAX_CHANNELS < min(sizes["H"], sizes["W"]):
            channels[layout] = sizes["C"]
    fitting = [layout for layout in channels if channels[layout] == 3]
    fitting = fitting or [layout for layout in channels if channels[layout] in (1, 4)]
    if not fitting:
        raise FramewalkError(f"its shape is {shape}. Pass {_spell(layouts)}, with C = 3 colours.")
    if len(fitting) > 1:
        raise FramewalkError(f"its shape {shape} could be {_spell(fitting)}. Say which, as layout='B{fitting[0]}'.")
    return fitting[0]


def _spell(layouts: Sequence[str]) -> str:
    return " or ".join(f"({', '.join(layout)})" for layout in layouts)


def _to_bytes(array: NDArray[Any], value_range: tuple[float, float]) -> Pixels:
    if array.dtype == np.uint8:
        return array
    if not np.issubdtype(array.dtype, np.floating):
        raise FramewalkError(f"its values are {array.dtype}. Pass uint8 or floats.")
    (black, white), lowest, highest = value_range, float(array.min()), float(array.max())
    if not np.isfinite([lowest, highest]).all():
        raise FramewalkError("it holds NaN or infinity. Pass finite values.")
    slack = OVERSHOOT * (white - black)
    if lowest < black - slack or highest > white + slack:
        raise FramewalkError(
            f"its values run from {lowest:.3g} to {highest:.3g}, but value_range is ({black:g}, {white:g}). Pass the "
            "right range, such as value_range=(-1, 1) or (0, 255), or clamp the values."
        )
    scaled = (array.astype(np.float32) - black) * (255 / (white - black))
    return scaled.clip(0, 255, out=scaled).round(out=scaled).astype(np.uint8)
