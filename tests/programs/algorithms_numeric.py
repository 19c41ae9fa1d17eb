"""Numerical and classic algorithms as a researcher first writes them: for eager mode."""

import enum
from collections import deque, namedtuple

import numpy as np
import tensorflow as tf
from tests.programs.cases import case, f32, f64, i32, randn


def dot(a, b):
    return tf.reduce_sum(a * b)


def with_eigenvalues(seed, values):
    basis, _ = np.linalg.qr(f64(randn(seed, len(values), len(values))))
    return basis @ np.diag(f64(values)) @ basis.T


Solution = namedtuple("Solution", "x iterations converged")


@case(
    (with_eigenvalues(1, [1, 2, 3, 5, 8]), f64(randn(2, 5))),
    (with_eigenvalues(3, [1, 1, 1, 4, 4]), f64(randn(4, 5))),
    (with_eigenvalues(5, [-3, 1, 2, 3, 4]), f64(randn(6, 5))),
    (with_eigenvalues(1, [1, 2, 3, 5, 8]), f64(np.zeros(5))),
    xla=True,
)
def conjugate_gradient(a, b):
    """Conjugate gradients, giving up on a direction of negative curvature."""
    x = tf.zeros_like(b)
    residual = b
    direction = previous = None
    iterations = 0
    while tf.norm(residual) > 1e-8:
        rho = dot(residual, residual)
        if direction is None:
            direction = residual
        else:
            direction = residual + rho / previous * direction
        image = tf.linalg.matvec(a, direction)
        curvature = dot(direction, image)
        if curvature <= 0:
            return Solution(x, iterations, False)
        x += rho / curvature * direction
        residual -= rho / curvature * image
        previous = rho
        iterations += 1
    return Solution(x, iterations, True)


def value_and_gradient(f, x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        value = f(x)
    return value, tape.gradient(value, x)


def two_loop_recursion(gradient, history):
    q = gradient
    alphas = []
    for s, y in reversed(history):
        alphas.append(dot(s, q) / dot(s, y))
        q -= alphas[-1] * y
    if history:
        s, y = history[-1]
        q *= dot(s, y) / dot(y, y)
    for (s, y), alpha in zip(history, reversed(alphas)):
        q += (alpha - dot(y, q) / dot(s, y)) * s
    return -q


@case(
    (f64(randn(10, 12, 3)), f64(np.sign(randn(11, 12))), i32(50)),
    (f64(4 * randn(12, 8, 3)), f64(np.sign(randn(13, 8))), i32(50)),
    (f64(randn(10, 12, 3)), f64(np.sign(randn(11, 12))), i32(2)),
)
def lbfgs(features, labels, max_iterations):
    """L-BFGS on logistic regression, with the last three curvature pairs in a deque."""

    def objective(w):
        margins = labels * tf.linalg.matvec(features, w)
        return tf.reduce_sum(tf.nn.softplus(-margins)) + 0.05 * dot(w, w)

    w = tf.zeros(3, tf.float64)
    loss, gradient = value_and_gradient(objective, w)
    history = deque(maxlen=3)
    for iteration in range(max_iterations):
        if tf.norm(gradient) < 1e-4:
            break
        step = two_loop_recursion(gradient, history)
        while objective(w + step) > loss + 1e-4 * dot(gradient, step):
            step /= 2
        loss, new_gradient = value_and_gradient(objective, w + step)
        if dot(step, new_gradient - gradient) > 1e-12:
            history.append((step, new_gradient - gradient))
        w, gradient = w + step, new_gradient
    return iteration, len(history), loss, w


FEHLBERG = [
    [],
    [1 / 4],
    [3 / 32, 9 / 32],
    [1932 / 2197, -7200 / 2197, 7296 / 2197],
    [439 / 216, -8, 3680 / 513, -845 / 4104],
    [-8 / 27, 2, -3544 / 2565, 1859 / 4104, -11 / 40],
]
FIFTH_ORDER = [16 / 135, 0, 6656 / 12825, 28561 / 56430, -9 / 50, 2 / 55]
FOURTH_ORDER = [25 / 216, 0, 1408 / 2565, 2197 / 4104, -1 / 5, 0]


@case((f64([2, 0]), f64(0.5), f64(2)), (f64([2, 0]), f64(6), f64(3)), (f64([1, 1]), f64(1), f64(0)))
def adaptive_rk45(y, mu, t_end):
    """Runge-Kutta-Fehlberg on the Van der Pol oscillator, recording each accepted step."""

    def field(state):
        position, velocity = state
        return tf.stack([velocity, mu * (1 - position**2) * velocity - position])

    t, h = 0.0, 0.5
    times, path = [t], [y]
    rejected = 0
    while t < t_end - 1e-12:
        h = min(h, t_end - t)
        slopes = []
        for row in FEHLBERG:
            slopes.append(field(y + h * sum(a * k for a, k in zip(row, slopes))))
        high = y + h * sum(b * k for b, k in zip(FIFTH_ORDER, slopes))
        low = y + h * sum(b * k for b, k in zip(FOURTH_ORDER, slopes))
        error = tf.norm(high - low) / 1e-4
        if error <= 1:
            t, y = t + h, high
            times.append(t)
            path.append(y)
        else:
            rejected += 1
        h *= min(4.0, max(0.1, 0.9 * error**-0.2))
    return len(times), rejected, times, tf.stack(path)


@case(
    (f64(randn(20, 30, 2)), i32(50)),
    (f64(randn(21, 30, 2)), i32(2)),
    (f64(np.concatenate([np.ones((3, 2)), randn(22, 27, 2)])), i32(50)),
    xla=True,
)
def k_means(points, max_iterations):
    """Lloyd's algorithm until the labels stop changing; an empty cluster keeps its centre."""
    centres = [points[k] for k in range(3)]
    labels = None
    converged = False
    for iteration in range(max_iterations):
        distances = tf.stack([tf.reduce_sum((points - c) ** 2, axis=1) for c in centres])
        new_labels = tf.argmin(distances, axis=0)
        if labels is not None and tf.reduce_all(new_labels == labels):
            converged = True
            break
        labels = new_labels
        for k in range(len(centres)):
            members = tf.cast(labels == k, points.dtype)
            count = tf.reduce_sum(members)
            if count > 0:
                centres[k] = tf.linalg.matvec(points, members, transpose_a=True) / count
    return iteration, converged, tf.stack(centres), labels


LOG_START = tf.constant(np.log([0.5, 0.3, 0.2]))
LOG_TRANSITION = tf.constant(np.log([[0.71, 0.19, 0.1], [0.13, 0.6, 0.27], [0.23, 0.11, 0.66]]))
LOG_EMISSION = tf.constant(np.log([[0.8, 0.13, 0.07], [0.1, 0.73, 0.17], [0.05, 0.14, 0.81]]))


@case((i32([0, 0, 1, 2, 2, 0]),), (i32([2]),), (i32([1, -1, -1, 2, 0, 2, 2, 1]),))
def viterbi(observations):
    """The likeliest state path of a hidden Markov model; a negative symbol is unobserved."""
    scores = LOG_START + LOG_EMISSION[:, observations[0]]
    backpointers = []
    for symbol in observations[1:]:
        candidates = scores[:, None] + LOG_TRANSITION
        backpointers.append(tf.argmax(candidates, axis=0))
        scores = tf.reduce_max(candidates, axis=0)
        if symbol >= 0:
            scores += LOG_EMISSION[:, symbol]
    path = [tf.argmax(scores)]
    for pointers in backpointers[::-1]:
        path.append(pointers[path[-1]])
    path.reverse()
    return tf.stack(path), tf.reduce_max(scores)


def intersection_over_union(a, b):
    width = min(a[2], b[2]) - max(a[0], b[0])
    height = min(a[3], b[3]) - max(a[1], b[1])
    if width <= 0 or height <= 0:
        return 0.0
    overlap = width * height
    return overlap / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - overlap)


BOXES = f32([[0, 0, 4, 4], [0.5, 0, 4.5, 4], [6, 6, 9, 9], [6, 6.5, 9, 9], [3, 3, 7, 7], [10, 0, 12, 2]])


@case(
    (BOXES, f32([0.8, 0.9, 0.7, 0.6, 0.5, 0.05]), i32(10)),
    (BOXES, f32([0.9, 0.8, 0.3, 0.6, 0.2, 0.7]), i32(2)),
    (BOXES[:2], f32([0.01, 0.02]), i32(10)),
)
def non_max_suppression(boxes, scores, max_outputs):
    """Keep boxes by falling score unless they overlap one that is already kept."""
    keep = []
    for index in tf.argsort(scores, direction="DESCENDING"):
        if scores[index] < 0.1 or len(keep) == max_outputs:
            break
        if any(intersection_over_union(boxes[index], boxes[kept]) > 0.5 for kept in keep):
            continue
        keep.append(index)
    return keep, [scores[index] for index in keep]


class Op(enum.IntEnum):
    HALT = 0
    PUSH = 1
    ADD = 2
    MUL = 3
    COPY = 4
    SWAP = 5
    JUMP_IF = 6


FACTORIAL = [(1, 1), (1, 5), (5, 0), (4, 1), (3, 0), (5, 0), (1, -1), (2, 0), (4, 0), (6, 2), (2, 0), (0, 0)]


@case((i32(FACTORIAL),), (i32([(1, 2), (1, 3), (2, 0), (1, 4), (3, 0), (1, 7)]),), (i32([(1, 1), (9, 0)]),))
def stack_machine(program):
    """A bytecode interpreter with a list for its stack and `match` for its dispatch."""
    stack = []
    pc = executed = 0
    while pc < len(program):
        opcode, argument = program[pc]
        pc += 1
        executed += 1
        match int(opcode):
            case Op.HALT:
                break
            case Op.PUSH:
                stack.append(argument)
            case Op.ADD | Op.MUL:
                right, left = stack.pop(), stack.pop()
                stack.append(left + right if opcode == Op.ADD else left * right)
            case Op.COPY:
                stack.append(stack[-1 - argument])
            case Op.SWAP:
                stack[-1], stack[-2] = stack[-2], stack[-1]
            case Op.JUMP_IF:
                if stack.pop() != 0:
                    pc = argument
            case _:
                raise ValueError("unknown opcode")
    return stack, executed
