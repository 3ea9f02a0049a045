"""Several processes on one job, as `accelerate launch` or torchrun starts them. One process needs no set-up."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from framewalk.runtime.errors import FramewalkError, SharedError

Item = TypeVar("Item")

TIMEOUT = timedelta(hours=6)
"""The others may wait this long while one rank reads the data or writes a model."""
SIGNS_OF_A_LOST_RANK = ("Connection closed by peer", "Connection reset by peer", "Broken pipe", "ncclRemoteError")
BUCKET_VALUES = 2**25


def device_named(name: str) -> torch.device:
    """`auto` and `cuda` are this rank's own GPU."""
    wanted = ("cuda" if torch.cuda.is_available() else "cpu") if name == "auto" else name
    try:
        return torch.empty(1, device=wanted if wanted != "cuda" else f"cuda:{os.getenv('LOCAL_RANK', 0)}").device
    except (RuntimeError, AssertionError, ImportError):
        raise FramewalkError(f"The device '{name}' is not available here. Use auto or cpu.") from None


def is_on_gpu(device: str) -> bool:
    return device_named(device).type != "cpu"


def start(device: str) -> torch.device:
    """Join the other processes, if there are any, and return this one's device."""
    chosen = device_named(device)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        return chosen
    from accelerate import PartialState

    os.environ["FSDP_CPU_RAM_EFFICIENT_LOADING"] = "false"  # every rank needs its own text encoder and judge
    return PartialState(cpu=chosen.type == "cpu", timeout=TIMEOUT).device


@contextmanager
def threads(number: int | None) -> Iterator[None]:
    """Inside the block, torch uses this many CPU threads. None leaves its choice."""
    before = torch.get_num_threads()
    if number:
        torch.set_num_threads(number)
    try:
        yield
    finally:
        if number:
            torch.set_num_threads(before)


def index() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def count() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def is_main() -> bool:
    return index() == 0


def share(items: Sequence[Item]) -> Sequence[Item]:
    """This rank's stretch of the items. Those of all ranks, in order, make up the whole."""
    start, stop = (math.ceil(len(items) * rank / count()) for rank in (index(), index() + 1))
    return items[start:stop]


def gather(items: Sequence[Item]) -> list[Item]:
    """Every rank's items, in the ranks' order. All ranks must call it, so it is a barrier too."""
    if count() == 1:
        return list(items)
    parts: list[Any] = [None] * count()
    dist.all_gather_object(parts, list(items))
    return [item for part in parts for item in part]


def connect(device: torch.device) -> None:
    """Make each kind of collective call once, so that NCCL has taken its buffers before the free memory is measured."""
    if count() > 1:
        dist.all_reduce(torch.zeros(BUCKET_VALUES if device.type == "cuda" else 1, device=device))
        send(lambda: None, 0, 0)
        gather([])
        torch.cuda.empty_cache()


def send(make: Callable[[], Item], source: int, target: int) -> Item | None:
    """The source makes an item, and the target gets it. All ranks must make the same calls, in the same order.

    It is a broadcast, because NCCL would take more GPU memory at the first send between each pair of ranks.
    """
    box: list[Any] = [make() if index() == source else None]
    dist.broadcast_object_list(box, source)
    return box[0] if index() == target else None


@contextmanager
def noticing_a_lost_rank(advice: str) -> Iterator[None]:
    """If another rank dies, this one ends with a sentence in place of the network's traceback."""
    try:
        yield
    except RuntimeError as error:
        if count() == 1 or not any(sign in str(error) for sign in SIGNS_OF_A_LOST_RANK):
            raise
        raise FramewalkError(f"Rank {index()} has lost another rank, whose own log may say why. {advice}") from None


def on_main(work: Callable[[], Item]) -> Item:
    """Do the work on the first rank alone. Its result, or its refusal, reaches all."""
    return work() if count() == 1 else together(lambda: [work()] if is_main() else [])[0]


@contextmanager
def entered_on_main(context: AbstractContextManager[Item]) -> Iterator[Item]:
    """The first rank holds it for all, such as a folder's lock."""
    with ExitStack() as held:
        yield on_main(lambda: held.enter_context(context))


def together(work: Callable[[], Sequence[Item]]) -> list[Item]:
    """Every rank does its own work, and gets the items of all. One rank's refusal reaches all."""
    outcome: list[Any]
    try:
        outcome = list(work())
    except FramewalkError as error:
        outcome = [error]
    items = gather(outcome)
    if refusal := next((item for item in items if isinstance(item, FramewalkError)), None):
        raise SharedError(str(refusal))
    return items


def batches(items: Sequence[Item], size: int, spare: Item | None = None) -> Iterator[tuple[list[Item], bool]]:
    """This rank's items in batches, each with whether it is real.

    A sharded network needs all ranks in every pass. Given a `spare` item, a rank that runs out early
    gets batches of that, which are not real: their results are dropped.
    """
    starts = range(0, len(items), size)
    missing = 0 if spare is None else max(gather([len(starts)])) - len(starts)
    for start in starts:
        yield list(items[start : start + size]), True
    if spare is not None:
        yield from [([spare], False)] * missing


def average_gradients(parameters: Sequence[Tensor]) -> None:
    """Replace each gradient by its mean over the ranks. One that only some ranks have counts as 0 on the others."""
    if count() == 1:
        return
    used = set(gather([number for number, parameter in enumerate(parameters) if parameter.grad is not None]))
    bucket: list[Tensor] = []
    for number in sorted(used):
        if (gradient := parameters[number].grad) is None:
            gradient = parameters[number].grad = torch.zeros_like(parameters[number])
        bucket.append(gradient)
        sizes = [gradient.numel() for gradient in bucket]
        if sum(sizes) >= BUCKET_VALUES or number == max(used):
            dist.all_reduce(total := torch.cat([gradient.flatten() for gradient in bucket]))
            for gradient, mean in zip(bucket, (total / count()).split(sizes), strict=True):
                gradient.copy_(mean.view_as(gradient))
            bucket = []
