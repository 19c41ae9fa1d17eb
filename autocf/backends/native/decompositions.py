"""Small operations in loops, written as others that have native code, so that they need not call their kernels."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from autocf.backends.native.values import TYPES
from autocf.backends.philox import from_bits
from autocf.optimize.folding import Answer
from autocf.program import Builder, Operation, Value

# With more elements than this, the kernel's own work outweighs calling it.
_FEW = 1 << 13


def decomposed(builder: Builder, operation: Operation) -> Answer:
    """Only in a loop or branch: a kernel that is called once costs less than compiling its parts does."""
    values = *operation.inputs, *operation.outputs
    if not builder.outer or operation.regions or not all(x.dtype in TYPES and x.is_static for x in values):
        return None
    if not all(0 < (x.size or 0) <= _FEW for x in values if x.constant is None or x.dtype.is_floating):
        return None
    first = len(builder.operations)
    results = from_bits(builder, operation, _require_order) or _DECOMPOSITIONS.get(operation.kind, _none)(
        builder, operation
    )
    # The parts are new, and a check among them must name the user's line.
    for step in builder.operations[first:]:
        step.origin = operation.origin
    return results


def _none(builder: Builder, operation: Operation) -> Answer:
    return None


def _require_order(builder: Builder, holds: Value) -> None:
    builder.call_all(_assertion, holds, "Need minval < maxval")


def _assertion(holds: tf.Tensor, text: str) -> tf.Operation:
    return tf.raw_ops.Assert(condition=holds, data=[text])


def _formula(
    formula: Callable[..., object], applies: Callable[[Operation], object] = bool
) -> Callable[[Builder, Operation], Answer]:
    return lambda builder, step: builder.call_all(formula, *step.inputs) if applies(step) else None


def _bias_gradient(gradient: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(gradient, list(range(gradient.shape.rank - 1)))


def _cross(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    return tf.roll(a, -1, -1) * tf.roll(b, 1, -1) - tf.roll(a, 1, -1) * tf.roll(b, -1, -1)


def _cross_entropy(logits: tf.Tensor, labels: tf.Tensor) -> list[tf.Tensor]:
    return [tf.reduce_sum(labels * -tf.nn.log_softmax(logits), 1), tf.raw_ops.Softmax(logits=logits) - labels]


def _sparse_cross_entropy(logits: tf.Tensor, labels: tf.Tensor) -> list[tf.Tensor]:
    classes = logits.shape[1]
    _assertion(tf.reduce_all((labels >= 0) & (labels < classes)), f"A label is outside the valid range [0, {classes})")
    is_label = tf.equal(labels[:, None], tf.constant(np.arange(classes), labels.dtype))
    losses = tf.where(is_label, -tf.nn.log_softmax(logits), tf.zeros([], logits.dtype))
    return [tf.reduce_sum(losses, 1), tf.raw_ops.Softmax(logits=logits) - tf.cast(is_label, logits.dtype)]


def _is_main_diagonal(operation: Operation) -> bool:
    matrix = operation.outputs[0] if operation.kind == "MatrixDiagV3" else operation.inputs[0]
    sizes = operation.inputs[2:4] if operation.kind == "MatrixDiagV3" else ()
    return (
        operation.inputs[1].is_all(0)
        and all(size.is_all(-1) for size in sizes)
        and len(set(matrix.dimensions[-2:])) == 1
    )


def _diagonal_matrix(diagonal: tf.Tensor, *others: tf.Tensor) -> tf.Tensor:
    return tf.where(np.eye(diagonal.shape[-1], dtype=bool), diagonal[..., None], others[-1])


def _diagonal(matrix: tf.Tensor, *_: tf.Tensor) -> tf.Tensor:
    return tf.reshape(matrix, [*matrix.shape[:-2], -1])[..., :: matrix.shape[-1] + 1]


def _einsum(builder: Builder, operation: Operation) -> Answer:
    """For equations with no ellipsis and no diagonal, which are a product over all their axes and then a sum."""
    operands, result = operation["equation"].decode().split("->")
    terms = tuple(operands.split(","))
    if "." in operands or any(len(set(term)) < len(term) for term in (*terms, result)):
        return None
    sizes = {
        pair
        for term, value in zip(terms, operation.inputs, strict=True)
        for pair in zip(term, value.dimensions, strict=True)
    }
    if len(dict(sizes)) < len(sizes) or len(sizes) > 5 or math.prod(dict(sizes).values()) > 8 * _FEW:
        return None
    return builder.call_all(_contracted, terms, result, *operation.inputs)


def _contracted(terms: tuple[str, ...], result: str, *operands: tf.Tensor) -> tf.Tensor:
    axes = list(dict.fromkeys(result + "".join(terms)))
    factors = []
    for term, operand in zip(terms, operands, strict=True):
        order = [term.index(axis) for axis in axes if axis in term]
        ordered = operand if order == sorted(order) else tf.transpose(operand, order)
        factors.append(tf.reshape(ordered, [operand.shape[term.index(x)] if x in term else 1 for x in axes]))
    product = factors[0] * factors[1] if len(factors) > 1 else factors[0]
    return tf.reduce_sum(product, tf.constant(list(range(len(result), len(axes))), tf.int32))


def _categorical(builder: Builder, draw: Operation) -> Answer:
    (result,), seeds = draw.outputs, (draw["seed"], draw["seed2"])
    if draw.inputs[1].constant is None or not draw.inputs[0].dtype.is_floating:
        return None
    return builder.call_all(_by_inversion, draw.inputs[0], result.shape, result.dtype, *seeds)


def _by_inversion(logits: tf.Tensor, shape: tuple[int, ...], dtype: tf.DType, seed: int, seed2: int) -> tf.Tensor:
    """As in the kernel, a logit that is not finite is never drawn."""
    logits = tf.where(tf.math.is_finite(logits), tf.cast(logits, tf.float64), -np.inf)
    weights = tf.exp(logits - tf.maximum(tf.reduce_max(logits, 1, keepdims=True), tf.float64.min))
    totals = tf.cumsum(weights, 1)
    places = tf.raw_ops.RandomUniform(shape=shape, dtype=tf.float64, seed=seed, seed2=seed2) * totals[:, -1:]
    return tf.raw_ops.UpperBound(sorted_inputs=totals, values=places, out_type=dtype)


def _split(builder: Builder, split: Operation) -> Answer:
    source, sizes, axis = split.inputs
    if sizes.constant is None or axis.constant is None:
        return None
    position = int(axis.constant) % len(source.dimensions)
    return builder.call_all(_pieces, source, position, tuple(value.dimensions[position] for value in split.outputs))


def _pieces(source: tf.Tensor, axis: int, sizes: tuple[int, ...]) -> list[tf.Tensor]:
    ends = np.cumsum(sizes).tolist()
    return [source[(slice(None),) * axis + (slice(end - size, end),)] for size, end in zip(sizes, ends, strict=True)]


_DECOMPOSITIONS: dict[str, Callable[[Builder, Operation], Answer]] = {
    "BiasAddGrad": _formula(_bias_gradient, lambda step: step["data_format"] == b"NHWC"),
    "Cross": _formula(_cross),
    "Einsum": _einsum,
    "L2Loss": _formula(lambda x: tf.reduce_sum(x * x * 0.5)),
    "MatrixDiagPartV3": _formula(_diagonal, _is_main_diagonal),
    "MatrixDiagV3": _formula(_diagonal_matrix, _is_main_diagonal),
    "Multinomial": _categorical,
    "SoftmaxCrossEntropyWithLogits": _formula(
        _cross_entropy, lambda step: step.inputs[0].shape == step.inputs[1].shape
    ),
    "SparseSoftmaxCrossEntropyWithLogits": _formula(_sparse_cross_entropy),
    "SplitV": _split,
}
