"""`template % values`, by the format specification that each conversion stands for."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from autocf.overloads.callees import call
from autocf.overloads.strings.formatting import formatted
from autocf.overloads.syntax.coercion import as_integer
from autocf.overloads.syntax.text import Shown, is_unknown, shown, text
from autocf.staging.values.dynamic_list import is_dynamic
from autocf.staging.values.table import has_table
from autocf.staging.values.union import narrow, options_of

_CONVERSION = re.compile(
    r"%(?:\((?P<key>[^()]*)\))?(?P<rest>(?P<flags>[-+ #0]*)(?P<width>[0-9]*)(?P<precision>\.[0-9]+)?(?P<style>.))"
)
_STYLES = frozenset("%srdiuxXoeEfFgG")


def percent(template: str, values: Any) -> str:
    """Gives text with a mark for each value that only the run will know."""
    values, styles = narrow(values), {found["style"] for found in _CONVERSION.finditer(template)}
    kinds = [type(option) for _, option in options_of(values)]
    may_be_tuple = len(kinds) > 1 and any(issubclass(kind, (tuple, dict)) for kind in kinds)
    has_unknown_count = (isinstance(values, tuple) and is_dynamic(values)) or has_table(values)
    if not is_unknown(values) or not styles <= _STYLES or may_be_tuple or has_unknown_count:
        return str(template % text(values))
    given = values if isinstance(values, tuple) else (values,)
    # Python rejects a wrong number of values, and a key that is missing.
    template % (dict.fromkeys(values, 0) if isinstance(values, Mapping) else (0,) * len(given))
    remaining = iter(given)

    def converted(found: re.Match[str]) -> str:
        if found["style"] == "%":
            return "%"
        value = narrow(next(remaining) if found["key"] is None else values[found["key"]])
        if not is_unknown(value) or (found["precision"] and found["style"] in "diuxXo"):
            return f"%{found['rest']}" % (text(value),)
        return _marked(value, found)

    return _CONVERSION.sub(converted, template)


def _marked(value: object, found: re.Match[str]) -> str:
    flags, width, precision, style = found["flags"], found["width"], found["precision"] or "", found["style"]
    alignment = "<" if "-" in flags else "" if "0" in flags and style not in "sr" else ">"
    if style in "sr":
        whole = (str if style == "s" else repr)(Shown(value))
        return format(shown(formatted(whole)), alignment + width + precision) if width or precision else whole
    number = as_integer(value) if style in "xXo" else call(int if style in "diu" else float)(value)
    sign, prefix = "+" if "+" in flags else " " * (" " in flags), "#" * ("#" in flags)
    spec = alignment * bool(width) + sign + prefix + "0" * (bool(width) and not alignment) + width + precision
    return format(shown(number), spec + ("d" if style in "iu" else style))
