"""A two-way branch on a predicate: traces both arms, and joins their outcomes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from autocf.errors import Location
from autocf.lowering.regions import Region
from autocf.objects.protocol import Hidden
from autocf.signals import Thunk
from autocf.staging.balancer.join import Arm, hidden_change, join
from autocf.staging.balancer.outcomes import FALL, RAISE, Outcome, Path
from autocf.staging.checks import insist
from autocf.staging.control.blocks import Block, go_on
from autocf.staging.control.raising import dropped_by_xla, note_unwatched, open_catchers, throw
from autocf.staging.heap.snapshot import Snapshot
from autocf.staging.registry import Predicate, Step
from autocf.staging.trace import active, here, local
from autocf.tf_private import tracing


def trace_arms(
    test: tf.Tensor,
    arms: Sequence[Thunk],
    snapshot: Snapshot,
    gives_value: bool,
    name: str = "if",
    location: Location | None = None,
) -> Outcome:
    """Traces each arm once, and balances their outcomes."""
    trace, location, traced = active(), location or here(), []
    registry = trace.registry
    with snapshot:
        for holds, body in zip((True, False), arms, strict=True):
            mark = registry.mark()
            registry.path.append(Step(location, "true" if holds else "false"))
            registry.assume([(test, holds)])
            try:
                with Region() as region:
                    traced.append(Arm(region, Block(snapshot=snapshot).run(body, gives_value=gives_value)))
                    refuse_hidden(traced[-1].outcome, snapshot, location)
            finally:
                registry.rewind(mark)
        return join(test, traced, snapshot, location, name)


def refuse_hidden(outcome: Outcome, snapshot: Snapshot, location: Location | None) -> None:
    for path in outcome.values():
        for key, (container, contents) in path.writes.items():
            if type(contents) is Hidden and key in snapshot.places:
                raise hidden_change(container, location)


def branch(test: Predicate, if_true: Thunk, if_false: Thunk, roots: Sequence[object] = ()) -> Any:
    """The value of one of two functions. What they may change is reachable from them or from `roots`."""
    test = active().registry.decide(test)
    if isinstance(test, bool):
        return if_true() if test else if_false()
    return go_on(trace_arms(test, (if_true, if_false), Snapshot([if_true, if_false, *roots]), gives_value=True))


def raise_if(test: Predicate, make_error: Callable[[], BaseException]) -> None:
    registry = active().registry
    if (test := registry.decide(test)) is False:
        return
    error = make_error()
    if test is True:
        throw(error)
    vars(error)["autocf_location"] = here()
    go_on({RAISE: Path(test, {}, error), FALL: Path(registry.not_(test), {})})


def require(condition: tf.Tensor, message: str, kind: type[Exception]) -> list[tf.Operation]:
    """Raises an error that eager would meet too, cheaply where no handler watches. Gives what to wait for."""
    if local.trace and any(open_catchers()):
        arguments = (None, None, message) if issubclass(kind, tf.errors.OpError) else (message,)
        raise_if(active().registry.not_(condition), lambda: kind(*arguments))
        return []
    if local.trace:
        if tracing.in_xla_context() and not issubclass(kind, tf.errors.OpError):
            raise dropped_by_xla(here())
        note_unwatched()
    return [insist(condition, message, kind)]
