"""Finds the moment for a survey: the program is done, and its libraries have not yet been torn down."""

from __future__ import annotations

import atexit
import functools
import sys
import traceback
from collections.abc import Callable
from typing import TypeVar

from autocf.loader import is_library_module

Handler = TypeVar("Handler", bound=Callable[..., object])


def after_program(action: Callable[[], None]) -> None:
    """Calls `action` at exit, after the program's own threads and exit handlers, and before those of libraries."""
    register, unregister = atexit.register, atexit.unregister
    own: list[tuple[object, Callable[[], object]]] = []

    def finish() -> None:
        while own:
            try:
                own.pop()[1]()
            except BaseException:  # Python, too, only prints what an exit handler raises.
                traceback.print_exc()
        action()

    def register_in_turn(handler: Handler, /, *args: object, **kwargs: object) -> Handler:
        if is_library_module(sys._getframe(1).f_globals.get("__name__")):
            register(handler, *args, **kwargs)
            # The last to be registered runs first.
            unregister(finish)
            register(finish)
        else:
            own.append((handler, functools.partial(handler, *args, **kwargs)))
        return handler

    def unregister_either(handler: Callable[..., object], /) -> None:
        unregister(handler)
        own[:] = [each for each in own if each[0] != handler]

    vars(atexit).update(register=register_in_turn, unregister=unregister_either)
    register(finish)
