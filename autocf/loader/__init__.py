"""Converts live functions: finds their source, rewrites it, and compiles it under the original file and lines."""

from autocf.loader.compiling import Conversion, conversion_of
from autocf.loader.libraries import (
    KERAS_PACKAGES,
    add_library,
    is_library,
    is_library_module,
    is_opted_out,
    is_users_function,
    is_vouched_for,
)

__all__ = [
    "KERAS_PACKAGES",
    "Conversion",
    "add_library",
    "conversion_of",
    "is_library",
    "is_library_module",
    "is_opted_out",
    "is_users_function",
    "is_vouched_for",
]
