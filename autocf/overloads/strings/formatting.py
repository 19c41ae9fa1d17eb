"""Between staged strings and other values: f-strings, `str`, `int`, `float`, `ord` and `chr`."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any, cast

import tensorflow as tf

from autocf.errors.staging import NEEDS_VALUE
from autocf.overloads import prelude
from autocf.overloads.boundary.calls import call_foreign
from autocf.overloads.strings.operators import codes, of_codes, substring
from autocf.overloads.syntax.coercion import as_integer
from autocf.overloads.syntax.text import is_unknown
from autocf.overloads.table import overload
from autocf.staging.checks import ACCOUNTED, insist
from autocf.staging.control.branches import raise_if
from autocf.staging.control.splitting import splitting
from autocf.staging.control.truth import truth
from autocf.staging.conversion import converted
from autocf.staging.trace import active, refusal
from autocf.staging.values.arrays import Scalar
from autocf.staging.values.staged import Poison, is_staged
from autocf.staging.values.string import String
from autocf.staging.values.text import Formatted, has_mark, pieces
from autocf.staging.values.weak import Integer, Weak, weaken
from autocf.types import WEAK_DTYPES

_NUMERALS = {
    int: r"[+-]?[0-9]+",
    float: r"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?|(?i:inf|infinity|nan))",
}
_SPECIFICATION = re.compile(
    r"(?:(?P<fill>.)?(?P<alignment>[<>=^]))?(?P<sign>[-+ ]?)(?P<prefix>#?)(?P<zero>0?)(?P<width>[0-9]*)(?P<group>[,_]?)"
    r"(?:\.(?P<precision>[0-9]+))?(?P<style>[sdboxXfe%]?)"
)
_BASES = {"": 10, "d": 10, "b": 2, "o": 8, "x": 16, "X": 16}


def formatted(text: str) -> str | String:
    """The string that marked text stands for."""
    if not has_mark(text):
        return text
    parts = [_format(x.value, x.spec) if isinstance(x, Formatted) else _format(x, "") for x in pieces(text)]
    return String(tf.strings.join(list(map(tf.convert_to_tensor, parts)))) if is_staged(parts) else "".join(parts)


@splitting
def _format_option(value: Any, spec: str) -> Any:
    if not is_unknown(value):
        return {"!s": str, "!r": repr}.get(spec, lambda each: format(each, spec))(value)
    if (text := staged_format(value, spec)) is not None:
        return text
    remedy = "show it only in `print` or `raise`, give a float a precision such as `:.3f`, or use `tf.strings.format`."
    raise refusal(NEEDS_VALUE, "this makes Python text of a value that only the run will know", remedy=remedy)


def staged_format(value: Any, spec: str) -> object:
    """None for a value or a specification that is not staged."""
    is_number_text = type(value) in (Weak, Scalar) and (spec != "!r" or not (type(value) is Scalar or value.is_numpy))
    tensor = value.tensor if is_number_text else value if spec[:1] != "!" else None
    found = _SPECIFICATION.fullmatch(spec.removeprefix("!s").removeprefix("!r"))
    if found and type(value) is String and value.kind is str and spec != "!r" and found["style"] in "s":
        # Python rejects what a string cannot take.
        format("", found[0])
        return _aligned("", substring(value, 0, int(found["precision"])) if found["precision"] else value, found, "<")
    if found and isinstance(tensor, tf.Tensor) and tensor.shape.rank == 0 and not active().compiles_whole:
        if tensor.dtype.is_bool and not found[0]:
            return String(tf.where(tensor, "True", "False"))
        if tensor.dtype.is_numeric:
            return _number(tensor, found)
    return None


def _number(tensor: tf.Tensor, found: re.Match[str]) -> object:
    """None for a specification that is not staged."""
    style, is_whole = found["style"], found["style"] in _BASES
    if (is_whole and not tensor.dtype.is_integer) or (found["group"] and (found["zero"] or found["alignment"] == "=")):
        return None
    format(0 if is_whole else 0.0, found[0])
    if found["prefix"] and not is_whole:
        return None
    if is_whole:
        text = tf.as_string(tensor)
    else:
        scaled = tf.cast(tensor, tf.float64) * (100 if style == "%" else 1)
        text = tf.as_string(scaled, int(found["precision"] or 6), style == "e")
        text = tf.where(tf.math.is_nan(scaled), "nan", text) + "%" * (style == "%")
    if not any(found[part] for part in ("sign", "prefix", "width", "group")) and _BASES.get(style, 10) == 10:
        return String(text)
    sign: Any = String(tf.where(tf.strings.regex_full_match(text, "-.*"), "-", found["sign"].strip("-")))
    body: Any = String(tf.strings.regex_replace(text, "^-", ""))
    if (base := _BASES.get(style, 10)) != 10:
        body = converted(prelude.strings.numeral)(cast(int, weaken(tensor)), base)
        body, sign = body.upper() if style == "X" else body, sign + f"0{style}" * len(found["prefix"])
    if found["group"]:
        if style in ("e", "%"):
            return None
        body = converted(prelude.strings.grouped)(body, found["group"], 3 if base == 10 else 4)
    return _aligned(sign, body, found, "=" if found["zero"] else ">")


def _aligned(sign: Any, body: Any, found: re.Match[str], usual: str) -> object:
    if not found["width"]:
        return sign + body if is_staged(sign) else body
    fill = found["fill"] or found["zero"] or " "
    return converted(prelude.strings.aligned)(sign, body, fill, found["alignment"] or usual, int(found["width"]))


def _with_prefix(original: Callable[..., str], style: str, number: object) -> object:
    return _format(whole, f"#{style}") if is_staged(whole := as_integer(number)) else original(whole)


def _format(value: object, spec: str) -> Any:
    return "0" if active().is_probe and isinstance(value, Poison) else _format_option(value, spec)


def parsed(kind: type, text: String, base: int = 10) -> Integer:
    """`int(text)` or `float(text)`."""
    if is_staged(base) or not 2 <= base <= 36 or (base != 10 and text.kind is bytes):
        raise refusal(
            NEEDS_VALUE, "a string that only the run knows is parsed as `str`, in a constant base from 2 to 36"
        )
    if base != 10:
        return converted(prelude.strings.parsed)(cast(str, text), base)
    insist(tf.strings.regex_full_match(text.tensor, r"[\t-\r -^`-~]*"), "this numeral has `_` or is not ASCII")
    numeral = tf.strings.strip(text.tensor)
    is_valid = tf.strings.regex_full_match(numeral, _NUMERALS[kind])
    raise_if(~is_valid, lambda: ValueError(f"could not convert string to {kind.__name__}"))
    numeral = tf.strings.regex_replace(tf.where(is_valid, numeral, "0"), r"^\+", "")
    if kind is int:
        fits = tf.strings.regex_full_match(numeral, "-?0*[0-9]{0,18}")
        with tf.control_dependencies([insist(fits, "the numeral has over 18 digits", OverflowError)]):
            numeral = tf.identity(numeral)
    return Weak(tf.strings.to_number(numeral, WEAK_DTYPES[kind], name=ACCOUNTED), kind)


@overload(ord)
def _ord(character: object) -> object:
    if type(character) is not String:
        return call_foreign(ord, character)
    points = codes(character)
    raise_if(tf.not_equal(tf.size(points), 1), lambda: TypeError("ord() expected a character"))
    return Weak(tf.reduce_sum(points), int, 21, 0)


@overload(chr)
def _chr(number: object) -> object:
    if not is_staged(point := as_integer(number)):
        return chr(point)
    raise_if(truth((point < 0) | (point > 0x10FFFF)), lambda: ValueError("chr() arg not in range(0x110000)"))
    insist(truth((point < 0xD800) | (point > 0xDFFF)), "UTF-8 cannot hold a surrogate")
    return of_codes(point.to(tf.int32)[None], str)


for _original, _style in ((bin, "b"), (oct, "o"), (hex, "x")):
    overload(_original)(functools.partial(_with_prefix, _original, _style))
