"""The effects of operations, and the walk that looks inside regions: is anything random, stateful, able to fail?"""

from __future__ import annotations

import enum
import functools
from collections.abc import Iterator
from operator import or_

import numpy as np

from autocf.program import operators
from autocf.program.ir import Operation, Region, Value
from autocf.tf_private import execution

_HARMLESS = {"EmptyTensorList", "OptionalFromValue", "OptionalNone", "TensorListElementShape", "TensorListLength"}
_HARMLESS |= {"Identity", "Rank", "Shape", "ShapeN", "Size"}


class Trait(enum.IntFlag):
    RANDOM = enum.auto()
    READS = enum.auto()  # a variable
    WRITES = enum.auto()  # a variable, an iterator, the screen: anything outside the program
    CHECKS = enum.auto()  # runs for the sake of its error
    FALLIBLE = enum.auto()
    LOOPS = enum.auto()  # so it may never end
    FOREIGN = enum.auto()  # none of the tables in `operators` lists it


NONE = Trait(0)
STATEFUL = Trait.RANDOM | Trait.READS | Trait.WRITES
# Must run even if nothing reads its outputs.
EFFECT = Trait.WRITES | Trait.CHECKS
# Must not run on inputs where the program would not have run it.
UNSAFE = STATEFUL | Trait.CHECKS | Trait.FALLIBLE | Trait.LOOPS


def traits(subject: Operation | Region) -> Trait:
    """All that holds of any operation in the subject, at any depth."""
    notes = vars(subject)
    if "traits" not in notes:
        if isinstance(subject, Region):
            notes["traits"] = functools.reduce(or_, map(traits, subject.operations), NONE)
        else:
            notes["traits"] = functools.reduce(or_, map(traits, subject.regions), own_traits(subject))
    found: Trait = notes["traits"]
    return found


def find(subject: Operation | Region, wanted: Trait) -> Iterator[Operation]:
    """The operations that give the subject any of these traits."""
    region = subject if isinstance(subject, Region) else Region((), (subject,), ())
    return (operation for operation in region.walk() if own_traits(operation) & wanted)


def own_traits(operation: Operation) -> Trait:
    found = NONE if operation.regions or operation.kind in operators.LISTED else Trait.FOREIGN
    if operation.original:
        return traits(operation.original)
    if operation.regions:
        return found | Trait.LOOPS if operation.kind == "While" else found
    found |= _state(operation.kind)
    if operation.pinned:
        found |= Trait.CHECKS
    return found | Trait.FALLIBLE if _may_fail(operation) else found


@functools.cache
def _state(kind: str) -> Trait:
    if kind in operators.CHECKS:
        return Trait.CHECKS
    if kind in operators.VARIABLE_READS:
        return Trait.READS
    random = Trait.RANDOM if any(word in kind for word in operators.RANDOM_WORDS) else NONE
    return random | Trait.WRITES if execution.op_def(kind).is_stateful and kind not in operators.DRAWS else random


def _may_fail(operation: Operation) -> bool:
    kind, inputs = operation.kind, operation.inputs
    if kind in _HARMLESS or kind == "ReadVariableOp":
        return False
    if kind not in operators.STRUCTURAL or any(inputs[i].constant is None for i in operators.STRUCTURAL[kind]):
        return not (kind in ("GatherV2", "StridedSlice") and stays_in_range(operation))
    if kind in operators.DIVISIONS and inputs[1].dtype.is_integer and not _always(inputs[1], np.not_equal):
        return True
    if kind == "Pow" and inputs[1].dtype.is_integer and not _always(inputs[1], np.greater_equal):
        return True
    if kind in ("ArgMax", "ArgMin") and not inputs[0].size:
        return True
    if kind in operators.ELEMENTWISE and sum(value.shape != () for value in inputs) <= 1:
        return False
    return not all(value.is_static for value in inputs)


def _always(value: Value, relation: np.ufunc) -> bool:
    return value.constant is not None and bool(relation(value.constant, 0).all())


def stays_in_range(lookup: Operation) -> bool:
    """Whether a `GatherV2` or `StridedSlice` is known not to fail. A pass that proves it says so by an attribute."""
    if "_in_range" in lookup.attributes:
        return True
    source, *others = lookup.inputs
    if not source.is_static or any(value.constant is None for value in others):
        return False
    if lookup.kind == "StridedSlice":
        # TensorFlow's shape function has checked the indices.
        return lookup.outputs[0].is_static
    indices, axis = (value.array for value in others)
    return bool(((indices >= 0) & (indices < source.dimensions[axis])).all())
