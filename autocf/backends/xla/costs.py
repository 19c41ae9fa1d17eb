"""A rough measure of work, from shapes alone."""

from __future__ import annotations

import numpy as np

from autocf.backends.interface import CALLS, total_cost
from autocf.program import Operation, Region, operators

# What one operation costs before it touches an element.
_OVERHEAD = 16
# These are never fused, so each is a call of its own.
_OWN_KERNELS, _KERNEL = (
    {*operators.SCATTERS, *operators.TRANSFORMS, "ScatterNd", "TopKV2", "UnsortedSegmentSum"},
    1 << 13,
)
_UNKNOWN = 1 << 30
# In nanoseconds: running one operation, compiling one, and starting XLA.
_RUNNING, _COMPILING, _MODULE = 50, 3_000_000, 50_000_000
# In nanoseconds: what XLA loses on each element of these.
_SLOW = dict.fromkeys(["Acos", "Asin", "Atan", "Atan2", "Cos", "Lgamma", "Pow", "Sin", "Tan"], 2)
_SLOW["StatelessRandomUniformFullIntV2"] = 10
# For more than this many, `top_k` is a sort.
_FEW_LARGEST = 64
# XLA turns these into products.
_EASY_POWERS = -1, 0, 1, 2, 3


def work(subject: Operation | Region) -> int:
    """Elements computed, or a sixteenth of the multiplications of a product; each region counted once."""
    if isinstance(subject, Region):
        return sum(map(work, subject.operations))
    if subject.regions:
        return sum(map(work, subject.regions))
    if subject.kind == "XlaDynamicUpdateSlice":
        touched = subject.inputs[1:]
    elif subject.kind in ("GatherV2", "ResourceGather", "Slice", "StridedSlice", "XlaDynamicSlice"):
        touched = subject.outputs
    else:
        touched = (*subject.inputs, *subject.outputs)
    if subject.kind in _OWN_KERNELS:
        return _KERNEL + max(value.size or _UNKNOWN for value in touched)
    sizes = [_UNKNOWN if value.size is None else value.size for value in touched]
    if subject.kind in operators.PRODUCTS:
        return _OVERHEAD + max(*sizes, multiplications(subject) // 16)
    return _OVERHEAD + max(sizes, default=0)


def cost(region: Region) -> float:
    compiling = _MODULE + _COMPILING * sum(1 for _ in region.walk())
    return running_cost(region) + compiling / CALLS


def running_cost(region: Region) -> float:
    return total_cost(region, lambda operation: _RUNNING + _loss(operation))


def slowest(region: Region) -> Operation:
    return max(region.walk(), key=_loss)


def _loss(step: Operation) -> float:
    """About how many nanoseconds more it takes under XLA than on the executor."""
    if step.kind == "TopKV2" and (step.inputs[1].constant or 0) > _FEW_LARGEST:
        return 80 * (step.inputs[0].size or 0)
    if step.kind == "Pow" and (power := step.inputs[1].constant) is not None and np.isin(power, _EASY_POWERS).all():
        return 0
    if step.kind in _SLOW or step.kind in operators.CONVOLUTIONS:
        return _SLOW.get(step.kind, 20) * (step.outputs[0].size or 0)
    return 0


def multiplications(product: Operation) -> int:
    """For matrices m by k and k by n, the three sizes multiply to the square of m k n."""
    total = 1
    for value in (*product.inputs, *product.outputs):
        total *= _UNKNOWN if value.size is None else value.size
    return int(total**0.5)
