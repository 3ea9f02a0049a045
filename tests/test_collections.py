"""Other people's levels: XSB collections, and boards that are read from a picture by a key."""

import json
from pathlib import Path

import numpy as np
import pytest

import framewalk
from framewalk import FramewalkError
from framewalk.data import DataConfig, read_items
from framewalk.puzzles.cells.key import key_picture
from framewalk.video import resize, write_image, write_video

ROOMS = ["######\n#@ $.#\n#    #\n######", "  ####\n###  #\n#+$ *#\n#    #\n######"]
BOXOBAN = "".join(f"; {number}\n{room}\n\n" for number, room in enumerate(ROOMS))


def read(tmp_path, text, name="rooms.txt", encoding="utf-8"):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return read_items(DataConfig(path=tmp_path / name))


def test_a_collection_is_a_dataset_whose_own_solutions_are_exact(tmp_path):
    items = read(tmp_path, BOXOBAN)
    assert [(item.key, item.level.shortest) for item in items] == [("rooms_0000", 2), ("rooms_0001", 5)]
    assert items[1].level.rows[0] == "######"
    for task in (item.task() for item in items):
        assert framewalk.verify_video(np.stack(list(task.solutions[0])), task.level, task.image).exact


@pytest.mark.parametrize(
    ("text", "name", "encoding"),
    [
        (BOXOBAN.replace("\n", "\r\n"), "ROOMS.TXT", "utf-16"),
        (BOXOBAN.replace("\n", "\n\n"), "rooms.txt", "utf-8-sig"),
        (
            f"My rooms, by José\n\n{ROOMS[0]}\nTitle: one\nComment:\n####\n#@$.\nComment-End:\n{ROOMS[1]}\n",
            "a.sok",
            "cp1252",
        ),
        ("\n\n".join(ROOMS).replace(" ", "-"), "a.xsb", "utf-8"),
    ],
)
def test_other_spellings_give_the_same_levels(tmp_path, text, name, encoding):
    clean = [item.level.start for item in read(tmp_path, BOXOBAN, "clean.xsb")]
    assert [item.level.start for item in read(tmp_path, text, name, encoding)] == clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("6#\n#@ $.#\n6#", "line 1 is no row"),
        ("######\n#@ o.#\n######", "line 2 is no row"),
        ("\n".join(ROOMS), "one player"),
        ("######\n\n#@ $.#\n#    #\n######", "line 3: walls do not enclose"),
    ],
)
def test_no_row_of_a_collection_is_passed_over(tmp_path, text, message):
    with pytest.raises(FramewalkError, match=message):
        read(tmp_path, text, "rooms.xsb")


def test_folders_give_a_collection_its_splits_and_it_is_scored(cli):
    for split, room in zip(("train", "test"), ROOMS, strict=True):
        Path("rooms", split).mkdir(parents=True)
        Path("rooms", split, "000.txt").write_text(f"; 0\n{room}\n")
    test, train = read_items(DataConfig(path=Path("rooms")))
    assert (train.split, test.split) == ("train", "eval")
    write_video(Path("videos/000_0000.mp4"), test.task().solutions[0])
    assert cli("score", "rooms/test/000.txt", "videos", "--out", "scores", "--json").json()["summary"]["exact"] == 1


@pytest.mark.parametrize(("game", "skin"), [("sudoku", "3"), ("hanoi", "2"), ("key_door", "1")])
def test_level_reads_a_board_by_its_key(cli, game, skin):
    [task] = framewalk.generate_levels(game, 1, skin=skin, difficulty="medium", frames=40)
    height, width = task.image.shape[:2]

    def framed(frame):
        return np.pad(resize(frame, width + 60, height + 20), [(30, 10), (20, 44), (0, 0)], constant_values=255)

    write_image(Path("board.png"), framed(task.image))
    write_image(Path("key.png"), key_picture(task.level.key))
    found = cli("level", "board.png", "--game", game, "--key", "key.png", "--out", "states/board.json", "--json").json()
    assert (found["grid"], found["shortest"]) == (task.level.rows, task.level.shortest)
    assert framewalk.verify_video(np.stack([framed(frame) for frame in task.solutions[0]]), "states/board.json").exact


def test_level_writes_nothing_if_a_cell_is_like_no_symbol_and_replaces_no_mended_state(cli):
    [task] = framewalk.generate_levels("lights_out", 1, difficulty="hard")
    write_image(Path("key.png"), key_picture(task.level.key))
    spoiled, command = task.image.copy(), ("level", "board.png", "--game", "lights_out", "--out", "board.json")
    spoiled[48:96, :48] = 0, 200, 0
    write_image(Path("board.png"), spoiled)
    assert "Give --key" in cli(*command).refusal()
    assert f"\n?{task.level.rows[1][1:]}\n" in cli(*command, "--key", "key.png").refusal()
    assert not Path("board.json").exists()
    write_image(Path("board.png"), task.image)
    Path("board.json").write_text("{}")
    assert "may have been mended" in cli(*command, "--key", "key.png").refusal()


def test_level_reads_other_renderers_pictures(cli, reference_data, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1])
    folders = sorted(path.parent for path in (reference_data / "grid-games").glob("*/state.json"))
    assert len(folders) == 6
    for folder in folders:
        state = json.loads((folder / "state.json").read_text())
        game = "sokoban" if state["game_type"] == "sokoban" else "examples.minigrid_lava:LavaCrossing"
        key = ("--key", folder / "key.png", "--key-row", state["key"]["rows"][0])
        found = cli("level", folder / "first.png", "--game", game, *key, "--out", f"{folder.name}.json", "--json")
        assert found.json()["grid"] == state["rows"]
