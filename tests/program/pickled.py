"""The functions whose programs release 0.1.0 pickled into `format_1/`, each with inputs to try."""

import tensorflow as tf


def collatz(n):
    if n < 1:
        raise ValueError("n must be positive")
    steps = 0
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps


def peaks(xs):
    found = [xs[0]]
    for x in xs:
        if x > found[-1]:
            found.append(x)
    return {"peaks": tf.stack(found), "last": found[-1]}


def primes(n):
    is_prime, count = [True] * int(n), 0
    for i in range(2, n):
        if is_prime[i]:
            count += 1
            for multiple in range(2 * i, n, i):
                is_prime[multiple] = False
    return count


def slope(x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x
        while y < 50:
            y = y * x if y > 3 else y + tf.sqrt(y)
    return tape.gradient(y, x)


def spelled(n):
    text = tf.constant("")
    for i in tf.data.Dataset.range(tf.cast(n, tf.int64)).map(lambda i: i * i):
        text += tf.as_string(i) if i % 2 == 0 else "-"
    return text


INPUTS = {
    collatz: [1, 27, 0],
    peaks: [[1.0, 3.0, 2.0, 4.0], [2.0]],
    primes: [0, 30],
    slope: [1.5, 4.0, 60.0],
    spelled: [0, 5],
}
