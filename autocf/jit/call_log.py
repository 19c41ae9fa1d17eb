"""The impure calls that one call of a function has made so far."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, NoReturn

from autocf.errors.staging import HIDDEN_STATE
from autocf.staging.trace import refusal


class Raised(NamedTuple):
    error: Exception


class CallLog(list[tuple[object, object]]):
    """The callees and results of one call's impure calls. However many guards and traces ask, each is made once."""

    # The call's arguments, if a signature has converted them.
    arguments: tuple[tuple[object, ...], dict[str, object]] | None = None

    def result(self, number: int, function: Callable[..., object], make: Callable[[], object]) -> object:
        if number >= len(self) or self[number][0] != function:
            try:
                result = make()
            except Exception as error:
                result = Raised(error)
            self[number:] = [(function, result)]
        return self[number][1]


class NoCalls(CallLog):
    """For a trace that is made ahead of its call, and so must not draw a number or read a file."""

    def result(self, number: int, function: Callable[..., object], make: Callable[[], object]) -> NoReturn:
        raise refusal(HIDDEN_STATE, "an impure call cannot be made ahead of time")
