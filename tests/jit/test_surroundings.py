"""What a call reads of the interpreter round it, or hands to it."""

import contextlib
import functools
import io
import logging
import threading
import types

import numpy as np
import pytest
import tensorflow as tf

import autocf

T = tf.constant


def function_attribute():
    def count():
        count.calls = getattr(count, "calls", 0) + 1
        return count.calls

    return lambda x: x + count() if x > 0 else x, lambda: getattr(count, "calls", 0)


def level_of_a_logger():
    (logger := logging.getLogger("surroundings")).setLevel(logging.ERROR)
    return lambda x: x + logger.isEnabledFor(logging.DEBUG), lambda: logger.setLevel(logging.DEBUG)


def subclasses():
    class Base:
        pass

    made = []
    return lambda x: x + len(Base.__subclasses__()), lambda: made.append(type("Derived", (Base,), {}))


def size_of_a_cache():
    cached = functools.cache(abs)
    return lambda x: x + cached.cache_info().currsize, lambda: cached(cached.cache_info().currsize)


def work_in_a_thread():
    done, state = [], {"count": 0}

    def work():
        done.append(len(done))
        state["count"] += 1

    def call(x):
        (thread := threading.Thread(target=work)).start()
        thread.join()
        return x + state["count"]

    return call, done.copy


@pytest.mark.parametrize("make", [function_attribute, level_of_a_logger, subclasses, size_of_a_cache, work_in_a_thread])
def test_as_in_eager(make):
    def history(stage):
        function, between_calls = make()
        staged = stage(function)
        return [(int(staged(T(x))), between_calls()) for x in (1, -1, 2, 2, -3)]

    assert history(autocf.function) == history(lambda function: function)


def test_the_calling_thread_is_read_in_each_call():
    staged, names = autocf.function(lambda: threading.current_thread().name), []
    for name in ("first", "second"):
        (thread := threading.Thread(target=lambda: names.append(staged().numpy()), name=name)).start()
        thread.join()
    assert names == [b"first", b"second"]


def tensor_in_a_thread(x):
    results = []
    threading.Thread(target=lambda: results.append(x + 1)).start()


def redirected_print(x):
    with contextlib.redirect_stdout(io.StringIO()) as text:
        if x > 0:
            print("positive")
    return len(text.getvalue())


def floating_point_errors(x):
    with np.errstate(divide="raise"):
        return 1 / np.float64(float(x))


@pytest.mark.parametrize(
    ("program", "cause"),
    [
        (tensor_in_a_thread, "is given what leads"),
        (redirected_print, "StringIO"),
        (floating_point_errors, "set to raise"),
    ],
)
def test_refused(program, cause):
    with pytest.raises(autocf.AutocfError, match=cause):
        autocf.function(program)(T(0))


@pytest.mark.filterwarnings("ignore:autocf has traced")
@pytest.mark.parametrize("is_lifted", [True, False])
def test_setup_is_kept_where_the_attribute_differs_from_call_to_call(is_lifted):
    class Block:
        def __init__(self, step):
            self.step, self.offsets = step, None

        def __call__(self, x):
            with tf.init_scope() if is_lifted else contextlib.nullcontext():
                if self.offsets is None:
                    self.offsets = tf.Variable([0, self.step])
            return x + self.offsets

    class Flagged(Block):
        is_built = False

        def __call__(self, x):
            with tf.init_scope():
                if not self.is_built:
                    self.offsets, self.is_built = tf.range(2) * self.step, True
            return x + self.offsets

    for kind in (Block, Flagged):
        staged = autocf.function(lambda block, x: block(x))
        for step in range(1, 7):
            block = kind(step)
            assert [staged(block, T(1)).numpy().tolist() for _ in range(2)] == [[1, 1 + step]] * 2
            assert block.offsets.numpy().tolist() == [0, step]


def test_setup_stores_the_callers_own_values():
    def remember(settings, x):
        with tf.init_scope():
            settings.first = getattr(settings, "first", settings.rate)
        return x * settings.rate

    staged = autocf.function(remember)
    for rate in range(5):
        assert staged(settings := types.SimpleNamespace(rate=rate), T(2)) == 2 * rate
        assert type(settings.first) is int and settings.first == rate
