"""`function`: `tf.function` with autocf's converter and optimiser."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any, overload

import tensorflow as tf

from autocf import frontend, optimize
from autocf.api.convert import convert, do_not_convert
from autocf.api.staged import Parameters, Result, Staged
from autocf.errors import AutocfError
from autocf.integrations.keras_arguments import unwrap_variables, wrap_variables
from autocf.jit.arguments import example_of, exportable_signature
from autocf.jit.cache import MOST_KEPT, Cache, Found
from autocf.jit.call_log import CallLog, NoCalls
from autocf.jit.garbage import young_collections_only
from autocf.jit.owned_graphs import as_specialization, compile_calls, guard_when_traced, is_outdated
from autocf.jit.specialization import Options
from autocf.objects.protocol import ObjectType, register
from autocf.passes import Passes, Query, split
from autocf.progress import progress
from autocf.run import Executable, xla_function
from autocf.runtime.statements import staging
from autocf.staging.control.raising import as_refusal
from autocf.staging.trace import enclosing_traces
from autocf.tf_private import tracing
from autocf.tf_private.execution import Concrete
from autocf.tf_private.functions import Polymorphic, make_decorator, runs_graphs_now, strategy_scope
from autocf.tracer.tracebacks import hide_frames


class Function(Polymorphic):
    """A call that runs at once goes through autocf's cache. Outer traces and SavedModel get TensorFlow's."""

    # Keeps AutoGraph, in an enclosing `tf.function`, from converting `__call__`.
    autograph_info__ = None
    converts = True
    passes: Passes = None
    jit_compile: bool | None = None

    def prepare(self, function: Callable[..., object]) -> Callable[..., object]:
        converts, (passes, optimizations), jit_compile = self.converts, self._queries(), self.jit_compile

        def traced(*args: object, **kwargs: object) -> object:
            args, kwargs = unwrap_variables((args, kwargs))
            graph = tf.compat.v1.get_default_graph()
            graph.autocf_compiles_whole = bool(jit_compile)
            graph.autocf_on_defined = functools.partial(compile_calls, passes=optimizations, jit_compile=jit_compile)
            if not converts:
                return function(*args, **kwargs)
            guard_when_traced(converted := cached(), args, kwargs)
            with progress(f"tracing {graph.name}"):
                return converted(*args, **kwargs)

        cached = functools.cache(lambda: convert(function, passes=passes))
        return traced

    def copy_options(self, original: Function) -> None:
        self.converts, self.passes, self.jit_compile = original.converts, original.passes, original.jit_compile

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        try:
            if runs_graphs_now():
                return self._cache().call(
                    (self._instance(), *args) if self._instance else args, kwargs, self._specialize
                )
            if self._is_inlined():
                args, kwargs = self.declared(args, kwargs) if self.input_signature else (args, kwargs)
                return staging().enter_callable(
                    self._body, (self._instance(), *args) if self._instance else args, kwargs
                )
            for trace in enclosing_traces():
                # Its guard will not see what this function reads.
                trace.graph.autocf_calls_others = True
            self.drop_traces(is_outdated)
            if self.input_signature is None:
                args, kwargs = wrap_variables((args, kwargs))
            return super().__call__(*args, **kwargs)
        except BaseException as error:
            hide_frames(error)
            raise

    def _is_inlined(self) -> bool:
        """In a direct call's trace, its reads and writes are the caller's. Under XLA, its checks must be refused."""
        if not self.converts or tf.executing_eagerly():
            return False
        return any([trace.is_direct for trace in enclosing_traces()]) or tracing.in_xla_context()

    @functools.cached_property
    def _body(self) -> Callable[..., object]:
        return convert(self.target, passes=self._queries()[0]) if self.converts else do_not_convert(self.target)

    @functools.cached_property
    def _caches(self) -> dict[object, Cache]:
        """By the distribution strategy under which the function is called."""
        return {}

    @functools.cached_property
    def _signatures(self) -> list[Any]:
        return []

    def _cache(self) -> Cache:
        if (cache := self._caches.get(scope := strategy_scope())) is None:
            options = Options(self._name, self._queries()[1], self.jit_compile, self.function_attributes, scope is None)
            cache = self._caches.setdefault(scope, Cache(self._body, options, self._reduce_retracing))
        return cache

    def _specialize(
        self, args: tuple[object, ...], kwargs: dict[str, object], log: CallLog, specs: object = None
    ) -> Found:
        """`args` begin with the instance, for a method."""
        cache, bound = self._cache(), args[: bool(self._instance)]
        given = args[len(bound) :]
        if self.input_signature is not None:
            specs = [[None] * len(bound) + list(self.input_signature)]
            given, kwargs = self.declared(given, kwargs)
            log.arguments = (args := bound + given), kwargs
            if found := cache.find(args, kwargs, log):
                return found
        for concrete in () if kwargs or not cache.options.is_local else self.cached_traces():
            if entry := as_specialization(concrete, args, cache.options, self.input_signature is not None):
                cache.add(entry)
                return entry, list(args), []
        found = cache.specialize(args, kwargs, log, specs)
        self._signatures[:] = [*self._signatures, *filter(None, [exportable_signature(given, kwargs)])][-MOST_KEPT:]
        return found

    def specialization(self, args: tuple[object, ...], kwargs: dict[str, object]) -> Found:
        """The trace that a direct call runs, with its inputs. A `tf.TypeSpec` stands for any value that fits it."""
        bound, log = (self._instance(),) if self._instance else (), CallLog()
        has_specs = any(isinstance(leaf, tf.TypeSpec) for leaf in tf.nest.flatten((args, kwargs)))
        given = tf.nest.map_structure(example_of, (args, kwargs)) if has_specs else (args, kwargs)
        found = None if has_specs else self._cache().find(bound + args, kwargs, log)
        return found or self._specialize(bound + given[0], given[1], log, (bound + args, kwargs))

    def facts(self, args: tuple[object, ...], kwargs: dict[str, object]) -> dict[str, list[str]] | None:
        """The guards, promoted inputs and writes of the trace that it has for these arguments, if it has one."""
        cache, bound = self._cache(), (self._instance(),) if self._instance else ()
        with contextlib.suppress(AutocfError):
            if found := cache.find(bound + args, kwargs, NoCalls()):
                return cache.facts(found[0])
        return None

    def executable(self, /, *args: object, **kwargs: object) -> Executable:
        """What a direct call with these arguments runs: its `program`, `decisions` and `report`."""
        entry, inputs, _ = self.specialization(args, kwargs)
        return entry.executable(inputs)

    @young_collections_only()
    def _get_concrete_function_garbage_collected(self, /, *args: object, **kwargs: object) -> Concrete:
        self.drop_traces(is_outdated)
        try:
            return super()._get_concrete_function_garbage_collected(*args, **kwargs)
        except tracing.UnliftableError as error:
            raise as_refusal(error) or error from error

    def _list_all_concrete_functions(self) -> list[Concrete]:
        """A SavedModel holds a trace for each kind of call that was made."""
        while self._signatures:
            args, kwargs = self._signatures.pop(0)
            self.get_concrete_function(*args, **kwargs)
        return list(super()._list_all_concrete_functions())

    def experimental_get_tracing_count(self) -> int:
        return len(self.cached_traces()) + sum(cache.trace_count for cache in self._caches.values())

    def xla_function(self, /, *args: object, **kwargs: object) -> tuple[Any, list[tf.Tensor]]:
        """The whole function for XLA, as `autocf.run.xla_function` gives it, and the tensors to call that with."""
        concrete, inputs = self.resolve(args, kwargs)
        compiled = xla_function(concrete, self._queries()[1], [tuple(tensor.shape) for tensor in inputs])
        return compiled, inputs + concrete.captured_inputs

    def experimental_get_compiler_ir(self, /, *args: object, **kwargs: object) -> object:
        if not self.jit_compile:
            raise ValueError("Compiler IR can only be returned for functions marked with 'jit_compile=True'")
        given = tf.nest.map_structure(example_of, (args, kwargs))
        compiled, inputs = self.xla_function(*given[0], **given[1])
        return compiled.experimental_get_compiler_ir(*inputs)

    def _queries(self) -> Sequence[Passes]:
        """For the front end and for the optimiser."""
        return [None, None] if self.passes is None else split(self.passes, frontend.DATABASE, optimize.DATABASE)

    def __getstate__(self) -> dict[str, object]:
        return {
            name: x for name, x in super().__getstate__().items() if name not in ("_caches", "_signatures", "_body")
        }


register(ObjectType(lambda staged: [staged._body]), Function)


@overload
def function(
    func: Callable[Parameters, Result], input_signature: Any = None, *args: Any, **options: Any
) -> Staged[Parameters, Result]: ...
@overload
def function(
    func: None = None, *args: Any, **options: Any
) -> Callable[[Callable[Parameters, Result]], Staged[Parameters, Result]]: ...
def function(
    func: Any = None,
    input_signature: Any = None,
    autograph: bool = True,
    jit_compile: bool | None = None,
    reduce_retracing: bool = False,
    experimental_implements: object = None,
    experimental_autograph_options: object = None,
    experimental_attributes: Any = None,
    experimental_relax_shapes: bool | None = None,
    experimental_compile: bool | None = None,
    experimental_follow_type_hints: bool | None = None,
    *,
    passes: Passes = None,
) -> Any:
    """`tf.function` with autocf's converter and optimiser. It takes the same arguments, and these differ.

    Args:
        autograph: False traces the function as it is written.
        jit_compile: None compiles where that is safe and pays, True gives all to XLA, and False compiles nothing.
        passes: a query on the passes of the front end and the optimiser, such as "-optimize".
    """
    if passes is not None:
        passes, databases = Query.of(passes), (frontend.DATABASE, optimize.DATABASE)
        for database, query in zip(databases, split(passes, *databases), strict=True):
            database.select(query)

    def decorate(target: Any) -> Any:
        staged = Function(
            target,
            getattr(target, "__name__", "function"),
            input_signature=input_signature,
            autograph=False,
            reduce_retracing=reduce_retracing or bool(experimental_relax_shapes),
            experimental_implements=experimental_implements,
            experimental_attributes=experimental_attributes,
        )
        staged.converts, staged.passes = autograph, passes
        staged.jit_compile = experimental_compile if jit_compile is None else jit_compile
        return make_decorator(target, staged, "tf.function")

    return decorate if func is None else decorate(func)
