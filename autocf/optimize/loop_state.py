"""Rules that take state out of loops."""

from __future__ import annotations

from collections.abc import Mapping

import tensorflow as tf

from autocf.optimize.folding import Answer
from autocf.program import Builder, Operation, Region, Value, constant, rewrite
from autocf.program.counting import counted, counters


def unchanged_state(builder: Builder, loop: Operation) -> Answer:
    """Reads from outside the loop what its body never changes."""
    if loop.kind != "While":
        return None
    body = loop.regions[1]
    states = zip(loop.inputs, body.inputs, body.outputs, strict=True)
    fixed = {i: first for i, (first, state, result) in enumerate(states) if result is state or result is first}
    if not fixed:
        return None
    regions = [rewrite(x, replacements={x.inputs[i]: value for i, value in fixed.items()}) for x in loop.regions]
    return _without(builder, loop, regions, fixed)


def equal_counters(builder: Builder, loop: Operation) -> Answer:
    """Keeps one of several counters with the same start and step."""
    if loop.kind != "While":
        return None
    known, count = counters(loop), counted(loop)
    # The index cannot overflow, so counters of other widths can follow it too.
    leaders = {(known[count.position], dtype): count.position for dtype in (tf.int32, tf.int64)} if count else {}
    followers = {i: leaders.setdefault((key, loop.inputs[i].dtype), i) for i, key in known.items()}
    followers = {i: leader for i, leader in followers.items() if i != leader}
    if not followers:
        return None
    regions = []
    for region in loop.regions:
        inner = Builder()
        casts = {region.inputs[i]: _cast(inner, region.inputs[j], loop.inputs[i]) for i, j in followers.items()}
        rest = rewrite(region, replacements=casts)
        regions.append(Region.of(region.inputs, [*inner.operations, *rest.operations], rest.outputs))
    results = list(_without(builder, loop, regions, dict.fromkeys(followers, loop.inputs[0])))
    for i, leader in followers.items():
        results[i] = _cast(builder, results[leader], loop.inputs[i])
    return results


def final_index(builder: Builder, loop: Operation) -> Answer:
    """After a counted loop that nothing else ends, the index is its limit."""
    if loop.kind != "While" or "_index_known" in loop.attributes or not (count := counted(loop)) or not count.exact:
        return None
    results = list(builder.add(loop.noting("_index_known", b=True)))
    results[count.position] = builder.call(tf.maximum, count.limit, constant(count.start, count.limit.dtype))
    return results


def overwritten_state(builder: Builder, loop: Operation) -> Answer:
    """What a counted loop never reads, and sets to a constant, is that constant if the loop runs at all."""
    if loop.kind != "While" or not (count := counted(loop)) or not count.exact:
        return None
    test, body = loop.regions
    read = {*test.outputs, *body.outputs, *(x for part in loop.regions for step in part.operations for x in step.uses)}
    gone = {}
    for i, (first, result) in enumerate(zip(loop.inputs, body.outputs, strict=True)):
        is_constant = result.constant is not None and first.shape == result.shape == ()
        if is_constant and read.isdisjoint((test.inputs[i], body.inputs[i])):
            gone[i] = builder.call(tf.where, builder.call(tf.greater, count.limit, count.start), result, first)
    return _without(builder, loop, [test, body], gone) if gone else None


def _cast(builder: Builder, value: Value, like: Value) -> Value:
    return builder.call(tf.cast, value, like.dtype)


def _without(builder: Builder, loop: Operation, regions: list[Region], gone: Mapping[int, Value]) -> list[Value]:
    """Adds the loop less some of its state, for which `gone` gives the results."""

    def kept(values: tuple[Value, ...]) -> tuple[Value, ...]:
        return tuple(value for i, value in enumerate(values) if i not in gone)

    test, body = regions
    regions = [Region(kept(test.inputs), test.operations, test.outputs)]
    regions.append(Region(kept(body.inputs), body.operations, kept(body.outputs)))
    attributes = {name: value for name, value in loop.attributes.items() if name != "_index_known"}
    builder.add(loop.but(inputs=kept(loop.inputs), outputs=kept(loop.outputs), regions=regions, attributes=attributes))
    return [gone.get(i, value) for i, value in enumerate(loop.outputs)]
