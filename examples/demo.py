"""Stages an algorithm as it was written for eager TensorFlow, and races it against AutoGraph."""

import inspect
import timeit
from collections.abc import Callable

import autocf
from autocf.inspection.quiet import start_tensorflow

start_tensorflow()  # Without the lines that it logs as it starts.

import tensorflow as tf  # noqa: E402


def longest_collatz_chain(limit: tf.Tensor) -> tuple[tf.Tensor, int]:
    best, most = limit, 0
    for start in tf.range(1, limit):
        n, steps = start, 0
        while n != 1:
            if n % 2 == 0:
                n //= 2
            else:
                n = 3 * n + 1
            steps += 1
        if steps > most:
            best, most = start, steps
    return best, most


def report(name: str, function: Callable[[tf.Tensor], tuple[tf.Tensor, int]], limit: tf.Tensor) -> float:
    """The first call traces, and is not timed."""
    best, steps = function(limit)
    seconds = min(timeit.repeat(lambda: function(limit), number=1, repeat=3))
    print(f"{name:<10} {int(best)} takes {int(steps)} steps {seconds * 1e3:10.2f} ms")
    return seconds


def main() -> None:
    print(f"# As written\n\n{inspect.getsource(longest_collatz_chain)}")
    print(f"# Converted\n\n{autocf.to_source(longest_collatz_chain)}")
    limit = tf.constant(200)
    print(f"# The longest chain that starts below {int(limit)}\n")
    report("eager", longest_collatz_chain, limit)
    theirs = report("AutoGraph", tf.function(longest_collatz_chain), limit)
    ours = report("autocf", autocf.function(longest_collatz_chain), limit)
    print(f"\nautocf is {theirs / ours:.0f}x as fast as AutoGraph here.")


if __name__ == "__main__":
    main()
