"""The gradient of a call as one function, which runs the forward part again.

The lists between a loop and its gradient then never leave compiled code, and TensorFlow would pay for each item.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import tensorflow as tf

from autocf.backends import graph
from autocf.backends.arithmetic import arithmetic_cost
from autocf.errors import AutocfError
from autocf.program import Builder, Operation, Region, Trait, Value, prune, rewrite, traits
from autocf.program.depth import deep_stack
from autocf.program.writing import as_function
from autocf.run.executable import program_of
from autocf.tf_private import backprop, functions, interception
from autocf.tf_private.execution import Concrete
from autocf.tf_private.interception import Gradients, Tensors


class Gradient(NamedTuple):
    """Both functions take the inputs of a call and the gradients of its differentiable outputs.

    Attributes:
        source: as it was traced, with a handle for each variable.
        function: the same, with the value of each variable.
        places: for each input of the call, where its gradient is among the outputs. None if it has none.
    """

    source: Concrete
    function: Concrete
    places: list[int | tf.IndexedSlices | None]

    def __call__(self, values: Tensors, incoming: Tensors) -> Gradients:
        outputs = functions.call_observed(self.function, [*values, *incoming])

        def gradient(place: int | tf.IndexedSlices | None) -> tf.Tensor | tf.IndexedSlices | None:
            if isinstance(place, tf.IndexedSlices):
                return tf.IndexedSlices(outputs[place.values], outputs[place.indices], outputs[place.dense_shape])
            return None if place is None else outputs[place]

        return list(map(gradient, self.places))


def pays(body: Region) -> bool:
    """Whether a second run gives the same, and its arithmetic costs less than the executor's overhead on one."""
    if traits(body) & (Trait.RANDOM | Trait.WRITES) or _with_values(body) is None:
        return False
    return arithmetic_cost(body) < graph.cost(body)


def values_of(inputs: Tensors, body: Region) -> dict[int, tf.Tensor]:
    """Reads the variables among a call's inputs, by position."""
    held = {position: value.element for position, value in enumerate(body.inputs) if value.element}
    return {i: tf.raw_ops.ReadVariableOp(resource=inputs[i], dtype=element.dtype) for i, element in held.items()}


@deep_stack()
def gradient_of(concrete: Concrete) -> Gradient | None:
    """None if it cannot be had in this way."""
    inputs: list[tf.Tensor] = []
    places: list[int | tf.IndexedSlices | None] = []

    def seed(output: tf.Tensor) -> tf.Tensor:
        inputs.append(tf.raw_ops.Placeholder(dtype=output.dtype, shape=output.shape))
        return inputs[-1]

    def body() -> list[tf.Tensor]:
        inputs.extend(interception.placeholders(concrete))
        outputs: list[tf.Tensor] = []

        def place(tensor: tf.Tensor) -> int:
            outputs.append(tensor)
            return len(outputs) - 1

        for found in interception.stored_gradient(concrete, list(inputs), seed):
            if isinstance(found, tf.IndexedSlices):
                places.append(tf.IndexedSlices(*map(place, (found.values, found.indices, found.dense_shape))))
            else:
                places.append(None if found is None else place(found))
        return outputs

    with tf.init_scope(), tf.device(None), backprop.unrecorded():
        source = functions.traced(f"gradient_of_{concrete.graph.name}", body, inputs, {})
        try:
            program = program_of(source, None)
        except AutocfError:
            return None
        # A custom gradient may use any state, and runs once.
        if source.captured_inputs or not places or (valued := _with_values(program.body)) is None:
            return None
        function = source if valued is program.body else as_function(valued, program.library).get_concrete_function()
    return Gradient(source, function, places)


def _with_values(body: Region) -> Region | None:
    """Takes the value of each variable in place of its handle. None if it does more with one than to read it."""
    handles = [value for value in body.inputs if value.dtype == tf.resource]
    values = {handle: handle.element.like() for handle in handles if handle.element}
    if len(values) < len(handles):
        return None

    def read(builder: Builder, operation: Operation) -> list[Value] | None:
        if operation.kind not in ("ReadVariableOp", "VariableShape") or not (value := values.get(operation.inputs[0])):
            return None
        is_shape = operation.kind == "VariableShape"
        return [builder.call(tf.shape, value, out_type=operation["out_type"]) if is_shape else value]

    if not handles:
        return body
    body = prune(rewrite(body, read))
    if any(value in values for value in _uses(body)):
        return None
    return Region.of([values.get(value, value) for value in body.inputs], body.operations, body.outputs)


def _uses(body: Region) -> Iterator[Value]:
    yield from body.outputs
    for operation in body.operations:
        yield from operation.uses
