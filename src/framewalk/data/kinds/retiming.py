"""A filmed solution at the pace of an episode. The verifier tells in which frames each move is made."""

from collections.abc import Iterable
from itertools import accumulate, pairwise

import numpy as np

from framewalk.data.config import DataConfig
from framewalk.puzzles import Puzzle
from framewalk.puzzles.board import Floats
from framewalk.verifier import Verdict
from framewalk.video import Pixels, pick_frames

ON_THE_SPOT = 0.04
"""In cells."""


def in_clips_of_moves(video: Iterable[Pixels], level: Puzzle, verdict: Verdict, data: DataConfig) -> Pixels:
    """Only the moves before any violation are kept, and only a solution ends in rest."""
    walked = data.pace.walked(level, verdict.played, data.chain, rests=verdict.solved)
    milestones = np.array(list(accumulate(map(level.length, pairwise(verdict.played)), initial=0.0)))
    arrivals, departures = _stops(verdict).T
    # A frame at a move's end belongs to that move, so that a pause between two moves is left out.
    move = (np.searchsorted(milestones, walked - 1e-6) - 1).clip(0)
    frames = np.zeros(len(walked))
    if len(milestones) > 1:
        share = (walked - milestones[move]) / np.diff(milestones)[move]
        frames[1:] = (departures[move] + share * (arrivals[move + 1] - departures[move]))[1:]
    return pick_frames(video, frames.round().astype(int).tolist(), data.height, data.width)


def _stops(verdict: Verdict) -> Floats:
    """For each place of the route: the frame in which play arrives there, and that in which it goes on, (N, 2).

    A move counts as made before it is over, so the arrival is looked for from then on. A place that is passed between
    two frames gets a time between them.
    """
    end = verdict.violations[0].frame if verdict.violations else len(verdict.track)
    stops = []
    for place, (made, following) in zip(verdict.route, pairwise([*verdict.reached, end]), strict=True):
        gaps = np.nan_to_num(np.linalg.norm(verdict.track[made : max(following, made + 1), 0] - place, axis=1), nan=9)
        there = made + np.flatnonzero(gaps <= gaps.min() + ON_THE_SPOT)
        nearest = made + gaps.argmin()
        is_passed = gaps.min() > ON_THE_SPOT and len(there) == 1
        stops.append((_passing(verdict.track[:end, 0], nearest, place),) * 2 if is_passed else (nearest, there[-1]))
    return np.array(stops, float)


def _passing(track: Floats, frame: int, place: Floats) -> float:
    """When, within a frame of that one, the track (T, 2) is nearest to the place."""
    times = np.linspace(frame - 1, frame + 1, 41).clip(0, len(track) - 1)
    points = np.column_stack([np.interp(times, range(len(track)), axis) for axis in track.T])
    return float(times[np.nan_to_num(np.linalg.norm(points - place, axis=1), nan=9).argmin()])
