"""Finds the executable for a direct call, by a short way if such a call was made before."""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from autocf.passes import Database, Passes
from autocf.progress import progress
from autocf.run.arguments import NoKey, gather, with_tensors
from autocf.run.executable import Executable
from autocf.run.garbage import young_collections_only
from autocf.tf_private import execution

# Beyond these, the oldest are forgotten.
_MOST_KEYS, _MOST_EXECUTABLES = 2048, 256
_auto_xla = os.environ.get("AUTOCF_XLA", "1") != "0"


def set_auto_xla(enabled: bool) -> None:
    """Turns automatic XLA on or off for the whole process, as `AUTOCF_XLA=0` does. `jit_compile=True` still holds."""
    global _auto_xla
    _auto_xla = bool(enabled)


class Dispatcher:
    """The executables of one function. It does not refer to the function, so both go when that is dropped."""

    def __init__(self, passes: Passes, jit_compile: bool | None) -> None:
        self.passes, self.jit_compile = passes, jit_compile
        self._known: dict[tuple[Any, ...], Callable[[list[Any]], Any]] = {}
        self._executables: dict[tuple[Any, ...], Executable] = {}
        self._lock = threading.RLock()

    def call(self, function: execution.Polymorphic, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        tensors: list[Any] = []
        parts: list[Any] = [Database.revision, _auto_xla]
        try:
            gather(args, parts, tensors)
            if kwargs:
                parts.append(tuple(kwargs))
                gather(kwargs.values(), parts, tensors)
        except NoKey:
            if np.ndarray in map(type, args):
                converted = with_tensors(args, function.input_signature)
                if any(new is not old for new, old in zip(converted, args, strict=True)):
                    return self.call(function, converted, kwargs)
            key = None
        else:
            if known := self._known.get(key := tuple(parts)):
                return known(tensors)
        with young_collections_only():
            concrete, inputs, is_settled = function.resolve(args, kwargs)
            run = _runner(self.executable(concrete, inputs), concrete)
        if key and is_settled and (order := _order(tensors, inputs, not kwargs and dict not in key)) is not None:
            is_in_order = order == list(range(len(tensors)))
            self._remember(
                self._known, key, run if is_in_order else functools.partial(_reordered, run, order), _MOST_KEYS
            )
            with progress(f"compiling and running {concrete.graph.name}"):  # XLA compiles in the first run.
                return run(inputs)
        return run(inputs)

    def executable(self, concrete: Any, inputs: Sequence[Any]) -> Executable:
        """What runs the concrete function on these flat arguments."""
        jit_compile = self.jit_compile if _auto_xla else bool(self.jit_compile)
        handles = [id(x) for x in (*inputs, *concrete.captured_inputs) if x.dtype == tf.resource]
        if len(set(handles)) < len(handles):
            # XLA would take one variable under two names for two variables.
            jit_compile = False
        shapes = tuple(tuple(tensor.shape) for tensor in inputs) if jit_compile else ()
        key = concrete, Database.revision, jit_compile, shapes
        with self._lock:
            if key not in self._executables:
                with progress(f"compiling {concrete.graph.name}"):
                    executable = Executable(concrete, self.passes, jit_compile, shapes)
                self._remember(self._executables, key, executable, _MOST_EXECUTABLES)
            return self._executables[key]

    def _remember(self, cache: dict[Any, Any], key: Any, value: Any, most: int) -> None:
        with self._lock:
            if len(cache) >= most:
                del cache[next(iter(cache))]
            cache[key] = value


def _runner(executable: Executable, concrete: Any) -> Callable[[list[Any]], Any]:
    """A function from the flat arguments to the structured result."""
    pack, captures = execution.packer(concrete), execution.fixed_captures(concrete)
    if captures is None:
        return lambda inputs: pack(executable(inputs + concrete.captured_inputs))
    return lambda inputs: pack(executable(inputs + captures))


def _order(gathered: list[Any], inputs: list[Any], is_positional: bool) -> list[int] | None:
    """Where each input is among the gathered tensors; None if this call cannot show that."""
    if is_positional and list(map(id, gathered)) == list(map(id, inputs)):
        return list(range(len(inputs)))
    positions = {id(tensor): i for i, tensor in enumerate(gathered)}
    is_clear = len(positions) == len(gathered) and all(id(tensor) in positions for tensor in inputs)
    return [positions[id(tensor)] for tensor in inputs] if is_clear else None


def _reordered(run: Callable[[list[Any]], Any], order: list[int], tensors: list[Any]) -> Any:
    return run([tensors[i] for i in order])
