"""The paper's own reward: VR-Bench's tracker against the ground-truth route. `audit` shows how it is fooled."""

from collections.abc import Sequence

from framewalk.data import Task
from framewalk.rewards.reward import Score
from framewalk.runtime.errors import FramewalkError
from framewalk.verifier.settings import PRESETS
from framewalk.verifier.vrbench import Evaluator, TrackComparison, VrBenchSettings, walking_level
from framewalk.video import Pixels


class TrackerReward:
    """0.3 EM + 0.5 PR + 0.2 MF."""

    needs = ("level", "reference")

    def __init__(self, protocol: VrBenchSettings) -> None:
        self.protocol = protocol

    def __call__(self, videos: Sequence[Pixels], task: Task) -> list[Score]:
        if not task.solutions:
            raise FramewalkError(f"{task.key}: the vrbench reward needs a ground-truth video. Add one.")
        evaluator = Evaluator(walking_level(task.level), task.solutions, self.protocol)
        return [_score(evaluator(video)) for video in videos]


def _score(comparison: TrackComparison) -> Score:
    parts = {"solved": comparison.sr, "exact": comparison.em, "precision": comparison.pr, "fidelity": comparison.mf}
    return Score(sum(weight * parts[part] for part, weight in PRESETS["paper"].items()), parts)
