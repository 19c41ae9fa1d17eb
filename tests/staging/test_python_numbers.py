"""Numbers that depend on a tensor against CPython's own, on every pair of some awkward values."""

import itertools
import math
import operator

import numpy as np
import pytest
import tensorflow as tf

import autocf
from tests.support import STAGERS, as_eager

INTEGERS = [0, 1, -1, 2, 3, -7, 25, 35, 64, 1000, 2**31 - 1, -(2**31), 2**53 + 1, 2**62, 2**63 - 1, -(2**63)]
FLOATS = [0.0, 1.0, -1.0, 0.1, 0.15, 0.5, 2.5, -7.5, 2.665, 150.0, 1e-200, 1e200, 2.0**53, 2.0**63]
FLOATS += [math.inf, -math.inf, math.nan]
VALUES = {int: (INTEGERS, tf.int64), float: (FLOATS, tf.float64)}

BINARY = {name: getattr(operator, name) for name in "add sub mul truediv floordiv mod pow eq lt ge".split()}
BINARY |= {name: getattr(math, name) for name in "hypot fmod copysign atan2 isclose log".split()}
BINARY |= {"math.pow": math.pow, "max": max, "sorted": lambda a, b: sorted([a, b, a])[-1]}
ON_INTEGERS = {name: getattr(operator, name) for name in "and_ or_ xor lshift rshift".split()}
ON_INTEGERS |= {"gcd": math.gcd, "lcm": math.lcm, "power_modulo": lambda a, b: pow(a, 5, b)}
ON_INTEGERS |= {"round": lambda a, b: round(a, b % 7 - 3)}
UNARY = {function.__name__: function for function in (abs, int, float, round, operator.neg)}
UNARY |= {name: getattr(math, name) for name in "floor ceil sqrt exp expm1 log2 log10 log1p lgamma erf".split()}
UNARY |= {name: getattr(math, name) for name in "sin tan tanh asin acosh atanh sinh cosh".split()}
UNARY |= {f"round{digits}": lambda a, digits=digits: round(a, digits) for digits in (0, 1, 2, 15, -1, -2)}
UNARY |= {"isqrt": lambda a: math.isqrt(int(a)), "bit_length": lambda a: int(a).bit_length()}

CASES = [(name, f, kinds) for name, f in BINARY.items() for kinds in itertools.product(VALUES, repeat=2)]
CASES += [(name, f, (int, int)) for name, f in ON_INTEGERS.items()]
CASES += [(name, f, (kind,)) for name, f in UNARY.items() for kind in VALUES]


def outcome(function, values):
    try:
        return function(*values)
    except Exception as error:
        return error


def is_too_slow_for_python(name, values):
    return name in ("pow", "lshift") and type(values[0]) is type(values[1]) is int and values[1] > 1000


def is_pythons(want, got):
    if isinstance(got, Exception):
        # A run may give up where the answer, or a step towards it, does not fit a graph's numbers.
        gives_up = isinstance(got, autocf.AutocfError) or "64" in str(got) or "complex" in str(got)
        return gives_up or type(want) is type(got)
    if isinstance(want, Exception | complex):
        return False
    whole, real = (each.numpy().item() for each in got)
    if isinstance(want, int):
        return want == whole or want == real
    return math.isclose(want, real, rel_tol=1e-14) or (math.isnan(want) and math.isnan(real))


@pytest.mark.sampled
@pytest.mark.parametrize(
    "name, function, kinds, mode",
    [(*case, "unoptimised") for case in CASES] + [(*case, "xla") for case in CASES if len(set(case[2])) == 1],
    ids=lambda x: x if type(x) is str else "",
)
def test_a_weak_number_answers_as_python_does(name, function, kinds, mode):
    def program(*tensors):
        result = function(*(kind(tensor) for kind, tensor in zip(kinds, tensors, strict=True)))
        whole = 0 if isinstance(result, float) else result + 0
        return tf.convert_to_tensor(whole, tf.int64), tf.convert_to_tensor(result * 1.0, tf.float64)

    staged = STAGERS[mode](program, [tf.TensorSpec([], VALUES[kind][1]) for kind in kinds])
    wrong = []
    for values in itertools.product(*(VALUES[kind][0] for kind in kinds)):
        if not is_too_slow_for_python(name, values):
            want, got = outcome(function, values), outcome(staged, map(np.asarray, values))
            wrong += [] if is_pythons(want, got) else [(values, want, got)]
    assert not wrong


@pytest.mark.parametrize(
    ("number", "compute"),
    [
        (100_000, lambda n: n * n),
        (0.0, lambda x: x**-1),
        (-4.0, lambda x: x**0.5),
        (0.0, lambda x: 1 / [x + k for k in range(int(x) + 1)][0]),
    ],
)
def test_a_run_is_refused_where_a_number_beside_a_tensor_would_compute_otherwise(number, compute):
    staged = autocf.function(lambda x: compute(x if x > 0 else number))
    assert staged(positive := tf.constant(type(number)(4))) == compute(positive)
    with pytest.raises(autocf.AutocfError, match="Python numbers"):
        staged(-positive)


@as_eager(6, -4, 0)
def test_gcd_and_lcm_of_any_number_of_integers(n):
    return math.gcd(int(n), 4, 6), math.lcm(int(n), 4, 6), math.gcd(int(n)), math.lcm(int(n))
