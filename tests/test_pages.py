"""The pages, in headless Chromium."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from framewalk.report.scores import write_score_page
from framewalk.storage.results import load_results
from framewalk.storage.runs import Run
from framewalk.storage.video_history import VideoHistory

HOSTILE = "<img src=x onerror=document.title=1>"
IS_PLAYING = "[...document.querySelectorAll('video')].some(video => video.currentTime > 0 && video.videoWidth > 0)"


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Open a page and wait until a video plays. Nothing may fail, be fetched, become markup or overflow a phone."""
    page, trouble = browser.new_page(offline=True), []
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or trouble.append(request.url))
    page.on("pageerror", trouble.append)

    def go(path):
        page.goto(Path(path).absolute().as_uri())
        page.locator("#shown video").first.scroll_into_view_if_needed()
        page.wait_for_function(IS_PLAYING, timeout=60_000)
        assert page.locator("img").count() == 0
        page.set_viewport_size({"width": 375, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        page.set_viewport_size({"width": 1280, "height": 720})
        return page

    yield go
    page.close()
    assert trouble == []


def test_the_score_page_plays_filters_and_stays_light(cli, visit):
    cli("generate", "--count", 3, "--frames", 20, "--out", "data")
    (videos := Path(f"{HOSTILE} #1?")).mkdir()
    for name in ("easy_0001", "easy_0002"):
        shutil.copyfile("data/train/maze/1/easy/videos/easy_0001_0.mp4", videos / f"{name}.mp4")
    cli("score", "data", videos, "--out", "out", "--json").json()
    page = visit("out/report.html")
    assert HOSTILE in page.inner_text("h1")
    for name, value, level in (
        ("verdict", "exact", "0001"),
        ("verdict", "missing", "0003"),
        ("violation", "wrong_first_frame", "0002"),
    ):
        page.select_option(f"[name={name}]", value)
        assert [text[-4:] for text in page.locator("#shown figcaption b").all_inner_texts()] == [level]
        page.select_option(f"[name={name}]", "")

    results = load_results(Path("out/results.json"))
    write_score_page(Path("out/many.html"), results.model_copy(update={"outcomes": results.outcomes[:2] * 500}))
    page = visit("out/many.html")
    assert (page.locator("video").count(), page.inner_text("output")) == (60, "60 of 1000 shown")
    page.click("#more")
    assert page.locator("video").count() == 120


def test_a_report_compares_a_finished_run_with_one_that_is_going(cli, visit, sft_run):
    going = Run(shutil.copytree(sft_run, Path(HOSTILE)))
    for finished in (going.model, going.results_file("final").parent):
        shutil.rmtree(finished)
    with going.metrics_file.open("a") as file:
        file.write('{"step": 21, "lo')
    page = visit(cli("report", sft_run, going.path, "--json").json()["report"])
    assert page.locator("#shown section").first.locator("figcaption b").all_inner_texts() == ["sft", HOSTILE]
    assert page.locator(".charts svg").count() >= 2
    page.select_option("[name=verdict]", "exact")
    assert page.inner_text("output") == "0 of 0 shown"
    assert "latest" in visit(cli("report", going.path, "--json").json()["report"]).inner_text("#shown")


def test_the_navigation_page_shows_a_prompt_as_text(cli, visit, world):
    Path("videos").mkdir()
    shutil.copyfile(next(world.glob("Benchmark/*/*.mp4")), "videos/walk.mp4")
    for name in ("truth.csv", "videos/walk.csv"):
        Path(name).write_text("x,y\n0,0\n1,3\n")
    Path("logs.csv").write_text(f"id,instruction,trajectory\nwalk,{HOSTILE},truth.csv\n")
    cli("nav", "score", "logs.csv", "videos", "--decoder", "paths", "--out", "out", "--json").json()
    assert HOSTILE in visit("out/report.html").inner_text("figcaption")


def test_a_runs_page_shows_its_rollouts_and_one_level_over_time_before_its_tables(cli, visit, sft_run, monkeypatch):
    monkeypatch.setattr("framewalk.storage.video_history.MAX_STEPS", 3)
    options = "steps=4", "validation.every=2", "trackers=[tensorboard]", "out=run"
    cli("rl", "smoke-rl", f"init={sft_run}", *options, "--json").json()
    page = visit("run/report.html")
    assert [text.split()[-1] for text in page.locator("#rollouts h3").all_inner_texts()] in (
        ["1", "2", "4"],
        ["1", "3", "4"],
    )
    assert page.locator("#rollouts section").first.locator("b").all_inner_texts() == ["best", "worst"]
    assert page.locator(".strip").first.locator("b").all_inner_texts() == ["step 0", "step 2", "step 4"]
    assert page.locator("video").last.bounding_box()["y"] < page.locator("table").first.bounding_box()["y"]
    assert "Steps" in page.locator(".charts:visible").text_content()
    page.click("text=Hours of training")
    assert "Hours" in page.locator(".charts:visible").text_content()
    for kept in VideoHistory(Run(Path("run")), "rollouts").snapshots():
        assert kept.clips["best"].reward >= kept.clips["worst"].reward

    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    events = EventAccumulator("run/tensorboard").Reload()
    assert events.Images("rollouts/best")[0].encoded_image_string.startswith(b"GIF")
    assert len(events.Tags()["images"]) == 5


def test_the_comparison_plays_disagreements_first(cli, visit):
    cli("generate", "--count", 2, "--frames", 20, "--out", "data", "--workers", 1)
    for model, second in (("right", "0002"), (HOSTILE, "0001")):
        Path("videos", model).mkdir(parents=True)
        for name, source in (("0001", "0001"), ("0002", second)):
            shutil.copyfile(f"data/train/maze/1/easy/videos/easy_{source}_0.mp4", f"videos/{model}/easy_{name}.mp4")
        cli("score", "data", f"videos/{model}", "--out", model, "--workers", 1)
    cli("compare", "right", HOSTILE, "--out", "page.html")
    page = visit("page.html")
    assert page.locator("#shown h3").all_inner_texts() == ["maze/1/easy_0002", "maze/1/easy_0001"]
    assert page.locator("#shown section").first.locator("b").all_inner_texts() == ["right", HOSTILE]
    page.select_option("[name=models]", "disagree")
    assert page.inner_text("output") == "1 of 1 shown"


def test_a_verdict_is_marked_wrong_on_the_page_and_score_takes_the_marks(cli, visit):
    cli("generate", "--count", 2, "--frames", 20, "--out", "data")
    shutil.copytree("data/train/maze/1/easy/videos", "videos")
    command = "score", "data", "videos", "--out", "out", "--json"
    cli(*command).json()
    for marked in (1, 2):
        page = visit("out/report.html")
        page.locator("#shown .mark").nth(marked - 1).select_option("failed")
        page.select_option("select[name=game]", "maze")
        assert page.locator("#shown .mark").first.input_value() == "failed"
        with page.expect_download() as download:
            page.click(f"text=Save {marked} mark")
        download.value.save_as("marks.csv")
        summary = cli(*command, "--overrule", "marks.csv").json()["summary"]
        assert (summary["overruled"], summary["solved"], summary["by_the_verifier"]["solved"]) == (
            marked,
            1 - marked / 2,
            1,
        )
    assert "A person overruled 2 verdicts" in visit("out/report.html").inner_text("main")
