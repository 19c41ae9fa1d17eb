"""What each optional pass is worth: the workload that loses most without it.

python -m benchmarks.passes [PASS...]
"""

from __future__ import annotations

from benchmarks import measuring  # isort: skip

import sys
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from autocf import optimize
from benchmarks.race import WORKLOADS, staged

# These pay only where the executor runs the loop.
ON_THE_EXECUTOR = {"agreeing-outputs", "equal-counters", "invariants", "merged-branches", "switches", "unchanged-state"}


def slowdowns(work: Mapping[str, Any], names: set[str], jit_compile: bool | None) -> dict[str, float]:
    """For each of the passes that fires on the workload, the time without it over the time with it."""
    whole = staged("autocf", work, jit_compile=jit_compile)
    fired = names & whole.executable(*map(tf.constant, work["calls"][0])).report.fired.keys()
    if not fired:
        return {}
    functions = {"": whole, **{x: staged("autocf", work, jit_compile=jit_compile, passes=f"-{x}") for x in fired}}
    runners = {
        name: measuring.cycling(function, work["calls"][:1], tf.constant) for name, function in functions.items()
    }
    for run in runners.values():
        run()
    seconds = measuring.least_seconds(runners)
    return {name: seconds[name] / seconds[""] for name in fired}


def report(names: list[str] | None = None) -> str:
    required = optimize.DATABASE.select("-optimize").names()
    names = names or [x for x in dict.fromkeys(optimize.DATABASE.select(None).names()) if x not in required]
    names = [name for name in names if name not in optimize.TIDYING]
    worst: dict[str, tuple[float, str]] = {}
    for workload, work in WORKLOADS.items():
        for jit_compile, note in ((None, ""), (False, ", on the executor")):
            measured = set(names) if jit_compile is None else ON_THE_EXECUTOR.intersection(names)
            for name, ratio in slowdowns(work, measured, jit_compile).items():
                worst[name] = max(worst.get(name, (0, "")), (ratio, f"`{workload}`{note}"))
    rows = [[f"`{name}`", worst[name][1], measuring.times(worst[name][0])] for name in names if name in worst]
    return measuring.table(["Pass", "Workload", "Time without it"], rows)


if __name__ == "__main__":
    print(report(sys.argv[1:]))
