"""Regions are walked by recursion, and each `elif` nests one deeper."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Iterator

_FRAMES = 12_000
_lock = threading.Lock()


@contextlib.contextmanager
def deep_stack() -> Iterator[None]:
    """Adds to the recursion limit and takes the same off again, so that threads may overlap."""
    with _lock:
        sys.setrecursionlimit(sys.getrecursionlimit() + _FRAMES)
    try:
        yield
    finally:
        with _lock:
            sys.setrecursionlimit(max(sys.getrecursionlimit() - _FRAMES, 1000))
