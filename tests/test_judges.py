import base64
import json
import math
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from helpers import TINY_ROLLOUT, hub_model, tiny

from framewalk import FramewalkError, Score, Task
from framewalk.preferences.diagnostics import has_cycle
from framewalk.preferences.ring import complete
from framewalk.rewards.judges import UnusableAnswerError
from framewalk.rewards.judges.judge import ask_pairs
from framewalk.rewards.judges.settings import VlmSettings
from framewalk.rewards.judges.simulated import SimulatedJudge, Simulation, _Excerpt
from framewalk.rewards.judges.vlm import VlmJudge
from framewalk.storage.runs import Run
from framewalk.training.rl.feedback import Feedback, ScoredVideo
from framewalk.training.rl.judging import Judging, PreferencesConfig

TASK = Task("task", "a {bright} scene")
KEY = "sk-test-1234567890"


def every_pair(judge, excerpts, task):
    return complete(ask_pairs(judge, excerpts, task, ~np.eye(len(excerpts), dtype=bool)))


def grey(level, frames=21):
    return np.full((frames, 16, 24, 3), level, np.uint8)


def tokens(**chances):
    top = [
        {"token": t.replace("_", " "), "logprob": math.log(p), "bytes": list(t.encode())} for t, p in chances.items()
    ]
    choice = {"index": 0, "message": {"role": "assistant", "content": top[0]["token"]}, "finish_reason": "length"}
    return {
        "object": "chat.completion",
        "choices": [choice | {"logprobs": {"content": [top[0] | {"top_logprobs": top}]}}],
    }


class Vllm(BaseHTTPRequestHandler):
    """Follows its server's script, and then prefers the brighter video, with a bias for the first."""

    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.requests.append((time.monotonic(), self.path, self.headers["Authorization"], body))
            server.busy += 1
            server.busiest = max(server.busiest, server.busy)
            scripted = server.script.pop(0) if server.script else {}
        time.sleep(scripted.get("delay", 0.01))
        urls = [part["image_url"]["url"] for part in body["messages"][0]["content"] if part["type"] == "image_url"]
        first, last = (
            cv2.imdecode(np.frombuffer(base64.b64decode(u.split(",")[1]), np.uint8), 1).mean()
            for u in (urls[0], urls[-1])
        )
        p = 0.55 + 0.4 * (first - last) / 255
        answer = json.dumps(scripted.get("body", tokens(A=0.5 * p, _A=0.4 * p, B=0.9 * (1 - p), The=0.1))).encode()
        with server.lock:
            server.busy -= 1
        self.send_response(scripted.get("status", 200))
        for header in {"Content-Length": len(answer), **scripted.get("headers", {})}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("JUDGE_API_KEY", KEY)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Vllm) as http:
        http.script, http.requests, http.lock, http.busy, http.busiest = [], [], threading.Lock(), 0, 0
        http.url, http.handle_error = f"http://127.0.0.1:{http.server_port}/v1", lambda *_: None
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield http
        http.shutdown()


def judge_at(server, **settings):
    return VlmJudge(VlmSettings(**{"model": "qwen", "url": server.url, "backoff": 0.01, "longest_edge": 24} | settings))


def compare_once(judge):
    return judge.compare([tuple(judge.look([grey(255), grey(0)], TASK))], TASK)[0]


def test_both_orders_are_asked_and_the_bias_cancels(server):
    judge = judge_at(server, concurrency=3)
    w = every_pair(judge, judge.look([grey(level) for level in (0, 85, 170, 255)], TASK), TASK)
    np.testing.assert_allclose(w, 0.5 + 0.4 / 3 * (np.arange(4)[:, None] - np.arange(4)), atol=0.005)
    assert (len(server.requests), server.busiest <= 3) == (12, True)
    _, path, authorization, body = server.requests[0]
    assert (path, authorization, body["max_tokens"], body["top_logprobs"]) == (
        "/v1/chat/completions",
        f"Bearer {KEY}",
        1,
        20,
    )
    assert body["temperature"] == 0
    content = body["messages"][0]["content"]
    assert [part["type"] for part in content] == (["text"] + ["image_url"] * 10) * 2 + ["text"]
    assert "a {bright} scene" in content[-1]["text"]


def test_frames_are_evenly_spaced_from_first_to_last(server):
    [frames] = judge_at(server, frames=5).look([grey(1) * np.arange(21, dtype=np.uint8)[:, None, None, None]], TASK)
    assert [frame[0, 0, 0] for frame in frames] == [0, 5, 10, 15, 20]


def test_the_cache_is_keyed_by_content_model_and_prompt(server, tmp_path):
    answers = [compare_once(judge_at(server)) for _ in range(2)]
    assert (answers[0], len(server.requests)) == (answers[1], 1)
    next(tmp_path.rglob("*.json")).write_text("{damaged")
    for count, change in enumerate([{}, {"model": "other"}, {"pair_prompt": "A or B?"}, {"frames": 3}], 2):
        compare_once(judge_at(server, **change))
        assert len(server.requests) == count


def test_a_500_and_a_time_out_are_retried(server):
    server.script = [{"status": 500}, {"delay": 3}, {"status": 503}]
    assert compare_once(judge_at(server, timeout=1)) == pytest.approx(0.95)
    assert len(server.requests) == 4


@pytest.mark.parametrize("is_date", [False, True])
def test_retry_after_is_honoured(server, is_date):
    server.script = [
        {"status": 429, "headers": {"Retry-After": formatdate(time.time() + 2, usegmt=True) if is_date else 1}}
    ]
    compare_once(judge_at(server))
    assert server.requests[1][0] - server.requests[0][0] > 0.7


@pytest.mark.parametrize(
    ("script", "cause", "requests"),
    [
        ([{"status": 500}] * 3, "failed 3 times, last with status 500", 3),
        ([{"status": 429, "headers": {"Retry-After": 10**6}}], "status 429", 1),
        ([{"status": 401, "body": {"error": f"bad key {KEY}"}}], r"bad key <secret>.*\$JUDGE_API_KEY", 1),
        ([{"status": 400, "body": {"message": "At most 1 image"}}], "At most 1 image", 1),
        ([{"body": {"choices": [{"message": {"content": "A"}, "logprobs": None}]}}], "without log-probabilities", 1),
        ([{"body": tokens(**{"<think>": 0.99, "A": 1e-4})}], "not one of A, B: it favours '<think>'", 1),
        ([{"body": tokens(A=0.4)}], "too few tokens", 1),
    ],
)
def test_a_failure_is_an_error_and_is_not_cached(server, tmp_path, script, cause, requests):
    server.script = list(script)
    with pytest.raises(FramewalkError, match=cause):
        compare_once(judge_at(server, retries=2))
    assert (len(server.requests), list(tmp_path.rglob("*.json"))) == (requests, [])


def test_a_missing_letter_gets_at_most_the_last_listed_probability(server):
    server.script = [{"body": tokens(B=0.8, The=0.1, Video=0.02)}]
    assert compare_once(judge_at(server)) == pytest.approx(0.02 / 0.82)


def test_the_pointwise_score_is_the_expected_grade(server):
    server.script = [{"body": tokens(A=0.5, C=0.25, E=0.25)}]
    assert judge_at(server)([grey(9)], TASK) == pytest.approx([0.625])


def test_wan_trains_from_a_prompt_file_through_the_server(cli, server, t2v):
    Path("prompts.txt").write_text("the maze\n\nthe <b>agent</b>\n")
    server.script = [{"status": 404}, {}, {"body": tokens(Sure=1)}]
    settings = tiny(t2v, *TINY_ROLLOUT, "data.path=prompts.txt", f"judge.url={server.url}", "judge.concurrency=1")
    assert "status 404" in cli("rl", "wan21-1.3b-rap-walk", *settings).refusal()
    assert not Path("runs").exists()
    done = cli("rl", "wan21-1.3b-rap-walk", *settings, "--json")
    run = Run(Path(done.json()["out"]))
    assert "step 1 leaves out 1 of 2 groups" in done.err
    assert [(row["groups_unusable"], row["grad_norm"] > 0) for row in run.metrics()] == [(0.5, True), (0, True)]
    assert [len(row["advantages"]) for row in cli("advantages", run.path, "--json").json()] == [3] * 3
    assert "<b>agent" not in run.report.read_text()
    assert not [file for file in Path().rglob("*") if file.is_file() and KEY.encode() in file.read_bytes()]
    assert KEY not in cli("rl", "wan21-1.3b-rap-walk", *settings, f"judge.url=http://me:{KEY}@127.0.0.1/v1").refusal()


def test_a_thinking_model_is_refused_before_training_and_can_be_told_not_to_think(cli, server, t2v):
    Path("prompts.txt").write_text("the maze\n")
    server.script = [{"body": tokens(**{"<think>": 0.999, "A": 0.001})}]
    settings = tiny(t2v, *TINY_ROLLOUT, "data.path=prompts.txt", f"judge.url={server.url}")
    assert "enable_thinking" in cli("rl", "wan21-1.3b-rap-walk", *settings).refusal()
    assert "set by the judge" in cli("rl", "wan21-1.3b-rap-walk", *settings, "judge.request={messages: []}").refusal()
    assert not Path("runs").exists()
    for request in ({}, {"chat_template_kwargs": {"enable_thinking": False}}):  # the cache must tell them apart
        compare_once(judge_at(server, request=request))
    assert [body.get("chat_template_kwargs") for *_, body in server.requests[1:]] == [None, {"enable_thinking": False}]


@pytest.mark.parametrize(
    ("before", "finish_reason", "is_usable"),
    [
        (["A", " is dim", "</", "think>", "\n\n", "**"], "length", True),
        (["\n"], "stop", True),  # a server that leaves the thoughts out
        (["A", " is dim", ", and"], "length", False),
    ],
)
def test_a_thinking_model_is_read_after_its_thoughts(server, before, finish_reason, is_usable):
    [choice] = (body := tokens(A=0.2, B=0.8))["choices"]
    thoughts = [{"token": token, "top_logprobs": [{"token": token, "logprob": 0}]} for token in before]
    choice["logprobs"]["content"][:0], choice["finish_reason"] = thoughts, finish_reason
    server.script = [{"body": body}]
    judge = judge_at(server, thinking_tokens=99, request={"top_logprobs": None})
    if is_usable:
        assert compare_once(judge) == pytest.approx(0.2)
    else:
        with pytest.raises(FramewalkError, match=r"still thinking.*raise thinking_tokens"):
            compare_once(judge)
    assert (server.requests[0][-1]["max_tokens"], "top_logprobs" in server.requests[0][-1]) == (100, False)


def test_a_local_qwen_needs_no_torchvision(tmp_path):
    from tiny_qwen import save_qwen

    folder, answers = str(save_qwen(tmp_path / "qwen")), []
    for request in ({}, {"chat_template_kwargs": {"enable_thinking": False}}):
        settings = {"frames": 1, "longest_edge": 64, "min_mass": 1e-6, "device": "cpu", "request": request}
        answers.append(compare_once(VlmJudge(VlmSettings(model=folder, **settings))))
    assert 0 < min(answers) < max(answers) < 1


def test_audit_runs_on_a_vlm_reward(cli, server):
    options = ["options.model=qwen", f"options.url={server.url}", "options.frames=1", "options.longest_edge=32"]
    findings = cli("audit", "vlm", *options, "--game", "navigation", "--levels", 1, "--json").json()
    assert findings["cheats_that_outscore_honest"] == findings["cheats"] == 7  # this server likes every video


def test_a_real_local_model_answers_with_a_letter():
    processor = {
        "do_image_splitting": False,
        "image_seq_len": 16,
        "size": {"longest_edge": 256},
        "max_image_size": {"longest_edge": 256},
    }
    judge = VlmJudge(
        VlmSettings(model=hub_model("HuggingFaceTB/SmolVLM-256M-Instruct"), frames=1, processor=processor, device="cpu")
    )
    judge.check()
    task = Task("task", "a white picture <image>")
    w = every_pair(judge, judge.look([grey(255), grey(0)], task), task)
    assert 0.01 < w[0, 1] < 0.99
    assert w[0, 1] != 0.5


def test_the_simulated_judge_has_cycles_and_a_bias_but_favours_the_better_video():
    judge = SimulatedJudge(Simulation())
    groups = [[_Excerpt((float(i < 3),) * 3 + (1.0,), 8 * g + i, 0.0) for i in range(6)] for g in range(40)]
    w = np.stack([every_pair(judge, looks, TASK) for looks in groups])
    assert w[:, :3, 3:].mean() > 0.8
    assert 0.2 < has_cycle(w, 0).mean() < 1
    assert np.mean(judge.compare([(looks[0], looks[1]) for looks in groups], TASK)) > 0.53


class Larger:
    def compare(self, pairs, task):
        if task.key == "bad":
            raise UnusableAnswerError("No letter.")
        return [float(first > second) for first, second in pairs]


@pytest.mark.parametrize(("weight", "expected"), [(0.25, [1, -1]), (0.5, [0, 0]), (0.75, [-1, 1])])
def test_a_reward_and_a_judge_are_mixed_by_weight(weight, expected):
    feedback = Feedback(None, Judging(Larger(), PreferencesConfig(weight=weight)))
    scored = [ScoredVideo(Score(100.0), 0), ScoredVideo(Score(0.0), 1)]
    torch.testing.assert_close(
        feedback.assess([TASK], scored, 1).advantages, torch.tensor([expected], dtype=torch.float32)
    )
    with pytest.raises(FramewalkError, match=r"No group of step 1 got usable answers\. No letter"):
        feedback.assess([Task("bad", "")], scored, 1)
