"""TensorFlow's private API for standing in for `tf.function`, and for watching the functions that it made."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import MethodType
from typing import NamedTuple, TypeAlias

import tensorflow as tf
from tensorflow.python.data.ops import structured_function
from tensorflow.python.eager import context
from tensorflow.python.eager.polymorphic_function import function_type_utils, polymorphic_function, tf_method_target
from tensorflow.python.eager.polymorphic_function.polymorphic_function import Function
from tensorflow.python.framework import op_def_registry

# TensorFlow's own decorator, whatever `tf.function` is now.
tf_function = polymorphic_function.function
# Traces the function of a `map`, a `filter` or their like, in its constructor.
DatasetFunction: TypeAlias = structured_function.StructuredFunctionWrapper


@contextlib.contextmanager
def replaced_by(decorator: Callable[..., object]) -> Iterator[None]:
    earlier, tf.function = tf.function, decorator
    try:
        yield
    finally:
        tf.function = earlier


class Attempt(NamedTuple):
    has_traced: bool
    has_raised: bool
    # False if only a graph was asked for, as an export or a dataset does.
    is_call: bool = False


def watch_functions(observe: Callable[[Function, Sequence[object], Mapping[str, object], Attempt], None]) -> None:
    """From now on, `observe(function, args, kwargs, attempt)` follows each call and each request for a trace."""

    def watched(method: Callable[..., object]) -> Callable[..., object]:
        @functools.wraps(method)
        def call(self: Function, /, *args: object, **kwargs: object) -> object:
            traces, has_raised = len(self._function_cache), True
            try:
                result, has_raised = method(self, *args, **kwargs), False
                return result
            finally:
                observe(
                    self,
                    args,
                    kwargs,
                    Attempt(len(self._function_cache) > traces, has_raised, method.__name__ == "__call__"),
                )

        return call

    for name in ("__call__", "_get_concrete_function_garbage_collected"):
        setattr(Function, name, watched(getattr(Function, name)))


def watch_dataset_functions(observe: Callable[[Callable[..., object], tuple[object, ...], Attempt], None]) -> None:
    """From now on, `observe(function, specs, attempt)` follows each trace of a function by `tf.data`."""
    init = DatasetFunction.__init__

    @functools.wraps(init)
    def watched(self: DatasetFunction, func: Callable[..., object], *args: object, **kwargs: object) -> None:
        has_raised = True
        try:
            init(self, func, *args, **kwargs)
            has_raised = False
        finally:
            # `tf.data` unpacks an element that is a plain tuple.
            if (specs := getattr(self, "_input_structure", None)) is not None:
                observe(func, specs if type(specs) is tuple else (specs,), Attempt(True, has_raised))

    DatasetFunction.__init__ = watched


def python_of(function: Function) -> Callable[..., object]:
    """Its `python_function`, but a method is bound to its instance and not to TensorFlow's weak stand-in for that."""
    python: Callable[..., object] = function.python_function
    # The first trace replaces `__wrapped__` by AutoGraph's version.
    method = getattr(python, "__original_wrapped__", None)
    if isinstance(method, MethodType) and isinstance(method.__self__, tf_method_target.TfMethodTarget):
        return MethodType(method.__func__, method.__self__.target)
    return python


def copy_of(function: Function, python_function: Callable[..., object]) -> Function:
    """A `tf.function` with the same options, and no traces."""
    return function._clone(python_function)


def uses_autograph(function: Function) -> bool:
    return bool(function._autograph)


def as_declared(
    function: Function, args: Sequence[object], kwargs: Mapping[str, object]
) -> tuple[tuple[object, ...], dict[str, object]]:
    """The arguments, converted to the types of the function's input signature."""
    bound = function_type_utils.canonicalize_function_inputs(
        args, kwargs, function._function_type, function._default_values
    )
    return bound.args, bound.kwargs


def stateful_operations(concrete: tf.types.experimental.ConcreteFunction) -> list[str]:
    """The kinds of them in a graph, with those of its branches, loops and callees."""
    graph = concrete.graph.as_graph_def()
    nodes = [*graph.node, *(node for function in graph.library.function for node in function.node_def)]
    return [
        kind for kind in sorted({node.op for node in nodes}) if getattr(op_def_registry.get(kind), "is_stateful", 0)
    ]


def eager_constant(value: object) -> tf.Tensor:
    """An eager tensor, even while a graph is being built."""
    with context.eager_mode():
        return tf.constant(value)
