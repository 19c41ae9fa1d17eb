"""The heap of one call: blocks with reference counts, written as LLVM functions.

Every block is linked into its call's list, and the call frees them all when it ends. So an error just returns, and
nothing leaks. A block whose bytes TensorFlow has borrowed lives until TensorFlow lets go too.
"""

from __future__ import annotations

from autocf.backends.native.assembler import BOOL, I32, I64, POINTER, U64, VOID, Code, Field, Index, Module, Scalar

# The header of a block. Its payload follows, aligned as TensorFlow wants.
HEADER = 64
REFERENCES = Field(0)
NEXT, PREVIOUS = Field(1, POINTER), Field(2, POINTER)
CAPACITY = Field(3)  # in bytes; 0 once the payload must not change
CHILDREN = Field(4)  # how many of the payload's first words are references to blocks
SHARES = Field(5)  # the call, and each TensorFlow tensor that borrows the payload; changed atomically
HANDLE, TENSOR = Field(6, POINTER), Field(7, POINTER)  # what the block holds of TensorFlow's

# The state of a call starts with a header, which closes the ring of its blocks.
STATUS = Field(8, POINTER)
_FREE_LISTS = 9
_SMALLEST_CLASS, _LARGEST_CLASS = 7, 18
CALL_WORDS = _FREE_LISTS + _LARGEST_CLASS + 1
_NEXT_FREE = Field(REFERENCES.word, POINTER)

_MOST_BYTES = 1 << 46
_RESOURCE_EXHAUSTED = 8


def payload(block: Scalar) -> Scalar:
    return block.advanced(HEADER)


def allocate(call: Scalar, size: Index) -> Scalar:
    """A block with one reference. Like every function here that allocates, it gives null and a status on failure."""
    return call.code.call("autocf_allocate", POINTER, call, size, marks="noalias {}")


def retain(block: Scalar) -> None:
    with block.code.when(block.is_set()):
        block[REFERENCES] += 1


def release(call: Scalar, block: Scalar) -> None:
    code = call.code
    with code.when(block.is_set()):
        block[REFERENCES] = left = block[REFERENCES] - 1
        with code.when(left.is_zero()):
            code.call("autocf_recycle", VOID, call, block)


def define(module: Module) -> None:
    _allocate(module.function("autocf_allocate", POINTER, POINTER, I64))
    _recycle(module.function("autocf_recycle", VOID, POINTER, POINTER))
    _copy(module.function("autocf_copy", POINTER, POINTER, POINTER, POINTER, I64, I64))
    _trim(module.function("autocf_trim", VOID, POINTER, POINTER, I64))
    _disown(module.function("autocf_disown", VOID, POINTER))
    _unshare(module.function("autocf_unshare", VOID, POINTER, I64, POINTER))


def _size_class(total: Scalar) -> Scalar:
    """The exponent of the least power of two that holds so many bytes."""
    exponent = 64 - total.code.call("llvm.ctlz.i64", I64, total - 1, total.code.constant(False, BOOL))
    return exponent.intrinsic("smax", _SMALLEST_CLASS)


def _free_list(call: Scalar, size_class: Scalar) -> Scalar:
    return call.advanced(size_class + _FREE_LISTS, POINTER)


def _allocate(code: Code) -> None:
    call, size = code.parameters
    code.jump_unless(size.to(U64) <= _MOST_BYTES, exhausted := code.label())
    size_class = _size_class(size + HEADER)
    with code.when(is_pooled := size_class <= _LARGEST_CLASS):
        free_list = _free_list(call, size_class)
        with code.when((block := free_list[_NEXT_FREE]).is_set()):
            free_list[_NEXT_FREE] = block[_NEXT_FREE]
            block[REFERENCES] = 1
            code.give(block)
    total = is_pooled.select(code.constant(1) << size_class, size + HEADER)
    # `aligned_alloc` is several times slower. The address that `free` needs is kept in the word before the header.
    start = code.call("malloc", POINTER, total + HEADER)
    code.jump_unless(start.is_set(), exhausted)
    block = start.advanced(HEADER - (start.to(I64) & (HEADER - 1)))
    block[Field(-1, POINTER)] = start
    code.clear(block, HEADER)
    block[REFERENCES], block[SHARES], block[CAPACITY] = 1, 1, total - HEADER
    block[NEXT], block[PREVIOUS] = call[NEXT], call
    call[NEXT][PREVIOUS] = block
    call[NEXT] = block
    code.give(block)
    code.place(exhausted)
    message = code.data(b"OOM when allocating a tensor\0")
    code.call("TF_SetStatus", VOID, call[STATUS], code.constant(_RESOURCE_EXHAUSTED, I32), message)
    code.give(0)


def _recycle(code: Code) -> None:
    """For a block whose last reference is gone."""
    call, block = code.parameters
    code.call("autocf_trim", VOID, call, block, 0)
    _drop_handle(block)
    capacity = block[CAPACITY]
    with code.when(capacity.is_set() & (capacity <= (1 << _LARGEST_CLASS) - HEADER)):
        free_list = _free_list(call, _size_class(capacity + HEADER))
        block[_NEXT_FREE] = free_list[_NEXT_FREE]
        free_list[_NEXT_FREE] = block
        code.give()
    code.call("autocf_disown", VOID, block)


def _trim(code: Code) -> None:
    """Releases the children of a block from a position on."""
    call, block, kept = code.parameters
    for position in code.range(kept, children := block[CHILDREN]):
        release(call, payload(block).load(POINTER, position))
    block[CHILDREN] = children.intrinsic("smin", kept)


def _copy(code: Code) -> None:
    """Gives up a reference to a block, for a block of `needed` bytes that starts with `used` bytes from `data`."""
    call, block, data, used, needed = code.parameters
    # Doubling keeps the cost of a run of appends linear.
    copy = allocate(call, (needed > used).select(needed.intrinsic("umax", used * 2), used))
    with code.when(copy.is_set()):
        code.copy(payload(copy), data, used)
        copy[CHILDREN] = children = block[CHILDREN].intrinsic("smin", used >> 3)
        for position in code.range(0, children):
            retain(payload(copy).load(POINTER, position))
        release(call, block)
    code.give(copy)


def _drop_handle(block: Scalar) -> None:
    with block.code.when((handle := block[HANDLE]).is_set()):
        block.code.call("TFE_DeleteTensorHandle", VOID, handle)
        block[HANDLE] = 0


def _disown(code: Code) -> None:
    """Takes a block out of its call."""
    (block,) = code.parameters
    block[PREVIOUS][NEXT] = block[NEXT]
    block[NEXT][PREVIOUS] = block[PREVIOUS]
    _drop_handle(block)
    code.call("autocf_unshare", VOID, code.constant(0, POINTER), 0, block)


def _unshare(code: Code) -> None:
    """Has the signature of a deallocator of `TF_NewTensor`, which any thread may call."""
    block = code.parameters[2]
    with code.when(block.atomic_add(SHARES, -1).compare("eq", 1)):
        with code.when((tensor := block[TENSOR]).is_set()):
            code.call("TF_DeleteTensor", VOID, tensor)
        code.call("free", VOID, block[Field(-1, POINTER)])
