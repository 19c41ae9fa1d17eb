"""The other rules against their kernels: small and large, static and not, empty, and wrong."""

import itertools

import numpy as np
import pytest
import tensorflow as tf

import autocf
from autocf.backends import native
from autocf.backends.native.rules.elementwise import FUNCTIONS
from autocf.backends.native.rules.table import RULES
from tests.backends.native.comparing import assert_like_kernels, compiled
from tests.backends.xla.test_draws import DRAWS

RANDOM = np.random.default_rng(0)
NAN, INF = np.nan, np.inf
AWKWARD = np.array(
    [[1, NAN, 2], [NAN, 1, 2], [-INF, -INF, -INF], [INF, -INF, 1], [3, 3, 1], [NAN, NAN, NAN]], np.float32
)
raw = tf.raw_ops


def matrix(*shape, dtype=np.float32):
    return RANDOM.integers(-4, 5, shape).astype(dtype)


def matrices(dtype=np.float32):
    return [(matrix(*shape, dtype=dtype),) for shape in [(3, 4), (20, 37), (1, 1), (0, 3), (3, 0)]]


def along(*functions, axes=(0, 1, -1)):
    return lambda x: [function(x, axis) for function in functions for axis in axes]


def with_integers(*rows, shapes=((3, 4), (9, 7), (0, 4))):
    return [(matrix(*shape), *row) for shape in shapes for row in rows]


def vectors(*rows):
    return [[np.array(x, np.int32) for x in row] for row in rows]


def system(size, columns):
    square = RANDOM.standard_normal((size, size))
    return square @ square.T + np.eye(size)[::-1] + 2 * np.eye(size), RANDOM.standard_normal((size, columns))


def gradient(function):
    def differentiated(x, *others):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = function(x, *others)
        return tape.gradient(y, x, y)

    return differentiated


REDUCERS = tf.reduce_sum, tf.reduce_max, tf.reduce_min, tf.reduce_prod
EXTREME = 2**31 - 1
BOUNDS = [(a, b) for a in (0, 2, -1, -9, 11, EXTREME, -EXTREME - 1) for b in (1, 3, -2, 0, EXTREME, -EXTREME - 1)]
PLACES = [(0,), (2,), (-1,), (3,), (-4,), (EXTREME,)]
INDEX_PAIRS = [
    (np.array(x, np.int32),) for x in ([[0, 1], [2, 3]], [[1, 1], [1, 1]], [[0, 4], [0, 0]], [[-1, 0], [0, 0]])
]
PRODUCT_SIZES = [(2, 3, 4), (9, 21, 83), (1, 40, 70), (30, 17, 1), (9, 1, 14), (0, 3, 2), (2, 0, 3), (130, 100, 110)]

# Each key names the rules that its case is for.
CASES = {
    "Sum Max Min": (along(*REDUCERS[:3], axes=(0, 1, None, ())), matrices(np.int64)),
    "Prod": (along(tf.reduce_prod), matrices(np.int32)),
    "Mean": (
        along(tf.reduce_mean, *REDUCERS, axes=(0, 1, None)),
        [(AWKWARD,), (np.tile(AWKWARD, (1, 9)),), *matrices()[2:]],
    ),
    "All Any": (along(tf.reduce_all, lambda x, axis: tf.reduce_any(x, axis, keepdims=True)), matrices(bool)),
    "Sum of many": (lambda x: tf.reduce_sum(x), [(np.full(3_000_000, 0.1, np.float32),)]),
    "Sum of three axes": (along(tf.reduce_sum, axes=([0, 2], 1, [0, 1])), [(matrix(3, 5, 20),), (matrix(2, 2, 2),)]),
    "BroadcastGradientArgs": (
        lambda a, b: [*raw.BroadcastGradientArgs(s0=a, s1=b), *raw.BroadcastGradientArgs(s0=a, s1=b[1:])],
        vectors(*itertools.product([(1, 1), (1, 3), (2, 3), (2, 1), (0, 3), (4, 4)], repeat=2)),
    ),
    "Sum over axes that the run gives": (
        lambda x, mask: tf.reduce_sum(x, tf.where(mask)[:, 0], keepdims=True),
        with_integers(*[[mask] for mask in ([0, 0], [1, 0], [0, 1], [1, 1], [0, 0, 1])]),
    ),
    "ArgMax ArgMin": (along(tf.argmax, tf.argmin), [(AWKWARD,), *matrices()]),
    "ArgMax of integers": (along(tf.argmax, tf.argmin), matrices(np.uint8)),
    "Cumsum Cumprod": (along(tf.math.cumprod, lambda x, axis: tf.cumsum(x, axis, True, True)), matrices(np.int32)),
    "Softmax LogSoftmax": (lambda x: [tf.nn.softmax(x), tf.nn.log_softmax(x)], [*matrices(), (AWKWARD,)]),
    "Where": (lambda x: [tf.where(x > 0), tf.where(x), tf.boolean_mask(x, tf.reduce_sum(x, 1) > 0)], matrices()),
    "UnsortedSegmentSum": (
        tf.math.unsorted_segment_sum,
        [(matrix(3, 20), np.array(ids), n) for ids in ([0, 2, 0], [-1, 1, 1], [0, 1]) for n in (3, 2, -1)],
    ),
    "LowerBound UpperBound": (
        lambda a, b: [raw.LowerBound(sorted_inputs=a, values=b), raw.UpperBound(sorted_inputs=a, values=b)],
        [
            (np.sort(matrix(2, 30)), matrix(2, 9)),
            (AWKWARD, AWKWARD),
            (matrix(1, 0), matrix(1, 2)),
            (matrix(1, 2), matrix(2, 2)),
        ],
    ),
    "TopKV2": (lambda x: [tf.math.top_k(x, 1), tf.math.top_k(x, 3)], [*matrices(), (AWKWARD,), (AWKWARD[2:5],)]),
    "Shape ShapeN Size": (lambda x: [raw.Shape(input=x), raw.ShapeN(input=[x, x]), raw.Size(input=x)], matrices()),
    "Reshape": (
        tf.reshape,
        with_integers(*vectors([[2, 6]], [[-1, 1]], [[-1, -1]], [[0, -1]], [[5, -1]], [[-2, -6]], [[0, 9]])),
    ),
    "ExpandDims Squeeze": (lambda x: tf.squeeze(tf.expand_dims(x, 1), [0, 1]), [(matrix(1, 30),), (matrix(2, 3),)]),
    "Fill": (lambda sizes: tf.fill(sizes, 7), vectors([[2, 3]], [[0, 3]], [[-1, 3]], [[50, 1]])),
    "BroadcastTo": (
        tf.broadcast_to,
        with_integers(*vectors([[2, 3, 4]], [[1, 3, 5]], [[0, 3, 4]]), shapes=[(3, 1), (3, 4)]),
    ),
    "Tile": (tf.tile, with_integers(*vectors([[2, 3]], [[1, 0]], [[-1, 1]]))),
    "Range": (tf.range, [(0, 40, 3), (5, 5, 1), (9, -3, -4), (3, 0, 1), (0, 3, 0), (EXTREME - 5, EXTREME, 2)]),
    "Transpose ReverseV2": (
        lambda x: [tf.transpose(x) + 1, tf.reverse(x, [-1]), tf.transpose(x[None], [2, 0, 1])],
        matrices(),
    ),
    "Roll": (
        lambda x, n: [tf.roll(x, n, 0), tf.roll(x, [n, 1], [1, 0])],
        with_integers((0,), (2,), (-3,), (100,), (-22,)),
    ),
    "OneHot": (lambda x, n: tf.one_hot(x, n), [(*x, n) for x in matrices(np.int32)[:4] for n in (3, 1, -1)]),
    "Pad PadV2": (
        lambda x, n: [tf.pad(x, [[n, 1], [0, 2]]), tf.pad(x, [[0, 0], [n, n]], constant_values=5)],
        with_integers((2,), (-1,)),
    ),
    "ConcatV2": (
        lambda a, b: tf.concat([a + 1, b, a], 0),
        [(matrix(3, 4), matrix(*x)) for x in [(9, 4), (0, 4), (2, 3), (0, 3)]],
    ),
    "ConcatV2 across": (
        lambda a, b: tf.concat([a, b], -1),
        [(matrix(3, 4), matrix(*x)) for x in [(3, 9), (3, 0), (2, 4)]],
    ),
    "Pack": (
        lambda a, b: [raw.Pack(values=[a, b], axis=x) for x in (0, 1, -1)],
        [(matrix(2, 3), matrix(*x)) for x in [(2, 3), (3, 2)]],
    ),
    "Unpack Split": (lambda x: [tf.unstack(x, 4, 1), tf.split(x, 3)], [*matrices(), (matrix(30, 4),), (matrix(4, 4),)]),
    "StridedSlice": (
        lambda x, a, b: [x[a:b], x[:, a::2], x[b:a:-1], x[..., None, :b], x[::-2, a:]],
        with_integers(*BOUNDS),
    ),
    "StridedSlice by a step": (lambda x, a, b: x[a::b], with_integers(*(x for x in BOUNDS if abs(x[1]) < 9))),
    "StridedSlice at an index": (lambda x, i: [x[i], x[i, -1], x[None, ..., i], x[1:, i]], with_integers(*PLACES)),
    "Slice": (
        tf.slice,
        with_integers(*vectors([[1, 0], [2, -1]], [[0, 1], [0, 3]], [[2, 2], [2, 2]], [[-1, 0], [1, 1]])),
    ),
    "StridedSliceGrad": (gradient(lambda x, i: x[i, 1::2] * 2), with_integers(*PLACES, shapes=[(3, 4), (9, 7)])),
    "TensorStridedSliceUpdate": (
        lambda x, i: raw.TensorStridedSliceUpdate(
            input=-x, begin=[i, 1], end=[i + 1, 4], strides=[1, 1], value=[1.0, 2, 3], shrink_axis_mask=1
        ),
        with_integers(*PLACES[:5], shapes=[(3, 4), (9, 7), (3, 3)]),
    ),
    "GatherV2": (lambda x, i: [tf.gather(x, i), tf.gather(x, [[i], [0]], axis=1) * 2], with_integers(*PLACES)),
    "GatherNd": (lambda x, i: [tf.gather_nd(x, i), tf.gather_nd(x, i[:, :1])], with_integers(*INDEX_PAIRS)),
    "TensorScatterUpdate TensorScatterAdd TensorScatterSub TensorScatterMin TensorScatterMax ScatterNd": (
        lambda x, i: [
            *(
                getattr(tf, f"tensor_scatter_nd_{name}")(x, i, [1.0, -2.0])
                for name in ("update", "add", "sub", "min", "max")
            ),
            tf.tensor_scatter_nd_add(x + 1, i[:, :1], x[:2]),
            tf.scatter_nd(i, [1.0, 2.0], tf.shape(x)),
        ],
        with_integers(*INDEX_PAIRS),
    ),
    "MatMul": (
        lambda a, b: [
            tf.matmul(tf.transpose(a) if x else a, tf.transpose(b) if y else b, x, y)
            for x, y in itertools.product([False, True], repeat=2)
        ],
        [*((matrix(m, k), matrix(k, n)) for m, k, n in PRODUCT_SIZES), (matrix(2, 3), matrix(4, 2))],
    ),
    "MatMul by a vector": (
        lambda a, v: [tf.linalg.matvec(a, v), tf.linalg.matvec(tf.transpose(a), v, transpose_a=True)],
        [(matrix(m, k, dtype=np.float64), matrix(k, dtype=np.float64)) for m, k, _ in PRODUCT_SIZES],
    ),
    "MatMul of integers": (
        tf.matmul,
        [(matrix(m, k, dtype=np.int32), matrix(k, n, dtype=np.int32)) for m, k, n in PRODUCT_SIZES[:2]],
    ),
    "BatchMatMulV2 BatchMatMulV3": (
        lambda a, b: [a @ b, raw.BatchMatMulV3(x=a, y=b[0], Tout=a.dtype)],
        [(matrix(3, 5, 6), matrix(n, 6, 9)) for n in (3, 1, 2)],
    ),
    "Assert EnsureShape CheckNumerics CheckNumericsV2": (
        lambda x: [
            tf.debugging.check_numerics(tf.ensure_shape(x, [None, 3]), "x"),
            raw.CheckNumericsV2(tensor=x, message="x"),
        ],
        [(AWKWARD,), *matrices()],
    ),
    "Identity IdentityN PreventGradient Snapshot StopGradient": (
        lambda x: [raw.PreventGradient(input=raw.Snapshot(input=tf.stop_gradient(x))), tf.identity_n([x, x])],
        matrices(),
    ),
}
STATIC_CASES = {
    "MatrixInverse MatrixSolve Cholesky": (
        lambda a, b: [tf.linalg.inv(a), tf.linalg.solve(a, b), tf.linalg.cholesky(a)],
        [system(5, 5), system(2, 2), system(1, 1), (np.ones((2, 2)), np.ones((2, 2)))],
    ),
    "MatrixTriangularSolve MatrixDeterminant": (
        lambda a, b: [
            [tf.linalg.det(a), tf.linalg.solve(a, b, adjoint=True), tf.linalg.inv(a, adjoint=True)],
            [tf.linalg.triangular_solve(a, b, *flags) for flags in itertools.product([False, True], repeat=2)],
        ],
        [(matrix(n, n, dtype=np.float64) + 0.3 * np.eye(n), matrix(n, 2, dtype=np.float64)) for n in (1, 3, 3, 6)],
    ),
    "MatrixDeterminant of singular matrices": (tf.linalg.det, [(np.ones((3, 3)),), (np.full((3, 3), NAN),)]),
    "MatrixSolve with pivots": (tf.linalg.solve, [(np.eye(3)[[1, 2, 0]] + 0.1, np.ones((3, 1))), system(6, 2)]),
    "Cholesky of no such matrix": (lambda a: tf.linalg.cholesky(a)[2], [(-np.eye(3),)]),
}


@pytest.mark.parametrize("name", CASES)
def test_sizes_that_only_the_run_knows(name):
    function, calls = CASES[name]
    assert_like_kernels(function, *calls)


def by_shapes(calls):
    groups = {}
    for call in calls:
        groups.setdefault(tuple(np.shape(x) for x in call), []).append(call)
    return list(groups.values())


def traces(function, call):
    """With static sizes, TensorFlow refuses some wrong calls while it traces."""
    try:
        tf.function(function, autograph=False).get_concrete_function(*map(tf.convert_to_tensor, call))
    except ValueError:
        return False
    return True


@pytest.mark.parametrize("name", [*(pytest.param(name, marks=pytest.mark.sampled) for name in CASES), *STATIC_CASES])
def test_static_sizes(name):
    function, calls = {**CASES, **STATIC_CASES}[name]
    groups = [group for group in by_shapes(calls) if traces(function, group[0])]
    assert groups
    for group in groups:
        is_large = max(np.size(x) for x in group[0]) > 10_000
        assert_like_kernels(function, *group, static=True, kernels=["Sum", "MatMul"] * is_large)


def test_every_rule_has_a_case():
    named = {word for name in (*CASES, *STATIC_CASES) for word in name.split()}
    elsewhere = {*FUNCTIONS, "Bitcast", "Cast", "LeakyRelu", "PartitionedCall"}
    words = "List", "Optional", "Random", "Normal"
    assert not [kind for kind in RULES.keys() - named - elsewhere if not any(word in kind for word in words)]


@pytest.mark.parametrize("name", DRAWS)
def test_a_stateless_draw_is_eagers(name):
    def drawn(seed):
        return tf.stack([DRAWS[name](seed - i) for i in tf.range(3)])

    assert_like_kernels(drawn, ([1, 2],), ([-5, EXTREME],), ([-20, 0],), static=True)


def einsums(x):
    equations = "ij,kj->ik", "ij,ik->kj", "ij,ij->", "ij,kl->lji"
    return [raw.Einsum(inputs=[x], equation="ij->j"), *(raw.Einsum(inputs=[x, x + 1], equation=y) for y in equations)]


DECOMPOSED = {
    "biases": lambda x, i: [raw.BiasAddGrad(out_backprop=x), tf.nn.l2_loss(x), tf.linalg.cross(x, x[::-1] + 1)],
    "diagonals": lambda x, i: [tf.linalg.diag(x), tf.linalg.diag(x[0], padding_value=2), tf.linalg.diag_part(x[:3])],
    "einsum": lambda x, i: einsums(x),
    "split": lambda x, i: tf.split(x, [1, -1, 2]) + tf.split(x, [2, 1], -1),
    "labels": lambda x, i: list(raw.SparseSoftmaxCrossEntropyWithLogits(features=x, labels=tf.range(6) % 2 + i)),
    "soft labels": lambda x, i: list(raw.SoftmaxCrossEntropyWithLogits(features=x, labels=tf.ones([6, 3]) / 3)),
}


@pytest.mark.parametrize("name", DECOMPOSED)
def test_operations_that_are_written_as_others(name):
    def looped(x, n):
        results = DECOMPOSED[name](tf.zeros([6, 3]), 0)
        for i in tf.range(n):
            results = DECOMPOSED[name](x, i)
        return results

    calls = (matrix(6, 3), 2), (AWKWARD, 1), (matrix(6, 3), 3)
    assert_like_kernels(looped, *calls, static=True, kernels=None)
    program = autocf.function(looped).executable(*map(tf.constant, calls[0])).program
    assert [decision.reason for decision in native.BACKEND.decisions(program)] == ["every operation compiles"]


def test_categories_are_drawn_by_their_finite_logits():
    def drawn(logits):
        counts = tf.zeros([2, 4])
        for _ in tf.range(200):
            counts += tf.reduce_sum(tf.one_hot(tf.random.categorical(logits, 100), 4), 1)
        return counts / 20_000

    run, kernels = compiled(drawn, [tf.TensorSpec([2, 4])])
    (shares,) = run(tf.constant([np.log([1, 2, 3, 4]) + 500, [-INF, 0, NAN, 0]], tf.float32))
    assert not kernels
    np.testing.assert_allclose(shares, [[0.1, 0.2, 0.3, 0.4], [0, 0.5, 0, 0.5]], atol=0.02)
