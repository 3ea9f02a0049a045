"""Dealing an update's videos evenly over the ranks, so that none waits because its own groups had no signal."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from framewalk.flow.sampler import Trajectory
from framewalk.models.policy import Condition
from framewalk.runtime import ranks
from framewalk.training.rl.rollout import Rollout

Videos = tuple[Condition, Trajectory]


@dataclass(frozen=True)
class Hand:
    """The videos that this rank trains on in one update."""

    rows: list[int]
    """First those that it sampled, in ascending order, and then those that it was sent."""
    dealt: int
    """How many all ranks have together."""
    rollout: Rollout
    received: dict[int, Videos]

    def videos(self, rows: Sequence[int]) -> Videos:
        """Of some rows, in the hand's order."""
        own = [row for row in rows if row not in self.received]
        parts = [_sampled(self.rollout, own)] if own else []
        parts += [self.received[row] for row in rows if row in self.received]
        conditions, trajectories = zip(*parts, strict=True)
        return parts[0] if len(parts) == 1 else (Condition.join(conditions), Trajectory.join(trajectories))


def deal(rollout: Rollout, part: Sequence[int]) -> Hand:
    """All ranks call it with the same rows. Their hands differ by at most one video."""
    held = ranks.gather([[row for row in part if row in rollout.rows]])
    rows, received = list(held[ranks.index()]), {}
    for row, source, target in moves(held):
        if videos := ranks.send(partial(_sampled, rollout, [row]), source, target):
            received[row] = videos
        if source == ranks.index():
            rows.remove(row)
    return Hand([*rows, *received], len(part), rollout, received)


def moves(held: Sequence[Sequence[int]]) -> Iterator[tuple[int, int, int]]:
    """The fewest (row, source, target) that even out the rows that each rank holds."""
    hands = [list(rows) for rows in held]
    while True:
        sizes = [len(hand) for hand in hands]
        source, target = sizes.index(max(sizes)), sizes.index(min(sizes))
        if sizes[source] - sizes[target] <= 1:
            return
        hands[target].append(row := hands[source].pop())
        yield row, source, target


def _sampled(rollout: Rollout, rows: Sequence[int]) -> Videos:
    places = [row - rollout.rows[0] for row in rows]
    return rollout.condition[places], rollout.trajectory(places)
