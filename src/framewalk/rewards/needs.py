"""What a reward or a judge wants of a task, so that one check can run before any model loads."""

from collections import deque
from collections.abc import Collection

from framewalk.data import Task
from framewalk.runtime.errors import FramewalkError

COMPLAINTS = {
    "level": "has no level to verify against. Give it a state",
    "picture": "has no first picture. Give it an image",
    "reference": "has no reference video. Add one",
    "trajectory": "has no trajectory to compare with. Add its x,y file",
}


def needs_of(scorer: object) -> frozenset[str]:
    """The `needs` of a class, an instance or a function. Without the attribute, it needs nothing."""
    needs = getattr(scorer, "needs", ())
    needs = [needs] if isinstance(needs, str) else needs
    if not (isinstance(needs, list | tuple | set | frozenset) and all(need in list(COMPLAINTS) for need in needs)):
        raise FramewalkError(
            f"{name_of(scorer)}.needs is {needs!r:.60}. Make it a class attribute that lists some of "
            f"{', '.join(COMPLAINTS)}."
        )
    return frozenset(needs)


def name_of(scorer: object) -> str:
    return getattr(scorer, "__name__", type(scorer).__name__)


def unmet_needs(needs: Collection[str], task: Task) -> list[str]:
    has = {"level": task.level is not None, "picture": task.image is not None, "reference": bool(task.solutions)}
    has["trajectory"] = task.course is not None
    return [need for need in COMPLAINTS if need in needs and not has[need]]


def check_needs(needs: Collection[str], task: Task, advice: str = ", or choose another reward.name or judge") -> None:
    """A reference or a trajectory is read whole, so that a broken one shows now."""
    if unmet := unmet_needs(needs, task):
        raise FramewalkError(f"{task.key} {COMPLAINTS[unmet[0]]}{advice}.")
    if "trajectory" in needs and task.course:
        task.course.truth(with_lead_in=False)
        if task.course.scale() is None:
            raise FramewalkError(
                f"{task.key} has no lead_in or earlier_image, so nothing tells metres. Add one{advice}."
            )
    if "reference" in needs:
        for reference in task.solutions:
            deque(reference, maxlen=0)
