"""Runs a program on TensorFlow's executor. It takes everything, and pays for each operation."""

from __future__ import annotations

from collections.abc import Iterator

from autocf.backends.graph.running import GraphRunner
from autocf.backends.interface import Backend, Decision, total_cost
from autocf.program import Operation, Program, Region

# In nanoseconds: scheduling one operation, and passing one value into a branch or round a loop.
_OPERATION, _SWITCH = 1500, 700


def cost(region: Region) -> float:
    return total_cost(region, _price)


def _price(operation: Operation) -> float:
    return _OPERATION + _SWITCH * len(operation.uses) * bool(operation.regions)


def _decisions(program: Program) -> Iterator[Decision]:
    return (on_executor(program, loop) for loop in program.body.walk() if loop.kind == "While")


def on_executor(program: Program, loop: Operation) -> Decision:
    """The decision for a loop that no compiler took."""
    reasons = [loop["_why"].decode()] if "_why" in loop.attributes else []
    reasons += ["automatic compilation is off"] if program.jit_compile is False else program.reasons.values()
    reason = "; ".join(filter(None, reasons)) or "the passes that choose a compiler did not run"
    return Decision("loop", loop.location, "executor", reason)


BACKEND = Backend("graph", lambda region: None, cost, lambda program: GraphRunner(program, program.body), _decisions)
