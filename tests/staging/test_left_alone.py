"""Code that no tensor controls traces to the graph that `tf.function` gives, once."""

import collections
import functools

import attr
import numpy as np
import pytest
import tensorflow as tf

import autocf

WEIGHT = tf.Variable([1.0, 2.0, 3.0])
Pair = collections.namedtuple("Pair", "first second")


def asserted(x):
    with tf.control_dependencies([tf.debugging.assert_positive(x)]):
        return tf.sqrt(x)


def stacked(x):
    return tf.stack([x, x + 1], -1), tf.stack([[x[0], 1.0], [x[1], x[2]]], 1), tf.concat([x, [x[0]]], 0)


def converted(x):
    return tf.reduce_sum([x, x]), tf.convert_to_tensor([x, -x]), tf.cast([x[0], x[1]], tf.int32), tf.add([x], [x])


def written_loop(x):
    def body(i, found):
        return i + 1, found.write(i, x[i] ** 2)

    return tf.while_loop(lambda i, _: i < 3, body, (0, tf.TensorArray(tf.float32, 3)))[1].stack()


def written_branch(x):
    return tf.cond(x[0] > 0, lambda: x * 2, lambda: -x), tf.scan(lambda a, b: a + b, x), tf.map_fn(tf.square, x)


def arrays(x):
    return tf.TensorArray(tf.float32, 2).write(0, x).write(1, -x).stack()


def keyed_by_type(x):
    handlers = {}
    try:
        handler = handlers[type(x)]
    except KeyError:
        handler = tf.square
    return handler(x)


def raises_again(x):
    try:
        return tf.gather(x, tf.argmax(x))
    except Exception as error:
        raise ValueError("while picking") from error


def python_control(x):
    parts = {name: x * number for number, name in enumerate("abc") if number != 1}
    for scale in np.linspace(0.5, 1, 2, dtype="float32"):
        x = functools.reduce(tf.add, parts.values(), x) * scale
    return Pair(x, sum([x, x]))


def differentiated(x):
    with tf.GradientTape() as tape, tf.name_scope("model"):
        loss = tf.reduce_sum(tf.nn.relu(WEIGHT * x[::-1]))
    return tape.gradient(loss, WEIGHT)


FUNCTIONS = [
    asserted,
    stacked,
    converted,
    written_loop,
    written_branch,
    arrays,
    keyed_by_type,
    raises_again,
    python_control,
    differentiated,
]


def operations(concrete):
    graph = concrete.graph.as_graph_def()
    inner = sorted([node.op for node in function.node_def] for function in graph.library.function)
    return [node.op for node in graph.node], inner


@pytest.mark.parametrize("function", FUNCTIONS)
def test_the_graph_is_that_of_tf_function(function):
    x = tf.constant([1.0, 4.0, 9.0])
    ours, theirs = autocf.function(function), tf.function(function, autograph=False)
    assert operations(ours.get_concrete_function(x)) == operations(theirs.get_concrete_function(x))
    for got, want in zip(tf.nest.flatten(ours(x)), tf.nest.flatten(function(x)), strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-6)


@pytest.mark.parametrize("trace", [lambda staged, x: staged(x), lambda staged, x: staged.get_concrete_function(x)])
def test_the_body_is_traced_once(trace, capsys):
    class Task:
        step = 0

        def run(self, step):
            self.step = step
            print("ran")

    trace(autocf.function(Task().run), tf.constant(1))
    assert capsys.readouterr().out == "ran\n"


def test_a_counter_of_traces_works_in_an_outer_graph():
    traces = 0

    @autocf.function
    def counted(x):
        nonlocal traces
        traces += 1
        with tf.name_scope(f"call_{traces}"):
            return x + 1

    outer = tf.function(lambda x: counted(x), autograph=False)
    assert [int(outer(tf.constant(x))) for x in (1, 2)] == [2, 3] and traces == 1


def test_sizes_are_compared_in_a_version_1_graph():
    @autocf.function(input_signature=[tf.TensorSpec([None])] * 2)
    def add(a, b):
        if a.shape[0] != b.shape[0]:
            raise ValueError(f"lengths differ: {a.shape.as_list()}")
        return a + b

    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        assert session.run(add(tf.ones([2]), tf.ones([2]))).tolist() == [2, 2]
        with pytest.raises(tf.errors.InvalidArgumentError, match="lengths differ"):
            session.run(add(tf.ones([2]), tf.ones([1])))


@pytest.mark.parametrize("describe", [lambda n: str({n, 2}), lambda n: f"{n:d}", lambda n: ", ".join(map(str, [n]))])
def test_an_error_path_may_use_an_unknown_size(describe):
    @autocf.function(input_signature=[tf.TensorSpec([None])])
    def double(x):
        if x.shape[0] is not None and x.shape[0] != 2:
            raise ValueError("bad size " + describe(x.shape[0]))
        return x * 2

    assert double(tf.ones(2)).numpy().tolist() == [2, 2]
    with pytest.raises((ValueError, autocf.AutocfError)):
        double(tf.ones(3))


def test_a_size_from_an_argument_compiles():
    staged = autocf.function(
        lambda rows: tf.TensorArray(tf.float32, 1).write(0, tf.ones([rows, 2])).stack(), jit_compile=True
    )
    assert [staged(tf.constant(rows)).shape for rows in (1, 3, 1)] == [(1, 1, 2), (1, 3, 2), (1, 1, 2)]


def test_an_object_that_tensorflow_rebuilds_in_its_own_loop():
    @attr.s(auto_attribs=True)
    class Carried:
        x: tf.Tensor

    def function(x):
        return tf.while_loop(lambda i, c: i < 3, lambda i, c: (i + 1, Carried(c.x + 1)), (0, Carried(x)))[1].x

    assert autocf.function(function)(tf.constant(1)) == 4


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_cluster_that_tensorflow_compiles():
    function = autocf.function(lambda x: tf.xla.experimental.compile(lambda y: y * 2, [x])[0])
    assert function(tf.constant(2.0)) == 4
