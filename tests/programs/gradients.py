"""Gradients taken inside the function, through its own branches and loops."""

import tensorflow as tf
from tests.programs.cases import case, f32, i32


@case((f32(3),), (f32(0.5),), (f32(-2),), xla=True)
def gradient_through_elif_chain(x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        if x > 1:
            y = x**3
        elif x > 0:
            y = tf.sin(x)
        else:
            y = -2 * x
    return y, tape.gradient(y, x)


@case((f32(1.5),), (f32(4),), (f32(50),))
def gradient_through_while_with_break(x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x
        while y < 20:
            y = y * x
            if 5 < y and y < 6:
                break
    return y, tape.gradient(y, x)


@case((f32([[1, -2], [3, 4]]), f32(0.5)), (f32([[-1, -2]]), f32(2)))
def gradient_through_nested_loops_and_branch(grid, w):
    with tf.GradientTape() as tape:
        tape.watch(w)
        h = w
        for row in grid:
            for cell in row:
                h = tf.tanh(h * cell) if cell > 0 else h + w * cell
    return tape.gradient(h, w)


@case((f32(1.5), i32(3)), (f32(-1.5), i32(2)), (f32(2), i32(0)))
def second_order_through_loop_and_branch(x, n):
    with tf.GradientTape() as outer:
        outer.watch(x)
        with tf.GradientTape() as inner:
            inner.watch(x)
            y = x * x
            for _ in tf.range(n):
                y = y * x if x > 0 else y + tf.sin(x)
        slope = inner.gradient(y, x)
    return slope, outer.gradient(slope, x)


@case((f32(4),), (f32(0),), (f32(-4),), xla=True)
def untaken_branch_keeps_gradient_finite(x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.sqrt(x) + tf.math.log(x) if x > 0 else 2 * x
        if x != 0:
            y += 1 / x
    return tape.gradient(y, x)


@case((f32(5),), (f32(1.05),), xla=True)
def tape_opened_inside_loop(w):
    while tf.abs(w - 1) > 0.1:
        with tf.GradientTape() as tape:
            tape.watch(w)
            loss = (w - 1) ** 2 if w < 3 else 4 * w
        w = w - 0.25 * tape.gradient(loss, w)
    return w
