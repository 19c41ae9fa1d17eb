"""Lets a function that calls itself go as deep as the original, though each level now takes several frames."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from typing import Any

# How far up the stack the level before is looked for.
_REACH = 40
_lock = threading.RLock()


def with_headroom(body: Callable[[], object]) -> object:
    """Raises the recursion limit while the body runs, so that a level counts once. Endless recursion still ends."""
    frame: Any = sys._getframe()
    extra = 0
    while frame is not None and frame.f_code is not body.__code__ and extra < _REACH:
        frame, extra = frame.f_back, extra + 1
    if frame is None or extra == _REACH:
        return body()
    with _lock:
        # Fails here if the stack is too deep to lower the limit again.
        sys.setrecursionlimit(limit := sys.getrecursionlimit())
        sys.setrecursionlimit(limit + extra)
    try:
        return body()
    finally:
        with _lock:
            sys.setrecursionlimit(sys.getrecursionlimit() - extra)
