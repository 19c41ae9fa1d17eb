"""Optional hints for one branch or loop. No program needs one to be right, and a wrong one is an error."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from autocf.signals import Hint


def hint(
    *,
    name: str | None = None,
    carry: Sequence[str] = (),
    leave_out: Sequence[str] = (),
    unroll: bool | None = None,
    bound: int | None = None,
    parallel_iterations: int | None = None,
    swap_memory: bool | None = None,
    shapes: Mapping[str, Sequence[int | str | None] | None] | None = None,
) -> Any:
    """Hints for the first `if`, `for` or `while` in a `with` block. Outside a trace it does nothing.

    Args:
        name: the name of the `If` or `While` operation.
        carry: variables that cross it as tensors even if they are constant.
        leave_out: variables that do not cross it. Reading one afterwards is refused, if it was changed.
        unroll: True unrolls a loop of known length; False keeps a loop over a `range` as a graph loop.
        bound: the most iterations that the loop will make. A run that needs more fails.
        parallel_iterations: as in `tf.while_loop`.
        swap_memory: as in `tf.while_loop`, where TensorFlow 2 ignores it.
        shapes: the shape that a variable keeps. A size is a number, None for any, or a name: sizes with the same
            name are equal. What tracing cannot confirm is checked in the run.
    """
    for label, value in (("bound", bound), ("parallel_iterations", parallel_iterations)):
        if value is not None and (type(value) is not int or value < (label != "bound")):
            raise ValueError(f"{label} must be a positive integer, not {value!r}")
    if isinstance(carry, str) or isinstance(leave_out, str):
        raise TypeError("carry and leave_out take a list of names, as in carry=['total']")
    return Hint(name, tuple(carry), tuple(leave_out), unroll, bound, parallel_iterations, dict(shapes or {}))
