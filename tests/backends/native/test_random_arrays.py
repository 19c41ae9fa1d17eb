"""Random loops over arrays too large for registers, which mix views, fusion and updates in place.

python -m tests.backends.native.test_random_arrays FIRST_SEED COUNT
"""

import random
import sys

import numpy as np
import pytest
import tensorflow as tf

from tests.backends.native.comparing import assert_like_kernels

SIZE = 6
# Each makes a square matrix of two others and an index.
STEPS = [
    lambda a, b, i: a,
    lambda a, b, i: a * 3 + b - i,
    lambda a, b, i: tf.transpose(a) - b,
    lambda a, b, i: a[::-1] + b[i],
    lambda a, b, i: tf.where(a > b, a, -b)[:, ::-1],
    lambda a, b, i: a + tf.reduce_sum(b[:i] * 2, 0),
    lambda a, b, i: a - tf.reduce_max(b + a, 1, keepdims=True),
    lambda a, b, i: tf.tensor_scatter_nd_update(a, [[i]], b[1:2]),
    lambda a, b, i: tf.tensor_scatter_nd_add(a, [[i, 0], [2, i]], [b[i, i], 1]),
    lambda a, b, i: tf.tensor_scatter_nd_update(a, [[0], [1], [2], [3]], a[2:]),
    lambda a, b, i: tf.concat([a[:i], b[i:]], 0),
    lambda a, b, i: tf.concat([a[i:], b], 0)[-SIZE:],
    lambda a, b, i: tf.concat([a[: i + 1] + 1, b], 0)[:SIZE],
    lambda a, b, i: tf.gather(a, b[0] % SIZE) + b,
    lambda a, b, i: tf.reshape(tf.tensor_scatter_nd_sub(tf.reshape(a, [-1]), [[i]], [7]), tf.shape(b)),
    lambda a, b, i: tf.sort(a) + tf.cumsum(b),
    lambda a, b, i: (a % 5) @ (b % 7),
    lambda a, b, i: tf.roll(a, i, 1) // (b % 3 + 1),
    lambda a, b, i: a + tf.reduce_sum(tf.boolean_mask(b, a[i] % 2 == 0), 0),
]
KINDS = ["step"] * 6 + ["write", "read", "branch", "branch", "loop"]


def plan(chance, depth):
    def statement():
        kind = chance.choice(KINDS if depth else KINDS[:-3])
        inner = [plan(chance, depth - 1) for _ in range({"branch": 2, "loop": 1}.get(kind, 0))]
        return kind, chance.choice(STEPS), [chance.randrange(3) for _ in range(3)], inner

    return [statement() for _ in range(chance.randint(1, 4))]


def run(statements, pool, saved, i):
    for kind, step, (target, a, b), inner in statements:
        if kind == "step":
            pool[target] = tf.ensure_shape(step(pool[a], pool[b], i), pool[target].shape)
        elif kind == "write":
            saved = saved.write(i % 3, pool[a])
        elif kind == "read":
            pool[target] = saved.read((i + a) % 3)
        elif kind == "branch":
            if (pool[a][0, b] + i) % 2 == 0:
                saved = run(inner[0], pool, saved, i)
            else:
                saved = run(inner[1], pool, saved, i)
        else:
            for j in tf.range(i % 3 + 1):
                saved = run(inner[0], pool, saved, (i + j) % SIZE)
                if pool[a][b, 1] % 5 == 0:
                    break
    return saved


def check(seed):
    chance = random.Random(seed)
    statements = plan(chance, 2) + plan(chance, 1)

    def program(x, n):
        pool = [x, x + 1, x]
        saved = tf.TensorArray(x.dtype, 3, clear_after_read=False, element_shape=x.shape).unstack(tf.stack(pool))
        for i in tf.range(n):
            saved = run(statements, pool, saved, i)
        return pool, saved.stack()

    xs = np.random.default_rng(seed).integers(-9, 9, (3, SIZE, SIZE), np.int32)
    calls = zip(xs, (1, 4, SIZE), strict=True)
    assert_like_kernels(program, *calls, static=seed % 2 == 0, kernels=None)


@pytest.mark.parametrize("seed", range(4))
def test_answers_as_eager(seed):
    check(seed)


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    for each in range(first, first + count):
        print(each, end=" ", flush=True)
        check(each)
