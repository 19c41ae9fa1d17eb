"""Rules for `If` and `Case`."""

from __future__ import annotations

import tensorflow as tf

from autocf.optimize.folding import Answer
from autocf.program import Builder, Operation, Region, Value, constant, rewrite, traits
from autocf.program.traits import UNSAFE

TRUE, FALSE = constant(True, tf.bool), constant(False, tf.bool)
# How far back to look for a branch on the same predicate.
_MERGE_WINDOW = 8


def is_plain_if(operation: Operation) -> bool:
    """TensorFlow also branches on the truth of numbers, strings and arrays."""
    return operation.kind == "If" and operation.inputs[0].dtype == tf.bool and operation.inputs[0].shape == ()


def constant_predicates(builder: Builder, operation: Operation) -> Answer:
    """Keeps only the branch that a constant picks, and drops loops that never start."""
    kind, regions = operation.kind, operation.regions
    if kind == "While" and regions[0].outputs == (FALSE,) and not regions[0].operations:
        return operation.inputs
    if not (is_plain_if(operation) or kind == "Case") or (selector := operation.inputs[0].constant) is None:
        return None
    taken = regions[not selector] if kind == "If" else regions[selector if 0 <= selector < len(regions) else -1]
    for inner in taken.operations:
        builder.add(inner)
    return taken.outputs


def agreeing_outputs(builder: Builder, operation: Operation) -> Answer:
    """Takes out of a branch what both sides agree on, and flags that only repeat its predicate."""
    if not is_plain_if(operation):
        return None
    (predicate,), (then, otherwise) = operation.inputs, operation.regions
    known: dict[int, Value] = {}
    for i, (a, b) in enumerate(zip(then.outputs, otherwise.outputs, strict=True)):
        if a is b and a not in then.producers:
            known[i] = a
        elif a in (TRUE, predicate) and b in (FALSE, predicate):
            known[i] = predicate
        elif (a, b) == (FALSE, TRUE):
            known[i] = builder.call(tf.logical_not, predicate)
    if not known:
        return None
    kept = [i for i in range(len(operation.outputs)) if i not in known]
    regions = [region.returning(region.outputs[i] for i in kept) for region in operation.regions]
    builder.add(operation.but(regions=regions, outputs=[operation.outputs[i] for i in kept]))
    return [known.get(i, value) for i, value in enumerate(operation.outputs)]


def merged_branches(builder: Builder, second: Operation) -> Answer:
    """Joins two branches on one predicate, or on it and its negation."""
    if not is_plain_if(second):
        return None
    predicate, negated = _polarity(builder, second.inputs[0])
    between: list[Operation] = []
    for first in reversed(builder.operations[-_MERGE_WINDOW:]):
        if is_plain_if(first) and (polarity := _polarity(builder, first.inputs[0]))[0] is predicate:
            break
        between.append(first)
    else:
        return None
    # The first branch moves down to the second.
    if any(traits(x) & UNSAFE or not set(first.outputs).isdisjoint(x.uses) for x in between):
        return None
    regions = []
    for early, late in zip(first.regions, second.regions[:: -1 if negated != polarity[1] else 1], strict=True):
        late = rewrite(late, replacements=dict(zip(first.outputs, early.outputs, strict=True)))
        regions.append(Region((), early.operations + late.operations, early.outputs + late.outputs))
    builder.operations.remove(first)
    builder.add(first.but(regions=regions, outputs=first.outputs + second.outputs))
    return second.outputs


def _polarity(builder: Builder, predicate: Value) -> tuple[Value, bool]:
    negation = builder.source(predicate, "LogicalNot")
    return (negation.inputs[0], True) if negation else (predicate, False)


def if_converted(builder: Builder, branch: Operation) -> list[Value]:
    """Runs both sides of a plain `If`, and selects between their results."""
    sides = [builder.inline(region) for region in branch.regions]
    return [a if a is b else builder.call(tf.where, branch.inputs[0], a, b) for a, b in zip(*sides, strict=True)]
