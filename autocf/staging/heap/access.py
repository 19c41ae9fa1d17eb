"""Tells the open snapshots what code is about to use, before it can change it."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from types import CodeType, FunctionType, ModuleType

from autocf.loader import is_library
from autocf.objects.classes import SCALARS, functions_in, is_model, is_own, is_plain_class, own_bases
from autocf.objects.places import Global
from autocf.objects.protocol import held_by, walk
from autocf.objects.records import function_parts
from autocf.staging.conversion import convert_any, is_prelude
from autocf.staging.heap.names import names_in, usage
from autocf.staging.heap.reach import inner_models
from autocf.staging.heap.snapshot import open_snapshots
from autocf.staging.heap.threads import sharing
from autocf.staging.trace import enclosing_traces


def enter(code: CodeType, namespace: dict[str, object]) -> None:
    """Called as a function begins."""
    names = names_in(code)
    for _ in enclosing_traces():
        use = usage()
        is_new = id(code) not in use.entered
        if is_new:
            use.entered.update((id(each), each) for each in (code, *names.codes))
        if is_prelude(namespace):
            continue
        if is_new:
            loaded = names.loaded - use.loaded
            use.add_names(loaded, names.stored)
            use.lines = names.lines | use.lines
            _revisit(loaded)
        sharing().ignore(map(namespace.get, names.globals_stored))
        places = use.globals_of(code, namespace)
        for snapshot in open_snapshots():
            snapshot.extend(places)


def use_attribute(name: object, is_stored: bool = False) -> None:
    """For a name that the code computes, as in `getattr`."""
    for _ in enclosing_traces():
        if isinstance(name, str) and usage().add_names([name] * (not is_stored), [name] * is_stored):
            _revisit([name])


def use_key(table: object, key: object) -> None:
    """Before the use of a dict's key. The dict may be the `vars` of an object, or the `globals` of a module."""
    if hasattr(table, "__missing__"):
        sharing().ignore([table])
        convert_any(getattr(table, "default_factory", None))
    if id(table) in usage().exposed:
        use_attribute(key, is_stored=True)
    elif type(table) is dict and isinstance(key, str) and "__builtins__" in table:
        for _ in enclosing_traces():
            place = usage().place(Global, table, key)
            usage().globals[id(place)] = place
            for snapshot in open_snapshots():
                snapshot.extend([place])


def use_module(value: object) -> None:
    """For a value that may be a module of the user's, which the code has found by no name."""
    for _ in enclosing_traces() if type(value) is ModuleType and not is_library(value) else ():
        usage().modules[id(value)] = value
        for snapshot in open_snapshots():
            snapshot.extend([value])


def expose(values: Iterable[object], unconverted: bool = False) -> None:
    """Called before code that no trace can see into gets these. With `unconverted`, so do the functions they hold."""
    if SCALARS.issuperset(map(type, values := list(values))):
        return
    use, entered = usage(), []

    def links(value: object) -> Iterable[object]:
        if type(value) is FunctionType:
            if not unconverted or is_library(value):
                return [vars(value).get("__wrapped__")] * unconverted
            entered.append(value)
            return [*function_parts(value), *use.globals_of(value.__code__, value.__globals__)]
        if isinstance(value, type):
            members = vars(value).values() if unconverted and is_own(value) else ()
            return [function for member in members for function in functions_in(member)]
        is_called = unconverted and is_model(type(value))
        return [*held_by(value), *own_bases(type(value)), *(inner_models(value) if is_called else ())]

    reached = list(walk(values, links))
    sharing().ignore(reached * unconverted)
    found = [x for x in reached if is_plain_class(type(x)) and not isinstance(x, type)]
    found += [vars(each) for each in found if type(each).__dictoffset__]
    for _ in enclosing_traces():
        if new := {id(each): each for each in found if id(each) not in usage().exposed}:
            usage().exposed.update(new)
            _revisit(())
    for function in entered:
        enter(function.__code__, function.__globals__)


def _revisit(loaded: Collection[str]) -> None:
    # The root comes first, for it decides which objects are lasting.
    for snapshot in open_snapshots():
        snapshot.revisit(loaded)
