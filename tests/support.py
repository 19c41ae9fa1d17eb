"""Compares one traced graph with eager TensorFlow on several inputs."""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf

import autocf

STAGERS = {
    "convert": lambda f, specs: tf.function(autocf.convert(f), specs, autograph=False),
    "function": lambda f, specs: autocf.function(f, specs),
    "unoptimised": lambda f, specs: autocf.function(f, specs, passes="-optimize"),
    "xla": lambda f, specs: autocf.function(f, specs, jit_compile=True),
    # For a function whose file has been through the converter.
    "source": lambda f, specs: tf.function(f, specs, autograph=False),
}


def signature(inputs):
    """A size that differs between the inputs is unknown."""
    columns = ([tf.TensorSpec.from_tensor(tf.constant(v)) for v in column] for column in zip(*inputs, strict=True))
    return [first.most_specific_common_supertype(rest) for first, *rest in columns]


def traced(function, inputs, mode="convert"):
    staged = STAGERS[mode](function, signature(inputs))
    # These modes run the graph as it was traced, which is what an export holds.
    autocf.set_auto_xla(mode not in ("convert", "source"))
    try:
        staged.get_concrete_function()
    finally:
        autocf.set_auto_xla(True)
    return staged


def attempt(function, values):
    try:
        return function(*map(tf.constant, values))
    except Exception as error:
        return error


def has_kernel(call, *tensors):
    try:
        tf.function(call, autograph=False).get_concrete_function(*tensors)
        return call(*tensors) is not None
    except (tf.errors.OpError, TypeError, ValueError):
        return False


def agrees(want, got, rtol=1e-4):
    """A Python number may come back as a tensor, a list as its stacked tensor, and an exception as an error's text."""
    if isinstance(want, tf.errors.OpError):
        return isinstance(got, tf.errors.OpError)
    if isinstance(want, Exception):
        # By name, for a program may be loaded twice.
        names = str(got) if isinstance(got, tf.errors.OpError) else [kind.__name__ for kind in type(got).__mro__]
        return type(want).__name__ in names
    if want is None or got is None or isinstance(got, Exception):
        return want is got
    if isinstance(want, Mapping):
        return (
            isinstance(got, Mapping) and want.keys() == got.keys() and all(agrees(want[k], got[k], rtol) for k in want)
        )
    if isinstance(want, list | tuple):
        if tf.is_tensor(got) and (isinstance(want, tuple) or got.shape.rank == 0):
            return False
        return len(want) == len(got) and all(agrees(w, g, rtol) for w, g in zip(want, got, strict=True))
    if isinstance(got, list | tuple | Mapping) or (
        tf.is_tensor(want) and tf.is_tensor(got) and want.dtype != got.dtype
    ):
        return False
    a, b = (np.asarray(value.encode() if isinstance(value, str) else value) for value in (want, got))
    if a.shape != b.shape or (a.size and (a.dtype.kind == "b") != (b.dtype.kind == "b")):
        return False
    return (
        bool(np.allclose(b, a, rtol, rtol / 10, equal_nan=True)) if a.dtype.kind in "fc" else a.tolist() == b.tolist()
    )


def assert_same(staged, inputs, wanted, rtol=1e-4):
    assert not all(isinstance(want, Exception) for want in wanted), f"eager fails on every input: {wanted[0]!r}"
    for values, want in zip(inputs, wanted, strict=True):
        got = attempt(staged, values)
        assert agrees(want, got, rtol), (
            f"on {values}: eager gives {want!r}, the graph {got!r}{getattr(got, 'message', '')[-400:]}"
        )


def as_eager(*inputs, modes=("convert", "function")):
    """Makes a test of a function. An input that is no tuple is the only argument."""
    inputs = [each if type(each) is tuple else (each,) for each in inputs]

    def decorate(function):
        def test():
            wanted = [attempt(function, values) for values in inputs]
            for mode in modes:
                assert_same(traced(function, inputs, mode), inputs, wanted)

        return test

    return decorate
