"""Whether the reward's cheaper decoder leads to the verdicts that the model's own does."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from torch import Tensor

from framewalk.data import Task
from framewalk.evaluation.ceiling import decode_clips, true_clips
from framewalk.evaluation.scorer import Scorer
from framewalk.models.model import Model
from framewalk.models.policy import Condition
from framewalk.runtime import ranks
from framewalk.storage.results import Outcome


class Agreement:
    """Without such a decoder it does nothing, and finds nothing."""

    def __init__(self, model: Model, scorer: Scorer) -> None:
        self._model, self._scorer = model, scorer
        self._pairs: list[tuple[Outcome, Outcome]] = []

    def add(self, clips: Sequence[tuple[Condition, Tensor]], task: Task) -> None:
        """One episode."""
        if self._model.decoder:
            models = self._model, replace(self._model, decoder=None)
            cheap, real = self._scorer([decode_clips(model, clips) for model in models], task)
            self._pairs.append((cheap, real))

    def add_true_videos(self, tasks: Sequence[Task]) -> None:
        """A weak model's videos fail under any decoder. These show whether a solution is still seen."""
        for task in ranks.share([task for task in tasks if self._model.decoder and task.solutions]):
            self.add(true_clips(self._model, task, self._scorer), task)

    def findings(self) -> dict[str, Any]:
        """Two verdicts agree if both are solved or neither is, and likewise exact."""
        if not (pairs := ranks.gather(self._pairs)):
            return {}
        agree = [(a.solved, a.exact) == (b.solved, b.exact) for a, b in pairs if b.solved is not None]
        gaps = [abs(a.reward - b.reward) for a, b in pairs if a.reward is not None and b.reward is not None]
        return {
            "decoder_videos": len(pairs),
            "decoder_agreement": fmean(agree) if agree else None,
            "decoder_reward_gap": fmean(gaps) if gaps else None,
        }
