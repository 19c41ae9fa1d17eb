"""Which operations XLA gets by default.

One is let in only if XLA computes what TensorFlow's own kernel does, on every input that passes its test in
`conditions`. tests/backends/xla/test_operators.py compares the two.
"""

from __future__ import annotations

import tensorflow as tf

from autocf.program import Operation, Trait, operators, traits
from autocf.program.operators import ELEMENTWISE, REDUCTIONS, names

XLA_DTYPES = {tf.bool, tf.float32, tf.float64, tf.float16, tf.bfloat16, tf.variant, tf.resource}
XLA_DTYPES |= {tf.int8, tf.int16, tf.int32, tf.int64, tf.uint8, tf.uint16, tf.uint32, tf.uint64}
XLA_DTYPES |= {tf.complex64, tf.complex128}
# On complex numbers, XLA's forms of the other elementwise operations part from the kernels.
COMPLEX = names("""
    Add AddN AddV2 Angle Complex ComplexAbs Conj Cos Equal Exp Identity Imag Mul Neg NotEqual OnesLike Real RealDiv
    SelectV2 Sin Snapshot Square StopGradient Sub ZerosLike
""")
# XLA gets these right on a tensor that it has padded. tests/backends/xla/test_lengths.py tries them.
IGNORE_PADDING = (ELEMENTWISE - {"OnesLike"}) | REDUCTIONS | names("Assert MatMul Rank Shape ShapeN Size")
IGNORE_PADDING |= names("""
    ConcatV2 Cumprod Cumsum ExpandDims GatherV2 LogSoftmax OneHot Pack Pad Reshape Softmax Squeeze StridedSlice
    Tile TopKV2 Transpose Where XlaDynamicSlice
""")


def why_foreign(operation: Operation) -> str | None:
    """What keeps this one operation, its regions apart, out of XLA by default."""
    kind = operation.kind
    if operation.device:
        return f"{kind} is placed on {operation.device}"
    for value in operation.inputs:
        if value.device:
            return f"{kind} uses a variable on {value.device}"
    for value in (*operation.outputs, *(operation.inputs[:1] if kind == "Assert" else operation.inputs)):
        if value.dtype not in XLA_DTYPES:
            return f"{kind} works on {value.dtype.name}"
    if kind in operators.ELEMENTWISE and operation.inputs[0].dtype.is_complex:
        if not (kind in COMPLEX or (kind == "Cast" and operation.outputs[0].dtype.is_complex)):
            return f"{kind} gives other answers on complex numbers under XLA"
    if operation.regions or kind in operators.CONTAINERS or kind in operators.VARIABLE_WRITES:
        return None
    constants = () if kind == "ReadVariableOp" else operators.STRUCTURAL.get(kind, operators.CHECKED.get(kind))
    if constants is None:
        if traits(operation) & Trait.RANDOM:
            return f"{kind} draws other numbers under XLA"
        return f"{kind} is not known to be as exact and as fast under XLA"
    if any(operation.inputs[i].constant is None for i in constants):
        return f"{kind} takes a size or an axis that is known only at run time"
    if kind == "StridedSliceGrad" and not operation.inputs[3].is_all(1):
        if any(bound.constant is None for bound in operation.inputs[1:3]):
            return f"{kind} has a stride beside a bound that is known only at run time"
    return None
