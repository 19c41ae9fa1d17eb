"""Choices made on a tensor: statements, expressions, and what each side leaves behind."""

import collections
import dataclasses

import tensorflow as tf
from tests.programs.cases import case, f32, flag, i32


@case((f32(-3),), (f32(0.5),), (f32(4),), (f32(40),), xla=True)
def elif_chain_with_nested_if(x):
    if x < 0:
        y = -x
    elif x < 1:
        y = x * x
    else:
        y = x + 1
        if y > 10:
            y = y / 2
    return y


@case((f32(-3),), (f32(0.5),), (f32(4),), xla=True)
def nested_ternary(x):
    return -tf.ones_like(x) if x < -1 else (x * 2 if x > 1 else x)


@case((i32(0), i32(5)), (i32(3), i32(0)), (i32(2), i32(7)), (i32(0), i32(0)), xla=True)
def and_or_return_their_operands(a, b):
    return a and b, a or b, a or b or -1, not a


@case((f32([1, -2, 3]), i32(0)), (f32([1, -2, 3]), i32(1)), (f32([1, -2, 3]), i32(9)))
def short_circuit_guards_an_index(xs, i):
    positive = i < tf.size(xs) and xs[i] > 0
    missing_or_negative = i >= tf.size(xs) or xs[i] < 0
    return positive, missing_or_negative


@case((i32([4, 9]), i32(0)), (i32([4, 9]), i32(1)), (i32([4, 9]), i32(5)), (i32([4, 9]), i32(-7)))
def chained_comparison_short_circuits(xs, i):
    if 0 <= i < tf.size(xs) < xs[i] - 3:
        return xs[i]
    return i * 100


@case((i32(2), i32([5, 6])), (i32(5), i32([5, 6])), (i32(7), i32([5, 6])), xla=True)
def membership_in_tuple_and_tensor(k, table):
    if k in (1, 2, 3):
        return k * 10
    if k not in table:
        return -k
    return k


@case((f32([1, 2]),), (f32([4, 5]),), (f32([40, 5]),), xla=True)
def walrus_in_condition(xs):
    peak = tf.constant(0.0)
    if (total := tf.reduce_sum(xs)) > 5 and (peak := tf.reduce_max(xs)) < 10:
        total = total - peak
    return total, peak


@case((i32(0),), (i32(2),), (i32(50),), (i32(7),), xla=True)
def match_literals_guards_and_captures(code):
    match code:
        case 0:
            result = code - 1
        case 1 | 2:
            result = code * 10
        case big if big > 9:
            result = big // 2
        case _:
            result = -code
    return result


@case((i32(0), f32(0), flag([False])), (i32(-2), f32(0), flag([True])), (i32(0), f32(float("nan")), flag([False])), xla=True)
def truthiness_of_numbers_and_one_element_tensors(count, weight, switch):
    score = tf.constant(0)
    if count:
        score += 1
    if weight:
        score += 10
    if switch:
        score += 100
    return score


@case((f32([2]),), (f32([-2]),), (f32([1, 2]),))
def condition_with_many_elements_raises(xs):
    if xs > 0:
        return xs + 1
    return xs - 1


@case((f32(3),), (f32(-3),), xla=True)
def set_in_one_branch_read_under_same_condition(x):
    positive = x > 0
    if positive:
        bonus = x * 2
    y = x + 1
    if positive:
        y += bonus
    return y


@case((f32(3),), (f32(-3),), xla=True)
def scratch_names_never_read_or_deleted(x):
    spare = x + 1
    if x > 0:
        scratch = {"twice": x * 2, "tool": object()}
        x = scratch["twice"] + spare
        del spare
    else:
        scratch = tf.zeros([3], tf.int32)
    return x


@case((f32(3),), (f32(-3),), xla=True)
def none_in_one_branch_then_is_none(x):
    root = tf.sqrt(x) if x >= 0 else None
    if root is None:
        return x * 100
    return root


@case((i32(3), f32(2.5)), (i32(-3), f32(2.5)), xla=True)
def python_scalar_against_tensor(k, x):
    if k > 0:
        scale, shift = x, 0.5
    else:
        scale, shift = 1, 2
    return x * scale + shift


@case((f32(3),), (f32(-3),), (f32(0),))
def python_strings_chosen_then_compared(x):
    label = "zero"
    if x > 0:
        label = "up"
    elif x < 0:
        label = "down"
    return label + "!", x * 2 if label == "up" else x


Point = collections.namedtuple("Point", "x y")


@dataclasses.dataclass
class Body:
    position: Point
    extras: dict


@case((f32(3),), (f32(-3),), xla=True)
def nested_leaves_changed_in_one_branch(v):
    body = Body(Point(v, v + 1), {"mass": {"kg": v * v}, "name": "probe"})
    if v > 0:
        body.position = body.position._replace(y=v * 10)
    else:
        body.extras["mass"]["kg"] += 1
    return body.position.x, body.position.y, body.extras["mass"]["kg"]


@case((f32([1, 2, 3]),), (f32([-1, -2, 0]),), (f32([50, 2, 3]),))
def different_shapes_per_branch(xs):
    if xs[0] > 10:
        ys = tf.stack([xs, xs])
    elif xs[0] > 0:
        ys = xs[:2]
    else:
        ys = tf.concat([xs, xs], 0)
    return ys, tf.size(ys)
