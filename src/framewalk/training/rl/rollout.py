"""Sampling one RL step's groups. Video r belongs to task r // group_size, and each rank takes a stretch of them."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from operator import itemgetter
from typing import Self

import numpy as np
import torch
from pydantic import Field, model_validator
from torch import Tensor

from framewalk.data import Task
from framewalk.flow.sampler import Dynamics, Method, Trajectory, Velocity, denoise, roll_out
from framewalk.flow.schedule import time_grid
from framewalk.models.model import Model
from framewalk.models.policy import Condition
from framewalk.runtime import ranks
from framewalk.runtime.errors import memory_advice
from framewalk.settings.config import Config
from framewalk.training.rl.decoding import DecoderConfig
from framewalk.training.rl.feedback import ScoredVideo
from framewalk.training.seeds import Purpose
from framewalk.video import Pixels

SAMPLING_ADVICE = "Lower rollout.batch_size, or set memory.dtype=bf16 or memory.shard=true."

ScoreGroup = Callable[[Sequence[Pixels], Task], list[ScoredVideo]]


class RolloutConfig(Config):
    """What one RL step samples."""

    levels: int = Field(8, ge=1, le=65536)
    """Tasks in a step, over all ranks."""
    group_size: int = Field(8, ge=1, le=512)
    """Videos of each level. Only an objective that trains on successes can do with one."""
    steps: int = Field(4, ge=2, le=1000)
    """Denoising steps. The last is deterministic and is not trained on."""
    method: Method = "sde"
    """`sde` is Flow-GRPO's step. `cps` redraws part of the predicted noise, and stays clean at few steps."""
    noise_level: float = Field(0.7, ge=0, le=2)
    """At most 1 for `cps`. At 0 the rollouts are deterministic, which Flow-GRPO cannot train on."""
    window: int | None = Field(None, ge=1)
    """Only this many steps in a row are stochastic and trained. Unset, all but the last."""
    window_latest: int | None = Field(None, ge=0)
    """Each rollout's window starts at a random step from 0 to this. Unset, anywhere."""
    shared_noise: bool = False
    """A group starts from one noise, so its steps before the window run once, and the window's first pass too."""
    batch_size: int = Field(64, ge=1)
    """Videos sampled at once, on each rank."""
    overlap: bool = False
    """Decode videos and compute their rewards in a thread, while the next ones are sampled."""
    decoder: DecoderConfig = DecoderConfig()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.window or 0) + (self.window_latest or 0) >= self.steps:
            raise ValueError("window + window_latest must be under steps, as the last step is deterministic.")
        if self.window is None and self.window_latest:
            raise ValueError("window_latest needs a window. Set one.")
        if self.method == "cps" and self.noise_level > 1:
            raise ValueError("noise_level must be at most 1 for cps.")
        if self.noise_level == 0 and self.shared_noise:
            raise ValueError("with shared_noise and no noise_level, a group's videos would all be the same.")
        return self

    @property
    def stochastic_steps(self) -> int:
        return (self.window or self.steps - 1) if self.noise_level else 0

    @property
    def latest_start(self) -> int:
        room = self.steps - 1 - self.stochastic_steps if self.noise_level else 0
        return room if self.window_latest is None else min(self.window_latest, room)

    def window_start(self, seed: int, step: int) -> int:
        return int(np.random.default_rng([seed, Purpose.WINDOW, step]).integers(self.latest_start + 1))


@dataclass(frozen=True)
class Rollout:
    """This rank's videos."""

    tasks: Sequence[Task]
    """Of all ranks."""
    rows: Sequence[int]
    condition: Condition
    batches: list[tuple[list[int], Trajectory]]
    """As they were sampled, with their places among the rows. Joining them would double the memory."""
    scored: list[ScoredVideo]
    scoring_seconds: float
    """For which decoding and rewards held up the sampling."""

    def videos(self, rows: Sequence[int]) -> tuple[Condition, Trajectory]:
        """Of some rows, given in ascending order."""
        places = [row - self.rows[0] for row in rows]
        parts = []
        for sampled, trajectory in self.batches:
            if wanted := [place - sampled[0] for place in places if sampled[0] <= place <= sampled[-1]]:
                parts.append(trajectory.map(itemgetter(wanted)))
        return self.condition[places], Trajectory.join(parts)


def collect(
    model: Model,
    tasks: Sequence[Task],
    config: RolloutConfig,
    seed: int,
    step: int,
    keep: bool,
    score_group: ScoreGroup,
) -> Rollout:
    """Videos are decoded and scored group by group, so that few are ever held."""
    size = config.group_size
    rows = ranks.share(range(len(tasks) * size))
    condition = model.condition([tasks[row // size] for row in rows])
    videos: list[Pixels] = []
    scored: list[ScoredVideo] = []

    def score(places: list[int], latents: Tensor) -> None:
        for place, video in zip(places, model.decode(latents, condition[places]), strict=True):
            videos.append(video)
            group, member = divmod(rows[place], size)
            if member == size - 1 or place == len(rows) - 1:
                scored.extend(score_group(videos.copy(), tasks[group]))
                videos.clear()

    batches, scoring = [], 0.0
    with _worker(config.overlap, model.policy.device) as hand_over:
        for places, trajectory in _sample(model, rows, condition, config, (seed, step), keep):
            batches.append((places, trajectory))
            started = time.perf_counter()
            hand_over(partial(score, places, trajectory.latents))
            scoring += time.perf_counter() - started
        started = time.perf_counter()
    return Rollout(tasks, rows, condition, batches, scored, scoring + time.perf_counter() - started)


@contextmanager
def _worker(in_thread: bool, device: torch.device) -> Iterator[Callable[[Callable[[], None]], None]]:
    """A function that takes jobs. They run in order, and all are done when the block ends. A failure stops them."""
    if not in_thread:
        yield lambda job: job()
        return
    thread = ThreadPoolExecutor(1, initializer=_work_beside_sampling, initargs=(device,))
    pending: deque[Future[None]] = deque()

    def hand_over(job: Callable[[], None]) -> None:
        while pending and pending[0].done():
            pending.popleft().result()
        pending.append(thread.submit(job))

    try:
        yield hand_over
        for future in pending:
            future.result()
    finally:
        thread.shutdown(cancel_futures=True)


def _work_beside_sampling(device: torch.device) -> None:
    """A new thread is on the first GPU, whatever its rank. Its latents come through the CPU, so no stream waits."""
    torch.get_device_module(device).set_device(device)
    if device.type == "cuda":
        torch.cuda.set_stream(_second_stream(device))


@cache
def _second_stream(device: torch.device) -> torch.cuda.Stream:
    """Always the same one, since each stream keeps the memory that it has used."""
    return torch.cuda.Stream(device)


def _sample(
    model: Model, rows: Sequence[int], condition: Condition, config: RolloutConfig, key: tuple[int, int], keep: bool
) -> Iterator[tuple[list[int], Trajectory]]:
    """Each batch's places among the rows, and its trajectory."""
    seed, step = key
    start = config.window_start(seed, step)
    times = time_grid(config.steps, model.card.sampler.shift)
    dynamics = Dynamics(times, range(start, start + config.stochastic_steps), config.noise_level, config.method)
    with memory_advice("sampling", SAMPLING_ADVICE):
        groups = [row // config.group_size for row in rows]
        prefix_times = times[: start + 1]
        shared = _shared_prefixes(model, groups, condition, config, key, prefix_times) if config.shared_noise else {}
        for places, is_real in ranks.batches(range(len(rows)), config.batch_size, model.spare(0)):
            velocity = model.velocity(condition[places])
            noise = model.noise(condition, [(seed, Purpose.ROLLOUT, step, rows[place]) for place in places])
            if shared:
                x, known = torch.stack([shared[groups[place]] for place in places], dim=1).to(model.policy.device)
                velocity = _first_gives(known, velocity)
            else:
                x = denoise(velocity, noise(), prefix_times)
            trajectory = roll_out(velocity, x, noise, dynamics, keep)
            if is_real:
                yield places, trajectory


def _first_gives(known: Tensor, velocity: Velocity) -> Velocity:
    """The same function, for a caller whose first question has been answered already."""
    answers = [known]
    return lambda x, t: answers.pop() if answers else velocity(x, t)


def _shared_prefixes(
    model: Model,
    groups: Sequence[int],
    condition: Condition,
    config: RolloutConfig,
    key: tuple[int, int],
    times: Sequence[float],
) -> dict[int, Tensor]:
    """For each group, its videos' one latent at the last of `times`, and the velocity there: (2, C, F, h, w)."""
    seed, step = key
    one_place_a_group = list({group: place for place, group in enumerate(groups)}.values())
    prefixes: dict[int, Tensor] = {}
    for places, is_real in ranks.batches(one_place_a_group, config.batch_size, model.spare(0)):
        noise = model.noise(condition, [(seed, Purpose.SHARED_NOISE, step, groups[place]) for place in places])
        velocity = model.velocity(condition[places])
        x = denoise(velocity, noise(), times)
        with torch.no_grad():
            pairs = torch.stack(
                [x, velocity(x, torch.full((len(x),), times[-1], device=x.device)).float()], dim=1
            ).cpu()
        if is_real:
            prefixes |= {groups[place]: pair for place, pair in zip(places, pairs, strict=True)}
    return prefixes
