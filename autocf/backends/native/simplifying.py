"""Rewrites that pay only in native code."""

from __future__ import annotations

from autocf.optimize.folding import Answer
from autocf.program import Builder, Operation, Region, Value, constant, prune, rewrite
from autocf.program.building import retyped


def simplified(body: Region) -> Region:
    def first_answer(builder: Builder, step: Operation) -> Answer:
        return _ranked_slice(builder, step) or _flipped_product(builder, step)

    return prune(rewrite(body, first_answer))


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
