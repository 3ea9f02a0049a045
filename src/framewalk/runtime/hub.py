"""Loading a pretrained model from a hub id or a folder, with failures in plain words."""

from collections.abc import Iterator
from contextlib import contextmanager

from framewalk.runtime.errors import FramewalkError, is_out_of_memory


@contextmanager
def loading(name: str) -> Iterator[None]:
    """The libraries raise a dozen types for a missing file, a missing network and damaged weights."""
    try:
        yield
    except FramewalkError:
        raise
    except Exception as error:
        if is_out_of_memory(error):
            raise
        reason = " ".join(str(error).split())
        raise FramewalkError(
            f"{name}: the model cannot be loaded ({reason:.300}). Check the name and the network, or download it "
            "elsewhere and name its folder. Its weights must be safetensors."
        ) from None
