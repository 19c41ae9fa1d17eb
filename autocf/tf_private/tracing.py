"""The graph being traced and its operations: asking about them, watching them and copying them."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import tensorflow as tf
from tensorflow.python.distribute import distribute_lib
from tensorflow.python.eager import context
from tensorflow.python.framework import errors_impl, func_graph
from tensorflow.python.ops import control_flow_util, handle_data_util, op_selector, resource_variable_ops

from autocf.tf_private import keras_calls

InaccessibleTensorError = errors_impl.InaccessibleTensorError
UnliftableError = op_selector.UnliftableError
SymbolicTensor = tf.__internal__.SymbolicTensor
# What `assign` gives: the same variable, but tied to the operation that wrote it.
Assigned = resource_variable_ops._UnreadVariable
copy_handle_data = handle_data_util.copy_handle_data
# They raise on a symbolic tensor, and give a value on an eager one.
REFUSING_METHODS = {getattr(tf.Tensor, f"__{name}__").__code__ for name in ("array", "len", "iter", "bool")}
REFUSING_METHODS.add(resource_variable_ops.BaseResourceVariable.numpy.__code__)


def default_graph() -> tf.Graph:
    return tf.compat.v1.get_default_graph()


def has_effects(graph: tf.Graph) -> bool:
    return any(op._is_stateful for op in graph.get_operations())


def changes_state(operations: Iterable[tf.Operation]) -> bool:
    """A check does not, and a branch or loop has only the effects of what it holds."""
    inner = (each for op in operations for each in operations_in(op))
    return any(is_stateful(op) and op.type not in ("Assert", "If", "While", "Case") for op in inner)


def set_input(op: tf.Operation, place: int, tensor: tf.Tensor) -> None:
    op._update_input(place, tensor)


def kept(tensor: tf.Tensor) -> tf.Tensor:
    """Tells Grappler not to remove the operation that made it."""
    tensor.op._set_attr("_grappler_do_not_remove", tf.compat.v1.AttrValue(b=True))
    return tensor


def captures(graph: tf.Graph) -> list[tf.Tensor]:
    return [*graph.external_captures, *graph.deferred_external_captures]


def check(condition: tf.Tensor, message: Sequence[str | tf.Tensor]) -> None:
    """`Assert` puts brackets round each piece of its data, so the text is joined first."""
    is_constant = all(isinstance(piece, str) for piece in message)
    text = tf.constant("".join(message)) if is_constant else tf.strings.join(list(message))
    graph = default_graph()
    # TensorFlow does not make a check wait for the writes to variables before it. The last check waits for the rest.
    since_last = graph.get_operations()[getattr(graph, "autocf_last_check", 0) :]
    with tf.control_dependencies([op for op in since_last if op._is_stateful]):
        tf.raw_ops.Assert(condition=condition, data=[text])
    graph.autocf_last_check = graph.num_operations() - 1


def operations_in(op: tf.Operation) -> list[tf.Operation]:
    """The operation and all inside its branches or body."""
    return [
        op,
        *(inner for graph in regions_of(op) for each in graph.get_operations() for inner in operations_in(each)),
    ]


def in_xla_context() -> bool:
    return bool(control_flow_util.GraphOrParentsInXlaContext(default_graph()))


_watching = threading.RLock()


@contextlib.contextmanager
def watching_operations(watch: Callable[[tf.Operation], None]) -> Iterator[None]:
    """Shows it each operation that this thread makes, in any graph. TensorFlow's own callbacks miss calls."""
    thread = threading.current_thread()

    def watched(*args: object, **kwargs: object) -> tf.Operation:
        op = create(*args, **kwargs)
        if threading.current_thread() is thread:
            watch(op)
        return op

    with _watching:
        create, func_graph.FuncGraph._create_op_internal = func_graph.FuncGraph._create_op_internal, watched
        try:
            yield
        finally:
            func_graph.FuncGraph._create_op_internal = create


def lifts_variables(arguments: Mapping[str, object]) -> bool:
    """Whether a variable that is made now is to live outside the graph, on one device."""
    is_wanted = arguments.get("experimental_enable_variable_lifting") is not False and not distribute_lib.has_strategy()
    return bool(
        is_wanted and tf.compat.v1.executing_eagerly_outside_functions() and not keras_calls.only_infers_shapes()
    )


def all_operations(graph: tf.Graph) -> list[tf.Operation]:
    """The definitions of its nodes, with those of its branches, loops and callees."""
    whole = graph.as_graph_def()
    return [*whole.node, *(node for function in whole.library.function for node in function.node_def)]


def position_of(tensor: tf.Tensor) -> int:
    """Counts the operations of its graph in the order in which they were made."""
    return int(tensor.op._id)


def regions_of(op: tf.Operation) -> list[tf.Graph]:
    """The two arms of an `If`, or the body of a `While`."""
    return list(filter(None, (getattr(op, name, None) for name in ("_true_graph", "_false_graph", "_body_graph"))))


def has_lasting_effect(op: tf.Operation) -> bool:
    """Checks, reads and draws have none."""
    is_harmless = op.type in ("Assert", "ReadVariableOp", "ResourceGather", "CheckNumerics") or "Random" in op.type
    if regions := regions_of(op):
        return any(has_lasting_effect(inner) for region in regions for inner in region.get_operations())
    return bool(op._is_stateful) and not is_harmless


def is_stateful(op: tf.Operation) -> bool:
    return bool(op._is_stateful)


def is_kept(op: tf.Operation) -> bool:
    return "_grappler_do_not_remove" in op.node_def.attr


def captured_pairs(graph: tf.Graph) -> list[tuple[tf.Tensor, tf.Tensor]]:
    """Each placeholder for a tensor from outside, with that tensor."""
    return list(zip([*graph.internal_captures, *graph.deferred_internal_captures], captures(graph), strict=True))


def copy_operation(op: tf.Operation, inputs: Sequence[tf.Tensor], after: Sequence[tf.Operation] = ()) -> tf.Operation:
    """Makes it again in the present graph. The first copy of a branch or loop takes over the graphs of its regions."""
    graph, attributes = default_graph(), {name: x for name, x in op.node_def.attr.items() if name != "_class"}
    for value in attributes.values():
        for function in filter(None, (op.graph._get_function(each.name) for each in (value.func, *value.list.func))):
            graph._add_function_recursive(function)
    with tf.control_dependencies(after), tf.device(op.device) if op.device else contextlib.nullcontext():
        dtypes = [output.dtype for output in op.outputs]
        made = graph._create_op_internal(op.type, list(inputs), dtypes, attrs=attributes, name=op.name)
    for old, new in zip(op.outputs, made.outputs, strict=True):
        new.set_shape(old.shape)
        copy_handle_data(old, new)
        vars(new).update({name: value for name, value in vars(old).items() if name == "autocf_element"})
    made._gradient_function = op._gradient_function
    for name in ("_true_graph", "_false_graph", "_cond_graph", "_body_graph"):
        if (region := getattr(op, name, None)) is not None and region.outer_graph is op.graph:
            region.outer_graph = graph
            setattr(made, name, region)
    return made


def opaque_operation(name: str, inputs: Sequence[tf.Tensor], dtypes: Sequence[tf.DType]) -> tf.Operation:
    """Calls a function that does not exist. It can stand only in a graph that never runs."""
    given = [tensor.dtype.as_datatype_enum for tensor in inputs]
    attribute = tf.compat.v1.AttrValue
    attributes = {
        "Tin": attribute(list=attribute.ListValue(type=given)),
        "Tout": attribute(list=attribute.ListValue(type=[dtype.as_datatype_enum for dtype in dtypes])),
        "f": attribute(func=tf.compat.v1.NameAttrList(name=name)),
    }
    return default_graph()._create_op_internal(
        "StatefulPartitionedCall", list(inputs), dtypes, attrs=attributes, name=name
    )


@contextlib.contextmanager
def eagerly() -> Iterator[None]:
    """Also in a version 1 graph."""
    with tf.init_scope(), context.eager_mode(), tf.device(None):
        yield
