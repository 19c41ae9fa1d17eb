"""The comparisons that `dataclass` generates have no source, so the prelude's are converted in their place."""

from __future__ import annotations

from types import FunctionType

from autocf.overloads import prelude
from autocf.staging.conversion import STAND_INS


def _stand_in(function: FunctionType) -> FunctionType | None:
    code = function.__code__
    is_generated = code.co_filename == "<string>" and "__create_fn__" in getattr(code, "co_qualname", "__create_fn__")
    is_comparison = code.co_name in ("__eq__", "__lt__", "__le__", "__gt__", "__ge__") and not code.co_freevars
    return vars(prelude.dataclasses)[code.co_name] if is_generated and is_comparison else None


STAND_INS.append(_stand_in)
