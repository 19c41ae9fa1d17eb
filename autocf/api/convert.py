"""`convert`, `do_not_convert` and `to_source`."""

from __future__ import annotations

import ast
import functools
import inspect
from collections.abc import Callable
from sys import modules
from types import CodeType, FunctionType, MethodType
from typing import Any, TypeVar, cast, overload

from autocf import frontend, loader
from autocf.errors.source import NO_SOURCE
from autocf.frontend.module import convert_text
from autocf.loader.finding import find_definition
from autocf.passes import Passes
from autocf.runtime.statements import staging
from autocf.signals import current

Target = TypeVar("Target", bound=Callable[..., object])


@overload
def convert(target: Target, *, passes: Passes = None) -> Target: ...
@overload
def convert(*, passes: Passes = None) -> Callable[[Target], Target]: ...
def convert(target: Any = None, *, passes: Passes = None) -> Any:
    """Rewrites the control flow of a function, method or class.

    The result stages under any TensorFlow trace. On Python values and eager tensors it acts as the original.
    A class is changed in place.

    Args:
        target: a function, method, class, `functools.partial` or callable object.
        passes: a query on the front end's passes, such as a function to run on the tree.
    """
    if target is None:
        frontend.DATABASE.select(passes)
        return functools.partial(convert, passes=passes)
    return _convert(target, passes)


def _convert(target: Any, passes: Passes) -> Any:
    if isinstance(target, type):
        for name, member in list(vars(target).items()):
            if isinstance(member, (FunctionType, staticmethod, classmethod, property)):
                setattr(target, name, _convert(member, passes))
        return target
    if isinstance(target, (staticmethod, classmethod)):
        return type(target)(_convert(target.__func__, passes))
    if isinstance(target, property):
        get, put, delete = (part and _convert(part, passes) for part in (target.fget, target.fset, target.fdel))
        return type(target)(get, put, delete, target.__doc__)
    if isinstance(target, MethodType):
        return MethodType(_convert(target.__func__, passes), target.__self__)
    if not callable(target):
        raise TypeError(f"autocf.convert takes a function, method or class, not {type(target).__name__}")
    if loader.is_opted_out(target) or getattr(target, "autocf_converted", None) is target:
        return target
    is_own = type(target) is FunctionType and not loader.is_library(target)
    code = loader.conversion_of(target, passes).code if is_own else None
    if code is None and (inspect.isgeneratorfunction(target) or inspect.iscoroutinefunction(target)):
        return target
    converted = _with_code(target, code) if code else _entering(target)
    # AutoGraph skips a function that has `autograph_info__`.
    vars(converted).update(autocf_converted=converted, autograph_info__=None)
    return converted


def _with_code(function: FunctionType, code: CodeType) -> FunctionType:
    converted = FunctionType(code, function.__globals__, function.__name__, function.__defaults__, function.__closure__)
    converted.__kwdefaults__ = function.__kwdefaults__
    functools.update_wrapper(converted, function)
    # It wraps what the original wrapped, and not the original.
    del converted.__wrapped__  # type: ignore[attr-defined]
    converted.__dict__.update(function.__dict__, autocf_original=function)
    return converted


def _entering(target: Callable[..., object]) -> Callable[..., object]:
    """For a callable with nothing to rewrite: what it reaches is converted once it is traced."""

    @functools.wraps(target, updated=("__dict__",) if type(target) is FunctionType else ())
    def entering(*args: object, **kwargs: object) -> object:
        if "tensorflow" in modules and not modules["tensorflow"].executing_eagerly():
            return staging().enter_callable(target, args, kwargs)
        return target(*args, **kwargs)

    return entering


def do_not_convert(target: Target) -> Target:
    """Leaves a function, and the functions that it calls, as they are written."""

    @functools.wraps(target)
    def unconverted(*args: object, **kwargs: object) -> object:
        if (staged := current.staged) is None:
            return target(*args, **kwargs)
        return staged.unconverted(target, args, kwargs)

    vars(unconverted).update(autocf_opted_out=unconverted, autograph_info__=None)
    return cast(Target, unconverted)


def to_source(target: Callable[..., object] | str, *, passes: Passes = None) -> str:
    """The converted Python of a function or class, or of a module's text, with the import that it needs."""
    if isinstance(target, str):
        return convert_text(target, passes=passes)
    return convert_text(source_of(target), passes=passes, whole=False)


def source_of(target: Any) -> str:
    """The user's own text of a function or class, moved to the margin."""
    target = inspect.unwrap(getattr(target, "python_function", target))
    target = getattr(target, "__func__", target)
    target = getattr(target, "autocf_original", target)
    if isinstance(target, type):
        try:
            return _at_margin(inspect.getsource(target))
        except (OSError, TypeError):
            raise NO_SOURCE(f"Python has kept no source for {target.__name__}") from None
    if type(target) is not FunctionType:
        raise TypeError(f"expected a function, a class or source text, not {type(target).__name__}")
    node, _, source, _ = find_definition(target)
    if isinstance(node, ast.Lambda):
        return f"def lambda_({ast.unparse(node.args)}):\n    return {ast.unparse(node.body)}\n"
    return _at_margin("\n".join(source.split("\n")[target.__code__.co_firstlineno - 1 : node.end_lineno]) + "\n")


def _at_margin(text: str) -> str:
    """Takes the first line's indentation off every line that is not inside a string."""
    margin = text[: len(text) - len(text.lstrip())]
    if not margin:
        return text
    strings = (n for n in ast.walk(ast.parse("if 1:\n" + text)) if isinstance(n, (ast.Constant, ast.JoinedStr)))
    inside = {line for n in strings for line in range(n.lineno - 1, (n.end_lineno or 0) - 1)}
    return "".join(x if i in inside else x.removeprefix(margin) for i, x in enumerate(text.splitlines(keepends=True)))
