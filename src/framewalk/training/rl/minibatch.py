"""Choosing what a step's updates learn from, and sharing it evenly over the ranks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch
from pydantic import Field
from torch import Tensor

from framewalk.flow.objective import Needs
from framewalk.flow.sampler import Trajectory
from framewalk.models.policy import Condition
from framewalk.runtime import ranks
from framewalk.settings.config import Config
from framewalk.training.rl.feedback import Assessment
from framewalk.training.rl.rollout import Rollout

Videos = tuple[Condition, Trajectory]


class UpdateConfig(Config):
    """How a rollout is learned from."""

    per_rollout: int = Field(1, ge=1)
    """The rollout's groups are split into this many parts, and each part makes one update."""
    passes: int = Field(1, ge=1, le=1000)
    """How often those parts are gone through."""
    batch_size: int = Field(64, ge=1)
    """Videos per backward pass. It bounds memory and does not change the update."""
    min_spread: float | None = Field(None, ge=0)
    """A group whose rewards have no larger a standard deviation is skipped. Unset, one that differs only by rounding
    is, or under the verifier, by less than 0.1 of fidelity."""


@dataclass(frozen=True)
class Minibatch:
    """The clips that this rank trains on in one update. A row is a clip's number among those of all ranks."""

    rows: Sequence[int]
    total: int
    """How many all ranks have together."""
    videos: Callable[[Sequence[int]], Videos]
    """Of some of the rows, in their order."""
    advantages: Tensor
    """By row."""
    spare_row: int
    """One that `videos` has even if this rank trains on none."""


def by_clip(assessment: Assessment, rollout: Rollout, needs: Needs) -> Assessment:
    """With a column for each row of a group, (groups, size * chain). A clip has its episode's advantage.

    Clips before a fork are the same in the whole group, so only an objective that imitates learns from them. Where
    a group has no success, that objective gets the longest beginning that is known to be right.
    """
    groups, size = assessment.is_trained.shape
    shared, right, drawn = torch.tensor(rollout.spans).view(groups, size, 3, 1).unbind(dim=2)
    clip, is_chosen = torch.arange(rollout.chain), assessment.is_trained[..., None]
    is_trained, advantages = is_chosen & (clip < drawn), assessment.advantages[..., None]
    if needs.successes:
        is_furthest = torch.arange(size)[:, None] == right.argmax(dim=1, keepdim=True)
        is_trained |= is_furthest & (clip < right) & ~is_chosen.any(dim=1, keepdim=True)
        advantages = is_trained.float()
    else:
        is_trained &= clip >= shared
    return replace(assessment, advantages=(advantages * is_trained).flatten(1), is_trained=is_trained.flatten(1))


def on_policy(rollout: Rollout, assessment: Assessment, config: UpdateConfig) -> list[Minibatch]:
    """One for each update, of the step's own videos, without the groups that have no signal."""
    parts, advantages = _parts(assessment.is_trained, config.per_rollout), assessment.advantages.flatten()
    return [_balanced(rollout, part, advantages) for part in parts] * config.passes


def _parts(is_trained: Tensor, count: int) -> list[list[int]]:
    """The trained rows of (groups, size), in at most `count` parts. A group stays together."""
    rows = torch.arange(is_trained.numel()).view_as(is_trained)
    trained_groups = is_trained.any(dim=1).nonzero()[:, 0]
    return [rows[groups][is_trained[groups]].tolist() for groups in trained_groups.tensor_split(count) if len(groups)]


def _balanced(rollout: Rollout, part: Sequence[int], advantages: Tensor) -> Minibatch:
    """Videos move until the ranks' shares differ by at most one, so that no rank waits for want of a signal."""
    sampled = rollout.rows
    held = ranks.gather([[row for row in part if row in sampled]])
    kept, received = list(held[ranks.index()]), {}
    for row, source, target in moves(held):
        if sent := ranks.send(partial(rollout.videos, [row]), source, target):
            received[row] = sent
        if source == ranks.index():
            kept.remove(row)

    def videos(rows: Sequence[int]) -> Videos:
        own = [row for row in rows if row not in received]
        parts = [rollout.videos(own)] if own else []
        parts += [received[row] for row in rows if row in received]
        conditions, trajectories = zip(*parts, strict=True)
        return parts[0] if len(parts) == 1 else (Condition.join(conditions), Trajectory.join(trajectories))

    return Minibatch([*kept, *received], len(part), videos, advantages, sampled[0])


def moves(held: Sequence[Sequence[int]]) -> Iterator[tuple[int, int, int]]:
    """The fewest (row, source, target) that even out the rows that each rank holds."""
    shares = [list(rows) for rows in held]
    while True:
        sizes = [len(share) for share in shares]
        source, target = sizes.index(max(sizes)), sizes.index(min(sizes))
        if sizes[source] - sizes[target] <= 1:
            return
        shares[target].append(row := shares[source].pop())
        yield row, source, target
