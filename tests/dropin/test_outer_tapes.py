"""Gradients of compiled calls, for tapes that stand outside the function."""

import pytest
import tensorflow as tf

import autocf
from autocf.tf_private.interception import interceptor_of
from tests.dropin.comparing import assert_same, native_operations

POINTS = [tf.constant(x) for x in ([3.0, 2.0], [0.5, 0.25], [9.0, -3.0])]
RATE, UNUSED = tf.Variable(0.5), tf.Variable(1.0)


def decay(x):
    y, count = x * RATE, 0
    while y[0] > 1:
        y, count = y * RATE + tf.sin(x) / 8, count + 1
    return y * y, tf.stop_gradient(y) * x, count


def first_order(function, x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x)[0]
    return y, tape.gradient(y, [x, RATE])


def after_a_write(function, x):
    with tf.GradientTape() as tape:
        y = function(x)[0]
    RATE.assign_add(0.25)
    slope = tape.gradient(y, RATE)
    RATE.assign_sub(0.25)
    return slope


def persistent(function, x):
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        y, z, _ = function(x)
    return tape.gradient(y, [x, RATE]), tape.gradient(z, x), tape.gradient(y, UNUSED) is None


def second_order(function, x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        _, slopes = first_order(function, x)
        total = tf.reduce_sum(slopes[0]) + slopes[1]
    return tape.gradient(total, [x, RATE])


def forward_mode(function, x):
    with tf.autodiff.ForwardAccumulator(x, tf.ones(2)) as accumulator:
        y = function(x)[0]
    return accumulator.jvp(y)


def jacobian(function, x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x)[0]
    return tape.jacobian(y, x)


def in_a_branch_of_a_loop(function, x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        step = lambda i, y: (i + 1, tf.cond(i > 0, lambda: y + function(y)[0], lambda: y * 2))  # noqa: E731
        y = tf.while_loop(lambda i, y: i < 3, step, (0, x))[1]
    return tape.gradient(y, [x, RATE])


@pytest.mark.parametrize("outer", [lambda f: f, tf.function], ids=["eager", "graph"])
@pytest.mark.parametrize(
    "use", [first_order, after_a_write, persistent, second_order, forward_mode, jacobian, in_a_branch_of_a_loop]
)
def test_gradients_are_eagers(use, outer):
    staged = autocf.function(decay)
    run = outer(lambda x: use(staged, x))
    for x in POINTS:
        assert_same(use(decay, x), run(x), 1e-4)


def test_both_parts_are_compiled():
    staged = autocf.function(decay)
    with native_operations(2):
        tf.function(lambda x: first_order(staged, x))(POINTS[0])
    first_order(staged := autocf.function(decay), POINTS[0])
    calls = interceptor_of(staged.specialization((POINTS[0],), {})[0].concrete)
    assert calls.compile()
    assert interceptor_of(calls.gradient.function).compile()


def test_a_tape_outside_an_outer_graph():
    staged = autocf.function(decay)
    outer = tf.function(lambda x: staged(x * 2))
    for x in POINTS:
        assert_same(first_order(lambda x: decay(x * 2), x), first_order(outer, x))


def test_vectorized_map():
    staged, rows = autocf.function(decay), tf.stack(POINTS)
    assert_same(tf.stack([decay(x)[0] for x in POINTS]), tf.vectorized_map(lambda x: staged(x)[0], rows))


@pytest.mark.parametrize("outer", [lambda f: f, tf.function], ids=["eager", "graph"])
def test_draws_and_writes_happen_once(outer):
    calls = tf.Variable(0)

    @autocf.function
    def noisy(x, count):
        calls.assign_add(1)
        for _ in range(count):
            x = x * tf.random.uniform([], 1, 2)
        return x

    @outer
    def run(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = noisy(x, tf.constant(3))
        return y, tape.gradient(y, x) * x

    assert_same(*run(POINTS[0]))
    assert calls == 1


def test_a_custom_gradient_and_a_sparse_one():
    @tf.custom_gradient
    def reversed_slope(x):
        return tf.identity(x), lambda slope: -slope * RATE

    def looked_up(table, count):
        x = tf.gather(table, [1])
        for _ in range(count):
            x = x * x
        return x

    for function in (looked_up, lambda table, count: reversed_slope(looked_up(table, count))):
        slopes = []
        for each in (function, autocf.function(function)):
            with tf.GradientTape() as tape:
                tape.watch(POINTS[0])
                y = each(POINTS[0], tf.constant(2))
            slopes.append(tf.convert_to_tensor(tape.gradient(y, POINTS[0])))
        assert_same(*slopes)


def test_a_function_that_has_no_result():
    @autocf.function
    def checked(x):
        while x > 1:
            x /= 2
        assert x > 0.6, "small"

    with tf.GradientTape() as tape:
        tape.watch(x := tf.constant([3.0, 2.25]))
        assert checked(x[0]) is None
        with pytest.raises(AssertionError, match="small"):
            checked(x[1])
