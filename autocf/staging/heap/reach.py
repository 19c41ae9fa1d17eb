"""Finds the part of the heap that some values lead to.

An object that was made in the call is followed whole. An older one is followed only by the names that the traced code
uses, so data that it never names costs nothing, and what other threads write there is never undone.
"""

from __future__ import annotations

import functools
import gc
import inspect
import operator
import types
from collections import ChainMap
from collections.abc import Collection, Container, Hashable, Iterable
from types import FunctionType, ModuleType
from typing import Any, cast

import numpy as np
import tensorflow as tf

from autocf.errors import Location
from autocf.loader import is_library
from autocf.objects.classes import (
    attributes_of,
    functions_in,
    is_built_on_framework,
    is_consumable,
    is_dispatcher,
    is_framework,
    is_long_data,
    is_model,
    is_own,
    is_plain_class,
    own_bases,
    package_of,
    reads_own_contents,
)
from autocf.objects.instances import fingerprint, has_private_state, is_hidden_data, read_named
from autocf.objects.places import Attributes, Global, Property
from autocf.objects.protocol import (
    Contents,
    Hidden,
    ObjectType,
    Storage,
    held_by,
    object_type,
    per_class,
    read,
    register,
    values_in,
    walk,
)
from autocf.objects.records import function_parts
from autocf.staging.conversion import convert_class, is_convertible, is_prelude
from autocf.staging.heap.names import usage
from autocf.staging.heap.threads import CONTAINERS, sharing
from autocf.staging.trace import TraceLocal, active
from autocf.staging.values.weak import Weak
from autocf.tf_private import keras_calls, tracing

# A container and its contents, by the container's id.
Places = dict[int, tuple[Any, Contents]]
# Counts the uses of an object whose state cannot be read, such as an iterator or a file, and says where the last was.
use_counts: TraceLocal[dict[int, tuple[object, int, Location | None]]] = TraceLocal(dict)
_generator_links: TraceLocal[dict[int, tuple[object, list[object]]]] = TraceLocal(dict)
_LEAVES = {str, Weak, tracing.SymbolicTensor, tf.DType}
# The state of a layer that its user's code changes through Keras' methods.
_OF_A_LAYER = ("built", *keras_calls.LOSS_LISTS)


class Uses:
    """The place for the state of an object that cannot be read: how often it has been used."""

    def __init__(self, owner: object, name: None = None) -> None:
        self.owner = owner


def _read_uses(place: Uses) -> Contents:
    """Python's own operators may move a built-in iterator on, unseen."""
    is_watched = type(place.owner).__module__ == "builtins" and id(place.owner) not in usage().lasting
    left = operator.length_hint(place.owner) if is_watched else None
    return Hidden((use_counts().get(id(place.owner), (None, 0))[1], left, fingerprint(place.owner)))


register(ObjectType(storage=Storage(_read_uses, lambda place, contents: None)), Uses)


class Reach:
    """`seen` holds every object met, `places` the mutable ones, and `names` what their holders call them."""

    def __init__(
        self,
        roots: Iterable[object],
        overlay: Places | None = None,
        known: Container[int] = (),
        seen: dict[int, Any] | None = None,
    ) -> None:
        """Contents come from `overlay` where it has them. The walk does not enter the objects in `known`."""
        self.seen = {} if seen is None else seen
        self.places: Places = {}
        self.names: dict[int, str] = {}
        # For the lists and dicts inside a library's container, that container.
        self.owners: dict[int, object] = {}
        self.overlay, self.known, self.usage = overlay or {}, known, usage()
        # The objects that lead further once more names are known.
        self._by_name: list[object] = []
        self.watches_threads = self.seen is self.usage.lasting and not active().outer and sharing().has_others
        self.extend(roots)

    def extend(self, roots: Iterable[object]) -> None:
        for _ in walk(self._unknown(roots), lambda value: self._unknown(self._visit(value)), self.seen):
            pass

    def revisit(self, loaded: Collection[str]) -> None:
        """Follows names that code has only now begun to use. So far it cannot have changed what they hold."""
        self.extend([link for owner in self._by_name for link in self._named(owner, loaded)])

    def _unknown(self, values: Iterable[object]) -> list[object]:
        return [value for value in values if type(value) not in _LEAVES and id(value) not in self.known]

    def _visit(self, value: Any) -> list[object]:
        kind = type(value)
        entry = object_type(kind)
        if kind is types.GeneratorType:
            return [self.usage.place(Uses, value, None), *links_of_generator(value)]
        links = [*entry.parts(value), *entry.references(value), *own_bases(kind)[:1]]
        if isinstance(value, (dict, set, frozenset)) and id(value) in self.usage.lasting:
            self.usage.identified.update((id(key), key) for key in value if is_own(type(key)))
        if issubclass(kind, type):
            convert_class(value)
            links += own_bases(value)[1:]
        if self._goes_by_name(value, entry):
            self._by_name.append(value)
            return links + self._named(value, self.usage.loaded)
        if kind is FunctionType:
            return self._function(value)
        if entry.storage is None:
            return links
        _, contents = self.places[id(value)] = self.overlay.get(id(value)) or (value, entry.storage.read(value))
        held = values_in(contents)
        if self.watches_threads:
            _share(value, contents, links)
        if type(value) is Global:
            self.names[id(value)] = value.name
        elif issubclass(kind, type):
            links += [function for member in vars(value).values() for function in functions_in(member)]
        elif reads_own_contents(kind):
            inner = [part for each in held if type(each) is list and kind is ChainMap for part in each]
            self.owners.update((id(part), value) for part in (*held, *inner))
        return [*held, *links]

    def _goes_by_name(self, value: object, entry: ObjectType) -> bool:
        kind, is_lasting = type(value), id(value) in self.usage.lasting
        if kind is FunctionType:
            return is_lasting
        if issubclass(kind, type):
            return is_lasting or not is_own(cast(type, value))
        if entry.storage:
            return is_lasting and entry.storage.read is read_named and is_plain_class(kind)
        return issubclass(kind, ModuleType) or is_opaque(kind)

    def _named(self, owner: Any, loaded: Collection[str]) -> list[object]:
        """The attributes that these names read, and the places that the stored names write."""
        kind, use = type(owner), self.usage
        if issubclass(kind, ModuleType):
            held = vars(owner)
            read = [] if is_library(owner) else [use.place(Global, held, name) for name in sorted(held.keys() & loaded)]
            stored = use.stored & held.keys() if is_library(owner) else use.stored
            return [*read, *(use.place(Global, held, name) for name in sorted(stored))]
        if issubclass(kind, type):
            if not is_own(owner):
                return []
            members = [
                x for name, x in vars(owner).items() if name not in use.stored and (name in loaded or is_behaviour(x))
            ]
            functions = [function for member in members for function in functions_in(member)]
            return [*members, *functions, *(use.place(Attributes, owner, batch) for batch in use.batches)]
        if kind is FunctionType:
            is_entered = id(owner.__code__) in use.entered or not is_convertible(owner)
            links = self._function(owner) if is_entered else []
            if not is_convertible(owner):
                return links
        else:
            may_change = is_hidden_data(kind) or not is_built_on_framework(kind)
            links = [use.place(Uses, owner, None)] if is_opaque(kind) and may_change else []
        if is_own(kind) or kind is FunctionType or not has_private_state(kind) or is_model(kind):
            # What a stored name holds now may be new. Its place holds the old value.
            fields, cached = read_named(owner, None if id(owner) in use.exposed else loaded), _cached_names(kind)
            links += [value for name, value in fields.items() if name not in use.stored and name not in cached]
            links += [use.place(Attributes, owner, cached)] if cached else []
        if is_model(kind):
            links += [use.place(Attributes, owner, _OF_A_LAYER), *inner_models(owner)]
        for batch in use.batches:
            computed, is_open = _layout(cast(Hashable, kind), batch)
            links += [use.place(Property, owner, name) for name in computed]
            if is_open or not attributes_of(owner).keys().isdisjoint(batch):
                links.append(use.place(Attributes, owner, batch))
        return links

    def _function(self, function: FunctionType) -> list[object]:
        code, cells = function.__code__, function.__closure__ or ()
        if is_dispatcher(function):
            return list(vars(function)["registry"].values())
        if is_library(function) and not is_prelude(function.__globals__):
            if is_framework(function) or not cells:
                return [vars(function).get("__wrapped__")]
            # A library's own variables are not ours to carry, but its wrappers lead to the user's functions.
            return [each for cell in cells for each in values_in(read(cell))]
        self.names.update(zip(map(id, cells), code.co_freevars, strict=True))
        links = function_parts(function)
        if id(function) not in self.usage.lasting:
            links.append(vars(function))
        if id(code) in self.usage.entered and not is_prelude(function.__globals__):
            links += self.usage.globals_of(code, function.__globals__)
        return links


def _share(place: object, contents: Contents, links: list[object]) -> None:
    """A library may change the containers in its objects unseen, and `+=` the one in an attribute that is stored."""
    if type(place) in CONTAINERS:
        sharing().watch(place, contents)
    elif type(place) not in (Global, types.CellType):
        sharing().ignore([*values_in(contents), *links])


def is_behaviour(member: object) -> bool:
    """Whether Python or a library may use this member of a class with no code of the user's naming it."""
    return (callable(member) and not isinstance(member, type)) or hasattr(type(member), "__get__")


@per_class
def _cached_names(kind: type) -> tuple[str, ...]:
    members = (pair for base in own_bases(kind) for pair in vars(base).items())
    return tuple(name for name, member in members if isinstance(member, functools.cached_property))


@per_class
def is_opaque(kind: type) -> bool:
    """Whether such an object may have state that no snapshot can read whole."""
    if is_consumable(kind):
        return True
    if package_of(kind) == "autocf" or issubclass(kind, (tf.Tensor, np.generic, tf.Operation, tf.Graph)):
        return False
    if has_private_state(kind):
        return True
    return object_type(kind).parts is functions_in and kind.__module__ != "builtins"


@functools.lru_cache(maxsize=4096)
def _layout(kind: type, names: tuple[str, ...]) -> tuple[list[str], bool]:
    """Those of the names that a library's code stores on such an object, and whether the user may add attributes."""
    inherited = (base for base in kind.__mro__[:-1] if not is_own(base))
    members = {name: vars(base)[name] for base in inherited for name in names if name in vars(base)}
    computed = [
        name
        for name, member in members.items()
        if inspect.getattr_static(kind, name) is member
        and (member.fset if isinstance(member, property) else hasattr(member, "__set__"))
    ]
    return computed, is_own(kind) or is_model(kind) or kind in (FunctionType, types.SimpleNamespace)


def inner_models(model: object) -> list[object]:
    """The layers and modules inside a model, which Keras calls under no name of the user's."""
    fields = attributes_of(model)
    # `tf_keras` lists the container that holds a layer, and not the layer.
    listed = walk([fields.get(name) for name in keras_calls.LAYER_LISTS], _items_unless_data)
    return [
        each for each in (*fields.values(), *listed) if is_model(type(each)) or is_own(type(each)) and callable(each)
    ]


def _items_unless_data(value: object) -> Iterable[object]:
    return held_by(value) if isinstance(value, (list, tuple, dict)) and not is_long_data(value) else ()


def links_of_generator(generator: Any) -> list[object]:
    """What it used, or will use, from its start. Only the collector shows a frame's cells; the free ones come last."""
    known = _generator_links()
    if id(generator) not in known and inspect.getgeneratorstate(generator) == inspect.GEN_CREATED:
        code, frame = generator.gi_code, generator.gi_frame
        cells = [each for each in gc.get_referents(generator, frame) if type(each) is types.CellType]
        function = types.FunctionType(code, frame.f_globals, closure=tuple(cells[len(cells) - len(code.co_freevars) :]))
        arguments = [value for name, value in frame.f_locals.items() if name not in code.co_freevars]
        known[id(generator)] = generator, [function, *arguments]
    return known.get(id(generator), (None, []))[1]
