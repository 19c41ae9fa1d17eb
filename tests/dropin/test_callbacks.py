"""Functions that converted code hands to TensorFlow are converted too."""

import functools

import pytest
import tensorflow as tf

import autocf
from tests.dropin.comparing import assert_agrees, assert_same

ROWS = [9.0, -2.0, 0.5], [-1.0, 3.0, 20.0]


def shrink(x, limit=1.0):
    if x < 0:
        return -x
    while x > limit:
        x = x / 2
    return x


class Shrinker:
    def __call__(self, x):
        return self.method(x) if x != 0 else x

    def method(self, x):
        return shrink(x) if x < 10 else x


def total(dataset):
    return dataset.reduce(0.0, lambda found, x: found + x if x > 0.6 else found - 1)


def rows(x):
    return tf.data.Dataset.from_tensor_slices(x)


USES = {
    "map": lambda x: total(rows(x).map(shrink)),
    "filter": lambda x: total(rows(x).filter(lambda x: x > 0 and x < 10)),
    "flat_map": lambda x: total(rows(x).flat_map(lambda x: rows([x, x] if x > 0 else [x, -x]))),
    "dataset_scan": lambda x: total(rows(x).scan(0.0, lambda state, x: (state + x, shrink(state)))),
    "apply": lambda x: total(rows(x).apply(lambda dataset: dataset.map(shrink))),
    "take_while": lambda x: total(rows(x).take_while(lambda x: not shrink(x) == 2)),
    "map_fn": lambda x: tf.map_fn(shrink, x),
    "scan": lambda x: tf.scan(lambda state, x: shrink(state + x), x),
    "foldl": lambda x: tf.foldl(lambda state, x: state if x > state else x, x),
    "vectorized_map": lambda x: tf.vectorized_map(shrink, x),
    "cond": lambda x: tf.cond(x[0] > 0, lambda: shrink(x[1]), lambda: shrink(x[2])),
    "switch_case": lambda x: tf.switch_case(tf.cast(x[0] > 0, tf.int32), [lambda: shrink(x[1]), lambda: shrink(x[2])]),
    "while_loop": lambda x: tf.while_loop(
        lambda i, y: i < 3 and y < 9, lambda i, y: (i + 1, y + shrink(x[i])), (0, 0.0)
    ),
    "map_structure": lambda x: tf.nest.map_structure(shrink, {"a": x[0], "b": [x[1]]}),
    "partial": lambda x: tf.map_fn(functools.partial(shrink, limit=2.0), x),
    "object": lambda x: tf.map_fn(Shrinker(), x),
    "method": lambda x: tf.map_fn(fn=Shrinker().method, elems=x),
    "under_a_branch": lambda x: tf.map_fn(shrink, x) if x[0] > 0 else x,
}


@pytest.mark.parametrize("name", USES)
def test_callback(name):
    staged = autocf.function(USES[name])
    for x in map(tf.constant, ROWS):
        # Even eager TensorFlow traces some of these callbacks.
        tf.config.run_functions_eagerly(True)
        try:
            wanted = EAGER[name](x) if name in EAGER else USES[name](x)
        finally:
            tf.config.run_functions_eagerly(False)
        assert_same(wanted, staged(x))
    assert staged.experimental_get_tracing_count() == 1


def summed(items):
    return functools.reduce(lambda found, x: found + x if x > 0.6 else found - 1, items, 0.0)


EAGER = {
    "map": lambda x: summed(map(shrink, x)),
    "filter": lambda x: summed(each for each in x if 0 < each < 10),
    "flat_map": lambda x: summed(part for each in x for part in (each, abs(each))),
    "dataset_scan": lambda x: summed(map(shrink, tf.cumsum(x, exclusive=True))),
    "apply": lambda x: summed(map(shrink, x)),
    "take_while": lambda x: summed(x[:1] if x[1] == -2 else x),
    "vectorized_map": lambda x: tf.map_fn(shrink, x),
}


def test_a_pipeline_built_outside_takes_a_converted_function():
    def steps(n):
        count = 0
        while n != 1:
            if n > 50:
                return -1
            n, count = n // 2 if n % 2 == 0 else 3 * n + 1, count + 1
        return count

    found = tf.data.Dataset.range(1, 9).map(autocf.convert(steps), num_parallel_calls=2)
    assert list(found.as_numpy_iterator()) == list(map(steps, range(1, 9)))


def test_a_pipeline_built_by_a_converted_function_in_eager():
    @autocf.convert
    def pipeline(x):
        return rows(x).map(shrink)

    assert_same([shrink(x) for x in ROWS[0]], list(pipeline(ROWS[0])))


def test_python_callbacks_run_as_python():
    def describe(x):
        return len(str(int(x))) if x > 0 else 0

    assert_agrees(lambda x: tf.py_function(describe, [x], tf.int32), 123.0, -1.0)
    assert_agrees(lambda x: tf.numpy_function(describe, [x], tf.int64), 123.0, -1.0)


def test_a_generator_feeds_a_dataset():
    def numbers():
        for n in range(5):
            if n != 2:
                yield n

    def add(limit):
        found = 0
        for n in tf.data.Dataset.from_generator(numbers, output_signature=tf.TensorSpec([], tf.int32)):
            if n > limit:
                break
            found += n
        return found

    assert_agrees(add, 1, 3, 9)


def test_a_mapped_function_changes_its_dict():
    def prepare(example):
        example["size"] = example["size"] + 1
        example["halvings"] = 0
        while example["size"] > 2:
            example["size"] //= 2
            example["halvings"] += 1
        if tf.strings.length(example["inner"]["text"]) > 2:
            example["inner"]["text"] = tf.strings.upper(example["inner"]["text"])
        return example

    data = tf.data.Dataset.from_tensor_slices({"size": [1, 20], "inner": {"text": ["a", "abc"]}})
    assert_same(list(map(prepare, data)), list(data.map(autocf.convert(prepare))))
    # A direct call changes the caller's own dict, as in eager.
    wanted, given = next(iter(data)), next(iter(data))
    assert_same((prepare(wanted), wanted), (autocf.function(prepare)(given), given))
    with pytest.raises(autocf.AutocfError, match="outlives-call"):
        tf.function(autocf.convert(prepare), autograph=False)(next(iter(data)))
