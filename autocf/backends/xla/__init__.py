"""Compiles regions with XLA, and leaves the rest of the program to the executor.

XLA has fixed shapes, drops every check and rewrites arithmetic. Most of this folder is the legalisation that makes it
answer as TensorFlow's kernels do; `compiling.py` has the order of its steps.
"""

from __future__ import annotations

from autocf.backends.interface import Backend
from autocf.backends.xla import costs, launching, planning, selects
from autocf.optimize import everywhere
from autocf.optimize.folding import Answer
from autocf.passes import Sweep
from autocf.program import Builder, Operation, Program, prune, rewrite
from autocf.program.rewriting import Rule


def _inside_xla(program: Program, rule: Rule) -> Program:
    def swept(builder: Builder, operation: Operation) -> Answer:
        if operation.kind != "Compiled" or (region := rewrite(operation.regions[0], rule)) is operation.regions[0]:
            return None
        return builder.add(operation.but(regions=[prune(region)]))

    return everywhere(program, swept) if program.backend == "xla" else program


KERNELS = Sweep("kernels", _inside_xla)
KERNELS.register("selects", selects.selects)

BACKEND = Backend("xla", planning.obstacle, costs.cost, launching.runner, planning.decisions)
