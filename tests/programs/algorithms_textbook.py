"""Ten algorithms in their textbook form: search, optimisation, sampling, decoding and dynamic programming."""

import heapq
import math
from collections import deque
from dataclasses import dataclass

import tensorflow as tf
from tests.programs.cases import case, f32, f64, i32, randn

ROADS = f32([[0, 7, 9, 0, 14], [7, 0, 10, 15, 0], [9, 10, 0, 11, 2], [0, 15, 11, 0, 0], [14, 0, 2, 0, 0]])
ISLANDS = f32([[0, 1, 0], [1, 0, 0], [0, 0, 0]])


@case((ROADS, i32(0)), (ROADS, i32(3)), (ISLANDS, i32(1)))
def dijkstra_with_a_heap(weights, source):
    n = len(weights)
    distance = [math.inf] * n
    distance[source] = 0.0
    frontier = [(0.0, int(source))]
    while frontier:
        d, u = heapq.heappop(frontier)
        if d > distance[u]:
            continue
        for v in range(n):
            w = float(weights[u, v])
            if w > 0 and d + w < distance[v]:
                distance[v] = d + w
                heapq.heappush(frontier, (d + w, v))
    return distance


@case((i32([[0, 1, 1, 0], [0, 0, 0, 1], [0, 1, 0, 1], [0] * 4]),), (i32([[0, 1], [1, 0]]),), (i32([[0]]),))
def kahn_topological_order(edges):
    n = edges.shape[0]
    indegree = [int(sum(edges[:, v])) for v in range(n)]
    ready = deque(v for v in range(n) if indegree[v] == 0)
    order = []
    while ready:
        u = ready.popleft()
        order.append(u)
        for v, has_edge in enumerate(edges[u]):
            if has_edge:
                indegree[v] -= 1
                if indegree[v] == 0:
                    ready.append(v)
    if len(order) != n:
        raise ValueError("the graph has a cycle")
    return order


@case((i32([1, 2, 1, 2, 1, 3, 1, 2, 1]), i32([1, 2, 1])), (i32([4, 4, 4]), i32([4])), (i32([1]), i32([2, 3])))
def knuth_morris_pratt(text, pattern):
    failure = [0] * len(pattern)
    k = 0
    for i in range(1, len(pattern)):
        while k and pattern[i] != pattern[k]:
            k = failure[k - 1]
        if pattern[i] == pattern[k]:
            k += 1
        failure[i] = k
    matches, k = [], 0
    for i, symbol in enumerate(text):
        while k and symbol != pattern[k]:
            k = failure[k - 1]
        if symbol == pattern[k]:
            k += 1
        if k == len(pattern):
            matches.append(i - k + 1)
            k = failure[k - 1]
    return matches


@case((f64([-1.2, 1.0]),), (f64([2.0, 2.0]),))
def nelder_mead(start):
    def f(p):
        return (1 - p[0]) ** 2 + 5 * (p[1] - p[0] ** 2) ** 2

    simplex = [start] + [start + 0.5 * row for row in tf.eye(2, dtype=tf.float64)]
    for _ in range(60):
        simplex.sort(key=f)
        best, *_, worst = simplex
        if f(worst) - f(best) < 1e-9:
            break
        centre = sum(simplex[:-1]) / (len(simplex) - 1)
        reflected = 2 * centre - worst
        if f(reflected) < f(best):
            simplex[-1] = min(reflected, 3 * centre - 2 * worst, key=f)
        elif f(reflected) < f(simplex[-2]):
            simplex[-1] = reflected
        elif f(contracted := (centre + worst) / 2) < f(worst):
            simplex[-1] = contracted
        else:
            simplex = [best] + [(best + p) / 2 for p in simplex[1:]]
    return min(simplex, key=f)


@case((f64([3.0, -2.0, 0.5]),), (f64([1.0, 1.0, 1.0]),))
def limited_memory_bfgs(x):
    def value_and_gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            value = tf.reduce_sum([1.0, 4.0, 9.0] * (x - 1) ** 2 + 0.1 * (x - 1) ** 4)
        return value, tape.gradient(value, x)

    def dot(a, b):
        return tf.tensordot(a, b, 1)

    history = deque(maxlen=3)
    value, gradient = value_and_gradient(x)
    while tf.norm(gradient) > 1e-6:
        q, alphas = gradient, []
        for s, y in reversed(history):
            alphas.append(dot(s, q) / dot(y, s))
            q -= alphas[-1] * y
        for (s, y), alpha in zip(history, reversed(alphas)):
            q += s * (alpha - dot(y, q) / dot(y, s))
        step = 1.0
        while True:
            new_value, new_gradient = value_and_gradient(x - step * q)
            if new_value <= value - 1e-4 * step * dot(gradient, q):
                break
            step /= 2
        history.append((-step * q, new_gradient - gradient))
        x, value, gradient = x - step * q, new_value, new_gradient
    return x


@case((f32([0.1, 0.2, 0.3, 0.4]), f32([0.05, 0.33, 0.61, 0.97])), (f32([0.5, 0.5]), f32([0.7])))
def vose_alias_sampling(probabilities, draws):
    n = len(probabilities)
    scaled = [float(p) * n for p in probabilities]
    small = [i for i, p in enumerate(scaled) if p < 1]
    large = [i for i, p in enumerate(scaled) if p >= 1]
    keep, alias = [1.0] * n, list(range(n))
    while small and large:
        less, more = small.pop(), large.pop()
        keep[less], alias[less] = scaled[less], more
        scaled[more] += scaled[less] - 1
        (small if scaled[more] < 1 else large).append(more)
    samples = []
    for u in draws:
        column, fraction = divmod(float(u) * n, 1)
        column = int(column)
        samples.append(column if fraction < keep[column] else alias[column])
    return samples


@case((f32(0.3), i32([1, 2]), i32(6)), (f32(-2.0), i32([7, 7]), i32(3)), (f32(1.0), i32([0, 1]), i32(0)))
def slice_sampling(x, seed, count):
    def density(x):
        return tf.exp(-(x**2) / 2)

    def uniform(low, high):
        nonlocal seed
        seed = seed + 1
        return low + (high - low) * tf.random.stateless_uniform([], seed)

    def chain(x):
        while True:
            level = uniform(0.0, density(x))
            left = x - uniform(0.0, 1.0)
            right = left + 1
            while density(left) > level:
                left -= 1
            while density(right) > level:
                right += 1
            while density(proposal := uniform(left, right)) < level:
                left, right = (proposal, right) if proposal < x else (left, proposal)
            x = proposal
            yield x

    return [sample for _, sample in zip(range(count), chain(x))]


@dataclass
class Hypothesis:
    tokens: list
    score: float = 0.0


@case((randn(0, 4, 4), i32(3)), (randn(1, 4, 4), i32(5)), (randn(2, 4, 4), i32(0)))
def beam_search_with_finished_hypotheses(logits, max_length):
    end, width = 0, 2
    beams, finished = [Hypothesis([1])], []
    for _ in range(max_length):
        candidates = []
        for beam in beams:
            scores = tf.nn.log_softmax(logits[beam.tokens[-1]])
            for token, score in enumerate(scores):
                candidates.append(Hypothesis(beam.tokens + [token], beam.score + score))
        beams = []
        for candidate in sorted(candidates, key=lambda h: h.score, reverse=True)[:width]:
            (finished if candidate.tokens[-1] == end else beams).append(candidate)
        if not beams:
            break
    best = max(finished or beams, key=lambda h: h.score / len(h.tokens))
    return best.tokens, best.score


@case((i32([1, 3, 4, 5]), i32([1, 4, 5, 7]), i32(7)), (i32([2]), i32([3]), i32(1)), (i32([2, 2]), i32([3, 4]), i32(4)))
def knapsack_with_traceback(weights, values, capacity):
    n = len(weights)
    table = [[0] * (int(capacity) + 1) for _ in range(n + 1)]
    for i in range(1, n + 1):
        weight, value = int(weights[i - 1]), int(values[i - 1])
        for room in range(capacity + 1):
            table[i][room] = table[i - 1][room]
            if weight <= room:
                table[i][room] = max(table[i][room], table[i - 1][room - weight] + value)
    chosen, room = [], int(capacity)
    for i in range(n, 0, -1):
        if table[i][room] != table[i - 1][room]:
            chosen.append(i - 1)
            room -= int(weights[i - 1])
    return table[n][capacity], chosen[::-1]


@case((i32([3, 1, 4, 1, 5, 9, 2, 6]),), (i32([5, 4, 3]),), (i32([]),))
def longest_increasing_subsequence(values):
    from bisect import bisect_left

    tails, ends, previous = [], [], []
    for i, value in enumerate(values):
        place = bisect_left(tails, value)
        previous.append(ends[place - 1] if place else -1)
        if place == len(tails):
            tails.append(value)
            ends.append(i)
        else:
            tails[place], ends[place] = value, i
    result, i = [], ends[-1] if ends else -1
    while i >= 0:
        result.append(values[i])
        i = previous[i]
    result.reverse()
    return result
