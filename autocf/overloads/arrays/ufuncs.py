"""NumPy's elementwise functions, and the operators that stand for them."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any, cast

import numpy as np
import tensorflow as tf

from autocf.errors.staging import NEEDS_VALUE
from autocf.objects.classes import is_variable
from autocf.objects.protocol import held_by, walk
from autocf.overloads.arrays.indexing import assign
from autocf.overloads.arrays.operands import example, kernel_dtype, laid_out, result_dtype, tensor_for
from autocf.overloads.boundary.calls import call_foreign
from autocf.overloads.structures.arenas import Box
from autocf.overloads.syntax import floats
from autocf.overloads.syntax.coercion import as_integer
from autocf.overloads.table import FINDERS, with_known_options
from autocf.staging.checks import ACCOUNTED
from autocf.staging.control.branches import require
from autocf.staging.control.raising import throw
from autocf.staging.control.sources import Source
from autocf.staging.control.splitting import splitting
from autocf.staging.control.truth import truth
from autocf.staging.trace import refusal
from autocf.staging.values.arrays import Array, NumpyValue, Scalar, numpy_value, refuse_raising_mode
from autocf.staging.values.dynamic_list import SEQUENCES
from autocf.staging.values.shape import LiveShape
from autocf.staging.values.staged import install, is_staged
from autocf.staging.values.string import String
from autocf.staging.values.weak import Integer, Weak, is_number

Kernel = Callable[..., tf.Tensor]


def _floor_divide(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    if a.dtype.is_integer:
        return _unless_zero(tf.math.floordiv, a, b)
    exact = floats.floor_divided(tf.cast(a, tf.float64), tf.cast(b, tf.float64))
    return tf.where(tf.equal(b, 0), a / b, tf.cast(exact, a.dtype))


def _unless_zero(divide: Kernel, a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    """An integer divided by zero is zero in NumPy."""
    if not a.dtype.is_integer:
        return divide(a, b)
    is_zero = tf.cast(tf.equal(b, 0), b.dtype)
    return divide(a, b + is_zero, name=ACCOUNTED) * (1 - is_zero)


def _power(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    if not a.dtype.is_integer:
        return tf.pow(a, b)
    require(tf.reduce_all(b >= 0), "Integers to negative integer powers are not allowed.", ValueError)
    return tf.pow(a, tf.maximum(b, 0))


def _shift(shift: Kernel, a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    is_past = (b < 0) | (b >= 8 * a.dtype.size)
    return tf.where(is_past, -tf.cast((a < 0) & (shift is tf.bitwise.right_shift), a.dtype), shift(a, b))


def _logical(kernel: Kernel) -> Kernel:
    return lambda *operands: kernel(*(tf.not_equal(each, 0) for each in operands))


def _of_floats(kernel: Kernel, on_integers: Kernel) -> Kernel:
    return lambda x: (kernel if x.dtype.is_floating else on_integers)(x)


def _of_numbers(kernel: Kernel) -> Kernel:
    """Passes over a NaN."""
    return lambda a, b: kernel(tf.where(tf.equal(a, a), a, b), tf.where(tf.equal(b, b), b, a))


def _logaddexp(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    return tf.where(tf.equal(a, b), a + math.log(2), tf.maximum(a, b) + tf.math.log1p(tf.exp(-tf.abs(a - b))))


def matmul(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    if 0 in (a.shape.rank, b.shape.rank):
        throw(ValueError("matmul: an operand has no dimensions"))
    rows, columns = a[None] if a.shape.rank == 1 else a, b[:, None] if b.shape.rank == 1 else b
    _require_equal(LiveShape(rows).size(-1), LiveShape(columns).size(-2), "matmul: the inner dimensions differ")
    product = tf.matmul(rows, columns)
    dropped = [-2] * (a.shape.rank == 1) + [-1] * (b.shape.rank == 1)
    return tf.squeeze(product, dropped) if dropped else product


def _require_equal(first: Integer, second: Integer, message: str, may_be_one: bool = False) -> None:
    fits = (first == second) | (first == 1) | (second == 1) if may_be_one else first == second
    if (holds := truth(fits)) is False:
        throw(ValueError(message))
    if holds is not True:
        require(holds, message, ValueError)


def require_broadcast(*tensors: tf.Tensor) -> None:
    for a, b in itertools.combinations(tensors, 2):
        if a is not b and a.shape.rank and b.shape.rank:
            for first, second in zip(LiveShape(a).sizes()[::-1], LiveShape(b).sizes()[::-1], strict=False):
                _require_equal(first, second, "operands could not be broadcast together", may_be_one=True)


_SAME_NAME = """add subtract multiply negative maximum minimum sign square sqrt exp expm1 log log1p sin cos tan
sinh cosh tanh equal not_equal less less_equal greater greater_equal"""
_KERNELS: dict[str, Kernel] = {name: getattr(tf.math, name) for name in _SAME_NAME.split()}
_KERNELS |= {f"arc{name}": getattr(tf.math, f"a{name}") for name in "sin cos tan tan2 sinh cosh tanh".split()}
_KERNELS |= {f"bitwise_{name}": getattr(tf.bitwise, f"bitwise_{name}") for name in ("and", "or", "xor")}
_KERNELS |= {f"logical_{name}": _logical(getattr(tf.math, f"logical_{name}")) for name in ("and", "or", "xor", "not")}
_KERNELS |= {name: _of_floats(getattr(tf.math, name), tf.identity) for name in ("floor", "ceil", "rint")}
_KERNELS |= {name: functools.partial(_shift, getattr(tf.bitwise, name)) for name in ("left_shift", "right_shift")}
_KERNELS |= {
    "absolute": tf.abs,
    "fabs": tf.abs,
    "positive": tf.identity,
    "divide": tf.realdiv,
    "floor_divide": _floor_divide,
    "remainder": functools.partial(_unless_zero, tf.math.floormod),
    "power": _power,
    "invert": tf.bitwise.invert,
    "trunc": _of_floats(lambda x: tf.where(x < 0, tf.math.ceil(x), tf.floor(x)), tf.identity),
    "log2": lambda x: tf.cast(floats.logarithm(tf.cast(x, tf.float64), 2.0), x.dtype),
    "log10": lambda x: tf.cast(floats.logarithm(tf.cast(x, tf.float64), 10.0), x.dtype),
    "hypot": lambda a, b: tf.cast(tf.sqrt(tf.cast(a, tf.float64) ** 2 + tf.cast(b, tf.float64) ** 2), a.dtype),
    "logaddexp": _logaddexp,
    "exp2": lambda x: tf.pow(tf.constant(2, x.dtype), x),
    "fmax": _of_numbers(tf.maximum),
    "fmin": _of_numbers(tf.minimum),
    "fmod": functools.partial(_unless_zero, tf.truncatemod),
    "copysign": lambda a, b: tf.cast(floats.copysign(tf.cast(a, tf.float64), tf.cast(b, tf.float64)), a.dtype),
    **dict.fromkeys(("radians", "deg2rad"), lambda x: x * (math.pi / 180)),
    **dict.fromkeys(("degrees", "rad2deg"), lambda x: x * (180 / math.pi)),
    "isnan": _of_floats(tf.math.is_nan, tf.zeros_like),
    "isinf": _of_floats(tf.math.is_inf, tf.zeros_like),
    "isfinite": _of_floats(tf.math.is_finite, tf.ones_like),
    "matmul": matmul,
}
_OPERATORS: dict[str, np.ufunc] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.divide,
    "floordiv": np.floor_divide,
}
_OPERATORS |= {"mod": np.remainder, "pow": np.power, "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
_OPERATORS |= {"lshift": np.left_shift, "rshift": np.right_shift, "matmul": np.matmul}
_RELATIONS = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
_UNARY = {"neg": np.negative, "pos": np.positive, "abs": np.absolute, "invert": np.invert}


def _apply(ufunc: np.ufunc, *operands: object, out: Any = None) -> object:
    operands, out = operands[: ufunc.nin], operands[ufunc.nin] if operands[ufunc.nin :] else out
    out = out[0] if isinstance(out, tuple) else out
    if ufunc.__name__ not in _KERNELS:
        raise refusal(NEEDS_VALUE, f"`np.{ufunc.__name__}` is not staged", remedy="use TensorFlow's operation.")
    refuse_raising_mode()
    try:
        dtype = result_dtype(ufunc, *operands) if ufunc is not np.matmul else result_dtype(np.multiply, *operands)
        if out is not None:
            ufunc(
                *(np.ravel(example(x))[:1] if np.ndim(example(x)) else example(x) for x in operands),
                out=np.ones(1, out.dtype),
            )
    except (TypeError, OverflowError) as error:
        throw(error)
    if ufunc is np.invert and dtype.is_bool:
        ufunc = np.logical_not
    common = result_dtype(np.maximum if ufunc.nin == 2 else np.asarray, *_widened(operands)) if dtype.is_bool else dtype
    tensors = [tf.cast(tensor_for(each, common), kernel_dtype(common)) for each in operands]
    if ufunc is not np.matmul:
        require_broadcast(*tensors)
    result = tf.cast(_KERNELS[ufunc.__name__](*tensors), dtype)
    if out is None:
        return laid_out(numpy_value(result), () if ufunc is np.matmul else operands)
    assign(out, ..., Array(result))
    return out


def _widened(operands: tuple[object, ...]) -> list[object]:
    """A Python int that is compared need not fit the dtype of the integers beside it."""
    has_floats = any(np.asarray(example(each)).dtype.kind == "f" for each in operands)
    return [np.int64(1) if type(example(each)) is int and not has_floats else each for each in operands]


apply_ufunc = splitting(_apply)


def is_for_staging(values: object) -> bool:
    """Whether NumPy would have to read a value of the run's."""
    return any(
        is_staged(each) or is_variable(each) or isinstance(each, Source) for each in walk([values], _in_containers)
    )


def _in_containers(value: object) -> list[object]:
    return held_by(value) if isinstance(value, (*SEQUENCES, dict)) else []


def _array_ufunc(value: object, ufunc: np.ufunc, method: str, *operands: object, **options: object) -> object:
    """NumPy calls this when one of its own values meets a staged one."""
    if method != "__call__":
        raise refusal(NEEDS_VALUE, f"`np.{ufunc.__name__}.{method}` is not staged", remedy="write it as a loop.")
    return with_known_options(ufunc.__name__, apply_ufunc)(ufunc, *operands, **options)


def _operator(ufunc: np.ufunc, is_reflected: bool = False, is_in_place: bool = False) -> Callable[..., object]:
    def method(value: NumpyValue, *others: Any) -> object:
        if is_in_place and type(value) is not Scalar and not any(map(tf.is_tensor, others)):
            return apply_ufunc(ufunc, value, *others, value)
        for other in others:
            if tf.is_tensor(other):
                return getattr(other, f"__{_deferred(ufunc, is_reflected)}__")(tf.convert_to_tensor(value, other.dtype))
            if type(value) is Scalar and ufunc is np.multiply and isinstance(other, (list, tuple, str, String)):
                return other * as_integer(value)
            if not (is_number(other) or isinstance(other, (NumpyValue, np.ndarray, np.generic, *SEQUENCES, Box))):
                return NotImplemented
        return apply_ufunc(ufunc, *((*others, value) if is_reflected else (value, *others)))

    return method


def _deferred(ufunc: np.ufunc, is_reflected: bool) -> str:
    """The tensor's method, to which NumPy leaves the operator."""
    name = next(name for name, each in (_OPERATORS | _RELATIONS).items() if each is ufunc)
    mirrored = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le"}.get(name, name if name in _RELATIONS else f"r{name}")
    return name if is_reflected else mirrored


def _find(ufunc: object) -> Callable[..., object] | None:
    def on_operands(*operands: object, **options: object) -> object:
        if not is_for_staging([operands, options]):
            return call_foreign(cast(np.ufunc, ufunc), *operands, **options)
        return _array_ufunc(None, cast(np.ufunc, ufunc), "__call__", *operands, **options)

    return on_operands if isinstance(ufunc, np.ufunc) and getattr(np, ufunc.__name__, None) is ufunc else None


for _name, _ufunc in (_OPERATORS | _RELATIONS | _UNARY).items():
    setattr(NumpyValue, f"__{_name}__", _operator(_ufunc))
for _name, _ufunc in _OPERATORS.items():
    setattr(NumpyValue, f"__r{_name}__", _operator(_ufunc, is_reflected=True))
    setattr(NumpyValue, f"__i{_name}__", _operator(_ufunc, is_in_place=True))
install(NumpyValue, __divmod__=lambda a, b: (a // b, a % b), __array_ufunc__=_array_ufunc)
install(Weak, __array_ufunc__=_array_ufunc)
FINDERS.append(_find)
