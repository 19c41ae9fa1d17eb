"""Finds the first difference between what eager code and a graph gave."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from autocf.errors.raised import restore
from autocf.tf_private import CompositeTensor

_NUMBERS = bool, int, float, complex, np.generic, np.ndarray
# A few roundings of each type.
_TOLERANCES = {"float16": 1e-2, "bfloat16": 5e-2, "float32": 1e-4, "complex64": 1e-4}
_DOUBLE = 1e-9


class Difference(NamedTuple):
    """`what` is a path such as `result[1]['loss'][2, 0]`, and `eager` and `staged` describe what each has there."""

    what: str
    eager: str
    staged: str


@dataclasses.dataclass(frozen=True)
class Comparer:
    """A Python number may come back as a tensor, and a list of run-time length as its stacked tensor."""

    rtol: float | None = None
    atol: float | None = None

    def outcomes(self, eager: Any, staged: Any, failed: tuple[bool, bool]) -> Iterator[Difference]:
        if not any(failed):
            yield from self.values(eager, staged, "result")
        elif not all(failed) or not _same_error(eager, staged):
            words = (
                _raised(x) if raised else f"returns {show(x)}"
                for x, raised in zip((eager, staged), failed, strict=True)
            )
            yield Difference("outcome", *words)

    def values(self, eager: Any, staged: Any, path: str) -> Iterator[Difference]:
        if isinstance(eager, tf.TensorArray) and isinstance(staged, tf.TensorArray):
            yield from self.values(eager.stack(), staged.stack(), f"{path}.stack()")
        elif _is_array(eager) and _is_array(staged):
            yield from self._arrays(eager, staged, path)
        elif isinstance(eager, list) and _is_array(staged) and np.ndim(staged) and len(staged) == len(eager):
            for number, item in enumerate(eager):
                yield from self.values(_stacked(item), staged[number], f"{path}[{number}]")
        elif (parts := _parts(eager)) is not None:
            others = _parts(staged)
            if others is None or parts.keys() != others.keys() or _family(eager) != _family(staged):
                yield Difference(path, show(eager), show(staged))
            else:
                for step, part in parts.items():
                    yield from self.values(part, others[step], path + step)
        elif type(eager) is not type(staged) or eager != staged:
            yield Difference(path, show(eager), show(staged))

    def _arrays(self, eager: Any, staged: Any, path: str) -> Iterator[Difference]:
        want, got = _array(eager), _array(staged)
        if (
            tf.is_tensor(eager)
            and tf.is_tensor(staged)
            and eager.dtype != staged.dtype
            or _category(want) != _category(got)
        ):
            yield Difference(f"dtype of {path}", _dtype(eager), _dtype(staged))
            return
        if want.shape != got.shape:
            yield Difference(f"shape of {path}", str(list(want.shape)), str(list(got.shape)))
            return
        inexact = [each.dtype.name for each in (want, got) if each.dtype.kind in "fcV"]
        if inexact:
            default = max(_TOLERANCES.get(name, _DOUBLE) for name in inexact)
            rtol = default if self.rtol is None else self.rtol
            atol = default / 10 if self.atol is None else self.atol
            wide = np.complex128 if "c" in (want.dtype.kind, got.dtype.kind) else np.float64
            agrees = np.isclose(got.astype(wide), want.astype(wide), rtol, atol, equal_nan=True)
        else:
            agrees = np.asarray(want == got)
        if not agrees.all():
            index = np.unravel_index(np.argmin(agrees), agrees.shape)
            where = str(list(map(int, index))) if index else ""
            yield Difference(path + where, str(want[index]), str(got[index]))


def _is_array(value: object) -> bool:
    is_dense = tf.is_tensor(value) and hasattr(value, "numpy") and not isinstance(value, tf.RaggedTensor)
    return is_dense or isinstance(value, (*_NUMBERS, str, bytes))


def _array(value: object) -> np.ndarray:
    content = value.numpy() if hasattr(value, "numpy") else value
    content = content.encode() if isinstance(content, str) else content
    # An array of bytes would drop their trailing zeros.
    array = np.asarray(content, object if isinstance(content, bytes) else None)
    return np.char.encode(array).astype(object) if array.dtype.kind == "U" else array


def _category(array: np.ndarray) -> str:
    return "bool" if array.dtype.kind == "b" else "text" if array.dtype.kind in "OS" else "number"


def _dtype(value: object) -> str:
    return getattr(getattr(value, "dtype", None), "name", type(value).__name__)


def _stacked(item: object) -> object:
    return list(item) if isinstance(item, tuple) else item


def _family(value: object) -> type:
    return next((kind for kind in (Mapping, list, tuple) if isinstance(value, kind)), type(value))


def _parts(value: object) -> dict[str, object] | None:
    """By the text that leads from the value to each."""
    if isinstance(value, Mapping):
        return {f"[{key!r}]": item for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        steps = [f".{name}" for name in getattr(value, "_fields", ())] or [f"[{n}]" for n in range(len(value))]
        return dict(zip(steps, value, strict=True))
    if dataclasses.is_dataclass(value):
        return {f".{field.name}": getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, CompositeTensor) and not _is_array(value) or tf.nest.is_nested(value):
        return {f"<part {n}>": part for n, part in enumerate(tf.nest.flatten(value, expand_composites=True))}
    return None


def _same_error(eager: BaseException, staged: BaseException) -> bool:
    """TensorFlow's own errors have one class in eager, another while tracing and a third in a graph."""
    staged = restore(staged) or staged if isinstance(staged, tf.errors.OpError) else staged
    if isinstance(eager, tf.errors.OpError):
        return isinstance(staged, (tf.errors.OpError, ValueError, TypeError))
    return type(staged) is type(eager)


def _raised(error: BaseException) -> str:
    message = str(error).strip().partition("\n")[0]
    return f"raises {type(error).__name__}" + f": {message:.200}" * bool(message)


def show(value: object) -> str:
    def plain(leaf: object) -> object:
        return _Shown(np.array2string(_array(leaf), threshold=8, separator=", ")) if _is_array(leaf) else leaf

    try:
        text = repr(tf.nest.map_structure(plain, value))
    except TypeError:  # `tf.nest` sorts the keys of a dict.
        text = repr(value)
    text = " ".join(text.split())
    return text if len(text) <= 160 else text[:157] + "..."


class _Shown(str):
    def __repr__(self) -> str:
        return str(self)
