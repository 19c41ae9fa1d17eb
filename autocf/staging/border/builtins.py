"""The staged twins of the builtins that walk their arguments. On plain values each is the original."""

from __future__ import annotations

import bisect
import builtins
import collections
import copy
import functools
import heapq
import itertools
import math
from types import FunctionType
from typing import Any, NamedTuple

import tensorflow as tf

from autocf.errors.staging import RUN_TIME_LENGTH
from autocf.loader import is_library
from autocf.staging.adoption import adopt_class, adopted
from autocf.staging.balancer.solver import sample
from autocf.staging.border import heaps_prelude, itertools_prelude, lists, prelude
from autocf.staging.border.crossing import call_library
from autocf.staging.border.items import as_integer
from autocf.staging.border.prelude import NOTHING, Cursor
from autocf.staging.border.text import print_, text
from autocf.staging.border.twins import twin
from autocf.staging.control import generators, sources
from autocf.staging.control.branches import branch, raise_if
from autocf.staging.journal.containers import is_consumable, values_in
from autocf.staging.journal.reach import Reach, parts_of
from autocf.staging.journal.snapshot import is_staged
from autocf.staging.trace import active, refusal
from autocf.staging.values.choice import Missing, where
from autocf.staging.values.run import SEQUENCES, Run, has_run
from autocf.staging.values.shape import LiveShape
from autocf.staging.values.truth import may_be_missing, truth
from autocf.staging.values.weak import Weak, weak_bool


def indexed(items: Any) -> sources.Source | None:
    """The source of what can be walked by position, and that Python cannot walk by itself."""
    if has_run(items):
        return sources.Items(lists.copied(items), items)
    if sources.is_stream(items) or (type(items) is Cursor and sources.is_counter(items)):
        return None
    return sources.source_of(items)


def is_plain(items: Any) -> bool:
    """Whether Python can walk it, with no tensor steering."""
    if isinstance(items, (tf.Tensor, tf.RaggedTensor, tf.Variable, sources.Source, Cursor, LiveShape)):
        return False
    return is_library(type(items)) and not (has_run(items) or generators.is_fresh(items) or sources.is_stream(items))


def _lazily(original: Any, *iterables: Any, **options: Any) -> Any:
    """A Python iterator over plain iterables, which may hold anything."""
    made = original(*map(sources.unrolled, iterables), **options)
    if feeds := [items for items in iterables if is_consumable(type(items)) and items is not made]:
        active().feeds[id(made)] = made, feeds
    return made


def _taken(source: sources.Source, items: Any) -> sources.Source:
    if type(items) is Cursor:
        items.position = sources.LOST
    return source


@twin(len)
def len_(items: Any) -> Any:
    kind = type(items)
    adopt_class(kind)
    if not is_library(kind) and isinstance(getattr(kind, "__len__", None), FunctionType):
        return as_integer(kind.__len__(items))
    if isinstance(items, SEQUENCES):
        return lists.length(items)
    if isinstance(items, dict) and any(map(may_be_missing, items.values())):
        return sum(weak_bool(where(value, lambda option: type(option) is not Missing)) for value in items.values())
    if isinstance(items, tf.Tensor) and items.shape.rank == 0:
        raise TypeError("Scalar tensor has no `len()`")
    if isinstance(items, tf.data.Dataset):
        size = items.cardinality()
        raise_if(truth(size < 0), lambda: TypeError("The dataset length is unknown or infinite."))
        return Weak(size, int, least=0)
    if kind is LiveShape and items.rank is None:
        return sources.as_number(tf.rank(items.tensor))
    return source.length() if kind is not Cursor and (source := indexed(items)) else len(items)


@twin(range)
def range_(*bounds: Any) -> Any:
    bounds = tuple(map(as_integer, bounds))
    if not is_staged(bounds) or len(bounds) > 3:
        return range(*bounds)
    start, stop, step = (0, bounds[0], 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    raise_if(truth(step == 0), lambda: ValueError("range() arg 3 must not be zero"))
    return sources.Numbers(start, stop, step)


@twin(itertools.count)
def count(start: Any = 0, step: Any = 1) -> Any:
    return Cursor(sources.Numbers(start, None, step))


@twin(iter)
def iter_(items: Any, *sentinel: Any) -> Any:
    if sentinel:
        return adopted(prelude.until)(items, *sentinel)
    if type(items) is Cursor or sources.is_stream(items):
        return iter(items)
    adopt_class(type(items))
    return Cursor(source) if (source := indexed(items)) else _lazily(iter, items)


@twin(next)
def next_(iterator: Any, default: Any = NOTHING) -> Any:
    defaults = () if default is NOTHING else (default,)
    if sources.is_stream(iterator):
        if not defaults and not any(catcher and catcher.catches(StopIteration()) for catcher in active().catchers):
            return sources.get_next(iterator)
        coming = iterator.get_next_as_optional()
        if defaults:
            return branch(coming.has_value(), coming.get_value, lambda: default)
        raise_if(~coming.has_value(), StopIteration)
        return coming.get_value()
    if generators.is_fresh(iterator) and generators.is_unnamed(iterator):
        return adopted(prelude.first)(iterator, default)
    if is_consumable(type(iterator)):
        generators.touch(iterator)
    adopt_class(type(iterator))
    if defaults and type(getattr(type(iterator), "__next__", None)) is FunctionType:
        return adopted(prelude.next_or)(iterator, default)
    return next(iterator, *defaults)


@twin(enumerate)
def enumerate_(iterable: Any, start: Any = 0) -> Any:
    start = as_integer(start)
    if source := indexed(iterable):
        return Cursor(sources.Zipped([sources.Numbers(start, None, 1), _taken(source, iterable)]))
    if is_plain(iterable) and not is_staged(start):
        return _lazily(enumerate, iterable, start=start)
    return adopted(prelude.enumerate_)(iterable, start)


class Transposed(NamedTuple):
    """Stands for all the arguments of `zip(*rows)`, where a tensor decides how many rows there are."""

    rows: Any

    def columns(self) -> Any:
        first = next(sample(row.form) if type(row) is Run else row for row in self.rows)
        if not isinstance(first, (tuple, list)) or has_run(first):
            raise refusal(RUN_TIME_LENGTH, "`zip(*rows)` needs rows of one known length")
        return adopted(prelude.columns)(self.rows, len(first))


def _zipped_source(items: Any) -> sources.Source | None:
    """Beside a tensor, a Python `range` or counter is walked in the graph too."""
    if type(items) is range:
        return sources.Numbers(items.start, items.stop, items.step)
    return sources.Rest(items.source, items.position) if type(items) is Cursor else indexed(items)


@twin(zip)
def zip_(*iterables: Any, strict: bool = False) -> Any:
    if iterables and type(iterables[0]) is Transposed:
        return iterables[0].columns()
    if all(map(is_plain, iterables)):
        return _lazily(zip, *iterables, strict=strict)
    if strict:
        sizes = list(map(len_, iterables))
        for size in sizes[1:]:
            raise_if(truth(size != sizes[0]), lambda: ValueError("zip() arguments differ in length"))
    parts = list(map(_zipped_source, iterables))
    if all(parts):
        return Cursor(sources.Zipped([_taken(part, items) for part, items in zip(parts, iterables, strict=True)]))  # type: ignore[arg-type]
    # A generator can be walked only by a loop, so it leads if it may. The others are asked for one item at a time.
    place = parts.index(None)
    others = [iter_(items) for number, items in enumerate(iterables) if number != place]
    return adopted(prelude.zip_)(iterables[place], others[:place], others[place:])


@twin(reversed)
def reversed_of(items: Any) -> Any:
    items = items.sizes() if type(items) is LiveShape else items
    adopt_class(type(items))
    if type(items) is not Cursor and (source := indexed(items)):
        return Cursor(sources.Reversed(source))
    return reversed(items)


@twin(map)
def map_(function: Any, *iterables: Any) -> Any:
    return adopted(prelude.map_)(function, zip_(*iterables) if iterables[1:] else iterables[0], len(iterables) > 1)


@twin(itertools.islice)
def islice(items: Any, *bounds: Any) -> Any:
    part = as_integer(slice(*bounds))
    if is_plain(items) and not is_staged([part.start, part.stop, part.step]):
        return _lazily(lambda items: itertools.islice(items, *bounds), items)
    return adopted(prelude.islice)(
        items, 0 if part.start is None else part.start, part.stop, 1 if part.step is None else part.step
    )


@twin(list)
def list_of(items: Any = ()) -> list[Any]:
    if isinstance(items, SEQUENCES) and is_library(type(items)):
        return list(items)
    if is_plain(items) or ((source := indexed(items)) and isinstance(source.count, int) and source.count <= 64):
        return list(generators.pulled(items))
    result: list[Any] = []
    adopted(prelude.extend)(result, items)
    return result


@twin(tuple)
def tuple_of(items: Any = ()) -> tuple[Any, ...]:
    return items if type(items) is tuple else tuple(list_of(items))


@twin(collections.deque)
def deque_of(iterable: Any = (), maxlen: Any = None) -> Any:
    items, maxlen = list_of(iterable), as_integer(maxlen)
    if has_run(items) and maxlen is not None:
        items = lists.sliced(items, slice(-maxlen, None))
    return collections.deque(items, maxlen)


def _mapping(kind: Any, /, *args: Any, **fields: Any) -> Any:
    def pairs(argument: Any) -> Any:
        if argument is None or callable(argument) or hasattr(argument, "keys"):
            return argument
        is_stepped = generators.is_fresh(argument) or type(argument) is Cursor
        return generators.pulled(list_of(argument) if is_stepped else argument)

    return kind(*map(pairs, args), **fields)


@twin(sorted)
def sorted_(items: Any, *, key: Any = None, reverse: Any = False) -> list[Any]:
    from autocf.staging.border.calls import call
    from autocf.staging.border.sorting import sorted_by

    items = list_of(items)
    return sorted_by(items, items if key is None else list_of(map_(call(key), items)), reverse)


def _extreme(name: str) -> Any:
    def choose(*args: Any, key: Any = None, default: Any = NOTHING) -> Any:
        if key is None and len(args) > 1 and all(type(x) in (int, float, bool) for x in args):
            return (min if name == "min" else max)(args)
        return adopted(prelude.extreme)(name, args[0] if len(args) == 1 else args, key, default)

    return choose


@twin(sum)
def sum_(items: Any, start: Any = 0) -> Any:
    if is_plain(items):
        items = list_of(items)
        if all(type(x) in (int, float, bool) for x in (*items, start)):
            # Python 3.12 and later add floats with compensation.
            return sum(items, start)
    return adopted(prelude.sum_)(items, start)


def _register_from_prelude(original: Any, function: Any) -> None:
    twin(original, splits=False)(lambda *args, **kwargs: adopted(function)(*args, **kwargs))


def _register() -> None:
    twin(print, splits=False)(print_)
    twin(bool, splits=False)(lambda value=False: weak_bool(truth(value)))
    for extreme in (min, max):
        twin(extreme, splits=False)(_extreme(extreme.__name__))
    for original in (str, repr, format, ascii):
        twin(original)(functools.partial(_formatted, original))
    for kind in (dict, collections.OrderedDict, collections.defaultdict):
        twin(kind, splits=False)(functools.partial(_mapping, kind))
    for module, names in _IN_PRELUDE.items():
        for name in names.split():
            _register_from_prelude(getattr(module, name), getattr(prelude, f"{name}_" if module is builtins else name))
    for name in "accumulate chain takewhile dropwhile filterfalse compress starmap cycle repeat".split():
        _register_from_prelude(getattr(itertools, name), getattr(itertools_prelude, name))
    for name in ("pairwise", "product", "combinations", "zip_longest"):
        twin(getattr(itertools, name))(functools.partial(_unless_plain, name))
    for name, function in vars(heaps_prelude).items():
        for module in (module for module in (heapq, bisect) if hasattr(module, name) and name[0] != "_"):
            _register_from_prelude(getattr(module, name), function)


def _unless_plain(name: str, /, *args: Any, **options: Any) -> Any:
    """These only move items about, which Python can do if it can walk the arguments."""
    iterables = args[:1] if name == "combinations" else args
    if all(map(is_plain, iterables)):
        original = getattr(itertools, name)
        return _lazily(lambda *walked: original(*walked, *args[len(walked) :], **options), *iterables)
    return adopted(getattr(itertools_prelude, name))(*args, **options)


@twin(copy.deepcopy)
def deepcopy(x: Any, memo: Any = None) -> Any:
    """A tensor is its own copy, as in eager."""
    memo, world = {} if memo is None else memo, Reach([[x]])
    held = [values_in(contents) for _, contents in world.places.values()] + list(map(parts_of, world.seen.values()))
    memo.update((id(value), value) for values in held for value in values if isinstance(value, tf.Tensor))
    return copy.deepcopy(x, memo)


@twin(math.fsum)
def fsum(items: Any) -> Any:
    items = list_of(items)
    return adopted(prelude.fsum)(items) if is_staged(items) else math.fsum(items)


def _formatted(original: Any, /, *args: Any, **kwargs: Any) -> Any:
    return call_library(original, *map(text, args), **kwargs)


_IN_PRELUDE = {builtins: "any all filter", math: "prod", functools: "reduce"}
_register()
