#!/usr/bin/env python3
# A licence header stays on top.
"""Loops and their exits."""

from __future__ import annotations

LIMIT = 0xFF  # Left as it is written.


def collatz(n: int) -> int:
    """The number of steps to reach 1."""
    steps = 0
    while n != 1:
        # Halve or triple.
        if n % 2 == 0:
            n = n // 2
        else:
            n = 3 * n + 1
        steps += 1  # One more.

    return steps


def first_above(rows, größe=LIMIT):
    for index, row in enumerate(rows):
        if row is None:
            continue
        if row[index] > größe:
            break
    else:
        return -1
    return index


def scaled(x):
    return x * 1e-3
