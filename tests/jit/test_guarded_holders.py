"""Whatever holds a value that the call reads, the next call sees a change to it."""

import argparse
import collections
import configparser
import ctypes
import enum
import functools
import importlib
import math
import sys
import threading
import types
import weakref
from unittest import mock

import keras
import numpy as np
import pytest
import tensorflow as tf

import autocf

T = tf.constant
SCENARIOS = []


class Box:
    def __init__(self, value):
        self.value = value


class OwnDict(collections.UserDict):
    pass


class Number(float):
    pass


def scenario(function):
    """It gives a function that reads some state, and one that changes that state."""
    SCENARIOS.append(function)
    return function


@pytest.mark.parametrize("make", SCENARIOS)
def test_a_change_is_seen(make):
    read, change = make()
    staged = autocf.function(lambda x: x + read())
    before = read()
    assert [float(staged(T(0.0))) for _ in range(2)] == pytest.approx([before] * 2)
    assert staged.experimental_get_tracing_count() == 1
    change()
    assert read() != before
    assert float(staged(T(0.0))) == pytest.approx(read())


@scenario
def reloaded_code():
    def helper():
        return 1.0

    def edited():
        return 2.0

    return helper, lambda: setattr(helper, "__code__", edited.__code__)


@scenario
def default_argument():
    def helper(value=1.0):
        return value

    return helper, lambda: setattr(helper, "__defaults__", (2.0,))


@scenario
def keyword_default():
    def helper(*, value=1.0):
        return value

    return helper, lambda: helper.__kwdefaults__.update(value=2.0)


@scenario
def state_of_a_default_factory():
    box = Box(1.0)
    table = collections.defaultdict(lambda: box.value)
    return lambda: table["key"] + table.pop("key"), lambda: setattr(box, "value", 2.0)


@scenario
def new_overload():
    helper = functools.singledispatch(lambda value: 1.0)
    return lambda: helper(1), lambda: helper.register(int, lambda value: 2.0)


@scenario
def metaclass_attribute():
    class Meta(type):
        value = 1.0

    class Settings(metaclass=Meta):
        pass

    return lambda: Settings.value, lambda: setattr(Meta, "value", 2.0)


@scenario
def new_special_method():
    class Base:
        def __len__(self):
            return 1

    class Derived(Base):
        pass

    instance = Derived()
    return lambda: len(instance), lambda: setattr(Derived, "__len__", lambda self: 2)


@scenario
def list_in_an_enumeration():
    class Level(enum.Enum):
        LOW = [1.0]

    return lambda: len(Level.LOW.value), lambda: Level.LOW.value.append(2.0)


@scenario
def class_of_many_instances():
    class Row:
        weight = 1.0

    rows = [Row() for _ in range(300)]
    return lambda: rows[7].weight, lambda: setattr(Row, "weight", 2.0)


@scenario
def sign_of_many_zeros():
    zeros = [0.0] * 300
    return lambda: math.copysign(1, zeros[7]), lambda: zeros.__setitem__(7, -0.0)


@scenario
def memory_view():
    view = memoryview(buffer := bytearray(1))
    return lambda: view[0], lambda: buffer.__setitem__(0, 1)


@scenario
def polynomial():
    curve = np.poly1d([1.0, 2.0])
    return lambda: float(curve(2.0)), lambda: curve.__setitem__(0, 5.0)


@scenario
def parsed_settings():
    settings = configparser.ConfigParser()
    settings["train"] = {"rate": "1"}
    return lambda: float(settings["train"]["rate"]), lambda: settings.set("train", "rate", "2")


@scenario
def protocol_buffer():
    feature = tf.train.Feature(float_list={"value": [1.0]})
    return lambda: feature.float_list.value[0], lambda: feature.float_list.value.__setitem__(0, 2.0)


@scenario
def adapted_layer():
    layer = keras.layers.Normalization(axis=None)
    layer.adapt(np.array([1.0, 2.0, 5.0]))
    return lambda: layer(T([1.0]))[0], lambda: layer.adapt(np.array([9.0, 2.0, 5.0]))


@scenario
def dict_of_a_layer():
    layer = keras.layers.Lambda(lambda x, scale: x * scale, arguments={"scale": 1.0})
    layer(T(1.0))
    return lambda: layer(T(1.0)), lambda: layer.arguments.__setitem__("scale", 2.0)


def thread_local(box):
    holder = threading.local()
    holder.box = box
    return holder


# For each holder of a box: how to make it, and how to find the box in it.
HOLDERS = {
    "key": (lambda box: {box: 0}, lambda holder: next(iter(holder))),
    "member": (lambda box: {box}, lambda holder: next(iter(holder))),
    "frozen member": (lambda box: frozenset([box]), lambda holder: next(iter(holder))),
    "long list": (lambda box: [box, *range(300)], lambda holder: holder[0]),
    "long list of closures": (lambda box: [lambda: box] * 300, lambda holder: holder[0]()),
    "object array": (lambda box: np.array([box]), lambda holder: holder[0]),
    "weak reference": (weakref.ref, lambda holder: holder()),
    "weak proxy": (weakref.proxy, lambda holder: holder),
    "weak dict": (lambda box: weakref.WeakValueDictionary(box=box), lambda holder: holder["box"]),
    "mapping proxy": (lambda box: types.MappingProxyType({"box": box}), lambda holder: holder["box"]),
    "view": (lambda box: {"box": box}.values(), lambda holder: list(holder)[0]),
    "chain map": (lambda box: collections.ChainMap({}, {"box": box}), lambda holder: holder["box"]),
    "user dict": (lambda box: collections.UserDict(box=box), lambda holder: holder["box"]),
    "own user dict": (lambda box: OwnDict(box=box), lambda holder: holder["box"]),
    "user list": (lambda box: collections.UserList([box]), lambda holder: holder[0]),
    "namespace": (lambda box: argparse.Namespace(boxes=[box]), lambda holder: holder.boxes[0]),
    "thread": (thread_local, lambda holder: holder.box),
    **{
        name: (lambda box, make=make: (made := make(1.0), setattr(made, "box", box))[0], lambda holder: holder.box)
        for name, make in {"number": Number, "tensor": T, "variable": tf.Variable}.items()
    },
}


@pytest.mark.parametrize("kind", HOLDERS)
def test_a_change_inside_a_holder_is_seen(kind):
    (make, find), box = HOLDERS[kind], Box(1.0)
    holder = make(box)
    test_a_change_is_seen(lambda: (lambda: find(holder).value, lambda: setattr(box, "value", 2.0)))


@pytest.mark.parametrize(
    ("read", "alike"),
    [
        (lambda table: table["key"], [collections.defaultdict(lambda: 1.0), collections.defaultdict(lambda: 2.0)]),
        (lambda queue: len(queue + collections.deque([1, 2])), [collections.deque(maxlen=size) for size in (1, 2)]),
        (lambda members: float(isinstance(min(members), int)), [{1}, {1.0}]),
        (lambda members: list(members)[0], [{0, 8}, {8, 0}]),
    ],
)
def test_arguments_that_are_equal_but_differ(read, alike):
    staged = autocf.function(lambda x, holder: x + read(holder))
    assert [staged(T(0.0), each) for each in alike] == [read(each) for each in alike]


def test_the_members_and_settings_of_a_library(monkeypatch):
    staged = autocf.function(lambda x: tf.nn.relu(x) + keras.config.epsilon() + len(sys.argv))
    monkeypatch.setattr(sys, "argv", [])
    assert float(staged(T(1.0))) == pytest.approx(1)
    sys.argv.append("--fast")
    assert float(staged(T(1.0))) == pytest.approx(2)
    with mock.patch.object(tf.nn, "relu", lambda x: 5 * x):
        assert float(staged(T(1.0))) == pytest.approx(6)
    monkeypatch.setattr("keras.src.backend.config._EPSILON", 1.0)
    assert staged(T(1.0)) == 3


def test_a_new_global_hides_a_builtin(monkeypatch):
    staged = autocf.function(lambda x: x + abs(-1.0))
    assert staged(T(0.0)) == 1
    monkeypatch.setitem(globals(), "abs", lambda number: 7.0)
    assert staged(T(0.0)) == 7


def count_in_item(holder):
    holder["count"] += 1


def count_in_value(holder):
    holder.value += 1


def zeroed_local():
    holder = threading.local()
    holder.value = 0
    return holder


WRITERS = {
    "user dict": (lambda: collections.UserDict(count=0), count_in_item, dict),
    "chain map": (lambda: collections.ChainMap({}, {"count": 0}), count_in_item, dict),
    "thread": (zeroed_local, count_in_value, lambda holder: holder.value),
    "ctypes": (ctypes.c_int, count_in_value, lambda holder: holder.value),
    "protocol buffer": (tf.train.Feature, lambda holder: holder.float_list.value.append(1), str),
}


@pytest.mark.parametrize("under_a_tensor", [False, True])
@pytest.mark.parametrize("kind", WRITERS)
def test_each_call_writes_to_a_librarys_holder(kind, under_a_tensor):
    make, write, look = WRITERS[kind]

    def step(x, holder):
        if not under_a_tensor or x > 0:
            write(holder)

    staged, eagers, ours = autocf.function(step), make(), make()
    if under_a_tensor and kind not in ("user dict", "thread"):
        with pytest.raises(autocf.AutocfError, match="changes under a tensor condition"):
            staged(T(1), ours)
        return
    for x in (1, -1, 2, 3, -2):
        step(T(x), eagers)
        staged(T(x), ours)
        assert look(ours) == look(eagers)


@pytest.mark.parametrize(
    "read",
    [
        lambda: globals().get("RATE"),
        lambda: eval("RATE"),
        lambda: sys.modules["settings"].RATE,
        lambda: importlib.import_module("settings").RATE,
    ],
)
def test_a_global_that_is_found_by_its_text(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "settings", settings := types.ModuleType("settings"))
    staged = autocf.function(lambda x: x + read())
    for rate in (1.0, 2.0):
        monkeypatch.setitem(globals(), "RATE", rate)
        settings.RATE = rate
        assert staged(T(0.0)) == rate


def test_a_library_draws_anew_in_each_call():
    staged = autocf.function(lambda x: x * keras.initializers.RandomNormal()(()))
    assert len({float(staged(T(1.0))) for _ in range(3)}) == 3


def test_indexed_slices_of_lists():
    slices = tf.IndexedSlices(values=[[1.0, 2.0]], indices=[1])
    assert autocf.function(lambda x: x + tf.reduce_sum(slices.values))(T(1.0)) == 4
