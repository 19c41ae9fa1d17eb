"""The comparisons that `dataclass` generates, which have no source. Their code runs under the user's globals."""

from __future__ import annotations

import dataclasses
import operator
from typing import Any


def compared(left: Any, right: Any, name: str) -> Any:
    if right.__class__ is not left.__class__:
        return NotImplemented
    for field in dataclasses.fields(type(left)):
        if field.compare:
            a, b = getattr(left, field.name), getattr(right, field.name)
            if a is not b and not a == b:
                return name != "eq" and bool(getattr(operator, name)(a, b))
    return name in ("eq", "le", "ge")


def __eq__(self: Any, other: Any) -> Any:
    from autocf.staging.prelude.dataclasses import compared

    return compared(self, other, "eq")


def __lt__(self: Any, other: Any) -> Any:
    from autocf.staging.prelude.dataclasses import compared

    return compared(self, other, "lt")


def __le__(self: Any, other: Any) -> Any:
    from autocf.staging.prelude.dataclasses import compared

    return compared(self, other, "le")


def __gt__(self: Any, other: Any) -> Any:
    from autocf.staging.prelude.dataclasses import compared

    return compared(self, other, "gt")


def __ge__(self: Any, other: Any) -> Any:
    from autocf.staging.prelude.dataclasses import compared

    return compared(self, other, "ge")
