"""Records which `tf.function`s a running program uses, and some of the arguments that it gives them."""

from __future__ import annotations

import ast
import contextlib
import sys
import traceback
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np
import tensorflow as tf

from autocf.api.function import Function
from autocf.errors import Location
from autocf.frontend.printing import first_line
from autocf.inspection.listings import tree_of
from autocf.inspection.subject import Subject
from autocf.integrations.keras_models import keras_of
from autocf.loader import KERAS_PACKAGES, is_library_module, is_users_function
from autocf.tf_private import CompositeTensor, substitution
from autocf.tf_private.substitution import Attempt

TfFunction: TypeAlias = tf.types.experimental.PolymorphicFunction

# The first calls are kept, then those that trace and those whose number is a power of two, within these limits.
_FIRST_CALLS, _MOST_CALLS, _MOST_BYTES = 32, 64, 64 << 20


class Call(NamedTuple):
    """The arguments hold a spec wherever the program gave a symbolic tensor. `model` is set for a step of Keras'."""

    function: TfFunction
    subject: Subject
    args: tuple[object, ...]
    kwargs: dict[str, object]
    model: tf.Module | None = None
    attempt: Attempt = Attempt(has_traced=False, has_raised=False, is_call=True)

    @property
    def can_run(self) -> bool:
        return not any(isinstance(leaf, tf.TypeSpec) for leaf in tf.nest.flatten((self.args, self.kwargs)))


@dataclass(eq=False)
class Entry:
    """One function of the user's, whatever the number of `tf.function`s and instances that the program made of it."""

    name: str
    location: Location
    calls: list[Call] = field(default_factory=list)
    count: int = 0
    size: int = 0

    def wants(self, has_traced: bool) -> bool:
        self.count += 1
        is_sampled = has_traced or self.count <= _FIRST_CALLS or self.count.bit_count() == 1
        return is_sampled and len(self.calls) < _MOST_CALLS and self.size < _MOST_BYTES

    def add(self, call: Call) -> None:
        args, kwargs = tf.nest.map_structure(_kept, (call.args, call.kwargs))
        self.calls.append(call._replace(args=args, kwargs=kwargs))
        tensors = (leaf for leaf in tf.nest.flatten((args, kwargs)) if isinstance(leaf, tf.Tensor))
        self.size += sum(
            tensor.shape.num_elements() * tensor.dtype.size for tensor in tensors if tensor.dtype.is_numeric
        )


class Recording:
    def __init__(self) -> None:
        self.entries: dict[tuple[str, Location], Entry] = {}
        # None for a function that is a library's, or that the survey itself made.
        self._entry_of: weakref.WeakKeyDictionary[TfFunction, Entry | None] = weakref.WeakKeyDictionary()
        self._is_listening, self._has_ended = True, False
        substitution.watch_functions(self._see)
        substitution.watch_dataset_functions(self._see_dataset_function)

    def end(self) -> None:
        self._is_listening, self._has_ended = False, True

    @contextlib.contextmanager
    def resumed(self) -> Iterator[None]:
        """Lets the functions that are known already gain arguments from one of the survey's eager runs."""
        self._is_listening = True
        try:
            yield
        finally:
            self._is_listening = False

    def _see(
        self, function: TfFunction, args: Sequence[object], kwargs: Mapping[str, object], attempt: Attempt
    ) -> None:
        if not self._is_listening:
            return
        # The program must go on even if an argument cannot be copied. Its function is then reported as not checked.
        with contextlib.suppress(Exception):
            if function not in self._entry_of:
                self._entry_of[function] = self._new_entry(function)
            if (entry := self._entry_of[function]) and entry.wants(attempt.has_traced or attempt.has_raised):
                subject = Subject(function)
                model = None if subject.location or _is_layer(subject) else _origin().model
                args = args if args or kwargs else function.input_signature or ()
                entry.add(Call(function, subject, tuple(args), dict(kwargs), model, attempt))

    def _see_dataset_function(self, python: Callable[..., object], specs: tuple[object, ...], attempt: Attempt) -> None:
        if is_users_function(python):
            self._see(substitution.tf_function(python), specs, {}, attempt)

    def _new_entry(self, function: TfFunction) -> Entry | None:
        if isinstance(function, Function) or self._has_ended:
            return None
        subject, origin = Subject(function), _origin()
        if subject.location:
            name, location = subject.name, definition_line(subject.location)
        elif origin.location and _is_layer(subject):
            name, location = subject.name, origin.location
        elif origin.location and _is_keras_step(subject, origin):
            name, location = f"{type(origin.model).__name__}.{origin.method}", origin.location
        else:
            return None
        return self.entries.setdefault((name, location), Entry(name, location))


class _Origin(NamedTuple):
    """The user's line that led to a call, and the method of a Keras model, such as `fit`, that it called."""

    location: Location | None = None
    model: tf.Module | None = None
    method: str = ""


def _origin() -> _Origin:
    origin = _Origin()
    for frame, line in traceback.walk_stack(sys._getframe()):
        if not is_library_module(frame.f_globals.get("__name__")):
            return origin._replace(location=Location(frame.f_code.co_filename, line))
        if frame.f_code.co_varnames[:1] == ("self",) and keras_of(owner := frame.f_locals.get("self")):
            origin = _Origin(None, owner, frame.f_code.co_name)
    return origin


def _is_keras_step(subject: Subject, origin: _Origin) -> bool:
    """Whether it is the outermost graph of `fit`, `predict` or their like, and not one that feeds them or a layer's."""
    is_keras = str(getattr(subject.python, "__module__", "")).partition(".")[0] in KERAS_PACKAGES
    return is_keras and origin.method not in ("", "__call__") and tf.executing_eagerly()


def _is_layer(subject: Subject) -> bool:
    """As in `tf.function(model)`, where the class is Keras' own and the layers may be the user's."""
    return keras_of(getattr(subject.eager, "__self__", subject.eager)) is not None


def definition_line(start: Location) -> Location:
    """The line of a function's `def`, where Python counts from its first decorator."""
    found = (node for node in ast.walk(tree_of(start.file)) if isinstance(node, ast.FunctionDef))
    return next((start._replace(line=node.lineno) for node in found if first_line(node) == start.line), start)


def _kept(leaf: object) -> object:
    """An argument as `tf.function` sees it, in a form that outlives the call and its graph."""
    if isinstance(leaf, (np.ndarray, np.generic)):
        return substitution.eager_constant(np.array(leaf))
    if isinstance(leaf, (tf.Tensor, CompositeTensor)) and not isinstance(leaf, tf.Variable):
        if any(map(tf.is_symbolic_tensor, tf.nest.flatten(leaf, expand_composites=True))):
            return tf.type_spec_from_value(leaf)
    return leaf
