"""Converted layers, steps, losses and metrics under Keras' own loops, beside the same model run eagerly."""

import keras as keras3
import numpy as np
import pytest
import tensorflow as tf

import autocf
from tests.dropin.comparing import assert_same

X = np.random.default_rng(0).normal(0, 2, (12, 2)).astype("float32")
Y = X[:, :1] - X[:, 1:]


def plain(target):
    return target


def dense(keras, units):
    return keras.layers.Dense(units, kernel_initializer=keras.initializers.Constant(0.4))


def history(keras, model, eagerly, *, loss="mse", x=X, **options):
    model.compile(keras.optimizers.SGD(0.02), loss, run_eagerly=eagerly, jit_compile=False, **options)
    fitted = model.fit(x, Y, batch_size=3, epochs=2, shuffle=False, verbose=0).history
    return fitted, model.evaluate(x, Y, 3, verbose=0), model.predict(x, 3, verbose=0), model.get_weights()


def assert_trains_as_eager(keras, make, mark=autocf.convert, **options):
    """`make` builds a model with a decorator. The eager one has one too, since Keras traces it to infer shapes."""
    assert_same(
        history(keras, make(autocf.convert), True, **options), history(keras, make(mark), False, **options), 1e-4
    )


def deep_layer(keras, mark):
    class Deep(keras.layers.Layer):
        def build(self, shape):
            self.scale = self.add_weight(name="scale", shape=(), initializer=keras.initializers.Constant(0.6))

        @mark
        def call(self, x):
            if x[0, 0] < 0:
                return x * self.scale
            for _ in range(22):
                if tf.reduce_max(x) < 1:
                    break
                x = x * self.scale
            return x

    return Deep()


@pytest.mark.parametrize("mark", [autocf.convert, autocf.function])
def test_call(keras, mark):
    assert_trains_as_eager(keras, lambda mark: keras.Sequential([deep_layer(keras, mark), dense(keras, 1)]), mark)


def test_call_compiled_by_keras():
    def trained(**options):
        model = keras3.Sequential([keras3.Input((2,)), deep_layer(keras3, autocf.convert), dense(keras3, 1)])
        model.compile(keras3.optimizers.SGD(0.02), "mse", **options)
        return model.fit(X, Y, batch_size=3, shuffle=False, verbose=0).history, model.get_weights()

    assert_same(trained(run_eagerly=True, jit_compile=False), trained(jit_compile=True), 1e-4)


def test_shape_inference(keras):
    inputs = keras.Input((2,))
    outputs = deep_layer(keras, autocf.convert)(inputs)
    assert tuple(outputs.shape) == (None, 2)
    assert_same(deep_layer(keras, plain)(X), keras.Model(inputs, outputs).predict(X, verbose=0))


def test_one_decorator_on_the_model_reaches_its_layers(keras):
    def make(mark):
        @mark
        class Model(keras.Model):
            def __init__(self):
                super().__init__()
                self.deep, self.head = deep_layer(keras, plain), dense(keras, 1)

            def call(self, x):
                return self.head(self.deep(x))

        return Model()

    assert_trains_as_eager(keras, make)


def pondering(keras, mark):
    class Ponder(keras.layers.Layer):
        @mark
        def call(self, x):
            if x[0, 0] < 0:
                self.add_loss(tf.reduce_mean(x * x))
            while tf.reduce_max(x) > 1:
                x = x / 2
                self.add_loss(tf.reduce_max(x))
            return x

    return Ponder()


def stepping(keras, mark, layers):
    class Careful(keras.Sequential):
        @mark
        def train_step(self, data):
            x, y = data
            with tf.GradientTape() as tape:
                loss = self.compute_loss(x, y, self(x, training=True))
            gradients = tape.gradient(loss, self.trainable_weights)
            if loss < 12:
                self.optimizer.apply_gradients(zip(gradients, self.trainable_weights, strict=True))
            return {"seen": loss}

    return Careful(layers)


def test_add_loss(keras):
    assert_trains_as_eager(
        keras,
        lambda mark: keras.Sequential([keras.Input((2,)), dense(keras, 2), pondering(keras, mark), dense(keras, 1)]),
    )


@pytest.mark.parametrize("mark", [autocf.convert, autocf.function])
def test_train_step(keras, mark):
    def make(mark):
        layer = pondering(keras, autocf.convert)
        return stepping(keras, mark, [keras.Input((2,)), dense(keras, 2), layer, dense(keras, 1)])

    assert_trains_as_eager(keras, make, mark)


def test_losses_that_unconverted_code_reads_are_refused(keras):
    layer = pondering(keras, autocf.convert)
    with pytest.raises(autocf.AutocfError, match=r"test_keras_training.py:\d+: .* \[keras-loss\]"):
        tf.function(lambda x: (layer(x), tf.add_n(layer.losses)), autograph=False)(X)


def test_loss_and_metric(keras):
    def make(mark):
        @mark
        def huber(wanted, found):
            error = tf.reduce_mean(tf.abs(wanted - found))
            return error**2 / 2 if error < 2 else 2 * error - 2

        @mark
        class Misses(keras.metrics.Metric):
            def __init__(self):
                super().__init__(name="misses")
                self.count = self.add_weight(name="count", shape=(), initializer="zeros")

            def update_state(self, y_true, y_pred, sample_weight=None):
                for wanted, found in zip(y_true, y_pred, strict=True):
                    if abs(wanted[0] - found[0]) > 2:
                        self.count.assign_add(1.0)

            def result(self):
                return self.count + 0 if self.count > 0 else -1.0

        return history(keras, keras.Sequential([dense(keras, 1)]), mark is plain, loss=huber, metrics=[Misses()])

    assert_same(make(plain), make(autocf.convert), 1e-4)


def test_cell(keras):
    def make(mark):
        class Cell(keras.layers.Layer):
            state_size = output_size = 1

            @mark
            def call(self, x, states):
                total = states[0] + x
                while tf.reduce_max(total) > 1:
                    total = total / 3
                return total, [total]

        return keras.Sequential([dense(keras, 1), keras.layers.RNN(Cell())])

    assert_trains_as_eager(keras, make, x=X[:, :, None])


def test_a_mask_reaches_the_loss(keras):
    def make(mark):
        class Flip(keras.layers.Layer):
            def __init__(self):
                super().__init__()
                self.supports_masking = True

            @mark
            def call(self, x):
                return x if tf.reduce_sum(x) > 0 else -x

        return keras.Sequential(
            [keras.layers.Masking(), Flip(), keras.layers.GlobalAveragePooling1D(), dense(keras, 1)]
        )

    assert_trains_as_eager(keras, make, x=np.stack([X, 0 * X], 1))


@autocf.convert
class Saved(keras3.layers.Layer):
    def __init__(self, limit=1.0, **options):
        super().__init__(**options)
        self.limit = limit

    def call(self, x):
        while tf.reduce_max(x) > self.limit:
            x = x / 2
        return x


def test_save_load_and_export(tmp_path):
    model = keras3.Sequential([keras3.Input((2,)), dense(keras3, 2), Saved(0.5)])
    model.save(tmp_path / "model.keras")
    loaded = keras3.models.load_model(tmp_path / "model.keras", {"Saved": Saved})
    model.export(tmp_path / "exported", verbose=False)
    exported = tf.saved_model.load(tmp_path / "exported")
    for x in (X, X * 30, -abs(X)):
        assert_same([model(x)] * 2, [loaded.predict(x, verbose=0), exported.serve(x)])
