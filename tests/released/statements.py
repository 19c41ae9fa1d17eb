"""Each function takes one integer."""

import contextlib


def branches(x):
    if x < 0:
        sign = -1
    elif x == 0:
        scratch = x + 1
        sign = scratch - 1
    else:
        return x * 2
    return x + sign


def loops(x):
    total = x * 0
    for step in range(5):
        if step == x:
            continue
        if total > 5:
            break
        total += step
    else:
        total -= 100
    while x > 0:
        x -= 2
    else:
        total += x
    return total


def handlers(x):
    try:
        if x > 2:
            raise ValueError(f"{x} is too large")
    except ValueError as error:
        x = x - isinstance(error, ValueError) * 10
    else:
        x = x + 1
    finally:
        x = x * 2
    with contextlib.suppress(KeyError):
        if x == 2:
            problem = KeyError("two")
            raise problem
        x = x + 100
    assert x != 104, "not this one"
    return x


def closures(x, depth=2):
    def read():
        return x

    if x > 0:
        x = x + depth
        late = x
    if depth == 0:
        return read() + late
    return closures(read(), depth - 1)


def generators(x):
    def evens(limit):
        for n in range(4):
            if n < limit:
                yield 2 * n

    def every(limit):
        yield from evens(limit)
        with contextlib.nullcontext(limit) as left:
            while left > 0:
                try:
                    yield left
                finally:
                    left = left - 1

    return x + sum(n + 1 for n in every(x))
