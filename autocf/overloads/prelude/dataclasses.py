"""The comparisons that `dataclass` generates, which have no source. Their code runs under the user's globals."""

from __future__ import annotations

CONVERTED_AS_USER_CODE = True


def __eq__(self: object, other: object) -> object:
    from autocf.overloads.prelude.comparisons import compared_fields

    return compared_fields(self, other, "eq")


def __lt__(self: object, other: object) -> object:
    from autocf.overloads.prelude.comparisons import compared_fields

    return compared_fields(self, other, "lt")


def __le__(self: object, other: object) -> object:
    from autocf.overloads.prelude.comparisons import compared_fields

    return compared_fields(self, other, "le")


def __gt__(self: object, other: object) -> object:
    from autocf.overloads.prelude.comparisons import compared_fields

    return compared_fields(self, other, "gt")


def __ge__(self: object, other: object) -> object:
    from autocf.overloads.prelude.comparisons import compared_fields

    return compared_fields(self, other, "ge")
