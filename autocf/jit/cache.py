"""The specializations of one function. A call takes the first whose guard holds, or else makes one."""

from __future__ import annotations

import contextlib
import threading
import warnings
from collections.abc import Callable
from functools import partial

import tensorflow as tf

from autocf.errors import AutocfError, Location
from autocf.errors.program import NOT_COMPILABLE
from autocf.jit.arguments import argument_inputs, as_plain_tensors, other_plans
from autocf.jit.attempt import Attempt, Invocation, Mode, Retrace
from autocf.jit.call_log import CallLog, NoCalls
from autocf.jit.failures import Culprit, FailureAttempt
from autocf.jit.garbage import young_collections_only
from autocf.jit.guard_code import Check
from autocf.jit.history import History
from autocf.jit.origins import describe
from autocf.jit.specialization import Options, Specialization
from autocf.objects.protocol import same_contents
from autocf.progress import progress
from autocf.runtime.statements import staging
from autocf.staging.control.raising import is_deliberate
from autocf.staging.heap.reach import Places
from autocf.staging.speculation import Restart

MOST_KEPT = 64
# As in `torch.compile`.
_TRACES_BEFORE_A_WARNING = 8


class Cache:
    """It does not refer to the `autocf.function`, so that both go when that is dropped."""

    def __init__(self, function: Callable[..., object], options: Options, reduce_retracing: bool) -> None:
        self.function, self.options = function, options
        # The last used comes first. The list is replaced, never changed, since other threads read it.
        self.entries: list[Specialization] = []
        self.trace_count = 0
        # Why the last trace was needed, if it was not the first.
        self.last_retrace: str | None = None
        self._history = History(None if options.jit_compile else 2 if reduce_retracing else 3)
        # What makes the writes that precede a failure, by its source.
        self._before_failures: dict[tuple[Culprit, type], Specialization] = {}
        self._mode, self._lines = Mode(), dict[str, Location]()
        # Calls of a function that writes Python state take turns, so that none reads what another has half written.
        self._lock, self._writes = threading.RLock(), False

    def find(self, args: tuple[object, ...], kwargs: dict[str, object], log: CallLog) -> Found | None:
        entries = self.entries
        for entry in entries:
            if type(found := entry.check(args, kwargs, log)) is tuple:
                if entry is not entries[0]:
                    self.entries = [entry, *(other for other in self.entries if other is not entry)]
                return entry, *found
        return None

    def call(self, args: tuple[object, ...], kwargs: dict[str, object], on_miss: OnMiss) -> object:
        log = CallLog()
        found = None if self._writes else self.find(args, kwargs, log)
        if found and not found[0].may_write:
            return found[0](found[1], found[2])
        on_failure = partial(self._store_before_failure, (args, kwargs), log)
        if found and not found[0].stores:
            return found[0](found[1], found[2], on_failure)
        with self._lock:
            found, earlier = self._find_with_contents(args, kwargs, log)
            entry, inputs, references = found or on_miss(args, kwargs, log)
            run = entry if found else entry.first_run
            if entry.makes_variables:
                result = run(inputs, references, on_failure)
                if not log:
                    self._trace_ahead(args, kwargs, on_miss)
                return result
            if entry.stores:
                return run(inputs, references, on_failure, earlier if found else entry.replaced_contents(references))
        return run(inputs, references, on_failure)

    def _find_with_contents(
        self, args: tuple[object, ...], kwargs: dict[str, object], log: CallLog
    ) -> tuple[Found | None, Places]:
        """Also gives what the guard saw in the containers that the call replaces, if other threads may change them."""
        earlier: Places = {}
        while (found := self.find(args, kwargs, log)) and (now := found[0].replaced_contents(found[2])):
            if now.keys() == earlier.keys() and all(same_contents(now[key][1], earlier[key][1]) for key in now):
                break
            earlier = now
        return found, earlier

    def _store_before_failure(
        self, arguments: Arguments, log: CallLog, entry: Specialization, error: BaseException, failure: Exception
    ) -> None:
        culprit, arguments = Culprit.of(error, failure), log.arguments or arguments
        if entry.single_use and entry.stores:
            raise culprit.refusal(f"the call cannot be traced again, as {entry.single_use}")
        if entry.single_use:
            return
        with self._lock:
            early = self._before_failures.get(key := (culprit, type(error)))
            if early is None or isinstance(found := early.check(*arguments, log), int):
                call = Invocation(self.function, arguments, argument_inputs(arguments, entry.specs), log)
                early = self._traced(call, lambda *given: FailureAttempt(*given).fails(culprit, error))
                found, early.first_call = tuple(early.first_call), []
                self._before_failures.update({} if early.single_use else {key: early})
            early(*found)

    def _trace_ahead(self, args: tuple[object, ...], kwargs: dict[str, object], on_miss: OnMiss) -> None:
        """After the call that made the variables, as `tf.function` does, so that the second call is already quick."""
        # If this fails, the next call will say so.
        with contextlib.suppress(Exception):
            entry, inputs, _ = self.find(args, kwargs, log := NoCalls()) or on_miss(args, kwargs, log)
            entry.prepare(inputs)

    def add(self, entry: Specialization) -> None:
        self._writes |= bool(entry.stores)
        if not entry.single_use:
            self.entries = [entry, *(other for other in self.entries if not other.guard.is_dead)][:MOST_KEPT]

    def specialize(self, args: tuple[object, ...], kwargs: dict[str, object], log: CallLog, specs: object) -> Found:
        """`specs` has the structure of `(args, kwargs)`, and a type where one is declared."""
        # The integrations, which this loads, say what an input carries besides its value.
        staging()
        call = Invocation(self.function, (args, kwargs), argument_inputs((args, kwargs), specs), log)
        if self.entries:
            self.last_retrace = self._why_not(self.entries[0], call)
        with young_collections_only(), progress(f"tracing {self.options.name}"):
            entry = self._with_any_inputs(call)
        entry.specs = specs
        self.trace_count += 1
        self.last_retrace = entry.single_use or self.last_retrace
        if self.trace_count == _TRACES_BEFORE_A_WARNING + 1:
            warnings.warn(
                f"autocf has traced {self.options.name} {self.trace_count} times, last because {self.last_retrace}",
                RetraceWarning,
                stacklevel=5,
            )
        self.add(entry)
        (inputs, references), entry.first_call = entry.first_call, []
        return entry, inputs, references

    def _with_any_inputs(self, call: Invocation) -> Specialization:
        """A failure, or an exception on all inputs, may come of taking a NumPy argument for a tensor."""
        try:
            if (entry := self._traced(call)).error is None:
                return entry
        except Exception as error:
            is_compiled = isinstance(error, AutocfError) and error.name == NOT_COMPILABLE.name
            if found := self._with_other_inputs(call, is_compiled):
                return found
            raise
        return self._with_other_inputs(call, False) or entry

    def _with_other_inputs(self, call: Invocation, is_compiled: bool) -> Specialization | None:
        for inputs in other_plans(call.inputs, call.arguments, is_compiled):
            entry = self._if_traced(call._replace(inputs=inputs))
            if entry and entry.error and not is_deliberate(entry.error):
                # Code that fails on an array, as it would in eager, was written for `tf.function`.
                other = self._if_traced(call._replace(inputs=as_plain_tensors(call.inputs)))
                return other if other and not other.error else entry
            if entry:
                return entry
        return None

    def _if_traced(self, call: Invocation) -> Specialization | None:
        with contextlib.suppress(Exception):
            return self._traced(call)
        return None

    def _traced(self, call: Invocation, make: Callable[..., Attempt] = Attempt) -> Specialization:
        """A failure, or an exception on all inputs, may come of a guess. A trace without guesses tells."""

        def begin(guesses: bool) -> Attempt:
            return make(call, self._history, self.options, self._mode._replace(guesses=guesses), self.trace_count)

        attempt, failed = begin(True), None
        while True:
            try:
                entry = attempt.run()
                if self.options.jit_compile:
                    entry.prepare(entry.first_call[0])
            except Restart:
                attempt = begin(attempt.mode.guesses)
                continue
            except Retrace as retrace:
                self._mode = retrace.mode._replace(guesses=True)
                attempt = begin(retrace.mode.guesses)
                continue
            except Exception:
                if not attempt.guesses:
                    raise
            else:
                if attempt.error is None or not attempt.guesses:
                    break
            attempt, failed = begin(False), attempt.guesses
        if failed and attempt.error is None:
            self._history.failed(failed)
        self._history.succeeded(attempt.guesses)
        self._lines |= attempt.lines
        entry.inputs = [f"`{describe(origin, self.function)[0]}` is {each}" for origin, each in attempt.guesses.items()]
        return entry

    def _why_not(self, entry: Specialization, call: Invocation) -> str | None:
        failed = entry.check(*call.arguments, call.log)
        if not isinstance(failed, int):
            return None
        check = entry.guard.checks[failed]
        line = self._lines.get(describe(check.origin, self.function)[1]) if check.origin else None
        return f"this no longer holds: {self.described(check)}" + (f" (read at {line}: {line.text})" if line else "")

    def facts(self, entry: Specialization) -> dict[str, list[str]]:
        """What a trace does with Python's state, in words."""
        checks = (self.described(check) for check in entry.guard.checks if check.origin and check.is_of_note)
        return {
            "Guards": list(dict.fromkeys(checks)),
            "Inputs": entry.inputs,
            "Writes": list(dict.fromkeys(f"`{store.name}`" for store in entry.stores)),
            "Retrace": [self.last_retrace] if self.last_retrace else [],
        }

    def described(self, check: Check) -> str:
        return f"`{describe(check.origin, self.function)[0]}` {check.claim}" if check.origin else check.claim


Arguments = tuple[tuple[object, ...], dict[str, object]]
Found = tuple[Specialization, list[tf.Tensor], list[object]]
OnMiss = Callable[[tuple[object, ...], dict[str, object], CallLog], Found]


class RetraceWarning(UserWarning):
    """A function keeps being traced again."""
