"""Run time beside AutoGraph, AutoGraph with XLA and hand-written JAX, in one process.

    python -m benchmarks.race [NAME...]

autocf gets each workload as eager code and no options. A runner that fails, or differs from eager, is not timed.
"""

from __future__ import annotations

from benchmarks import measuring  # isort: skip

import importlib.util
import statistics
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

import autocf
from benchmarks import algorithms, workloads

COLUMNS = "AutoGraph", "AutoGraph + XLA", "JAX", "autocf"
WORKLOADS = {**workloads.WORKLOADS, **algorithms.WORKLOADS}


@dataclass
class Row:
    """Attributes: `excuses` says why a runner has no time."""

    seconds: dict[str, float]
    excuses: dict[str, str]

    @property
    def over_default(self) -> float:
        return self.seconds["AutoGraph"] / self.seconds["autocf"]

    @property
    def over_best(self) -> float:
        return min(self.seconds[name] for name in COLUMNS[:2] if name in self.seconds) / self.seconds["autocf"]


def staged(tool: str, work: Mapping[str, Any], **options: Any) -> Any:
    if tool == "autocf":
        return autocf.function(work["eager"], work.get("signature"), **options)
    return tf.function(work.get("adapted", work["eager"]), work.get("signature"), jit_compile="XLA" in tool or None)


def runners(work: Mapping[str, Any]) -> dict[str, Callable[[], Any]]:
    found = {x: measuring.cycling(staged(x, work), work["calls"], tf.constant) for x in COLUMNS if x != "JAX"}
    if "jax" in work and importlib.util.find_spec("jax"):
        import jax

        jitted = jax.jit(work["jax"](jax, jax.numpy, jax.lax))
        found["JAX"] = measuring.cycling(lambda *xs: jitted(*xs).block_until_ready(), work["calls"], jax.numpy.asarray)
    return found


def measure(work: Mapping[str, Any]) -> Row:
    want = np.asarray(work["eager"](*map(tf.constant, work["calls"][0])))
    live, excuses = {}, {}
    for name, run in runners(work).items():
        try:
            got = np.asarray(run())
        except tf.errors.OpError:
            excuses[name] = "fails"
            continue
        if got.shape == want.shape and np.allclose(got, want, rtol=2e-3, atol=2e-3 * np.abs(want).max()):
            live[name] = run
        else:
            excuses[name] = "wrong"
    if "autocf" in excuses:
        raise SystemExit(f"autocf on {work['eager'].__name__}: {excuses['autocf']}")
    return Row(measuring.least_seconds(live), excuses)


def race(names: list[str] | None = None) -> dict[str, Row]:
    return {name: measure(WORKLOADS[name]) for name in names or WORKLOADS}


def report(rows: Mapping[str, Row]) -> str:
    def cells(row: Row) -> list[str]:
        spent = [f"{row.seconds[x] * 1e6:,.0f}" if x in row.seconds else row.excuses.get(x, "") for x in COLUMNS]
        return [*spent, measuring.times(row.over_default), measuring.times(row.over_best)]

    means = [statistics.geometric_mean(getattr(row, x) for row in rows.values()) for x in ("over_default", "over_best")]
    lines = [[f"`{name}`", *cells(row)] for name, row in rows.items()]
    lines.append(["**Geometric mean**", *[""] * len(COLUMNS), *(f"**{measuring.times(mean)}**" for mean in means)])
    text = measuring.table(["Microseconds a call", *COLUMNS, "Over AutoGraph", "Over its better setting"], lines)
    lags = [x.seconds["autocf"] / x.seconds["JAX"] for x in rows.values() if x.seconds.get("JAX", 0) > 1e-3]
    if lags:
        text += f"\n\nWhere JAX takes over 1 ms, autocf takes at most {measuring.times(max(lags))} its time."
    return text


if __name__ == "__main__":
    print(report(race(sys.argv[1:])))
