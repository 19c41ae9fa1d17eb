# ruff: noqa
"""Each function that takes `log` must act the same when converted: its result, its exception and what it logs."""


def short_circuits(log):
    return log(0) and log(1), log("") or log([]) or log(2), not log(3), log(4) if log(0) else log(5)


def truth_is_taken_once(log):
    class Noisy:
        def __bool__(self):
            return log(False)

    if Noisy() and log("never") or Noisy():
        log("never")


def chained_comparisons(log):
    return log(1) < log(2) <= log(2) < log(0) < log(9), log(1) in log([1]) is not log(None)


def walruses(log):
    rest = [1, 2, 0, 3]
    while rest and (head := rest.pop(0)):
        if (double := 2 * head) > 9:
            pass
        elif (triple := 3 * head) > 3:
            log(triple)
    return head, double, [last := each for each in rest], last, 0 < log(1) < (top := 2), top


def order_of_calls_and_stores(log):
    table = {"a": [0, 1, 2]}
    log(table)[log("a")][log(0) : log(2)] = log([7])
    table[log("a")][log(0)] += log(5)
    first = (a, b) = log((1, 2))
    del table["a"][-1]
    return log(dict)(log(table), *log(()), **log({"b": b})), first


def missing_key(log):
    return {"a": 1}["b"]


def wrong_number_to_unpack(log):
    a, b = log([1, 2, 3])


def comprehensions(log):
    x = "outer"
    nested = [[log((x, y)) for y in range(x)] for x in range(3) if x if log(x)]
    return x, nested, {log(k): log(v) for k, v in zip("ab", "cd")}, {n % 2 for n in range(5)}


def generator_expressions_are_lazy(log):
    limit = 1
    lazy = (log(n) for n in log(range(4)) if n > limit)
    limit = 2
    log("made")
    return list(lazy)


def lambdas(log):
    return (lambda n, *, k=2: [i * k for i in range(n)] or None)(2), (lambda n: (m := n + 1) and m)(1)


def formatting(log):
    table, width, name = {"it's": 1.5}, 7, "größe"
    if width:
        return (
            f"{name!r:>{width}}\r\n\t\x0c{{}}\\ ' \"",
            f"""{table["it's"]:"^{width}.2f} {f'{name[0]}'} {name=}""",
            f"""{len('''a
b''')!s:>{width}} end""",
            "%s|%5d" % (name, width),
        )


def literals(log):
    if log:
        text = """one
    two"""
        return log(text), log(r"\d\n" "more"), log(0x_FF), log(1e999), log(b"\xff"), log((1).real), log("'\"")
