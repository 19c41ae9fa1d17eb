"""TensorFlow's own `If` and `While`, built from graphs that autocf has traced."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import tensorflow as tf
from tensorflow.python.framework import auto_control_deps
from tensorflow.python.ops import cond_v2, control_flow_util_v2, while_v2

from autocf.tf_private import emitting
from autocf.tf_private.tracing import captures, default_graph

ControlDependencies = auto_control_deps.AutomaticControlDependencies
_GRAPHS = {
    "branch": control_flow_util_v2.CondBranchFuncGraph,
    "test": control_flow_util_v2.WhileCondFuncGraph,
    "body": control_flow_util_v2.WhileBodyFuncGraph,
}
_REGION_GRAPHS = {role: type(kind.__name__, (emitting.QuickCaptures, kind), {}) for role, kind in _GRAPHS.items()}


def new_graph(role: str) -> tf.Graph:
    name = control_flow_util_v2.unique_fn_name("", role)
    return _REGION_GRAPHS[role](name, collections=default_graph()._collections)


def set_signature(graph: tf.Graph, arguments: Sequence[tf.Tensor], outputs: Sequence[tf.Tensor]) -> None:
    graph.inputs = [*arguments, *graph.internal_captures, *graph.deferred_internal_captures]
    graph.outputs, graph.structured_outputs = list(outputs), list(outputs)
    graph.variables = list(graph._watched_variables)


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


def is_in_a_loop() -> bool:
    graph = default_graph()
    while isinstance(graph, _GRAPHS["branch"]):
        graph = graph.outer_graph
    return isinstance(graph, _GRAPHS["body"])


def is_control_flow(graph: tf.Graph) -> bool:
    return isinstance(graph, tuple(_GRAPHS.values()))


def test_of(loop: tf.Operation) -> tf.Graph:
    return loop._cond_graph


def hides_control_flow(op: tf.Operation) -> bool:
    """Under a tape that may take higher derivatives, TensorFlow wraps each branch and loop in a call."""
    return op.type == "StatefulPartitionedCall" and "cflow_gradient_wrapper" in op.get_attr("f").name
