"""`enable` and `convert_model`, beside the same code run eagerly."""

import keras as keras3
import numpy as np
import pytest
import tensorflow as tf

import autocf
from autocf.api.function import Function
from tests.dropin.comparing import assert_same

X = np.random.default_rng(0).normal(0, 2, (6, 2)).astype("float32")
Y = X[:, :1] - X[:, 1:]


def test_the_switch_lasts_for_its_block():
    original, init = tf.function, keras3.layers.Layer.__init__
    with autocf.enable():
        with autocf.enable():
            pass
        made = [tf.function(abs), tf.compat.v1.function(abs), tf.compat.v2.function(jit_compile=True)(abs)]
    assert all(isinstance(each, Function) for each in made)
    assert tf.function is tf.compat.v2.function is original and keras3.layers.Layer.__init__ is init


def test_the_switch_converts_the_functions_of_a_dataset():
    def count_divisors(n, limit=10):
        found = []
        for divisor in tf.range(1, limit, dtype=n.dtype):
            if n % divisor == 0:
                found.append(divisor)
        return len(found)

    with autocf.enable():
        counts = tf.data.Dataset.range(4, 8).map(count_divisors).filter(lambda count: 2 < count < 5)
    assert list(counts.as_numpy_iterator()) == [3, 4]


def robust(y, predicted):
    error = tf.reduce_mean(abs(y - predicted))
    return error if error > 3 else error * error / 3


def model_of(keras):
    class Halve(keras.layers.Layer):
        def compute_output_shape(self, shape):
            return shape

        def call(self, x, training=False):
            for _ in range(3):
                if tf.reduce_max(x) > 1:
                    x = x / 2
            return x * 2 if training else x

    def flip(x):
        return x if x[0, 0] > 0 else -x

    dense = keras.layers.Dense(1, flip, kernel_initializer=keras.initializers.Constant(0.4))
    return keras.Sequential([Halve(), dense])


def results(keras, model, **options):
    model.compile(keras.optimizers.SGD(0.02), robust, **{"jit_compile": False} | options)
    fitted = model.fit(X, Y, batch_size=3, shuffle=False, verbose=0).history
    return fitted, model.evaluate(X, Y, 3, verbose=0), model.predict(X, 3, verbose=0), model.get_weights()


def eagers(keras, make):
    """Keras traces even an eager model, to infer shapes."""
    return results(keras, autocf.convert_model(make(keras)), run_eagerly=True)


def test_one_call_converts_layers_activations_and_loss(keras, tmp_path):
    model = model_of(keras)
    assert autocf.convert_model(model) is model
    assert_same(eagers(keras, model_of), results(keras, model), 1e-4)
    model.export(str(tmp_path / "exported"))
    exported = tf.saved_model.load(tmp_path / "exported")
    assert_same([model(X[:3]), model(-X[:3])], [exported.serve(X[:3]), exported.serve(-X[:3])])
    model.save(tmp_path / "model.keras")
    assert "call" not in vars(model_of(keras).layers[0])


def test_the_switch_converts_what_is_built_under_it(keras):
    with autocf.enable():
        staged = results(keras, model_of(keras))
        inputs = keras.Input((2,))
        assert keras.layers.Lambda(lambda x: x if x[0, 0] > 0 else -x)(inputs).shape[1] == 2
    assert_same(eagers(keras, model_of), staged, 1e-4)


class Mixture(keras3.Model):
    def __init__(self, keras, offset=0):
        super().__init__()
        self.offset = offset
        self.experts = [keras.layers.Dense(1, kernel_initializer=keras.initializers.Constant(n)) for n in (0.1, 0.5)]
        for expert in self.experts:
            expert.build((None, 2))

    def call(self, x):
        choice = tf.argmax(x[0]) + self.offset
        return self.experts[choice](x)


def test_a_tensor_picks_a_layer_under_jit_compile():
    model = autocf.convert_model(Mixture(keras3))
    assert_same(eagers(keras3, Mixture), results(keras3, model, jit_compile=True), 1e-4)
    with pytest.raises(IndexError):
        results(keras3, autocf.convert_model(Mixture(keras3, offset=5)), jit_compile=True)


def test_only_a_layer_or_model_is_taken():
    with pytest.raises(TypeError, match="expected a Keras model or layer"):
        autocf.convert_model(Mixture)
