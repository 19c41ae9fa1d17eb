"""What a foreign call may do besides giving a result. An unlisted callee of the standard library may do anything."""

from __future__ import annotations

import enum
import functools
import sys
import types
from collections.abc import Mapping, Sequence
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from autocf import loader
from autocf.loader import is_library_module
from autocf.objects.classes import RANDOM_SOURCES, is_own, package_of
from autocf.staging.trace import TraceLocal


class Effect(enum.Enum):
    # It changes nothing, or only what the heap tracks.
    PURE = enum.auto()
    # It happens while tracing, as `logging` does.
    TRACE_TIME = enum.auto()
    # It makes, or uses, an object that holds all its own state, such as a `StringIO` or a seeded generator.
    LOCAL = enum.auto()
    # It changes nothing, but may answer otherwise each time.
    READ = enum.auto()
    UNKNOWN = enum.auto()


def _table(**names: str) -> dict[str, Effect]:
    return {name: Effect[effect] for effect, text in names.items() for name in text.split()}


# By module, and then by class or function. The longest match counts, and C modules go without their underscore.
_EFFECTS = _table(
    PURE="""abc array ast base64 binascii bisect builtins calendar cmath codecs collections colorsys contextlib copy
    copyreg dataclasses datetime decimal difflib enum fnmatch fractions functools graphlib heapq importlib inspect
    itertools json keyword math numbers operator pickle platform posixpath ntpath pprint re reprlib shlex statistics
    string struct textwrap traceback types typing unicodedata urllib.parse weakref weakrefset zlib
    os.fspath posix.fspath pathlib.PurePath pathlib.__init__ uuid.UUID uuid.uuid5 argparse.Namespace
    sys._getframe sys.getrecursionlimit sys.getsizeof sys.intern
    posix.cpu_count unittest.case numpy.random.SeedSequence""",
    TRACE_TIME="""absl.logging warnings logging.getLogger pprint.pprint pytest
    logging.debug logging.info logging.warning logging.warn logging.error logging.exception logging.critical
    logging.log logging.getChild""",
    LOCAL="""io.StringIO io.BytesIO hashlib blake2 sha3 queue thread.allocate_lock threading.RLock threading.Event
    thread._local xml contextvars google.protobuf""",
    READ="""time datetime.now datetime.utcnow datetime.today os.getenv os.get os.__getitem__ os.__contains__
    genericpath posix.getcwd posix.getpid posix.listdir posix.stat pathlib.exists pathlib.is_file pathlib.is_dir
    logging.isEnabledFor logging.getEffectiveLevel threading.current_thread thread.get_ident builtins.__subclasses__
    functools.cache_info""",
    UNKNOWN="""builtins.input builtins.breakpoint builtins.exec time.sleep decimal.getcontext decimal.setcontext
    decimal.Context importlib.reload contextlib.chdir matplotlib IPython ipykernel
    numpy.random numpy.save numpy.savez numpy.savetxt numpy.savez_compressed numpy.tofile numpy.load numpy.loadtxt
    numpy.genfromtxt numpy.fromfile numpy.seterr numpy.set_printoptions scipy.io scipy.rvs pandas.io pandas.to_csv
    tensorflow.python.lib.io tensorflow.set_seed tensorflow.set_global_generator keras.set_random_seed
    keras.set_floatx keras.set_dtype_policy keras.clear_session""",
)
# The objects that a LOCAL call has made in this trace.
local_objects: TraceLocal[dict[int, object]] = TraceLocal(dict, is_inherited=True)


def receiver_of(function: object) -> Any:
    """None for a function of a module."""
    owner = getattr(function, "__self__", None)
    return None if isinstance(owner, ModuleType) else owner


def effect_of(function: object, args: Sequence[object] = (), kwargs: Mapping[str, object] | None = None) -> Effect:
    is_unbound = type(function) in (types.MethodDescriptorType, types.WrapperDescriptorType) and args
    receiver = args[0] if is_unbound else receiver_of(function)
    if id(receiver) in local_objects():
        return Effect.LOCAL
    if function is np.random.default_rng or (isinstance(function, type) and issubclass(function, RANDOM_SOURCES)):
        is_seeded = any(each is not None for each in (*args, *(kwargs or {}).values()))
        return Effect.LOCAL if is_seeded else Effect.UNKNOWN
    effect = _listed(*_names(function, receiver))
    # An object that this call did not make has state that others can see.
    is_shared = receiver is not None and not isinstance(receiver, type)
    return Effect.UNKNOWN if is_shared and effect is Effect.LOCAL else effect


def _names(function: object, receiver: object) -> tuple[str, str, str]:
    """The module, the class and the name by which a callee is listed."""
    name, inner = getattr(function, "__name__", "__call__"), getattr(function, "__func__", function)
    is_mixin = package_of(inner) == "collections" and receiver is not None and not is_own(type(receiver))
    if type(inner) is FunctionType and not is_mixin:
        return inner.__globals__.get("__name__", ""), inner.__qualname__.rpartition(".")[0], name
    if isinstance(function, type):
        receiver, name = function, "__init__"
    elif receiver is None and isinstance(module := getattr(function, "__module__", None), str):
        return module, "", name
    # A method that is built in, or comes from an abstract base class, goes by the class of its object.
    kind = receiver if isinstance(receiver, type) else type(function if receiver is None else receiver)
    base = next(base for base in kind.__mro__ if not is_own(base))
    return base.__module__, base.__name__, name


@functools.lru_cache(maxsize=4096)
def _entry(module: str, owner: str, name: str) -> Effect | None:
    parts = module.lstrip("_").split(".")
    prefixes = [".".join(parts[:count]) for count in range(len(parts), 0, -1)]
    keys = [f"{prefix}.{tail}" for tail in (name, owner) for prefix in prefixes] + prefixes
    return next((_EFFECTS[key] for key in keys if key in _EFFECTS), None)


def _listed(module: str, owner: str, name: str) -> Effect:
    if loader.is_vouched_for(module) or not is_library_module(module):
        return Effect.PURE
    # Outside the standard library, what is not converted is a numerical library.
    is_standard = module.partition(".")[0] in sys.stdlib_module_names
    return _entry(module, owner, name) or (Effect.UNKNOWN if is_standard else Effect.PURE)


def is_external(kind: type) -> bool:
    """Whether the items of such a container live outside the heap, as those of `os.environ` do."""
    return not is_own(kind) and _listed(kind.__module__, kind.__name__, "__setitem__") is not Effect.PURE
