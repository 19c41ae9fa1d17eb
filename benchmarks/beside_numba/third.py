"""Plain Python and NumPy with dicts and sets. Numba and autocf get the same function."""

import numpy as np
from numba import njit

from benchmarks.beside_numba.first import RANDOM, integers


def common_subsequence(a, b):
    t = np.zeros((len(a) + 1, len(b) + 1), np.int32)
    for i in range(len(a)):
        for j in range(len(b)):
            if a[i] == b[j]:
                t[i + 1, j + 1] = t[i, j] + 1
            else:
                t[i + 1, j + 1] = max(t[i, j + 1], t[i + 1, j])
    return t[-1, -1]


def life(grid, steps):
    g = grid.copy()
    n, m = g.shape
    for _ in range(steps):
        new = np.zeros_like(g)
        for i in range(1, n - 1):
            for j in range(1, m - 1):
                s = g[i - 1 : i + 2, j - 1 : j + 2].sum() - g[i, j]
                if s == 3 or (s == 2 and g[i, j] == 1):
                    new[i, j] = 1
        g = new
    return g.sum()


def elimination(a):
    a = a.copy()
    n = a.shape[0]
    for k in range(n):
        p = k + np.argmax(np.abs(a[k:, k]))
        row = a[k].copy()
        a[k] = a[p]
        a[p] = row
        for i in range(k + 1, n):
            a[i, k:] -= a[i, k] / a[k, k] * a[k, k:]
    return a[-1, -1]


def remembered_collatz(n):
    memo = {1: 0}
    best = 0
    for start in range(2, int(n)):
        path = []
        k = start
        while k not in memo:
            path.append(k)
            k = k // 2 if k % 2 == 0 else 3 * k + 1
        steps = memo[k]
        while path:
            steps += 1
            memo[path.pop()] = steps
        best = max(best, steps)
    return best


def distinct_sums(xs):
    seen = {0}
    for x in xs:
        for s in list(seen):
            if s + int(x) < 3000:
                seen.add(s + int(x))
    return len(seen)


def kruskal(us, vs, ws, n):
    parent = list(range(n))
    total = 0.0
    for k in np.argsort(ws, kind="mergesort"):
        a, b = int(us[k]), int(vs[k])
        while parent[a] != a:
            parent[a] = parent[parent[a]]
            a = parent[a]
        while parent[b] != b:
            parent[b] = parent[parent[b]]
            b = parent[b]
        if a != b:
            parent[a] = b
            total += float(ws[k])
    return total


def row(function, *call):
    return {"eager": lambda *tensors: function(*[x.numpy() for x in tensors]), "twin": njit(function), "call": call}


WORKLOADS = {
    "common_subsequence": row(common_subsequence, integers(4, 300), integers(4, 300)),
    "life": row(life, integers(2, 40, 40), np.int32(10)),
    "elimination": row(elimination, RANDOM.random((60, 60))),
    "remembered_collatz": row(remembered_collatz, np.int32(5000)),
    "distinct_sums": row(distinct_sums, integers(200, 40)),
    "kruskal": row(kruskal, integers(2000, 8000), integers(2000, 8000), RANDOM.random(8000), np.int32(2000)),
}
