"""The staged twins of the builtins that walk or inspect their arguments. On plain values each is the original."""

from __future__ import annotations

import bisect
import collections
import functools
import heapq
import itertools
import math
import numbers
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from autocf.errors.staging import NEEDS_VALUE
from autocf.loader import is_library
from autocf.staging.adoption import adopt_class, adopted
from autocf.staging.border import heaps_prelude, lists, prelude
from autocf.staging.border.crossing import call_library
from autocf.staging.border.items import as_integer, present
from autocf.staging.border.prelude import NOTHING, Cursor
from autocf.staging.border.text import print_, text
from autocf.staging.control import generators, sources
from autocf.staging.control.branches import branch, raise_if
from autocf.staging.journal.containers import is_consumable
from autocf.staging.journal.snapshot import is_staged
from autocf.staging.trace import active, refusal
from autocf.staging.values.choice import Choice, Missing, Stale, narrow, options_of, split, where
from autocf.staging.values.run import SEQUENCES, has_run
from autocf.staging.values.shape import LiveShape
from autocf.staging.values.truth import may_be_missing, truth
from autocf.staging.values.weak import Weak, weak_bool

TWINS: list[tuple[Any, Any]] = []


def splitting(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function never sees a choice among its positional arguments."""

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        args = tuple(map(narrow, args))
        for place, value in enumerate(args):
            if type(value) is Stale:
                value._refuse()
            if type(value) is Choice:
                return split(value, lambda x, n=place: wrapper(*args[:n], x, *args[n + 1 :], **kwargs), [args, kwargs])  # type: ignore[misc]
        return function(*args, **kwargs)

    return wrapper


def twin(original: Any, splits: bool = True) -> Callable[[Any], Any]:
    def register(function: Any) -> Any:
        TWINS.append((original, splitting(function) if splits else function))
        return TWINS[-1][1]

    return register


def indexed(items: Any) -> sources.Source | None:
    """The source of what can be walked by position, and that Python cannot walk by itself."""
    if has_run(items):
        return sources.Items(lists.copied(items), items)
    return (
        None
        if sources.is_stream(items) or type(items) is Cursor and sources.is_counter(items)
        else sources.source_of(items)
    )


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
    if not is_library(kind) and isinstance(getattr(kind, "__len__", None), type(indexed)):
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
    return sources.Numbers(*((0, bounds[0], 1) if len(bounds) == 1 else (*bounds, 1)[:3]))


@twin(itertools.count)
def count(start: Any = 0, step: Any = 1) -> Any:
    return Cursor(sources.Numbers(start, None, step))


@twin(iter)
def iter_(items: Any, *sentinel: Any) -> Any:
    if sentinel or type(items) is Cursor or sources.is_stream(items):
        return iter(items, *sentinel)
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
    return (
        adopted(prelude.next_or)(iterator, default)
        if defaults and type(iterator).__next__.__class__ is type(indexed)
        else next(iterator, *defaults)
    )


@twin(enumerate)
def enumerate_(iterable: Any, start: Any = 0) -> Any:
    start = as_integer(start)
    if source := indexed(iterable):
        return Cursor(sources.Zipped([sources.Numbers(start, None, 1), _taken(source, iterable)]))
    if is_plain(iterable) and not is_staged(start):
        return _lazily(enumerate, iterable, start=start)
    return adopted(prelude.enumerate_)(iterable, start)


@twin(zip)
def zip_(*iterables: Any, strict: bool = False) -> Any:
    if all(map(is_plain, iterables)):
        return _lazily(zip, *iterables, strict=strict)
    if strict:
        sizes = list(map(len_, iterables))
        for size in sizes[1:]:
            raise_if(truth(size != sizes[0]), lambda: ValueError("zip() arguments differ in length"))
    parts = [
        sources.Numbers(x.start, x.stop, x.step)
        if type(x) is range
        else sources.Rest(x.source, x.position)
        if type(x) is Cursor
        else indexed(x)
        for x in iterables
    ]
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
    return (
        Cursor(sources.Reversed(source))
        if type(items) is not Cursor and (source := indexed(items))
        else reversed(items)
    )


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


def _mapping(kind: Any) -> Any:
    def make(*args: Any, **fields: Any) -> Any:
        listed = [list_of(x) if generators.is_fresh(x) or type(x) is Cursor else x for x in args]
        return kind(
            *(
                x
                if isinstance(x, dict) or callable(x) or x is None
                else generators.pulled(x)
                if not hasattr(x, "keys")
                else x
                for x in listed
            ),
            **fields,
        )

    return make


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


@twin(isinstance, splits=False)
def isinstance_(value: Any, classes: Any) -> Any:
    if type(value := narrow(value)) is Stale:
        value._refuse()
    if type(value) is Choice:
        value = present(value, UnboundLocalError)
        answers = {id(option): isinstance_(option, classes) for _, option in options_of(value)}
        return weak_bool(where(value, lambda option: answers[id(option)]))
    kinds = _classes_of(value)
    if kinds is None:
        return isinstance(value, classes)
    if len(answers := {issubclass(kind, classes) for kind in kinds}) > 1:  # type: ignore[assignment]
        raise refusal(NEEDS_VALUE, "the class of this value differs by path, and the graph holds it as one tensor")
    return answers.pop()  # type: ignore[call-overload]


def _classes_of(value: Any) -> list[type] | None:
    """What it may be in eager, where that is not its own class."""
    is_mixed = id(value) in active().mixed
    if type(value) is Weak:
        return [value.kind, int] if is_mixed else [value.kind]
    if is_mixed:
        return [
            type(value),
            float if value.dtype.is_floating else str if value.dtype == tf.string else numbers.Integral,
        ]
    return {sources.Numbers: [range], prelude.GrowingArray: [tf.TensorArray]}.get(type(value))  # type: ignore[return-value]


@twin(type)
def type_(*args: Any, **kwargs: Any) -> Any:
    kinds = _classes_of(args[0]) if len(args) == 1 else None
    if kinds and len(kinds) > 1:
        raise refusal(NEEDS_VALUE, "the class of this value differs by path")
    return kinds[0] if kinds else type(*args, **kwargs)


@twin(getattr, splits=False)
def getattr_(owner: Any, name: Any, default: Any = NOTHING) -> Any:
    if Choice in (type(owner := narrow(owner)), type(name := narrow(name))):
        return splitting(lambda owner, name: getattr_(owner, name, default))(owner, name)
    if default is NOTHING:
        return present(getattr(owner, name), lambda: AttributeError(name))
    if name == "numpy" and isinstance(owner, tf.Tensor):
        raise refusal(NEEDS_VALUE, "a tensor has `numpy` only in eager")
    value = getattr(owner.kind() if type(owner) is Weak and name in ("shape", "dtype") else owner, name, default)
    if not may_be_missing(value):
        return value
    return branch(
        where(value, lambda option: type(option) is Missing), lambda: default, lambda: present(value, AttributeError)
    )


@twin(hasattr)
def hasattr_(owner: Any, name: str) -> Any:
    value = (
        getattr_(owner, name, absent := Missing(AttributeError))
        if name == "numpy"
        else getattr(owner.kind() if type(owner) is Weak else owner, name, absent := Missing(AttributeError))
    )
    if type(value) is Stale:
        value._refuse()
    return weak_bool(where(value, lambda option: type(option) is not Missing and option is not absent))


def _formatting(original: Any) -> Any:
    return splitting(lambda *args, **kwargs: call_library(original, *map(text, args), **kwargs))


def _from_prelude(function: Any) -> Any:
    return lambda *args, **kwargs: adopted(function)(*args, **kwargs)


TWINS += [(print, print_), (min, _extreme("min")), (max, _extreme("max")), (bool, lambda x=False: weak_bool(truth(x)))]
TWINS += [(original, _formatting(original)) for original in (str, repr, format, ascii)]
TWINS += [(kind, _mapping(kind)) for kind in (dict, collections.OrderedDict, collections.defaultdict)]
TWINS += [
    (original, _from_prelude(function))
    for original, function in [
        (any, prelude.any_),
        (all, prelude.all_),
        (filter, prelude.filter_),
        (math.prod, prelude.prod),
        (functools.reduce, prelude.reduce),
        (itertools.chain, prelude.chain),
        (itertools.takewhile, prelude.takewhile),
        (itertools.accumulate, prelude.accumulate),
        *(
            (getattr(module, name), function)
            for module in (heapq, bisect)
            for name, function in vars(heaps_prelude).items()
            if hasattr(module, name) and not name.startswith("_")
        ),
    ]
]
