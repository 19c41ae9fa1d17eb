"""What the front end's passes work on: one outermost function, with the functions inside it."""

from __future__ import annotations

import itertools
import re
import unicodedata
from dataclasses import dataclass, field

import gast

from autocf.frontend import nodes

# Stands for the runtime in code compiled in memory, where the loader puts the module itself among the constants.
EMBEDDED = "\0autocf.runtime"


class Names:
    """Makes names that occur nowhere in the user's source."""

    def __init__(self, taken: frozenset[str]) -> None:
        self._taken = taken
        self._given: set[str] = set()

    @staticmethod
    def in_source(source: str) -> frozenset[str]:
        return frozenset(re.findall(r"\w+", unicodedata.normalize("NFKC", source)))

    def shared(self, stem: str) -> str:
        """The same name each time, for a value that is used before the next one is made."""
        while stem in self._taken:
            stem += "_"
        return stem

    def unique(self, stem: str) -> str:
        numbered = (self.shared(stem if count == 1 else f"{stem}_{count}") for count in itertools.count(1))
        name = next(name for name in numbered if name not in self._given)
        self._given.add(name)
        return name


@dataclass(eq=False)
class Function:
    """A function to rewrite. The fields after `helper` are filled by the analyses."""

    node: gast.AST
    class_name: str | None
    # True if a pass made it out of an expression. It runs inside another function's `cf.run`, and needs none itself.
    helper: bool = False
    # The classes of the nodes in its own scope, so that a pass can skip a function that has none of its kind.
    kinds: set[type] = field(default_factory=set)
    parameters: set[str] = field(default_factory=set)
    locals: set[str] = field(default_factory=set)
    globals: set[str] = field(default_factory=set)
    nonlocals: set[str] = field(default_factory=set)
    # The variables that inner scopes use.
    captured: set[str] = field(default_factory=set)
    # Those of them whose inner scope may outlive the statement that makes it.
    escaping: set[str] = field(default_factory=set)
    # Those of the escaping variables that are parameters, and are assigned.
    lasting_parameters: set[str] = field(default_factory=set)
    calls_itself: bool = False
    calls_super: bool = False
    changed: bool = False

    @property
    def is_generator(self) -> bool:
        return gast.Yield in self.kinds or gast.YieldFrom in self.kinds

    def mangle(self, name: str) -> str:
        owner = (self.class_name or "").lstrip("_")
        return f"_{owner}{name}" if owner and name.startswith("__") and not name.endswith("__") else name


@dataclass(eq=False)
class Unit:
    """`runtime` is the name under which the output knows `autocf.runtime`, or `EMBEDDED`."""

    tree: gast.AST
    class_name: str | None
    names: Names
    runtime: str
    functions: list[Function] = field(default_factory=list)
    # Why the outermost function must stay as it is, if it must.
    obstacle: str | None = None

    @property
    def changed(self) -> bool:
        return any(function.changed for function in self.functions)

    def operator(self, path: str) -> gast.AST:
        node = nodes.literal(EMBEDDED) if self.runtime == EMBEDDED else nodes.name(self.runtime)
        for part in path.split("."):
            node = gast.Attribute(node, part, nodes.LOAD)
        return node

    def call(self, path: str, *arguments: gast.AST, **keywords: gast.AST) -> gast.AST:
        return nodes.call(self.operator(path), *arguments, **keywords)

    def is_operator(self, node: gast.AST) -> bool:
        while type(node) is gast.Attribute:
            node = node.value
        return self.runtime == (node.value if type(node) is gast.Constant else getattr(node, "id", None))
