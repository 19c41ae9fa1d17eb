"""Python's operators on a guarded union: each is applied to every option, under that option's predicate."""

from __future__ import annotations

import copy
import operator
import sys
from collections.abc import Callable

import tensorflow as tf

from autocf.overloads.boundary.returning import behind_library
from autocf.overloads.callees import call
from autocf.overloads.syntax import in_place
from autocf.staging.control.splitting import split
from autocf.staging.values.staged import ARITHMETIC, COMPARISONS, UNARY
from autocf.staging.values.union import GuardedUnion, narrow


def _forward(function: Callable[..., object]) -> Callable[..., object]:
    def method(self: GuardedUnion, *operands: object) -> object:
        return split(self, lambda value: function(value, *map(narrow, operands)))

    return method


def _reflected(name: str) -> Callable[[GuardedUnion, object], object]:
    def method(self: GuardedUnion, left: object) -> object:
        if hasattr(type(left), f"__i{name}__") and in_place.is_running(sys._getframe(1)):
            return in_place.staged(name)(left, self)
        return split(self, lambda value: getattr(operator, f"__{name}__")(narrow(left), value))

    return method


def _getattr(self: GuardedUnion, name: str) -> object:
    # Libraries probe for protocols by private names, and must not set off a branch.
    if name.startswith(("__", "_tf_", "_keras_", "_type_spec", "is_tensor_like", "autocf_")):
        raise AttributeError(name)
    return split(self, lambda value: getattr(value, name))


def _store(change: Callable[..., None]) -> Callable[..., None]:
    def method(self: GuardedUnion, name: str, *new: object) -> None:
        split(self, lambda owner: change(owner, name, *new))

    return method


def _convert(
    value: GuardedUnion, dtype: tf.DType | None = None, name: str | None = None, as_ref: bool = False
) -> tf.Tensor:
    return behind_library(lambda: split(value, lambda option: tf.convert_to_tensor(option, dtype)))


_METHODS: dict[str, Callable[..., object]] = {
    **{name: _forward(getattr(operator, f"__{name}__")) for name in (*ARITHMETIC, *COMPARISONS, *UNARY)},
    **{f"i{name}": in_place.staged(name) for name in ARITHMETIC},
    **{f"r{name}": _reflected(name) for name in ARITHMETIC},
    "getattr": _getattr,
    "setattr": _store(setattr),
    "delattr": _store(delattr),
    "copy": _forward(copy.copy),
    "call": lambda self, *args, **kwargs: call(self)(*args, **kwargs),
}
for _name, _method in _METHODS.items():
    setattr(GuardedUnion, f"__{_name}__", _method)
tf.register_tensor_conversion_function(GuardedUnion, _convert)
