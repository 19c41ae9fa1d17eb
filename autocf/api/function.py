"""`function`: `tf.function` with autocf's converter and optimiser."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, overload

import tensorflow as tf

from autocf import frontend, optimize
from autocf.api.convert import convert
from autocf.api.exhausted import exhausted
from autocf.api.staged import Parameters, Result, Staged
from autocf.errors.raised import restore
from autocf.passes import Passes, Query, split
from autocf.progress import progress
from autocf.run import Dispatcher, Executable, xla_function, young_collections_only
from autocf.tf_private import execution


class Function(execution.Polymorphic):
    """A direct call runs an optimised plan. Tapes, outer traces, strategies and SavedModel get the traced graph."""

    # Keeps AutoGraph, in an enclosing `tf.function`, from converting `__call__`.
    autograph_info__ = None
    converts = True
    passes: Passes = None
    jit_compile: bool | None = None

    def prepare(self, function: Callable[..., Any]) -> Callable[..., Any]:
        converts, passes, whole = self.converts, self._queries()[0], bool(self.jit_compile)

        def traced(*args: Any, **kwargs: Any) -> Any:
            tf.compat.v1.get_default_graph().autocf_compiles_whole = whole
            with progress(f"tracing {tf.compat.v1.get_default_graph().name}"):
                return (convert(function, passes=passes) if converts else function)(*args, **kwargs)

        return traced

    def adopt(self, unbound: Function) -> None:
        self.converts, self.passes, self.jit_compile = unbound.converts, unbound.passes, unbound.jit_compile

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            if self.is_called_directly():
                return self._dispatcher.call(self, args, kwargs)
            return super().__call__(*args, **kwargs)
        except tf.errors.OpError as error:
            if (raised := restore(error) or exhausted(error)) is None:
                raise
        raise raised

    @young_collections_only()
    def get_concrete_function(self, /, *args: Any, **kwargs: Any) -> Any:
        return super().get_concrete_function(*args, **kwargs)

    def executable(self, /, *args: Any, **kwargs: Any) -> Executable:
        """What a direct call with these arguments runs: its `program`, `decisions` and `report`."""
        concrete, inputs, _ = self.resolve(args, kwargs)
        return self._dispatcher.executable(concrete, inputs)

    def xla_function(self, /, *args: Any, **kwargs: Any) -> tuple[Any, list[Any]]:
        """The whole function for XLA, as `autocf.run.xla_function` gives it, and the tensors to call that with."""
        concrete, inputs, _ = self.resolve(args, kwargs)
        compiled = xla_function(concrete, self._queries()[1], [tuple(tensor.shape) for tensor in inputs])
        return compiled, inputs + concrete.captured_inputs

    def experimental_get_compiler_ir(self, /, *args: Any, **kwargs: Any) -> Any:
        if not self.jit_compile:
            raise ValueError("Compiler IR can only be returned for functions marked with 'jit_compile=True'")
        given = tf.nest.map_structure(_example, (args, kwargs))
        compiled, inputs = self.xla_function(*given[0], **given[1])
        return compiled.experimental_get_compiler_ir(*inputs)

    @functools.cached_property
    def _dispatcher(self) -> Dispatcher:
        return Dispatcher(self._queries()[1], self.jit_compile)

    def _queries(self) -> list[Any]:
        """For the front end and for the optimiser."""
        return [None, None] if self.passes is None else split(self.passes, frontend.DATABASE, optimize.DATABASE)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_dispatcher"}


def _example(leaf: Any) -> Any:
    return tf.zeros(leaf.shape, leaf.dtype) if isinstance(leaf, tf.TensorSpec) else leaf


@overload
def function(
    func: Callable[Parameters, Result], input_signature: Any = None, *args: Any, **options: Any
) -> Staged[Parameters, Result]: ...
@overload
def function(
    func: None = None, *args: Any, **options: Any
) -> Callable[[Callable[Parameters, Result]], Staged[Parameters, Result]]: ...
def function(
    func: Any = None,
    input_signature: Any = None,
    autograph: bool = True,
    jit_compile: bool | None = None,
    reduce_retracing: bool = False,
    experimental_implements: Any = None,
    experimental_autograph_options: Any = None,
    experimental_attributes: Any = None,
    experimental_relax_shapes: bool | None = None,
    experimental_compile: bool | None = None,
    experimental_follow_type_hints: bool | None = None,
    *,
    passes: Passes = None,
) -> Any:
    """`tf.function` with autocf's converter and optimiser. It takes the same arguments, and these differ.

    Args:
        autograph: False traces the function as it is written.
        jit_compile: None compiles with XLA where that is safe and pays, True everywhere, False nowhere.
        passes: a query on the passes of the front end and the optimiser, such as "-optimize".
    """
    if passes is not None:
        passes, databases = Query.of(passes), (frontend.DATABASE, optimize.DATABASE)
        for database, query in zip(databases, split(passes, *databases), strict=True):
            database.select(query)

    def decorate(target: Any) -> Any:
        staged = Function(
            target,
            getattr(target, "__name__", "function"),
            input_signature=input_signature,
            autograph=False,
            reduce_retracing=reduce_retracing or bool(experimental_relax_shapes),
            experimental_implements=experimental_implements,
            experimental_attributes=experimental_attributes,
        )
        staged.converts, staged.passes = autograph, passes
        staged.jit_compile = experimental_compile if jit_compile is None else jit_compile
        return execution.make_decorator(target, staged, "tf.function")

    return decorate if func is None else decorate(func)
