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


def center(text: str, width: int, fillchar: str = " ") -> str:
    spare = max(width - len(text), 0)
    return text.rjust(len(text) + spare // 2 + (spare & width & 1), fillchar).ljust(width, fillchar)


def swapcase(text: str) -> str:
    return "".join([letter.lower() if letter.isupper() else letter.upper() for letter in text])


def rsplit(text: str, sep: str, maxsplit: int = -1) -> list[str]:
    return [piece[::-1] for piece in text[::-1].split(sep[::-1], maxsplit)][::-1]


def splitlines(text: str) -> list[str]:
    text = text.replace("\r\n", "\n")
    for end in "\r\v\f\x1c\x1d\x1e\x85\u2028\u2029":
        text = text.replace(end, "\n")
    lines = text.split("\n")
    return lines if lines[-1] else lines[:-1]


def numeral(number: int, base: int) -> str:
    """The digits of its magnitude."""
    digits, rest = "", abs(number)
    while rest or not digits:
        digits, rest = chr(rest % base + (48 if rest % base < 10 else 87)) + digits, rest // base
    return digits


def parsed(text: str, base: int) -> int:
    """`int(text, base)`."""
    digits, number = text.strip().lower(), 0
    sign = -1 if digits.startswith("-") else 1
    digits = digits[int(digits.startswith(("-", "+"))) :].removeprefix({2: "0b", 8: "0o", 16: "0x"}.get(base, ""))
    if "_" in digits:
        raise NotImplementedError("int() of a numeral with `_` that only the run knows")
    for digit in digits or " ":
        value = "0123456789abcdefghijklmnopqrstuvwxyz"[:base].find(digit)
        if value < 0:
            raise ValueError(f"invalid literal for int() with base {base}")
        number = number * base + value
    return sign * number


def grouped(digits: str, separator: str, size: int) -> str:
    """With a separator between the groups of digits before the point."""
    whole, point, fraction = digits.partition(".")
    text = point + fraction
    while len(whole) > size:
        whole, text = whole[:-size], separator + whole[-size:] + text
    return whole + text


def aligned(sign: str, body: str, fill: str, alignment: str, width: int) -> str:
    """As a format specification pads."""
    if alignment == "=":
        return sign + body.rjust(width - len(sign), fill)
    text = sign + body
    spare = max(width - len(text), 0)
    return text.rjust(len(text) + {"<": 0, "^": spare // 2, ">": spare}[alignment], fill).ljust(width, fill)
