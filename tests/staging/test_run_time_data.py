"""Recursion, dicts, sets, linked objects, strings and NumPy on values that only the run knows."""

import collections
import dataclasses
import functools
import itertools
import logging
import random
import statistics
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

import autocf
from autocf.backends import native
from autocf.staging.control import loops
from tests.support import as_eager, assert_same, attempt, traced

in_graph = functools.partial(as_eager, modes=("convert",))


def ackermann(m, n):
    if m == 0:
        return n + 1
    return ackermann(m - 1, 1) if n == 0 else ackermann(m - 1, ackermann(m, n - 1))


@as_eager((2, 2), (0, 3))
def test_nested_recursion(m, n):
    return ackermann(int(m), int(n))


def steps_if_even(n):
    return 0 if n == 0 else 1 + steps_if_odd(n - 1)


def steps_if_odd(n):
    return 100 if n == 0 else 2 * steps_if_even(n - 1)


@in_graph(5, 4, 0)
def test_mutual_recursion(n):
    return steps_if_even(n)


def power(x, n):
    if n == 0:
        return tf.ones_like(x)
    half = power(x, n // 2)
    return half * half * x if n % 2 else half * half


@as_eager((1.5, 5), (2.0, 0))
def test_a_gradient_flows_through_recursion(x, n):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = power(x, n) * x
    return y, tape.gradient(y, x)


@in_graph(4, 1)
def test_a_handler_catches_what_an_inner_call_raises(n):
    log = []

    def descend(depth):
        log.append(depth)
        if depth == 0:
            raise KeyError(depth)
        try:
            return descend(depth - 1) + 1
        except KeyError:
            if depth < 2:
                raise
            return 0

    return descend(n), log


@in_graph(3, 0)
def test_backtracking_changes_one_list(n):
    path, found = [], []

    def extend():
        if len(path) == n:
            found.append(sum(path))
            return
        for bit in range(2):
            path.append(bit)
            extend()
            path.pop()

    extend()
    return found


def test_runaway_recursion_raises_as_in_python():
    with pytest.raises(RecursionError):
        autocf.function(steps_if_even)(tf.constant(-1))


@as_eager([3, 1, 3, 2, 1, 3], [7])
def test_a_counter_ranks_its_keys(xs):
    counts = collections.Counter(int(x) for x in xs)
    return [key * 10 + count for key, count in counts.most_common()], counts[9]


@in_graph([1, 2, 1, 3, 1, 2], [4])
def test_a_dict_keeps_its_order_across_deletions(xs):
    table = {0: 0}
    for position, x in enumerate(xs.numpy().tolist()):
        if x in table:
            del table[x]
        else:
            table[x] = position
    return list(table), list(table.values()), table.popitem(), len(table)


@in_graph(([1, 2], 2), ([1, 2], 3))
def test_a_missing_key_raises(xs, key):
    return {int(x): x for x in xs}[int(key)]


@in_graph(1, 5)
def test_a_key_that_was_read_on_one_path_may_be_new_on_another(key):
    table, key = {1: 10}, int(key)
    table[key] = table.get(key, 0) + 1
    return len(table), sum(table.values())


def grouped(xs):
    groups = collections.defaultdict(list)
    for x in xs.numpy().tolist():
        groups[x % 3].append(x)
    return groups, {x for x in xs.numpy().tolist() if x > 1}


def test_a_direct_call_gives_back_dicts_and_sets():
    staged = autocf.function(grouped, [tf.TensorSpec([None], tf.int32)])
    for xs in map(tf.constant, ([4, 3, 1, 6], [2])):
        assert staged(xs) == grouped(xs) and list(staged(xs)[0]) == list(grouped(xs)[0])


def shuffled_set(steps):
    members, taken = set(), [0]
    for kind, number in steps.numpy().tolist():
        if kind < 6:
            members.add(number)
        elif kind < 9:
            members.discard(number)
        elif members:
            taken.append(members.pop())
    return taken + list(members) + list(members.copy())


def test_a_set_has_the_order_that_cpython_gives_it():
    chance = random.Random(0)
    inputs = [([[chance.randrange(10), chance.randrange(-40, 90)] for _ in range(n)],) for n in (1, 9, 30, 80, 300)]
    assert_same(traced(shuffled_set, inputs), inputs, [attempt(shuffled_set, each) for each in inputs])


def test_the_order_of_a_set_of_strings_is_refused():
    staged = autocf.function(lambda text: list(set(text.numpy().split())))
    with pytest.raises(autocf.AutocfError, match="sorted"):
        staged(tf.constant("a b c"))


@in_graph(([1, 2, 3, 9], [9, 2, 17]), ([1], [5]))
def test_set_algebra(xs, ys):
    left, right = set(xs.numpy().tolist()), set(ys.numpy().tolist())
    return list(left | right), len(left & right), len({1, 4} - left), left <= right


@dataclasses.dataclass(eq=False)
class Link:
    value: object
    following: object = None


def reversed_chain(xs):
    head = None
    for x in xs:
        head = Link(x, head)
    last, previous = head, None
    while head is not None:
        head.following, previous, head = previous, head, head.following
    last.value += 100
    return previous


def chain_values(xs):
    node, values = reversed_chain(xs), []
    while node:
        values.append(node.value)
        node = node.following
    return values


test_objects_link_and_change_through_aliases = as_eager([1, 2, 3], [4])(chain_values)


def test_a_direct_call_gives_back_linked_objects():
    first = autocf.function(reversed_chain)(tf.constant([1, 2]))
    assert type(first) is Link and (first.value, first.following.value, first.following.following) == (1, 102, None)


@in_graph("to tea ted", "a")
def test_a_trie_of_dicts(text):
    root, count = {}, 0
    for word in text.numpy().decode().split():
        node = root
        for letter in word:
            count += letter not in node
            node = node.setdefault(letter, {})
    return count


def countdown(n):
    while n > 0:
        yield n
        n -= 1


@in_graph(5, 2, 0)
def test_a_generator_is_stepped_by_hand(n):
    steps = countdown(n)
    first = next(steps)
    return first, next(steps, -1), [a * b for a, b in zip(steps, countdown(n), strict=False)]


def as_text(function):
    return lambda text: function(text.numpy().decode())


TEXT = [
    lambda s: (len(s), s[-1], s[1:3], s[::-1], s * 2, "é" in s, s < "b", s.find("b"), s.rfind("b"), s.count("b")),
    lambda s: ("+".join(s.split()), s.split("b"), s.strip(), s.replace("b", "xy"), s.startswith(("a", " "))),
    lambda s: ([ord(each) for each in s], chr(ord(s[0]) + 1), f"<{s}:{len(s):03d}:{len(s) / 3:.2f}>", s.rjust(5, ".")),
    lambda s: (int(s) + 1, float(s), str(int(s)), s.isdigit(), s.upper()),
    lambda s: (s.partition("b"), s.rpartition(" "), s.removeprefix("ab"), s.removesuffix("b"), f"-{s}".zfill(4)),
]


@pytest.mark.parametrize("number", range(len(TEXT)))
def test_strings(number):
    inputs = [(each,) for each in (["12", " -7 ", "1x"] if number == 3 else ["ab  cb", " bé\u2003b", "c"])]
    function = as_text(TEXT[number])
    assert_same(traced(function, inputs), inputs, [attempt(function, each) for each in inputs])


def in_place(a):
    row, copy = a[0], a.copy()
    row[1:] *= 2
    a.T[0, -1] = 7
    a[a < 0] = 0.5
    a[[0, -1]] = a[[-1, 0]]
    return row, a, copy


NUMPY = [
    in_place,
    lambda a: (a.sum(0), a.mean(), a.std(1), a.max(), np.argmin(a), np.cumsum(a), np.median(a), (a > 0).sum(), a.any()),
    lambda a: (a // 2, a % 2, a.astype(int) // 0, a.astype(np.int8) * 100, a + np.arange(a.shape[1]), a[0, 0] * 2.0),
    lambda a: (np.sort(a), np.argsort(a[0], kind="stable"), np.unique(a), np.where(a > 1, a, 0), np.nonzero(a > 1)),
    lambda a: (a @ a.T, np.dot(a[0], a[0]), np.outer(a[0], a[0]), np.linalg.norm(a), np.clip(a, 0, 2), np.diff(a)),
    lambda a: (np.vstack([a, a[0]]), np.append(a, 1), a.reshape(-1, 1), a[:, [0, 0]], a[::-1, None], np.zeros(len(a))),
    lambda a: (a[2, 0], np.array([x * 2 for x in a[0]]), np.allclose(a, a), np.array_equal(a, a[:1]), 3 in a),
    lambda a: (
        np.tile(a[0], (2, 2)),
        np.tile(a, 2),
        np.pad(a, 1),
        np.triu(a),
        np.tril(a, -1),
        np.column_stack([a, a[:, 0]]),
    ),
    lambda a: (
        np.ptp(a),
        np.average(a[0], weights=a[-1]),
        np.percentile(a, 30),
        np.take(a, [0, 2]),
        np.convolve(a[0], [1, 2]),
    ),
    lambda a: [np.convolve(a[0], [1, 2, 4, 8][:size], mode) for size in (2, 4) for mode in ("same", "valid")],
]


@pytest.mark.parametrize("number", range(len(NUMPY)))
@pytest.mark.filterwarnings("ignore:divide by zero")
def test_numpy(number):
    def function(x):
        return NUMPY[number](x.numpy())

    inputs = [([[1.0, -2.0], [3.0, 4.0], [0.0, 1.0]],), ([[2.0, 5.0, -1.0]],)]
    wanted = [attempt(function, each) for each in inputs]
    typed = [want if isinstance(want, Exception) else with_numpy_dtypes(want) for want in wanted]
    assert_same(traced(function, inputs), inputs, typed)


def with_numpy_dtypes(results):
    return tf.nest.map_structure(lambda x: tf.constant(x) if isinstance(x, np.ndarray | np.generic) else x, results)


def test_recursion_dicts_and_links_survive_a_saved_model(tmp_path):
    def function(xs):
        return power(2.0, xs[0]), len({int(x): x for x in xs}), chain_values(xs)[-1]

    module = tf.Module()
    module.run = autocf.function(function, [tf.TensorSpec([None], tf.int32)])
    tf.saved_model.save(module, str(tmp_path))
    script = f"""import sys; sys.modules["autocf"] = None
import tensorflow as tf
print([float(each) for each in tf.saved_model.load({str(tmp_path)!r}).run(tf.constant([5, 1, 5]))])"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == "[32.0, 2.0, 105.0]"


@in_graph(0, 1)
def test_a_view_at_a_run_time_index_shows_a_later_write(n):
    grid = np.zeros((2, 2))
    row = grid[int(n)]
    grid[0, 0] = 5
    return row


def test_a_lasting_dict_gets_run_time_keys_only_in_a_direct_call():
    def note(key):
        seen[int(key)] = 1

    seen, staged = {0: 0}, autocf.function(note)
    with pytest.raises(autocf.AutocfError, match="outlives-call"):
        staged.get_concrete_function(tf.constant(3))
    assert seen == {0: 0}
    staged(tf.constant(3)), staged(tf.constant(4))
    assert seen == {0: 0, 3: 1, 4: 1}


def test_an_exception_shows_a_set_and_a_dict():
    def check(n):
        if n > 0:
            raise ValueError(f"{ {int(n), 2} } and { {int(n): 1} }")
        return n

    with pytest.raises(ValueError, match=r"^{2, 5} and {5: 1}"):
        autocf.function(check)(tf.constant(5))
    assert autocf.function(check).get_concrete_function(tf.TensorSpec([], tf.int32))(0) == 0


class Halves:
    def __init__(self, xs):
        self.depth = 0 if len(xs) == 1 else 1 + Halves(xs[len(xs) // 2 :]).depth


@in_graph([1, 2, 3], [1])
def test_a_constructor_calls_itself(xs):
    return Halves(xs).depth


@in_graph(9, 2)
def test_a_slice_with_a_run_time_step_is_assigned(n):
    flags = np.ones(int(n), bool)
    flags[1 :: int(n) // 2] = False
    return flags


def upto(n):
    for i in range(n):  # noqa: UP028
        yield i


@as_eager(0, 1, 4)
def test_a_generator_that_its_consumer_starts_again_is_no_recursion(n):
    total = 0
    for i in upto(n):
        if i % 2:
            for j in upto(n):
                total += i * j
    return total


@functools.lru_cache
def stairs(n):
    return 1 if n < 2 else (stairs(n - 1) + stairs(n - 2)) % 1009


@in_graph(80, 1)
def test_a_cache_remembers_run_time_arguments(n):
    calls = []

    @functools.cache
    def half(k):
        calls.append(k)
        return k // 2

    return stairs(int(n)), half(int(n)) + half(1) + half(int(n)), len(calls)


@in_graph(3, 0)
def test_a_cache_that_a_loop_makes_starts_empty(n):
    total = 0
    for step in range(n):
        shifted = functools.cache(lambda k: k + step)  # noqa: B023
        total += shifted(int(n))
    return total


def test_a_lasting_cache_of_what_may_change_is_refused():
    prices = [1, 2]
    price = functools.cache(lambda k: prices[k])
    with pytest.raises(autocf.AutocfError, match="keep the results in a dict"):
        autocf.function(lambda k: price(int(k)))(tf.constant(1))


def test_a_lasting_cache_is_refused_once_its_constant_changes():
    rate = 2
    scaled = functools.cache(lambda k: k * rate)
    staged = autocf.function(lambda k: scaled(int(k)))
    assert staged(tf.constant(4)) == 8
    rate = 3
    with pytest.raises(autocf.AutocfError, match="part of the key"):
        staged(tf.constant(4))
    keyed = functools.cache(lambda k, by: k * by)
    assert autocf.function(lambda k: keyed(int(k), rate))(tf.constant(4)) == 12


@pytest.mark.parametrize("options", [{"maxsize": None}, {"maxsize": 8}, {"typed": True}])
@pytest.mark.parametrize("keywords", [{}, {"shift": 1}])
@pytest.mark.parametrize("later_rate", [2, 3])
def test_a_lasting_cache_that_python_filled_is_refused_if_stale(options, keywords, later_rate):
    rate = 2
    scaled = functools.lru_cache(**options)(lambda k, shift=0: k * rate + shift)
    kept = scaled(4, **keywords)
    rate = later_rate
    staged = autocf.function(lambda k: scaled(int(k), **keywords))
    if later_rate == 2:
        assert staged(tf.constant(4)) == kept
    else:
        with pytest.raises(autocf.AutocfError, match="part of the key"):
            staged(tf.constant(4))


class Span:
    def __init__(self, low, high):
        self.left = self.right = None
        if high - low > 1:
            self.left = Span(low, (low + high) // 2)
            self.right = Span((low + high) // 2, high)


@in_graph(5, 1)
def test_a_constructor_builds_two_children(n):
    span, depth = Span(0, int(n)), 0
    while span.right is not None:
        span, depth = span.right, depth + 1
    return depth


def halved(n):
    return {"value": n} if n < 2 else {"left": halved(n // 2), "right": halved(n - n // 2)}


def test_recursion_returns_nested_dicts():
    staged = autocf.function(lambda n: halved(int(n)))
    assert [staged(tf.constant(n)) for n in (5, 1)] == [halved(5), halved(1)]


@in_graph(5, 1)
def test_an_array_in_a_run_time_dict_changes_in_place(n):
    table = collections.defaultdict(lambda: np.zeros(2))
    for i in range(n):
        row = table[i % 2]
        row[i % 2] += i
        table[0] += 1
    return [row.sum() for row in table.values()]


def test_an_array_that_has_moved_into_a_dict_is_not_read_by_its_old_name():
    def function(n):
        table = {i: np.ones(2) for i in range(n)}
        table[int(n)] = row = np.zeros(2)
        table[int(n)][0] = 1
        return row[0]

    with pytest.raises(autocf.AutocfError):
        autocf.function(function)(tf.constant(1))


@in_graph([1, -1], [-1, 1], [2, 2])
def test_constant_keys_keep_the_order_of_the_run(xs):
    counts, seen = {}, set()
    for x in xs:
        if x > 0:
            counts["high"] = counts.get("high", 0) + 2
            seen = seen | {1}
        else:
            counts["low"] = 1
    return ",".join(counts), counts[max(counts, key=counts.get)], len(seen)


def test_inverting_what_may_be_a_python_bool_is_refused():
    def inverted(x, start, invert):
        flag = start
        if x > 0:
            flag = x > 1
        return invert(flag)

    with pytest.raises(autocf.AutocfError, match="not flag"):
        autocf.function(inverted)(tf.constant(0), True, lambda flag: ~flag)
    for start, invert in (True, lambda flag: not flag), (tf.constant(True), lambda flag: ~flag):
        staged = autocf.function(inverted)
        assert [bool(staged(tf.constant(x), start, invert)) for x in (0, 1)] == [False, True]


def test_nested_loops_do_not_cost_a_power_of_their_depth(caplog):
    def nested(n):
        items = []
        for a in range(n):
            for b in range(n):
                for c in range(n):
                    for d in range(n):
                        logging.warning("traced")
                        items.append(a + b + c + d)
        return len(items)

    assert tf.function(autocf.convert(nested), autograph=False)(tf.constant(2)) == 16
    assert caplog.messages.count("traced") <= 8


@pytest.mark.parametrize("needs_python", [False, True])
def test_a_costly_python_loop_goes_on_in_the_graph_if_it_can(monkeypatch, needs_python):
    def function(n):
        total = sum(int(n) * i if n > i else 0 for i in range(4))
        for row, column in [(0, 1), (1, 0), (2, -1), (3, 5)]:
            if n > row:
                total += len(f"{row / 3}") if needs_python else row * column
        return total

    monkeypatch.setattr(loops, "_MOST_WORK", 0)
    staged = traced(function, inputs := [(0,), (2,), (9,)])
    assert_same(staged, inputs, [attempt(function, values) for values in inputs])
    assert needs_python or any("While" in op.type for op in staged.get_concrete_function().graph.get_operations())


def test_native_code_calls_the_hash_index():
    def distinct(n):
        return len({i * i % 101 for i in range(n)})

    staged = autocf.function(distinct)
    assert [staged(tf.constant(n)) for n in (300, 0)] == [51, 0]
    assert native.unavailable() or "native" in str(autocf.explain(distinct, tf.constant(3)))


@in_graph([1, 2, 3], [4])
def test_backtracking_passes_its_path_and_keeps_copies(xs):
    found = []

    def extend(start, path):
        found.append(path[:])
        for i in range(start, len(xs)):
            path.append(int(xs[i]))
            extend(i + 1, path)
            path.pop()

    extend(0, [])
    return [sum(path) for path in found]


@in_graph([1, 2, 2, 5], [3, 3])
def test_counters_are_subtracted_and_compared(xs):
    whole, rest = collections.Counter(xs.numpy().tolist()), collections.Counter(xs[1:].numpy().tolist())
    padded = rest.copy()
    padded[9] = 0
    return list(whole - rest), padded == rest


@in_graph([1, 2, 2, 6], [3, 3, 3], [7])
def test_groups_permutations_and_statistics(xs):
    items = xs.numpy().tolist()
    runs = [key * len(list(group)) for key, group in itertools.groupby(items)]
    pairs = [10 * a + b for a, b in itertools.permutations(items, 2)]
    return runs, pairs, statistics.mean(items), statistics.median(items), statistics.stdev(items)


@in_graph([1.0, 2.0], [-1.0])
def test_a_result_is_one_of_several_shared_lists(xs):
    both = [x for x in xs if x > 0], [xs[0]]
    return both[0] if both[0] else both[1]


def common_length(a, b):
    a, b = a.numpy(), b.numpy()
    table = np.zeros((len(a) + 1, len(b) + 1), np.int32)
    i = 0
    while i < len(a):
        for j in range(len(b)):
            table[i + 1, j + 1] = table[i, j] + 1 if a[i] == b[j] else max(table[i, j + 1], table[i + 1, j])
        i += 1
    return table[-1, -1]


def pair_counts(a, b):
    table = [[0] * 40 for _ in range(40)]
    for x, y in zip(a, b, strict=True):
        table[x * 10][y] += 1 + table[y][x]
    return [table[10][1], table[0][3], sum(table[30])]


def shifted_rows(a, b):
    grid = np.outer(a.numpy(), b.numpy())[:9, :9].copy()
    for row in a:
        grid[row, row:] -= grid[row + 1, row:] * 2
        grid[::2, row] = 7
    return grid


@pytest.mark.parametrize("function", [common_length, pair_counts, shifted_rows])
def test_tables_of_a_known_size_are_not_unrolled(function):
    inputs = [tuple(np.random.default_rng(seed).integers(0, 4, (2, 90), np.int32)) for seed in range(3)]
    staged = traced(function, inputs, "function")
    assert_same(staged, inputs, [attempt(function, values) for values in inputs])
    assert staged.get_concrete_function().graph.as_graph_def().ByteSize() < 1_000_000


@in_graph([1.0, 2.0, 4.0, 8.0], [3.0])
def test_recursion_takes_slices_of_slices(xs):
    def halves(part):
        middle = len(part) // 2
        return part[0] if not middle else halves(part[:middle]) - 2 * halves(part[middle:])

    return halves(xs.numpy())


@in_graph([1.0, 2.0, 4.0], [3.0, -1.0])
def test_a_branch_picks_one_of_two_slices(xs):
    array = xs.numpy().copy()
    part = array[: len(array) - 1] if xs[-1] > 0 else array[1:]
    part += 1
    return array, len(part)


@in_graph(([1, 2], [1, 3]), ([1, 2, 0], [1, 2]), ([2], [1, 5]), ([1], [1]))
def test_a_cost_and_a_path_are_ordered(xs, ys):
    left, right = ((int(each[0]), each[1:].numpy().tolist()) for each in (xs, ys))
    return left < right, left >= right
