"""Which passes to run."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from autocf.passes.plan import Pass

NAME = re.compile(r"\w[\w-]*")
_TERM = re.compile(rf"[\s,]*(?:([-+&@]?)({NAME.pattern})(\()?|(\))|$)")


class PassError(ValueError):
    """A registration or query that makes no sense."""


@dataclass(frozen=True)
class Query:
    """A choice of passes. Each word is the name of a pass, the name of a database, or a tag.

    Attributes:
        include: `+word` adds passes that are off by default.
        require: `&word` keeps only those optional passes that carry the word.
        exclude: `-word` drops optional passes.
        subqueries: `database(terms)` applies further terms inside that database only.
        stop_after: `@name` ends the run after that pass or database.
        extra: functions to run at the end, for this query only.
    """

    include: frozenset[str] = frozenset()
    require: frozenset[str] = frozenset()
    exclude: frozenset[str] = frozenset()
    subqueries: tuple[tuple[str, Query], ...] = ()
    stop_after: str | None = None
    extra: tuple[Pass, ...] = ()

    @classmethod
    def of(cls, passes: Passes) -> Query:
        """Reads what users give as `passes=`: text, a query, a function, or several of these."""
        if passes is None:
            return cls()
        if isinstance(passes, Query):
            return passes
        if isinstance(passes, str):
            return _parse(_terms(passes), nested=False)
        if callable(passes):
            return cls(extra=(passes,))
        if not isinstance(passes, Iterable) or isinstance(passes, bytes):
            raise PassError(f"passes must be text such as '-optimize', a Query or a list of these, not {passes!r}")
        query = cls()
        for part in passes:
            query |= cls.of(part)
        return query

    def __or__(self, other: Query) -> Query:
        return Query(
            self.include | other.include,
            self.require | other.require,
            self.exclude | other.exclude,
            self.subqueries + other.subqueries,
            other.stop_after or self.stop_after,
            self.extra + other.extra,
        )

    def words(self) -> set[str]:
        """The words used outside sub-queries, and the names of the databases that have one."""
        named = {name for name, _ in self.subqueries} | ({self.stop_after} if self.stop_after else set())
        return {*self.include, *self.require, *self.exclude, *named}

    def inside(self, database: str) -> Query:
        """The query that holds inside a nested database."""
        query = self
        for name, subquery in self.subqueries:
            if name == database:
                query |= subquery
        return query

    def limited_to(self, words: set[str]) -> Query:
        return replace(
            self,
            include=self.include & words,
            require=self.require & words,
            exclude=self.exclude & words,
            subqueries=tuple(pair for pair in self.subqueries if pair[0] in words),
            stop_after=self.stop_after if self.stop_after in words else None,
        )


Passes = Query | str | Pass | Iterable[Query | str | Pass | None] | None


def _terms(text: str) -> Iterator[re.Match[str]]:
    position = 0
    while position < len(text):
        term = _TERM.match(text, position)
        if not term:
            raise PassError(f"cannot read {text[position:].strip()!r} as passes: write +name, &name, -name or @name")
        position = term.end()
        yield term


def _parse(terms: Iterator[re.Match[str]], nested: bool) -> Query:
    query = Query()
    for term in terms:
        sign, word, opens, closes = term.groups()
        if closes:
            if not nested:
                raise PassError(f"unmatched ')' in the passes {term.string!r}")
            return query
        if opens:
            if sign:
                raise PassError(f"a sub-query takes no sign: write {word}(...)")
            query |= Query(subqueries=((word, _parse(terms, nested=True)),))
        elif sign == "@":
            query |= Query(stop_after=word)
        elif sign == "-":
            query |= Query(exclude=frozenset([word]))
        elif sign == "&":
            query |= Query(require=frozenset([word]))
        elif word:
            query |= Query(include=frozenset([word]))
    if nested:
        raise PassError("a sub-query of the passes lacks its ')'")
    return query
