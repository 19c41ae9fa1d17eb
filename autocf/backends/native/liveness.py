"""Decides whether an update may take over the memory of the value that it replaces.

Staging often leaves an old list in sight after its update: as what a path that raises passes on, say, for nothing to
read. Plain liveness would then copy the list in each iteration. So this follows the paths that can really come next,
with what the branches taken say of the predicates, and looks for an operation that reads the old value.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from autocf.optimize.branches import is_plain_if
from autocf.program import Operation, Region, Value

# The most operations that one question looks at. After that the value counts as live.
_BUDGET = 3000

Facts = dict[Value, int]


@dataclass(frozen=True)
class Point:
    """Just before an operation of a region. `outer` is the point of the operation that holds the region."""

    region: Region
    position: int
    outer: Point | None

    @property
    def operation(self) -> Operation:
        return self.region.operations[self.position]

    def next(self) -> Point:
        return Point(self.region, self.position + 1, self.outer)


class Liveness:
    """`is_passed_as_is` says whether a value keeps its layout, and so is not read, when it becomes another.

    Attributes:
        unread_writes: writes that may meet a list whose memory was taken over, on a path that never reads their result.
    """

    def __init__(self, body: Region, is_passed_as_is: Callable[[Value, Value], bool]) -> None:
        self._producers = {value: operation for operation in body.walk() for value in operation.outputs}
        self._is_passed_as_is = is_passed_as_is
        self.unread_writes: set[Operation] = set()
        self._writes: list[Operation] = []
        self._steps = 0

    def is_dead_after(self, value: Value, point: Point) -> bool:
        """Whether nothing reads it after the operation at the point, or at the end of a region after its results."""
        facts: Facts = {}
        inner = point
        while value not in inner.region.producers and value not in inner.region.inputs:
            if inner.outer is None or inner.outer.operation.kind == "While":
                return False
            if is_plain_if(branch := inner.outer.operation):
                self._assume(facts, branch.inputs[0], inner.region is branch.regions[0])
            inner = inner.outer
        if inner.outer and inner.outer.operation.kind == "While" and inner.region is inner.outer.operation.regions[0]:
            return value not in inner.region.inputs and point.position == len(point.region.operations)
        self._steps, self._writes = _BUDGET, []
        if point.position < len(point.region.operations):
            is_read = self._is_read(point.next(), {value}, facts)
        else:
            is_read = self._is_read_outside(point, {value}, set(), facts)
        if not is_read:
            self.unread_writes.update(self._writes)
        return not is_read

    def _is_read(self, start: Point, names: set[Value], facts: Facts) -> bool:
        """`names` holds the value, and the results of branches and loops that have passed it on."""
        region = start.region
        for position in range(start.position, len(region.operations)):
            operation = region.operations[position]
            self._steps -= 1
            if self._steps < 0:
                return True
            is_used, point = not names.isdisjoint(operation.uses), Point(region, position, start.outer)
            if is_plain_if(operation):
                if (taken := self._truth(facts, operation.inputs[0])) is not None or is_used:
                    sides = (True, False) if taken is None else (bool(taken),)
                    return any(self._is_read_in(point, side, names, dict(facts)) for side in sides)
            elif operation.kind == "While" and self._stops(operation, operation.inputs, facts):
                if not names.isdisjoint(operation.regions[0].captures):
                    return True
                return self._is_read_as(point, operation.inputs, names, names, facts)
            elif is_used:
                if operation.kind != "TensorListSetItem" or operation.inputs[2] in names:
                    return True
                self._writes.append(operation)
                names = names | {operation.outputs[0]}
            elif operation.kind == "Assert" and self._truth(facts, operation.inputs[0]) == 0:
                return False
        return self._is_read_outside(start, names, names, facts)

    def _is_read_in(self, point: Point, side: bool, names: set[Value], facts: Facts) -> bool:
        self._assume(facts, point.operation.inputs[0], side)
        return self._is_read(Point(point.operation.regions[not side], 0, point), names, facts)

    def _is_read_outside(self, point: Point, names: set[Value], passed: set[Value], facts: Facts) -> bool:
        """From the end of the point's region, which passes on those of its results that are in `passed`."""
        region = point.region
        if point.outer is None:
            return not passed.isdisjoint(region.outputs)
        if (holder := point.outer.operation).kind == "While" and not self._stops(holder, region.outputs, facts):
            return not passed.isdisjoint(region.outputs)
        outer_names = {name for name in names if name not in region.producers and name not in region.inputs}
        return self._is_read_as(point.outer, region.outputs, outer_names, passed, facts)

    def _is_read_as(
        self, point: Point, results: Sequence[Value], names: set[Value], passed: set[Value], facts: Facts
    ) -> bool:
        """From after the operation at the point, whose outputs are these results."""
        names, facts = set(names), dict(facts)
        for result, output in zip(results, point.operation.outputs, strict=True):
            if result in passed:
                if not self._is_passed_as_is(result, output):
                    return True
                names.add(output)
            if (known := self._truth(facts, result)) is not None:
                facts[output] = known
        return bool(names) and self._is_read(point.next(), names, facts)

    def _stops(self, loop: Operation, state: Sequence[Value], facts: Facts) -> bool:
        """Whether the loop's test fails on this state, and reads nothing but scalars."""
        test = loop.regions[0]
        if any(x.shape != () or not x.dtype.is_numpy_compatible for step in test.operations for x in step.uses):
            return False
        known = {
            name: fact
            for name, x in zip(test.inputs, state, strict=True)
            if (fact := self._truth(facts, x)) is not None
        }
        return self._truth(facts | known, test.outputs[0]) == 0

    def _truth(self, facts: Facts, value: Value, depth: int = 12) -> int | None:
        """The value of a predicate or an integer tag, if it follows from the facts."""
        if value in facts:
            return facts[value]
        if value.shape != () or not (value.dtype.is_bool or value.dtype.is_integer):
            return None
        if value.constant is not None:
            return int(value.constant)
        step = self._producers.get(value)
        if not step or not depth or step.kind not in ("LogicalNot", "LogicalAnd", "LogicalOr", "Equal", "NotEqual"):
            return None
        known = [self._truth(facts, operand, depth - 1) for operand in step.inputs]
        if step.kind in ("LogicalAnd", "LogicalOr") and (decisive := int(step.kind == "LogicalOr")) in known:
            return decisive
        if None in known:
            return None
        if step.kind in ("Equal", "NotEqual"):
            return (known[0] == known[1]) == (step.kind == "Equal")
        return not known[0] if step.kind == "LogicalNot" else known[0]

    def _assume(self, facts: Facts, predicate: Value, holds: bool) -> None:
        if predicate in facts:
            return
        facts[predicate] = holds
        if not (step := self._producers.get(predicate)):
            return
        if step.kind == "LogicalNot":
            self._assume(facts, step.inputs[0], not holds)
        elif step.kind in ("LogicalAnd", "LogicalOr"):
            fixes_both = holds == (step.kind == "LogicalAnd")
            for one, other in (step.inputs, step.inputs[::-1]):
                if fixes_both or self._truth(facts, other) == (not holds):
                    self._assume(facts, one, holds)
