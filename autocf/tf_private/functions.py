"""TensorFlow's private API for being a `tf.function`, and for tracing a function past its cache."""

from __future__ import annotations

import contextlib
import operator
import weakref
from collections.abc import Callable, Sequence
from types import MethodType
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.function.capture import capture_container
from tensorflow.core.function.polymorphism import function_cache, function_type
from tensorflow.python.eager import cancellation, context, lift_to_graph, record
from tensorflow.python.eager.polymorphic_function import (
    eager_function_run,
    function_context,
    function_type_utils,
    polymorphic_function,
)
from tensorflow.python.framework import func_graph, ops, random_seed

from autocf.tf_private import GraphFunction
from autocf.tf_private.execution import Concrete, EagerTensor

make_decorator = tf.__internal__.decorator.make_decorator
_TRACED_STATE = (
    "_concrete_variable_creation_fn",
    "_no_variable_creation_config",
    "_variable_creation_config",
    "_created_variables",
)


class Polymorphic(GraphFunction):
    """The class of `tf.function`, with a hook for what is traced in place of `python_function`."""

    _instance: weakref.ref[object] | None = None

    def prepare(self, function: Callable[..., object]) -> Callable[..., object]:
        """What to trace for the user's function. It must not refer to `self`, or dropped functions would linger."""
        return function

    def copy_options(self, original: Any) -> None:
        """Called on a copy that TensorFlow makes, as it does of a method for each instance."""

    @property
    def target(self) -> Callable[..., object]:
        """The user's function. For a method of an instance, it still takes that instance."""
        function: Callable[..., object] = self._unbound if self._instance else self._python_function
        return function

    def _generate_scoped_tracing_options(self, scope: Callable[..., tf.Variable], scope_type: object) -> object:
        instance, prepared = self._instance, self.prepare(self.target)

        def scoped(*args: object, **kwargs: object) -> object:
            with tf.compat.v1.get_default_graph()._variable_creator_scope(scope, priority=50):
                return prepared(instance(), *args, **kwargs) if instance else prepared(*args, **kwargs)

        return self._generate_tracing_options(make_decorator(self._python_function, scoped), scope_type)

    def _initialize(self, args: object, kwds: object, add_initializers_to: Initializers) -> None:
        """After a first trace that fails, TensorFlow would take the next call for a later one."""
        try:
            super()._initialize(args, kwds, add_initializers_to)
        except BaseException:
            for name in _TRACED_STATE:
                setattr(self, name, None)
            initialize(add_initializers_to)
            raise

    def _clone(self, python_function: Callable[..., object]) -> object:
        """`strategy.run` calls this, to put its own loop over the replicas inside the function."""
        clone = super()._clone(python_function)
        clone.__class__ = type(self)
        clone.copy_options(self)
        return clone

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        bound = super().__get__(instance, owner)
        if bound is not self and not isinstance(bound, MethodType) and bound._instance is None:
            bound.copy_options(self)
            bound._unbound, bound._instance = self._python_function, weakref.ref(instance)
        return bound

    def __getstate__(self) -> dict[str, object]:
        """A copy has no traces, which hold the original's variables."""
        fresh = {
            "_function_cache": function_cache.FunctionCache(),
            "_function_captures": capture_container.FunctionCaptures(),
        }
        return {**super().__getstate__(), **dict.fromkeys(_TRACED_STATE), **fresh}

    def declared(
        self, args: tuple[object, ...], kwargs: dict[str, object]
    ) -> tuple[tuple[object, ...], dict[str, object]]:
        """The arguments, converted to the types of the input signature."""
        bound = function_type_utils.canonicalize_function_inputs(
            args, kwargs, self._function_type, self._default_values, self._is_pure
        )
        return bound.args, bound.kwargs

    def resolve(self, args: tuple[object, ...], kwargs: dict[str, object]) -> tuple[Concrete, list[tf.Tensor]]:
        """The concrete function that someone else's graph would call, and its flat arguments."""
        args, kwargs = self.declared(args, kwargs)
        concrete = self._get_concrete_function_garbage_collected(*args, **kwargs)
        return concrete, concrete.function_type.unpack_inputs(concrete.function_type.bind(*args, **kwargs))

    def cached_traces(self) -> list[Concrete]:
        return list(self._function_cache.values())

    def drop_traces(self, is_outdated: Callable[[Concrete], bool]) -> None:
        for (scope, kind), concrete in list(self._function_cache._primary.items()):
            if is_outdated(concrete):
                self._function_cache.delete(kind, scope)

    @property
    def function_attributes(self) -> dict[str, object]:
        shared = {"shared_rendezvous": self._shared_rendezvous} if self._shared_rendezvous else {}
        return {**self._attributes, **shared}


Initializers = list[tuple[tf.Variable, tf.Tensor]]


def initialize(initializers: Initializers) -> None:
    """Gives variables that a trace made their first values, unless those depend on its arguments."""
    with contextlib.suppress(lift_to_graph.UnliftableError):
        GraphFunction._initialize_uninitialized_variables(None, initializers)


def runs_graphs_now() -> bool:
    return bool(context.context()._thread_local_data.is_eager and not eager_function_run.RUN_FUNCTIONS_EAGERLY)


def is_observed() -> bool:
    """Whether something records the operations that run now, or may cancel them."""
    return bool(
        record.could_possibly_record() or context.context()._thread_local_data.op_callbacks or cancellation.context()
    )


def strategy_scope() -> object:
    """What a distribution strategy makes a trace depend on. None if there is no strategy."""
    return function_context.make_function_context() if ops.get_default_graph()._distribution_strategy_stack else None


def traced(
    name: str, body: Callable[[], list[tf.Tensor]], inputs: list[tf.Tensor], attributes: dict[str, object]
) -> Concrete:
    """Traces a function of flat tensors. The body appends its placeholders to `inputs` as it comes to need them."""
    initializers: Initializers = []

    def create(create_next: Callable[..., tf.Variable], **arguments: object) -> tf.Variable:
        if arguments.get("experimental_enable_variable_lifting") is False:
            return create_next(**arguments)
        return polymorphic_function.UnliftedInitializerVariable(add_initializers_to=initializers, **arguments)

    def scoped() -> list[tf.Tensor]:
        with tf.compat.v1.get_default_graph()._variable_creator_scope(create, priority=50):
            return body()

    try:
        graph = func_graph.func_graph_from_py_func(name, scoped, (), {})
    finally:
        initialize(initializers)
    graph.inputs = [*inputs, *graph.inputs]
    graph.structured_input_signature = tuple(tf.TensorSpec(x.shape, x.dtype) for x in inputs), {}
    kind = function_type.from_structured_signature(
        graph.structured_input_signature, graph.structured_outputs, graph.function_captures.capture_types
    )
    return Concrete.from_func_graph(graph, kind, attributes, shared_func_graph=False)


def call_observed(concrete: Concrete, inputs: list[tf.Tensor]) -> list[tf.Tensor]:
    """Calls it as `tf.function` would, so that tapes see the call."""
    outputs = concrete._call_flat(inputs, concrete.captured_inputs)
    return [x for x in tf.nest.flatten(outputs, expand_composites=True) if x is not None]


def fixed_captures(concrete: Concrete) -> list[tf.Tensor] | None:
    """What it captures, unless some of that is computed at each call."""
    return None if any(map(callable, concrete._captured_inputs)) else list(concrete.captured_inputs)


def packer(concrete: Concrete) -> Callable[[Sequence[tf.Tensor]], object]:
    """A function from the flat outputs to the structured result."""
    kind = concrete.function_type
    return operator.itemgetter(0) if type(kind.output) is tf.TensorSpec else kind.pack_output


def tensor_type(tensor: tf.Tensor) -> tuple[int, tuple[int, ...]]:
    """Of an eager tensor: the cheapest way to its dtype and shape."""
    return tensor._datatype_enum(), tensor._shape_tuple()


def serial_number(tensor: tf.Tensor) -> int:
    """Of an eager tensor. Unlike its id, no later tensor has it."""
    return int(tensor._id)


def scalar(number: float, dtype: tf.DType) -> tf.Tensor:
    """Past the cache of `tf.constant`, which a counter would fill."""
    return EagerTensor(np.asarray(number, dtype.as_numpy_dtype), context.context().device_name, dtype.as_datatype_enum)


global_seed = context.global_seed


def number_draws_from(graph: tf.Graph, first: int) -> None:
    """Under a global seed, a graph numbers its random operations from 0, and equal numbers give equal draws."""
    random_seed._graph_to_seed_dict[graph] = first


def next_draw(graph: tf.Graph) -> int:
    return int(random_seed._graph_to_seed_dict.get(graph, 0))
