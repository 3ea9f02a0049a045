"""Setting models' results side by side, level by level."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean

from framewalk.evaluation.statistics import by_level, grouped, interval_of, paired_gain
from framewalk.runtime.errors import FramewalkError, suggest
from framewalk.storage.comparison import Comparison, Contest, Estimate, Row, Table
from framewalk.storage.results import METRICS, Outcome, Results

FIELDS = ("game", "difficulty", "skin")
BY_DEFAULT = ("game", "difficulty", "game/difficulty", "game/skin")
SETTINGS = {
    "verifier": "the verifier or its settings",
    "protocol": "the protocol or its settings",
    "reward": "the reward",
}


def compare(
    names: Sequence[str], models: Sequence[Results], folders: Sequence[Path], metrics: Sequence[str], by: Sequence[str]
) -> Comparison:
    """Differences are from the first model. With no `metrics` or `by`, those that suit the results are taken."""
    outcomes, changed = _on_common_keys(models)
    titles = _titles(models)
    chosen = [_choose(metric, titles) for metric in metrics] or _default_metrics(models[0], titles)
    groupings = [_fields(grouping) for grouping in by or BY_DEFAULT]
    tables = [
        Table(
            metric=metric,
            title=titles[metric],
            is_percent=metric in METRICS,
            is_lower_better=metric == "step_deviation",
            rows=list(_rows(outcomes, metric, groupings, is_asked=bool(by))),
        )
        for metric in chosen
    ]
    return Comparison(
        models=list(names),
        protocol=" and ".join(dict.fromkeys(model.protocol for model in models)),
        warnings=list(_warnings(names, models, outcomes, changed)),
        tables=tables,
        contests=_contests(outcomes, chosen[0]),
        folders=list(folders),
    )


def _on_common_keys(models: Sequence[Results]) -> tuple[list[list[Outcome]], int]:
    """Each model's outcomes, under keys that are equal only for the same level; and how many names hide another."""
    keys = [
        {o.level: "/".join(filter(None, (o.game, o.skin, o.level.rpartition("/")[2]))) for o in m.outcomes}
        for m in models
    ]
    if not all(outcome.game for model in models for outcome in model.outcomes):
        keys = [{level: level.rpartition("/")[2] for level in own} for own in keys]
    if any(len(set(own.values())) < len(own) for own in keys):
        keys = [{level: level for level in own} for own in keys]
    digests: dict[str, list[str]] = defaultdict(list)
    renamed: list[list[Outcome]] = []
    for model, own in zip(models, keys, strict=True):
        renamed.append([])
        for outcome in model.outcomes:
            known = digests[key := own[outcome.level]]
            if outcome.level_digest and outcome.level_digest not in known:
                known.append(outcome.level_digest)
            version = known.index(outcome.level_digest) if outcome.level_digest else 0
            renamed[-1].append(outcome.model_copy(update={"level": f"{key} ({version + 1})" if version else key}))
    return renamed, sum(len(known) > 1 for known in digests.values())


def _titles(models: Sequence[Results]) -> dict[str, str]:
    """Of the metrics that some model has."""
    titles = models[0].titles if len({model.protocol for model in models}) == 1 else METRICS
    titles = titles | {"reward": "Reward"} | {name: name for model in models for name in model.summary.measures}
    return {name: title for name, title in titles.items() if any(m.summary.mean(name) is not None for m in models)}


def _choose(metric: str, titles: dict[str, str]) -> str:
    for name, title in titles.items():
        if metric.lower().replace("-", "_") in (name.lower(), title.lower()):
            return name
    raise FramewalkError(f"These results have no metric '{metric}'. {suggest(metric, titles)}")


def _default_metrics(first: Results, titles: dict[str, str]) -> list[str]:
    if not titles:
        raise FramewalkError("These results hold no scores. Score the videos with levels, or with a reward.")
    if first.protocol == "vrbench":
        return [name for name in titles if name in first.titles]
    wanted = [*["reward"] * first.is_by_reward, *first.summary.measures, "exact", "solved"]
    return [name for name in wanted if name in titles] or list(titles)[:1]


def _fields(grouping: str) -> tuple[str, ...]:
    fields = tuple(grouping.lower().replace(",", "/").split("/"))
    for field in fields:
        if field not in (*FIELDS, "all"):
            raise FramewalkError(f"Cannot group by '{field}'. {suggest(field, [*FIELDS, 'game/difficulty', 'all'])}")
    return tuple(field for field in fields if field != "all")


def _rows(
    outcomes: Sequence[Sequence[Outcome]], metric: str, groupings: Sequence[Sequence[str]], is_asked: bool
) -> Iterator[Row]:
    shown: list[set[frozenset[str]]] = []
    for fields in [*filter(None, groupings), ()]:
        groups = grouped([outcome for own in outcomes for outcome in own], fields)
        parts = {frozenset(outcome.level for outcome in members) for members in groups.values()}
        if fields and not is_asked and (len(parts) == 1 or parts in shown):  # it would repeat other rows
            continue
        shown.append(parts)
        of_models = [grouped(own, fields) for own in outcomes]
        for name in groups:
            first, *others = members = [own.get(name, []) for own in of_models]
            scores = [_score(own, metric) for own in members]
            differences = [_difference(own, first, metric) for own in others]
            yield Row(by="/".join(fields) or "all", group=name or "all", scores=scores, differences=differences)


def _score(outcomes: Sequence[Outcome], metric: str) -> Estimate | None:
    if not (levels := [fmean(values) for values in by_level(outcomes, metric).values()]):
        return None
    low, high = interval_of(metric, levels)
    return Estimate(mean=fmean(levels), low=low, high=high, levels=len(levels))


def _difference(ours: Sequence[Outcome], theirs: Sequence[Outcome], metric: str) -> Estimate | None:
    if (gain := paired_gain(ours, theirs, metric)) is None:
        return None
    paired = by_level(ours, metric).keys() & by_level(theirs, metric).keys()
    return Estimate(mean=gain[0], low=gain[1], high=gain[2], levels=len(paired))


def _warnings(
    names: Sequence[str], models: Sequence[Results], outcomes: Sequence[Sequence[Outcome]], changed: int
) -> Iterator[str]:
    for key, what in SETTINGS.items():
        own = [json.dumps(model.scored_by(key), sort_keys=True) for model in models]
        if others := [name for name, value in zip(names, own, strict=True) if value != own[0]]:
            yield f"{', '.join(others)} and {names[0]} differ in {what}, so their scores are not comparable."
    levels = [{outcome.level for outcome in own} for own in outcomes]
    if any(own != levels[0] for own in levels):
        counts = ", ".join(f"{name} has {len(own)}" for name, own in zip(names, levels, strict=True))
        yield (
            f"The levels differ: {counts}, and {len(set.intersection(*levels))} are common to all. Each score is over "
            "a model's own levels, and each difference over those that both have."
        )
    if changed:
        yield f"{changed} names stand for different levels in different results. Those are not paired."
    for name, model in zip(names, models, strict=True):
        if failed := model.summary.missing + model.summary.unreadable:
            fate = "left out" if model.protocol == "vrbench" else "counted as failed"
            yield f"{name} has {failed} missing or unreadable videos, which are {fate}."


def _contests(outcomes: Sequence[Sequence[Outcome]], metric: str) -> list[Contest]:
    """Those on which the models' verdicts differ come first, and among them the widest gaps."""
    firsts = [{outcome.level: outcome for outcome in reversed(own)} for own in outcomes]
    contests = []
    for level in dict.fromkeys(outcome.level for own in outcomes for outcome in own):
        entered = [own[level] for own in firsts if level in own]
        values = [value for outcome in entered if (value := outcome.value(metric)) is not None] or [0]
        gap = max(values) - min(values)
        is_disputed = gap > 0 if entered[0].solved is None else len({(o.solved, o.exact) for o in entered}) > 1
        shown = [own.get(level) for own in firsts]
        contests.append(Contest(level=level, outcomes=shown, disagreement=gap, is_disputed=is_disputed))
    return sorted(contests, key=lambda contest: (not contest.is_disputed, -contest.disagreement))
