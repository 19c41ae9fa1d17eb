"""For each pass, a program in two forms: `fires` gives the one that the pass should change."""

import tensorflow as tf

TWINS = {}
ROWS = [[1.0, -2.0], [0.5, 3.0], [-1.0, 0.25]]
OTHER_ROWS = [[0.0, 1.0], [2.0, -1.0], [1.0, 1.0]]


def twin(name, *inputs, jit_compile=False):
    def register(program):
        TWINS[name] = program, inputs, {"jit_compile": jit_compile}
        return program

    return register


@twin("known-shapes", [1, 2], [3, 0])
def _(fires, x):
    return tf.raw_ops.Shape(input=x if fires else x[x > 0])


@twin("constants", 1, 0)
def _(fires, x):
    if x > 0:
        x += tf.raw_ops.FloorDiv(x=6, y=3 if fires else 0)
    return x


@twin("identities", 2.0, -0.0)
def _(fires, x):
    return tf.raw_ops.Mul(x=x, y=1.0) if fires else tf.raw_ops.AddV2(x=x, y=0.0)


@twin("constant-predicates", 1.0, -1.0)
def _(fires, x):
    return tf.cond(tf.exp(1.0 if fires else x) > 2, lambda: x + 1, lambda: x - 1)


@twin("agreeing-outputs", 1, -1)
def _(fires, x):
    return tf.cond(x > 0, lambda: (x, x + 1), lambda: (x if fires else -x, x - 1))


@twin("merged-branches", 1, -1)
def _(fires, x):
    positive = x > 0
    y = tf.cond(positive, lambda: x + 1, lambda: x - 2)
    return tf.cond(~positive if fires else y > 0, lambda: y * 3, lambda: y * 5)


@twin("unchanged-state", 0, 3)
def _(fires, n):
    def body(i, flag):
        return i + 1, tf.constant(fires)

    return tf.while_loop(lambda i, flag: i < n, body, (n - 2, tf.constant(True)))


@twin("overwritten-state", -1, 0, 1, 3)
def _(fires, n):
    last, total = tf.constant(5), tf.constant(0)
    for i in tf.range(n):
        total += i if fires else last
        last = tf.constant(2)
    return last, total


@twin("equal-counters", 0, 3)
def _(fires, n):
    count = total = tf.constant(0)
    for i in tf.range(n):
        count += 1 if fires else 2
        total += i * count
    return count, total


@twin("final-index", 0, 2, 9)
def _(fires, n):
    def goes_on(i, total):
        return (i < n) if fires else (i < n) & (total < 5)

    return tf.while_loop(goes_on, lambda i, total: (i + 1, total + i), (0, 0))


@twin("invariants", (3, 2), (0, 0))
def _(fires, n, d):
    while n > 0:
        n -= d * d if fires else 6 // d
    return n


@twin("indices-in-range", ROWS, OTHER_ROWS)
def _(fires, rows):
    total = tf.constant(0.0)
    for i in tf.range(3 if fires else 4):
        total = total / 2 + tf.reduce_sum(rows[i])
        if total > 2.2:
            break
    return total


def _gradient(function, x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
    return tape.gradient(y, x)


@twin("recorded-counters", ROWS, OTHER_ROWS)
def _(fires, rows):
    def forward(rows):
        total, place = tf.constant(1.0), tf.constant(0)
        for i in tf.range(3):
            total *= tf.reduce_sum(tf.gather(rows, i if fires else place))
            place = (place * 2 + 2) % 3
        return total

    return tf.convert_to_tensor(_gradient(forward, rows))


@twin("unwritten-rows", 2.0, -1.0)
def _(fires, x):
    array, total = tf.TensorArray(tf.float32, 3, clear_after_read=False).unstack([x, x + 1, x + 2]), 0.0
    for i in tf.range(3):
        place = i if fires else i // 2
        total += array.read(place)
        array = array.write(place, total)
    return array.stack()


@twin("common-subexpressions", 1.0, 2.0)
def _(fires, x):
    make = tf.exp if fires else lambda x: tf.raw_ops.RandomUniform(shape=[9], dtype=tf.float32)
    return tf.reduce_all(make(x) == make(x))


@twin("element-types", 1, 3)
def _(fires, n):
    items = tf.raw_ops.TensorListReserve(element_shape=-1, num_elements=1, element_dtype=tf.int32)
    items = tf.raw_ops.TensorListSetItem(input_handle=items, index=0, item=tf.fill([2 if fires else n], n))
    return tf.raw_ops.TensorListGetItem(input_handle=items, index=0, element_shape=-1, element_dtype=tf.int32)


@twin("dead-code", 1.0, -1.0)
def _(fires, x):
    if fires:
        unread = -x
        return tf.cond(tf.exp(1.0) > 2, lambda: x, lambda: unread)
    tf.debugging.check_numerics(tf.sqrt(x), "sqrt")
    return x


@twin("batching", (ROWS, ROWS[:2]), (OTHER_ROWS, ROWS[1:]))
def _(fires, rows, w):
    h = tf.zeros([1, 2])
    for row in rows:
        h = tf.tanh(row[None] @ w + h if fires else (row[None] + h) @ w)
    return h


@twin("selects", 27, 1, jit_compile=True)
def _(fires, n):
    while n > 1:
        if n % 2 == 0:
            n //= 2
        elif fires:
            n = 3 * n + 1
        else:
            while n % 4:
                n -= 1
    return n


@twin("in-place", 1, 2)
def _(fires, n):
    items = tf.raw_ops.TensorListFromTensor(tensor=tf.range(3), element_shape=-1)
    written = [tf.raw_ops.TensorListSetItem(input_handle=items, index=n, item=x) for x in (n, n if fires else -n)]
    return [tf.raw_ops.TensorListStack(input_handle=x, element_shape=-1, element_dtype=tf.int32) for x in written]


@twin("switches", *range(-1, 5))
def _(fires, n):
    if n == 0:
        n += 5
    elif n == 3:
        n *= 2
    elif (n if fires else n * n) == 1:
        n -= 7
    else:
        n = -n
    return n
