"""The lists, dicts and tuples that a module or a layer wraps, to find its variables, act as plain ones."""

import collections

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras

import autocf

T = tf.constant
SCENARIOS = []


def scenario(**attributes):
    """Each attribute is given as a function that makes it."""
    return lambda step: SCENARIOS.append(pytest.param(step, attributes, id=step.__name__))


@scenario(table=lambda: {"a": 1.0, "b": [2.0]})
def reading_a_dict(self, x):
    total = sum(len(key) for key, _ in self.table.items()) + len({**self.table}) + bool(self.table)
    return x + total + self.table["a"] + self.table["b"][0] + ("a" in self.table) + self.table.get("z", 3.0)


@scenario(table=lambda: {"a": 1.0})
def writing_a_dict(self, x):
    if x > 0:
        self.table["a"] += 1.0
        self.table.update({"b": x})
    elif "b" in self.table:
        del self.table["b"]
    return x + self.table["a"] + len(self.table)


@scenario(table=lambda: {1: 1.0, 2: 5.0})
def run_time_keys(self, x):
    self.table[int(x)] = self.table.get(int(x), 0.0) + 1.0
    return x + len(self.table)


@scenario(table=lambda: {"up": tf.Variable(2.0), "down": tf.Variable(3.0)})
def picking_a_variable(self, x):
    return x * self.table["up" if x > 0 else "down"]


@scenario(table=dict)
def making_a_dict(self, x):
    self.table = {"a": x}
    if x > 0:
        self.table["a"] = 2 * x
    return self.table["a"]


@scenario(items=lambda: [1.0, 2.0, 3.0])
def changing_a_list(self, x):
    self.items[int(x) % 3] = x
    if x > 0:
        self.items.append(x)
    elif len(self.items) > 3:
        self.items.pop()
    return x + sum(self.items)


@scenario(items=list)
def making_a_list(self, x):
    self.items = []
    for _ in tf.range(int(abs(x))):
        self.items.append(x)
    return x + len(self.items)


@scenario(items=lambda: (1.0, [2.0]))
def making_a_tuple(self, x):
    first, (second,) = self.items
    self.items = x + first, [x * second]
    return self.items[0]


def plain(value):
    if isinstance(value, collections.abc.Mapping):
        return [(key, plain(each)) for key, each in value.items()]
    return list(map(plain, value)) if isinstance(value, (list, tuple)) else float(np.asarray(value))


@pytest.mark.parametrize("base", [tf.Module, keras.layers.Layer, tf_keras.layers.Layer])
@pytest.mark.parametrize(("step", "attributes"), SCENARIOS)
def test_as_in_eager_and_still_saved(base, step, attributes, tmp_path):
    class Holder(base):
        def __init__(self):
            super().__init__()
            for name, make in attributes.items():
                setattr(self, name, make())

    staged, eagers, ours = autocf.function(step), Holder(), Holder()
    for x in map(T, (1.0, -1.0, 2.0, 3.0, -2.0, 2.0)):
        assert staged(ours, x) == step(eagers, x)
        assert [plain(getattr(ours, name)) for name in attributes] == [plain(getattr(eagers, n)) for n in attributes]
    tf.train.Checkpoint(holder=ours).write(str(tmp_path / "saved"))
