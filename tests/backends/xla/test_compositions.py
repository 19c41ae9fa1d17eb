"""Pairs of operations, which a compiler may rewrite into something else."""

import random

import pytest
import tensorflow as tf

import autocf
from tests.backends.xla.compositions import PIECES, RUNNERS, differences, expressions
from tests.optimize.plans import assert_compiled

# One of each kind that has differed from eager.
REWRITTEN = {
    "int32": [
        "z//divisor(constant(10)**count(x))",
        "z//divisor(x**count(constant(4)))",
        "z//divisor(x**count(constant(2)))",
        "tf.truncatediv(z,divisor(x**count(y)))",
    ],
    "float32": [
        "number(abs(x)>=constant(0.0))",
        "number(constant(0.0)<=x*x)",
        "tf.exp(x)-z",
        "tf.exp(x)/tf.exp(y)",
        "tf.math.log(x**y)",
        "number(x<y)*z",
        "z/(constant(0.0)-x)",
        "tf.maximum(x*constant(2.0),x)",
        "tf.maximum(x,x/constant(0.5))",
        "tf.maximum(constant(0.0)*x,x)",
        "tf.maximum(x*constant(0.5),x)",
    ],
}


@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize("dtype", PIECES)
def test_compositions_answer_as_eager(dtype, runner):
    chosen = REWRITTEN[dtype] + random.Random(0).sample(expressions(dtype), 100)
    assert not list(differences(chosen, dtype, runner))


def digit_sum(n):
    total = 0
    for place in range(int(n) % 10):
        total += int(n) // 10**place % 10
    return total


def test_digits_in_a_compiled_loop():
    assert_compiled(digit_sum, 12345, 987)


def test_digits_under_tensorflows_own_xla():
    compiled = tf.function(autocf.convert(digit_sum), autograph=False, jit_compile=True)
    assert compiled(tf.constant(12345)) == 15
