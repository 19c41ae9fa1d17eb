"""A NumPy argument is a tensor, as under `tf.function`, until the code does what tells the two apart."""

from __future__ import annotations

import sys
from typing import NoReturn

import tensorflow as tf

from autocf.errors.staging import NEEDS_VALUE
from autocf.staging.trace import is_users, refusal
from autocf.staging.values.staged import ARITHMETIC
from autocf.tf_private import tracing


class ArrayArgument(tracing.SymbolicTensor):
    """On some path at least, eager has the caller's array here, or a view of it."""

    __slots__ = ()

    def __getitem__(self, index: object) -> tf.Tensor:
        return viewing(super().__getitem__(index), self)

    def refuse(self) -> NoReturn:
        """The call is then traced again, with a staged array."""
        cause = "a NumPy argument is changed in place, or asked for its class"
        raise refusal(NEEDS_VALUE, cause, remedy="pass a tensor, or an array that is writable and contiguous.")


def _in_place(array: ArrayArgument, other: object) -> object:
    """A library's code has been given a tensor in eager too."""
    is_changed = array.shape.rank != 0 and is_users(sys._getframe(1))
    return array.refuse() if is_changed else NotImplemented


for _name in ARITHMETIC:
    setattr(ArrayArgument, f"__i{_name}__", _in_place)
# Python's own error messages show the name of the class.
ArrayArgument.__name__ = "SymbolicTensor"


def as_array_argument(tensor: tf.Tensor) -> tf.Tensor:
    tensor.__class__ = ArrayArgument
    return tensor


def viewing(part: tf.Tensor, whole: object) -> tf.Tensor:
    """For a part of a tensor. That of an array is a view, unless it is one number."""
    return as_array_argument(part) if type(whole) is ArrayArgument and part.shape.rank != 0 else part
