"""Drawing several videos of a task, and keeping the best."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from framewalk.data import Task, kind_of
from framewalk.evaluation.policy import Job, generate
from framewalk.evaluation.scorer import Scorer, is_scored
from framewalk.evaluation.screening import Merit, Screening
from framewalk.models.model import Model
from framewalk.rewards import RewardConfig
from framewalk.runtime.errors import FramewalkError
from framewalk.video import Pixels


@dataclass(frozen=True)
class Best:
    video: Pixels
    tries: int
    merit: Merit


def scorer_to_choose_by(reward: RewardConfig, tasks: Iterable[Task]) -> Scorer:
    """A task's own measures choose. The reward is loaded only if some task has none."""
    needs_reward = False
    for task in tasks:
        check_can_choose(reward, task)
        needs_reward |= not kind_of(task).has_measures
    return Scorer(reward if needs_reward else reward.as_verifier())


def check_can_choose(reward: RewardConfig, task: Task) -> None:
    if not is_scored(task, reward):
        raise FramewalkError(
            f"--best-of needs a way to choose, and {task.key} has no level. Give it a state, or set reward.name."
        )


def best_videos(
    model: Model, jobs: Sequence[Job], scorer: Scorer, best_of: int, screen: int | None = None
) -> list[Best]:
    """For each job: the first video that is verified as solved, or else the best of `best_of`.

    With `screen`, they are tried in the order of how they look after so many denoising steps.
    """
    if screen:
        videos = generate(model, jobs, screening=Screening(best_of, screen, scorer))
        return [Best(video, best_of, Merit()) for video in videos]
    kept: dict[int, Best] = {}
    for draw in range(best_of):
        unsolved = {number: job for number, job in enumerate(jobs) if not (draw and kept[number].merit.is_solved)}
        videos = generate(model, [(task, (*seed, draw)) for task, seed in unsolved.values()])
        for (number, (task, _)), video in zip(unsolved.items(), videos, strict=True):
            merit = Merit.of(scorer.measure([video], task)[0]) if best_of > 1 else Merit()
            is_better = not draw or merit > kept[number].merit
            kept[number] = Best(video, draw + 1, merit) if is_better else replace(kept[number], tries=draw + 1)
    return [kept[number] for number in range(len(jobs))]
