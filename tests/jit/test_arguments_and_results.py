"""What a direct call takes and gives, besides tensors and plain containers."""

import argparse
import collections
import dataclasses
import threading

import numpy as np
import pytest
import tensorflow as tf

import autocf

T = tf.constant


def set_item(array, n):
    array[0, 0] += 1


def add_in_place(array, n):
    array += 1


def fill(array, n):
    array.fill(array[0, 0] + 1)


def change_a_row(array, n):
    row = array[int(n) % 2]
    row *= 2


def change_each_row(array, n):
    for row in array:
        row[0] -= 1


def change_on_some_paths(array, n):
    if n > 1:
        array = array * 2
    for _ in tf.range(n):
        array += 1


@pytest.mark.parametrize("change", [set_item, add_in_place, fill, change_a_row, change_each_row, change_on_some_paths])
def test_a_numpy_argument_is_changed_in_place(change):
    staged, eagers, ours = autocf.function(change), np.ones((2, 2)), np.ones((2, 2))
    for n in map(T, (1, 2, 0, 1)):
        change(eagers, n)
        staged(ours, n)
        assert ours.tolist() == eagers.tolist()
    assert staged.experimental_get_tracing_count() == 1


@pytest.mark.parametrize(
    ("function", "argument"),
    [
        (lambda a: isinstance(a, np.ndarray), np.ones(2)),
        (lambda a: isinstance(a, float), np.float64(2)),
        (lambda a: a.sum() * 1.5, np.arange(3)),
        (lambda a: np.asarray(a * a), np.array([[1.0, 2.0], [3.0, 4.0]]).view(np.matrix)),
        (lambda a: a.filled(0), np.ma.array([1.0, 2.0], mask=[0, 1])),
    ],
)
def test_a_numpy_argument_is_used_as_one(function, argument):
    assert np.array_equal(autocf.function(function)(argument), function(argument))


def test_a_numpy_argument_may_be_used_as_a_tensor():
    def slope(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            x += 0 if x.dtype.is_floating else 1
            y = x * x
        return tape.gradient(y, x)

    assert autocf.function(slope)(np.array([3.0])) == 6


@dataclasses.dataclass
class Settings:
    size: int


def test_the_text_of_an_argument_shows_its_fields():
    staged = autocf.function(lambda x, settings: x + len(f"{settings}") + len("{0.size}".format(settings)))  # noqa: UP030, UP032
    assert [int(staged(T(0), Settings(size))) for size in (1, 100)] == [17, 21]


def test_an_argument_may_be_in_a_long_list():
    rows = [Settings(0) for _ in range(300)]
    staged = autocf.function(lambda x, row: x + any(each is row for each in rows))
    assert [int(staged(T(0), row)) for row in (Settings(0), rows[7])] == [0, 1]


@pytest.mark.parametrize(
    ("make", "look"),
    [
        (lambda x: argparse.Namespace(x=x), lambda made: made.x),
        (lambda x: collections.UserDict(x=x), lambda made: made["x"]),
        (lambda x: lambda y=x: y, lambda made: made()),
        (lambda x: tf.linalg.LinearOperatorDiag([x]), lambda made: made.trace()),
        (lambda x: threading.Lock(), lambda made: made.acquire(blocking=False)),
    ],
)
def test_each_call_gives_and_stores_a_new_object(make, look):
    def step(x, holder):
        holder["last"] = make(x)
        return make(x)

    staged, holder = autocf.function(step), {}
    for x in map(T, (1.0, 2.0, 3.0)):
        assert look(staged(x, holder)) == look(holder["last"]) == look(make(x))


def test_a_result_that_cannot_be_made_again_is_refused():
    with pytest.raises(autocf.AutocfError, match="holds a dict_values with tensors"):
        autocf.function(lambda x: {"x": x}.values())(T(1))
