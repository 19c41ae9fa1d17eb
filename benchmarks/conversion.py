"""How the time to convert a file grows with the number of functions in it. It needs no TensorFlow.

python -m benchmarks.conversion
"""

from __future__ import annotations

import textwrap
import time

import autocf
from benchmarks import measuring

SIZES = 150, 1_500, 15_000


def functions(count: int) -> str:
    return "".join(f"def f{n}(x):\n    if x > 0:\n        return x\n    return -x\n\n" for n in range(count))


def methods(count: int) -> str:
    return "class Many:\n" + textwrap.indent(functions(count), "    ")


def seconds(source: str) -> float:
    start = time.process_time()
    autocf.to_source(source)
    return time.process_time() - start


def report() -> str:
    seconds(functions(1))
    rows = []
    for shape in (functions, methods):
        spent = [seconds(shape(size)) for size in SIZES]
        rows.append([shape.__name__, *(f"{each:.2f}" for each in spent), measuring.times(spent[-1] / spent[-2])])
    return measuring.table(["CPU seconds", *(f"{size:,}" for size in SIZES), "Last step"], rows)


if __name__ == "__main__":
    print(report())
