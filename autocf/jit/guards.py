"""Generates the guard of a trace: one function that checks all that the trace read, and fetches the graph's inputs.

Containers and the user's plain objects are checked by class and contents, so that a new one like the last needs no new
trace. Functions, classes, variables and the objects of libraries are checked by identity.
"""

from __future__ import annotations

import array
import contextlib
import copy
import functools
import inspect
import reprlib
import types
from collections import deque
from collections.abc import Collection, Mapping, Sequence
from types import FunctionType, MethodType, ModuleType
from typing import Any, cast

import numpy as np
import tensorflow as tf

from autocf.jit.comparing import LONG, comparer, is_equal, overlap
from autocf.jit.guard_code import Check, Guard, GuardCode
from autocf.jit.library_options import LibraryOptions
from autocf.jit.library_state import LITERALS, SINGLETONS, is_configured, is_option, library_names
from autocf.jit.origins import ARGS, KWARGS, Access, Origin, base_of, rooted_at
from autocf.jit.promotion import AppendedList, ArrayInput, DictInput, TensorInput, is_tensor_like
from autocf.jit.substitution import Promoted, Site, can_store
from autocf.loader import is_library
from autocf.objects.classes import (
    attributes_of,
    functions_in,
    is_consumable,
    is_framework,
    is_own,
    is_plain_class,
    is_variable,
    own_bases,
)
from autocf.objects.instances import has_private_state, read_named, slots_of
from autocf.objects.protocol import held_by, maker_of, parts_of, storage_of
from autocf.objects.records import function_parts
from autocf.staging.heap.names import names_in, usage
from autocf.tf_private import keras_calls, tracing
from autocf.tf_private.execution import EagerTensor
from autocf.tf_private.functions import tensor_type


class GuardWriter(GuardCode):
    """Is given the heap as the call found it, in the trace's context."""

    def __init__(self, promoted: Mapping[Site, Promoted], overwritten: Collection[tuple[int, object]] = ()) -> None:
        """`overwritten` holds each owner's id and name that the call replaces without reading."""
        super().__init__()
        # The values that could be promoted, if they turn out to change.
        self.watched: dict[Origin, object] = {}
        self._promoted, self._overwritten, self._usage = promoted, overwritten, usage()
        self._variables: dict[int, str] = {}
        self._distinct: dict[type, list[str]] = {}
        self._arrays: list[tuple[str, np.ndarray]] = []
        self._fed: dict[Site, str] = {}
        self._library: LibraryOptions | None = None

    def name_of(self, value: object) -> str:
        """An expression for this call's counterpart of an object."""
        return self._variables.get(id(value)) or self.constant(value)

    def root(self, value: object) -> None:
        if id(value) not in self._variables:
            self.require(
                f"{(name := self.bind(self.weakly(value)))} is not None", (), "the objects that it used are alive"
            )
            self._wrapper(value, name, rooted_at(value), None) if _is_wrapper(value) else self._inside(value, name)

    def globals(self) -> None:
        for place in self._usage.globals.values():
            if (id(place.namespace), place.name) not in self._overwritten:
                origin, table = (
                    (*rooted_at(place.namespace), Access("item", place.name)),
                    self.constant(place.namespace),
                )
                if place.name in place.namespace:
                    site = Site(id(place.namespace), origin[1:])
                    self.visit(place.namespace[place.name], f"{table}[{place.name!r}]", origin, site)
                else:
                    self.require(f"{place.name!r} not in {table}", origin, "is not set")

    def visit(self, value: object, expression: str, origin: Origin, site: Site | None) -> None:
        """`site` is None for a value that cannot be promoted."""
        kind = type(value)
        if site is not None and site in self._promoted:
            self._input(site, self.bind(expression))
            return
        if site is not None and (is_tensor_like(value) or not (callable(value) or has_private_state(kind))):
            self.watched[origin] = value
        if isinstance(value, SINGLETONS) or value is ...:
            self.require(f"{expression} is {self.constant(value)}", origin, f"is {value!r}")
        elif isinstance(value, (float, np.generic, tf.DType, tf.TensorShape)) or (
            isinstance(value, LITERALS) and not is_own(kind)
        ):
            name, saved = self.bind(expression), self.constant(value)
            self.require(
                f"{name} is {saved} or {self.constant(is_equal)}({name}, {saved})", origin, f"is {reprlib.repr(value)}"
            )
        elif id(value) in self._variables:
            self.require(f"{expression} is {self._variables[id(value)]}", origin, "is the same object as another")
        elif isinstance(value, (list, tuple, dict, deque)) and type(value) not in tracing.TRACKING_PROXIES:
            self._container(value, self.bind(expression), origin, site)
        elif isinstance(value, (set, frozenset, bytearray, np.ndarray, array.array)):
            name = self._variables[id(value)] = self.bind(expression)
            self._arrays += [(name, value)] if isinstance(value, np.ndarray) else []
            self.require(
                f"{self.constant(is_equal)}({name}, {self.constant(copy.copy(value))})", origin, "holds the same"
            )
        elif _is_wrapper(value):
            self._wrapper(value, self._typed(value, expression, origin), origin, site)
        elif is_plain_class(kind) and storage_of(kind) and _compares_by_contents(value):
            self._instance(value, self._typed(value, expression, origin), origin)
        else:
            self.require(
                f"{(name := self.bind(expression))} is {self.weakly(value)} is not None",
                origin,
                "is the same object",
                not isinstance(value, (type, ModuleType, FunctionType)),
            )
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
        if len(value) > LONG and not any(each.origin[: len(origin)] == origin for each in self._promoted.values()):
            self.require(f"{self.constant(comparer(value))}({name})", origin, "holds the same")
            return
        prefix = "" if kind is base else f"{self.constant(base)}."
        if isinstance(value, dict):
            keys, items = tuple(base.keys(value)), list(base.values(value))
            found = f"{prefix}keys({name})" if prefix else name
            self.require(
                f"{self.constant(is_equal)}(tuple({found}), {self.constant(keys)})" if keys else f"not {name}",
                origin,
                f"has the keys {reprlib.repr(keys)}",
                origin != KWARGS,
            )
            parts = f"{prefix}values({name})" if prefix else f"{name}.values()"
        else:
            keys, items = tuple(range(len(value))), list(base.__iter__(value))
            self.require(f"len({name}) == {len(items)}", origin, f"has {len(items)} items", origin != ARGS)
            parts = f"{prefix}__iter__({name})" if prefix else name
        names = [self.variable() for _ in items]
        self.lines += [f"{', '.join(names)}, = {parts}"] * bool(names)
        for key, item, each in zip(keys, items, names, strict=True):
            self._child(value, item, each, origin, site, Access("item", key))
        if is_own(kind) and kind.__dictoffset__:
            self._instance(value, name, origin)

    def _instance(self, value: object, name: str, origin: Origin, of_library: Collection[str] = ()) -> None:
        """The attributes that the traced code names, and those that the object's library may read."""
        use, kind = self._usage, type(value)
        named = {each for each in use.loaded | use.stored if (id(value), each) not in self._overwritten}
        fields = read_named(value, None if id(value) in use.exposed else {*named, *of_library})
        slots = {} if isinstance(value, type) else slots_of(kind)
        absent, unset_slots = frozenset(named - fields.keys()), slots.keys() & named - fields.keys()
        fields = {each: held for each, held in fields.items() if each not in keras_calls.LOSS_LISTS}
        if of_library:
            unnamed = (fields.keys() & of_library) - named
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
                self.visit(held, expression, (*origin, step), None)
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
        kind, origin, use = type(value), rooted_at(value), self._usage
        self._variables[id(value)] = name
        if kind is FunctionType:
            self._function(value, name, origin)
        elif isinstance(value, (type, ModuleType)):
            if not is_library(value) if isinstance(value, ModuleType) else is_own(value):
                self._instance(value, name, origin)
                for base in own_bases(value)[1:] if isinstance(value, type) else ():
                    self.root(base)
                for each, member in vars(value).items() if isinstance(value, type) else ():
                    if each not in use.loaded and any(map(self._has_run, functions_in(member))):
                        self.visit(member, f"{name}.__dict__[{each!r}]", (*origin, Access("field", each)), None)
        elif is_variable(value) and self._library and not is_own(kind) and keras_calls.TRAINABLE in vars(value):
            self._leave_to_library(value, read_named(value, [keras_calls.TRAINABLE]), frozenset())
        elif is_variable(value):
            self.require(f"{name}.trainable == {bool(value.trainable)}", origin, f"has trainable={value.trainable}")
        elif kind.__dictoffset__ and (is_own(kind) or is_configured(kind)):
            self._instance(value, name, origin, library_names(kind))
            for base in own_bases(kind):
                self.root(base)
        elif not is_framework(kind):
            self._options(value, name, origin)
        if not isinstance(value, (type, ModuleType, FunctionType)):
            for part in parts_of(value):
                if callable(part):
                    self.root(part)

    def _options(self, value: object, name: str, origin: Origin) -> None:
        """The constants that the traced code reads from a library's object, such as a flag."""
        kind = type(value)
        for each in sorted(self._usage.loaded | self._usage.stored):
            is_stored = each in attributes_of(value) or inspect.isdatadescriptor(getattr(kind, each, None))
            if not each.startswith("_") and (is_stored or hasattr(kind, "__getattr__")) and not is_consumable(kind):
                with contextlib.suppress(Exception):
                    if isinstance(held := getattr(value, each), (*SINGLETONS, float, *LITERALS)):
                        self.visit(held, f"getattr({name}, {each!r})", (*origin, Access("field", each)), None)

    def _has_run(self, function: object) -> bool:
        return type(function) is FunctionType and id(function.__code__) in self._usage.entered

    def _function(self, function: FunctionType, name: str, origin: Origin) -> None:
        code, parts = function.__code__, function_parts(function)
        if is_library(function):
            cells = () if is_framework(function) else function.__closure__ or ()
            for inner in (vars(function).get("__wrapped__"), *(held for cell in cells for held in held_by(cell))):
                if type(inner) is FunctionType:
                    self.root(inner)
            return
        if vars(function) and (self._usage.loaded | self._usage.stored) & vars(function).keys():
            self._instance(function, name, origin)
        if not self._has_run(function):
            return
        names, first = names_in(code), len(parts) - len(code.co_freevars)
        for number, part in enumerate(parts[:first]):
            if isinstance(part, (list, dict, set)) or is_plain_class(type(part)) and part is not None:
                self.visit(
                    part, f"{self.constant(function_parts)}({name})[{number}]", (*origin, Access("part", number)), None
                )
        for number, (each, cell) in enumerate(zip(code.co_freevars, parts[first:], strict=True)):
            if each in names.cells_loaded | names.cells_stored and id(cell) not in self._variables:
                held = self._variables[id(cell)] = self.bind(f"{name}.__closure__[{number}]")
                for value in () if (id(cell), "") in self._overwritten else held_by(cell):
                    self._child(
                        cell,
                        value,
                        f"{held}.cell_contents",
                        (*origin, Access("part", first + number)),
                        None,
                        Access("field", ""),
                    )

    def _input(self, site: Site, name: str) -> None:
        origin, promotion, value, stand_in, _ = self._promoted[site]
        self.watched[origin], self._fed[site], self._variables[id(stand_in)] = value, name, name
        if type(promotion) is TensorInput and promotion.spec.shape.is_fully_defined() and not promotion.annotations:
            # The usual case, spelled out. `hasattr` on a tensor costs more than all the rest.
            unmarked = f" and not {name}.__dict__"
            typed = f"type({name}) is {self.constant(EagerTensor)}"
            typed += f" and {self.constant(tensor_type)}({name}) == {tensor_type(value)}"
            self.require(
                f"{typed}{unmarked} or {self.constant(promotion.accepts)}({name})", origin, f"is {promotion}", False
            )
        else:
            self.require(f"{self.constant(promotion.accepts)}({name})", origin, f"is {promotion}", False)
        if isinstance(promotion, ArrayInput):
            self._arrays.append((name, cast(np.ndarray, value)))
        elif isinstance(promotion, (AppendedList, DictInput)):
            self._distinct.setdefault(type(value), []).append(name)

    def missed_inputs(self) -> list[Promoted]:
        """The promoted values that the traced code does not name."""
        return [each for site, each in self._promoted.items() if site not in self._fed]

    def same_tensors(self) -> None:
        """Which of the inputs are one tensor."""
        pairs = [
            (name, self._promoted[site].value)
            for site, name in self._fed.items()
            if type(self._promoted[site].value) is EagerTensor
        ]
        found = f"{self.constant(_repeats)}([{', '.join(name for name, _ in pairs)}])"
        self.require(f"{found} == {_repeats([value for _, value in pairs])}", ARGS, "repeat the same tensors")

    def separate_arrays(self) -> bool:
        """A write to one array would miss an input that shares its memory. Says whether none does now."""
        names, arrays = zip(*self._arrays, strict=True) if self._arrays else ((), ())
        self.require(f"not {self.constant(overlap)}({', '.join(names)})", (), "no two arrays share memory")
        return not overlap(*arrays)

    def distinct(self) -> None:
        """Objects that were two are still two, or a write to one would show in the other."""
        for kind, names in self._distinct.items():
            if self._library and issubclass(kind, list):
                shared = f"{self.constant(self._library.holds_any)}({', '.join(names)})"
                self.require(f"not {shared}", (), "no list is also a library's")
            if len(names) > 1:
                self.require(
                    f"len({{{', '.join(f'id({name})' for name in names)}}}) == {len(names)}",
                    (),
                    "no two objects are one",
                )
        self._distinct.clear()

    def finish(self, references: Sequence[object] = ()) -> Guard:
        self.distinct()
        inputs = []
        for site, each in self._promoted.items():
            if site not in self._fed:
                inputs += [self.constant(tensor) for tensor in each.promotion.feed(each.value)]
            elif type(each.promotion) is TensorInput and not each.promotion.annotations:
                inputs.append(self._fed[site])
            else:
                inputs.append(f"*{self.constant(each.promotion.feed)}({self._fed[site]})")
        return self.compiled(inputs, map(self.name_of, references))


def _repeats(values: Sequence[object]) -> list[int]:
    first: dict[int, int] = {}
    return [first.setdefault(id(value), number) for number, value in enumerate(values)]


def _is_wrapper(value: object) -> bool:
    """Whether it is only a view of its parts, which Python may make anew at each use."""
    return type(value) in (
        MethodType,
        functools.partial,
        slice,
        types.BuiltinMethodType,
        *tracing.TRACKING_PROXIES,
    ) and not isinstance(getattr(value, "__self__", None), ModuleType)


def _signature(wrapper: object) -> object:
    return (
        (len(wrapper.args), *wrapper.keywords)
        if isinstance(wrapper, functools.partial)
        else getattr(wrapper, "__name__", None)
    )


def _compares_by_contents(value: object) -> bool:
    """A bare `object()` or a class is a marker, whose identity is all there is to it."""
    return not isinstance(value, type) and type(value) is not object and id(value) not in usage().identified
