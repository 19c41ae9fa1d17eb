"""What the benchmarks share. Import it before TensorFlow."""

from __future__ import annotations

import ctypes
import gc
import itertools
import math
import multiprocessing
import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("CUDA_VISIBLE_DEVICES", "")
# A first call must include compiling.
os.environ["AUTOCF_CACHE"] = ""
os.environ.setdefault("JAX_PLATFORMS", "cpu")

ROUNDS, SECONDS_PER_ROUND = 7, 0.03
# A call that takes longer than this is timed in two rounds only.
SLOW = 0.3


def cycling(function: Callable[..., Any], calls: Iterable[Sequence[Any]], place: Callable[[Any], Any]) -> Any:
    """Calls the function on each tuple of arguments in turn."""
    arguments = itertools.cycle([tuple(map(place, call)) for call in calls])
    return lambda: function(*next(arguments))


def least_seconds(runners: Mapping[str, Callable[[], Any]]) -> dict[str, float]:
    """For each runner, the mean time of a call in its best round. They take turns, so that noise meets all alike."""
    best = dict.fromkeys(runners, math.inf)
    for round_ in range(ROUNDS):
        for name, run in runners.items():
            if round_ < 2 or best[name] < SLOW:
                start, count = time.perf_counter(), 0
                while time.perf_counter() - start < SECONDS_PER_ROUND:
                    run()
                    count += 1
                best[name] = min(best[name], (time.perf_counter() - start) / count)
    return best


def resident_megabytes() -> float:
    gc.collect()
    # glibc keeps tens of megabytes of freed pages, which would hide a leak or pass for one.
    ctypes.CDLL("libc.so.6").malloc_trim(0)
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 1e6


def afresh(function: Callable[..., Any], *arguments: Any) -> Any:
    """In a new process, where nothing is cached."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Markdown, with numbers to the right."""
    rule = ["---", *["---:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def times(ratio: float) -> str:
    return f"{ratio:.{0 if ratio >= 10 else 1 if ratio >= 2 else 2}f}x"
