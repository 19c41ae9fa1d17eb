"""`trace_function`, and calling, printing and pickling what it gives."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import autocf
from autocf.program import program as program_module
from autocf.program.verifier import verify
from tests.program import pickled
from tests.support import assert_same, attempt

SCALAR = tf.TensorSpec([], tf.int32)
SAVED = Path(__file__).with_name("format_1")


def collatz(n):
    if n < 1:
        raise ValueError("n must be positive")
    steps = 0
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps


def scaled(x, y, factor=1):
    return x * factor + y


def assert_is_collatz(program):
    assert [int(program(n=n)) for n in (1, 6, 27)] == [0, 8, 111]
    with pytest.raises(ValueError, match="n must be positive"):
        program(n=0)


def test_answers_and_raises_as_the_function():
    assert_is_collatz(autocf.trace_function(collatz, {"n": tf.constant(3)}))


def test_takes_a_function_that_is_already_staged():
    assert_is_collatz(autocf.trace_function(autocf.function(collatz), {"n": SCALAR}))


def test_survives_pickling():
    assert_is_collatz(pickle.loads(pickle.dumps(autocf.trace_function(collatz, {"n": SCALAR}))))


@pytest.mark.parametrize("function", pickled.INPUTS, ids=lambda function: function.__name__)
def test_reads_the_pickles_of_the_first_release(function):
    program = pickle.loads((SAVED / f"{function.__name__}.pickle").read_bytes())
    verify(program.body)
    (name,), inputs = program.parameters, [(value,) for value in pickled.INPUTS[function]]
    assert str(program).startswith(f"program {function.__name__}({name}: ")
    assert_same(lambda x: program(**{name: x}), inputs, [attempt(function, values) for values in inputs])


def test_refuses_a_pickle_of_another_format(monkeypatch):
    monkeypatch.setattr(program_module, "FORMAT_VERSION", 2)
    with pytest.raises(autocf.AutocfError, match=r"saved in format 1.*\[program-version]"):
        pickle.loads((SAVED / "collatz.pickle").read_bytes())


def test_prints_constants_inputs_and_nested_regions():
    def halved(n):
        while n > 9:
            n = n // 2
        return n

    text = str(autocf.trace_function(halved, {"n": SCALAR}))
    assert text.startswith("program halved(n: int32[]):\n  c: int32[] = ")
    lines = [line.split("(")[0] for line in text.splitlines()]
    assert {"    test", "    body", "      floor_div: int32[] = FloorDiv"} <= set(lines)


def test_keeps_only_what_the_result_and_the_effects_need():
    def wasteful(x):
        unused = tf.exp(x)
        for _ in tf.range(3):
            unused = tf.sin(unused)
            x = tf.tanh(x)
        tf.debugging.check_numerics(tf.sqrt(x), "sqrt")
        return x

    kinds = {step.kind for step in autocf.trace_function(wasteful, {"x": tf.constant(1.0)}).body.walk()}
    assert {"Tanh", "Sqrt", "CheckNumerics"} <= kinds and not {"Exp", "Sin"} & kinds


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ({"x": 1}, "missing the argument 'y'"),
        ({"x": 1, "y": 2, "z": 3}, "no argument 'z'"),
        ({"x": 1, "y": 2, "factor": 4}, "traced with factor=3"),
        ({"x": [1, 2], "y": 2}, "argument 'x'"),
        ({"x": 1, "y": tf.constant(2.0)}, "argument 'y'"),
    ],
)
def test_names_the_wrong_argument(arguments, text):
    program = autocf.trace_function(scaled, {"x": SCALAR, "y": SCALAR, "factor": 3})
    assert program(x=1, y=2) == program(y=2, x=1, factor=3) == 5
    with pytest.raises(TypeError, match=text):
        program(**arguments)


def test_refuses_one_tensor_under_two_names():
    x = tf.constant(1)
    with pytest.raises(autocf.AutocfError, match=r"passed as 'x' and as 'y'.*\[shared-argument]"):
        autocf.trace_function(scaled, {"x": x, "y": x})


@pytest.mark.parametrize("make", [lambda: tf.constant(2.0), lambda: tf.fill([500], 2.0), lambda: tf.Variable(2.0)])
def test_freezes_captures_only_if_allowed(make):
    weight = make()

    def weighted(x):
        return x * tf.reduce_max(weight) if x > 0 else x

    with pytest.raises(autocf.AutocfError, match=r"test_program\.py:\d+.*\[captured-tensor]"):
        autocf.trace_function(weighted, {"x": tf.constant(1.0)})
    program = autocf.trace_function(weighted, {"x": tf.constant(1.0)}, allow_constants=True)
    assert [float(program(x=x)) for x in (3.0, -3.0)] == [6, -3]


def test_refuses_to_freeze_a_variable_that_is_written():
    total = tf.Variable(0)
    with pytest.raises(autocf.AutocfError, match=r"AssignAddVariableOp.*\[captured-state]"):
        autocf.trace_function(lambda x: total.assign_add(x), {"x": SCALAR}, allow_constants=True)


def test_keeps_structures_and_composites():
    def summary(batch, rows):
        return {"sum": batch["a"] + batch["b"], "rows": rows * 2, "nothing": None}

    rows = tf.ragged.constant([[1], [2, 3]])
    program = autocf.trace_function(summary, {"batch": {"b": np.int32(1), "a": SCALAR}, "rows": rows})
    result = program(batch={"a": 4, "b": 5}, rows=rows)
    assert (int(result["sum"]), result["rows"].to_list(), result["nothing"]) == (9, [[2], [4, 6]], None)


def test_carries_the_functions_of_a_dataset():
    def squares(n):
        total = tf.constant(0, tf.int64)
        for x in tf.data.Dataset.range(n).map(lambda i: i * i):
            total += x
        return total

    program = pickle.loads(pickle.dumps(autocf.trace_function(squares, {"n": np.int64(1)})))
    assert [int(program(n=n)) for n in (0, 4)] == [0, 14]


def power(x):
    k = 7
    while x < 10:
        x, k = x * x, k - 1
    return x * tf.cast(k, x.dtype)


def listed(x):
    terms = []
    for i in tf.range(4):
        if tf.cast(i, x.dtype) < x:
            terms.append(tf.sin(x) * tf.cast(i, x.dtype))
    return tf.reduce_sum(tf.stack(terms))


@pytest.mark.parametrize("function", [power, listed])
def test_runs_under_a_tape(function):
    program = autocf.trace_function(function, {"x": tf.TensorSpec([])})
    for x in map(tf.constant, (1.5, 2.5)):
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(x)
            want, got = function(x), program(x=x)
        np.testing.assert_allclose(tape.gradient(got, x), tape.gradient(want, x), rtol=1e-5)


def test_runs_in_a_saved_model(tmp_path):
    module, program = tf.Module(), autocf.trace_function(collatz, {"n": SCALAR})
    module.steps = tf.function(lambda n: program(n=n), [SCALAR], autograph=False)
    tf.saved_model.save(module, tmp_path)
    assert tf.saved_model.load(tmp_path).steps(27) == 111


def test_a_sum_of_equal_operands_survives_grappler():
    def doubled(x, n):
        for _ in tf.range(n):
            x = x + (x - 0)
        return x + x * tf.exp(0.0) if n > 1 else x

    program = autocf.trace_function(doubled, {"x": tf.TensorSpec([]), "n": SCALAR})
    assert [program(x=3.0, n=n).numpy().tolist() for n in (0, 1, 2)] == [3, 6, 24]
