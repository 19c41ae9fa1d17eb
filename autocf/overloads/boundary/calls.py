"""Calls code that is not converted. No staged value reaches it, and under a tensor it runs only if that is harmless."""

from __future__ import annotations

import contextlib
import functools
import io
from collections.abc import Callable, Iterable
from functools import partial
from types import FunctionType, MethodType
from typing import Any

import numpy as np
import tensorflow as tf

from autocf.errors import AutocfError
from autocf.errors.staging import NEEDS_VALUE, RUN_TIME_LENGTH
from autocf.loader import is_library, is_opted_out, is_users_function
from autocf.lowering.regions import is_symbolic
from autocf.objects.classes import RANDOM_SOURCES, is_consumable, is_framework, is_plain_class, package_of
from autocf.objects.protocol import NO_KEY, Missing, held_by, same_contents, storage_of, walk
from autocf.overloads.boundary import arguments, static_shapes
from autocf.overloads.boundary.callbacks import convert_callbacks
from autocf.overloads.boundary.effects import Effect, effect_of, local_objects, receiver_of
from autocf.overloads.boundary.hooks import CALL_SCOPES
from autocf.overloads.boundary.impure import call_impure, watching_draws
from autocf.overloads.table import overload_of
from autocf.staging.balancer.annotated import annotations_of, is_undecided, with_annotations
from autocf.staging.control.branches import branch
from autocf.staging.control.generators import iterator_feeds, touch
from autocf.staging.control.raising import SYMBOLIC_OPERAND
from autocf.staging.control.sources import Source
from autocf.staging.control.splitting import split
from autocf.staging.control.truth import truth
from autocf.staging.conversion import convert_class, obstacles
from autocf.staging.heap.access import expose, use_module
from autocf.staging.heap.escapes import escapes, refuse_guesses_in
from autocf.staging.heap.names import usage
from autocf.staging.heap.reach import Reach, is_opaque
from autocf.staging.speculation import note_allocation
from autocf.staging.trace import active, refusal
from autocf.staging.values.array_argument import ArrayArgument
from autocf.staging.values.arrays import Array
from autocf.staging.values.dynamic_list import SEQUENCES, DynamicList
from autocf.staging.values.mixed import Mixed
from autocf.staging.values.shape import is_live
from autocf.staging.values.staged import Poison, Staged, forwarded, is_reference, loaded
from autocf.staging.values.table import Table
from autocf.staging.values.text import has_mark
from autocf.staging.values.union import GuardedUnion, narrow, where, without
from autocf.staging.values.weak import Weak
from autocf.tf_private import tracing

# NumPy's functions that take a symbolic tensor for what it is. Others may swallow the error, as `array_equal` does.
_NUMPY_PREDICATES = (np.isscalar, np.result_type, np.issubdtype)
# TensorFlow's functions that call Python back in each run, by `__name__`. That of `tf.py_function` is the first.
_RUN_PYTHON = "eager_py_func", "numpy_function", "py_func", "from_generator"


def call_foreign(function: Callable[..., object], /, *args: Any, **kwargs: object) -> Any:
    owner, args = receiver_of(function), tuple(map(forwarded, args))
    if any(map(is_live, args)) and not arguments.takes_tensors(function):
        # It would read None for a size, where eager has a number.
        args = tuple(tuple(each.sizes()) if is_live(each) else each for each in args)
    given = [*args, *kwargs.values(), owner if isinstance(owner, (*SEQUENCES, dict, str)) else None]
    reached = _reached([*given, *[function] * _is_unconverted(getattr(function, "__func__", function))])
    if has_unconverted := any(map(_is_unconverted, reached)):
        refuse_guesses_in([*given, function])
    if staged := [each for each in reached if _is_staged(each)]:
        return _call_without(staged, function, args, kwargs)
    if any(map(has_mark, reached)) and not isinstance(owner, BaseException):
        raise refusal(NEEDS_VALUE, "a library is given text that shows a value which only the run will know")
    if any(_is_unconverted(each) or is_plain_class(type(each)) for each in (*reached, owner) if each is not None):
        expose([*given, function], unconverted=has_unconverted)
    if _runs_python_later(function) and escapes([each for each in given if callable(each)]):
        cause = f"`{arguments.name_of(function)}` is given a function that holds a value which only the run will know"
        raise refusal(NEEDS_VALUE, cause, remedy="pass the value to it as an argument.")
    convert_callbacks(function)
    effect = effect_of(function, args, kwargs)
    used = [each for each in (*reached, owner) if is_consumable(type(each)) or id(each) in local_objects()]
    if effect is Effect.PURE and any(map(_is_shared, used)):
        effect = Effect.UNKNOWN
    has_tensor = any(map(is_symbolic, reached)) and not arguments.takes_tensors(function)
    if has_tensor and (effect is Effect.UNKNOWN or _is_numpys(function)):
        raise refusal(
            NEEDS_VALUE, f"`{arguments.name_of(function)}` is given a tensor whose value only the run will know"
        )
    if effect is Effect.UNKNOWN and any(is_users_function(x) or is_plain_class(type(x)) for x in reached):
        _hand_over(function, given)
    if effect in (Effect.UNKNOWN, Effect.READ):
        return call_impure(effect, function, args, kwargs, functools.partial(_invoke, function, args, kwargs))
    for each in used:
        touch(each)
    try:
        with watching_draws(function):
            result = _invoke(function, args, kwargs)
    except TypeError as error:
        if has_tensor or (any(map(is_symbolic, reached)) and has_unconverted):
            vars(error)[SYMBOLIC_OPERAND] = True
        raise
    use_module(result)
    if type(result) is np.ndarray and _is_new_array(result, reached) and note_allocation(result):
        return Array(tf.constant(result), result.flags.c_contiguous)
    if effect is Effect.LOCAL and is_opaque(type(result)):
        local_objects()[id(result)] = result
    if type(result) in (Mixed, ArrayArgument) and arguments.takes_tensors(function):
        # As from `tf.cast`, which in eager makes a tensor of the number or array.
        return tf.identity(result)
    if type(result) is tracing.Assigned and isinstance(owner, tf.Variable):
        result.autocf_variable = getattr(owner, "autocf_variable", owner)
    elif used and is_consumable(type(result)):
        iterator_feeds()[id(result)] = result, [each for each in used if each is not result]
    return result


def _runs_python_later(function: object) -> bool:
    return is_framework(function) and getattr(function, "__name__", None) in _RUN_PYTHON


def _hand_over(function: object, given: list[object]) -> None:
    """Before a call that may keep objects, or run the user's functions outside the trace as another thread would."""
    expose(given, unconverted=True)
    held = (value for holder in Reach(given).seen.values() for value in held_by(holder))
    if any(_is_staged(each) or is_symbolic(each) for each in held):
        cause = f"`{arguments.name_of(function)}` is given what leads to a value which only the run will know"
        raise refusal(NEEDS_VALUE, cause, remedy="return the value, and hand it over outside the function.")


def _invoke(function: Callable[..., object], args: tuple[object, ...], kwargs: dict[str, object]) -> Any:
    trace = active()
    was_in_library, trace.in_library = trace.in_library, True
    try:
        with contextlib.ExitStack() as scopes:
            for scope in filter(None, (find(function, args) for find in CALL_SCOPES)):
                scopes.enter_context(scope)
            return function(*args, **kwargs)
    except AutocfError as error:
        # Keras raises a copy that has only the text.
        while not error.name and isinstance(error.__context__, AutocfError):
            error = error.__context__
        raise error from error.__cause__
    finally:
        trace.in_library = was_in_library


def _is_new_array(array: np.ndarray, given: list[object]) -> bool:
    is_given = any(each is array for each in given) or id(array) in usage().lasting
    return array.base is None and array.ndim > 0 and array.dtype.kind in "biuf" and not is_given


def _is_numpys(function: object) -> bool:
    is_numpy = isinstance(function, np.ufunc) or package_of(function) in ("numpy", "scipy", "pandas")
    return (is_numpy or package_of(type(receiver_of(function))) == "numpy") and function not in _NUMPY_PREDICATES


def _is_shared(consumable: object) -> bool:
    """Whether the world outside the call can tell that it has been used."""
    is_outside = id(consumable) in usage().lasting or isinstance(consumable, (io.IOBase, *RANDOM_SOURCES))
    return is_outside and id(consumable) not in local_objects()


def _is_unconverted(value: object) -> bool:
    """Whether it is a function of the user's that runs as it is written."""
    return type(value) is FunctionType and (is_opted_out(value) or value.__code__ in obstacles())


def _is_staged(value: object) -> bool:
    is_unknown_range = isinstance(value, Source) and not isinstance(value.count, int)
    return isinstance(value, Staged) or is_undecided(value) or is_unknown_range


def _reached(given: Iterable[object]) -> list[object]:
    """All that the callee can look into. The callbacks on the way are converted."""
    as_written: set[int] = set()

    def links(value: Any) -> Iterable[object]:
        kind = type(value)
        if kind is str or isinstance(value, (tf.Tensor, Staged, Source)):
            return ()
        convert_class(kind)
        if isinstance(value, (*SEQUENCES, dict, slice)):
            return held_by(value)
        if kind is FunctionType and (id(value) in as_written or _is_unconverted(value)):
            if is_library(value):
                as_written.add(id(inner := vars(value).get("__wrapped__")))
                return [inner]
            # A number in a variable or a field refuses by itself if the callee looks at it.
            return [x for cell in value.__closure__ or () for x in held_by(cell) if type(x) is not Weak]
        if storage_of(kind) and not isinstance(value, type) and is_plain_class(kind):
            return [each for each in held_by(value) if type(each) is not Weak]
        convert_callbacks(value)
        return [value.__func__] if kind is MethodType else ()

    return list(walk(given, links))


def _call_without(
    staged: list[Any], function: Callable[..., object], args: tuple[object, ...], kwargs: dict[str, object]
) -> object:
    """Calls the function again, with one staged value fewer. An overload may then take the call."""
    name = arguments.name_of(function)

    def again(replacements: dict[int, object]) -> object:
        new_args, new_kwargs = _replaced((args, kwargs), replacements)
        if any(
            id(each) in replacements and replacements[id(each)] is not each
            for each in _reached([new_args, new_kwargs, getattr(function, "__func__", function)])
        ):
            raise refusal(NEEDS_VALUE, f"`{name}` can reach a field or a variable that a tensor decides")
        return (overload_of(function) or functools.partial(call_foreign, function))(*new_args, **new_kwargs)

    if isinstance(getattr(function, "__self__", None), (*SEQUENCES, dict)):
        raise refusal(NEEDS_VALUE, f"`{name}` needs items that only the run will know")
    if static_shapes.takes_static_shape(function) and any(map(static_shapes.has_weak_size, (*args, *kwargs.values()))):
        return static_shapes.call_with_shapes(call_foreign, function, args, kwargs)
    if boxes := {id(each): loaded(each) for each in staged if is_reference(each)}:
        return again(boxes)
    if lists := arguments.tensors_for_lists(function, args, kwargs):
        return again(lists)
    roots = [function, args, kwargs]
    for value in staged:
        if isinstance(value, (Poison, Table)):
            value._refuse()
        if isinstance(value, Source):
            raise refusal(NEEDS_VALUE, f"`{name}` is given a range or an iterator that only the run will know")
        if type(value) is DynamicList:
            remedy = None if arguments.takes_tensors(function) else f"write out `{name}` as a loop over the list."
            raise refusal(RUN_TIME_LENGTH, f"`{name}` is given a list whose length depends on a tensor", remedy=remedy)
        if type(value) is GuardedUnion and (absent := where(value, lambda option: option is NO_KEY)) is not False:
            drop, keep = (functools.partial(again, {id(value): each}) for each in (NO_KEY, without(value, Missing)))
            return branch(absent, drop, keep, roots)
        if type(value) is GuardedUnion:
            return split(value, partial(lambda key, option: again({key: option}), id(value)), roots)
        if isinstance(value, tf.Tensor):
            union = next(mark for mark in annotations_of(value) if type(mark) is GuardedUnion)
            decided = partial(lambda x, _: again({id(x): with_annotations(x, map(narrow, annotations_of(x)))}), value)
            return split(union, decided, roots)
        if type(value) is Weak and value.kind is bool and not arguments.is_operand(function):
            true, false = (functools.partial(again, {id(value): each}) for each in (True, False))
            return branch(truth(value), true, false, roots)
    if not arguments.takes_tensors(function):
        raise refusal(NEEDS_VALUE, f"`{name}` needs the value of {staged[0].describe()}, which only the run will know")
    return again(arguments.tensors_for_numbers(staged, function, args, kwargs))


def _replaced(value: object, replacements: dict[int, object]) -> Any:
    if id(value) in replacements:
        return replacements[id(value)]
    if type(value) is slice:
        return slice(*_replaced((value.start, value.stop, value.step), replacements))
    if isinstance(value, dict):
        fields = {key: new for key, part in value.items() if (new := _replaced(part, replacements)) is not NO_KEY}
        return value if same_contents(fields, dict(value)) else fields
    if isinstance(value, SEQUENCES) and not is_symbolic(value):
        parts = tuple(_replaced(part, replacements) for part in value)
        if not same_contents(parts, tuple(value)):
            return tuple.__new__(type(value), parts) if isinstance(value, tuple) else list(parts)
    return value
