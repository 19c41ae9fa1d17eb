"""Programs no static graph has to mean. Refusing is right; another answer is not."""

import collections
import heapq
import io
import itertools
import random

import numpy as np
import tensorflow as tf
from tests.programs.cases import case, f32, i32


@case((i32(3),), (i32(0),), may_refuse=True)
def next_on_python_iterator_in_loop(n):
    weights = iter([5, 7, 11, 13])
    total = tf.constant(0)
    for _ in tf.range(n):
        total += next(weights)
    return total


@case((i32(3),), (i32(-3),), may_refuse=True)
def itertools_count_advanced_in_branch_and_loop(n):
    tickets = itertools.count(1)
    if n < 0:
        n = n * next(tickets)
    while n > 0:
        n -= next(tickets)
    return n, next(tickets)


@case((i32(3),), (i32(0),), may_refuse=True)
def seeded_python_random_in_loop(n):
    generator = random.Random(0)
    total = tf.constant(0.0)
    for _ in tf.range(n):
        total += generator.random()
    return total


@case((i32(3),), (i32(0),), may_refuse=True)
def numpy_array_mutated_in_place(n):
    counts = np.zeros(2, np.int32)
    for _ in tf.range(n):
        np.add(counts, 1, out=counts)
    return tf.constant(counts)


@case((f32(3),), (f32(-3),), may_refuse=True)
def set_add_in_branch(x):
    seen = {"start"}
    if x > 0:
        seen.add("positive")
    return len(seen)


@case((i32(3),), (i32(0),), may_refuse=True)
def string_buffer_written_in_loop(n):
    buffer = io.StringIO()
    for _ in tf.range(n):
        buffer.write("ab")
    return buffer.getvalue()


@case((i32(2),), (i32(0),), may_refuse=True)
def heap_popped_in_loop(n):
    heap = [1, 3, 2, 7]
    for _ in tf.range(n):
        heapq.heappop(heap)
    return heap[0]


@case((i32(3),), (i32(0),), may_refuse=True)
def dict_grows_with_loop_dependent_keys(n):
    table = {}
    for i in tf.range(n):
        table[len(table)] = i
    return len(table)


@case((f32(3),), (f32(-3),), may_refuse=True)
def numpy_item_steers_a_branch(x):
    if x.numpy().item() > 0:
        return x * 2
    return x


def fibonacci(n):
    if n < 2:
        return n
    return fibonacci(n - 1) + fibonacci(n - 2)


@case((i32(6),), (i32(1),), may_refuse=True)
def general_recursion_on_a_tensor(n):
    return fibonacci(n)


@case((f32(3.5),), (f32(-3.5),), may_refuse=True)
def branches_return_different_dtypes(x):
    if x > 0:
        y = tf.cast(x, tf.int32)
    else:
        y = x
    return y


@case((f32(3),), (f32(-3),), may_refuse=True)
def branches_return_different_structures(x):
    if x > 0:
        y = {"value": x}
    else:
        y = (x, x)
    return y


@case((f32(3),), (f32(-3),), may_refuse=True)
def one_path_falls_off_the_end(x):
    if x > 0:
        return x


@case((i32(3),), (i32(-3),), may_refuse=True)
def f_string_of_a_tensor(k):
    if k < 0:
        k = -k * 2
    return f"k={k}"


@case((f32([1, 2]), i32(1)), (f32([1, 2]), i32(5)), may_refuse=True)
def except_catches_a_kernel_error(xs, i):
    try:
        value = tf.gather(xs, i)
    except tf.errors.InvalidArgumentError:
        value = tf.constant(-1.0)
    return value


@case((f32(2),), (f32(-2),), may_refuse=True)
def broad_handler_around_a_numpy_call(x):
    try:
        return x + float(np.asarray(x))
    except Exception:
        return x * 0


@case((i32(3),), (i32(0),), may_refuse=True)
def list_of_run_time_length_handed_to_a_library(n):
    items = [n]
    for i in tf.range(n):
        items.append(i)
    return len(tf.nest.flatten({"items": items}))


@case((i32(1),), (i32(0),), (i32(5),), may_refuse=True)
def counter_as_key_of_a_builtin_method(n):
    count = 0
    for _ in tf.range(n):
        count += 1
    return {0: 10, 1: 20}.get(count, -1)


@case((i32(0),), (i32(3),), may_refuse=True)
def python_fraction_meets_an_integer_tensor(k):
    scale = 0.5 if k > 0 else 2
    return (k + 4) * scale


def countdown(n):
    while n > 0:
        yield n
        n -= 1


@case((i32(3), i32(2)), (i32(0), i32(2)), may_refuse=True)
def two_generators_in_step(a, b):
    total = tf.constant(0)
    for left, right in zip(countdown(a), countdown(b)):
        total += left * right
    return total


@case((i32(3),), (i32(0),), may_refuse=True)
def bounded_deque_grown_by_an_operator(n):
    recent = collections.deque([7], 2)
    recent += [k for k in range(n)]
    return list(recent)
