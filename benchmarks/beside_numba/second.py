"""Workloads in other styles, written after the native back end, in the form of first.py."""

import numpy as np
import tensorflow as tf
from numba import njit

RANDOM = np.random.default_rng(2)


def breadth_first(neighbours):
    depth = [-1] * len(neighbours)
    depth[0] = 0
    queue, head = [0], 0
    while head < len(queue):
        node = queue[head]
        head += 1
        for other in neighbours[node]:
            if depth[other] < 0:
                depth[other] = depth[node] + 1
                queue.append(int(other))
    return sum(depth)


@njit
def breadth_first_twin(neighbours):
    depth = np.full(len(neighbours), -1)
    depth[0] = 0
    queue, head = [0], 0
    while head < len(queue):
        node = queue[head]
        head += 1
        for other in neighbours[node]:
            if depth[other] < 0:
                depth[other] = depth[node] + 1
                queue.append(np.int64(other))
    return depth.sum()


def shortest_paths(distance):
    for k in tf.range(len(distance)):
        distance = tf.minimum(distance, distance[:, k][:, None] + distance[k][None])
    return distance


@njit
def shortest_paths_twin(distance):
    distance = distance.copy()
    for k in range(len(distance)):
        for i in range(len(distance)):
            for j in range(len(distance)):
                distance[i, j] = min(distance[i, j], distance[i, k] + distance[k, j])
    return distance


def knapsack(weights, values, capacity):
    best = [0] * (int(capacity) + 1)
    for weight, value in zip(weights, values, strict=True):
        for room in range(capacity, weight - 1, -1):
            best[room] = max(best[room], best[room - int(weight)] + int(value))
    return best[-1]


@njit
def knapsack_twin(weights, values, capacity):
    best = np.zeros(capacity + 1, np.int64)
    for item in range(len(weights)):
        for room in range(capacity, weights[item] - 1, -1):
            best[room] = max(best[room], best[room - weights[item]] + values[item])
    return best[-1]


def viterbi(transitions, emissions, observed):
    score, pointers = emissions[observed[0]], []
    for symbol in observed[1:]:
        candidates = score[None] + transitions
        pointers.append(tf.argmax(candidates, 1))
        score = tf.reduce_max(candidates, 1) + emissions[symbol]
    path = [tf.argmax(score)]
    for row in reversed(pointers):
        path.append(row[path[-1]])
    return tf.stack(path)


@njit
def viterbi_twin(transitions, emissions, observed):
    score, count = emissions[observed[0]].copy(), len(transitions)
    pointers = np.empty((len(observed), count), np.int64)
    for t in range(1, len(observed)):
        new = np.empty_like(score)
        for i in range(count):
            top, place = np.float32(-np.inf), 0
            for j in range(count):
                if score[j] + transitions[i, j] > top:
                    top, place = score[j] + transitions[i, j], j
            new[i], pointers[t, i] = top + emissions[observed[t], i], place
        score = new
    path = [np.argmax(score)]
    for t in range(len(observed) - 1, 0, -1):
        path.append(pointers[t, path[-1]])
    return np.array(path)


def planets(places, speeds, steps):
    for _ in range(steps):
        apart = places[None] - places[:, None]
        squared = tf.reduce_sum(apart * apart, 2) + 0.1
        speeds += 0.001 * tf.reduce_sum(apart / (squared * tf.sqrt(squared))[..., None], 1)
        places += 0.001 * speeds
    return places


@njit
def planets_twin(places, speeds, steps):
    places, speeds = places.copy(), speeds.copy()
    for _ in range(steps):
        for i in range(len(places)):
            for j in range(len(places)):
                squared = 0.1
                for axis in range(3):
                    squared += (places[j, axis] - places[i, axis]) ** 2
                pull = 0.001 / (squared * np.sqrt(squared))
                for axis in range(3):
                    speeds[i, axis] += pull * (places[j, axis] - places[i, axis])
        places += 0.001 * speeds
    return places


def heat(rod):
    change = tf.constant(1.0)
    while change > 2e-4:
        inner = rod[1:-1] + 0.25 * (rod[2:] - 2 * rod[1:-1] + rod[:-2])
        change = tf.reduce_max(tf.abs(inner - rod[1:-1]))
        rod = tf.concat([rod[:1], inner, rod[-1:]], 0)
    return rod


@njit
def heat_twin(rod):
    change, rod, new = np.float32(1), rod.copy(), rod.copy()
    while change > 2e-4:
        change = np.float32(0)
        for i in range(1, len(rod) - 1):
            new[i] = rod[i] + np.float32(0.25) * (rod[i + 1] - np.float32(2) * rod[i] + rod[i - 1])
            change = max(change, abs(new[i] - rod[i]))
        rod, new = new, rod
    return rod


def ising(spins, steps):
    size, energy = len(spins), 0.0
    for _ in range(steps):
        i, j = tf.random.uniform([], 0, size, tf.int32), tf.random.uniform([], 0, size, tf.int32)
        around = spins[(i + 1) % size, j] + spins[i - 1, j] + spins[i, (j + 1) % size] + spins[i, j - 1]
        cost = 2 * spins[i, j] * around
        if cost <= 0 or tf.random.uniform([]) < tf.exp(-0.3 * cost):
            spins = tf.tensor_scatter_nd_update(spins, [[i, j]], [-spins[i, j]])
        energy += cost
    return energy / float(steps)


@njit
def ising_twin(spins, steps):
    size, energy, spins = len(spins), 0.0, spins.copy()
    for _ in range(steps):
        i, j = np.random.randint(0, size), np.random.randint(0, size)
        around = spins[(i + 1) % size, j] + spins[i - 1, j] + spins[i, (j + 1) % size] + spins[i, j - 1]
        cost = 2 * spins[i, j] * around
        if cost <= 0 or np.random.random() < np.exp(-0.3 * cost):
            spins[i, j] = -spins[i, j]
        energy += cost
    return energy / steps


def k_means(points, centres):
    for _ in tf.range(10):
        nearest = tf.argmin(tf.reduce_sum((points[:, None] - centres[None]) ** 2, 2), 1)
        counts = tf.math.unsorted_segment_sum(tf.ones_like(points), nearest, len(centres))
        centres = tf.math.unsorted_segment_sum(points, nearest, len(centres)) / tf.maximum(counts, 1)
    return centres


@njit
def k_means_twin(points, centres):
    for _ in range(10):
        sums, counts = np.zeros_like(centres), np.zeros((len(centres), 1), np.float32)
        for point in points:
            least, nearest = np.float32(np.inf), 0
            for k in range(len(centres)):
                distance = np.float32(0)
                for axis in range(len(point)):
                    distance += (point[axis] - centres[k, axis]) ** 2
                if distance < least:
                    least, nearest = distance, k
            sums[nearest] += point
            counts[nearest] += 1
        centres = sums / np.maximum(counts, np.float32(1))
    return centres


def gauss_seidel(a, b):
    x = tf.zeros_like(b)
    for _ in tf.range(50):
        for i in tf.range(len(b)):
            x = tf.tensor_scatter_nd_add(x, [[i]], [(b[i] - tf.tensordot(a[i], x, 1)) / a[i, i]])
    return x


@njit
def gauss_seidel_twin(a, b):
    x = np.zeros_like(b)
    for _ in range(50):
        for i in range(len(b)):
            x[i] += (b[i] - a[i] @ x) / a[i, i]
    return x


def pattern_count(text, pattern):
    fallback, k = [0], 0
    for symbol in pattern[1:]:
        while k > 0 and symbol != pattern[k]:
            k = fallback[k - 1]
        if symbol == pattern[k]:
            k += 1
        fallback.append(k)
    found = k = 0
    for symbol in text:
        while k > 0 and symbol != pattern[k]:
            k = fallback[k - 1]
        if symbol == pattern[k]:
            k += 1
        if k == len(pattern):
            found, k = found + 1, fallback[k - 1]
    return found


@njit
def pattern_count_twin(text, pattern):
    fallback, k = [0], 0
    for symbol in pattern[1:]:
        while k > 0 and symbol != pattern[k]:
            k = fallback[k - 1]
        if symbol == pattern[k]:
            k += 1
        fallback.append(k)
    found = k = 0
    for symbol in text:
        while k > 0 and symbol != pattern[k]:
            k = fallback[k - 1]
        if symbol == pattern[k]:
            k += 1
        if k == len(pattern):
            found, k = found + 1, fallback[k - 1]
    return found


def integers(low, high, *shape):
    return RANDOM.integers(low, high, shape, np.int32)


def uniform(*shape):
    return RANDOM.random(shape, np.float32)


def row(eager, *call, **more):
    return eager.__name__, {"eager": eager, "twin": globals()[f"{eager.__name__}_twin"], "call": call, **more}


POINTS = uniform(1000, 3)
WORKLOADS = dict(
    [
        row(breadth_first, integers(0, 5000, 5000, 4)),
        row(shortest_paths, uniform(64, 64)),
        row(knapsack, integers(1, 60, 100), integers(1, 100, 100), np.int32(1000)),
        row(viterbi, -uniform(20, 20), -uniform(30, 20), integers(0, 30, 400)),
        row(planets, RANDOM.random((12, 3)), RANDOM.random((12, 3)), np.int32(300)),
        row(heat, uniform(400)),
        row(ising, np.ones((32, 32), np.float32), np.int32(50_000), tolerance=0.2),
        row(k_means, POINTS, POINTS[:8].copy()),
        row(gauss_seidel, RANDOM.random((60, 60)) + 60 * np.eye(60), RANDOM.random(60)),
        row(pattern_count, integers(0, 3, 50_000), integers(0, 3, 6)),
    ]
)
