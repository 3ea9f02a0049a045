"""`framewalk.evaluate`, of a loaded model or of a function. Only the first needs torch."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from framewalk.data import Task
from framewalk.evaluation import MAX_BEST_OF
from framewalk.hosted.calling import CALLS_AT_ONCE, MAX_CALLS_AT_ONCE, FunctionModel
from framewalk.hosted.commands import evaluate_function, items_of
from framewalk.rewards import Reward, RewardConfig
from framewalk.runtime import MAX_SEED
from framewalk.runtime.errors import FramewalkError, training_libraries
from framewalk.settings.config import check_number
from framewalk.storage.files import PathLike
from framewalk.storage.results import Results

if TYPE_CHECKING:
    from framewalk.evaluation.video_model import VideoModel


def evaluate(
    model: "VideoModel | Callable[[Task, int], Any]",
    tasks: Iterable[Task] | None = None,
    *,
    split: str = "eval",
    levels: int = 400,
    best_of: int | Iterable[int] = 1,
    screen: int | None = None,
    seed: int = 0,
    reward: Reward | None = None,
    out: PathLike | None = None,
    calls: int = CALLS_AT_ONCE,
) -> Results:
    """Sample a model that `load_model` gave, and score its videos.

    Without `tasks`, it takes at most `levels` from that `split` of the model's own data. `best_of` is one K or
    several; with `screen`, the K are scored after that many denoising steps, and the promising are finished first.
    `reward` is a function that takes the place of the run's own. `out` is a folder for the results, some
    videos and a page; the same call continues it, unless it has a `reward`, which may have changed. A pretrained
    model's videos are costly, so on its own data it gets such a folder in runs/ even without `out`.

    The model may also be a function `(task, seed)` that returns frames, or a video file's bytes or path. It needs
    `tasks`, and so many `calls` run at once. Its videos are always kept, and none is asked for twice.
    """
    seed, draws = check_number("seed", seed, 0, MAX_SEED), _checked_draws(best_of)
    if callable(model):
        if tasks is None or screen:
            raise FramewalkError("A function has no tasks or denoising steps of its own. Pass tasks, and no screen.")
        items, calls = (
            items_of(tasks if isinstance(tasks, Iterable) else [tasks]),
            check_number("calls", calls, 1, MAX_CALLS_AT_ONCE),
        )
        scoring = RewardConfig() if reward is None else RewardConfig().with_function(reward)
        return evaluate_function(
            FunctionModel.of(model), items, scoring, draws, seed, Path(out) if out else None, calls
        )
    with training_libraries():
        from framewalk.evaluation.evaluate import evaluate_model
        from framewalk.evaluation.video_model import VideoModel
    if not isinstance(model, VideoModel):
        raise FramewalkError(
            f"{model!r:.60} is not a loaded model. Pass what framewalk.load_model returns, or a function."
        )
    return evaluate_model(
        model, tasks, split=split, levels=levels, draws=draws, screen=screen, seed=seed, reward=reward, out=out
    )


def _checked_draws(best_of: int | Iterable[int]) -> list[int]:
    given = list(best_of) if isinstance(best_of, Iterable) else [best_of]
    return sorted({check_number("best_of", k, 1, MAX_BEST_OF) for k in given or [1]})
