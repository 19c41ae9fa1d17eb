"""A user's layers under `autocf.function`, with no decorator on `call`, in both Keras packages."""

import importlib

import numpy as np
import pytest
import tensorflow as tf
import wrapt

import autocf
from tests.dropin.comparing import assert_agrees, assert_refused, assert_same

UP, DOWN = [[1.0, 2.0]], [[-3.0, 1.0]]
PADDED = [[1, 2, 0, 0]]


def fold(x):
    if tf.reduce_sum(x) > 0:
        return x * 2
    return -x


@pytest.fixture
def Shrink(keras):
    class Shrink(keras.layers.Layer):
        def build(self, shape):
            self.scale = self.add_weight(name="scale", shape=(), initializer=keras.initializers.Constant(0.5))

        def call(self, x):
            while tf.reduce_max(x) > 1:
                x = x * self.scale
            return x

    return Shrink


def test_call_needs_no_decorator(Shrink):
    layer = Shrink()
    assert_agrees(lambda x: layer(x), UP, DOWN, [[9.0, 0.0]])


def test_a_layer_is_the_function(Shrink):
    assert_agrees(Shrink(), UP, DOWN, [[9.0, 0.0]])


def test_a_layer_is_an_argument(Shrink):
    layer = Shrink()
    assert_agrees(lambda layer, x: layer(x), (layer, UP), (layer, DOWN))


def test_layers_inside_library_layers(keras, Shrink):
    model = keras.Sequential([keras.layers.Dense(2), keras.Sequential([keras.layers.TimeDistributed(Shrink())])])
    assert_agrees(lambda x: model(x[None] * 9), UP, DOWN)


def test_functional_model(keras, Shrink):
    class Declared(Shrink):
        @autocf.convert
        def call(self, x):
            return fold(super().call(x))

    inputs = keras.Input((2,))
    model = keras.Model(inputs, Declared()(keras.layers.Dense(2)(inputs * 9)))
    assert_agrees(model, UP, DOWN)


@pytest.mark.parametrize(
    "make",
    [
        lambda keras: keras.layers.Dense(2, activation=fold, kernel_initializer="identity"),
        lambda keras: keras.layers.Lambda(fold, output_shape=(2,)),
        lambda keras: keras.layers.Activation(lambda x: x if x[0, 0] > 0 else x * x),
        lambda keras: keras.layers.Dense(2, activity_regularizer=lambda x: tf.reduce_sum(fold(x))),
    ],
)
def test_functions_that_a_library_layer_holds(keras, make):
    layer = make(keras)
    assert_agrees(lambda x: (layer(x), layer.losses), UP, DOWN)


def test_functions_that_losses_metrics_and_optimisers_hold(keras):
    def error(wanted, found):
        return tf.reduce_sum(fold(found - wanted), -1)

    class Warm(keras.optimizers.schedules.LearningRateSchedule):
        def __call__(self, step):
            return tf.constant(0.5) if step < 2 else tf.constant(0.1)

    def train(stage):
        weight = keras.layers.Dense(2, kernel_initializer="ones", kernel_constraint=fold)
        metric, optimizer = keras.metrics.MeanMetricWrapper(error, name="error"), keras.optimizers.SGD(Warm())

        def step(x):
            with tf.GradientTape() as tape:
                y = weight(x)
            optimizer.apply_gradients(zip(tape.gradient(y, weight.weights), weight.weights, strict=True))
            metric.update_state(x, y)
            return metric.result(), y

        step = stage(step)
        return [step(tf.constant(x)) for x in (UP, DOWN, UP, DOWN)]

    assert_same(train(lambda step: step), train(autocf.function))


def test_call_behind_wrapt(keras):
    @wrapt.decorator
    def doubled(wrapped, instance, args, kwargs):
        result = wrapped(*args, **kwargs)
        return result * 2 if tf.reduce_max(result) > 3 else result

    class Wrapped(keras.layers.Layer):
        @doubled
        def call(self, x):
            return x + 5 if x[0, 0] > 0 else x

    assert_agrees(Wrapped(), UP, DOWN)


def test_layer_built_under_a_condition(keras):
    dense = keras.layers.Dense(2)

    def maybe(x):
        if x[0, 0] > 0:
            x = dense(x)
        return x

    assert_agrees(maybe, DOWN, UP)
    assert len(dense.weights) == 2


def test_mask_crosses_a_branch(keras):
    embed, pool = keras.layers.Embedding(5, 2, mask_zero=True), keras.layers.GlobalAveragePooling1D()
    dense = keras.layers.Dense(2)

    def pooled(tokens, way):
        x = embed(tokens)
        if way == 1:
            x = dense(x)
        elif way == 2:
            x = x * 2
        return pool(x)

    assert_agrees(pooled, (PADDED, 0), (PADDED, 1), (PADDED, 2))


def test_mask_crosses_a_loop_and_an_early_return(keras):
    embed, pool = keras.layers.Embedding(5, 2, mask_zero=True), keras.layers.GlobalAveragePooling1D()

    class Deep(keras.layers.Layer):
        def __init__(self):
            super().__init__()
            self.dense, self.supports_masking = keras.layers.Dense(2), True

        def call(self, x, depth):
            if depth < 0:
                return x
            for _ in range(depth):
                x = self.dense(x)
            return x

    deep = Deep()
    assert_agrees(lambda tokens, n: pool(deep(embed(tokens), n)), (PADDED, 2), (PADDED, 0), (PADDED, -1))


@pytest.fixture
def masking(keras):
    class Sometimes(keras.layers.Layer):
        def __init__(self, supports_masking):
            super().__init__()
            self.supports_masking = supports_masking

        def call(self, x):
            return x if tf.reduce_sum(x) > 4 else x + 1

    counting = keras.initializers.Constant([[0.0], [1.0], [2.0], [3.0]])
    embed = keras.layers.Embedding(4, 1, mask_zero=True, embeddings_initializer=counting)
    return embed, Sometimes, keras.layers.GlobalAveragePooling1D()


@pytest.mark.filterwarnings("ignore:.*mask")
@pytest.mark.parametrize("supports_masking", [True, False])
def test_mask_on_one_path_of_a_result(masking, supports_masking):
    embed, Sometimes, pool = masking
    layer = Sometimes(supports_masking)
    assert_agrees(lambda tokens: pool(layer(embed(tokens))), PADDED, [[3, 3, 0, 0]])


@pytest.mark.filterwarnings("ignore:.*mask")
def test_mask_on_one_path_inside_a_library_model(keras, masking):
    embed, Sometimes, pool = masking
    assert_agrees(keras.Sequential([embed, Sometimes(True), pool]), PADDED, [[3, 3, 0, 0]])
    assert_agrees(keras.Sequential([embed, Sometimes(False), keras.layers.Dense(1)]), PADDED, [[3, 3, 0, 0]])
    staged = autocf.function(keras.Sequential([embed, Sometimes(False), pool]))
    assert_refused("keras-mark", "return x if", staged, tf.constant(PADDED))


def test_logits_cross_a_branch(keras):
    def loss(x, way):
        if way > 0:
            p = keras.activations.softmax(x * 100)
        else:
            p = tf.nn.relu(x) / tf.reduce_sum(tf.nn.relu(x))
        return keras.losses.categorical_crossentropy(tf.constant([[1.0, 0.0]]), p)

    assert_agrees(loss, (UP, 1), (UP, 0), (DOWN, 1))


@pytest.mark.parametrize("activation", ["softmax", "sigmoid"])
def test_logits_of_tensorflows_own_activations(keras, activation):
    def loss(x, way):
        p = getattr(tf.nn, activation)(x * 2) if way > 0 else getattr(tf.nn, activation)(x)
        entropy = keras.losses.categorical_crossentropy if activation == "softmax" else keras.losses.binary_crossentropy
        return entropy(tf.constant([[1.0, 0.0]]), p)

    assert_agrees(loss, (UP, 1), (UP, 0), (DOWN, 1))


def test_add_loss_crosses_a_branch_and_a_loop(keras):
    class Ponder(keras.layers.Layer):
        def call(self, x):
            if x[0, 0] < 0:
                self.add_loss(tf.reduce_sum(x * x))
            while tf.reduce_max(x) > 0.6:
                x = x / 2
                self.add_loss(tf.reduce_max(x))
            return x

    layer = Ponder()
    staged = assert_agrees(lambda x: (layer(x), sum(layer.losses, tf.constant(0.0))), UP, DOWN, [[0.1, 0.1]])
    assert "`layer` is the same object" in str(autocf.explain(staged, tf.constant(UP)))


def test_activity_regulariser_under_a_condition(keras):
    class Gate(keras.Model):
        def __init__(self):
            super().__init__()
            self.dense = keras.layers.Dense(2, activity_regularizer="l2", kernel_regularizer="l2")
            self.dense.build((None, 2))

        def call(self, x):
            return self.dense(x) if x[0, 0] > 0 else x

    model = Gate()
    assert_agrees(lambda x: (model(x), tf.add_n(model.losses)), UP, DOWN, UP)


def test_losses_of_a_model_that_is_called_on_one_path(keras):
    class Blocks(keras.layers.Layer):
        def __init__(self):
            super().__init__()
            self.blocks = [keras.layers.Dense(2, activity_regularizer="l2", kernel_regularizer="l2")]

        def call(self, x):
            return self.blocks[0](x)

    model = Blocks()
    model(tf.constant(UP))

    def loss(x):
        y = model(x)
        if x[0, 0] > 0:
            y = model(y)
        return y, tf.add_n(model.losses)

    assert_agrees(loss, UP, DOWN, UP)


def test_state_of_library_layers_under_a_condition(keras):
    def run(stage):
        norm, mean = keras.layers.BatchNormalization(), keras.metrics.Mean()
        norm.build((None, 2))

        def step(x):
            for row in x:
                if row[0] > 0:
                    mean.update_state(norm(x * row, training=True) + row)
            return mean.result(), norm.moving_mean + 0

        step = stage(step)
        return [step(tf.constant(x)) for x in (UP + DOWN, DOWN + DOWN, UP + UP)]

    assert_same(run(lambda step: step), run(autocf.function))


def test_training_flag_reaches_inner_layers(keras):
    class Noisy(keras.layers.Layer):
        def __init__(self):
            super().__init__()
            self.drop = keras.layers.Dropout(0.5)

        def call(self, x):
            return self.drop(x) if x[0] > 0 else x

    staged, ones = autocf.function(Noisy()), tf.ones(200)
    assert set(staged(ones, training=True).numpy()) == {0.0, 2.0}
    assert not np.array_equal(staged(ones, training=True), staged(ones, training=True))
    assert_same([ones, -ones], [staged(ones, training=False), staged(-ones, training=True)])


@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_mixed_precision(keras, policy):
    class Half(keras.layers.Layer):
        def build(self, shape):
            self.scale = self.add_weight(name="scale", shape=(), initializer=keras.initializers.Constant(0.5))

        def call(self, x):
            steps = 0
            while tf.reduce_max(x) > 1:
                x, steps = x * self.scale, steps + 1
            factor = self.scale if steps > 1 else x[0, 0]
            return x * factor + steps

    layer = Half(dtype=policy)
    staged = assert_agrees(lambda x: layer(x), UP, DOWN, [[9.0, 0.0]], tolerance=1e-2)
    assert staged(tf.constant(UP)).dtype == policy.removeprefix("mixed_")


def test_cell_with_a_branch(keras):
    class Cell(keras.layers.Layer):
        state_size = output_size = 2

        def call(self, x, states):
            total = states[0] + x
            if tf.reduce_sum(total) > 4:
                total = total * 0.1
            return total, [total]

    rnn = keras.layers.RNN(Cell(), return_sequences=True)
    assert_agrees(lambda x: rnn(x), [UP * 3], [DOWN * 3])


def test_keras_operations_take_staged_numbers_and_lists():
    ops = importlib.import_module("keras").ops

    def trail(x):
        seen, steps = [x], 0
        while ops.max(x) > 1:
            x, steps = ops.divide(x, 2), steps + 1
            seen.append(x)
        return ops.multiply(x, steps), ops.stack(seen, axis=1), ops.concatenate(seen, axis=-1), ops.mean(seen, axis=0)

    assert_agrees(trail, UP, DOWN, [[9.0, 0.0]])


def test_an_optimiser_is_first_used_under_a_condition(keras):
    def train(stage):
        layer, optimizer = keras.layers.Dense(2, kernel_initializer="ones"), keras.optimizers.Adam(0.1)

        def step(x):
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(layer(x) ** 2)
            if x[0, 0] > 0:
                optimizer.apply_gradients(zip(tape.gradient(loss, layer.weights), layer.weights, strict=True))
            return loss

        step = stage(step)
        return [step(tf.constant(x)) for x in (DOWN, UP, UP, DOWN)]

    assert_same(train(lambda step: step), train(autocf.function), 1e-4)
