"""The methods of a staged string that are written in its others."""

from __future__ import annotations

from typing import AnyStr

CONVERTED_AS_USER_CODE = True


def partition(text: AnyStr, sep: AnyStr) -> tuple[AnyStr, AnyStr, AnyStr]:
    return _parted(text, sep, text.find(sep), len(text))


def rpartition(text: AnyStr, sep: AnyStr) -> tuple[AnyStr, AnyStr, AnyStr]:
    return _parted(text, sep, text.rfind(sep), 0)


def _parted(text: AnyStr, sep: AnyStr, found: int, otherwise: int) -> tuple[AnyStr, AnyStr, AnyStr]:
    if not sep:
        raise ValueError("empty separator")
    start, stop = (found, found + len(sep)) if found >= 0 else (otherwise, otherwise)
    return text[:start], text[start:stop], text[stop:]


def removeprefix(text: AnyStr, prefix: AnyStr) -> AnyStr:
    return text[len(prefix) :] if text.startswith(prefix) else text


def removesuffix(text: AnyStr, suffix: AnyStr) -> AnyStr:
    return text[: len(text) - len(suffix)] if text.endswith(suffix) else text


def zfill(text: str, width: int) -> str:
    signs = int(text.startswith(("+", "-")))
    return text[:signs] + text[signs:].rjust(width - signs, "0")


def title(text: str) -> str:
    return "".join(
        [letter.lower() if text[max(at - 1, 0) : at].isalpha() else letter.upper() for at, letter in enumerate(text)]
    )
