"""Foreign calls whose answer or effect lies outside the heap: clocks, Python's randomness, files, the environment."""

from __future__ import annotations

import contextlib
import random
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, cast

import numpy as np

from autocf.errors import Location
from autocf.errors.staging import HIDDEN_STATE
from autocf.objects.classes import is_framework, package_of
from autocf.overloads.boundary.arguments import name_of
from autocf.overloads.boundary.effects import Effect, receiver_of
from autocf.staging.control.graph_loop import open_loops
from autocf.staging.control.recursion import open_recursions
from autocf.staging.heap.threads import sharing
from autocf.staging.trace import TraceLocal, active, enclosing_traces, here, refusal

# The calls that have done one-time setup, such as filling a cache.
setup_calls: TraceLocal[list[Location | None]] = TraceLocal(list, is_inherited=True)


class ImpureCall(NamedTuple):
    function: Callable[..., object]
    args: tuple[object, ...]
    kwargs: dict[str, object]
    location: Location | None


# In a trace that autocf runs itself, one that makes the call and arranges for it to be made again before each run.
replayers: TraceLocal[list[Callable[[ImpureCall, Callable[[], object]], object]]] = TraceLocal(list)
impure_calls: TraceLocal[list[ImpureCall]] = TraceLocal(list, is_inherited=True)


def call_impure(
    effect: Effect,
    function: Callable[..., object],
    args: tuple[object, ...],
    kwargs: dict[str, object],
    make: Callable[[], object],
) -> object:
    name, is_clock = name_of(function), package_of(function) == "time" or isinstance(receiver_of(function), type)
    if effect is Effect.UNKNOWN and any([trace.is_conditional for trace in enclosing_traces()]):
        cause = f"`{name}` may have an effect, and would run once while tracing, whatever a tensor decides"
        raise refusal(HIDDEN_STATE, cause)
    if is_clock and (open_loops() or open_recursions()):
        raise refusal(HIDDEN_STATE, f"`{name}` is read in a graph loop, which would see one time only")
    call = ImpureCall(function, args, kwargs, here())
    impure_calls().append(call)
    return replayers()[0](call, make) if replayers() else make()


@contextlib.contextmanager
def watching_draws(function: object) -> Iterator[None]:
    """Round a call that is taken to be pure. A numerical library may yet draw from Python's or NumPy's generator."""
    package = package_of(function) or package_of(type(receiver_of(function)))
    if package in ("tensorflow", "numpy") or package in sys.stdlib_module_names or sharing().has_others:
        yield
        return
    before, calls = _random_state(), len(impure_calls())
    yield
    if _random_state() != before and len(impure_calls()) == calls:
        # Keras draws the seeds of the layers that it builds, which is one-time setup.
        if active().is_conditional and not is_framework(function):
            raise refusal(HIDDEN_STATE, f"`{name_of(function)}` draws random numbers, whatever a tensor decides")
        setup_calls().append(here())


def _random_state() -> object:
    _, key, position, *_ = cast(tuple[Any, ...], np.random.get_state())
    return random.getstate(), key[0], position
