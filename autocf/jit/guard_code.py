"""The generated function that checks a guard."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from autocf.jit.call_log import CallLog
from autocf.jit.origins import Origin, Weakly


class Check(NamedTuple):
    origin: Origin
    # What must hold, in words.
    claim: str
    # False for a check that says nothing to the user, such as that `tf` is still the same module.
    is_of_note: bool = True


class Guard(NamedTuple):
    """`run(args, kwargs, log)` gives the inputs and the references, or the number of the check that failed."""

    run: Callable[[object, object, CallLog], tuple[list[tf.Tensor], list[object]] | int]
    checks: list[Check]
    # The objects that are checked by identity. Once one is dead, the guard can never hold again.
    identities: list[Weakly]

    @property
    def is_dead(self) -> bool:
        return any(each.get() is None for each in self.identities)


class GuardCode:
    """Collects the lines. The user's values and texts reach them only as constants or through `repr`."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.checks: list[Check] = [Check((), "the objects have the same structure")]
        self._constants: dict[str, object] = {}
        self._identities: list[Weakly] = []
        self._count = itertools.count()

    def constant(self, value: object) -> str:
        self._constants[name := f"c{len(self._constants)}"] = value
        return name

    def bind(self, expression: str) -> str:
        if expression.isidentifier():
            return expression
        self.lines.append(f"{(name := self.variable())} = {expression}")
        return name

    def require(self, condition: str, origin: Origin, claim: str, is_of_note: bool = True) -> None:
        self.lines += [f"n = {len(self.checks)}", f"if not ({condition}): return n"]
        self.checks.append(Check(origin, claim, is_of_note))

    def require_first(self, condition: str, claim: str) -> None:
        """Ahead of the impure calls, which are made only for a trace whose state has been checked."""
        self.require(condition, (), claim)
        self.lines[:] = [*self.lines[-2:], *self.lines[:-2]]

    def variable(self) -> str:
        return f"v{next(self._count)}"

    def weakly(self, value: object) -> str:
        """An expression for an object that the guard does not keep alive."""
        self._identities.append(held := Weakly(value))
        return f"{self.constant(held.get)}()"

    def compiled(self, inputs: Sequence[str], references: Iterable[str]) -> Guard:
        body = [*self.lines, f"return [{', '.join(inputs)}], [{', '.join(references)}]"]
        lines = ["def run(args, kwargs, log):", " n = 0", " try:", *(f"  {line}" for line in body)]
        # A value of another kind than the trace saw may lack the part that a line reads.
        lines += [" except (LookupError, AttributeError, TypeError, ValueError):", "  return n"]
        namespace: dict[str, Any] = dict(self._constants)
        exec("\n".join(lines), namespace)
        return Guard(namespace.pop("run"), self.checks, self._identities)
