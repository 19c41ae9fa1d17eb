"""`+=` and its kin. Python asks a staged right operand before the list or set on the left, and as if for `+`."""

from __future__ import annotations

import dis
import operator
from collections.abc import Callable
from types import FrameType
from typing import Any

from autocf.staging.control.generators import used
from autocf.staging.control.splitting import splitting


def is_running(frame: FrameType) -> bool:
    """Whether the operator that the frame is at works in place."""
    step = next(each for each in dis.get_instructions(frame.f_code) if each.offset == frame.f_lasti)
    return step.opname.startswith("INPLACE_") or (step.opname == "BINARY_OP" and step.argrepr.endswith("="))


def staged(name: str) -> Callable[[object, object], object]:
    """The operator of that name, such as "add", for operands that may be unions."""
    operation = _imul if name == "mul" else getattr(operator, f"i{name}")
    return splitting(lambda target, value: operation(target, used(value)))


def _imul(target: Any, count: object) -> object:
    """Written out, so that `is_running` sees it."""
    target *= count
    return target
