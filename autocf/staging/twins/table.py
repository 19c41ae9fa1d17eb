"""The table of twins, and the ways to add to it."""

from __future__ import annotations

import builtins
from collections.abc import Callable
from typing import Any

from autocf.staging.adoption import adopted
from autocf.staging.values.choice import splitting

# By the id of the original.
TWINS: dict[int, Callable[..., Any]] = {}


def twin(original: Any, splits: bool = True) -> Callable[[Any], Any]:
    """With `splits`, the twin never sees a choice among its positional arguments."""

    def register(function: Any) -> Any:
        TWINS[id(original)] = splitting(function) if splits else function
        return TWINS[id(original)]

    return register


def twins_in_prelude(module: Any, plain: Any, names: str) -> None:
    """Each named function of the module gets as its twin the one of that name in `plain`, a module of the prelude."""
    for name in names.split():
        function = getattr(plain, f"{name}_" if module is builtins else name)
        TWINS[id(getattr(module, name))] = lambda *args, _plain=function, **kwargs: adopted(_plain)(*args, **kwargs)
