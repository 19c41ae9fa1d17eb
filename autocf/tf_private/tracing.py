"""What staging and lowering need of TensorFlow's private API."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.distribute import distribute_lib, mirrored_run
from tensorflow.python.eager import context, record
from tensorflow.python.framework import auto_control_deps, errors_impl, func_graph, ops
from tensorflow.python.ops import (
    cond_v2,
    control_flow_util,
    control_flow_util_v2,
    handle_data_util,
    list_ops,
    op_selector,
    resource_variable_ops,
    tensor_array_ops,
    while_v2,
)
from tensorflow.python.trackable import data_structures

from autocf.tf_private import emitting, keras_calls

ControlDependencies = auto_control_deps.AutomaticControlDependencies
InaccessibleTensorError = errors_impl.InaccessibleTensorError
UnliftableError = op_selector.UnliftableError
SymbolicTensor = tf.__internal__.SymbolicTensor
# What `assign` gives: the same variable, but tied to the operation that wrote it.
Assigned = resource_variable_ops._UnreadVariable
copy_handle_data = handle_data_util.copy_handle_data
lists = list_ops
unrecorded = record.stop_recording
AutoTrackable = tf.__internal__.tracking.AutoTrackable
# They raise on a symbolic tensor, and give a value on an eager one.
REFUSING_METHODS = {getattr(tf.Tensor, f"__{name}__").__code__ for name in ("array", "len", "iter", "bool")}
REFUSING_METHODS.add(resource_variable_ops.BaseResourceVariable.numpy.__code__)
TrackedList = data_structures.ListWrapper
TrackedDict = data_structures._DictWrapper
TRACKING_PROXIES = TrackedDict, data_structures._TupleWrapper

_GRAPHS = {
    "branch": control_flow_util_v2.CondBranchFuncGraph,
    "test": control_flow_util_v2.WhileCondFuncGraph,
    "body": control_flow_util_v2.WhileBodyFuncGraph,
}
_REGION_GRAPHS = {role: type(kind.__name__, (emitting.QuickCaptures, kind), {}) for role, kind in _GRAPHS.items()}


def default_graph() -> tf.Graph:
    return tf.compat.v1.get_default_graph()


def new_graph(role: str) -> tf.Graph:
    name = control_flow_util_v2.unique_fn_name("", role)
    return _REGION_GRAPHS[role](name, collections=default_graph()._collections)


def has_effects(graph: tf.Graph) -> bool:
    return any(op._is_stateful for op in graph.get_operations())


def changes_state(operations: Iterable[tf.Operation]) -> bool:
    """A check does not, and a branch or loop has only the effects of what it holds."""
    inner = (each for op in operations for each in operations_in(op))
    return any(is_stateful(op) and op.type not in ("Assert", "If", "While", "Case") for op in inner)


def set_signature(graph: tf.Graph, arguments: Sequence[tf.Tensor], outputs: Sequence[tf.Tensor]) -> None:
    graph.inputs = [*arguments, *graph.internal_captures, *graph.deferred_internal_captures]
    graph.outputs, graph.structured_outputs = list(outputs), list(outputs)
    graph.variables = list(graph._watched_variables)


def set_input(op: tf.Operation, place: int, tensor: tf.Tensor) -> None:
    op._update_input(place, tensor)


def kept(tensor: tf.Tensor) -> tf.Tensor:
    """Tells Grappler not to remove the operation that made it."""
    tensor.op._set_attr("_grappler_do_not_remove", tf.compat.v1.AttrValue(b=True))
    return tensor


def wrap_gradient(op: tf.Operation, wrap: Callable[[Callable[..., object]], Callable[..., object]]) -> None:
    """For this operation alone, and not in a saved graph."""
    with contextlib.suppress(LookupError):
        if gradient := ops.get_gradient_function(op):
            op._gradient_function = wrap(gradient)


def captures(graph: tf.Graph) -> list[tf.Tensor]:
    return [*graph.external_captures, *graph.deferred_external_captures]


def build_if(
    test: tf.Tensor, graphs: Sequence[tf.Graph], inputs: Sequence[list[tf.Tensor]], name: str
) -> list[tf.Tensor]:
    """`inputs` feeds each arm's parameters. An arm gets an unused parameter for what only the other takes."""
    whole, padded = {id(tensor): tensor for own in inputs for tensor in own}, []
    for graph, own in zip(graphs, inputs, strict=True):
        used = set(map(id, own))
        unused = [tensor for key, tensor in whole.items() if key not in used]
        with graph.as_default():
            graph.inputs = [*graph.inputs, *map(emitting.placeholder_like, unused)]
        padded.append([*own, *unused])
    return list(cond_v2._build_cond(test, *graphs, *padded, building_gradient=False, add_identities=False, name=name))


def build_while(
    initial: list[tf.Tensor],
    test: tf.Graph,
    body: tf.Graph,
    parallel_iterations: int,
    name: str,
    resolve: Callable[[tf.Tensor], tf.Tensor],
) -> list[tf.Tensor]:
    """The body has captured all that the test has, first and in the same order."""
    passed_on = [*body.internal_captures, *body.deferred_internal_captures]
    body.outputs.extend(passed_on)
    with test.as_default():
        while_v2._duplicate_body_captures_in_cond(test, captures(body)[len(test.external_captures) :])
    shapes = [tensor.shape for tensor in body.inputs]
    with tf.control_dependencies([*test.function_captures.control, *body.function_captures.control]):
        state = list(map(resolve, [*initial, *captures(body)]))
        return list(while_v2._build_while_op(state, test, body, shapes, parallel_iterations, name, len(body.outputs)))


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


def recording(tapes: Iterable[tf.GradientTape]) -> contextlib.ExitStack:
    """Resumes those of the tapes that have stopped but can still be asked for a gradient."""
    stack = contextlib.ExitStack()
    for tape in tapes:
        if not tape._recording and getattr(tape, "_tape", None) is not None:
            stack.enter_context(tape)
    return stack


def resized(buffer: tf.Tensor, size: emitting.Index) -> tf.Tensor:
    result = tf.raw_ops.TensorListResize(input_handle=buffer, size=size)
    copy_handle_data(buffer, result)
    return result


def in_xla_context() -> bool:
    return bool(control_flow_util.GraphOrParentsInXlaContext(default_graph()))


def array_implementation(array: tf.TensorArray) -> object:
    """The object that holds a TensorArray's flow, or None for an eager one."""
    return array._implementation if isinstance(array._implementation, tensor_array_ops._GraphTensorArrayV2) else None


def copy_array(array: tf.TensorArray) -> tf.TensorArray:
    return tensor_array_ops.build_ta_with_new_flow(array, array.flow)


def set_flow(array: tf.TensorArray, flow: tf.Tensor) -> None:
    array._implementation._flow = flow


def declaring_items(handle: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    """Says that a list holds tensors of this dtype, unless it says something already."""
    if not handle_data_util.get_resource_handle_data(handle).shape_and_type:
        handle_data_util.set_handle_data(handle, handle_data_util.create_handle_data(tf.TensorShape(None), dtype))
    return handle


def with_gradient(tensor: tf.Tensor, backward: Callable[[tf.Tensor], tf.Tensor]) -> tf.Tensor:
    """An identity with this gradient, for tapes and for `tf.gradients`, and not in a saved graph."""
    with record.stop_recording():
        result = emitting.identity(tensor)
    record.record_operation("Identity", [result], [tensor], lambda gradient: [backward(gradient)], lambda x: [x])
    result.op._gradient_function = lambda op, gradient: [backward(gradient)]
    return result


def tied(tensor: tf.Tensor, others: Sequence[tf.Tensor]) -> tf.Tensor:
    """An identity that also takes the others. Only in a saved graph does it give them a gradient, of zeros."""
    if not others:
        return tensor
    with record.stop_recording():
        result = tf.identity_n([tensor, *others])[0]
    copy_handle_data(tensor, result)
    result.op._set_attr("_autocf_tie", tf.compat.v1.AttrValue(b=True))
    record.record_operation("Identity", [result], [tensor], lambda gradient: [gradient], lambda x: [x])
    result.op._gradient_function = lambda op, gradient, *_: [gradient, *[None] * len(others)]
    return result


def real_inputs(op: tf.Operation) -> Sequence[tf.Tensor]:
    """Without those that `tied` has added."""
    inputs: Sequence[tf.Tensor] = op.inputs
    return inputs[:1] if op.type == "IdentityN" and "_autocf_tie" in op.node_def.attr else inputs


def is_in_a_loop() -> bool:
    graph = default_graph()
    while isinstance(graph, _GRAPHS["branch"]):
        graph = graph.outer_graph
    return isinstance(graph, _GRAPHS["body"])


def replica_graph() -> tf.Graph | None:
    """The graph in which this thread's replica began, and can meet the others."""
    thread = threading.current_thread()
    return vars(thread)["graph"] if isinstance(thread, mirrored_run._MirroredReplicaThread) else None


@contextlib.contextmanager
def before_a_failing_merge(fail: Callable[[], None]) -> Iterator[None]:
    """Calls `fail` if this thread's replica is to meet the others in another graph than the one it began in."""
    replica, thread = distribute_lib.get_replica_context(), threading.current_thread()
    is_replaced = isinstance(thread, mirrored_run._MirroredReplicaThread) and "_merge_call" not in vars(replica)
    merge = replica._merge_call

    def checked(*args: object) -> object:
        if default_graph() is not thread.graph:  # type: ignore[attr-defined]
            fail()
        return merge(*args)

    if is_replaced:
        replica._merge_call = checked
    try:
        yield
    finally:
        if is_replaced:
            del replica._merge_call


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


def is_control_flow(graph: tf.Graph) -> bool:
    return isinstance(graph, tuple(_GRAPHS.values()))


def all_operations(graph: tf.Graph) -> list[tf.Operation]:
    """The definitions of its nodes, with those of its branches, loops and callees."""
    whole = graph.as_graph_def()
    return [*whole.node, *(node for function in whole.library.function for node in function.node_def)]


def position_of(tensor: tf.Tensor) -> int:
    """Counts the operations of its graph in the order in which they were made."""
    return int(tensor.op._id)


def tracked_items(items: Any) -> list[object]:
    """The list that holds its items. Its own base, `list`, stays empty."""
    stored: list[object] = items._storage
    return stored


def accept_changes(tracked: Any) -> None:
    """A tracked list or dict compares its contents with a copy, and refuses to be saved if they differ."""
    if isinstance(tracked, TrackedList):
        tracked._last_wrapped_list_snapshot = tracked._storage
    else:
        tracked._self_last_wrapped_dict_snapshot = tracked.__wrapped__
    tracked._attribute_sentinel.invalidate_all()


def regions_of(op: tf.Operation) -> list[tf.Graph]:
    """The two arms of an `If`, or the body of a `While`."""
    return list(filter(None, (getattr(op, name, None) for name in ("_true_graph", "_false_graph", "_body_graph"))))


def has_gradient(op: tf.Operation) -> bool:
    try:
        return ops.get_gradient_function(op) is not None
    except LookupError:
        return True


def with_outer_captures(gradient: Callable[..., object], *args: object) -> object:
    """A custom gradient may read a variable, whose handle a branch's gradient takes only from the graph round it."""
    result, graph = gradient(*args), default_graph()
    while isinstance(graph, cond_v2._CondGradFuncGraph):
        for outer, inner in list(graph.captures):
            if isinstance(outer, ops.EagerTensor):
                graph.function_captures.add_or_replace(
                    id(outer), graph.outer_graph.capture(outer), inner, is_by_ref=False
                )
        graph = graph.outer_graph
    return result


def has_lasting_effect(op: tf.Operation) -> bool:
    """Checks, reads and draws have none."""
    is_harmless = op.type in ("Assert", "ReadVariableOp", "ResourceGather", "CheckNumerics") or "Random" in op.type
    if regions := regions_of(op):
        return any(has_lasting_effect(inner) for region in regions for inner in region.get_operations())
    return bool(op._is_stateful) and not is_harmless


def test_of(loop: tf.Operation) -> tf.Graph:
    return loop._cond_graph


def is_stateful(op: tf.Operation) -> bool:
    return bool(op._is_stateful)


def is_kept(op: tf.Operation) -> bool:
    return "_grappler_do_not_remove" in op.node_def.attr


def captured_pairs(graph: tf.Graph) -> list[tuple[tf.Tensor, tf.Tensor]]:
    """Each placeholder for a tensor from outside, with that tensor."""
    return list(zip([*graph.internal_captures, *graph.deferred_internal_captures], captures(graph), strict=True))


def list_items(items: tf.Tensor) -> tuple[tf.DType, tf.TensorShape] | None:
    """What TensorFlow has inferred of a list's items."""
    known = handle_data_util.get_resource_handle_data(items).shape_and_type
    return (tf.as_dtype(known[0].dtype), tf.TensorShape(known[0].shape)) if known else None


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


def watch_variables_of(graph: tf.Graph) -> None:
    """Tells the open tapes, and the graphs round the present one, of the variables that this graph has used."""
    for variable in graph._watched_variables:
        resource_variable_ops.variable_accessed(variable)


def is_recording(tape: object) -> bool:
    return isinstance(tape, tf.GradientTape) and bool(tape._recording)


def hides_control_flow(op: tf.Operation) -> bool:
    """Under a tape that may take higher derivatives, TensorFlow wraps each branch and loop in a call."""
    return op.type == "StatefulPartitionedCall" and "cflow_gradient_wrapper" in op.get_attr("f").name


@contextlib.contextmanager
def eagerly() -> Iterator[None]:
    """Also in a version 1 graph."""
    with tf.init_scope(), context.eager_mode(), tf.device(None):
        yield
