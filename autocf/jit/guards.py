"""Generates the guard of a trace: one function that checks all that the trace read, and fetches the graph's inputs.

Containers and the user's plain objects are checked by class and contents, so that a new one like the last needs no new
trace. Any other object is checked by identity, with all that the `objects` protocol says it holds.
"""

from __future__ import annotations

import array
import contextlib
import copy
import decimal
import enum
import functools
import inspect
import operator
import reprlib
import threading
import types
from collections import OrderedDict
from collections.abc import Collection, Mapping
from types import FunctionType, MethodType, ModuleType
from typing import Any, TypeGuard

import numpy as np
import tensorflow as tf

from autocf.jit.comparing import Watch, is_equal, scalars_comparer
from autocf.jit.guard_code import Check
from autocf.jit.guard_inputs import InputWriter
from autocf.jit.library_options import LibraryOptions
from autocf.jit.library_state import LITERALS, SINGLETONS, is_configured, is_literal, is_option, library_names
from autocf.jit.origins import ARGS, KWARGS, Access, Origin, base_of, rooted_at
from autocf.jit.promotion import is_tensor_like
from autocf.jit.substitution import Promoted, Site, can_store
from autocf.loader import is_library
from autocf.objects.classes import (
    LONG,
    attributes_of,
    functions_in,
    is_consumable,
    is_dispatcher,
    is_framework,
    is_own,
    is_plain_class,
    is_variable,
    own_bases,
)
from autocf.objects.containers import holds_objects
from autocf.objects.instances import fingerprint, has_private_state, read_named, slots_of
from autocf.objects.protocol import Fields, held_by, maker_of, parts_of, references_of, storage, storage_of, walk
from autocf.objects.records import function_parts
from autocf.staging.conversion import own_code
from autocf.staging.heap.names import names_in, usage
from autocf.staging.heap.reach import is_opaque
from autocf.tf_private import keras_calls, structures

_WRAPPERS = MethodType, functools.partial, slice, types.BuiltinMethodType, *structures.TRACKING_PROXIES


class GuardWriter(InputWriter):
    """Is given the heap as the call found it, in the trace's context."""

    def __init__(self, promoted: Mapping[Site, Promoted], overwritten: Collection[tuple[int, object]] = ()) -> None:
        """`overwritten` holds each owner's id and name that the call replaces without reading."""
        super().__init__(promoted)
        self._overwritten, self._usage = overwritten, usage()
        # The objects to check whole. They come last, so that what the code also names can be promoted.
        self._wholes: list[tuple[object, str, Origin, Collection[str] | None]] = []

    def root(self, value: object) -> None:
        if id(value) not in self._variables:
            self.require(
                f"{(name := self.bind(self.weakly(value)))} is not None", (), "the objects that it used are alive"
            )
            self._wrapper(value, name, rooted_at(value), None) if _is_wrapper(value) else self._inside(value, name)

    def globals(self) -> None:
        for place in self._usage.globals.values():
            if (id(place.namespace), place.name) not in self._overwritten:
                origin = *rooted_at(place.namespace), Access("item", place.name)
                table = self.constant(place.namespace)
                if place.name in place.namespace:
                    site = Site(id(place.namespace), origin[1:])
                    self.visit(place.namespace[place.name], f"{table}[{place.name!r}]", origin, site)
                else:
                    self.require(f"{place.name!r} not in {table}", origin, "is not set")
        for module in self._usage.modules.values():
            self.root(module)
        for namespace, names in self._usage.undefined.values():
            if unset := frozenset(names - namespace.keys() - {place.name for place in self._usage.globals.values()}):
                hidden = f"{self.constant(namespace.keys())}.isdisjoint({self.constant(unset)})"
                self.require(hidden, (), "no new global hides a builtin")

    def visit(self, value: object, expression: str, origin: Origin, site: Site | None = None) -> None:
        """`site` is None for a value that cannot be promoted."""
        kind = type(value)
        if kind is decimal.Decimal or value is decimal.Decimal or value is decimal:
            holds = f"{self.constant(_decimal_settings)}() == {self.constant(_decimal_settings())}"
            self.require(holds, (), "the decimal context is the same")
        if site is not None and site in self._promoted:
            self._input(site, self.bind(expression))
            if factory := getattr(value, "default_factory", None):
                self.root(factory)
            return
        if site is not None and (is_tensor_like(value) or not (callable(value) or has_private_state(kind))):
            self.watched[origin] = value
        if isinstance(value, SINGLETONS) and not _is_member_with_state(value) or value is ...:
            self.require(f"{expression} is {self.constant(value)}", origin, f"is {value!r}")
        elif isinstance(value, (float, np.generic, tf.DType, tf.TensorShape, *LITERALS)) and not is_own(kind):
            name, saved = self.bind(expression), self.constant(value)
            holds = f"{name} is {saved} or {self.constant(is_equal)}({name}, {saved})"
            self.require(holds, origin, f"is {reprlib.repr(value)}")
        elif id(value) in self._variables:
            self.require(f"{expression} is {self._variables[id(value)]}", origin, "is the same object as another")
        elif base_of(kind) is not None:
            self._container(value, self.bind(expression), origin, site)
        elif isinstance(value, (bytearray, np.ndarray, array.array)) and not holds_objects(value):
            name = self._variables[id(value)] = self.bind(expression)
            self._arrays += [(name, value)] if isinstance(value, np.ndarray) else []
            holds = f"{self.constant(is_equal)}({name}, {self.constant(copy.copy(value))})"
            self.require(holds, origin, "holds the same")
        elif _is_wrapper(value):
            self._wrapper(value, self._typed(value, expression, origin), origin, site)
        elif is_plain_class(kind) and storage_of(kind) and _compares_by_contents(value):
            self._instance(value, self._typed(value, expression, origin), origin)
        else:
            name, is_of_note = self.bind(expression), not isinstance(value, (type, ModuleType, FunctionType))
            self.require(f"{name} is {self.weakly(value)} is not None", origin, "is the same object", is_of_note)
            self._inside(value, name)

    def _typed(self, value: object, expression: str, origin: Origin) -> str:
        name, kind = self.bind(expression), type(value)
        self.require(f"type({name}) is {self.constant(kind)}", origin, f"is a {kind.__name__}", False)
        if storage_of(kind):
            self._variables[id(value)] = name
            self._distinct.setdefault(kind, []).append(name)
        for base in own_bases(kind):
            self.root(base)
        return name

    def any_of_its_class(self, value: object, name: str, origin: Origin) -> None:
        """For a file or its like, which each call gets anew and uses only through further impure calls."""
        self._variables[id(value)] = self._typed(value, name, origin)
        self._options(value, name, origin)

    def _child(
        self, parent: object, value: object, expression: str, origin: Origin, site: Site | None, step: Access
    ) -> None:
        if not can_store(parent, step):
            site = None
        elif maker_of(parent) is None:
            site = Site(id(parent), (step,))
        elif site is not None:
            site = Site(site.holder, (*site.steps, step))
        self.visit(value, expression, (*origin, step), site)

    def _wrapper(self, value: object, name: str, origin: Origin, site: Site | None) -> None:
        self.require(
            f"{self.constant(_signature)}({name}) == {self.constant(_signature(value))}", origin, "is alike", False
        )
        parts = self.bind(f"[*{self.constant(parts_of)}({name})]")
        for number, part in enumerate(parts_of(value)):
            self._child(value, part, f"{parts}[{number}]", origin, site, Access("part", number))

    def _container(self, value: Any, name: str, origin: Origin, site: Site | None) -> None:
        base = base_of(kind := type(value))
        self._typed(value, name, origin)
        for option in ("maxlen", "default_factory"):
            if hasattr(kind, option):
                self.visit(getattr(value, option), f"{name}.{option}", (*origin, Access("field", option)))
        if is_own(kind) and kind.__dictoffset__:
            self._instance(value, name, origin)
        if len(value) > LONG and not any(each.origin[: len(origin)] == origin for each in self._promoted.values()):
            if compare := scalars_comparer(value):
                self.require(f"{self.constant(compare)}({name})", origin, "holds the same")
            else:
                self.require(f"{name} is {self.weakly(value)}", origin, "is the same object")
                self._wholes.append((value, name, origin, None))
            return
        # A subclass may override the methods that would show its contents.
        members = name if kind is base else f"{self.constant(base)}.__iter__({name})"
        keys = tuple(base.__iter__(value))
        if base in (dict, OrderedDict, set, frozenset):
            self._keys(keys, members, origin)
            if isinstance(value, dict):
                parts = f"{name}.values()" if kind is base else f"{self.constant(base)}.values({name})"
                self._items(value, dict(base.items(value)), parts, origin, site)
        else:
            self.require(f"len({name}) == {len(keys)}", origin, f"has {len(keys)} items", origin != ARGS)
            self._items(value, dict(enumerate(keys)), members, origin, site)

    def _keys(self, keys: tuple[object, ...], members: str, origin: Origin) -> None:
        """The keys of a dict or the members of a set, in their order."""
        found = f"{self.constant(is_equal)}(tuple({members}), {self.constant(keys)})"
        holds = found if keys or not members.isidentifier() else f"not {members}"
        self.require(holds, origin, f"has the keys {reprlib.repr(keys)}", origin != KWARGS)
        for number, key in enumerate(keys):
            if not is_literal(key) or is_own(type(key)):
                self.visit(key, f"tuple({members})[{number}]", origin)

    def _items(self, holder: object, items: Fields, parts: str, origin: Origin, site: Site | None) -> None:
        names = [self.variable() for _ in items]
        self.lines += [f"{', '.join(names)}, = {parts}"] * bool(names)
        for (key, item), name in zip(items.items(), names, strict=True):
            self._child(holder, item, name, origin, site, Access("item", key))

    def _instance(self, value: object, name: str, origin: Origin, of_library: Collection[str] = ()) -> None:
        """The attributes that the traced code names, and those that the object's library may read."""
        use, kind = self._usage, type(value)
        named = {each for each in use.loaded | use.stored if (id(value), each) not in self._overwritten}
        fields = read_named(value, None if id(value) in use.exposed else {*named, *of_library})
        slots = {} if isinstance(value, type) else slots_of(kind)
        absent, unset_slots = frozenset(named - fields.keys()), slots.keys() & named - fields.keys()
        fields = {each: held for each, held in fields.items() if each not in keras_calls.LOSS_LISTS}
        unnamed = (fields.keys() & of_library) - named
        if of_library and not has_private_state(kind):
            self._wholes.append((value, name, origin, unnamed))
            fields = {each: held for each, held in fields.items() if each not in unnamed}
        elif of_library:
            options = {each: held for each, held in fields.items() if each in unnamed and is_option(each, held)}
            # A list that the user's code reaches too is checked with its aliases.
            kept = {each for each, held in options.items() if isinstance(held, list) and id(held) in use.lasting}
            kept |= options.keys() & slots
            self._leave_to_library(value, {each: held for each, held in options.items() if each not in kept}, absent)
            fields = {each: held for each, held in fields.items() if each in kept or each not in unnamed}
            absent = frozenset()
        is_plain = kind.__getattribute__ is object.__getattribute__ or isinstance(value, (type, ModuleType))
        table = f"{name}.__dict__" if is_plain else f"{self.constant(attributes_of)}({name})"
        table = "{}" if not kind.__dictoffset__ else self.bind(table) if fields else table
        for field_name, held in fields.items():
            slot, step = slots.get(field_name), Access("field", field_name)
            expression = f"{self.constant(slot)}.__get__({name})" if slot else f"{table}[{field_name!r}]"
            if field_name in of_library:
                self.visit(held, expression, (*origin, step))
            else:
                self._child(value, held, expression, origin, None, step)
        if id(value) in use.exposed and not isinstance(value, type):
            self.require(f"len({table}) == {len(attributes_of(value))}", origin, "has no new attribute", False)
        elif absent:
            self.require(f"{table}.keys().isdisjoint({self.constant(absent)})", origin, "has no new attribute", False)
        for each in unset_slots:
            self.require(f"not {self.constant(read_named)}({name}, [{each!r}])", origin, f"has no {each}")

    def _leave_to_library(self, owner: object, options: Mapping[str, object], absent: frozenset[str]) -> None:
        """A model has thousands of options. One line checks them all, and no other line need fetch its layers."""
        if self._library is None:
            self._library = LibraryOptions(self.checks)
            self.lines.append(f"if n := {self.constant(self._library.failed_check)}(): return n")
        self.checks.append(Check(rooted_at(owner), "has the same options", not is_variable(owner)))
        for each in self._library.add(owner, options, absent):
            if id(each) not in self._variables:
                self._inside(each, self.weakly(each))

    def _inside(self, value: Any, name: str) -> None:
        """What the trace read of an object that is known by identity."""
        kind, origin = type(value), rooted_at(value)
        self._variables[id(value)] = name
        if kind is FunctionType:
            return self._function(value, name, origin)
        if isinstance(value, type):
            return self._class(value, name, origin) if is_own(value) else None
        if isinstance(value, ModuleType):
            return self._library_module(value) if is_library(value) else self._instance(value, name, origin)
        if is_variable(value):
            self._variable(value, name, origin)
        elif kind.__dictoffset__ and (is_own(kind) or is_configured(kind)) and not isinstance(value, threading.local):
            self._instance(value, name, origin, library_names(kind))
        elif storage_of(kind) and storage(value).read is read_named:
            self._instance(value, name, origin, attributes_of(value).keys() - self._usage.loaded | library_names(kind))
        elif storage_of(kind):
            self._wholes.append((value, name, origin, None))
        else:
            self._options(value, name, origin)
        if is_own(kind) and name.isidentifier():
            self.require(f"type({name}) is {self.constant(kind)}", origin, f"is a {kind.__name__}", False)
        for base in own_bases(kind):
            self.root(base)
        if is_opaque(kind) and (saved := fingerprint(value)) is not None:
            self.require(f"{self.constant(fingerprint)}({name}) == {saved}", origin, "holds the same")
        is_instance = kind.__dictoffset__ and storage_of(kind)
        for part in (*parts_of(value), *(() if is_instance else references_of(value))):
            if not isinstance(part, (*SINGLETONS, float, *LITERALS)):
                self._wholes.append((part, self.weakly(part), origin, None))
        return None

    def _class(self, kind: type, name: str, origin: Origin) -> None:
        self._instance(kind, name, origin)
        for base in (*own_bases(kind)[1:], *own_bases(type(kind))):
            self.root(base)
        # Python calls a special method under no name of the user's.
        self.require(f"len({name}.__dict__) == {len(vars(kind))}", origin, "has no new member", False)
        for member in filter(_is_member_with_state, getattr(kind, "__members__", {}).values()):
            self.root(member)
        for each, member in vars(kind).items():
            if each not in self._usage.loaded and any(map(self._has_run, functions_in(member))):
                self.visit(member, f"{name}.__dict__[{each!r}]", (*origin, Access("field", each)))

    def _library_module(self, module: ModuleType) -> None:
        """The members that the traced code names are the same, as they are not under `mock.patch`."""
        table = vars(module)
        if not (members := {name: table[name] for name in table.keys() & self._usage.loaded if name[0] != "_"}):
            return
        # A module that loads lazily puts the real one in its place at its first use.
        lazy = {name for name, each in members.items() if isinstance(each, ModuleType) and type(each) is not ModuleType}
        self._same_entries(table, {name: members[name] for name in members.keys() - lazy}, rooted_at(module))
        for name, member in members.items():
            if (
                isinstance(member, ModuleType)
                and member.__name__.partition(".")[0] == module.__name__.partition(".")[0]
            ):
                if self._variables.setdefault(id(member), own := self.constant(member)) is own:
                    self._library_module(member)
            elif _is_getter(member):
                names = member.__globals__.keys() & member.__code__.co_names
                settings = {each: member.__globals__[each] for each in names if is_literal(member.__globals__[each])}
                self._same_entries(member.__globals__, settings, rooted_at(member))
            elif type(member) is list or (is_opaque(type(member)) and hasattr(type(member), "__getattr__")):
                self.visit(member, self.constant(member), (*rooted_at(module), Access("field", name)))

    def _same_entries(self, table: Mapping[str, object], entries: Mapping[str, object], origin: Origin) -> None:
        if entries:
            fetch = operator.itemgetter(*entries)
            holds = f"{self.constant(fetch)}({self.constant(table)}) == {self.constant(fetch(entries))}"
            self.require(holds, origin, "is as it was", False)

    def _variable(self, variable: tf.Variable, name: str, origin: Origin) -> None:
        if self._library and not is_own(type(variable)) and keras_calls.TRAINABLE in vars(variable):
            self._leave_to_library(variable, read_named(variable, [keras_calls.TRAINABLE]), frozenset())
        else:
            claim = f"has trainable={variable.trainable}"
            self.require(f"{name}.trainable == {bool(variable.trainable)}", origin, claim)
        self._options(variable, name, origin)

    def _options(self, value: object, name: str, origin: Origin) -> None:
        """What the traced code reads from an object whose library keeps the rest to itself, such as a flag."""
        kind, stored = type(value), attributes_of(value)
        for each in sorted(self._usage.loaded | self._usage.stored) if not is_consumable(kind) else ():
            if each.startswith("_") or (is_framework(kind) and (each not in stored or each in library_names(kind))):
                continue
            expression, step = f"getattr({name}, {each!r})", Access("field", each)
            if each in stored:
                self.visit(stored[each], expression, (*origin, step))
            elif inspect.isdatadescriptor(getattr(kind, each, None)) or hasattr(kind, "__getattr__"):
                # What a property computes may be a new object each time.
                with contextlib.suppress(Exception):
                    if is_literal(held := getattr(value, each)):
                        self.visit(held, expression, (*origin, step))

    def _whole(self, value: object, name: str, origin: Origin, fields: Collection[str] | None) -> None:
        """All that an object, or some fields of it, lead to, in one check."""
        watch = Watch(value, fields, self._usage.lasting)
        if watch.has_state:
            self.require(f"{self.constant(watch.holds)}({name})", origin, "holds the same")
        for each in watch.inner:
            if id(each) in self._variables:
                self.require(f"{self._variables[id(each)]} is {self.constant(each)}", origin, "holds the same")
        kinds, held = set(map(type, watch.inner)), frozenset(map(id, watch.inner))
        shared = {self._variables.get(key) for key in held}
        for other in (each for kind in kinds for each in self._distinct.get(kind, ()) if each not in shared):
            self.require(f"id({other}) not in {self.constant(held)}", origin, "holds no other object that is used")
        for each in watch.boundary:
            self.root(each)

    def distinct(self) -> None:
        while self._wholes:
            self._whole(*self._wholes.pop())
        super().distinct()

    def _has_run(self, function: object) -> bool:
        return type(function) is FunctionType and id(function.__code__) in self._usage.entered

    def _function(self, function: FunctionType, name: str, origin: Origin) -> None:
        if is_dispatcher(function):
            self.visit(function.registry, f"{name}.registry", origin)  # type: ignore[attr-defined]
        if is_library(function):
            cells = () if is_framework(function) else function.__closure__ or ()
            for inner in (vars(function).get("__wrapped__"), *(held for cell in cells for held in held_by(cell))):
                if type(inner) is FunctionType:
                    self.root(inner)
            return
        if (self._usage.loaded | self._usage.stored) & vars(function).keys():
            self._instance(function, name, origin)
        elif self._usage.stored:
            self.require(f"len({name}.__dict__) == {len(vars(function))}", origin, "has no new attribute", False)
        if not self._has_run(function):
            return
        # IPython's autoreload gives a function new code. While any thread traces, it has its converted code.
        code = function.__code__
        self.require(f"{name}.__code__ in {self.constant((own_code(function), code))}", origin, "has its code", False)
        defaults = [f"__defaults__[{number}]" for number in range(len(function.__defaults__ or ()))]
        defaults += [f"__kwdefaults__[{key!r}]" for key in function.__kwdefaults__ or ()]
        used = names_in(code).cells_loaded | names_in(code).cells_stored
        for number, part in enumerate(function_parts(function)):
            inner, place = (*origin, Access("part", number)), number - len(defaults)
            if place < 0:
                self.visit(part, f"{name}.{defaults[number]}", inner)
            elif code.co_freevars[place] in used and id(part) not in self._variables:
                cell = self._variables[id(part)] = self.bind(f"{name}.__closure__[{place}]")
                for value in () if (id(part), "") in self._overwritten else held_by(part):
                    self._child(part, value, f"{cell}.cell_contents", inner, None, Access("field", ""))


def _is_wrapper(value: object) -> bool:
    """Whether it is only a view of its parts, which Python may make anew at each use."""
    return type(value) in _WRAPPERS and not isinstance(getattr(value, "__self__", None), ModuleType)


def _is_member_with_state(value: object) -> bool:
    if not isinstance(value, enum.Enum) or not is_own(type(value)):
        return False
    is_mutable = any(storage_of(type(each)) for each in walk([value.value]))
    return is_mutable or any(not name.startswith("_") for name in vars(value))


def _is_getter(member: object) -> TypeGuard[FunctionType]:
    """Whether it may only give a setting of its library, as `keras.config.epsilon` does."""
    if type(member) is not FunctionType or member.__code__.co_argcount:
        return False
    return not names_in(member.__code__).globals_stored


def _decimal_settings() -> object:
    context = decimal.getcontext()
    return context.prec, context.rounding, context.Emin, context.Emax, context.clamp, dict(context.traps)


def _signature(wrapper: object) -> object:
    if isinstance(wrapper, functools.partial):
        return len(wrapper.args), *wrapper.keywords
    return getattr(wrapper, "__name__", None)


def _compares_by_contents(value: object) -> bool:
    """A bare `object()` or a class is a marker, whose identity is all there is to it."""
    return not isinstance(value, type) and type(value) is not object and id(value) not in usage().identified
