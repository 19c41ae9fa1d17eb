"""Gives the user's functions their converted code for the length of a trace.

Operators, properties, constructors and libraries then enter converted code, with no wrapper in between. Converted code
acts as the original outside a trace, so other threads are not disturbed.
"""

from __future__ import annotations

import functools
import threading
from collections import Counter
from collections.abc import Callable, Mapping
from types import CodeType, FunctionType, MethodType
from typing import TypeVar, cast

from autocf import loader
from autocf.errors import AutocfError
from autocf.objects.classes import functions_in, is_own, is_plain_class
from autocf.staging.trace import TraceLocal, active

_Function = TypeVar("_Function")
_lock = threading.Lock()
# For each converted function: its own code, and the number of traces that use it.
_swapped: dict[FunctionType, tuple[CodeType, int]] = {}
# The functions and classes that this trace has converted, by id.
_converted: TraceLocal[dict[int, FunctionType | type]] = TraceLocal(dict)
# For the code that could not be converted: what to say if it meets a tensor condition.
obstacles: TraceLocal[dict[CodeType, AutocfError]] = TraceLocal(dict)
_OF_A_COUNTER = "add sub and or iadd isub iand ior pos neg eq le lt ge gt".split()
COUNTER_OPERATORS = {vars(Counter)[name] for name in ("_keep_positive", *(f"__{name}__" for name in _OF_A_COUNTER))}
# For a function that has no source, one that does the same and has.
STAND_INS: list[Callable[[FunctionType], FunctionType | None]] = []


def is_prelude(namespace: Mapping[str, object]) -> bool:
    """Whether these are the globals of a module of ours that is converted as the user's code is."""
    return "CONVERTED_AS_USER_CODE" in namespace


def is_convertible(function: FunctionType) -> bool:
    """The user's, the prelude's, a Counter's operators, and the comparisons that `functools.total_ordering` derives."""
    is_derived = function.__globals__ is vars(functools) and "_from_" in function.__code__.co_name
    return (
        not loader.is_library(function)
        or is_prelude(function.__globals__)
        or is_derived
        or function in COUNTER_OPERATORS
    )


def convert_function(function: FunctionType) -> None:
    trace = active()
    if id(function) in _converted() or trace.opted_out:
        return
    if not is_convertible(function) or loader.is_opted_out(function):
        # A library's decorator will call the user's function.
        inner = function.__dict__.get("__wrapped__")
        if inner is not None and not loader.is_opted_out(function):
            for each in functions_in(inner):
                convert_any(each)
        return
    with _lock:
        if function in _swapped:
            own, users = _swapped[function]
        else:
            own, users = function.__code__, 0
            converted, obstacle = loader.conversion_of(_with_source(function))
            if obstacle:
                obstacles()[own] = obstacle
            function.__code__ = converted or own
        _converted()[id(function)] = function
        _swapped[function] = own, users + 1


def _with_source(function: FunctionType) -> FunctionType:
    return next(filter(None, (find(function) for find in STAND_INS)), function)


def own_code(function: FunctionType) -> CodeType:
    """What it has outside a trace."""
    return _swapped.get(function, (function.__code__, 0))[0]


def converted(function: _Function) -> _Function:
    convert_function(cast(FunctionType, function))
    return function


def convert_any(function: object) -> None:
    if type(function) is FunctionType:
        convert_function(function)
    elif type(function) is MethodType:
        convert_any(function.__func__)
    else:
        for inner in functions_in(function):
            convert_any(inner)


def convert_class(kind: type) -> None:
    """Converts what Python or a library calls by itself. A plain method is converted when converted code calls it."""
    trace = active()
    if id(kind) in _converted() or trace.opted_out or not is_own(kind):
        return
    _converted()[id(kind)] = kind
    library_calls_back = not is_plain_class(kind) or any(map(loader.is_library, kind.__mro__[:-1]))
    for base in filter(is_own, kind.__mro__):
        for name, member in list(vars(base).items()):
            if library_calls_back or name.startswith("__") or type(member) is not FunctionType:
                convert_any(member)


def release() -> None:
    with _lock:
        while _converted():
            if type(function := _converted().popitem()[1]) is FunctionType:
                own, users = _swapped.pop(function)
                if users > 1:
                    _swapped[function] = own, users - 1
                else:
                    function.__code__ = own
