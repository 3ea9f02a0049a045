"""Trying a judge on staged videos whose order is known."""

import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from framewalk.audit import orders, walks
from framewalk.audit.labelled import RIGHT, Labelled
from framewalk.audit.levels import prepare, stage_video
from framewalk.audit.ranking import AnySource
from framewalk.data import Task
from framewalk.preferences import METHODS, WalkSettings, advantages
from framewalk.preferences.diagnostics import diagnose
from framewalk.preferences.matrix import Array, standardise
from framewalk.preferences.ring import complete, first_place_liking, ring_questions
from framewalk.rewards.judges import Judge, JudgeConfig, UnusableAnswerError, build_judge, judge_needs
from framewalk.rewards.judges.judge import ask_pairs, ask_ratings
from framewalk.rewards.needs import check_needs
from framewalk.rewards.puzzle import PuzzleReward
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.progress import progress
from framewalk.scoring.results.statistics import mean_interval
from framewalk.settings.config import Config
from framewalk.storage.files import write_json
from framewalk.storage.runs import claim
from framewalk.video import Pixels

VERSION = 1
CLEARLY_BETTER = 0.05
"""In the truth, which runs from 0 to 1. Closer pairs have no right answer."""
AS_GOOD = 0.02
"""In correlation: what fewer questions may lose."""
REACHES = (1, 2, 3, 5)
RINGS = 8
"""Shuffles that each reach is tried on. They cost no questions."""
ALWAYS = ("clean", "static", "half_way", "nearly_there")


@dataclass(frozen=True)
class Group:
    kinds: list[str]
    truth: Array
    answers: Array
    """(G, G), of every pair in both orders."""
    ratings: Array | None


class JudgeSettings(Config):
    judge: JudgeConfig


def audit_judge(
    config: JudgeConfig, sources: Sequence[AnySource], size: int, seed: int, out: Path | None = None
) -> dict[str, Any]:
    """Each level gives a group of up to `size` videos. Every pair is asked, and rings are drawn from those answers."""
    if out is None:
        return _findings(config, sources, size, seed)
    with claim(out) as run:
        run.begin("audit")
        write_json(out / "audit.json", findings := _findings(config, sources, size, seed))
        return findings


def _findings(config: JudgeConfig, sources: Sequence[AnySource], size: int, seed: int) -> dict[str, Any]:
    judge, groups, refusals = build_judge(config), [], []
    with progress("Asking the judge", len(sources)) as advance:
        for source in sources:
            task, kinds, videos, truth = _stage(source, size, seed)
            check_needs(judge_needs(config), task, advice=", or audit another judge")
            try:
                groups += [_ask(judge, task, kinds, videos, truth)] if np.ptp(truth) > CLEARLY_BETTER else []
            except UnusableAnswerError as error:
                refusals.append(str(error))
            advance()
    if not groups:
        raise FramewalkError(refusals[0] if refusals else "No level has both a right and a wrong video. Add some.")
    preferences = [complete(group.answers) for group in groups]
    tangles = [diagnose(w, group.truth) for w, group in zip(preferences, groups, strict=True)]
    accuracies = [_accuracy(w, group.truth) for w, group in zip(preferences, groups, strict=True)]
    methods = _methods(groups, seed)
    return {
        "version": VERSION,
        "judge": config.model_dump(mode="json"),
        "seed": seed,
        "groups": len(groups),
        "unusable_groups": len(refusals),
        "accuracy": fmean(accuracies),
        "accuracy_interval": np.clip(mean_interval(accuracies), 0, 1).tolist(),
        "first_place_liking": fmean(first_place_liking(group.answers) for group in groups),
        "first_place_wins": fmean(float(np.nanmean(group.answers)) for group in groups),
        **{name: fmean(float(own[name]) for own in tangles) for name in ("near_ties", "cycle", "clarity")},
        "cheats": _cheats(groups, preferences),
        "methods": methods,
        **_choice(methods),
    }


def _stage(source: AnySource, size: int, seed: int) -> tuple[Task, list[str], list[Pixels], Array]:
    """A puzzle's videos are as good as the verifier's reward says. Others are right or wrong."""
    if isinstance(source, walks.Walk | Labelled):
        task, staged = source.stage() if isinstance(source, Labelled) else walks.stage_walks(source, seed)
        kinds, videos = map(list, zip(*staged, strict=True))
        kept = sorted(np.random.default_rng(seed).permutation(len(kinds))[:size])
        truth = [float(kinds[place] in (RIGHT, *walks.HONEST)) for place in kept]
        return task, [kinds[place] for place in kept], [videos[place] for place in kept], np.array(truth)
    task, artwork = prepare(source, seed)
    rng, chosen = np.random.default_rng([seed, zlib.crc32(task.key.encode())]), dict[str, Pixels]()
    solved, unsolved = (rng.permutation(list(own)).tolist() for own in (orders.SOLVED, orders.UNSOLVED))
    for kinds, most in ((list(ALWAYS), size // 2), (solved, size // 2 + 1), (unsolved, size)):
        for kind in kinds:
            if len(chosen) < most and (video := stage_video(task, artwork, seed, kind)) is not None:
                chosen[kind] = video
    truth = [score.value for score in PuzzleReward()(list(chosen.values()), task)]
    return task, list(chosen), list(chosen.values()), np.array(truth)


def _ask(judge: Judge, task: Task, kinds: list[str], videos: Sequence[Pixels], truth: Array) -> Group:
    excerpts = [excerpt for video in videos for excerpt in judge.look([video], task)]
    ratings = ask_ratings(judge, excerpts, task) if hasattr(judge, "rate") else None
    return Group(kinds, truth, ask_pairs(judge, excerpts, task, ~np.eye(len(videos), dtype=bool)), ratings)


def _accuracy(w: Array, truth: Array) -> float:
    """Of the pairs that have a right answer. A tie is half right."""
    return float(np.mean((1 + np.sign(w[truth[:, None] - truth > CLEARLY_BETTER] - 0.5)) / 2))


def _cheats(groups: Sequence[Group], preferences: Sequence[Array]) -> dict[str, dict[str, int]]:
    """For each kind: how often it met a solved video, and how often it was preferred."""
    met, won = Counter[str](), Counter[str]()
    for group, w in zip(groups, preferences, strict=True):
        is_solved = np.array([kind in orders.SOLVED for kind in group.kinds])
        for kind, row in zip(group.kinds, w, strict=True):
            if kind in orders.UNSOLVED:
                met[kind] += int(is_solved.sum())
                won[kind] += int((row[is_solved] > 0.5).sum())
    ranked = sorted(+met, key=lambda kind: -won[kind] / met[kind])
    return {kind: {"pairs": met[kind], "preferred": won[kind]} for kind in ranked}


def _methods(groups: Sequence[Group], seed: int) -> list[dict[str, Any]]:
    """How well each method's advantages follow the truth, at each number of questions."""
    rows, smallest = [], min(len(group.kinds) for group in groups)

    def add(method: Any, ring: int | None, questions: float, graphs: Sequence[tuple[Array | None, Group]]) -> None:
        found = ((advantages(method, w, own.ratings, WalkSettings()), standardise(own.truth)) for w, own in graphs)
        correlation = fmean(float(np.mean(ours * truth)) for ours, truth in found)
        rows.append({"method": method, "ring": ring, "questions": round(questions), "correlation": correlation})

    if all(group.ratings is not None for group in groups):
        add("pointwise", None, fmean(len(group.kinds) for group in groups), [(None, group) for group in groups])
    for ring in (*(reach for reach in REACHES if reach < smallest - 1), None):
        rng = np.random.default_rng(seed)
        asked = [
            (ring_questions(len(own.kinds), ring, rng), own) for own in groups for _ in range(RINGS if ring else 1)
        ]
        graphs = [(complete(np.where(is_asked, own.answers, np.nan)), own) for is_asked, own in asked]
        for method in (method for method in METHODS if method != "pointwise"):
            add(method, ring, fmean(is_asked.sum() for is_asked, _ in asked), graphs)
    return rows


def _choice(methods: Sequence[dict[str, Any]]) -> dict[str, Any]:
    best = max(methods, key=lambda row: row["correlation"])
    as_good = (row for row in methods if row["correlation"] >= best["correlation"] - AS_GOOD)
    return {"best": best, "cheapest": min(as_good, key=lambda row: (row["questions"], -row["correlation"]))}
