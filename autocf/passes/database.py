"""Databases of passes, which nest."""

from __future__ import annotations

import difflib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, TypeVar

from autocf.passes.plan import Pass, Plan, Rounds, Rules, Step
from autocf.passes.query import NAME, PassError, Passes, Query

OPTIONAL = "optimize"

Item = TypeVar("Item", bound="Pass | Database")


@dataclass
class Entry:
    name: str
    item: Pass | Database
    tags: set[str]
    default: bool
    role: str


class Database:
    """Passes and nested databases, in order. Subclasses say how they run."""

    roles: ClassVar[tuple[str, ...]] = ("main",)
    # Counts changes to any database, so that cached plans and results can tell that they are stale.
    revision: ClassVar[int] = 0

    def __init__(self, name: str) -> None:
        self.name = name
        self._entries: list[Entry] = []
        self._parents: list[Database] = []

    def register(
        self,
        name: str,
        item: Item,
        *tags: str,
        before: str | None = None,
        after: str | None = None,
        default: bool = True,
        role: str = "main",
    ) -> Item:
        """Adds a pass or a database. A database may be registered again under another name.

        Args:
            before, after: a neighbour in this database; with neither, the item goes last.
            default: False keeps it off until a query includes it.
            role: "cleanup" or "final", in a `FixedPoint`.
        """
        if not (callable(item) or isinstance(item, Database)):
            raise PassError(f"{name!r} must be a function or a database, not {type(item).__name__}")
        if role not in self.roles:
            raise PassError(f"a pass of {self.name!r} has the role {' or '.join(self.roles)}, not {role!r}")
        if before and after:
            raise PassError(f"give {name!r} either before= or after=")
        entry = Entry(name, item, set(tags), default, role)
        self._refuse_clashes(entry)
        position = self._position(before) if before else self._position(after) + 1 if after else len(self._entries)
        self._entries.insert(position, entry)
        if isinstance(item, Database):
            item._parents.append(self)
        Database.revision += 1
        return item

    def unregister(self, name: str) -> None:
        item = self._entries.pop(self._position(name)).item
        if isinstance(item, Database):
            item._parents.remove(self)
        Database.revision += 1

    def add_tags(self, name: str, *tags: str) -> None:
        self._refuse_bad_tags(set(tags))
        self._find(name).tags.update(tags)
        Database.revision += 1

    def remove_tags(self, name: str, *tags: str) -> None:
        entry = self._find(name)
        if missing := set(tags) - entry.tags:
            raise PassError(f"{name!r} has no tag {min(missing)!r}")
        entry.tags.difference_update(tags)
        Database.revision += 1

    def __getitem__(self, name: str) -> Any:
        """The pass or database of that name, at any depth."""
        return self._find(name).item

    def names(self) -> set[str]:
        return {self.name, *(entry.name for entry in self._walk())}

    def words(self) -> set[str]:
        """Every name and tag that a query may use."""
        return self.names().union([OPTIONAL], *(entry.tags for entry in self._walk()))

    def select(self, passes: Passes = None) -> Plan:
        query = Query.of(passes)
        self._check(query)
        plan, _ = self._select(self.name, query.inside(self.name), {self.name}, True)
        extra = [Step(getattr(function, "__name__", "extra"), (), function) for function in query.extra]
        return Plan(self.name, (plan, *extra))

    def describe(self, passes: Passes = None) -> str:
        """The tree, with tags, first lines of docstrings, and what the query leaves off."""
        chosen = set(self.select(passes).names())
        rows = list(self._rows(self.name, "", "", chosen))
        widths = [max(len(row[column]) for row in rows) for column in (0, 1)]
        return "\n".join(f"{name:{widths[0]}}  {marks:{widths[1]}}  {doc}".rstrip() for name, marks, doc in rows)

    def _plan(self, name: str, steps: dict[str, list[Plan]]) -> Plan:
        raise NotImplementedError

    def _kind(self) -> str:
        raise NotImplementedError

    def _rows(self, name: str, marks: str, indent: str, chosen: set[str]) -> Iterator[tuple[str, str, str]]:
        yield indent + name, marks, f"({self._kind()})"
        for entry in self._entries:
            marks = " ".join(sorted(entry.tags) + [f"({entry.role})"] * (entry.role != "main"))
            if isinstance(entry.item, Database):
                yield from entry.item._rows(entry.name, marks, indent + "  ", chosen)
            else:
                summary = (entry.item.__doc__ or "").strip().partition("\n")[0]
                yield f"{indent}  {entry.name}", marks if entry.name in chosen else f"{marks} (off)".strip(), summary

    def _select(self, name: str, query: Query, inherited: set[str], default: bool) -> tuple[Plan, bool]:
        """The plan, and whether the query stops inside it."""
        steps: dict[str, list[Plan]] = {role: [] for role in self.roles}
        stopped = False
        for entry in self._entries:
            words, on = inherited | entry.tags | {entry.name}, default and entry.default
            if isinstance(entry.item, Database):
                plan, stopped = entry.item._select(entry.name, query.inside(entry.name), words, on)
                steps[entry.role].append(plan)
            elif _is_chosen(entry.name, words, on, query):
                steps[entry.role].append(Step(entry.name, (), entry.item))
            if stopped := stopped or query.stop_after == entry.name:
                break
        return self._plan(name, steps), stopped

    def _check(self, query: Query) -> None:
        _refuse_unknown(query.words(), self.words())
        if query.stop_after and query.stop_after not in self.names():
            raise PassError(f"{query.stop_after!r} is a tag; stop after a pass or a database")
        for name, subquery in query.subqueries:
            inner = self if name == self.name else self[name] if name in self.names() else None
            if not isinstance(inner, Database):
                raise PassError(f"{name!r} is not a database, so it takes no sub-query")
            if subquery.extra:
                raise PassError("extra passes belong to the whole query, not to a sub-query")
            inner._check(subquery)

    def _walk(self) -> Iterator[Entry]:
        for entry in self._entries:
            yield entry
            if isinstance(entry.item, Database):
                yield from entry.item._walk()

    def _around(self) -> list[Database]:
        return [self, *(outer for parent in self._parents for outer in parent._around())]

    def _find(self, name: str) -> Entry:
        entries = {entry.name: entry for entry in self._walk()}
        _refuse_unknown({name}, set(entries))
        return entries[name]

    def _position(self, name: str) -> int:
        names = [entry.name for entry in self._entries]
        _refuse_unknown({name}, set(names))
        return names.index(name)

    def _refuse_bad_tags(self, tags: set[str]) -> None:
        for tag in tags:
            if not NAME.fullmatch(tag):
                raise PassError(f"{tag!r} cannot be a tag: use letters, digits, '_' and '-'")
            if tag != OPTIONAL and any(tag in database.names() for database in self._around()):
                raise PassError(f"the tag {tag!r} is already the name of a pass or database")

    def _refuse_clashes(self, new: Entry) -> None:
        if not NAME.fullmatch(new.name):
            raise PassError(f"{new.name!r} cannot name a pass: use letters, digits, '_' and '-'")
        if new.item in self._around():
            raise PassError(f"{new.name!r} would contain itself")
        self._refuse_bad_tags(new.tags)
        inner = list(new.item._walk()) if isinstance(new.item, Database) else []
        for database in self._around():
            # The entries of a database that is reused do not clash with themselves.
            known, taken = {id(entry) for entry in database._walk()}, database.words()
            for entry in (new, *inner):
                if id(entry) not in known and entry.name in taken:
                    raise PassError(f"{entry.name!r} is already a name or tag in {database.name!r}")


class Sequence(Database):
    """Runs each pass once, in order."""

    def _plan(self, name: str, steps: dict[str, list[Plan]]) -> Plan:
        return Plan(name, tuple(steps["main"]))

    def _kind(self) -> str:
        return "in sequence"


class FixedPoint(Database):
    """Repeats its passes until none returns a new subject, or for `max_rounds`.

    Passes with the role "cleanup" run after each change; those with the role "final" run once, at the end.
    """

    roles = ("main", "cleanup", "final")

    def __init__(self, name: str, max_rounds: int = 8) -> None:
        super().__init__(name)
        self.max_rounds = max_rounds

    def _plan(self, name: str, steps: dict[str, list[Plan]]) -> Plan:
        cleanup, final = (Plan(role, tuple(steps[role])) for role in ("cleanup", "final"))
        return Rounds(name, tuple(steps["main"]), cleanup, final, self.max_rounds)

    def _kind(self) -> str:
        return f"to a fixed point, at most {self.max_rounds} rounds"


class Sweep(Database):
    """Node rules that share one walk.

    `walk(subject, rule)` calls `rule` on each node in dependency order, with any arguments it likes, and returns the
    rewritten subject. A rule takes those arguments and returns a replacement, or None to pass.
    """

    def __init__(self, name: str, walk: Pass) -> None:
        super().__init__(name)
        self.walk = walk

    def _refuse_clashes(self, new: Entry) -> None:
        if isinstance(new.item, Database):
            raise PassError(f"{self.name!r} holds node rules, and {new.name!r} is a database")
        super()._refuse_clashes(new)

    def _plan(self, name: str, steps: dict[str, list[Plan]]) -> Plan:
        return Rules(name, tuple(steps["main"]), self.walk)

    def _kind(self) -> str:
        return "node rules in one sweep"


def split(passes: Passes, *databases: Database) -> list[Query]:
    """One query for each database, holding the terms whose words it knows. Extra passes go to the last."""
    query = Query.of(passes)
    _refuse_unknown(query.words(), set().union(*(database.words() for database in databases)))
    parts = [query.limited_to(database.words()) for database in databases]
    return [*(replace(part, extra=()) for part in parts[:-1]), *parts[-1:]]


def _is_chosen(name: str, words: set[str], default: bool, query: Query) -> bool:
    wanted, excluded = default or bool(words & query.include), words & query.exclude
    if OPTIONAL in words:
        return wanted and not excluded and query.require <= words
    if wanted and excluded and default:
        raise PassError(f"-{min(excluded)} would drop the pass {name!r}, which is required")
    return wanted and not excluded


def _refuse_unknown(words: set[str], known: set[str]) -> None:
    for word in sorted(words - known):
        close = difflib.get_close_matches(word, known, 1)
        hint = f"did you mean {close[0]!r}?" if close else "`autocf passes` lists them"
        raise PassError(f"no pass, database or tag is named {word!r}; {hint}")
