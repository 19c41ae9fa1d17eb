"""Compiles a function natively whatever the cost model says, and compares it with eager."""

import numpy as np
import tensorflow as tf

import autocf
from autocf.backends import native
from autocf.backends.native.simplifying import simplified
from autocf.run.executable import program_of


def compiled(function, specs):
    """The runner for the function as it was traced, and the kinds of operation that call their kernels."""
    concrete = tf.function(autocf.convert(function), autograph=False).get_concrete_function(*specs)
    program = program_of(concrete, None)
    program = program.with_body(simplified(program.body))
    assert not (why := native.obstacle(program.body)), why
    runner = native.BACKEND.compile(program)
    kernels = {x.kind for x in program.body.walk() if not x.regions and not native.rules.rule_for(x)}
    return lambda *tensors: runner([*tensors, *concrete.captured_inputs]), kernels


def outcome(function, tensors):
    try:
        return tf.nest.flatten(function(*tensors))
    except tf.errors.OpError as error:
        return type(error)


def assert_equal(want, got, name=""):
    assert (got.dtype, got.shape) == (want.dtype, want.shape), name
    if want.dtype.is_floating:
        tolerance = 2e-5 if want.dtype == tf.float32 else 1e-11
        np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance / 10, err_msg=name)
    else:
        np.testing.assert_array_equal(got, want, err_msg=name)


def assert_like_kernels(function, *calls, static=False, kernels=()):
    """Through one trace, in which only ranks are known; or with `static`, all sizes.

    `kernels` names the operations that may call theirs; None lets any.
    """
    calls = [[tf.convert_to_tensor(x) for x in call] for call in calls]
    # A few integers may be sizes or indices, whose number gives the rank of a result.
    specs = [
        tf.TensorSpec(x.shape if static or _are_sizes(column) else [None] * x.shape.rank, x.dtype)
        for x, column in zip(calls[0], zip(*calls, strict=True), strict=True)
    ]
    run, called = compiled(function, specs)
    assert kernels is None or called <= set(kernels), called
    for tensors in calls:
        before = [x.numpy().copy() for x in tensors]
        want, got = outcome(function, tensors), outcome(run, tensors)
        if not isinstance(want, list) or not isinstance(got, list):
            assert got is want, f"on {before}"
        else:
            for position, pair in enumerate(zip(want, got, strict=True)):
                assert_equal(*pair, f"result {position} on {before}")
        for tensor, content in zip(tensors, before, strict=True):
            np.testing.assert_array_equal(tensor, content, "an argument was overwritten")


def _are_sizes(column):
    return all(x.dtype.is_integer and x.shape == column[0].shape and np.size(x) <= 4 for x in column)
