"""Time and memory under load, as ratios from one run: python benchmarks/load.py"""

import linecache
import subprocess
import sys
import time
import types
from collections.abc import Callable
from typing import Any

import measuring  # isort: skip
import tensorflow as tf

import autocf


def cost(job: Callable[[], Any]) -> tuple[float, float]:
    """Seconds, and the megabytes that stay."""
    before, start = measuring.resident_megabytes(), time.perf_counter()
    kept = job()
    seconds, megabytes = time.perf_counter() - start, measuring.resident_megabytes() - before
    del kept
    return seconds, megabytes


def clipped_sum(xs: tf.Tensor) -> tf.Tensor:
    total = 0.0
    for x in xs:
        if x > 1:
            total += 1
        else:
            total += x
    return total


def collected(n: tf.Tensor) -> tf.Tensor:
    items = []
    while len(items) < n:
        items.append(n * len(items))
    return tf.stack(items)


def counted(n: tf.Tensor) -> tf.Tensor:
    total = n
    for i in tf.range(n):
        if i % 3 == 0:
            total = total * 5 % 1009
    return total


def program_of(size: int) -> Any:
    """Branches, early returns and loops, by turns."""
    parts = ["if x > {0}:\n        x = x - 1", "if x == -{0}:\n        return x", "while x > {0} * 9:\n        x //= 2"]
    text = "def program(x):\n" + "".join(f"    {parts[n % 3].format(n)}\n" for n in range(size)) + "    return x\n"
    module = types.ModuleType(f"sized_{size}")
    linecache.cache[module.__name__] = len(text), None, text.splitlines(keepends=True), module.__name__
    exec(compile(text, module.__name__, "exec"), vars(module))
    return module.program


def first_call(size: int) -> Any:
    staged = autocf.function(program_of(size))
    return staged, staged(tf.constant(77))


def calls() -> None:
    staged, xs = autocf.function(clipped_sum), tf.range(8.0)
    cost(lambda: all(staged(xs) is not None for _ in range(1000)))
    print(f"100,000 calls: {cost(lambda: all(staged(xs) is not None for _ in range(100_000)))[1]:+.1f} MB")


def dropped(name: str) -> None:
    decorate, xs = {"autocf": autocf.function, "tf": tf.function}[name], tf.range(8.0)
    _, first, second = (
        cost(lambda count=count: all(decorate(clipped_sum)(xs) is not None for _ in range(count)))[1]
        for count in (50, 1000, 1000)
    )
    print(f"1,000 functions made, called and dropped under {name}.function: {first:+.1f} MB, then {second:+.1f} MB")


def growth() -> None:
    first_call(6)
    small, large = (cost(lambda size=size: first_call(size)) for size in (30, 300))
    print(f"30 to 300 statements: {large[0] / small[0]:.1f}x the time, {large[1] / small[1]:.1f}x the memory")
    for what, function, size in (("list items", collected, 10_000), ("trips", counted, 1_000_000)):
        staged, times = autocf.function(function), []
        for n in map(tf.constant, (size, 10 * size)):
            costs = [cost(lambda n=n, staged=staged: staged(n)) for _ in range(4)]
            times.append(min(seconds for seconds, _ in costs))
        print(f"{size:,} to {10 * size:,} {what}: {times[1] / times[0]:.1f}x the time, {costs[-1][1]:+.1f} MB a call")


def refusals() -> None:
    def endless(x: Any) -> Any:
        return x if x < 0 else endless(x - 1) + 1

    def unsettled(x: Any) -> Any:
        state = ()
        while x > 0:
            state, x = (state, x), x - 1
        return len(state)

    usual = min(cost(lambda: autocf.function(clipped_sum).get_concrete_function(tf.range(8.0)))[0] for _ in range(3))
    for function in (endless, unsettled):
        start = time.perf_counter()
        try:
            autocf.function(function)(tf.constant(3))
        except autocf.AutocfError as error:
            print(f"refusing [{error.name}]: {(time.perf_counter() - start) / usual:.0f}x the trace of a small loop")


MEASUREMENTS = {"calls": calls, "dropped": dropped, "growth": growth, "refusals": refusals}

if __name__ == "__main__" and sys.argv[1:]:
    MEASUREMENTS[sys.argv[1]](*sys.argv[2:])
elif __name__ == "__main__":
    # A process each, so that none reuses the memory that another freed.
    for arguments in ("calls", "dropped autocf", "dropped tf", "growth", "refusals"):
        subprocess.run([sys.executable, __file__, *arguments.split()], check=True, stderr=subprocess.DEVNULL)
