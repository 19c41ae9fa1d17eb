"""The walk and the replacement that all passes share."""

import pytest
import tensorflow as tf

import autocf
from autocf.program import Region, Trait, Value, constant, find, rewrite, traits
from autocf.program.verifier import MalformedProgram, verify
from autocf.program.writing import as_function


def body_of(function, spec):
    return autocf.trace_function(function, {"x": spec}).body


@pytest.mark.parametrize(
    ("step", "trait", "kind"),
    [
        (lambda x: tf.random.uniform([], 0, 5, tf.int32), Trait.RANDOM, "RandomUniformInt"),
        (lambda x: (tf.print(x), x)[1], Trait.WRITES, "PrintV2"),
        (lambda x: 10 // x, Trait.FALLIBLE, "FloorDiv"),
        (lambda x: tf.gather([1, 2], x), Trait.FALLIBLE, "GatherV2"),
        (lambda x: tf.strings.length(tf.as_string(x)), Trait.FOREIGN, "AsString"),
    ],
)
def test_the_walk_looks_inside_regions(step, trait, kind):
    def nested(x, step):
        while x > 0:
            x -= step(x) if x % 3 == 0 else 1
        return x

    spec = tf.TensorSpec([], tf.int32)
    body = body_of(lambda x: nested(x, step), spec)
    assert traits(body) & trait and kind in [operation.kind for operation in find(body, trait)]
    assert traits(body_of(lambda x: nested(x, lambda x: x // 10), spec)) == Trait.LOOPS


def halving(x):
    while tf.reduce_sum(x) > 1:
        x = x / 2 if tf.reduce_max(x) > 1 else x * x
    return x


def test_a_sharper_input_reaches_through_loops_and_branches():
    body = body_of(halving, tf.TensorSpec([None]))
    sharper = rewrite(body, replacements={body.inputs[0]: Value(tf.float32, (3,))})
    assert (body.outputs[0].shape, sharper.outputs[0].shape) == ((None,), (3,))
    x = tf.constant([4.0, 3.0, 1.0])
    assert as_function(sharper, {})(x)[0].numpy().tolist() == halving(x).numpy().tolist()


def test_state_that_changes_its_shape_stays_wide():
    def growing(x):
        while tf.size(x) < 9:
            x = tf.concat([x, x], 0)
        return x

    body = body_of(growing, tf.TensorSpec([None]))
    assert rewrite(body, replacements={body.inputs[0]: Value(tf.float32, (3,))}).outputs[0].shape == (None,)


def test_operations_follow_a_new_dtype():
    body = body_of(lambda x: tf.exp(x) * x, tf.TensorSpec([]))
    wider = rewrite(body, replacements={body.inputs[0]: Value(tf.float64, ())})
    assert as_function(wider, {})(tf.constant(0.0, tf.float64))[0].dtype == tf.float64


def test_a_rule_replaces_operations_at_any_depth():
    def thirds(builder, operation):
        if operation.kind == "RealDiv":
            return [builder.call(tf.divide, operation.inputs[0], constant(3, tf.float32))]

    body = body_of(halving, tf.TensorSpec([1]))
    assert as_function(rewrite(body, thirds), {})(tf.constant([9.0]))[0] == 1
    assert rewrite(body, lambda builder, operation: None) is body


def _broken(body):
    loop = next(operation for operation in body.operations if operation.kind == "While")
    test, step = loop.regions

    def with_loop(**changes):
        return Region.of(body.inputs, [loop.but(**changes) if x is loop else x for x in body.operations], body.outputs)

    return {
        "not in scope": body.returning([step.inputs[0]]),
        "already defined": Region.of(body.inputs, body.operations * 2, body.outputs),
        r"passes \d+ values": with_loop(regions=[test, step.returning(step.outputs[1:])]),
        "passes a": with_loop(regions=[test, step.returning(step.outputs[::-1])]),
        "where its definition has": Region.of(body.inputs, [body.operations[0].but(inputs=())], ()),
    }


def test_the_verifier_names_the_broken_rule():
    body = body_of(halving, tf.TensorSpec([None]))
    verify(body)
    for rule, broken in _broken(body).items():
        with pytest.raises(MalformedProgram, match=rule):
            verify(broken)


def test_a_list_is_printed_with_the_type_of_its_items():
    def rows(x):
        kept = []
        while x[0] > 1:
            kept.append(x := x / 2)
        return tf.stack(kept)

    assert ": list<float32[2]> = TensorListSetItem" in str(autocf.trace_function(rows, {"x": tf.TensorSpec([2])}))
