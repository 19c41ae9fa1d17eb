"""Rewrites that pay only in native code."""

from __future__ import annotations

import collections

import tensorflow as tf

from autocf.backends.native.decompositions import decomposed
from autocf.backends.native.list_rewrites import with_forwarded_appends, with_list_literals
from autocf.backends.native.state_machines import with_tails
from autocf.optimize import folding
from autocf.optimize.folding import Answer
from autocf.program import Builder, Operation, Region, Trait, Value, constant, prune, rewrite, traits
from autocf.program.aliasing import AliasSets
from autocf.program.building import retyped
from autocf.program.traits import EFFECT, STATEFUL
from autocf.program.types import TensorType


def simplified(body: Region) -> Region:
    def first_answer(builder: Builder, step: Operation) -> Answer:
        return _ranked_slice(builder, step) or _flipped_product(builder, step) or decomposed(builder, step)

    simpler = rewrite(with_forwarded_appends(with_list_literals(_with_lazy_messages(body))), first_answer)
    return rewrite(_with_opaque_optionals(prune(simpler if simpler is body else rewrite(simpler, _folded))), with_tails)


def _with_opaque_optionals(body: Region) -> Region:
    """Leaves to their kernels the operations on optionals that other kernels make or take, such as an iterator's."""
    if not any(step.kind.startswith("Optional") for step in body.walk()):
        return body
    type_of = AliasSets(body).type_of
    opaque = {
        step.outputs[0]
        for step in body.walk()
        if step.kind.startswith("Optional")
        and isinstance(type_of((step.inputs if step.kind == "OptionalGetValue" else step.outputs)[0]), TensorType)
    }

    def marked(builder: Builder, step: Operation) -> Answer:
        return builder.add(step.noting("_opaque", b=True)) if opaque.intersection(step.outputs[:1]) else None

    return rewrite(body, marked)


def _folded(builder: Builder, step: Operation) -> Answer:
    return folding.known_shapes(builder, step) or folding.constants(builder, step)


def _with_lazy_messages(region: Region) -> Region:
    """Moves what only goes into the text of an `Assert` to where that fails. Each string operation calls a kernel."""
    if not traits(region) & Trait.CHECKS:
        return region
    uses = collections.Counter([*region.outputs, *(value for step in region.operations for value in step.uses)])
    builder = Builder()
    for step in region.operations:
        if step.kind == "Assert" and step.inputs[0].shape == () and (text := _used_only_by(step, builder, uses)):
            builder.operations = [other for other in builder.operations if other not in text]
            sides = Region((), (), ()), Region.of((), [*text, step], ())
            builder.add(Operation("If", step.inputs[:1], (), regions=sides, origin=step.origin))
        else:
            inner = tuple(map(_with_lazy_messages, step.regions))
            builder.add(step if inner == step.regions else step.but(regions=inner))
    return region if tuple(builder.operations) == region.operations else builder.region(region.inputs, region.outputs)


def _used_only_by(check: Operation, builder: Builder, uses: collections.Counter[Value]) -> list[Operation]:
    """The operations on strings, in order, whose results go nowhere but into the check's message."""
    inside, found = collections.Counter(check.inputs[1:]), []
    waiting = [value for value in check.inputs[1:] if value.dtype == tf.string]
    while waiting:
        step = builder.producers.get(waiting.pop())
        if not step or step in found or traits(step) & (STATEFUL | EFFECT | Trait.LOOPS):
            continue
        if all(uses[value] == inside[value] for value in step.outputs):
            found.append(step)
            inside.update(step.uses)
            waiting += [value for value in step.uses if value.dtype == tf.string]
    return found[::-1]


def _ranked_slice(builder: Builder, subscript: Operation) -> Answer:
    """TensorFlow infers no rank for `x[::step]` with a run-time step, which leaves all that follows to kernels."""
    if subscript.kind != "StridedSlice" or subscript.outputs[0].shape is not None:
        return None
    source, _, _, steps = subscript.inputs
    if source.shape is None or not steps.is_static or steps.constant is not None:
        return None
    ones = constant([1] * (steps.size or 0), steps.dtype)
    shape = retyped(subscript, [*subscript.inputs[:3], ones]).outputs[0].shape
    return None if shape is None else builder.add(subscript.but(outputs=[Value(source.dtype, (None,) * len(shape))]))


def _flipped_product(builder: Builder, product: Operation) -> Answer:
    """A product reads a matrix either way round, so its transpose need not be made."""
    if product.kind != "MatMul":
        return None
    inputs, flipped = list(product.inputs), product
    for position, flag in enumerate(("transpose_a", "transpose_b")):
        transpose = builder.source(inputs[position], "Transpose")
        if transpose and transpose.inputs[1].constant is not None and transpose.inputs[1].array.tolist() == [1, 0]:
            inputs[position], flipped = transpose.inputs[0], flipped.noting(flag, b=not product[flag])
    if flipped is product or (flipped["transpose_a"] and flipped["transpose_b"]):
        return None
    return builder.add(flipped.but(inputs=inputs))
