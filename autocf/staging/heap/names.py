"""The names that traced code uses. They decide which parts of the heap a trace can read and write."""

from __future__ import annotations

import dis
import sys
import weakref
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, field
from types import CodeType, ModuleType
from typing import Any, TypeVar, cast

from autocf.errors import Location
from autocf.loader import is_library
from autocf.objects.places import Global
from autocf.staging.trace import TraceLocal

_Place = TypeVar("_Place")
_LOADS = {"LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM"}
_KINDS = {"STORE_ATTR": "stored", "DELETE_ATTR": "stored", **dict.fromkeys(_LOADS, "loaded")}
_KINDS |= {"LOAD_GLOBAL": "globals_loaded", "LOAD_NAME": "globals_loaded", "IMPORT_NAME": "imported"}
_KINDS |= {"STORE_GLOBAL": "globals_stored", "DELETE_GLOBAL": "globals_stored", "STORE_DEREF": "cells_stored"}
_KINDS |= dict.fromkeys(("LOAD_DEREF", "LOAD_CLASSDEREF", "LOAD_FROM_DICT_OR_DEREF"), "cells_loaded")


@dataclass
class CodeNames:
    """What one code object and those inside it name. `loaded` and `stored` are attributes."""

    codes: set[CodeType] = field(default_factory=set)
    loaded: set[str] = field(default_factory=set)
    stored: set[str] = field(default_factory=set)
    globals_loaded: set[str] = field(default_factory=set)
    globals_stored: set[str] = field(default_factory=set)
    cells_loaded: set[str] = field(default_factory=set)
    cells_stored: set[str] = field(default_factory=set)
    imported: set[str] = field(default_factory=set)
    # A line that uses each name.
    lines: dict[str, Location] = field(default_factory=dict)


_known: dict[int, CodeNames] = {}


def names_in(code: CodeType) -> CodeNames:
    """`codes` leaves out the code itself, which would then never be freed."""
    if (found := _known.get(id(code))) is not None:
        return found
    found = CodeNames()
    line, starts = code.co_firstlineno, dict(dis.findlinestarts(code))
    for step in dis.get_instructions(code):
        line = starts.get(step.offset) or line
        if step.opname == "LOAD_CONST" and type(step.argval) is str:
            found.lines.setdefault(step.argval, Location(code.co_filename, line))
        if kind := _KINDS.get(step.opname):
            getattr(found, kind).add(step.argval)
            found.lines.setdefault(step.argval, Location(code.co_filename, line))
    for constant in code.co_consts:
        if type(constant) is CodeType:
            found.codes.add(constant)
            for kind, inner in vars(names_in(constant)).items():
                getattr(found, kind).update(inner)
        # The converter spells some attributes as strings, and so do `match` and `attrgetter`.
        texts = constant if type(constant) is tuple else (constant,)
        found.loaded.update(text for text in texts if type(text) is str and text.isidentifier())
    weakref.finalize(code, _known.pop, id(code), None)
    return _known.setdefault(id(code), found)


@dataclass
class Usage:
    """What the code that has run in a trace names."""

    # By id, since equal code objects may come from different functions.
    entered: dict[int, CodeType] = field(default_factory=dict)
    loaded: set[str] = field(default_factory=set)
    stored: set[str] = field(default_factory=set)
    # The stored names in the batches in which they came. A place keeps its names, so each batch has its own.
    batches: list[tuple[str, ...]] = field(default_factory=list)
    globals: dict[int, Global] = field(default_factory=dict)
    # The modules that it has found through `sys.modules` or `importlib`.
    modules: dict[int, object] = field(default_factory=dict)
    # For each module's namespace, by its id, the names that it lacks and that the code reads: mostly builtins.
    undefined: dict[int, tuple[dict[str, object], set[str]]] = field(default_factory=dict)
    lines: dict[str, Location] = field(default_factory=dict)
    # The objects that unconverted code was given, and so may have used whole.
    exposed: dict[int, object] = field(default_factory=dict)
    # Those whose identity the code has used, by `id` or as a key.
    identified: dict[int, object] = field(default_factory=dict)
    # The objects that are older than the call.
    lasting: dict[int, object] = field(default_factory=dict)
    places: dict[tuple[int, Hashable], object] = field(default_factory=dict)

    def add_names(self, loaded: Collection[str], stored: Collection[str]) -> bool:
        """Says whether any of them is new."""
        batch, count = tuple(sorted(set(stored) - self.stored)), len(self.loaded)
        self.loaded.update(loaded)
        self.stored.update(batch)
        self.batches += [batch] * bool(batch)
        return bool(batch) or len(self.loaded) > count

    def place(self, kind: Callable[[Any, Any], _Place], owner: object, name: Hashable) -> _Place:
        """One object for each place, so that snapshots can tell places by id."""
        if (id(owner), name) not in self.places:
            self.places[id(owner), name] = kind(owner, name)
        return cast(_Place, self.places[id(owner), name])

    def globals_of(self, code: CodeType, namespace: dict[str, object]) -> list[object]:
        """The globals that the code names, and the modules that it imports."""
        names = names_in(code)
        loaded = {x for x in namespace if x[0] != "_"} if "eval" in names.globals_loaded else names.globals_loaded
        used = sorted(loaded & namespace.keys() | names.globals_stored)
        places = [self.place(Global, namespace, name) for name in used]
        self.undefined.setdefault(id(namespace), (namespace, set()))[1].update(names.globals_loaded.difference(used))
        self.globals.update((id(place), place) for place in places)
        return [*places, *_imported(names.imported, namespace)]


usage = TraceLocal(Usage)


def _imported(names: Collection[str], namespace: dict[str, object]) -> list[ModuleType]:
    """The user's modules that these `import` statements may name, with their packages."""
    paths = [name.split(".") for name in names]
    package = str(namespace.get("__package__") or "").split(".")
    paths += [[*package[:end], *filter(None, path)] for path in paths for end in range(1, len(package) + 1)]
    prefixes = sorted({".".join(path[:end]) for path in paths for end in range(1, len(path) + 1)})
    return [module for name in prefixes if (module := sys.modules.get(name)) and not is_library(module)]
