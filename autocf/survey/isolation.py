"""Keeps a function that is called again, after its program has ended, from repeating its effects on the world."""

from __future__ import annotations

import builtins
import contextlib
import gc
import io
import logging
import os
import socket
import sys
import traceback
from collections.abc import Iterator
from typing import IO, Any
from unittest import mock

_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
# Python's audit events for what changes files, starts processes or reaches other machines.
_EFFECTS = {
    *(f"os.{name}" for name in "chmod chown link mkdir remove rename rmdir symlink truncate utime".split()),
    *(f"os.{name}" for name in "exec fork forkpty kill killpg posix_spawn spawn system".split()),
    *(f"socket.{name}" for name in "bind connect getaddrinfo sendmsg sendto".split()),
    *"subprocess.Popen sqlite3.connect shutil.rmtree".split(),
}
_PLAIN_STREAMS = io.BufferedReader, io.BufferedWriter, io.BufferedRandom, io.BytesIO
_open = io.open


class Stopped(BaseException):
    """Ends a call that must not go on. It is no `Exception`, so that the user's handlers let it pass."""


@contextlib.contextmanager
def isolated() -> Iterator[None]:
    """What is written to a file, a socket or the terminal is dropped. Any other effect raises `Stopped`."""
    is_active = True

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if not is_active:  # An audit hook cannot be removed.
            return
        writes = event == "open" and arguments[2] & _WRITE_FLAGS and arguments[0] != os.devnull
        if (writes or event in _EFFECTS) and not _is_autograph_loading():
            raise Stopped(f"calling it again would repeat an effect ({event})")

    with contextlib.ExitStack() as stack:
        stack.enter_context(_streams_disconnected())
        for module in (builtins, io):
            stack.enter_context(mock.patch.object(module, "open", _open_for_nothing))
        stack.enter_context(mock.patch.object(sys, "dont_write_bytecode", True))
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable()
        sys.addaudithook(audit)
        try:
            yield
        finally:
            is_active = False


def _open_for_nothing(file: str | int, mode: str = "r", *args: Any, **kwargs: Any) -> IO[Any]:
    """`open`, but a file that is opened for writing is the null device."""
    if set(mode) & set("wax+") and not isinstance(file, int) and not _is_autograph_loading():
        file, mode = os.devnull, mode.replace("x", "w")
    return _open(file, mode, *args, **kwargs)


def _is_autograph_loading() -> bool:
    """AutoGraph writes each function that it converts to a temporary file."""
    modules = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(sys._getframe()))
    return "tensorflow.python.autograph.pyct.loader" in modules


@contextlib.contextmanager
def _streams_disconnected() -> Iterator[None]:
    """Points the standard streams, and each file and socket that Python holds, at the null device."""
    streams = [each for each in gc.get_objects() if issubclass(type(each), (io.IOBase, socket.socket))]
    _flush(streams)
    descriptors = {0, 1, 2}
    for stream in streams:
        with contextlib.suppress(Exception):  # A closed stream raises what its class likes.
            # A compressor would remember what it was given. The exit would close it next in any case.
            if isinstance(stream, io.BufferedIOBase) and not isinstance(stream, _PLAIN_STREAMS) and stream.writable():
                stream.close()
            descriptors.add(stream.fileno())
    _flush(streams)
    saved = {}
    with _open(os.devnull, "r+b") as nowhere:
        for descriptor in descriptors - {nowhere.fileno()}:
            with contextlib.suppress(OSError):  # It is closed already.
                saved[descriptor] = os.dup(descriptor)
        for descriptor in saved:
            os.dup2(nowhere.fileno(), descriptor)
    try:
        yield
    finally:
        _flush(streams)
        for descriptor, original in saved.items():
            os.dup2(original, descriptor)
            os.close(original)


def _flush(streams: list[io.IOBase | socket.socket]) -> None:
    for stream in streams:
        if isinstance(stream, io.IOBase):
            with contextlib.suppress(Exception):  # A closed stream raises what its class likes.
                stream.flush()
