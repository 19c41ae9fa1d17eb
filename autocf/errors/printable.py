"""Makes the user's text safe to show on a terminal."""

import re

# Control characters but tab and line feed, the marks that reorder text, and surrogates, which no stream can encode.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with each character that a terminal would obey, and not show, written as Python's escape for it."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)
