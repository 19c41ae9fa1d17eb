"""Keeps what variables held before a run, so that the next run can start from the same."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterable
from functools import partial
from types import FrameType

import numpy as np
import tensorflow as tf


class Variables:
    def __init__(self) -> None:
        self._first: dict[int, tuple[tf.Variable, tf.Tensor]] = {}
        self._restorers: list[Callable[[], object]] = []

    def keep_python_state(self, restorers: Iterable[Callable[[], None]]) -> None:
        """Also that of the global random generators."""
        self._restorers = [
            *restorers,
            partial(random.setstate, random.getstate()),
            partial(np.random.set_state, np.random.get_state()),
        ]

    def all(self) -> list[tf.Variable]:
        return [variable for variable, _ in self._first.values()]

    def add(self, variables: Iterable[tf.Variable]) -> None:
        """A distributed variable is taken part by part. What `assign` returns shares its variable's handle."""
        for variable in (part for each in variables for part in getattr(each, "values", [each])):
            if id(variable.handle) not in self._first:
                self._first[id(variable.handle)] = variable, variable.numpy()

    def notice(self, frame: FrameType) -> None:
        """Takes a call that is about to begin. Eager code may change a variable of which the graph knows nothing."""
        if frame.f_code.co_name.startswith(("assign", "scatter_")) and tf.executing_eagerly():
            if isinstance(variable := frame.f_locals.get("self"), tf.Variable):
                self.add([variable])

    def restore(self) -> list[object]:
        """Sets them back, and gives what they held."""
        held = [tf.constant(variable.numpy(), variable.dtype) for variable in self.all()]
        for variable, content in self._first.values():
            variable.assign(content)
        for restore in self._restorers:
            restore()
        return held
