"""Runs a function of a matrix and a loop's counter, and keeps one number for each part that it gives."""

import numpy as np
import tensorflow as tf

MATRIX = (np.arange(20, dtype=np.float32).reshape(4, 5) ** 2 % 23).tolist()


def digest(part):
    """It depends on the order and the number of the elements."""
    flat = tf.cast(tf.reshape(part, [-1]), tf.float32)
    return tf.reduce_sum(flat * tf.cast(tf.range(tf.size(flat)) + 1, flat.dtype)) + tf.cast(tf.size(flat), flat.dtype)


def over_bounds(parts):
    def collected(m, first, last):
        results = []
        for i in tf.range(first, last):
            results.append(tf.stack([digest(part) for part in parts(m, i)]))
        return tf.stack(results)

    return collected
