"""The ways to run a `Program`, and the order in which they are offered it.

Each back end adds passes to `optimize.DATABASE`. The first whose pass claims the program sets `Program.backend`, and
the graph back end runs what none claims.
"""

from autocf.backends import choice, exactness, graph, native, xla
from autocf.backends.graph.switches import switches
from autocf.backends.interface import Backend, Decision, Rerun, Runner
from autocf.backends.xla import planning
from autocf.optimize.pipeline import DATABASE
from autocf.passes import OPTIONAL

__all__ = ["BACKENDS", "BUILT_IN", "DATABASE", "Backend", "Decision", "Rerun", "Runner"]

BACKENDS = {backend.name: backend for backend in (graph.BACKEND, native.BACKEND, xla.BACKEND)}

DATABASE.register("native", choice.native_code, OPTIONAL)
DATABASE.register("exact-constants", exactness.exact_constants)
DATABASE.register("whole", planning.whole)
DATABASE.register("xla", planning.automatic, OPTIONAL)
DATABASE.register("kernels", xla.KERNELS, OPTIONAL)
DATABASE.register("switches", switches, OPTIONAL)

BUILT_IN = frozenset(DATABASE.names())
