"""State that outlives a branch or an iteration without being a plain local name."""

import collections
import types

import keras
import tensorflow as tf
from tests.programs.cases import case, f32, i32


@case((f32([1, -2, 3]),), (f32([-1]),), (f32([]),))
def attribute_key_and_index_written_directly(xs):
    zero = tf.constant(0.0)
    box, table, cells = types.SimpleNamespace(total=zero), {"low": zero}, [zero, zero]
    for x in xs:
        box.total += x
        if x < 0:
            table["low"] = x
        else:
            cells[1] += x
    return box.total, table["low"], cells


def record(stats, value):
    stats["sum"] = stats["sum"] + value


@case((f32(3),), (f32(-3),), xla=True)
def dict_written_in_helper_in_branch(x):
    stats = {"sum": 1.0}
    if x > 0:
        record(stats, 5.0)
    return stats["sum"] * x


class Tally:
    __slots__ = ("count",)

    def __init__(self):
        self.count = 0

    def bump(self):
        self.count += 1


@case((i32(3),), (i32(0),), xla=True)
def slot_written_in_method_in_loop(n):
    tally = Tally()
    for _ in tf.range(n):
        tally.bump()
    return tally.count


@case((i32(3),), (i32(0),), xla=True)
def write_through_alias_made_in_loop(n):
    outer = types.SimpleNamespace(inner=types.SimpleNamespace(value=1))
    for _ in tf.range(n):
        alias = outer.inner
        alias.value *= 2
    return outer.inner.value


@case((f32(3),), (f32(-3),), xla=True)
def write_through_alias_chosen_by_tensor(x):
    left, right = {"value": x}, {"value": x * 2}
    chosen = left if x > 0 else right
    chosen["value"] += 100
    return left["value"], right["value"]


class Gauge:
    def __init__(self):
        self._level, self.writes = tf.constant(0.0), 0

    @property
    def level(self):
        return self._level

    @level.setter
    def level(self, value):
        self._level = value
        self.writes += 1


@case((f32(3),), (f32(-3),), xla=True)
def property_setter_runs_once_per_write(x):
    gauge = Gauge()
    if x > 0:
        gauge.level += x
    return gauge.level, gauge.writes


@case((i32([1, -2, 3]),), (i32([-1]),), (i32([]),))
def nonlocal_written_by_inner_function(xs):
    hits = 0

    def hit():
        nonlocal hits
        hits += 1

    for x in xs:
        if x > 0:
            hit()
    return hits


CALLS = 0


def count_call():
    global CALLS
    CALLS += 1


@case((i32(3),), (i32(0),), xla=True)
def global_written_directly_and_in_helper(n):
    global CALLS
    CALLS = 0
    if n > 1:
        CALLS += 100
    for _ in tf.range(n):
        count_call()
    return CALLS


@case((f32([1, 2]),), (f32([]),))
def dict_with_computed_python_keys(xs):
    moments = {f"m{power}": tf.constant(0.0) for power in (1, 2, 3)}
    for x in xs:
        for power in (1, 2, 3):
            moments[f"m{power}"] += x**power
    return moments


@case((f32(3),), (f32(-3),), (f32(30),))
def list_grown_in_branches(x):
    items = [x]
    if x > 0:
        items.append(x * 2)
    if x > 10:
        items += [x * 3, x * 4]
    return len(items), items[-1], tf.stack(items)


@case((i32(5),), (i32(0),))
def list_extended_and_indexed_in_loop(n):
    terms = [tf.constant(0), tf.constant(1)]
    while len(terms) < n:
        terms.extend([terms[-1] + terms[-2], terms[-1] * 2])
    return terms


@case((i32(6),), (i32(1),), (i32(0),))
def list_as_stack_with_pop_and_truthiness(n):
    pending, visited = [n], 0
    while pending:
        size = pending.pop()
        visited += 1
        if size > 1:
            pending.append(size // 2)
            pending.append(size // 3)
    return visited


@case((f32([1, -2, 3]),), (f32([-1]),))
def list_of_tuples_built_then_walked(xs):
    found = []
    for i in tf.range(tf.size(xs)):
        if xs[i] > 0:
            found.append((i, xs[i]))
    total = tf.constant(0.0)
    for position, value in found:
        total += tf.cast(position, tf.float32) + value
    return total


@case((f32([1, 2, 3, 4]),), (f32([5]),), (f32([]),))
def deque_as_sliding_window(xs):
    window = collections.deque([tf.constant(0.0)] * 2, maxlen=2)
    for x in xs:
        window.append(x)
    return window[0] * 10 + window[1]


LEVEL = tf.Variable(1.0)


@case((i32(3),), (i32(0),), (i32(1),), xla=True)
def variable_assignments_keep_their_order(n):
    before = LEVEL.read_value()
    for i in tf.range(n):
        LEVEL.assign_add(1.0)
        if i % 2 == 0:
            LEVEL.assign(LEVEL * 2)
    return before, LEVEL.read_value()


def assign_items_with_numpy(xs, k):
    ys = xs.numpy().copy()
    for i in range(k):
        ys[i] += 10
    if k > 1:
        ys[2:] = -ys[:2]
    return tf.constant(ys)


@case(
    (f32([1, 2, 3, 4]), i32(0)),
    (f32([1, 2, 3, 4]), i32(1)),
    (f32([1, 2, 3, 4]), i32(3)),
    reference=assign_items_with_numpy,
    xla=True,
)
def tensor_item_and_slice_assignment(xs, k):
    for i in range(k):
        xs[i] += 10
    if k > 1:
        xs[2:] = -xs[:2]
    return xs


@case((f32(3), i32(0)), (f32(3), i32(2)), (f32(3), i32(-2)), (f32(3), i32(5)))
def python_lists_indexed_by_tensor(x, k):
    values = [x, x + 1, x + 2]
    functions = [tf.square, tf.negative, lambda v: v * 10]
    return functions[k](values[k])


@case((f32([1, -2, 3]),), (f32([-1]),))
def gradient_through_appended_list(xs):
    with tf.GradientTape() as tape:
        tape.watch(xs)
        terms = [tf.reduce_sum(xs)]
        for x in xs:
            if x > 0:
                terms.append(x * terms[-1])
        loss = tf.reduce_sum(tf.stack(terms))
    return tape.gradient(loss, xs)


class Audited:
    def __init__(self, audit):
        self.audit = audit

    value = property(lambda self: self._value)

    @value.setter
    def value(self, value):
        self.audit["writes"] += 1
        self._value = value


@case((f32(3),), (f32(-3),), xla=True)
def setter_writes_to_another_object(x):
    audit = {"writes": 0}
    cell = Audited(audit)
    if x > 0:
        cell.value = x
    return audit["writes"]


@case((f32(3),), (f32(-3),), xla=True)
def builtin_methods_write_in_a_branch(x):
    weights, settings = [3.0, 1.0, 2.0], {"bias": 0.0}
    if x > 0:
        weights.sort()
        settings.update(bias=0.5)
    return x * weights[0] + settings["bias"]


@case((i32(3),), (i32(0),), xla=True)
def iterator_born_and_spent_inside_a_loop(n):
    total = tf.constant(0)
    for i in tf.range(n):
        steps = iter([1, 10])
        total += next(steps) * i + next(steps)
    return total


UNBUILT = keras.layers.Dense(2, kernel_initializer=keras.initializers.Constant(0.75))


@case((f32([[1, 2]]), i32(3)), (f32([[1, 2]]), i32(0)))
def layer_built_by_its_first_call_in_a_loop(x, n):
    for _ in tf.range(n):
        x = UNBUILT(x)
    return x
