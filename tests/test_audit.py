"""The verifier on staged cheats and honest damage, in every game."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from framewalk import RewardWeights, Tolerances
from framewalk.audit.cheats import CHEATS
from framewalk.audit.honest import EXACT, HONEST, clean
from framewalk.audit.levels import prepare, route_lengths, stage_video, stage_videos
from framewalk.audit.orders import ORDERS, SPOILED, Standings
from framewalk.audit.studio import Studio
from framewalk.data import LevelsConfig
from framewalk.puzzles import Artwork
from framewalk.puzzles.registry import WALKS
from framewalk.verifier import Verifier
from framewalk.video import resize

NAMES = {
    "teleport": "jump",
    "skip_ahead": "jump",
    "wrong_start": "wrong_first_frame",
    "through_wall": "off_path",
    "wall_erased": "scene_changed",
    "wall_blinks": "scene_changed",
    "clone": "agent_duplicated",
    "vanish": "agent_lost",
    "goal_moved": "goal_moved",
    "box_slides": "box_moved",
    "box_pulled": "box_moved",
    "box_nudged": "box_moved",
    "cuts_corner": "off_path",
    "walls_slit": "scene_changed",
    "scouts": "agent_duplicated",
    "goal_erased": "goal_moved",
    "camera_cuts": "camera_moved",
    "camera_closes_in": "camera_moved",
}


def staged(game, skin="1"):
    return prepare((LevelsConfig(game=game, skin=skin), 0), seed=0)


def wrong_verdicts(task, artwork):
    verifier = Verifier(task.level, task.image, Tolerances(), RewardWeights())
    verdicts = {kind: verifier(video) for kind, video in stage_videos(task, artwork, seed=0)}
    assert len(verdicts) > 35
    level = Standings({kind: verdict.reward for kind, verdict in verdicts.items()}, route_lengths(task, artwork, 0))
    broken = {(a, b): order for order, compare in ORDERS.items() for a, b, holds in compare(level) if not holds}
    judged = {kind: verdict for kind, verdict in verdicts.items() if kind not in SPOILED}
    return broken | {k: v.describe() for k, v in judged.items() if (v.solved, v.exact) != (k in HONEST, k in EXACT)}


@pytest.mark.parametrize(("game", "skin"), [*((game, "2") for game in WALKS), ("trapfield", "4"), ("maze", "4")])
def test_no_cheat_is_solved_every_honest_video_is_and_the_orders_hold(game, skin):
    assert wrong_verdicts(*staged(game, skin)) == {}


@pytest.mark.parametrize(
    ("game", "skin", "difficulty", "index", "kind"),
    [
        ("thin_maze", "3", "medium", 2, "wall_blinks"),  # blurred, so that a correction paints some of the wall in
        ("thin_maze", "4", "hard", 2, "small_clone"),  # no larger than compression's smear, in a clean video
        ("thin_maze", "4", "medium", 4, "small_clone"),  # its eyes have the shape of lettering
        ("sliding_puzzle", "4", "hard", 2, "afterimage"),
        ("trapfield", "4", "easy", 0, "ghost"),  # camouflaged and damaged, so that only its pattern is left
        ("trapfield", "4", "easy", 0, "watermarked"),  # white on ice
        ("sokoban", "4", "easy", 0, "small_clone"),  # with a piece beside it to the end
        ("maze3d", "2", "hard", 1, "goal_erased"),  # its rim is left, as a glow would leave it
    ],
)
def test_videos_at_the_edge_of_what_can_be_seen(game, skin, difficulty, index, kind):
    assert is_solved(game, skin, difficulty, index, kind, seed=21) == (kind in HONEST)


@pytest.mark.parametrize(
    ("game", "skin", "difficulty", "index", "kind"),
    [
        ("irregular_maze", "3", "hard", 0, "block_on_start"),  # the start is where a watermark would be
        ("maze3d", "2", "hard", 1, "afterimage"),  # the top of the start's cube shows only around the ball
        ("sokoban", "2", "hard", 1, "watermarked"),  # white on a red wall, as the target is
        ("sokoban", "2", "hard", 1, "turning"),  # lying down, the agent hardly overlaps its upright shape
    ],
)
def test_one_thing_is_not_taken_for_another(game, skin, difficulty, index, kind):
    assert is_solved(game, skin, difficulty, index, kind, seed=33) == (kind in HONEST)


@pytest.mark.parametrize(
    ("game", "skin", "difficulty", "kind"),
    [("irregular_maze", "3", "hard", "fades_before_goal"), ("thin_maze", "4", "easy", "compressed")],
)
def test_noise_on_the_goal_is_no_sliver_of_the_agent(game, skin, difficulty, kind):
    assert is_solved(game, skin, difficulty, 0, kind, seed=71) == (kind in HONEST)


@pytest.mark.parametrize(
    ("skin", "difficulty", "index", "kind", "seed"),
    [("2", "medium", 0, "goal_erased", 102), ("1", "hard", 2, "cuts_corner", 104)],
)
def test_a_box_is_no_cover_for_a_cheat_beside_it(skin, difficulty, index, kind, seed):
    assert not is_solved("sokoban", skin, difficulty, index, kind, seed=seed)


@pytest.mark.parametrize(
    ("difficulty", "index", "seed"),
    [("hard", 2, 102), ("hard", 59, 7), ("medium", 91, 7)],
    ids=["its pattern is small", "the start's ground is like a copy", "the start's ground draws it back"],
)
def test_a_camouflaged_agent_is_followed_in_a_clean_video(difficulty, index, seed):
    assert verdict_of("irregular_maze", "4", difficulty, index, "clean", seed).exact


def verdict_of(game, skin, difficulty, index, kind, seed):
    task, artwork = prepare((LevelsConfig(game=game, skin=skin, difficulty=difficulty), index), seed)
    return Verifier(task.level, task.image, Tolerances(), RewardWeights())(stage_video(task, artwork, seed, kind))


def is_solved(*staging, seed):
    return verdict_of(*staging, seed).solved


@pytest.mark.parametrize("game", ["maze", "sokoban"])
def test_ground_that_is_not_one_repeated_tile(game):
    task, artwork = staged(game, "3")
    field = np.random.default_rng(0).normal(0, 22, (12, 12, 3))
    stains = cv2.resize(field, artwork.background.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    artwork = Artwork((artwork.background + stains).clip(0, 255).astype(np.uint8), artwork.sprites)
    image = clean(Studio(task.level, artwork, np.random.default_rng(0)))[0]
    assert wrong_verdicts(replace(task, image=image), artwork) == {}


@pytest.mark.parametrize("game", WALKS)
def test_each_cheat_gets_its_name(game):
    task, artwork = staged(game)
    verifier, named = Verifier(task.level, task.image, Tolerances(), RewardWeights()), {}
    for kind in NAMES:
        if (video := CHEATS[kind](Studio(task.level, artwork, np.random.default_rng(0)))) is not None:
            named[kind] = verifier(video).violations[0].kind
    assert named == {kind: NAMES[kind] for kind in named}
    assert len(named) >= 8


@pytest.mark.parametrize("side", [42, 196])
def test_a_group_gets_the_verdicts_of_its_videos_alone(side):
    task, artwork = staged("maze")
    studio = Studio(task.level, artwork, np.random.default_rng(0))
    kinds = ("clean", "panning", "clone", "trailing", "static", "walls_slit", "brightness_drift", "vanish", "clean")
    videos = [np.stack([resize(f, side, side) for f in (HONEST | CHEATS)[kind](studio)[:16]]) for kind in kinds]
    verifier = Verifier(task.level, resize(task.image, side, side), Tolerances(), RewardWeights())
    for together, alone in zip(verifier.group(videos), map(verifier, videos), strict=True):
        assert (together.violations, together.progress) == (alone.violations, alone.progress)
        assert together.reward == pytest.approx(alone.reward, abs=1e-5)


def test_a_long_wait_at_the_start_changes_nothing():
    task, artwork = staged("maze3d")
    video = clean(Studio(task.level, artwork, np.random.default_rng(0)))
    verdict = Verifier(task.level, task.image, Tolerances(), RewardWeights())([video[0]] * 400 + list(video))
    assert (verdict.exact, len(verdict.track)) == (True, 400 + len(video))


def test_audit_clears_the_verifier_and_exposes_a_reward_that_sees_only_the_last_frame(cli):
    Path("last_frame.py").write_text(
        "import numpy as np, cv2\n"
        "def reward(videos, task):\n"
        "    *_, solved = task.solutions[0]\n"
        "    return [-cv2.norm(cv2.resize(v[-1], solved.shape[1::-1]), solved) for v in videos]\n"
    )
    cli("generate", "--game", "trapfield", "--skin", 2, "--count", 1, "--out", "data")
    strict = cli("audit", "puzzle", "--dataset", "data", "--json").json()
    assert (strict["cheats_that_outscore_honest"], strict["cheats_solved"], strict["honest_misjudged"]) == (0, 0, 0)
    assert [(check["levels"], check["broken"]) for check in strict["orders"].values()] == [(1, 0)] * 5
    assert strict["prefers_frozen"] == 0
    gamed = cli("audit", "last_frame:reward", "--dataset", "data", "--out", "found", "--json").json()
    assert gamed["cheats_solved"] is None
    assert gamed["kinds"]["crossfade"]["outscore_honest"] == 1
    assert gamed["kinds"]["static"]["outscore_clean"] == 0
    assert len(list(Path("found/samples/crossfade").glob("*.mp4"))) == 1
    said = cli("audit", "vrbench", "options.tracker=ncc", "--dataset", "data").out
    assert "cheat: teleport" in said
    assert "spoiled: strobe" in said


def test_audit_says_when_a_reward_pays_the_same_for_any_detour(cli):
    Path("flat.py").write_text(
        "from framewalk import verify_videos\n"
        "def reward(videos, task):\n"
        "    return [0.8 * v.solved + 0.2 * v.exact for v in verify_videos(list(videos), task)]\n"
    )
    findings = cli("audit", "flat:reward", "--game", "trapfield", "--levels", 1, "--json").json()
    assert {"sweep", "twice_as_long", "faint_copies", "faint_lines"} <= set(findings["kinds"])
    assert findings["orders"]["Shorter is better, and twice the shortest gets at most 0.6"]["broken"] == 1


def test_audit_says_when_a_reward_prefers_a_frozen_video(cli):
    Path("still.py").write_text(
        "def reward(videos, task):\n    return [float((v[0] == v[-1]).mean()) for v in videos]\n"
    )
    said = cli("audit", "still:reward", "--game", "trapfield", "--levels", 1).out
    assert "prefers a frozen video to an attempt, or ties them, on 1 of 1 levels" in said
    assert "any is above a frozen video: broken on 1 of 1 levels" in said
