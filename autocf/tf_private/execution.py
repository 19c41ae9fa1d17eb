"""TensorFlow's private API for defining and calling functions. tests/run and tests/program exercise each use."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import tensorflow as tf
from tensorflow.compiler.tf2xla.ops import gen_xla_ops
from tensorflow.core.framework import function_pb2, op_def_pb2
from tensorflow.core.function.polymorphism import function_type
from tensorflow.python import pywrap_tfe
from tensorflow.python.eager import context, core, execute, record
from tensorflow.python.eager.polymorphic_function import atomic_function, concrete_function
from tensorflow.python.framework import error_interpolation, op_def_registry, ops
from tensorflow.python.ops import control_flow_util_v2, handle_data_util, resource_variable_ops
from tensorflow.python.saved_model import function_deserialization

xla_ops = gen_xla_ops
FuncGraph = tf.__internal__.FuncGraph
FunctionDef: TypeAlias = function_pb2.FunctionDef
ArgDef: TypeAlias = op_def_pb2.OpDef.ArgDef
Concrete: TypeAlias = concrete_function.ConcreteFunction
EagerTensor = ops.EagerTensor
ResourceVariable = resource_variable_ops.ResourceVariable
content = EagerTensor._numpy


def define(functions: Sequence[FunctionDef]) -> None:
    for function in functions:
        context.context().add_function_def(function)


def undefine(names: Sequence[str]) -> None:
    for name in filter(context.context().has_function, reversed(names)):
        context.context().remove_function(name)


def loaded(functions: Sequence[FunctionDef], name: str) -> Callable[[list[tf.Tensor]], list[tf.Tensor]]:
    """One of these definitions as a function of flat tensors, which tapes and SavedModel can see into."""
    with tf.init_scope():
        found = function_deserialization.load_function_def_library(function_pb2.FunctionDefLibrary(function=functions))
    for each in found.values():
        # TensorFlow leaves the outputs out of the type, and `vectorized_map` then finds none.
        ends = each.graph.inputs, each.graph.outputs
        inputs, outputs = ([tf.TensorSpec(x.shape, x.dtype) for x in side] for side in ends)
        each._inference_function._function_type = function_type.from_structured_signature((inputs, {}), outputs)
    main = found[name]
    concrete = Concrete.from_func_graph(main.graph, main._inference_function.function_type, {})
    return lambda tensors: concrete._call_flat(tensors, []) or []


@functools.cache
def _without_unsafe_rewrites(serialized: bytes, folds: bool) -> bytes:
    """Grappler's arithmetic rewrites can lose a sum in a branch or loop."""
    config = tf.compat.v1.ConfigProto.FromString(serialized)
    rewrites = config.graph_options.rewrite_options
    rewrites.arithmetic_optimization = rewrites.OFF
    if not folds:
        rewrites.constant_folding = rewrites.OFF
    return bytes(config.SerializeToString())


def scoped_device() -> str:
    """The device of the innermost `tf.device`, or nothing."""
    name: str = context._context._thread_local_data.device_name
    return name


def run(name: str, inputs: list[tf.Tensor], count: int, folds: bool = True) -> list[tf.Tensor]:
    """Runs a defined function with `count` outputs on the present device. `folds` lets Grappler fold constants."""
    runtime = context.context()
    options = runtime.function_call_options
    config = _without_unsafe_rewrites(options.config_proto_serialized, folds)
    attributes = "executor_type", options.executor_type or "", "config_proto", config
    try:
        outputs: list[tf.Tensor] = pywrap_tfe.TFE_Py_Execute(
            runtime._handle, runtime.device_name, name, inputs, attributes, count
        )
        if runtime.is_async():
            # An error must reach this caller, who turns it into the user's exception.
            runtime.sync_executors()
    except core._NotOkStatusException as error:
        raise core._status_to_exception(error) from None
    return outputs


def run_traced(concrete: Concrete, inputs: list[tf.Tensor], folds: bool = True) -> list[tf.Tensor]:
    """Runs the traced graph itself. Its errors show the lines that made the failing node."""
    function = concrete._inference_function
    with atomic_function.InterpolateRuntimeError(function):
        return run(function.name.decode(), inputs, len(concrete.function_type.flat_outputs), folds)


def failed_nodes(error: tf.errors.OpError) -> list[str]:
    """The names of the nodes that TensorFlow has tagged in the error."""
    return [tag.name for tag in error_interpolation.parse_message(error.message)[2]]


def extend_message(error: tf.errors.OpError, text: str) -> None:
    error._message += text


@functools.cache
def op_def(kind: str) -> op_def_pb2.OpDef:
    return op_def_registry.get(kind)


def held_type(tensor: tf.Tensor) -> tuple[tf.DType, tf.TensorShape] | None:
    """The dtype and shape of what a list or a variable's handle holds."""
    data = tensor._handle_data if type(tensor) is EagerTensor else handle_data_util.get_resource_handle_data(tensor)
    if not data or len(data.shape_and_type) != 1 or not data.shape_and_type[0].dtype:
        return None
    return tf.as_dtype(data.shape_and_type[0].dtype), tf.TensorShape(data.shape_and_type[0].shape)


def region_graphs(node: tf.Operation) -> list[tf.Graph]:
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
    # A graph that was loaded has only the definitions, and forward mode rewrites those but not the traced graphs.
    traced: list[tf.Graph] = [getattr(node, attribute, None) for attribute in functions]
    if all(traced) and len(traced[-1].outputs) == len(node.outputs):
        return traced
    return [control_flow_util_v2.get_func_graph(node, shapes, function.name) for function in functions.values()]


def inlinable_graph(call: tf.Operation) -> tf.Graph | None:
    """The graph of the function that a node calls, unless that function asks to stay whole."""
    function = _find_function(call.graph, call.get_attr("f").name)
    attributes = function.cached_definition.attr
    if any(name in attributes for name in ("_XlaMustCompile", "_noinline", "api_implements")):
        return None
    graph = function.graph
    return graph if len(graph.inputs) == len(call.inputs) and len(graph.outputs) >= len(call.outputs) else None


def outlined_graph(call: tf.Operation) -> tf.Graph | None:
    """The graph of the function that a node calls, if that function only asks not to be inlined."""
    function = _find_function(call.graph, call.get_attr("f").name)
    attributes = function.cached_definition.attr
    is_special = "_XlaMustCompile" in attributes or "api_implements" in attributes
    return function.graph if "_noinline" in attributes and not is_special else None


def function_definitions(graph: tf.Graph, name: str) -> dict[str, FunctionDef]:
    """The `FunctionDef` of that name and those that it needs."""
    found, waiting = {}, [_find_function(graph, name)]
    while waiting:
        function = waiting.pop()
        if function.name.decode() not in found:
            found[function.name.decode()] = function.cached_definition
            waiting += function.children
    return found


def _find_function(graph: tf.Graph, name: str) -> atomic_function.AtomicFunction:
    while (function := graph._get_function(name)) is None:
        graph = graph.outer_graph
    return function


def evaluate(
    kind: str, inputs: Sequence[tuple[object, tf.DType]], attributes: dict[str, object], outputs: int
) -> list[tf.Tensor]:
    """Runs one operation now, on the CPU."""
    flat = tuple(getattr(part, "as_datatype_enum", part) for pair in attributes.items() for part in pair)
    with tf.init_scope(), context.eager_mode(), tf.device("CPU"):
        tensors = [tf.constant(content, dtype) for content, dtype in inputs]
        return list(execute.quick_execute(kind, outputs, tensors, flat, context.context()))


@contextlib.contextmanager
def scratch_graph() -> Iterator[tf.Graph]:
    """A function's graph that takes nothing from its caller's scopes, and that no tape records."""
    with record.stop_recording(), tf.Graph().as_default(), FuncGraph("scratch").as_default() as graph:
        yield graph


def create_node(
    graph: tf.Graph, kind: str, inputs: list[tf.Tensor], attributes: dict[str, tf.compat.v1.AttrValue]
) -> tf.Operation:
    return graph._create_op_internal(kind, inputs, attrs=attributes)


def captures_constants(graph: tf.Graph) -> bool:
    """Whether it or a region in it has captured a small tensor, which TensorFlow copies in as a constant."""
    regions = (node for node in graph.get_operations() if node.type.endswith(("If", "Case", "While")))
    inner = (region for node in regions for region in region_graphs(node))
    return any(tensor.op.type == "Const" for tensor in graph.inputs) or any(map(captures_constants, inner))
