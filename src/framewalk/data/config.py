"""A recipe's `data`, and the interface behind which its tasks are drawn."""

from typing import Any, ClassVar, Literal, Protocol, Self

from pydantic import Field, model_validator

from framewalk.data.stream import MAX_CHAIN, LevelsConfig
from framewalk.data.task import Task
from framewalk.puzzles.pace import Pace
from framewalk.settings.config import Config, Location, validate
from framewalk.video import MAX_FRAMES, MAX_SIDE, Reshape


class DataConfig(Config):
    """The tasks, and the size of their videos."""

    path: Location | None = None
    """A manifest, a file of prompts, or a folder of clips or of a benchmark. Unset, levels are generated."""
    kind: str | None = None
    """`puzzles`, `navigation`, `world` (generated navigation), `clips` or package.module:Name. Unset, by the path."""
    game: str | None = None
    """A built-in game, or package.module:Name. Unset, the maze; of a VR-Bench folder, every game."""
    difficulty: str | None = None
    """easy, medium or hard. Unset, easy; of a VR-Bench folder, all."""
    skin: str | None = None
    """1 (flat), 2 or 3 (textured), 4 (camouflage), `random`, a mix such as random+2, or a skin folder. Unset, 1;
    of a VR-Bench folder, all."""
    size: int | None = None
    """For generated levels: a size of your own, in place of the difficulty's."""
    pieces: int | None = None
    """For generated levels of a game that lets you choose: how many, such as boxes in sokoban."""
    frames_per_cell: float | None = Field(None, gt=0)
    """For generated levels, and in episodes for any: the agent's pace. Unset, a clip's moves fill its frames."""
    width: int = Field(512, ge=16, le=MAX_SIDE)
    """Of the videos, in pixels."""
    height: int = Field(512, ge=16, le=MAX_SIDE)
    """Of the videos, in pixels."""
    frames: int = Field(193, ge=1, le=MAX_FRAMES)
    """Frames per clip, the first picture included. Videos are retimed to it. 1 makes pictures, from text alone."""
    fit: Literal["stretch", "crop", "pad"] | None = None
    """For pictures and clips of another shape, but not puzzles. Unset, `pad`, or `crop` if that cuts 3% at most."""
    chain: int = Field(1, ge=1, le=MAX_CHAIN)
    """A video is an episode of up to this many clips of `frames`. It ends with a clip in which nothing moves."""
    from_text: bool = False
    """Generate from the prompt alone, even where a task has a first picture."""
    held_out: int | None = Field(None, ge=0)
    """Training tasks set aside for validation, if the files have no such split. Unset, a tenth, and at most 16."""
    hold_out_by: Literal["content", "name"] = "content"
    """`name` opens no file, and can leak: it knows only the folders train, val, validation, test and eval, keeps
    copies of held-out tasks in training, and trains on the held-out tasks if there are no others."""
    words: dict[str, str] | None = None
    """For a benchmark without prompts: what ours call each role, as {player: robot}. Unset, the game's plain words."""
    extra_files: bool = False
    """Let a manifest without pictures name files in columns that only a reward reads."""

    OF_ONE_PATH: ClassVar = frozenset({"hold_out_by", "words", "extra_files"})
    """They hold for one run's files. Neither `init` nor another data.path takes them over."""

    @model_validator(mode="before")
    @classmethod
    def _one_frame_is_made_from_text(cls, values: Any) -> Any:
        """A given picture would leave nothing to generate."""
        return values | {"from_text": True} if isinstance(values, dict) and values.get("frames") == 1 else values

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.path and (self.size, self.pieces) != (None, None):
            raise ValueError("size and pieces are for generated levels. Unset them, or unset path.")
        if self.chain > 1 and self.from_text:
            raise ValueError("a chained clip starts from a picture. Unset from_text, or set chain to 1.")
        return self

    @property
    def chained_frames(self) -> int:
        """Of the longest video."""
        return 1 + self.chain * (self.frames - 1)

    @property
    def pace(self) -> Pace:
        return Pace(self.frames, self.frames_per_cell)

    @property
    def video_size(self) -> tuple[int, int, int]:
        return self.frames, self.height, self.width

    @property
    def reshape(self) -> Reshape | None:
        if self.fit == "stretch":
            return None
        return Reshape(self.fit, self.width / self.height)

    @property
    def levels(self) -> LevelsConfig:
        return validate(
            LevelsConfig, self.model_dump(include=set(LevelsConfig.model_fields), exclude_none=True), "data"
        )


class Source(Protocol):
    """Task i depends only on the data, the split, the seed and i."""

    @property
    def count(self) -> int | None:
        """How many tasks make an epoch. None if they never repeat."""

    @property
    def fingerprint(self) -> str:
        """Changes with the tasks' names and prompts, and with their files' sizes."""

    def digest(self) -> str:
        """Changes with every byte of the files that the tasks come from, and so reads them all."""

    def task(self, index: int) -> Task: ...

    def prompts(self, count: int) -> set[str]:
        """Those of the first `count` tasks, with their negative ones."""

    def distinct_tasks(self, count: int) -> list[Task]: ...
