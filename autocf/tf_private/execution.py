"""TensorFlow's private API for defining and calling functions. tests/function/test_private.py tests each use."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Callable, Iterator
from types import MethodType
from typing import Any

import tensorflow as tf
from tensorflow.compiler.tf2xla.ops import gen_xla_ops as xla_ops  # noqa: F401
from tensorflow.core.framework import function_pb2
from tensorflow.python.eager import context, execute, record
from tensorflow.python.framework import op_def_registry
from tensorflow.python.ops import control_flow_util_v2, handle_data_util

make_decorator = tf.__internal__.decorator.make_decorator
FuncGraph = tf.__internal__.FuncGraph
FunctionDef = function_pb2.FunctionDef


class Polymorphic(tf.__internal__.function.Function):
    """The class of `tf.function`, with a hook for what is traced in place of `python_function`."""

    _instance: weakref.ref[Any] | None = None

    def prepare(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """What to trace for the user's function. It must not refer to `self`, or dropped functions would linger."""
        return function

    def adopt(self, unbound: Any) -> None:
        """Called on the copy that TensorFlow makes of a method for one instance."""

    def _generate_scoped_tracing_options(self, scope: Any, scope_type: Any) -> Any:
        instance = self._instance
        prepared = self.prepare(self._unbound if instance else self._python_function)

        def scoped(*args: Any, **kwargs: Any) -> Any:
            with tf.compat.v1.get_default_graph()._variable_creator_scope(scope, priority=50):
                return prepared(instance(), *args, **kwargs) if instance else prepared(*args, **kwargs)

        return self._generate_tracing_options(make_decorator(self._python_function, scoped), scope_type)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        bound = super().__get__(instance, owner)
        if bound is not self and not isinstance(bound, MethodType) and bound._instance is None:
            bound.adopt(self)
            bound._unbound, bound._instance = self._python_function, weakref.ref(instance)
        return bound


def op_def(kind: str) -> Any:
    return op_def_registry.get(kind)


def held_type(tensor: Any) -> tuple[tf.DType, tf.TensorShape] | None:
    """The dtype and shape of what a list or a variable's handle holds."""
    data = handle_data_util.get_resource_handle_data(tensor)
    if not data or len(data.shape_and_type) != 1 or not data.shape_and_type[0].dtype:
        return None
    return tf.as_dtype(data.shape_and_type[0].dtype), tf.TensorShape(data.shape_and_type[0].shape)


def region_graphs(node: Any) -> list[Any]:
    """The branches of an `If` or `Case`, or the test and body of a `While`."""
    if node.type.endswith("While"):
        functions = {"_cond_graph": node.get_attr("cond"), "_body_graph": node.get_attr("body")}
        shapes = [tensor.shape for tensor in node.outputs]
    else:
        if node.type.endswith("If"):
            functions = {"_true_graph": node.get_attr("then_branch"), "_false_graph": node.get_attr("else_branch")}
        else:
            functions = {f"_branch_graph_{i}": branch for i, branch in enumerate(node.get_attr("branches"))}
        shapes = [tensor.shape for tensor in node.inputs[1:]]
    # A graph that was loaded, not traced, has only the definitions.
    return [
        getattr(node, traced, None) or control_flow_util_v2.get_func_graph(node, shapes, function.name)
        for traced, function in functions.items()
    ]


def inlinable_graph(call: Any) -> Any:
    """The graph of the function that a node calls, unless that function asks to stay whole."""
    function = _find_function(call.graph, call.get_attr("f").name)
    attributes = function.cached_definition.attr
    if any(name in attributes for name in ("_XlaMustCompile", "_noinline", "api_implements")):
        return None
    graph = function.graph
    return graph if len(graph.inputs) == len(call.inputs) and len(graph.outputs) >= len(call.outputs) else None


def function_definitions(graph: Any, name: str) -> dict[str, Any]:
    """The `FunctionDef` of that name and those that it needs."""
    found, waiting = {}, [_find_function(graph, name)]
    while waiting:
        function = waiting.pop()
        if function.name.decode() not in found:
            found[function.name.decode()] = function.cached_definition
            waiting += function.children
    return found


def _find_function(graph: Any, name: str) -> Any:
    while (function := graph._get_function(name)) is None:
        graph = graph.outer_graph
    return function


def evaluate(kind: str, inputs: list[Any], attributes: dict[str, Any], outputs: int) -> list[Any]:
    """Runs one operation now, on the CPU."""
    flat = tuple(getattr(part, "as_datatype_enum", part) for pair in attributes.items() for part in pair)
    with tf.init_scope(), context.eager_mode(), tf.device("CPU"):
        tensors = [tf.constant(content, dtype) for content, dtype in inputs]
        return execute.quick_execute(kind, outputs, tensors, flat, context.context())


@contextlib.contextmanager
def scratch_graph() -> Iterator[Any]:
    """A function's graph that takes nothing from its caller's scopes, and that no tape records."""
    with record.stop_recording(), tf.Graph().as_default(), FuncGraph("scratch").as_default() as graph:
        yield graph


def create_node(graph: Any, kind: str, inputs: list[Any], attributes: dict[str, Any]) -> Any:
    return graph._create_op_internal(kind, inputs, attrs=attributes)


def captures_constants(graph: Any) -> bool:
    """Whether it or a region in it has captured a small tensor, which TensorFlow copies in as a constant."""
    regions = (node for node in graph.get_operations() if node.type.endswith(("If", "Case", "While")))
    inner = (region for node in regions for region in region_graphs(node))
    return any(tensor.op.type == "Const" for tensor in graph.inputs) or any(map(captures_constants, inner))
