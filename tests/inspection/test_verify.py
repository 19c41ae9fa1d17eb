"""`verify`. A function that asks whether it runs eagerly stands in for one that is staged wrongly."""

import logging
import sys

import numpy as np
import pytest
import tensorflow as tf

import autocf

ONE, MINUS = tf.constant(1.0), tf.constant(-1.0)


def either(eager, staged):
    return lambda x: (eager if tf.executing_eagerly() else staged)(x)


def fail(error):
    raise error


def untaken(function, *examples):
    return [(at.text, what) for at, what in autocf.verify(function, *examples).untaken]


def test_agreement_allows_for_numbers_and_lists_that_come_back_as_tensors():
    def positives(xs):
        kept = [x for x in xs if x > 0]
        return {"kept": kept, "count": len(kept), "label": "some" if kept else "none"}

    report = autocf.verify(positives, tf.constant([1.0, -2.0, 3.0]), np.float32([-1.0]), gradients=True)
    assert report and str(report).startswith("positives: eager and the graph agree on 2 examples.\nEvery branch")


@pytest.mark.parametrize(
    ("eager", "staged", "what"),
    [
        (lambda x: {"a": [x, tf.stack([x, x])]}, lambda x: {"a": [x, tf.stack([x, -x])]}, "result['a'][1][1]"),
        (lambda x: x, lambda x: tf.cast(x, tf.float64), "dtype of result"),
        (lambda x: x, lambda x: x[None], "shape of result"),
        (lambda x: x, lambda x: x * float("nan"), "result"),
        (lambda x: None, lambda x: x, "result"),
        (lambda x: True, lambda x: 1, "dtype of result"),
        (lambda x: (x, x), lambda x: [x, x], "result"),
        (lambda x: [], lambda x: x[None], "result"),
        (lambda x: fail(KeyError()), lambda x: x, "outcome"),
        (lambda x: fail(KeyError()), lambda x: fail(IndexError()), "outcome"),
    ],
)
def test_the_first_difference_is_located(eager, staged, what):
    assert autocf.verify(either(eager, staged), ONE, check=False).difference.what == what


def test_a_difference_fails_a_test_and_names_the_example():
    function = either(lambda x: tf.abs(x), lambda x: x)
    with pytest.raises(AssertionError, match=r"\(-1.\), example 2.*\n  eager: 1.0\n  graph: -1.0") as caught:
        autocf.verify(function, ONE, MINUS, ONE)
    assert isinstance(caught.value, autocf.Mismatch) and len(caught.value.report.examples) == 2


def test_tolerance_follows_the_dtype_or_the_caller():
    nearly = either(lambda x: x, lambda x: x * (1 + 1e-6))
    assert autocf.verify(nearly, ONE)
    assert not autocf.verify(nearly, tf.constant(1.0, tf.float64), check=False)
    assert not autocf.verify(nearly, ONE, rtol=0, atol=0, check=False)


def test_the_same_error_agrees():
    def checked(x):
        if x < 0:
            raise ValueError("negative")
        return x

    assert not autocf.verify(checked, ONE, MINUS).notes
    assert "every example raises" in autocf.verify(checked, MINUS).notes[0]


def test_gradients_are_compared_if_asked():
    stopped = either(lambda x: x * 2, lambda x: tf.stop_gradient(x) * 2)
    assert autocf.verify(stopped, ONE)
    assert "gradient for argument 1" in autocf.verify(stopped, ONE, gradients=True, check=False).difference.what


def test_text_in_a_result_does_not_disturb_the_gradient():
    assert autocf.verify(lambda x: ("up" if x > 0 else "down", x * 2), ONE, MINUS, gradients=True)


def test_a_zero_gradient_for_none_is_a_note():
    (note,) = autocf.verify(lambda x: x if x > 0 else tf.zeros([]), ONE, MINUS, gradients=True).notes
    assert "is None on some example" in note


def test_variables_are_compared_and_set_back():
    total = tf.Variable(5.0, name="total")

    def accumulate(x):
        if x > 0:
            total.assign_add(x)
        return total

    def only_in_the_graph(x):
        total.assign_add(0.0 if tf.executing_eagerly() else x)

    assert autocf.verify(accumulate, ONE, MINUS, ONE)
    assert autocf.verify(only_in_the_graph, ONE, check=False).difference == ("variable 'total'", "5.0", "6.0")
    assert total == 5


def test_a_variable_that_only_eager_changes_is_a_difference_and_is_set_back():
    count = tf.Variable(0, name="count")

    def only_in_eager(x):
        if tf.executing_eagerly():
            count.assign_add(1)
        return x

    assert autocf.verify(only_in_eager, ONE, check=False).difference == ("variable 'count'", "1", "0")
    assert count == 0


def test_arms_that_no_example_took():
    def classify(x, n):
        for _ in range(n):
            x = x * 2
        if x > 0:
            x = x + 1
        elif x < -5:
            if x < -9:
                x = x * 0
        return x

    never = tf.constant(0)
    assert untaken(classify, (ONE, never)) == [
        ("for _ in range(n):", "never made a trip"),
        ("if x > 0:", "never false"),
    ]
    assert untaken(classify, (ONE, never), (MINUS, tf.constant(1))) == [("elif x < -5:", "never true")]


@pytest.mark.skipif(sys.version_info < (3, 11), reason="Python 3.10 does not say where in a line it is")
def test_arms_within_one_line_and_in_a_callee():
    @autocf.function
    def magnitude(x):
        return -x if x < 0 else x

    assert untaken(lambda x: magnitude(x) + 1, ONE) == [("return -x if x < 0 else x", "never true")]
    assert not tf.config.functions_run_eagerly()


def test_the_standing_differences_are_pointed_out():
    def noisy(x):
        logging.getLogger(__name__).debug("draw")
        return x + tf.random.normal([8])

    notes = " ".join(autocf.verify(noisy, ONE, check=False).notes)
    assert "random draws differ" in notes and "runs while tracing" in notes


def test_python_numbers_are_not_taken_for_proof():
    assert "no argument is a tensor" in autocf.verify(lambda x: x + 1, 1, 2).notes[0]


@pytest.mark.parametrize(
    ("examples", "message"),
    [
        ((), "at least one example"),
        (((ONE, ONE),), "example 1 does not fit"),
        ((tf.TensorSpec([]),), "holds a spec"),
        ((iter([]),), "holds an iterator"),
    ],
)
def test_bad_examples(examples, message):
    with pytest.raises(TypeError, match=message):
        autocf.verify(lambda x: x, *examples)


def test_a_refusal_comes_through():
    with pytest.raises(autocf.AutocfError):
        autocf.verify(lambda x: x.numpy().tobytes(), ONE)


def test_a_keras_training_step_leaves_the_model_as_it_was():
    layer, optimizer = tf.keras.layers.Dense(2), tf.keras.optimizers.Adam(0.1)
    layer.build([None, 3])

    def step(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(layer(x) ** 2)
        if loss > 0:
            optimizer.apply(tape.gradient(loss, layer.trainable_weights), layer.trainable_weights)
        return loss, layer.bias

    before = layer.kernel.numpy()
    assert autocf.verify(step, tf.ones([4, 3]), tf.zeros([4, 3]))
    assert (layer.kernel.numpy() == before).all() and optimizer.iterations == 0


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_pipeline_brings_no_foreign_arms_or_warnings():
    def total(dataset):
        return sum(dataset.map(lambda x: x * 2))

    assert untaken(total, tf.data.Dataset.range(4)) == []
