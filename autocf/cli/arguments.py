"""The arguments of a call, as they are written on the command line. Reading them needs no TensorFlow."""

from __future__ import annotations

import ast
import difflib
import re
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from autocf.cli.terminal import UsageError

_DTYPES = """
    bool string half float16 bfloat16 float32 float64 double complex64 complex128
    int8 int16 int32 int64 uint8 uint16 uint32 uint64 qint8 qint16 qint32 quint8 quint16
""".split()
_FILE = r"\.np[yz](?::[\w./-]+)?"
# A quoted string, which stays as it is; or what Python cannot parse: the name of a file, a `?` or the `[]` of a scalar.
_TOKEN = re.compile(rf"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|(?P<file>[\w./~+@-]+{_FILE})|\?|(?<=\w)\[ *\]""")


@dataclass(frozen=True)
class TensorType:
    """`shape` is None for an unknown rank."""

    dtype: str
    shape: tuple[int | None, ...] | None


class Arguments(NamedTuple):
    """Python values, `TensorType`s and NumPy arrays, which may be nested in lists, tuples and dicts."""

    positional: list[object]
    named: dict[str, object]


def parse(words: Sequence[str]) -> Arguments:
    arguments = Arguments([], {})
    for word in words:
        name, equals, text = word.partition("=")
        if not (equals and name.isidentifier()):
            arguments.positional.append(_argument(word))
        elif name in arguments.named:
            raise UsageError(f"{name}= is given twice")
        else:
            arguments.named[name] = _argument(text)
    return arguments


def with_tensors(value: object) -> object:
    """Each `TensorType` as a `tf.TensorSpec`, and each array as a tensor."""
    import numpy as np
    import tensorflow as tf

    match value:
        case TensorType(dtype, shape):
            return tf.TensorSpec(shape, tf.as_dtype(dtype))
        case np.ndarray():
            return tf.constant(value)
        case list() | tuple():
            return type(value)(map(with_tensors, value))
        case dict():
            return {key: with_tensors(item) for key, item in value.items()}
    return value


def _argument(text: str) -> object:
    if re.fullmatch(rf"[^\[({{'\"].*{_FILE}", text):
        return _load(text)
    python = _TOKEN.sub(_as_python, text)
    try:
        return _value(ast.parse(python.strip(), mode="eval").body)
    except (SyntaxError, TypeError, ValueError):
        near = difflib.get_close_matches(text.partition("[")[0], _DTYPES, 1)
        raise UsageError(
            f"{text!r} is neither a tensor's type, such as 'float32[?,3]', nor a .npy or .npz file, nor a Python "
            "literal" + (f"; did you mean {near[0]}?" if near else "")
        ) from None


def _as_python(token: re.Match[str]) -> str:
    if token["file"]:
        return f"load({token[0]!r})"
    return {"?": "None", "[": ""}.get(token[0][0], token[0])


def _value(node: ast.expr | None) -> object:
    match node:
        case ast.List(items):
            return list(map(_value, items))
        case ast.Tuple(items):
            return tuple(map(_value, items))
        case ast.Dict(keys, values):
            return dict(zip(map(_value, keys), map(_value, values), strict=True))
        case ast.Call(ast.Name("load"), [ast.Constant(str(file))]):
            return _load(file)
        case ast.Name(dtype) | ast.Attribute(ast.Name("tf"), dtype) if dtype in _DTYPES:
            return TensorType(dtype, ())
        case ast.Subscript(base, sizes) if isinstance(scalar := _value(base), TensorType):
            return TensorType(scalar.dtype, _shape(ast.literal_eval(sizes)))
        case None:
            raise ValueError("** in a dict")
    return ast.literal_eval(node)


def _shape(sizes: object) -> tuple[int | None, ...] | None:
    shape = sizes if isinstance(sizes, tuple) else (sizes,)
    if sizes is not ... and not all(size is None or (type(size) is int and size >= 0) for size in shape):
        raise ValueError("a size is a natural number or ?")
    return None if sizes is ... else shape


def _load(name: str) -> object:
    """`x.npy` and `batch.npz:x` are arrays, and `batch.npz` is a dict of them."""
    import numpy as np

    path, key = re.split(r"(?<=\.np[yz]):", name, maxsplit=1) if re.search(r"\.np[yz]:", name) else (name, "")
    try:
        with open(path, "rb") as file:
            loaded = np.load(file)
            if not isinstance(loaded, np.ndarray):
                loaded = dict(loaded)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror or error}") from None
    except (ValueError, EOFError, zipfile.BadZipFile):
        raise UsageError(f"{path} is not a NumPy file of numbers or text, as `np.save` and `np.savez` write") from None
    if key and (not isinstance(loaded, dict) or key not in loaded):
        held = ", ".join(loaded) if isinstance(loaded, dict) else "one array, with no name"
        raise UsageError(f"{path} has no array {key!r}; it holds {held}")
    return loaded[key] if key else loaded
