"""Reductions of parts whose length is known only at run time."""

import numpy as np
import pytest
import tensorflow as tf

from tests.optimize.plans import assert_compiled, checked

MATRIX = [[3.0, -1, 2, 0.5], [-4, 1, 1, 7], [0, 2, -2, 1]]
WITH_INFINITIES = [[-np.inf, -np.inf, -np.inf, -np.inf], [1, np.inf, 2, np.nan], [5, 4, 3, 2]]


def over_bounds(reduce):
    def collected(m, first, last):
        results = []
        for i in tf.range(first, last):
            results.append(tf.concat([tf.reshape(tf.cast(x, tf.float32), [-1]) for x in reduce(m, i)], 0))
        return tf.stack(results)

    return collected


REDUCTIONS = {
    "ranges": lambda m, i: [
        tf.reduce_sum(m[1, :i] * m[2, :i] + 1),
        tf.reduce_max(m[i:], 0),
        tf.reduce_min(tf.cast(m[2, 1:i], tf.int32)),
        tf.reduce_prod(tf.reduce_sum(m[:, i : 2 * i], 0)),
        tf.reduce_mean(m[..., :i] - m[:, :1], 1),
        tf.reduce_all(m[2, :i] > 0),
    ],
    "products": lambda m, i: [tf.linalg.matvec(m[:, :i], m[2, :i]), tf.matmul(m[i:], m[i:], transpose_a=True)],
    "selections": lambda m, i: [
        tf.reduce_sum(m[m[:, 2] > tf.cast(i, m.dtype)], 0),
        tf.size(m[:, :i]),
        tf.shape(m[2][m[2] < tf.cast(i, m.dtype)])[0],
    ],
}


@pytest.mark.parametrize("name", REDUCTIONS)
def test_is_compiled_for_bounds_that_are_negative_empty_or_past_the_end(name):
    assert_compiled(over_bounds(REDUCTIONS[name]), (MATRIX, -5, 6), (WITH_INFINITIES, -1, 5))


def test_a_place_counts_from_the_start_of_the_range_and_an_empty_range_has_none():
    places = over_bounds(lambda m, i: [tf.argmax(m[0, i:]), tf.argmin(m[2:, i:], 1)])
    assert_compiled(places, (MATRIX, -5, 4), (WITH_INFINITIES, 0, 4))
    checked(places, (MATRIX, 0, 4), (MATRIX, 0, 5))


@pytest.mark.parametrize("other", [lambda m, i: m[1, -i:], lambda m, i: m[1, :2]])
def test_parts_with_other_places_stay_on_the_executor(other):
    mixed = over_bounds(lambda m, i: [tf.reduce_sum(m[0, :i] * other(m, i))])
    assert not checked(mixed, (MATRIX, 1, 3), (MATRIX, 1, 4)).decisions[0].compiled
