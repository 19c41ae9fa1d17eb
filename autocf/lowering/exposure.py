"""Finds where Grappler, TensorFlow's graph optimiser, would give wrong answers round a branch or loop.

- It turns `x + x` into `2 * x`. If `x` comes straight from the `Switch` that begins a region, it ties the 2 to the
  other side of the condition, and the result is an empty tensor.
- What an operation demands of an unknown size, as `tf.unstack(x, 2)` does, it takes for true wherever the tensor has
  been: outside the region, and in every iteration of the loop that made it.

The traced graph and the optimised program both ask here, so a value is a tensor or a program's `Value`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

Node = TypeVar("Node", bound=Any)

_SUMS = {"AddV2", "Add", "AddN"}
# Grappler may find that these leave an operand as it is, as in `x - 0`.
_MAY_VANISH = {
    *_SUMS,
    *("Sub", "Mul", "RealDiv", "Pow", "Neg", "Cast", "Sum", "SelectV2", "Identity", "Snapshot", "StopGradient"),
    *("Reshape", "BroadcastTo", "Slice", "StridedSlice", "Squeeze", "Tile", "Transpose"),
}
# A branch is among these, since its own regions get barriers of their own.
_DEMAND_NO_SIZE = {"Shape", "Size", "Rank", "If", "StatelessIf", "Case", "StatelessCase"}
_PICKS = {"GatherV2", "StridedSlice"}


def exposed_operands(
    nodes: Iterable[tuple[str, Node]], arguments: Sequence[Any], has_unknown_size: Callable[[Any], bool]
) -> Iterator[tuple[Node, int]]:
    """Takes a region's nodes with their kinds. Gives each node whose operand needs a barrier, and its position."""
    given = {id(value) for value in arguments}
    unsized = {id(value) for value in arguments if has_unknown_size(value)}
    # For each result that may turn out to be an argument, where that argument came in.
    entries: dict[int, tuple[Node, int]] = {}
    for kind, node in nodes:
        if unsized and kind not in _DEMAND_NO_SIZE and (kind not in _PICKS or has_unknown_size(node.outputs[0])):
            yield from ((node, place) for place, value in enumerate(node.inputs) if id(value) in unsized)
        if kind in _MAY_VANISH:
            found = ((node, place) if id(x) in given else entries.get(id(x)) for place, x in enumerate(node.inputs))
            operands = list(filter(None, found))
            if len(operands) == 1 or (operands and kind in _SUMS):
                # One operand of a sum needs no barrier, for then it equals no other.
                *others, entries[id(node.outputs[0])] = operands
                yield from others
