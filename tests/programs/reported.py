"""Everyday eager TensorFlow code of the kinds that people find hard to turn into a graph."""

import numpy as np
import tensorflow as tf
from tests.programs.cases import case, f32, f64, flag, i32, randn, text

# Lists and arrays filled in a loop


@case((f32(0.5), i32(4)), (f32(-2), i32(1)), (f32(3), i32(0)))
def series_terms_added(x, order):
    """Collect the terms of a power series in a list and add them at the end."""
    term = tf.ones_like(x)
    terms = [term]
    for k in tf.range(1, order + 1):
        term = term * x / tf.cast(k, x.dtype)
        terms.append(term)
    return tf.add_n(terms)


@case(
    (f32([[1, 2, 3], [4, 5, 6], [7, 8, 9]]), i32([2, 0, 3])),
    (f32([[1, 2, 3]]), i32([1])),
    (f32([[1, 2, 3], [4, 5, 6]]), i32([0, 0])),
)
def strip_padding(rows, lengths):
    """Cut each padded row to its own length and join the unequal pieces."""
    pieces = []
    for i in tf.range(tf.shape(rows)[0]):
        pieces.append(rows[i, : lengths[i]])
    return tf.concat(pieces, axis=0)


@case((f32([3, -1, 8]),), (f32([-4, 9, 0.5]),), xla=True)
def array_written_in_place(readings):
    """Fill a TensorArray by calling write as a statement, as one would on a list."""
    cleaned = tf.TensorArray(tf.float32, size=3)
    for i in tf.range(3):
        if readings[i] < 0:
            cleaned.write(i, 0.0)
        else:
            cleaned.write(i, tf.minimum(readings[i], 5.0))
    return cleaned.stack()


@case((f32([1, 3, 2, 5]),), (f32([4, 3, 2, 1]),), xla=True)
def running_peak_in_growing_array(xs):
    """Record the running maximum in a TensorArray that starts empty and grows."""
    peaks = tf.TensorArray(tf.float32, size=0, dynamic_size=True)
    peak = xs[0]
    for i in tf.range(4):
        if xs[i] > peak:
            peak = xs[i]
        peaks = peaks.write(i, peak)
    return peaks.stack()


# Iterating and unpacking


@case((f32([0.2, -3, 1.5]),), (f32([-0.5]),), (f32([]),))
def huber_by_comprehension(errors):
    """Compute a per-element loss with a list comprehension over a tensor."""
    return tf.stack([0.5 * e * e if abs(e) < 1 else abs(e) - 0.5 for e in errors])


@case((i32([[0, 2], [3, 9], [4, 5]]),), (i32([[1, 4]]),), (np.zeros((0, 2), np.int32),))
def widest_span(spans):
    """Find the widest span with enumerate and a nested loop target."""
    where, widest = -1, 0
    for position, (start, stop) in enumerate(spans):
        if stop - start > widest:
            where, widest = position, stop - start
    return where, widest


@case((f32([[1, 2, 3], [4, 5, 6]]),), (f32([[1], [2], [3]]),))
def make_landscape(image):
    """Unpack the run-time shape into names and turn tall images on their side."""
    height, width = tf.shape(image)
    if height > width:
        image = tf.transpose(image)
    return image, height * width


# Values whose shape, type or existence depends on the path


@case((i32(4),), (i32(1),), (i32(0),))
def binomial_row(n):
    """Build a row of binomial coefficients that gets longer on every pass."""
    row = tf.constant([1])
    for _ in tf.range(n):
        row = tf.concat([row, [0]], 0) + tf.concat([[0], row], 0)
    return row


@case((f32(40), i32(10)), (f32(40), i32(2)), (f32(40), i32(0)))
def loop_index_read_afterwards(residual, budget):
    """Read the loop index after the loop to learn at which step it stopped."""
    for step in tf.range(budget):
        residual /= 3
        if residual < 1:
            break
    return step, residual


@case((f64(3), f64(1)), (f64(0.25), f64(1)), xla=True)
def plain_zero_in_one_branch(speed, limit):
    """Use a plain 0 in one branch and a double-precision tensor in the other."""
    if speed > limit:
        penalty = (speed - limit) ** 2
    else:
        penalty = 0
    return speed - penalty


@case((f32([1, 2]), flag(True)), (f32([1, 2]), flag(False)), may_refuse=True)
def optional_extra_output(logits, with_probabilities):
    """Return a longer tuple when a tensor flag asks for more."""
    result = (tf.argmax(logits),)
    if with_probabilities:
        result += (tf.nn.softmax(logits),)
    return result


# Conditions


@case((f32([18, 17, 21, 24, 16]),), (f32([22, 23]),), (f32([]),))
def thermostat_flag_identity(temperatures):
    """Keep a Python flag across a loop and test it with `is`."""
    heating = False
    starts = 0
    for t in temperatures:
        if heating is False and t < 19:
            heating = True
            starts += 1
        elif heating is True and t > 22:
            heating = False
    return starts


@case((f32(0.3),), (f32(-1),), (f32(1),), xla=True)
def density_on_unit_interval(x):
    """Test a range with a chained comparison."""
    if 0 <= x < 1:
        return 2 * x
    return tf.zeros_like(x)


def _pooled(xs, how):
    match how:
        case "mean":
            return tf.reduce_mean(xs)
        case "positive_max":
            top = tf.reduce_max(xs)
            if top < 0:
                top = tf.zeros_like(top)
            return top
    raise ValueError(how)


@case((f32([1, 4, -2]),), (f32([-3, -1, -2]),), xla=True)
def pooling_chosen_by_match(xs):
    """Pick a pooling rule with a match statement that holds a tensor condition."""
    return _pooled(xs, "mean"), _pooled(xs, "positive_max")


@case((f32([1, 3]),), (f32([2, -2]),), (f32([-1, -1]),))
def normalise_with_assert(weights):
    """Guard a division with a plain assert statement."""
    total = tf.reduce_sum(weights)
    assert total > 0, "the weights must have a positive sum"
    return weights / total


# Leaving loops


@case((i32(91),), (i32(13),), (i32(2),), xla=True)
def smallest_factor_for_else(n):
    """Search with break and fall back in the loop's else clause."""
    factor = tf.constant(0)
    for candidate in range(2, n):
        if n % candidate == 0:
            factor += candidate
            break
    else:
        factor = n
    return factor


@case((f32([0.05, 0.5, 30]),), (f32([2000]),), (f32([]),))
def python_loop_broken_by_tensor(sizes):
    """Break out of an inner loop over Python numbers on a tensor condition."""
    cost = tf.constant(0.0)
    for size in sizes:
        for ceiling in (0.1, 1.0, 100.0):
            cost += 1
            if size <= ceiling:
                break
    return cost


@case((f32([1, 2, 3, 4, 5, 6]), f32(8)), (f32([1, 2]), f32(8)), (f32([]), f32(8)))
def return_from_dataset_loop(values, quota):
    """Return from the middle of a loop over a dataset once a quota is reached."""
    seen = tf.constant(0.0)
    for batch in tf.data.Dataset.from_tensor_slices(values).batch(2):
        seen += tf.reduce_sum(batch)
        if seen >= quota:
            return seen, True
    return seen, False


# Datasets and iterators


@case((i32([4, 7]), i32(4)), (i32([4, 7, 9]), i32(2)), (i32([4]), i32(0)))
def next_with_default(digits, width):
    """Read a fixed number of items from an iterator, padding once it runs dry."""
    stream = iter(tf.data.Dataset.from_tensor_slices(digits))
    number = tf.constant(0)
    for _ in tf.range(width):
        number = number * 10 + next(stream, 0)
    return number


@case((f32([1, 2, 3]), i32(2)), (f32([1, 2, 3]), i32(5)), (f32([1]), i32(0)), may_refuse=True)
def catch_end_of_input(values, steps):
    """Stop a loop by catching the error that an exhausted iterator raises."""
    stream = iter(tf.data.Dataset.from_tensor_slices(values))
    total = tf.constant(0.0)
    for _ in tf.range(steps):
        try:
            total += stream.get_next()
        except tf.errors.OutOfRangeError:
            break
    return total


@case((f32(1.5), f32([1, 2, 4])), (f32(-1), f32([3])))
def gradient_through_dataset_loop(slope, targets):
    """Differentiate a loss that was summed in a loop over a dataset."""
    with tf.GradientTape() as tape:
        tape.watch(slope)
        loss = tf.constant(0.0)
        for target in tf.data.Dataset.from_tensor_slices(targets):
            loss += (slope - target) ** 2
    return tape.gradient(loss, slope)


# Python objects and scopes


@case((f32(2),), (f32(-2),), xla=True)
def closure_sees_later_value(x):
    """Call functions made in a loop after the loop, when their variable has moved on."""
    stages = []
    for gain in (1.0, 2.0, 5.0):
        stages.append(lambda v: v * gain)
    for stage in stages:
        x = stage(x) if x > 0 else stage(x) + 1
    return x


class Reservoir:
    def __init__(self):
        self.kept = tf.TensorArray(tf.float32, size=0, dynamic_size=True)
        self.dropped = 0

    def offer(self, value):
        if value > 0:
            if self.kept.size() < 2:
                self.kept = self.kept.write(self.kept.size(), value)
            else:
                self.dropped += 1


@case((f32([1, -2, 3, 4, 5]),), (f32([-1, 6]),))
def object_filled_by_its_method(values):
    """Let an object's method update its own attributes from inside a loop."""
    reservoir = Reservoir()
    for value in values:
        reservoir.offer(value)
    return reservoir.kept.stack(), reservoir.dropped


@case((f32([2, -1, 5]),), (f32([-3]),), (f32([]),))
def totals_kept_in_a_dict(amounts):
    """Update the entries of a dictionary of totals inside a loop."""
    totals = {"net": tf.constant(0.0), "volume": tf.constant(0.0)}
    for amount in amounts:
        for name, change in (("net", amount), ("volume", abs(amount))):
            totals[name] += change
    return totals


class Clipper:
    def __init__(self, bound):
        self.__bound = bound

    def __shrink(self, v, norm):
        return v * self.__bound / norm

    def apply(self, v):
        norm = tf.norm(v)
        if norm > self.__bound:
            v = self.__shrink(v, norm)
        return v


@case((f32([3, 4]),), (f32([0.3, 0.4]),), xla=True)
def private_names_in_a_method(v):
    """Branch in a method that uses double-underscore attributes."""
    return Clipper(1.0).apply(v)


@case((f32(4),), (f32(-4),), xla=True)
def declared_before_assigned(x):
    """Declare a variable's type first and assign it in the branches."""
    root: tf.Tensor
    if x >= 0:
        root = tf.sqrt(x)
    else:
        root = -tf.sqrt(-x)
    return root


def _pairwise_sum(xs):
    n = tf.size(xs)
    if n == 1:
        return xs[0]
    return _pairwise_sum(xs[: n // 2]) + _pairwise_sum(xs[n // 2 :])


@case((f32([1, 2, 3, 4, 5]),), (f32([7]),), may_refuse=True)
def divide_and_conquer(xs):
    """Sum a vector of any length by recursing on its halves."""
    return _pairwise_sum(xs)


# Indexing


def _fibonacci_table(n):
    table = np.ones(int(n) + 2, np.int32)
    for i in range(2, int(n) + 2):
        table[i] = table[i - 1] + table[i - 2]
    return tf.constant(table)


@case((i32(5),), (i32(1),), (i32(0),), reference=_fibonacci_table)
def table_filled_by_item_assignment(n):
    """Fill a table entry by entry with item assignment."""
    table = tf.ones([n + 2], tf.int32)
    for i in tf.range(2, n + 2):
        table[i] = table[i - 1] + table[i - 2]
    return table


class Expert(tf.Module):
    def __init__(self, seed):
        self.kernel = tf.Variable(randn(seed, 3, 2))

    def __call__(self, x):
        return tf.tanh(x @ self.kernel)


EXPERTS = [Expert(seed) for seed in range(3)]


@case((randn(7, 1, 3), i32(0)), (randn(7, 1, 3), i32(2)), (randn(7, 1, 3), i32(-2)), xla=True)
def layer_picked_by_tensor(x, route):
    """Choose one layer from a Python list with a tensor index."""
    return EXPERTS[route](x)


UNIT_IN_METRES = {b"m": 1.0, b"km": 1000.0, b"cm": 0.01}


@case(
    (f32(2), text("km")),
    (f32(50), text("cm")),
    (f32(1), text("mile")),
    reference=lambda length, unit: length * UNIT_IN_METRES[unit.numpy()],
)
def dict_looked_up_by_tensor(length, unit):
    """Look up a constant in a Python dictionary with a string tensor as the key."""
    return length * UNIT_IN_METRES[unit]
