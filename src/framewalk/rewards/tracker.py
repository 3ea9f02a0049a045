"""The paper's own reward: VR-Bench's tracker against the ground-truth route. `audit` shows how it is fooled."""

from collections.abc import Sequence

from framewalk.data import Task
from framewalk.rewards.reward import Score
from framewalk.runtime.errors import FramewalkError
from framewalk.verifier.settings import PRESETS
from framewalk.verifier.vrbench import Comparison, Evaluator, VrBenchSettings
from framewalk.video import Pixels


class TrackerReward:
    """0.3 EM + 0.5 PR + 0.2 MF."""

    needs = ("level", "reference")

    def __init__(self, protocol: VrBenchSettings) -> None:
        self.protocol = protocol

    def __call__(self, videos: Sequence[Pixels], task: Task) -> list[Score]:
        if task.level is None or not task.solutions:
            raise FramewalkError(f"{task.key}: the vrbench reward needs a state and a ground-truth video. Add them.")
        return [_score(comparison) for comparison in map(Evaluator(task.level, task.solutions, self.protocol), videos)]


def _score(comparison: Comparison) -> Score:
    parts = {"solved": comparison.sr, "exact": comparison.em, "precision": comparison.pr, "fidelity": comparison.mf}
    return Score(sum(weight * parts[part] for part, weight in PRESETS["paper"].items()), parts)
