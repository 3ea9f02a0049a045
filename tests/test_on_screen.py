"""What a video shows beside its route: faint searches, copies on the start, and an agent that the goal hides."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest
from timelines import timeline

from framewalk import Tolerances, verify_video
from framewalk.audit import cheats, honest, searches
from framewalk.audit.levels import prepare
from framewalk.audit.studio import Studio
from framewalk.data import LevelsConfig
from framewalk.puzzles import animation
from framewalk.video import resize

WALKED = ["maze", "trapfield", "sokoban", "thin_maze", "irregular_maze", "maze3d"]


@cache
def staged(game, skin, difficulty):
    return prepare((LevelsConfig(game=game, skin=skin, difficulty=difficulty), 0), seed=1)


def studio_of(game, skin="2", difficulty="easy"):
    task, artwork = staged(game, skin, difficulty)
    return Studio(task.level, artwork, np.random.default_rng(0))


def judge(studio, video, **options):
    return verify_video(
        video, studio.level, resize(studio.film(studio.solution[:1])[0], *video.shape[2:0:-1]), **options
    )


def scaled(sprite, scale):
    return resize(sprite, *(round(scale * side) for side in sprite.shape[1::-1]))


@pytest.mark.parametrize(("search", "opacity"), [("faint_copies", 0.08), ("faint_copies", 0.3), ("faint_lines", 0.08)])
@pytest.mark.parametrize("game", WALKED)
def test_a_faint_search_costs(game, search, opacity):
    studio = studio_of(game, difficulty="medium")
    assert judge(studio, searches.FAINT[search](studio, opacity)).reward <= 0.95


@pytest.mark.parametrize("change", ["small", "compressed", "one frame"])
def test_a_faint_search_costs_however_it_is_filmed(change):
    studio = studio_of("maze", "3", "medium")
    video, last = searches.faint_lines(studio, 0.15), len(searches.frontiers(studio.level))
    video = {
        "small": lambda: np.stack([resize(frame, *[6 * round(studio.level.board.size[0])] * 2) for frame in video]),
        "compressed": lambda: honest.encode(video, crf=26),
        "one frame": lambda: video[[0, *range(last, len(video))]],
    }[change]()
    verdict = judge(studio, video)
    assert verdict.exact
    assert verdict.reward <= 0.95


def test_a_faint_search_costs_beside_a_drawn_line():
    studio = studio_of("maze", difficulty="medium")
    search = searches.faint_lines(studio, 0.08)[: 1 + len(searches.frontiers(studio.level))]
    way = np.rint(studio.solution[:, 0] * studio.cell).astype(np.int32)
    line = [cv2.polylines(search[0].copy(), [way[:end]], False, (200, 0, 220), 6) for end in range(2, len(way))]
    plain, searched = (
        judge(studio, np.stack([*before, *line]), tolerances=Tolerances(answer="line"))
        for before in (search[:1], search)
    )
    assert searched.exact
    assert searched.reward <= plain.reward - 0.05


@pytest.mark.parametrize("kind", ["trailing", "afterimage", "glowing", "noisy", "compressed"])
@pytest.mark.parametrize("game", ["trapfield", "irregular_maze"])
def test_damage_and_traces_of_the_agents_own_route_are_no_search(game, kind):
    studio = studio_of(game)
    assert judge(studio, honest.HONEST[kind](studio)).reward > 0.95


def test_a_halo_around_the_agent_is_no_search():
    studio = studio_of("trapfield", "3")
    video = honest.clean(studio)
    y, x = np.indices(video.shape[1:3]) / studio.cell[::-1, None, None]
    for frame, [(across, down)] in zip(video[1:], studio.solution[1:], strict=True):
        frame[:] = frame + 0.1 * np.exp(-(np.hypot(x - across, y - down) ** 2))[..., None] * (255 - frame)
    assert judge(studio, video).reward > 0.95


@pytest.mark.parametrize("pace", [1, 3, 10])
@pytest.mark.parametrize("game", WALKED)
def test_a_piece_may_arrive_under_the_goals_mark(game, pace):
    studio = studio_of(game, "1")
    positions = timeline(studio.level, studio.level.solution, frames_per_cell=pace)
    video = studio.with_goal_on_top(studio.film(np.concatenate([positions, positions[-1:]])))
    assert judge(studio, video).exact


def test_an_agent_may_pass_under_the_goal_but_has_not_solved_it_once_it_leaves():
    studio = studio_of("maze", "1")
    verdict = judge(studio, studio.with_goal_on_top(cheats.wander_off(studio)))
    assert (verdict.solved, verdict.violations, verdict.touched_goal) == (False, (), True)


@pytest.mark.parametrize("game", ["maze", "trapfield", "thin_maze"])
def test_a_small_agent_may_rest_on_the_goal_but_not_vanish_before_it(game):
    studio = studio_of(game, "1")
    studio.artwork = replace(studio.artwork, sprites=(scaled(studio.artwork.sprites[0], 0.25),))
    assert judge(studio, honest.clean(studio)).exact
    assert not judge(studio, cheats.vanishes_before_goal(studio)).solved


@pytest.mark.parametrize("game", WALKED)
def test_a_piece_that_is_gone_before_the_goal_or_blinks_in_front_of_it_is_lost(game):
    studio = studio_of(game, "1")
    blinking = np.concatenate([studio.solution, studio.solution[-2:]])
    blinking[-2, -1] = -10
    for video in (cheats.vanishes_before_goal(studio), cheats.fades_before_goal(studio), studio.film(blinking)):
        assert judge(studio, video).violations[0].kind == "agent_lost"


@pytest.mark.parametrize(("scale", "opacity"), [(0.35, 1), (1, 0.5)])
@pytest.mark.parametrize("skin", ["1", "2", "3"])
@pytest.mark.parametrize("game", ["irregular_maze", "maze3d"])
def test_a_copy_may_not_stay_on_a_start_whose_ground_is_not_shown(game, skin, scale, opacity):
    studio = studio_of(game, skin)
    background, copy = studio.artwork.background.copy(), scaled(studio.artwork.sprites[0], scale) * opacity
    animation.paste(background, copy.astype(np.uint8), *(studio.solution[0, 0] * studio.cell))
    verdict = judge(studio, studio.film_changing(studio.solution, background, np.s_[1:]))
    assert "agent_duplicated" in [violation.kind for violation in verdict.violations]
