"""Finds the operations whose result need not be stored, because the next one computes each element as it reads it."""

from __future__ import annotations

import collections

from autocf.backends.native import rules
from autocf.backends.native.indices import SMALL
from autocf.program import Operation, Region

# Longer chains would gain little, and each level is a level of recursion while the code is written.
_DEEPEST = 24


def fused_operations(region: Region) -> dict[Operation, int]:
    """Each such operation, with the position of the one in whose loop it runs. Its inputs must live until then."""
    uses = collections.Counter([*region.outputs, *(value for step in region.operations for value in step.uses)])
    readers = {value: position for position, step in enumerate(region.operations) for value in step.inputs}
    fused: dict[Operation, int] = {}
    depths: collections.Counter[Operation] = collections.Counter()
    # An update, a branch or a loop could overwrite an input in place, so nothing is put off past one.
    barrier = len(region.operations)
    for position, step in reversed(list(enumerate(region.operations))):
        rule = rules.rule_for(step)
        if step.regions or (rule and rule.updates):
            barrier = position
        if not rule or not rule.gives_formula(step) or uses[result := step.outputs[0]] != 1 or result not in readers:
            continue
        reader = region.operations[readers[result]]
        if readers[result] >= barrier or (result.size is not None and result.size <= SMALL):
            continue
        if (outer := rules.rule_for(reader)) and outer.reads_once(reader, result) and depths[reader] < _DEEPEST:
            fused[step], depths[step] = fused.get(reader, readers[result]), depths[reader] + 1
    return fused
