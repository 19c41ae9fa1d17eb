"""Control flow reached through calls: helpers, closures, classes, generators and builtins."""

import functools

import tensorflow as tf
from tests.programs.cases import case, f32, i32


def clamp(x, low=0.0, /, *extra, high=1.0, **named):
    if x < low:
        return low + sum(extra)
    if x > high:
        return high + named.get("bonus", 0.0)
    return x


@case((f32(-3),), (f32(0.5),), (f32(7),), xla=True)
def early_returns_with_every_kind_of_argument(x):
    wide = functools.partial(clamp, high=5.0, bonus=0.25)
    return clamp(x), wide(x, *(-1.0, 0.5, 0.125))


@case((f32(1), i32(3)), (f32(1), i32(0)), xla=True)
def closure_sees_latest_binding(x, n):
    scale = tf.constant(1.0)

    def scaled(v):
        return v * scale

    for _ in tf.range(n):
        scale += 1
        x = scaled(x)
    return scaled(x)


@case((f32(3),), (f32(-3),), xla=True)
def function_defined_in_each_branch(x):
    if x > 0:
        offset = x * 2

        def step(v):
            return v + offset
    else:

        def step(v):
            return v * v + 1

    return step(x)


@case((f32(3),), (f32(-3),), xla=True)
def closures_made_in_loop_bind_late(x):
    late, early = [], []
    for k in (1.0, 2.0):
        if x > 0:
            x = x + k
        late.append(lambda: x * k)
        early.append(lambda x=x, k=k: x * k)
    return late[0](), early[0]()


@case((f32(3),), (f32(-3),), xla=True)
def two_lambdas_on_one_line(x):
    relu, leak = lambda v: v if v > 0 else v * 0, lambda v: v * 2 if v > 0 else v / 10
    return relu(x), leak(x)


def mirrored(function):
    @functools.wraps(function)
    def wrapper(x):
        if x < 0:
            return -function(-x)
        return function(x)

    return wrapper


@case((f32(3),), (f32(-3),), (f32(-0.5),), xla=True)
@mirrored
def wrapper_and_wrapped_both_branch(x):
    if x > 1:
        return x + 10
    return x * x


class Limiter:
    def __init__(self):
        self.__limit = 5.0

    def __call__(self, x):
        if x > self.__limit:
            x = x * 0 + self.__limit
        return x


class DoublingLimiter(Limiter):
    def __call__(self, x):
        if x > 0:
            x = super().__call__(x * 2)
        return x


@case((f32(1),), (f32(4),), (f32(-4),), xla=True)
def callable_object_with_super_and_private_name(x):
    return DoublingLimiter()(x)


class Saturating:
    def __init__(self, value):
        self.value = value

    def __add__(self, other):
        if self.value + other > 10:
            return Saturating(tf.constant(10))
        return Saturating(self.value + other)

    def __getitem__(self, sign):
        return self.value if sign > 0 else -self.value


@case((i32(2),), (i32(8),), (i32(-1),), xla=True)
def operator_overloads_branch_inside(k):
    return (Saturating(k) + k)[k]


@case((i32([1, -2, 3]),), (i32([-1]),), (i32([]),))
def comprehension_and_generator_expression_with_filters(xs):
    squares = [x * x for x in xs if x > 0]
    return squares, sum(x for x in xs if x % 2 == 1)


def halvings(n):
    while n > 0:
        yield n
        n = n // 2


@case((i32(9),), (i32(100),), (i32(0),), xla=True)
def generator_with_tensor_loop(n):
    total = tf.constant(0)
    for value in halvings(n):
        total += value
        if total > 120:
            break
    return total


@case((i32([1, 2, 3]),), (i32([-1, 9]),), (i32([]),))
def any_and_all_over_a_tensor(xs):
    return any(x > 5 for x in xs), all(x > 0 for x in xs)


@case((f32([1, -7, 3]),), (f32([2]),))
def sum_min_max_abs_and_len(xs):
    first = xs[0]
    return sum(xs) / len(xs), min(xs), max(xs, key=abs), max(first, 1.5), abs(min(first, -first))


@case((f32(2.5), i32(-7)), (f32(-3.5), i32(7)), (f32(0), i32(0)), xla=True)
def int_float_bool_round_and_divmod(x, k):
    if bool(x):
        return int(x), round(float(x)), float(k) / 2, divmod(int(k), 3)
    return 0, 0, 0.0, (0, 0)


def factorial(n, product):
    if n <= 1:
        return product
    return factorial(n - 1, product * n)


@case((i32(5),), (i32(0),), xla=True)
def tail_recursion_on_a_tensor(n):
    return factorial(n, tf.constant(1))


@case((i32(3),), (i32(0),), (i32(9),), xla=True)
def locals_named_like_generated_code(n):
    if_body, get_state, retval_, do_return, loop_body, break_ = n, n + 1, n + 2, n + 3, n + 4, n + 5
    for itr in tf.range(n):
        if itr > 4:
            return retval_ + do_return
        if itr == 2 and n < 5:
            break
        if_body += get_state + loop_body + break_
    return if_body + retval_ * do_return


@case((i32(3),), (i32(-3),), xla=True)
def locals_named_like_runtime_modules(n):
    ag__, autocf, fscope = n + 1, n + 2, n + 3
    if n > 0:
        autocf = ag__ * fscope
    return autocf + ag__


@case((f32(3),), (f32(-2),), xla=True)
def float_of_a_tensor_carries_no_gradient(x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x * float(x)
    return tape.gradient(y, x)
