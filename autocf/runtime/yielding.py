"""The statements again, as generators, for blocks that hold a `yield`.

While a staged loop consumes the generator, staging runs each statement whole and hands the items to the loop's body.
"""

from __future__ import annotations

import inspect
import types
from collections.abc import Callable, Generator, Iterable
from typing import Any

from autocf.runtime.statements import handler_for
from autocf.signals import BREAK, CONTINUE, Branch, Clauses, Names, Return, current

Steps = Generator[Any, Any, Any]


def run(body: Branch) -> Steps:
    try:
        result = yield from (body() if (staged := current.staged) is None else staged.generate(body))
    except RuntimeError as error:
        error.left_generator = True  # type: ignore[attr-defined]
        raise
    return result.value if type(result) is Return else result


def if_(test: object, if_true: Branch, if_false: Branch | None = None, elifs: Clauses = (), dead: Names = ()) -> Steps:
    if staged := _pushing():
        return staged.if_(test, if_true, if_false, elifs, dead)
    if _truth(test):
        return (yield from _enter(if_true))
    for elif_test, branch in elifs:
        if _truth((yield from _enter(elif_test))):
            return (yield from _enter(branch))
    return (yield from _enter(if_false))


def while_(test: Branch, body: Branch, orelse: Branch | None = None, dead: Names = ()) -> Steps:
    if staged := _pushing():
        return staged.while_(test, body, orelse, dead)
    while _truth((yield from _enter(test))):
        if (signal := (yield from _enter(body))) is not None and signal is not CONTINUE:
            return None if signal is BREAK else signal
    return (yield from _enter(orelse))


def for_(items: Iterable[object], body: Branch, orelse: Branch | None = None, dead: Names = ()) -> Steps:
    if staged := _pushing():
        return staged.for_(items, body, orelse, dead)
    for item in _pulled(items):
        if (signal := (yield from _enter(body, item))) is not None and signal is not CONTINUE:
            return None if signal is BREAK else signal
    return (yield from _enter(orelse))


def try_(
    body: Branch, handlers: Clauses = (), orelse: Branch | None = None, final: Branch | None = None, dead: Names = ()
) -> Steps:
    if staged := _pushing():
        return staged.try_(body, handlers, orelse, final, dead)

    def handle(error: BaseException) -> Steps | None:
        if (handler := handler_for(error, handlers)) is None or ((staged := current.staged) and staged.is_fatal(error)):
            return None
        return _enter(handler, error)

    def guarded() -> Steps:
        failed, signal = yield from _intercept(body, handle)
        return signal if failed or signal is not None else (yield from _enter(orelse))

    def unwind(error: BaseException) -> Steps:
        if (override := (yield from _enter(final))) is None:
            raise
        return override

    if final is None:
        return (yield from guarded())
    failed, signal = yield from _intercept(guarded, unwind)
    return signal if failed or (override := (yield from _enter(final))) is None else override


def _intercept(branch: Branch, handle: Callable[[BaseException], Steps | None]) -> Steps:
    """Gives whether the branch failed, and its signal or else that of the steps that `handle` chose."""
    try:
        try:
            return False, (yield from _enter(branch))
        except RuntimeError as error:
            _restore_stop_iteration(error)
            raise
    except BaseException as error:
        if (steps := handle(error)) is None:
            raise
        # Under `yield from`, `throw()` would bypass this frame, and with it the exception being handled.
        resume: Any = steps.send
        sent: Any = None
        while True:
            try:
                item = resume(sent)
            except StopIteration as stop:
                return True, stop.value
            try:
                resume, sent = steps.send, (yield item)
            except BaseException as thrown:
                resume, sent = steps.throw, thrown


def with_(manager: Any, body: Branch, dead: Names = ()) -> Steps:
    if staged := _pushing():
        return staged.with_(manager, body, dead)
    with manager as value:
        try:
            return (yield from _enter(body, value))
        except RuntimeError as error:
            _restore_stop_iteration(error)
            raise


@types.coroutine  # Generator-based coroutines delegate to native ones.
def delegate(items: Iterable[object]) -> Steps:
    """The operand of `yield from`."""
    if staged := _pushing():
        return staged.delegate(items)
    return (yield from _pulled(items))


def _pushing() -> Any:
    return staged if (staged := current.staged) is not None and staged.pushing() else None


def _truth(test: object) -> object:
    return test if (staged := current.staged) is None else staged.pulled_truth(test)


def _pulled(items: Iterable[object]) -> Iterable[object]:
    return items if (staged := current.staged) is None else staged.pulled(items)


def _enter(branch: Branch | None, *arguments: object) -> Steps:
    if branch is None:
        return None
    if branch.__code__.co_flags & inspect.CO_GENERATOR:
        return (yield from branch(*arguments))
    return branch(*arguments)


def _restore_stop_iteration(error: RuntimeError) -> None:
    """Python turns a StopIteration that leaves a generator into a RuntimeError, but branches were no generators."""
    cause = error.__cause__
    if not isinstance(cause, StopIteration) or hasattr(error, "left_generator") or not cause.__traceback__:
        return
    last: Any = error.__traceback__
    while last.tb_next:
        last = last.tb_next
    if last.tb_frame.f_code is _enter.__code__ or cause.__traceback__.tb_frame.f_globals is globals():
        context = cause.__context__
        try:
            raise cause
        finally:
            cause.__context__ = context
