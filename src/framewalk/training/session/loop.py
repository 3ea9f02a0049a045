"""What the SFT and RL loops share: the step count, logging, validation, checkpoints and stopping."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from pydantic import Field

from framewalk.runtime import ranks
from framewalk.runtime.errors import FramewalkError, SharedError, Stopped
from framewalk.runtime.progress import note, progress, warn
from framewalk.runtime.stopping import deferred_signals
from framewalk.settings.config import Config
from framewalk.storage import migrations
from framewalk.storage.checkpoints import State, load_checkpoint, save_checkpoint
from framewalk.storage.runs import Run, device_seconds_of
from framewalk.training.optimizer.optimizer import Optimizer
from framewalk.training.session.health import Health
from framewalk.training.session.trackers import Tracker, tracking
from framewalk.training.session.validation import Validation, ValidationConfig
from framewalk.training.session.videos import RolloutLogger, Videos

Metrics = dict[str, float | None]
KeepGoing = Callable[[float], bool]
"""Asked before each step, with the seconds that the run's steps have taken so far, of the CPU or of all GPUs."""

SHOWN = ("loss", "reward", "validation/score")


class SessionConfig(Config):
    checkpoint_every: int = Field(100, ge=1)
    """Steps between checkpoints. One is also saved on Ctrl-C or SIGTERM, and at the end."""
    keep_checkpoints: int = Field(2, ge=2)
    """The newest few are kept; at least two, in case the newest is damaged."""
    device: str = "auto"
    """auto, cpu, cuda or another torch device."""
    threads: int | None = Field(None, ge=1, le=1024)
    """CPU threads. Unset, torch's choice. Runs are bit-identical only at equal counts."""
    trackers: list[Tracker] = []  # noqa: RUF012 (pydantic copies it)
    """Also log to these."""
    validation: ValidationConfig = ValidationConfig()


class Step(Protocol):
    optimizer: Optimizer

    def __call__(self, step: int) -> Metrics: ...

    def state_dict(self) -> State: ...

    def load_state_dict(self, state: State) -> None: ...


@dataclass
class Session:
    """All randomness is drawn from (seed, step), so there is no random state to store."""

    run: Run
    config: SessionConfig
    take_step: Step
    validation: Validation
    data: dict[str, Any]
    """What a checkpoint remembers of the training data."""
    rollout_logger: RolloutLogger

    def __post_init__(self) -> None:
        self.optimizer, self.step, self._saved_step = self.take_step.optimizer, 0, 0

    def restore(self) -> None:
        if checkpoint := load_checkpoint(self.run.checkpoints):
            self.step, stored = checkpoint
            state = State(stored.tensors, migrations.checkpoint(stored.values, self.data["digests"]))
            if not self.data.items() <= state.values.items():
                raise FramewalkError(
                    f"{self.run.path}: its data has changed since it began. Restore it, or start anew."
                )
            self.optimizer.load_state_dict(state.tensors)
            self.take_step.load_state_dict(state)
            self._saved_step = self.step

    def train(self, steps: int, label: str | None, keep_going: KeepGoing | None) -> None:
        config, health = self.config, Health()
        shown: Metrics = {}
        ranks.on_main(lambda: self.run.rewind_metrics(self.step))
        spent = self.run.device_seconds()
        for earlier in self.run.metrics():
            health.warnings(earlier)
        advice = f"Continue from the last checkpoint with: out={self.run.path} --resume"
        with (
            ranks.noticing_a_lost_rank(advice),
            deferred_signals(advice) as signals,
            progress(label, steps, self.step) as advance,
            tracking(config.trackers, self.run, self.step) as track,
        ):
            while self.step < steps and (keep_going is None or ranks.on_main(partial(keep_going, spent))):
                self.rollout_logger.begin(self.step + 1, steps)
                with self._saving_on_failure():
                    row = self._take_timed_step()
                spent += device_seconds_of(row)
                with self._saving_on_failure():
                    videos: Videos = {}
                    try:
                        videos |= self.rollout_logger.keep(self.run, self.step)
                        metrics, validated = self._validate_if_due(signals)
                        row, videos = row | metrics, videos | validated
                    finally:
                        if ranks.is_main():
                            self.run.log(row)
                            track(row, videos)
                for text in health.warnings(row):
                    warn(text)
                stops = ranks.gather(signals)
                if stops or self.step % config.checkpoint_every == 0:
                    self._save()
                if stops:
                    raise Stopped(f"Saved step {self.step}. Continue with: out={self.run.path} --resume", stops[0])
                shown |= {key: row[key] for key in SHOWN if row.get(key) is not None}
                advance(status="  ".join(f"{key} {value:.3f}" for key, value in shown.items()))
            self._save()

    def _take_timed_step(self) -> dict[str, Any]:
        wall, cpu = time.perf_counter(), time.process_time()
        metrics = self.take_step(self.step + 1)
        self.step += 1
        times = {"seconds": time.perf_counter() - wall, "cpu_seconds": time.process_time() - cpu}
        if ranks.is_on_gpu(self.config.device):  # the host's CPU time says nothing of a GPU's
            times["gpu_seconds"] = ranks.count() * times["seconds"]
        return {"step": self.step, **metrics, "skipped_updates": self.optimizer.skipped, **times}

    def _validate_if_due(self, signals: list[int]) -> tuple[Metrics, Videos]:
        """After a signal there may be no time for a validation before the kill."""
        every = self.config.validation.every
        if not every or self.step % every or ranks.gather(signals):
            return {}, {}
        with self.optimizer.averaged():
            return self.validation.check(self.step)

    @contextmanager
    def _saving_on_failure(self) -> Iterator[None]:
        """Keep the last finished step, unless the failed one has changed the weights or only this rank failed."""
        attempts = self.optimizer.attempts
        try:
            yield
        except (Exception, Stopped) as error:
            all_ranks_are_here = ranks.count() == 1 or isinstance(error, SharedError)
            if all_ranks_are_here and self.optimizer.attempts == attempts and self.step != self._saved_step:
                self._save()
                note(f"Saved step {self.step}. Once this is mended, continue with: out={self.run.path} --resume")
            raise

    def _save(self) -> None:
        if self.step != self._saved_step:
            own = self.take_step.state_dict()
            state = State(self.optimizer.state_dict() | own.tensors, own.values | self.data)
            save_checkpoint(self.run.checkpoints, self.step, state, self.config.keep_checkpoints)
            self._saved_step = self.step
