"""Each operation that is let into XLA gives the kernel's answer there, on awkward numbers too."""

import inspect

import numpy as np
import pytest
import tensorflow as tf

import autocf
from autocf.backends.xla.support import COMPLEX
from autocf.program import operators
from autocf.tf_private import execution
from tests.optimize.plans import assert_compiled, checked
from tests.support import has_kernel

NAN, INF = np.nan, np.inf
NUMBERS = {
    tf.float32: [0, -0.0, 1, -1, 0.5, 2.5, -2.5, 0.1, 3, -3, 7, 1e-4, -20, 100, 1e4, INF, -INF, NAN],
    tf.int32: [0, 1, 2, 7, 31, -1, -7, 100, 2**31 - 1, 1 - 2**31],
    tf.complex64: [1, -1j, 0.5 + 2j, -3 - 0.1j],
}
# The second operands that pass the checks.
ADMITTED = dict.fromkeys(operators.DIVISIONS, lambda b: b != 0)
ADMITTED |= dict.fromkeys(["LeftShift", "Pow", "RightShift"], lambda b: (b >= 0) & (b < 32))


def assert_same_in_xla(calls, *tensors):
    """By one compilation, with no executor to fall back on."""
    staged = autocf.function(lambda *xs: [call(*xs) for call in calls.values()], autograph=False)
    function, inputs = staged.xla_function(*tensors)
    *results, status = function(*inputs)
    assert status == 0
    for (name, call), got in zip(calls.items(), results, strict=True):
        want = call(*tensors).numpy()
        if want.dtype.kind in "fc":
            np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-6, err_msg=name)
        else:
            np.testing.assert_array_equal(got, want, err_msg=name)


def elementwise(kind):
    raw = getattr(tf.raw_ops, kind)
    names = list(inspect.signature(raw).parameters)[: len(execution.op_def(kind).input_arg)]

    def call(a, b):
        if kind in ADMITTED and b.dtype.is_integer:
            b = tf.where(ADMITTED[kind](b), b, 1)
        return raw(**dict(zip(names, (a, b), strict=False)))

    return call


@pytest.mark.parametrize("dtype", NUMBERS, ids=lambda dtype: dtype.name)
def test_elementwise_operations(dtype):
    pairs = [tf.constant(x.ravel(), dtype) for x in np.meshgrid(*[np.array(NUMBERS[dtype], dtype.name)] * 2)]
    # `tf.round` gives an integer back as it is.
    kinds = COMPLEX if dtype.is_complex else operators.ELEMENTWISE - {"Round" * dtype.is_integer}
    calls = {kind: call for kind in sorted(kinds) if has_kernel(call := elementwise(kind), *pairs)}
    assert len(calls) > 15
    assert_same_in_xla(calls, *pairs)


def test_reductions_with_nan_and_infinity():
    rows = tf.constant([[1, NAN, 2], [NAN, 1, 2], [1, 2, NAN], [-INF, 0, 0], [INF, -INF, 1], [3, 1, 2]])
    reducers = tf.reduce_max, tf.reduce_min, tf.reduce_sum, tf.reduce_prod, tf.reduce_mean, tf.reduce_logsumexp
    reducers += tf.cumsum, tf.math.cumprod
    calls = {reducer.__name__: lambda x, reducer=reducer: reducer(x, 1) for reducer in reducers}
    calls["softmax"] = lambda x: tf.stack([tf.nn.softmax(x[3::2]), tf.nn.log_softmax(x[3::2])])
    calls["clip"] = lambda x: tf.clip_by_value(x, 0, 1)
    calls["empty"] = lambda x: tf.stack([tf.reduce_max(x[:0]), tf.reduce_sum(x[:0]), tf.reduce_mean(x[:0])])
    assert_same_in_xla(calls, rows)


def test_ties_repeats_and_rearrangements():
    calls = {
        "argmax": lambda x, i: tf.stack([tf.argmax(x, 1), tf.argmin(x, 1)]),
        "argsort": lambda x, i: tf.argsort(x),
        "integer mean": lambda x, i: tf.reduce_mean(-i),
        "one_hot": lambda x, i: tf.one_hot(i * 3 - 1, 3),
        "few repeats": lambda x, i: tf.tensor_scatter_nd_update(x[0], i[:3, None], x[1]),
        "few sums": lambda x, i: tf.tensor_scatter_nd_sub(x, i[:3, None], x),
        "many repeats": lambda x, i: tf.tensor_scatter_nd_update(x[0], i[:, None], tf.range(10.0)),
        "segments": lambda x, i: tf.math.unsorted_segment_sum(tf.range(10.0), i, 4),
        "mirror": lambda x, i: tf.pad(x, [[1, 2], [0, 1]], "REFLECT"),
        "cross": lambda x, i: tf.linalg.cross(x, tf.roll(x, 1, 0)),
        "diagonals": lambda x, i: tf.linalg.tensor_diag(tf.linalg.tensor_diag_part(x)) + tf.linalg.band_part(x, 0, 1),
        "fourier": lambda x, i: tf.signal.ifft2d(tf.signal.fft(tf.cast(x, tf.complex64))),
        "truth": lambda x, i: tf.cast(x / x, tf.bool),
    }
    assert_same_in_xla(calls, tf.constant([[2.0, 2, 0], [1, 5, 1], [4, 4, 4]]), tf.constant([1, 1, 0, 2] * 2 + [0, 1]))


def test_a_quotient_is_exact_before_it_is_rounded():
    def floors(n):
        total = 0.0
        for i in tf.range(n):
            total += tf.floor(i / 41.0) + i // 49.0 + tf.cast(tf.cast(i / 7, tf.int32), tf.float32)
        return tf.cast(total, tf.int32)

    for jit_compile in (None, False):
        assert checked(floors, 100.0, 50.0, jit_compile=jit_compile).report.fired["exact-constants"]


def test_adding_and_taking_away_a_constant_still_rounds():
    def rounded(x):
        for _ in tf.range(2):
            x = (x + 12582912.0) - 12582912.0
        return x

    assert_compiled(rounded, 2.7, -0.2)
    checked(rounded, 2.7, -0.2, jit_compile=False)


def test_other_constants_are_left_to_the_compilers():
    assert not checked(lambda x: tf.floor(x / 4) + x / 3 + 1 + 2, 2.7).report.fired["exact-constants"]
