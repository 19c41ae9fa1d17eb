"""Python's builtins in plain Python. They are converted like the user's code, and so work on all that it works on."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

NOTHING: Any = object()
ENDED: Any = object()


class Cursor:
    """An iterator over a source. Its position is ordinary state, which branches and loops carry."""

    autocf_is_own = True

    def __init__(self, source: Any) -> None:
        self.source = source
        self.position: Any = 0

    def __iter__(self) -> Cursor:
        return self

    def __next__(self) -> Any:
        position = self.position
        if not self.source.is_endless and position >= self.source.length():
            raise StopIteration
        self.position = position + 1
        return self.source.at(position)


class GrowingArray:
    """A TensorArray of dynamic size, as a list: XLA cannot grow the real one."""

    autocf_is_own = True
    dynamic_size = True

    def __init__(self, dtype: Any, convert: Callable[..., Any]) -> None:
        self.dtype, self.convert, self.items = dtype, convert, list[Any]()

    def write(self, index: Any, value: Any, name: str | None = None) -> GrowingArray:
        if index == len(self.items):
            self.items.append(self.convert(value, self.dtype))
        else:
            self.items[index] = self.convert(value, self.dtype)
        return self

    def read(self, index: Any, name: str | None = None) -> Any:
        return self.items[index]

    def size(self, name: str | None = None) -> Any:
        return self.convert(len(self.items))

    def stack(self, name: str | None = None) -> Any:
        return self.convert(self.items, self.dtype)


def stepping(iterator: Any) -> Iterator[Any]:
    while True:
        try:
            item = iterator.__next__()
        except StopIteration:
            return
        yield item


def next_or(iterator: Any, default: Any) -> Any:
    try:
        return iterator.__next__()
    except StopIteration:
        return default


def first(items: Iterable[Any], default: Any) -> Any:
    for item in items:
        return item
    if default is NOTHING:
        raise StopIteration
    return default


def until(function: Any, sentinel: Any) -> Iterator[Any]:
    while (item := function()) is not sentinel and item != sentinel:
        yield item


def columns(rows: Any, width: int) -> tuple[Any, ...]:
    for row in rows:
        if len(row) != width:
            raise NotImplementedError("zip(*rows) on rows that differ in length, and whose number a tensor decides")
    if not rows:
        return ()
    return tuple([tuple([row[place] for row in rows]) for place in range(width)])


def sequence_parts(items: Any, count: int, star: int | None, with_rest: bool) -> tuple[Any, ...] | None:
    """What the sub-patterns of a sequence pattern face."""
    if len(items) != count if star is None else len(items) < count - 1:
        return None
    if star is None:
        return tuple([items[place] for place in range(count)])
    end = len(items) - (count - 1 - star)
    rest = [items[place] for place in range(star, end)] if with_rest else None
    return (*[items[place] for place in range(star)], rest, *[items[end + n] for n in range(count - 1 - star)])


def items_from(items: Any, position: Any) -> Iterator[Any]:
    while position < len(items):
        yield items[position]
        position += 1


def extend(target: Any, items: Iterable[Any]) -> None:
    for item in items:
        target.append(item)


def enumerate_(items: Iterable[Any], number: Any) -> Iterator[Any]:
    for item in items:
        yield number, item
        number += 1


def zip_(leader: Iterable[Any], before: list[Any], after: list[Any]) -> Iterator[Any]:
    """The leader is not resumed once one before it has ended: it may have effects."""
    if (front := next_of_each(before)) is None:
        return
    for item in leader:
        if (back := next_of_each(after)) is None:
            return
        yield (*front, item, *back)
        if (front := next_of_each(before)) is None:
            return


def next_of_each(iterators: list[Any]) -> tuple[Any, ...] | None:
    row = ()
    for iterator in iterators:
        if (item := next(iterator, ENDED)) is ENDED:
            return None
        row += (item,)  # type: ignore[assignment]
    return row


def map_(function: Any, rows: Iterable[Any], spreads: bool) -> Iterator[Any]:
    for row in rows:
        yield function(*row) if spreads else function(row)


def filter_(function: Any, items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        if item if function is None else function(item):
            yield item


def islice(items: Iterable[Any], start: Any, stop: Any, step: Any) -> Iterator[Any]:
    if stop is not None and stop <= 0:
        return
    for number, item in enumerate(items):
        if number >= start and (step == 1 or (number - start) % step == 0):
            yield item
        if stop is not None and number + 1 >= stop:
            return


def reduce(function: Any, items: Iterable[Any], total: Any = NOTHING) -> Any:
    for item in items:
        total = item if total is NOTHING else function(total, item)
    if total is NOTHING:
        raise TypeError("reduce() of empty iterable with no initial value")
    return total


def sum_(items: Iterable[Any], start: Any = 0) -> Any:
    for item in items:
        start = start + item
    return start


def fsum(items: Iterable[Any]) -> Any:
    """Compensated, so exact up to the last bit in all but contrived cases."""
    total = lost = 0.0
    for item in map(float, items):
        rounded = total + item
        if math.isfinite(rounded):
            lost += (total - rounded) + item if abs(total) >= abs(item) else (item - rounded) + total
        total = rounded
    return total + lost


def prod(items: Iterable[Any], *, start: Any = 1) -> Any:
    for item in items:
        start = start * item
    return start


def any_(items: Iterable[Any]) -> bool:
    for item in items:
        if item:
            return True
    return False


def all_(items: Iterable[Any]) -> bool:
    for item in items:
        if not item:
            return False
    return True


def extreme(name: str, items: Iterable[Any], key: Any = None, default: Any = NOTHING) -> Any:
    best = NOTHING
    for item in items:
        rank = item if key is None else key(item)
        if best is NOTHING or (precedes(rank, best[0]) if name == "min" else precedes(best[0], rank)):
            best = rank, item
    if best is NOTHING:
        if default is NOTHING:
            raise ValueError(f"{name}() arg is an empty sequence")
        return default
    return best[1]


def precedes(left: Any, right: Any) -> Any:
    if isinstance(left, (tuple, list)) and isinstance(right, (tuple, list)):
        for a, b in zip(left, right):  # noqa: B905
            if a is not b and a != b:
                return precedes(a, b)
        return len(left) < len(right)
    return left < right


def paired(keys: Any, items: Any) -> list[Any]:
    return [(keys[place], items[place]) for place in range(len(items))]


def sorted_(pairs: list[Any], reverse: Any) -> list[Any]:
    """Stable, by insertion."""
    for end in range(1, len(pairs)):
        place, moving = end, pairs[end]
        while place > 0 and (
            precedes(pairs[place - 1][0], moving[0]) if reverse else precedes(moving[0], pairs[place - 1][0])
        ):
            pairs[place] = pairs[place - 1]
            place -= 1
        pairs[place] = moving
    return [item for _, item in pairs]


def contains(items: Iterable[Any], wanted: Any) -> bool:
    for item in items:
        if item is wanted or item == wanted:
            return True
    return False


def index(items: Iterable[Any], wanted: Any) -> Any:
    for position, item in enumerate(items):
        if item is wanted or item == wanted:
            return position
    raise ValueError("the item is not in the list")


def count(items: Iterable[Any], wanted: Any) -> Any:
    return sum(1 for item in items if item is wanted or item == wanted)


def without(items: Any, position: Any) -> list[Any]:
    return [item for number, item in enumerate(items) if number != position]


def inserted(items: Any, position: Any, new: Any) -> list[Any]:
    return items[:position] + [new] + items[position:]


def rotated(items: Any, steps: Any) -> list[Any]:
    cut = -steps % max(len(items), 1)
    return items[cut:] + items[:cut]


def places_of(part: slice, size: Any) -> Any:
    """`range(*part.indices(size))`."""
    step = 1 if part.step is None else part.step
    if step == 0:
        raise ValueError("slice step cannot be zero")
    low, high = (0, size) if step > 0 else (-1, size - 1)
    start, stop = (low, high) if step > 0 else (high, low)
    if part.start is not None:
        start = min(max(part.start + size * (part.start < 0), low), high)
    if part.stop is not None:
        stop = min(max(part.stop + size * (part.stop < 0), low), high)
    return range(start, stop, step)


def stepped(items: Any, part: slice) -> list[Any]:
    return [items[place] for place in places_of(part, len(items))]


def set_stepped(items: Any, part: slice, new: list[Any]) -> None:
    places = places_of(part, len(items))
    if len(places) != len(new):
        raise ValueError("attempt to assign a sequence to an extended slice of another size")
    for number, place in enumerate(places):
        items[place] = new[number]


def in_range(item: Any, start: Any, stop: Any, step: Any) -> Any:
    if start <= item < stop if step > 0 else stop < item <= start:
        return bool((item - start) % step == 0)
    return False


def equal_sequences(left: Any, right: Any) -> bool:
    if len(left) != len(right):
        return False
    for a, b in zip(left, right):  # noqa: B905
        if a is not b and not a == b:
            return False
    return True


def equal_dicts(left: Any, right: Any) -> bool:
    return left.keys() == right.keys() and equal_sequences(list(left.values()), [right[key] for key in left])


def get(table: Any, key: Any, default: Any = None) -> Any:
    return table[key] if key in table else default


def setdefault(table: Any, key: Any, default: Any = None) -> Any:
    if key not in table:
        table[key] = default
    return table[key]


def pop_key(table: Any, key: Any, default: Any = NOTHING) -> Any:
    if default is not NOTHING and key not in table:
        return default
    value = table[key]
    del table[key]
    return value


def factorial(number: Any) -> Any:
    if number < 0:
        raise ValueError("factorial() not defined for negative values")
    return prod(range(2, number + 1))


def comb(n: Any, k: Any) -> Any:
    if n < 0 or k < 0:
        raise ValueError("n and k must be non-negative integers")
    result = int(k <= n)
    for step in range(min(k, n - k)):
        result = result * (n - step) // (step + 1)
    return result


def lcm(a: Any, b: Any) -> Any:
    return abs(a // gcd(a, b) * b) if a != 0 and b != 0 else 0


def power_modulo(base: Any, exponent: Any, modulus: Any) -> Any:
    if exponent < 0:
        raise NotImplementedError("pow() with a modulus and a negative exponent that depends on a tensor")
    result, base = 1 % modulus, base % modulus
    while exponent > 0:
        if exponent % 2 == 1:
            result = result * base % modulus
        base, exponent = base * base % modulus, exponent // 2
    return result


def bit_length(number: Any) -> Any:
    length = 0
    while abs(number) >> length:
        length += 1
    return length


def bit_count(number: Any) -> Any:
    return sum(abs(number) >> place & 1 for place in range(bit_length(number)))


def gcd(a: Any, b: Any) -> Any:
    while b != 0:
        a, b = b, a % b
    return abs(a)
