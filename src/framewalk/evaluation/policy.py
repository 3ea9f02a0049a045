"""Sampling a model with its deterministic sampler, and scoring what it makes."""

import itertools
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from urllib.parse import quote

from framewalk.data import Task
from framewalk.evaluation.episodes import Drawn, Episode, begin, play
from framewalk.evaluation.scorer import Scorer
from framewalk.evaluation.screening import Screening
from framewalk.flow.sampler import Trajectory, sample
from framewalk.models.model import Model
from framewalk.models.policy import Condition
from framewalk.runtime import ranks
from framewalk.runtime.errors import memory_advice
from framewalk.runtime.progress import progress
from framewalk.scoring.results.statistics import summarise
from framewalk.storage.results import KEPT_VIDEOS, Outcome, Results, Screened
from framewalk.video import Pixels, enlarge, motion, watchable_rate, write_video

SMALLEST_SIDE = 224
SCORED_AT_ONCE = 2**26
"""Bytes of one task's videos."""
BATCHES_AT_ONCE = 4
"""Of episodes. They end at different times, and those that are left still fill a batch."""

Job = tuple[Task, Sequence[int]]
"""A task, and the seed of its noise."""


def generate(
    model: Model, jobs: Sequence[Job], spare: Job | None = None, screening: Screening | None = None
) -> Iterator[Pixels]:
    """One video (T, H, W, 3) for each job. With a sharded model, pass any job as `spare`, and read to the end."""
    sampler, spare = model.card.sampler, spare and model.spare(spare)

    def draw(episodes: Sequence[Episode], condition: Condition) -> Drawn:
        if screening:
            return screening.draw(model, episodes, condition)
        noise = model.noise(condition, [episode.next_seed() for episode in episodes])
        return Drawn(Trajectory(sample(model.velocity(condition), noise(), sampler).cpu(), []))

    [idle] = begin(model, [spare]) if spare else [None]
    for batch, is_real in ranks.batches(jobs, sampler.batch_size * min(model.card.data.chain, BATCHES_AT_ONCE), spare):
        with memory_advice("sampling", "Lower sampler.batch_size, or set memory.dtype=bf16."):
            episodes = begin(model, batch if is_real else [])
            play(model, episodes, itertools.repeat(draw), sampler.batch_size, idle)
        yield from (episode.video for episode in episodes)


def save_sample(path: Path, video: Pixels) -> None:
    """Write a generated video so that a person can watch it, however small and short it is."""
    write_video(path, enlarge(video, SMALLEST_SIDE), watchable_rate(len(video)))


def evaluate(
    model: Model,
    tasks: Sequence[Task],
    scorer: Scorer,
    *,
    name: str,
    seed: int,
    best_of: Sequence[int] = (1,),
    out: Path | None = None,
    journal: Path | None = None,
    label: str | None = None,
    screen: int | None = None,
) -> Results:
    """Score max(best_of) videos of each task, over all ranks.

    The noise depends on the seed and the task's position alone, so models are compared on equal draws.
    `out` is a result file; the first tasks' videos go beside it. `journal` is a folder that gets each outcome
    at once, so that a later call does only the rest. With `screen`, one video of each task is scored, and each K
    is screened after that many denoising steps.
    """
    plain = [1] if screen else best_of
    outcomes = _outcomes(model, tasks, scorer, seed, max(plain), journal, label, out)
    ranks_rewards = not scorer.config.is_verifier
    summary = summarise(outcomes, plain, ranks_rewards)
    for screening in [Screening(k, screen, scorer) for k in best_of if k > 1] if screen else []:
        k = screening.candidates
        own_journal = journal and journal / f"screened-{k}-after-{screen}"
        chosen = _outcomes(model, tasks, scorer, seed, 1, own_journal, label and f"Screening {k}", screening=screening)
        scores = summarise(chosen, [1], ranks_rewards).best_of.get(1, {})
        cost = fmean(outcome.screening_cost or 0 for outcome in chosen)
        summary.screened[k] = Screened(steps=screening.steps, cost=cost, scores=scores)
    settings = model.card.model_dump(mode="json", include={"data", "sampler"}) | {"seed": seed} | scorer.settings
    results = Results(name=name, settings=settings, summary=summary, outcomes=outcomes)
    if out and ranks.is_main():
        results.save(out)
    return results


def _outcomes(
    model: Model,
    tasks: Sequence[Task],
    scorer: Scorer,
    seed: int,
    samples: int,
    journal: Path | None,
    label: str | None,
    out: Path | None = None,
    screening: Screening | None = None,
) -> list[Outcome]:
    done = ranks.on_main(lambda: _read_journal(journal))
    wanted = list(itertools.product(range(len(tasks)), range(samples)))
    own = ranks.share([(index, draw) for index, draw in wanted if (tasks[index].key, draw) not in done])
    model.prepare(tasks[index] for index, _ in own)
    # Screening numbers its candidates itself, so that they are the videos of a plain best of K.
    jobs = [(tasks[index], (seed, index) if screening else (seed, index, draw)) for index, draw in own]
    videos = generate(model, jobs, (tasks[0], (seed,)) if tasks else None, screening)
    outcomes: list[Outcome] = []
    with progress(label, len(own)) as advance:
        for index, draws, group in _by_task(own, videos):
            for draw, video, outcome in zip(draws, group, scorer(group, tasks[index]), strict=True):
                file = None
                if out and index < KEPT_VIDEOS and draw == 0:
                    file = f"{quote(tasks[index].key, safe='')}.webm"
                    save_sample(out.parent / file, video)
                cost = screening and screening.cost((seed, index), model.card.sampler.steps)
                known = {"sample": draw, "video": file, "motion": motion(video), "screening_cost": cost}
                outcomes.append(outcome.model_copy(update=known))
                if journal:
                    _append(journal, outcomes[-1])
            advance(len(draws))
    done |= {(outcome.level, outcome.sample): outcome for outcome in ranks.gather(outcomes)}
    return [done[tasks[index].key, draw] for index, draw in wanted]


def _by_task(
    jobs: Sequence[tuple[int, int]], videos: Iterator[Pixels]
) -> Iterator[tuple[int, list[int], list[Pixels]]]:
    """A task's position, some of its draws, and their videos."""
    draws, group = [], []
    for place, ((index, draw), video) in enumerate(zip(jobs, videos, strict=True), 1):
        draws.append(draw)
        group.append(video)
        if place == len(jobs) or jobs[place][0] != index or len(group) * video.nbytes >= SCORED_AT_ONCE:
            yield index, draws, group
            draws, group = [], []


def _append(journal: Path, outcome: Outcome) -> None:
    journal.mkdir(parents=True, exist_ok=True)
    with (journal / f"{ranks.index()}.jsonl").open("a", encoding="utf-8") as file:
        # The line break comes first, to end a row that a kill cut short.
        file.write("\n" + json.dumps(outcome.model_dump(mode="json")))


def _read_journal(journal: Path | None) -> dict[tuple[str, int], Outcome]:
    outcomes = {}
    for file in journal.glob("*.jsonl") if journal else ():
        for line in file.read_bytes().split(b"\n"):
            with suppress(ValueError):
                outcome = Outcome.model_validate_json(line)
                outcomes[outcome.level, outcome.sample] = outcome
    return outcomes
