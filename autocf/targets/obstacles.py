"""Finds, in one walk, all that keeps a program from compiling for a target."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import tensorflow as tf

from autocf.backends.xla.checks import without_messages
from autocf.backends.xla.compiling import prepared, settled
from autocf.errors import Location, Refusal
from autocf.program import Operation, Program, Region, operators
from autocf.program.aliasing import AliasSets, grows
from autocf.tf_private import compilers, execution

STRINGS = Refusal("strings", "turn text into integer ids before the call, and ids into text after it.")
PRINTS = Refusal("prints", "return the value, and print or log it outside the function.")
HOST_WORK = Refusal("host-work", "do this outside the function, and pass its result as an argument.")
UNBOUNDED_LIST = Refusal(
    "unbounded-list",
    "give the loop a constant bound, as in `for _ in range(100):` with a `break`, or `with autocf.hint(bound=100):`.",
)
DYNAMIC_SHAPE = Refusal(
    "dynamic-shape", "keep a fixed shape and mask what is unused, as in `tf.where(tf.range(SIZE) < n, x, 0)`."
)
OPEN_SIGNATURE = Refusal("open-signature", "pad the inputs to one size, or to a few, and pass a mask or a length.")
WIDE_FLOATS = Refusal("wide-floats", "use float32 and complex64.")

_PRINTING = ("PrintV2", "Print", "WriteScalarSummary", "WriteSummary", "WriteHistogramSummary", "WriteImageSummary")


class Obstacle(NamedTuple):
    """`blocks` is None where only the compiler can tell."""

    kind: Refusal
    cause: str
    location: Location | None
    blocks: bool | None


def obstacles(program: Program, target: str) -> list[Obstacle]:
    """At most one for each line, in the order of the lines."""
    body = settled(program.body)
    # The text of a failed check is made outside the compiled part.
    found = list(_in_region(without_messages(body), None, target))
    lean = prepared(body)
    found += [*_unbounded_lists(lean, AliasSets(lean), None, target), *_dynamic_shapes(lean, None)]
    if any(value.dtype == tf.string for value in body.outputs) and all(each.kind is not STRINGS for each in found):
        found.append(Obstacle(STRINGS, "the function returns a string, and XLA has no strings", None, True))
    first: dict[Location | None, Obstacle] = {}
    for each in sorted(found, key=lambda each: (each.blocks is False, each.blocks is None, each.kind is not PRINTS)):
        first.setdefault(each.location, each)
    return sorted(first.values(), key=lambda each: each.location or Location("", 0))


def _in_region(region: Region, around: Location | None, target: str) -> Iterator[Obstacle]:
    for operation in region.operations:
        location, kind = operation.location or around, operation.kind
        dtypes = {value.dtype for value in (*operation.inputs, *operation.outputs)}
        if operation.regions:
            inner = [each for part in operation.regions for each in _in_region(part, location, target)]
            yield from inner
            if tf.string in dtypes and not inner:
                yield Obstacle(STRINGS, "a string is chosen or carried here, and XLA has no strings", location, True)
        elif kind in _PRINTING:
            yield Obstacle(PRINTS, "compiled code cannot print or write summaries", location, True)
        elif kind in operators.CHECKS or kind in operators.CONTAINERS:
            continue
        elif tf.string in dtypes and "PyFunc" not in kind:
            yield Obstacle(STRINGS, "this line works on strings, and XLA has none", location, True)
        elif not _is_call(operation) and not compilers.has_xla_kernel(kind, operation.attributes):
            yield Obstacle(HOST_WORK, f"XLA has no {kind} for {_names(dtypes)}", location, True)
        elif target == "tpu" and tf.complex128 in dtypes:
            yield Obstacle(WIDE_FLOATS, "a TPU has no complex128", location, None)


def _is_call(operation: Operation) -> bool:
    return execution.op_def(operation.kind) is None or operation.kind.endswith("PartitionedCall")


def _names(dtypes: set[tf.DType]) -> str:
    return " and ".join(sorted(dtype.name for dtype in dtypes)) or "a device"


def _unbounded_lists(region: Region, alias_sets: AliasSets, loop: Location | None, target: str) -> Iterator[Obstacle]:
    for operation in region.operations:
        for part in operation.regions:
            around = operation.location if operation.kind == "While" else None
            yield from _unbounded_lists(part, alias_sets, around or loop, target)
        if operation.kind not in ("TensorListPushBack", "TensorListSetItem"):
            continue
        aliases, location = alias_sets[operation.outputs[0]], operation.location or loop
        if aliases.kind == "list" and aliases.slot().kind == "tensor" and aliases.slot().shape is None:
            yield Obstacle(DYNAMIC_SHAPE, "the items of this list have no one static shape", location, True)
        elif aliases.kind == "list" and aliases.capacity is None:
            is_own = grows(operation) or operation.kind == "TensorListSetItem"
            what = "this list" if is_own else "a list that this loop fills, for itself or for its gradient,"
            # Elsewhere a call that runs out of capacity is compiled again with more.
            blocks = target == "tpu"
            cost = "a TPU program needs its size" if blocks else "it is compiled again whenever it needs more capacity"
            yield Obstacle(UNBOUNDED_LIST, f"{what} has no constant bound, and {cost}", location, blocks)


def _dynamic_shapes(region: Region, around: Location | None) -> Iterator[Obstacle]:
    """Only where an unknown size arises, and not all that follows from it."""
    for operation in region.operations:
        location = operation.location or around
        inner = [each for part in operation.regions for each in _dynamic_shapes(part, location)]
        yield from inner
        gives, takes = (any(x.has_unknown_size for x in values) for values in (operation.outputs, operation.uses))
        if gives and not takes and not inner and operation.kind not in operators.CONTAINERS:
            causes = {"While": "a tensor changes its shape in this loop", "If": "the branches give different shapes"}
            cause = causes.get(operation.kind, "this line gives a size that is known only at run time")
            yield Obstacle(DYNAMIC_SHAPE, cause, location, None)
