"""`if`, conditional expressions, `and`, `or`, `not` and `assert`."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from functools import partial
from typing import Any

import tensorflow as tf

from autocf.errors import Location
from autocf.signals import Clauses, Signal, Thunk
from autocf.staging.balancer.outcomes import FALL, Path
from autocf.staging.control import hints
from autocf.staging.control.blocks import (
    MOST_NESTED,
    Block,
    Unreachable,
    dead_cells,
    go_on,
    outcome_of,
    run_through,
    signal_of,
)
from autocf.staging.control.branches import branch, raise_if, trace_arms
from autocf.staging.control.raising import throw
from autocf.staging.control.truth import truth
from autocf.staging.heap.snapshot import Snapshot
from autocf.staging.registry import Predicate
from autocf.staging.trace import active, local, observe
from autocf.staging.values.staged import is_staged
from autocf.staging.values.text import as_message
from autocf.staging.values.union import narrow
from autocf.staging.values.weak import Weak, weak_bool

_TAKEN = "has taken an arm of the chain"


def if_(
    test: object, if_true: Thunk | None, if_false: Thunk | None, elifs: Sequence[object], dead: Collection[str]
) -> Signal:
    hint, clauses = hints.take(), list[Any]([(None, if_true), *elifs] if if_true else elifs)
    while clauses:
        next_test, body = clauses.pop(0)
        holds = decided(test if next_test is None else run_through(next_test), next_test)
        if holds is True:
            return run_through(body)
        if holds is not False:
            break
    else:
        return run_through(if_false)
    rest, location = clauses, _line_of(next_test)
    functions = [body, if_false, *(function for clause in rest for function in clause)]
    cells = dead_cells(functions, dead)
    if len(rest) >= MOST_NESTED:
        return _long_chain([(lambda: weak_bool(holds), body), *rest], if_false, Block(functions, cells, _untaken))

    def otherwise() -> Signal:
        return if_(False, None, if_false, rest, dead) if rest else run_through(if_false)

    arms: list[Thunk] = [partial(run_through, body), otherwise]
    if hint is not hints.NO_HINT:
        variables = hints.Variables(hint, functions)
        variables.before()
        arms = list(map(variables.around, arms))
    return signal_of(trace_arms(holds, arms, Snapshot(functions, cells), False, hint.name or "if", location))


def decided(test: object, thunk: Thunk | None = None) -> Predicate:
    """The truth of a statement's test. `thunk` is the function that gave it, for an `elif`."""
    holds = truth(test)
    if local.observer and isinstance(holds, bool):
        observe("folded" if is_staged(test) or isinstance(test, tf.Tensor) else "plain", _line_of(thunk), value=holds)
    return holds


def _line_of(thunk: Thunk | None) -> Location | None:
    return Location(thunk.__code__.co_filename, thunk.__code__.co_firstlineno) if thunk else None


def _untaken(completion: Hashable, payload: object) -> tuple[Hashable, object]:
    return FALL if completion is _TAKEN else completion, payload


def _long_chain(clauses: Clauses, if_false: Thunk | None, block: Block) -> Signal:
    """Each arm leaves the chain, which so becomes a row of exits and stays flat."""

    def taken(body: Thunk) -> object:
        if (signal := run_through(body)) is None:
            raise Unreachable({_TAKEN: Path(True, {})})
        raise Unreachable(outcome_of(signal))

    def chain() -> object:
        for number, (test, body) in enumerate(clauses):
            holds = truth(run_through(test))
            if holds is True:
                taken(body)
            if holds is not False:
                arms, location = (partial(taken, body), lambda: None), _line_of(test) if number else None
                go_on(trace_arms(holds, arms, Snapshot([body], block.dead), False, "if", location))
        return run_through(if_false)

    return signal_of(block.run(chain))


def if_exp(test: object, if_true: Thunk, if_false: Thunk) -> object:
    return branch(decided(test), if_true, if_false)


def _short_circuit(stops_at: bool, keeps_operand: bool, value: object, *rest: Thunk) -> object:
    for number, operand in enumerate(rest):
        holds = truth(value)
        if holds is stops_at:
            return value if keeps_operand else stops_at
        if not isinstance(holds, bool):

            def stop(value: object = value) -> object:
                return narrow(value) if keeps_operand else stops_at

            def go(operand: Thunk = operand, later: Sequence[Thunk] = rest[number + 1 :]) -> object:
                result = _short_circuit(stops_at, keeps_operand, operand(), *later)
                return result if keeps_operand else weak_bool(truth(result))

            if_true, if_false = (stop, go) if stops_at else (go, stop)
            return branch(holds, if_true, if_false, roots=[value, *rest])
        value = operand()
    return value


and_, or_ = partial(_short_circuit, False, True), partial(_short_circuit, True, True)

both, either = partial(_short_circuit, False, False), partial(_short_circuit, True, False)


def not_(value: object) -> Weak | bool:
    return weak_bool(active().registry.not_(truth(value)))


def check(test: object, message: Thunk | None) -> None:
    holds = truth(test)
    if not isinstance(holds, bool):
        observe("assert")
    if message is None:
        raise_if(active().registry.not_(holds), AssertionError)
    else:
        branch(holds, lambda: None, lambda: throw(AssertionError(as_message(message()))), roots=[message])
