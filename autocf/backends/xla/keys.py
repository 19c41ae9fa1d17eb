"""Reads the keys of a program's subscripts, and splits those that XLA would misread, by `lowering.keys`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import tensorflow as tf

from autocf.backends.xla.checks import DOUBTFUL, require
from autocf.lowering.keys import by_axis, in_steps
from autocf.optimize.folding import Answer
from autocf.program import Builder, Operation, Value, constant

_MASKS = "begin", "end", "ellipsis", "new_axis", "shrink_axis"
Flags = tuple[frozenset[str], ...]


def flags_of(subscript: Operation) -> Flags:
    """For each position of the key, the masks that are set."""
    positions = range(subscript.inputs[1].size or 0)
    return tuple(frozenset(name for name in _MASKS if subscript[f"{name}_mask"] >> i & 1) for i in positions)


def components(builder: Builder, vector: Value) -> list[Value] | None:
    if vector.constant is not None:
        return [constant(item, vector.dtype) for item in vector.constant]
    pack = builder.source(vector, "Pack")
    return list(pack.inputs) if pack else None


def strides_apart(builder: Builder, operation: Operation) -> Answer:
    if operation.kind == "StridedSlice" and not operation.inputs[3].is_all(1) and _is_at_risk(operation):
        return _legalized(builder, operation, _in_steps)
    return None


def ranges_apart(builder: Builder, operation: Operation) -> Answer:
    if operation.kind != "StridedSlice" or not operation.inputs[3].is_all(1) or not _is_at_risk(operation):
        return None
    result, is_safe = _legalized(builder, operation, _by_axis)
    require(builder, is_safe, DOUBTFUL)
    return [result]


def _is_at_risk(subscript: Operation) -> bool:
    source, begin, end, _ = subscript.inputs
    is_known = source.is_static and begin.constant is not None and end.constant is not None
    unbounded = (has & {"ellipsis", "new_axis"} or has == {"begin", "end"} for has in flags_of(subscript))
    return not is_known and not all(unbounded)


def _legalized(builder: Builder, subscript: Operation, legalize: Callable[..., object]) -> list[Value]:
    (source, *vectors), inner = subscript.inputs, Builder(builder)
    parts = [part for x in vectors for part in components(builder, x) or builder.call_all(tf.unstack, x)]
    result = inner.call_all(legalize, source, flags_of(subscript), *parts)
    for step in inner.operations:
        builder.add(step.but(origin=subscript.origin, pinned=subscript.pinned and step.kind == subscript.kind))
    return result


def _key(flags: Flags, parts: Sequence[tf.Tensor]) -> Iterator[object]:
    """The key as Python writes it, from all the begins, then the ends, then the strides."""
    known = [part if (value := tf.get_static_value(part)) is None else int(value) for part in parts]
    for position, has in enumerate(flags):
        begin, end, stride = known[position :: len(flags)]
        if has & {"ellipsis", "new_axis"}:
            yield ... if "ellipsis" in has else None
        elif "shrink_axis" in has:
            yield begin
        else:
            yield slice(None if "begin" in has else begin, None if "end" in has else end, stride)


def _in_steps(source: tf.Tensor, flags: Flags, *parts: tf.Tensor) -> tf.Tensor:
    return in_steps(source, tuple(_key(flags, parts)))


def _by_axis(source: tf.Tensor, flags: Flags, *parts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    return by_axis(source, tuple(_key(flags, parts)))
