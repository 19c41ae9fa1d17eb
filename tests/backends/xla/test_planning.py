"""What XLA gets, and what stays on the executor."""

import numpy as np
import pytest
import tensorflow as tf

import autocf
from tests.optimize.plans import assert_compiled, checked, compiled


def positives(xs):
    found = []
    for x in xs:
        if x > 0:
            found.append(x)
    return tf.stack(found)


def test_a_list_of_unknown_length_is_a_buffer():
    assert_compiled(positives, [1.0, -2.0, 3.0], [4.0] * 3)


def test_a_list_with_no_bound_gets_more_capacity():
    @autocf.function
    def countdown(n):
        rows = []
        while n > 0:
            rows.append(tf.fill([1024], n))
            n -= 1
        return tf.stack(rows)[:, 0]

    for n in (3, 17, 70):
        assert countdown(tf.constant(n)).numpy().tolist() == list(range(n, 0, -1))
    assert "more capacity" in countdown.executable(tf.constant(1)).decisions[0].reason


def test_a_list_with_no_bound_may_be_made_inside_a_loop():
    def leading_digits(numbers):
        total = 0
        for number in numbers:
            digits = [0]
            while number > 0:
                digits.append(number % 10)
                number //= 10
            total += digits[-1]
        return total

    assert_compiled(leading_digits, [705, 0], [31, 4])


def test_a_loop_is_compiled_though_the_text_of_its_error_is_not():
    def below(xs, limit):
        found = [xs[0]]
        for x in xs:
            if x > limit:
                raise ValueError(f"{x} is too large")
            if x % 2:
                found.append(x)
        return tf.stack(found) * 2

    assert_compiled(below, ([1, 2, 3], 5), ([1, 9, 3], 5), reruns=True)


def test_the_gradient_of_a_loop_with_no_bound_is_compiled():
    def slope(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = x
            while y < 50:
                y = y * x if y > 3 else tf.sqrt(y - 1) + y
        return tape.gradient(y, x)

    assert_compiled(slope, 1.5, 4.0, 60.0)


def test_independent_iterations_leave_no_loop():
    def lengths(rows, w):
        results, total = [], 0.0
        for row in rows:
            y = tf.linalg.matvec(w, row)
            if tf.norm(y) > 2:
                y = y / tf.norm(y)
            results.append(y)
            total += y[0]
        return tf.stack(results), total

    w = [[1.0, 2.0], [0.0, 1.0]]
    executable = checked(lengths, ([[1.0, 3.0], [0.0, 0.0]], w), ([[0.5, 0.1], [9.0, 0.0], [1.0, 1.0]], w))
    assert "While" not in {step.kind for step in executable.program.body.walk()}


def test_an_inner_loop_is_compiled_where_the_outer_cannot_be():
    def halvings(numbers):
        text = tf.constant("")
        for number in numbers:
            while number > 9:
                number //= 2
            text += tf.as_string(number)
        return text

    outer, inner = checked(halvings, [100, 3], [77, 12]).decisions
    assert (outer.compiled, inner.compiled) == (False, True)
    assert "string" in outer.reason and outer.location.text == "for number in numbers:"


def test_large_convolutions_stay_on_the_executor():
    def blurred(images):
        for _ in tf.range(2):
            images = tf.nn.conv2d(images, tf.ones([3, 3, 8, 8]), 1, "SAME")
        return images

    (decision,) = checked(blurred, np.ones([2, 32, 32, 8], np.float32)).decisions
    assert not decision.compiled and "Conv2D at this size is slower" in decision.reason


def test_xla_can_be_turned_off_for_a_function_and_for_the_process():
    xs, staged = tf.constant([1.0, -1.0]), autocf.function(positives)
    assert compiled(autocf.function(positives, jit_compile=False), xs) == [False]
    autocf.set_auto_xla(False)
    try:
        assert compiled(staged, xs) == [False]
        assert compiled(autocf.function(positives, jit_compile=True), xs) == [True]
    finally:
        autocf.set_auto_xla(True)
    assert compiled(staged, xs) == [True]


def test_jit_compile_refuses_at_the_line_what_has_no_buffer():
    @autocf.function(jit_compile=True)
    def triangle(n):
        rows = tf.TensorArray(tf.int32, 3, infer_shape=False)
        for i in tf.range(3):
            rows = rows.write(i, tf.range(i))
        return rows.read(n)

    with pytest.raises(autocf.AutocfError, match=r"test_planning\.py:\d+"):
        triangle(tf.constant(1))
