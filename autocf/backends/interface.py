"""What every back end provides, and the cost model by which one is chosen."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import tensorflow as tf

from autocf.errors import Location
from autocf.program import Operation, Program, Region, Value
from autocf.program.counting import counted

# Takes a program's inputs as eager tensors, and gives its outputs.
Runner = Callable[[list[tf.Tensor]], Sequence[tf.Tensor]]

# The iterations that a loop is taken to run when its count is no constant.
_USUAL_TRIPS = 64
_USUAL_SIZE = 32
# Compiling must pay for itself within this many calls.
CALLS = 1000


@dataclass(frozen=True)
class Decision:
    """Where a loop, or a whole function that has none, runs."""

    what: str
    location: Location | None
    backend: str
    reason: str

    @property
    def compiled(self) -> bool:
        return self.backend != "executor"

    def __str__(self) -> str:
        place = f" at {self.location}" if self.location else ""
        return f"{self.what}{place}: {self.backend}, {self.reason}"


@dataclass(frozen=True)
class Backend:
    """One way to run a program.

    Attributes:
        obstacle: why it cannot take a region, or None if it can.
        cost: the nanoseconds that it is expected to spend on a region, with a call's share of compiling it. The
            arithmetic that all back ends must do is left out.
        compile: makes a program that it has claimed ready to run.
        decisions: says where the loops of such a program run.
    """

    name: str
    obstacle: Callable[[Region], str | None]
    cost: Callable[[Region], float]
    compile: Callable[[Program], Runner]
    decisions: Callable[[Program], Iterator[Decision]]


class Rerun(Exception):
    """A runner has no answer and has changed nothing, so the traced graph must run in its place.

    Attributes:
        error: what TensorFlow raised. If the traced graph does not raise too, the fault was the runner's.
    """

    def __init__(self, error: tf.errors.OpError | None = None) -> None:
        self.error = error


def total_cost(region: Region, price: Callable[[Operation], float]) -> float:
    """The price of each operation times how often it runs. The sides of a branch are taken to be equally likely."""
    total = 0.0
    for operation in region.operations:
        inside = sum(total_cost(inner, price) for inner in operation.regions)
        if operation.kind == "While":
            count = counted(operation)
            trips = count.trips if count else None
            inside *= _USUAL_TRIPS if trips is None else trips if count and count.exact else min(trips, _USUAL_TRIPS)
        elif operation.regions:
            inside /= len(operation.regions)
        total += price(operation) + inside
    return total


def usual_sizes(value: Value) -> list[int]:
    """With a guess for each size that only the run knows."""
    return [_USUAL_SIZE if size is None else size for size in value.shape or ()]


def accelerator() -> str | None:
    """The type of a device other than the CPU on which TensorFlow may place operations."""
    return min({device.device_type for device in tf.config.list_logical_devices()} - {"CPU", "XLA_CPU"}, default=None)


def outermost_loops(region: Region) -> Iterator[Operation]:
    for operation in region.operations:
        inner = (loop for part in operation.regions for loop in outermost_loops(part))
        yield from [operation] if operation.kind == "While" else inner
