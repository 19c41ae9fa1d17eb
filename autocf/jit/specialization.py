"""One trace of a function, with all that a call needs: its guard, its graph, and what to do with the outputs."""

from __future__ import annotations

import functools
import os
import threading
import types
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from autocf.errors import AutocfError
from autocf.errors.raised import restore
from autocf.jit.exhausted import exhausted
from autocf.jit.garbage import young_collections_only
from autocf.jit.guard_code import Guard
from autocf.jit.printing import Printer
from autocf.jit.templates import Fill, Filling
from autocf.jit.write_back import Store
from autocf.objects.protocol import read
from autocf.passes import Database, Passes
from autocf.program.operators import CLUSTER_ENDS
from autocf.progress import progress
from autocf.run import Executable, accelerate
from autocf.staging.heap.reach import Places
from autocf.tf_private.execution import Concrete
from autocf.tf_private.functions import call_observed, fixed_captures, is_observed

_auto_xla = os.environ.get("AUTOCF_XLA", "1") != "0"
_MOST_EXECUTABLES = 64


def set_auto_xla(enabled: bool) -> None:
    """Turns automatic compiling, native and XLA, on or off, as `AUTOCF_XLA=0` does. `jit_compile=True` still holds."""
    global _auto_xla
    _auto_xla = bool(enabled)


def may_compile(jit_compile: bool | None) -> bool:
    return _auto_xla if jit_compile is None else jit_compile


class Options(NamedTuple):
    name: str
    passes: Passes = None
    jit_compile: bool | None = None
    # Of the TensorFlow function. One that has any must stay whole, so it is not optimised.
    attributes: Mapping[str, object] = types.MappingProxyType({})
    # False under a distribution strategy, which places the traced graph's operations itself.
    is_local: bool = True


class Specialization:
    """`finish` makes the stores and the result of the graph's outputs, or raises what the call raises."""

    def __init__(self, concrete: Concrete, guard: Guard, finish: Fill, options: Options) -> None:
        self.concrete, self.guard, self.finish, self.options = concrete, guard, finish, options
        self.check = guard.run
        self.printer: Printer | None = None
        self.stores: list[Store] = []
        # Whether it may have changed Python's state at some point of its run, if only for a while.
        self.may_write = False
        # The types that were declared for its arguments.
        self.specs: object = None
        # The values that have been promoted to inputs, in words.
        self.inputs: list[str] = []
        # Why it serves only the call that it was traced for, if it does.
        self.single_use: str | None = None
        # The exception that the call raises on all inputs, if there is one.
        self.error: Exception | None = None
        self.makes_variables = False
        # The inputs and references of the call that it was traced for. They are there until that call takes them.
        self.first_call: list[Any] = []
        self._captures = fixed_captures(concrete)
        self._executables: dict[Hashable, Executable] = {}

    def __call__(
        self,
        inputs: list[tf.Tensor],
        references: list[object],
        on_failure: OnFailure | None = None,
        earlier: Places | None = None,
    ) -> object:
        if self.printer is None:
            return self.finish(Filling(self._outputs(inputs, on_failure), references, {}, {}, earlier))
        with self.printer.forwarding():
            outputs = self._outputs(inputs, on_failure)
        return self.finish(Filling(outputs, references, {}, {}, earlier))

    def replaced_contents(self, references: list[object]) -> Places:
        """What the lists and dicts that it stores whole hold now, if there is another thread to change them."""
        if not self._replacing or threading.active_count() == 1:
            return {}
        containers = (store.target(Filling((), references, {}, {})) for store in self._replacing)
        return {id(each): (each, read(each)) for each in containers}

    @functools.cached_property
    def _replacing(self) -> list[Store]:
        return [store for store in self.stores if store.replaces]

    def first_run(self, *arguments: Any) -> object:
        with progress(f"compiling and running {self.options.name}"):
            return self(*arguments)

    def _outputs(self, inputs: list[tf.Tensor], on_failure: OnFailure | None) -> Sequence[tf.Tensor]:
        try:
            if is_observed() or self._stays_as_traced:
                return call_observed(self._observable, inputs)
            captures = self.concrete.captured_inputs if self._captures is None else self._captures
            return self.executable(inputs)(inputs + captures)
        except tf.errors.OpError as error:
            raised = restore(error) or exhausted(error, self.concrete.graph)
            if on_failure and self.may_write and not isinstance(raised, AutocfError):
                on_failure(self, raised or error, error)
            if raised is None:
                raise
        raise raised

    @functools.cached_property
    def _observable(self) -> Concrete:
        if self._is_worth_compiling and may_compile(self.options.jit_compile):
            accelerate(self.concrete, self.options.passes, embeds=False)
        return self.concrete

    @functools.cached_property
    def _is_worth_compiling(self) -> bool:
        """A graph that runs once is not."""
        return not self.single_use or bool(self.options.jit_compile)

    @functools.cached_property
    def _stays_as_traced(self) -> bool:
        if any(op.type in CLUSTER_ENDS for op in self.concrete.graph.get_operations()):
            return True
        return bool(self.options.attributes or not self.options.is_local or not self._is_worth_compiling)

    def prepare(self, inputs: Sequence[tf.Tensor]) -> None:
        """Optimises the graph, if a call would now run it so."""
        if not is_observed() and not self._stays_as_traced:
            self.executable(inputs)

    def executable(self, inputs: Sequence[tf.Tensor]) -> Executable:
        shapes = tuple(tuple(tensor.shape) for tensor in inputs) if self.options.jit_compile else ()
        if (found := self._executables.get(key := (Database.revision, _auto_xla, shapes))) is None:
            jit_compile = self.options.jit_compile if _auto_xla else bool(self.options.jit_compile)
            handles = [id(x) for x in (*inputs, *self.concrete.captured_inputs) if x.dtype == tf.resource]
            if len(set(handles)) < len(handles):
                # XLA would take one variable under two names for two variables.
                jit_compile = False
            with young_collections_only():
                found = Executable(self.concrete, self.options.passes, jit_compile, shapes)
            self._executables = dict([*self._executables.items(), (key, found)][-_MOST_EXECUTABLES:])
        return found


# Is given the exception that the call will raise, and the run's own error.
OnFailure = Callable[[Specialization, BaseException, tf.errors.OpError], None]
