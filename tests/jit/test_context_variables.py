"""A `ContextVar` is state like any other: it is guarded, joined after a branch, and written back."""

import contextlib
import contextvars
import decimal

import pytest
import tensorflow as tf

import autocf

T = tf.constant
SCALE = contextvars.ContextVar("scale")
SHIFT = contextvars.ContextVar("shift", default=10)


@contextlib.contextmanager
def scaled(factor):
    token = SCALE.set(factor)
    try:
        yield
    finally:
        SCALE.reset(token)


def scoped_in_a_branch(x):
    if x > 0:
        with scaled(x):
            x = x * SCALE.get()
    return x + SCALE.get(1)


def scoped_in_a_loop(x):
    total = T(0)
    for step in tf.range(abs(x)):
        with scaled([step]):
            total += SCALE.get()[0]
    return total


def set_on_one_path(x):
    if x > 1:
        SCALE.set(x)
    return x + SCALE.get(100)


def left_by_an_error(x):
    try:
        with scaled(3):
            if x > 1:
                raise KeyError
    except KeyError:
        x = x + SHIFT.get()
    return x + SCALE.get(0)


def unset_on_one_path(x):
    if x > 1:
        SCALE.set(2)
    try:
        return x * SCALE.get()
    except LookupError:
        return x - 1


def old_value(x):
    token = SHIFT.set(x)
    return x + (1 if token.old_value is contextvars.Token.MISSING else token.old_value)


def reset_in_both_arms(x):
    token = SHIFT.set(x)
    if x > 1:
        x = x + SHIFT.get()
        SHIFT.reset(token)
    else:
        SHIFT.reset(token)
    return x + SHIFT.get()


PROGRAMS = [
    reset_in_both_arms,
    scoped_in_a_branch,
    scoped_in_a_loop,
    set_on_one_path,
    left_by_an_error,
    unset_on_one_path,
    old_value,
]


@pytest.mark.parametrize("program", PROGRAMS)
def test_as_in_eager(program):
    def history(function):
        seen = [(int(function(T(x))), int(SCALE.get(-1)), int(SHIFT.get())) for x in (1, -2, 3, 0, 4, 1)]
        SCALE.set(7)
        return [*seen, int(function(T(1)))]

    assert contextvars.Context().run(history, autocf.function(program)) == contextvars.Context().run(history, program)


def test_a_token_is_used_once():
    def reset_twice():
        token = SCALE.set(1)
        SCALE.reset(token)
        SCALE.reset(token)

    with pytest.raises(RuntimeError, match="already been used"):
        autocf.function(reset_twice)()


def test_the_decimal_context_is_guarded():
    staged = autocf.function(lambda x: x + float(decimal.Decimal(1) / 3))
    for digits in (1, 3):
        with decimal.localcontext(decimal.Context(prec=digits)):
            assert float(staged(T(0.0))) == pytest.approx(round(1 / 3, digits))
