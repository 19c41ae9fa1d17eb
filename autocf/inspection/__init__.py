"""Shows what staging did to a function (`explain`), and compares the result with eager (`verify`)."""

import importlib.util

# The views that a report can be saved as.
SUFFIXES = ".html", ".svg", ".txt"
NEEDS_GRAPHVIZ = "drawing a graph needs Graphviz, which is not installed: pip install pygraphviz"


def can_draw() -> bool:
    return importlib.util.find_spec("pygraphviz") is not None
