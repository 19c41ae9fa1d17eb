"""Finds what `model.py:decode` or `package.model:Net(4).call` names: first in the source, and then by importing it."""

from __future__ import annotations

import ast
import difflib
import importlib.machinery
import importlib.util
import inspect
import os
import symtable
import sys
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from autocf.cli import files
from autocf.cli.arguments import Arguments
from autocf.cli.terminal import Failure, UsageError
from autocf.frontend import nodes
from autocf.frontend.module import imports_unseen_names
from autocf.loader import is_library_module

# Decorators that leave a function's parameters as they are.
_TRANSPARENT = {"tf.function", "autocf.function", "autocf.convert"}


@dataclass
class Target:
    """`module` is imported with `root` first on the path, and `expression` is then evaluated in it."""

    place: str
    module: str
    root: Path
    file: Path | None
    expression: ast.expr

    def check_source(self, arguments: Arguments) -> None:
        """Reports the mistakes that show without running the module, which would import TensorFlow."""
        if self.file is None:
            return
        try:
            source = files.read(self.file).text
            tree = nodes.parse(source, str(self.file))
            symbols = symtable.symtable(source, str(self.file), "exec")
        except (OSError, SyntaxError, ValueError, LookupError) as error:
            raise Failure(f"{self.file}: {type(error).__name__}: {error}") from None
        if imports_unseen_names(source) or "__getattr__" in symbols.get_identifiers():
            return
        self._require(_first_name(self.expression), symbols.get_identifiers())
        if isinstance(self.expression, ast.Name) and (signature := _signature(tree, self.expression.id)):
            check_arguments(self.expression.id, signature, arguments)

    def load(self) -> object:
        sys.path[:0] = [str(self.root), ""]
        module = self._import()
        self._require(_first_name(self.expression), vars(module))
        return _instance(self._evaluate(self.expression, module))

    def _import(self) -> ModuleType:
        if self.file is None or self.place == self.module or "." in self.module:
            return importlib.import_module(self.module)
        # A lone file may have any name, even that of a module that is imported already.
        is_taken = (
            self.module in sys.modules or self.module in sys.stdlib_module_names or is_library_module(self.module)
        )
        loader = importlib.machinery.SourceFileLoader("user_" * is_taken + self.module, str(self.file))
        spec = importlib.util.spec_from_file_location(loader.name, self.file, loader=loader)
        assert spec is not None
        module = sys.modules[loader.name] = importlib.util.module_from_spec(spec)
        loader.exec_module(module)
        return module

    def _require(self, name: str, known: Collection[str]) -> None:
        if name not in known:
            near = difflib.get_close_matches(name, [each for each in known if not each.startswith("__")], 1)
            raise UsageError(f"{self.place} defines no {name!r}" + (f"; did you mean {near[0]!r}?" if near else ""))

    def _evaluate(self, node: ast.expr, module: ModuleType) -> object:
        if not isinstance(node, ast.Attribute):
            return eval(compile(ast.Expression(node), "<command line>", "eval"), vars(module))
        owner = self._evaluate(node.value, module)
        # `Class.method` needs an instance, unless it is a static or class method.
        if not isinstance(inspect.getattr_static(owner, node.attr, None), (staticmethod, classmethod, type)):
            owner = _instance(owner)
        try:
            return getattr(owner, node.attr)
        except AttributeError as error:
            raise UsageError(str(error)) from None


def locate(text: str) -> Target:
    place, _, name = text.rpartition(":") if "(" not in text else _split_before_call(text)
    try:
        expression = ast.parse(name, mode="eval").body
    except SyntaxError:
        expression = ast.Constant(None)
    if not place or not _first_name(expression):
        raise UsageError(f"name a file and a function, as in model.py:decode or package.model:decode, not {text!r}")
    if os.path.isfile(place):
        return Target(place, *_importable_name(Path(place)), Path(place), expression)
    if place.endswith(".py") or not all(part.isidentifier() for part in place.split(".")):
        raise UsageError(f"there is no file {place}")
    return Target(place, place, Path.cwd(), _source_of_module(place), expression)


def _source_of_module(name: str) -> Path | None:
    """None for a module that has no source. Unlike `importlib.util.find_spec`, it runs none of the packages around."""
    first, *rest = name.split(".")
    spec = importlib.machinery.PathFinder.find_spec(first, [os.getcwd(), *sys.path])
    if first.isidentifier() and (spec is None or spec.origin is None):
        spec = importlib.util.find_spec(first) or spec
    for part in rest:
        spec = spec and importlib.machinery.PathFinder.find_spec(part, list(spec.submodule_search_locations or ()))
    if spec is None:
        raise UsageError(f"there is no file or module {name}")
    return Path(spec.origin) if spec.origin and spec.origin.endswith(".py") else None


def check_arguments(name: str, signature: inspect.Signature, arguments: Arguments) -> None:
    try:
        signature.bind(*arguments.positional, **arguments.named)
    except TypeError as error:
        raise UsageError(f"{name}{signature}: {error}; write a tensor as its type, such as 'float32[?,3]'") from None


def _split_before_call(text: str) -> tuple[str, str, str]:
    """A constructor's arguments may hold colons, and a path may hold brackets."""
    splits = [(text[:index], ":", text[index + 1 :]) for index, mark in enumerate(text) if mark == ":"]
    return next((each for each in splits if os.path.isfile(each[0])), text.partition(":"))


def _first_name(node: ast.expr) -> str:
    """The `a` of `a.b(1).c[0]`."""
    while isinstance(node, (ast.Attribute, ast.Call, ast.Subscript)):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def _importable_name(file: Path) -> tuple[str, Path]:
    """The module's name within its package, so that relative imports work, and the folder that holds the package."""
    path = Path(os.path.abspath(file))
    lines = path.read_bytes().splitlines()
    # A package need not have an `__init__.py`, but then a relative import says how deep the file lies.
    dots = [line.split()[1] for line in lines if line.lstrip().startswith(b"from .")]
    depth = max((len(each) - len(each.lstrip(b".")) for each in dots), default=0)
    while depth < len(path.parents) - 1 and (path.parents[depth] / "__init__.py").exists():
        depth += 1
    root = path.parents[min(depth, len(path.parents) - 1)]
    *packages, stem = path.relative_to(root).with_suffix("").parts
    return ".".join(packages if packages and stem == "__init__" else [*packages, stem.replace(".", "_")]), root


def _signature(module: ast.Module, name: str) -> inspect.Signature | None:
    """That of a plain top-level `def`, if nothing else in the module binds its name."""
    binders = [
        node
        for node in ast.walk(module)
        if name in (getattr(node, "name", None), getattr(node, "asname", None))
        or (isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Store))
    ]
    match binders:
        case [ast.FunctionDef() as found] if _TRANSPARENT.issuperset(map(ast.unparse, found.decorator_list)):
            return _stub_signature(found.args)
    return None


def _stub_signature(parameters: ast.arguments) -> inspect.Signature:
    """Of a lambda with these parameters. Annotations and defaults are replaced, as they would run the user's code."""
    for node in ast.walk(parameters):
        if isinstance(node, ast.arg):
            node.annotation = None
    parameters.defaults = [ast.Constant(...) for _ in parameters.defaults]
    parameters.kw_defaults = [default and ast.Constant(...) for default in parameters.kw_defaults]
    return inspect.signature(eval(f"lambda {ast.unparse(parameters)}: None"))


def _instance(found: object) -> object:
    """A class stands for the instance that it makes with no arguments."""
    if not isinstance(found, type):
        return found
    try:
        inspect.signature(found).bind()
    except TypeError as error:
        name = found.__name__
        raise UsageError(f"{name}(): {error}; write its arguments after the name, as in '{name}(4)'") from None
    return found()
