"""A whole training run as one graph, with early stopping, on two replicas.

python examples/early_stopping.py [--epochs N] [--eager]
"""

import argparse

import keras
import numpy as np
import tensorflow as tf

import autocf

BATCH = 32


def two_replicas():
    if len(tf.config.list_physical_devices("GPU")) > 1:
        return tf.distribute.MirroredStrategy(["GPU:0", "GPU:1"])
    # With few threads, TensorFlow can hang on a distributed dataset in a graph loop.
    tf.config.threading.set_inter_op_parallelism_threads(8)
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    return tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])


def noisy_line(count, seed):
    """Only the first of many features matters, so a long run overfits."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(count, 40)).astype("float32")
    y = 2 * x[:, :1] + random.normal(size=(count, 1)).astype("float32")
    return tf.data.Dataset.from_tensor_slices((x, y)).batch(BATCH, drop_remainder=True)


class Trainer:
    def __init__(self, strategy):
        self.strategy = strategy
        with strategy.scope():
            self.model = keras.Sequential([keras.Input((40,)), keras.layers.Dense(1, kernel_initializer="zeros")])
            self.optimizer = keras.optimizers.SGD(0.05)
            self.optimizer.build(self.model.weights)

    def loss(self, x, y):
        return tf.reduce_sum((self.model(x) - y) ** 2) / BATCH

    def step(self, x, y):
        with tf.GradientTape() as tape:
            loss = self.loss(x, y)
        gradients = tape.gradient(loss, self.model.weights)
        if (norm := tf.linalg.global_norm(gradients)) > 2:
            gradients = [gradient * 2 / norm for gradient in gradients]
        self.optimizer.apply_gradients(zip(gradients, self.model.weights, strict=True))
        return loss

    def mean(self, function, batches):
        losses = [self.strategy.reduce("SUM", self.strategy.run(function, batch), None) for batch in batches]
        return tf.reduce_mean(losses)

    @autocf.function
    def fit(self, training, validation, epochs, patience=3):
        """Gives the validation loss of each epoch, and leaves the model with the weights of the best."""
        history, best, kept, waited = [], np.inf, None, 0
        for _ in range(epochs):
            self.mean(self.step, training)
            history.append(self.mean(self.loss, validation))
            if history[-1] < best:
                best, kept, waited = history[-1], [tf.identity(weight) for weight in self.model.weights], 0
            elif (waited := waited + 1) == patience:
                break
        if kept is not None:
            for weight, value in zip(self.model.weights, kept, strict=True):
                weight.assign(value)
        return tf.stack(history)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=200)
    parser.add_argument("--eager", action="store_true", help="run the same code without a graph")
    options = parser.parse_args(arguments)

    strategy = two_replicas()
    tf.config.run_functions_eagerly(options.eager)
    training, validation = (strategy.experimental_distribute_dataset(noisy_line(*each)) for each in ((64, 0), (128, 1)))
    trainer = Trainer(strategy)
    history = trainer.fit(training, validation, tf.constant(options.epochs))
    restored = trainer.mean(trainer.loss, validation)
    print(f"stopped after {len(history)} of {options.epochs} epochs at a validation loss of {history[-1]:.3f}")
    print(f"restored epoch {np.argmin(history) + 1}, whose loss is {restored:.3f}")


if __name__ == "__main__":
    main()
