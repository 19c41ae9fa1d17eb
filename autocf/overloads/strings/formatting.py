"""Between staged strings and other values: f-strings, `str`, `int`, `float`, `ord` and `chr`."""

from __future__ import annotations

import re
from typing import Any

import tensorflow as tf

from autocf.errors.staging import NEEDS_VALUE
from autocf.overloads.boundary.calls import call_foreign
from autocf.overloads.strings.operators import codes, of_codes
from autocf.overloads.syntax.coercion import as_integer
from autocf.overloads.syntax.text import is_unknown
from autocf.overloads.table import overload
from autocf.staging.checks import ACCOUNTED, insist
from autocf.staging.control.branches import raise_if
from autocf.staging.control.splitting import splitting
from autocf.staging.control.truth import truth
from autocf.staging.trace import active, refusal
from autocf.staging.values.arrays import Scalar
from autocf.staging.values.staged import Poison, is_staged
from autocf.staging.values.string import String
from autocf.staging.values.text import Formatted, has_mark, pieces
from autocf.staging.values.weak import Weak
from autocf.types import WEAK_DTYPES

_NUMERALS = {
    int: r"[+-]?[0-9]+",
    float: r"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?|(?i:inf|infinity|nan))",
}
_SPECIFICATION = re.compile(r"(?P<fill>0?)(?P<width>\d*)(?:d?|\.(?P<digits>\d+)f)")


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
    if type(value) is String and value.kind is str and spec in ("", "!s", "s"):
        return value
    is_number_text = type(value) in (Weak, Scalar) and (spec != "!r" or not (type(value) is Scalar or value.is_numpy))
    tensor = value.tensor if is_number_text else value if spec[:1] != "!" else None
    found = _SPECIFICATION.fullmatch(spec.removeprefix("!s").removeprefix("!r"))
    if found and isinstance(tensor, tf.Tensor) and tensor.shape.rank == 0 and not active().compiles_whole:
        options = {"width": int(found["width"] or -1), "fill": found["fill"]}
        if tensor.dtype.is_bool and not found[0]:
            return String(tf.where(tensor, "True", "False"))
        if found["digits"] and tensor.dtype.is_numeric:
            return String(tf.as_string(tf.cast(tensor, tf.float64), int(found["digits"]), **options))
        if tensor.dtype.is_integer:
            return String(tf.as_string(tensor, **options))
    remedy = "show it only in `print` or `raise`, give a float a precision such as `:.3f`, or use `tf.strings.format`."
    raise refusal(NEEDS_VALUE, "this makes Python text of a value that only the run will know", remedy=remedy)


def _format(value: object, spec: str) -> Any:
    return "0" if active().is_probe and isinstance(value, Poison) else _format_option(value, spec)


def parsed(kind: type, text: String, base: int = 10) -> Weak:
    """`int(text)` or `float(text)`."""
    if base != 10:
        raise refusal(NEEDS_VALUE, "a string that only the run knows is parsed in base 10 only")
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
