"""Each optional pass fires on one program and must not on its twin. All answer as eager does."""

import subprocess
import sys

import pytest
import tensorflow as tf

import autocf
from autocf import optimize
from autocf.backends import choice
from autocf.passes import PassFailed
from autocf.program.aliasing import ITEM, AliasSet
from tests.optimize import twins
from tests.optimize.plans import checked


@pytest.mark.parametrize("name", twins.TWINS)
@pytest.mark.parametrize("fires", [True, False], ids=["fires", "must_not"])
def test_pass(name, fires):
    program, inputs, options = twins.TWINS[name]
    executable = checked(lambda *tensors: program(fires, *tensors), *inputs, **options)
    assert bool(executable.report.fired[name]) == fires
    assert executable.report.fired.keys() <= optimize.TIDYING or not executable.is_portable


def test_every_pass_has_twins():
    tested_elsewhere = {"exact-constants", "native", "whole", "xla"}
    assert set(optimize.DATABASE.select(None).names()) == {*twins.TWINS, *tested_elsewhere}


def test_excluding_the_tag_leaves_the_traced_graph():
    program, inputs, _ = twins.TWINS["batching"]
    executable = checked(lambda *tensors: program(True, *tensors), *inputs, passes="-optimize")
    assert executable.is_portable and not executable.report.fired


def test_a_users_pass_runs_from_the_next_call_and_is_named_if_it_fails():
    def cosines(program):
        def rule(builder, operation):
            return [builder.call(tf.cos, *operation.inputs)] if operation.kind == "Sin" else None

        return optimize.everywhere(program, rule)

    staged, zero = autocf.function(lambda x: tf.sin(x)), tf.constant(0.0)
    assert staged(zero) == 0
    optimize.DATABASE.register("cosines", cosines, "optimize", before="simplify")
    try:
        assert staged(zero) == 1
        optimize.DATABASE.register("broken", lambda program: 1 / 0, "optimize")
        with pytest.raises(PassFailed, match="'broken' failed: ZeroDivisionError"):
            staged(zero)
    finally:
        for name in {"broken", "cosines"} & optimize.DATABASE.names():
            optimize.DATABASE.unregister(name)
    assert staged(zero) == 0


def test_a_fault_in_a_built_in_pass_costs_only_speed(monkeypatch):
    monkeypatch.setattr(choice, "simplified", None)
    with pytest.warns(UserWarning, match="the pass 'native' failed"):
        assert checked(lambda x: x if x > 0 else -x, 1, -2).is_portable


def test_an_alias_set_of_containers_that_holds_itself_can_be_united():
    empty, nested = AliasSet("optional"), AliasSet("optional")
    inner = nested.slot().become("list")
    inner.slots[ITEM] = nested
    empty.unite(nested)
    assert empty.slot().slot() is empty.root


def test_tensors_of_two_dtypes_make_no_alias_set():
    floats = AliasSet("tensor", tf.float32)
    floats.unite(AliasSet("tensor", tf.int32))
    assert floats.kind == "unknown"


def test_a_write_survives_a_loop_whose_state_is_widened():
    def grown(n):
        rows, kept = tf.zeros([0], tf.int32), [n]
        for i in tf.range(n):
            kept.append(i)
            rows = tf.concat([rows, [kept[-2]]], 0)
        return rows, tf.stack(kept)

    assert not checked(grown, 3, 1).is_portable


def test_the_database_holds_the_back_ends_passes_from_the_start():
    script = "from autocf.optimize import DATABASE; assert {'native', 'xla'} <= DATABASE.names()"
    subprocess.run([sys.executable, "-c", script], check=True)
