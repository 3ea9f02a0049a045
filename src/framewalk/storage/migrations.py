"""What an earlier release stored, in today's form. It is converted as it is opened, and not rewritten."""

from collections import defaultdict
from contextlib import suppress
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from framewalk.runtime.errors import FramewalkError
from framewalk.settings.overrides import apply_overrides, merge, parse_yaml
from framewalk.settings.secrets import hide
from framewalk.storage.files import read_json, read_text
from framewalk.storage.runs import Run

RECIPE_VERSION = 2
CARD_VERSION = 2
RESULTS_VERSION = 2

Keys = dict[str, Any]

_FIRST_WEIGHTS = {"solved": 0.5, "exact": 0.15, "precision": 0.25, "fidelity": 0.1}
_DEFAULT_WEIGHTS = {1: _FIRST_WEIGHTS, 2: {"solved": 0.2, "exact": 0.2, "quality": 0.15, "attempt": 0.45}}
"""By the verifier's version."""
_STRETCH = 10**8
_FIRST_READING = {"hold_out_by": "name", "words": {}, "extra_files": True}
_CHANGED_DEFAULTS: tuple[str, ...] = ("reward.weights", "reward.options.tracker", "update.min_spread", "data.fit")
_CHANGED_DEFAULTS += "reward.name", *(f"data.{key}" for key in _FIRST_READING)


def recipe(keys: Keys, verifier: int | None = None) -> Keys:
    """Given the `verifier` that its run began under, default weights are that version's. Else they are today's."""
    if keys.get("version") != 1:
        return keys
    keys = keys | {"version": RECIPE_VERSION}
    if isinstance(reward := keys.get("reward"), dict) and isinstance(reward.get("weights"), dict):
        trained_under = verifier if reward.get("name", "puzzle") == "puzzle" else None
        keys["reward"] = reward | {"weights": _weights(reward["weights"], trained_under)}
    if isinstance(schedule := keys.get("reward_schedule"), dict):
        keys["reward_schedule"] = {step: _with_quality(weights) for step, weights in schedule.items()}
    return keys


def recipe_of(run: Run) -> Keys:
    """The keys in the run's recipe.yaml, or none if it has no such file."""
    if not run.recipe_file.is_file():
        return {}
    stored = parse_yaml(read_text(run.recipe_file), run.recipe_file)
    if not isinstance(stored, dict):
        return {}
    return recipe(_with_its_defaults(stored), verifier_of(run) if run.info_file.is_file() else None)


def verifier_of(run: Run) -> int:
    """The version of the verifier under which a training run began. The first did not record itself."""
    return int(run.info().get("verifier", 1))


def scored_by(record: Path) -> Keys:
    """An evaluation's record of its verifier and plug-ins. The first release kept none."""
    return read_json(record) if record.is_file() else {"version": 1}


def card(keys: Keys, run: Run) -> Keys:
    """In version 1, a model's reward and memory were only in the recipe of the `run` that it may lie in."""
    if keys["version"] != 1:
        return keys
    of_run = {key: value for key, value in recipe_of(run).items() if key in ("reward", "memory")}
    return _with_its_defaults(keys) | of_run | {"version": CARD_VERSION}


def identity(stored: Keys, today: Keys) -> Keys:
    """What an `eval` or a `sample` was begun with. What version 1 did not record, or scored otherwise, may be any."""
    stored = merge({"model": {"carries_latents": False}}, stored)
    if stored.get("version") != 1:
        return stored
    left_out: Keys = {"data": {"chain": 1}, "demonstrations": {"routes": "solved"}}
    left_out |= {"model": {"repeats": 1}} if "repeats" in today["model"] else {}
    left_out |= {key: today[key] for key in ("version", "contents", "reward") if key in today}
    kept = {key: value for key, value in _with_its_defaults(stored).items() if key not in ("version", "reward")}
    # How the files were read shows in the tasks themselves, which the identity has too.
    kept["data"] = kept["data"] | {key: today["data"][key] for key in _FIRST_READING}
    return merge(left_out, kept)


def checkpoint(values: Keys, digests: list[str]) -> Keys:
    """The first release recorded no `digests` of the data, and its RL drew generated tasks from the stream's start."""
    values = {"digests": digests} | values
    if values["data"] == "generated" and "curriculum" in values:
        stages = enumerate(values["curriculum"], 1)
        values["curriculum"] = [stage | {"drawn": max(stage["drawn"], number * _STRETCH)} for number, stage in stages]
    return values


def best(record: Keys, reward: str) -> Keys:
    """The first release did not name what chose best/. It was the reward, unless that was one of these."""
    return {"measure": "exact" if reward in ("puzzle", "vrbench", "last-frame") else "reward"} | record


def generated(record: Keys) -> Keys:
    """The settings of generated levels. A `chain` of 1 was left out."""
    return {"chain": 1} | record


def results(keys: Keys, folder: Path) -> Keys:
    """Version 1 stored secrets. Its `score` listed no missing sample, nor under VR-Bench's protocol any level."""
    if keys["version"] != 1:
        return keys
    with suppress(AttributeError, LookupError, TypeError):  # what is damaged is named when it is validated
        keys = keys | {"version": RESULTS_VERSION, "settings": hide(_with_its_tracker(keys["settings"]))}
        outcomes = keys["outcomes"]
        if "protocol" in keys["settings"]:
            compared = [own for own in outcomes if not own["description"].startswith("No ground-truth video is named")]
            benchmark = _vrbench_summaries(outcomes, folder)
            keys |= {"outcomes": compared or outcomes, "benchmark": benchmark, "lists_missing": False}
        elif keys.get("groups"):
            keys["outcomes"] = _with_missing_samples(outcomes)
    return keys


def _vrbench_summaries(outcomes: list[Keys], folder: Path) -> Keys:
    """They were only in VR-Bench's files, whose folders begin with the first part in which the levels differ."""
    places = sorted({(o["level"].partition("/")[0], o["game"], o["skin"], o["difficulty"]) for o in outcomes})
    splits, *homes, _ = (len(set(names)) > 1 for names in zip(*places, strict=True))
    summaries = {}
    for name in ("/".join(filter(None, place[0 if splits else 1 if any(homes) else 3 :])) for place in places):
        with suppress(FramewalkError):
            summaries[name] = read_json(folder / name / "evaluation_results.json", 2**29)["summary"]
    return summaries


def _with_missing_samples(outcomes: list[Keys]) -> list[Keys]:
    levels = defaultdict(list)
    for outcome in outcomes:
        levels[outcome["level"]].append(outcome)
    most = max(map(len, levels.values()), default=0)
    for own in levels.values():
        absent = {key: own[0][key] for key in own[0].keys() & {"level", "level_digest", "game", "skin", "difficulty"}}
        absent |= {"status": "missing", "description": f"It has fewer videos than the {most} that other levels have."}
        own += [absent | {"sample": sample} for sample in range(len(own), most)]
    return [outcome for own in levels.values() for outcome in own]


def _with_its_defaults(keys: Keys) -> Keys:
    """In version 1, files were read as `_FIRST_READING` says, clips were stretched, and the tracker was ncc."""
    if keys.get("version") != 1:
        return keys
    match keys:
        case {"data": {"path": str()} as data}:
            keys = merge(keys, {"data": _FIRST_READING | {"fit": data.get("fit") or "stretch"}})
    return _with_its_tracker(keys)


def _with_its_tracker(keys: Keys) -> Keys:
    match keys:
        case {"reward": {"name": "vrbench", "options": dict(options)}}:
            keys = merge(keys, {"reward": {"options": {"tracker": "ncc"} | options}})
    return keys


def changed_defaults(stored: Keys, verifier: int) -> Keys:
    """A run's own values where the defaults have changed since it began, so that its command still resumes it."""
    found: Keys = {}
    for key in _CHANGED_DEFAULTS if verifier in _DEFAULT_WEIGHTS else ():
        with suppress(KeyError, TypeError):
            found[key] = reduce(getitem, key.split("."), stored)
    return apply_overrides({}, found)


def _weights(stored: Keys, verifier: int | None) -> Keys:
    """In version 1, the preset `v1` was there, and any weight that was set made `default` stand for it."""
    own = {part: weight for part, weight in stored.items() if weight is not None}
    preset = str(own.pop("preset", "default")).lower()
    if preset not in ("default", "v1"):
        return stored
    others = _FIRST_WEIGHTS if own or preset == "v1" else _DEFAULT_WEIGHTS.get(verifier or 0)
    return {} if others is None else {"efficiency": 0, "quality": 0, "attempt": 0} | others | own


def _with_quality(weights: Any) -> Any:
    if not isinstance(weights, dict):
        return weights
    return {"quality" if part == "polish" else part: weight for part, weight in weights.items()}
