"""Rules for the loop that a gradient runs backwards over the lists of the forward loop."""

from __future__ import annotations

import tensorflow as tf

from autocf.optimize.folding import Answer
from autocf.program import Builder, Operation, Region, Value, rewrite
from autocf.program.aliasing import grows
from autocf.program.counting import counted, counters, linear_terms


def recorded_counters(builder: Builder, loop: Operation) -> Answer:
    """Counts down again, where the forward loop kept a list of its counter."""
    if loop.kind != "While" or not (count := counted(loop)) or count.start != 0:
        return None
    body, head, names = loop.regions[1], Builder(), {}
    used = {*body.outputs, *(value for step in body.operations for value in step.uses)}
    for first, state, result in zip(loop.inputs, body.inputs, body.outputs, strict=True):
        pop = _step(body, state, result, "TensorListPopBack")
        if pop and (recorded := _recorded_counter(builder, first)) and pop.outputs[1] in used:
            names[pop.outputs[1]] = head.call(_earlier, *recorded, count.index)
    if not names:
        return None
    steps = [x.but(outputs=[y.like() if y in names else y for y in x.outputs]) for x in body.operations]
    body = rewrite(Region.of(body.inputs, [*head.operations, *steps], body.outputs), replacements=names)
    return builder.add(loop.but(regions=[loop.regions[0], body]))


def _recorded_counter(builder: Builder, items: Value) -> tuple[Value, int] | None:
    """The last value and the step of the counter that a loop pushed on this list, once an iteration."""
    if not (forward := builder.source(items, "While")):
        return None
    position, body = forward.outputs.index(items), forward.regions[1]
    push = _step(body, body.inputs[position], body.outputs[position], "TensorListPushBack")
    if not push or not builder.source(forward.inputs[position], "EmptyTensorList"):
        return None
    found = (x for x in counters(forward).items() if body.inputs[x[0]] is push.inputs[1])
    return next(((forward.outputs[i], step) for i, (_, step) in found), None)


def _earlier(last: tf.Tensor, step: int, index: tf.Tensor) -> tf.Tensor:
    return last - step * (tf.cast(index, last.dtype) + 1)


def unwritten_rows(builder: Builder, loop: Operation) -> Answer:
    """Reads a row from the list as it was before the loop, if no earlier iteration can have written that row."""
    if loop.kind != "While" or not (count := counted(loop)):
        return None
    body, scope, sources = loop.regions[1], Builder(), dict[tuple[Value, ...], Value]()
    scope.producers = body.producers
    for first, state, result in zip(loop.inputs, body.inputs, body.outputs, strict=True):
        if write := _step(body, state, result, "TensorListSetItem"):
            terms = linear_terms(scope, write.inputs[1])
            moves = abs(terms.pop(count.index, 0)) == 1
            if moves and not any(term in body.producers or term in body.inputs for term in terms):
                sources[state, write.inputs[1]] = first
    reads = {x for x in body.operations if x.kind == "TensorListGetItem" and x.inputs[:2] in sources}
    steps = [x.but(inputs=[sources[x.inputs[:2]], *x.inputs[1:]]) if x in reads else x for x in body.operations]
    if not reads:
        return None
    return builder.add(loop.but(regions=[loop.regions[0], Region.of(body.inputs, steps, body.outputs)]))


def _step(body: Region, state: Value, result: Value, kind: str) -> Operation | None:
    """The one operation, of this kind and with no growth, that leads from the state to its next value."""
    step = body.producers.get(result)
    is_direct = step and step.kind == kind and step.inputs[0] is state and step.outputs[0] is result
    return step if step and is_direct and not grows(step) else None
