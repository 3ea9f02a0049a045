"""A hub's cache that holds a model which was never downloaded."""

import hashlib
import os

REVISION = "0" * 40


def put_in_cache(folder, cache, name):
    """Move the folder's files into the cache as a download leaves them: blobs, and a snapshot of links to them."""
    home = cache / f"models--{name.replace('/', '--')}"
    (home / "blobs").mkdir(parents=True)
    for file in [path for path in folder.rglob("*") if path.is_file()]:
        link = home / "snapshots" / REVISION / file.relative_to(folder)
        link.parent.mkdir(parents=True, exist_ok=True)
        blob = file.rename(home / "blobs" / hashlib.sha256(bytes(file.relative_to(folder))).hexdigest())
        link.symlink_to(os.path.relpath(blob, link.parent))
    (home / "refs").mkdir()
    (home / "refs" / "main").write_text(REVISION)
