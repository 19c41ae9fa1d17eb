"""Under `jit_compile=True`, XLA pads a tensor whose length is known only at run time."""

import pytest
import tensorflow as tf

from tests.backends.xla.parts import MATRIX, over_bounds
from tests.optimize.plans import assert_compiled, checked

TRUSTED = {
    "elementwise": lambda p: [p * p + 1, tf.where(p > 5, p, -p), tf.zeros_like(p), p[:, None] - p[None], tf.exp(-p)],
    "reductions": lambda p: [tf.reduce_max(-p, 0), tf.reduce_mean(p, 0), tf.argmin(p), tf.reduce_all(p < 14, 0)],
    "scans": lambda p: [tf.cumsum(p, reverse=True), tf.math.cumprod(p / 8), tf.nn.log_softmax(p, 0)],
    "orders": lambda p: [tf.sort(p, 0), tf.nn.softmax(p, 0), tf.where(p > 5), tf.gather(p, len(p) - 1)],
    "joins": lambda p: [tf.concat([p, -p], 0), tf.stack([p, -p]), tf.tile(p, [2, 2]), tf.pad(p, [[1, 2], [0, 1]])],
    "shapes": lambda p: [tf.transpose(p), tf.squeeze(tf.expand_dims(p, 1), 1), tf.one_hot(tf.cast(p, tf.int32), 9)],
    "products": lambda p: [tf.matmul(p, p, transpose_a=True), tf.matmul(p, p, transpose_b=True)],
}


@pytest.mark.parametrize("name", TRUSTED)
def test_an_operation_that_ignores_the_padding_stays_in_xla(name):
    assert_compiled(over_bounds(lambda m, i: TRUSTED[name](m[:i])), (MATRIX, 1, 6), jit_compile=True)


MISREAD = {
    "roll": lambda p: tf.roll(p, 1, 0),
    "ones": lambda p: tf.ones_like(p),
    "mirror": lambda p: tf.pad(p, [[1, 1]], "SYMMETRIC"),
    "diagonal": lambda p: tf.linalg.diag(p),
    "unique": lambda p: tf.unique(p // 4)[0],
    "a length of one broadcasts": lambda p: p + p[: len(p) - 1],
    "the place of the least of none": lambda p: tf.argmin(p),
    "more of the greatest than there are": lambda p: tf.math.top_k(p, 2)[0],
    "a shape that does not fit": lambda p: tf.reshape(p, [-1, 2]),
    "a broadcast that does not fit": lambda p: tf.broadcast_to(p, [5]),
}


@pytest.mark.parametrize("name", MISREAD)
def test_any_other_gives_the_answer_or_the_error_of_eager(name):
    misread = over_bounds(lambda m, i: [MISREAD[name](m[1, :i])])
    checked(misread, *((MATRIX, i, i + 1) for i in range(6)), jit_compile=True)


@pytest.mark.parametrize(
    "join",
    [tf.add, lambda p, q: tf.stack([p, q]), lambda p, q: tf.concat([p, q], 0), lambda p, q: p @ tf.transpose(q)],
)
def test_lengths_that_differ_fail_as_in_eager(join):
    joined = over_bounds(lambda m, i: [join(m[:2, :i], m[2:, : 6 - i])])
    checked(joined, *((MATRIX, i, i + 1) for i in range(6)), jit_compile=True)


def test_a_tensor_that_is_made_at_a_run_time_length():
    made = over_bounds(lambda m, i: [tf.slice(m, [0, 1], [i, 2]), m[m > 5]])
    checked(made, (MATRIX, 0, 4), (MATRIX, 2, 3), jit_compile=True)
