"""Where a graph may differ from eager code in the ways that every graph does, and where it grows large."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from autocf.errors import Location
from autocf.inspection.recorder import Recorder
from autocf.inspection.sites import short
from autocf.program import Operation, Region, Trait, Value, find
from autocf.program.depth import deep_stack

_MANY_TRIPS = 100
_COMPARISONS = {"Less", "LessEqual", "Greater", "GreaterEqual", "Equal", "NotEqual"}
_ROUNDS_NOTHING = {"Identity", "Abs", "Neg", "StridedSlice", "GatherV2", "Reshape", "Max", "Min", "ReadVariableOp"}
_LOGIC = {"LogicalAnd", "LogicalOr", "LogicalNot", "Identity", "Any", "All", "Squeeze", "If"}
_NO_GRADIENT = {"StopGradient", "ZerosLike", "OnesLike"}


@dataclass(frozen=True)
class Caution:
    """`kind` is `unrolling`, `trace-time`, `rounding`, `random` or `gradient`."""

    kind: str
    locations: tuple[Location, ...]
    text: str

    def describe(self, home: Location | None) -> str:
        places = ", ".join(short(location, home) for location in self.locations)
        if len(self.locations) > 1 and home and all(location.file == home.file for location in self.locations):
            places = "lines " + ", ".join(str(location.line) for location in self.locations)
        return f"{places}: {self.text}" if places else self.text


def cautions_of(recorder: Recorder, body: Region | None, inputs: Sequence[str]) -> list[Caution]:
    """`inputs` names the first inputs of the body; the others are what the function captured."""
    found = []
    for location, trips in recorder.unrolled().items():
        if trips >= _MANY_TRIPS:
            text = f"this loop's body is traced {trips} times; a loop over `tf.range` is traced once"
            found.append(Caution("unrolling", (location,), text))
    for what in dict.fromkeys(recorder.trace_time.values()):
        lines = (location for location, each in recorder.trace_time.items() if each == what)
        found += _at("trace-time", lines, f"`{what.lstrip('_')}` runs while tracing, and not on each call")
    if body is None:
        return found
    text = "computed floats are compared, so rounding can tip the test where they are nearly equal"
    found += _at("rounding", (each.location for each in _float_tests(body)), text)
    draws = (each.location for each in find(body, Trait.RANDOM) if not each.kind.startswith("Stateless"))
    found += _at("random", draws, "random draws differ from eager's, even with a seed")
    if partly := _partly_used(body, recorder.entered()):
        names = {f"`{inputs[n]}`" if n < len(inputs) else "a captured variable or tensor" for n in partly}
        text = f"on a path that does not use {' or '.join(sorted(names))}, its gradient is zero where eager gives None"
        found.append(Caution("gradient", (), text))
    return found


def _at(kind: str, locations: Iterable[Location | None], text: str) -> list[Caution]:
    found = set(locations)
    return [Caution(kind, tuple(sorted(filter(None, found))), text)] if found else []


def _float_tests(body: Region) -> Iterator[Operation]:
    """The comparisons of computed floats that steer a branch or loop."""
    producers = {value: operation for operation in body.walk() for value in operation.outputs}
    loops = [operation for operation in body.walk() if operation.kind == "While"]
    state = {value for loop in loops for region in loop.regions for value in region.inputs}

    def is_computed(value: Value) -> bool:
        while (operation := producers.get(value)) and operation.kind in _ROUNDS_NOTHING:
            value = operation.inputs[0]
        return operation is not None or value in state

    pending = [operation.inputs[0] for operation in body.walk() if operation.kind == "If"]
    pending += [value for loop in loops for region in loop.regions for value in region.outputs]
    seen = set()
    while pending:
        value = pending.pop()
        if value.dtype.is_bool and (operation := producers.get(value)) and operation not in seen:
            seen.add(operation)
            if operation.kind in _LOGIC:
                pending += [*operation.inputs, *(each for region in operation.regions for each in region.outputs)]
            elif operation.kind in _COMPARISONS and any(
                x.dtype.is_floating and is_computed(x) for x in operation.inputs
            ):
                yield operation


class _Sources(NamedTuple):
    """The positions of the inputs that a value's gradient reaches on some path, and on every path."""

    some: frozenset[int] = frozenset()
    every: frozenset[int] = frozenset()


def _all_of(parts: Sequence[_Sources]) -> _Sources:
    return _Sources(*(frozenset().union(*column) for column in zip(*parts, strict=True)))


def _one_of(parts: Sequence[_Sources]) -> _Sources:
    return _Sources(_all_of(parts).some, frozenset.intersection(*(part.every for part in parts)))


@deep_stack()
def _partly_used(body: Region, entered: Collection[Location]) -> frozenset[int]:
    """`entered` holds the loops that make a trip on every input."""
    known: dict[Value, _Sources] = {}

    def through(region: Region, inputs: Sequence[_Sources]) -> list[_Sources]:
        known.update(zip(region.inputs, inputs, strict=False))
        for operation in region.operations:
            known.update(zip(operation.outputs, results(operation), strict=False))
        return list(map(sources, region.outputs))

    def sources(value: Value) -> _Sources:
        dtype = (value.element or value).dtype
        has_gradient = dtype.is_floating or dtype.is_complex or dtype.name == "variant"
        return known.get(value, _Sources()) if has_gradient else _Sources()

    def results(operation: Operation) -> list[_Sources]:
        given = list(map(sources, operation.inputs))
        if operation.kind == "While":
            # One trip stands for all, so that nested loops take one walk.
            after = through(operation.regions[1], given)
            return after if operation.location in entered else list(map(_one_of, zip(given, after, strict=True)))
        if operation.regions:
            return list(map(_one_of, zip(*(through(region, ()) for region in operation.regions), strict=True)))
        return [_all_of(given * (operation.kind not in _NO_GRADIENT))] * len(operation.outputs)

    result = _all_of(through(body, [_Sources(frozenset([n]), frozenset([n])) for n in range(len(body.inputs))]))
    return result.some - result.every
