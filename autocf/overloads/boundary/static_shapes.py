"""Library functions that take a static shape. A size that only the run knows is None for them, and is checked then."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeGuard

import tensorflow as tf

from autocf.objects.classes import is_framework
from autocf.staging.control.branches import require
from autocf.staging.values.shape import LiveShape, shape_of
from autocf.staging.values.weak import Weak

_CHECKING = {"ensure_shape": tf.errors.InvalidArgumentError, "set_shape": ValueError}
_DESCRIBING = {*"TensorShape TensorSpec RaggedTensorSpec SparseTensorSpec TensorArray InputSpec".split()}
_DESCRIBING |= {"build", "compute_output_shape"}


def takes_static_shape(function: object) -> bool:
    name = getattr(function, "__name__", None)
    kinds = function, *type(getattr(function, "__self__", None)).__mro__
    return (name in _CHECKING or name in _DESCRIBING) and any(map(is_framework, kinds))


def has_weak_size(value: object) -> TypeGuard[Sequence[object]]:
    return (type(value) is list or type(value) is tuple) and Weak in map(type, value)


def call_with_shapes(
    call: Callable[..., tf.Tensor], function: Any, args: tuple[object, ...], kwargs: dict[str, object]
) -> object:
    args = tuple(shape_of(each) if has_weak_size(each) else each for each in args)
    kwargs = {name: shape_of(each) if has_weak_size(each) else each for name, each in kwargs.items()}
    given = [*args, *kwargs.values()]
    if function is tf.TensorShape:
        return given[0]
    result = call(function, *args, **kwargs)
    if error := _CHECKING.get(function.__name__):
        tensor = function.__self__ if result is None else result
        shape = next(each for each in given if type(each) is LiveShape)
        for axis, size in enumerate(shape.sizes()):
            if type(size) is Weak:
                fits = tf.equal(tf.shape(tensor)[axis], size.to(tf.int32))
                require(fits, f"the tensor does not have the size that is given for axis {axis}", error)
    return result
