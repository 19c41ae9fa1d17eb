"""The order of the passes. A direct call runs `DATABASE` once for each trace.

Importing `autocf.backends` adds the passes that choose a back end and prepare the program for it.
"""

from __future__ import annotations

from autocf.optimize import batching, branches, element_types, folding, hoisting, indexing, loop_state, tapes
from autocf.passes import OPTIONAL, FixedPoint, Sequence, Sweep
from autocf.program import Program, prune, rewrite
from autocf.program.rewriting import Rule

# TensorFlow does the work of these too. If no others fire, the traced graph runs as it is.
TIDYING = {"nodes", "known-shapes", "constants", "identities", "common-subexpressions", "dead-code"}


def everywhere(program: Program, rule: Rule) -> Program:
    """The walk of a `Sweep` over programs."""
    return program.with_body(rewrite(program.body, rule))


def _pruned(program: Program) -> Program:
    """Drops operations, results of branches and state of loops that nothing needs."""
    return program.with_body(prune(program.body))


_NODES = Sweep("nodes", everywhere)
_NODES.register("known-shapes", folding.known_shapes)
_NODES.register("constants", folding.constants)
_NODES.register("identities", folding.identities)
_NODES.register("constant-predicates", branches.constant_predicates)
_NODES.register("agreeing-outputs", branches.agreeing_outputs)
_NODES.register("merged-branches", branches.merged_branches)
_NODES.register("unchanged-state", loop_state.unchanged_state)
_NODES.register("overwritten-state", loop_state.overwritten_state)
_NODES.register("equal-counters", loop_state.equal_counters)
_NODES.register("final-index", loop_state.final_index)
_NODES.register("invariants", hoisting.invariants)
_NODES.register("indices-in-range", indexing.indices_in_range)
_NODES.register("recorded-counters", tapes.recorded_counters)
_NODES.register("unwritten-rows", tapes.unwritten_rows)
_NODES.register("in-place", folding.repeated_writes)
_NODES.register("common-subexpressions", folding.common_subexpressions)

_SIMPLIFY = FixedPoint("simplify")
_SIMPLIFY.register("nodes", _NODES)
_SIMPLIFY.register("element-types", element_types.element_types)
_SIMPLIFY.register("dead-code", _pruned, role="cleanup")

_LOOPS = Sweep("loops", everywhere)
_LOOPS.register("batching", batching.batched)

DATABASE = Sequence("optimizer")
DATABASE.register("simplify", _SIMPLIFY, OPTIONAL)
DATABASE.register("loops", _LOOPS, OPTIONAL)
DATABASE.register("simplify-batches", _SIMPLIFY, OPTIONAL)
