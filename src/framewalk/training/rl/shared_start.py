"""With shared noise, a group's videos enter the window from one latent. That step is replayed once for them all.

Each video's loss is taken of one stored velocity, whose gradients add up. The sum then goes through the network once.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from framewalk.flow.objective import Batch
from framewalk.flow.sampler import Velocity
from framewalk.models.policy import Condition
from framewalk.runtime import ranks
from framewalk.training.optimizer.weights import Weights
from framewalk.training.rl.minibatch import Minibatch


def is_worth_sharing(videos: float, groups: float, is_sharded: bool) -> bool:
    """It costs each group a pass. Sharded ranks would have to agree on their passes, and do without."""
    return videos >= 2 * groups > 0 and not is_sharded


class SharedStart:
    """For one update of one rank. `velocity` and `reference` are those that its batches have."""

    def __init__(
        self,
        minibatch: Minibatch,
        group_size: int,
        batch_size: int,
        velocity: Callable[[Condition], Velocity],
        reference: Weights | None,
        device: torch.device,
    ) -> None:
        self._minibatch, self._velocity, self._device = minibatch, velocity, device
        self._group_size, self._batch_size = group_size, batch_size
        self._of_policy: dict[int, Tensor] = {}
        self._of_reference: dict[int, Tensor] = {}
        with torch.no_grad():
            for groups, condition, x, t in self._starts():
                self._of_policy |= zip(
                    groups, (v.clone().requires_grad_() for v in velocity(condition)(x, t)), strict=True
                )
                if reference:
                    self._of_reference |= zip(groups, reference.frozen(velocity(condition))(x, t), strict=True)

    def serve(self, batch: Batch, rows: Sequence[int]) -> Batch:
        """The batch, with models that look up their answer for its first transition."""
        first, *later = batch.trajectory.transitions
        first = replace(first, before=first.before.to(self._device))
        time, groups = first.dynamics.times[first.index], [row // self._group_size for row in rows]

        def looking_up(stored: dict[int, Tensor], velocity: Velocity) -> Velocity:
            def predict(x: Tensor, t: Tensor) -> Tensor:
                is_other = x is not first.before or (t != time).any()
                return velocity(x, t) if is_other else torch.stack([stored[group] for group in groups])

            return predict

        return replace(
            batch,
            trajectory=replace(batch.trajectory, transitions=[first, *later]),
            policy=looking_up(self._of_policy, batch.policy),
            reference=batch.reference and looking_up(self._of_reference, batch.reference),
        )

    def backward(self) -> None:
        """Call it after the last batch."""
        for groups, condition, x, t in self._starts():
            stored = [self._of_policy[group] for group in groups]
            if any(v.grad is not None for v in stored):
                gradient = torch.stack([torch.zeros_like(v) if v.grad is None else v.grad for v in stored])
                self._velocity(condition)(x, t).backward(gradient)

    def _starts(self) -> Iterator[tuple[list[int], Condition, Tensor, Tensor]]:
        """Batches of groups, with their latents (B, C, F, h, w) and times (B,)."""
        one_row_a_group = set({row // self._group_size: row for row in self._minibatch.rows}.values())
        for rows, _ in ranks.batches([row for row in self._minibatch.rows if row in one_row_a_group], self._batch_size):
            condition, trajectory = self._minibatch.videos(rows)
            first = trajectory.transitions[0]
            t = torch.full((len(rows),), first.dynamics.times[first.index], device=self._device)
            yield [row // self._group_size for row in rows], condition, first.before.to(self._device), t
