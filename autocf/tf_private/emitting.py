"""Adds autocf's own operations to a graph through the C API, at a fraction of what TensorFlow's Python wrappers cost.

Most operations of a trace are such plumbing. Where a scope, a tape or a callback has a say, the wrappers are used.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import tensorflow as tf
from tensorflow.python.client import pywrap_tf_session as c_api
from tensorflow.python.eager import context, record
from tensorflow.python.framework import func_graph, op_callbacks, op_def_registry, ops
from tensorflow.python.ops import handle_data_util
from tensorflow.python.util import tf_stack

AttrValue = tf.compat.v1.AttrValue
Dims = tuple[int | None, ...] | None
Attribute: TypeAlias = "tf.DType | bool | Dims"
# An int, or an int32 scalar.
Index: TypeAlias = "tf.Tensor | int"
# These cannot fail, so no message needs the line that made them.
_UNLOCATED = ("Placeholder", "Identity", "Const", "LogicalNot", "LogicalAnd", "LogicalOr", "TensorListReserve")


def _unscoped_graph(waits: bool = True) -> tf.Graph | None:
    """The graph of the function being traced, if nothing is set to mark its new operations. A capture never `waits`."""
    graph = ops.get_default_graph()
    if not isinstance(graph, func_graph.FuncGraph) or context.executing_eagerly():
        return None
    is_scoped = (
        (waits and graph._control_dependencies_stack)
        or graph._device_function_stack
        or graph._colocation_stack
        or graph._control_flow_context
        or graph._attr_scope_map
        or graph._gradient_override_map
        or op_callbacks.should_invoke_op_callbacks()
    )
    return None if is_scoped else graph


def _added(graph: tf.Graph, kind: str, inputs: Sequence[tf.Tensor], attributes: Mapping[str, bytes]) -> tf.Tensor:
    inputs = [tensor if getattr(tensor, "graph", None) is graph else graph.capture(tensor) for tensor in inputs]
    with graph._c_graph.get() as c_graph:
        description = c_api.TF_NewOperation(c_graph, kind, graph.unique_name(kind))
    for tensor in inputs:
        c_api.TF_AddInput(description, tensor._as_tf_output())
    for name, value in attributes.items():
        c_api.TF_SetAttrValueProto(description, name, value)
    try:
        made = c_api.TF_FinishOperation(description)
    except tf.errors.InvalidArgumentError as error:
        raise ValueError(error.message) from None
    if kind not in _UNLOCATED:
        c_api.TF_SetOpStackTrace(made, tf_stack.extract_stack())
    op = ops.Operation(made, ops.SymbolicTensor)
    op._init(graph)
    return op.outputs[0]


@functools.lru_cache(maxsize=1024, typed=True)
def _serialized(value: Attribute) -> bytes:
    if isinstance(value, tf.DType):
        return bytes(AttrValue(type=value.as_datatype_enum).SerializeToString())
    made = AttrValue(b=value) if isinstance(value, bool) else AttrValue(shape=tf.TensorShape(value).as_proto())
    return bytes(made.SerializeToString())


def emit(kind: str, *inputs: tf.Tensor, **attributes: Attribute) -> tf.Tensor:
    """As the function of that name in `tf.raw_ops`, for an operation with one output."""
    return _emitted(kind, inputs, attributes, not all(_is_discrete(tensor.dtype) for tensor in inputs))


def _emitted(
    kind: str, inputs: Sequence[tf.Tensor], attributes: Mapping[str, Attribute], is_differentiable: bool
) -> tf.Tensor:
    graph = _unscoped_graph()
    if graph is None or (is_differentiable and record.could_possibly_record()):
        names = (argument.name for argument in op_def_registry.get(kind).input_arg)
        return getattr(tf.raw_ops, kind)(**dict(zip(names, inputs, strict=True)), **attributes)
    return _added(graph, kind, inputs, {name: _serialized(value) for name, value in attributes.items()})


def _is_discrete(dtype: tf.DType) -> bool:
    return bool(dtype.is_integer or dtype.is_bool)


@functools.lru_cache(maxsize=1024, typed=True)
def _constant_attributes(value: int | tuple[int, ...], dtype: tf.DType) -> dict[str, bytes]:
    tensor = AttrValue(tensor=tf.make_tensor_proto(value, dtype))
    return {"value": tensor.SerializeToString(), "dtype": _serialized(dtype)}


def constant(value: int | tuple[int, ...], dtype: tf.DType) -> tf.Tensor:
    graph = _unscoped_graph()
    return (
        tf.constant(value, dtype) if graph is None else _added(graph, "Const", (), _constant_attributes(value, dtype))
    )


def operand(value: tf.Tensor | int | tuple[int, ...], dtype: tf.DType = tf.int32) -> tf.Tensor:
    """A tensor as it is, and for a number a constant that all its uses in this graph share."""
    if isinstance(value, tf.Tensor):
        return value
    if (graph := _unscoped_graph()) is None:
        return tf.constant(value, dtype)
    shared = graph.autocf_constants = getattr(graph, "autocf_constants", {})
    if (value, dtype) not in shared:
        shared[value, dtype] = constant(value, dtype)
    return shared[value, dtype]


def placeholder_like(tensor: tf.Tensor) -> tf.Tensor:
    return emit("Placeholder", dtype=tensor.dtype, shape=tensor._shape_tuple())


def identity(tensor: tf.Tensor) -> tf.Tensor:
    return tf.identity(tensor) if hasattr(tensor, "_handle_data") else emit("Identity", tensor)


def plus(left: Index, right: Index) -> Index:
    if isinstance(left, int) and not left:
        return right
    return _of_indices("AddV2", left, right) if tf.is_tensor(left) or tf.is_tensor(right) else left + right


def minus(left: Index, right: Index) -> Index:
    return _of_indices("Sub", left, right) if tf.is_tensor(left) or tf.is_tensor(right) else left - right


def _of_indices(kind: str, left: Index, right: Index) -> Index:
    return left if isinstance(right, int) and not right else emit(kind, operand(left), operand(right))


def _item_shape(dims: Dims) -> tf.Tensor:
    return operand(-1 if dims is None else tuple(-1 if size is None else size for size in dims))


def new_list(dtype: tf.DType, dims: Dims, size: Index) -> tf.Tensor:
    return emit("TensorListReserve", _item_shape(dims), operand(size), element_dtype=dtype)


def list_item(items: tf.Tensor, index: Index, dtype: tf.DType, dims: Dims) -> tf.Tensor:
    arguments = items, operand(index), _item_shape(dims)
    return _emitted("TensorListGetItem", arguments, {"element_dtype": dtype}, not _is_discrete(dtype))


def with_item(items: tf.Tensor, index: Index, item: tf.Tensor, may_grow: bool) -> tf.Tensor:
    arguments, attributes = (items, operand(index), item), {"resize_if_index_out_of_bounds": may_grow}
    made = _emitted("TensorListSetItem", arguments, attributes, not _is_discrete(item.dtype))
    handle_data_util.copy_handle_data(items, made)
    return made


class QuickCaptures:
    """For a function's graph. A capture's placeholder is made without the round trip through a type spec."""

    def _capture_helper(self: tf.Graph, tensor: tf.Tensor, name: str) -> tf.Tensor:
        captures, inputs = self._function_captures, self.inputs
        if (
            id(tensor) not in captures._by_val_internal
            and tensor.dtype != tf.resource
            and self is _unscoped_graph(False)
        ):
            attributes = {"dtype": _serialized(tensor.dtype), "shape": _serialized(tensor._shape_tuple())}
            placeholder = _added(self, "Placeholder", (), attributes)
            if tensor.dtype == tf.variant:
                handle_data_util.copy_handle_data(tensor, placeholder)
            captures.add_or_replace(id(tensor), tensor, placeholder, _spec(tensor._shape_tuple(), tensor.dtype))
            inputs.append(placeholder)
        return captures._create_placeholder_helper(self, tensor, name)


_spec = functools.lru_cache(maxsize=1024)(tf.TensorSpec)
