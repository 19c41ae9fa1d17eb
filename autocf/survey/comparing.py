"""Runs recorded calls under AutoGraph and eagerly, from the same values of the variables, and compares the answers."""

from __future__ import annotations

import contextlib
import functools
import inspect
import re
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from types import CellType, CodeType, FrameType, FunctionType

import tensorflow as tf

from autocf.errors import Location
from autocf.inspection.comparing import Comparer, Difference, show
from autocf.inspection.running import Run, attempt, differences, functions_run_eagerly
from autocf.inspection.sites import short
from autocf.inspection.subject import Subject
from autocf.inspection.variables import Variables
from autocf.loader import is_library_module
from autocf.loader.libraries import is_autographs
from autocf.survey.isolation import Stopped
from autocf.survey.recording import Call, Entry, Recording, TfFunction, definition_line
from autocf.survey.report import Comparison, Today
from autocf.tf_private import substitution

# For one eager run, and for all the calls of one function.
_SECONDS = 10
_CALLS_PER_HELPER = 4
# Adam turns the rounding of a gradient that should be zero into a whole step, so a small difference proves nothing.
_STRICTLY, _LOOSELY = Comparer(), Comparer(rtol=5e-2, atol=5e-3)
# The stateful operations that a second run may repeat: they only read, check or print, or change a variable.
_REPEATABLE = re.compile(
    r"If|While|Case|StatefulPartitionedCall|Assert|CheckNumerics.*|PrintV2|HashTableV2|LookupTable(Find|Size)V2"
    r"|.*Variable(Op|Shape)|VarIsInitializedOp|DisableCopyOnRead|Resource(Gather|Scatter|Strided|Apply|SparseApply).*"
)
_RANDOM = re.compile(r".*(Random|Truncated|Multinomial|Stateful[A-Z]\w*(Normal|Uniform)|Rng|Sample).*")
_NOT_PLAIN = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


class Comparing:
    """Compares the calls of one function. `helpers` gains the user's plain functions that its eager runs call."""

    def __init__(self, entry: Entry, recording: Recording) -> None:
        self.entry, self._recording = entry, recording
        self.helpers: dict[CodeType, Entry] = {}
        # Set if its answer changes from run to run. Its helpers can still be compared.
        self.is_random = False
        # Set if the function needs something that ended with the program, such as an open file.
        self.is_spent = False
        self._variables = Variables()
        # A fresh trace sees the same Python state as the eager runs.
        self._fresh: Callable[[TfFunction], TfFunction] = functools.cache(_traced_afresh)

    def result(self) -> Comparison:
        """The first difference among the calls, or else on how many of them both agree."""
        found, start = [], time.monotonic()
        for call in sorted(self.entry.calls, key=lambda call: not call.can_run):
            try:
                found.append(comparison := self._compare(call))
            except Stopped as reason:
                found.append(comparison := Comparison(Today.UNCHECKED, str(reason)))
            if comparison.verdict in (Today.DIFFERS, Today.FAILS):
                return comparison
            if time.monotonic() - start > _SECONDS or not call.can_run:
                break
        for verdict in (Today.STALE, Today.CLOSE):
            if first := next((each for each in found if each.verdict is verdict), None):
                return first
        if agreed := sum(each.verdict is Today.AGREES for each in found):
            return Comparison(Today.AGREES, f"on {agreed} of the program's own calls")
        return found[0] if found else Comparison(Today.UNCHECKED, "its arguments could not be kept")

    def _compare(self, call: Call) -> Comparison:
        graph = self._fresh(call.function)
        try:
            with functions_run_eagerly(False):
                concrete = graph.get_concrete_function(*call.args, **call.kwargs)
        except Exception as error:
            if call.attempt.has_raised:
                at = f", at {short(line, self.entry.location)}," if (line := users_line(error)) else ""
                return Comparison(Today.FAILS, f"tracing{at} raises {describe_error(error)}")
            self.is_spent = True
            raise Stopped(f"now that the program has ended, tracing raises {describe_error(error)}") from None
        if not call.can_run:
            raise Stopped("the program only traced it, and gave it no values")
        effects = [kind for kind in substitution.stateful_operations(concrete) if not _REPEATABLE.fullmatch(kind)]
        if others := [kind for kind in effects if not _RANDOM.fullmatch(kind)]:
            raise Stopped(f"calling it again would repeat an effect ({others[0]})")
        given = (leaf for leaf in tf.nest.flatten((call.args, call.kwargs)) if isinstance(leaf, tf.Variable))
        self._variables.add([*given, *concrete.variables])
        with self._recording.resumed():
            eager = self._run(functools.partial(self._eagerly, call, True), call)
        if effects:
            self.is_random = True
            raise Stopped("it draws random numbers")
        if eager.failed and not (by_graph := self._run(graph, call)).failed:
            # `tf.gradients` and its like work only in a graph.
            raise Stopped(f"the graph returns {show(by_graph.value)}, and eager raises {describe_error(eager.value)}")
        if eager.failed:
            raise Stopped(f"eager raises {describe_error(eager.value)}")
        if self._difference(eager, self._run(functools.partial(self._eagerly, call, False), call)):
            self.is_random = True
            raise Stopped("eager's answer changes from call to call, by Python state or draws that no graph repeats")
        by_graph = self._run(graph, call)
        if difference := self._difference(eager, by_graph, _LOOSELY):
            return _shown(Today.DIFFERS, f"its graph and eager differ in {difference.what}", call, difference)
        if difference := self._difference(eager, by_graph):
            return _shown(Today.CLOSE, f"they differ a little in {difference.what}, as rounding may", call, difference)
        if call.model is None and (difference := self._difference(eager, self._run(call.function, call))):
            detail = (
                f"its graph holds a Python value that has changed since, so a call now differs in {difference.what}"
            )
            return _shown(Today.STALE, detail, call, difference)
        return Comparison(Today.AGREES, "")

    def _run(self, function: Callable[..., object], call: Call) -> Run:
        return attempt(lambda args, kwargs: function(*args, **kwargs), (call.args, call.kwargs), self._variables)

    def _difference(self, eager: Run, other: Run, comparer: Comparer = _STRICTLY) -> Difference | None:
        return next(differences(eager, other, comparer, self._variables), None)

    def _eagerly(self, call: Call, notes_helpers: bool, /, *args: object, **kwargs: object) -> object:
        if call.function.input_signature:
            args, kwargs = substitution.as_declared(call.function, args, kwargs)
        with functions_run_eagerly(True), self._watching(notes_helpers):
            return call.subject.eager(*args, **kwargs)

    @contextlib.contextmanager
    def _watching(self, notes_helpers: bool) -> Iterator[None]:
        deadline = time.monotonic() + _SECONDS

        def on_call(frame: FrameType, event: str, argument: object) -> None:
            if time.monotonic() > deadline:
                raise Stopped(f"an eager run takes more than {_SECONDS} s")
            if not _is_users(frame):
                self._variables.notice(frame)
            elif notes_helpers:
                with contextlib.suppress(TypeError, ValueError, KeyError):  # Its arguments cannot be kept.
                    self._note_helper(frame)

        earlier = sys.gettrace()
        sys.settrace(on_call)
        try:
            yield
        finally:
            sys.settrace(earlier)

    def _note_helper(self, frame: FrameType) -> None:
        code = frame.f_code
        if code.co_flags & _NOT_PLAIN or not code.co_name.isidentifier() or code.co_name.startswith("__"):
            return
        if code in self.helpers and len(self.helpers[code].calls) >= _CALLS_PER_HELPER:
            return
        function, args, kwargs = _call_in(frame)
        if any(isinstance(leaf, tf.Tensor) for leaf in tf.nest.flatten((args, kwargs))):
            subject = Subject(function)
            if code not in self.helpers:
                location = definition_line(Location(code.co_filename, code.co_firstlineno))
                self.helpers[code] = Entry(subject.name, location)
            self.helpers[code].add(Call(substitution.tf_function(function), subject, args, kwargs))


def _call_in(frame: FrameType) -> tuple[FunctionType, tuple[object, ...], dict[str, object]]:
    """The function and the arguments of a frame that has just been entered."""
    code, (names, rest, options, values) = frame.f_code, inspect.getargvalues(frame)
    closure = tuple(CellType(values[name]) for name in code.co_freevars)
    args = (*(values[name] for name in names[: code.co_argcount]), *(values[rest] if rest else ()))
    kwargs = {name: values[name] for name in names[code.co_argcount :]} | (values[options] if options else {})
    return FunctionType(code, frame.f_globals, closure=closure), args, kwargs


def _traced_afresh(function: TfFunction) -> TfFunction:
    return substitution.copy_of(function, Subject(function).python)


def _shown(verdict: Today, detail: str, call: Call, difference: Difference) -> Comparison:
    words: Sequence[str] = [*map(show, call.args), *(f"{key}={show(value)}" for key, value in call.kwargs.items())]
    return Comparison(verdict, detail, f"called with {', '.join(words) or 'no arguments'}", *difference[1:])


def describe_error(error: BaseException) -> str:
    """AutoGraph and Keras put a traceback into the message, so the first cause is the one that says what is wrong."""
    while error.__context__ is not None and isinstance(error, type(error.__context__)):
        error = error.__context__
    sentence = re.split(r"\n|(?<=\w\.) (?=[A-Z])", str(error).strip())[0]
    return f"{type(error).__name__}: {sentence:.300}"


def users_line(error: BaseException) -> Location | None:
    """The innermost line of the user's in a traceback."""
    steps = traceback.walk_tb(error.__traceback__)
    own = (Location(frame.f_code.co_filename, line) for frame, line in steps if _is_users(frame))
    return [None, *own][-1]


def _is_users(frame: FrameType) -> bool:
    return not is_library_module(frame.f_globals.get("__name__")) and not is_autographs(frame.f_code)
