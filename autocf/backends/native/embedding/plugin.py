"""The Grappler plugin that replaces calls of marked functions, and the slots that keep their code alive."""

from __future__ import annotations

import _thread
import atexit
import ctypes
import functools
import threading
import time
import uuid
import weakref
from collections.abc import Callable
from dataclasses import dataclass

import tensorflow as tf

from autocf.backends.native.embedding import callbacks
from autocf.backends.native.runner import Failure, NativeRunner
from autocf.tf_private import plugins

OPERATION = "AutocfNative"
_CALLS = "PartitionedCall", "StatefulPartitionedCall"
_lock = threading.RLock()


class Candidate:
    """A function that may run natively. `compile` is asked when a graph that calls it is about to run."""

    def __init__(self, compile: Callable[[], NativeRunner | None]) -> None:
        self.compile, self.key = compile, uuid.uuid4().hex.encode()
        _candidates[self.key] = self

    @property
    def attributes(self) -> dict[str, tf.compat.v1.AttrValue]:
        """For its definition. The call must reach the plugin as it was made."""
        whole = dict.fromkeys(("_noinline", "_nospecialize"), tf.compat.v1.AttrValue(b=True))
        return {**whole, callbacks.MARK: tf.compat.v1.AttrValue(s=self.key)}


_candidates: weakref.WeakValueDictionary[bytes, Candidate] = weakref.WeakValueDictionary()


@dataclass
class _Tenant:
    """`operations` counts those that were given this slot. TensorFlow makes a kernel for each."""

    key: bytes
    runner: NativeRunner
    operations: int = 0


class _Plugin:
    def __init__(self) -> None:
        self._shared, self._tenants = callbacks.Shared(), dict[int, _Tenant]()
        buffer = ctypes.POINTER(plugins.Buffer)
        self._callbacks = (
            ctypes.CFUNCTYPE(None, buffer, buffer, ctypes.c_void_p)(self._rewrite),
            ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)(self._describe),
        )
        self._shared.rewrite, self._shared.describe = (ctypes.cast(x, ctypes.c_void_p) for x in self._callbacks)
        # TensorFlow's threads may still run kernels after Python has cleared this module.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))
        atexit.register(self._close)
        library = callbacks.load(self._shared)
        plugins.register_operation(OPERATION, *(library[f"autocf_{x}"] for x in ("create", "compute", "delete")))
        plugins.register_optimizer(library["autocf_optimize"])

    def _close(self) -> None:
        self._shared.is_closed = 1
        while self._shared.in_python:
            time.sleep(0.001)

    def _rewrite(self, given: plugins.BufferPointer, result: plugins.BufferPointer, status: int) -> None:
        graph = tf.compat.v1.GraphDef.FromString(plugins.content_of(given))
        try:
            if self._replace_calls(graph):
                plugins.fill(result, graph.SerializeToString())
                plugins.set_status(status, 0, "")
        except KeyboardInterrupt:
            # No exception can pass through TensorFlow. Python raises it again when the graph has run.
            threading.Timer(0.01, _thread.interrupt_main).start()

    def _replace_calls(self, graph: tf.compat.v1.GraphDef) -> bool:
        """A graph with a node that is not yet placed here may be on its way to a converter, XLA or another worker."""
        if not all(node.device.startswith(plugins.local_task()) for node in graph.node):
            return False
        marked = (function for function in graph.library.function if callbacks.MARK in function.attr)
        keys = {function.signature.name: function.attr[callbacks.MARK].s for function in marked}
        for node in graph.node:
            is_call = node.op in _CALLS and "/device:CPU:" in node.device and "_XlaMustCompile" not in node.attr
            candidate = _candidates.get(keys.get(node.attr["f"].func.name, b"")) if is_call else None
            if (
                candidate
                and (runner := candidate.compile())
                and (slot := self._slot(candidate.key, runner)) is not None
            ):
                for name in set(node.attr) - {"Tin", "Tout"}:
                    del node.attr[name]
                node.op, node.attr["slot"].i = OPERATION, slot
        return any(node.op == OPERATION for node in graph.node)

    def _slot(self, key: bytes, runner: NativeRunner) -> int | None:
        with _lock:
            self.sweep()
            taken = (number for number, tenant in self._tenants.items() if tenant.runner is runner)
            free = (number for number in range(callbacks.SLOTS) if number not in self._tenants)
            if (number := next(taken, None)) is None and (number := next(free, None)) is None:
                return None
            self._tenants.setdefault(number, _Tenant(key, runner)).operations += 1
            self._shared.slots[number].plan = ctypes.addressof(runner.plan)
            return number

    def sweep(self) -> None:
        """Frees the code of functions that Python has dropped, once TensorFlow has dropped their kernels."""
        for number, tenant in list(self._tenants.items()):
            slot = self._shared.slots[number]
            if tenant.key not in _candidates and slot.deleted == slot.created >= tenant.operations:
                self._shared.slots[number] = callbacks.Slot()
                del self._tenants[number]

    def _describe(self, slot: int, failure: Failure, status: int) -> None:
        number = (slot - ctypes.addressof(self._shared.slots)) // ctypes.sizeof(callbacks.Slot)
        plugins.set_status(status, *self._tenants[number].runner.describe(failure))


def unavailable() -> str | None:
    if missing := plugins.missing_functions():
        return f"this build of TensorFlow does not export {missing[0]}"
    if not plugins.runs_kernels_in_order():
        return "eager execution is asynchronous"
    return "another package may own Grappler's one plugin for the CPU" if plugins.has_others() else None


def install() -> None:
    """From now on TensorFlow shows each graph to the plugin."""
    with _lock:
        _installed()


_installed = functools.cache(_Plugin)
