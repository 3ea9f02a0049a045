"""A replay buffer: verified successes are kept and trained on again, and failed levels get a second try."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from pydantic import Field

from framewalk.data import Task
from framewalk.flow.sampler import Trajectory
from framewalk.models.policy import Condition
from framewalk.runtime import ranks
from framewalk.settings.config import Config
from framewalk.storage.checkpoints import State
from framewalk.training.rl.feedback import Assessment
from framewalk.training.rl.minibatch import Minibatch, Videos
from framewalk.training.rl.rollout import Rollout
from framewalk.training.seeds import Purpose
from framewalk.training.session.loop import Metrics

Retry = Callable[[Sequence[Task], int], tuple[Rollout, Assessment]]
"""Samples so many more videos of each task, from the model that the run started from."""


class PoolConfig(Config):
    """A replay buffer, for an objective that trains on successes: the updates are made from those that it keeps."""

    size: int = Field(0, ge=0, le=1_000_000)
    """The newest successes that are kept, counted in clips, in memory and in checkpoints. At 0 there is no pool."""
    updates: int = Field(4, ge=1, le=10_000)
    """After each rollout."""
    batch_size: int = Field(32, ge=1, le=65536)
    """Videos per update, over all ranks."""
    retries: int = Field(0, ge=0, le=512)
    """Exploration: a level with no success gets this many more videos, from the model that the run started from."""
    retry_copies: int = Field(1, ge=1, le=100)
    """A success that a retry found is new to the policy, and is kept this many times."""


@dataclass(frozen=True)
class Success:
    condition: Condition
    """Of one clip."""
    trajectory: Trajectory
    """Without transitions."""


class ReplayBuffer:
    """Every rank keeps the same one."""

    def __init__(self, config: PoolConfig, seed: int) -> None:
        self._config, self._seed = config, seed
        self.kept: deque[Success] = deque(maxlen=config.size)

    def choose(
        self, rollout: Rollout, assessment: Assessment, retry: Retry, step: int
    ) -> tuple[list[Minibatch], Metrics]:
        """Keep the rollout's successes, and draw a minibatch for each update."""
        config, metrics = self._config, Metrics()
        self.kept.extend(_successes(rollout, assessment))
        failed = [task for task, row in zip(rollout.tasks, assessment.is_trained, strict=True) if not row.any()]
        if failed and config.retries:
            has_work_for_all = len(failed) * config.retries >= ranks.count()
            found = _successes(*retry(failed, config.retries)) if has_work_for_all else []
            self.kept.extend(found * config.retry_copies)
            metrics["found_by_retries"] = len(found) / len(failed)
        minibatches = [self._draw(step, number) for number in range(config.updates if self.kept else 0)]
        return minibatches, metrics | {"pool": len(self.kept)}

    def _draw(self, step: int, number: int) -> Minibatch:
        """Of one video size, which is chosen by its share of the buffer."""
        rng = np.random.default_rng([self._seed, Purpose.POOL, step, number])
        shape = self.kept[rng.integers(len(self.kept))].trajectory.latents.shape
        alike = [success for success in self.kept if success.trajectory.latents.shape == shape]
        count = min(self._config.batch_size, len(alike))
        drawn = [alike[place] for place in rng.choice(len(alike), count, replace=False)]

        def videos(rows: Sequence[int]) -> Videos:
            condition = Condition.join([drawn[row].condition for row in rows])
            return condition, Trajectory.join([drawn[row].trajectory for row in rows])

        return Minibatch(ranks.share(range(count)), count, videos, torch.ones(count), spare_row=0)

    def state_dict(self) -> State:
        tensors, described = {}, []
        for place, success in enumerate(self.kept):
            condition, latent = success.condition, success.trajectory.latents
            parts = [latent] if condition.given is None else [condition.given, latent]
            tensors[f"pool/{place}"] = torch.cat(parts, dim=2)[0]
            tensors |= {f"pool/{place}/{name}": values[0].clone() for name, values in condition.features.items()}
            if (noise := success.trajectory.paired_noise) is not None:
                tensors[f"pool-noise/{place}"] = noise.clone()
            given_frames = 0 if condition.given is None else condition.given.shape[2]
            described.append([condition.prompts[0], given_frames, *condition.features])
        return State(tensors, {"pool": described})

    def load_state_dict(self, state: State) -> None:
        self.kept.clear()
        for place, (prompt, given_frames, *names) in enumerate(state.values["pool"]):
            whole = state.tensors[f"pool/{place}"][None]
            given, latent = whole[:, :, :given_frames] if given_frames else None, whole[:, :, given_frames:]
            features = {name: state.tensors[f"pool/{place}/{name}"][None] for name in names}
            trajectory = Trajectory(latent, [], state.tensors.get(f"pool-noise/{place}"))
            self.kept.append(Success(Condition([prompt], given, features), trajectory))


def _successes(rollout: Rollout, assessment: Assessment) -> list[Success]:
    """The trained clips, from all ranks. A checkpoint keeps no negative prompts, so nor do they."""
    is_kept = assessment.is_trained.flatten().tolist()
    videos = (rollout.videos([row]) for row in rollout.rows if is_kept[row])
    return ranks.gather([Success(replace(own, negative_prompts=()), path) for own, path in videos])
