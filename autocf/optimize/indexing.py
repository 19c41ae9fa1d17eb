"""Proves that a loop's own index stays in range."""

from __future__ import annotations

import tensorflow as tf

from autocf.optimize.folding import Answer, dimension_read_by
from autocf.program import Builder, Operation, Value, rewrite
from autocf.program.counting import Counted, counted


def indices_in_range(builder: Builder, loop: Operation) -> Answer:
    """Marks `x[i]` as unable to fail, where `i` is the index of a loop that stops within `x`."""
    if loop.kind != "While" or not (count := counted(loop)):
        return None

    def proven(inner: Builder, operation: Operation) -> Answer:
        if "_in_range" in operation.attributes or not (found := row_lookup(inner, operation)):
            return None
        source, index = found
        offset = offset_from(inner, index, count.index)
        if offset is None or not _fits(builder, count, offset, source):
            return None
        return [known_row(inner, source, index, operation.outputs[0])]

    body = rewrite(loop.regions[1], proven)
    return None if body is loop.regions[1] else builder.add(loop.but(regions=[loop.regions[0], body]))


def known_row(builder: Builder, source: Value, index: Value, result: Value) -> Value:
    """Defines `result` as `source[index]`, which is known to be in range."""
    builder.call(_gather_row, source, index)
    return builder.add(builder.operations.pop().noting("_in_range", b=True).but(outputs=(result,)))[0]


def _gather_row(source: tf.Tensor, index: tf.Tensor) -> tf.Tensor:
    return tf.raw_ops.GatherV2(params=source, indices=index, axis=0)


def gathers_rows(operation: Operation) -> bool:
    return operation.kind == "GatherV2" and operation.inputs[2].is_all(0) and not operation["batch_dims"]


def row_lookup(builder: Builder, operation: Operation) -> tuple[Value, Value] | None:
    """The tensor and the index, if the operation is `x[i]` or `tf.gather(x, i)` with one index."""
    inputs = operation.inputs
    if gathers_rows(operation) and inputs[1].shape == ():
        return inputs[0], inputs[1]
    if operation.kind == "StridedSlice" and inputs[1].shape == (1,) and (begin := builder.source(inputs[1], "Pack")):
        masks = [operation[f"{name}_mask"] for name in ("shrink_axis", "ellipsis", "new_axis")]
        return (inputs[0], begin.inputs[0]) if masks == [1, 0, 0] else None
    return None


def offset_from(builder: Builder, value: Value, index: Value) -> int | None:
    """The constant by which the value exceeds the index, through sums and casts that keep it whole."""
    if value is index:
        return 0
    step = builder.source(value, "AddV2", "Sub", "Cast")
    if not step or value.dtype not in (tf.int32, tf.int64) or value.shape != ():
        return None
    if step.kind == "Cast":
        return offset_from(builder, step.inputs[0], index) if value.dtype.size >= index.dtype.size else None
    for other, amount in (step.inputs, step.inputs[::-1])[: 1 + (step.kind == "AddV2")]:
        if amount.constant is not None and (offset := offset_from(builder, other, index)) is not None:
            return offset + int(amount.constant) * (1 if step.kind == "AddV2" else -1)
    return None


def _fits(builder: Builder, count: Counted, offset: int, source: Value) -> bool:
    if count.start + offset < 0 or not source.shape:
        return False
    if count.limit.constant is not None and source.shape[0] is not None:
        return int(count.limit.constant) + offset <= source.shape[0]
    return offset <= 0 and dimension_read_by(builder, builder.producers.get(count.limit)) == (source, 0)
