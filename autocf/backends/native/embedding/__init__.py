"""Runs compiled code as one operation in a graph that someone else owns.

The graph itself only calls the traced function, so whatever leaves the process holds standard operations. The call
becomes the operation in Grappler's copy, which is made just before the graph runs here.
"""

from __future__ import annotations

import tensorflow as tf

from autocf.program import Region, Trait, operators
from autocf.program.traits import find

# The effects that never wait for another operation. One that did could take the last of the executor's threads.
_PROMPT = {*operators.VARIABLE_WRITES, "PrintV2", "Timestamp"}
_PROMPT_FAMILIES = "Resource", "LookupTable", "Stateful"


def obstacle(body: Region) -> str | None:
    """Why no operation can stand for the region, whatever the passes make of it."""
    if any(value.dtype == tf.variant for value in (*body.inputs, *body.outputs)):
        return "it takes or gives a list, an optional or a dataset"
    if any(value.dtype == tf.resource for value in body.outputs):
        return "it gives a resource"
    for operation in find(body, Trait.WRITES):
        if operation.kind not in _PROMPT and not operation.kind.startswith(_PROMPT_FAMILIES):
            return f"{operation.kind} may wait for another operation"
    placed = next(
        (operation for operation in body.walk() if operation.device or operation.kind in operators.CLUSTER_ENDS), None
    )
    return f"{placed.kind} belongs to another device or compiler" if placed else None
