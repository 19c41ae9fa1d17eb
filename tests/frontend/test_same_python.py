"""On plain values, converted code acts as the original, whether converted in memory or as text."""

import functools
import re
import sys
from pathlib import Path

import pytest

import autocf

SOURCES = {path.stem: path.read_text("utf-8") for path in sorted((Path(__file__).parent / "programs").glob("*.py"))}
if sys.version_info >= (3, 11):
    SOURCES["python_3_11"] = """
def exception_groups(log):
    try:
        raise ExceptionGroup("both", [KeyError(1), ValueError(2)])
    except* KeyError as group:
        if log:
            log(len(group.exceptions))
"""
if sys.version_info >= (3, 12):
    SOURCES["python_3_12"] = r"""
def type_parameters(log):
    def first[T: int](items: list[T]) -> T:
        for item in items:
            return item, T.__name__

    if log:
        type Pair[T] = tuple[T, later]
        later = int
    return first([1]), str(Pair.__value__), len(first.__type_params__)

def quotes_inside_fields(log):
    if log:
        return f"{"\n".join(["a", "b"])!r:>{log(9)}} {f"{f"{log("x")}"}"}"
"""
if sys.version_info >= (3, 14):
    SOURCES["python_3_14"] = """
def template_strings(log):
    width = 4
    if log:
        made = t"{log(1) or 2!r:>{width}} and {[x for x in (1, 2) if x]=} {log(0) if width else 5}"
        return made.strings, [(x.value, x.expression, x.conversion, x.format_spec) for x in made.interpolations]

def lazy_annotations(log):
    if log:
        def inner(x: log(later) or 1) -> later:
            return x or 0
        later = int
    return inner.__annotations__

def handlers_without_brackets(log):
    try:
        log({}[1])
    except ValueError, KeyError:
        return log(2)
"""
CASES = [(file, name) for file, text in SOURCES.items() for name in re.findall(r"(?m)^def (\w+)\(log\)", text)]
converted_text = functools.cache(autocf.to_source)


def described(error):
    if error is None:
        return None
    # The wording of this one changed in Python 3.11.
    text = "" if isinstance(error, UnboundLocalError) else str(error)
    return type(error), text, described(error.__cause__), described(error.__context__)


def observed(function):
    events = []

    def log(value):
        events.append(repr(value))
        return value

    try:
        return repr(function(log)), events
    except Exception as error:
        return described(error), events


@pytest.mark.parametrize(("file", "name"), CASES)
def test_in_memory(load, file, name):
    original = getattr(load(SOURCES[file]), name)
    assert observed(autocf.convert(original)) == observed(original)


@pytest.mark.parametrize(("file", "name"), CASES)
def test_as_text(load, file, name):
    converted = getattr(load(converted_text(SOURCES[file])), name)
    assert observed(converted) == observed(getattr(load(SOURCES[file]), name))


@pytest.mark.parametrize("file", SOURCES)
def test_converting_again_changes_nothing(file):
    once = converted_text(SOURCES[file])
    assert autocf.to_source(once) == once


def test_all_but_the_unmovable_programs_are_rewritten(load):
    modules = {file: load(text) for file, text in SOURCES.items()}
    left = {
        name for file, name in CASES if not hasattr(autocf.convert(getattr(modules[file], name)), "autocf_original")
    }
    assert left - {"exception_groups"} == {"frame_readers"}


RECURSIVE = """
def depth(n):
    for _ in range(1):
        if n:
            return 1 + sum([depth(n - 1) if n else 0])
    return 0
"""


@pytest.fixture(params=["in memory", "as text"])
def depth(request, load):
    if request.param == "as text":
        return load(autocf.to_source(RECURSIVE)).depth
    module = load(RECURSIVE)
    module.depth = autocf.convert(module.depth)
    return module.depth


def test_recursion_goes_as_deep_as_the_original(depth):
    limit = sys.getrecursionlimit()
    assert depth(limit - 200) == limit - 200
    assert sys.getrecursionlimit() == limit


@pytest.mark.parametrize("frames_above", range(4))
def test_endless_recursion_ends_and_restores_the_limit(depth, frames_above):
    def start(frames):
        return start(frames - 1) if frames else depth(-1)

    limit = sys.getrecursionlimit()
    with pytest.raises(RecursionError):
        start(frames_above)
    assert sys.getrecursionlimit() == limit
