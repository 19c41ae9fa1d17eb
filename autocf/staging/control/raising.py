"""Decides what an exception met while tracing means: a `raise` at run time, or the end of the trace."""

from __future__ import annotations

import contextlib
import dis
import functools
from collections.abc import Iterable, Iterator
from itertools import takewhile
from types import CodeType, TracebackType
from typing import NoReturn, cast

import tensorflow as tf

from autocf.errors import AutocfError, Location
from autocf.errors.staging import NEEDS_VALUE, RECURSION, UNCATCHABLE, UNCONVERTED_BRANCH
from autocf.lowering.regions import is_symbolic
from autocf.runtime.statements import catches, handler_for
from autocf.signals import Clauses
from autocf.staging.conversion import is_prelude, obstacles
from autocf.staging.heap.snapshot import root_snapshot
from autocf.staging.trace import TraceLocal, active, frames, here, is_users, refusal
from autocf.staging.values.staged import Staged
from autocf.staging.values.weak import Weak
from autocf.tf_private import execution, tracing

_ENDS_TRACE = (AutocfError, RecursionError, MemoryError)
# Where errors arise that eager code would not meet.
_NOT_EAGERS = ("tensorflow.", "autocf.staging.balancer", "autocf.staging.heap", "autocf.objects", "autocf.lowering")
# The enclosing `try` and `with` statements, and None for each library call between them.
open_catchers: TraceLocal[list[Catcher | None]] = TraceLocal(list)
# True for a `raise` with no handler that follows a write to an older object, and False for one in a loop, which may.
unwatched_raises: TraceLocal[set[bool]] = TraceLocal(set)
# Marks an error from unconverted code that was given a symbolic tensor.
SYMBOLIC_OPERAND = "autocf_symbolic_operand"
_RAISE = dis.opmap["RAISE_VARARGS"]


class Catcher:
    """An enclosing `try` or `with`. One with no handlers only watches exceptions pass."""

    def __init__(self, handlers: Clauses = ()) -> None:
        self.handlers = handlers

    def catches(self, error: BaseException) -> bool:
        return handler_for(error, self.handlers) is not None

    @contextlib.contextmanager
    def enclosing(self) -> Iterator[None]:
        catchers = open_catchers()
        catchers.append(self)
        try:
            yield
        finally:
            catchers.pop()


def throw(error: BaseException) -> NoReturn:
    """Raises as a `raise` statement of the user's would."""
    vars(error).setdefault("autocf_location", here())
    raise error


def stand_in(value: object) -> AutocfError:
    """Python holds only a real exception as a cause or a context. This refusal stands there for a union."""
    made = refusal(UNCATCHABLE, "an exception that is there on some paths only is handled or raised again")
    vars(made)["stands_for"] = value
    return made


def stood_for(error: object) -> object:
    """A refusal that stands for nothing is raised."""
    if not isinstance(error, AutocfError):
        return error
    if "stands_for" not in vars(error):
        raise error
    return vars(error)["stands_for"]


def traceback_steps(error: BaseException) -> Iterator[TracebackType]:
    step = error.__traceback__
    while step is not None:
        yield step
        step = step.tb_next


def location_of(error: BaseException) -> Location | None:
    users = [step for step in traceback_steps(error) if is_users(step.tb_frame)]
    return Location(users[-1].tb_frame.f_code.co_filename, users[-1].tb_lineno) if users else here()


def is_deliberate(error: BaseException) -> bool:
    if "autocf_location" in vars(error) or isinstance(error, UnboundLocalError):
        return True
    if _is_about_a_union(error):
        return False
    if error.__traceback__ is None:
        return False
    *_, last = traceback_steps(error)
    code = last.tb_frame.f_code
    return (is_users(last.tb_frame) or is_prelude(last.tb_frame.f_globals)) and code.co_code[last.tb_lasti] == _RAISE


def is_fatal(error: BaseException) -> bool:
    """Whether eager code would not have met this error, so that no handler of the user's may take it."""
    if type(error) is RecursionError and "autocf_location" in vars(error):
        return False
    if isinstance(error, (*_ENDS_TRACE, KeyboardInterrupt)) or error is active().failure:
        return True
    if type(error).__module__.startswith("autocf."):
        return True
    if not isinstance(error, Exception):
        return not isinstance(error, GeneratorExit) and not is_deliberate(error)
    if is_deliberate(error):
        return False
    if isinstance(error, AttributeError) and error.name is not None:
        return _needs_value(error)
    # While tracing, TensorFlow reports in other classes than it does in eager.
    *_, last = traceback_steps(error)
    return last.tb_frame.f_globals.get("__name__", "").startswith(_NOT_EAGERS) or _needs_value(error)


def _needs_value(error: BaseException) -> bool:
    """Whether the error comes of asking a staged value for what only its eager counterpart has."""
    if isinstance(error, AttributeError) and error.name is not None:
        owner = error.obj
        eager = owner.kind if type(owner) is Weak else execution.EagerTensor if is_symbolic(owner) else None
        return hasattr(eager, error.name) if eager else isinstance(owner, Staged)
    is_tensors = any(step.tb_frame.f_code in tracing.REFUSING_METHODS for step in traceback_steps(error))
    return is_tensors or _is_about_a_union(error) or SYMBOLIC_OPERAND in vars(error)


def _is_about_a_union(error: BaseException) -> bool:
    """Python takes no guarded union for an exception or a class of them, in `raise` or in `except`."""
    is_raised = type(error) is TypeError and repr(error) == _not_an_exception()
    return is_raised or any(step.tb_frame.f_code is catches.__code__ for step in traceback_steps(error))


@functools.cache
def _not_an_exception() -> str:
    """What this interpreter says to raising a plain object."""
    try:
        raise cast(BaseException, object())
    except TypeError as error:
        return repr(error)


def note_unwatched(writes: Iterable[int] = ()) -> None:
    """A `raise` with no handler drops its path's writes, which matters to a caller that would store them."""
    trace = active()
    if trace.is_direct and True not in unwatched_raises():
        has_written = bool(root_snapshot().changes()) or not root_snapshot().places.keys().isdisjoint(writes)
        if has_written or trace.doubts is not None:
            unwatched_raises().add(has_written)


def is_watched() -> bool:
    """Whether any code runs on the way out of an exception."""
    return any(open_catchers())


def _is_handled() -> bool:
    return any(catcher and catcher.handlers for catcher in open_catchers())


def is_caught(error: BaseException) -> bool:
    return any(catcher and catcher.catches(error) for catcher in open_catchers())


def _is_expected(error: BaseException) -> bool:
    """Other errors are most likely slips, and are better shown at once than on some later input."""
    return isinstance(error, (LookupError, ZeroDivisionError)) or is_deliberate(error) or is_caught(error)


def happens_at_run_time(error: BaseException) -> bool:
    """Whether an error met under a tensor condition becomes a `raise` there."""
    trace = active()
    if not _is_on_the_way_to_a_raise(error) and (is_fatal(error) or not _is_expected(error)):
        # A loop's first trace sees only the state before the loop, on which the branch may never be taken.
        if trace.doubts is None or not isinstance(error, Exception) or isinstance(error, _ENDS_TRACE):
            return False
        if error is trace.failure:
            return False
        trace.doubts.append(error)
    vars(error).setdefault("autocf_location", location_of(error))
    return True


def fail_trace(error: BaseException) -> None:
    trace = active()
    trace.failure = trace.failure or error


def as_refusal(error: BaseException) -> AutocfError | None:
    """The refusal for an error that comes of a value being symbolic."""
    if isinstance(error, AutocfError) or (
        error.__traceback__ and is_deliberate(error) and error is not active().failure
    ):
        return None
    location, said = location_of(error), str(error).strip().partition("\n")[0]
    if isinstance(error, RecursionError):
        return RECURSION("the calls nest too deeply to trace", location)
    if isinstance(error, tf.errors.OperatorNotAllowedInGraphError):
        known = [found for step in traceback_steps(error) if (found := obstacles().get(step.tb_frame.f_code))]
        cause = "code that is not converted branches or loops on a tensor"
        return known[-1] if known else UNCONVERTED_BRANCH(cause, location)
    if isinstance(error, tracing.InaccessibleTensorError):
        return NEEDS_VALUE("a tensor left its branch or loop through state that cannot be watched", location)
    if isinstance(error, tracing.UnliftableError):
        return NEEDS_VALUE("a variable's shape or first value depends on what only the run will know", location)
    if _needs_value(error):
        return NEEDS_VALUE(f"this needs a value that only the run will know ({said})", location)
    return None


def dropped_by_xla(location: Location | None) -> AutocfError:
    cause = "this is raised under a tensor, but XLA drops checks unless `autocf.function` compiles them"
    return refusal(UNCATCHABLE, cause, location)


def always_raises(code: CodeType) -> bool:
    """Whether the function has no way out but a `raise`."""
    return not any(
        step.opname in ("RETURN_VALUE", "RETURN_CONST", "YIELD_VALUE") for step in dis.get_instructions(code)
    )


def _is_on_the_way_to_a_raise(error: BaseException) -> bool:
    """Whether only the making of an exception that nothing catches is refused. That can wait for its input."""
    if not isinstance(error, AutocfError) or error.name != NEEDS_VALUE.name or error is active().failure:
        return False
    inner = [step.tb_frame for step in traceback_steps(error) if is_users(step.tb_frame)]
    if not _is_handled() and any(always_raises(frame.f_code) for frame in inner):
        return True
    outer = filter(is_users, takewhile(lambda frame: frame is not active().root, frames()))
    made = (frame.f_locals.get("self") for frame in (*outer, *inner) if frame.f_code.co_name == "__init__")
    return any(isinstance(each, Exception) and not is_caught(each) for each in made)


@contextlib.contextmanager
def postponing_errors() -> Iterator[None]:
    """Round the traces of a loop's body or a recursive function. Only the errors that the last of them meets count."""
    trace = active()
    doubts = trace.doubts
    try:
        yield
    finally:
        found, trace.doubts = trace.doubts or [], doubts
    if doubts is not None:
        doubts += found
    elif found:
        fail_trace(found[0])
        raise found[0]
