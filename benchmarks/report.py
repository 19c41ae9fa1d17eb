"""Measures all that docs/speed.md shows, and rewrites its tables and its plot.

    python -m benchmarks.report [numba] [race] [settings] [keras] [data] [startup] [scaling] [passes]

Run it on an idle machine. With no arguments it measures everything.
"""

from __future__ import annotations

from benchmarks import measuring  # isort: skip

import os
import platform
import re
import subprocess
import sys
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path

import matplotlib
import tensorflow as tf
from matplotlib.figure import Figure

from benchmarks import beside_numba, keras_step, passes, race, run_time_data, scaling, startup

DOCS = Path(__file__).parents[1] / "docs"
STYLES = {"AutoGraph + XLA": ("#d55e00", "s"), "JAX": ("#009e73", "^"), "autocf": ("#0072b2", "o")}


def plot(rows: Mapping[str, race.Row], path: Path) -> None:
    ordered = dict(sorted(rows.items(), key=lambda item: item[1].over_default))
    figure = Figure(figsize=(7.5, 0.28 * len(rows) + 1.2), layout="constrained")
    axes = figure.subplots()
    axes.axvline(1, color="#555555", linewidth=1)
    for name, (colour, marker) in STYLES.items():
        timed = {y: row.seconds for y, row in enumerate(ordered.values()) if name in row.seconds}
        ratios = [seconds["AutoGraph"] / seconds[name] for seconds in timed.values()]
        axes.scatter(ratios, list(timed), color=colour, marker=marker, label=name, zorder=2)
    axes.set(xscale="log", xlabel="Speed-up over AutoGraph with its defaults", ylim=(-0.7, len(rows) - 0.3))
    axes.set_yticks(range(len(rows)), list(ordered))
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.grid(color="#e5e5e5")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(STYLES), frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "autocf"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    software = f"Python {platform.python_version()}, TensorFlow {tf.__version__} and JAX {metadata.version('jax')}"
    return f"Measured on {os.cpu_count()} cores ({model[1] if model else platform.machine()}), with {software}."


def race_with_plot() -> str:
    rows = race.race()
    plot(rows, DOCS / "images" / "speed.svg")
    return f"{race.report(rows)}\n\n{machine()}"


def settings_report() -> str:
    """It sets up its devices as it is imported, so it gets a process of its own."""
    command = [sys.executable, "-m", "benchmarks.settings"]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def replace_section(page: Path, name: str, text: str) -> None:
    before, start, rest = page.read_text().partition(f"<!-- measured: {name} -->")
    _, end, after = rest.partition("<!-- end -->")
    if not end:
        raise SystemExit(f"{page} has no place for {name}")
    page.write_text(f"{before}{start}\n\n{text}\n\n{end}{after}")


SECTIONS = {
    "numba": lambda: f"{beside_numba.report()}\n\n{machine()}",
    "race": race_with_plot,
    "settings": settings_report,
    "keras": keras_step.report,
    "data": run_time_data.report,
    "startup": startup.report,
    "scaling": scaling.report,
    "passes": passes.report,
}

if __name__ == "__main__":
    for section in sys.argv[1:] or SECTIONS:
        if section not in SECTIONS:
            raise SystemExit(__doc__)
        # Some benchmarks make their own processes.
        measured = (
            SECTIONS[section]() if section in ("numba", "keras", "startup") else measuring.afresh(SECTIONS[section])
        )
        replace_section(DOCS / "speed.md", section, measured)
        print(measured, end="\n\n", flush=True)
