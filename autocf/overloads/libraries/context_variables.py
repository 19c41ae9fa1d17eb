"""The methods of a `ContextVar`, which is a place of the heap like a cell."""

from __future__ import annotations

import contextvars
from collections.abc import Callable
from functools import partial
from types import BuiltinMethodType

from autocf.objects.protocol import NO_ATTRIBUTE, Missing, read_fields, write
from autocf.overloads.boundary.calls import call_foreign
from autocf.overloads.table import FINDERS
from autocf.staging.control.branches import branch
from autocf.staging.control.splitting import splitting
from autocf.staging.values.union import GuardedUnion, narrow, where_missing, without

_Variable = contextvars.ContextVar[object]


class Token:
    """Stands for Python's token, which could be used on only one of the paths that are traced."""

    # So that snapshots track it: each path may use the token once.
    autocf_is_own = True
    MISSING = contextvars.Token.MISSING

    def __init__(self, var: _Variable, held: object) -> None:
        self.var, self._held, self._is_used = var, held, False

    @property
    def old_value(self) -> object:
        return _or_else(self._held, lambda: self.MISSING)

    def __enter__(self) -> Token:
        return self

    def __exit__(self, *error: object) -> None:
        _reset(self.var, self)


def _or_else(held: object, otherwise: Callable[[], object]) -> object:
    if type(held := narrow(held)) is GuardedUnion and (is_unset := where_missing(held)) is not False:
        return branch(is_unset, otherwise, partial(without, held, Missing), [held])
    return otherwise() if type(held) is Missing else held


def _get(variable: _Variable, *default: object) -> object:
    # In an empty context, `get` gives the default or raises.
    unset = partial(contextvars.Context().run, partial(variable.get, *default))
    return _or_else(read_fields(variable).get("", NO_ATTRIBUTE), unset)


def _set(variable: _Variable, value: object) -> Token:
    token = Token(variable, read_fields(variable).get("", NO_ATTRIBUTE))
    write(variable, {"": value})
    return token


@splitting
def _reset(variable: _Variable, token: object) -> None:
    if type(token) is not Token:
        return call_foreign(variable.reset, token)  # type: ignore[no-any-return]
    if token._is_used is True:
        raise RuntimeError("the token has already been used once")
    if token.var is not variable:
        raise ValueError("the token was created by a different ContextVar")
    token._is_used = True
    return write(variable, {} if type(token._held) is Missing else {"": token._held})


def _find(method: object) -> Callable[..., object] | None:
    if type(method) is not BuiltinMethodType or type(method.__self__) is not contextvars.ContextVar:
        return None
    found: dict[str, Callable[..., object]] = {"get": _get, "set": _set, "reset": _reset}
    return partial(found[method.__name__], method.__self__) if method.__name__ in found else None


FINDERS.append(_find)
