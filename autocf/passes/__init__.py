"""The pass database: one kind for front-end rewrites and graph passes.

A pass is a function of its subject. It returns the rewritten subject, or None to keep the one it was given.
Passes are registered in a database by name and tags, a `Query` picks some, and `Database.select` gives their `Plan`.
A pass is optional if it carries the tag `optimize`, itself or through a database around it; all others are required.
"""

from autocf.passes.database import OPTIONAL, Database, FixedPoint, Sequence, Sweep, split
from autocf.passes.plan import PassFailed, Plan, Report
from autocf.passes.query import PassError, Passes, Query

__all__ = [
    "OPTIONAL",
    "Database",
    "FixedPoint",
    "PassError",
    "PassFailed",
    "Passes",
    "Plan",
    "Query",
    "Report",
    "Sequence",
    "Sweep",
    "split",
]
