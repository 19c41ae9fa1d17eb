"""Lists of run-time length that hold lists, and the aliases that a copy could betray."""

import bisect
import heapq

import tensorflow as tf
from tests.programs.cases import case, f32, i32

SIZES = (i32(2),), (i32(3),), (i32(5),)
VECTORS = (i32([3, 1, 2, 1]),), (i32([5, 4]),), (i32([0, 7, 7]),)


def grid(rows, columns):
    return [[0] * columns for _ in range(rows)]


@case(*SIZES, (i32(0),), (i32(-1),))
def repetition(n):
    return len([1, 2] * int(n)), sum(int(n) * [1.5]), len((0,) * int(n))


@case(*SIZES)
def repetition_by_a_tensor_multiplies(n):
    return [1, 2] * n


@case(*VECTORS, (i32([1]),))
def starred_targets(xs):
    first, *middle, last = xs
    *front, end = [x * 2 for x in xs]
    return first, len(middle), sum(middle, 0), last, sum(front, 0), end


@case(*SIZES)
def two_tables(n):
    n = int(n)
    cost, back = grid(n, n), grid(n, n)
    for i in range(1, n):
        for j in range(1, n):
            cost[i][j] = cost[i - 1][j] + cost[i][j - 1] + 1
            back[i][j] += i
    return cost[-1][-1], back[1][n - 1]


@case(*VECTORS)
def buckets(xs):
    groups = [[] for _ in range(len(xs))]
    for x in xs:
        groups[int(x) % len(xs)].append(int(x))
    return [sum(group) for group in groups]


@case(*SIZES, may_refuse=True)
def three_levels(n):
    n = int(n)
    cube = [[[0] * n for _ in range(n)] for _ in range(n)]
    for i in range(n):
        cube[i][n - 1 - i][i] = i + 1
    return [cube[i][n - 1 - i][i] + cube[i][0][0] for i in range(n)]


@case(*SIZES)
def one_row_many_times(n):
    table = [[0, 0]] * int(n)
    table[0][1] = 5
    return table[1][1]


@case(*SIZES, may_refuse=True)
def one_row_many_times_beside_another(n):
    table = [[0, 0]] * int(n)
    table[n - 1] = [1, 1]
    table[0][1] = 5
    return table[1][1]


@case(*SIZES, may_refuse=True)
def row_read_before_the_write(n):
    table = grid(int(n), 2)
    row = table[1]
    table[1][0] = 5
    return row[0]


@case(*SIZES, may_refuse=True)
def row_in_an_expression_in_progress(n):
    table = grid(int(n), 2)

    def write():
        table[1][0] = 5
        return 0

    return table[1][write()]


@case(*SIZES, may_refuse=True)
def rows_shared_by_two_lists(n):
    table = grid(int(n), 2)
    other = table[1:]
    table[1][0] = 5
    return other[0][0]


@case(*SIZES, may_refuse=True)
def rows_shared_by_a_copied_list(n):
    table = grid(int(n), 2)
    other = list(table)
    table[1][0] = 5
    return other[1][0]


@case(*SIZES, may_refuse=True)
def row_twice_in_one_list(n):
    table = grid(int(n), 2)
    table[0] = table[1]
    table[1][0] = 5
    return table[0][0]


@case(*SIZES, may_refuse=True)
def list_joined_to_itself(n):
    table = grid(int(n), 2)
    table = table + table
    table[0][0] = 5
    return table[n][0]


@case(*SIZES, may_refuse=True)
def row_appended_again_in_a_loop(n):
    table = [[0, 0]]
    for _ in range(n):
        table.append(table[-1])
    table[1][0] = 5
    return table[0][0] + table[2][0]


@case(*SIZES, may_refuse=True)
def stored_row_changed_later(n):
    table, row = grid(int(n), 2), [1, 2]
    table[n - 1] = row
    row[0] = 9
    return table[-1][0]


@case(*SIZES, may_refuse=True)
def stored_row_read_later(n):
    table, row = grid(int(n), 2), [1, 2]
    table[n - 1] = row
    table[n - 1][0] = 9
    return row[0]


@case(*SIZES, may_refuse=True)
def row_chosen_by_a_branch(n):
    table = grid(int(n), 2)
    row = table[0] if n > 2 else table[1]
    row[0] = 5
    return table[0][0]


@case(*SIZES, may_refuse=True)
def row_kept_by_a_loop(n):
    table, row = grid(int(n), 2), [7, 7]
    for i in range(n):
        row = table[i]
    table[-1][0] = 5
    return row[0]


@case(*SIZES, may_refuse=True)
def row_written_in_a_loop(n):
    table = grid(int(n), int(n))
    row = table[1]
    for j in range(n):
        row[j] = j
    return table[1][-1]


@case(*SIZES)
def list_changed_under_enumerate(n):
    items = [1] * int(n)
    for i, item in enumerate(items):
        if i + 1 < len(items):
            items[i + 1] = item * 2
    return items


@case(*SIZES)
def list_rewritten_in_place_under_enumerate(n):
    items = [1] * int(n)
    for i, item in enumerate(items):
        items[i] = item + i
    return items


@case(*VECTORS)
def heap_operations(xs):
    heap = [int(x) for x in xs]
    heapq.heapify(heap)
    return heapq.heappushpop(heap, 2), heapq.heappop(heap), heap, heapq.nlargest(2, heap)


@case(*VECTORS)
def sorted_insertion(xs):
    items = []
    for x in xs:
        bisect.insort(items, x)
    return items, bisect.bisect(items, 1), bisect.bisect_left([0, 2, 4], int(xs[0]))


@case((f32([1, 2, 3]),), (f32([1]),))
def zip_does_not_resume_a_generator_after_the_end(xs):
    made = 0

    def endless():
        nonlocal made
        while True:
            made += 1
            yield tf.cast(made, tf.float32)

    return sum(x * y for x, y in zip(xs, endless())), made
