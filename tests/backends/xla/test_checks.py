"""No error vanishes in a compiled loop, and a failed run leaves variables as eager does."""

import numpy as np
import pytest
import tensorflow as tf

import autocf
from tests.optimize.plans import assert_compiled, compiled
from tests.support import attempt

TABLE = [[1, 2], [3, 4], [5, 6]]


def raising(table, k):
    if k > 2:
        raise IndexError("too far")
    return k


def asserting(table, k):
    assert k < 3, "too far"
    return k


STEPS = {
    "raise": raising,
    "assert": asserting,
    "subscript": lambda table, k: table[-1 - k, 0],
    "gather": lambda table, k: tf.gather(table, [0, k])[1, 0],
    "gather_nd": lambda table, k: tf.gather_nd(table, [k, 1]),
    "slice": lambda table, k: tf.slice(table, [k, 0], [1, 1])[0, 0],
    "short window": lambda table, k: tf.reduce_sum(table[k : k + 1]),
    "scatter": lambda table, k: tf.tensor_scatter_nd_add(table, [[k, 0], [0, 0]], [1, 2])[0, 0],
    "division": lambda table, k: 7 // (3 - k) + 7 % (3 - k),
    "power": lambda table, k: 2 ** (2 - k) + 2 ** (33 * k),
    "check_numerics": lambda table, k: tf.cast(tf.debugging.check_numerics(1 / (3 - k), "quotient"), tf.int32),
    "label": lambda table, k: tf.cast(tf.nn.sparse_softmax_cross_entropy_with_logits([k], [[1.0, 2, 3]])[0], tf.int32),
    "cast": lambda table, k: tf.cast(1e3 ** tf.cast(k + 1, tf.float32), tf.int32) // 7000,
    "tensor array": lambda table, k: tf.TensorArray(tf.int32, 3).write(k, k).read(k),
}


@pytest.mark.parametrize("name", STEPS)
def test_the_fourth_iteration_fails_or_differs_as_in_eager(name):
    def summed(table, n):
        total = 0
        for k in tf.range(n):
            total = 2 * total + STEPS[name](table, k)
        return total

    assert_compiled(summed, (TABLE, 2), (TABLE, 4), (TABLE, 0), reruns=True)


@pytest.mark.parametrize("jit_compile", [None, True])
def test_a_failed_check_ends_a_loop_that_would_never_end(jit_compile):
    def chase(links, node):
        while node != 0:
            node = links[node]
        return node

    assert_compiled(chase, ([0, 0, 1], 2), ([0, 0, 7], 2), reruns=True, jit_compile=jit_compile)


def test_a_check_on_the_side_not_taken_is_silent():
    def guarded(xs, n):
        total = 0
        for i in tf.range(n):
            total += xs[i] // i if 0 < i < 3 else 1
        return total

    assert_compiled(guarded, ([4, 5, 6], 9), ([4, 5, 6], 1))


WRITES = {
    "whole": lambda counts, k: counts.assign_add(tf.gather(tf.eye(3, dtype=tf.int32), k)),
    "subscript": lambda counts, k: counts[k].assign(counts[k] + 1),
    "scatter_nd": lambda counts, k: counts.scatter_nd_add([[k]], [counts.gather_nd([0]) + 1]),
    "scatter": lambda counts, k: counts.scatter_sub(tf.IndexedSlices(2, [k, 0])),
}


@pytest.mark.parametrize("name", WRITES)
def test_variables_hold_what_was_written_before_a_failure(name):
    def count(counts, keys):
        for key in keys:
            WRITES[name](counts, key)

    want, got, staged = tf.Variable([0, 0, 0]), tf.Variable([0, 0, 0]), autocf.function(count)
    for keys in ([0, 2, 2], [1, 9, 2], [1, 1, 0]):
        failures = attempt(lambda x: count(want, x), [keys]), attempt(lambda x: staged(got, x), [keys])
        assert [isinstance(failure, tf.errors.InvalidArgumentError) for failure in failures] == [9 in keys] * 2
        np.testing.assert_array_equal(got, want)
    assert compiled(staged, got, tf.constant(keys)) == [True]


def test_what_is_printed_before_a_failure_is_printed_once(capfd):
    @autocf.function
    def noisy(xs, n):
        tf.print("started")
        total = 0
        for i in tf.range(n):
            total += xs[i]
        return total

    with pytest.raises(tf.errors.InvalidArgumentError, match="out of bounds"):
        noisy(tf.range(3), tf.constant(4))
    assert capfd.readouterr().err.count("started\n") == 1
    assert compiled(noisy, tf.range(3), tf.constant(4)) == [True]


def test_a_guarded_read_of_an_empty_tensor_compiles():
    def first(xs, n):
        return xs[n] if n < 3 else -1.0

    staged = autocf.function(first, [tf.TensorSpec([None]), tf.TensorSpec([], tf.int32)], jit_compile=True)
    assert staged(tf.zeros([0]), 3) == -1
    with pytest.raises(tf.errors.InvalidArgumentError):
        staged(tf.zeros([0]), 0)
