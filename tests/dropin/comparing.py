"""Compares a staged function with eager."""

import contextlib
import gc
import linecache
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import autocf
from autocf.backends.native.embedding import plugin

ROOT = Path(__file__).parents[2]


def assert_same(want, got, tolerance=1e-5):
    want, got = (tf.nest.flatten(each, expand_composites=True) for each in (want, got))
    assert len(want) == len(got)
    for a, b in zip(map(np.asarray, want), map(np.asarray, got), strict=True):
        assert a.shape == b.shape
        if a.dtype.kind in "fV":
            np.testing.assert_allclose(b.astype(float), a.astype(float), rtol=tolerance, atol=tolerance)
        else:
            assert a.tolist() == b.tolist()


def as_arguments(example):
    values = example if isinstance(example, tuple) else (example,)
    return [tf.constant(x) if isinstance(x, (int, float, list, np.ndarray)) else x for x in values]


def assert_agrees(function, *examples, tolerance=1e-5, **options):
    """One trace gives eager's answer on each example, which is an argument or a tuple of them."""
    staged = autocf.function(function, **options)
    for number, arguments in enumerate(map(as_arguments, examples)):
        got = staged(*arguments)
        assert_same(function(*arguments), got, tolerance)
        if number == 0:
            traces = staged.experimental_get_tracing_count()
    assert staged.experimental_get_tracing_count() == traces
    return staged


def assert_refused(name, text, function, *arguments):
    """The call is refused under this name, at a line that holds the text."""
    with pytest.raises(autocf.AutocfError) as caught:
        function(*arguments)
    assert caught.value.name == name, str(caught.value)
    assert text in linecache.getline(*caught.value.location), str(caught.value)
    return caught.value


def python(*arguments, cwd=ROOT, **environment):
    """Runs a fresh interpreter, and gives what it printed."""
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@contextlib.contextmanager
def native_operations(count):
    """Asserts that TensorFlow makes at least so many kernels of compiled code; or with 0, none."""

    def made():
        return sum(slot.created for slot in plugin._installed()._shared.slots[:1024])

    gc.collect()
    plugin._installed().sweep()
    gc.disable()
    before = made()
    try:
        yield
    finally:
        gc.enable()
    assert made() - before >= count if count else made() == before
