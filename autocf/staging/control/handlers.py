"""`try` and `with`, on every way out."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Collection, Hashable, Sequence
from functools import partial
from typing import Any, NoReturn

import tensorflow as tf

from autocf.errors import AutocfError
from autocf.errors.staging import NEEDS_VALUE, UNCATCHABLE
from autocf.loader import is_library
from autocf.objects.classes import is_framework
from autocf.runtime.statements import handler_for
from autocf.signals import Branch, Clauses, Hint, Signal, Thunk, current
from autocf.staging.balancer.arms import open_tapes
from autocf.staging.balancer.outcomes import FALL, RAISE, Outcome
from autocf.staging.checks import ACCOUNTED
from autocf.staging.control import generators, hints, raising
from autocf.staging.control.blocks import Block, Unreachable, dead_cells, go_on, outcome_of, run_through, signal_of
from autocf.staging.control.branches import branch, trace_arms
from autocf.staging.control.deferred import defer, resume
from autocf.staging.control.raising import Catcher, stand_in, throw
from autocf.staging.control.splitting import split
from autocf.staging.control.truth import truth
from autocf.staging.conversion import convert_class
from autocf.staging.heap.access import expose
from autocf.staging.heap.escapes import escapes, refuse_guesses_in
from autocf.staging.heap.snapshot import Snapshot, added_values
from autocf.staging.trace import active, refusal
from autocf.staging.values.staged import is_staged
from autocf.staging.values.union import GuardedUnion, choose, narrow, options_of, where
from autocf.tf_private import tracing

# The operations that fail on some values, and not only on wrong shapes.
_FALLIBLE = {
    *"Assert CheckNumerics CheckNumericsV2 GatherV2 GatherNd ResourceGather IteratorGetNext MatrixInverse".split(),
    *"MatrixSolve StringToNumber TensorScatterUpdate ReadFile DecodeJpeg DecodePng DecodeImage DecodeCSV".split(),
    *"ParseExampleV2 ParseTensor EnsureShape".split(),
}
_DIVISIONS = "FloorDiv", "FloorMod"
_KERNEL_ERRORS = (tf.errors.InvalidArgumentError, tf.errors.OutOfRangeError, tf.errors.NotFoundError)


def try_(body: Branch, handlers: Clauses, orelse: Branch | None, final: Branch | None, dead: Collection[str]) -> Signal:
    roots = [body, orelse, final, *(function for clause in handlers for function in clause)]
    cells = dead_cells(roots, dead)
    if final is None:
        return _try_except(body, handlers, orelse, roots, cells)
    try:
        deferred = _deferring(lambda: _try_except(body, handlers, orelse, roots, ()), roots)
    except Unreachable:
        raise
    except BaseException as error:
        if (signal := run_through(final)) is None or raising.is_fatal(error):
            raise
        return signal
    return _run_final(final, deferred) or signal_of(resume(deferred))


def _run_final(final: Branch, deferred: Any) -> Signal:
    """It is traced once, for the paths with an exception and those without, so Python handles a stand-in meanwhile."""
    if where(deferred, _is_raise) is False:
        return run_through(final)
    outer = raising.stood_for(sys.exc_info()[1])
    try:
        raise raising.stand_in(choose((test, x[0] if _is_raise(x) else outer) for test, x in options_of(deferred)))
    except AutocfError:
        return run_through(final)


def _deferring(body: Thunk, roots: Sequence[object]) -> Any:
    """Runs the body, and gives how it left as a value."""
    with Catcher().enclosing():
        outcome = Block(roots, relabel=lambda completion, payload: (FALL, defer(completion, payload))).run(body)
    return go_on(outcome)


def _try_except(
    body: Branch, handlers: Clauses, orelse: Branch | None, roots: Sequence[object], dead: Collection[int]
) -> Signal:
    if not handlers:
        return run_through(body)
    catcher, block, graph = Catcher(handlers), Block(roots), tracing.default_graph()
    first = graph.version
    try:
        with catcher.enclosing():
            outcome = block.run(run_through, body)
    except BaseException as error:
        if (handler := handler_for(error, handlers)) is None or isinstance(error, AutocfError):
            raise
        if raising.is_fatal(error):
            if raising.always_raises(handler.__code__):
                raise
            cause = f"the handler would take a {type(error).__name__} that only tracing raises"
            raise raising.as_refusal(error) or refusal(UNCATCHABLE, cause, raising.location_of(error)) from error
        _refuse_kernel_errors(catcher, graph, first)
        return run_through(handler, error)
    _refuse_kernel_errors(catcher, graph, first)
    raised = outcome.get(RAISE)
    if raised is None or where(raised.payload, catcher.catches) is False:
        return signal_of(outcome) or run_through(orelse)
    del outcome[RAISE]

    def dispatch(error: BaseException) -> None:
        try:
            raise error
        except BaseException:
            if (handler := handler_for(error, handlers)) is None:
                raise
            _leave(run_through(handler, error))

    def handle() -> None:
        active().registry.assume(raised.facts)
        raised.apply()
        split(raised.payload, dispatch, roots)

    if not outcome or active().registry.decide(raised.taken) is True:
        handle()
        return None
    snapshot = block.snapshot or Snapshot(roots)
    snapshot.dead = set(dead)
    return signal_of(
        trace_arms(raised.taken, (handle, lambda: signal_of(outcome) or run_through(orelse)), snapshot, False)
    )


def _leave(signal: Signal) -> None:
    if signal is not None:
        raise Unreachable(outcome_of(signal))


def _refuse_kernel_errors(catcher: Catcher, graph: tf.Graph, first: int) -> None:
    """No graph can go on after one of its kernels has failed."""
    takers = (handler_for(kind(None, None, ""), catcher.handlers) for kind in _KERNEL_ERRORS)
    if graph.version == first or all(handler is None or raising.always_raises(handler.__code__) for handler in takers):
        return
    is_aimed = not catcher.catches(Exception())
    own = graph.get_operations()[first - graph.version :]
    added = [inner for op in own for inner in tracing.operations_in(op)]
    for op in (op for op in added if ACCOUNTED not in op.name):
        is_indexed = op.type == "StridedSlice" and op.get_attr("shrink_axis_mask") and op.inputs[1].op.type != "Const"
        if op.type in _FALLIBLE or is_indexed or (is_aimed and op.type in (*_DIVISIONS, "Reshape", "Cholesky")):
            raise refusal(UNCATCHABLE, f"the handler would take a failure of {op.type}, which ends a graph's run")
    if doubtful := [op for op in own if _may_fail(op) and not op.outputs[0].consumers()]:
        # It may be there only to see whether it fails. An unused operation would not run, and so seem to succeed.
        with tf.control_dependencies(doubtful):
            tf.raw_ops.Assert(condition=True, data=[op.outputs[0] for op in doubtful], name=ACCOUNTED)


def _may_fail(op: tf.Operation) -> bool:
    if not op.outputs or op.outputs[0].dtype in (tf.variant, tf.resource) or tracing.in_xla_context():
        return False
    return op.type in _DIVISIONS or not all(tensor.shape.is_fully_defined() for tensor in op.inputs)


def with_(manager: Any, body: Branch, dead: Collection[str]) -> Signal:
    kind = type(manager := narrow(manager))
    if kind is GuardedUnion:
        split(manager, lambda option: _leave(with_(option, body, dead)), [body])
        return None
    if kind is Hint:
        return hints.hinted(manager, lambda: run_through(body, None))
    if kind is contextlib.suppress:
        handler = (lambda: tuple(tf.nest.flatten(manager._exceptions)), lambda error: None)
        return _try_except(lambda: run_through(body, None), [handler], None, [body], dead_cells([body], dead))
    if isinstance(manager, contextlib.ContextDecorator) and generators.is_fresh(generator := vars(manager).get("gen")):
        return _with_generator(generator, body)
    if isinstance(manager, (tf.GradientTape, tf.autodiff.ForwardAccumulator)):
        return _with_tape(manager, body)
    if is_framework(kind) or is_framework(getattr(manager, "func", None)):
        return signal_of(_with_scope(manager, body, dead))
    return _with_object(manager, body)


def _with_tape(tape: tf.GradientTape, body: Branch) -> Signal:
    """A continuation stays open past a tape, so that the gradient is taken beside the operations that it recorded."""
    tapes = open_tapes()
    with tape as value:
        tapes.append(tape)
        try:
            return run_through(body, value)
        finally:
            tapes.pop()


def _with_scope(scope: Any, body: Branch, dead: Collection[str]) -> Outcome:
    """TensorFlow's scopes belong to one graph, so a continuation must close before they do."""
    staged = current.staged
    with scope as value:
        try:
            current.staged = None if tf.executing_eagerly() else staged
            if current.staged is None:
                return _as_setup(body, value)
            return Block([body], dead_cells([body], dead)).run(run_through, body, value)
        finally:
            current.staged = staged
    return outcome_of(None)


def _as_setup(body: Branch, value: object) -> Outcome:
    """What stands in `tf.init_scope()` happens once, while tracing, and is never undone."""
    expose([body], unconverted=True)
    refuse_guesses_in([body])
    with Snapshot([body]) as before:
        try:
            signal = run_through(body, value)
        except TypeError as error:
            # TensorFlow's way to say that a graph's tensor cannot be used here. Code that asks may have a way round.
            if raising.is_caught(error):
                throw(error)
            raise
        stored = [added_values(before.places[key][1], now) for key, (_, now) in before.changes().items()]
        if is_staged(stored) or escapes(stored):
            raise refusal(NEEDS_VALUE, "`tf.init_scope()` stores a value that only the run will know")
        before.commit_all()
    return outcome_of(signal)


def _with_object(manager: Any, body: Branch) -> Signal:
    kind = type(manager)
    if not hasattr(kind, "__enter__") or not hasattr(kind, "__exit__"):
        raise TypeError(f"{kind.__name__!r} object does not support the context manager protocol")
    convert_class(kind)
    value = kind.__enter__(manager)
    try:
        deferred = _deferring(lambda: run_through(body, value), [body, manager, value])
    except Unreachable:
        raise
    except BaseException as error:
        swallows = truth(kind.__exit__(manager, *sys.exc_info()))
        if swallows is False or raising.is_fatal(error):
            raise
        branch(swallows, lambda: None, partial(raising.throw, error))
        return None
    if (is_library(kind) and kind is not contextlib.ExitStack) or where(deferred, _is_raise) is False:
        kind.__exit__(manager, None, None, None)
        return signal_of(resume(deferred))

    def leave(option: Any) -> Any:
        error = option[0] if _is_raise(option) else None
        if error is None:
            kind.__exit__(manager, None, None, None)
            return option
        swallows = split(error, lambda each: kind.__exit__(manager, type(each), each, None), [manager])
        return branch(truth(swallows), lambda: None, lambda: option)

    return signal_of(resume(split(deferred, leave, [manager])))


def _is_raise(deferred: Any) -> bool:
    return deferred is not None and deferred.completion is RAISE


def _with_generator(generator: Any, body: Branch) -> Signal:
    """The body runs at the `yield`. Its jumps wait until the generator has finished."""
    deferred = None

    def keep_jumps(completion: Hashable, payload: Any) -> tuple[Hashable, Any]:
        return (completion, payload) if completion is RAISE else (FALL, defer(completion, payload))

    def consume(value: Any) -> None:
        nonlocal deferred
        deferred = go_on(Block([body, value], relabel=keep_jumps).run(run_through, body, value))

    generators.push(generator, consume, consume.__closure__ or (), throws_in=True)
    return signal_of(resume(deferred))


def raised(error: Any, *cause: Any) -> Any:
    """Python cannot raise a union, so each of its options is raised here."""
    if GuardedUnion not in map(type, (error, *cause)):
        return error
    causes = [stand_in(each) if type(each) is GuardedUnion else each for each in cause]

    def raise_one(option: Any) -> NoReturn:
        try:
            if causes:
                raise option from causes[0]
            raise option
        except BaseException as made:
            throw(made)

    return split(error, raise_one)
