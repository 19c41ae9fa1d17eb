"""Turns recursion by tail calls into a loop."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from autocf.overloads.callees import call
from autocf.staging.control.functions import driven_calls, open_calls
from autocf.staging.control.loops import while_
from autocf.staging.control.raising import open_catchers
from autocf.staging.speculation import is_generalized
from autocf.staging.trace import active
from autocf.staging.values.union import all_options, choose, where
from autocf.staging.values.weak import weak_bool


class TailCall(NamedTuple):
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


def tail(function: Any) -> Callable[..., object]:
    """A function that ends by calling itself under a tensor condition hands the call back, to be made in a loop."""
    callee: Callable[..., object] = call(function)
    current = open_calls()[-1] if open_calls() else None
    if not current or getattr(function, "__code__", None) is not current.code or is_generalized(current.code):
        return callee
    if len(open_catchers()) > current.catchers or active().registry.mark()[1] == current.facts:
        return callee
    current.finish = partial(_keep_calling, function)
    return lambda *args, **kwargs: TailCall(args, kwargs)


def _keep_calling(function: Callable[..., object], first: object) -> object:
    result = first

    def step() -> None:
        nonlocal result
        ((_, call),) = _only(result, True)
        driven_calls().append(True)
        result = function(*call.args, **call.kwargs)

    def goes_on() -> object:
        return weak_bool(where(result, lambda option: type(option) is TailCall))

    while_(goes_on, step, None, (), step.__closure__ or ())
    return choose(_only(result, False))


def _only(result: object, is_call: bool) -> list[tuple[Any, Any]]:
    return [(test, option) for test, option in all_options(result) if (type(option) is TailCall) is is_call]
