"""Which tensors a joined tensor may be, so that `is` holds across a branch."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import tensorflow as tf

from autocf.errors import AutocfError, Location
from autocf.errors.staging import NEEDS_VALUE
from autocf.lowering.regions import is_symbolic, is_visible
from autocf.staging.registry import Predicate
from autocf.staging.trace import TraceLocal, active, here, refusal
from autocf.staging.values.union import choose
from autocf.tf_private import tracing

_Leaf = TypeVar("_Leaf")


class Join(NamedTuple):
    """`test` picks one of two tensors. With no test, the tensor may be any that was made before it."""

    tensor: tf.Tensor
    number: int
    test: tf.Tensor | None = None
    options: Sequence[object] = ()


joins: TraceLocal[dict[int, Join]] = TraceLocal(dict)
# The lines that have asked whether two tensors are one.
compared_tensors: TraceLocal[list[Location | None]] = TraceLocal(list, is_inherited=True)


def note_join(tensor: object, test: tf.Tensor | None = None, options: Sequence[object] = ()) -> None:
    if is_symbolic(tensor):
        joins().setdefault(id(tensor), Join(tensor, len(joins()), test, options))


def work_done() -> int:
    """A measure of the trace's cost so far: how many tensors its branches and loops have joined."""
    return len(joins())


def unknown_identities(leaves: Iterable[_Leaf]) -> Iterator[_Leaf]:
    """For the tensors that come out of a loop's state or a dynamic list."""
    for leaf in leaves:
        note_join(leaf)
        yield leaf


def are_identical(left: tf.Tensor, right: tf.Tensor) -> Predicate | None:
    """Where eager has one object for the two. None if the graph cannot tell."""
    trace, known = active(), joins()
    registry = trace.registry

    @functools.cache
    def compare(first: int, second: int) -> Predicate | None:
        a, b = tensors[first], tensors[second]
        if a is b or trace.resolve(a) is trace.resolve(b):
            return True
        if (
            not isinstance(a, tf.Tensor)
            or not isinstance(b, tf.Tensor)
            or not a.shape.is_compatible_with(b.shape)
            or a.dtype != b.dtype
        ):
            return False
        # Taking the later join apart first finds the two where they met.
        candidates = [(known[id(x)], other) for x, other in ((a, b), (b, a)) if id(x) in known]
        if not candidates:
            return False
        join, other = max(candidates, key=lambda pair: pair[0].number)
        if join.test is None:
            return False if id(other) not in known and _is_made_after(other, join.tensor) else None
        tensors.update((id(each), each) for each in join.options)
        answers = [compare(id(each), id(other)) for each in join.options if each is not None]
        if answers[0] is answers[-1]:
            return answers[0]
        if any(answer is None for answer in answers) or not is_visible(test := trace.resolve(join.test)):
            return None
        return registry.any([registry.and_(test, answers[0]), registry.and_(registry.not_(test), answers[1])])

    tensors: dict[int, Any] = {id(left): left, id(right): right}
    return compare(id(left), id(right))


def identity_of(tensor: tf.Tensor) -> object:
    """The tensor, or a union of those that it is on each path."""
    if (join := joins().get(id(tensor))) is None:
        return tensor
    if join.test is None or not is_visible(test := active().resolve(join.test)):
        raise unknown_identity()
    options = zip((test, active().registry.not_(test)), join.options, strict=True)
    return choose(((holds, identity_of(each)) for holds, each in options if each is not None), here())


def unknown_identity() -> AutocfError:
    return refusal(
        NEEDS_VALUE, "this asks which object a tensor is, which a loop, a list or an inner branch has hidden"
    )


def _is_made_after(tensor: tf.Tensor, other: tf.Tensor) -> bool:
    if not is_symbolic(tensor):
        return False
    if tensor.graph is other.graph:
        return tracing.position_of(tensor) > tracing.position_of(other)
    graph = tensor.graph
    while graph is not None and graph is not other.graph:
        graph = getattr(graph, "outer_graph", None)
    return graph is not None
