"""The entries for places that are not objects of their own: a cell, a global, a context variable, some attributes."""

from __future__ import annotations

from collections.abc import Sequence
from contextvars import ContextVar, Token, copy_context
from types import CellType

from autocf.errors.staging import HIDDEN_STATE
from autocf.objects.instances import change_fields, read_named
from autocf.objects.protocol import NO_ATTRIBUTE, UNBOUND, Contents, Fields, Hidden, ObjectType, Storage, register

# Only the token of its first `set` makes a context variable unset again.
_first_tokens: ContextVar[dict[ContextVar[object], Token[object]]] = ContextVar("autocf_first_tokens")


class Global:
    """One name of a module. The whole namespace would be too much to watch."""

    def __init__(self, namespace: dict[str, object], name: str) -> None:
        self.namespace, self.name = namespace, name


class Attributes:
    """Some attributes of an object, so that a snapshot leaves the others to the library or thread that owns them."""

    def __init__(self, owner: object, names: Sequence[str]) -> None:
        self.owner, self.names = owner, names


class Property:
    """An attribute that a library's code computes and stores, such as `layer.trainable`."""

    def __init__(self, owner: object, name: str) -> None:
        self.owner, self.name = owner, name


def _read_cell(cell: CellType) -> Contents:
    try:
        return {"": cell.cell_contents}
    except ValueError:
        return {}


def _write_cell(cell: CellType, contents: Fields) -> None:
    if contents:
        cell.cell_contents = contents[""]
    else:
        del cell.cell_contents


def _read_global(place: Global) -> Contents:
    return {"": place.namespace[place.name]} if place.name in place.namespace else {}


def _write_global(place: Global, contents: Fields) -> None:
    if contents:
        place.namespace[place.name] = contents[""]
    else:
        place.namespace.pop(place.name, None)


def _read_context_variable(variable: ContextVar[object]) -> Contents:
    return {"": context[variable]} if variable in (context := copy_context()) else {}


def _write_context_variable(variable: ContextVar[object], contents: Fields) -> None:
    tokens, was_set = dict(_first_tokens.get({})), variable in copy_context()
    if contents:
        token = variable.set(contents[""])
        tokens |= {} if was_set else {variable: token}
    elif was_set and variable not in tokens:
        raise HIDDEN_STATE(f"code that is not converted sets the context variable `{variable.name}`")
    elif was_set:
        variable.reset(tokens.pop(variable))
    _first_tokens.set(tokens)


def _read_attributes(place: Attributes) -> Fields:
    return read_named(place.owner, place.names)


def _read_property(place: Property) -> Contents:
    """Comparing the id first keeps `==` off tensors and arrays."""
    value = getattr(place.owner, place.name, NO_ATTRIBUTE)
    return Hidden((value if isinstance(value, (int, float, str)) else id(value), value))


def _write_property(place: Property, contents: Hidden) -> None:
    setattr(place.owner, place.name, contents.state[1])


def _write_attributes(place: Attributes, fields: Fields) -> None:
    change_fields(place.owner, _read_attributes(place), fields)


register(ObjectType(storage=Storage(_read_cell, _write_cell, lambda model: CellType(), UNBOUND)), CellType)
register(ObjectType(storage=Storage(_read_global, _write_global, missing=UNBOUND)), Global)
register(ObjectType(storage=Storage(_read_context_variable, _write_context_variable)), ContextVar)
register(ObjectType(storage=Storage(_read_attributes, _write_attributes)), Attributes)
register(ObjectType(storage=Storage(_read_property, _write_property)), Property)
