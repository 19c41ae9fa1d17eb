"""Turns ordinary Python control flow into TensorFlow graphs."""

from __future__ import annotations

import importlib.util
from typing import TYPE_CHECKING, Any

from autocf.errors import AutocfError

if TYPE_CHECKING:
    from autocf.api.convert import convert as convert
    from autocf.api.convert import do_not_convert as do_not_convert
    from autocf.api.convert import to_source as to_source
    from autocf.api.function import function as function
    from autocf.api.hints import hint as hint
    from autocf.api.load import load as load
    from autocf.api.switch import convert_model as convert_model
    from autocf.api.switch import disable as disable
    from autocf.api.switch import enable as enable
    from autocf.api.trace import trace_function as trace_function
    from autocf.inspection.explain import Explanation as Explanation
    from autocf.inspection.explain import explain as explain
    from autocf.inspection.sites import Site as Site
    from autocf.inspection.verify import Mismatch as Mismatch
    from autocf.inspection.verify import Verification as Verification
    from autocf.inspection.verify import verify as verify
    from autocf.jit.specialization import set_auto_xla as set_auto_xla
    from autocf.loader import add_library as add_library
    from autocf.program import Program as Program
    from autocf.targets import check as check

__version__ = "0.1.0"

# Loaded on first use, so that `import autocf` does not import TensorFlow.
_HOMES = {
    "convert": "autocf.api.convert",
    "do_not_convert": "autocf.api.convert",
    "to_source": "autocf.api.convert",
    "hint": "autocf.api.hints",
    "function": "autocf.api.function",
    "load": "autocf.api.load",
    "enable": "autocf.api.switch",
    "disable": "autocf.api.switch",
    "convert_model": "autocf.api.switch",
    "trace_function": "autocf.api.trace",
    "explain": "autocf.inspection.explain",
    "Explanation": "autocf.inspection.explain",
    "Site": "autocf.inspection.sites",
    "verify": "autocf.inspection.verify",
    "Verification": "autocf.inspection.verify",
    "Mismatch": "autocf.inspection.verify",
    "check": "autocf.targets",
    "add_library": "autocf.loader",
    "set_auto_xla": "autocf.jit.specialization",
    "Program": "autocf.program",
}
_WITHOUT_TENSORFLOW = "autocf.api.convert", "autocf.api.hints", "autocf.api.switch", "autocf.loader"
NEEDS_TENSORFLOW = "this needs TensorFlow, which is not installed: pip install tensorflow, or tensorflow-cpu"

__all__ = ["AutocfError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'autocf' has no attribute {name!r}")
    if _HOMES[name] not in _WITHOUT_TENSORFLOW and not importlib.util.find_spec("tensorflow"):
        raise ModuleNotFoundError(NEEDS_TENSORFLOW, name="tensorflow")
    value = globals()[name] = getattr(importlib.import_module(_HOMES[name]), name)
    return value


def load_ipython_extension(shell: Any) -> None:
    """Called by `%load_ext autocf`."""
    importlib.import_module("autocf.notebook").load(shell)


def __dir__() -> list[str]:
    return __all__
