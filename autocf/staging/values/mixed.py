"""A tensor that is a Python number on some paths, as `total = 0.0` is after a loop that may add nothing to it."""

from __future__ import annotations

import sys

import tensorflow as tf

from autocf.errors.staging import MISMATCH
from autocf.lowering.regions import is_symbolic
from autocf.staging.registry import Predicate
from autocf.staging.trace import active, is_users, local, refusal
from autocf.staging.values.weak import is_number, is_numpy
from autocf.tf_private import tracing


class Mixed(tracing.SymbolicTensor):
    """`autocf_is_number` is a predicate, or None where the graph carries none, as for an item of a dynamic list."""

    __slots__ = ()


class MixedBool(tracing.SymbolicTensor):
    """A Python bool on some paths, whose `~` is -1 or -2."""

    __slots__ = ()

    def __invert__(self) -> tf.Tensor:
        if local.trace and is_users(sys._getframe(1)):
            cause = "`~` is used on a value that is a Python bool on some paths, where it gives -1 or -2"
            raise refusal(MISMATCH, cause, remedy="write `not flag`, or start from `tf.constant(True)`.")
        return tf.logical_not(self)


# Python's own error messages show the name of the class.
Mixed.__name__ = MixedBool.__name__ = "SymbolicTensor"


def as_mixed(tensor: tf.Tensor, is_number: Predicate | None) -> tf.Tensor:
    if is_number is not False and is_symbolic(tensor):
        tensor.__class__, tensor.autocf_is_number = Mixed, is_number
        active().mixed[id(tensor)] = tensor
    return tensor


def where_number(value: object) -> Predicate | None:
    """Where eager has a Python number for this value."""
    if type(value) is Mixed and id(value) in active().mixed:
        return value.autocf_is_number
    return is_number(value) and not is_numpy(value)
