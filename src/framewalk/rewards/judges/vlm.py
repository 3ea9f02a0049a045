"""A vision-language model as a judge, and as the pointwise reward."""

import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from framewalk.data import Task
from framewalk.rewards.judges.backend import DECORATION, Answer, Question
from framewalk.rewards.judges.judge import UnusableAnswerError
from framewalk.rewards.judges.settings import VlmSettings
from framewalk.runtime.errors import FramewalkError
from framewalk.storage.files import read_json, write_json
from framewalk.video import Pixels, evenly_spaced, resize

CACHE_VERSION = 1
GRADES = "ABCDE"


class VlmJudge:
    def __init__(self, settings: VlmSettings) -> None:
        self.settings = settings
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        self._cache = settings.cache or home / "framewalk" / "judge"
        if settings.url:
            from framewalk.rewards.judges.server import Server

            self._answer = Server(settings).answer
        else:
            from framewalk.rewards.judges.local import LocalModel

            self._answer = LocalModel(settings).answer

    def __call__(self, videos: Sequence[Pixels], task: Task) -> list[float]:
        return self.rate(self.look(videos, task), task)

    def check(self) -> None:
        """One real question, so that a wrong address, key or image limit, or a model that thinks, shows at once."""
        blank = [np.zeros((self.settings.longest_edge,) * 2 + (3,), np.uint8)] * self.settings.frames
        [answer] = self._answer([self._which_is_better(blank, blank, "A black picture.")])
        read_letters(answer, "AB", self.settings.min_mass)

    def look(self, videos: Sequence[Pixels], task: Task) -> list[list[Pixels]]:
        excerpts = []
        for video in videos:
            sides = np.array(video.shape[2:0:-1])
            width, height = np.maximum(sides * self.settings.longest_edge // sides.max(), 1).tolist()
            chosen = evenly_spaced(len(video), min(self.settings.frames, len(video)))
            excerpts.append([resize(video[index], width, height) for index in chosen])
        return excerpts

    def compare(self, pairs: Sequence[tuple[list[Pixels], list[Pixels]]], task: Task) -> list[float]:
        """P(A) / (P(A) + P(B))."""
        questions = [self._which_is_better(first, second, task.prompt) for first, second in pairs]
        return [float(chances[0]) for chances in self._ask(questions, "AB")]

    def _which_is_better(self, first: list[Pixels], second: list[Pixels], prompt: str) -> Question:
        text = self.settings.pair_prompt.replace("{prompt}", prompt)
        return ["Video A, in frames:", *first, "Video B, in frames:", *second, text]

    def rate(self, excerpts: Sequence[list[Pixels]], task: Task) -> list[float]:
        """The expected grade, from 1 for A down to 0 for E."""
        text = self.settings.rating_prompt.replace("{prompt}", task.prompt)
        questions: list[Question] = [["The video, in frames:", *frames, text] for frames in excerpts]
        return [float(chances @ np.linspace(1, 0, len(GRADES))) for chances in self._ask(questions, GRADES)]

    def _ask(self, questions: Sequence[Question], letters: str) -> list[np.ndarray]:
        """Each question's probabilities of the letters. Only usable answers are stored."""
        files = [self._file(question) for question in questions]
        known = {}
        for file in files:
            with suppress(FramewalkError, KeyError, TypeError, ValueError):
                known[file] = read_letters(read_json(file)["answer"], letters, self.settings.min_mass)
        unknown = {file: question for file, question in zip(files, questions, strict=True) if file not in known}
        for file, answer in zip(unknown, self._answer(list(unknown.values())), strict=True):
            known[file] = read_letters(answer, letters, self.settings.min_mass)
            write_json(file, {"version": CACHE_VERSION, "answer": answer})
        return [known[file] for file in files]

    def _file(self, question: Question) -> Path:
        settings = self.settings
        parts = [p if isinstance(p, str) else [p.shape, hashlib.sha256(p.tobytes()).hexdigest()] for p in question]
        asked = [CACHE_VERSION, settings.model, settings.url, settings.processor, parts]
        key = json.dumps([*asked, *filter(None, (settings.request, settings.thinking_tokens))], sort_keys=True)
        name = hashlib.sha256(key.encode()).hexdigest()
        return self._cache / name[:2] / f"{name}.json"


def read_letters(answer: Answer, letters: str, min_mass: float) -> np.ndarray:
    """The letters' probabilities, adding up to 1. Spellings of a letter, such as " A" and "A", add up too.

    A letter that is not listed gets the most that it can have: the last listed probability, or all that is left.
    """
    chances = np.array([sum(p for token, p in answer if token.strip(DECORATION) == letter) for letter in letters])
    if not chances.sum() >= min_mass:
        likeliest = ", ".join(f"{token!r:.20}" for token, _ in sorted(answer, key=lambda item: -item[1])[:3])
        raise UnusableAnswerError(
            f"The judge's first token is not one of {', '.join(letters)}: it favours {likeliest or 'nothing'}. "
            "Use a prompt that asks for one letter. If the model thinks first, stop that with "
            "request={chat_template_kwargs: {enable_thinking: false}}, or let it finish: raise thinking_tokens."
        )
    listed = [p for _, p in answer]
    unlisted = min(*listed, max(1 - sum(listed), 0))
    if unlisted >= chances.max():
        raise UnusableAnswerError(
            "The judge listed too few tokens to tell the letters apart. Allow 20 log-probabilities."
        )
    chances = np.where(chances > 0, chances, unlisted)
    return chances / chances.sum()
