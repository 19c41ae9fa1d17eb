"""TensorFlow's private API for stepping into the calls of a concrete function, and into their gradients."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

import tensorflow as tf
from tensorflow.python.client import pywrap_tf_session
from tensorflow.python.eager import backprop_util, cancellation, context, forwardprop_util, record
from tensorflow.python.eager.polymorphic_function import atomic_function, transform
from tensorflow.python.ops import handle_data_util
from tensorflow.python.saved_model import save_context

from autocf.tf_private.execution import Concrete, FunctionDef

Tensors = Sequence[tf.Tensor]
Gradients = Sequence[tf.Tensor | tf.IndexedSlices | None]
# From a call's inputs and the gradients of its differentiable outputs to the gradients of its inputs. None leaves them
# to TensorFlow.
Backward = Callable[[Tensors, Tensors], Gradients | None]
is_differentiable = backprop_util.IsTrainable
is_saving = save_context.in_save_context


class Interceptor(Protocol):
    def run(self, inputs: list[tf.Tensor]) -> Tensors | None:
        """Sees each call, eager or not, and gives its outputs or None for TensorFlow's own call."""

    def backward(self, concrete: Concrete, inputs: Tensors) -> Backward | None:
        """Sees each call that may be differentiated. For an eager one, what it gives must not give None."""


class _Definition(atomic_function.AtomicFunction):
    """Python's side of a defined function. Every export copies the definition from here."""

    __slots__ = ()
    interceptor: Interceptor
    unmarked: object = None

    @property
    def _c_func(self) -> object:
        return self.unmarked or super()._c_func

    @property
    def definition(self) -> FunctionDef:
        return copy.deepcopy(self._cached_definition) if self.unmarked else super().definition

    def call_flat(self, *args: tf.Tensor) -> Tensors:
        is_watched = context.context()._thread_local_data.op_callbacks or cancellation.context()
        outputs = None if is_watched else self.interceptor.run(list(args))
        return super().call_flat(*args) if outputs is None else outputs


class _Call:
    """What TensorFlow expects of the forward and backward halves of one call."""

    def __init__(self, concrete: Concrete, inputs: list[tf.Tensor], backward: Backward) -> None:
        self._concrete, self._inputs, self._backward = concrete, inputs, backward

    def forward(self) -> tuple[_Definition, list[tf.Tensor]]:
        return self._concrete._inference_function, self._inputs

    def record(self, outputs: Tensors) -> None:
        backward, differentiable = self._backward, list(filter(is_differentiable, outputs))
        if not differentiable:
            return
        if tf.executing_eagerly():
            record.record_operation(self._concrete.name, differentiable, self._inputs, _densely(backward, self._inputs))
            return
        node, stored = outputs[0].op, self._concrete._get_gradient_function()

        def gradient(op: tf.Operation, *incoming: tf.Tensor | tf.IndexedSlices | None) -> Gradients:
            pairs = [pair for pair in zip(op.outputs, incoming, strict=False) if is_differentiable(pair[0])]
            given = (tf.zeros_like(output) if x is None else x for output, x in pairs)
            # A node with more outputs has already been differentiated in TensorFlow's way.
            found = _densely(backward, list(op.inputs))(*given) if len(op.outputs) == len(outputs) else None
            return stored(op, *incoming) if found is None else found

        node._gradient_function = gradient
        record.record_operation(self._concrete.name, outputs, self._inputs, lambda *given: gradient(node, *given))


def _densely(backward: Backward, inputs: Tensors) -> Callable[..., Gradients | None]:
    return lambda *incoming: backward(inputs, list(map(tf.convert_to_tensor, incoming)))


class _Intercepted(Concrete):
    def _select_forward_and_backward_functions(self, args: list[tf.Tensor], kind: int, is_eager: bool) -> object:
        has_tangents = is_eager and forwardprop_util.pack_tangents(args).indices
        backward = None if has_tangents else self._inference_function.interceptor.backward(self, args)
        if backward is None:
            return super()._select_forward_and_backward_functions(args, kind, is_eager)
        return _Call(self, args, backward)


@functools.cache
def _intercepted(kind: type) -> type:
    """A loaded signature has a class of its own. The name shows in messages."""
    return type(kind.__name__, (_Intercepted, kind) if kind is not Concrete else (_Intercepted,), {})


def intercept(concrete: Concrete, interceptor: Interceptor) -> None:
    function = concrete._inference_function
    concrete.__class__, function.__class__, function.interceptor = (
        _intercepted(concrete.__class__),
        _Definition,
        interceptor,
    )
    # An outer graph holds only the definition, and TensorFlow takes the traced graph apart when this is dropped.
    function.graph_owner = concrete._garbage_collector


def interceptor_of(concrete: Concrete) -> Interceptor | None:
    return getattr(concrete._inference_function, "interceptor", None)


def mark(concrete: Concrete, attributes: Mapping[str, tf.compat.v1.AttrValue]) -> None:
    """Gives an intercepted function attributes that only the runtime sees. It must not have been called yet."""
    function, graph = concrete._inference_function, concrete.graph
    function._cached_definition, function.unmarked = function.definition, function._c_func
    # A defined function cannot be changed, and one made from a `FunctionDef` has no tracebacks for its errors.
    arguments = {tensor.op for tensor in graph.inputs}
    nodes = [op._c_op for op in graph.get_operations() if op not in arguments]
    ends = ([tensor._as_tf_output() for tensor in side] for side in (graph.inputs, graph.outputs))
    effects, name = [op._c_op for op in graph.control_outputs], function.name.decode()
    with graph._c_graph.get() as handle:
        marked = pywrap_tf_session.TF_GraphToFunction_wrapper(
            handle, name, False, nodes, *ends, [], effects, [], None, ""
        )
    for key, value in {**function.cached_definition.attr, **attributes}.items():
        pywrap_tf_session.TF_FunctionSetAttrValueProto(marked, key, value.SerializeToString())
    context.context().remove_function(name)
    context.context().add_c_function(marked)
    pywrap_tf_session.TF_DeleteFunction(marked)


def placeholders(concrete: Concrete) -> list[tf.Tensor]:
    """One for each of its inputs, captures included."""
    made = [tf.raw_ops.Placeholder(dtype=x.dtype, shape=x.shape) for x in concrete.graph.inputs]
    for original, placeholder in zip(concrete.graph.inputs, made, strict=True):
        handle_data_util.copy_handle_data(original, placeholder)
    return made


def stored_gradient(concrete: Concrete, inputs: Tensors, seed: Callable[[tf.Tensor], tf.Tensor]) -> Gradients:
    """Adds to the graph a call and TensorFlow's own gradient of it. `seed` gives the gradient of an output."""
    outputs = atomic_function.AtomicFunction.call_flat(concrete._inference_function, *inputs)
    node = outputs[0].op
    node._gradient_function = gradient = concrete._get_gradient_function()
    found: Gradients = gradient(node, *(seed(x) if is_differentiable(x) else None for x in outputs))
    return found


def has_attributes(concrete: Concrete) -> bool:
    """Such a function is XLA's, a dataset's, or one of several that Grappler chooses between."""
    return bool(set(concrete.function_def.attr) - {"_construction_context", "_input_shapes"})


def has_loop(graph: tf.Graph) -> bool:
    """In it, or in any function that it calls."""
    waiting, definitions = list(graph._functions.values()), {}
    while waiting:
        if (function := waiting.pop()).name not in definitions:
            definitions[function.name] = function.cached_definition
            waiting += function.children
    kinds = {op.type for op in graph.get_operations()} | {x.op for each in definitions.values() for x in each.node_def}
    return not kinds.isdisjoint(("While", "StatelessWhile"))


def _show_to_its_graph(concrete: Concrete) -> None:
    """A graph may hold a function, `autocf_on_defined`, that is to see the trace before anything calls it."""
    if callback := getattr(concrete.graph, "autocf_on_defined", None):
        concrete.graph.autocf_on_defined = None
        callback(concrete)


transform.CONCRETE_FUNCTION_CALLBACKS.append(_show_to_its_graph)
