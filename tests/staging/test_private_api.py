"""What staging assumes of TensorFlow's private API. A new release that moves any of it fails here first."""

import pytest
import tensorflow as tf

from autocf.lowering.control import LoopBody, lower_branch
from autocf.lowering.regions import Region
from autocf.tf_private import backprop, structures, tracing
from autocf.types import Slot

graph_function = tf.function(autograph=False)


def test_branches_are_traced_first_and_joined_later():
    @graph_function
    def absolute(x):
        regions = Region(), Region()
        with regions[1]:
            negated = -x
        (result,) = lower_branch(x > 0, regions, [Slot(tf.float32)], [[x], [negated]], lambda x: x, "if")
        assert "Neg" in [op.type for op in tracing.operations_in(result.op)]
        return result, tf.gradients(result, x)[0]

    assert [list(map(float, absolute(tf.constant(x)))) for x in (2.0, -3.0)] == [[2, 1], [3, -1]]


def test_a_loop_keeps_its_captures_and_effects():
    trips = tf.Variable(0)

    @graph_function
    def power(x, n):
        with LoopBody([Slot(tf.float32)], n) as body:
            assert not tracing.has_effects(body.graph)
            trips.assign_add(1)
            product = body.state[0] * x
        assert tracing.has_effects(body.graph) and any(tensor is x for tensor in tracing.captures(body.graph))
        return body.lower([1.0], [product], None, 10, "while", lambda x: x)[0]

    assert (power(tf.constant(2.0), tf.constant(3)), trips) == (8, 3)


def test_a_check_waits_for_the_writes_before_it():
    count = tf.Variable(0.0)

    @graph_function
    def failing(x):
        count.assign(tf.reduce_sum(x @ x))
        tracing.check(tf.constant(False), ["no ", "good"])

    with pytest.raises(tf.errors.InvalidArgumentError, match="no good"):
        failing(tf.ones([256, 256]))
    assert count == 256**3


def test_an_input_and_a_gradient_can_be_replaced():
    @graph_function
    def function(x, y):
        result = x * x
        tracing.set_input(result.op, 1, tracing.kept(tf.identity(y)))
        backprop.wrap_gradient(result.op, lambda usual: lambda op, gradient: usual(op, 10 * gradient))
        return result, tf.gradients(result, x)[0]

    assert list(map(float, function(tf.constant(2.0), tf.constant(3.0)))) == [6, 30]


def test_a_tensor_array_can_be_copied_and_changed_in_place():
    @graph_function
    def function(x):
        array = tf.TensorArray(tf.float32, 1, element_shape=[])
        assert structures.array_implementation(array)
        copy = structures.copy_array(array)
        structures.set_flow(copy, array.write(0, x).flow)
        return copy.stack(), array.stack(), structures.lists.tensor_list_length(structures.resized(copy.flow, 3))

    assert [each.numpy().tolist() for each in function(tf.constant(5.0))] == [[5], [0], 3]


def test_a_stopped_tape_can_be_resumed():
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
    with backprop.recording([tape]):
        y = x * x
    assert tape.gradient(y, x) == 6


@pytest.mark.parametrize("jit_compile", [False, True])
def test_xla_is_noticed(jit_compile):
    assert tf.function(lambda: tracing.in_xla_context(), autograph=False, jit_compile=jit_compile)() == jit_compile
