"""How the time up to the first answer grows with the program: converting, tracing, optimising and compiling.

python -m benchmarks.scaling
"""

from __future__ import annotations

from benchmarks import measuring  # isort: skip

import runpy
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import tensorflow as tf

import autocf

Shape = Callable[[int], list[str]]


def if_else_in_a_row(n: int) -> list[str]:
    return [line for i in range(n) for line in (f"if x > {i}:", "    x = x - 1", "else:", "    x = x + 2")]


def elif_chain(n: int) -> list[str]:
    return [line for i in range(n) for line in (f"{'elif' if i else 'if'} x < {i}:", f"    x = x + {i}")]


def early_returns(n: int) -> list[str]:
    return [line for i in range(n) for line in (f"if x < {i}:", f"    return x + {i}")]


def nested_loops(n: int) -> list[str]:
    loops = ["    " * depth + f"for i{depth} in tf.range(x % 2):" for depth in range(n)]
    return ["total = 0", *loops, "    " * n + "total += x", "x = x + total"]


SIZES = {if_else_in_a_row: (10, 100), elif_chain: (20, 200), early_returns: (20, 200), nested_loops: (3, 12)}


def seconds(shape: Shape, size: int) -> tuple[float, float]:
    """CPU seconds to trace, and then to make the first call."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"{shape.__name__}_{size}.py")
        path.write_text("\n    ".join(["import tensorflow as tf\ndef f(x):", *shape(size), "return x\n"]))
        function, x = runpy.run_path(str(path), run_name=path.stem)["f"], tf.constant(7)
        staged, start = autocf.function(function), time.process_time()
        staged.get_concrete_function(x)
        traced = time.process_time()
        answer = staged(x)
        spent = traced - start, time.process_time() - traced
    if answer != function(x):
        raise SystemExit(f"{shape.__name__}({size}) differs from eager")
    return spent


def report() -> str:
    rows = []
    for shape, sizes in SIZES.items():
        seconds(shape, 1)
        columns = zip(*(seconds(shape, size) for size in sizes), strict=True)
        cells = [f"{small:.2f} and {large:.2f}" for small, large in columns]
        rows.append([f"`{shape.__name__}`", f"{sizes[0]} and {sizes[1]}", *cells])
    return measuring.table(
        ["Shape", "Sizes", "Converting and tracing, s", "Optimising, compiling and running, s"], rows
    )


if __name__ == "__main__":
    print(report())
