import numpy as np

from framewalk.puzzles import animation


def timeline(level, route, frames=None, frames_per_cell=None):
    """Where each piece of a walk is in each frame, (T, pieces, 2) in cells."""
    walked = animation.pacing(level.length(route), frames, frames_per_cell)
    return animation.along(level.board.nodes[np.array(level.replay(route))], walked)
