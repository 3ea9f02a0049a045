"""Whether the reward's cheaper decoder leads to the verdicts that the model's own does."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from torch import Tensor

from framewalk.data import Task
from framewalk.evaluation.scorer import Scorer
from framewalk.models.model import Model
from framewalk.models.policy import Condition
from framewalk.runtime import ranks
from framewalk.storage.results import Outcome
from framewalk.video import retime


class Agreement:
    """Without such a decoder it does nothing, and finds nothing."""

    def __init__(self, model: Model, scorer: Scorer) -> None:
        self._model, self._scorer = model, scorer
        self._pairs: list[tuple[Outcome, Outcome]] = []

    def add(self, latents: Tensor, condition: Condition, task: Task) -> None:
        if self._model.decoder:
            models = self._model, replace(self._model, decoder=None)
            cheap, real = (self._scorer(list(model.decode(latents, condition)), task) for model in models)
            self._pairs += zip(cheap, real, strict=True)

    def add_true_videos(self, tasks: Sequence[Task]) -> None:
        """A weak model's videos fail under any decoder. These show whether a solution is still seen."""
        for task in ranks.share([task for task in tasks if self._model.decoder and task.solutions]):
            truth = retime(task.solutions[0], *self._model.card.data.video_size)
            condition = self._model.condition([task])
            self.add(self._model.encode(truth[None], condition), condition, task)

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
