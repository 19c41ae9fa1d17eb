# ruff: noqa
"""Each function that takes `log` must act the same when converted: its result, its exception and what it logs."""

import asyncio


def send_and_return(log):
    def averages():
        total = 0
        while (value := (yield total)) is not None:
            if value > 0:
                total += value
        return total

    def outer():
        for _ in range(2):
            log((yield from averages()))

    steps = outer()
    return [steps.send(each) for each in (None, 2, -1, 3, None, 4)]


def throw_reaches_the_handler(log):
    def patient():
        for i in range(3):
            try:
                yield i
            except KeyError:
                yield "caught"

    steps = patient()
    return next(steps), steps.throw(KeyError), next(steps)


def throw_inside_a_handler_keeps_its_context(log):
    def handling():
        try:
            raise KeyError("first")
        except KeyError:
            if log:
                yield

    steps = handling()
    next(steps)
    steps.throw(ValueError("second"))


def close_runs_finally(log):
    def guarded():
        try:
            while True:
                yield
        finally:
            log("closed")

    steps = guarded()
    next(steps)
    steps.close()


def close_can_be_swallowed(log):
    def consumer():
        try:
            while True:
                log((yield))
        except GeneratorExit:
            log("closing")
        log("after")

    steps = consumer()
    next(steps)
    steps.send(1)
    steps.close()


def stop_iteration_is_caught_across_branches(log):
    def pairs(items):
        try:
            while True:
                yield next(items), next(items)
        except StopIteration:
            log("ended")

    return list(pairs(iter("abcde")))


def yields_in_operands(log):
    def choosy():
        log((yield 1) and (yield 2))
        log((yield 3) if (yield 4) else 0)

    steps = choosy()
    return [steps.send(each) for each in (None, True, "second", True)]


def coroutines(log):
    async def numbers():
        for i in range(3):
            yield i

    async def main():
        def plain(x):
            return x if x else -1

        return [plain(i) async for i in numbers()], await asyncio.sleep(0, "slept")

    return asyncio.run(main())
