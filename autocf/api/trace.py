"""`trace_function`."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping

import numpy as np
import tensorflow as tf

from autocf.api.convert import convert
from autocf.errors import Location
from autocf.errors.program import CAPTURED_STATE, CAPTURED_TENSOR, SHARED_ARGUMENT
from autocf.program import Builder, Operation, Program, Region, Value, constant, prune, rewrite
from autocf.program.depth import deep_stack
from autocf.program.reading import Reader, value_like
from autocf.tf_private import CompositeTensor, execution


def trace_function(
    function: Callable[..., object], kwargs: Mapping[str, object], *, allow_constants: bool = False
) -> Program:
    """Converts and traces `function(**kwargs)`.

    Args:
        function: a function, or an `autocf.function`.
        kwargs: tensors, arrays, `tf.TypeSpec`s or structures of them become inputs. Other values are fixed.
        allow_constants: freeze the tensors that the function captures and the variables that it reads.
    """
    function = getattr(function, "python_function", function)
    name, location = getattr(function, "__name__", "program").strip("<>").replace("lambda", "program"), _line(function)
    fixed = {key: value for key, value in kwargs.items() if not any(map(_is_input, tf.nest.flatten(value)))}
    given = {key: value for key, value in kwargs.items() if key not in fixed}
    _refuse_sharing(given, location)
    parameters = {key: tf.nest.map_structure(_spec, value) for key, value in given.items()}
    converted = convert(function)

    def flat(*tensors: object) -> object:
        values = tf.nest.pack_sequence_as(list(parameters.values()), list(tensors), expand_composites=True)
        return converted(**dict(zip(parameters, values, strict=True)), **fixed)

    specs = tf.nest.flatten(list(parameters.values()), expand_composites=True)
    concrete = tf.function(flat, autograph=False).get_concrete_function(*specs)
    inputs = [value_like(tensor) for tensor in concrete.graph.inputs]
    reader = Reader()
    with deep_stack():
        body = prune(reader.region(concrete.graph, inputs[: len(specs)], inputs[len(specs) :]))
        captures = dict(zip(inputs[len(specs) :], concrete.captured_inputs, strict=True))
        if not allow_constants and (found := body.captures or execution.captures_constants(concrete.graph)):
            user = next((x for x in body.walk() if found is not True and set(found) & set(x.inputs)), None)
            raise CAPTURED_TENSOR(
                f"{name}() uses a tensor that is not its argument", user and user.location or location
            )
        body = _frozen(body, {value: captures[value] for value in body.captures}, location)
    result = tf.nest.map_structure(lambda x: None if x is None else _spec(x), concrete.structured_outputs)
    return Program(name, body, parameters, result, fixed, reader.library)


def _is_input(leaf: object) -> bool:
    return tf.is_tensor(leaf) or isinstance(leaf, (np.ndarray, np.generic, tf.TypeSpec, CompositeTensor))


def _spec(leaf: object) -> tf.TypeSpec:
    if isinstance(leaf, tf.TypeSpec):
        return leaf
    if isinstance(leaf, tf.Variable) or not isinstance(leaf, CompositeTensor):
        leaf = tf.convert_to_tensor(leaf)
    return tf.type_spec_from_value(leaf)


def _line(function: Callable[..., object]) -> Location | None:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return Location(code.co_filename, code.co_firstlineno) if code else None


def _refuse_sharing(arguments: Mapping[str, object], location: Location | None) -> None:
    names: dict[int, str] = {}
    for name, value in arguments.items():
        for leaf in filter(tf.is_tensor, tf.nest.flatten(value)):
            if (first := names.setdefault(id(leaf), name)) != name:
                raise SHARED_ARGUMENT(f"the same tensor is passed as {first!r} and as {name!r}", location)


def _frozen(body: Region, captures: Mapping[Value, tf.Tensor], location: Location | None) -> Region:
    """With captured tensors, and reads of captured variables, as constants."""
    handles = {value: tensor for value, tensor in captures.items() if value.dtype in (tf.resource, tf.variant)}

    def read_now(builder: Builder, operation: Operation) -> list[Value] | None:
        if operation.regions or not handles.keys() & set(operation.inputs):
            return None
        if operation.kind not in ("ReadVariableOp", "ResourceGather"):
            cause = f"{operation.kind} uses state that lives outside the program"
            raise CAPTURED_STATE(cause, operation.location or location)
        with tf.init_scope():
            content = tf.raw_ops.ReadVariableOp(resource=handles[operation.inputs[0]], dtype=operation["dtype"])
        value = constant(content.numpy(), content.dtype)
        if operation.kind == "ReadVariableOp":
            return [value]
        return [builder.call(tf.gather, value, operation.inputs[1], batch_dims=operation["batch_dims"])]

    if not all(hasattr(tensor, "numpy") for tensor in captures.values()):
        raise CAPTURED_STATE("it uses a tensor of the graph around it, which has no value yet", location)
    constants = {value: constant(x.numpy(), x.dtype) for value, x in captures.items() if value not in handles}
    return rewrite(body, read_now, constants)
