"""Recognises counters and counted loops."""

from __future__ import annotations

import collections
from collections.abc import Iterator
from dataclasses import dataclass, replace

from autocf.program.building import Builder
from autocf.program.ir import Operation, Region, Value


@dataclass(frozen=True)
class Counted:
    """A loop whose state at `position` counts by one from `start`, and that ends when it reaches `limit`.

    Attributes:
        exact: nothing else ends the loop.
    """

    position: int
    index: Value
    start: int
    limit: Value
    exact: bool

    @property
    def trips(self) -> int | None:
        """The most iterations that it can run, if the limit is a constant."""
        return None if self.limit.constant is None else max(int(self.limit.constant) - self.start, 0)


def counters(loop: Operation) -> dict[int, tuple[int, int]]:
    """The start and the step of each integer of the state that has constant ones, by position."""
    body, found = loop.regions[1], {}
    for position, (first, state, result) in enumerate(zip(loop.inputs, body.inputs, body.outputs, strict=True)):
        step = body.producers.get(result)
        if first.constant is None or first.shape != () or not first.dtype.is_integer or not step:
            continue
        if step.kind in ("AddV2", "Add") and state in step.inputs:
            amount = step.inputs[step.inputs[0] is state]
            if amount.constant is not None and amount.shape == ():
                found[position] = int(first.constant), int(amount.constant)
    return found


def counted(loop: Operation) -> Counted | None:
    """With several limits, the tightest constant one."""
    test, body = loop.regions
    conditions, known, found = list(_conjuncts(test, test.outputs[0])), counters(loop), []
    for condition in conditions:
        compare = test.producers.get(condition)
        if not compare or compare.kind not in ("Less", "Greater"):
            continue
        index, limit = compare.inputs if compare.kind == "Less" else compare.inputs[::-1]
        if index in test.inputs and limit.shape == () and limit not in test.inputs and limit not in test.producers:
            position = test.inputs.index(index)
            if position in known and known[position][1] == 1:
                found.append(Counted(position, body.inputs[position], known[position][0], limit, False))
    if not found:
        return None
    best = min(found, key=lambda x: (x.trips is None, x.trips))
    implied = [x for x in found if x.trips is not None or (x.limit, x.start) == (best.limit, best.start)]
    return replace(best, exact=len(implied) == len(conditions))


def linear_terms(builder: Builder, value: Value) -> collections.Counter[Value | None]:
    """The value as a sum of multiples of other values, and of a constant under None. Overflow is left aside."""
    if value.constant is not None:
        return collections.Counter({None: int(value.constant)})
    step = builder.source(value, "AddV2", "Sub", "Mul", "Cast")
    if not step or not all(x.shape == () and x.dtype.is_integer for x in step.inputs):
        return collections.Counter({value: 1})
    first, *rest = sorted(step.inputs, key=lambda x: step.kind == "Mul" and x.constant is not None)
    if step.kind == "Mul" and rest[0].constant is None:
        return collections.Counter({value: 1})
    terms = linear_terms(builder, first)
    if step.kind == "Mul":
        return collections.Counter({term: times * int(rest[0].array) for term, times in terms.items()})
    for other in rest:
        (terms.update if step.kind == "AddV2" else terms.subtract)(linear_terms(builder, other))
    return terms


def _conjuncts(test: Region, condition: Value) -> Iterator[Value]:
    both = test.producers.get(condition)
    if both and both.kind == "LogicalAnd":
        for part in both.inputs:
            yield from _conjuncts(test, part)
    else:
        yield condition


def may_wait_for(loop: Operation, variable: Value) -> bool:
    """Whether the loop may be polling a variable for another thread's write, and so must read it anew each time."""
    if not (count := counted(loop)):
        return True
    is_flag = not variable.element or variable.element.size == 1 or not variable.element.dtype.is_floating
    return is_flag and not count.exact
