"""The fields of a library's objects, such as layers and optimisers, that its own code may have read for a trace."""

from __future__ import annotations

import datetime
import enum
from decimal import Decimal
from fractions import Fraction
from pathlib import PurePath
from types import FunctionType

import numpy as np

from autocf.objects.classes import SCALARS, functions_in, is_long_data, is_model, is_own, is_variable
from autocf.objects.protocol import per_class, walk
from autocf.tf_private import keras_calls, structures
from autocf.tf_private.execution import EagerTensor

LITERALS = (int, str, bytes, complex, range, Decimal, Fraction, PurePath, datetime.date, datetime.timedelta)

SINGLETONS = (bool, type(None), enum.Enum)


def is_literal(value: object) -> bool:
    if type(value) in SCALARS:
        return True
    if isinstance(value, (list, tuple)):
        return SCALARS.issuperset(map(type, value)) or all(not is_tracked_data(x) and is_literal(x) for x in value)
    return isinstance(value, (*SINGLETONS, float, *LITERALS)) and value == value


def is_tracked_data(item: object) -> bool:
    """Whether an item of an option is the user's data, which `tf_keras` lists beside a model's layers."""
    return isinstance(item, structures.TrackedList) and is_long_data(item)


def is_option(name: str, value: object) -> bool:
    """Whether a field of a library's object configures it, and is no record of its past calls."""
    if type(value) in SCALARS:
        return True
    if isinstance(value, (list, tuple)):
        is_listed = bool(value) or name in keras_calls.LAYER_LISTS
        return is_listed and all(is_tracked_data(each) or is_option(name, each) for each in value)
    if type(value) is EagerTensor or isinstance(value, (np.ndarray, dict)):
        return not name.startswith("_")
    return is_literal(value) or is_variable(value) or is_configured(type(value)) or type(value) is FunctionType


@per_class
def is_configured(kind: type) -> bool:
    return is_model(kind) or issubclass(kind, keras_calls.configured_classes())


@per_class
def library_names(kind: type) -> frozenset[str]:
    """The attributes that the methods of its library's classes mention."""
    members = (member for base in kind.__mro__ if not is_own(base) for member in vars(base).values())
    functions = (x for member in members for x in walk([member], _wrapped) if type(x) is FunctionType)
    return frozenset(name for function in functions for name in function.__code__.co_names)


def _wrapped(member: object) -> list[object]:
    return [vars(member).get("__wrapped__")] if type(member) is FunctionType else functions_in(member)
