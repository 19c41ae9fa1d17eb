"""A Keras model that refines each batch until it is sure, trained by `fit`.

python examples/adaptive_depth.py [--epochs N]
"""

import argparse

import keras
import numpy as np
import tensorflow as tf

import autocf


class Ponder(keras.layers.Layer):
    """Applies one block again and again, and mixes the states by a learnt chance of halting."""

    def __init__(self, width, most_steps=8, cost=0.01):
        super().__init__()
        self.block = keras.layers.Dense(width, activation="tanh")
        self.halt = keras.layers.Dense(1, activation="sigmoid")
        self.most_steps, self.cost = most_steps, cost
        self.depth = keras.metrics.Mean(name="depth")

    def build(self, shape):
        self.block.build(shape)
        self.halt.build(shape)

    @autocf.convert
    def call(self, state):
        mixed, remaining, steps = tf.zeros_like(state), tf.ones_like(state[:, :1]), 0
        while tf.reduce_mean(remaining) > 0.05 and steps < self.most_steps:
            state = state + self.block(state)
            halting = remaining * self.halt(state)
            mixed, remaining = mixed + halting * state, remaining - halting
            self.add_loss(self.cost * tf.reduce_mean(remaining))
            steps += 1
        self.depth.update_state(steps)
        return mixed + remaining * state


def spirals(count, seed):
    """Points on two interleaved spirals, and which of them each lies on."""
    random = np.random.default_rng(seed)
    labels, radius = random.integers(0, 2, count), random.uniform(0.2, 1, count)
    angle = 6 * radius + np.pi * labels + random.normal(0, 0.2, count)
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], 1).astype("float32"), labels


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=20)
    options = parser.parse_args(arguments)

    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(32, "relu"), Ponder(32), keras.layers.Dense(2)])
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    # XLA would need a constant bound on the loop for its gradient.
    model.compile(keras.optimizers.Adam(0.01), loss, metrics=["accuracy"], jit_compile=False)
    model.fit(*spirals(2048, 0), batch_size=64, epochs=options.epochs, verbose=2)
    scores = model.evaluate(*spirals(512, 1), batch_size=64, verbose=0, return_dict=True)
    print(f"held-out accuracy {scores['accuracy']:.2f}, at a mean depth of {scores['depth']:.1f}")
    return model, scores


if __name__ == "__main__":
    main()
