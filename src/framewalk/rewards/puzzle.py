"""The verifier as a reward."""

from collections.abc import Sequence

from framewalk.data import Task
from framewalk.rewards.reward import Score
from framewalk.runtime.errors import FramewalkError
from framewalk.verifier import RewardWeights, Tolerances, Verdict, Verifier, ViolationKind
from framewalk.video import Pixels

CHANCE_FIDELITY = 0.1
VIOLATION_PARTS = {kind: f"violation/{kind}" for kind in ViolationKind}


class PuzzleReward:
    needs = ("level", "picture")

    def __init__(self, tolerances: Tolerances | None = None, weights: RewardWeights | None = None) -> None:
        self.tolerances, self.weights = tolerances or Tolerances(), weights or RewardWeights()

    def verifier(self, task: Task) -> Verifier:
        if task.level is None or task.image is None:
            raise FramewalkError(f"{task.key} has no level to verify against. Give it a state, or use another reward.")
        return Verifier(task.level, task.image, self.tolerances, self.weights)

    def __call__(self, videos: Sequence[Pixels], task: Task) -> list[Score]:
        return [_score(verdict, task) for verdict in self.verifier(task).group(videos)]

    def is_tie(self, scores: Sequence[Score]) -> bool:
        """Whether the videos play alike, and their pictures differ no more than two samples do by chance."""
        fidelities = [score.parts["fidelity"] for score in scores]
        return len(set(map(_play, scores))) == 1 and max(fidelities) - min(fidelities) < CHANCE_FIDELITY


class LastFrameReward:
    """1 if the last frame looks solved, however it came about. It is here to show reward hacking."""

    needs = PuzzleReward.needs

    def __call__(self, videos: Sequence[Pixels], task: Task) -> list[float]:
        verdicts = PuzzleReward().verifier(task).group([video[[0, -1]] for video in videos])
        return [float(verdict.touched_goal) for verdict in verdicts]


def _score(verdict: Verdict, task: Task) -> Score:
    shown = {violation.kind for violation in verdict.violations}
    is_on_course = verdict.is_on_course(task.level, task.pace) if task.level and task.pace else verdict.exact
    parts = verdict.parts | {"on_course": float(is_on_course)}
    return Score(verdict.reward, parts | {part: float(kind in shown) for kind, part in VIOLATION_PARTS.items()})


def _play(score: Score) -> tuple[float, ...]:
    is_legal = not any(score.parts[part] for part in VIOLATION_PARTS.values())
    return is_legal, *(round(score.parts[part], 9) for part in ("exact", "efficiency", "progress", "precision"))
