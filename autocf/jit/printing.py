"""Has Python print what a graph prints, so that it has eager's text and goes to `sys.stdout`, wherever that leads.

The graph appends the tensors of each line to a file, which is read while the run lasts and when it ends.
"""

from __future__ import annotations

import base64
import contextlib
import functools
import itertools
import os
import sys
import tempfile
import threading
import weakref
from collections.abc import Iterator

import tensorflow as tf

from autocf.errors.staging import NEEDS_VALUE
from autocf.jit.templates import Fill, Filling, Template
from autocf.staging.trace import refusal

_SECONDS_BETWEEN_READS = 0.1


class Printer:
    def __init__(self) -> None:
        self.lines: list[tuple[str, Fill, list[tf.DType]]] = []
        self._lock, self._position, self._runs = threading.Lock(), 0, 0

    @functools.cached_property
    def _path(self) -> str:
        descriptor, path = tempfile.mkstemp(prefix="autocf-print-")
        os.close(descriptor)
        weakref.finalize(self, os.remove, path)
        return path

    def __call__(self, text: str, stream: str) -> None:
        """Traces the printing of marked text."""
        template = Template()
        self.lines.append((stream, template.of(text), [tensor.dtype for tensor in template.tensors]))
        if template.arenas:
            raise refusal(NEEDS_VALUE, "this prints an object that lives in the graph", remedy="print its parts.")
        encoded = [tf.io.encode_base64(tf.io.serialize_tensor(tensor), pad=True) for tensor in template.tensors]
        line = tf.strings.join([str(len(self.lines) - 1), *encoded], " ")
        tf.raw_ops.PrintV2(input=line, output_stream=f"file://{self._path}", end="\n")

    @contextlib.contextmanager
    def forwarding(self) -> Iterator[None]:
        has_ended = threading.Event()

        def poll() -> None:
            while not has_ended.wait(_SECONDS_BETWEEN_READS):
                self._forward()

        with self._lock:
            self._runs += 1
        threading.Thread(target=poll, daemon=True).start()
        try:
            yield
        finally:
            has_ended.set()
            self._forward(ended=1)

    def _forward(self, ended: int = 0) -> None:
        with self._lock, open(self._path, "r+b") as file:
            self._runs -= ended
            file.seek(self._position)
            for line in itertools.takewhile(lambda each: each.endswith(b"\n"), file):
                self._position += len(line)
                self._print(*line.split())
            if not self._runs:
                self._position = file.truncate(0)

    def _print(self, number: bytes, *encoded: bytes) -> None:
        stream, fill, dtypes = self.lines[int(number)]
        tensors = list(map(tf.io.parse_tensor, map(base64.urlsafe_b64decode, encoded), dtypes))
        print(fill(Filling(tensors, (), {}, {})), end="", file=getattr(sys, stream), flush=True)
