"""What the code of every operation needs: checks, memory, changes of layout, and calls of TensorFlow's kernels.

Values are borrowed, but for the temporaries: references that are released when the present scope ends, unless `keep`
has taken them over.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import tensorflow as tf

from autocf.backends.native.assembler import I32, I64, POINTER, U64, VOID, Code, Condition, Index, Scalar, Type
from autocf.backends.native.indices import Dims, all_of, equal, is_known, is_small, positions, size_of
from autocf.backends.native.runtime import bridge, memory
from autocf.backends.native.values import (
    TYPES,
    Array,
    Boxed,
    Formula,
    Held,
    List,
    Registers,
    Stored,
    Tensor,
    layout_of,
    owner_of,
)
from autocf.errors import Location
from autocf.program import Operation, Value, types

# Roughly the nanoseconds of work between two looks at the clock for signals.
_FUEL = 1 << 20
_WRONG_SHAPE = "a tensor's size {} is not the {} that its type or list declares"


@dataclass(frozen=True)
class Site:
    """A place that can fail. The message takes two details, and gives way to TensorFlow's own if there is one."""

    location: Location | None
    message: str


class Emitter:
    """Adds to the body of one compiled program.

    Attributes:
        operation: the one that is being compiled, to which a failure is laid.
        sites, kernels, constants: the tables to which the code refers by position.
    """

    def __init__(self, code: Code) -> None:
        self.code, self.call = code, code.parameters[0]
        self.operation: Operation | None = None
        self.sites = [Site(None, "the arguments are not the eager tensors that the function was traced for")]
        self.kernels: list[Operation] = []
        self.constants: dict[Value, int] = {}
        self._temporaries: list[Scalar] = []
        self._fuel = code.variable(_FUEL)

    def check(self, holds: Condition, message: str = "", detail: Index = 0, other: Index = 0) -> None:
        """Ends the call with an InvalidArgumentError unless it holds."""
        if holds is True:
            return
        for is_fine in self.code.both(holds, usually=True):
            if not is_fine:
                self.code.call("autocf_fail", VOID, self.call, len(self.sites), detail, other, marks="{} cold")
                self.sites.append(Site(self.operation.location if self.operation else None, message))
                self.code.give()

    def charge(self, work: Index) -> None:
        self._fuel.set(self._fuel.get() - work)

    def poll(self) -> None:
        """Lets Ctrl-C in, once enough work has been charged."""
        with self.code.when(self._fuel.get() < 0, usually=False):
            self._fuel.set(_FUEL)
            with self.code.when(self.code.call("autocf_poll", I32, self.call, marks="{} cold").is_zero()):
                self.code.give()

    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        outer, self._temporaries = self._temporaries, []
        yield
        for block in self._temporaries:
            memory.release(self.call, block)
        self._temporaries = outer

    def temporary(self, block: Scalar) -> Scalar:
        """Hands a reference to the scope."""
        self._temporaries.append(block)
        return block

    def keep(self, held: Held) -> Held:
        """Gives the caller a reference of its own."""
        if (owner := owner_of(held)) is not None:
            if owner in self._temporaries:
                self._temporaries.remove(owner)
            else:
                memory.retain(owner)
        return held

    def _allocated(self, block: Scalar) -> Scalar:
        self.check(block.is_set())
        return self.temporary(block)

    def block(self, size: Index) -> Scalar:
        return self._allocated(memory.allocate(self.call, size))

    def byte_size(self, dtype: tf.DType, dims: Sequence[Index]) -> Index:
        """Checks that the sizes do not overflow when multiplied, which aborts TensorFlow even for an empty tensor."""
        known = size_of(size for size in dims if isinstance(size, int) and size) * dtype.size
        assert isinstance(known, int)
        total: Index = min(known, 1 << 62)
        for size in dims:
            if isinstance(size, Scalar):
                product = self.code.call("llvm.umul.with.overflow.i64", Type("{i64, i1}", "u", 0), size, total)
                overflows = self.code.emit(TYPES[tf.bool], f"extractvalue {product}, 1")
                self.check(~overflows, "Encountered overflow when multiplying the sizes of a tensor")
                total = self.code.emit(I64, f"extractvalue {product}, 0")
        return 0 if any(is_known(size, 0) for size in dims) else total

    def array(self, dtype: tf.DType, dims: Dims, on_heap: bool = False) -> Array:
        """With elements that are not yet set."""
        if is_small(dims) and not on_heap:
            count = size_of(dims)
            assert isinstance(count, int)
            return Array(dtype, dims, None, self.code.array(TYPES[dtype], count))
        block = self.block(self.byte_size(dtype, dims))
        self.charge(size_of(dims))
        return Array(dtype, dims, block, memory.payload(block))

    def versions(self, tensor: Tensor) -> Iterator[bool]:
        """Yields for each copy of a loop over the tensor: one for its usual case, which LLVM can then simplify."""
        return self.code.both(all_of(tensor.usual if isinstance(tensor, Formula) else ()))

    def fill(self, target: Array, source: Tensor) -> Array:
        if isinstance(source, Array):
            self.code.copy(target.data, source.data, size_of(source.dims) * source.dtype.size)
            return target
        for _ in self.versions(source):
            for position in positions(self.code, source.dims):
                target.put(position, source.at(position))
        return target

    def stored(self, tensor: Tensor) -> Stored:
        if not isinstance(tensor, Formula):
            return tensor
        return self._registers(tensor) if is_small(tensor.dims) else self.on_heap(tensor)

    def _registers(self, tensor: Tensor) -> Registers:
        items = [tensor.at(position) for position in positions(self.code, tensor.dims)]
        return Registers(self.code, tensor.dtype, tensor.dims, items)

    def on_heap(self, tensor: Tensor) -> Array:
        if isinstance(tensor, Array) and tensor.owner is not None:
            return tensor
        return self.fill(self.array(tensor.dtype, tensor.dims, on_heap=True), tensor)

    def writable(self, owner: Scalar, data: Scalar, used: Index, needed: Index) -> tuple[Scalar, Scalar]:
        """Trades a temporary for a block and an address at which `needed` bytes may be written.

        They are the same if nothing else refers to the block and it has the capacity. Otherwise `used` are copied.
        """
        code = self.code
        self._temporaries.remove(owner)
        start, capacity = (data.to(U64) - memory.payload(owner).to(U64)), owner[memory.CAPACITY].to(U64)
        fits = (start < capacity) & (capacity - start >= needed)
        block, address = code.variable(owner), code.variable(data)
        with code.when(~(owner[memory.REFERENCES].compare("eq", 1) & fits), usually=False):
            block.set(copy := self.copied(owner, data, used, needed))
            address.set(memory.payload(copy))
        return self.temporary(block.get()), address.get()

    def copied(self, owner: Scalar, data: Scalar, used: Index, needed: Index) -> Scalar:
        """Trades a reference to a block for one to a copy."""
        copy = self.code.call("autocf_copy", POINTER, self.call, owner, data, used, needed, marks="{} cold")
        self.check(copy.is_set())
        self.charge(used)
        return copy

    def conformed(self, held: Held, kind: types.Type) -> Held:
        """In the layout of the type."""
        layout = layout_of(kind)
        if layout is Boxed:
            return Boxed(self.boxed(held))
        if isinstance(held, Boxed):
            held = self._unboxed(held.owner, kind)
        if isinstance(held, List):
            return held
        assert isinstance(kind, types.TensorType) and kind.shape is not None
        held = self.with_declared_dims(held, kind)
        if layout is Array:
            return self.on_heap(held)
        return held if isinstance(held, Registers) else self._registers(held)

    def with_declared_dims(self, tensor: Tensor, kind: types.TensorType) -> Tensor:
        """Checks the sizes that the type declares, since `set_shape` may have claimed anything."""
        shape, dims = kind.shape or (), list[Index]()
        if len(tensor.dims) != len(shape):
            self.check(False, "a tensor has rank {} where its type or list declares {}", len(tensor.dims), len(shape))
            return self.zeros(kind)
        for size, declared in zip(tensor.dims, shape, strict=True):
            if declared is not None:
                self.check(equal(size, declared), _WRONG_SHAPE, size, declared)
            dims.append(size if declared is None else declared)
        if isinstance(tensor, Registers):
            return tensor if tensor.dims == tuple(dims) else Formula(tensor.dtype, tuple(dims), tensor.at)
        return replace(tensor, dims=tuple(dims))

    def zeros(self, kind: types.TensorType, dims: Dims | None = None) -> Formula:
        dims = tuple(size or 0 for size in kind.shape or ()) if dims is None else dims
        return Formula(kind.dtype, dims, lambda _: self.code.constant(0, TYPES[kind.dtype]))

    def boxed(self, held: Held) -> Scalar:
        if isinstance(held, Boxed):
            return held.owner
        code, dims = self.code, self.code.array(I64, 0 if isinstance(held, List) else len(held.dims))
        if isinstance(held, List):
            layout = held.owner, held.limit.to(POINTER), tf.variant.as_datatype_enum, 0, dims
            box = self._allocated(code.call("autocf_box", POINTER, self.call, *layout))
            box[bridge.RANK] = held.length
            return box
        array = self.on_heap(held)
        assert array.owner is not None
        for axis, size in enumerate(array.dims):
            dims.store(code.scalar(size), axis)
        layout = array.owner, array.data, array.dtype.as_datatype_enum, len(array.dims), dims
        return self._allocated(code.call("autocf_box", POINTER, self.call, *layout))

    def _unboxed(self, box: Scalar, kind: types.Type) -> Array | List:
        owner = memory.payload(box).load(POINTER)
        if not isinstance(kind, types.TensorType):
            is_list = box[bridge.DTYPE].compare("eq", tf.variant.as_datatype_enum) & owner.is_set()
            self.check(is_list, "a value is not the list that its type declares")
            return List(owner, box[bridge.RANK], box[bridge.DATA].to(I64))
        rank, dtype = len(kind.shape or ()), kind.dtype.as_datatype_enum
        is_right = box[bridge.DTYPE].compare("eq", dtype) & box[bridge.RANK].compare("eq", rank)
        self.check(is_right, f"a tensor of rank {{}} is not the {kind} that its type declares", box[bridge.RANK])
        dims = tuple(box.load(I64, bridge.FIRST_DIM + axis) for axis in range(rank))
        return Array(kind.dtype, dims, owner.is_set().select(owner, box), box[bridge.DATA])

    def constant_box(self, value: Value) -> Boxed:
        number = self.constants.setdefault(value, len(self.constants))
        self.check((box := self.code.call("autocf_constant", POINTER, self.call, number)).is_set())
        return Boxed(box)

    def run_kernel(self, operation: Operation, inputs: Sequence[Held]) -> list[Held]:
        code = self.code
        boxes, results = code.array(POINTER, len(inputs)), code.array(POINTER, len(operation.outputs))
        with self.scope():
            for position, held in enumerate(inputs):
                boxes.store(self.boxed(held), position)
            self.check(code.call("autocf_kernel", I32, self.call, len(self.kernels), boxes, results).is_set())
        self.kernels.append(operation)
        self.charge(_FUEL + 1)
        return [Boxed(self.temporary(results.load(POINTER, i))) for i in range(len(operation.outputs))]
