"""What dicts, sets, lists, heaps and sorting cost at run time, at one size and at ten times that.

python -m benchmarks.run_time_data
"""

from __future__ import annotations

from benchmarks import measuring  # isort: skip

import functools
import heapq
import math
from collections.abc import Callable

import tensorflow as tf

import autocf

SIZES = 10_000, 100_000
_PRIME = 1_000_003


def scrambled(i: int) -> int:
    return i * 7919 % _PRIME


def dict_access(n: int) -> int:
    table = {scrambled(i): i for i in range(n)}
    return sum(table.get(scrambled(2 * i), 1) for i in range(n)) % _PRIME


def set_access(n: int) -> int:
    seen = {scrambled(i) for i in range(n)}
    return sum(scrambled(2 * i) in seen for i in range(n))


def list_writes(n: int) -> int:
    items = [0 for _ in range(n)]
    for i in range(n):
        items[scrambled(i) % len(items)] += 1
    return max(items)


def heap(n: int) -> int:
    items: list[tuple[int, int]] = []
    for i in range(n):
        heapq.heappush(items, (scrambled(i), i))
    total = 0
    while items:
        total = (3 * total + heapq.heappop(items)[1]) % _PRIME
    return total


def sorting_numbers(n: int) -> int:
    return sorted(scrambled(i) for i in range(n))[int(n) // 2]


def sorting_tuples(n: int) -> int:
    return sorted((scrambled(i) % 100, i) for i in range(n))[int(n) // 2][1]


LINEAR, LOGARITHMIC = [dict_access, set_access, list_writes], [heap, sorting_numbers, sorting_tuples]


def row(program: Callable[[int], int]) -> list[str]:
    staged, runners = autocf.function(program), {}
    for size in SIZES:
        if staged(tf.constant(size)) != program(size):
            raise SystemExit(f"{program.__name__}({size}) differs from Python")
        runners[f"autocf {size}"] = functools.partial(staged, tf.constant(size))
        runners[f"Python {size}"] = functools.partial(program, size)
    small, python_small, large, python_large = measuring.least_seconds(runners).values()
    ideal = SIZES[1] / SIZES[0] * (math.log(SIZES[1], SIZES[0]) if program in LOGARITHMIC else 1)
    ratios = large / small, ideal, python_large / python_small, python_large / large
    return [f"`{program.__name__}`", f"{1e3 * large:.1f}", *map(measuring.times, ratios)]


def report() -> str:
    header = ["Program", f"ms at {SIZES[1]:,}", "Growth", "In theory", "Python's growth", "Speed over Python"]
    return measuring.table(header, map(row, LINEAR + LOGARITHMIC))


if __name__ == "__main__":
    print(report())
