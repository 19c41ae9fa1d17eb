"""A number that keeps changing is promoted, but its stand-in never outlives the trace or meets unconverted code."""

import operator
import queue
import types

import pytest
import tensorflow as tf

import autocf

T = tf.constant


class Scale(tf.Module):
    def __init__(self, factor):
        self.factor, self.weight = factor, tf.Variable(1)


def lazy_module(state, n):
    if state.kept is None:
        state.kept = Scale(n)


@autocf.do_not_convert
def is_whole(n):
    return isinstance(n, int)


def opted_out(state, n):
    state.kept = is_whole(n)


def py_function(state, n):
    state.kept = tf.py_function(lambda x: x + n, [T(1)], tf.int32)


def generated_dataset(state, n):
    numbers = tf.data.Dataset.from_generator(lambda: range(n), output_signature=tf.TensorSpec([], tf.int32))
    state.kept = numbers.reduce(0, operator.add)


def generator(state, n):
    state.kept = (each for each in [n])


def iterator(state, n):
    state.kept = iter([n])


def new_class(state, n):
    class Settings:
        factor = n

    state.kept = Settings


def queued(state, n):
    state.waiting.put([types.SimpleNamespace(factor=n)])


factor_of = lambda state: state.kept.factor  # noqa: E731
CASES = {
    lazy_module: factor_of,
    opted_out: lambda state: state.kept,
    py_function: lambda state: int(state.kept),
    generated_dataset: lambda state: int(state.kept),
    generator: lambda state: list(state.kept),
    iterator: lambda state: list(state.kept),
    new_class: factor_of,
    queued: lambda state: state.waiting.get_nowait(),
}


@pytest.mark.filterwarnings("ignore:autocf has traced")
@pytest.mark.parametrize("program", CASES)
def test_the_caller_finds_its_own_number(program):
    def history(function):
        state, seen = types.SimpleNamespace(waiting=queue.Queue()), []
        for n in range(1, 6):
            state.kept = None
            function(state, n)
            seen.append(repr(CASES[program](state)))
        return seen

    assert history(autocf.function(program)) == history(program)


@pytest.mark.parametrize("program", [py_function, iterator, queued])
def test_a_number_of_the_runs_is_refused(program):
    state = types.SimpleNamespace(waiting=queue.Queue(), kept=None)
    with pytest.raises(autocf.AutocfError, match="needs-value"):
        autocf.function(lambda n: program(state, int(n)))(T(2))


def test_unconverted_code_leaves_other_numbers_promoted():
    class Trainer:
        steps = 0

        @autocf.do_not_convert
        def scaled(self, x):
            return 2 * x

        def step(self, x):
            self.steps += 1
            return self.scaled(x)

    staged = autocf.function((trainer := Trainer()).step)
    assert [staged(T(1)) for _ in range(8)] == [2] * 8 and trainer.steps == 8
    assert staged.experimental_get_tracing_count() < 6


@pytest.mark.parametrize("make", [lambda n: [n] * n, lambda n: dict.fromkeys(range(n), n)])
def test_the_caller_finds_its_own_container(make):
    state = types.SimpleNamespace()
    staged = autocf.function(lambda: iterator(state, state.data))
    for n in range(1, 5):
        state.data = make(n)
        staged()
        assert next(state.kept) is state.data
