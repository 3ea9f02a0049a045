"""Keeping an evaluation from reusing scores that would not be given today."""

import sys
import sysconfig
from pathlib import Path

from framewalk.models.model import Card
from framewalk.runtime.progress import warn
from framewalk.storage import migrations
from framewalk.storage.files import check_version, file_digest, read_json, write_json
from framewalk.storage.runs import Run, free_path, remove_own
from framewalk.verifier.settings import VERSION as VERIFIER_VERSION


def drop_stale_scores(run: Run, settings: Card) -> None:
    """Two versions of the verifier or of a plug-in must not share one mean.

    A plug-in may also read files and services that cannot be known here. So its scores serve only to finish an
    evaluation that was stopped, and a finished one is done anew.
    """
    record, sources = run.path / "verifier.json", _plug_in_sources(settings)
    check_version(stored := migrations.scored_by(record), VERIFIER_VERSION, record)
    is_edited = any(sources.get(module, digest) != digest for module, digest in stored.get("sources", {}).items())
    if run.journal.is_dir() and stored["version"] != VERIFIER_VERSION:
        _set_aside(run, f"verifier-{stored['version']}", "an earlier verifier")
    elif run.journal.is_dir() and is_edited:
        _set_aside(run, "before-edit", "code that has been edited since")
    elif sources and run.journal.is_dir() and stored.get("is_finished"):
        remove_own(run.journal, ["**/[0-9]*.jsonl"])
    write_json(record, {"version": VERIFIER_VERSION, "sources": sources})


def mark_finished(run: Run) -> None:
    record = run.path / "verifier.json"
    write_json(record, read_json(record) | {"is_finished": True})


def _set_aside(run: Run, name: str, scorer: str) -> None:
    (kept := free_path(run.path / name)).mkdir()
    for path in filter(Path.exists, (run.samples, run.report, run.journal)):
        path.rename(kept / path.name)
    warn(f"{run.path} was scored by {scorer}, so it is scored anew. The old results are in {kept}.")


def _plug_in_sources(settings: Card) -> dict[str, str]:
    """The digest of each module that the settings name, and if there is one, of all others that are not installed."""
    names = settings.reward.name, settings.model.name, settings.data.kind, settings.data.game
    named = {name.partition(":")[0] for name in names if name and ":" in name}
    installed = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]
    installed.append(Path(__file__).parents[1])
    modules = [(name, module) for name, module in list(sys.modules.items()) if named and module]
    files = {name: Path(vars(module).get("__file__") or "") for name, module in modules}
    return {
        name: file_digest(file)
        for name, file in files.items()
        if (name in named or not any(map(file.is_relative_to, installed))) and file.is_file()
    }
