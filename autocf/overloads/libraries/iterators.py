"""`range`, the builtin iterators and `itertools`."""

from __future__ import annotations

import builtins
import functools
import itertools
from collections.abc import Callable
from types import FunctionType
from typing import Any

from autocf.objects.classes import is_consumable
from autocf.overloads import prelude
from autocf.overloads.boundary.calls import call_foreign
from autocf.overloads.prelude.iterators import NOTHING
from autocf.overloads.syntax.coercion import as_integer
from autocf.overloads.syntax.iteration import Transposed, indexed, is_plain, len_, list_of, reversed_of
from autocf.overloads.table import FINDERS, overload, overload_with_prelude
from autocf.staging.control import generators, sources
from autocf.staging.control.branches import branch, raise_if
from autocf.staging.control.coroutines import Coroutine
from autocf.staging.control.cursors import Cursor
from autocf.staging.control.generators import iterator_feeds
from autocf.staging.control.iterables import has_doubtful_keys, steps_of, watched
from autocf.staging.control.raising import open_catchers
from autocf.staging.control.splitting import splitting
from autocf.staging.control.truth import truth
from autocf.staging.conversion import convert_class, converted
from autocf.staging.heap.names import usage
from autocf.staging.values.dynamic_list import SEQUENCES, is_dynamic
from autocf.staging.values.staged import is_staged
from autocf.staging.values.union import options_of

_SELECTIONS = "combinations", "combinations_with_replacement", "permutations"


def _lazily(original: Any, *iterables: Any, **options: Any) -> object:
    """A Python iterator over plain iterables, which may hold anything."""
    made = original(*map(watched, iterables), **options)
    if feeds := [items for items in iterables if is_consumable(type(items)) and items is not made]:
        iterator_feeds()[id(made)] = made, feeds
    return made


def _taken(source: sources.Source, items: object) -> sources.Source:
    if type(items) is Cursor:
        items.position = sources.LOST
    return source


def _as_one(items: object) -> object:
    """A union of sequences as one list: no graph could carry a union of iterators."""
    options = [option for _, option in options_of(items)]
    is_union = len(options) > 1 and all(option is None or isinstance(option, SEQUENCES) for option in options)
    return list_of(items) if is_union else items


@overload(range)
def range_(*bounds: Any) -> object:
    bounds = tuple(map(as_integer, bounds))
    if not is_staged(bounds) or len(bounds) > 3:
        return range(*bounds)
    start, stop, step = (0, bounds[0], 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    raise_if(truth(step == 0), lambda: ValueError("range() arg 3 must not be zero"))
    return sources.Numbers(start, stop, step)


@overload(itertools.count)
def count(start: Any = 0, step: Any = 1) -> object:
    return Cursor(sources.Numbers(start, None, step))


@overload(iter, splits=False)
def _iter(items: object, *sentinel: object) -> object:
    is_unsized = any(is_dynamic(option) for _, option in options_of(items))
    return iter_(_as_one(items) if is_unsized else items, *sentinel)


@splitting
def iter_(items: Any, *sentinel: object) -> Any:
    if sentinel:
        return converted(prelude.iterators.until)(items, *sentinel)
    if type(items) is Cursor:
        return items
    if sources.is_stream(items):
        (stream := sources.Stream(items)).abandon()
        return stream.iterator
    if has_doubtful_keys(items):
        return steps_of(items)
    convert_class(type(items))
    return Cursor(source) if (source := indexed(items)) else _lazily(iter, items)


@overload(next)
def next_(iterator: Any, default: object = NOTHING) -> object:
    defaults = () if default is NOTHING else (default,)
    if sources.is_stream(iterator):
        if not defaults and not any(catcher and catcher.catches(StopIteration()) for catcher in open_catchers()):
            return sources.get_next(iterator)
        coming = iterator.get_next_as_optional()
        if defaults:
            return branch(coming.has_value(), coming.get_value, lambda: default)
        raise_if(~coming.has_value(), StopIteration)
        return coming.get_value()
    if generators.is_fresh(iterator) and generators.is_unnamed(iterator):
        return converted(prelude.iterators.first)(iterator, default)
    if is_consumable(type(iterator)) and id(iterator) in usage().lasting:
        return call_foreign(builtins.next, iterator, *defaults)
    generators.used(iterator)
    convert_class(type(iterator))
    if defaults and type(getattr(type(iterator), "__next__", None)) is FunctionType:
        return converted(prelude.iterators.next_or)(iterator, default)
    return iterator.step() if type(iterator) is Coroutine else next(iterator, *defaults)


@overload(enumerate, splits=False)
def _enumerate(iterable: object, start: object = 0) -> object:
    return enumerate_(_as_one(iterable), start)


@splitting
def enumerate_(iterable: Any, start: object = 0) -> object:
    start = as_integer(start)
    if source := indexed(iterable):
        return Cursor(sources.Zipped([sources.Numbers(start, None, 1), _taken(source, iterable)]))
    if is_plain(iterable) and not is_staged(start):
        return _lazily(enumerate, iterable, start=start)
    return converted(prelude.iterators.enumerate_)(iterable, start)


def _zipped_source(items: Any) -> sources.Source | None:
    """Beside a tensor, a Python `range` or counter is walked in the graph too."""
    if type(items) is range:
        return sources.Numbers(items.start, items.stop, items.step)
    return sources.Rest(items.source, items.position) if type(items) is Cursor else indexed(items)


@overload(zip, splits=False)
def zip_(*iterables: object, strict: bool = False) -> Any:
    return _zip(*map(_as_one, iterables), strict=strict)


@splitting
def _zip(*iterables: Any, strict: bool = False) -> object:
    if iterables and type(iterables[0]) is Transposed:
        return iterables[0].columns()
    if all(map(is_plain, iterables)):
        return _lazily(zip, *iterables, strict=strict)
    cursors = [id(items) for items in iterables if type(items) is Cursor]
    if len(set(cursors)) < len(cursors):
        # As in `zip(walk, walk)`, where each takes the item after the other's.
        return converted(prelude.iterators.in_turns)(list(map(iter_, iterables)), strict)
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
    return converted(prelude.iterators.zip_)(iterables[place], others[:place], others[place:])


@overload(map)
def map_(function: Any, *iterables: Any) -> object:
    return converted(prelude.iterators.map_)(
        function, zip_(*iterables) if iterables[1:] else iterables[0], len(iterables) > 1
    )


@overload(itertools.islice)
def islice(items: Any, *bounds: Any) -> object:
    part = as_integer(slice(*bounds))
    if is_plain(items) and not is_staged([part.start, part.stop, part.step]):
        return _lazily(lambda items: itertools.islice(items, *bounds), items)
    return converted(prelude.iterators.islice)(
        items, 0 if part.start is None else part.start, part.stop, 1 if part.step is None else part.step
    )


def _unless_plain(name: str, /, *args: object, **options: object) -> object:
    """These only move items about, which Python can do if it can walk the arguments."""
    iterables = args[:1] if name in _SELECTIONS else args
    if name == "product" and is_staged(repeat := as_integer(options.get("repeat", 1))) and len(args) == 1:
        return converted(prelude.itertools.power)(list_of(args[0]), repeat)
    if all(map(is_plain, iterables)) and not is_staged([args[len(iterables) :], options.get("r")]):
        original = getattr(itertools, name)
        if name in ("product", *_SELECTIONS):
            # These read their arguments at once.
            iterables = tuple(map(generators.used, iterables))
        return _lazily(lambda *walked: original(*walked, *args[len(walked) :], **options), *iterables)
    return converted(getattr(prelude.itertools, name))(*args, **options)


@overload(itertools.groupby)
def groupby(iterable: Any, key: Callable[[object], object] | None = None) -> object:
    if is_consumable(type(iterable)) or (is_plain(iterable) and not is_staged(iterable)):
        return call_foreign(itertools.groupby, iterable, key)
    return converted(prelude.itertools.groupby)(iterable, key)


def _find_step(method: Any) -> Callable[[], object] | None:
    return method.__self__.step if getattr(method, "__func__", None) is Coroutine.__next__ else None


FINDERS.append(_find_step)
overload(reversed, splits=False)(reversed_of)
overload_with_prelude(builtins, prelude.iterators, "filter")
overload_with_prelude(itertools, prelude.itertools, "accumulate chain takewhile dropwhile filterfalse compress")
overload_with_prelude(itertools, prelude.itertools, "starmap cycle repeat")
for _name in ("pairwise", "product", "zip_longest", *_SELECTIONS):
    overload(getattr(itertools, _name))(functools.partial(_unless_plain, _name))
