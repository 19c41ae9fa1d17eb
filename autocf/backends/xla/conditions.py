"""For each operation on which XLA and TensorFlow's kernel can part ways, the test that they do not."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import tensorflow as tf

from autocf.program import Builder, Operation, Trait, Value, operators, traits

# A predicate on tensors, and what to call it with.
Test = tuple[Callable[..., tf.Tensor], Sequence[object]]

_NAN_SENSITIVE = {"ArgMax", "ArgMin", "MaxPool", "TopKV2"}


def is_checked(operation: Operation) -> bool:
    return bool(traits(operation) & (Trait.FALLIBLE | Trait.CHECKS)) or doubt(operation) is not None


def doubt(operation: Operation) -> Test | None:
    """The test of an operation that does not fail, but whose answer XLA gives only for some inputs."""
    kind, inputs = operation.kind, operation.inputs
    if kind == "Cast" and inputs[0].dtype.is_floating and operation.outputs[0].dtype.is_integer:
        return _fits, [inputs[0], operation.outputs[0].dtype]
    if kind in _NAN_SENSITIVE and inputs[0].dtype.is_floating:
        return _has_no_nan, inputs[:1]
    if kind in ("LeftShift", "RightShift"):
        return _all_below, [inputs[1], 8 * inputs[1].dtype.size]
    if kind == "Pow" and inputs[1].dtype.is_integer:
        # XLA reads six bits of the exponent.
        is_small = inputs[1].constant is not None and ((0 <= inputs[1].constant) & (inputs[1].constant < 64)).all()
        return None if is_small else (_all_below, [inputs[1], 64])
    if kind == "UnsortedSegmentSum":
        return _all_below, inputs[1:3]
    return None


def condition(builder: Builder, operation: Operation) -> Value | None:
    """Whether TensorFlow's kernel would not fail. None if only the shapes decide, which XLA checks itself."""
    kind, inputs = operation.kind, operation.inputs
    if kind == "Assert":
        return builder.call(tf.reduce_all, inputs[0]) if inputs[0].shape != () else inputs[0]
    if not traits(operation) & Trait.FALLIBLE:
        return None
    if kind in ("CheckNumerics", "CheckNumericsV2"):
        return builder.call(_is_finite, inputs[0])
    if kind in operators.DIVISIONS and inputs[1].dtype.is_integer:
        return builder.call(_has_no_zero, inputs[1])
    if kind in ("GatherV2", "Gather"):
        return builder.call(_within_axis, *inputs)
    if kind == "ResourceGather":
        return builder.call(_within_variable, inputs[0], inputs[1], operation["batch_dims"])
    if kind == "SparseSoftmaxCrossEntropyWithLogits":
        return builder.call(_within_axis, *inputs, 1)
    if kind == "GatherNd" or kind.startswith("TensorScatter"):
        return builder.call(_within_shape, builder.call(tf.shape, inputs[0]), inputs[1])
    if kind == "ScatterNd":
        return builder.call(_within_shape, inputs[2], inputs[0])
    if kind == "Slice":
        return builder.call(slice_fits, *inputs)
    if kind in ("StridedSlice", "StridedSliceGrad") and operation["shrink_axis_mask"]:
        shape = inputs[0] if kind == "StridedSliceGrad" else builder.call(tf.shape, inputs[0])
        return builder.call(_picks_fit, shape, inputs[1], _picked_axes(operation))
    return None


def _picked_axes(subscript: Operation) -> tuple[tuple[int, int], ...]:
    """Each position of the subscript that holds one index, with its axis: negative after an ellipsis."""
    ellipsis, new, shrink = (subscript[f"{name}_mask"] for name in ("ellipsis", "new_axis", "shrink_axis"))
    positions = [i for i in range((ellipsis | new | shrink).bit_length()) if not new >> i & 1]
    positions += range((ellipsis | new | shrink).bit_length(), subscript.inputs[1].size or 0)
    after = ellipsis.bit_length() if ellipsis else len(positions) + new.bit_count()
    return tuple((i, n - len(positions) * (i >= after)) for n, i in enumerate(positions) if shrink >> i & 1)


def _all(tests: tf.Tensor) -> tf.Tensor:
    return tests if tests.shape.rank == 0 else tf.reduce_all(tests)


def _wide(indices: tf.Tensor) -> tf.Tensor:
    return indices if indices.dtype in (tf.int32, tf.int64) else tf.cast(indices, tf.int64)


def _all_below(indices: tf.Tensor, limit: tf.Tensor | int) -> tf.Tensor:
    indices = _wide(indices)
    return _all((indices >= 0) & (indices < tf.cast(limit, indices.dtype)))


def _within_axis(source: tf.Tensor, indices: tf.Tensor, axis: tf.Tensor | int = 0) -> tf.Tensor:
    known = tf.get_static_value(axis)
    return _all_below(indices, tf.shape(source)[axis if known is None else int(known)])


def _within_variable(handle: tf.Tensor, indices: tf.Tensor, axis: int) -> tf.Tensor:
    return _all_below(indices, tf.raw_ops.VariableShape(input=handle)[axis])


def _within_shape(shape: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
    return _all_below(indices, shape[: indices.shape[-1]])


def slice_fits(source: tf.Tensor, begin: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    return _all_below(begin, tf.shape(source, begin.dtype) - tf.maximum(size, 0) + 1)


def _picks_fit(shape: tf.Tensor, begin: tf.Tensor, axes: tuple[tuple[int, int], ...]) -> tf.Tensor:
    fits = tf.constant(True)
    for position, axis in axes:
        index = _wide(begin[position])
        length = tf.cast(shape[axis], index.dtype)
        fits &= (index >= -length) & (index < length)
    return fits


def _is_finite(numbers: tf.Tensor) -> tf.Tensor:
    return _all(tf.math.is_finite(numbers))


def _has_no_nan(numbers: tf.Tensor) -> tf.Tensor:
    return _all(~tf.math.is_nan(numbers))


def _has_no_zero(numbers: tf.Tensor) -> tf.Tensor:
    return _all(tf.not_equal(numbers, 0))


def _fits(numbers: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    """XLA saturates where the processor's own conversion wraps."""
    numbers = numbers if numbers.dtype == tf.float64 else tf.cast(numbers, tf.float32)
    return _all((numbers > float(dtype.min - 1)) & (numbers < float(dtype.max + 1)))
