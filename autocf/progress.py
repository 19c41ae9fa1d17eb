"""A sign of life, on a terminal or in a notebook, while tracing or compiling takes long."""

from __future__ import annotations

import contextlib
import sys
import threading
import time
from collections.abc import Iterator
from typing import TextIO

from autocf.errors.printable import printable

SILENT_SECONDS = 2.0
# Held while a line is up, so that the functions which one function traces do not each draw their own.
_line = threading.Lock()


@contextlib.contextmanager
def progress(activity: str) -> Iterator[None]:
    """Counts the seconds of an activity such as "tracing f" on standard error, once there are more than two."""
    if not _is_watched(sys.stderr) or not _line.acquire(blocking=False):
        yield
        return
    done = threading.Event()
    counter = threading.Thread(target=_count, args=(printable(activity), sys.stderr, done), daemon=True)
    with contextlib.ExitStack() as stack:
        stack.callback(_line.release)
        with contextlib.suppress(RuntimeError):  # No thread can start while the interpreter exits.
            counter.start()
            stack.callback(counter.join)
        stack.callback(done.set)
        yield


def _is_watched(stream: TextIO | None) -> bool:
    kernel = sys.modules.get("ipykernel.iostream")
    if kernel and isinstance(stream, kernel.OutStream):
        return True
    return not getattr(stream, "closed", False) and bool(getattr(stream, "isatty", bool)())


def _count(activity: str, stream: TextIO, done: threading.Event) -> None:
    start = time.monotonic()
    if done.wait(SILENT_SECONDS):
        return
    while not done.is_set():
        print(f"\rautocf: {activity}, {time.monotonic() - start:.0f} s", end="", file=stream, flush=True)
        done.wait(1)
    print(f"\rautocf: {activity} took {time.monotonic() - start:.1f} s", file=stream, flush=True)
