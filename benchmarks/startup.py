"""What comes before the steady state, beside AutoGraph: converting, tracing, the first call and memory.

    python -m benchmarks.startup

Each figure comes from a new process, after one other function has loaded the modules. Times are CPU seconds.
"""

from __future__ import annotations

from benchmarks import measuring  # isort: skip

import resource
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

import autocf
from benchmarks.race import staged
from benchmarks.workloads import WORKLOADS

REPEATS, LAYERS = 3, 50


def _warm_up(x):
    for i in tf.range(x):
        if x > i:
            x -= 1
    return x


def convert(tool: str, work: Mapping[str, Any]) -> None:
    if tool == "autocf":
        autocf.convert(work.get("adapted", work["eager"]))
    else:
        tf.autograph.to_graph(work.get("adapted", work["eager"]))


def trace(tool: str, work: Mapping[str, Any]) -> None:
    staged(tool, work).get_concrete_function(*map(tf.constant, work["calls"][0]))


def first_call(tool: str, work: Mapping[str, Any]) -> None:
    staged(tool, work)(*map(tf.constant, work["calls"][0]))


def over_workloads(step: Callable[[str, Mapping[str, Any]], None], tool: str) -> tuple[float, float]:
    """Seconds for all the workloads, and the peak megabytes of the process."""
    step(tool, {"eager": _warm_up, "calls": [(np.int32(3),)]})
    start = time.process_time()
    for work in WORKLOADS.values():
        step(tool, work)
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def deep_model(tool: str) -> tuple[float]:
    import keras

    wrap = autocf.convert if tool == "autocf" else tf.autograph.to_graph

    class Gated(keras.layers.Layer):
        def __init__(self):
            super().__init__()
            self.dense = keras.layers.Dense(16)
            self.dense.build([None, 16])

        def build(self, shape):
            """Keras would otherwise trace `call` to find the weights."""

        @wrap
        def call(self, x):
            y = self.dense(x)
            if tf.reduce_mean(y) > 0:
                y = tf.nn.relu(y)
            else:
                y = y + x
            return y

    class Stack(keras.Model):
        def __init__(self, depth):
            super().__init__()
            self.blocks = [Gated() for _ in range(depth)]

        def call(self, x):
            for block in self.blocks:
                x = block(x)
            return x

    for depth in (1, LAYERS):
        model, x = Stack(depth), tf.ones([4, 16])
        model(x)
        start = time.process_time()
        trace(tool, {"eager": lambda x, model=model: model(x), "calls": [(x,)]})
    return (time.process_time() - start,)


def least(tools: tuple[str, str], function: Callable[..., Any], *arguments: Any) -> Any:
    """For each figure that the function gives, the least of each tool."""
    return np.min([[measuring.afresh(function, *arguments, tool) for tool in tools] for _ in range(REPEATS)], 0).T


def report() -> str:
    plain, compiled = ("AutoGraph", "autocf"), ("AutoGraph + XLA", "autocf")
    calls, memory = least(compiled, over_workloads, first_call)
    count = len(WORKLOADS)
    figures = {
        f"Converting {count} workloads, ms": least(plain, over_workloads, convert)[0] * 1000,
        "Converting and tracing them, ms": least(plain, over_workloads, trace)[0] * 1000,
        "Their first calls (AutoGraph with XLA), ms": calls * 1000,
        "Peak memory of those calls, MB": memory,
        f"Tracing {LAYERS} Keras layers with a tensor branch in each, ms": least(plain, deep_model)[0] * 1000,
    }
    rows = [[name, f"{peer:,.0f}", f"{own:,.0f}", measuring.times(peer / own)] for name, (peer, own) in figures.items()]
    return measuring.table(["Measure", "AutoGraph", "autocf", "AutoGraph over autocf"], rows)


if __name__ == "__main__":
    print(report())
