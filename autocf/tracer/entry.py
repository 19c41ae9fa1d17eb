"""Where converted code finds that it is being traced into a graph that someone else owns."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable, Collection
from itertools import dropwhile
from types import FrameType, FunctionType
from typing import cast

import tensorflow as tf

from autocf.errors import AutocfError
from autocf.lowering.regions import is_symbolic, root_of
from autocf.objects.protocol import held_by, read, walk, write
from autocf.overloads.boundary.hooks import TRACE_FINISHERS
from autocf.overloads.boundary.results import settled
from autocf.overloads.boundary.returning import behind_library
from autocf.overloads.callees import call
from autocf.staging import conversion
from autocf.staging.control.blocks import dead_cells
from autocf.staging.control.recursion import call_function
from autocf.staging.control.stack_chunk import call_in_large_chunk
from autocf.staging.heap.access import enter
from autocf.staging.heap.snapshot import Snapshot, owner_of
from autocf.staging.speculation import Restart
from autocf.staging.trace import Generalized, frames, is_users, local
from autocf.staging.values.staged import is_staged
from autocf.tf_private import tracing
from autocf.tracer.lasting_state import seal_lasting_state
from autocf.tracer.root import checked, opened_trace, undo, without_marks
from autocf.tracer.tracebacks import hide_frames

_TRACERS = "tensorflow.python.eager.", "tensorflow.python.framework.func_graph"
_NESTS = (tuple, list, dict)


def run(body: FunctionType, captured: Collection[str] = ()) -> object:
    """Called by the runtime's `run`, which the converted function calls."""
    caller, trace = sys._getframe(2), local.trace
    if trace is None or trace.graph is not root_of(tracing.default_graph()):
        return call_in_large_chunk(_run_until_settled, body, caller, captured)
    if trace.in_library:
        return behind_library(lambda: call_function(body, caller, captured))
    return call_function(body, caller, captured)


def enter_callable(target: Callable[..., object], args: tuple[object, ...], kwargs: dict[str, object]) -> object:
    """Begins a trace at a callable that has no control flow of its own."""
    return _as_the_runtime_does(lambda: call(target)(*args, **kwargs))


def _as_the_runtime_does(body: Callable[[], object]) -> object:
    """`run` takes the frame two above it for that of the converted function."""
    return run(cast(FunctionType, body))


def _run_until_settled(body: FunctionType, caller: FrameType, captured: Collection[str]) -> object:
    generalized: Generalized = {}
    while True:
        try:
            return _run_root(body, caller, captured, generalized)
        except Restart:
            if local.trace is not None:
                raise


def _run_root(body: FunctionType, caller: FrameType, captured: Collection[str], generalized: Generalized) -> object:
    own_cells, lent = dead_cells([body], caller.f_code.co_cellvars), list[object]()

    def whole() -> object:
        result = behind_library(lambda: call_function(body, caller, captured), is_root=True)
        for container in lent:
            write(container, read(settled(container)))
        return result

    with opened_trace(sys._getframe(), generalized) as trace:
        heap = Snapshot([body], own_cells, is_root=True).__enter__()
        try:
            enter(caller.f_code, caller.f_globals)
            lent += _lent_containers(body, own_cells)
            heap.forget(id(each) for each in lent if id(each) in heap.places)
            result = checked(whole)
            for finish in TRACE_FINISHERS:
                finish(heap.places)
            if caller.f_code.co_name in ("__init__", "__post_init__"):
                # A library is making this object, as `tf.nest` does, so it is no older than the call.
                made = caller.f_locals.get(caller.f_code.co_varnames[0])
                heap.dead.update(key for key, (place, _) in heap.places.items() if owner_of(place) is made)
            is_unchanged = not any(key not in heap.dead for key in heap.changes())
            if not is_unchanged:
                seal_lasting_state(lambda: checked(whole), heap)
            if listener := getattr(trace.graph, "autocf_on_traced", None):
                listener(is_unchanged)
            conversion.release()
        except BaseException as error:
            without_marks(error)
            if error is trace.failure or not _may_be_handled(error):
                undo(heap)
            hide_frames(error)
            raise
    return result if trace.graph.building_function else tf.nest.map_structure(_fetchable, result)


def _may_be_handled(error: BaseException) -> bool:
    """Whether unconverted code of the user's lies between this call and the tracing, and may go on as in eager."""
    callers = itertools.takewhile(lambda frame: "tensorflow" not in frame.f_globals.get("__name__", ""), frames())
    return isinstance(error, Exception) and not isinstance(error, AutocfError) and sum(map(is_users, callers)) > 1


def _lent_containers(body: FunctionType, own_cells: Collection[int]) -> list[object]:
    """The arguments that are lists and dicts of this trace's tensors, as `tf.data` and Keras pass. No call shares them.

    Those that `tf.function` passes stand for its caller's own, which eager code would change.
    """
    outside = dropwhile(is_users, dropwhile(_passes_on, frames()))
    caller = next(dropwhile(_passes_on, outside), None)
    if caller is None or caller.f_globals.get("__name__", "").startswith(_TRACERS):
        return []
    cells = (cell for cell in body.__closure__ or () if id(cell) in own_cells)
    nests = walk(
        (value for cell in cells for value in held_by(cell)), lambda x: held_by(x) if type(x) in _NESTS else ()
    )
    return [each for each in nests if type(each) in (list, dict) and each and all(map(_is_traced, held_by(each)))]


def _is_traced(value: object) -> bool:
    return isinstance(value, (tf.RaggedTensor, tf.SparseTensor)) or is_staged(value)


def _passes_on(frame: FrameType) -> bool:
    return bool(frame.f_globals.get("__name__", "").startswith(("autocf.", "tensorflow.python.autograph.")))


def _fetchable(value: tf.Tensor) -> object:
    """A session cannot fetch the result of a branch itself."""
    return tf.identity(value) if is_symbolic(value) and not value.graph.is_fetchable(value) else value
