"""Room for the frames of a trace.

From 3.11 on, CPython keeps frames in chunks of 16 KB, and unmaps a chunk when its first frame returns. A trace crosses
such a boundary thousands of times, with a page fault at each. A chunk doubles until its first frame fits (`push_chunk`
in `pystate.c`), so one huge frame, whose pages nothing touches, leaves as much again for the frames that follow it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


def call_in_large_chunk(function: Callable[..., object], *args: object) -> Any:
    return function(*args)


call_in_large_chunk.__code__ = call_in_large_chunk.__code__.replace(co_stacksize=2**15)
