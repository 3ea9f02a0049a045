"""Reading users' text files in any ordinary spelling, and writing ours atomically."""

import codecs
import hashlib
import json
import os
import re
import shutil
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from framewalk.runtime.errors import FramewalkError, describe_os_error
from framewalk.settings.config import MAX_NESTING

MAX_TEXT_BYTES = 8 * 2**20
ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("cp932", "cp949", "gb18030", "big5hkscs", "mac-roman"),
)
"""Those that Excel and Notepad save in. With every other in the running, a short file is often taken for one."""

_NOT_SPACE = re.compile(r"\S")
_RUST_OS_ERROR = re.compile(r"\(os error (\d+)\)")
_READ_AND_WRITE = 0o666

PathLike = str | os.PathLike[str]


def check_file(path: Path, max_bytes: int) -> None:
    """Refuse what is missing, empty, too large or not an ordinary file, before any of it is read."""
    if not path.exists():
        raise FramewalkError(f"{path}: no such file. Check the path.")
    if not path.is_file():
        raise FramewalkError(f"{path}: this is not a file. Name a file.")
    size = path.stat().st_size
    if size == 0:
        raise FramewalkError(f"{path}: the file is empty. Write or download it again.")
    if size > max_bytes:
        raise FramewalkError(
            f"{path}: the file is too large: {size / 2**20:,.0f} MiB, and the limit is "
            f"{max_bytes / 2**20:,.0f} MiB. Check that it is the right file."
        )


def find_named(folders: Iterable[Path], name: str) -> Iterator[Path]:
    """The file in each folder that has it. A name may come from Windows, or with its accents apart, as from macOS."""
    plain = name.replace("\\", "/")
    spellings = dict.fromkeys((name, plain, unicodedata.normalize("NFC", plain), unicodedata.normalize("NFD", plain)))
    for folder in folders:
        yield from [folder / spelling for spelling in spellings if os.path.exists(folder / spelling)][:1]  # noqa: PTH110


def read_text(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """Text in any usual encoding, without its byte-order mark and with Unix line ends."""
    return _decode(path, max_bytes)[0].replace("\r\n", "\n").replace("\r", "\n")


def _decode(path: Path, max_bytes: int) -> tuple[str, str]:
    """The text and its encoding."""
    import chardet  # it takes 0.1 s to start, and many commands read only JSON

    with _reading(path, max_bytes) as raw:
        detected = chardet.detect(raw, max_bytes=len(raw), include_encodings=ENCODINGS)["encoding"] or "utf-8"
        encoding = "utf-8-sig" if raw.startswith(codecs.BOM_UTF8) else detected  # if damaged, it is in no other
        return raw.decode(encoding), encoding


@contextmanager
def _reading(path: Path, max_bytes: int) -> Iterator[bytes]:
    check_file(path, max_bytes)
    try:
        yield path.read_bytes()
    except OSError as error:
        raise FramewalkError(describe_os_error(error, path)) from None
    except UnicodeDecodeError as error:
        raise FramewalkError(f"{path}: byte {error.start} is not text. Save it as UTF-8.") from None


def read_json(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> Any:
    """In UTF-8, 16 or 32, as JSON must be."""
    with _parsing_json(path), _reading(path, max_bytes) as raw:
        return _within_nesting(json.loads(raw))


def read_records(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> Iterator[tuple[str, Any]]:
    """The items of a JSON list or of JSON Lines, whatever the file is called, each with its place in words."""
    text, decoder = read_text(path, max_bytes), json.JSONDecoder()
    line, start, end = 1, 0, 0
    with _parsing_json(path):
        while found := _NOT_SPACE.search(text, end):
            line += text.count("\n", start, found.start())
            start = found.start()
            value, end = decoder.raw_decode(text, start)
            if isinstance(value, list):
                items = (_within_nesting(item, MAX_NESTING - 1) for item in value)
                yield from ((f"item {number}", item) for number, item in enumerate(items, 1))
            else:
                yield f"line {line}", _within_nesting(value)


@contextmanager
def _parsing_json(path: Path) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise FramewalkError(f"{path}: the JSON is nested deeper than the limit, {MAX_NESTING} levels.") from None
    except MemoryError:
        raise FramewalkError(f"{path}: the JSON does not fit in memory. Split it.") from None
    except ValueError as error:
        raise FramewalkError(f"{path}: not valid JSON: {error}. Mend it or write it again.") from None


def _within_nesting(value: Any, room: int = MAX_NESTING) -> Any:
    """The parser has a limit of its own, far above ours, and raises the same error."""
    if isinstance(value, dict | list):
        if not room:
            raise RecursionError
        for inner in value.values() if isinstance(value, dict) else value:
            if isinstance(inner, dict | list):
                _within_nesting(inner, room - 1)
    return value


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write to, which becomes `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.stem}.{os.getpid()}.partial{path.suffix}")
    with _naming_failures(path, partial):
        partial.touch()
        try:
            usual_mode = partial.stat().st_mode
            yield partial
            _set_mode(partial, usual_mode)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def _naming_failures(path: Path, partial: Path) -> Iterator[None]:
    """A failed write becomes an OSError that names the file which the user knows.

    A full disk names no file, and safetensors reports it in an error of its own that is no OSError.
    """
    try:
        yield
    except OSError as error:
        if error.errno and (error.filename is None or partial.name in str(error.filename)):
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from None
        raise
    except Exception as error:
        found = _RUST_OS_ERROR.search(str(error))
        if found and not isinstance(error, FramewalkError):
            raise OSError(int(found[1]), os.strerror(int(found[1])), str(path)) from None
        raise


def _set_mode(file: Path, usual_mode: int) -> None:
    """safetensors writes files that only their owner can read, whatever the umask."""
    if file.stat().st_mode & _READ_AND_WRITE != usual_mode & _READ_AND_WRITE:
        with suppress(PermissionError):  # some network disks keep no modes
            file.chmod(usual_mode & _READ_AND_WRITE)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="", errors="replace")


def append_lines(path: Path, lines: str, max_bytes: int) -> None:
    """In the file's own encoding and line ends, so that what it holds stays as it is."""
    text, encoding = _decode(path, max_bytes)
    lines = lines if text.endswith(("\n", "\r")) else "\n" + lines
    text += lines.replace("\n", "\r\n") if "\r\n" in text else lines
    try:
        raw = text.encode("utf-8" if encoding == "ascii" else encoding)
    except UnicodeEncodeError:
        raise FramewalkError(f"{path}: its encoding, {encoding}, cannot hold the new rows. Save it as UTF-8.") from None
    with atomic(path) as partial:
        partial.write_bytes(raw)


def write_json(path: Path, data: Any) -> None:
    write_text(path, json.dumps(data, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def path_digest(path: Path) -> str:
    """Of a file, or of the visible files in a folder, such as frames."""
    if not path.is_dir():
        return file_digest(path)
    files = sorted(filter(Path.is_file, path.glob("[!.]*")))
    return hashlib.sha256(json.dumps([(file.name, file_digest(file)) for file in files]).encode()).hexdigest()


def check_version(data: Any, newest: int, source: Path) -> None:
    """Refuse a stored file that this release cannot read whole."""
    version = data.get("version") if isinstance(data, dict) else None
    if not isinstance(version, int):
        raise FramewalkError(f"{source}: it has no format version, so framewalk did not write it.")
    if version > newest:
        raise FramewalkError(f"{source}: format version {version} is newer than {newest}. Upgrade framewalk.")


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield an empty hidden folder, which is flushed to disk and becomes `path` if the block succeeds.

    Whatever the old folder holds and the new one lacks, such as a user's notes, is kept. The caller must be the only
    writer of `path`.
    """
    partial, replaced = (path.with_name(f".{path.name}.{state}") for state in ("partial", "replaced"))
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    try:
        with _naming_failures(path, partial):
            yield partial
            for file in filter(Path.is_file, partial.rglob("*")):
                _set_mode(file, partial.stat().st_mode)
                with file.open("rb+" if os.name == "nt" else "rb") as opened:
                    os.fsync(opened.fileno())
            if (old := path if path.exists() else replaced).is_dir():
                _carry_over(old, partial)
        if path.exists():
            shutil.rmtree(replaced, ignore_errors=True)
            path.rename(replaced)
        partial.rename(path)
        shutil.rmtree(replaced, ignore_errors=True)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _carry_over(old: Path, new: Path) -> None:
    """By links or copies, so that the old folder is whole until the new one takes its place."""
    for entry in old.iterdir():
        target = new / entry.name
        if entry.is_dir() and not entry.is_symlink():
            target.mkdir(exist_ok=True)
            _carry_over(entry, target)
        elif entry.is_symlink() and not os.path.lexists(target):
            target.symlink_to(entry.readlink())
        elif not os.path.lexists(target):
            link_or_copy(entry, target)


def link_or_copy(source: Path, target: Path) -> None:
    """Our files are replaced and never changed in place, so a hard link is as good as a copy."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(source.resolve(), target)
    except OSError:
        shutil.copyfile(source, target)
