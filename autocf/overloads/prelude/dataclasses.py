"""The comparisons that `dataclass` generates, which have no source. Their code runs under the user's globals."""

from __future__ import annotations

from typing import Any

CONVERTED_AS_USER_CODE = True


def __eq__(self: Any, other: Any) -> Any:
    from autocf.overloads.prelude.comparisons import compared_fields

    return compared_fields(self, other, "eq")


def __lt__(self: Any, other: Any) -> Any:
    from autocf.overloads.prelude.comparisons import compared_fields

    return compared_fields(self, other, "lt")


def __le__(self: Any, other: Any) -> Any:
    from autocf.overloads.prelude.comparisons import compared_fields

    return compared_fields(self, other, "le")


def __gt__(self: Any, other: Any) -> Any:
    from autocf.overloads.prelude.comparisons import compared_fields

    return compared_fields(self, other, "gt")


def __ge__(self: Any, other: Any) -> Any:
    from autocf.overloads.prelude.comparisons import compared_fields

    return compared_fields(self, other, "ge")
