"""A small Keras train step, which has no loop to compile, beside `tf.function`: python -m benchmarks.keras_step"""

from __future__ import annotations

from benchmarks import measuring  # isort: skip

import time
from collections.abc import Callable

import keras
import tensorflow as tf

import autocf

STAGERS = {"tf.function": tf.function, "autocf": autocf.function}


def train_step(name: str) -> Callable[[int], tf.Tensor]:
    layers = [keras.layers.Dense(64, "relu"), keras.layers.Dense(64, "relu"), keras.layers.Dense(10)]
    model, optimizer = keras.Sequential([keras.Input([32]), *layers]), keras.optimizers.Adam()
    loss_of = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    batches = {rows: (tf.random.normal([rows, 32]), tf.zeros([rows], tf.int32)) for rows in (32, 7)}

    @STAGERS[name]
    def step(x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = loss_of(y, model(x, training=True))
        optimizer.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)
        return loss

    return lambda rows: step(*batches[rows])


def first_calls(name: str) -> list[float]:
    """The seconds of the first call, and of the first with a short batch."""
    step, spent = train_step(name), []
    for rows in (32, 7):
        start = time.perf_counter()
        step(rows)
        spent.append(time.perf_counter() - start)
    return spent


def report() -> str:
    runs = [[measuring.afresh(first_calls, name) for _ in range(3)] for name in STAGERS]
    first, short = zip(*(map(min, zip(*each, strict=True)) for each in runs), strict=True)
    steps = {name: train_step(name) for name in STAGERS}
    later = measuring.least_seconds({name: lambda step=step: step(32) for name, step in steps.items()})
    measures = {"First call": first, "First call with a short last batch": short, "A later step": list(later.values())}
    rows = [[name, f"{a * 1e3:.2f}", f"{b * 1e3:.2f}", measuring.times(b / a)] for name, (a, b) in measures.items()]
    return measuring.table(["Milliseconds", "`tf.function`", "autocf", "autocf over it"], rows)


if __name__ == "__main__":
    print(report())
