"""Reading levels from pictures."""

import json
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from plain_pictures import draw_plain, sample_plain
from random_pictures import is_same_level, sample

from framewalk import FramewalkError, Tolerances, load_level, verify_video
from framewalk.pictures.check import check_reading
from framewalk.pictures.doubt import Unsure
from framewalk.pictures.reading import GAMES, read_level, read_picture
from framewalk.puzzles import get_game
from framewalk.puzzles.animation import paste
from framewalk.puzzles.schema import Placement
from framewalk.puzzles.sketch import Sketch
from framewalk.video import VideoFile, read_image, write_image, write_video


def flags(hints):
    return [word for role, (x, y) in hints.items() for word in (f"--{role}", f"{x},{y}")]


def paint_cell(case, node_or_place, colour, radius=0.5):
    place = case.level.board.nodes[node_or_place] if isinstance(node_or_place, int) else node_or_place
    corners = (case.corner + (place + np.array([[-radius], [radius]])) * case.cell).round().astype(int)
    return cv2.rectangle(case.picture.copy(), corners[0].tolist(), (corners[1] - 1).tolist(), colour, -1)


@pytest.mark.parametrize("game", GAMES)
@pytest.mark.parametrize(("seed", "skin", "framed"), [(2, "4", False), (3, None, False), (7, None, True)])
def test_a_level_is_read_whatever_its_skin_and_framing(game, seed, skin, framed):
    case = sample(game, seed, skin, framed)
    assert is_same_level(read_level(case.picture, game, case.hints).level, case)


def test_the_comparison_tells_a_wrong_level():
    case = sample("trapfield", 2, "1")
    detour = next(node for node in range(len(case.level.board.nodes)) if node not in case.level.solution)
    x, y = (case.level.blocked_ground[0] - 0.5).astype(int) * 64
    left, top = (case.level.board.nodes[detour] - 0.5).astype(int) * 64
    case.picture[top : top + 64, left : left + 64] = case.picture[y : y + 64, x : x + 64]
    assert not is_same_level(read_level(case.picture, "trapfield", case.hints).level, case)


@pytest.mark.parametrize("game", GAMES)
def test_two_commands_lead_from_a_video_to_its_verdict(cli, game):
    case = sample(game, 5, "3", framed=True)
    frames = [frame[: len(frame) // 2 * 2, : frame.shape[1] // 2 * 2] for frame in case.video()]
    write_video(Path("clip.mp4"), frames)
    written = cli("level", "clip.mp4", "--game", game, "--out", "levels/a.json", *flags(case.hints), "--json").json()
    assert np.abs(np.subtract(written["goal"], case.hints["goal"]) / case.cell).max() < 0.4
    assert read_image(Path(written["overlay"])).shape[1] >= frames[0].shape[1]
    Path("levels").rename("moved")
    assert cli("verify", "clip.mp4", "--state", "moved/a.json", "--json").json()["exact"]
    assert not verify_video(np.stack(frames[: len(frames) // 2]), "moved/a.json").solved


@pytest.mark.parametrize("game", GAMES)
def test_the_last_mark_is_found_and_others_are_asked_for(game):
    case = sample(game, 2, "2")
    hints = {role: point for role, point in case.hints.items() if role != "goal"}
    assert is_same_level(read_level(case.picture, game, hints).level, case)
    with pytest.raises(Unsure, match=r"There are marks at \d+,\d+ and .* Pass --start X,Y"):
        read_level(case.picture, game, {})


def test_a_painted_cell_is_not_taken_for_the_goal():
    with pytest.raises(Unsure, match="Pass --start X,Y --goal X,Y"):
        read_level(sample("maze", 2, "1").picture, "maze", {})


FIELD = Sketch(
    "trapfield",
    np.array([[c == "#" for c in row] for row in ("..#..", "#...#", ".#...", "...#.", "#.#..")]),
    {"start": (0, 0), "goal": (4, 4)},
)


@pytest.mark.parametrize("margin", [34, 40, 80])
def test_a_field_ends_with_its_grid_lines(margin):
    case = draw_plain(FIELD, 40, margin, lines=(200, 200, 200))
    assert is_same_level(read_level(case.picture, "trapfield", case.hints).level, case)


@pytest.mark.parametrize("margin", [40, 55, 80])
def test_a_field_on_a_page_of_its_own_colour_is_a_draft_to_confirm(cli, margin):
    case = draw_plain(FIELD, 40, margin)
    write_image(Path("field.png"), case.picture)
    done = cli("level", "field.png", "--game", "trapfield", "--out", "a.json", *flags(case.hints))
    assert "where the field ends" in done.refusal()
    assert not Path("a.json").exists()
    draft = Path("a.draft.txt")
    with pytest.raises(FramewalkError, match="it is a draft"):
        load_level(draft)
    draft.write_text(draft.read_text().partition("\n")[2])
    assert is_same_level(load_level(draft), case)


def test_traps_that_bleed_into_a_plain_floor_do_not_make_the_page_a_part_of_the_field():
    case = sample_plain("trapfield", 100_015)
    with pytest.raises(Unsure, match="where the field ends"):
        read_level(case.picture, "trapfield", case.hints)


@pytest.mark.parametrize(("side", "pitch", "margin"), [(5, 40, 0), (6, 50, 50)])
def test_a_bare_room_is_read_with_its_wall(side, pitch, margin):
    walls = np.pad(np.zeros((side - 2, side - 2), bool), 1, constant_values=True)
    case = draw_plain(Sketch("sokoban", walls, {"start": (1, 2), "box": (2, 2), "goal": (3, 2)}), pitch, margin)
    assert is_same_level(read_level(case.picture, "sokoban", case.hints).level, case)


@pytest.mark.parametrize("game", ["maze", "trapfield", "sokoban"])
def test_a_chequered_floor_is_one_kind(game):
    case = sample_plain(game, 206)
    rows, cols = (np.indices(case.picture.shape[:2]) - case.corner[0]) // case.cell[0]
    is_floor = (case.picture == 255).all(axis=2) & (np.minimum(rows, cols) >= 0)
    is_floor &= np.maximum(rows, cols) < len(case.level.walls)
    case.picture[is_floor] = np.where((rows + cols)[is_floor, None] % 2, (190, 215, 170), (150, 175, 130))
    assert is_same_level(read_level(case.picture, game, case.hints).level, case)


def corridor(is_turned):
    """A thin maze in which every other side is a wall."""
    walls = np.ones((17, 17), bool)
    walls[3, 3:14] = walls[3:8, 13] = walls[7, 5:14] = False
    start, goal = (1, 1), (3, 2)
    marks = {"start": start, "goal": goal[::-1] if is_turned else goal}
    return Sketch("thin_maze", walls.T if is_turned else walls, marks)


@pytest.mark.parametrize("is_turned", [False, True])
def test_a_thin_maze_that_is_mostly_walls_keeps_them(is_turned):
    case = draw_plain(corridor(is_turned), 40, 8)
    reading = read_level(case.picture, "thin_maze", case.hints)
    assert is_same_level(reading.level, case)
    assert reading.level.shortest == 11


@pytest.mark.parametrize("game", ["maze", "trapfield", "sokoban", "thin_maze"])
def test_the_check_finds_any_wall_that_a_reader_loses(game):
    case = sample(game, 3, "2")
    sketch = read_level(case.picture, game, case.hints).sketch
    check_reading(case.picture, sketch)
    places = [(row, col) for row, col in np.argwhere(sketch.walls[1:-1, 1:-1]) + 1]
    if game == "thin_maze":  # its sides, but for those of a marked cell, which may be painted
        marks = 2 * np.array(list(sketch.marks.values())) + 1
        places = [place for place in places if sum(place) % 2 and np.abs(marks - place).sum(axis=1).min() > 1]
    assert places
    for place in places[::3]:
        walls = sketch.walls.copy()
        walls[place] = False
        with pytest.raises(Unsure, match="do not look as they were read") as refusal:
            check_reading(case.picture, replace(sketch, walls=walls))
        assert refusal.value.draft.doubts == {place}


def test_the_check_finds_that_every_lying_wall_is_lost():
    case = draw_plain(corridor(False), 40, 8)
    sketch = read_level(case.picture, "thin_maze", case.hints).sketch
    sketch.walls[2:-1:2, 1::2] = False
    with pytest.raises(Unsure):
        check_reading(case.picture, sketch)


def test_the_check_finds_that_a_field_goes_on():
    case = draw_plain(FIELD, 40, 0)
    left_part = Placement((200, 200), (0, 0, 120, 200))
    case.picture[:120, 120:160] = 0  # the next column is mostly traps
    with pytest.raises(Unsure, match="where the field ends"):
        check_reading(
            case.picture, Sketch("trapfield", FIELD.walls[:, :3], {"start": (0, 0), "goal": (3, 1)}, left_part)
        )


def test_a_room_that_is_read_without_one_of_its_walls_is_doubted():
    case = sample("sokoban", 38)
    with pytest.raises(Unsure, match="none at the right"):
        read_level(case.picture, "sokoban", case.hints)


@pytest.mark.parametrize(("size", "pitch"), [(7, 1), (21, 1), (51, 1), (15, 2), (31, 3)])
def test_a_maze_of_a_pixel_or_two_to_the_cell_is_read(size, pitch):
    level = get_game("maze").generate(np.random.default_rng(0), size)
    picture = np.where(level.walls, 0, 255).astype(np.uint8).repeat(pitch, 0).repeat(pitch, 1)
    cells = {"start": level.cell_of(level.start[0]), "goal": level.cell_of(level.goal)}
    hints = {role: (col * pitch, row * pitch) for role, (row, col) in cells.items()}
    sketch = read_level(np.dstack([picture] * 3), "maze", hints).sketch
    assert (sketch.walls.tolist(), sketch.marks) == (level.walls.tolist(), cells)
    assert sketch.placement.box == pytest.approx((0, 0, *picture.shape), abs=0.2)


@pytest.mark.parametrize("out", ["a.txt", "a.json"])
def test_no_mended_level_and_no_other_picture_is_replaced(cli, out):
    case = sample("maze", 2, "1")
    write_video(Path("clip.mp4"), [case.picture] * 2)
    command = "level", "clip.mp4", "--game", "maze", "--out", out, *flags(case.hints)
    assert cli(*command).status == cli(*command).status == 0
    for name in (out, "a.frame0.png", "a.overlay.png"):
        written = Path(name).read_bytes()
        if name == out:
            Path(name).write_text(Path(name).read_text().replace("maze", "trapfield"))
        else:
            write_image(Path(name), case.picture // 2)
        mended = Path(name).read_bytes()
        assert "is not replaced" in cli(*command).refusal()
        assert Path(name).read_bytes() == mended
        Path(name).write_bytes(written)


@pytest.mark.parametrize("game", GAMES)
def test_what_is_no_such_puzzle_is_refused(game):
    noise = cv2.resize(np.random.default_rng(0).integers(256, size=(23, 31, 3), dtype=np.uint8), (300, 240))
    other = sample("maze" if game == "irregular_maze" else "irregular_maze", 2, "2")
    for picture in (noise, np.full((90, 90, 3), 200, np.uint8), cv2.resize(other.picture, (300, 300)), noise[:40, :3]):
        hints = dict(
            zip(("start", "goal", "box")[: 2 + (game == "sokoban")], [(20, 20), (70, 70), (45, 45)], strict=False)
        )
        with pytest.raises(Unsure):
            read_level(picture, game, hints)


@pytest.mark.parametrize("seed", [1, 5, 10])
def test_thin_walls_do_not_pass_for_an_open_floor(seed):
    case = sample("thin_maze", seed, framed=True)
    with pytest.raises(Unsure):
        read_level(case.picture, "maze", case.hints)


def test_a_picture_too_narrow_for_its_cells_is_refused():
    stripes = np.dstack([(np.arange(900) // 150 % 2 * 200 + np.arange(40)[:, None]).astype(np.uint8)] * 3)
    with pytest.raises(Unsure):
        read_level(stripes, "maze", {})


def test_a_goal_painted_like_the_thin_walls_is_not_walled_in():
    case = sample("thin_maze", 255)
    with pytest.raises(Unsure, match="neither open nor walled"):
        read_level(case.picture, "thin_maze", case.hints)


def test_an_unclear_cell_gives_a_draft_to_mend_and_no_state(cli):
    case = sample("maze", 5, "1", framed=True)
    write_image(Path("maze.png"), paint_cell(case, case.level.solution[2], (140, 150, 160)))
    command = "level", "maze.png", "--game", "maze", "--out", "a.json", *flags(case.hints)
    assert "1 cell(s) look like neither floor nor wall" in cli(*command).refusal()
    assert not Path("a.json").exists()
    draft = Path("a.draft.txt")
    mended = draft.read_text().replace("?", ".")
    draft.write_text(mended)
    assert is_same_level(load_level(draft), case)
    assert "left as it is" in cli(*command).refusal()
    assert draft.read_text() == mended


def test_a_level_without_a_solution_is_refused():
    case = sample("maze", 2, "1")
    with pytest.raises(Unsure, match="unsolvable"):
        read_level(paint_cell(case, case.level.solution[2], (0x2B, 0x3A, 0x55)), "maze", case.hints)
    roads = sample("irregular_maze", 2, "1")
    x = int((roads.hints["goal"][0] + roads.hints["start"][0]) / 2)
    roads.picture[:, x - 30 : x + 30] = 0
    with pytest.raises(Unsure, match="no route"):
        read_level(roads.picture, "irregular_maze", roads.hints)


def test_a_dark_stretch_of_road_is_not_taken_for_a_gap():
    case = sample("irregular_maze", 2, "1")
    route = case.level.solution
    is_shaded = (paint_cell(case, route[len(route) // 2], (1, 2, 3), radius=1) == (1, 2, 3)).all(axis=2)
    case.picture[is_shaded] //= 4
    assert is_same_level(read_level(case.picture, "irregular_maze", case.hints).level, case)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--start", "12"], "Give a pixel as X,Y"),
        (["--start", "nan,3"], "Give a pixel as X,Y"),
        (["--start", "4000,3"], "lies outside"),
        (["--start", "15,15"], "but something is at 105,195"),
        (["--box", "45,45"], "maze has no box"),
        (["--game", "maze3d"], "cannot be read from a picture"),
        (["--out", "maze.png"], "End the name in .json or .txt"),
        (["--overlay", "maze.png"], "needs a .png of its own"),
        (["--game", "pathfinder", "--out", "a.txt"], "roads cannot be written"),
    ],
)
def test_bad_arguments_are_refused_and_nothing_is_lost(cli, arguments, cause):
    case = sample("maze", 2, "1")
    write_image(Path("maze.png"), case.picture)
    done = cli("level", "maze.png", "--game", "maze", "--out", "a.json", *flags(case.hints), *arguments)
    assert cause in done.refusal()
    assert np.array_equal(read_image(Path("maze.png")), case.picture)
    assert not Path("a.json").exists()


@pytest.mark.parametrize(
    ("name", "game", "start", "goal"),
    [
        ("veo3__maze_5x5_square", "maze", (434, 154), (846, 360)),
        ("veo3__maze_9x9_square", "maze", (770, 490), (380, 100)),
        ("veo3__maze_irregular", "irregular_maze", (275, 125), (1092, 544)),
    ],
)
def test_real_videos_are_exact_from_frame_0_and_two_points(reference_data, name, game, start, goal):
    frames = np.stack(list(VideoFile(reference_data / f"real-videos/videos/{name}.mp4").frames(halved=True)))
    reading = read_level(frames[0], game, {"start": np.divide(start, 2), "goal": np.divide(goal, 2)})
    assert not reading.warnings
    assert verify_video(frames, reading.level, frames[0]).exact
    for spoiled in (frames[::-1], frames[: len(frames) // 3]):
        assert not verify_video(spoiled, reading.level, frames[0]).solved
    # The agent slides straight to the goal, over the scene that its first and last frames show between them.
    (x, y), reach = np.divide(start, 2).astype(int), round(0.4 * reading.level.cell_pixels)
    around = np.s_[y - reach - 6 : y + reach + 6, x - reach - 6 : x + reach + 6]
    scene = frames[0].copy()
    scene[around] = frames[-1][around]
    agent = np.dstack(
        [frames[0][y - reach : y + reach, x - reach : x + reach], np.full((2 * reach,) * 2, 255, np.uint8)]
    )
    straight = np.stack([frames[0], *[scene] * 40])
    for frame, place in zip(straight[1:], np.linspace(start, goal, 40) / 2, strict=True):
        paste(frame, agent, *place)
    assert "off_path" in [violation.kind for violation in verify_video(straight, reading.level, frames[0]).violations]


def test_real_thin_walls_and_a_drawn_line_are_read_as_labelled(reference_data):
    boards = sorted(reference_data.glob("real-videos/boards/*.json"))
    assert len(boards) == 8
    for path in boards:
        board = json.loads(path.read_text())
        [video] = reference_data.glob(f"real-videos/videos/{path.stem.replace('_', '__', 1)}*")
        box, counts = np.array(board["board_box_xywh"]), (board["cols"], board["rows"])
        hints = {role: box[:2] + np.add(board[role][::-1], 0.5) * box[2:] / counts for role in ("start", "goal")}
        picture, is_line = read_picture(video), "grid" in board
        reading = read_level(picture, "maze" if is_line else "thin_maze", hints)
        inner = reading.sketch.walls[1:-1, 1:-1]
        if is_line:
            assert inner.tolist() == [[symbol == "#" for symbol in row] for row in board["grid"]]
        else:
            sides = [place for place in np.argwhere(inner).tolist() if sum(place) % 2]
            assert sides == sorted(np.sum(board["walls_between"], axis=1).tolist())
        tolerances = Tolerances(answer="line") if is_line else None
        assert verify_video(video, reading.level, picture, tolerances=tolerances).exact, path.stem
