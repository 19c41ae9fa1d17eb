"""Foreign calls whose answer or effect lies outside the heap: clocks, Python's randomness, files, the environment."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from autocf.errors import Location
from autocf.errors.staging import HIDDEN_STATE
from autocf.objects.classes import package_of
from autocf.overloads.boundary.arguments import name_of
from autocf.overloads.boundary.effects import Effect, receiver_of
from autocf.staging.control.graph_loop import open_loops
from autocf.staging.control.recursion import open_recursions
from autocf.staging.trace import TraceLocal, enclosing_traces, here, refusal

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
