"""Compares an optimised function with eager, and looks at how it ran."""

from unittest import mock

import tensorflow as tf

import autocf
from autocf.tf_private import execution
from tests.support import assert_same, attempt, signature


def checked(function, *inputs, **options):
    """The executable of one trace, which has answered as eager on all the inputs."""
    inputs = [each if type(each) is tuple else (each,) for each in inputs]
    staged = autocf.function(function, signature(inputs), **options)
    assert_same(staged, inputs, [attempt(function, values) for values in inputs])
    return staged.executable(*map(tf.constant, inputs[0]))


def assert_compiled(function, *inputs, reruns=False, **options):
    """XLA ran every loop; and unless `reruns`, the traced graph never stood in."""
    with mock.patch.object(execution, "run_traced", wraps=execution.run_traced) as traced:
        executable = checked(function, *inputs, **options)
    assert executable.decisions and all(x.compiled for x in executable.decisions), list(map(str, executable.decisions))
    assert not executable.is_portable and (reruns or not traced.called)
    return executable


def compiled(staged, *arguments):
    return [decision.backend == "XLA" for decision in staged.executable(*arguments).decisions]
