"""Strategies, which need processes of their own."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.dropin.comparing import assert_same, python

PROCESSES = Path(__file__).with_name("processes")
# As on a machine with two cores, where a graph that frees a distributed iterator early hangs.
THREADS = {"TF_NUM_INTEROP_THREADS": "2"}


def test_two_logical_devices():
    assert " passed" in python("-m", "pytest", "-q", "-p", "no:cacheprovider", PROCESSES / "mirrored.py", **THREADS)


def test_two_workers_train_as_one_process_does():
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        workers = [f"127.0.0.1:{each.getsockname()[1]}" for each in (first, second)]
    configs = [{"cluster": {"worker": workers}, "task": {"type": "worker", "index": index}} for index in (0, 1)]

    def train(settings):
        return json.loads(python(PROCESSES / "worker.py", **THREADS, **settings).splitlines()[-1])

    with ThreadPoolExecutor(3) as pool:
        alone, *together = pool.map(train, [{}, *({"TF_CONFIG": json.dumps(config)} for config in configs)])
    assert alone[0] > 4
    assert_same([alone, alone], together, 1e-4)
