"""Operations whose result at each position follows from their inputs there, with broadcasting."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence

import tensorflow as tf

from autocf.backends.native.assembler import Condition, Index, Scalar, Type
from autocf.backends.native.indices import Dims, equal, is_known, negated, pick, same_dims, size_of
from autocf.backends.native.rules import functions as f
from autocf.backends.native.rules.table import Context, is_light, rank_of, rule
from autocf.backends.native.values import TYPES, Formula, Tensor
from autocf.program import Operation, Value, operators

Function = Callable[..., Scalar]

_SELU_SCALE, _SELU_ALPHA = 1.0507009873554805, 1.7580993408473768
# The C library takes one number at a time. With more than this many, TensorFlow's vectorised kernel is faster.
_FEW = 512


def _integral(name: str) -> Function:
    return lambda x: x.intrinsic(name) if x.type.kind == "f" else x


def _unless_zero(decisive: Scalar, result: Scalar) -> Scalar:
    return decisive.is_zero().select(0, result)


_ON_ALL: dict[str, Function] = {
    **dict.fromkeys(("Add", "AddV2", "BiasAdd"), operator.add),
    **dict.fromkeys(("BitwiseAnd", "LogicalAnd"), operator.and_),
    **dict.fromkeys(("BitwiseOr", "LogicalOr"), operator.or_),
    **dict.fromkeys(("Invert", "LogicalNot"), operator.invert),
    **dict.fromkeys(("Div", "RealDiv"), f.truncated_quotient),
    **dict.fromkeys(("Mod", "TruncateMod"), f.truncated_remainder),
    **dict.fromkeys(("Select", "SelectV2"), Scalar.select),
    **{"Sub": operator.sub, "Mul": operator.mul, "Neg": operator.neg, "BitwiseXor": operator.xor},
    **{"Less": operator.lt, "LessEqual": operator.le, "Greater": operator.gt, "GreaterEqual": operator.ge},
    **{"Abs": f.absolute, "Sign": f.sign, "Maximum": f.maximum, "Minimum": f.minimum, "Pow": f.power},
    **{"FloorDiv": f.floor_quotient, "FloorMod": f.floor_remainder},
    "AddN": lambda *terms: functools.reduce(operator.add, terms),
    "Equal": lambda a, b: a.compare("eq", b),
    "LeftShift": lambda a, b: a << f.shift_count(b),
    "NotEqual": lambda a, b: a.compare("ne", b),
    "OnesLike": lambda x: x.like(1),
    "PopulationCount": lambda x: x.intrinsic("ctpop").to(TYPES[tf.uint8]),
    "Relu": lambda x: f.maximum(x, 0),
    "Relu6": lambda x: f.minimum(f.maximum(x, 0), 6),
    "RightShift": lambda a, b: a >> f.shift_count(b),
    "Square": lambda x: x * x,
    "SquaredDifference": lambda a, b: (a - b) * (a - b),
    "TruncateDiv": lambda a, b: _integral("trunc")(f.truncated_quotient(a, b)),
    "ZerosLike": lambda x: x.like(0),
}
_ON_FLOATS: dict[str, Function] = {
    **{"Ceil": _integral("ceil"), "Floor": _integral("floor"), "Rint": _integral("rint"), "Round": _integral("rint")},
    **{"Exp": f.exp, "Log": f.log, "Tanh": f.tanh, "IsNan": Scalar.is_nan},
    "DivNoNan": lambda a, b: _unless_zero(b, a / b),
    "Elu": lambda x: (x < 0).select(f.exp(x) - 1, x),
    "EluGrad": lambda gradient, y: (y < 0).select((y + 1) * gradient, gradient),
    "IsFinite": lambda x: f.absolute(x) < float("inf"),
    "IsInf": lambda x: f.absolute(x).compare("eq", float("inf")),
    "MulNoNan": lambda a, b: _unless_zero(b, a * b),
    "Reciprocal": lambda x: 1 / x,
    "ReluGrad": lambda gradient, x: gradient * (x > 0).to(x.type),
    "Rsqrt": lambda x: 1 / x.intrinsic("sqrt"),
    "Selu": lambda x: (x < 0).select((f.exp(x) - 1) * _SELU_ALPHA, x * _SELU_SCALE),
    "Sigmoid": lambda x: 1 / (f.exp(-x) + 1),
    "SigmoidGrad": lambda y, gradient: y * (1 - y) * gradient,
    "Softsign": lambda x: x / (f.absolute(x) + 1),
    "Sqrt": lambda x: x.intrinsic("sqrt"),
    "SqrtGrad": lambda y, gradient: _unless_zero(gradient, gradient / (y * 2)),
    "TanhGrad": lambda y, gradient: gradient * (1 - y * y),
}
_BY_LIBRARY: dict[str, Function] = {
    **{
        kind: f.library(kind.lower())
        for kind in "Acos Acosh Asin Asinh Atan Atan2 Atanh Cos Cosh Erf Erfc Expm1 Log1p Sin Sinh Tan".split()
    },
    "Softplus": f.softplus,
}
FUNCTIONS = _ON_ALL | _ON_FLOATS | _BY_LIBRARY


def _calls_library(operation: Operation) -> bool:
    if operation.kind == "Pow":
        return operation.inputs[0].dtype.is_floating and not operation.inputs[1].is_all(2)
    return operation.kind in _BY_LIBRARY or (operation.kind.endswith("Mod") and operation.inputs[0].dtype.is_floating)


def _checks_elements(operation: Operation) -> bool:
    is_partial = operation.kind in operators.DIVISIONS or operation.kind == "Pow"
    return is_partial and operation.inputs[1].dtype.is_integer


def _needs_equal_shapes(operation: Operation) -> bool:
    return operation.kind in ("AddN", "Select") or operation.kind.endswith("Grad")


def _takes(operation: Operation) -> bool:
    kind, inputs, (result,) = operation.kind, operation.inputs, operation.outputs
    if (kind not in _ON_ALL or kind == "RealDiv") and not inputs[0].dtype.is_floating:
        return False
    if _calls_library(operation) and (result.size or 0) > _FEW:
        return False
    if kind == "Erf" and result.dtype == tf.float64:
        # The kernel gives NaN at infinity, where the C library gives 1.
        return False
    if kind == "BiasAdd":
        return operation["data_format"] == b"NHWC" and rank_of(inputs[0]) >= 2 and rank_of(inputs[1]) == 1
    if kind == "Select" and rank_of(inputs[0]) not in (0, rank_of(result)):
        return False
    # TensorFlow's kernels broadcast over at most five axes.
    return is_light(operation) and rank_of(result) == max(map(rank_of, inputs)) <= 5


def _may_differ(operation: Operation) -> bool:
    """Whether it is an `==` that answers False, and does not fail, if its shapes do not broadcast."""
    is_lenient = operation.kind in ("Equal", "NotEqual") and not operation["incompatible_shape_error"]
    return (
        is_lenient and all(x.shape != () for x in operation.inputs) and not all(x.is_static for x in operation.inputs)
    )


def _is_fusible(operation: Operation) -> bool:
    return not (_calls_library(operation) or _checks_elements(operation) or _may_differ(operation))


def _reads_once(operation: Operation, value: Value) -> bool:
    return _is_fusible(operation) and value.shape == operation.outputs[0].shape


def _broadcast_dims(context: Context, operation: Operation, inputs: Sequence[Tensor]) -> Dims:
    rank = max(len(tensor.dims) for tensor in inputs)
    dims: list[Index] = [1] * rank
    for tensor in inputs:
        for axis, size in enumerate(tensor.dims, rank - len(tensor.dims)):
            other = dims[axis]
            if is_known(other, 1) or size is other:
                dims[axis] = size
            elif not is_known(size, 1):
                fits = equal(size, other) | equal(size, 1) | equal(other, 1)
                if _may_differ(operation):
                    context.decline_unless(fits)
                else:
                    context.check(fits, "Incompatible shapes: sizes {} and {} do not broadcast", other, size)
                is_static = isinstance(size, int) or isinstance(other, int)
                dims[axis] = (
                    (size if isinstance(size, int) else other) if is_static else pick(equal(other, 1), size, other)
                )
    return tuple(dims)


def stretched(tensor: Tensor, dims: Dims) -> Formula:
    """The tensor broadcast to these sizes, which the caller has checked."""
    skipped = len(dims) - len(tensor.dims)
    follows: list[Condition] = [
        not is_known(size, 1) and (size is goal or negated(equal(size, 1)))
        for size, goal in zip(tensor.dims, dims[skipped:], strict=True)
    ]

    def at(position: Sequence[Index]) -> Scalar:
        return tensor.at([pick(holds, place, 0) for holds, place in zip(follows, position[skipped:], strict=True)])

    usual = [*(tensor.usual if isinstance(tensor, Formula) else ()), *(x for x in follows if isinstance(x, Scalar))]
    return Formula(tensor.dtype, dims, at, tuple(usual))


def mapped(function: Function, dtype: tf.DType, dims: Dims, *inputs: Tensor) -> Formula:
    operands = [stretched(tensor, dims) for tensor in inputs]
    usual = tuple(condition for operand in operands for condition in operand.usual)
    return Formula(dtype, dims, lambda position: function(*(operand.at(position) for operand in operands)), usual)


@rule(*FUNCTIONS, takes=_takes, gives_formula=_is_fusible, reads_once=_reads_once)
def _elementwise(context: Context, operation: Operation, *inputs: Tensor) -> Formula:
    kind, function = operation.kind, FUNCTIONS[operation.kind]
    if kind == "BiasAdd":
        sizes = inputs[1].dims[0], inputs[0].dims[-1]
        context.check(equal(*sizes), "Must provide as many biases as the last dimension: {} vs. {}", *sizes)
    elif _needs_equal_shapes(operation):
        shaped = inputs[1:] if kind == "Select" and not inputs[0].dims else inputs
        for tensor in shaped[1:]:
            context.check(same_dims(tensor.dims, shaped[0].dims), f"Inputs to {kind} must have the same size and shape")
    dims = _broadcast_dims(context, operation, inputs)
    if _calls_library(operation):
        context.decline_unless(size_of(dims) <= _FEW)
    if _checks_elements(operation):
        function = functools.partial(_checked, context, kind)
    return mapped(function, operation.outputs[0].dtype, dims, *inputs)


def _checked(context: Context, kind: str, a: Scalar, b: Scalar) -> Scalar:
    if b.known is None or b.known <= 0:
        if kind == "Pow":
            context.check(b >= 0, "Integers to negative integer powers are not allowed")
        elif kind in ("Div", "FloorDiv", "FloorMod"):
            context.check(b.is_set(), "Integer division by zero")
        else:
            context.decline_unless(b.is_set())
    return FUNCTIONS[kind](a, b)


def _unary(function: Function, operation: Operation, source: Tensor) -> Formula:
    return mapped(function, operation.outputs[0].dtype, source.dims, source)


def _is_plain_cast(operation: Operation) -> bool:
    """What a float that does not fit a narrow or unsigned integer becomes depends on how the kernel was vectorised."""
    source, target = operation.inputs[0].dtype, operation.outputs[0].dtype
    is_defined = not (source.is_floating and target.is_integer) or target in (tf.int32, tf.int64)
    return is_defined and not operation["Truncate"] and is_light(operation)


@rule("Cast", takes=_is_plain_cast, gives_formula=_is_fusible, reads_once=_reads_once)
def _cast(context: Context, operation: Operation, source: Tensor) -> Formula:
    target: Type = TYPES[operation.outputs[0].dtype]
    return _unary(lambda x: f.convert(x, target), operation, source)


def _keeps_width(operation: Operation) -> bool:
    dtypes = operation.inputs[0].dtype, operation.outputs[0].dtype
    return dtypes[0].size == dtypes[1].size and tf.bool not in dtypes


@rule("Bitcast", takes=_keeps_width, gives_formula=_is_fusible, reads_once=_reads_once)
def _bitcast(context: Context, operation: Operation, source: Tensor) -> Formula:
    return _unary(lambda x: x.bits_as(TYPES[operation.outputs[0].dtype]), operation, source)


@rule("LeakyRelu", takes=is_light, gives_formula=_is_fusible, reads_once=_reads_once)
def _leaky_relu(context: Context, operation: Operation, source: Tensor) -> Formula:
    return _unary(lambda x: (x > 0).select(x, x * operation["alpha"]), operation, source)
