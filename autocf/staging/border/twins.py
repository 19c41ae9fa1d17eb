"""The table of staged twins: what converted code calls in place of a builtin or a library's function."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from autocf.staging.values.choice import Choice, Stale, narrow, split

# By the id of the original.
TWINS: dict[int, Callable[..., Any]] = {}


def splitting(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function never sees a choice among its positional arguments."""

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        args = tuple(map(narrow, args))
        for place, value in enumerate(args):
            if type(value) is Stale:
                value._refuse()
            if type(value) is Choice:
                return split(value, lambda x, n=place: wrapper(*args[:n], x, *args[n + 1 :], **kwargs), [args, kwargs])  # type: ignore[misc]
        return function(*args, **kwargs)

    return wrapper


def twin(original: Any, splits: bool = True) -> Callable[[Any], Any]:
    def register(function: Any) -> Any:
        TWINS[id(original)] = splitting(function) if splits else function
        return TWINS[id(original)]

    return register
