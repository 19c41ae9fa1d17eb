"""Compiled code as one operation in someone else's graph."""

import gc
import os
from concurrent.futures import ThreadPoolExecutor

import keras
import pytest
import tensorflow as tf

import autocf
from autocf.backends.native.embedding import plugin
from tests.dropin.comparing import assert_same, native_operations, python

POINTS = [tf.constant(x) for x in ([9.0, 2.0], [0.5, 0.25], [100.0, -3.0])]


def shrink(x):
    if x[0] < 0:
        raise ValueError("negative")
    seen = [x]
    while seen[-1][0] > 1:
        seen.append(seen[-1] * 0.5)
    return tf.stack(seen)


def test_the_outer_graph_holds_only_standard_operations_and_knows_the_shapes():
    staged = autocf.function(shrink)
    outer = tf.function(lambda x: staged(x) + 1).get_concrete_function(tf.TensorSpec([2]))
    with native_operations(1):
        for x in POINTS:
            assert_same(shrink(x) + 1, outer(x))
    assert outer.output_shapes.as_list() == [None, 2]
    text = str(outer.graph.as_graph_def())
    assert "While" in text
    assert not any(word in text for word in (plugin.OPERATION, "_noinline", "_autocf_native"))


def test_converted_code_in_a_plain_tf_function():
    inner = tf.function(autocf.convert(shrink), autograph=False)
    with native_operations(1):
        assert_same(shrink(POINTS[0]), tf.function(lambda x: inner(x))(POINTS[0]))


@pytest.mark.parametrize("options", [{"jit_compile": False}, {"passes": "-native"}])
def test_the_options_that_turn_native_code_off_hold(options):
    staged = autocf.function(shrink, **options)
    with native_operations(0):
        assert_same(shrink(POINTS[0]), tf.function(lambda x: staged(x))(POINTS[0]))


def test_errors_name_the_users_line():
    @autocf.function
    def walk(x, steps):
        if steps < 0:
            raise ValueError("backwards")
        total = 0.0
        for step in range(steps):
            total += x[step]
        return total

    outer = tf.function(lambda steps: walk(POINTS[0], steps))
    with native_operations(1):
        for steps, text in ((-1, "ValueError: backwards"), (3, r"total \+= x\[step\]")):
            with pytest.raises(tf.errors.InvalidArgumentError, match=text):
                outer(tf.constant(steps))
    assert outer(tf.constant(2)) == 11


def test_reads_and_writes_keep_their_order():
    def run(stage, outer_stage):
        level, name = tf.Variable(1.0), tf.Variable("")

        @stage
        def double(limit):
            value = level + 0
            while value < limit:
                value *= 2
            level.assign(value)
            name.assign(name + tf.as_string(value))

        @outer_stage
        def outer(limit):
            first = level + 0
            level.assign_add(2)
            double(limit)
            second = level + 0
            double(level.assign_add(1) * 3)
            return first, second, level + 0, name + ""

        return [outer(tf.constant(limit)) for limit in (20.0, 0.0, 5000.0)]

    with native_operations(2):
        assert_same(run(lambda f: f, lambda f: f), run(autocf.function, tf.function))


def test_parallel_calls_in_a_pipeline_and_from_threads():
    staged = autocf.function(lambda x: tf.reduce_sum(shrink(x)))
    rows = tf.random.stateless_uniform([64, 2], (1, 2), 0, 1e6)
    wanted = [tf.reduce_sum(shrink(row)) for row in rows]
    slices = tf.data.Dataset.from_tensor_slices
    data = slices(tf.reshape(rows, [8, 8, 2])).interleave(
        lambda block: slices(block).map(staged, num_parallel_calls=4), 2, 8, num_parallel_calls=2
    )
    with native_operations(1):
        assert_same(wanted, list(data))
    outer = tf.function(lambda x: staged(x))
    with native_operations(1), ThreadPoolExecutor(4) as pool:
        assert_same(wanted, list(pool.map(outer, rows)))


def test_a_pipeline_with_a_branch_that_ends_in_a_branch():
    def doubled_sum(xs, flag):
        total = 0.0
        if flag:
            doubled = tf.reduce_sum(xs * 2)
            if xs[0] > 0:
                total = doubled + 1
        return total

    staged = autocf.function(doubled_sum, input_signature=[tf.TensorSpec([None]), tf.TensorSpec([], tf.bool)])
    data = tf.data.Dataset.from_tensor_slices(([[1.0, 2.0], [-1.0, 2.0], [3.0, 1.0]], [True, True, False]))
    assert [float(x) for x in data.map(staged)] == [float(doubled_sum(*row)) for row in data]


def test_the_code_lives_as_long_as_a_kernel_and_no_longer():
    tenants = plugin._installed()._tenants
    before = {id(each) for each in tenants.values()}, list(tenants.values())
    rows = iter(tf.data.Dataset.from_tensor_slices(POINTS).map(autocf.function(shrink)))
    assert_same(shrink(POINTS[0]), next(rows))

    def new_tenants():
        gc.collect()
        plugin._installed().sweep()
        return [each for each in tenants.values() if id(each) not in before[0]]

    assert new_tenants()
    assert_same([shrink(x) for x in POINTS[1:]], list(rows))
    del rows
    assert not new_tenants()


def test_an_operation_that_names_no_code_is_an_error():
    plugin.install()

    @tf.function
    def forged(slot):
        value = tf.compat.v1.AttrValue
        attributes = {"Tin": value(list={}), "Tout": value(list={"type": [1]}), "slot": value(i=slot)}
        return tf.compat.v1.get_default_graph().create_op(plugin.OPERATION, [], [tf.float32], attrs=attributes).outputs

    for slot in (-1, 10_000, 1 << 40):
        with pytest.raises(tf.errors.NotFoundError, match="no compiled code"):
            forged(slot)


def test_a_loop_that_may_wait_stays_on_the_executor():
    @autocf.function
    def drain(rows, count):
        total = 0
        for _ in range(count):
            total += next(rows)
        return total

    rows = iter(tf.data.Dataset.from_tensor_slices(tf.range(9)))
    with native_operations(0):
        assert tf.function(lambda count: drain(rows, count))(tf.constant(4)) == 6


def swing(angle, damping, steps):
    speed = tf.zeros_like(angle)
    for _ in range(steps):
        speed -= 0.1 * (tf.sin(angle) + damping * speed)
        angle += 0.1 * speed
    return angle


@pytest.mark.parametrize("steps", [1, 2])
def test_fit_and_predict(steps):
    def trained(stage, eagerly):
        staged = stage(swing)

        class Swing(keras.layers.Layer):
            def build(self, shape):
                self.damping = self.add_weight(shape=(), initializer="ones")

            def call(self, angle):
                return staged(angle, self.damping, 20 if eagerly else tf.constant(20))

        model, x = keras.Sequential([keras.Input([2]), Swing()]), tf.stack(POINTS * 2) / 50
        model.compile("sgd", "mse", run_eagerly=eagerly, steps_per_execution=1 if eagerly else steps)
        model.fit(x, x, batch_size=4, epochs=2, shuffle=False, verbose=0)
        return model.get_weights(), model.predict(x, verbose=0)

    with native_operations(3):
        assert_same(trained(lambda f: f, True), trained(autocf.function, False))


EXITING = """
import tensorflow as tf, autocf

def halve(x):
    while x > 1:
        x /= 2
    return x

staged, Data = autocf.function(halve), tf.data.Dataset
data = Data.range(10**6).interleave(lambda i: Data.from_tensors(9.0).map(staged), num_parallel_calls=2)
rows = iter(data.prefetch(10**5))
print(float(next(rows)))
"""


def test_python_exits_while_a_pipeline_runs(tmp_path):
    (script := tmp_path / "exiting.py").write_text(EXITING)
    assert python(script, PYTHONPATH=os.getcwd()).split() == ["0.5625"]
