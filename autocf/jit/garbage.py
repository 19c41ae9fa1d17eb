"""Keeps Python's full garbage collections out of tracing and optimising."""

from __future__ import annotations

import contextlib
import gc
import threading
from collections.abc import Iterator

_NEVER = 1 << 30
_lock = threading.Lock()


@contextlib.contextmanager
def young_collections_only() -> Iterator[None]:
    """Building a graph makes enough lasting objects to set off full collections, each a walk over all of TensorFlow.

    They wait until the outermost such block ends, when one does for all.
    """
    with _lock:
        young, middle, old = gc.get_threshold()
        gc.set_threshold(young, middle, _NEVER)
    try:
        yield
    finally:
        with _lock:
            young, middle, now = gc.get_threshold()
            if now == _NEVER != old:
                gc.set_threshold(young, middle, old)
