"""Stateless random numbers, the same as the CPU kernels give, as arithmetic on the bits of the Philox generator.

A back end then needs only the bits. XLA has the same generator, but makes other numbers of them.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import tensorflow as tf

from autocf.optimize.folding import Answer
from autocf.program import Builder, Operation, Value

PHILOX, _AUTOMATIC = 1, 3
# With this key the kernels turn a seed into a key and a counter.
_SEED_KEY = 0x02461E293EC8F720
# The kernels take the logarithm of nothing smaller.
_LEAST = 1e-7
_FLOATS, _INTEGERS = (tf.float32, tf.float64), (tf.int32, tf.int64, tf.uint32, tf.uint64)


def from_bits(builder: Builder, draw: Operation, require: Callable[[Builder, Value], None]) -> Answer:
    """Covers the uniform and normal draws of `tf.random.stateless_*` and of a `tf.random.Generator`.

    `require` adds the check that the bounds of integers are in order.
    """
    if draw.kind not in DRAWS or draw.device or not all(x.is_static for x in (*draw.inputs, *draw.outputs)):
        return None
    if draw.kind == "StatelessRandomGetKeyCounter":
        return builder.call_all(_key_and_counter, draw.inputs[0])
    (shape, key, counter, algorithm, *bounds), (result,) = draw.inputs, draw.outputs
    make, dtypes = _FORMS[draw.kind]
    if shape.constant is None or algorithm.constant not in (PHILOX, _AUTOMATIC) or result.dtype not in dtypes:
        return None
    if bounds and result.size:
        require(builder, builder.call(tf.less, *bounds))
    return [builder.call(make, key, counter, result.shape, result.dtype, *bounds)]


def _words(key: tf.Tensor, counter: tf.Tensor, count: int) -> tf.Tensor:
    return tf.raw_ops.StatelessRandomUniformFullIntV2(
        shape=[4 * math.ceil(count / 4)], key=key, counter=counter, alg=PHILOX, dtype=tf.uint32
    )[:count]


def _joined(low: tf.Tensor, high: tf.Tensor) -> tf.Tensor:
    return tf.bitwise.bitwise_or(tf.cast(low, tf.uint64), tf.bitwise.left_shift(tf.cast(high, tf.uint64), 32))


def _key_and_counter(seed: tf.Tensor) -> list[tf.Tensor]:
    words = _words(tf.constant([_SEED_KEY], tf.uint64), tf.bitcast(tf.cast(seed, tf.int64), tf.uint64), 4)
    key, high = tf.unstack(_joined(words[::2], words[1::2]))
    return [tf.stack([key]), tf.stack([tf.zeros([], tf.uint64), high])]


def _integers(key: tf.Tensor, counter: tf.Tensor, shape: Sequence[int], dtype: tf.DType) -> tf.Tensor:
    words = _words(key, counter, math.prod(shape) * dtype.size // 4)
    return tf.reshape(tf.bitcast(words if dtype.size == 4 else _joined(words[::2], words[1::2]), dtype), shape)


def _between(
    key: tf.Tensor, counter: tf.Tensor, shape: Sequence[int], dtype: tf.DType, low: tf.Tensor, high: tf.Tensor
) -> tf.Tensor:
    unsigned = tf.uint32 if dtype.size == 4 else tf.uint64
    return low + tf.bitcast(_integers(key, counter, shape, unsigned) % tf.bitcast(high - low, unsigned), dtype)


def _uniform(key: tf.Tensor, counter: tf.Tensor, shape: Sequence[int], dtype: tf.DType) -> tf.Tensor:
    """The low bits become the mantissa of a number between 1 and 2."""
    words, bits = _words(key, counter, math.prod(shape) * dtype.size // 4), 23
    if dtype == tf.float64:
        words, bits = _joined(words[1::2], words[::2]), 52
    one = tf.bitcast(tf.ones([], dtype), words.dtype)
    mantissas = tf.bitwise.bitwise_and(words, tf.constant((1 << bits) - 1, words.dtype))
    return tf.reshape(tf.bitcast(tf.bitwise.bitwise_or(mantissas, one), dtype) - 1, shape)


def _normal(key: tf.Tensor, counter: tf.Tensor, shape: Sequence[int], dtype: tf.DType) -> tf.Tensor:
    """By the transform of Box and Muller."""
    count = math.prod(shape)
    first, second = tf.unstack(_uniform(key, counter, [math.ceil(count / 2), 2], dtype), axis=1)
    radius, angle = tf.sqrt(-2 * tf.math.log(tf.maximum(first, _LEAST))), 2 * math.pi * second
    return tf.reshape(tf.reshape(tf.stack([radius * tf.sin(angle), radius * tf.cos(angle)], 1), [-1])[:count], shape)


_FORMS: dict[str, tuple[Callable[..., tf.Tensor], tuple[tf.DType, ...]]] = {
    "StatelessRandomNormalV2": (_normal, _FLOATS),
    "StatelessRandomUniformFullIntV2": (_integers, _INTEGERS),
    "StatelessRandomUniformIntV2": (_between, _INTEGERS[:2]),
    "StatelessRandomUniformV2": (_uniform, _FLOATS),
}
DRAWS = {*_FORMS, "StatelessRandomGetKeyCounter"}
