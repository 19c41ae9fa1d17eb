"""Which code is a library's, and so is never converted."""

from __future__ import annotations

import functools
import sys
import sysconfig
from types import CodeType, FunctionType, ModuleType

_LIBRARIES = {
    *"autocf tensorflow keras tf_keras tensorflow_probability tensorflow_datasets tensorboard numpy scipy".split(),
    *"pandas matplotlib jax jaxlib optree tree wrapt absl attr attrs google.protobuf ml_dtypes six".split(),
    *"typing_extensions IPython ipykernel pytest _pytest hypothesis".split(),
    # It checks static shapes. Converted, it would trace its whole error report for each size that only the run knows.
    "check_shapes",
}
_VOUCHED: set[str] = set()
KERAS_PACKAGES = "keras", "tf_keras"
_STANDARD = sysconfig.get_path("stdlib")


def add_library(package: str) -> None:
    """Leaves a package, and the modules below it, unconverted from now on.

    That also vouches for it: under a tensor condition its functions run once while tracing, and are not refused.
    """
    _VOUCHED.add(package)
    _LIBRARIES.add(package)
    is_library_module.cache_clear()


def is_vouched_for(module: str) -> bool:
    return any(module == package or module.startswith(f"{package}.") for package in _VOUCHED)


@functools.cache
def is_library_module(name: object) -> bool:
    if name is not None and not isinstance(name, str):
        # The class of Cython's functions has a descriptor there.
        return True
    parts = (name or "").split(".")
    if any(".".join(parts[:count]) in _LIBRARIES for count in range(1, len(parts) + 1)):
        return True
    # A user's own `queue.py` has a standard name too.
    file = getattr(sys.modules.get(parts[0]), "__file__", None)
    return parts[0] in sys.stdlib_module_names and (file is None or file.startswith((_STANDARD, sys.base_prefix)))


def is_autographs(code: CodeType) -> bool:
    """Whether AutoGraph generated it. Such code runs in the globals of the user's module."""
    return "__autograph_generated_file" in code.co_filename


def is_library(thing: FunctionType | ModuleType | type) -> bool:
    if type(thing) is FunctionType:
        # `functools.wraps` copies `__module__`, but not the globals.
        return is_autographs(thing.__code__) or is_library_module(thing.__globals__.get("__name__"))
    return is_library_module(thing.__name__ if isinstance(thing, ModuleType) else thing.__module__)


def is_users_function(function: object) -> bool:
    """Whether it is a plain function or method of the user's, or a `functools.partial` of one."""
    if isinstance(function, functools.partial):
        return is_users_function(function.func)
    function = getattr(function, "__func__", function)
    return type(function) is FunctionType and not is_library(function)


def is_opted_out(function: object) -> bool:
    """Whether `do_not_convert`, ours or AutoGraph's, made this wrapper."""
    return type(function) is FunctionType and (
        function.__dict__.get("autocf_opted_out") is function
        or function.__globals__.get("__name__") == "tensorflow.python.autograph.impl.api"
    )
