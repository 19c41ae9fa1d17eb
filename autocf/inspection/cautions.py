"""Where a graph may differ from eager code in the ways that every graph does, and where it grows large."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from autocf.errors import Location
from autocf.inspection.recorder import Recorder
from autocf.inspection.sites import short
from autocf.program import Operation, Program, Region, Trait, Value, find

_MANY_TRIPS = 100
_COMPARISONS = {"Less", "LessEqual", "Greater", "GreaterEqual", "Equal", "NotEqual"}
_ROUNDS_NOTHING = {"Identity", "Abs", "Neg", "StridedSlice", "GatherV2", "Reshape", "Max", "Min", "ReadVariableOp"}
_LOGIC = {"LogicalAnd", "LogicalOr", "LogicalNot", "Identity", "Any", "All", "Squeeze", "If"}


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


def cautions_of(recorder: Recorder, program: Program | None) -> list[Caution]:
    found = []
    for location, trips in recorder.unrolled().items():
        if trips >= _MANY_TRIPS:
            text = f"this loop's body is traced {trips} times; a loop over `tf.range` is traced once"
            found.append(Caution("unrolling", (location,), text))
    for what in dict.fromkeys(recorder.trace_time.values()):
        lines = (location for location, each in recorder.trace_time.items() if each == what)
        found += _at("trace-time", lines, f"`{what.lstrip('_')}` runs while tracing, and not on each call")
    if program is None:
        return found
    body = program.body
    text = "computed floats are compared, so rounding can tip the test where they are nearly equal"
    found += _at("rounding", (each.location for each in _float_tests(body)), text)
    draws = (each.location for each in find(body, Trait.RANDOM) if not each.kind.startswith("Stateless"))
    found += _at("random", draws, "random draws differ from eager's, even with a seed")
    return found


def _at(kind: str, locations: Iterable[Location | None], text: str) -> list[Caution]:
    found = set(locations)
    return [Caution(kind, tuple(sorted(filter(None, found))), text)] if found else []


def _float_tests(body: Region) -> Iterator[Operation]:
    """The comparisons of computed floats that control a branch or loop."""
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
