"""Keeps every check under XLA, which drops them all.

A compiled region carries a status. Once that is not `FINE` its loops stop, its variables get their old values back,
and whoever called it runs the original on the executor, which gives TensorFlow's own error or its own answer.
"""

from __future__ import annotations

import tensorflow as tf

from autocf.backends.xla import conditions
from autocf.backends.xla.variables import assign, read_variable
from autocf.program import Builder, Operation, Region, Trait, Value, constant, find, operators, prune, rewrite, traits
from autocf.program.counting import counted
from autocf.program.ir import branching

# Statuses combine by their maximum. One above `FAILED` is the capacity that a list needs.
FINE, DOUBTFUL, FAILED = 0, 1, 2
_FINE = constant(FINE, tf.int32)
# A loop of at most this many iterations may run on after a failure, and so need not test the status.
_SHORT = 4096


class NotCompilable(Exception):
    """Its text says what keeps a region out of XLA."""

    operation: Operation | None = None


def require(builder: Builder, holds: Value, status: Value | int = FAILED) -> None:
    """Adds a check, with the status that its failure gives."""
    builder.call_all(_assertion, holds, status if isinstance(status, Value) else constant(status, tf.int32))
    builder.add(builder.operations.pop().noting("_gives_status", b=True))


def without_messages(region: Region) -> Region:
    """Less what only goes into the text of a failed check. The executor makes that, when the original runs."""

    def bare(builder: Builder, operation: Operation) -> tuple[()] | None:
        if operation.kind != "Assert" or "_gives_status" in operation.attributes:
            return None
        require(builder, operation.inputs[0])
        return ()

    return prune(rewrite(region, bare)) if traits(region) & Trait.CHECKS else prune(region)


def _assertion(holds: tf.Tensor, detail: tf.Tensor) -> tf.Operation:
    return tf.raw_ops.Assert(condition=holds, data=[detail])


def with_status(region: Region) -> Region:
    """The region with no checks, and with the status as one more output."""
    work = Builder()
    status = _carry(work, region, _FINE)
    written = [] if status is _FINE else _written_variables(region)
    builder = Builder()
    before = [_remembered(builder, handle) for handle in written]
    nests = [inner for step in region.operations for inner in step.regions]
    for handle in dict.fromkeys(handle for inner in nests for handle in _written_variables(inner) if handle.element):
        # TensorFlow may compile a variable in as a constant, and then overlooks a write in a branch or loop.
        builder.call_all(assign, handle, read_variable(builder, handle))
    builder.operations += work.operations
    for handle, old in zip(written, before, strict=True):
        builder.call_all(_restore, handle, read_variable(builder, handle), old, status)
    return builder.region(region.inputs, (*region.outputs, status))


def _carry(builder: Builder, region: Region, status: Value) -> Value:
    for operation in region.operations:
        if operation.kind == "While":
            status = _loop(builder, operation, status)
        elif operation.regions:
            status = _branch(builder, operation, status)
        else:
            status = _step(builder, operation, status)
    return status


def _step(builder: Builder, operation: Operation, status: Value) -> Value:
    if doubt := conditions.doubt(operation):
        status = builder.call(_unless, builder.call(doubt[0], *doubt[1]), status, DOUBTFUL)
    if holds := conditions.condition(builder, operation):
        code = operation.inputs[1] if "_gives_status" in operation.attributes else FAILED
        status = builder.call(_unless, holds, status, code)
    if operation.kind not in operators.CHECKS:
        builder.add(operation.but(pinned=False) if operation.pinned else operation)
    elif operation.outputs:
        builder.add(Operation("Identity", operation.inputs, operation.outputs, {"T": operation.attributes["T"]}))
    return status


def _branch(builder: Builder, branch: Operation, status: Value) -> Value:
    regions = []
    for region in branch.regions:
        inner = Builder(builder)
        result = _carry(inner, region, status)
        regions.append(inner.region((), (*region.outputs, result)))
    if all(region.outputs[-1] is status for region in regions):
        builder.add(branch.but(regions=[region.returning(region.outputs[:-1]) for region in regions]))
        return status
    joined = branching(branch.kind, branch.inputs[0], regions, branch.name)
    return builder.add(joined.but(outputs=[*branch.outputs, status.like()]))[-1]


def _loop(builder: Builder, loop: Operation, status: Value) -> Value:
    if _has_checks(loop.regions[0]):
        return _carry(builder, _tested_in_body(loop), status)
    test, body = loop.regions
    trips = count.trips if (count := counted(loop)) else None
    is_short = trips is not None and trips <= _SHORT and not traits(body) & Trait.LOOPS
    if not _has_checks(body) and (status is _FINE or is_short):
        builder.add(loop)
        return status
    in_test, in_body, inner = status.like(), status.like(), Builder(builder)
    result = _carry(inner, body, in_body)
    body = inner.region((*body.inputs, in_body), (*body.outputs, result))
    inner = Builder(builder)
    inner.operations += test.operations
    goes_on = test.outputs[0] if is_short else inner.call(_while_fine, test.outputs[0], in_test)
    regions = [inner.region((*test.inputs, in_test), [goes_on]), body]
    return builder.add(
        loop.but(inputs=[*loop.inputs, status], outputs=[*loop.outputs, status.like()], regions=regions)
    )[-1]


def _has_checks(region: Region) -> bool:
    return any(conditions.is_checked(operation) for operation in region.walk() if not operation.regions)


def _tested_in_body(loop: Operation) -> Region:
    """A test has no output for the status. So it runs before the loop and at the end of the body."""
    test, body = loop.regions
    before, inner = Builder(), Builder()
    (first,) = before.inline(test, loop.inputs)
    inner.operations += body.operations
    (again,) = inner.inline(test, body.outputs)
    flag = first.like()
    regions = [
        Region((*test.inputs, flag), (), (flag,)),
        inner.region((*body.inputs, first.like()), (*body.outputs, again)),
    ]
    before.add(loop.but(inputs=[*loop.inputs, first], outputs=[*loop.outputs, first.like()], regions=regions))
    return before.region((), ())


def _written_variables(region: Region) -> list[Value]:
    writes = (step for step in find(region, Trait.WRITES) if not step.regions)
    return list(dict.fromkeys(value for step in writes for value in step.inputs if value.dtype == tf.resource))


def _remembered(builder: Builder, handle: Value) -> Value:
    if not handle.element:
        raise NotCompilable("it writes a resource that could not be put back after a failed check")
    return read_variable(builder, handle)


def _unless(holds: tf.Tensor, status: tf.Tensor, code: tf.Tensor | int) -> tf.Tensor:
    return tf.where(holds, status, tf.maximum(status, code))


def _while_fine(goes_on: tf.Tensor, status: tf.Tensor) -> tf.Tensor:
    return goes_on & tf.equal(status, FINE)


def _restore(handle: tf.Tensor, new: tf.Tensor, old: tf.Tensor, status: tf.Tensor) -> tf.Operation:
    return assign(handle, tf.where(tf.equal(status, FINE), new, old))
