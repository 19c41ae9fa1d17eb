"""The other ways to a tensor's sizes, which must not give None where eager gives a number."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from types import MethodType

import tensorflow as tf

from autocf.overloads.boundary.calls import call_foreign
from autocf.overloads.table import FINDERS, overload
from autocf.staging.values.shape import LiveShape, live_shape

_OWN_METHODS = {"as_list": "sizes", "num_elements": "count", "concatenate": "__add__"}
# They raise or give an equal shape.
_CHECKS = {"with_rank", "with_rank_at_least", "with_rank_at_most"}


def _find(method: object) -> Callable[..., object] | None:
    if type(method) is not MethodType:
        return None
    owner, name = method.__self__, getattr(method, "__name__", None)
    if name == "get_shape" and isinstance(owner, (tf.Tensor, tf.RaggedTensor, tf.SparseTensor)):
        return partial(live_shape, owner)
    if type(owner) is not LiveShape:
        return None
    if name in _CHECKS and owner.rank is not None:
        return partial(_checked, method)
    return getattr(owner, _OWN_METHODS[name]) if name in _OWN_METHODS else None


def _checked(method: MethodType, *args: object, **kwargs: object) -> object:
    call_foreign(method, *args, **kwargs)
    return method.__self__


@overload(tf.TensorShape)
def _tensor_shape(dims: object) -> object:
    return dims if type(dims) is LiveShape else call_foreign(tf.TensorShape, dims)


FINDERS.append(_find)
