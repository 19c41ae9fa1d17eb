"""Runs both sides of a cheap branch, and picks the results."""

from __future__ import annotations

import tensorflow as tf

from autocf.backends.xla.costs import work
from autocf.backends.xla.slices import read_at, write_at
from autocf.optimize.branches import is_plain_if
from autocf.optimize.folding import Answer
from autocf.program import Builder, Operation, Region, Trait, Value, traits

# About what a branch itself costs under XLA, in the units of `work`.
_CHEAP = 4096
_WRITE = "XlaDynamicUpdateSlice"


def selects(builder: Builder, operation: Operation) -> Answer:
    """Turns cheap, pure branches into selects. Under XLA nothing traps, so a failure only has to go unreported."""
    if traits(operation) & (Trait.WRITES | Trait.RANDOM | Trait.LOOPS) or not can_select(operation):
        return None
    for region in operation.regions:
        changed = [step for step in region.operations if step.kind == _WRITE]
        if {step.inputs[0] for step in changed} & {step.outputs[0] for step in changed}:
            # The second write would have to read the result of the first, for which XLA copies the buffer.
            return None
    return selected(builder, operation) if sum(map(work, operation.regions)) <= _CHEAP else None


def can_select(operation: Operation) -> bool:
    if not is_plain_if(operation) or any(x.dtype in (tf.variant, tf.resource) for x in operation.outputs):
        return False
    scope, (then, otherwise) = Builder(), operation.regions
    scope.producers = {**then.producers, **otherwise.producers}
    return all(
        output.is_static
        or a is b
        or _writes_into(scope, scope.source(a, _WRITE), b)
        or _writes_into(scope, scope.source(b, _WRITE), a)
        for output, a, b in zip(operation.outputs, then.outputs, otherwise.outputs, strict=True)
    )


def selected(builder: Builder, branch: Operation) -> list[Value]:
    sides = [builder.inline(Region((), region.operations, region.outputs)) for region in branch.regions]
    return [_select(builder, branch.inputs[0], *pair) for pair in zip(*sides, strict=True)]


def _select(builder: Builder, predicate: Value, then: Value, otherwise: Value) -> Value:
    """A write on one side picks the element, since picking the whole buffer would copy it."""
    if then is otherwise:
        return then
    first, second = (builder.source(side, _WRITE) for side in (then, otherwise))
    if first and second and first.inputs[0] is second.inputs[0] and first.inputs[1].shape == second.inputs[1].shape:
        parts = [_select(builder, predicate, a, b) for a, b in zip(first.inputs, second.inputs, strict=True)]
        return builder.call(write_at, *parts)
    for write, other, order in ((first, otherwise, 1), (second, then, -1)):
        if write and _writes_into(builder, write, other):
            base, update, start = write.inputs
            base = _select(builder, predicate, *(base, other)[::order])
            old = builder.call(read_at, base, start, update.shape)
            return builder.call(write_at, base, builder.call(tf.where, predicate, *(update, old)[::order]), start)
    return builder.call(tf.where, predicate, then, otherwise)


def _writes_into(builder: Builder, write: Operation | None, buffer: Value) -> bool:
    while write and write.inputs[0] is not buffer:
        write = builder.source(write.inputs[0], _WRITE)
    return write is not None
