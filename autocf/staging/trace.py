"""What one thread knows while it traces converted code."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, Generic, Protocol, TypeVar

import tensorflow as tf

from autocf.errors import AutocfError, Location, Refusal
from autocf.errors.staging import OUTLIVES_CALL
from autocf.loader import is_library_module
from autocf.staging.registry import Registry

_State = TypeVar("_State")
# An entry holds an error once the run-time representation has failed with it.
Generalized = dict[object, Exception | None]


class Consumer(Protocol):
    """The loop that takes what a generator yields."""

    has_started: bool
    # Whether it hands each item on unchanged, to the consumer round it.
    delegates: bool

    def take(self, item: object) -> None: ...


@dataclass
class Trace:
    """What most of staging reads. A module keeps the state that only it and its users need in a `TraceLocal`."""

    root: FrameType
    graph: tf.Graph
    compiles_whole: bool
    # Whether autocf runs the graph itself, and so can store Python state after each run.
    is_direct: bool
    # The trace in which a library began this one, for a callback that it traces into a graph of its own.
    outer: Trace | None
    # What earlier attempts have found to need a run-time representation, and whether there can be another attempt.
    generalized: Generalized
    can_restart: Callable[[], bool]
    # The rows of the objects that live in the graph. They are part of every region's heap.
    arenas: list[list[object]] = field(default_factory=list)
    registry: Registry = field(default_factory=Registry)
    # One for each generator in progress, and None for a generator that Python steps through.
    sinks: list[Consumer | None] = field(default_factory=list)
    in_library: bool = False
    # Under `do_not_convert`.
    opted_out: bool = False
    # In a trace that is thrown away, where nothing is to be printed.
    is_probe: bool = False
    # Whether Python values have been promoted to inputs on trial.
    has_guesses: bool = False
    variables_made: int = 0
    staged_values_made: int = 0
    # In a loop: the errors that a later trace of its body may do away with.
    doubts: list[BaseException] | None = None
    # An error that cut a region short. The trace cannot stand after it, whoever catches it.
    failure: BaseException | None = None
    # Tables by `id` hold their objects, so that no id is used twice.
    moved: dict[int, tuple[tf.Tensor, tf.Tensor]] = field(default_factory=dict)
    # The values that have another Python type on some paths.
    mixed: dict[int, object] = field(default_factory=dict)
    # The standard streams as the trace found them.
    streams: tuple[object, ...] = field(default_factory=lambda: (sys.stdout, sys.stderr))
    locals: dict[object, Any] = field(default_factory=dict)

    @property
    def roots(self) -> list[object]:
        """What any code may change, without naming it."""
        return [*self.sinks, *self.arenas]

    @property
    def is_conditional(self) -> bool:
        """Whether a tensor decides if, or how often, the code being traced runs."""
        return any(self.registry.mark())

    def resolve(self, tensor: tf.Tensor) -> tf.Tensor:
        """The tensor that stands for one from a region that has been closed."""
        while id(tensor) in self.moved:
            tensor = self.moved[id(tensor)][1]
        return tensor


class TraceLocal(Generic[_State]):
    """State that each trace has afresh, or inherits from the one round it. Calling it gives the active trace's."""

    def __init__(self, make: Callable[[], _State], is_inherited: bool = False) -> None:
        self._make, self._is_inherited = make, is_inherited

    def __call__(self) -> _State:
        trace = active()
        while self._is_inherited and trace.outer:
            trace = trace.outer
        if self not in trace.locals:
            trace.locals[self] = self._make()
        state: _State = trace.locals[self]
        return state


class _Local(threading.local):
    trace: Trace | None = None
    # Takes a record of each staging decision, for `explain`.
    observer: Callable[..., None] | None = None


local = _Local()


def active() -> Trace:
    if local.trace is None:
        raise refusal(OUTLIVES_CALL, "this value depended on a tensor in a trace that has ended")
    return local.trace


def enclosing_traces() -> Iterator[Trace]:
    """Makes the active trace, and then each one round it, the active one."""
    innermost = trace = local.trace
    try:
        while trace is not None:
            local.trace = trace
            yield trace
            trace = trace.outer
    finally:
        local.trace = innermost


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


def refusal(entry: Refusal, cause: str, location: Location | None = None, remedy: str | None = None) -> AutocfError:
    path = list(dict.fromkeys(map(str, local.trace.registry.path))) if local.trace else []
    return entry(cause, location or here(), path, remedy)


def observe(kind: str, location: Location | None = None, **details: object) -> None:
    if local.observer is not None:
        local.observer(kind, location or here(), tuple(active().registry.path), **details)
