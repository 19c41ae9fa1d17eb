"""Loops whose length or exit depends on a tensor."""

import tensorflow as tf
from tests.programs.cases import case, f32, f64, i32, i64


@case((i32(48), i32(18)), (i32(7), i32(0)), (i32(5), i32(13)), xla=True)
def while_with_tuple_swap(a, b):
    while b != 0:
        a, b = b, a % b
    return a


@case((i32(7), i32(2)), (i32(0), i32(1)), (i32(-5), i32(-2)))
def builtin_and_tf_range_with_tensor_step(stop, step):
    digits = tf.constant(0)
    for i in range(0, stop, step):
        digits = digits * 10 + i
    for j in tf.range(tf.abs(stop), 0, -3):
        digits += j
    return digits


@case((f32(1.5), i32(4)), (f32(1.5), i32(0)), xla=True)
def range_index_mixes_with_floats(x, n):
    total = x
    for i in range(n):
        total += x * i + 1 / (i + 1)
    return total


@case((i32([1, 2, 3]), i32([4, 5])), (i32([7]), i32([1, 2, 3])), (i32([]), i32([1])))
def enumerate_zip_and_reversed(xs, ys):
    total = tf.constant(0)
    for i, (x, y) in enumerate(zip(xs, ys), start=1):
        total += i * x * y
    for x in reversed(xs):
        total = total * 10 + x
    return total


@case((f32(1),), (f32(9),), (f32(100),), xla=True)
def python_list_loop_with_tensor_break(x):
    for factor in [2.0, 3.0, 4.0]:
        if x > 20:
            break
        x = x * factor
    return x


@case((f32(100),), (f32(0.5),), xla=True)
def while_true_with_tensor_break(x):
    halvings = 0
    while True:
        if x < 1:
            break
        x = x / 2
        halvings += 1
    return x, halvings


@case((i32([[1, -1, 2], [3, 4, 5]]),), (i32([[1, 0, 2], [3, 4, 5]]),), (i32([[1, 2, 3], [4, 99, 5]]),), xla=True)
def break_continue_and_return_in_nested_loops(grid):
    total = tf.constant(0)
    for row in grid:
        for cell in row:
            if cell < 0:
                continue
            if cell == 0:
                break
            if cell > 50:
                return -total
            total += cell
        total *= 2
    return total


@case((i32([4, 5, 6]), i32(5)), (i32([4, 5, 6]), i32(9)), (i32([]), i32(1)))
def for_else(xs, wanted):
    position = tf.constant(0)
    for x in xs:
        if x == wanted:
            break
        position += 1
    else:
        position = tf.constant(-1)
    return position


@case((i32(15),), (i32(13),), (i32(2),), xla=True)
def while_else(n):
    divisor = tf.constant(2)
    while divisor * divisor <= n:
        if n % divisor == 0:
            break
        divisor += 1
    else:
        divisor = n
    return divisor


@case((i32([1, 9, 2]),), (i32([1, 2]),), (i32([]),))
def loop_variable_read_after_loop(xs):
    x = tf.constant(-1)
    for x in xs:
        if x > 5:
            break
    return x


@case((i32(3),), (i32(1),), (i32(0),))
def first_defined_in_loop_is_unbound_after_zero_trips(n):
    for i in tf.range(n):
        square = i * i
    return square


@case((f64([0.1, 1e-12, 0.2]),), (f64([]),), rtol=1e-13)
def python_zero_accumulates_float64(xs):
    total = 0
    for x in xs:
        total += x
    return total


@case((i32(3),), (i32(0),))
def shape_grows_by_concat(n):
    row = tf.constant([1])
    for _ in tf.range(n):
        row = tf.concat([row, [0]], 0) + tf.concat([[0], row], 0)
    return row


@case((f32([-3, -1, -2]),), (f32([4]),), (f32([]),))
def best_starts_as_none(xs):
    best = None
    for x in xs:
        if best is None or x > best:
            best = x
    return tf.constant(-99.0) if best is None else best


@case((i64(3),), (i64(50),), (i64(0),))
def dataset_with_continue_and_break(n):
    total = tf.constant(0, tf.int64)
    for x in tf.data.Dataset.range(n):
        if x == 1:
            continue
        if total > 10:
            break
        total += x
    return total


@case((i32([1, 2, 9, 4, 5]),), (i32([9, 1]),), (i32([1]),))
def dataset_iterator_resumes_after_break(xs):
    items = iter(tf.data.Dataset.from_tensor_slices(xs))
    before, after = tf.constant(0), tf.constant(0)
    for x in items:
        if x > 5:
            break
        before += x
    for x in items:
        after += x
    return before, after


@case((f32([1, -2, 3]),), (f32([-1]),))
def tensor_array_written_conditionally(xs):
    kept = tf.TensorArray(tf.float32, size=0, dynamic_size=True, element_shape=[])
    count = tf.constant(0)
    for x in xs:
        if x > 0:
            kept = kept.write(count, x * 2)
            count += 1
    return kept.stack()


@case((i32([1, 2, 3, 4]), i64([1, 0, 3])), (i32([5, 6]), i64([2])), (i32([]), i64([])))
def ragged_rows(values, lengths):
    total = tf.constant(0)
    for row in tf.RaggedTensor.from_row_lengths(values, lengths):
        if tf.size(row) > 0:
            total = total * 10 + tf.reduce_max(row)
    return total
