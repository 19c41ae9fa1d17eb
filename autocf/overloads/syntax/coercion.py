"""What Python demands of a value before it uses it: an integer for an index, and that it is there at all."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from autocf.errors.staging import MISMATCH
from autocf.objects.classes import is_variable
from autocf.objects.protocol import Missing
from autocf.staging.control.branches import raise_if
from autocf.staging.control.splitting import split
from autocf.staging.trace import active, refusal
from autocf.staging.values.arrays import NumpyValue
from autocf.staging.values.union import GuardedUnion, may_be_missing, narrow, where_missing, without
from autocf.staging.values.weak import Weak, weaken
from autocf.types.static import static_scalar


def as_integer(index: object) -> Any:
    """What `__index__` gives in eager."""
    index = narrow(index)
    if type(index) is slice:
        return slice(*map(as_integer, (index.start, index.stop, index.step)))
    if type(index) is GuardedUnion:
        return split(index, as_integer)
    if isinstance(index, (tf.Tensor, NumpyValue)) or is_variable(index):
        tensor = tf.convert_to_tensor(index)
        if not tensor.dtype.is_integer or tensor.shape.rank not in (0, None):
            raise TypeError("only integer scalar arrays can be converted to a scalar index")
        known = static_scalar(tensor)
        return int(known) if known is not None else weaken(tensor if tensor.shape.rank == 0 else tf.reshape(tensor, []))
    if type(index) is Weak and index.kind is float:
        if id(index) in active().mixed:
            raise refusal(MISMATCH, "this index is an int on some paths and a float on others")
        raise TypeError("'float' object cannot be interpreted as an integer")
    return Weak(index.to(tf.int32), int, 1, 0) if type(index) is Weak and index.kind is bool else index


def present(value: Any, make_error: Any) -> object:
    """The value, where it is not missing; elsewhere this raises."""
    if not may_be_missing(value):
        return narrow(value)
    raise_if(where_missing(value), make_error)
    return without(value, Missing)
