# ruff: noqa
"""Each function that takes `log` must act the same when converted: its result, its exception and what it logs."""

import contextlib
import sys


@contextlib.contextmanager
def _manager(log, name, swallows=()):
    log(f"enter {name}")
    try:
        yield name, name.upper()
    except swallows:
        log(f"{name} swallowed")
    finally:
        log(f"exit {name}")


def exits_from_nested_loops(log):
    for i in range(5):
        j = 0
        while j < i:
            j += 1
            if j == 2:
                continue
            if j == 3:
                break
            log((i, j))
        else:
            log("no break")
            continue
        if i == 4:
            return i, j


def finally_overrides_exits(log):
    for i in range(3):
        try:
            return i
        finally:
            if i < 2:
                continue
            log("last")


def exception_chaining(log):
    try:
        try:
            1 / 0
        except (KeyError, ArithmeticError) as error:
            raise ValueError("second") from error
    except ValueError:
        log(sys.exc_info()[0])
        if log:
            raise KeyError("third")


def bare_raise_in_a_branch(log):
    try:
        [][0]
    except IndexError:
        if log:
            raise


def else_is_outside_the_handlers(log):
    try:
        log("body")
    except KeyError:
        log("wrong")
    else:
        {}["key"]


def handler_name_is_unbound_afterwards(log):
    error = 1
    try:
        raise KeyError
    except KeyError as error:
        log(repr(error))
    return error


def deleted_in_a_branch(log):
    x = 1
    if log:
        del x
    return x


def never_bound(log):
    if not log:
        x = 1
    x += 1


def loop_variable_outlives_the_loop(log):
    late = []
    for i, (a, *b) in enumerate(["abc", "de"]):
        late.append(lambda: i)
    return i, a, b, [each() for each in late]


def closure_from_a_comprehension_binds_late(log):
    readers = [lambda: value for _ in range(2)]
    for value in range(3):
        pass
    return readers[0]()


def managers(log):
    with _manager(log, "a", KeyError) as (low, up), _manager(log, "b"):
        raise KeyError
    with _manager(log, "c"):
        return low, up


def globals_and_nonlocals(log):
    count = 0

    def bump():
        global TOTAL
        nonlocal count
        for step in (1, 2):
            count += step
            TOTAL = count

    bump()
    return count, TOTAL


def definitions_in_branches(log):
    if log:
        import os.path as path

        size: int = 2

        class Local:
            doubled = [2 * each for each in range(size)]
            if size:
                flag = True

        def inner(x=size):
            "Kept."
            return x

    return path.__name__, Local.doubled, Local.flag, inner(), inner.__doc__


def generated_names_do_not_collide(log):
    cf, body, if_true, exit_, result, items = range(6)
    for element in [each + result for each in (items, cf)]:
        if element > 100:
            break
    return cf, body, if_true, exit_, element


def frame_readers(log):
    x = 1
    if x:
        y = eval("x + 1")
    return sorted(locals()), y


def super_and_mangling(log):
    class Base:
        def size(self):
            return 1

    class Child(Base):
        __table = [0]

        def size(self, __extra=2):
            for _ in range(__extra):
                self.__table[0] += super().size()
            return self.__table

    return Child().size(), hasattr(Child, "_Child__table")


def failed_assert(log):
    assert log, log("never")
    assert not log, f"message {1 + 1}"


def patterns(log):
    class Point:
        __match_args__ = ("x", "y")
        x, y = 1, 2

    for subject in (0, None, "ab", [1], (1, 2, 3), range(10**12), {"k": 1, "j": 2}, Point(), 2.5, b"x"):
        match subject:
            case 0 | None:
                log("nothing")
            case [0, *_, last]:
                log(last)
            case [first, *rest] if rest:
                log((first, rest))
            case {"k": value, **others}:
                log((value, others))
            case Point(1, y=found) | float(found):
                log(found)
            case str() as text:
                log(text)
            case _:
                log("other")


def unbound_after_a_suppressed_error(log):
    with contextlib.suppress(KeyError):
        value = {}[log("missing")]
    return value


def super_wherever_it_stands(log):
    class Base:
        size = 3
        Inner = dict

        def mark(self, function):
            return function

    class Child(Base):
        def plain_statement(self, flag):
            n = super().size
            if flag:
                m = super().size + n
                return m

        def in_definitions(self, flag):
            if flag:
                class Table(super().Inner):
                    pass

                @super().mark
                def add(x=super().size, *, y=super().size):
                    return x + y

                return Table.__mro__[1], add()

        def rebound(self, other):
            for _ in range(1):
                self = other
            return super().mark.__self__ is other

        def in_a_lambda(self, other):
            if other:
                return (lambda first: super().mark.__self__ is other)(other)

    child = Child()
    return child.plain_statement(1), child.in_definitions(1), child.rebound(Child()), child.in_a_lambda(Child())
