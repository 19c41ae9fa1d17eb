"""TensorFlow's private API for defining and calling functions. tests/function/test_private.py tests each use."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from types import MethodType
from typing import Any

import tensorflow as tf

make_decorator = tf.__internal__.decorator.make_decorator


class Polymorphic(tf.__internal__.function.Function):
    """The class of `tf.function`, with a hook for what is traced in place of `python_function`."""

    _instance: weakref.ref[Any] | None = None

    def prepare(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """What to trace for the user's function. It must not refer to `self`, or dropped functions would linger."""
        return function

    def adopt(self, unbound: Any) -> None:
        """Called on the copy that TensorFlow makes of a method for one instance."""

    def _generate_scoped_tracing_options(self, scope: Any, scope_type: Any) -> Any:
        instance = self._instance
        prepared = self.prepare(self._unbound if instance else self._python_function)

        def scoped(*args: Any, **kwargs: Any) -> Any:
            with tf.compat.v1.get_default_graph()._variable_creator_scope(scope, priority=50):
                return prepared(instance(), *args, **kwargs) if instance else prepared(*args, **kwargs)

        return self._generate_tracing_options(make_decorator(self._python_function, scoped), scope_type)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        bound = super().__get__(instance, owner)
        if bound is not self and not isinstance(bound, MethodType) and bound._instance is None:
            bound.adopt(self)
            bound._unbound, bound._instance = self._python_function, weakref.ref(instance)
        return bound
