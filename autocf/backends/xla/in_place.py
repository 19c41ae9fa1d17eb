"""Lets XLA write into a buffer without copying it first.

It does so only if the write depends on every earlier read, and no fusion repeats a read later. With a copy in each
iteration a loop is not only slower by the copy: XLA no longer makes one kernel of it.
"""

from __future__ import annotations

import tensorflow as tf

from autocf.optimize.folding import Answer
from autocf.program import Builder, Operation, Program, Region, Value, constant, rewrite
from autocf.tf_private import execution

_READS, _WRITE = {"GatherNd", "GatherV2", "Slice", "StridedSlice", "XlaDynamicSlice"}, "XlaDynamicUpdateSlice"


def reads_before_writes(program: Program) -> Program:
    """Finishes each read of a buffer before a compiled loop writes it."""

    def ordered(builder: Builder, compiled: Operation) -> Answer:
        if not compiled.original or (region := _ordered(compiled.regions[0])) is compiled.regions[0]:
            return None
        return builder.add(compiled.but(regions=[region]))

    return program.with_body(rewrite(program.body, ordered))


def _ordered(region: Region) -> Region:
    written = {value for step in region.walk() if step.kind == "While" for value in _ever_written(step)}

    def after_reads(builder: Builder, step: Operation) -> Answer:
        if step.kind in _READS and step.inputs[0] in written and step.outputs[0].size:
            builder.notes.setdefault(step.inputs[0], []).append(part := builder.call(_fence, *builder.add(step)))
            return [part]
        parts = [part for buffer in _overwritten(step) for part in builder.notes.pop(buffer, [])]
        if late := [part for part in parts if not _depends_on(builder, step, part)]:
            step = _delayed(builder, step, late)
        return builder.add(step) if late else None

    return rewrite(region, after_reads)


def _ever_written(loop: Operation) -> list[Value]:
    return [value for step in (loop, *loop.regions[1].walk()) for value in _overwritten(step)]


def _overwritten(step: Operation) -> list[Value]:
    """The buffers of which it gives a changed version."""
    if step.kind == _WRITE:
        return [step.inputs[0]]
    inside = [value for region in step.regions for inner in region.operations for value in _overwritten(inner)]
    if step.kind != "While":
        return inside
    return [first for first, state in zip(step.inputs, step.regions[1].inputs, strict=True) if state in inside]


def _depends_on(builder: Builder, step: Operation, value: Value) -> bool:
    needed = set(step.uses)
    for earlier in reversed(builder.operations):
        if value in earlier.outputs:
            break
        if not needed.isdisjoint(earlier.outputs):
            needed.update(earlier.uses)
    return value in needed


def _delayed(builder: Builder, step: Operation, parts: list[Value]) -> Operation:
    """The same step, with an index, a predicate or a counter that seems to follow from these parts."""
    inputs = list(step.inputs)
    small = [
        i for i, x in enumerate(inputs) if (x.shape == () and x.dtype != tf.resource) or (step.kind, i) == (_WRITE, 2)
    ]
    if small:
        never = builder.call(_fence, constant(False, tf.bool))
        inputs[small[-1]] = builder.call(_after, inputs[small[-1]], never, *parts)
    return step.but(inputs=inputs)


def _after(tensor: tf.Tensor, never: tf.Tensor, *parts: tf.Tensor) -> tf.Tensor:
    for part in parts:
        first = tf.reshape(part, [-1])[0]
        never &= tf.equal(first, tf.zeros([], part.dtype))
    return tf.where(never, tf.zeros([], tensor.dtype), tensor)


def _fence(tensor: tf.Tensor) -> tf.Tensor:
    return execution.xla_ops.xla_optimization_barrier([tensor])[0]
