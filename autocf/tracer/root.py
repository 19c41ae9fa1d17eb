"""Opens and closes a trace. However it ends, it leaves no converted code, open region or half-made variable behind."""

from __future__ import annotations

import contextlib
import pkgutil
from collections.abc import Callable, Iterator
from functools import partial
from types import FrameType
from typing import TypeVar

import tensorflow as tf

from autocf.lowering.regions import entered_regions, is_symbolic, leave_regions, root_of
from autocf.overloads.boundary.impure import impure_calls
from autocf.runtime.statements import staging
from autocf.signals import current, traces
from autocf.staging import conversion
from autocf.staging.control import raising
from autocf.staging.heap.frozen import check_frozen, frozen_objects
from autocf.staging.heap.snapshot import Snapshot
from autocf.staging.heap.threads import sharing
from autocf.staging.speculation import retract_rerolling
from autocf.staging.trace import Generalized, Trace, active, local
from autocf.staging.values.staged import is_staged
from autocf.staging.values.text import MARK, has_mark
from autocf.tf_private import autograph, tracing
from autocf.tf_private.execution import Concrete
from autocf.tf_private.interception import has_loop

_Result = TypeVar("_Result")


@contextlib.contextmanager
def opened_trace(frame: FrameType, generalized: Generalized, is_direct: bool = False) -> Iterator[Trace]:
    """`frame` is that of the caller, above which the trace has no variables. Only the outermost trace restarts."""
    outer, graph = local.trace, root_of(tracing.default_graph())
    can_restart = (lambda: True) if is_direct else partial(_is_harmless, graph, graph.version)
    trace = Trace(frame, graph, _compiles_whole(graph), is_direct, outer, generalized, can_restart)
    if outer:
        trace.generalized, trace.can_restart = outer.generalized, outer.can_restart
        trace.moved, trace.opted_out = outer.moved, outer.opted_out
    if not is_direct and not hasattr(graph, "autocf_on_defined"):
        graph.autocf_on_defined = _compile_calls
    staged, entered = current.staged, entered_regions()
    try:
        traces.add(id(trace))
        local.trace, current.staged = trace, staging()
        with tf.variable_creator_scope(partial(_create_variable, trace)), autograph.disabled():
            try:
                yield trace
            finally:
                leave_regions(entered)
    finally:
        try:
            local.trace = trace
            conversion.release()
        finally:
            # Again, in case an interrupt has cut the first short.
            conversion.release()
            local.trace, current.staged = outer, staged
            traces.discard(id(trace))


def _compile_calls(concrete: Concrete) -> None:
    """For someone else's function that holds converted code. The compilers load only when there is a loop for them."""
    if has_loop(concrete.graph):
        pkgutil.resolve_name("autocf.jit.owned_graphs:compile_calls")(concrete)


def _is_harmless(graph: tf.Graph, start: int) -> bool:
    """Whether what the trace has done so far may be done twice. Operations cannot be taken out of a graph."""
    added = graph.get_operations()[start - graph.version :] if graph.version > start else []
    return not impure_calls() and not any(map(tracing.has_lasting_effect, added))


def _create_variable(trace: Trace | None, create: Callable[..., tf.Variable], **arguments: object) -> tf.Variable:
    """Makes it at once if its first value needs no graph, so that it outlives a region or a trace that fails."""
    while trace is not None:
        trace.variables_made, trace = trace.variables_made + 1, trace.outer
    start = arguments.get("initial_value")
    if not is_staged(start) and tracing.lifts_variables(arguments):
        with contextlib.suppress(TypeError, ValueError, tracing.InaccessibleTensorError), tf.init_scope():
            first = tf.convert_to_tensor(start(), arguments.get("dtype")) if callable(start) else start
            if not is_symbolic(first):
                return create(**arguments | {"initial_value": first})
    return create(**arguments)


def _compiles_whole(graph: tf.Graph) -> bool:
    while graph is not None and not getattr(graph, "autocf_compiles_whole", False):
        graph = getattr(graph, "outer_graph", None)
    return graph is not None or tracing.in_xla_context()


def checked(body: Callable[[], _Result]) -> _Result:
    """Runs the traced call, and raises what went wrong on the way as a refusal if eager would not have met it."""
    trace = active()
    try:
        result = body()
        if trace.failure:
            raise trace.failure
        for record in frozen_objects().values():
            check_frozen(*record)
        sharing().refuse_races()
    except Exception as error:
        retract_rerolling(error)
        if refused := raising.as_refusal(error):
            raise refused from error
        raise
    return result


def without_marks(error: BaseException) -> None:
    error.args = tuple(MARK.sub("<tensor>", part) if has_mark(part) else part for part in error.args)


def undo(heap: Snapshot) -> None:
    frozen_objects().clear()
    heap.restore()
