"""Registers the overloads of NumPy's functions, and gives staged arrays their methods."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import BuiltinMethodType
from typing import Any

import numpy as np
import tensorflow as tf

from autocf.lowering.regions import is_symbolic
from autocf.overloads import prelude
from autocf.overloads.arrays.functions import FUNCTIONS, Function
from autocf.overloads.arrays.indexing import assign
from autocf.overloads.arrays.linalg import LINALG
from autocf.overloads.arrays.operands import laid_out, tensor_for
from autocf.overloads.arrays.reductions import REDUCTIONS
from autocf.overloads.arrays.ufuncs import apply_ufunc, is_for_staging
from autocf.overloads.boundary.calls import call_foreign
from autocf.overloads.structures.arenas import as_item
from autocf.overloads.syntax.iteration import list_of
from autocf.overloads.syntax.names import attr
from autocf.overloads.table import FINDERS, in_prelude, overload, with_known_options
from autocf.staging.checks import ACCOUNTED
from autocf.staging.control.branches import raise_if
from autocf.staging.control.graph_loop import mapped
from autocf.staging.control.sources import Rows
from autocf.staging.control.splitting import splitting
from autocf.staging.control.truth import truth
from autocf.staging.values.arrays import NumpyValue, Scalar, numpy_value, staged_array
from autocf.staging.values.shape import is_live, live_shape, sizes_of
from autocf.staging.values.staged import install
from autocf.staging.values.string import String
from autocf.staging.values.weak import Weak, weaken

# A longer list is one dynamic list, so that a loop over it is not unrolled.
_FEW = 8
_IN_PRELUDE = """
swapaxes moveaxis atleast_1d atleast_2d fliplr flipud rot90 take take_along_axis ix_ meshgrid delete insert
array_split split fill_diagonal eye tri triu_indices tril_indices fromiter ndenumerate apply_along_axis select diff
gradient trapezoid interp polyval inner vdot cross correlate average cov corrcoef digitize histogram lexsort unique
union1d intersect1d setdiff1d nan_to_num nansum nanmean nanmax nanmin"""


_STAGED: dict[Callable[..., object], Function] = (
    FUNCTIONS
    | REDUCTIONS
    | LINALG
    | {getattr(np, name): in_prelude(getattr(prelude.numpy, name)) for name in _IN_PRELUDE.split()}
)
_STAGED[np.linalg.matrix_power] = in_prelude(prelude.numpy.matrix_power)
# These may lay their result out by columns, though their operands are laid out by rows.
_REORDERING = {"argwhere", "einsum", "delete", "take_along_axis", "apply_along_axis", "cross", "insert"}


def _item(value: NumpyValue) -> object:
    tensor = tf.convert_to_tensor(value)
    if tensor.shape.rank:
        raise_if(truth(value.size != 1), lambda: ValueError("can only convert an array of size 1 to a Python scalar"))
        tensor = tf.gather(tf.reshape(tensor, [-1]), 0, name=ACCOUNTED)
    return _listed(tensor)


def _listed(tensor: tf.Tensor) -> object:
    if tensor.shape.rank == 0:
        return String(tensor, bytes) if tensor.dtype == tf.string else weaken(tensor)
    rows = Rows(tensor)
    if isinstance(rows.count, int) and rows.count <= _FEW:
        return [as_item((), _listed(row)) for row in tf.unstack(tensor)]
    return [mapped(rows.count, lambda index: as_item((), _listed(rows.item(index))))]


_METHODS: dict[str, Callable[..., Any]] = {
    **{
        name: _STAGED[getattr(np, name)]
        for name in """sum prod mean var std min max any all argmin argmax cumsum cumprod argsort searchsorted reshape
        ravel transpose squeeze repeat nonzero round dot trace copy swapaxes take diagonal""".split()
    },
    "clip": lambda a, min=None, max=None: _STAGED[np.clip](a, min, max),
    "item": _item,
    "tolist": lambda a: _listed(a.tensor),
    "astype": lambda a, dtype: numpy_value(tensor_for(a, dtype)),
    "flatten": lambda a: numpy_value(tf.reshape(a.tensor, [-1])),
    "fill": lambda a, value: assign(a, ..., value),
    "sort": lambda a, axis=-1, kind=None: assign(a, ..., _STAGED[np.sort](a, axis)),
}


def _method(value: NumpyValue, name: str) -> object:
    if name == "T":
        return _STAGED[np.transpose](value)
    if name not in _METHODS:
        raise AttributeError(f"a staged NumPy value has no `{name}`", name=name, obj=value)
    return functools.partial(splitting(_apply), name, _METHODS[name], value)


def _apply(name: str, function: Function, /, *args: object, **kwargs: object) -> object:
    result = with_known_options(name, function)(*args, **kwargs)
    # The method `copy` lays out by rows, though the function does not.
    operands = () if name in ("copy", "dot", "np.dot") else (args, tuple(kwargs.values()))
    return laid_out(result, operands, name.removeprefix("np.") in _REORDERING)


def _of_weak_number(name: str) -> property:
    def method(number: Weak) -> object:
        if not number.is_numpy:
            raise AttributeError(f"'{number.kind.__name__}' object has no attribute '{name}'", name=name, obj=number)
        return _method(Scalar(number.to(number.dtype)), name)

    return property(method)


def _call(original: Callable[..., object], /, *args: object, **kwargs: object) -> object:
    if original in (np.shape, np.ndim) and args and is_symbolic(args[0]):
        return tuple(sizes_of(live_shape(args[0]))) if original is np.shape else attr(args[0], "ndim")
    if original is np.prod and args and is_live(args[0]):
        args = args[0].sizes(), *args[1:]
    if original is np.fromiter and args:
        args = list_of(args[0]), *args[1:]
    if not is_for_staging([args, kwargs]):
        return call_foreign(original, *args, **kwargs)
    return splitting(_apply)(f"np.{original.__name__}", _STAGED[original], *args, **kwargs)


def _of_python_array(method: Any, *args: object, **kwargs: object) -> object:
    if not is_for_staging([args, kwargs]):
        return call_foreign(method, *args, **kwargs)
    owner, name = method.__self__, method.__name__
    return _method(owner if name == "fill" else staged_array(owner), name)(*args, **kwargs)  # type: ignore[operator]


def _of_ufunc(method: BuiltinMethodType, *args: object, **kwargs: object) -> object:
    if not is_for_staging([args, kwargs]):
        return call_foreign(method, *args, **kwargs)
    return with_known_options(method.__name__, in_prelude(getattr(prelude.numpy, method.__name__)))(
        method.__self__, *args, **kwargs
    )


def _find(method: object) -> Callable[..., object] | None:
    if type(method) is BuiltinMethodType and type(method.__self__) is np.ufunc:
        return functools.partial(_of_ufunc, method) if hasattr(prelude.numpy, method.__name__) else None
    is_ours = type(method) is BuiltinMethodType and type(method.__self__) is np.ndarray and method.__name__ in _METHODS
    return functools.partial(_of_python_array, method) if is_ours else None


for _original in _STAGED:
    overload(_original, splits=False)(functools.partial(_call, _original))
for _name in ("item", "astype", "tolist", "copy"):
    setattr(Weak, _name, _of_weak_number(_name))
install(NumpyValue, __getattr__=_method)
install(NumpyValue, __contains__=lambda array, item: _item(_STAGED[np.any](apply_ufunc(np.equal, array, item))))
FINDERS.append(_find)
