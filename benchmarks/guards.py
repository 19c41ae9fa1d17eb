"""What guards and write-back cost: python benchmarks/guards.py"""

from __future__ import annotations

import statistics
import time
import types
from collections.abc import Callable

import measuring  # isort: skip
import keras
import tensorflow as tf

import autocf

G0 = G1 = G2 = G3 = G4 = G5 = G6 = G7 = G8 = G9 = 1.0


def unguarded(x: tf.Tensor) -> tf.Tensor:
    return x * 10.0


def guarded(x: tf.Tensor) -> tf.Tensor:
    return x * (G0 + G1 + G2 + G3 + G4 + G5 + G6 + G7 + G8 + G9)


def ten_guards() -> float:
    x, functions = tf.ones([4]), {each.__name__: autocf.function(each) for each in (unguarded, guarded)}
    seconds = measuring.least_seconds({name: lambda each=each: each(x) for name, each in functions.items()})  # type: ignore[misc]
    return seconds["guarded"] / seconds["unguarded"]


def keras_step() -> float:
    """A call, over the same call with a guard that checks nothing. The two take turns, and the medians are compared."""
    model = keras.Sequential([keras.Input([64]), *(keras.layers.Dense(64, "relu") for _ in range(50))])
    optimizer, x = keras.optimizers.SGD(), tf.ones([32, 64])

    @autocf.function
    def step(x: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(model(x, training=True) ** 2)
        optimizer.apply_gradients(
            zip(tape.gradient(loss, model.trainable_variables), model.trainable_variables, strict=True)
        )
        return loss

    step(x), step(x)
    trace, inputs, references = step.specialization((x,), {})  # type: ignore[attr-defined]
    seconds = {trace.check: [], lambda *_: (inputs, references): []}
    for _ in range(3000):
        for check, spent in seconds.items():
            trace.check, start = check, time.perf_counter()
            step(x)
            spent.append(time.perf_counter() - start)
    with_guard, without = map(statistics.median, seconds.values())
    return with_guard / without


def counter_growth() -> float:
    state, x = types.SimpleNamespace(steps=0), tf.ones([4])

    @autocf.function
    def count(x: tf.Tensor) -> tf.Tensor:
        state.steps += 1
        return x * state.steps

    def after(calls: int) -> float:
        for _ in range(calls):
            count(x)
        return measuring.resident_megabytes()

    before = after(1000)
    return after(100_000) - before


def unnamed_data() -> float:
    def tracer(rows: int) -> Callable[[], object]:
        state = types.SimpleNamespace(total=0.0, rows=[[number] for number in range(rows)])

        def add(x: tf.Tensor) -> tf.Tensor:
            return x + state.total if x > 0 else x

        return lambda: autocf.function(add, passes="-optimize")(tf.constant(1.0))

    seconds = measuring.least_seconds({"few": tracer(1), "many": tracer(100_000)})
    return seconds["many"] / seconds["few"]


if __name__ == "__main__":
    rows = [
        ("A call with ten guards, over one with none", measuring.times(ten_guards())),
        ("A Keras train step on 50 layers, over the same call with no guard", f"{keras_step():.3f}x"),
        ("Memory after 100,000 calls that each change a counter", f"{counter_growth():+.1f} MB"),
        ("A first call beside 100,000 rows that it never names, over one beside none", measuring.times(unnamed_data())),
    ]
    print(measuring.table(["Measure", "Result"], rows))
