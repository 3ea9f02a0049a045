"""Videos in the forms that people have them, through `verify`."""

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from framewalk import FramewalkError, verify_video
from framewalk.data import LevelsConfig, find_levels
from framewalk.data.writers.vrbench import write_dataset
from framewalk.scoring.videos.matching import match_videos
from framewalk.video import VideoFile, read_image, reading, stills, write_video


@pytest.fixture(scope="module")
def level(tmp_path_factory):
    root = tmp_path_factory.mktemp("数据 set")
    folder = write_dataset(root, LevelsConfig(game="maze", skin="2", frames=25), "eval", 0, 1).folder
    return folder / "states/easy_0001.json", np.stack(list(VideoFile(folder / "videos/easy_0001_0.mp4")))


def write_gif(path, frames):
    first, *rest = map(Image.fromarray, frames)
    first.save(path, "GIF", save_all=True, append_images=rest, duration=50)


def write_animation(path, frames, **options):
    first, *rest = map(Image.fromarray, frames)
    first.save(path, save_all=True, append_images=rest, duration=50, **options)


def write_trimmed(path, frames):
    """Three frames of the solved level come first in the file, and an edit list cuts them."""
    write_video(plain := path.with_name("plain.mp4"), frames[[-1, -1, -1, *range(len(frames))]])
    with av.open(str(plain)) as source, av.open(str(path), "w") as out:
        stream = out.add_stream_from_template(video := source.streams.video[0])
        cut = round(3 / video.average_rate / video.time_base)
        for packet in (packet for packet in source.demux() if packet.size):
            packet.stream, packet.pts, packet.dts = stream, packet.pts - cut, packet.dts - cut
            out.mux(packet)


def write_frames(path, frames, mode="RGB", suffix=".png"):
    path.mkdir()
    (path / "notes.txt").write_text("not a frame")
    for index, frame in enumerate(frames):
        Image.fromarray(frame).convert(mode).save(path / f"Frame {index}{suffix}")


def write_fast_start(path, frames):
    write_video(plain := path.with_name("plain.mp4"), frames)
    with av.open(str(plain)) as source, av.open(str(path), "w", options={"movflags": "faststart"}) as out:
        stream = out.add_stream_from_template(source.streams.video[0])
        for packet in (packet for packet in source.demux() if packet.size):
            packet.stream = stream
            out.mux(packet)


WRITERS = {
    "迷宫 video.mp4": write_video,
    "a:b 100%d.MP4": write_video,
    "fast-start.mp4": write_fast_start,
    "video.webm": write_video,
    "video.MOV": write_video,
    "video.gif": write_gif,
    "video.webp": lambda path, frames: write_animation(path, frames, lossless=True),
    "video.PNG": write_animation,
    "poster.apng": lambda path, frames: write_animation(path, frames[[-1, *range(len(frames))]], default_image=True),
    "trimmed.mp4": write_trimmed,
    "odd.mp4": lambda path, frames: write_video(path, (cv2.resize(frame, (333, 187)) for frame in frames)),
    "frames": write_frames,
    "alpha frames": lambda path, frames: write_frames(path, frames, "RGBA"),
    "jpeg frames": lambda path, frames: write_frames(path, frames, suffix=".JPG"),
    "grey frames": lambda path, frames: write_frames(path, frames, "L"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_ordinary_form_of_a_video_verifies(level, tmp_path, name):
    state, frames = level
    WRITERS[name](tmp_path / name, frames)
    verdict = verify_video(tmp_path / name, state)
    assert (verdict.exact, len(verdict.track)) == (True, 25), verdict.describe()


def test_the_same_frames_are_written_as_the_same_bytes(tmp_path):
    rng, written = np.random.default_rng(0), set()
    ground = cv2.resize(rng.integers(30, 226, (12, 12, 3), np.uint8), (336, 336), interpolation=cv2.INTER_NEAREST)
    frames = [np.roll(ground, step // 2, axis=1) + rng.integers(0, 12, ground.shape, np.uint8) for step in range(30)]
    for _ in range(8):
        rng.random(rng.integers(10**5, 10**6))  # an encoder must not depend on what was in memory before
        write_video(tmp_path / "video.mp4", frames, crf=26)
        written.add((tmp_path / "video.mp4").read_bytes())
    assert len(written) == 1


def test_frames_in_memory_may_be_grey_or_have_alpha(level):
    state, frames = level
    grey = np.stack([cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames])
    for form in (list(frames), np.pad(frames, [(0, 0)] * 3 + [(0, 1)], constant_values=255), grey, grey[..., None]):
        assert verify_video(form, str(state)).exact
    assert not verify_video(grey[:10], state).solved


@pytest.mark.parametrize("name", ["video.MOV", "fast-start.mp4", "video.webm", "video.gif", "video.webp", "video.PNG"])
def test_a_truncated_video_is_refused(level, tmp_path, name):
    WRITERS[name](path := tmp_path / name, level[1])
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 9 // 10])
    with pytest.raises(FramewalkError, match=f"{name}.*truncated"):
        verify_video(path, level[0])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"not a video" * 50, "not a readable video"),
        (b"ffconcat version 1.0\nfile real.mp4\n", "not a readable"),
    ],
    ids=["empty", "text", "playlist"],
)
def test_what_is_not_a_video_is_refused(level, tmp_path, content, message):
    write_video(tmp_path / "real.mp4", level[1])
    (tmp_path / "bad.mp4").write_bytes(content)
    with pytest.raises(FramewalkError, match=rf"bad\.mp4.*{message}"):
        verify_video(tmp_path / "bad.mp4", level[0])


@pytest.mark.parametrize(("limit", "value"), [("MAX_VIDEO_BYTES", 100), ("MAX_FRAMES", 24), ("MAX_SIDE", 209)])
def test_a_video_past_a_limit_is_refused(level, tmp_path, monkeypatch, limit, value):
    write_video(tmp_path / "video.mp4", level[1])
    monkeypatch.setattr(stills if limit == "MAX_SIDE" else reading, limit, value)
    with pytest.raises(FramewalkError, match="limit"):
        next(iter(VideoFile(tmp_path / "video.mp4")))


def test_an_animation_is_a_video_and_a_still_picture_is_not(level, tmp_path):
    state, frames = level
    for suffix in (".png", ".webp"):
        write_animation(tmp_path / f"easy_0001{suffix}", frames)
        Image.fromarray(frames[0]).save(tmp_path / f"easy_0001_poster{suffix}")
    [videos] = match_videos(find_levels(state.parent.parent), tmp_path).videos.values()
    assert sorted(video.name for video in videos) == ["easy_0001.png", "easy_0001.webp"]
    with pytest.raises(FramewalkError, match="still picture"):
        verify_video(tmp_path / "easy_0001_poster.png", state)


def test_frames_of_two_sizes_are_refused(level, tmp_path):
    write_frames(tmp_path / "frames", [level[1][0], level[1][1][:100]])
    with pytest.raises(FramewalkError, match="frame 1 is not the size"):
        verify_video(tmp_path / "frames", level[0])


def test_the_overlay_marks_the_first_violation(level, cli):
    state, frames = level
    write_video(path := state.parent.parent / "cheat.mp4", frames[[0, 1, 2, -1]])
    for name in ("overlay.png", "overlay.mp4"):
        assert "jumps" in cli("verify", path, "--state", state, "--overlay", name).out
    drawn = list(VideoFile("overlay.mp4"))
    is_red = [
        bool(frame[1, 100, 0] > 200 and frame[1, 100, 1] < 60)
        for frame in [*drawn, read_image(path.cwd() / "overlay.png")]
    ]
    assert is_red == [False, False, False, True, True]
    assert "its own input" in cli("verify", path, "--state", state, "--overlay", path).refusal()


def test_an_over_long_video_that_states_no_length_is_refused_before_a_frame_is_decoded(tmp_path, monkeypatch):
    write_video(tmp_path / "long.mkv", np.zeros((6, 16, 16, 3), np.uint8))
    monkeypatch.setattr("framewalk.video.reading.MAX_FRAMES", 5)
    with pytest.raises(FramewalkError, match="longer than the limit"):
        next(iter(VideoFile(tmp_path / "long.mkv")))
