"""The speed-up over AutoGraph wherever a function is called from: python -m benchmarks.settings [SETTING ...]

A setting takes the decorator, and gives a call to time. Both sides get the same code and no options.
"""

from benchmarks import measuring  # isort: skip

import sys
import tempfile

import tensorflow as tf

tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)

import keras  # noqa: E402
import numpy as np  # noqa: E402

import autocf  # noqa: E402

SERIES = tf.constant(np.random.default_rng(0).standard_normal((16, 500)), tf.float32)


def smooth(series, rate):
    level = error = tf.constant(0.0)
    for x in series:
        miss = x - level
        if tf.abs(miss) < 1:
            error += miss * miss
        else:
            error += 2 * tf.abs(miss) - 1
        level += rate * miss
    return error


def pendulum(angle, damping):
    speed = tf.zeros_like(angle)
    for _ in tf.range(300):
        speed -= 0.02 * (tf.sin(angle) + damping * speed)
        angle += 0.02 * speed
        if tf.reduce_max(tf.abs(angle) + tf.abs(speed)) < 1e-3:
            break
    return angle


def under_a_tape(function):
    staged, rate, series = function(smooth), tf.Variable(0.3), SERIES[0]

    def run():
        with tf.GradientTape() as tape:
            loss = staged(series, rate)
        return tape.gradient(loss, rate)

    return run


def inside_tf_function(function):
    staged, series = function(smooth), SERIES[0]
    outer = tf.function(lambda series: staged(series, 0.3) / 500)
    return lambda: outer(series)


def concrete_function(function):
    series, rate = SERIES[0], tf.constant(0.3)
    concrete = function(smooth).get_concrete_function(tf.TensorSpec([None]), tf.TensorSpec([]))
    return lambda: concrete(series, rate)


def training_step(function):
    rate, optimizer, series = tf.Variable(0.3), keras.optimizers.Adam(1e-4), SERIES[0]

    @function
    def step(series):
        with tf.GradientTape() as tape:
            loss = smooth(series, rate)
        optimizer.apply_gradients([(tape.gradient(loss, rate), rate)])
        return loss

    return lambda: step(series)


def swinging(function, model_class=keras.Model, **options):
    staged = function(pendulum)

    class Swing(keras.layers.Layer):
        def build(self, shape):
            self.damping = self.add_weight(shape=(), initializer="ones")

        def call(self, angle):
            return staged(angle, tf.convert_to_tensor(self.damping))

    model = model_class(angle := keras.Input([4]), Swing()(angle))
    model.compile("sgd", "mse", **options)
    return model, tf.data.Dataset.from_tensor_slices((SERIES[:, :4], SERIES[:, 4:8])).repeat(8).batch(4)


def fitting(model, batches):
    return lambda: model.fit(batches, verbose=0, shuffle=False).history["loss"][0]


def keras_fit(function):
    return fitting(*swinging(function))


def dataset_map(function):
    staged = function(smooth)
    errors = tf.data.Dataset.from_tensor_slices(SERIES).map(lambda series: staged(series, 0.3)).batch(16)
    return errors.get_single_element


def loading(function, load):
    module, series, rate = tf.Module(), SERIES[0], tf.constant(0.3)
    module.smooth = function(smooth, input_signature=[tf.TensorSpec([500]), tf.TensorSpec([])])
    with tempfile.TemporaryDirectory() as folder:
        tf.saved_model.save(module, folder)
        loaded = load(folder)
    return lambda: loaded.smooth(series, rate)


def loaded_saved_model(function):
    return loading(function, tf.saved_model.load)


def loaded_by_autocf(function):
    return loading(function, autocf.load if function is autocf.function else tf.saved_model.load)


def keras_predict(function):
    model, batches = swinging(function)
    return lambda: model.predict(batches, verbose=0)


def steps_per_execution(function):
    return fitting(*swinging(function, steps_per_execution=8))


def custom_train_step(function):
    staged = function(smooth)

    class Smoothed(keras.Model):
        def train_step(self, batch):
            with tf.GradientTape() as tape:
                loss = staged(tf.reshape(self(batch[0]) - batch[1], [-1]), 0.3)
            self.optimizer.apply(tape.gradient(loss, self.trainable_weights), self.trainable_weights)
            return {"loss": loss}

    return fitting(*swinging(function, Smoothed))


def parallel_interleave(function):
    staged, slices = function(smooth), tf.data.Dataset.from_tensor_slices

    def errors(block):
        return slices(block).map(lambda series: staged(series, 0.3), num_parallel_calls=2)

    data = slices(tf.stack([SERIES] * 4)).interleave(errors, num_parallel_calls=2).batch(64)
    return lambda: next(iter(data))


def two_replicas(function):
    staged, strategy = function(smooth), tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    with strategy.scope():
        rate = tf.Variable(0.3)
    shares = strategy.experimental_distribute_values_from_function(lambda at: SERIES[at.replica_id_in_sync_group])

    def slope(series):
        with tf.GradientTape() as tape:
            loss = staged(series, rate)
        return tape.gradient(loss, rate)

    step = tf.function(lambda shares: strategy.reduce("SUM", strategy.run(slope, (shares,)), None))
    return lambda: step(shares)


SETTINGS = (
    *(training_step, under_a_tape, inside_tf_function, concrete_function, keras_fit, dataset_map, loaded_saved_model),
    *(loaded_by_autocf, keras_predict, steps_per_execution, custom_train_step, parallel_interleave, two_replicas),
)


def report(names=()):
    rows = []
    for setting in (each for each in SETTINGS if not names or each.__name__ in names):
        runs = {"AutoGraph": setting(tf.function), "autocf": setting(autocf.function)}
        want, got = (np.asarray(run()) for run in runs.values())
        np.testing.assert_allclose(got, want, rtol=2e-3, atol=2e-3 * np.abs(want).max())
        theirs, ours = measuring.least_seconds(runs).values()
        rows.append(
            [f"`{setting.__name__}`", f"{theirs * 1e6:,.0f}", f"{ours * 1e6:,.0f}", measuring.times(theirs / ours)]
        )
    return measuring.table(["Microseconds a call", "AutoGraph", "autocf", "Speed-up"], rows)


if __name__ == "__main__":
    print(report(sys.argv[1:]))
