"""Subscripts whose bounds are known only inside a compiled loop, where XLA's own kernel misreads them."""

import numpy as np
import pytest
import tensorflow as tf

import autocf
from tests.backends.xla.parts import MATRIX, digest, over_bounds
from tests.optimize.plans import assert_compiled, checked
from tests.support import assert_same, attempt


def strided(m, i):
    return m[i, ::-1], m[i, ::2], m[::-2, i], m[i, 4:0:-2], m[None, i, 1::3], m[..., i, -2::-1], m[9:-9:-1, i, None]


def test_an_index_beside_a_stride():
    assert_compiled(over_bounds(strided), (MATRIX, -4, 4), (MATRIX, 1, 2))
    checked(over_bounds(strided), (MATRIX, 0, 4), (MATRIX, 0, 5))
    checked(over_bounds(strided), (MATRIX, -4, 4), (MATRIX, -5, 0), jit_compile=True)


def test_a_window_beside_a_stride():
    windows = over_bounds(lambda m, i: [m[i : i + 2, ::2], m[::-1, i : i + 2]])
    assert_compiled(windows, (MATRIX, 0, 3), (MATRIX, 1, 2))
    checked(windows, (MATRIX, -6, 7))


RUN_TIME_LENGTHS = {
    "past either end": lambda m, i: [m[0, :i], m[0, i:], m[1, i : 2 * i], m[i:, :i], m[i:, :9], m[..., -9:i]],
    "beside a stride": lambda m, i: [m[:i, ::-1], m[i:, ::2], m[3:0:-2, i:]],
    "beside a constant range": lambda m, i: [m[:i, 1:], m[-2:, i:], m[1:, i::-1], m[:i][:, 2:4]],
    "on an axis of one element": lambda m, i: [m[None][i:], m[:1][:i, 0], m[:, 2:3][:, i : i + 2]],
    "backwards": lambda m, i: [m[0, i::-1], m[0, :i:-1], m[1, 3:i:-1], m[i::-1, i::-1]],
    "of a part": lambda m, i: [m[0, :i][-2:], m[0, :i][2:], m[0, i:][:-2], m[:i][1:3, 1], m[0, : tf.abs(i) + 1][-1]],
    "of a selection": lambda m, i: [m[0][m[0] > tf.cast(i, m.dtype)][-1], m[1][m[1] < tf.cast(i, m.dtype)][-2:]],
}


@pytest.mark.parametrize("jit_compile", [None, True])
@pytest.mark.parametrize("name", RUN_TIME_LENGTHS)
def test_a_range_of_run_time_length(name, jit_compile):
    checked(over_bounds(RUN_TIME_LENGTHS[name]), (MATRIX, -7, 8), (MATRIX, 2, 3), jit_compile=jit_compile)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_a_stride_that_is_an_argument(dtype):
    def walked(m, step):
        i = tf.argmax(m[:, 0], output_type=step.dtype)
        return digest(m[i, ::step]), digest(m[i, 3::step])

    checked(walked, *((MATRIX, dtype(step)) for step in (-1, 2, -2, 1)), jit_compile=True)


def test_a_stride_over_a_run_time_length_is_refused_when_all_must_compile():
    alternate = over_bounds(lambda m, i: [m[0, i::2]])
    checked(alternate, (MATRIX, -7, 8))
    with pytest.raises(autocf.AutocfError, match=r"\.py:\d+: .*not-compilable"):
        autocf.function(alternate, jit_compile=True)(tf.constant(MATRIX), tf.constant(0), tf.constant(3))


@pytest.mark.parametrize("part", [lambda m, i: m[i, ::-1], lambda m, i: m[::2, i], lambda m, i: m[i, 1:]])
def test_the_plan_of_a_gradient_does_not_fail(part):
    def gradient(m, count):
        with tf.GradientTape() as tape:
            tape.watch(m)
            total = m[0, 0]
            for i in tf.range(count):
                total = total * 2 + digest(part(m, i))
        return tape.gradient(total, m)

    checked(gradient, (MATRIX, 3), (MATRIX, 0), (MATRIX, 4))


@pytest.mark.parametrize(
    "parts",
    [strided, *(RUN_TIME_LENGTHS[name] for name in ("past either end", "beside a constant range", "backwards"))],
)
def test_under_the_compiler_of_tensorflow_itself(parts):
    def total(m, first, last):
        found = 0.0
        for i in tf.range(first, last):
            found = found / 2 + sum(map(digest, parts(m, i)))
        return found

    inputs = [(MATRIX, -4, 4), (MATRIX, 1, 2)]
    staged = tf.function(autocf.convert(total), autograph=False, jit_compile=True)
    assert_same(staged, inputs, [attempt(total, values) for values in inputs])


def test_a_part_of_a_variable_is_read_and_assigned_under_the_compiler_of_tensorflow_itself():
    def changed(v, row, count):
        total = 0.0
        for i in tf.range(count):
            total = total * 2 + digest(v[i, ::-1])
        v[row, :].assign(tf.fill([5], total))
        return v + 0

    staged = tf.function(autocf.convert(changed), autograph=False, jit_compile=True)
    got, want = (each(tf.Variable(MATRIX), tf.constant(1), tf.constant(3)) for each in (staged, changed))
    np.testing.assert_array_equal(got, want)


def test_a_stride_holds_in_a_trace_that_is_compiled_later():
    def total(m, count):
        found = 0.0
        for i in tf.range(count):
            found = found * 2 + digest(m[i, ::-1])
        return found

    staged, given = autocf.function(total), (tf.constant(MATRIX), tf.constant(3))
    assert staged(*given) == total(*given)
    assert tf.function(lambda *xs: staged(*xs), autograph=False, jit_compile=True)(*given) == total(*given)


def test_a_stride_in_code_that_is_not_converted():
    def total(m, count):
        step = lambda i, found: (i + 1, found * 2 + digest(m[i, ::-1]) + digest(m[3:0:-2, i]))  # noqa: E731
        return tf.while_loop(lambda i, _: i < count, step, (0, 0.0))[1]

    assert_compiled(total, (MATRIX, 4), (MATRIX, 1), autograph=False)
