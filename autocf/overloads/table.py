"""The table of overloads: what converted code calls in place of a builtin or a library's function."""

from __future__ import annotations

import builtins
import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from autocf.errors.staging import NEEDS_VALUE
from autocf.staging.control.splitting import splitting
from autocf.staging.conversion import converted
from autocf.staging.trace import refusal

_Function = TypeVar("_Function", bound=Callable[..., object])
# By the id of the original.
OVERLOADS: dict[int, Callable[..., object]] = {}
# For callees that are made on demand, such as bound methods. Each gives an overload, or None.
FINDERS: list[Callable[[Any], Callable[..., object] | None]] = []


def overload_of(function: object) -> Callable[..., object] | None:
    return OVERLOADS.get(id(function)) or next(filter(None, (find(function) for find in FINDERS)), None)


def overload(original: object, splits: bool = True) -> Callable[[_Function], _Function]:
    """With `splits`, the overload never sees a union among its positional arguments."""

    def register(function: _Function) -> _Function:
        assert id(original) not in OVERLOADS, f"{original} has two overloads"
        OVERLOADS[id(original)] = staged = splitting(function) if splits else function
        return staged

    return register


def overload_with_prelude(module: object, plain: object, names: str) -> None:
    """Overloads each named function of the module with its namesake in `plain`, a module of the prelude."""
    for name in names.split():
        function = getattr(plain, f"{name}_" if module is builtins else name)
        overload(getattr(module, name), splits=False)(in_prelude(function))


def in_prelude(function: Callable[..., object]) -> Callable[..., Any]:
    """Converts it when it is called, since a conversion lasts for one trace."""
    return functools.wraps(function)(lambda *args, **kwargs: converted(function)(*args, **kwargs))


def with_known_options(name: str, function: Callable[..., object]) -> Callable[..., object]:
    """For an overload that takes fewer parameters than its original. The others are refused."""

    def checked(*args: object, **kwargs: object) -> object:
        try:
            inspect.signature(function).bind(*args, **kwargs)
        except TypeError as error:
            cause = f"`{name}` is not staged with these arguments ({error})"
            raise refusal(NEEDS_VALUE, cause, remedy="leave the option out, or use TensorFlow's operation.") from None
        return function(*args, **kwargs)

    return checked
