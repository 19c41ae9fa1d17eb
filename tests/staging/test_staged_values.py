"""A staged value behaves as the value that it stands for, or is refused."""

import contextlib
import dataclasses
import io
import math
import traceback

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras

import autocf
from tests.dropin.comparing import assert_agrees, assert_refused, assert_same
from tests.support import as_eager

T = tf.constant


@as_eager([3.0, -1.0, 2.0], [1.0, 2.0, 2.0], [0.0, 0.0, 1.0])
def test_a_tensor_keeps_its_identity_across_branches(xs):
    items = tf.unstack(xs)
    best = items[0]
    for item in items:
        if item > best:
            best = item
    names = {item.ref(): number for number, item in enumerate(items)}
    return [item is best for item in items], names[best.ref()], id(best) == id(items[1]), best is not best + 0


@as_eager([1.0, 2.0], [-1.0], [])
def test_a_sentinel_keeps_its_identity_across_a_loop(xs):
    least = math.inf
    for x in xs:
        if x > 0:
            least = tf.minimum(x, 5.0)
    return least is math.inf


def test_an_identity_that_a_loop_hides_is_refused():
    def unchanged(x):
        first = x
        while x > 1:
            x = x / 2
        return x is first

    assert_refused("needs-value", "x is first", autocf.function(unchanged), T(3.0))


@as_eager(1.0, -1.0)
def test_a_chosen_object_is_a_dataclass(x):
    point = dataclasses.make_dataclass("Point", ["x"])(x)
    return dataclasses.is_dataclass(point if x > 0 else None)


@as_eager(0, 2)
def test_a_write_through_the_alias_of_a_rebound_array_shows(n):
    values = alias = np.zeros(2, "float32")
    for _ in range(n):
        values = tf.ones(2) + values
    alias[0] = 5
    return values


def test_numpy_cannot_swallow_a_symbolic_tensor():
    assert autocf.function(lambda x: 1 if np.array_equal(x, [1, 2]) else 0)(T([1, 2])) == 1
    with pytest.raises(autocf.AutocfError, match="needs-value"):
        autocf.function(lambda x: 1 if np.array_equiv([x], [1, 2]) else 0)(T([1, 2]))


@pytest.mark.parametrize(
    "read", [lambda text: text == "code 22", lambda text: text.endswith("2"), len, lambda text: "22" in text]
)
def test_the_message_of_a_caught_exception_is_not_misread(read):
    def run(x):
        try:
            raise ValueError(f"code {1 if x > 0 else 22}")
        except ValueError as error:
            return read(error.args[0])

    with pytest.raises(autocf.AutocfError, match="needs-value"):
        autocf.function(run)(T(-1.0))


@pytest.mark.parametrize(("start", "step"), [(0, 60_000), (2**31 - 100, 1), (0, -60_000)])
def test_a_python_integer_does_not_wrap(start, step):
    def total(n):
        count = start
        for _ in range(n):
            count += step
        return count

    assert (
        int(autocf.function(lambda n: total(n) // 1000 - total(n) // 1001)(T(40_000)))
        == total(40_000) // 1000 - total(40_000) // 1001
    )
    assert int(autocf.function(total)(T(40_000))) == total(40_000)
    with pytest.raises(OverflowError):
        autocf.function(lambda n: total(n) + n)(T(40_000))


@as_eager(1.0, -1.0)
def test_a_python_float_keeps_its_precision(x):
    offset = x if x > 0 else 16_777_217.0
    return (offset - 16_777_216.0) * tf.ones_like(x)


def test_integers_of_another_width_are_concatenated():
    def gathered(v):
        for i in tf.data.Dataset.range(3):
            v = tf.concat((v, [i]), 0)
        return v

    assert_agrees(gathered, [7])


def test_a_typing_mistake_is_its_own_error_without_our_frames():
    def run(x):
        if x > 0:
            x = x.shpae
        return x

    with pytest.raises(AttributeError, match="shpae") as caught:
        autocf.function(run)(T(1))
    files = [frame.filename for frame in traceback.extract_tb(caught.value.__traceback__)]
    assert sum("/autocf/" in name for name in files) <= 2 and __file__ in files
    tf.debugging.disable_traceback_filtering()
    try:
        with pytest.raises(AttributeError) as caught:
            autocf.function(run)(T(1))
    finally:
        tf.debugging.enable_traceback_filtering()
    assert len(traceback.extract_tb(caught.value.__traceback__)) > 15


@pytest.mark.parametrize("jit_compile", [None, True])
def test_an_exception_keeps_its_fields(jit_compile):
    class Diverged(Exception):
        def __init__(self, message, step, loss):
            super().__init__(message, step)
            self.loss, self.kind = loss, "overflow"

    def run(losses):
        for step, loss in enumerate(losses):
            if loss > 100:
                raise Diverged(f"at {step}: {loss:.1f}", step, loss)
        return losses[-1]

    staged = autocf.function(run, jit_compile=jit_compile)
    assert staged(T([1.0, 2.0, 3.0])) == 3
    with pytest.raises(Diverged) as caught:
        staged(T([1.0, 2.0, 500.0]))
    assert caught.value.args == ("at 2: 500.0", 2) and caught.value.loss == 500 and caught.value.kind == "overflow"


def test_a_direct_call_prints_what_and_where_eager_does():
    def report(xs):
        for step, x in enumerate(xs):
            if x > 0:
                print("step", step, x, f"{x:.2f} {[step, None]!r}", sep="|")

    def printed(function):
        with contextlib.redirect_stdout(io.StringIO()) as text:
            function(T([1.5, -1.0, 2.0]))
            function(T([0.0, 1.0, 0.0]))
        return text.getvalue()

    assert printed(autocf.function(report)) == printed(report) != ""


@pytest.mark.parametrize("fail", [lambda x: 1 / int(x), lambda x: [1.0, 2.0][x], lambda x: x if x > 0 else _negative()])
def test_a_check_is_refused_under_an_outer_compilation(fail):
    staged = autocf.function(lambda x: fail(x))
    staged.get_concrete_function(T(1))
    with pytest.raises(autocf.AutocfError, match="uncatchable"):
        tf.function(lambda x: staged(x), jit_compile=True, autograph=False)(T(1))


def _negative():
    raise ValueError("negative")


def chosen(weights, x):
    if x > 1:
        return weights[0] * x
    if x > 0:
        return weights[1] * x + weights[3]
    total = weights[3] * x
    for step in range(int(-x)):
        total += weights[2] * x if step else x
    return total


def test_a_gradient_is_none_where_eager_says_so():
    weights = [tf.Variable(float(number)) for number in range(5)]

    def gradients(x):
        with tf.GradientTape() as tape:
            loss = chosen(weights, x)
        return [-7.0 if each is None else each for each in tape.gradient(loss, weights)]

    assert_agrees(gradients, 2.0, 0.5, -0.5, -1.5, -3.0)


FILTERS = {
    "filtered": lambda pairs: [(g, v) for g, v in pairs if g is not None],
    "as they are": lambda pairs: pairs,
    "clipped": lambda pairs: zip(
        tf.clip_by_global_norm([g for g, _ in pairs], 1.0)[0], [v for _, v in pairs], strict=True
    ),
}


@pytest.mark.filterwarnings("ignore:Gradients do not exist")
@pytest.mark.parametrize(("package", "way"), [(keras, way) for way in FILTERS] + [(tf_keras, "as they are")])
def test_an_optimiser_skips_what_the_step_did_not_use(package, way):
    def train(stage):
        weights = [tf.Variable(1.0), tf.Variable([1.0, 2.0]), tf.Variable(1.0), tf.Variable(1.0)]
        optimizer = package.optimizers.AdamW(0.1)
        optimizer.build(weights)

        @stage
        def step(x):
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(chosen(weights, x))
            optimizer.apply_gradients(FILTERS[way](list(zip(tape.gradient(loss, weights), weights, strict=True))))

        for x in (2.0, 0.5, -3.0, -0.5, 0.5):
            step(T(x))
        return [each.numpy() for each in (*weights, *optimizer.variables)]

    assert_same(train(lambda step: step), train(autocf.function))


def test_a_custom_gradient_reads_a_variable_in_a_branch():
    scale = tf.Variable(3.0)

    @tf.custom_gradient
    def scaled(x):
        def gradient(upstream, variables):
            return upstream * scale, [upstream * x * 10]

        return x * scale, gradient

    def slopes(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = scaled(x) if x > 0 else x * scale
        return tape.gradient(y, [x, scale])

    assert_agrees(slopes, 2.0, -2.0)


def test_the_jacobian_of_a_gradient_through_a_branch():
    def hessian(x):
        with tf.GradientTape() as outer:
            outer.watch(x)
            with tf.GradientTape() as inner:
                inner.watch(x)
                y = tf.reduce_sum(x**3) if x[0] > 0 else tf.reduce_sum(tf.sin(x))
            gradient = inner.gradient(y, x)
        return outer.jacobian(gradient, x)

    assert_agrees(hessian, [1.0, 2.0], [-1.0, 2.0])


@pytest.mark.parametrize("trace", [lambda staged, x: staged(x), lambda staged, x: staged.get_concrete_function(x)(x)])
def test_a_layer_works_after_a_refused_first_call(trace):
    layer, refuses = keras.layers.Dense(1, kernel_initializer="ones"), True

    @autocf.function
    def score(x):
        while tf.reduce_sum(layer(x)) < 10:
            x *= 2
        return f"{x}".upper() if refuses else layer(x)

    with pytest.raises(autocf.AutocfError):
        trace(score, tf.ones([1, 2]))
    refuses = False
    assert layer(tf.ones([1, 2])) == 2 and trace(score, tf.ones([1, 2])) == 16
