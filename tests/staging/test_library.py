"""NumPy and the standard library on values that only the run knows, with eager's types and dtypes."""

import collections
import copy
import functools
import inspect
import itertools
import math
import statistics

import numpy as np
import pytest
import tensorflow as tf

import autocf

INPUTS = [
    (
        [3, 1, 2, 3, 0],
        [0.5, -1.5, 2.0, 4.0, 1.0],
        [[2.0, 1.0, 0.0], [1.0, 3.0, -1.0], [0.0, -1.0, 4.0]],
        2,
        "Ab c,d 12",
    ),
    ([1, 4, 1], [3.0, 0.25, -2.0], [[5.0, 1.0, 2.0], [1.0, 4.0, 0.0], [2.0, 0.0, -3.0]], 1, "x y"),
    ([2, 2], [1.0, 1.5], [[1.0, 2.0, 3.0], [0.0, 0.0, 0.0], [2.0, 0.0, 3.0]], 0, "ff"),
]
SPECS = [
    tf.TensorSpec([None], tf.int32),
    tf.TensorSpec([None], tf.float32),
    tf.TensorSpec([3, 3], tf.float64),
    tf.TensorSpec([], tf.int32),
    tf.TensorSpec([], tf.string),
]


def called(function, indices, xs, matrix, n, text):
    """Passes what the function's parameters name."""
    makers = {
        "indices": indices.numpy,
        "xs": xs.numpy,
        "matrix": matrix.numpy,
        "ints": lambda: indices.numpy().tolist(),
        "floats": lambda: xs.numpy().tolist(),
        "n": lambda: int(n),
        "text": lambda: text.numpy().decode(),
    }
    code = function.__code__
    return Result(function(*[makers[name]() for name in code.co_varnames[: code.co_argcount]]))


class Result:
    """What a direct call returns inside an object keeps its Python type."""

    def __init__(self, value):
        self.value = value


def outcome(function, values):
    try:
        return function(*(tf.constant(x, spec.dtype) for x, spec in zip(values, SPECS, strict=True))).value
    except (ValueError, IndexError, KeyError, ZeroDivisionError) as error:
        return type(error)


def assert_equal(want, got):
    if isinstance(want, (list, tuple)):
        assert type(got) is type(want) and len(got) == len(want)
        for pair in zip(want, got, strict=True):
            assert_equal(*pair)
    elif isinstance(want, (np.ndarray, np.generic, float)):
        np.testing.assert_allclose(np.asarray(got), np.asarray(want), 1e-5, 1e-6, strict=True)
    else:
        assert got == want


def assert_as_eager(function):
    eager = functools.partial(called, function)
    staged = autocf.function(eager, input_signature=SPECS, passes="-native,-xla")
    for values in INPUTS:
        with np.errstate(all="ignore"):
            assert_equal(outcome(eager, values), outcome(staged, values))


def each(*functions):
    names = [" ".join(inspect.getsource(function).split()).partition(": ")[2][:50] for function in functions]
    return pytest.mark.parametrize("function", functions, ids=names)


@pytest.mark.sampled
@each(
    lambda matrix: (np.swapaxes(matrix, 0, 1), np.moveaxis(matrix[None], 0, -1), np.rot90(matrix, 3)),
    lambda xs, matrix: (np.atleast_1d(xs[0]), np.atleast_2d(xs), np.fliplr(matrix), np.flipud(matrix)),
    lambda matrix, n: (np.take(matrix, [0, n], axis=1), matrix.take(n), matrix[np.ix_([0, n], [0, 1])]),
    lambda matrix: np.take_along_axis(matrix, matrix.argsort(1, kind="stable"), 1),
    lambda xs, indices: (np.meshgrid(xs, indices), np.meshgrid(xs, indices, indexing="ij")),
    lambda xs, matrix, n: (np.delete(xs, [0, n + 1]), np.delete(matrix, n, axis=0)),
    lambda xs, matrix, n: (np.insert(xs, n * 3, 0), np.insert(matrix, n, [7, 8, 9], axis=1)),
    lambda xs, n: (np.split(xs, [n]), np.array_split(xs, 2)),
    lambda xs, n: np.array_split(xs, n),
    lambda n: (np.eye(n + 1, k=1), np.tri(n, dtype=int), np.triu_indices(n + 1), np.tril_indices(n + 1, -1)),
    lambda ints: np.fromiter((2 * each for each in ints), np.int16),
    lambda matrix: [index for index, value in np.ndenumerate(matrix) if value > 2],
    lambda matrix: (np.apply_along_axis(np.sum, 0, matrix), np.apply_along_axis(np.sort, 0, matrix)),
    lambda xs: np.select([xs > 1, xs < 0], [xs, -xs]),
    lambda xs, indices: (np.diff(xs, prepend=0), np.diff(indices, 2), np.diff(xs > 0)),
    lambda xs, indices, matrix: (np.gradient(xs), np.gradient(indices, 2.0), np.gradient(matrix)),
    lambda xs, indices: (np.trapezoid(xs), np.trapezoid(xs, indices), np.polyval([1, 2, 3], xs)),
    lambda xs: (np.interp(xs, [0, 1, 4], [1, 2, 0]), np.interp(float(xs[0]), [0, 1, 4], [1, 2, 0])),
    lambda xs, matrix: (np.inner(xs, xs), np.vdot(xs, xs), np.cross(matrix[0], matrix[1])),
    lambda matrix: (np.einsum("ij,j->i", matrix, matrix[0]), np.tensordot(matrix, matrix, 1)),
    lambda xs: [np.correlate(a, b, mode) for a, b in ((xs, xs[:2]), (xs[:2], xs)) for mode in ("same", "valid")],
    lambda xs, indices, matrix: (np.average(xs, weights=indices), np.average(matrix, 0, [1, 2, 3])),
    lambda xs, matrix: (np.cov(xs), np.cov(matrix, rowvar=False), np.corrcoef(xs, xs * xs)),
    lambda xs: (np.digitize(xs, [0, 1, 3]), np.digitize(xs, [3, 1, 0], right=True), np.percentile(xs, [25, 75])),
    lambda xs, indices: (np.histogram(xs, 3), np.histogram(xs, [0, 1, 2, 4]), np.histogram(indices, 4)),
    lambda xs, indices: (np.lexsort((xs, indices)), np.unique(indices, True, True, True), np.unique(indices[:0])),
    lambda indices: (np.union1d(indices, [7]), np.intersect1d(indices, [1, 3]), np.setdiff1d(indices, [1])),
    lambda xs: [f(np.sqrt(xs)) for f in (np.nansum, np.nanmean, np.nanmax, np.nanmin, np.nan_to_num)],
    lambda xs: (np.fmax(np.sqrt(xs), 1), np.fmod(xs, 2), np.copysign(1, xs), np.radians(xs), np.exp2(xs)),
    lambda xs, indices: (np.maximum.accumulate(xs), np.add.reduce(indices), np.bitwise_xor.reduce(indices)),
    lambda xs, matrix: (np.subtract.outer(xs, xs), np.logical_or.reduce(matrix > 2, axis=0)),
    lambda matrix: np.linalg.cholesky(matrix),
    lambda matrix: (np.linalg.eigvalsh(matrix), np.linalg.matrix_rank(matrix), np.linalg.slogdet(matrix)[1]),
    lambda matrix, n: (np.linalg.pinv(matrix[::2]), np.linalg.matrix_power(matrix, 3 * n - 3)),
    lambda xs, n: np.array([xs[start : start + 1] for start in range(n + 1)]),
)
def test_numpy(function):
    assert_as_eager(function)


@pytest.mark.sampled
@each(
    lambda ints: [f"{v - 2:+05d}|{v * 77 - 99:#x}|{v * 999 - 2000:,}|{v:*^6}|{v * 31:X}" for v in ints],
    lambda floats: [f"{v:>8.2f}|{v:+.1e}|{v * 1e4:,.2f}|{v:08.3f}|{v:.0%}|{v:f}" for v in floats],
    lambda text: f"{text:>12}|{text:.2}|{text:-^13}|{text:5}|",
    lambda n: (bin(n - 1), oct(n * 9), int(hex(n - 200), 16)),
    lambda text: int(text, 16),
    lambda ints: ["%+05d|%#x|%-4i|% d|%%|%s" % (v - 2, v * 77 - 99, v, v, v) for v in ints],  # noqa: UP031
    lambda floats: ["%8.2f|%+.1e|%08.3f|%d|%s" % (v, v, v, v, "known") for v in floats],  # noqa: UP031
    lambda text, n: ("%12s|%.2s|%-13s|%05s" % (text, text, text, n), "%(n)03d" % {"n": n}, "%s" % n),  # noqa: UP031
    lambda ints: (max(0, *ints), min(*ints, key=lambda v: -v), max(*ints, *ints)),
    lambda ints: sorted(dict.fromkeys(ints).keys() & {1, 2}) + sorted({3, 9} - dict.fromkeys(ints).keys()),
    lambda ints: (
        sorted(dict.fromkeys(ints).keys() ^ dict.fromkeys(ints[1:]).keys()) + sorted(dict.fromkeys(ints).keys() | [7])
    ),
    lambda text: ((text + "\r\n\nq\n").splitlines(), text.center(12), text.swapcase(), text.rsplit(" ", 1)),
    lambda n: (n in {"a": 1, "b": 2}.values(), (n, 2) in {1: 2}.items()),
    lambda ints: list(itertools.permutations(ints[:3])),
    lambda ints: [a * b for a, b in itertools.permutations(ints, 2)],
    lambda ints, n: list(itertools.combinations(ints, n)),
    lambda ints: list(itertools.combinations_with_replacement(ints, 2)),
    lambda n: list(itertools.product([0, 1, 5], repeat=n)),
    lambda floats: (statistics.variance(floats), statistics.pvariance(floats), statistics.median_low(floats)),
    lambda floats, n: (math.dist(floats, floats[::-1]), math.perm(n + 1, 2)),
    lambda ints: sorted(ints, key=functools.cmp_to_key(lambda a, b: b - a)),
    lambda ints: sorted(range(len(ints)), key=ints.__getitem__),
    lambda ints: ints.index(1, 1),
    lambda ints, n: sum(each for each in (ints if n else ints[1:])) + len(ints),
    lambda xs, n: ((xs[0] > 0) is True, (n > 0) is True),
)
def test_standard_library(function):
    assert_as_eager(function)


def changes_each_row(ints):
    rows = [{"value": value} for value in ints]
    for row in rows:
        row["value"] += 1
    max(rows, key=lambda row: row["value"])["value"] = 0
    return [row["value"] for row in rows]


def merges_rows(ints, n):
    rows = [[value] for value in ints]
    rows[0], rows[-1] = rows[-1], rows[0]
    same = list(rows)
    rows[0].extend(rows.pop(n))
    return [len(row) for row in same]


def fills_a_row_in_an_inner_loop(ints, n):
    table = [[value + step for step in range(n + 1)] for value in ints]
    for number in range(1, len(table)):
        row, above = table[number], table[number - 1]
        for place in range(n + 1):
            row[place] += above[place]
    return table[-1][-1]


def changes_listed_rows(matrix, n):
    rows = matrix.tolist()
    for _ in range(n):
        rows = [row for row in rows if row[0] > 0]
        for row in rows:
            row.pop()
    return [len(row) for row in rows]


def indexes_by_what_may_be_none(ints, matrix):
    parents = {0: None} | {value % 2 + 1: 0 for value in ints}
    for child in parents:
        if parents[child] is not None:
            matrix[parents[child], child] -= 1
    return matrix


def walks_a_tree_by_delegation(ints):
    children = collections.defaultdict(list)
    for node in range(1, len(ints)):
        children[(node - 1) // 2].append(node)

    def depths(node, depth):
        yield depth
        for child in children.get(node, []):
            yield from depths(child, depth + 1)

    return list(depths(0, 0))


def fills_sets(ints, n):
    groups = [set() for _ in ints]
    for value in ints:
        groups[n % 2].add(value)
    return [len(group) for group in groups]


def deletes_every_other(ints):
    del ints[::2]
    return ints


def copies_a_dict(ints):
    table = {value: value for value in ints} | {ints[0] + 9: 0}
    other = copy.deepcopy(table)
    other[7] = 0
    return other.get(1), len(table), len(other)


def sees_a_diagonal_change(matrix):
    views = np.diag(matrix), matrix.diagonal()
    np.fill_diagonal(matrix, 9)
    return views


def flattens_views(matrix):
    parts = (
        matrix.T.ravel(),
        matrix[:, :2].reshape(-1),
        matrix[:, 0].reshape(-1, 1),
        matrix[1:].ravel(),
        matrix[np.array(1)],
    )
    matrix[np.int64(1)] = 9
    return parts


def grows_what_it_walks(ints):
    for value in ints:
        if value > 1:
            ints.append(value // 2)
    return ints


def defines_its_own_class(ints):
    class Cell:
        def __init__(self, value):
            self.value = value

    cells = [Cell(value) for value in ints]
    list(cells)[0].value = 9
    return cells[0].value


def adds_at(indices, xs):
    totals = np.zeros((5, 5))
    np.add.at(totals, (indices, indices[::-1]), xs)
    return totals


def permutes_by_a_generator(ints):
    def orders(items):
        if len(items) <= 1:
            yield items
            return
        for place in range(len(items)):
            for rest in orders(items[:place] + items[place + 1 :]):
                yield [items[place]] + rest

    return list(orders(ints[:3]))


@pytest.mark.parametrize(
    "function",
    [
        changes_each_row,
        merges_rows,
        fills_a_row_in_an_inner_loop,
        changes_listed_rows,
        indexes_by_what_may_be_none,
        walks_a_tree_by_delegation,
        fills_sets,
        deletes_every_other,
        copies_a_dict,
        sees_a_diagonal_change,
        flattens_views,
        grows_what_it_walks,
        defines_its_own_class,
        adds_at,
        permutes_by_a_generator,
    ],
)
def test_changes_in_place(function):
    assert_as_eager(function)


def doubled(depth, seen):
    if depth > 0:
        for item in doubled(depth - 1, seen):
            yield 2 * item + len(seen)
        yield depth


def changes_what_a_generator_reads(n):
    seen = []
    for item in doubled(n, seen):
        seen.append(item)
    return seen


def changes_what_it_has_yielded(n):
    def grown(depth):
        row = [depth]
        yield row
        row.append(0)
        if depth > 0:
            for inner in grown(depth - 1):
                yield inner[:]

    return [len(row) for row in grown(n)]


def copies_linked_rows(ints):
    groups = collections.defaultdict(list)
    for value in ints:
        groups[value].append(value)
    return copy.deepcopy(groups)


@pytest.mark.parametrize(
    ("function", "kind"),
    [
        (changes_what_a_generator_reads, "recursion"),
        (changes_what_it_has_yielded, "recursion|shared-object"),
        (lambda n: next(item for item in doubled(n + 2, []) if item > 1), "recursion"),
        (copies_linked_rows, "shared-object"),
        (lambda ints, n: collections.deque(ints, maxlen=n), "needs-value"),
    ],
)
def test_refused(function, kind):
    with pytest.raises(autocf.AutocfError, match=kind):
        assert_as_eager(function)


@pytest.mark.parametrize(
    "rows_of",
    [
        lambda sizes: [[1] * size for size in sizes.numpy().tolist()],
        lambda sizes: [sizes[:size] for size in sizes],
        lambda sizes: [(tf.as_string(size), size) for size in sizes],
        lambda sizes: [[size, sizes] for size in sizes],
        lambda sizes: [(size, size + 1) for size in sizes],
    ],
)
def test_a_result_that_does_not_stack_stays_a_list(rows_of):
    staged, sizes = autocf.function(rows_of, input_signature=SPECS[:1]), tf.constant([1, 2])
    assert repr(staged(sizes)) == repr(rows_of(sizes))


def test_rows_of_one_length_stack():
    staged = autocf.function(lambda sizes: [[1] * int(size) for size in sizes], input_signature=SPECS[:1])
    assert staged(tf.constant([2, 2])).numpy().tolist() == [[1, 1], [1, 1]]


@pytest.mark.parametrize("shifted", [lambda n: 1 << int(n), lambda n: [1 << each for each in range(n, n + 1)]])
def test_integers_are_returned_as_wide_as_they_need(shifted):
    staged = autocf.function(shifted)
    staged.get_concrete_function(tf.constant(3))
    for n in map(tf.constant, (3, 40)):
        np.testing.assert_array_equal(staged(n), tf.convert_to_tensor(shifted(n)), strict=True)


def test_a_graph_cannot_return_strings_beside_numbers():
    staged = autocf.function(lambda sizes: [("size", int(size)) for size in sizes])
    with pytest.raises(autocf.AutocfError, match="mixes strings and numbers"):
        staged.get_concrete_function(SPECS[0])
