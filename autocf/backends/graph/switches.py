"""The executor pays for each test of an `elif` chain, and for a `Case` only once."""

from __future__ import annotations

import numpy as np
import tensorflow as tf

from autocf.optimize.branches import is_plain_if
from autocf.program import Builder, Operation, Program, Region, Value
from autocf.program.ir import branching

# A shorter chain runs as fast as a switch.
_SWITCH_CASES = 3


def switches(program: Program) -> Program:
    """Turns an `elif` chain on one integer into one switch, where the executor runs it."""
    return program if program.backend == "native" else program.with_body(_with_switches(program.body))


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
