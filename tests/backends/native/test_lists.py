"""Lists and in-place updates: the answers of TensorFlow's lists, and no write that another value can see."""

import heapq

import numpy as np
import pytest
import tensorflow as tf

import autocf
from autocf.backends import native
from autocf.backends.native.liveness import Liveness, Point
from tests.backends.native.comparing import assert_equal, assert_like_kernels, compiled, outcome

raw = tf.raw_ops
ITEMS = {"numbers": (), "small": (2, 2), "large": (5, 7), "empty": (0,)}


def as_graph(function, *calls, kernels=()):
    """For raw list operations, whose reference is the executor."""
    specs = [tf.TensorSpec.from_tensor(tf.constant(x)) for x in calls[0]]
    run, called = compiled(function, specs)
    assert called <= set(kernels), called
    reference = tf.function(autocf.convert(function), specs, autograph=False)
    for call in calls:
        want, got = (outcome(each, [tf.constant(x) for x in call]) for each in (reference, run))
        if isinstance(want, list) and isinstance(got, list):
            for pair in zip(want, got, strict=True):
                assert_equal(*pair, str(call))
        else:
            assert got is want, call


@pytest.mark.parametrize("shape", ITEMS.values(), ids=ITEMS)
def test_each_version_of_a_list_keeps_its_items(shape):
    known = {"element_shape": tf.constant(shape, tf.int32), "element_dtype": tf.float32}

    def versions(count, index, size):
        item = tf.fill(shape, tf.cast(index, tf.float32) + 1)
        reserved = raw.TensorListReserve(num_elements=count, **known)
        written = raw.TensorListSetItem(input_handle=reserved, index=index, item=item)
        pushed = raw.TensorListPushBack(input_handle=written, tensor=item * 2)
        popped, last = raw.TensorListPopBack(input_handle=pushed, **known)
        grown = raw.TensorListSetItem(
            input_handle=popped, index=count + 3, item=-item, resize_if_index_out_of_bounds=True
        )
        shrunk = raw.TensorListResize(input_handle=grown, size=size)
        regrown = raw.TensorListResize(input_handle=shrunk, size=9)
        lists = (
            reserved,
            written,
            pushed,
            popped,
            grown,
            shrunk,
            regrown,
            tf.add_n([grown, grown]),
            tf.zeros_like(grown),
        )
        first = raw.TensorListGetItem(input_handle=shrunk, index=1, **known)
        return (
            last,
            first,
            raw.TensorListLength(input_handle=grown),
            [raw.TensorListStack(input_handle=x, **known) for x in lists],
        )

    as_graph(versions, (3, 1, 2), (1, 0, 40), (3, 3, 2), (3, -1, 2), (-1, 0, 2), (3, 1, 1), (3, 1, -1))


def test_items_whose_size_only_the_run_knows():
    def rows(count, width, last_width):
        kept = tf.TensorArray(tf.int32, 4, element_shape=[None], infer_shape=False)
        for i in tf.range(count):
            kept = kept.write(i, tf.range(last_width if i == 2 else width))
        return kept.stack(), kept.read(3)

    as_graph(rows, (4, 30, 30), (2, 3, 3), (3, 3, 5), (0, 3, 3), (5, 1, 1))


def test_lists_of_lists_and_optionals_carry_gradients():
    def slope(x, n):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y, kept = x, []
            for i in tf.range(n):
                for _ in tf.range(i):
                    y = tf.tanh(y * x) if tf.reduce_sum(y) > 0 else y * y
                kept.append(y)
            loss = tf.reduce_sum(tf.stack(kept) * kept[0])
        return tape.gradient(loss, x)

    for size in (3, 40):
        x = np.linspace(-1, 0.9, size)
        assert_like_kernels(slope, (x, 4), (-x, 1), (x, 3), static=True)


def test_an_update_never_shows_through_an_older_value():
    def aliased(x, n):
        older, row, history = x, x[0], []
        grown = twin = x * 1
        for i in tf.range(n):
            before = x
            x = tf.tensor_scatter_nd_add(x, [[i % 2]], x[1:2] + 1)
            if i % 3 == 0:
                older, twin = before, grown
            history.append(x[0] - older[0])
            grown = tf.concat([grown, x[:1]], 0)
            twin = tf.concat([twin, -x[:1]], 0)
        return x, older, row, tf.stack(history), grown, twin

    x = np.arange(60.0).reshape(2, 30)
    assert_like_kernels(aliased, (x, 1), (x, 5), (x, 7), static=True)


def test_what_a_kernel_keeps_is_not_overwritten():
    def stored(variable, n):
        x = tf.zeros([1000]) + tf.cast(n, tf.float32)
        for i in tf.range(n):
            x = tf.tensor_scatter_nd_add(x, [[i]], [1.0])
            if i == 1:
                variable.assign(x)
        return x

    want, got = tf.Variable(tf.zeros([1000])), tf.Variable(tf.zeros([1000]))
    run, _ = compiled(lambda n: stored(got, n), [tf.TensorSpec([], tf.int32)])
    for n in map(tf.constant, (4, 1, 3)):
        assert_equal(stored(want, n), run(n)[0])
        assert_equal(want.value(), got.value())


def sift(limit):
    marks, count = [True] * int(limit), 0
    for n in range(2, limit):
        if not marks[n]:
            continue
        count += 1
        for multiple in range(2 * n, limit, n):
            marks[multiple], marks[0] = False, marks[multiple]
            if multiple > 1000:
                break
    return count


def test_no_write_copies_a_list_that_only_a_failing_path_passes_on():
    program = autocf.function(sift).executable(tf.constant(9)).program
    liveness = Liveness(program.body, lambda a, b: True)

    def writes(region, outer):
        for position, operation in enumerate(region.operations):
            point = Point(region, position, outer)
            if operation.kind == "TensorListSetItem":
                yield liveness.is_dead_after(operation.inputs[0], point)
            for inner in operation.regions:
                yield from writes(inner, point)

    moves = list(writes(program.body, None))
    assert program.backend == "native" and len(moves) >= 3 and all(moves)


def test_a_list_that_only_tensorflow_can_work_on_keeps_the_program_off_this_back_end():
    def joined(n):
        parts = tf.TensorArray(tf.int32, n, infer_shape=False)
        for i in tf.range(n):
            parts = parts.write(i, tf.range(i))
        return parts.concat()

    staged = autocf.function(joined)
    assert staged(tf.constant(3)).numpy().tolist() == [0, 0, 1]
    assert "has no one type" in native.obstacle(staged.executable(tf.constant(3)).program.body)


@pytest.mark.parametrize("items", [lambda x: list(range(40)), lambda x: [x] * 40, lambda x: [x + i for i in range(40)]])
def test_a_long_list_is_made_at_once(items):
    def shifted(x):
        row = items(x)
        for i in tf.range(x):
            row[i + 1] += row[i]
        return row[x], row[-1]

    staged = autocf.function(shifted)
    for x in map(tf.constant, (0, 7, 39)):
        assert [int(each) for each in staged(x)] == [int(each) for each in shifted(x)]
    assert sum(1 for _ in staged.executable(x).program.body.walk() if _.kind == "TensorListSetItem") < 9


def test_reads_of_a_longer_list_that_nothing_else_uses():
    known = {"element_shape": -1, "element_dtype": tf.int32}

    def peeked(first, second, index):
        items = longer = raw.TensorListFromTensor(tensor=tf.range(1, 4), element_shape=-1)
        for place in (first, second):
            longer = raw.TensorListSetItem(
                input_handle=longer, index=place, item=place + 10, resize_if_index_out_of_bounds=True
            )
        return raw.TensorListGetItem(input_handle=longer, index=index, **known), raw.TensorListStack(
            input_handle=items, **known
        )

    as_graph(peeked, *((a, b, index) for a, b in [(3, 4), (5, 1), (1, 6), (2, 2)] for index in range(-1, 8)))


def test_a_heap_is_never_copied(monkeypatch):
    def least_sum(xs):
        heap, total = [0], 0
        for x in xs:
            heapq.heappush(heap, int(x))
            if x % 3 == 0:
                total += heapq.heappop(heap)
        return total

    answers, is_dead_after = [], Liveness.is_dead_after

    def noted(self, value, point):
        answers.append(is_dead_after(self, value, point))
        return answers[-1]

    monkeypatch.setattr(Liveness, "is_dead_after", noted)
    staged = autocf.function(least_sum)
    for xs in map(tf.constant, ([5, 3, 9, 1, 2, 6], [3, 3, 3, 3, 3, 3], [8, 7, 5, 4, 2, 0])):
        assert staged(xs) == least_sum(xs)
    assert answers and all(answers)


def test_datasets_and_iterators_go_through_their_kernels():
    def remainders(rows, limit):
        kept = [0]
        for number, text in rows.map(lambda x: (x * 2, tf.as_string(x))):
            if number > limit:
                break
            for i in tf.range(number):
                kept.append(number % (i + 1) + tf.strings.length(text))
        return tf.stack(kept)

    rows, staged = tf.data.Dataset.from_tensor_slices([3, 1, 12, 40]), autocf.function(remainders)
    for limit in map(tf.constant, (0, 30, 99)):
        assert_equal(remainders(rows, limit), staged(rows, limit))
    assert staged.executable(rows, limit).program.backend == "native"

    def collatz_steps(iterator):
        n, steps = next(iterator), 0
        while n != 1:
            n, steps = (n // 2 if n % 2 == 0 else 3 * n + 1), steps + 1
        return steps

    iterator, staged = iter(rows), autocf.function(collatz_steps)
    assert [int(staged(iterator)) for _ in range(4)] == [7, 0, 9, 8]
    assert staged.executable(iterator).program.backend == "native"
    with pytest.raises(StopIteration):
        staged(iterator)
