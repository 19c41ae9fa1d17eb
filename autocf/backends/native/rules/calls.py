"""A function that asks not to be inlined, as those of a dict's hash index do, is compiled once and called."""

from __future__ import annotations

import tensorflow as tf

from autocf.backends.native.rules.table import Context, rule
from autocf.backends.native.values import Held
from autocf.optimize import folding
from autocf.program import Operation, Region, prune, rewrite
from autocf.program.reading import Reader, value_like
from autocf.tf_private import execution


def _callee(call: Operation) -> Region | None:
    """None unless it works on plain tensors, on any device, and all that it calls in turn can be compiled too."""
    if call.origin is None or call.device or (graph := execution.outlined_graph(call.origin)) is None:
        return None
    if not hasattr(graph, "autocf_body"):
        body = Reader().region(graph, list(map(value_like, graph.inputs)))
        body = prune(rewrite(body, lambda *step: folding.known_shapes(*step) or folding.constants(*step)))
        graph.autocf_body = body if all(map(_is_plain, body.walk())) else None
    callee: Region | None = graph.autocf_body
    is_alike = callee and (len(callee.inputs), len(callee.outputs)) == (len(call.inputs), len(call.outputs))
    return callee if is_alike else None


def _is_plain(step: Operation) -> bool:
    if step.device or any(value.dtype in (tf.variant, tf.resource) for value in (*step.inputs, *step.outputs)):
        return False
    if step.regions:
        return (step.regions[0].outputs if step.kind == "While" else step.inputs)[0].shape == ()
    names_function = any(value.HasField("func") or value.list.func for value in step.attributes.values())
    return not names_function or (step.kind == "PartitionedCall" and _callee(step) is not None)


@rule("PartitionedCall", takes=_callee, updates=True, any_type=True)
def _call(context: Context, call: Operation) -> list[Held]:
    callee = _callee(call)
    assert callee
    return context.call_function(callee, call.inputs)
