"""Setting models' results side by side, level by level."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from framewalk.runtime.errors import FramewalkError, suggest
from framewalk.scoring.results.derived import ANY_CAUSE, FAILURES, best_of_k, count_failures, failing_by, parse_best_of
from framewalk.scoring.results.failures import as_failures, missing, worst_reward
from framewalk.scoring.results.statistics import Scale, by_level, grouped, interval_of, paired_gain
from framewalk.storage.comparison import Comparison, Contest, Estimate, MetricTable, Row
from framewalk.storage.results import METRICS, Outcome, Results
from framewalk.verifier.vrbench import VrBenchSettings

FIELDS = ("game", "difficulty", "skin")
BY_DEFAULT = ("game", "difficulty", "game/difficulty", "game/skin")
SETTINGS = {
    "verifier": "the verifier or its settings",
    "protocol": "the protocol or its settings",
    "reward": "the reward",
}
LOWER_IS_BETTER = ("step_deviation", FAILURES)
UNSTATED = {"name": "vrbench"}


@dataclass(frozen=True)
class _Measure:
    """A metric, as these models have it."""

    name: str
    scale: Scale
    is_like_first: list[bool]
    """For each model, whether it was measured as the first was."""
    is_alike: bool
    """Whether all were measured alike."""
    has_known_worst: bool
    """A reward that goes under 0 has none, so what a failure gets may be too much."""

    @classmethod
    def of(cls, metric: str, models: Sequence[Results], outcomes: Sequence[Sequence[Outcome]]) -> "_Measure":
        everyone = list(itertools.chain(*outcomes))
        return cls(
            metric,
            Scale.of(metric, everyone),
            [not _differences(models[0], model, metric) for model in models],
            not any(_differences(*pair, metric) for pair in itertools.combinations(models, 2)),
            metric != "reward" or worst_reward(everyone) == 0,
        )


def compare(
    names: Sequence[str], models: Sequence[Results], folders: Sequence[Path], metrics: Sequence[str], by: Sequence[str]
) -> Comparison:
    """Differences are from the first model. With no `metrics` or `by`, those that suit the results are taken."""
    outcomes, changed = _on_common_keys(models)
    outcomes = _with_failures(models, outcomes)
    titles = _titles(models)
    chosen = [_choose(metric, titles, models) for metric in metrics] or _default_metrics(models[0], titles)
    groupings = [_fields(grouping) for grouping in by or BY_DEFAULT]

    def table(metric: str) -> MetricTable:
        if metric == FAILURES:
            return _failures(models, outcomes, groupings if by else [])
        is_best_of = bool(parse_best_of(metric))
        own = [best_of_k(*pair, metric) for pair in zip(names, outcomes, strict=True)] if is_best_of else outcomes
        measure = _Measure.of(metric, models, own)
        measure = replace(measure, scale=Scale(is_rate=True)) if is_best_of else measure
        return MetricTable(
            metric=metric,
            title=titles.get(metric, metric),
            is_percent=metric in METRICS or is_best_of,
            is_lower_better=metric in LOWER_IS_BETTER,
            rows=list(_rows(own, measure, groupings, is_asked=bool(by))),
        )

    named, strict = dict(zip(names, outcomes, strict=True)), [m.protocol == "strict" for m in models]
    return Comparison(
        models=list(names),
        protocol=" and ".join(dict.fromkeys(model.protocol for model in models)),
        warnings=list(_warnings(names, models, outcomes, changed, chosen)),
        tables=list(map(table, chosen)),
        failures={name: count_failures(own) for name, own in named.items()} if all(strict) else {},
        videos={name: len(own) for name, own in named.items()},
        overruled={name: count for name, own in named.items() if (count := sum(bool(o.overruled) for o in own))},
        contests=_contests(outcomes, chosen[0] if chosen[0] in titles else "solved"),
        folders=list(folders),
    )


def _failures(
    models: Sequence[Results], outcomes: Sequence[Sequence[Outcome]], groupings: Sequence[Sequence[str]]
) -> MetricTable:
    """A row for each cause. Few failures of one cause are no merit, so only the row of all has a best."""
    rows = []
    for cause in (*count_failures(list(itertools.chain(*outcomes))), ANY_CAUSE):
        own = [failing_by(of_model, cause) for of_model in outcomes]
        for row in _rows(own, _Measure.of(FAILURES, models, own), groupings, is_asked=True):
            where = "cause" if row.by == "all" else row.group
            is_best = [is_so and cause == ANY_CAUSE for is_so in row.is_best]
            group = cause if row.by == "all" else f"{row.group}: {cause}"
            rows.append(row.model_copy(update={"by": where, "group": group, "is_best": is_best}))
    return MetricTable(metric=FAILURES, title="First failures", is_percent=True, is_lower_better=True, rows=rows)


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


def _with_failures(models: Sequence[Results], outcomes: Sequence[list[Outcome]]) -> list[list[Outcome]]:
    """Results that do not list their missing videos are taken to miss the levels that others have in their folders."""
    levels = {outcome.level: outcome for own in outcomes for outcome in own}
    counted = []
    for model, own in zip(models, outcomes, strict=True):
        had = {outcome.level for outcome in own}
        folders = set() if model.lists_missing else {level.rpartition("/")[0] for level in had}
        absent = [
            missing(key, **o.place) for key, o in levels.items() if key not in had and key.rpartition("/")[0] in folders
        ]
        rivals = (
            theirs for other, theirs in zip(models, outcomes, strict=True) if not _differences(model, other, "reward")
        )
        counted.append(as_failures(own + absent, itertools.chain(*rivals)))
    return counted


def _yardstick(model: Results, metric: str) -> dict[str, Any]:
    """The settings that decide a metric. The verifier's weights decide only its reward."""
    if metric == "reward" and (reward := model.scored_by("reward")):
        defaults = VrBenchSettings().model_dump() if reward.get("name") == "vrbench" else {}
        return {"reward": {"name": reward.get("name"), "options": defaults | reward.get("options", {})}}
    if model.protocol == "vrbench":
        return {"protocol": model.scored_by("protocol")}
    verifier = model.scored_by("verifier") or {}
    return {"verifier": {key: value for key, value in verifier.items() if key != "weights" or metric == "reward"}}


def _differences(one: Results, other: Results, metric: str) -> list[str]:
    """The settings by which two results measure a metric differently. VR-Bench's own files do not say theirs."""
    ours, theirs = _yardstick(one, metric), _yardstick(other, metric)
    if ours.keys() != theirs.keys():
        return sorted({*ours, *theirs} - {"verifier"})
    return [key for key in ours if ours[key] != theirs[key] and UNSTATED not in (ours[key], theirs[key])]


def _titles(models: Sequence[Results]) -> dict[str, str]:
    """Of the metrics that some model has."""
    titles = models[0].titles if len({model.protocol for model in models}) == 1 else METRICS
    titles = titles | {"reward": "Reward"} | {name: name for model in models for name in model.summary.measures}
    return {name: title for name, title in titles.items() if any(m.summary.mean(name) is not None for m in models)}


def _choose(metric: str, titles: dict[str, str], models: Sequence[Results]) -> str:
    if metric.lower() == FAILURES and any(model.protocol != "strict" for model in models):
        raise FramewalkError("VR-Bench's protocol does not say why a video fails. Score without --protocol vrbench.")
    if "solved" in titles and (metric.lower() == FAILURES or parse_best_of(metric)):
        return metric.lower()
    for name, title in titles.items():
        if metric.lower().replace("-", "_") in (name.lower(), title.lower()):
            return name
    derived = [FAILURES, "pass@4", "exact@4"] if "solved" in titles else []
    raise FramewalkError(f"These results have no metric '{metric}'. {suggest(metric, [*titles, *derived])}")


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
    outcomes: Sequence[Sequence[Outcome]], measure: _Measure, groupings: Sequence[Sequence[str]], is_asked: bool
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
            yield _row("/".join(fields) or "all", name or "all", [own.get(name, []) for own in of_models], measure)


def _row(by: str, group: str, members: Sequence[Sequence[Outcome]], measure: _Measure) -> Row:
    """A score is the best only among those of the same levels, measured in the same way."""
    scores = [_score(own, measure) for own in members]
    differences = [
        _difference(own, members[0], measure) if is_alike else None
        for own, is_alike in zip(members[1:], measure.is_like_first[1:], strict=True)
    ]
    has_same_levels = len({frozenset(levels) for own in members if (levels := by_level(own, measure.name))}) < 2
    means = {score.mean for score in scores if score}
    is_ranked = measure.is_alike and has_same_levels and len(means) > 1
    top = (min if measure.name in LOWER_IS_BETTER else max)(means) if is_ranked else None
    is_best = [
        bool(score and score.mean == top and (measure.has_known_worst or all(o.status == "scored" for o in own)))
        for score, own in zip(scores, members, strict=True)
    ]
    return Row(
        by=by, group=group, scores=scores, differences=differences, is_best=is_best, has_same_levels=has_same_levels
    )


def _score(outcomes: Sequence[Outcome], measure: _Measure) -> Estimate | None:
    if not (levels := [fmean(values) for values in by_level(outcomes, measure.name).values()]):
        return None
    low, high = interval_of(levels, measure.scale)
    return Estimate(mean=fmean(levels), low=low, high=high, levels=len(levels))


def _difference(ours: Sequence[Outcome], theirs: Sequence[Outcome], measure: _Measure) -> Estimate | None:
    if (gain := paired_gain(ours, theirs, measure.name, measure.scale)) is None:
        return None
    paired = by_level(ours, measure.name).keys() & by_level(theirs, measure.name).keys()
    return Estimate(mean=gain[0], low=gain[1], high=gain[2], levels=len(paired))


def _warnings(
    names: Sequence[str],
    models: Sequence[Results],
    outcomes: Sequence[Sequence[Outcome]],
    changed: int,
    metrics: Sequence[str],
) -> Iterator[str]:
    unlike = [{key for metric in metrics for key in _differences(models[0], model, metric)} for model in models]
    for key, what in SETTINGS.items():
        if others := [name for name, keys in zip(names, unlike, strict=True) if key in keys]:
            yield f"{', '.join(others)} and {names[0]} differ in {what}, so they are neither ranked nor subtracted."
    levels = [{outcome.level for outcome in own} for own in outcomes]
    if any(own != levels[0] for own in levels):
        counts = ", ".join(f"{name} has {len(own)}" for name, own in zip(names, levels, strict=True))
        yield (
            f"The levels differ: {counts}, and {len(set.intersection(*levels))} are common to all. Scores over "
            "different levels are not ranked, and each difference is over those that both have."
        )
    if changed:
        yield f"{changed} names stand for different levels in different results. Those are not paired."
    for name, model, own in zip(names, models, outcomes, strict=True):
        if failed := sum(outcome.status != "scored" for outcome in own):
            yield f"{name} has {failed} missing or unreadable videos, which are counted as failed."
        if overruled := sum(bool(outcome.overruled) for outcome in own):
            yield f"A person has overruled {overruled} of the verdicts of {name}."
        if not model.lists_missing:
            unknown = "its missing videos" + " or its tracker" * (model.scored_by("protocol") == UNSTATED)
            yield f"{name} does not record {unknown}. It is taken to miss the levels that only others have."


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
