"""How to do one operation for a whole batch. A batched tensor has one more axis, in front."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from autocf.program import Builder, Operation, Value, constant, operators

Rule = Callable[[Builder, Operation, list[Value], Sequence[bool]], Value]


def applies(step: Operation, varies: Sequence[bool]) -> bool:
    if step.kind not in RULES or step.device or not all(value.is_static for value in step.inputs):
        return False
    if step.kind == "Select":
        return step.inputs[0].shape in ((), step.outputs[0].shape)
    if step.kind == "BiasAdd":
        return not varies[1] and step["data_format"] == b"NHWC"
    return True


def apply(builder: Builder, step: Operation, inputs: list[Value], varies: Sequence[bool]) -> Value:
    return RULES[step.kind](builder, step, inputs, varies)


def _length(batch: tf.Tensor) -> tf.Tensor | int:
    return tf.shape(batch)[0] if batch.shape[0] is None else batch.shape[0]


def _each_as(batch: tf.Tensor, shape: Sequence[int]) -> tf.Tensor:
    return batch if batch.shape[1:] == shape else tf.reshape(batch, [_length(batch), *shape])


def _repeated(tensor: tf.Tensor, batch: tf.Tensor) -> tf.Tensor:
    return tf.broadcast_to(tensor, [_length(batch), *tensor.shape])


def _all_batched(builder: Builder, inputs: list[Value], varies: Sequence[bool]) -> list[Value]:
    batch = inputs[varies.index(True)]
    return [x if v else builder.call(_repeated, x, batch) for x, v in zip(inputs, varies, strict=False)]


def _next_axis(axis: Value) -> Value:
    return constant(np.where(axis.array < 0, axis.array, axis.array + 1), axis.dtype)


def _elementwise(builder: Builder, step: Operation, inputs: list[Value], varies: Sequence[bool]) -> Value:
    if step.kind == "AddN" or step.kind.endswith("Grad"):
        # These do not broadcast.
        return builder.like(step, _all_batched(builder, inputs, varies))[0]
    rank = len(step.outputs[0].shape or ())
    for i, shape in enumerate(value.shape or () for value in step.inputs):
        if varies[i]:
            inputs[i] = builder.call(_each_as, inputs[i], (1,) * (rank - len(shape)) + shape)
    return builder.like(step, inputs)[0]


def _select(builder: Builder, step: Operation, inputs: list[Value], varies: Sequence[bool]) -> Value:
    return _elementwise(builder, step.but(kind="SelectV2"), inputs, varies)


def _unchanged(builder: Builder, step: Operation, inputs: list[Value], varies: Sequence[bool]) -> Value:
    return builder.like(step, inputs)[0]


def _along_axes(builder: Builder, step: Operation, inputs: list[Value], varies: Sequence[bool]) -> Value:
    return builder.like(step, [*_all_batched(builder, inputs[:-1], varies), _next_axis(inputs[-1])])[0]


def _reshape(builder: Builder, step: Operation, inputs: list[Value], varies: Sequence[bool]) -> Value:
    return builder.call(_each_as, inputs[0], step.outputs[0].shape)


def _transpose(builder: Builder, step: Operation, inputs: list[Value], varies: Sequence[bool]) -> Value:
    order = inputs[1].array % len(inputs[1].array) + 1
    return builder.like(step, [inputs[0], constant([0, *order], inputs[1].dtype)])[0]


def _pack(builder: Builder, step: Operation, inputs: list[Value], varies: Sequence[bool]) -> Value:
    return builder.like(
        step.noting("axis", i=step["axis"] + (step["axis"] >= 0)), _all_batched(builder, inputs, varies)
    )[0]


def _slice(builder: Builder, step: Operation, inputs: list[Value], varies: Sequence[bool]) -> Value:
    for name in ("begin", "end", "ellipsis", "new_axis", "shrink_axis"):
        step = step.noting(f"{name}_mask", i=step[f"{name}_mask"] << 1 | (name in ("begin", "end")))
    bounds = [constant([first, *x.array], x.dtype) for first, x in zip((0, 0, 1), inputs[1:], strict=True)]
    return builder.like(step, [inputs[0], *bounds])[0]


def _product(builder: Builder, step: Operation, inputs: list[Value], varies: Sequence[bool]) -> Value:
    return builder.call(_matmul, *inputs, step["transpose_a"], step["transpose_b"], tuple(varies))


def _matmul(a: tf.Tensor, b: tf.Tensor, flip_a: bool, flip_b: bool, varies: tuple[bool, bool]) -> tf.Tensor:
    """With one side the same throughout, the batch is a single product of a taller matrix."""
    if all(varies):
        return tf.matmul(a, b, flip_a, flip_b)
    if varies[1]:
        return _flipped(_matmul(b, a, not flip_b, not flip_a, (True, False)))
    a = _flipped(a) if flip_a else a
    length, rows = _length(a), a.shape[1]
    product = tf.matmul(tf.reshape(a, [length * rows, a.shape[2]]), b, transpose_b=flip_b)
    return tf.reshape(product, [length, rows, product.shape[1]])


def _flipped(batch: tf.Tensor) -> tf.Tensor:
    _, rows, columns = batch.shape
    return _each_as(batch, (columns, rows)) if 1 in (rows, columns) else tf.transpose(batch, [0, 2, 1])


RULES: dict[str, Rule] = {
    **dict.fromkeys(operators.ELEMENTWISE, _elementwise),
    **dict.fromkeys([*operators.REDUCTIONS, "ConcatV2", "Cumsum"], _along_axes),
    **dict.fromkeys(["BiasAdd", "LogSoftmax", "Softmax"], _unchanged),
    **dict.fromkeys(["ExpandDims", "Reshape", "Squeeze"], _reshape),
    "MatMul": _product,
    "Pack": _pack,
    "Select": _select,
    "StridedSlice": _slice,
    "Transpose": _transpose,
}
