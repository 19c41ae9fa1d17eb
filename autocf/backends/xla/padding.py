"""Lets one compilation serve many lengths: a tensor that is only read row by row is padded to a bucket."""

from __future__ import annotations

import numpy as np
import tensorflow as tf

from autocf.optimize.folding import Answer
from autocf.optimize.indexing import gathers_rows
from autocf.program import Builder, Operation, Region, Value, rewrite

# Buckets grow fourfold. The smallest holds about this many elements.
_SMALLEST = 4096


def reads_by_row(operation: Operation) -> bool:
    """Whether it gives the same result if its first input has more rows, as long as its check passes."""
    shape = operation.inputs[0].shape if operation.inputs else None
    if not shape or None in shape[1:]:
        return False
    return operation.kind == "XlaDynamicSlice" or gathers_rows(operation)


def with_padded_inputs(region: Region, outside: Builder) -> Region:
    """The region reading padded tensors and true shapes, which `outside` computes, for those of unknown shape."""
    unknown = {value for value in region.captures if not value.is_static}
    made: dict[tuple[object, ...], Value] = {}

    def once(*call: object) -> Value:
        if call not in made:
            made[call] = outside.call(*call)  # type: ignore[arg-type]
        return made[call]

    def padded(builder: Builder, operation: Operation) -> Answer:
        if operation.regions or not operation.inputs or (source := operation.inputs[0]) not in unknown:
            return None
        if operation.kind == "Shape":
            return [once(_shape, source, operation.outputs[0].dtype)]
        return builder.like(operation, [once(_pad, source), *operation.inputs[1:]]) if reads_by_row(operation) else None

    return rewrite(region, padded) if unknown else region


def bucket(length: tf.Tensor, smallest: int) -> tf.Tensor:
    """The least of `smallest`, four times that, and so on, that is at least `length`."""
    sizes = np.minimum(smallest * 4 ** np.arange(17, dtype=np.int64), tf.int32.max).astype(np.int32)
    return tf.reduce_min(tf.where(sizes >= length, sizes, tf.int32.max))


def _shape(source: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    return tf.raw_ops.Shape(input=source, out_type=dtype)


def _pad(source: tf.Tensor) -> tf.Tensor:
    row, length = source.shape[1:], tf.shape(source)[0]
    missing = bucket(length, max(_SMALLEST // max(row.num_elements(), 1), 16)) - length
    return tf.concat([source, tf.fill([missing, *row], tf.zeros([], source.dtype))], 0)
