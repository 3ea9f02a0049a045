"""The command line. Commands import their work when they run, so that each loads only what it needs."""

import gc
import os
import sys
import traceback
from collections.abc import Callable
from typing import Annotated, Any

import typer

import framewalk
from framewalk.cli import analysis, audit, data, levels, models, navigation, pictures, scoring, training
from framewalk.runtime.errors import FramewalkError, describe_os_error, training_libraries, without_secrets

app = typer.Typer(
    help="Train video models to reason, with rewards that are verified from the pixels.",
    epilog="Example: framewalk demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
_COMMANDS: list[Callable[..., None]] = [
    training.demo,
    data.download,
    levels.generate,
    pictures.level,
    levels.verify,
    scoring.score,
    analysis.compare,
    audit.audit,
    training.plan,
    training.sft,
    training.rl,
    training.study,
    models.sample,
    models.export,
    analysis.advantages,
    analysis.report,
]
for command in _COMMANDS:
    app.command()(command)
app.command("eval")(models.evaluate)
app.command("list")(analysis.list_built_in)
nav = typer.Typer(
    help="Robot navigation: Target-Bench, and a small world of our own.",
    epilog="Example: framewalk nav score data/world my-videos --out scores",
    no_args_is_help=True,
)
nav.command()(navigation.score)
nav.command()(navigation.generate)
app.add_typer(nav, name="nav")


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(framewalk.__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    pass


def main() -> None:
    gc.set_threshold(50_000)  # importing torch makes a great many objects, and little garbage
    # NumPy's products here are tiny, and its idle threads would spin on cores that torch needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for library in ("TRANSFORMERS", "DIFFUSERS"):
        os.environ.setdefault(f"{library}_VERBOSITY", "error")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    if os.environ.get("RANK", "0") != "0":  # of several processes on one job, only the first prints results
        sys.stdout = open(os.devnull, "w")  # noqa: PTH123, SIM115
    try:
        with training_libraries():
            app(prog_name="framewalk")
    except FramewalkError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        print(f"Error: {describe_os_error(error)}", file=sys.stderr)
        sys.exit(2)
    finally:
        sys.excepthook = _print_traceback  # after typer has installed its own


def _print_traceback(*error: Any) -> None:
    """A plug-in's own exception may repeat the key that it was given."""
    print(without_secrets("".join(traceback.format_exception(*error))), end="", file=sys.stderr)
