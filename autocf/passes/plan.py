"""Selected passes, ready to run."""

from __future__ import annotations

import collections
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar, cast

from autocf.errors import AutocfError

# What the passes rewrite: a syntax tree, or a program.
Subject = TypeVar("Subject")
# A pass takes a subject. A node rule takes whatever the walk of its sweep hands it.
Pass = Callable[..., object]


class PassFailed(RuntimeError):
    """A pass raised. The original exception is the cause."""

    def __init__(self, name: str, error: Exception) -> None:
        super().__init__(f"the pass {name!r} failed: {type(error).__name__}: {error}")
        self.name = name


@dataclass
class Report:
    """What a run did: seconds and number of changes by pass, and the fixed points that hit their cap."""

    seconds: dict[str, float] = field(default_factory=lambda: collections.defaultdict(float))
    fired: collections.Counter[str] = field(default_factory=collections.Counter)
    capped: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        width = max(map(len, self.seconds), default=0)
        rows = (f"{name:{width}}  {1000 * spent:8.2f} ms" for name, spent in self.seconds.items())
        return "\n".join([*rows, *(f"{name} stopped at its cap" for name in self.capped)])


@dataclass(frozen=True)
class Plan:
    """Runs its steps once each, in order."""

    name: str
    steps: tuple[Plan, ...]

    def run(self, subject: Subject, report: Report | None = None) -> Subject:
        """The rewritten subject: the same object if no pass replaced it."""
        return self._apply(subject, Report() if report is None else report)

    def names(self) -> list[str]:
        """The passes that will run."""
        return [name for step in self.steps for name in step.names()]

    def _apply(self, subject: Subject, report: Report) -> Subject:
        for step in self.steps:
            subject = step._apply(subject, report)
        return subject


@dataclass(frozen=True)
class Step(Plan):
    """One pass, or one node rule."""

    function: Pass

    def names(self) -> list[str]:
        return [self.name]

    def attempt(self, report: Report, *arguments: object) -> object:
        start = time.perf_counter()
        try:
            return self.function(*arguments)
        except (AutocfError, PassFailed, RecursionError):
            raise
        except Exception as error:
            raise PassFailed(self.name, error) from error
        finally:
            report.seconds[self.name] += time.perf_counter() - start

    def _apply(self, subject: Subject, report: Report) -> Subject:
        result = self.attempt(report, subject)
        if result is None or result is subject:
            return subject
        report.fired[self.name] += 1
        return cast(Subject, result)


@dataclass(frozen=True)
class Rounds(Plan):
    """Repeats its steps until none gives a new subject."""

    cleanup: Plan
    final: Plan
    max_rounds: int

    def names(self) -> list[str]:
        return super().names() + self.cleanup.names() + self.final.names()

    def _apply(self, subject: Subject, report: Report) -> Subject:
        for _ in range(self.max_rounds):
            before = subject
            for step in self.steps:
                result = step._apply(subject, report)
                if result is not subject:
                    subject = self.cleanup._apply(result, report)
            if subject is before:
                break
        else:
            report.capped.append(self.name)
        return self.final._apply(subject, report)


@dataclass(frozen=True)
class Rules(Plan):
    """Offers each node to its rules in one walk; the first that answers replaces the node."""

    walk: Pass

    def _apply(self, subject: Subject, report: Report) -> Subject:
        rules = [step for step in self.steps if isinstance(step, Step)]

        def first_answer(*node: object) -> object:
            for rule in rules:
                if (answer := rule.attempt(report, *node)) is not None:
                    report.fired[rule.name] += 1
                    return answer
            return None

        if not rules:
            return subject
        return Step(self.name, (), lambda whole: self.walk(whole, first_answer))._apply(subject, report)
