"""Each elementwise rule against its kernel, on all pairs of awkward numbers."""

import inspect

import numpy as np
import pytest
import tensorflow as tf

from autocf.backends.native.rules.elementwise import FUNCTIONS
from autocf.backends.native.values import TYPES
from autocf.program import operators
from autocf.tf_private import execution
from tests.backends.native.comparing import assert_equal, assert_like_kernels, compiled
from tests.support import has_kernel

FLOATS = [
    0,
    -0.0,
    1,
    -1,
    0.5,
    2.5,
    -2.5,
    0.1,
    3,
    -3,
    7,
    1e-4,
    -20,
    88,
    -87,
    100,
    1e4,
    3e38,
    1e-30,
    np.inf,
    -np.inf,
    np.nan,
]
SPECIAL = {"AddN", "BiasAdd", "Select", "SelectV2"}
DTYPES = [
    dtype if dtype in (tf.float32, tf.int32, tf.bool) else pytest.param(dtype, marks=pytest.mark.sampled)
    for dtype in TYPES
]


def numbers(dtype):
    if dtype.is_floating or dtype.is_bool:
        return np.array(FLOATS if dtype.is_floating else [False, True], dtype.name)
    found = [0, 1, 2, 3, 7, 31, 64, 100, -1, -2, -7, dtype.max, dtype.max - 1, dtype.min, dtype.min + 1]
    return np.array([x for x in found if dtype.min <= x <= dtype.max], dtype.name)


def raw(kind):
    operation = getattr(tf.raw_ops, kind)
    names = list(inspect.signature(operation).parameters)[: len(execution.op_def(kind).input_arg)]

    def call(a, b):
        if b.dtype.is_integer and kind in (*operators.DIVISIONS, "Pow"):
            is_valid = b >= 0 if kind == "Pow" else b != 0
            # The kernels of these two trap on the least integer and -1.
            is_valid &= (a != a.dtype.min) | (kind not in ("Mod", "TruncateMod"))
            b = tf.where(is_valid, b, tf.ones_like(b))
        return operation(**dict(zip(names, (a, b), strict=False)))

    return call


@pytest.mark.parametrize("dtype", DTYPES, ids=lambda dtype: dtype.name)
def test_all_pairs(dtype):
    pairs = [tf.constant(x.ravel()) for x in np.meshgrid(*[numbers(dtype)] * 2)]
    calls = {kind: call for kind in sorted(FUNCTIONS.keys() - SPECIAL) if has_kernel(call := raw(kind), *pairs)}
    calls |= {f"Cast to {x.name}": lambda a, b, x=x: tf.cast(a, x) for x in TYPES}
    assert len(calls) > 15
    run, _ = compiled(lambda a, b: [call(a, b) for call in calls.values()], [tf.TensorSpec([None], dtype)] * 2)
    for (name, call), got in zip(calls.items(), run(*pairs), strict=True):
        assert_equal(call(*pairs), got, name)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_exponentials_are_accurate_to_the_last_digits(dtype):
    limit = np.log(np.finfo(dtype).max) - 2
    xs = np.concatenate([np.linspace(-limit, limit, 20001), np.geomspace(1e-20, 20, 2001)]).astype(dtype)
    run, _ = compiled(lambda x: [tf.exp(x), tf.tanh(x), tf.sigmoid(x)], [tf.TensorSpec([None], dtype)])
    exact = xs.astype(np.longdouble)
    for want, got in zip([np.exp(exact), np.tanh(exact), 1 / (1 + np.exp(-exact))], run(tf.constant(xs)), strict=True):
        np.testing.assert_allclose(got, want.astype(dtype), rtol=4 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_logarithms_are_accurate_to_the_last_digits(dtype):
    limits = np.finfo(dtype)
    xs = np.concatenate([np.geomspace(limits.tiny * 2, limits.max / 2, 20001), np.linspace(0.5, 2, 20001)]).astype(
        dtype
    )
    run, _ = compiled(lambda x: tf.math.log(x), [tf.TensorSpec([None], dtype)])
    np.testing.assert_allclose(
        run(tf.constant(xs))[0], np.log(xs.astype(np.longdouble)).astype(dtype), rtol=3 * limits.eps
    )


def test_constant_operands():
    def mixed(n):
        return [
            n // 8,
            n % 8,
            n // -3,
            n % -3,
            n // 1,
            n // -1,
            n**3,
            tf.bitwise.left_shift(n, 40),
            tf.cast(n, tf.float32) ** 2,
        ]

    assert_like_kernels(mixed, *([x] for x in numbers(tf.int32)))


@pytest.mark.parametrize("operation", [tf.math.floordiv, tf.math.floormod, tf.truncatediv, tf.pow])
def test_integers_that_the_kernel_refuses(operation):
    assert_like_kernels(operation, ([7, -7], [2, 2]), ([7, -7], [2, 0]), ([7, -7], [-1, 3]))


def ramp(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape) - 2


@pytest.mark.parametrize(
    "formula",
    [
        lambda a, b: tf.reduce_sum(tf.where(a > b, a * b + a, -b), 1),
        lambda a, b: [a == b, a != b],
        lambda a, b: tf.math.atan2(a, b),
        lambda a, b: tf.add_n([a, b, a]),
        lambda a, b: tf.compat.v1.where(a > 1, a, b),
        lambda a, b: tf.nn.bias_add(tf.nn.leaky_relu(a), tf.reduce_max(b, 0)),
        lambda a, b: tf.bitcast(a, tf.int32) + tf.cast(b, tf.int32),
    ],
)
def test_sizes_that_only_the_run_knows(formula):
    shapes = [(3, 20), (3, 20)], [(1, 20), (3, 1)], [(3, 1), (1, 1)], [(0, 4), (1, 4)], [(40, 20), (40, 20)]
    calls = [[ramp(*shape) for shape in pair] for pair in shapes]
    if not isinstance(formula(*map(tf.constant, calls[0])), list):
        calls.append([ramp(3, 2), ramp(3, 4)])
    assert_like_kernels(formula, *calls, kernels=["Equal", "NotEqual"])


def test_subnormal_numbers_are_zero_as_in_the_kernels():
    def halvings(x):
        count = tf.constant(0)
        while x > 0:
            x, count = x / 2, count + 1
        return count

    assert_like_kernels(halvings, [1.0], [1e-37])
    assert np.float32(1e-38) / 16 > 0
