"""Where each arm of a branch, and each loop body, has run. Under a tape, these flags are carried out of their regions.

They tell on which inputs a gradient is None in eager: there the value was computed by other arms.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import tensorflow as tf

from autocf.staging.registry import Predicate
from autocf.staging.trace import TraceLocal
from autocf.tf_private import tracing


class Entered(NamedTuple):
    graph: tf.Graph
    predicate: Predicate


open_tapes: TraceLocal[list[tf.GradientTape]] = TraceLocal(list)
# By the id of a graph: the regions inside it at any depth, each with a predicate of that graph.
regions_in: TraceLocal[dict[int, list[Entered]]] = TraceLocal(dict)


def inner_regions(graph: tf.Graph) -> list[Entered]:
    return regions_in().get(id(graph), [])


def note_regions(regions: Iterable[Entered]) -> None:
    """For the regions of a branch or loop that has been built in the present graph."""
    regions_in().setdefault(id(tracing.default_graph()), []).extend(regions)
