"""Random numbers. A draw of a few takes them from a batch, which TensorFlow's own kernel makes with the draw's seed."""

from __future__ import annotations

import tensorflow as tf

from autocf.backends.native.assembler import I32, U64
from autocf.backends.native.rules.table import Context, rule
from autocf.backends.native.runtime import memory
from autocf.backends.native.values import Array, Formula, Held, Registers, Slot, Stored, Tensor
from autocf.program import Operation, Value
from autocf.program.types import TensorType

# Batches start small, for a call that needs few numbers, and grow fourfold.
_FIRST_BATCH, _LARGEST_BATCH, _FEW = 256, 1 << 14, 256


def _is_few(operation: Operation) -> bool:
    (shape, *bounds), (result,) = operation.inputs, operation.outputs
    is_plain = shape.constant is not None and all(bound.shape == () for bound in bounds)
    return is_plain and result.is_static and 0 < (result.size or 0) <= _FEW


def _next_numbers(context: Context, draw: Operation, dtype: tf.DType, *bounds: Held) -> Array:
    """As many numbers as the draw has elements, which no one else gets."""
    code, count, kind = context.code, draw.outputs[0].size or 0, TensorType(dtype, (None,))
    batch = Slot(code, kind)
    with code.at(context.entry):
        nothing = code.constant(0, memory.NEXT.type)
        batch.set(Array(dtype, (0,), nothing, nothing))
        used = code.variable(0)
    old = batch.get()
    assert isinstance(old, Array) and old.owner is not None
    with code.when(used.get() + count > old.dims[0], usually=False), context.scope():
        memory.release(context.call, old.owner)
        size = code.scalar(old.dims[0] * 4).intrinsic("smax", _FIRST_BATCH).intrinsic("smin", _LARGEST_BATCH)
        many = draw.but(outputs=[Value(dtype, (None,))]).noting("T", type=tf.int32.as_datatype_enum)
        many = many.noting("Tout", type=dtype.as_datatype_enum) if bounds else many
        (numbers,) = context.run_kernel(many, [Registers(code, tf.int32, (1,), [size.to(I32)]), *bounds])
        batch.set(context.keep(context.conformed(numbers, kind)))
        used.set(0)
    new, start = batch.get(), used.get()
    assert isinstance(new, Array)
    used.set(start + count)
    return new.part([start], draw.outputs[0].dimensions)


@rule("RandomStandardNormal", "RandomUniform", "TruncatedNormal", takes=_is_few)
def _floats(context: Context, operation: Operation, _: Stored) -> Tensor:
    return _next_numbers(context, operation, operation.outputs[0].dtype)


@rule("RandomUniformInt", takes=lambda x: _is_few(x) and x.outputs[0].dtype == tf.int32)
def _integers(context: Context, operation: Operation, _: Stored, low: Stored, high: Stored) -> Tensor:
    """The batch holds 63 random bits for each number, so that the bounds may change from draw to draw."""
    code, least, limit = context.code, low.at(()), high.at(())
    context.decline_unless(least < limit)
    widest = [Registers(code, tf.int64, (), [code.constant(bound)]) for bound in (0, tf.int64.max)]
    bits = _next_numbers(context, operation, tf.int64, *widest)
    span = limit.to(U64) - least.to(U64)
    return Formula(tf.int32, bits.dims, lambda position: least + (bits.at(position).to(U64) % span).to(I32))
