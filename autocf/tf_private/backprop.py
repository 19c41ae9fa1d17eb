"""Tapes, and the gradients of single operations."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Sequence

import tensorflow as tf
from tensorflow.python.eager import record
from tensorflow.python.framework import ops
from tensorflow.python.ops import cond_v2, resource_variable_ops

from autocf.tf_private import emitting
from autocf.tf_private.tracing import copy_handle_data, default_graph

unrecorded = record.stop_recording


def wrap_gradient(op: tf.Operation, wrap: Callable[[Callable[..., object]], Callable[..., object]]) -> None:
    """For this operation alone, and not in a saved graph."""
    with contextlib.suppress(LookupError):
        if gradient := ops.get_gradient_function(op):
            op._gradient_function = wrap(gradient)


def recording(tapes: Iterable[tf.GradientTape]) -> contextlib.ExitStack:
    """Resumes those of the tapes that have stopped but can still be asked for a gradient."""
    stack = contextlib.ExitStack()
    for tape in tapes:
        if not tape._recording and getattr(tape, "_tape", None) is not None:
            stack.enter_context(tape)
    return stack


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


def watch_variables_of(graph: tf.Graph) -> None:
    """Tells the open tapes, and the graphs round the present one, of the variables that this graph has used."""
    for variable in graph._watched_variables:
        resource_variable_ops.variable_accessed(variable)


def is_recording(tape: object) -> bool:
    return isinstance(tape, tf.GradientTape) and bool(tape._recording)
