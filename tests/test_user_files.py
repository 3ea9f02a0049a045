"""Data in the shapes that other tools give it."""

import json
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from helpers import tiny
from PIL import Image

from framewalk import FramewalkError
from framewalk.data import DataConfig, Dataset, LevelsConfig, read_items
from framewalk.data.demonstrations_config import DemonstrationsConfig
from framewalk.data.writers.vrbench import write_dataset
from framewalk.storage.files import write_text
from framewalk.storage.table import whole_number
from framewalk.video import Clip, VideoFile, evenly_spaced, evenly_timed, read_image, retime, write_image, write_video

GREYS = np.arange(5, dtype=np.uint8).repeat(32 * 32 * 3).reshape(5, 32, 32, 3) * 50


def read(path, **settings):
    return read_items(DataConfig(path=path, **settings))


def summary(items):
    return [(item.key, item.prompt, item.image and item.image.name, len(item.clips), item.split) for item in items]


def test_clips_with_their_captions_beside_them_are_a_dataset(tmp_path, capsys):
    for name in ("a.mp4", "test/a.MP4", "bare.mp4"):
        write_video(tmp_path / name, GREYS)
    write_image(tmp_path / "a.png", GREYS[0])
    (tmp_path / "a.txt").write_bytes("\ufeffone\r\ntwo\r\n".encode())
    (tmp_path / "test/A.TXT").write_text("three")
    assert summary(read(tmp_path)) == [("a", "one\ntwo", "a.png", 1, ""), ("test/a", "three", None, 1, "eval")]
    assert "1 files in" in capsys.readouterr().err
    write_video(tmp_path / "a.webm", GREYS)
    with pytest.raises(FramewalkError, match="would share one caption"):
        read(tmp_path)


def test_other_trainers_manifests_are_read(tmp_path, capsys):
    write_video(tmp_path / "videos/a.mp4", GREYS)
    write_image(tmp_path / "images/a.png", GREYS[0])
    (tmp_path / "train.jsonl").write_text(json.dumps({"video_path": "a.mp4", "caption": "go"}))
    (tmp_path / "test.jsonl").write_text(json.dumps({"image_path": "a.png", "caption": "stay"}))
    assert summary(items := read(tmp_path)) == [
        ("eval/row_0001", "stay", "a.png", 0, "eval"),
        ("train/row_0001", "go", None, 1, "train"),
    ]
    assert items[0].extra == {"image_path": "a.png"}
    assert capsys.readouterr().err == ""
    (tmp_path / "other.csv").write_text("prompt,clip\ngo,videos/a.mp4\n")
    with pytest.raises(FramewalkError, match="the column 'clip' names files, but is not read"):
        read(tmp_path / "other.csv")
    for setting in ("from_text", "extra_files"):
        assert read(tmp_path / "other.csv", **{setting: True})[0].extra == {"clip": "videos/a.mp4"}


@pytest.mark.parametrize(
    "files",
    [
        {"metadata.csv": "file_name,text\na.mp4,go\n"},
        {"metadata.json": '[{"file_path": "train/a.mp4", "text": "go", "type": "video"}]'},
        {"metadata.jsonl": '{"videos": ["train/a.mp4"], "prompt": "go", "images": []}'},
        {"train/metadata.jsonl": '{"file_name": "a.mp4", "caption": "go"}'},
        {"prompt.txt": "go\n\n", "videos.txt": "train/a.mp4"},
        {"Prompts.txt": "go", "videos.txt": "train\\a.mp4\r\n"},
        {"train/a.mp4.txt": "go"},
        {"train/a.caption": "go"},
        {"captions/a.txt": "go"},
    ],
)
def test_each_tools_layout_gives_the_clip_and_its_prompt(tmp_path, files):
    write_video(tmp_path / "train/a.mp4", GREYS)
    for name, text in files.items():
        write_text(tmp_path / name, text)
    [item] = read(tmp_path)
    assert (item.prompt, item.clips[0].path, item.split) == ("go", tmp_path / "train/a.mp4", "train")


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"prompt.txt": "go\nstay", "videos.txt": "train/a.mp4"}, "prompt.txt has 2 lines and videos.txt has 1"),
        ({"metadata.csv": "file_name,text\ngone.mp4,go"}, "line 2: there is no file 'gone.mp4'"),
        ({"metadata.csv": "file_name,text\na.mp4,go", "test/a.mp4": "x"}, "'a.mp4' could be"),
        ({"metadata.jsonl": '{"prompt": "go", "images": ["a.png", "b.png"]}'}, "lists 2 files"),
    ],
)
def test_files_and_prompts_are_never_paired_by_guessing(tmp_path, files, cause):
    write_video(tmp_path / "train/a.mp4", GREYS)
    for name, text in files.items():
        write_text(tmp_path / name, text)
    with pytest.raises(FramewalkError, match=cause):
        read(tmp_path)


def test_a_rows_negative_prompt_and_listed_picture_reach_its_task(tmp_path):
    write_image(tmp_path / "images/a.png", GREYS[1])
    (tmp_path / "m.jsonl").write_text('{"prompt": "go", "images": ["a.png"], "negative_prompt": "still"}')
    task = read(tmp_path / "m.jsonl")[0].task()
    assert (task.negative_prompt, task.image.mean()) == ("still", 50)


def test_deep_clips_are_read_and_too_deep_ones_refused(tmp_path):
    for depth in (0, 13):
        write_video(clip := tmp_path.joinpath(*"d" * depth, "a.mp4"), GREYS)
        clip.with_suffix(".txt").write_text("go")
    assert len(read(tmp_path)) == 2
    tmp_path.joinpath(*"d" * 65).mkdir(parents=True)
    with pytest.raises(FramewalkError, match="deeper than the limit, 64"):
        read(tmp_path)


def test_a_folder_with_two_datasets_is_not_guessed_at(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "metadata.csv").write_text(f"prompt\n{name}\n")
    assert read(tmp_path / "b")[0].prompt == "b"
    with pytest.raises(FramewalkError, match="it holds both"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("folder", "table", "is_generic"),
    [
        ("maze_1_easy", "video,prompt,image\nv.mp4,MINE,eval/maze/1/easy/images/easy_0001.png", False),
        ("maze_1_easy", "Video;Caption\neval\\maze\\1\\easy\\videos\\easy_0001_0.mp4;MINE", False),
        ("all", "prompt,image\nMINE,eval/maze/1/easy/images/easy_0001.png\nNO,maze/2/easy/images/easy_0001.png", False),
        ("maze_1_easy", "prompt,image\nMINE,easy_0002.png", True),
    ],
)
def test_a_benchmarks_prompts_are_found_or_their_absence_is_told(tmp_path, capsys, folder, table, is_generic):
    written = write_dataset(tmp_path, LevelsConfig(width=84, height=84, frames_per_cell=1), "eval", 0, 1)
    for file in (written.folder / "generated.json", *tmp_path.glob("metadata/*/*/*")):
        file.unlink()
    (tmp_path / "metadata/eval" / folder / "metadata.csv").write_text(table)
    assert (read(tmp_path)[0].prompt != "MINE") == is_generic
    assert ("1 of 1 levels" in capsys.readouterr().err) == is_generic
    (tmp_path / "metadata/eval" / folder / "metadata.csv").write_text("prompt,picture\nMINE,easy_0001.png")
    with pytest.raises(FramewalkError, match="its columns are prompt, picture"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("game", "words"), [("trapfield", "touches the traps"), ("maze3d", "The ball leaves the start cube")]
)
def test_a_benchmark_without_prompts_gets_ones_that_fit_each_game(tmp_path, game, words):
    written = write_dataset(tmp_path, LevelsConfig(game=game, width=84, height=84, frames_per_cell=1), "train", 0, 1)
    for file in (written.folder / "generated.json", *tmp_path.glob("metadata/*/*/*")):
        file.unlink()
    assert words in read(tmp_path)[0].prompt
    assert words not in read(tmp_path, words={})[0].prompt


@pytest.mark.parametrize(
    ("fit", "red_share", "black_share"),
    [(None, 1 / 16, 3 / 4), ("stretch", 1 / 4, 0), ("crop", 1, 0), ("pad", 1 / 16, 3 / 4)],
)
def test_clips_of_another_shape(tmp_path, fit, red_share, black_share):
    tall = np.full((3, 128, 32, 3), 255, np.uint8)
    tall[:, 48:80, :, 1:] = 0
    write_video(tmp_path / "tall.mp4", tall, crf=0)
    write_image(tmp_path / "tall.png", tall[0])
    write_video(tmp_path / "square.mp4", GREYS)
    (tmp_path / "m.csv").write_text("prompt,video,image\ntall,tall.mp4,tall.png\nsquare,square.mp4,\n")
    dataset = Dataset(DataConfig(path=tmp_path / "m.csv", width=32, height=32, frames=3, fit=fit))
    task, video = next(pair for pair in dataset.demonstrations(DemonstrationsConfig()) if pair[0].prompt == "tall")
    for pixels in (task.image, video):
        assert ((pixels[..., 0] > 200) & (pixels[..., 1] < 50)).mean() == red_share
        assert (pixels[..., 0] < 50).mean() == black_share


@pytest.mark.parametrize(
    ("size", "shape"), [((1280, 704), (704, 1280)), ((832, 480), (720, 1248)), ((512, 512), (1280, 1280))]
)
def test_by_default_only_a_sliver_is_cut(size, shape):
    assert DataConfig(width=size[0], height=size[1]).reshape(np.zeros((720, 1280, 3), np.uint8)).shape[:2] == shape


def write_timed(path, milliseconds):
    if path.suffix != ".mp4":
        first, *rest = map(Image.fromarray, GREYS)
        return first.save(path, save_all=True, append_images=rest, duration=milliseconds, lossless=True)
    with av.open(str(path), "w") as out:
        stream = out.add_stream("libx264", rate=25, width=32, height=32, options={"bf": "0"})
        packets = [p for grey in GREYS for p in stream.encode(av.VideoFrame.from_ndarray(grey, format="rgb24"))]
        for packet, start, length in zip(packets + stream.encode(None), np.cumsum([0, *milliseconds]), milliseconds):  # noqa: B905
            packet.time_base, packet.pts, packet.dts, packet.duration = Fraction(1, 1000), start, start, length
            out.mux(packet)
    return None


@pytest.mark.parametrize("suffix", [".gif", ".webp", ".png", ".mp4"])
def test_a_frame_that_is_held_is_retimed_by_its_time(tmp_path, suffix):
    def shown(milliseconds, count, start=0):
        write_timed(file := tmp_path / f"clip{suffix}", milliseconds)
        return np.rint(retime(Clip(file, start), count, 8, 8).mean(axis=(1, 2, 3)) / 50).tolist()

    assert shown([40, 40, 40, 40, 200], 9) == [0, 1, 2, 3, 4, 4, 4, 4, 4]
    assert shown([200, 40, 40, 40, 40], 5) == [0, 0, 0, 2, 4]
    assert shown([200, 40, 40, 40, 40], 4, start=1) == [1, 2, 3, 4]
    assert shown([40, 50, 40, 40, 50], 9) == evenly_spaced(5, 9)


@pytest.mark.parametrize("suffix", [".mp4", ".webm", ".mkv"])
def test_an_even_video_is_retimed_by_its_frames(tmp_path, suffix):
    write_video(file := tmp_path / f"clip{suffix}", np.tile(GREYS, (9, 1, 1, 1)), fps=30)
    assert evenly_timed(VideoFile(file), 9) == evenly_spaced(45, 9)


def test_what_is_transparent_is_laid_on_white(tmp_path):
    clear = np.zeros((2, 16, 16, 4), np.uint8)
    clear[:, :4, :, 3], clear[1, 4:6, :, 3] = 255, 255
    first, second = map(Image.fromarray, clear)
    for name, picture in (("a.png", first), ("a.webp", first), ("grey.png", first.convert("LA"))):
        picture.save(tmp_path / name, lossless=True)
        assert read_image(tmp_path / name)[:, 0, 0].tolist() == [0] * 4 + [255] * 12
    Image.new("RGBA", (4, 4), (0, 255, 55, 51)).save(tmp_path / "half.png")
    assert read_image(tmp_path / "half.png")[0, 0].tolist() == [204, 255, 215]
    with av.open(str(tmp_path / "b.mov"), "w") as out:
        stream = out.add_stream("png", rate=25, width=16, height=16, pix_fmt="rgba")
        for frame in (*(av.VideoFrame.from_ndarray(pixels, format="rgba") for pixels in clear), None):
            out.mux(stream.encode(frame))
    for name in ("b.png", "b.gif"):
        first.save(tmp_path / name, save_all=True, append_images=[second])
    for name in ("b.png", "b.gif", "b.mov"):
        assert [(frame == 255).mean() for frame in VideoFile(tmp_path / name)] == [12 / 16, 10 / 16]


@pytest.mark.parametrize("column", ["video", "image_path"])
def test_pictures_train_as_clips_of_one_frame(cli, t2v, column):
    write_image(Path("square.png"), GREYS[2])
    Path("m.csv").write_text(f"{column},prompt\nsquare.png,grey\n")
    command = "sft", "wan22-5b-sft", *tiny(t2v, "batch_size=1", "steps=1"), "data.path=m.csv", "out=run"
    if column == "video":
        assert "m.csv: line 2: square.png is a still picture" in cli(*command).refusal()
    done = cli(*command, "data.frames=1")
    assert done.status == 0, done.err
    assert cli("sample", "run", "--prompt", "grey", "--out", "grey.mp4").status == 0
    assert len(list(VideoFile("grey.mp4"))) == 1


def test_the_reference_files_are_read_as_they_should_be(reference_data):
    files = reference_data / "user-files"
    for name in ("caption-sidecars", "musubi-jsonl/clips.jsonl", "musubi-jsonl/pictures.jsonl", "images-subfolder"):
        assert {(item.prompt, item.task().image.ndim) for item in read(files / name)} == {
            ("a red square slides right", 3)
        }
    assert len(read(files / "vbvr-layout")[0].clips) == 1
    assert read_image(files / "transparent-picture/black-square-on-clear.png")[0, 0].tolist() == [255] * 3
    assert evenly_timed(VideoFile(files / "uneven-frame-times/hold.gif"), 5) == [0, 8, 8, 8, 8]
    assert evenly_timed(VideoFile(files / "uneven-frame-times/hold.mp4"), 5) == [0, 0, 0, 0, 8]
    assert evenly_timed(VideoFile(files / "edit-list/trimmed.mp4")) == list(range(107))
    assert [len(set(item.task().image.shape[:2])) for item in read(files / "portrait-stretched")] == [1, 1]


def test_numbers_and_accents_as_spreadsheets_and_macos_write_them(tmp_path):
    write_video(tmp_path / "a.mp4", GREYS)
    (tmp_path / "m.csv").write_text("id;prompt;video;lead_in\ncafe\u0301;cafe\u0301;a.mp4;1,2E+01\n", encoding="utf-8")
    assert [(item.key, item.prompt, item.clips[0].start) for item in read(tmp_path / "m.csv")] == [
        ("caf\u00e9", "caf\u00e9", 12)
    ]
    assert [whole_number(text) for text in ("3.0", "1,200", "1.5", "-1", "1e99")] == [3, None, None, None, None]
