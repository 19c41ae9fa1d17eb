"""Turns work on part of a variable into work on its value, whose checks are known."""

from __future__ import annotations

import tensorflow as tf

from autocf.optimize.folding import Answer
from autocf.program import Builder, Operation, Value

_SCATTERS = {
    f"ResourceScatter{form}{name}": getattr(tf, f"tensor_scatter_nd_{name.lower()}")
    for form in ("", "Nd")
    for name in ("Add", "Sub", "Update")
}
_PARTIAL = {*_SCATTERS, "ResourceGatherNd", "ResourceStridedSliceAssign"}


def whole_variables(builder: Builder, operation: Operation) -> Answer:
    """Reads the variable, changes the part, and assigns it again. XLA does all that in place."""
    if operation.kind not in _PARTIAL or operation.device:
        return None
    kind, (handle, *others) = operation.kind, operation.inputs
    if not handle.element or not all(x.is_static for x in (handle.element, *others)):
        return None
    if kind in _SCATTERS and "Nd" in kind and len(others[0].dimensions) < 2:
        return None
    content = read_variable(builder, handle)
    if kind == "ResourceGatherNd":
        return [builder.call(tf.gather_nd, content, others[0])]
    if kind in _SCATTERS and "Nd" in kind:
        changed = builder.call(_SCATTERS[kind], content, *others)
    elif kind in _SCATTERS:
        changed = builder.call(_scatter_rows, content, *others, kind)
    else:
        update = operation.but(kind="TensorStridedSliceUpdate", inputs=[content, *others], outputs=[content.like()])
        (changed,) = builder.add(update)
    builder.call_all(assign, handle, changed)
    return ()


def read_variable(builder: Builder, handle: Value) -> Value:
    assert handle.element
    return builder.call(_read, handle, handle.element.dtype, handle.element.shape)


def _read(handle: tf.Tensor, dtype: tf.DType, shape: tuple[int, ...]) -> tf.Tensor:
    content = tf.raw_ops.ReadVariableOp(resource=handle, dtype=dtype)
    content.set_shape(shape)
    return content


def assign(handle: tf.Tensor, content: tf.Tensor) -> tf.Operation:
    return tf.raw_ops.AssignVariableOp(resource=handle, value=content)


def _scatter_rows(content: tf.Tensor, rows: tf.Tensor, updates: tf.Tensor, kind: str) -> tf.Tensor:
    updates = tf.reshape(tf.broadcast_to(updates, rows.shape + content.shape[1:]), [-1, *content.shape[1:]])
    return _SCATTERS[kind](content, tf.reshape(rows, [-1, 1]), updates)
