"""Rules for one operation at a time."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from autocf.program import Builder, Operation, Value, constant, operators, traits
from autocf.program.building import refines
from autocf.program.ir import decode
from autocf.program.traits import EFFECT, STATEFUL
from autocf.tf_private import execution

Answer = Sequence[Value] | None

# A larger result is cheaper to compute than to store in the graph.
_FOLDED_SIZE = 1024
_FOLDABLE = {*operators.STRUCTURAL, "BroadcastArgs", "BroadcastGradientArgs", "ConcatOffset", "DynamicStitch"}
_FOLDABLE |= {"GatherV2", "InvertPermutation", "Slice", "StridedSlice"}
_FOLDABLE -= {"IdentityN", "XlaDynamicSlice", "XlaDynamicUpdateSlice"}
_RESHAPES = {"BroadcastTo", "EnsureShape", "Reshape", "Tile"}
# The operand that leaves the other as it is. Adding a float's zero would not: it turns -0.0 into 0.0.
_NEUTRAL = {"LogicalAnd": True, "LogicalOr": False, "Mul": 1, "AddV2": 0}


def known_shapes(builder: Builder, operation: Operation) -> Answer:
    """Turns the shape, size and rank of a tensor into constants, where they are known."""
    kind, inputs = operation.kind, operation.inputs
    if kind in ("Shape", "ShapeN") and all(value.is_static for value in inputs):
        return [constant(value.shape, operation.outputs[0].dtype) for value in inputs]
    if kind == "Size" and inputs[0].is_static:
        return [constant(inputs[0].size, operation.outputs[0].dtype)]
    if kind == "Rank" and inputs[0].shape is not None:
        return [constant(len(inputs[0].shape), tf.int32)]
    if kind == "VariableShape" and inputs[0].element and inputs[0].element.is_static:
        return [constant(inputs[0].element.shape, operation.outputs[0].dtype)]
    if kind == "ReadVariableOp" and (held := inputs[0].element) and held.shape is not None:
        # In the branches and loops of a loaded graph, TensorFlow has forgotten it.
        return builder.add(operation.but(outputs=[held.like()])) if operation.outputs[0].shape is None else None
    if (dimension := dimension_read_by(builder, operation)) and dimension[0].shape:
        size = dimension[0].shape[dimension[1]]
        return None if size is None else [constant(size, operation.outputs[0].dtype)]
    return None


def dimension_read_by(builder: Builder, operation: Operation | None) -> tuple[Value, int] | None:
    """The tensor and the axis, if the operation is `tf.shape(tensor)[axis]`."""
    if not operation or operation.kind != "StridedSlice" or operation.outputs[0].shape != ():
        return None
    shape, begin = builder.source(operation.inputs[0], "Shape"), operation.inputs[1].constant
    return (shape.inputs[0], int(begin[0])) if shape and begin is not None and begin.size == 1 else None


def constants(builder: Builder, operation: Operation) -> Answer:
    """Computes now what depends only on constants."""
    if operation.kind not in _FOLDABLE or any(value.constant is None for value in operation.inputs):
        return None
    if any((value.size or 0) > _FOLDED_SIZE for value in operation.outputs):
        return None
    inputs = [(value.constant, value.dtype) for value in operation.inputs]
    attributes = {name: decode(value) for name, value in operation.attributes.items() if name[0] != "_"}
    try:
        results = execution.evaluate(operation.kind, inputs, attributes, len(operation.outputs))
    except tf.errors.OpError:
        # It fails only on the inputs that reach it.
        return None
    return [constant(result.numpy(), result.dtype) for result in results]


def identities(builder: Builder, operation: Operation) -> Answer:
    """Drops operations that give back an input, and checks that cannot fail."""
    kind, inputs = operation.kind, operation.inputs
    if kind == "Assert":
        return () if _is(inputs[0], True) else None
    if kind == "IdentityN":
        return inputs
    result = _forwarded(builder, operation)
    return [result] if result and not operation.device and refines(result, operation.outputs[0]) else None


def _forwarded(builder: Builder, operation: Operation) -> Value | None:
    kind, inputs = operation.kind, operation.inputs
    if kind in ("Identity", "StopGradient", "Snapshot") or (kind == "AddN" and len(inputs) == 1):
        return inputs[0]
    if kind in _RESHAPES and inputs[0].is_static and inputs[0].shape == operation.outputs[0].shape:
        return inputs[0] if all(value.constant is not None for value in inputs[1:]) else None
    if kind == "StridedSlice" and inputs[0].is_static and inputs[0].shape == operation.outputs[0].shape:
        return inputs[0] if all(x.constant is not None for x in inputs[1:]) and inputs[3].is_all(1) else None
    if kind == "Cast":
        return _uncast(builder, operation)
    if kind == "LogicalNot" and (inner := builder.source(inputs[0], "LogicalNot")):
        return inner.inputs[0]
    if kind == "SelectV2" and inputs[0].shape == ():
        return _selected(*inputs)
    if kind in _NEUTRAL and not (kind == "AddV2" and not inputs[0].dtype.is_integer):
        for one, other in (inputs, inputs[::-1]):
            if _is(one, _NEUTRAL[kind]) or (one is other and one.dtype == tf.bool):
                return other
            if one.dtype == tf.bool and one.constant is not None and one.shape == other.shape == ():
                return one
    if kind == "TensorListStack" and (source := builder.source(inputs[0], "TensorListFromTensor")):
        return source.inputs[0]
    return None


def _uncast(builder: Builder, cast: Operation) -> Value | None:
    (value,), target = cast.inputs, cast.outputs[0].dtype
    inner = builder.source(value, "Cast")
    if inner and inner.inputs[0].dtype == target and np.can_cast(target.as_numpy_dtype, value.dtype.as_numpy_dtype):
        return inner.inputs[0] if target.is_integer == value.dtype.is_integer else None
    return value if value.dtype == target else None


def _selected(predicate: Value, then: Value, otherwise: Value) -> Value | None:
    if then is otherwise:
        return then
    if _is(then, True) and _is(otherwise, False) and then.dtype == tf.bool:
        return predicate
    if predicate.constant is not None and then.is_static and then.shape == otherwise.shape:
        return then if predicate.constant else otherwise
    return None


def _is(value: Value, scalar: object) -> bool:
    return value.shape == () and value.is_all(scalar)


def common_subexpressions(builder: Builder, operation: Operation) -> Answer:
    """Reuses what this region, or one around it, has already computed."""
    if operation.regions or traits(operation) & (STATEFUL | EFFECT) or "TensorList" in operation.kind:
        # Two equal lists are kept apart: each is then updated in place, and may hold elements of its own shape.
        return None
    if not operation.inputs or not operation.outputs:
        return None
    key = operation.settings, operation.inputs
    scope = builder
    while key not in scope.notes and scope.outer:
        scope = scope.outer
    # A later rule may have replaced the operation that was noted.
    earlier: Operation | None = scope.notes.get(key)
    if earlier and builder.producers.get(earlier.outputs[0]) is earlier:
        return earlier.outputs
    builder.notes[key] = operation
    return None


def repeated_writes(builder: Builder, write: Operation) -> Answer:
    """Makes once a write to a list that two ways out of a region both make. The first would have to copy the list."""
    if write.kind != "TensorListSetItem":
        return None
    earlier: Operation = builder.notes.setdefault((write.settings, write.inputs), write)
    return earlier.outputs if earlier is not write and builder.producers.get(earlier.outputs[0]) is earlier else None
