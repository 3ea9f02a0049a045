"""The `score` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from framewalk.cli.output import (
    Answer,
    AsJson,
    Overrides,
    Plugins,
    Workers,
    choose,
    print_details,
    print_json,
    print_list,
    print_summaries,
    print_table,
    verifier_settings,
    working,
)
from framewalk.runtime.errors import FramewalkError

if TYPE_CHECKING:
    from framewalk.scoring.videos.method import Method
    from framewalk.storage.results import Results


def score(
    dataset: Annotated[Path, Argument(help="A dataset, one of its folders, a folder of states, or a manifest.")],
    videos: Annotated[Path, Argument(help="One model's videos, each with its level's name in its own.")],
    out: Annotated[Path, Option(help="The folder for this model's results.")],
    overrides: Overrides = None,
    protocol: Annotated[str, Option(help="strict replays the rules; vrbench gives VR-Bench's numbers.")] = "strict",
    answer: Answer = None,
    reward: Annotated[str | None, Option(help="Score by this reward in place of the verifier: module:Name.")] = None,
    kind: Annotated[str | None, Option(help="The dataset's kind, if it is your own: module:Name.")] = None,
    marks: Annotated[
        Path | None, Option("--overrule", help="A CSV of verdicts that replace the verifier's, as the page saves it.")
    ] = None,
    mapping: Annotated[Path | None, Option("--map", help="A CSV of video,level, if names do not tell.")] = None,
    tracker: Annotated[
        str | None, Option(help="For vrbench: csrt (the default, as published), ncc or optical_flow.")
    ] = None,
    workers: Workers = None,
    plugin: Plugins = None,
    as_json: AsJson = False,
) -> None:
    """Score a folder of videos from any model. Several videos of a level give pass@K.

    Run again, it scores only the videos that are new or changed.

    Overrides change tolerances.* and weights.*; under vrbench its settings, such as threshold=0.01; and with --reward
    its options.*.

    Example: framewalk score data/vr-bench/eval my-videos --out scores
    """
    from framewalk.scoring.videos.by_vrbench import vrbench_file
    from framewalk.scoring.videos.score import score_folder
    from framewalk.storage.files import read_json
    from framewalk.storage.results import MAX_RESULT_BYTES

    reward = None if reward == "puzzle" else reward
    with working():
        kind = _load_plugins(plugin or []) or kind
        method = _method(protocol, tracker, answer, reward, kind, overrides or [])
        results = score_folder(dataset, videos, out, method, workers, mapping, marks, kind)
    if not as_json:
        return _print_scores(results, out)
    document = results.model_dump(mode="json")
    if results.benchmark:
        document["protocol"] = {key: own for key, own in results.settings["protocol"].items() if key != "name"}
        document["folders"] = {
            name: read_json(out / vrbench_file(name), MAX_RESULT_BYTES) for name in results.benchmark
        }
        document["missing"] = list(dict.fromkeys(own.level for own in results.outcomes if own.status == "missing"))
    return print_json(document)


def _load_plugins(names: list[str]) -> str | None:
    """Games are registered. Returns the one that is a kind of task, if any."""
    from framewalk.data import TaskKind
    from framewalk.puzzles import get_game
    from framewalk.settings.plugins import load

    kinds = [name for name in names if ":" in name and TaskKind in getattr(load(name), "__mro__", ())]
    for name in set(names) - set(kinds):
        get_game(name)
    return kinds[0] if kinds else None


def _method(
    protocol: str, tracker: str | None, answer: str | None, reward: str | None, kind: str | None, overrides: list[str]
) -> "Method":
    from framewalk.rewards import RewardConfig
    from framewalk.scoring.videos.by_reward import method_for
    from framewalk.scoring.videos.by_vrbench import ByVrBench
    from framewalk.settings.overrides import configure
    from framewalk.verifier.vrbench import VrBenchSettings

    is_vrbench = choose("protocol", protocol, ["strict", "vrbench"]) == "vrbench"
    if is_vrbench + bool(answer) + bool(reward) > 1:
        raise FramewalkError(
            "--protocol vrbench, --reward and --answer each choose how to score. Leave all but one out."
        )
    if is_vrbench:
        return ByVrBench(configure(VrBenchSettings, {"tracker": tracker} if tracker else {}, overrides))
    if tracker:
        raise FramewalkError("--tracker belongs to VR-Bench's protocol. Add --protocol vrbench, or leave it out.")
    if reward:
        return method_for(configure(RewardConfig, {"name": reward}, overrides), kind)
    return method_for(RewardConfig(**dict(verifier_settings(overrides, answer))), kind)


def _print_scores(results: "Results", out: Path) -> None:
    from framewalk.report.tables import benchmark_table

    summaries: dict[str, Any] = {}
    for grouping, label in (("game/difficulty", "{}"), ("game/skin", "{} (skin)"), ("game", "{}")):
        if len(group := results.groups[grouping]) > (1 if grouping == "game" else len(results.groups["game"])):
            summaries |= {label.format(name): summary for name, summary in group.items()}
    print_summaries(summaries | {"all": results.summary}, results.titles)
    if results.benchmark:
        print("VR-Bench's own means, as in each evaluation_results.json. They leave out missing videos and errors:")
        print_table(*benchmark_table(results))
    print_details(results.summary, has_violations=results.protocol == "strict")
    for status, name in (("missing", "{0.level}: {0.description}"), ("unreadable", "{0.description}")):
        failed = [outcome for outcome in results.outcomes if outcome.status == status]
        reward = f" with a reward of {failed[0].reward:g}" if failed and results.is_by_reward else ""
        print_list(f"{status.capitalize()}, counted as failed{reward}", list(map(name.format, failed)))
    print_list("Levels that cannot be read, left out", results.skipped_levels)
    print_list("Videos of no level, left out", results.unmatched_videos)
    print(f"Everything is in {out}. Open {out / ('vrbench.html' if results.benchmark else 'report.html')}")
