"""Rules for `If` and `Case`."""

from __future__ import annotations

import numpy as np
import tensorflow as tf

from autocf.optimize.folding import Answer
from autocf.program import Builder, Operation, Program, Region, Value, constant, rewrite, traits
from autocf.program.ir import branching
from autocf.program.traits import UNSAFE

TRUE, FALSE = constant(True, tf.bool), constant(False, tf.bool)
# How far back to look for a branch on the same predicate.
_MERGE_WINDOW = 8
# A shorter chain runs as fast as a switch.
_SWITCH_CASES = 3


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


def switches(program: Program) -> Program:
    """Turns an `elif` chain on one integer into one switch, where the executor runs it."""
    return program.with_body(_with_switches(program.body))


def _with_switches(region: Region) -> Region:
    builder = Builder()
    for operation in region.operations:
        subject, keys, branches = _chain(region, operation)
        if subject and len(keys) >= _SWITCH_CASES:
            index = builder.call(_case_index, subject, tuple(keys))
            switch = branching("Case", index, [_with_switches(branch) for branch in branches], operation.name)
            builder.add(switch.but(outputs=operation.outputs))
            continue
        inner = operation.regions if operation.original else tuple(map(_with_switches, operation.regions))
        builder.add(operation if inner == operation.regions else operation.but(regions=inner))
    return region if tuple(builder.operations) == region.operations else builder.region(region.inputs, region.outputs)


def _chain(region: Region, operation: Operation) -> tuple[Value | None, list[int], list[Region]]:
    """The integer that a chain tests, its keys, and a branch for each key and then for none."""
    subject, keys, results = None, [], operation.outputs
    branches: list[Region] = []
    while is_plain_if(operation) and (test := _equality(region, operation)) and subject in (None, test[0]):
        subject = test[0]
        keys.append(test[1])
        sides = []
        for side in operation.regions:
            names = dict(zip(operation.outputs, side.outputs, strict=True))
            sides.append(side.returning(names.get(value, value) for value in results))
        branches[-1:] = sides
        region, results = sides[1], sides[1].outputs
        if len(region.operations) != 2 or {*region.operations[0].outputs} & {*results, *region.operations[1].uses[1:]}:
            break
        operation = region.operations[1]
    return subject, keys, branches


def _equality(region: Region, branch: Operation) -> tuple[Value, int] | None:
    test = region.producers.get(branch.inputs[0])
    if test and test.kind == "Equal" and test.inputs[0].dtype.is_integer:
        for subject, key in (test.inputs, test.inputs[::-1]):
            if key.constant is not None and subject.constant is None:
                return subject, int(key.constant)
    return None


def _case_index(subject: tf.Tensor, keys: tuple[int, ...]) -> tf.Tensor:
    if subject.dtype == tf.int32 and keys == tuple(range(keys[0], keys[0] + len(keys))):
        return subject - keys[0] if keys[0] else subject
    matches = tf.equal(subject, tf.constant(keys, subject.dtype))
    return tf.reduce_min(tf.where(matches, np.arange(len(keys), dtype=np.int32), len(keys)))
