"""The passes that hold for every back end. `pipeline.py` has their order."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from autocf.optimize.pipeline import TIDYING, everywhere

if TYPE_CHECKING:
    from autocf.optimize.pipeline import DATABASE

__all__ = ["DATABASE", "TIDYING", "everywhere"]


def __getattr__(name: str) -> object:
    """Users name the back ends' passes in `DATABASE` too, so it is handed out only once those have registered."""
    if name != "DATABASE":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module("autocf.backends").DATABASE
