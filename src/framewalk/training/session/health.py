"""Reading the metrics for signs of a run gone wrong, and saying so in words."""

import math
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from itertools import pairwise
from statistics import fmean, median
from typing import Any

WINDOW = 5
MISMATCH_SHARE = 0.05
FIDELITY_DROP = 0.15
"""Beyond the usual change from one step to the next, which is large in small batches."""
NOISE_WINDOW = 50
VALIDATION_DROP = 0.1
"""A smaller fall is no collapse, and nor is one that chance can explain."""
SILENT_STEPS = 10


class Health:
    """Each warning is given when its condition begins, and not again until it has ended."""

    def __init__(self) -> None:
        self._active: set[str] = set()
        self._peaks: dict[str, tuple[float, int]] = defaultdict(lambda: (float("-inf"), 0))
        self._fidelity: deque[float] = deque(maxlen=NOISE_WINDOW)
        self._silent = 0

    def warnings(self, row: Mapping[str, Any]) -> list[str]:
        begun = []
        for name, holds, text in self._check({key: value for key, value in row.items() if value is not None}):
            if holds and name not in self._active:
                begun.append(f"at step {row['step']}, {text}")
            (self._active.add if holds else self._active.discard)(name)
        return begun

    def _check(self, row: Mapping[str, Any]) -> Iterator[tuple[str, bool, str]]:
        if "replay_far_share" in row:
            share = row["replay_far_share"]
            yield "replay", share > MISMATCH_SHARE, (
                f"rollout and replay disagree before any update: {share:.0%} of the ratios are far from 1, by up "
                f"to {row['replay_mismatch']:.1e}. Make rollout.batch_size and update.batch_size equal, or set "
                "memory.dtype=fp32."
            )  # fmt: skip
        if "reward/fidelity" in row:
            self._fidelity.append(row["reward/fidelity"])
            now = fmean(list(self._fidelity)[-WINDOW:])
            peak, _ = self._peak("fidelity", now, row["step"])
            noise = median([abs(after - before) for before, after in pairwise(self._fidelity)] or [0])
            yield "fidelity", now < peak - FIDELITY_DROP - noise, (
                f"fidelity has collapsed from {peak:.2f} to {now:.2f}: the model is changing the scene. Lower "
                "optimizer.learning_rate, or raise anchor.weight or, where there is one, objective.kl_weight."
            )  # fmt: skip
        if "groups_without_signal" in row:
            self._silent = self._silent + 1 if row["groups_without_signal"] == 1 else 0
            yield "signal", self._silent >= SILENT_STEPS, (
                f"no group has had a signal for {SILENT_STEPS} steps. The tasks are too easy or too hard, or "
                "the reward cannot tell the videos apart."
            )  # fmt: skip
        if "validation/score" in row:
            now = row["validation/score"]
            peak, step = self._peak("validation", now, row["step"])
            yield "validation", now < peak - max(VALIDATION_DROP, math.sqrt(2) * row.get("validation/margin", 0)), (
                f"the validation score has fallen to {now:.3f}, from {peak:.3f} at step {step}. The run's best/ "
                "keeps that model. Lower optimizer.learning_rate; in RL, anchor.weight helps too."
            )  # fmt: skip

    def _peak(self, name: str, value: float, step: int) -> tuple[float, int]:
        self._peaks[name] = max(self._peaks[name], (value, step), key=lambda peak: peak[0])
        return self._peaks[name]
