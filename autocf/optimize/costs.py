"""A rough measure of work, from shapes alone."""

from __future__ import annotations

from autocf.program import Operation, Region, operators

# What one operation costs before it touches an element.
_OVERHEAD = 16
_UNKNOWN = 1 << 30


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
    sizes = [_UNKNOWN if value.size is None else value.size for value in touched]
    if subject.kind in operators.PRODUCTS:
        return _OVERHEAD + max(*sizes, multiplications(subject) // 16)
    return _OVERHEAD + max(sizes, default=0)


def multiplications(product: Operation) -> int:
    """For matrices m by k and k by n, the three sizes multiply to the square of m k n."""
    total = 1
    for value in (*product.inputs, *product.outputs):
        total *= _UNKNOWN if value.size is None else value.size
    return int(total**0.5)
