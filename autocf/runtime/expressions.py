"""Expressions that Python offers no way to overload."""

from __future__ import annotations

from typing import Any

from autocf.signals import Thunk, current, traces


def if_exp(test: object, if_true: Thunk, if_false: Thunk) -> object:
    if traces and (staged := current.staged):
        return staged.if_exp(test, if_true, if_false)
    return if_true() if test else if_false()


def and_(value: object, *rest: Thunk) -> object:
    if traces and (staged := current.staged):
        return staged.and_(value, *rest)
    for operand in rest:
        if not value:
            break
        value = operand()
    return value


def or_(value: object, *rest: Thunk) -> object:
    if traces and (staged := current.staged):
        return staged.or_(value, *rest)
    for operand in rest:
        if value:
            break
        value = operand()
    return value


def both(value: object, *rest: Thunk) -> object:
    """`and` where only its truth is used, so that the operands need not have one type."""
    if traces and (staged := current.staged):
        return staged.both(value, *rest)
    for operand in rest:
        if not value:
            return False
        value = operand()
    return value


def either(value: object, *rest: Thunk) -> object:
    """`or` where only its truth is used."""
    if traces and (staged := current.staged):
        return staged.either(value, *rest)
    for operand in rest:
        if value:
            return True
        value = operand()
    return value


def not_(value: object) -> object:
    return staged.not_(value) if traces and (staged := current.staged) else not value


def is_(left: object, right: object) -> object:
    return staged.is_(left, right) if traces and (staged := current.staged) else left is right


def in_(item: Any, container: Any) -> object:
    return staged.in_(item, container) if traces and (staged := current.staged) else item in container


def eq(left: object, right: object) -> object:
    return staged.eq(left, right) if traces and (staged := current.staged) else left == right


def ne(left: object, right: object) -> object:
    return staged.ne(left, right) if traces and (staged := current.staged) else left != right


def bound(read: Thunk, free: bool = False) -> object:
    """Reads a variable that may be unbound. A `free` one belongs to an enclosing function."""
    try:
        value = read()
    except NameError:
        if free:
            raise
    else:
        return staged.bound(value, read, free) if traces and (staged := current.staged) else value
    raise unbound_local(read.__code__.co_freevars[0])


def unbound_local(name: str) -> UnboundLocalError:
    return UnboundLocalError(f"cannot access local variable {name!r} where it is not associated with a value")


def check(test: object, message: Thunk | None = None) -> bool:
    """The work of an `assert`."""
    if traces and (staged := current.staged):
        staged.check(test, message)
    elif not test:
        raise AssertionError(message()) if message else AssertionError()
    return True
