"""The border to code that is not converted. No staged value gets past it, however deeply it is nested."""

from __future__ import annotations

import contextlib
import inspect
import types
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from autocf.errors import AutocfError
from autocf.errors.staging import HIDDEN_STATE, NEEDS_VALUE, RUN_TIME_LENGTH
from autocf.lowering.regions import is_symbolic
from autocf.staging import adoption
from autocf.staging.balancer import marks
from autocf.staging.balancer.records import SHOWN
from autocf.staging.border import layers, static_shapes
from autocf.staging.border.callbacks import adopt_callbacks
from autocf.staging.border.results import as_tensor
from autocf.staging.control import replicas
from autocf.staging.control.branches import branch
from autocf.staging.control.generators import touch
from autocf.staging.control.sources import Source
from autocf.staging.journal import containers, instances
from autocf.staging.trace import active, refusal
from autocf.staging.values.choice import Choice, Stale, narrow, split
from autocf.staging.values.run import SEQUENCES, Run, has_run
from autocf.staging.values.truth import truth
from autocf.staging.values.weak import Weak
from autocf.types import fits

# The names that TensorFlow's operations give to a parameter that is one tensor, and never a list of them.
_ONE_TENSOR = {*"x y a b input input_tensor tensor logits labels features params indices updates condition arr".split()}
_LEAVES = {int, float, bool, bytes, type(None), tf.DType}
# TensorFlow gives a Python integer the dtype of the other operands in these. Elsewhere it is a size or an index.
_OPERANDS_AGREE = {
    *"add subtract multiply divide truediv floordiv floor_mod floormod mod pow maximum minimum atan2 xlogy".split(),
    *"equal not_equal less less_equal greater greater_equal squared_difference divide_no_nan scalar_mul".split(),
    *"where where_v2 clip_by_value clip_by_norm range assign assign_add assign_sub logical_and logical_or".split(),
    *"bitwise_and bitwise_or bitwise_xor left_shift right_shift assert_equal_v2 assert_less_v2".split(),
}
_KERAS_TAKES_A_LIST = {*"array convert_to_tensor sum mean max min prod any all argmax argmin cumsum".split()}


def call_library(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    trace, owner = active(), getattr(function, "__self__", None)
    found = list(_notable((args, kwargs, owner if isinstance(owner, (*SEQUENCES, dict)) else None), set()))
    used = [each for each in (*found, owner) if containers.is_consumable(type(each))]
    if staged := [each for each in found if not containers.is_consumable(type(each))]:
        return _call_without(staged, function, args, kwargs)
    for each in used:
        if (
            isinstance(each, containers.RANDOM_SOURCES)
            and each not in trace.born_sources
            and any(trace.registry.mark())
        ):
            raise refusal(HIDDEN_STATE, "a Python random number is drawn under a tensor condition")
        touch(each)
    adopt_callbacks(function)
    was_in_library, trace.in_library = trace.in_library, True
    try:
        with layers.totalled(owner) if layers.adds_losses(function) else contextlib.nullcontext():
            result = function(*args, **kwargs)
    except AutocfError as error:
        # Keras raises a copy that has only the text.
        while not error.name and isinstance(error.__context__, AutocfError):
            error = error.__context__
        raise error from error.__cause__
    except RuntimeError as error:
        if refused := replicas.failed_meeting(error):
            raise refused from None
        raise
    finally:
        trace.in_library = was_in_library
    if isinstance(result, containers.RANDOM_SOURCES) and args:
        trace.born_sources.append(result)
    elif used and containers.is_consumable(type(result)):
        trace.feeds[id(result)] = result, [each for each in used if each is not result]
    return result


def _notable(value: Any, seen: set[int]) -> Iterator[Any]:
    """The staged values and the iterators in an argument. Callbacks are converted on the way."""
    kind = type(value)
    if kind in _LEAVES:
        return
    if isinstance(value, tf.Tensor):
        if marks.is_undecided(value):
            yield value
    elif isinstance(value, (Weak, Choice, Run, Stale)) or containers.is_consumable(kind):
        yield value
    elif isinstance(value, Source) and not isinstance(value.count, int) or kind is str and SHOWN.search(value):
        raise refusal(NEEDS_VALUE, "a library is given a value that only the run will know")
    elif id(value) not in seen and kind is not str:
        seen.add(id(value))
        adoption.adopt_class(kind)
        if isinstance(value, (*SEQUENCES, dict)):
            parts: Any = value.values() if isinstance(value, dict) else value
        elif kind is slice:
            parts = value.start, value.stop, value.step
        elif containers.kind_of(kind) and not isinstance(value, type) and instances.is_plain(kind):
            # A number in a field refuses by itself if the library looks at it.
            parts = (field for field in containers.values_in(containers.read(value)) if type(field) is not Weak)
        else:
            adopt_callbacks(value)
            parts = ()
        for part in parts:
            yield from _notable(part, seen)


def _call_without(staged: list[Any], function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    from autocf.staging.border.calls import call

    name = getattr(function, "__name__", type(function).__name__)

    def again(replacements: dict[int, Any]) -> Any:
        new_args, new_kwargs = _replaced((args, kwargs), replacements)
        if any(
            id(each) in replacements and replacements[id(each)] is not each
            for each in _notable((new_args, new_kwargs), set())
        ):
            raise refusal(NEEDS_VALUE, f"`{name}` is given an object with a field that a tensor decides")
        return call(function)(*new_args, **new_kwargs)

    if isinstance(getattr(function, "__self__", None), (*SEQUENCES, dict)):
        raise refusal(NEEDS_VALUE, f"`{name}` needs items that only the run will know")
    if static_shapes.takes_static_shape(function) and any(map(static_shapes.is_live, (*args, *kwargs.values()))):
        return static_shapes.call_with_shapes(function, args, kwargs)
    if _is_keras_op(function) and args and has_run(args[0]):
        if name == "concatenate":
            return call(tf.concat)(args[0], args[1] if args[1:] else kwargs.get("axis", 0))
        if name == "stack":
            return call(tf.stack)(*args, **kwargs)
        if name in _KERAS_TAKES_A_LIST:
            return call(function)(as_tensor(args[0]), *args[1:], **kwargs)
    if lists := _lists_for_tensors(function, args, kwargs):
        return again({id(items): as_tensor(items) for items in lists})
    roots = [function, args, kwargs]
    for value in staged:
        if isinstance(value, Stale):
            value._refuse()
        if type(value) is Run:
            raise refusal(RUN_TIME_LENGTH, f"`{name}` is given a list whose length depends on a tensor")
        if type(value) is Choice:
            return split(value, lambda option, value=value: again({id(value): option}), roots)  # type: ignore[misc]
        if isinstance(value, tf.Tensor):
            choice = next(mark for mark in marks.of(value) if type(mark) is Choice)
            return split(choice, lambda _, x=value: again({id(x): marks.marked(x, map(narrow, marks.of(x)))}), roots)  # type: ignore[misc]
        if value.kind is bool and name not in _OPERANDS_AGREE:
            key = id(value)
            return branch(truth(value), lambda k=key: again({k: True}), lambda k=key: again({k: False}), roots)  # type: ignore[misc]
    if not _takes_tensors(function):
        raise refusal(NEEDS_VALUE, f"`{name}` needs the value of {staged[0].describe()}, which only the run will know")
    operands = [x for x in tf.nest.flatten([getattr(function, "__self__", None), args, kwargs]) if _has_dtype(x)]
    dtypes = [kwargs["dtype"]] if kwargs.get("dtype") and name == "range" else [x.dtype for x in operands]
    has_float = name in _OPERANDS_AGREE and any(type(x) is float or getattr(x, "kind", None) is float for x in args)
    return again(
        {id(x): x.settled(_dtype_for(x, name, [*map(tf.as_dtype, dtypes), *[tf.float32] * has_float])) for x in staged}
    )


def _lists_for_tensors(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
    """The lists of run-time length that an operation of TensorFlow's would make one tensor of."""
    is_operation = type(function) is types.FunctionType and function.__module__.startswith("tensorflow.python.ops.")
    if not is_operation or function.__name__.endswith("_n"):
        return []
    given = inspect.signature(function).bind(*args, **kwargs).arguments
    return [value for name, value in given.items() if name in _ONE_TENSOR and has_run(value)]


def _is_keras_op(function: Any) -> bool:
    return type(function) is types.FunctionType and function.__module__.startswith("keras.src.ops.")


def _has_dtype(value: Any) -> bool:
    return isinstance(value, (tf.Tensor, tf.TensorArray, tf.RaggedTensor, np.ndarray)) or instances.is_variable(value)


def _dtype_for(number: Weak, name: str, dtypes: list[tf.DType]) -> tf.DType | None:
    if number.kind is int and name not in _OPERANDS_AGREE:
        return None
    return next((dtype for dtype in dtypes if fits(number.kind, dtype)), None)


def _takes_tensors(function: Any) -> bool:
    owner = getattr(function, "__self__", function)
    kinds = (function, *(owner if isinstance(owner, type) else type(owner)).__mro__)
    return (
        any(map(instances.is_framework, kinds))
        or function.__module__ == "autocf.staging.border.calls"
        or (type(function) is types.FunctionType and function.__code__ in active().obstacles)
    )


def _replaced(value: Any, replacements: dict[int, Any]) -> Any:
    if id(value) in replacements:
        return replacements[id(value)]
    if type(value) is slice:
        return slice(*_replaced((value.start, value.stop, value.step), replacements))
    if isinstance(value, dict):
        fields = {key: _replaced(part, replacements) for key, part in value.items()}
        return value if containers.same_contents(fields, dict(value)) else fields
    if isinstance(value, SEQUENCES) and not is_symbolic(value):
        parts = tuple(_replaced(part, replacements) for part in value)
        if not containers.same_contents(parts, tuple(value)):
            return tuple.__new__(type(value), parts) if isinstance(value, tuple) else list(parts)
    return value
