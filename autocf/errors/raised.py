"""Carries a Python exception through a graph, as the text of an `Assert`."""

from __future__ import annotations

import builtins
import re
import weakref

from autocf.errors.base import Location

_CLASSES: weakref.WeakValueDictionary[str, type[BaseException]] = weakref.WeakValueDictionary()
_FIELDS: weakref.WeakValueDictionary[str, KnownFields] = weakref.WeakValueDictionary()
_CARRIED = re.compile(r"<raise (\S+?)> \w+: (.*?)(\n|\\n)  at ([^\n]*?) </raise>", re.DOTALL)


class KnownFields(dict[str, object]):
    """The attributes of an exception that are known while tracing."""


def envelope(kind: type[BaseException], location: Location, fields: KnownFields | None = None) -> tuple[str, str]:
    """The text that goes before and after the exception's message. Only this process can give `fields` back."""
    key = f"{kind.__module__}.{kind.__qualname__}".replace("<locals>", "locals")
    if fields is not None:
        key += f"#{id(fields):x}"
        _FIELDS[key] = fields
    _CLASSES[key] = kind
    return f"<raise {key}> {kind.__name__}: ", f"\n  at {location}: {location.text} </raise>"


def _unescaped(text: str) -> str:
    return text.encode().decode("unicode_escape").encode("latin-1").decode(errors="replace")


def restore(error: Exception) -> BaseException | None:
    """The exception that a failed graph run carries, or None if the error is TensorFlow's own."""
    found = _CARRIED.search(str(error))
    if not found:
        return None
    key, message, newline, where = found.groups()
    if newline != "\n":
        # `Assert` has written its text as a C string.
        key, message, where = (_unescaped(text) for text in (key, message, where))
    kind = _CLASSES.get(key) or getattr(builtins, key.removeprefix("builtins."), None)
    if kind is None:
        return None
    # The class's own constructor may want arguments that the graph did not keep.
    restored = kind.__new__(kind)
    restored.args = (message,) if message else ()
    if kind.__module__.startswith("tensorflow"):
        kind.__init__(restored, None, None, message)
    for name, value in _FIELDS.get(key, KnownFields()).items():
        if value is not None or not hasattr(restored, name):
            object.__setattr__(restored, name, value)
    vars(restored)["__notes__"] = [f"Raised in the graph at {where}"]
    return restored
