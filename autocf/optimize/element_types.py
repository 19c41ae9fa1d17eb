"""Carries shapes through lists and optionals."""

from __future__ import annotations

import tensorflow as tf

from autocf.optimize.folding import Answer
from autocf.program import Builder, Operation, Program, Region, Value, constant, operators, rewrite
from autocf.program.aliasing import ITEM, READS, AliasSet, AliasSets
from autocf.program.types import Shape, meet_shapes


def element_types(program: Program) -> Program:
    """Gives what is read from lists and optionals the shape of what was put in."""
    return program.with_body(with_element_types(program.body))


def with_element_types(region: Region) -> Region:
    if not any(operation.kind in operators.CONTAINERS for operation in region.walk()):
        return region
    alias_sets = AliasSets(region)

    def typed(builder: Builder, operation: Operation) -> Answer:
        kind = operation.kind
        if kind not in operators.CONTAINERS or not operation.inputs or operation.inputs[0].dtype != tf.variant:
            return None
        aliases = alias_sets[operation.inputs[0]]
        slots: list[AliasSet | None] = list(aliases.slots.values())
        if kind == "OptionalGetValue" and aliases.kind == "optional":
            slots = [aliases.slots.get(aliases.key_read(*each) or ITEM) for each in enumerate(operation.outputs)]
        shapes = [slot.root.shape if slot and slot.root.kind == "tensor" else None for slot in slots]
        if aliases.kind not in ("list", "optional") or not shapes:
            return None
        if kind == "TensorListLength" and aliases.length is not None:
            return [constant(aliases.length, tf.int32)]
        if kind == "TensorListElementShape" and shapes[0] is not None:
            return [constant(shapes[0], operation.outputs[0].dtype)]
        if kind == "TensorListStack":
            shapes = [None if shapes[0] is None else (aliases.length, *shapes[0])]
        elif kind in READS:
            shapes = [None] * READS[kind] + shapes
        elif kind != "OptionalGetValue":
            return None
        outputs = [_sharpened(value, shape) for value, shape in zip(operation.outputs, shapes, strict=False)]
        return None if tuple(outputs) == operation.outputs else builder.add(operation.but(outputs=outputs))

    return rewrite(region, typed)


def _sharpened(value: Value, shape: Shape) -> Value:
    shape = meet_shapes(value.shape, shape)
    return value if shape == value.shape else Value(value.dtype, shape)
