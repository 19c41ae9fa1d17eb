"""Turns staged values into the plain tensors that a library, or the function's caller, can take."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from autocf.errors import AutocfError
from autocf.errors.staging import MISMATCH, NEEDS_VALUE, RUN_TIME_LENGTH
from autocf.staging.balancer.records import SHOWN
from autocf.staging.border import lists
from autocf.staging.control.sources import Source
from autocf.staging.journal import containers, instances
from autocf.staging.trace import active, refusal
from autocf.staging.values.choice import Choice, Missing, Stale, choose, narrow, options_of, split, where
from autocf.staging.values.run import SEQUENCES, has_run
from autocf.staging.values.shape import LiveShape
from autocf.staging.values.weak import Weak, is_number, kind_of, require
from autocf.types import DEFAULT_DTYPES


def settled(value: Any, seen: frozenset[int] = frozenset()) -> Any:
    """What is returned. A structure that holds nothing staged is given back itself."""
    value = narrow(value)
    kind = type(value)
    if kind is Weak:
        return value.settled()
    if kind is Choice:
        return _settled_choice(value)
    if kind is Stale:
        value._refuse()
    if kind is LiveShape or has_run(value):
        return as_tensor(value)
    if isinstance(value, Source) or (kind is str and SHOWN.search(value)):
        raise refusal(NEEDS_VALUE, "this result needs values that only the run will know")
    if id(value) in seen or id(value) in active().snapshots[0].seen:
        return value
    if isinstance(value, tuple):
        parts = tuple(settled(part, seen) for part in value)
        return value if containers.same_contents(parts, value) else tuple.__new__(kind, parts)
    if isinstance(value, (*SEQUENCES, dict)) or (
        instances.is_own(kind) and instances.is_plain(kind) and containers.kind_of(kind)
    ):
        contents, seen = containers.read(value), seen | {id(value)}
        if type(contents) is dict:
            containers.write(value, {name: _settled_field(part, seen) for name, part in contents.items()})
        elif type(contents) is tuple:
            containers.write(value, tuple(settled(part, seen) for part in contents))
    return value


def _settled_field(value: Any, seen: frozenset[int]) -> Any:
    if any(type(option) is Missing for _, option in options_of(value)):
        raise refusal(MISMATCH, "the result has a key or attribute on some paths only", value.autocf_origin)
    return settled(value, seen)


def _settled_choice(choice: Choice) -> Any:
    """A result has one structure and dtype. What is unbound on some paths raises there."""
    if choice.autocf_origin in active().loop_locations and where(choice, lambda option: option is None) is not False:
        # A None that a loop was to replace is seldom still there, so only those inputs are refused.
        cause = "a graph cannot return None on some inputs only, and this loop left None"
        require(
            ~where(choice, lambda option: option is None),
            f"{cause}. Instead: start from a tensor.",
            AutocfError,
            choice.autocf_origin,
        )
        return settled(choose([pair for pair in options_of(choice) if pair[1] is not None], choice.autocf_origin))
    present = [option for _, option in options_of(choice) if type(option) is not Missing]
    is_tensor_like = all(
        is_number(x) or isinstance(x, (str, bytes, np.ndarray, np.generic, tf.Tensor)) for x in present
    )
    dtypes = {x.dtype for x in present if isinstance(x, tf.Tensor)}
    dtype = dtypes.pop() if len(dtypes) == 1 else None
    result = split(choice, lambda x: as_tensor(x, dtype) if is_tensor_like else settled(x))
    if type(result := narrow(result)) is Choice:
        kinds = " and ".join(dict.fromkeys(map(_kind_name, present)))
        raise refusal(MISMATCH, f"the result differs by path, between {kinds}", choice.autocf_origin)
    return result


def _kind_name(value: Any) -> str:
    if isinstance(value, tf.Tensor):
        return f"a {value.dtype.name} tensor"
    if isinstance(value, tuple):
        return f"a tuple of {len(value)}"
    return "None" if value is None else f"a Python {(kind_of(value) if is_number(value) else type(value)).__name__}"


def as_tensor(value: Any, dtype: tf.DType | None = None) -> tf.Tensor:
    """What `tf.convert_to_tensor` gives in eager."""
    value = narrow(value)
    if type(value) is Choice:
        return split(value, lambda option: as_tensor(option, dtype))
    if isinstance(value, SEQUENCES):
        dtype = dtype or common_dtype(value)
        if has_run(value):
            return lists.stacked(value, dtype)
        return tf.stack([as_tensor(item, dtype) for item in value]) if value else tf.constant([], dtype)
    if isinstance(value, Source):
        if value.count is None:
            raise refusal(RUN_TIME_LENGTH, "this has no length")
        return tf.cast(value.start + tf.range(value.count) * value.step, dtype or tf.int32)  # type: ignore[attr-defined]
    return tf.convert_to_tensor(value, dtype_hint=dtype) if type(value) is not Weak else value.settled(dtype)


def common_dtype(items: Any) -> tf.DType | None:
    """That of the first tensor in a nested list, else the default for its widest Python number."""
    leaves = list(lists.leaves_of(items))
    kinds = {kind_of(leaf) for leaf in leaves if is_number(leaf)}
    widest = next((DEFAULT_DTYPES[kind] for kind in (float, int, bool) if kind in kinds), None)
    return next((tf.as_dtype(leaf.dtype) for leaf in leaves if tf.is_tensor(leaf)), widest)
