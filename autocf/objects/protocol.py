"""The one protocol for Python's objects: what each type holds, how to rebuild it, and how to read and restore it."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

_Answer = TypeVar("_Answer")


class Hidden(NamedTuple):
    """State that can be compared and perhaps restored, but that no graph can carry."""

    state: Any


Fields = dict[Any, Any]
Items = tuple[Any, ...]
# A sequence has items, and every other mutable object has fields.
Contents = Items | Fields | Hidden
Links = Callable[[Any], Iterable[object]]


class Missing:
    """Stands for a name, attribute or key that has no value. Reading it raises `error`."""

    def __init__(self, error: type[Exception]) -> None:
        self.error = error


UNBOUND, NO_ATTRIBUTE, NO_KEY = Missing(UnboundLocalError), Missing(AttributeError), Missing(KeyError)


@dataclass(frozen=True)
class Maker:
    """Takes an immutable value apart and makes it again. Values with equal makers can be joined part by part."""

    name: str
    key: Hashable
    parts: Callable[[Any], Sequence[Any]] = field(compare=False)
    make: Callable[[list[Any]], object] = field(compare=False)


class Storage(NamedTuple):
    """Reads and restores the contents of a mutable object, past any method that a subclass overrides."""

    read: Callable[[Any], Contents]
    write: Callable[[Any, Any], None]
    # Makes an empty object like the given one, if objects of this type can cross a branch by value.
    blank: Callable[[Any], object] | None = None
    missing: Missing = NO_ATTRIBUTE


def no_links(value: object) -> Iterable[object]:
    return ()


class ObjectType(NamedTuple):
    """The default describes a leaf: a value that holds nothing and cannot change."""

    # What an immutable value is made of.
    parts: Links = no_links
    # What else the object keeps alive, such as keys or fields kept in C. A snapshot cannot see these being replaced.
    references: Links = no_links
    maker: Callable[[Any], Maker | None] = lambda value: None
    storage: Storage | None = None


LEAF = ObjectType()
_MOST_CLASSES = 2048
_RESOLVED: dict[type, ObjectType] = {}
_ENTRIES: dict[type, ObjectType | Callable[[type], ObjectType]] = {}


def per_class(question: Callable[[type], _Answer]) -> Callable[[type], _Answer]:
    return functools.lru_cache(maxsize=_MOST_CLASSES)(question)


def register(entry: ObjectType | Callable[[type], ObjectType], *classes: type) -> None:
    """An entry covers subclasses too. A function gives the entry for each of them."""
    _ENTRIES.update(dict.fromkeys(classes, entry))
    _RESOLVED.clear()


def object_type(kind: type) -> ObjectType:
    if (found := _RESOLVED.get(kind)) is None:
        entry = next(_ENTRIES[base] for base in kind.__mro__ if base in _ENTRIES)
        if len(_RESOLVED) > _MOST_CLASSES:
            _RESOLVED.clear()
        found = _RESOLVED[kind] = entry if isinstance(entry, ObjectType) else entry(kind)
    return found


def storage_of(kind: type) -> Storage | None:
    return object_type(kind).storage


def storage(container: object) -> Storage:
    found = object_type(type(container)).storage
    assert found is not None, f"a {type(container).__name__} has no contents"
    return found


def parts_of(value: object) -> Iterable[object]:
    return object_type(type(value)).parts(value)


def references_of(value: object) -> Iterable[object]:
    return object_type(type(value)).references(value)


def maker_of(value: object) -> Maker | None:
    return object_type(type(value)).maker(value)


def read(container: object) -> Contents:
    return storage(container).read(container)


def read_fields(container: object) -> Fields:
    """Empty for an object that has none."""
    contents = read(container) if storage_of(type(container)) else None
    return contents if isinstance(contents, dict) else {}


def write(container: object, contents: Contents | Sequence[object]) -> None:
    storage(container).write(container, contents)


def blank_like(model: object) -> object:
    blank = storage(model).blank
    assert blank is not None, f"a {type(model).__name__} cannot be copied"
    return blank(model)


def values_in(contents: Contents) -> Collection[object]:
    return contents.values() if isinstance(contents, dict) else () if type(contents) is Hidden else contents


def same_contents(a: Contents, b: Contents) -> bool:
    if type(a) is Hidden:
        return a == b
    if len(a) != len(b) or (type(a) is dict and any(x is not y and x != y for x, y in zip(a, b, strict=True))):
        return False
    return all(map(operator.is_, values_in(a), values_in(b)))


def held_by(value: object) -> list[object]:
    """The contents of a mutable object, or the parts of an immutable one."""
    entry = object_type(type(value))
    return [*values_in(entry.storage.read(value))] if entry.storage else [*entry.parts(value)]


def walk(roots: Iterable[object], links: Links = held_by, seen: dict[int, object] | None = None) -> Iterator[Any]:
    """Each object that the roots lead to, once, but for plain numbers and None. `seen` gathers them by id."""
    pending, seen = [*roots][::-1], {} if seen is None else seen
    while pending:
        value = pending.pop()
        if type(value) not in _SCALARS and id(value) not in seen:
            seen[id(value)] = value
            yield value
            pending += [*links(value)][::-1]


_SCALARS = frozenset({int, float, bool, bytes, type(None)})
