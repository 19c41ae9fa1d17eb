"""Finds the inputs whose gradient is zero in the graph, on some path where eager's is None."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import tensorflow as tf

from autocf.errors import Location
from autocf.inspection.cautions import Caution
from autocf.program import Operation, Region, Value
from autocf.program.depth import deep_stack
from autocf.program.reading import Reader, value_like

_NO_GRADIENT = {"StopGradient", "ZerosLike", "OnesLike"}


@deep_stack()
def gradient_cautions(concrete: tf.types.experimental.ConcreteFunction, entered: Collection[Location]) -> list[Caution]:
    """`entered` holds the loops that make a trip on every input."""
    reader, inputs = _PaddingReader(), concrete.graph.inputs
    partly = _partly_used(reader.region(concrete.graph, list(map(value_like, inputs))), entered, reader.padding)
    arguments = len(inputs) - len(concrete.captured_inputs)
    names = {f"`{inputs[n].op.name}`" if n < arguments else "a captured variable or tensor" for n in partly}
    text = f"on a path that does not use {' or '.join(sorted(names))}, its gradient is zero where eager gives None"
    return [Caution("gradient", (), text)] if partly else []


class _PaddingReader(Reader):
    """Keeps the balancer's padding apart from the user's own zeros."""

    def __init__(self) -> None:
        super().__init__()
        self.padding: list[Value] = []

    def _node(self, node: tf.Operation, inputs: list[Value], operations: list[Operation]) -> Sequence[Value]:
        if not re.search(r"(^|/)padding(_\d+)?$", node.name):
            return super()._node(node, inputs, operations)
        self.padding += (outputs := list(map(value_like, node.outputs)))
        return outputs


class _Sources(NamedTuple):
    """The positions of the inputs that a value's gradient reaches on some path, and on every path."""

    some: frozenset[int] = frozenset()
    every: frozenset[int] = frozenset()


def _all_of(parts: Sequence[_Sources]) -> _Sources:
    return _Sources(*(frozenset().union(*column) for column in zip(*parts, strict=True)))


def _one_of(parts: Sequence[_Sources]) -> _Sources:
    return _Sources(_all_of(parts).some, frozenset.intersection(*(part.every for part in parts)))


def _partly_used(body: Region, entered: Collection[Location], padding: Collection[Value]) -> frozenset[int]:
    # No path reads padding, so it does not count as one that leaves an input out.
    known = dict.fromkeys(padding, _Sources(every=frozenset(range(len(body.inputs)))))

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
