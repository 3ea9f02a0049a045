"""Loading a pretrained model from a hub id or a folder, with failures in plain words."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from framewalk.runtime.errors import FramewalkError, describe_os_error, is_out_of_memory, is_system_fault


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
        if is_system_fault(error) and not isinstance(error, FileNotFoundError):
            raise FramewalkError(f"{name}: the model cannot be loaded. {describe_os_error(error)}") from None
        reason = " ".join(str(error).split())
        if "torchvision" in reason.lower():
            raise FramewalkError(
                f"{name}: this model needs torchvision, which is missing or does not import. Install the build that "
                "matches your torch, from the same index. A judge can instead be served elsewhere: set its url."
            ) from None
        raise FramewalkError(
            f"{name}: the model cannot be loaded ({reason:.300}). Check the name and the network, or download it "
            "elsewhere and name its folder. Its weights must be safetensors."
        ) from None


def local_copy(name: str, *patterns: str) -> Path:
    """A path as it is, or else the folder to which those files of a hub id are downloaded."""
    from huggingface_hub import snapshot_download

    with loading(name):
        return Path(name if Path(name).exists() else snapshot_download(name, allow_patterns=list(patterns)))
