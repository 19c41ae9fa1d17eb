import pytest
import tensorflow as tf

import autocf
from tests.programs.cases import f32, i32
from tests.support import as_eager


def loops_in(function, *arguments):
    graph = autocf.function(function).get_concrete_function(*arguments).graph
    return [op for op in graph.get_operations() if op.type.endswith("While")]


def hinted_sum(**options):
    def total_of(xs):
        total, scratch = 0, 0
        with autocf.hint(**options):
            for x in xs:
                scratch = x * 2
                total += scratch
        return total

    return total_of


def test_a_hint_names_and_tunes_a_loop():
    (loop,) = loops_in(hinted_sum(name="summing", parallel_iterations=3), tf.range(4))
    assert (loop.name, loop.get_attr("parallel_iterations")) == ("summing", 3)


def test_unroll_decides_where_a_loop_runs():
    def counted(x):
        with autocf.hint(unroll=False):
            for i in range(3):
                x += i
        return x

    assert not loops_in(hinted_sum(unroll=True), tf.range(4))
    assert len(loops_in(counted, tf.constant(1))) == 1
    assert autocf.function(counted)(tf.constant(1)) == 4


@pytest.mark.parametrize(
    "options",
    [{"unroll": True}, {"carry": ["total"]}, {"leave_out": ["scratch"]}, {"shapes": {"total": []}}, {"bound": 4}],
)
def test_a_hint_that_holds_keeps_the_answer(options):
    assert autocf.function(hinted_sum(**options))(tf.range(4)) == 12


@pytest.mark.parametrize(
    "options", [{"carry": ["absent"]}, {"leave_out": ["total"]}, {"shapes": {"total": [2]}}, {"bound": 3}]
)
def test_a_hint_that_does_not_hold_is_an_error(options):
    with pytest.raises(autocf.AutocfError, match="wrong-hint"):
        autocf.function(hinted_sum(**options))(tf.range(4))


@pytest.mark.parametrize("jit_compile", [False, True])
def test_no_handler_takes_a_broken_bound(jit_compile):
    @autocf.function(jit_compile=jit_compile)
    def halvings(x):
        steps = []
        try:
            with autocf.hint(bound=3):
                while x > 1:
                    steps.append(x := x / 2)
        except Exception:
            steps = [x]
        return tf.stack(steps)

    assert halvings(tf.constant(8.0)).numpy().tolist() == [4, 2, 1]
    with pytest.raises(autocf.AutocfError, match="bound of 3"):
        halvings(tf.constant(16.0))


@as_eager((f32([1, 2]), i32(2)), (f32([3]), i32(0)))
def test_named_sizes_agree(xs, n):
    ys = xs
    with autocf.hint(shapes={"xs": ["n"], "ys": ["n"]}):
        for _ in tf.range(n):
            xs, ys = tf.concat([xs, ys], 0), tf.concat([ys, ys], 0)
    return xs + ys


def test_autographs_maximum_iterations_cuts_a_loop():
    @autocf.function
    def count_down(n):
        while n > 0:
            tf.autograph.experimental.set_loop_options(maximum_iterations=3)
            n -= 1
        return n

    assert [int(count_down(tf.constant(n))) for n in (2, 10)] == [0, 7]
