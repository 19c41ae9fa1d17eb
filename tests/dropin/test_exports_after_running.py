"""What leaves the process holds only standard operations, also if it has run natively here first."""

import json
import os
import pickle
import socket
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

import autocf
from tests.dropin.comparing import assert_same, native_operations, python

POINTS, NEGATIVE = [[9.0, 2.0], [0.5, 0.25], [100.0, -3.0]], [-1.0, 0.0]
SPEC, RATE = tf.TensorSpec([2], name="x"), tf.Variable(0.5)


def shrink(x, rate=0.5):
    if x[0] < 0:
        raise ValueError("negative")
    while x[0] > 1:
        x = x * rate + tf.stop_gradient(x) / 8
    return x


def with_slope(function, x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
    return y, tape.gradient(y, x)


WANTED = [with_slope(shrink, tf.constant(x)) for x in POINTS]
STAGED = autocf.function(shrink)


class Shrink(keras.layers.Layer):
    def call(self, rows):
        return STAGED(rows[0])[None]


@pytest.fixture(scope="module")
def elsewhere(tmp_path_factory):
    """What a process without autocf has made of the exports, and the addresses at which it serves."""
    folder, module = tmp_path_factory.mktemp("exports"), tf.Module()
    module.rate, module.outer = RATE, tf.function(lambda x: STAGED(x), [SPEC])
    module.step = tf.function(lambda x: with_slope(lambda x: STAGED(x, RATE), x)[1], [SPEC])
    model = keras.Sequential([keras.Input([2]), Shrink()])
    with native_operations(4):
        module.outer(POINTS[0]), module.step(POINTS[0]), model.predict(np.array(POINTS[:1]), verbose=0)
    tf.saved_model.save(module, folder / "saved")
    model.export(folder / "keras", verbose=False)
    concrete = module.outer.get_concrete_function()
    (folder / "graph").write_bytes(concrete.graph.as_graph_def().SerializeToString())
    (folder / "lite").write_bytes(tf.lite.TFLiteConverter.from_concrete_functions([concrete], tf.Module()).convert())
    with socket.create_server(("127.0.0.1", 0)) as free:
        worker = f"127.0.0.1:{free.getsockname()[1]}"
    script = Path(__file__).with_name("processes") / "importer.py"
    command = [sys.executable, script, folder, json.dumps([*POINTS, NEGATIVE]), worker]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield *json.loads(process.stdout.readline()), worker, folder
        finally:
            process.kill()


ON_A_WORKER = """
import json, sys
import tensorflow as tf
cluster = tf.train.ClusterSpec({"worker": [sys.argv[1]]})
tf.config.experimental_connect_to_cluster(cluster, make_master_device_default=False)
from tests.dropin.test_exports_after_running import POINTS, STAGED, with_slope

outer = tf.function(lambda x: with_slope(STAGED, x))
for device in ("/job:localhost/device:CPU:0", "/job:worker/task:0/device:CPU:0"):
    with tf.device(device):
        found = [outer(tf.constant(x)) for x in POINTS]
assert "worker" in found[0][0].device
print(json.dumps(tf.nest.map_structure(lambda x: x.numpy().tolist(), found)))
"""


def test_each_export_works_without_autocf(elsewhere):
    found, service, worker, _ = elsewhere
    values, slopes = zip(*WANTED, strict=True)
    for name, wanted in {"saved": WANTED, "saved step": slopes, "keras": WANTED, "graph": values}.items():
        *answers, raises = found[name]
        assert raises is True, name
        assert all(type(answer) is list for answer in answers), name
        assert_same(wanted, [np.array(part) for answer in answers for part in answer])
    assert_same(values, list(map(np.array, found["lite"])))

    data = tf.data.Dataset.from_tensor_slices(POINTS).map(STAGED)
    with native_operations(1):
        assert_same(values, list(data))
    with native_operations(0):
        assert_same(values, list(data.apply(tf.data.experimental.service.distribute("parallel_epochs", service))))

    answers = json.loads(python("-c", ON_A_WORKER, worker, PYTHONPATH=os.getcwd()).splitlines()[-1])
    assert_same(WANTED, [np.array(part) for answer in answers for part in answer])


def test_a_graph_that_has_run_is_compiled_by_xla_and_becomes_a_program():
    def halve(x):
        while x[0] > 1:
            x = x / 2
        return x

    staged = autocf.function(halve)
    concrete = tf.function(lambda x: staged(x)).get_concrete_function(SPEC)
    with native_operations(1):
        concrete(tf.constant(POINTS[0]))
    compiled = tf.function(lambda x: concrete(x), jit_compile=True)
    program = pickle.loads(pickle.dumps(autocf.trace_function(lambda x: concrete(x), {"x": SPEC})))
    assert "Autocf" not in program.as_code()
    for x in map(tf.constant, POINTS):
        assert_same([halve(x)] * 2, [compiled(x), program(x=x)])


def test_load_compiles_anyones_model(tmp_path):
    module = tf.Module()
    module.rate = tf.Variable(0.5)
    loop = lambda x: tf.while_loop(lambda x: x[0] > 1, lambda x: [x * module.rate], [x])[0]  # noqa: E731
    module.listed = [tf.function(loop, [SPEC])]
    tf.saved_model.save(module, tmp_path, signatures=tf.function(lambda x: {"y": loop(x)}, [SPEC]))
    loaded = autocf.load(tmp_path)
    with native_operations(2):
        for x in map(tf.constant, POINTS):
            assert_same(loop(x), loaded.listed[0](x))
            assert_same(with_slope(loop, x), with_slope(loaded.listed[0], x))
            assert_same(loop(x), loaded.signatures["serving_default"](x=x)["y"])
