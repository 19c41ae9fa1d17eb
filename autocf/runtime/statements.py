"""Statements whose blocks became branch functions. Each returns the signal with which it was left.

`dead` names the variables that a statement assigns and nothing reads afterwards, which staging need not carry.
"""

from __future__ import annotations

import importlib
from collections.abc import Iterable
from sys import modules
from typing import Any

from autocf.runtime.recursion import with_headroom
from autocf.signals import BREAK, CONTINUE, Branch, Clauses, Names, Return, Signal, Staging, Statements, current, traces


def staging() -> Staging:
    """The staged operators. They import TensorFlow, so they are loaded only once the user has."""
    operators: Staging = importlib.import_module("autocf.tracer.operators").OPERATORS
    return operators


def run(body: Branch, captured: Names = (), recursive: bool = False) -> object:
    """Runs a function's body. This is where converted code notices that TensorFlow is tracing it.

    `captured` names the parameters that the body assigns and that a closure may still read after the call.
    """
    if "tensorflow" in modules and not modules["tensorflow"].executing_eagerly():
        return staging().run(body, captured)
    result = with_headroom(body) if recursive else body()
    return result.value if type(result) is Return else result


def if_(
    test: object, if_true: Statements, if_false: Statements | None = None, elifs: Clauses = (), dead: Names = ()
) -> Signal:
    if traces and (staged := current.staged):
        return staged.if_(test, if_true, if_false, elifs, dead)
    if test:
        return if_true()
    if elifs:  # Cheaper than a loop over nothing.
        for elif_test, branch in elifs:
            if elif_test():
                return branch()
    return None if if_false is None else if_false()


def while_(test: Branch, body: Statements, orelse: Statements | None = None, dead: Names = ()) -> Signal:
    if traces and (staged := current.staged):
        return staged.while_(test, body, orelse, dead)
    while test():
        if (signal := body()) is not None and signal is not CONTINUE:
            return None if signal is BREAK else signal
    return None if orelse is None else orelse()


def for_(items: Iterable[object], body: Statements, orelse: Statements | None = None, dead: Names = ()) -> Signal:
    if traces and (staged := current.staged):
        return staged.for_(items, body, orelse, dead)
    for item in items:
        if (signal := body(item)) is not None and signal is not CONTINUE:
            return None if signal is BREAK else signal
    return None if orelse is None else orelse()


def try_(
    body: Statements,
    handlers: Clauses = (),
    orelse: Statements | None = None,
    final: Statements | None = None,
    dead: Names = (),
) -> Signal:
    """A handler is a function giving its classes (None for a bare `except`) and its branch."""
    if traces and (staged := current.staged):
        return staged.try_(body, handlers, orelse, final, dead)
    try:
        try:
            signal = body()
        except BaseException as error:
            if (handler := handler_for(error, handlers)) is None:
                raise
            signal = handler(error)
        else:
            signal = orelse() if orelse and signal is None else signal
    except BaseException:
        # A `finally` that returns, breaks or continues drops the exception.
        if final and (override := final()) is not None:
            return override
        raise
    return override if final and (override := final()) is not None else signal


def with_(manager: Any, body: Statements, dead: Names = ()) -> Signal:
    if traces and (staged := current.staged):
        return staged.with_(manager, body, dead)
    with manager as value:
        return body(value)


def handler_for(error: BaseException, handlers: Clauses) -> Statements | None:
    for classes, branch in handlers:
        if classes is None or catches(classes(), error):
            return branch
    return None


def catches(classes: object, error: BaseException) -> bool:
    """Whether `except classes` takes the error. Unlike `isinstance`, it ignores virtual subclasses."""
    caught = False
    for kind in classes if isinstance(classes, tuple) else (classes,):
        if not (isinstance(kind, type) and issubclass(kind, BaseException)):
            raise TypeError("catching classes that do not inherit from BaseException is not allowed")
        caught = caught or kind in type(error).__mro__
    return caught
