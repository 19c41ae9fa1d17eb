"""Compiles a module with LLVM for this processor, and links it into the process."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import itertools
import threading
from collections.abc import Callable, Iterator
from typing import TypeAlias

import llvmlite
import llvmlite.binding as llvm

from autocf.backends.native import cache
from autocf.backends.native.assembler import Module

# Maps the name of each function to its address. The code is unloaded when this is dropped.
Library: TypeAlias = llvm.ResourceTracker

# With more than this, packing scalars into vectors takes LLVM several times as long as all its other passes.
_MOST_VARIABLES = 1000
_lock = threading.RLock()
_numbers = itertools.count()


@functools.cache
def _processor() -> tuple[str, str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


@functools.cache
def _target() -> llvm.TargetMachine:
    triple, cpu, features = _processor()
    return llvm.Target.from_triple(triple).create_target_machine(cpu, features, opt=2, reloc="pic", codemodel="small")


@functools.cache
def _linker() -> llvm.LLJIT:
    _processor()
    return _immortal(llvm.create_lljit_compiler(use_jit_link=True))


def _immortal(holder: llvm.ffi.ObjectRef) -> llvm.ffi.ObjectRef:
    """TensorFlow calls the runtime to free a result, which may be after Python has cleared this module."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(holder))
    return holder


@contextlib.contextmanager
def optimized(text: str) -> Iterator[llvm.ModuleRef]:
    """No instruction carries a fast-math flag but the sums of reductions, so LLVM keeps each rounding."""
    # Left to the garbage collector, the context may be freed before its module, which crashes.
    with _lock, llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.triple, module.data_layout = _target().triple, str(_target().target_data)
        module.verify()
        options = llvm.create_pipeline_tuning_options(speed_level=2)
        options.loop_vectorization, options.slp_vectorization = True, text.count("alloca") <= _MOST_VARIABLES
        with llvm.create_pass_builder(_target(), options) as builder, builder.getModulePassManager() as passes:
            passes.run(module, builder)
        yield module


def _object_code(text: str) -> bytes:
    with optimized(text) as module:
        return bytes(_target().emit_object(module))


def load(module: Module, address_of: Callable[[str], int | None], forever: bool = False) -> Library:
    """Links the module to the functions that `address_of` knows, and for the rest to the process's own."""
    text = str(module)
    with _lock:
        key = "\n".join([llvmlite.__version__, str(llvm.llvm_version_info), *_processor(), text])
        builder = llvm.JITLibraryBuilder().add_current_process()
        builder.add_object_img(cache.fetch(key, lambda: _object_code(text)))
        for name in module.declarations.keys() - module.functions.keys():
            if address := address_of(name):
                builder.import_symbol(name, address)
        for name in module.functions:
            builder.export_symbol(name)
        library = builder.link(_linker(), f"autocf_{next(_numbers)}")
        return _immortal(library) if forever else library
