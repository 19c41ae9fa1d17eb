"""The foreign-call boundary fails closed, and the heap holds only what the code names."""

import collections
import datetime
import decimal
import fractions
import functools
import itertools
import json
import logging
import operator
import os
import pathlib
import queue
import re
import statistics
import sys
import threading
import time
from xml.etree import ElementTree

import keras
import numpy as np
import pytest
import tensorflow as tf

import autocf
from tests.dropin.comparing import assert_agrees, assert_refused

T = tf.constant
LOCK, ROOT, JOBS = threading.Lock(), ElementTree.Element("root"), queue.Queue()
LOGGER, CONTEXT, LAYER = logging.getLogger("boundary"), decimal.Context(), keras.layers.Dense(1)


def under_a_tensor(work):
    def run(x):
        if x > 0:
            x += work() or 0
        return x

    return run


def outside():
    state = os.environ.get("BOUNDARY"), LOCK.locked(), len(ROOT), JOBS.qsize(), LOGGER.level, CONTEXT.prec
    return state, LAYER.trainable, np.geterr(), sys.getrecursionlimit(), np.random.get_state()[1].tobytes()


EFFECTS = {
    "environment item": lambda: operator.setitem(os.environ, "BOUNDARY", "1"),
    "environment method": lambda: os.environ.update(BOUNDARY="1"),
    "lock": lambda: LOCK.acquire(),
    "element": lambda: ROOT.append(ElementTree.Element("child")),
    "queue": lambda: JOBS.put(1),
    "logger": lambda: LOGGER.setLevel(logging.ERROR),
    "attribute kept in C": lambda: setattr(CONTEXT, "prec", 3),
    "property of a layer": lambda: setattr(LAYER, "trainable", False),
    "setting of NumPy": lambda: np.seterr(all="raise"),
    "setting of Python": lambda: sys.setrecursionlimit(4321),
    "draw": lambda: np.random.rand(),
}


@pytest.mark.parametrize("name", EFFECTS)
def test_an_effect_under_a_tensor_is_refused_and_leaves_nothing(name):
    before = outside()
    with pytest.raises(autocf.AutocfError, match=r"test_boundary\.py:\d+.*hidden-state"):
        autocf.function(under_a_tensor(EFFECTS[name]))(T(-1.0))
    assert outside() == before


def locked():
    with LOCK:
        return 1


HARMLESS = [
    lambda: len(re.sub("a", "bb", json.dumps({"a": 1}))) + len(re.compile("a").findall("aa")),
    lambda: float(fractions.Fraction(1, 2)) + float(decimal.Decimal("1.5").sqrt()) + statistics.mean([1, 2]),
    lambda: float(np.linalg.norm(np.arange(3.0).clip(0, 1))) + np.random.default_rng(0).random(),
    lambda: len(os.path.join("a", pathlib.Path("b/c.d").with_suffix("").name)) + datetime.date(2020, 1, 2).day,
    lambda: collections.Counter("aab").most_common(1)[0][1] + len(list(itertools.permutations("abc"))),
    lambda: LOGGER.info("seen") or len(os.environ.get("PATH", "")) + ("PATH" in os.environ),
    locked,
]


@pytest.mark.parametrize("work", HARMLESS)
def test_ordinary_code_passes_under_a_tensor(work):
    assert_agrees(under_a_tensor(work), 1.0, -1.0)


def test_once_only_work_stands_in_an_init_scope():
    jobs = queue.Queue()

    def announce():
        with tf.init_scope():
            jobs.put("traced")

    staged = autocf.function(under_a_tensor(announce))
    assert [staged(T(x)) for x in (1.0, -1.0)] == [1, -1] and jobs.qsize() == 1


def test_a_handler_takes_what_an_init_scope_cannot_do():
    def doubled(x):
        try:
            with tf.init_scope():
                return tf.multiply(x, 2.0)
        except TypeError:
            return x * 2

    assert_agrees(doubled, 1.0, -1.0)


def test_a_shape_that_a_callback_returns_stays_a_shape():
    def scaled(x):
        shape = tf.nest.map_structure(lambda each: each.shape, x)
        with tf.init_scope():
            width = tf.TensorShape(shape)[-1]
        return x * width + shape[0]

    staged = autocf.function(scaled, input_signature=[tf.TensorSpec([None, 4])])
    assert all(tf.reduce_all(staged(x) == scaled(x)) for x in (tf.ones([1, 4]), tf.ones([3, 4])))


def test_a_clock_in_a_graph_loop_is_refused():
    def wait(x):
        while x > 0 and time.monotonic() > 0:
            x -= 1
        return x

    assert_refused("hidden-state", "time.monotonic", autocf.function(wait), T(3))


def test_a_cached_helper_runs_once():
    made = []

    @functools.cache
    def table():
        made.append(1)
        return tf.range(3.0)

    staged = autocf.function(lambda x: x + table()[2] + len(made))
    assert [staged(T(1.0)) for _ in range(3)] == [4, 4, 4] and made == [1] and table()[1] == 1


def by_closure(kept):
    return autocf.do_not_convert(lambda: len(kept))()


def by_class_body(kept):
    class Summary:
        count = len(kept)

    return Summary.count


def by_callback(kept):
    return tf.nest.map_structure(autocf.do_not_convert(lambda x: len(kept)), 0)


@pytest.mark.parametrize("count", [by_closure, by_class_body, by_callback, operator.methodcaller("__len__")])
def test_a_dynamic_list_never_reaches_unconverted_code(count):
    with pytest.raises(autocf.AutocfError, match=r"test_boundary\.py:\d+"):
        autocf.function(lambda xs: count([x for x in xs if x > 0]))(T([1, -2, 3]))


CALLBACKS = {
    "cond": lambda note, xs: tf.cond(xs[0] > 0, lambda: note(xs[0]), lambda: xs[0]),
    "scan": lambda note, xs: tf.scan(lambda total, x: total + note(x), xs),
    "map_fn": lambda note, xs: tf.map_fn(note, xs),
    "while_loop": lambda note, xs: tf.while_loop(lambda x: x < 9, lambda x: [note(x) + 5], [xs[0]]),
}


@pytest.mark.parametrize("name", CALLBACKS)
def test_what_a_callback_of_control_flow_changes_is_not_misread(name):
    def run(xs, reads):
        seen, state = [], type("State", (), {"calls": 0})()

        def note(x):
            seen.append(1)
            state.calls = 1
            return x

        CALLBACKS[name](note, xs)
        return {"list": lambda: len(seen), "attribute": lambda: state.calls + 0, "nothing": lambda: xs[0]}[reads]()

    assert autocf.function(run)(T([-1.0, 2.0]), "nothing") == -1
    for reads in ("list", "attribute"):
        with pytest.raises(autocf.AutocfError, match="hidden-state"):
            autocf.function(run)(T([-1.0, 2.0]), reads)


@pytest.mark.parametrize("base", [object, tf.Module, keras.layers.Layer])
def test_another_thread_keeps_its_writes(base):
    class Trainer(base):
        def __init__(self):
            super().__init__()
            self.rows, self.latest, self.scale = [], 0, 2.0

        def load(self):
            while not stop.wait(0.001):
                self.rows.append(self.latest)
                self.latest += 1

        def step(self, x):
            for number in range(20):
                if x > number:
                    x -= self.scale
            return x

    trainer, stop = Trainer(), threading.Event()
    (loader := threading.Thread(target=trainer.load)).start()
    try:
        staged = autocf.function(trainer.step)
        assert [staged(T(x)) for x in (10.0, 3.0)] == [trainer.step(T(x)) for x in (10.0, 3.0)]
    finally:
        stop.set()
        loader.join()
    assert list(trainer.rows) == list(range(trainer.latest)) != [] and staged.experimental_get_tracing_count() == 1
