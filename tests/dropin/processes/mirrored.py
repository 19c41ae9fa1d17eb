"""Run by test_distribute.py in a process of its own, which has two logical devices."""

import pytest
import tensorflow as tf

tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)

import keras  # noqa: E402

import autocf  # noqa: E402
from tests.dropin.comparing import assert_agrees, assert_refused, assert_same, native_operations  # noqa: E402

STRATEGY = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
X = tf.range(16.0)[:, None] / 8


def batches(x=X):
    return STRATEGY.experimental_distribute_dataset(tf.data.Dataset.from_tensor_slices(x).batch(4))


def shrink(x):
    total = tf.reduce_sum(x)
    while total > 1:
        total = total / 2
    return total if total > 0.6 else -total


def summed(values):
    return STRATEGY.reduce("SUM", values, None)


def test_a_replica_function_is_converted():
    assert_agrees(lambda batch: summed(STRATEGY.run(shrink, (batch,))), *((batch,) for batch in batches()))


def test_a_staged_function_is_run_on_replicas():
    class Trainer:
        @autocf.function
        def step(self, x):
            return shrink(x) if x[0, 0] >= 0 else 0.0

    trainer = Trainer()
    for staged in (autocf.function(shrink), trainer.step):
        for batch in batches():
            assert_same(STRATEGY.run(shrink, (batch,)), STRATEGY.run(staged, (batch,)))
        assert_agrees(lambda batch: STRATEGY.run(staged, (batch,)), (batch,))  # noqa: B023


@pytest.mark.parametrize("rows", [16, 13])
def test_break_and_return(rows):
    data = batches(X[:rows])

    def consume(most, limit):
        total = 0.0
        for step, batch in enumerate(data):
            if step == most:
                break
            total += summed(STRATEGY.run(lambda x: abs(shrink(x)), (batch,)))
            if total > limit:
                return -total
        return total

    assert_agrees(consume, (9, 99.0), (2, 99.0), (9, 1.5), (0, 0.0))


def test_next_in_a_loop():
    def consume(iterator, steps):
        total = 0.0
        for _ in range(steps):
            try:
                batch = next(iterator)
            except StopIteration:
                break
            total += summed(STRATEGY.run(shrink, (batch,)))
        return total

    staged, data = autocf.function(consume), batches()
    for steps in map(tf.constant, (2, 9)):
        assert_same(consume(iter(data), steps), staged(iter(data), steps))


def test_values_for_each_replica_cross_a_branch_and_a_loop():
    def twice(batch, times):
        for _ in range(times):
            batch = STRATEGY.run(lambda x: x * 2, (batch,))
        if times > 1:
            batch = STRATEGY.run(lambda x: x + 1, (batch,))
        return STRATEGY.gather(batch, 0)

    assert_agrees(twice, *((next(iter(batches())), times) for times in (0, 1, 3)))


def test_a_python_counter_is_given_to_replicas():
    def weighted(times):
        total, step = 0.0, 0
        while step < times:
            step += 1
            total += summed(STRATEGY.run(lambda n: tf.cast(n, tf.float32), (step,)))
            total += summed(STRATEGY.run(lambda: tf.ones([]) * step))  # noqa: B023
        return total

    assert_agrees(weighted, 0, 3)


def test_a_replica_reads_what_the_caller_decided():
    def scaled(batch, way):
        scale, extra = (2, None) if way > 0 else (3, 1.0)

        def replica(x):
            total = tf.reduce_sum(x) * scale
            if scale == 3:
                total = -total
            return total if extra is None else total + extra

        return summed(STRATEGY.run(replica, (batch,)))

    assert_agrees(scaled, *((next(iter(batches())), way) for way in (0, 1)))


def train(stage, make_step):
    with STRATEGY.scope():
        layer, optimizer = keras.layers.Dense(1, kernel_initializer="ones"), keras.optimizers.SGD(0.1)
        layer.build((None, 1))
        optimizer.build(layer.weights)
        seen = tf.Variable(0, aggregation=tf.VariableAggregation.ONLY_FIRST_REPLICA)
        local = {"synchronization": tf.VariableSynchronization.ON_READ, "aggregation": tf.VariableAggregation.SUM}
        sums = [tf.Variable(tf.zeros(weight.shape), trainable=False, **local) for weight in layer.weights]

    def accumulate(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(layer(x) ** 2) / 8
        for total, gradient in zip(sums, tape.gradient(loss, layer.weights), strict=True):
            total.assign_add(gradient)

    def apply():
        optimizer.apply_gradients(zip([total.value() for total in sums], layer.weights, strict=True))
        for total in sums:
            total.assign(tf.zeros_like(total))

    step = stage(make_step(accumulate, apply, seen))
    for batch in batches():
        step(batch)
    return layer.get_weights()


def deciding_outside(accumulate, apply, seen):
    def step(batch):
        STRATEGY.run(accumulate, (batch,))
        if seen.assign_add(1) % 2 == 0:
            STRATEGY.run(apply)

    return step


def deciding_inside(accumulate, apply, seen):
    def replica(x):
        accumulate(x)
        if seen % 2 == 1:
            apply()

    def step(batch):
        STRATEGY.run(replica, (batch,))
        seen.assign_add(1)

    return step


def test_accumulation_decided_between_replicas():
    assert_same(train(lambda step: step, deciding_outside), train(autocf.function, deciding_outside))


def test_accumulation_decided_in_a_replica():
    assert_refused("replicas-meet", "optimizer.apply_gradients", train, autocf.function, deciding_inside)


def test_a_check_does_not_keep_replicas_from_meeting():
    def checking(limit):
        def make_step(accumulate, apply, seen):
            def replica(x):
                assert tf.reduce_max(x) < limit, "large"
                accumulate(x)
                apply()

            return lambda batch: STRATEGY.run(replica, (batch,))

        return make_step

    assert_same(train(lambda step: step, checking(9)), train(autocf.function, checking(9)))
    with pytest.raises(AssertionError, match="large"):
        train(autocf.function, checking(1))


@pytest.mark.parametrize("filters", [False, True])
def test_a_variable_with_no_gradient_is_skipped(filters):
    def run(stage):
        with STRATEGY.scope():
            weights, optimizer = [keras.Variable([1.0]), tf.Variable([2.0])], keras.optimizers.Adam(0.1)
            optimizer.build(weights)

        def replica(x, choice):
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(x * weights[0] if choice > 0 else x * weights[1])
            pairs = list(zip(tape.gradient(loss, weights), weights, strict=True))
            optimizer.apply_gradients([pair for pair in pairs if pair[0] is not None] if filters else pairs)
            return tf.zeros([]) + sum(gradient is None for gradient, _ in pairs)

        step = stage(lambda batch, choice: summed(STRATEGY.run(replica, (batch, choice))))
        absent = [step(batch, tf.constant(choice)) for batch, choice in zip(batches(), (1, 0, 0, 1), strict=True)]
        copies = [STRATEGY.experimental_local_results(each) for each in (weights[0].value, weights[1])]
        return absent, [[copy.numpy() for copy in each] for each in copies]

    assert_same(run(lambda step: step), run(autocf.function))


def test_fit():
    class Shrink(keras.layers.Layer):
        @autocf.convert
        def call(self, x):
            return x * shrink(x)

    def weights(eagerly):
        with STRATEGY.scope():
            model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, kernel_initializer="ones"), Shrink()])
            model.compile(keras.optimizers.SGD(0.1), "mse", run_eagerly=eagerly)
        model.fit(X, X, batch_size=4, shuffle=False, verbose=0)
        return model.get_weights()

    assert_same(weights(True), weights(False))


def test_a_metric_under_a_condition_in_a_replica():
    def run(stage):
        with STRATEGY.scope():
            mean = keras.metrics.Mean()

        def replica(x):
            if tf.reduce_sum(x) > 1:
                mean.update_state(x)

        step = stage(lambda batch: STRATEGY.run(replica, (batch,)))
        for batch in batches():
            step(batch)
        return mean.result()

    assert_same(run(lambda step: step), run(autocf.function))


def test_replicas_share_python_state():
    def collect(batch):
        found = []

        def replica(x):
            total = tf.reduce_sum(x)
            if total > 1:
                total = -total
            found.append(total)

        STRATEGY.run(replica, (batch,))
        return found

    assert_agrees(collect, *((batch,) for batch in batches()))


def test_a_replica_raises():
    def replica(x):
        if tf.reduce_max(x) > 0.3:
            raise ValueError("large")
        return x

    with pytest.raises(ValueError, match="large"):
        autocf.function(lambda batch: STRATEGY.run(replica, (batch,)))(next(iter(batches())))


def test_a_dataset_that_an_outer_graph_would_free_early_is_refused():
    data = batches()

    def first_large(limit):
        total = 0.0
        for batch in data:
            total += summed(STRATEGY.run(tf.reduce_sum, (batch,)))
            if total > limit:
                break
        return total

    assert_agrees(first_large, 1.0, 100.0)
    assert_refused(
        "replicas-hang", "for batch in data", autocf.function(first_large).get_concrete_function, tf.constant(1.0)
    )


def test_each_replica_of_an_outer_graph_runs_native_code():
    with STRATEGY.scope():
        rate = tf.Variable(0.5)

    def decay(x):
        while tf.reduce_sum(x) > 0.1:
            x = x * rate
        return x

    def step(function, x):
        with tf.GradientTape() as tape:
            y = function(x)
        return y, tape.gradient(y, rate, unconnected_gradients="zero")

    staged = autocf.function(decay)
    outer = tf.function(lambda batch: STRATEGY.run(lambda x: step(staged, x), (batch,)))
    with native_operations(4):
        for batch in batches():
            assert_same(STRATEGY.run(lambda x: step(decay, x), (batch,)), outer(batch))

    whole = autocf.function(lambda batch: STRATEGY.run(lambda x: step(decay, x), (batch,)))
    for batch in batches():
        want = STRATEGY.run(lambda x: step(decay, x), (batch,))
        by_replica = STRATEGY.run(lambda x: step(staged, x), (batch,))
        for got in (whole(batch), by_replica, (STRATEGY.run(staged, (batch,)), want[1])):
            assert_same(want, got)
            assert [part.device for part in got[0].values] == [part.device for part in want[0].values]
    assert whole.executable(batch).program.backend == "native"
