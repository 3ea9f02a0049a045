"""A room with targets in view, and walks to them. Scene i depends only on the split, the seed and i."""

import math
from dataclasses import dataclass

import numpy as np

from framewalk.navigation.metrics import Floats

COLOURS = {
    "red": ((205, 48, 44), "a ripe tomato"),
    "blue": ((48, 96, 214), "the deep sea"),
    "green": ((52, 164, 70), "fresh grass"),
    "yellow": ((236, 200, 40), "a banana"),
    "purple": ((140, 66, 186), "a plum"),
    "orange": ((240, 130, 30), "a carrot"),
}
"""Each with a thing of that colour, for prompts that do not name the target."""
KINDS = {"crate": (0.8, 0.9), "cabinet": (0.9, 1.7), "pillar": (0.55, 2.6), "speaker": (0.6, 1.25)}
"""Width and height in metres."""
CAMERA_HEIGHT = 0.5
ROOM_HEIGHT = 2.6
STOPPING_DISTANCE = 1.3
TARGETS = 3
FRAMES = 49
"""Of a true walk."""
EXPLICIT, IMPLICIT = "Walk to the {colour} {kind}.", "Walk to the thing that has the colour of {thing}."
PROMPTS = frozenset(
    text.format(colour=colour, kind=kind, thing=thing)
    for text in (EXPLICIT, IMPLICIT)
    for colour, (_, thing) in COLOURS.items()
    for kind in KINDS
)


@dataclass(frozen=True)
class Target:
    colour: str
    kind: str
    centre: Floats
    angle: float

    @property
    def corners(self) -> Floats:
        turns = self.angle + np.pi / 4 + np.pi / 2 * np.arange(4)
        return self.centre + KINDS[self.kind][0] / math.sqrt(2) * np.stack([np.cos(turns), np.sin(turns)], axis=1)


@dataclass(frozen=True)
class Scene:
    """Seen from above, in metres. The robot is at (0, 0) and faces +y. A pose is (x, y, heading towards +x)."""

    walls: Floats
    """The room's corners, (4, 2)."""
    targets: tuple[Target, ...]
    goal: int
    lead_in: float
    """How far behind the earlier picture is taken."""
    fov: float
    """Horizontal, in degrees."""
    is_explicit: bool
    texture_seed: int

    @property
    def prompt(self) -> str:
        target = self.targets[self.goal]
        text = EXPLICIT if self.is_explicit else IMPLICIT
        return text.format(colour=target.colour, kind=target.kind, thing=COLOURS[target.colour][1])

    def approach(self, frames: int) -> Floats:
        """The poses (frames, 3) before the start."""
        return np.linspace([0, -self.lead_in, 0], [0, 0, 0], frames, endpoint=False)

    def walk(self, target: int, progress: Floats, straight: float = 0.35) -> Floats:
        """Poses (T, 3) at shares (T,) of a curve that leaves straight ahead and ends facing the target."""
        centre = self.targets[target].centre
        bend = np.array([0, straight * centre[1]])
        end = centre - STOPPING_DISTANCE * (centre - bend) / np.linalg.norm(centre - bend)
        u = progress[:, None]
        places, tangents = 2 * u * (1 - u) * bend + u**2 * end, (1 - 2 * u) * bend + u * end
        return np.column_stack([places, np.arctan2(*tangents.T)])


def make_scene(split: str, seed: int, index: int) -> Scene:
    rng = np.random.default_rng([seed, int.from_bytes(split.encode()), index])
    fov = rng.uniform(68, 84)
    bearings = np.radians(fov * (np.linspace(-0.33, 0.33, TARGETS) + rng.uniform(-0.04, 0.04, TARGETS)))
    centres = rng.uniform(4.0, 5.6, (TARGETS, 1)) * np.stack([np.sin(bearings), np.cos(bearings)], axis=1)
    colours, kinds = rng.permutation(list(COLOURS)).tolist(), rng.permutation(list(KINDS)).tolist()
    placed = zip(colours, kinds, centres, strict=False)
    targets = tuple(Target(colour, kind, centre, rng.uniform(0, np.pi / 2)) for colour, kind, centre in placed)
    (left, right), far, angle = rng.uniform(4.6, 5.6, 2), rng.uniform(7.2, 8.4), rng.uniform(-0.15, 0.15)
    turn = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    walls = np.array([[-left, -2.5], [right, -2.5], [right, far], [-left, far]]) @ turn
    goal, lead_in = int(rng.integers(TARGETS)), rng.uniform(0.9, 1.3)
    return Scene(walls, targets, goal, lead_in, fov, bool(rng.random() < 0.6), int(rng.integers(2**32)))
