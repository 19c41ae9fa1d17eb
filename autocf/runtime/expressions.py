"""Expressions that Python offers no way to overload."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from autocf.signals import current

Thunk = Callable[[], Any]


def if_exp(test: Any, if_true: Thunk, if_false: Thunk) -> Any:
    if (staged := current.staged) is not None:
        return staged.if_exp(test, if_true, if_false)
    return if_true() if test else if_false()


def and_(value: Any, *rest: Thunk) -> Any:
    if (staged := current.staged) is not None:
        return staged.and_(value, *rest)
    for operand in rest:
        if not value:
            break
        value = operand()
    return value


def or_(value: Any, *rest: Thunk) -> Any:
    if (staged := current.staged) is not None:
        return staged.or_(value, *rest)
    for operand in rest:
        if value:
            break
        value = operand()
    return value


def both(value: Any, *rest: Thunk) -> Any:
    """`and` where only its truth is used, so that the operands need not have one type."""
    if (staged := current.staged) is not None:
        return staged.both(value, *rest)
    for operand in rest:
        if not value:
            return False
        value = operand()
    return value


def either(value: Any, *rest: Thunk) -> Any:
    """`or` where only its truth is used."""
    if (staged := current.staged) is not None:
        return staged.either(value, *rest)
    for operand in rest:
        if value:
            return True
        value = operand()
    return value


def not_(value: Any) -> Any:
    return not value if (staged := current.staged) is None else staged.not_(value)


def is_(left: Any, right: Any) -> Any:
    return left is right if (staged := current.staged) is None else staged.is_(left, right)


def in_(item: Any, container: Any) -> Any:
    return item in container if (staged := current.staged) is None else staged.in_(item, container)


def eq(left: Any, right: Any) -> Any:
    return left == right if (staged := current.staged) is None else staged.eq(left, right)


def ne(left: Any, right: Any) -> Any:
    return left != right if (staged := current.staged) is None else staged.ne(left, right)


def bound(read: Thunk, free: bool = False) -> Any:
    """Reads a variable that may be unbound. A `free` one belongs to an enclosing function."""
    try:
        value = read()
    except NameError:
        if free:
            raise
    else:
        return value if (staged := current.staged) is None else staged.bound(value, read, free)
    raise unbound_local(read.__code__.co_freevars[0])


def unbound_local(name: str) -> UnboundLocalError:
    return UnboundLocalError(f"cannot access local variable {name!r} where it is not associated with a value")


def check(test: Any, message: Thunk | None = None) -> bool:
    """The work of an `assert`."""
    if (staged := current.staged) is not None:
        staged.check(test, message)
    elif not test:
        raise AssertionError(message()) if message else AssertionError()
    return True
