"""Every call is eager's call: Python state that it reads is guarded, and what it writes lasts."""

import collections
import concurrent.futures
import copy
import dataclasses
import gc
import io
import itertools
import logging
import os
import pickle
import queue
import random
import sys
import threading
import types
import weakref

import keras
import numpy as np
import pytest
import tensorflow as tf

import autocf
from autocf.jit import library_options

T = tf.constant
LIMIT = 1.0
LOGGER = logging.getLogger(__name__)


def described(value):
    """With the Python type of each part."""
    if isinstance(value, (list, tuple, collections.deque)):
        return type(value).__name__, list(map(described, value))
    if isinstance(value, dict):
        return [(key, described(each)) for key, each in value.items()]
    if isinstance(value, types.SimpleNamespace) or dataclasses.is_dataclass(value):
        return described(vars(value))
    if isinstance(value, (tf.Tensor, np.ndarray)):
        return type(value).__name__, np.round(np.asarray(value, float), 4).tolist()
    return type(value).__name__, round(value, 9) if isinstance(value, float) else value


def as_in_eager(most_traces):
    """The scenario takes a decorator, and gives what it saw. No function may be traced more often than this."""

    def decorate(scenario):
        def test():
            made = []

            def stage(function, **options):
                made.append(autocf.function(function, **options))
                return made[-1]

            assert described(scenario(stage)) == described(scenario(lambda function, **options: function))
            assert max(each.experimental_get_tracing_count() for each in made) <= most_traces

        return test

    return decorate


@as_in_eager(3)
def test_a_global_changes(stage):
    global LIMIT
    clip = stage(lambda x: x if x < LIMIT else x * 0 + LIMIT)
    seen = []
    for limit in (1.0, 5.0, 2.0, 1.0, 0.5, 0.25):
        LIMIT = limit
        seen.append(clip(T(3.0)))
    return seen


@as_in_eager(2)
def test_a_flag_is_flipped_back_for_free(stage):
    model = types.SimpleNamespace(training=True)
    step, seen = stage(lambda x: x / 2 if model.training else x), []
    for model.training in [True, False] * 4:
        seen.append(step(T(4.0)))
    return seen


@as_in_eager(4)
def test_a_class_attribute_is_changed_shadowed_and_its_method_replaced(stage):
    class Scaler:
        factor = 2

        def apply(self, x):
            return x * self.factor

    scaler = Scaler()
    run = stage(lambda x: scaler.apply(x))
    seen = [run(T(1))]
    for owner, name, value in [(Scaler, "factor", 3), (scaler, "factor", 4), (Scaler, "apply", lambda self, x: -x)]:
        setattr(owner, name, value)
        seen.append(run(T(1)))
    return seen


@as_in_eager(5)
def test_a_number_that_python_needs_stays_guarded(stage):
    run = stage(lambda x, names: tf.add_n([x * len(f"{number}") for number in range(names)]) + len(str(names)))
    return [run(T(1), names) for names in (1, 2, 3, 11, 12, 3, 11)]


@as_in_eager(3)
def test_a_promoted_number_leaves_a_list_a_list(stage):
    run = stage(lambda x, count: [x * number for number in range(count)])
    return [run(T(2), count) for count in (1, 2, 3, 4, 0, 7)]


@as_in_eager(3)
def test_sizes_that_vary(stage):
    run = stage(lambda xs: tf.reduce_sum(xs, 0) / xs.shape[0] + len(xs[0]))
    return [run(tf.ones([rows, 2])) for rows in range(1, 12)]


@as_in_eager(3)
def test_a_counter_and_a_schedule(stage):
    state = types.SimpleNamespace(step=0, rate=1.0)

    @stage
    def decayed(x):
        state.step += 1
        state.rate *= 0.9
        return x * state.rate * min(1.0, state.step / 5)

    return [decayed(T(1.0)) for _ in range(12)], state


@as_in_eager(4)
def test_writes_under_a_tensor_keep_their_python_types(stage):
    stats, total = {"seen": 0}, 0

    @stage
    def note(x):
        nonlocal total
        if x > 0:
            stats["seen"] += 1
            stats["sign"], total = "plus", total + x
        else:
            stats.pop("sign", None)

    return [(note(T(x)), copy.copy(stats), total) for x in (-1, 2, 3, -1, 4, -2, 5, 6)]


@as_in_eager(3)
def test_a_store_of_the_same_value_is_not_forgotten(stage):
    state = types.SimpleNamespace(is_done=True)

    @stage
    def finish(x):
        state.is_done = True

    return [(setattr(state, "is_done", before), finish(T(1)), state.is_done) for before in (True, False, True, False)]


@as_in_eager(3)
def test_a_history_grows_in_a_loop(stage):
    history = ["start"]

    @stage
    def record(xs):
        for step, x in enumerate(xs):
            if x > 0:
                history.append({"step": step, "row": tf.range(x)})

    for xs in itertools.islice(itertools.cycle([[1, -1, 3], [2, 2, 2], [0, 0, 0]]), 9):
        record(T(xs))
    return history


@as_in_eager(5)
def test_a_history_that_is_read(stage):
    losses = []

    @stage
    def mean(loss):
        losses.append(loss)
        return sum(losses) / len(losses)

    return [mean(T(float(step))) for step in range(12)], losses


@as_in_eager(4)
def test_arrays_that_keep_changing(stage):
    state, generator = types.SimpleNamespace(weights=np.ones(3), counts=np.zeros(3, int)), np.random.default_rng(0)

    @stage
    def step(x):
        state.counts[0] += 1
        return x * state.weights + generator.random(3) + float(state.counts.sum())

    seen, counts = [], state.counts
    for number in range(8):
        state.weights[number % 3] += 0.5
        seen += [step(T([number, 1.0, 2.0])), counts.copy(), state.counts is counts]
    return seen


@pytest.mark.parametrize("second", [lambda first: first, lambda first: first[1:]], ids=["alias", "view"])
def test_a_changing_array_that_another_shows(second):
    def scenario(stage):
        state = types.SimpleNamespace(first=np.zeros(3), second=np.zeros(3))

        @stage
        def step(x):
            state.first += 1
            return x + state.second.sum()

        seen = []
        for number in range(7):
            state.second += 1
            state.second = second(state.first) if number == 4 else state.second
            seen += [step(T(1.0, tf.float64)), state.first.copy()]
        return seen

    assert described(scenario(autocf.function)) == described(scenario(lambda function: function))


@as_in_eager(4)
def test_dicts_that_keep_changing(stage):
    state = types.SimpleNamespace(step=0, losses={}, rates={"base": 0.5})

    @stage
    def step(x):
        state.losses[state.step] = x * state.rates["base"] + len(state.rates)
        state.step += 1
        if x == 6:
            state.losses.clear()
        return state.rates.get("layer 4", 0.0) + x

    seen = []
    for number in range(9):
        state.rates[f"layer {number}"] = number * 0.25
        seen += [step(T(float(number))), dict(state.losses)]
    return seen


@as_in_eager(3)
def test_a_stored_tensor_carries_its_gradient(stage):
    weight, cell = tf.Variable(2.0), types.SimpleNamespace(state=T(1.0))

    @stage
    def advance(x):
        cell.state = cell.state * weight + x if x > 0 else cell.state

    with tf.GradientTape() as tape:
        for x in (1.0, -1.0, 2.0, 3.0):
            advance(T(x))
    return cell.state, tape.gradient(cell.state, weight)


@as_in_eager(4)
def test_arguments_that_are_aliases(stage):
    shared = [T(0)]

    @stage
    def push(first, second):
        first[0] += 1
        return second[0] + shared[0]

    one = [T(5)]
    return push(one, [T(7)]), push(one, one), push(shared, [T(1)]), push(one, [T(2)]), one, shared


@as_in_eager(2)
def test_one_tensor_under_two_names(stage):
    run, x = stage(lambda a, b: a + 1 if a is b else b), T(1)
    return run(x, T(5)), run(x, x), run(T(2), T(3))


@as_in_eager(2)
def test_a_new_record_for_each_call(stage):
    Batch = dataclasses.make_dataclass("Batch", ["x", "scale"])

    @stage
    def scale(batch):
        batch.x *= batch.scale
        return batch

    batches = [Batch(T(float(number)), 2) for number in range(6)]
    return [scale(batch) is batch for batch in batches], batches


@as_in_eager(4)
def test_writes_before_an_error_of_pythons_stay(stage):
    log = {"tried": 0, "done": 0}

    @stage
    def work(index):
        log["tried"] += 1
        log["done"] += [1, 2][index] // int(index)

    seen = []
    for index in (1, 5, 0, 1, -1, 7):
        try:
            work(T(index))
        except (IndexError, ZeroDivisionError) as error:
            seen.append(type(error).__name__)
    return log, seen


@as_in_eager(2)
def test_writes_before_a_certain_error_stay(stage):
    log, count = [], tf.Variable(0)

    @stage
    def fail(x):
        log.append(x + count.assign_add(1))
        return {}["missing"]

    for _ in range(2):
        with pytest.raises(KeyError):
            fail(T(1))
    return log, count.value()


@as_in_eager(6)
def test_randomness_and_iterators_are_fresh_and_in_order(stage):
    batches = iter([(T([float(number)]), number) for number in range(12)])

    @stage
    def step(x):
        noise, (row, label) = random.gauss(0, 1), next(batches)
        return (-x if random.random() < 0.5 else x) + noise + row * label + np.random.randint(1000)

    random.seed(0), np.random.seed(0)
    return [step(T(1.0)) for _ in range(12)], random.random()


@as_in_eager(3)
def test_the_environment_and_a_file_are_used_on_each_call(stage):
    file = io.StringIO()

    @stage
    def run(x):
        print("called", file=file)
        return x + len(os.environ.get("BETWEEN_CALLS", ""))

    seen = [(os.environ.update(BETWEEN_CALLS=text), run(T(0)))[1] for text in ("a", "abc", "a")]
    del os.environ["BETWEEN_CALLS"]
    return seen, file.getvalue()


@as_in_eager(4)
def test_options_of_library_layers(stage):
    layers = [keras.layers.Dense(1, kernel_initializer="ones"), keras.layers.LeakyReLU(0.5)]
    model = keras.Sequential([keras.Input([1]), *layers])
    run = stage(lambda x: model(x) + len(model.trainable_weights))
    seen = [run(T([[-2.0]]))]
    for layer, name, value in [
        (layers[1], "negative_slope", 0.25),
        (layers[0], "trainable", False),
        (layers[0], "activation", tf.abs),
    ]:
        setattr(layer, name, value)
        seen.append(run(T([[-2.0]])))
    return seen


@pytest.mark.parametrize("has_versions", sorted({False, library_options.HAS_VERSIONS}))
def test_each_change_to_a_model_is_seen_after_its_guard_has_passed(has_versions, monkeypatch):
    monkeypatch.setattr(library_options, "HAS_VERSIONS", has_versions)
    dense, slope = keras.layers.Dense(1, kernel_initializer="ones"), keras.layers.LeakyReLU(0.5)
    norm, spare = keras.layers.UnitNormalization(axis=[1]), keras.Variable([0.0], name="spare")
    model, x = keras.Sequential([keras.Input([2, 1]), dense, slope, norm]), T([[[-2.0], [1.0]]])

    def run(x):
        return model(x) + sum(len(each.name) for each in model.trainable_weights)

    staged = autocf.function(run, passes="-optimize")
    for change in [
        lambda: None,
        lambda: vars(slope).update(negative_slope=0.25),
        lambda: setattr(slope, "__dict__", vars(slope) | {"negative_slope": 0.75}),
        lambda: setattr(dense.kernel, "trainable", False),
        # An equal variable, in a list that stays the same object.
        lambda: dense._trainable_variables.__setitem__(1, spare),
        lambda: vars(norm).update(axis=[1]),
        lambda: norm.axis.__setitem__(0, 2),
    ]:
        change()
        assert [described(staged(x)) for _ in range(3)] == [described(run(x))] * 3
    assert staged.experimental_get_tracing_count() == 6


def test_a_guard_keeps_no_layer_alive():
    model = keras.Sequential([keras.Input([1]), keras.layers.Dense(1)])
    staged, layer = autocf.function(lambda model, x: model(x)), weakref.ref(model.layers[0])
    for _ in range(3):
        staged(model, T([[1.0]]))
    del model
    gc.collect()
    assert layer() is None


@as_in_eager(3)
def test_an_inner_function_reads_and_writes_for_the_outer(stage):
    state = types.SimpleNamespace(calls=0)

    @stage
    def inner(x):
        state.calls += 1
        return x * state.calls

    outer = stage(lambda x: inner(x) + inner(x))
    return [outer(T(1)) for _ in range(5)], state


@as_in_eager(1)
def test_a_result_whose_type_differs_by_path(stage):
    find = stage(lambda x: None if x < 0 else {"half": x / 2, "rest": (x,)} if x < 5 else tf.cast(x, tf.int32))
    return [find(T(x)) for x in (-1.0, 2.0, 7.0)]


def test_a_new_seed_takes_effect_and_no_draw_repeats():
    @autocf.function
    def draws(n):
        found = [tf.random.uniform([])]
        for _ in range(n):
            found.append(tf.random.uniform([]) if n > 0 else 0.0)
        return found + [tf.random.uniform([])]

    try:
        seen = [(tf.random.set_seed(seed), draws(T(2)).numpy().tolist())[1] for seed in (1, 2, 1)]
    finally:
        tf.random.set_seed(None)
    assert seen[0] == seen[2] and len({*seen[0], *seen[1]}) == 8


def test_a_new_outer_graph_gets_the_present_state():
    options = types.SimpleNamespace(scale=2)
    scaled = autocf.function(lambda x: x * options.scale)
    first = tf.function(lambda x: scaled(x), autograph=False)
    assert first(T(1)) == 2
    options.scale = 3
    assert (first(T(1)), tf.function(lambda x: scaled(x), autograph=False)(T(1))) == (2, 3)


@pytest.mark.parametrize("use", [lambda x, calls: x * calls, lambda x, calls: -x if calls % 100 == 0 else x])
def test_a_counter_that_reaches_an_outer_graph_is_refused(use):
    state = {"calls": 0}

    @autocf.function
    def scaled(x):
        state["calls"] += 1
        return use(x, state["calls"])

    with pytest.raises(autocf.AutocfError, match="outlives-call"):
        tf.function(lambda x: scaled(x), autograph=False)(T(1))


def test_traces_that_pile_up_are_reported_once_and_bounded():
    options = types.SimpleNamespace(name="")
    run = autocf.function(lambda x: x + len(options.name))
    with pytest.warns(UserWarning) as caught:
        for size in range(70):
            options.name = "a" * size
            assert run(T(0)) == size
    (warning,) = caught
    assert "`options.name`" in str(warning.message) and "test_between_calls.py:" in str(warning.message)
    assert len(run._cache().entries) <= 64


def test_threads_lose_no_write():
    state = types.SimpleNamespace(first=0, second=0)

    @autocf.function
    def count(x):
        state.first += 1
        state.second += 1
        return x * (state.first - state.second)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            differences = set(pool.map(lambda _: int(count(T(1))), range(400)))
    finally:
        sys.setswitchinterval(interval)
    assert differences == {0} and (state.first, state.second) == (400, 400)


@pytest.fixture
def loader():
    """A thread that adds a row and a key whenever the logger is used, which happens while tracing."""
    state, asked, done = types.SimpleNamespace(rows=[1.0], table={"rate": 2.0}), queue.Queue(), queue.Queue()
    counts = []

    def load():
        while asked.get():
            counts.append(len(counts))
            state.rows.append(5.0)
            state.table[len(counts)] = 0
            done.put(True)

    (thread := threading.Thread(target=load)).start()
    LOGGER.addFilter(wait := lambda record: asked.put(True) or not done.get(timeout=30))
    yield state, counts
    LOGGER.removeFilter(wait)
    asked.put(False)
    thread.join()


def test_another_thread_changes_a_list_and_a_dict_that_are_read(loader):
    state, counts = loader
    notes = []

    @autocf.function
    def step(x):
        LOGGER.warning("outside")
        if x > 0:
            LOGGER.warning("inside")
            x = x * state.table["rate"] + state.rows[0]
            notes.append("positive")
        return x

    assert [float(step(T(x))) for x in (1.0, -1.0, 2.0, 3.0, -2.0)] == [3.0, -1.0, 5.0, 7.0, -2.0]
    assert state.rows == [1.0, *[5.0] * len(counts)] and len(state.table) == 1 + len(counts) > 5
    assert notes == ["positive"] * 3


def test_a_list_that_the_trace_and_another_thread_change_is_refused(loader):
    state, counts = loader

    def step(x):
        state.rows.append(x)
        LOGGER.warning("loading")
        return x

    with pytest.raises(autocf.AutocfError, match=r"another thread.*\n.*state.rows.append\(x\)"):
        autocf.function(step)(T(1.0))
    assert state.rows == [1.0, 5.0]


def test_a_counter_keeps_no_objects():
    state = types.SimpleNamespace(step=0)

    @autocf.function
    def advance(x):
        state.step += 1
        return x * state.step

    def objects_after(calls):
        for _ in range(calls):
            advance(T(1))
        gc.collect()
        return len(gc.get_objects())

    before = objects_after(10)
    assert objects_after(2000) - before < 100


class Gate(tf.Module):
    def __init__(self):
        self.weight, self.call = tf.Variable(2.0), autocf.function(self.forward)

    def forward(self, x):
        return x * self.weight if x > 0 else x


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_copy_of_a_called_model_uses_its_own_variables(duplicate):
    model = Gate()
    model.call(T(1.0)), model.call.get_concrete_function(T(1.0))
    other = duplicate(model)
    other.weight.assign(3.0)
    assert (model.call(T(1.0)), other.call(T(1.0))) == (2, 3)


def test_a_write_that_only_a_raising_path_makes_stays():
    def function(x, log):
        if x > 0:
            log["last"] = x
            raise ValueError
        return x

    staged, log = autocf.function(function), {}
    assert staged(tf.constant(-1.0), log) == -1 and not log
    with pytest.raises(ValueError):
        staged(tf.constant(2.0), log)
    assert log == {"last": 2}


def test_a_write_stays_when_a_raise_passes_a_handler_of_another_class():
    def function(x, log):
        try:
            if x < 0:
                raise ValueError
            log.append(x)
            if x > 1:
                raise ValueError
        except KeyError:
            pass
        return x

    staged, log = autocf.function(function), []
    with pytest.raises(ValueError):
        staged(tf.constant(2.0), log)
    assert log == [2]


@as_in_eager(3)
def test_a_write_that_a_failed_run_did_not_get_to_undo_stays(stage):
    stack = []

    @stage
    def pick(x, index):
        stack.append("picking")
        picked = tf.gather(x, index)
        stack.pop()
        return picked

    return after_each(pick, stack, ([1.0], 0), ([1.0], 3), ([1.0], 0))


class Checked(keras.layers.Layer):
    def build(self, shape):
        self.refused = 0

    def call(self, x):
        if x[0] < 0:
            self.refused += 1
            raise ValueError("negative")
        return x


def after_each(function, state, *calls):
    seen = []
    for values in calls:
        try:
            function(*map(T, values))
        except (tf.errors.OpError, StopIteration, ValueError) as error:
            seen.append(isinstance(error, ValueError))
        seen.append(copy.deepcopy(state))
    return seen


@pytest.mark.parametrize("options", [{}, {"passes": "-optimize"}, {"jit_compile": True}], ids=str)
def test_writes_before_a_kernels_error_stay(options):
    def scenario(stage):
        state, weight = types.SimpleNamespace(begun=0, ended=0, last=None, busy=False), tf.Variable(2.0)

        def pick(x, index):
            state.begun += 1
            if index < 0:
                return x[0]
            state.last, state.busy = x * weight, True
            picked = tf.gather(x, index)
            state.ended, state.busy = state.ended + 1, False
            return picked

        return after_each(stage(pick), state, *(([1.0, index + 0.5], index) for index in (5, 0, 7, -1, 8, 9)))

    assert described(scenario(lambda each: autocf.function(each, **options))) == described(scenario(lambda each: each))


@as_in_eager(4)
def test_writes_round_the_end_of_a_dataset_and_a_failing_loop(stage):
    state, items = types.SimpleNamespace(asked=0, given=0), iter(tf.data.Dataset.range(3))

    @stage
    def step(x, count):
        state.asked += 1
        total = tf.cast(next(items), tf.float32)
        for index in tf.range(count):
            total += x[index]
        state.given += 1
        return total

    return after_each(step, state, *(([1.0, 2.0], count) for count in (1, 5, 2, 1, 1)))


@as_in_eager(4)
def test_writes_before_a_raise_behind_a_library_stay(stage):
    state, layer = types.SimpleNamespace(begun=0, ended=0), Checked()
    layer(T([1.0]))

    @stage
    def step(x):
        state.begun += 1
        x = layer(x)
        state.ended += 1
        return x

    return after_each(step, state, *(([value],) for value in (1.0, -1.0, -2.0, 3.0))), layer.refused


def counted_in_the_loop(state, x):
    for index in tf.range(5):
        state.count += 1
        x += x[index]
    return x


def drawn(state, x):
    state.count = tf.random.uniform([])
    return tf.gather(x, tf.cast(x[0], tf.int32))


def cleaned_up(state, x):
    try:
        return tf.gather(x, tf.cast(x[0], tf.int32))
    finally:
        state.count += 1


@pytest.mark.parametrize("function", [counted_in_the_loop, drawn, cleaned_up])
def test_writes_that_a_failed_run_cannot_give_are_refused(function):
    with pytest.raises(autocf.AutocfError, match=r"test_between_calls.py:\d+: .*lost-writes") as caught:
        autocf.function(function)(types.SimpleNamespace(count=0), T([9.0, 1.0]))
    assert isinstance(caught.value.__context__, tf.errors.InvalidArgumentError)


@pytest.mark.parametrize("kind", [list, collections.deque])
def test_what_another_thread_appends_during_a_run_stays(kind):
    def take(x):
        tf.numpy_function(lambda: pool.submit(waiting.append, 9).result() or 0, [], tf.int64)
        del waiting[0]
        return x

    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        waiting, staged = kind([1, 2]), autocf.function(take)
        for _ in range(4):
            staged(T(0))
    assert list(waiting) == [9, 9]
