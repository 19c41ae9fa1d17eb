"""A rough price for the arithmetic of a region, which is the same on every back end."""

from __future__ import annotations

import math

from autocf.backends.interface import total_cost, usual_sizes
from autocf.program import Operation, Region, operators

# In nanoseconds: one element of a result, and one multiplication of a product or convolution.
_ELEMENT, _MULTIPLICATION = 0.3, 0.04


def arithmetic_cost(region: Region) -> float:
    return total_cost(region, _price)


def _price(operation: Operation) -> float:
    if operation.regions or not operation.outputs:
        return 0
    elements = max(math.prod(usual_sizes(value)) for value in operation.outputs)
    if operation.kind in operators.PRODUCTS:
        # Of an m by k and a k by n matrix, this is m k n.
        return _MULTIPLICATION * math.sqrt(elements * math.prod(n for x in operation.inputs for n in usual_sizes(x)))
    if "Conv" in operation.kind and len(operation.inputs) > 1:
        return _MULTIPLICATION * elements * math.prod(usual_sizes(operation.inputs[1])[:-1])
    return _ELEMENT * elements
