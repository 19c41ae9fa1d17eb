"""What one thread knows while it traces converted code."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

from autocf.errors import AutocfError, Location, Refusal
from autocf.errors.staging import OUTLIVES_CALL
from autocf.loader import is_library_module
from autocf.staging.registry import Registry


@dataclass
class Trace:
    root: FrameType
    graph: Any
    registry: Registry = field(default_factory=Registry)
    # The statements and calls in progress that can take an exit, outermost first.
    blocks: list[Any] = field(default_factory=list)
    # The enclosing `try` and `with` statements, and None for each library call between them.
    catchers: list[Any] = field(default_factory=list)
    # The loops that consume the generators in progress, and None for a generator that Python steps through.
    sinks: list[Any] = field(default_factory=list)
    calls: list[Any] = field(default_factory=list)
    # Whether the next call is a step of the loop that stands for tail recursion.
    drives_tail: bool = False
    # In a loop: the errors that a later trace of its body may do away with.
    doubts: list[BaseException] | None = None
    in_library: bool = False
    # Under `do_not_convert`.
    opted_out: bool = False
    compiles_whole: bool = False
    loop_memo: Any = None
    # The tables below go by `id`, and hold their objects so that no id is used twice.
    moved: dict[int, tuple[Any, Any]] = field(default_factory=dict)
    mixed: dict[int, Any] = field(default_factory=dict)
    frozen: dict[int, tuple[Any, Any, Location | None]] = field(default_factory=dict)
    # For an object that a run holds or gave out: the places where it, or any that it may be, first entered a run.
    lineage: dict[int, tuple[Any, frozenset[Any]]] = field(default_factory=dict)
    # For a copy drawn from a list: that list, the index, and what the list held then.
    homes: dict[int, tuple[Any, Any, tuple[Any, ...]]] = field(default_factory=dict)
    touched: dict[int, tuple[Any, int, Location | None]] = field(default_factory=dict)
    joined: dict[int, dict[Any, Location | None]] = field(default_factory=dict)
    # Generators that were run to their end, though Python may have left them early.
    spent: dict[int, Any] = field(default_factory=dict)
    generator_links: dict[int, tuple[Any, list[Any]]] = field(default_factory=dict)
    feeds: dict[int, tuple[Any, list[Any]]] = field(default_factory=dict)
    # Seeded in this call, so the journal knows whether they are older than a region.
    born_sources: list[Any] = field(default_factory=list)
    tapes: list[Any] = field(default_factory=list)
    loop_locations: set[Location | None] = field(default_factory=set)
    # The staged keys that a dict is known to hold, because they were read from it.
    keys_found: dict[tuple[int, int], Any] = field(default_factory=dict)
    # The dicts whose keys are in another order on some paths.
    reordered: dict[int, Any] = field(default_factory=dict)
    # The graph loops in progress, and how many loops of any kind are.
    loops: list[Any] = field(default_factory=list)
    nesting: int = 0
    # A hint that waits for its statement, and the number of calls in progress when it was given.
    hint: tuple[Any, int] | None = None
    globals: dict[tuple[int, str], Any] = field(default_factory=dict)
    adopted: dict[int, Any] = field(default_factory=dict)
    # The objects of libraries that have been searched for the user's callbacks.
    searched: dict[int, Any] = field(default_factory=dict)
    obstacles: dict[Any, AutocfError] = field(default_factory=dict)
    shown: list[Any] = field(default_factory=list)
    snapshots: list[Any] = field(default_factory=list)
    variables_made: int = 0
    # An error that cut a region short. The trace cannot stand after it, whoever catches it.
    failure: BaseException | None = None

    def resolve(self, tensor: Any) -> Any:
        """The tensor that stands for one from a region that has been closed."""
        while id(tensor) in self.moved:
            tensor = self.moved[id(tensor)][1]
        return tensor


class _Local(threading.local):
    trace: Trace | None = None
    # Takes a record of each staging decision, for `explain`.
    observer: Any = None


local = _Local()


def active() -> Trace:
    if local.trace is None:
        raise refusal(OUTLIVES_CALL, "this value depended on a tensor in a trace that has ended")
    return local.trace


def is_users(frame: FrameType) -> bool:
    name = frame.f_globals.get("__name__") or ""
    return not is_library_module(name) and not name.startswith("namedtuple_")


def frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        yield frame
        frame = frame.f_back


def here() -> Location | None:
    """The innermost line of the user's that is running."""
    return next((Location(f.f_code.co_filename, f.f_lineno) for f in frames() if is_users(f)), None)


def refusal(entry: Refusal, cause: str, location: Location | None = None) -> AutocfError:
    path = list(dict.fromkeys(map(str, local.trace.registry.path))) if local.trace else []
    return entry(cause, location or here(), path)


def observe(kind: str, location: Location | None = None, **details: Any) -> None:
    if local.observer is not None:
        local.observer(kind, location or here(), tuple(active().registry.path), **details)
