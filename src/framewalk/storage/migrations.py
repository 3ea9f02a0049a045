"""What an earlier release stored, in today's form. It is converted as it is opened, and not rewritten."""

from typing import Any

from framewalk.settings.overrides import merge

RECIPE_VERSION = 2

Keys = dict[str, Any]

_FIRST_WEIGHTS = {"solved": 0.5, "exact": 0.15, "precision": 0.25, "fidelity": 0.1}
_DEFAULT_WEIGHTS = {1: _FIRST_WEIGHTS, 2: {"solved": 0.2, "exact": 0.2, "quality": 0.15, "attempt": 0.45}}
"""By the verifier's version."""
_CHANGED_DEFAULTS = (("reward", "weights"), ("update", "min_spread"))


def recipe(keys: Keys, verifier: int | None = None) -> Keys:
    """Given the `verifier` that its run began under, default weights are that version's. Else they are today's."""
    if keys.get("version") != 1:
        return keys
    keys = keys | {"version": RECIPE_VERSION}
    if isinstance(reward := keys.get("reward"), dict) and isinstance(reward.get("weights"), dict):
        keys["reward"] = reward | {"weights": _weights(reward["weights"], verifier)}
    if isinstance(schedule := keys.get("reward_schedule"), dict):
        keys["reward_schedule"] = {step: _with_quality(weights) for step, weights in schedule.items()}
    return keys


def changed_defaults(stored: Keys, verifier: int) -> Keys:
    """A run's own values where the defaults have changed since it began, so that its command still resumes it."""
    found: Keys = {}
    for section, key in _CHANGED_DEFAULTS if verifier in _DEFAULT_WEIGHTS else ():
        if key in stored.get(section, {}):
            found = merge(found, {section: {key: stored[section][key]}})
    return found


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
