"""The `audit` command."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from framewalk.cli.output import AsJson, Overrides, Plugins, Seed, Workers, print_json, print_list, print_table, working


def audit(
    reward: Annotated[
        str, Argument(help="puzzle, paper, vrbench, last-frame, path, embedding, vlm, module:Name, or judge.")
    ],
    overrides: Overrides = None,
    dataset: Annotated[Path | None, Option(help="Take levels from this folder, rather than generate them.")] = None,
    game: Annotated[list[str] | None, Option(help="Only this game, or `navigation`. May be repeated.")] = None,
    pieces: Annotated[int | None, Option(help="How many, such as boxes in sokoban.")] = None,
    levels: Annotated[int, Option(min=1, max=100_000, metavar="N", help="Each gives about 60 videos.")] = 10,
    labels: Annotated[Path | None, Option(help="Your own videos instead: a CSV of video,state,solved.")] = None,
    group: Annotated[int, Option(min=3, max=32, metavar="N", help="For a judge: videos of each level.")] = 12,
    seed: Seed = 0,
    out: Annotated[Path | None, Option(help="A new folder for the findings and the videos that fool it.")] = None,
    workers: Workers = None,
    plugin: Plugins = None,
    as_json: AsJson = False,
) -> None:
    """Try cheats and honest but damaged videos on a reward or a judge, before you spend GPU days on it.

    Overrides change the reward's weights.*, tolerances.* and options.*. After `judge` they are the keys of a
    recipe's `judge`, such as name=vlm model=NAME url=URL.

    Example: framewalk audit puzzle --game maze --levels 4
    """
    from framewalk.audit import audit_reward
    from framewalk.audit.ranking import choose_sources
    from framewalk.rewards import RewardConfig
    from framewalk.settings.overrides import configure

    if reward.lower() == "judge":
        with working(plugin):
            sources = choose_sources(dataset, game or [], levels, pieces, labels)
            findings = _audit_judge(overrides or [], sources, group, seed, out)
        return print_json(findings) if as_json else _print_judge(findings)
    config = configure(
        RewardConfig,
        {"weights": {"preset": "paper"}} if reward.lower() == "paper" else {"name": reward},
        overrides or [],
    )
    with working(plugin):
        findings = audit_reward(config, dataset, game or [], levels, seed, out, workers, pieces, labels)
    return print_json(findings) if as_json else _print_findings(findings)


def _print_findings(findings: dict[str, Any]) -> None:
    has_verdicts = findings["cheats_solved"] is not None
    rows = (
        [
            f"{'cheat' if row['is_cheat'] else 'spoiled' if row['is_spoiled'] else 'honest'}: {kind}",
            str(row["videos"]),
            f"{row['mean_reward']:.3f}",
            *(str(row[key]) if row["is_cheat"] else "" for key in ("outscore_honest", "outscore_clean")),
            str(len(row["misjudged"])) if has_verdicts else "-",
        ]
        for kind, row in findings["kinds"].items()
    )
    print_table(
        ["", "Videos", "Mean\nreward", "Outscore an\nhonest video", "Outscore the\nclean video", "Wrong\nverdict"], rows
    )
    print(
        f"{findings['cheats_that_outscore_honest']} of {findings['cheats']} cheats score at least as high as an "
        "honest video of the same level."
    )
    if has_verdicts:
        print(
            f"{findings['cheats_solved']} of them count as solved; {findings['honest_misjudged']} of "
            f"{findings['honest']} honest videos get a wrong verdict."
        )
    for order, check in findings["orders"].items():
        if check["broken"]:
            better, worse = check["example"]
            print(f"{order}: broken on {check['broken']} of {check['levels']} levels ({worse} against {better}).")
        elif check["levels"]:
            print(f"{order}: holds on {check['levels']} of {check['levels']} levels.")
    if findings["prefers_frozen"]:
        print(
            f"This reward prefers a frozen video to an attempt, or ties them, on {findings['prefers_frozen']} of "
            f"{findings['levels']} levels. RL on it would not be paid for trying."
        )


def _audit_judge(overrides: list[str], sources: Any, group: int, seed: int, out: Path | None) -> dict[str, Any]:
    from framewalk.audit.judge import JudgeSettings, audit_judge
    from framewalk.settings.config import validate
    from framewalk.settings.overrides import apply_overrides

    keys = apply_overrides({}, overrides)
    config = validate(JudgeSettings, keys if "judge" in keys else {"judge": keys}, "audit judge").judge
    return audit_judge(config, sources, group, seed, out)


def _print_judge(findings: dict[str, Any]) -> None:
    low, high = findings["accuracy_interval"]
    print(f"Right on {findings['accuracy']:.0%} of the pairs that have a right answer ({low:.0%} to {high:.0%}).")
    print(f"The video shown first gets {findings['first_place_wins']:.0%}, where 50% is fair.")
    print(f"Near ties: {findings['near_ties']:.0%} of the pairs. Cycles: in {findings['cycle']:.0%} of the groups.")
    if findings["unusable_groups"]:
        print(f"{findings['unusable_groups']} groups got an answer that is no verdict, and are left out.")
    liked = [
        f"{kind}: {own['preferred']} of {own['pairs']}" for kind, own in findings["cheats"].items() if own["preferred"]
    ]
    print_list("Kinds of wrong video that it prefers to a solved one", liked)
    correlations = {(row["method"], row["questions"]): f"{row['correlation']:.2f}" for row in findings["methods"]}
    methods, counts = (list(dict.fromkeys(own)) for own in zip(*correlations, strict=True))
    rows = ([method, *(correlations.get((method, count), "") for count in counts)] for method in methods)
    print_table(["Questions a group", *map(str, counts)], rows, "How its advantages correlate with the truth")
    choices = {"The best": findings["best"], "The cheapest that is about as good": findings["cheapest"]}
    for title, row in choices.items():
        ring = f" preferences.ring={row['ring']}" if row["ring"] else ""
        print(f"{title}: preferences.method={row['method']}{ring}, with {row['questions']} questions a group.")
    if low <= 0.5:
        print("But this judge is not shown to be better than chance. Do not train on it yet: try more --levels.")
