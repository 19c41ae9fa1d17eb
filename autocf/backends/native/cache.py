"""Keeps machine code on disk between processes. Whatever goes wrong here only means compiling again."""

from __future__ import annotations

import contextlib
import hashlib
import os
import stat
import tempfile
from collections.abc import Callable
from pathlib import Path

_MOST_ENTRIES = 4096
_DIGEST_BYTES = 32


def fetch(key: str, build: Callable[[], bytes]) -> bytes:
    """What `build` gave for this key before, or else gives now."""
    if (folder := _folder()) is None:
        return build()
    path = folder / f"{hashlib.sha256(key.encode()).hexdigest()}.o"
    with contextlib.suppress(OSError):
        entry = path.read_bytes()
        if entry[:_DIGEST_BYTES] == _digest(path, entry[_DIGEST_BYTES:]):
            return entry[_DIGEST_BYTES:]
    content = build()
    with contextlib.suppress(OSError):
        # Renaming is atomic, so another process sees a whole entry or none.
        with tempfile.NamedTemporaryFile(dir=folder, suffix=".o", delete=False) as file:
            file.write(_digest(path, content) + content)
        os.replace(file.name, path)
        _evict(folder)
    return content


def _digest(path: Path, content: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + content).digest()


def _folder() -> Path | None:
    """None if the cache is turned off, or if anyone else could put code in it."""
    try:
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        if not (name := os.environ.get("AUTOCF_CACHE", str(home / "autocf"))):
            return None
        (folder := Path(name, "native")).mkdir(0o700, parents=True, exist_ok=True)
        status = folder.lstat()
    except (OSError, RuntimeError):
        return None
    is_private = status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    return folder if is_private else None


def _evict(folder: Path) -> None:
    """Removes the older half of a folder that is full."""
    if len(os.listdir(folder)) > _MOST_ENTRIES:
        for path in sorted(folder.glob("*.o"), key=os.path.getmtime)[: _MOST_ENTRIES // 2]:
            path.unlink(missing_ok=True)
