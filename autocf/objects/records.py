"""The entries for immutable values that hold others: tuples, slices, methods, functions and views."""

from __future__ import annotations

import enum
import functools
import gc
import types
import weakref
from collections.abc import Sequence
from types import CodeType, FrameType, FunctionType, MethodType, ModuleType, TracebackType
from typing import Any

from autocf.objects.classes import is_own
from autocf.objects.instances import held_references
from autocf.objects.protocol import LEAF, Maker, ObjectType, no_links, register


def _tuple_maker(value: tuple[object, ...]) -> Maker | None:
    kind = type(value)
    if kind is not tuple and not hasattr(kind, "_fields"):
        return None
    return Maker(kind.__name__, (kind, len(value)), tuple, lambda parts: tuple.__new__(kind, parts))


def _bounds(part: slice) -> Sequence[object]:
    return part.start, part.stop, part.step


def _method_maker(method: MethodType) -> Maker:
    function = method.__func__
    return Maker("method", function, lambda each: [each.__self__], lambda parts: MethodType(function, *parts))


def _partial_parts(call: functools.partial[object]) -> list[object]:
    return [call.func, *call.args, *call.keywords.values()]


def _partial_maker(model: functools.partial[object]) -> Maker | None:
    def make(parts: list[Any]) -> object:
        end = 1 + len(model.args)
        return functools.partial(parts[0], *parts[1:end], **dict(zip(model.keywords, parts[end:], strict=True)))

    is_exact = type(model) is functools.partial
    return Maker("partial", (len(model.args), *model.keywords), _partial_parts, make) if is_exact else None


def function_parts(function: FunctionType) -> list[object]:
    return [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values(), *(function.__closure__ or ())]


def function_maker(model: FunctionType) -> Maker:
    """Not a function's usual maker: its cells can change, so only a function that nothing shares may be rebuilt."""
    defaults, keywords = len(model.__defaults__ or ()), tuple(model.__kwdefaults__ or ())

    def make(parts: list[Any]) -> FunctionType:
        end = defaults + len(keywords)
        made = FunctionType(model.__code__, model.__globals__, model.__name__, None, tuple(parts[end:]))
        made.__defaults__ = tuple(parts[:defaults])
        made.__kwdefaults__ = dict(zip(keywords, parts[defaults:end], strict=True))
        vars(made).update(vars(model))
        return made

    return Maker("function", (model.__code__, defaults, keywords), function_parts, make)


def _constant(kind: type) -> ObjectType:
    """A subclass of the user's, such as an enumeration, may have attributes too."""
    return ObjectType(references=held_references(kind)) if is_own(kind) else LEAF


register(lambda kind: ObjectType(iter, no_links if kind is tuple else held_references(kind), _tuple_maker), tuple)
register(ObjectType(iter), frozenset)
register(ObjectType(_bounds, maker=lambda _: Maker("slice", slice, _bounds, lambda parts: slice(*parts))), slice)
register(ObjectType(lambda method: (method.__self__, method.__func__), maker=_method_maker), MethodType)
register(ObjectType(lambda method: (method.__self__,)), types.BuiltinMethodType, types.MethodWrapperType)
register(ObjectType(_partial_parts, lambda call: [call.keywords], _partial_maker), functools.partial)
register(ObjectType(lambda view: (view.obj,)), memoryview)
register(ObjectType(lambda link: [weakref.ref.__call__(link)], gc.get_referents), weakref.ref)
register(ObjectType(gc.get_referents), type({}.keys()), type({}.values()), type({}.items()))
register(_constant, bytes, int, float, enum.Enum)
# A snapshot follows these by the names that the traced code uses.
register(LEAF, FunctionType, ModuleType, FrameType, TracebackType, CodeType)
