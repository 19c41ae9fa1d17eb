"""`function`: `tf.function` with autocf's converter and optimiser."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, overload

import tensorflow as tf

from autocf import frontend
from autocf.api.convert import convert
from autocf.errors.raised import restore
from autocf.passes import Passes
from autocf.tf_private import execution

Target = TypeVar("Target", bound=Callable[..., Any])


class Function(execution.Polymorphic):
    converts = True
    passes: Passes = None
    jit_compile: bool | None = None

    def prepare(self, function: Callable[..., Any]) -> Callable[..., Any]:
        converts, passes, whole = self.converts, self.passes, bool(self.jit_compile)

        def traced(*args: Any, **kwargs: Any) -> Any:
            tf.compat.v1.get_default_graph().autocf_compiles_whole = whole
            return (convert(function, passes=passes) if converts else function)(*args, **kwargs)

        return traced

    def adopt(self, unbound: Function) -> None:
        self.converts, self.passes, self.jit_compile = unbound.converts, unbound.passes, unbound.jit_compile

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().__call__(*args, **kwargs)
        except tf.errors.OpError as error:
            if (raised := restore(error)) is None:
                raise
        raise raised


@overload
def function(func: Target, input_signature: Any = None, *args: Any, **options: Any) -> Target: ...
@overload
def function(func: None = None, *args: Any, **options: Any) -> Callable[[Target], Target]: ...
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
    """`tf.function` with autocf's converter and optimiser."""
    frontend.DATABASE.select(passes)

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
