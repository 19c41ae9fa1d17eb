"""The code of a program runs with TensorFlow alone, eagerly and in a graph."""

import numpy as np
import pytest
import tensorflow as tf

import autocf
from tests.support import assert_same, attempt, signature

AWKWARD = "\"'''\\n\n{x} %s\"; import os #"


def gcd(a, b):
    while b != 0:
        a, b = b, a % b
    return a


def positives(xs):
    found = []
    for x in xs:
        if x > 0:
            found.append(x)
    return tf.stack(found)


def doubled(xs, n):
    for _ in tf.range(n):
        xs = tf.concat([xs, xs[::-1]], 0)
    return {"first": xs[0], "parts": (tf.split(xs[:2], 2), None)}


def checked(x):
    if x < 0:
        raise ValueError(AWKWARD)
    return tf.strings.join([AWKWARD, tf.as_string(x)])


def shadowing(add, state, result):
    if add > state:
        result = result + tf.constant([np.inf, -0.0, np.nan])[add]
    return result, tf.zeros([0, 2])


def slope(x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x
        while y < 20:
            y = y * x if y > 3 else y + x
    return tape.gradient(y, x)


def only_one_result(x):
    if x > 0:
        x = -x
    return [x]


CASES = {
    gcd: [(12, 18), (7, 0)],
    positives: [([1.0, -2.0, 3.0],), ([4.0],)],
    doubled: [([1, 2], 0), ([1, 2], 2)],
    checked: [(1,), (-1,)],
    shadowing: [(0, -1, 1.0), (2, 0, 1.0), (1, 5, 1.0)],
    slope: [(1.5,), (30.0,)],
    only_one_result: [(1,), (-2,)],
}


def code_of(function):
    names = function.__code__.co_varnames
    return autocf.trace_function(function, dict(zip(names, signature(CASES[function]), strict=False))).as_code(
        "exported"
    )


@pytest.mark.parametrize("function", CASES, ids=lambda function: function.__name__)
def test_answers_as_eager(function):
    inputs, code, scope = CASES[function], code_of(function), {}
    assert [line for line in code.splitlines() if line.startswith("import")] == ["import tensorflow as tf"]
    exec(code, scope)
    wanted = [attempt(function, values) for values in inputs]
    assert_same(scope["exported"], inputs, wanted)
    assert_same(tf.function(scope["exported"], signature(inputs), autograph=False), inputs, wanted)


def test_writes_control_flow_out():
    code = code_of(positives)
    assert "tf.while_loop(loop_test, loop_body" in code and "tf.cond(greater, if_true, if_false)" in code


@pytest.mark.parametrize("name", ["two words", "class", "tf", "f():\n    pass\ndef g"])
def test_refuses_what_is_no_name(name):
    with pytest.raises(ValueError, match="cannot be a name"):
        autocf.trace_function(gcd, {"a": np.int32(1), "b": np.int32(1)}).as_code(name)


def test_refuses_a_call_back_into_python():
    program = autocf.trace_function(lambda x: tf.numpy_function(np.abs, [x], tf.int32), {"x": np.int32(1)})
    with pytest.raises(autocf.AutocfError, match=r"no Python form.*\[no-code]"):
        program.as_code()
