"""More workloads, in the form of workloads.py: algorithms that write arrays, draw numbers, train and solve."""

import numpy as np
import tensorflow as tf

RANDOM = np.random.default_rng(1)
WORKLOADS = {}


def randn(*shape, scale=1.0):
    return (scale * RANDOM.standard_normal(shape)).astype(np.float32)


def workload(*call, **fields):
    def register(function):
        WORKLOADS[function.__name__] = {"eager": function, "calls": [call], **fields}
        return function

    return register


def written(array, index, value):
    return tf.tensor_scatter_nd_update(array, [[index]], [value])


@workload(randn(1500))
def partition(xs):
    store, pivot = 0, xs[-1]
    for i in tf.range(1499):
        if xs[i] < pivot:
            first, second = xs[store], xs[i]
            xs = written(written(xs, store, second), i, first)
            store += 1
    return xs


@workload(RANDOM.integers(0, 1000, (600, 2), np.int32))
def union_find(edges):
    parent, merges = tf.range(1000), 0
    for edge in edges:
        a, b = edge[0], edge[1]
        while parent[a] != a:
            parent = written(parent, a, parent[parent[a]])
            a = parent[a]
        while parent[b] != b:
            b = parent[b]
        if a != b:
            parent = written(parent, a, b)
            merges += 1
    return merges


@workload(*RANDOM.integers(0, 4, (2, 40), np.int32))
def edit_distance(a, b):
    row = tf.range(41)
    for i in tf.range(40):
        above, row = row, written(row, 0, i + 1)
        for j in tf.range(40):
            change = 0 if a[i] == b[j] else 1
            row = written(row, j + 1, tf.minimum(tf.minimum(above[j + 1], row[j]) + 1, above[j] + change))
    return row[-1]


def visible_adapted(heights):
    stack, depth, total = tf.zeros_like(heights), 0, 0
    for height in heights:
        while depth > 0 and stack[depth - 1] < height:
            depth -= 1
        stack, depth = written(stack, depth, height), depth + 1
        total += depth
    return total


@workload(randn(1000), adapted=visible_adapted)
def visible(heights):
    stack, total = [], 0
    for height in heights:
        while stack and stack[-1] < height:
            stack.pop()
        stack.append(height)
        total += len(stack)
    return total


@workload(np.complex64(-0.1 + 0.1j))
def escape_time(c):
    z, steps = tf.zeros_like(c), 0
    while steps < 1000 and tf.abs(z) < 2:
        z, steps = z * z + c, steps + 1
    return steps


@workload(randn(4))
def metropolis(x):
    for i in tf.range(500):
        proposal = x + 0.5 * tf.random.stateless_normal([4], [i, 1])
        if tf.math.log(tf.random.stateless_uniform([], [i, 2])) < tf.reduce_sum(x * x - proposal * proposal) / 2:
            x = proposal
    return x


@workload(randn(200, 200, scale=0.05) + np.eye(200, dtype=np.float32), randn(200))
def forward_substitution(lower, b):
    x = tf.zeros_like(b)
    for i in tf.range(200):
        x = written(x, i, (b[i] - tf.reduce_sum(lower[i, :i] * x[:i])) / lower[i, i])
    return x


@workload(randn(512, 32), randn(512, 1), randn(32, 64, scale=0.1), randn(64, 1, scale=0.1))
def clipped_training(x, y, hidden, output):
    for _ in tf.range(50):
        with tf.GradientTape() as tape:
            tape.watch([hidden, output])
            loss = tf.reduce_mean((tf.tanh(x @ hidden) @ output - y) ** 2)
        slopes = tape.gradient(loss, [hidden, output])
        norm = tf.linalg.global_norm(slopes)
        if norm > 1:
            slopes = [slope / norm for slope in slopes]
        hidden, output = hidden - 0.01 * slopes[0], output - 0.01 * slopes[1]
    return output


@workload(randn(300, 4), randn(4, 4, scale=0.3))
def kalman_filter(readings, motion):
    x, spread = tf.zeros([4, 1]), tf.eye(4)
    for reading in readings:
        x, spread = motion @ x, motion @ spread @ tf.transpose(motion) + tf.eye(4)
        gain = spread @ tf.linalg.inv(spread + tf.eye(4))
        x, spread = x + gain @ (reading[:, None] - x), (tf.eye(4) - gain) @ spread
    return x
