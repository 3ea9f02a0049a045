"""Levels typed as text, and grids that do not fill their pictures."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from random_pictures import is_same_level, sample
from timelines import timeline

from framewalk import load_level, verify_video, verify_videos
from framewalk.pictures.placing import open_typed
from framewalk.pictures.reading import read_level
from framewalk.puzzles import animation, get_game, parse_level
from framewalk.puzzles.text import grid_lines, read_typed, to_text
from framewalk.runtime.errors import FramewalkError
from framewalk.video import write_image

MAZE = "#####\n#S#G#\n#.#.#\n#...#\n#####\n"
ROOM = "######\n#S...#\n#.$.G#\n#..###\n######\n"
FIELD = "game: trapfield\n....\nS.X.\n....\n.XG.\n....\n"
THIN = "+--+--+--+\n|S |G    |\n+  +--+  +\n|        |\n+--+--+--+\n"


def typed(folder, text, encoding="utf-8"):
    (folder / "level.txt").write_bytes(text.encode(encoding))
    return folder / "level.txt"


@pytest.mark.parametrize(
    ("text", "game", "shortest"),
    [(MAZE, "maze", 6), (ROOM, "sokoban", 3), (THIN, "thin_maze", 5), ("game: Trap-Field\nSX.\n..G", "trapfield", 3)],
)
def test_the_symbols_say_which_game_it_is(tmp_path, text, game, shortest):
    level = load_level(typed(tmp_path, text))
    assert (level.game, level.shortest) == (game, shortest)


@pytest.mark.parametrize(
    ("clean", "spelling"),
    [
        (MAZE, "\ufeff" + MAZE.replace("\n", "\r\n")),
        (MAZE, MAZE.lower().replace("\n", "  \n\n")),
        (MAZE, "Level 3: the horseshoe\n; by Monday\n```\n" + MAZE + "```"),
        (MAZE, "".join("    " + line for line in MAZE.splitlines(keepends=True))),
        (MAZE, MAZE.replace(".", " ")),
        *((MAZE, "\n".join(map(mark.join, MAZE.split()))) for mark in (" ", ",", ";", "\t", ", ")),
        (ROOM, "######\n#@   #\n# $ .#\n#  ###\n ###\n"),
        (ROOM, "######\n#@---#\n#-$-.#\n#--###\n######\n"),
        (ROOM, "; A set\n\n1\n" + ROOM + "Title: Boxes\nAuthor: S. B.\nName: x\n\nSolution\nrdRR\n"),
        (ROOM, "Boxes\n" + ROOM + "Comment:\n#@#\n###\nComment-End:\n"),
        (FIELD, FIELD.replace(".", " ")),
        (FIELD, FIELD.replace("....", "    ", 2).replace("    \nS", "....\nS")),
        *(
            (FIELD, "game: trapfield\n" + "\n".join(map(mark.join, FIELD.split()[2:])).replace(".", ""))
            for mark in ",;\t"
        ),
        ("game: trapfield\nS.X\n...\nX.G", "game: trapfield\nS X\n   \nX G"),
        (MAZE, "".join(",".join(row) + ",,\n,,,,,,\n" for row in MAZE.split())),
        (MAZE, "; " * 60 + "a long comment\n" + MAZE),
        (MAZE, "     \n" + MAZE + "     \n"),
        (THIN, "+-+-+-+\n|s|g  |\n+ +-+ +\n|\n+-+-+ +"),
    ],
)
def test_another_spelling_is_the_same_level(tmp_path, clean, spelling):
    assert load_level(typed(tmp_path, spelling)).to_state() == load_level(typed(tmp_path, clean)).to_state()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n\n", "holds no grid"),
        (MAZE.replace("#####", "##o##", 1), "line 1, cell 3 is 'O'"),
        (MAZE.replace("#.#.#", "#.#.##"), "has 5 cells, and another has 6"),
        (MAZE.replace("#.#.#", "#?#.#"), "line 3, cell 2 is still a ?"),
        (MAZE.replace("G", "S"), "takes 1 start, and the grid has 2"),
        (MAZE.replace("...", ".#."), "unsolvable"),
        (ROOM.replace("S.", "S$"), "takes 1 box, and the grid has 2"),
        ("game: maze\n" + ROOM, "takes 0 box"),
        ("game: maze3d\n" + MAZE, "not a game that can be typed"),
        ("game: thin_maze\n" + MAZE, "is typed with"),
        ("borad: 0,0,5,5\n" + MAZE, "Did you mean 'board'"),
        ("board: 0,0,5\n" + MAZE, "cannot be read"),
        ("board: 0,0,50,50\n" + MAZE, "Add its size"),
        ("size: 100x100\nboard: 90,0,50,50\n" + MAZE, "sticks out"),
        ("size: 4000x4000\nboard: 0,0,5,5\n" + MAZE, "too small for its picture"),
        (ROOM + "\n; 2\n" + ROOM + "Title: 3\n" + ROOM, "holds 3 levels, the second at line 8"),
        (THIN + "\n" + THIN, "holds 2 levels"),
        ("game: trapfield\nS X\n\nX  \nX G", "line 3 is blank, and may be a row of floor"),
        ("game: trapfield\nS.X\nX.G\nooo", "line 4, cell 1 is 'O'"),
        ("game: trapfield\n000\nS.X\nX.G", "line 2, cell 1 is '0'"),
        (MAZE.replace("#.#.#", "More to come"), "line 3 lies in the grid"),
        ("unsure: the margin looks like floor.\n" + MAZE, "delete the line"),
        ("size: 50x50\nboard: 0,0,50,50\ncells: 5x4\n" + MAZE, "where 5x4 cells lie, and the grid has 5x5"),
        ("S" + "." * 60 + "G", "larger than the limit"),
        (THIN.replace("|S |G ", "|S  |G"), "line 2, letter 5"),
        (THIN.replace("+  +--+  +\n", ""), "One is missing"),
    ],
)
def test_a_faulty_text_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(FramewalkError, match=r"level\.txt") as refusal:
        load_level(typed(tmp_path, text))
    assert cause in str(refusal.value)


@pytest.mark.parametrize("name", ["room.xsb", "room.SOK", "room.csv"])
def test_a_grid_is_read_under_its_usual_suffixes(tmp_path, name):
    (tmp_path / name).write_text(ROOM)
    assert load_level(tmp_path / name).shortest == 3


@given(st.lists(st.text("#. SG$@+*-|?x:", max_size=7), max_size=5), st.sampled_from(["", "+-+-+\n", "game: sokoban\n"]))
def test_any_text_is_a_level_or_a_clear_error(tmp_path, lines, head):
    try:
        level = load_level(typed(tmp_path, head + "\n".join(lines)))
    except FramewalkError as error:
        assert "level.txt" in str(error)
    else:
        assert level.solution


@pytest.mark.parametrize("game", ["maze", "trapfield", "sokoban", "thin_maze"])
def test_a_reading_survives_as_text_and_a_bare_grid_is_found_among_margins(tmp_path, game):
    case = next(case for seed in range(20) if (case := sample(game, seed, "2", framed=True)).corner.min() > 20)
    reading = read_level(case.picture, game, case.hints)
    path = typed(tmp_path, to_text(reading.sketch, "picture.png"))
    assert load_level(path).to_state() == reading.level.to_state()

    path = typed(tmp_path, "\n".join([f"game: {game}", *grid_lines(reading.sketch)]))
    assert is_same_level(open_typed(path, case.picture, None)[0], case)
    video = np.stack(list(case.video()))
    assert verify_video(video, path).exact
    assert verify_videos([video], path, case.picture)[0].exact


def test_a_mended_cell_overrules_the_picture(tmp_path):
    case = sample("trapfield", 5, "1", framed=True)
    sketch = read_level(case.picture, "trapfield", case.hints).sketch
    write_image(tmp_path / "picture.png", case.picture)
    video = np.stack(list(case.video()))
    for node in case.level.solution[1:-1]:
        walls = sketch.walls.copy()
        walls[case.level.cell_of(node)] = True
        if type(case.level)(walls, [sketch.marks["start"]], sketch.marks["goal"], 1).solution:
            break
    verdict = verify_video(video, typed(tmp_path, to_text(replace(sketch, walls=walls), "picture.png")))
    assert not verdict.solved
    assert "trap" in verdict.describe()


@pytest.mark.parametrize(("game", "text"), [("maze", MAZE), ("thin_maze", THIN)])
def test_a_grid_that_is_not_in_the_picture_is_refused(tmp_path, game, text):
    with pytest.raises(FramewalkError, match="was not found in the picture"):
        open_typed(typed(tmp_path, text), sample(game, 5, "1").picture, None)


def test_a_placed_grid_is_drawn_and_judged_where_it_lies(tmp_path):
    level = load_level(typed(tmp_path, "size: 300x200\nboard: 120,30,150,125\n" + MAZE))
    assert level.image_size == (300, 200)
    assert level.bounding_boxes == [(150, 55, 30, 25), (210, 55, 30, 25)]
    assert parse_level(json.loads(json.dumps(level.to_state()))).board.nodes == pytest.approx(level.board.nodes)
    artwork = get_game("maze").draw(level, get_game("maze").skins["1"], 300, 200)
    assert artwork.background[67, 225].tolist() == [0x3F, 0xB8, 0x71]

    def judge(positions):
        frames = np.stack(list(animation.render(level, artwork, positions)))
        return verify_video(frames, level, frames[0])

    assert judge(timeline(level, level.solution, 25)).exact
    straight = np.linspace(*level.board.nodes[[level.start[0], level.goal]], 25)[:, None]
    assert "through a wall" in judge(straight).describe()


def test_the_picture_is_found_beside_the_text(tmp_path):
    assert read_typed(typed(tmp_path, 'image: "my maze.png"\n' + MAZE)).image == Path(tmp_path, "my maze.png")
