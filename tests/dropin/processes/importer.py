"""Run by test_exports_after_running.py with no autocf. Loads each export in a folder, and then serves as a worker."""

import json
import sys

sys.modules["autocf"] = None

import numpy as np  # noqa: E402
import tensorflow as tf  # noqa: E402

folder, points = sys.argv[1], [np.array(x, np.float32) for x in json.loads(sys.argv[2])]


def answers(function, differentiates=True):
    def answer(x):
        try:
            with tf.GradientTape() as tape:
                tape.watch(x)
                y = function(x)
        except tf.errors.InvalidArgumentError as error:
            return "ValueError: negative" in str(error)
        return [np.asarray(each).tolist() for each in ([y, tape.gradient(y, x)] if differentiates else [y])]

    return [answer(tf.constant(x)) for x in points]


def read(name):
    with open(f"{folder}/{name}", "rb") as file:
        return file.read()


graph = tf.compat.v1.GraphDef.FromString(read("graph"))
imported = tf.compat.v1.wrap_function(lambda: tf.import_graph_def(graph, name=""), []).prune("x:0", "Identity:0")
saved, exported = (tf.saved_model.load(f"{folder}/{name}") for name in ("saved", "keras"))
lite = tf.lite.Interpreter(model_content=read("lite")).get_signature_runner()
found = {
    "saved": answers(saved.outer),
    "saved step": answers(saved.step, differentiates=False),
    "keras": answers(lambda x: exported.serve(x[None])[0]),
    "graph": answers(imported, differentiates=False),
    "lite": [[*lite(x=x).values()][0].tolist() for x in points[:-1]],
}
dispatcher = tf.data.experimental.service.DispatchServer()
address = dispatcher.target.split("://")[1]
worker = tf.data.experimental.service.WorkerServer(tf.data.experimental.service.WorkerConfig(address))
server = tf.distribute.Server({"worker": [sys.argv[3]]}, "worker", 0)
print(json.dumps([found, dispatcher.target]), flush=True)
sys.stdin.read()
