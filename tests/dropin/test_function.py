"""Each feature of `tf.function` under `autocf.function`."""

import copy
import inspect
import pickle

import numpy as np
import pytest
import tensorflow as tf

import autocf
from tests.dropin.comparing import assert_agrees, assert_refused, assert_same

SCALAR = [tf.TensorSpec([])]
POINTS = (9.0, -2.0, 0.5)


def shrink(x, by=2.0):
    """Divides until small."""
    if x < 0:
        return x * x * x
    while x > 1:
        x = tf.sqrt(x) * x / by**2
    return x


def test_it_takes_the_arguments_of_tf_function():
    ours, theirs = (inspect.signature(each).parameters for each in (autocf.function, tf.function))
    assert [(name, each.default) for name, each in ours.items()][:-1] == [(n, p.default) for n, p in theirs.items()]


@pytest.mark.parametrize(
    "options",
    [
        {"input_signature": SCALAR},
        {"jit_compile": True},
        {"jit_compile": False},
        {"reduce_retracing": True},
        {"experimental_implements": "shrink"},
        {"experimental_attributes": {"_noinline": True}},
        {"experimental_autograph_options": tf.autograph.experimental.Feature.LISTS},
        {"experimental_relax_shapes": True, "experimental_compile": True, "experimental_follow_type_hints": True},
    ],
    ids=lambda options: next(iter(options)),
)
def test_argument(options):
    assert_agrees(lambda x: shrink(x), *POINTS, **options)


def test_it_looks_like_the_function():
    staged = autocf.function(shrink)
    assert isinstance(staged, tf.types.experimental.PolymorphicFunction) and staged.python_function is shrink
    assert (staged.__name__, staged.__doc__) == (shrink.__name__, shrink.__doc__)
    assert inspect.signature(staged) == inspect.signature(shrink)


def test_copies():
    staged = autocf.function(shrink, jit_compile=False)
    staged(tf.constant(1.0))
    assert_same(shrink(tf.constant(9.0)), copy.copy(staged)(tf.constant(9.0)))
    fresh = pickle.loads(pickle.dumps(Doubler()))
    assert fresh.twice(tf.constant(-1)) == 0 and copy.deepcopy(fresh).twice(tf.constant(2)) == 4


class Doubler:
    @autocf.function
    def twice(self, x):
        return x * 2 if x > 0 else 0


def test_autograph_off():
    assert_refused("not-convertible", "if x < 0", autocf.function(shrink, autograph=False), tf.constant(1.0))


def test_concrete_function():
    concrete = autocf.function(shrink).get_concrete_function(tf.TensorSpec([]), by=3.0)
    assert concrete.structured_outputs.dtype == tf.float32 and "shrink" in concrete.name.decode()
    for x in map(tf.constant, POINTS):
        assert_same([shrink(x, 3.0)] * 2, [concrete(x), concrete(x=x, by=3.0)])


def test_a_signature_converts_and_checks():
    staged = autocf.function(lambda x: shrink(x), SCALAR)
    assert_same([shrink(tf.constant(9.0))] * 2, [staged(9), staged(np.float32(9))])
    with pytest.raises(TypeError):
        staged(tf.ones(2))


@pytest.mark.filterwarnings("ignore:autocf has traced")
@pytest.mark.parametrize("reduce_retracing", [False, True])
def test_it_traces_for_each_kind_of_argument(reduce_retracing):
    first, second = tf.Variable(1.0), tf.Variable(1.0)
    kinds = [[1, 1], [1.0], [True], [None], [first, first], [second], [{"a": 1}, {"a": 1}], [Doubler(), Doubler()]]
    kinds += [[tf.ones(1), tf.zeros(1)], [tf.ones(2), *[tf.ones(3)] * reduce_retracing], [[tf.ones(1)], [tf.ones(1)]]]
    staged = autocf.function(lambda x: 0 if x is None else 1, reduce_retracing=reduce_retracing)
    for count, alike in enumerate(kinds, start=1):
        assert [int(staged(each)) for each in alike] == [each is not None for each in alike]
        assert staged.experimental_get_tracing_count() == count


def test_a_write_to_python_state_is_made_on_each_call():
    seen = []

    @autocf.function
    def noting(x):
        seen.append(x.shape)
        return shrink(tf.reduce_sum(x))

    for x in (tf.ones(1), tf.ones(1), tf.ones(2)):
        noting(x)
    assert seen == [[1], [1], [2]]


def test_methods_and_variables_made_on_the_first_call():
    def run(stage):
        class Counter(tf.Module):
            total = None

            @stage
            def add(self, x):
                if self.total is None:
                    self.total = tf.Variable(x)
                if x > 0:
                    self.total.assign_add(x)
                return self.total + 0

            @staticmethod
            @stage
            def static(x):
                return shrink(x)

            @classmethod
            @stage
            def of_class(cls, x):
                return cls.static(x)

        one, other = Counter(), Counter()
        found = [(one.add(x), other.add(-x), one.static(x), Counter.of_class(x)) for x in map(tf.constant, POINTS)]
        return found, len(one.variables)

    assert_same(run(lambda method: method), run(autocf.function))


def test_a_variable_made_on_every_call_is_new_each_time():
    staged = autocf.function(lambda: tf.Variable(1.0).assign_add(1.0))
    assert [float(staged()) for _ in range(2)] == [2, 2]
    with pytest.raises(ValueError, match="singleton"):
        staged.get_concrete_function()


@pytest.mark.parametrize(
    ("outer", "inner"),
    [(tf.function, autocf.function), (tf.function, autocf.convert), (autocf.function, autocf.function)],
)
def test_nested_inside(outer, inner):
    staged = inner(shrink)

    def twice(x):
        if x > 5:
            x = staged(x) - 3
        return staged(x)

    assert_same([twice(x) for x in map(tf.constant, POINTS)], list(map(outer(twice), map(tf.constant, POINTS))))


@pytest.mark.parametrize("inner", [autocf.function, autocf.convert])
def test_autograph_leaves_us_alone(inner):
    generated = []

    @inner
    def noting(x):
        generated.extend(each.function for each in inspect.stack(0) if "__autograph_generated" in each.filename)
        return shrink(x)

    def outer(x):
        return noting(x)

    tf.function(outer)(tf.constant(1.0))
    assert generated == ["tf__outer"]


def test_a_tf_function_inside():
    @tf.function
    def inner(x, steps):
        for _ in tf.range(steps):
            x += 1
        return x

    def outer(x):
        steps = 0
        while x < 3:
            steps += 1
            x = inner(x, steps)
        return x

    assert_agrees(outer, *POINTS)


def test_run_functions_eagerly():
    staged = autocf.function(lambda x: shrink(x).numpy() + 1)
    tf.config.run_functions_eagerly(True)
    try:
        assert staged(tf.constant(-2.0)) == -7 and staged.experimental_get_tracing_count() == 0
    finally:
        tf.config.run_functions_eagerly(False)


@pytest.mark.parametrize("jit_compile", [None, True])
def test_outer_tapes(jit_compile):
    def slopes(function, x):
        with tf.GradientTape() as outer:
            outer.watch(x)
            with tf.GradientTape() as inner:
                inner.watch(x)
                y = function(x) * x
            first = inner.gradient(y, x)
        return y, first, outer.gradient(first, x)

    staged = autocf.function(shrink, jit_compile=jit_compile)
    for x in map(tf.constant, POINTS):
        assert_same(slopes(shrink, x), slopes(staged, x), 1e-4)


def test_forward_mode():
    def tangent(x, function=shrink):
        with tf.autodiff.ForwardAccumulator(x, tf.constant(1.0)) as accumulator:
            y = function(x) * x
        return accumulator.jvp(y)

    staged = autocf.function(shrink)
    for x in map(tf.constant, POINTS):
        assert_same(tangent(x), tangent(x, staged), 1e-4)
    assert_agrees(tangent, *POINTS, tolerance=1e-4)


def test_jacobian():
    def rows(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = x * x if x[0] > 0 else tf.sin(x)
        return tape.jacobian(y, x)

    assert_agrees(rows, [1.0, 2.0], [-1.0, 2.0])


def test_custom_gradient():
    @tf.custom_gradient
    def clipped(x):
        def gradient(upstream):
            if abs(upstream) > 1:
                return tf.sign(upstream)
            return upstream

        return x if x > 0 else 2 * x, gradient

    def slope(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = clipped(x) ** 2
        return y, tape.gradient(y, x)

    assert_agrees(slope, *POINTS, 0.1)
    staged = autocf.function(lambda x: clipped(x) ** 2)
    for x in map(tf.constant, (*POINTS, 0.1)):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = staged(x)
        assert_same(slope(x), (y, tape.gradient(y, x)))


def test_recompute_grad():
    def slope(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.recompute_grad(lambda x: x * x if x > 0 else 3 * x)(x)
        return tape.gradient(y, x)

    assert_agrees(slope, *POINTS)


class Masked(tf.experimental.ExtensionType):
    values: tf.Tensor
    mask: tf.Tensor

    def halved(self):
        return Masked(self.values / 2, self.mask) if tf.reduce_any(self.mask) else Masked(self.values * 0, self.mask)


@pytest.mark.parametrize(
    ("make", "halve"),
    [
        (lambda x: tf.RaggedTensor.from_row_lengths(x, [1, 1]), lambda r: r / 2),
        (lambda x: tf.SparseTensor([[0], [3]], x, [5]), lambda s: s / 2),
        (lambda x: tf.IndexedSlices(x, tf.constant([0, 3])), lambda s: tf.IndexedSlices(s.values / 2, s.indices)),
        (lambda x: Masked(x, x > 5), lambda m: m.halved()),
    ],
    ids=["ragged", "sparse", "slices", "extension"],
)
def test_composite_tensors(make, halve):
    def small(composite):
        if composite.values[0] < 0:
            return composite
        while tf.reduce_max(composite.values) > 1:
            composite = halve(composite)
        return composite

    assert_agrees(small, *((make(tf.constant([x, 2.0])),) for x in POINTS))


@pytest.mark.parametrize("error", [StopIteration, tf.errors.OutOfRangeError])
def test_an_exhausted_iterator(error):
    def total(iterator):
        found = tf.constant(0, tf.int64)
        while True:
            try:
                found += next(iterator)
            except error:
                return found

    staged = autocf.function(total)
    assert [staged(iter(tf.data.Dataset.range(n))).numpy() for n in (4, 0, 5)] == [6, 0, 10]
    for take in (lambda iterator: next(iterator), lambda iterator: iterator.get_next()):
        with pytest.raises(error):
            autocf.function(take)(iter(tf.data.Dataset.range(0)))


@pytest.mark.parametrize("opt_out", [autocf.do_not_convert, tf.autograph.experimental.do_not_convert])
def test_do_not_convert(opt_out):
    @opt_out
    def as_written(x):
        if x > 0:
            return x
        return shrink(x)

    name = "not-convertible" if opt_out is autocf.do_not_convert else "unconverted-branch"
    assert_refused(name, "if x > 0", autocf.function(lambda x: as_written(x)), tf.constant(1.0))
    assert_refused(name, "if x < 0", autocf.function(opt_out(lambda x: shrink(x))), tf.constant(1.0))
    negate = opt_out(lambda x: -x)
    assert_agrees(lambda x: negate(x) if x > 0 else x, *POINTS)


def test_set_loop_options_cuts_a_loop_short():
    def count(n):
        rows, total = tf.zeros([0]), 0
        with tf.name_scope("counting"):
            for _ in tf.range(n):
                tf.autograph.experimental.set_loop_options(
                    maximum_iterations=3, parallel_iterations=1, shape_invariants=[(rows, tf.TensorShape([None]))]
                )
                rows, total = tf.concat([rows, [1.0]], 0), total + 1
        return rows, total

    staged = autocf.function(count)
    assert [staged(tf.constant(n))[1].numpy() for n in (0, 2, 9)] == [0, 2, 3]


def test_scopes_devices_and_summaries_in_staged_code(tmp_path):
    writer = tf.summary.create_file_writer(str(tmp_path))

    def log(n):
        total = 0.0
        for step in tf.range(n, dtype=tf.int64):
            with tf.name_scope("odd"), tf.device("CPU:0"), writer.as_default():
                if step % 2 == 1:
                    total += tf.cast(step, tf.float32, name="counted")
                    tf.summary.scalar("total", total, step)
        return total

    def events():
        writer.flush()
        (file,) = tmp_path.iterdir()
        found = [(e.step, v) for e in tf.compat.v1.train.summary_iterator(str(file)) for v in e.summary.value]
        return [(step, value.tag, float(tf.make_ndarray(value.tensor))) for step, value in found]

    n = tf.constant(5, tf.int64)
    log(n)
    eager = events()
    autocf.function(log)(n)
    assert len(eager) == 2 and events() == eager * 2


def test_shapes_with_unknown_sizes_stay_shapes():
    def regrouped(x):
        shape = x.shape[:1] + [2] + x.shape[1:]
        if x[0, 0] > 0:
            shape = x.shape[:1].concatenate(x.shape[1:]) + [2]
        y = tf.reshape(tf.concat([x, x], 0), shape)
        y.set_shape(shape)
        return y, shape.rank, shape.num_elements(), shape.is_compatible_with(y.shape)

    assert_agrees(regrouped, [[1.0, 2.0, 3.0]], [[-1.0, 2.0, 3.0]] * 2, input_signature=[tf.TensorSpec([None, 3])])


def test_what_autograph_was_asked_to_convert_is_left_to_it():
    def count(x, n):
        for _ in tf.range(n):
            x += 1
        return x

    theirs = tf.autograph.to_graph(count)
    assert_agrees(lambda x, n: theirs(x, n) if x > 0 else x, (1.0, 3), (-1.0, 3), (2.0, 0))


def test_a_size_from_the_run_is_given_where_a_static_shape_is_wanted():
    def declared(x, rows):
        y = tf.reshape(x, x.shape.as_list())
        y.set_shape(x.shape.as_list())
        array = tf.TensorArray(x.dtype, 1, element_shape=[x.shape[0], 2]).write(0, y)
        return tf.ensure_shape(array.read(0), [int(rows), 2]), tf.TensorShape([x.shape[0], 3]).num_elements()

    signature = [tf.TensorSpec([None, 2]), tf.TensorSpec([], tf.int32)]
    staged = assert_agrees(declared, ([[1.0, 2.0]], 1), ([[1.0, 2.0]] * 3, 3), input_signature=signature)
    for function in (declared, staged):
        with pytest.raises(tf.errors.InvalidArgumentError):
            function(tf.ones([3, 2]), tf.constant(2))


def test_a_session():
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        fed = tf.compat.v1.placeholder(tf.float32, [])
        results = [stage(shrink)(fed) for stage in (autocf.convert, autocf.function)]
        found = [session.run(results, {fed: x}) for x in POINTS]
    assert_same([[shrink(tf.constant(x))] * 2 for x in POINTS], found)
