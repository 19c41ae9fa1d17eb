"""The cond registry: the predicates that enclose the code being traced, and all that follows from them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

import tensorflow as tf

from autocf.errors import Location
from autocf.lowering.regions import encloses_here
from autocf.tf_private.emitting import emit

# A Python bool where the answer is known, else a scalar bool tensor.
Predicate: TypeAlias = "tf.Tensor | bool"
Fact = tuple[tf.Tensor, bool]


class Step(NamedTuple):
    location: Location | None
    meaning: str

    def __str__(self) -> str:
        return f"{self.location}: {self.location.text}  ({self.meaning})" if self.location else self.meaning


class Registry:
    def __init__(self) -> None:
        self.path: list[Step] = []
        self._known: dict[int, Fact] = {}
        self._implied: dict[tuple[int, bool], list[Fact]] = {}
        # The operator and operands of the predicates made here.
        self._made: dict[int, tuple[str, tuple[tf.Tensor, ...], tf.Tensor]] = {}
        self._negations: dict[int, tf.Tensor] = {}
        self._truths: dict[int, tuple[tf.Tensor, tf.Tensor]] = {}
        self._kept: list[tf.Tensor] = []

    def mark(self) -> tuple[int, int]:
        return len(self.path), len(self._known)

    def rewind(self, mark: tuple[int, int]) -> None:
        del self.path[mark[0] :]
        while len(self._known) > mark[1]:
            self._known.popitem()

    def since(self, mark: tuple[int, int]) -> list[Fact]:
        return list(self._known.values())[mark[1] :]

    def assume(self, facts: Iterable[Fact]) -> None:
        pending = list(facts)
        while pending:
            predicate, value = fact = pending.pop()
            if isinstance(predicate, bool) or id(predicate) in self._known:
                continue
            self._known[id(predicate)] = fact
            pending += self._implied.get((id(predicate), value), ())
            operator, operands, _ = self._made.get(id(predicate), ("", (), None))
            if operator == "not":
                pending.append((operands[0], not value))
            elif operator == ("and" if value else "or"):
                pending += [(operand, value) for operand in operands]

    def imply(self, predicate: Predicate, value: bool, facts: Iterable[Fact]) -> None:
        """Records that the facts hold wherever the predicate has this value."""
        if not isinstance(predicate, bool):
            self._kept.append(predicate)
            self._implied.setdefault((id(predicate), value), []).extend(facts)

    def decide(self, predicate: Predicate) -> Predicate:
        """A Python bool if the path has settled the predicate."""
        if isinstance(predicate, bool):
            return predicate
        if id(predicate) in self._known:
            return self._known[id(predicate)][1]
        operator, operands, _ = self._made.get(id(predicate), ("", (), None))
        values = [self.decide(operand) for operand in operands]
        if operator == "not":
            return not values[0] if isinstance(values[0], bool) else predicate
        if any(value is (operator == "or") for value in values):
            return operator == "or"
        return operator == "and" if values and all(isinstance(value, bool) for value in values) else predicate

    def truth_of(self, tensor: tf.Tensor, predicate: tf.Tensor | None = None) -> tf.Tensor | None:
        """Remembers the predicate that a number was turned into, so that testing it again is folded."""
        if predicate is not None:
            self._truths[id(tensor)] = tensor, predicate
        known = self._truths.get(id(tensor))
        return known[1] if known and (id(known[1]) in self._known or encloses_here(known[1])) else None

    def not_(self, predicate: Predicate) -> Predicate:
        if isinstance(predicate, bool):
            return not predicate
        known = self._negations.get(id(predicate))
        if known is None or not encloses_here(known):
            known = self._negations[id(predicate)] = self._make("not", emit("LogicalNot", predicate), predicate)
            self._negations[id(known)] = predicate
        return known

    def and_(self, left: Predicate, right: Predicate) -> Predicate:
        if isinstance(left, bool) or isinstance(right, bool):
            known, other = (left, right) if isinstance(left, bool) else (right, left)
            return other if known else False
        return left if left is right else self._make("and", emit("LogicalAnd", left, right), left, right)

    def any(self, predicates: Iterable[Predicate]) -> Predicate:
        result: Predicate = False
        for predicate in predicates:
            if predicate is True or self._negations.get(id(result)) is predicate:
                return True
            if result is False:
                result = predicate
            elif predicate is not False and predicate is not result:
                result = self._make("or", emit("LogicalOr", result, predicate), result, predicate)
        return result

    def _make(self, operator: str, result: tf.Tensor, *operands: tf.Tensor) -> tf.Tensor:
        self._made[id(result)] = operator, operands, result
        return result
