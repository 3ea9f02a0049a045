"""`sample`: one video, or a whole benchmark's, as files."""

import zlib
from dataclasses import replace
from pathlib import Path

from framewalk.data import Dataset, Item, Task, read_items
from framewalk.data.items import ItemList
from framewalk.data.readers.vrbench import item_of
from framewalk.data.splits import SPLITS
from framewalk.evaluation.best_of import best_videos, scorer_to_choose_by
from framewalk.evaluation.continuing import continuing
from framewalk.evaluation.policy import save_sample
from framewalk.evaluation.screening import check_screening
from framewalk.evaluation.video_model import VideoModel
from framewalk.puzzles import get_game, load_level
from framewalk.runtime import ranks
from framewalk.runtime.errors import FramewalkError
from framewalk.runtime.progress import progress
from framewalk.verifier import Verdict
from framewalk.verifier.verify import first_picture
from framewalk.video import check_writable, read_image


def make_task(model: VideoModel, image: Path | None, prompt: str | None, state: Path | None, seed: int) -> Task:
    """From what the user gives. With nothing, it is a held-out task of the kind that the model was trained on."""
    family, data = model.settings.model, model.settings.data
    if image and not family.takes_picture:
        raise FramewalkError(f"{family.label} generates from text alone. Leave out --image.")
    if (image or state) and data.from_text:
        raise FramewalkError("This model is set to generate from text alone. Add data.from_text=false.")
    if state:
        if data.game:
            get_game(data.game)  # registers a plug-in, which its states name
        level = load_level(state)
        prompt = item_of(state).prompt if prompt is None else prompt
        return Task(state.stem, prompt, first_picture(level, image, state), level)
    picture = read_image(image) if image else None
    if picture is not None and data.reshape:
        picture = data.reshape(picture)
    if prompt is not None and (image or family.takes_text_alone):
        return Task("sample", prompt, picture, kind=data.kind)
    if image and (data.path or model.settings.is_base) and family.is_pretrained:
        raise FramewalkError("The picture needs a prompt. Pass --prompt, or --state for a puzzle.")
    dataset = Dataset(data)
    task = dataset.source(next(filter(dataset.has, reversed(SPLITS))), seed).task(0)
    task = Task(image.stem, task.prompt, picture, kind=data.kind) if image else task
    return task if prompt is None else replace(task, prompt=prompt)


def sample_one(
    model: VideoModel, task: Task, best_of: int, seed: int, out: Path, screen: int | None = None
) -> tuple[Verdict | None, int]:
    """Write its video. Returns the verdict, if it has a level, and the number of tries."""
    check_writable(out)
    best = model.best_video(task, seed, best_of, screen)
    ranks.on_main(lambda: save_sample(out, best.video))
    return model.settings.reward.verifier.verifier(task)(best.video) if task.level else None, best.tries


def sample_dataset(
    model: VideoModel, samples: int, best_of: int, seed: int, out: Path, screen: int | None = None
) -> dict[str, int | str]:
    """A video of each task of the data's eval split, or of all if it has none. Those that exist are kept."""
    check_screening(screen, best_of, model.settings.sampler.steps)
    ranks.start(model.device)
    items = read_items(model.settings.data)
    items = [item for item in items if item.split == "eval"] or items
    model.warn_if_trained_on(items, str(model.settings.data.path))
    scorer = scorer_to_choose_by(model.settings.reward, map(Item.task, items) if best_of > 1 else [])
    source = ItemList(items, 0)
    identity = model.identity | {"seed": seed, "best_of": best_of, "samples": samples}
    identity |= {"screen": screen} if screen else {}
    with continuing(out, "sample", identity | {"files": source.fingerprint, "contents": ranks.on_main(source.digest)}):
        wanted = {
            out / (f"{item.key}_{number}.mp4" if samples > 1 else f"{item.key}.mp4"): (item, number)
            for item in items
            for number in range(samples)
        }
        missing = ranks.on_main(lambda: [file for file in wanted if not file.is_file()])
        if own := ranks.share(missing):
            model.load([wanted[file][0] for file in own])
        with progress("Sampling", len(own)) as advance:
            for files, _ in ranks.batches(own, model.settings.sampler.batch_size):
                videos = (wanted[file] for file in files)
                jobs = [(item.task(), (seed, zlib.crc32(item.key.encode()), number)) for item, number in videos]
                for file, best in zip(files, best_videos(model.load(), jobs, scorer, best_of, screen), strict=True):
                    save_sample(file, best.video)
                advance(len(files))
        ranks.gather([])
    return {"out": str(out), "videos": len(wanted), "new": len(missing)}
