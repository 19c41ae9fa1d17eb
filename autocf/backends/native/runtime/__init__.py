"""The functions that all compiled programs share. They too are generated, so installing autocf needs no compiler."""

from __future__ import annotations

import functools

from autocf.backends.native import machine
from autocf.backends.native.assembler import Module
from autocf.backends.native.runtime import bridge, entry, memory, products
from autocf.tf_private import c_api


@functools.cache
def _core() -> machine.Library:
    module = Module()
    memory.define(module)
    bridge.define(module)
    entry.define(module)
    return machine.load(module, c_api.address_of, forever=True)


@functools.cache
def _product(name: str) -> machine.Library:
    products.define(module := Module(), name)
    return machine.load(module, c_api.address_of, forever=True)


def address_of(name: str) -> int | None:
    """Compiles the part of the runtime that has this function, when the first program needs it."""
    if not name.startswith("autocf_"):
        return None
    library = _product(name) if name.startswith(("autocf_product", "autocf_dots")) else _core()
    return int(library[name])
