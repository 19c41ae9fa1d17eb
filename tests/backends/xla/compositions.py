"""Compares every composition of two operations with eager: python -m tests.backends.xla.compositions

Compilers rewrite pairs such as `a / b ** c`, so testing each operation alone is not enough.
"""

import itertools
import sys

import numpy as np
import tensorflow as tf

import autocf

INTEGERS = {
    "values": [0, 1, 2, 3, 7, 10, 25, -1, -7, -8, 2**31 - 1, 1 - 2**31],
    "constants": ["10", "4"],
    "unary": "-{} ~{} abs({}) tf.sign({}) tf.square({}) through({},tf.int8) through({},tf.bool)",
    "binary": "{}+{} {}-{} {}*{} {}&{} {}|{} {}^{} tf.minimum({},{}) tf.maximum({},{}) number({}<{}) number({}=={})"
    " {}//divisor({}) {}%divisor({}) tf.truncatediv({},divisor({})) tf.truncatemod({},divisor({})) {}**count({})"
    " tf.bitwise.left_shift({},count({})) tf.bitwise.right_shift({},count({}))",
}
FLOATS = {
    "values": [0, 1, 2, 0.5, 3, 100, -1, -2, -0.5, -100, np.inf, np.nan],
    "constants": ["2.0", "0.5", "0.0"],
    "unary": "-{} abs({}) tf.exp({}) tf.math.log({}) tf.sqrt({}) tf.math.rsqrt({}) tf.square({}) tf.floor({})"
    " tf.sign({}) tf.nn.relu({}) tf.math.reciprocal({}) through({},tf.bfloat16) through({},tf.float16)",
    "binary": "{}+{} {}-{} {}*{} {}/{} {}//{} {}%{} {}**{} tf.minimum({},{}) tf.maximum({},{})"
    " number({}<{}) number({}>={}) number({}=={})",
}
PIECES = {"int32": INTEGERS, "float32": FLOATS}
_COMMUTING = "{}+{} {}*{} {}&{} {}|{} {}^{} tf.minimum({},{}) tf.maximum({},{}) number({}=={})".split()
_ROUNDINGS = [lambda x: x * (1 + 1e-6), lambda x: x * (1 - 1e-6), lambda x: tf.round(x * 4096) / 4096]
_AT_ONCE = 60


def expressions(dtype):
    pieces = PIECES[dtype]
    unary, binary = pieces["unary"].split(), pieces["binary"].split()
    constants = [f"constant({each})" for each in pieces["constants"]]

    def around(operand, others):
        yield from (piece.format(operand) for piece in unary)
        for piece, other in itertools.product(binary, others):
            yield piece.format(operand, other)
            if piece not in _COMMUTING:
                yield piece.format(other, operand)

    inners = dict.fromkeys(around("x", ["x", "y", *constants]))
    return list(dict.fromkeys(each for inner in inners for each in around(f"nudged({inner})", ["x", "z", *constants])))


def evaluate(expression, x, y, z, admit=lambda holds, operand: operand, nudge=lambda value: value):
    """`admit` sees the operands on which a kernel can fail. `nudge` changes the inner result."""
    names = {
        "nudged": nudge,
        "constant": lambda value: tf.constant(value, x.dtype),
        "number": lambda flag: tf.cast(flag, x.dtype),
        "through": lambda value, dtype: tf.cast(tf.cast(value, dtype), x.dtype),
        "divisor": lambda value: admit(lambda: (value != 0) & (value != -1), value),
        "count": lambda value: admit(lambda: (value >= 0) & (value < 32), value),
    }
    return eval(expression, {"tf": tf, "x": x, "y": y, "z": z, **names})


def inputs_for(expression, grid):
    """The grid, with each point on which eager fails replaced by one on which it does not. None if there is none."""
    is_fine = np.ones(grid.shape[1], bool)

    def admit(holds, operand):
        np.logical_and(is_fine, holds(), out=is_fine)
        return tf.where(holds(), operand, 1)

    evaluate(expression, *map(tf.constant, grid), admit)
    return list(map(tf.constant, np.where(is_fine, grid, grid[:, is_fine][:, :1]))) if is_fine.any() else None


def in_xla(function, inputs):
    compiled, flat = autocf.function(function, autograph=False).xla_function(inputs)
    return compiled(*flat)[:-1]


RUNNERS = {
    "xla": in_xla,
    "executor": lambda function, inputs: autocf.function(function, autograph=False, jit_compile=False)(inputs),
}


def differences(chosen, dtype, runner):
    """For each expression that differs by more than a rounding: the first such input, and both answers."""
    grid = np.array(list(itertools.product(PIECES[dtype]["values"], repeat=3)), dtype).T
    for start in range(0, len(chosen), _AT_ONCE):
        batch = {each: found for each in chosen[start : start + _AT_ONCE] if (found := inputs_for(each, grid))}

        def all_of(inputs, batch=batch):
            return [evaluate(expression, *own) for expression, own in zip(batch, inputs, strict=True)]

        inputs = list(batch.values())
        for expression, want, got in zip(batch, all_of(inputs), RUNNERS[runner](all_of, inputs), strict=True):
            tolerance = 1e-3 if dtype == "float32" else 0
            agrees = np.isclose(got, want, tolerance, tolerance / 10, equal_nan=True)
            for nudge in _ROUNDINGS if tolerance and not agrees.all() else ():
                nearby = evaluate(expression, *batch[expression], nudge=nudge)
                agrees |= np.isclose(got, nearby, tolerance, tolerance / 10, equal_nan=True)
            for place in np.flatnonzero(~agrees)[:1]:
                point = [each.numpy()[place].item() for each in batch[expression]]
                yield f"{expression} at {point}: eager {np.ravel(want)[place]}, {runner} {np.ravel(got)[place]}"


if __name__ == "__main__":
    found = 0
    tf.get_logger().setLevel("ERROR")
    for dtype, runner in itertools.product(PIECES, RUNNERS):
        if {dtype, runner} >= set(sys.argv[1:]):
            for difference in differences(expressions(dtype), dtype, runner):
                found += 1
                print(difference, flush=True)
    raise SystemExit(bool(found))
