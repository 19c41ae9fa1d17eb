"""Chooses between native code and the other back ends, from the program alone and never from timing."""

from __future__ import annotations

from dataclasses import replace

from autocf.backends import graph, native, xla
from autocf.backends.native.placement import unplaced
from autocf.backends.native.simplifying import simplified
from autocf.program import Program, Region

# In nanoseconds: entering TensorFlow's executor, which native code does not.
_EXECUTOR_CALL = 30_000


def native_code(program: Program) -> Program:
    """Gives the whole program to the native back end, if it can take it and is expected to be the fastest."""
    if program.jit_compile is not None:
        return program
    here = unplaced(program)
    why = native.unavailable() or native.BACKEND.obstacle(here.body)
    if not why and not (why := _faster(body := simplified(here.body), "xla" not in program.reasons)):
        return replace(here.with_body(body), backend="native")
    return replace(program, reasons={**program.reasons, "native": f"no native code, as {why}"})


def _faster(body: Region, has_xla: bool) -> str | None:
    cost = native.BACKEND.cost(body) - _EXECUTOR_CALL
    if graph.BACKEND.cost(body) < cost:
        return "compiling, and calling kernels one by one, would cost more than the executor"
    # XLA wins where it compiles what native code calls kernels for, as in a loop that updates variables.
    if has_xla and native.calls_kernels_in_loops(body) and xla.BACKEND.cost(body) < cost:
        return None if xla.BACKEND.obstacle(body) else "XLA compiles what it would call kernels for"
    return None
