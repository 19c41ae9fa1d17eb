"""The IR: values, operations and regions, their types and effects, and the tools that every pass shares.

`traits` and `find` are the walk that looks inside regions. `rewrite` is the replacement in dependency order.
"""

from autocf.program.building import Builder
from autocf.program.ir import Operation, Region, Value, constant
from autocf.program.program import Program
from autocf.program.pruning import prune
from autocf.program.rewriting import rewrite
from autocf.program.traits import Trait, find, traits

__all__ = [
    "Builder",
    "Operation",
    "Program",
    "Region",
    "Trait",
    "Value",
    "constant",
    "find",
    "prune",
    "rewrite",
    "traits",
]
