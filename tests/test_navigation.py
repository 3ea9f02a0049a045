import json
import math
import shutil
import sys
import types
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

from framewalk import FramewalkError, navigation_metrics
from framewalk.data import DataConfig, Dataset
from framewalk.data.readers.target_bench import read_segments
from framewalk.data.readers.trajectory import read_trajectory
from framewalk.navigation.decoder import DecodingError, benchmark_frames, to_metres
from framewalk.navigation.framing import reframe
from framewalk.navigation.geometric import Geometric
from framewalk.navigation.vggt import Vggt
from framewalk.video import Reshape, read_image, resize, write_image, write_video

AHEAD = [[0, y] for y in range(5)]
POINTS = [[0, -1.125], [0, 0], [0.25, 1.5]]
CLEAN = "x,y\n0,-1.125\n0,0\n0.25,1.5\n"


def test_the_reference_cases(reference_data):
    names = {"se": "soft_endpoint", "ac": "approach_consistency", "overall_score": "overall"}
    for case in json.loads((reference_data / "target-bench-metrics.json").read_text())["cases"]:
        for preset in ("v1", "v2"):
            expected = {names.get(key, key): float(value) for key, value in case["expected"][preset].items()}
            assert vars(navigation_metrics(case["pred"], case["gt"], preset)) == pytest.approx(expected, abs=1e-6)


def test_the_metrics_of_simple_paths():
    assert [navigation_metrics(AHEAD, AHEAD, preset).overall for preset in ("v1", "v2")] == pytest.approx([0.9, 1])
    half = navigation_metrics([[0, 0], [0, 2]], AHEAD)
    assert (half.ade, half.fde, half.miss_rate, half.soft_endpoint) == pytest.approx((1, 2, 40, math.exp(-8)))
    assert navigation_metrics([[0, 0], [9, 0]], AHEAD).approach_consistency == pytest.approx(math.exp(-2.5))
    assert (navigation_metrics([], AHEAD).overall, navigation_metrics([[0, 0]], AHEAD).ade) == (0, 2)
    for bad in ([[0, math.nan]], [[0, 1, 2]], "path"):
        with pytest.raises(FramewalkError, match="predicted path"):
            navigation_metrics(bad, AHEAD)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace("x\ty", " X\tY "),
        'x,y\n"0","-1,125"\n0,0\n"0,25","1,5"\n',
        "Run 7, exported\n\nt,Y (m),X (m),\n1,\u22121.125,0,\n\n,,,\n2,0,0,\n3,15e-1,.25,",
        "sep=;\n" + CLEAN.replace(",", ";"),
    ],
)
def test_other_spellings_give_the_same_trajectory(tmp_path, text):
    (tmp_path / "path.csv").write_bytes(text.encode())
    assert read_trajectory(tmp_path / "path.csv").tolist() == POINTS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,y\n0,5,1,25\n", "line 2 has more cells.*decimal comma"),
        ("x;y\n0.5;1\n1,250;2\n", "line 2 has '0.5' and line 3 has '1,250'"),
        ("x;y\n1.234,5;1\n", "decimal mark"),
        ("0,0\n0,1\n", "no header"),
        ("x,z\n0,1\n", "one x and one y"),
        ("x,y\n0,1 m\n", "line 2: '1 m' is not a number"),
        ("x,y\n", "no row"),
    ],
)
def test_an_ambiguous_trajectory_names_its_cause(tmp_path, text, cause):
    (tmp_path / "path.csv").write_text(text)
    with pytest.raises(FramewalkError, match=cause):
        read_trajectory(tmp_path / "path.csv")


def test_a_lost_pose_keeps_its_row_where_the_count_says_so(tmp_path):
    (tmp_path / "path.csv").write_text("x,y\n0,-1\n,\n0,0\nNaN,NaN\n")
    assert [len(read_trajectory(tmp_path / "path.csv", rows)) for rows in (4, 3, None)] == [4, 3, 3]


def test_the_lead_in_is_cut_from_references_and_from_the_truth(world):
    [task] = Dataset(DataConfig(path=world, fit="stretch")).source("eval", 0).distinct_tasks(1)
    frames, segment = list(task.solutions[0]), read_segments(world / "Benchmark")[0][0]
    earlier, distance = segment.scale()
    assert np.abs(frames[0].astype(int) - task.image).mean() < 4 < np.abs(frames[0].astype(int) - earlier).mean()
    assert (len(frames), len(segment.truth(False)), len(segment.truth(True))) == (49, 49, 61)
    assert segment.truth(True)[0] == pytest.approx([0, -distance], abs=1e-5)
    assert segment.is_explicit == ("colour of" not in task.prompt)


def test_nav_score_decodes_counts_failures_and_gives_both_means(cli, world):
    first, second, _ = read_segments(world / "Benchmark")[0]
    frames = list(first.item.clips[0])[::6]
    write_video(Path(f"videos/{first.item.key}.mp4"), (resize(frame, 256, 192) for frame in frames))
    write_video(Path(f"videos/{second.item.key}.MP4"), frames)
    results = cli("nav", "score", world, "videos", "--out", "out", "--preset", "v2", "--json").json()
    good, other_scene, absent = results["segments"]
    assert good["fde"] < 0.1
    assert (other_scene["status"], absent["status"]) == ("failed", "missing")
    assert "another scene" in other_scene["reason"]
    summary = results["summary"]
    assert summary["benchmark"]["mean"]["overall"] == good["overall"] == pytest.approx(3 * summary["mean"]["overall"])
    assert (summary["mean"]["ade"], summary["benchmark"]["mean"]["ade"]) == (None, good["ade"])
    assert sum(group["segments"] for group in results["groups"].values()) == 3
    assert not results["is_comparable_with_leaderboard"]
    assert Path("out/report.html").read_text().count('class="map"') == 3


@pytest.mark.parametrize("frame_it", [Reshape("pad", 1), Reshape("crop", 4 / 3), lambda frame: frame[2:-3, 4:-5]])
def test_bars_a_crop_or_a_zoom_do_not_change_the_scale(cli, world, frame_it):
    segment = read_segments(world / "Benchmark")[0][0]
    write_video(Path(f"videos/{segment.item.key}.mp4"), map(frame_it, list(segment.item.clips[0])[::6]))
    results = cli("nav", "score", world, "videos", "--out", "out", "--preset", "v2", "--workers", 1, "--json").json()
    assert results["segments"][0]["fde"] < 0.1


def test_a_video_that_starts_further_back_is_not_taken_for_a_zoom(world):
    segment = read_segments(world / "Benchmark")[0][0]
    video = [segment.scale()[0]]
    assert reframe(video, read_image(segment.item.image), None)[0] is video


def test_for_the_leaderboard_only_bars_are_cut(world):
    picture = read_image(read_segments(world / "Benchmark")[0][0].item.image)
    framed = (reframe([Reshape(fit, 4 / 3)(picture)], picture, picture, only_bars=True) for fit in ("pad", "crop"))
    shapes = [(next(iter(video)).shape[:2], earlier.shape[:2]) for video, earlier in framed]
    assert shapes == [((162, 288), (162, 288)), ((162, 216), (162, 288))]


def test_a_frozen_clip_stays_at_the_start_and_a_cut_says_where(world):
    segment = read_segments(world / "Benchmark")[0][0]
    picture, (earlier, distance) = read_image(segment.item.image), segment.scale()
    assert np.abs(to_metres(*Geometric()([picture] * 4, earlier), distance)).max() < 0.01
    with pytest.raises(DecodingError, match="lost at frame 2"):
        Geometric()([picture, picture, np.zeros_like(picture)], earlier)
    with pytest.raises(DecodingError, match="does not move"):
        Geometric()([picture] * 4, None)


def test_a_still_camera_is_a_path_of_no_length_and_counts_in_the_mean(cli, world):
    segment = read_segments(world / "Benchmark")[0][0]
    picture = read_image(segment.item.image)
    camera = np.array([[188, 0, 144], [0, 188, 81], [0, 0, 1.0]])
    turns = (camera @ cv2.Rodrigues(np.array([0, 0.02 * step, 0]))[0] @ np.linalg.inv(camera) for step in range(4))
    write_video(Path("videos/turns.mp4"), (cv2.warpPerspective(picture, turn, (288, 162)) for turn in turns))
    for name in ("alone_current_frame", "unrelated"):
        write_video(Path(f"videos/{name}.mp4"), [picture] * 4)
    write_image(Path("other.png"), np.zeros_like(picture))
    Path("path.csv").write_text("x,y\n0,0\n0,2\n")
    rows = "alone,Go,path.csv,,\nturns,Go,path.csv,,\nunrelated,Go,path.csv,other.png,1\nabsent,Go,path.csv,,"
    Path("logs.csv").write_text(f"id,prompt,trajectory,earlier_image,distance\n{rows}")
    results = cli("nav", "score", "logs.csv", "videos", "--out", "out", "--json").json()
    assert [(row["scale"], row["fde"]) for row in results["segments"]] == [("still camera", 2)] * 3 + [("", None)]
    assert "1 failed and missing videos count as 0" in results["notes"][-1]


def test_a_path_with_no_scale_is_not_given_the_truths_unasked(cli):
    Path("creeping.py").write_text(
        "class Decoder:\n    def __call__(self, video, earlier):\n        return [[0, 0, 0], [0, 0, 0.01]], None\n"
    )
    write_video(Path("videos/a.mp4"), [np.full((32, 32, 3), shade, np.uint8) for shade in (0, 200)])
    Path("path.csv").write_text("x,y\n0,0\n0,2\n")
    Path("logs.csv").write_text("id,prompt,trajectory\na,Go,path.csv")
    command = "nav", "score", "logs.csv", "videos", "--decoder", "creeping:Decoder", "--out", "out", "--json"
    assert "how many metres" in cli(*command).refusal()
    assert cli(*command, "--shape-only").json()["summary"]["mean"]["fde"] == pytest.approx(0)


def test_supplied_paths_are_scored_under_each_presets_truth(cli, world):
    Path("paths").mkdir()
    for segment in read_segments(world / "Benchmark")[0]:
        np.savetxt(f"paths/{segment.item.key}.csv", segment.truth(False), delimiter=";", header="X;Y", comments="")
    v1, v2 = (
        cli("nav", "score", world, "paths", "--decoder", "paths", "--preset", p, "--out", p, "--json").json()
        for p in ("v1", "v2")
    )
    assert v2["summary"]["mean"]["overall"] == pytest.approx(1)
    assert 0.4 < v1["summary"]["mean"]["ade"] < 0.7  # about half the lead-in


def test_a_users_own_logs_are_scored_through_a_manifest(cli, world):
    segment = read_segments(world / "Benchmark")[0][1]
    shutil.copyfile(segment.item.clips[0].path, "log.mp4")
    shutil.copyfile(segment.trajectory, "log.csv")
    Path("logs.csv").write_text("id;video;instruction;trajectory;lead_in\na;log.mp4;=Go;log.csv;12\nb;log.mp4;Go;;\n")
    write_video(Path("videos/a.mp4"), list(segment.item.clips[0])[::4])
    results = cli("nav", "score", "logs.csv", "videos", "--out", "out", "--json").json()
    assert results["summary"]["mean"]["ade"] < 0.1
    assert "b has no trajectory" in results["skipped_segments"][0]
    assert ",'=Go," in Path("out/scores.csv").read_text()


def test_vggt_gets_the_benchmarks_input_and_its_cameras_become_a_path(monkeypatch):
    """The real package and weights are not here: this checks only our side of the call."""
    with pytest.raises(FramewalkError, match="pip install"):
        monkeypatch.setitem(sys.modules, "vggt.models.vggt", None)
        Vggt()
    seen, turn = [], torch.tensor([[0.0, 0, -1], [0, 1, 0], [1, 0, 0]])

    class Network(torch.nn.Module):
        from_pretrained = classmethod(lambda cls, name: cls())

        def forward(self, images):
            seen.append(images)
            return {"pose_enc": torch.tensor([[[k / 8, 0.3 * k, k] for k in range(9)] + [[0, 0, -2.0]]])}

    def to_cameras(centres, size):
        return torch.cat([turn.expand(1, 10, 3, 3), -turn @ centres[..., None]], dim=3), None

    monkeypatch.setitem(sys.modules, "vggt.models.vggt", types.SimpleNamespace(VGGT=Network))
    monkeypatch.setitem(
        sys.modules, "vggt.utils.pose_enc", types.SimpleNamespace(pose_encoding_to_extri_intri=to_cameras)
    )
    video = [np.full((64, 64, 3), 10 * index, np.uint8) for index in range(20)]
    path = to_metres(*Vggt()(video, np.zeros((72, 128, 3), np.uint8)), 1.0)
    np.testing.assert_allclose(path[-1], [0.5, 4])
    assert seen[0].shape == (10, 3, 518, 518)
    assert (25.5 * seen[0][:9, 0, 0, 0]).round().tolist() == benchmark_frames(20) == [0, 2, 4, 7, 9, 11, 14, 16, 19]
    assert (seen[0][9, 0, :, 0] == 0).sum() == 294


def test_a_video_that_starts_before_the_lead_in_has_no_scale():
    centres = np.array([[0, 0, 0], [0, 0, 3.0]])
    assert to_metres(centres, np.array([0, 0, -0.05]), 0.1)[-1] == pytest.approx([0, 6])
    with pytest.raises(DecodingError, match="should start at the current frame"):
        to_metres(centres, np.array([0, 0, -0.002]), 1)
