"""Finds the dimensions of carried tensors that are unknown while tracing, and yet equal on every input."""

from __future__ import annotations

import collections
from collections.abc import Hashable, Iterable, Sequence

import tensorflow as tf

from autocf.inspection.balancing import Place
from autocf.program.operators import ELEMENTWISE
from autocf.staging.balancer.abstract import AbstractTensor

_KEEP_SHAPE = {"BiasAdd", "Softmax", "LogSoftmax", "Cumsum", "Cumprod", "TensorScatterUpdate", "EnsureShape"}
# How far back an origin is sought.
_DEEPEST = 60
# A tensor's id, and an axis.
Origin = tuple[int, int]


def across_branch(places: Sequence[Place]) -> tuple[tuple[str, ...], ...]:
    """Two are equal if they have one origin in each arm."""
    origins = _Origins()
    return _groups(
        (label, tuple((side, origins.of(value, axis)) for side, value in place.values.items()))
        for label, place, axis in _unknown(places)
    )


def across_loop(places: Sequence[Place], entering: dict[int, Place]) -> tuple[tuple[str, ...], ...]:
    """Assumes that sizes which are equal before the loop stay so, and splits the groups until an iteration agrees.

    `entering` gives the place that each placeholder of the body stands for, by the placeholder's id.
    """
    unknown = list(_unknown(places))
    sides = {label: (*place.values.values(), axis) for label, place, axis in unknown}
    labels = {(key, axis): label for label, place, axis in unknown for key, x in entering.items() if x is place}
    began = {label: _Origins().of(first, axis) for label, (first, _, axis) in sides.items()}
    # A size that no iteration changes keeps the name of its origin, and so still equals sizes outside the loop.
    groups, unchanged = dict(began), set(began)
    while True:
        origins = _Origins({origin: groups[label] for origin, label in labels.items()})
        after = {label: origins.of(last, axis) for label, (_, last, axis) in sides.items()}
        still = {label for label in unchanged if after[label] == began[label]}
        split = {label: began[label] if label in still else (groups[label], after[label]) for label in sides}
        if still == unchanged and len(set(split.values())) == len(set(groups.values())):
            return _groups(split.items())
        groups, unchanged = split, still


def _unknown(places: Sequence[Place]) -> Iterable[tuple[str, Place, int]]:
    for place in places:
        if type(place.abstract) is AbstractTensor and all(isinstance(x, tf.Tensor) for x in place.values.values()):
            dims = place.abstract.slot.dims or ()
            yield from ((f"{place.name}.shape[{n}]", place, n) for n, size in enumerate(dims) if size is None)


def _groups(labelled: Iterable[tuple[str, Hashable]]) -> tuple[tuple[str, ...], ...]:
    groups: dict[Hashable, dict[str, None]] = collections.defaultdict(dict)
    for label, key in labelled:
        groups[key][label] = None
    return tuple(tuple(group) for group in groups.values() if len(group) > 1)


class _Origins:
    """Follows a dimension back through the operations that keep it. `assumed` gives some origins other names."""

    def __init__(self, assumed: dict[Origin, Hashable] | None = None) -> None:
        self.known: dict[Origin, Hashable] = dict(assumed or {})

    def of(self, tensor: tf.Tensor, axis: int, depth: int = _DEEPEST) -> Hashable:
        if (size := tensor.shape[axis]) is not None:
            return "static", size
        key = id(tensor), axis
        if key not in self.known:
            found = {self.of(*source, depth - 1) for source in _sources(tensor, axis)} if depth else set()
            self.known[key] = found.pop() if len(found) == 1 else key
        return self.known[key]


def _sources(tensor: tf.Tensor, axis: int) -> list[tuple[tf.Tensor, int]]:
    """Dimensions such that, if all are equal, this one equals them."""
    op, rank = tensor.op, tensor.shape.rank
    if op.type == "Placeholder":
        return [(outer, axis) for outer, inner in getattr(op.graph, "captures", ()) if inner is tensor]
    if "_grappler_do_not_remove" in op.node_def.attr:  # An optimization barrier, which passes its input on.
        return [(op.inputs[0], axis)]
    if any(each.shape.rank is None for each in op.inputs):
        return []
    if op.type in ELEMENTWISE:
        aligned = ((each, axis - rank + each.shape.rank) for each in op.inputs)
        return [(each, n) for each, n in aligned if n >= 0 and each.shape[n] != 1]
    if op.type == "MatMul":
        return [(op.inputs[axis], axis ^ op.get_attr(("transpose_a", "transpose_b")[axis]))]
    return [(op.inputs[0], axis)] if op.type in _KEEP_SHAPE else []
