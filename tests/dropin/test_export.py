"""SavedModel and TensorFlow Lite."""

import json

import numpy as np
import pytest
import tensorflow as tf

import autocf
from tests.dropin.comparing import assert_same, python

POINTS = (9.0, 0.5, 100.0)
LOAD = """
import json, sys
sys.modules["autocf"] = None
import tensorflow as tf
model = tf.saved_model.load(sys.argv[1])
found = []
for x in map(tf.constant, json.loads(sys.argv[2])):
    with tf.GradientTape() as tape:
        y = model.shrink(x)
    slope = tape.gradient(y, model.rate)
    served = model.signatures["serving_default"](x=x)["output_0"]
    found.append([each.numpy().tolist() for each in (y, slope, served, model.trail(x), model.calls)])
try:
    model.trail(tf.constant(-1.0))
except tf.errors.InvalidArgumentError as error:
    print(json.dumps([found, "ValueError: negative" in str(error)]))
"""


def model(stage):
    class Shrinker(tf.Module):
        def __init__(self):
            self.rate, self.calls = tf.Variable(0.5), tf.Variable(0)

        @stage(input_signature=[tf.TensorSpec([])])
        def shrink(self, x):
            x = x * self.rate
            while x > 1:
                x = x * self.rate
            return x

        @stage()
        def trail(self, x):
            if x < 0:
                raise ValueError("negative")
            self.calls.assign_add(1)
            seen = [x]
            while seen[-1] > 1:
                seen.append(seen[-1] * self.rate)
            return tf.stack(seen)

    return Shrinker()


def test_a_saved_model_runs_without_autocf(tmp_path):
    staged, eager, wanted = model(autocf.function), model(lambda **options: lambda method: method), []
    staged.trail.get_concrete_function(tf.TensorSpec([]))
    tf.saved_model.save(staged, tmp_path, signatures=staged.shrink)
    for x in map(tf.constant, POINTS):
        with tf.GradientTape() as tape:
            y = eager.shrink(x)
        wanted.append([y, tape.gradient(y, eager.rate), y, eager.trail(x).numpy().tolist(), eager.calls + 0])
    found, raises = json.loads(python("-c", LOAD, tmp_path, json.dumps(POINTS), cwd=tmp_path).splitlines()[-1])
    assert_same(wanted, found)
    assert raises


def test_a_loaded_model_inside_staged_code(tmp_path):
    saved = model(autocf.function)
    tf.saved_model.save(saved, tmp_path)
    loaded = tf.saved_model.load(tmp_path)
    staged = autocf.function(lambda x: loaded.shrink(x) if x > 1 else -x)
    for x in map(tf.constant, POINTS):
        assert_same(saved.shrink(x) if x > 1 else -x, staged(x))


def first_above(x, limit):
    for position, each in enumerate(x):
        if each > limit:
            return position
    return -1


def halvings(x, limit):
    count = 0
    while tf.reduce_max(x) > limit:
        x, count = x / 2 if count % 2 else x / 3, count + 1
    return x, count


def checked(x, limit):
    assert limit > 0
    return x / limit if x[0] > 0 else x


@pytest.mark.filterwarnings("ignore:.*tf.lite.Interpreter")
@pytest.mark.parametrize("function", [first_above, halvings, checked])
def test_tflite(function):
    staged = autocf.function(function, [tf.TensorSpec([3]), tf.TensorSpec([])])
    converter = tf.lite.TFLiteConverter.from_concrete_functions([staged.get_concrete_function()], tf.Module())
    run = tf.lite.Interpreter(model_content=converter.convert()).get_signature_runner()
    for x, limit in (([1, 9, 30], 2), ([-1, 0, 1], 5)):
        x, limit = np.float32(x), np.array(limit, "float32")
        found = run(x=x, limit=limit)
        assert_same(function(tf.constant(x), tf.constant(limit)), [found[name] for name in sorted(found)])


def test_gradients_of_variables_that_nested_loops_read(tmp_path):
    module = tf.Module()
    module.rate, module.table = tf.Variable(0.5), tf.Variable([[1.0], [2.0], [3.0]])

    def nested(x, n):
        seen = [x]
        for i in range(n):
            for _ in range(n):
                x = x * module.rate
            if i % 2:
                for j in range(n):
                    seen.append(tf.gather(module.table, j)[0] * module.rate)
        return x + tf.reduce_sum(tf.stack(seen))

    module.nested = autocf.function(nested, [tf.TensorSpec([]), tf.TensorSpec([], tf.int32)])
    tf.saved_model.save(module, tmp_path)
    loaded = tf.saved_model.load(tmp_path)
    for n in map(tf.constant, (1, 2, 3)):
        slopes = []
        for function, owner in ((nested, module), (module.nested, module), (loaded.nested, loaded)):
            with tf.GradientTape() as tape:
                y = function(tf.constant(2.0), n)
            found = tape.gradient(y, [owner.rate, owner.table], unconnected_gradients="zero")
            slopes.append(list(map(tf.convert_to_tensor, found)))
        assert_same([slopes[0]] * 2, slopes[1:])


def test_nodes_that_give_a_branch_several_results_keep_their_shapes(tmp_path):
    def parted(x):
        a = b = x[0]
        c = x[:1]
        if a > 0:
            a, b = tf.unstack(x[:2])
            c, *_ = tf.unstack(x[:, None])
        return a, b, c

    module = tf.Module()
    module.parted = autocf.function(parted, [tf.TensorSpec([3])])
    tf.saved_model.save(module, tmp_path)
    loaded = tf.saved_model.load(tmp_path)
    for x in map(tf.constant, ([1.0, 2.0, 3.0], [-1.0, 2.0, 3.0])):
        assert_same(parted(x), loaded.parted(x))


def test_the_gradient_of_a_result_whose_size_one_branch_demands(tmp_path):
    def grown(x):
        row = tf.stack([x])
        if x < 0:
            while len(row) < 3:
                row = tf.concat([[x], row], 0)
            x, _, _ = tf.unstack(row, 3)
        return x * x, row

    module = tf.Module()
    module.grown = autocf.function(grown, [tf.TensorSpec([])])
    tf.saved_model.save(module, tmp_path)
    loaded = tf.saved_model.load(tmp_path)
    for x in map(tf.constant, (2.0, -3.0)):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y, _ = loaded.grown(x)
        assert tape.gradient(y, x) == 2 * x
