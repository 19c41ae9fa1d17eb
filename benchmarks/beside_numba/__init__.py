"""Run time and first call beside twins written by hand for Numba.

    python -m benchmarks.beside_numba [NAME...]

autocf gets eager TensorFlow code and no options. Each row has a process of its own, with no cache on disk.
"""

from __future__ import annotations

from benchmarks import measuring  # isort: skip

import statistics
import time

import numpy as np
import tensorflow as tf

import autocf
from benchmarks.beside_numba import first, second, third

GROUPS = {"built on": first.WORKLOADS, "written later": second.WORKLOADS, "same source": third.WORKLOADS}
WORKLOADS = first.WORKLOADS | second.WORKLOADS | third.WORKLOADS


def measure(name: str) -> list[float] | None:
    """The seconds of a call for Numba and for autocf, then of their first calls. None if autocf refuses."""
    work = WORKLOADS[name]
    staged, tensors = autocf.function(work["eager"]), [tf.constant(x) for x in work["call"]]
    runners = {"Numba": lambda: work["twin"](*work["call"]), "autocf": lambda: staged(*tensors)}
    answers, firsts = [], []
    for run in runners.values():
        start = time.perf_counter()
        try:
            answers.append(np.asarray(run()))
        except autocf.AutocfError:
            return None
        firsts.append(time.perf_counter() - start)
    tolerance = work.get("tolerance", 2e-3 if answers[0].dtype.kind == "f" else 0)
    np.testing.assert_allclose(answers[1], answers[0], rtol=0, atol=tolerance * np.abs(answers[0]).max(), err_msg=name)
    return [*measuring.least_seconds(runners).values(), *firsts]


def report(names: list[str] | None = None) -> str:
    lines = []
    for group, workloads in GROUPS.items():
        ratios = []
        for name in (name for name in workloads if not names or name in names):
            if (row := measuring.afresh(measure, name)) is None:
                lines.append([f"`{name}`", "", "refused", "", "", ""])
                continue
            ratios.append(row[1] / row[0])
            spent = (f"{seconds * 1e6:,.0f}" for seconds in row[:2])
            lines.append([f"`{name}`", *spent, measuring.times(ratios[-1]), *(f"{x:.1f}" for x in row[2:])])
        if ratios:
            mean = measuring.times(statistics.geometric_mean(ratios))
            lines.append([f"**Geometric mean, {group}**", "", "", f"**{mean}**", "", ""])
    header = "Microseconds a call", "Numba", "autocf", "autocf over Numba", "First call of Numba, s", "Of autocf, s"
    return measuring.table(header, lines)
