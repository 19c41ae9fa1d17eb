"""The methods of a staged string, and of a Python string that is given one."""

from __future__ import annotations

import codecs
import functools
from collections.abc import Callable
from types import BuiltinMethodType, MethodDescriptorType
from typing import Any

import tensorflow as tf

from autocf.errors.staging import NEEDS_VALUE
from autocf.overloads import prelude
from autocf.overloads.boundary.calls import call_foreign
from autocf.overloads.callees import call
from autocf.overloads.strings.formatting import formatted
from autocf.overloads.strings.operators import (
    bounds,
    length,
    occurrences,
    repeated_string,
    same_kind,
    staged_string,
    substring,
)
from autocf.overloads.syntax.coercion import as_integer
from autocf.overloads.syntax.iteration import list_of
from autocf.overloads.syntax.tensors import as_tensor, leaves_of
from autocf.overloads.syntax.text import Shown, shown
from autocf.overloads.table import FINDERS, with_known_options
from autocf.staging.checks import ACCOUNTED, insist
from autocf.staging.control.branches import raise_if
from autocf.staging.control.graph_loop import mapped
from autocf.staging.control.raising import throw
from autocf.staging.control.sources import as_number
from autocf.staging.control.splitting import splitting
from autocf.staging.control.truth import truth
from autocf.staging.conversion import converted
from autocf.staging.trace import active, refusal
from autocf.staging.values.staged import install, is_staged
from autocf.staging.values.string import String
from autocf.staging.values.text import has_mark
from autocf.staging.values.weak import Integer, Weak, weak_bool

# What each test asks of the whole of an ASCII string.
_TESTS = {
    **dict.fromkeys(("isdigit", "isdecimal", "isnumeric"), "[0-9]+"),
    "isalpha": "[A-Za-z]+",
    "isalnum": "[A-Za-z0-9]+",
    "islower": "[^A-Z]*[a-z][^A-Z]*",
    "isupper": "[^a-z]*[A-Z][^a-z]*",
}
_FOR_STR_ONLY = "zfill", "title", "center", "swapcase", "rsplit", "splitlines"
_SPACES: dict[type, str] = {str: "".join(filter(str.isspace, map(chr, range(0x3001)))), bytes: " \t\n\r\v\f"}


def _any_of(characters: str) -> str:
    return "[" + "".join(f"\\x{{{ord(each):x}}}" for each in characters) + "]"


def _matches(text: String, pattern: str) -> tf.Tensor:
    return tf.strings.regex_full_match(text.tensor, f"(?s){pattern}")


def require_ascii(text: String, what: str) -> None:
    insist(_matches(text, "[[:ascii:]]*"), f"`{what}` of a string that only the run knows is staged for ASCII only")


def _test(name: str, text: String) -> object:
    require_ascii(text, name)
    return weak_bool(_matches(text, _TESTS[name]))


def _cased(name: str, text: String) -> String:
    require_ascii(text, name)
    if name == "capitalize":
        first, rest = substring(text, 0, 1), text[1:]  # type: ignore[index]
        return String(tf.strings.upper(first.tensor) + tf.strings.lower(rest.tensor), text.kind)
    return String((tf.strings.upper if name == "upper" else tf.strings.lower)(text.tensor), text.kind)


def _stripped(name: str, text: String, characters: str | bytes | None = None) -> String:
    if is_staged(characters) or (isinstance(characters, bytes) and not characters.isascii()):
        raise refusal(NEEDS_VALUE, f"`{name}` needs to know the characters that it removes")
    characters = _SPACES[text.kind] if characters is None else characters
    given = characters.decode() if isinstance(characters, bytes) else characters
    ends = [f"^{_any_of(given)}+"] * (name != "rstrip") + [f"{_any_of(given)}+$"] * (name != "lstrip")
    return String(tf.strings.regex_replace(text.tensor, "|".join(ends), ""), text.kind) if given else text


def _pieces(text: String, separator: object, most: int = -1) -> tf.Tensor:
    return tf.raw_ops.StringSplitV2(input=text.tensor[None], sep=separator, maxsplit=most).values


def _listed(pieces: tf.Tensor, kind: type) -> list[object]:
    return [mapped(tf.size(pieces), lambda index: String(tf.gather(pieces, index, name=ACCOUNTED), kind))]


def _split(text: String, sep: object = None, maxsplit: int = -1) -> list[object]:
    if is_staged(maxsplit) or maxsplit == 0 or (sep is None and maxsplit >= 0):
        raise refusal(NEEDS_VALUE, "`split` is staged with a constant, positive `maxsplit`, and only with a separator")
    if sep is None:
        spaced = tf.strings.regex_replace(text.tensor, _any_of(_SPACES[text.kind]), " ")
        return _listed(_pieces(String(spaced), ""), text.kind)
    raise_if(active().registry.not_(truth(sep)), lambda: ValueError("empty separator"))
    return _listed(_pieces(text, same_kind(text, sep), maxsplit), text.kind)


def _joined(separator: String, pieces: tf.Tensor) -> String:
    between = tf.where(tf.range(tf.size(pieces)) > 0, separator.tensor, "")
    return String(tf.strings.reduce_join(between + pieces), separator.kind)


def _join(separator: String, items: object) -> String:
    pieces = list_of(items)
    for leaf in leaves_of(pieces):
        same_kind(separator, leaf)
    return _joined(separator, as_tensor(pieces, tf.string))


def _apart(text: String, part: object, what: str) -> tf.Tensor:
    insist(tf.convert_to_tensor(truth(part)), f"`{what}` of a string that only the run knows is given an empty string")
    return _pieces(text, same_kind(text, part))


def _find(name: str, text: String, part: object, start: object = None, stop: object = None) -> object:
    found, (low, high) = occurrences(text, part), bounds(text, start, stop)
    is_inside = (found >= low) & (found + length(staged_string(part)) <= high)  # type: ignore[arg-type]
    if start is not None:
        is_inside &= truth(as_integer(start) <= as_number(length(text)))
    found = tf.boolean_mask(found, is_inside)
    position = tf.concat([found[::-1] if name.startswith("r") else found, [-1]], 0)[0]
    if name.endswith("index"):
        raise_if(position < 0, lambda: ValueError("substring not found"))
    return Weak(position, int, 31)


def _has_end(name: str, text: String, ends: object) -> object:
    def has(end: object) -> tf.Tensor:
        wanted = String(same_kind(text, end), text.kind)
        start = 0 if name == "startswith" else tf.maximum(length(text) - length(wanted), 0)
        return tf.equal(substring(text, start, length(wanted)).tensor, wanted.tensor)

    return weak_bool(active().registry.any(map(has, ends if isinstance(ends, tuple) else [ends])))


def _recoded(kind: type, text: String, encoding: str = "utf-8") -> String:
    if text.kind is kind:
        throw(AttributeError(f"'{kind.__name__}' object has no attribute '{'decode' if kind is str else 'encode'}'"))
    if codecs.lookup(encoding).name != "utf-8":
        if codecs.lookup(encoding).name not in ("ascii", "iso8859-1"):
            raise refusal(NEEDS_VALUE, f"a string that only the run knows is staged in UTF-8, and not in {encoding}")
        require_ascii(text, encoding)
    elif kind is str:
        is_valid = tf.equal(tf.strings.unicode_transcode(text.tensor, "UTF-8", "UTF-8"), text.tensor)
        insist(is_valid, "these bytes are not UTF-8", UnicodeError)
    return String(text.tensor, kind)


def _padded(name: str, text: String, width: Integer, fill: str | bytes | None = None) -> object:
    space = staged_string(fill or (" " if text.kind is str else b" "))
    padding = repeated_string(space, width - as_number(length(text)))
    return String(padding.tensor + text.tensor if name == "rjust" else text.tensor + padding.tensor, text.kind)


def _in_prelude(name: str, text: String, *args: object) -> object:
    if text.kind is bytes and name in _FOR_STR_ONLY:
        raise refusal(NEEDS_VALUE, f"`{name}` is staged for `str` only", remedy="`.decode()` the bytes first.")
    plain = getattr(prelude.strings, name)
    return with_known_options(name, converted(plain))(text, *args)


def _family(function: Callable[..., object], names: str) -> dict[str, Callable[..., object]]:
    return {name: functools.partial(function, name) for name in names.split()}


_METHODS: dict[str, Callable[..., object]] = {
    **_family(_test, " ".join(_TESTS)),
    **_family(_cased, "upper lower casefold capitalize"),
    **_family(_stripped, "strip lstrip rstrip"),
    **_family(_find, "find rfind index rindex"),
    **_family(_has_end, "startswith endswith"),
    **_family(_padded, "ljust rjust"),
    **_family(_in_prelude, " ".join(["partition rpartition removeprefix removesuffix", *_FOR_STR_ONLY])),
    "isspace": lambda text: weak_bool(_matches(text, _any_of(_SPACES[text.kind]) + "+")),
    "isascii": lambda text: weak_bool(_matches(text, "[[:ascii:]]*")),
    "split": _split,
    "join": _join,
    "count": lambda text, part: as_number(tf.size(_apart(text, part, "count")) - 1),
    "replace": lambda text, old, new: _joined(String(same_kind(text, new), text.kind), _apart(text, old, "replace")),
    "encode": functools.partial(_recoded, bytes),
    "decode": functools.partial(_recoded, str),
}


def _method(text: String, name: str) -> Callable[..., object]:
    if name not in _METHODS:
        raise AttributeError(f"a staged string has no `{name}`", name=name, obj=text)
    return functools.partial(splitting(with_known_options(name, _METHODS[name])), text)


def _of_python_string(method: Any, *args: Any, **kwargs: object) -> object:
    owner, name = method.__self__, method.__name__
    if name == "format":
        text = method(*map(shown, args), **{key: shown(value) for key, value in kwargs.items()})
        return text if Shown in map(type, args) else formatted(text)
    args = (list_of(*args),) if name == "join" else args
    if not is_staged(args) or name not in _METHODS or has_mark(owner):
        return method(*args) if name == "join" and not is_staged(args) else call_foreign(method, *args, **kwargs)
    return _method(staged_string(owner), name)(*args, **kwargs)


def _find_method(method: object) -> Callable[..., object] | None:
    if type(method) is MethodDescriptorType and method.__objclass__ is str:
        return splitting(lambda text, *args, **kwargs: call(getattr(text, method.__name__))(*args, **kwargs))
    is_ours = type(method) is BuiltinMethodType and isinstance(method.__self__, (str, bytes))
    return functools.partial(_of_python_string, method) if is_ours else None


install(String, __getattr__=_method)
FINDERS.append(_find_method)
