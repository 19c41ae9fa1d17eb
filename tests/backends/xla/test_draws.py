"""Stateless draws give eager's numbers in a compiled loop. Stateful ones stay on the executor."""

import numpy as np
import pytest
import tensorflow as tf

import autocf
from tests.optimize.plans import assert_compiled, compiled

SEEDS = [([1, 2],), ([-5, 2**31 - 1],)]
DRAWS = {
    "uniform": lambda seed: tf.random.stateless_uniform([3, 3], seed),
    "uniform-float64": lambda seed: tf.random.stateless_uniform([3], tf.cast(seed, tf.int64) * 9, dtype=tf.float64),
    "normal": lambda seed: tf.random.stateless_normal([], seed, alg="philox"),
    "normal-float64": lambda seed: tf.random.stateless_normal([5], seed, dtype=tf.float64),
    "between": lambda seed: tf.random.stateless_uniform([5], seed, -7, seed[0] + 3, tf.int32),
    "between-int64": lambda seed: tf.random.stateless_uniform([3], seed, -(2**62), 2**62 + 5, tf.int64),
    "split": lambda seed: tf.random.split(seed, 3),
}


@pytest.mark.parametrize("name", DRAWS)
def test_a_stateless_draw_is_eagers(name):
    def drawn(seed):
        numbers = []
        for i in tf.range(3):
            numbers.append(DRAWS[name](seed - i))
        return tf.stack(numbers)

    assert_compiled(drawn, *SEEDS, *[([-20, 0],)] * (name == "between"), reruns=name == "between")


def test_a_generator_gives_eagers_numbers_and_keeps_its_state():
    def walk(generator, steps):
        x = tf.zeros([3])
        for _ in tf.range(steps):
            x += generator.normal([3]) * generator.uniform([])
        return x

    first, second, staged = tf.random.Generator.from_seed(7), tf.random.Generator.from_seed(7), autocf.function(walk)
    for steps in map(tf.constant, (4, 0, 9)):
        np.testing.assert_allclose(staged(first, steps), walk(second, steps), rtol=1e-4)
    assert first.state.numpy().tolist() == second.state.numpy().tolist()
    assert compiled(staged, first, steps) == [True]


def test_a_stateful_draw_is_made_anew_in_each_iteration_on_the_executor():
    @autocf.function
    def drawn(n):
        return tf.stack([tf.random.uniform([]) for _ in tf.range(n)])

    assert len(set(drawn(tf.constant(5)).numpy())) == 5
    assert compiled(drawn, tf.constant(5)) == [False]
