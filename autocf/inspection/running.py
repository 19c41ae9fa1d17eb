"""Runs a function so that its variables end as they began, and compares two such runs."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import tensorflow as tf

from autocf.errors import AutocfError
from autocf.inspection.comparing import Comparer, Difference
from autocf.inspection.variables import Variables


class Run(NamedTuple):
    """A result or an exception, and what the variables held afterwards."""

    value: Any
    failed: bool
    state: list[object]


def attempt(call: Callable[..., object], arguments: tuple[object, ...], variables: Variables) -> Run:
    try:
        with functions_run_eagerly(False):
            value = call(*copied(arguments))
        # A returned variable is about to be set back.
        value, failed = tf.nest.map_structure(_read, value), False
    except AutocfError:
        raise
    except Exception as error:
        value, failed = error, True
    finally:
        state = variables.restore()
    return Run(value, failed, state)


def _read(leaf: Any) -> object:
    is_variable = isinstance(leaf, tf.Variable) or hasattr(leaf, "assign") and tf.is_tensor(leaf)
    return tf.constant(leaf.numpy()) if is_variable else leaf


def copied(arguments: tuple[object, ...]) -> tuple[object, ...]:
    """Each run may change the lists and dicts that it is given."""
    return tuple(tf.nest.map_structure(lambda leaf: leaf, arguments))


@contextlib.contextmanager
def functions_run_eagerly(eagerly: bool) -> Iterator[None]:
    earlier = tf.config.functions_run_eagerly()
    tf.config.run_functions_eagerly(eagerly)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Even though the `tf.config.experimental_run_functions_eagerly`")
            yield
    finally:
        tf.config.run_functions_eagerly(earlier)


def differences(eager: Run, staged: Run, comparer: Comparer, variables: Variables) -> Iterator[Difference]:
    yield from comparer.outcomes(eager.value, staged.value, (eager.failed, staged.failed))
    if not eager.failed:
        for variable, want, got in zip(variables.all(), eager.state, staged.state, strict=True):
            yield from comparer.values(want, got, variable_name(variable))


def variable_name(variable: tf.Variable) -> str:
    return f"variable {variable.name.removesuffix(':0')!r}"
