"""Runs code once for each option of a guarded union, under that option's predicate."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

from autocf.objects.protocol import Missing
from autocf.staging.control.branches import branch
from autocf.staging.control.raising import throw
from autocf.staging.registry import Predicate
from autocf.staging.trace import active
from autocf.staging.values.staged import Poison
from autocf.staging.values.union import GuardedUnion, narrow, options_of

_Function = TypeVar("_Function", bound=Callable[..., object])


def split(value: Any, function: Callable[[Any], object], roots: Iterable[object] = ()) -> Any:
    """Calls the function on each option, under that option's predicate."""

    def among(options: list[tuple[Predicate, object]]) -> object:
        if len(options) > 1:
            # A short chain can become a switch; a long one must not nest deeply.
            cut = 1 if len(options) <= 8 else len(options) // 2
            test = active().registry.any(test for test, _ in options[:cut])
            return branch(test, lambda: among(options[:cut]), lambda: among(options[cut:]), [value, function, *roots])
        ((test, option),) = options
        active().registry.assume([(test, True)])
        if type(option) is Missing:
            throw(option.error(f"the branch or loop at {value.autocf_origin} left this without a value"))
        if isinstance(option, Poison):
            option._refuse()
        if option is not None and type(option) is not object:
            return function(option)
        try:
            # No input need get here with a mere marker, though the registry cannot always tell.
            return function(option)
        except (TypeError, AttributeError, ValueError) as error:
            throw(error)

    return among(options_of(value))


def splitting(function: _Function, roots: Iterable[object] = ()) -> _Function:
    """The function never sees a union among its positional arguments."""

    @functools.wraps(function)
    def wrapper(*args: object, **kwargs: object) -> object:
        args = tuple(map(narrow, args))
        for place, value in enumerate(args):
            if isinstance(value, Poison):
                value._refuse()
            if type(value) is GuardedUnion:
                again = functools.partial(_with_argument, wrapper, args, kwargs, place)
                return split(value, again, [args, kwargs, *roots])
        return function(*args, **kwargs)

    return cast(_Function, wrapper)


def _with_argument(
    function: Callable[..., object], args: tuple[object, ...], kwargs: dict[str, object], place: int, value: object
) -> object:
    return function(*args[:place], value, *args[place + 1 :], **kwargs)
