"""`check` names each obstacle at the user's line, and what it passes does compile."""

import argparse
import linecache

import numpy as np
import pytest
import tensorflow as tf

import autocf
from autocf.cli import check as command
from autocf.cli import main
from autocf.cli.terminal import UsageError
from autocf.run.executable import program_of
from autocf.targets import check
from autocf.targets.obstacles import obstacles

X, N = tf.constant([1.0, -2.0, 3.0]), tf.constant(2)
WEIGHTS = tf.Variable([1.0, 2.0, 3.0])
TABLE = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer([1, 2], [3, 4]), 0)


def findings(refusals):
    return [(each.name, linecache.getline(*each.location).strip()) for each in refusals]


def halve(x, n):
    assert n >= 0, f"n is {n}"
    while tf.reduce_max(x) > 1:
        x = x / 2
        if n == 0:
            break
        WEIGHTS.assign_add(x)
    return x


def label(x, n):
    tf.print(x)
    word = tf.strings.as_string(n)
    if x[0] > 0:
        x = tf.numpy_function(np.sin, [x], tf.float32)
    return word, x


def chosen_word(x, n):
    if n > 0:
        word = tf.constant("yes")
    else:
        word = "no"
    return word


def collect(x, n):
    rows = []
    while tf.reduce_max(x) > 1:
        x = x / 2
        rows.append(x)
    return tf.stack(rows)


def collect_bounded(x, n):
    rows = []
    with autocf.hint(bound=50):
        while tf.reduce_max(x) > 1:
            x = x / 2
            rows.append(x)
    return tf.stack(rows)


def sized_by_value(x, n):
    ones = tf.ones([n])
    return tf.cumsum(ones * 2)


def grows(x, n):
    for _ in range(n):
        x = tf.concat([x, x], 0)
    return x


def looks_up(x, n):
    return TABLE.lookup(n)


def differentiates(x, n):
    with tf.GradientTape() as tape:
        y = WEIGHTS * x
        while tf.reduce_max(y) > 1:
            y = tf.sin(y) * y
    return tape.gradient(y, WEIGHTS)


def needs_a_value(x, n):
    return x.numpy().tobytes() if n > 0 else np.sort([n, 1])


@pytest.mark.parametrize("target", ["cpu", "gpu", "tpu"])
@pytest.mark.parametrize("function", [halve, collect_bounded])
def test_a_clean_function_compiles_and_is_not_run(function, target):
    before = WEIGHTS.numpy()
    verdict = check(function, X, N, target=target)
    assert verdict and verdict.compiler and verdict.compiler in str(verdict)
    assert np.array_equal(WEIGHTS, before)


def test_every_obstacle_is_named_at_once():
    verdict = check(label, X, N)
    assert not verdict
    assert findings(verdict.errors) == [
        ("prints", "tf.print(x)"),
        ("strings", "word = tf.strings.as_string(n)"),
        ("host-work", "x = tf.numpy_function(np.sin, [x], tf.float32)"),
    ]
    assert str(verdict).count("Instead:") >= 3


@pytest.mark.parametrize(
    ("function", "name", "line"),
    [
        (chosen_word, "strings", "if n > 0:"),
        (collect, "unbounded-list", "while tf.reduce_max(x) > 1:"),
        (differentiates, "unbounded-list", "return tape.gradient(y, WEIGHTS)"),
        (sized_by_value, "dynamic-shape", "ones = tf.ones([n])"),
        (grows, "dynamic-shape", "for _ in range(n):"),
        (looks_up, "host-work", "return TABLE.lookup(n)"),
        (needs_a_value, "needs-value", "return x.numpy().tobytes() if n > 0 else np.sort([n, 1])"),
    ],
)
def test_obstacle(function, name, line):
    assert findings(check(function, X, N, target="tpu").errors) == [(name, line)]


def test_an_unbounded_list_only_costs_compilations_off_the_tpu():
    verdict = check(collect, X, N)
    assert verdict and "unbounded-list" in [note.name for note in verdict.notes]
    assert np.array_equal(autocf.function(collect, jit_compile=True)(X, N), collect(X, N))


def test_a_size_with_a_bound_is_only_noted():
    verdict = check(lambda x: tf.where(x > 0), X)
    assert verdict and [note.name for note in verdict.notes] == ["dynamic-shape"]


@pytest.mark.parametrize("stage", [tf.function, autocf.function])
def test_a_signature_gives_the_arguments(stage):
    fixed, open_, rankless = ([tf.TensorSpec(shape), tf.TensorSpec([], tf.int32)] for shape in ([3], [None], None))
    assert check(stage(collect_bounded, fixed), target="tpu")
    assert [each.name for each in check(stage(collect_bounded, open_), target="tpu").errors] == ["open-signature"]
    assert findings(check(stage(collect_bounded, rankless)).errors) == [("unknown-shape", "def collect_bounded(x, n):")]


def test_bad_input():
    with pytest.raises(ValueError, match="cpu, gpu, tpu"):
        check(halve, X, N, target="npu")
    with pytest.raises(TypeError, match="expected a function"):
        check("halve")


def run(*words):
    parser = argparse.ArgumentParser()
    command.add_arguments(parser)
    return command.run(parser.parse_args(words))


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "speech.py").write_text(
        "import tensorflow as tf\n"
        "def say(x, target=False):\n"
        "    return tf.strings.as_string(x) if target else x + 1\n"
        "if __name__ == '__main__':\n"
        "    raise SystemExit\n"
    )
    return tmp_path / "speech.py"


def test_command(file, capsys):
    assert main(["check", f"{file}:say", "float32[2,3]"]) == 0
    assert main(["check", f"{file}:say", "int32", "target=True", "--target", "tpu"]) == 1
    assert "speech.py:3: this line works on strings" in capsys.readouterr().out
    assert main(["check", f"{file}:say", "bool"]) == 1
    assert "line 3, in say" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([""], "name a file and a function"),
        (["x:say"], "no file"),
        ([":sing"], "defines no 'sing'"),
        ([":tf"], "not a function"),
        ([":say"], "missing a required argument"),
        ([":say", "float33[2]"], "neither"),
        ([":say", "float32[two]"], "neither"),
    ],
)
def test_command_with_bad_input(file, words, message):
    with pytest.raises(UsageError, match=message):
        run(f"{file}{words[0]}", *words[1:])


def test_complex128_is_an_obstacle_on_a_tpu_alone():
    def turned(x):
        return tf.math.real(tf.cast(x, tf.complex128) * 1j)

    concrete = autocf.function(turned).get_concrete_function(X)
    program = program_of(concrete, True)
    assert [each.kind.name for each in obstacles(program, "tpu")] == ["wide-floats"]
    assert not obstacles(program, "cpu")
