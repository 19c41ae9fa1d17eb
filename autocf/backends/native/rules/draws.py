"""Random numbers.

A stateful draw asks its kernel for one number in each call, so that it follows the seed, and takes that as the state
of a SplitMix64 generator. Stateless draws must be eager's own, and so use Philox.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import tensorflow as tf

from autocf.backends.native.assembler import BOOL, I64, U32, U64, Index, Scalar, Type
from autocf.backends.native.indices import Dims, all_of, is_below, offset_of, size_of
from autocf.backends.native.rules import functions
from autocf.backends.native.rules.table import Context, integers, is_light, rank_of, rule
from autocf.backends.native.values import TYPES, Formula, Registers, Stored, Tensor
from autocf.backends.philox import PHILOX
from autocf.program import Operation, Value, constant
from autocf.program.types import TensorType

_SPLITMIX_STEP, _SPLITMIX_FACTORS = 0x9E3779B97F4A7C15, (0xBF58476D1CE4E5B9, 0x94D049BB133111EB)
_PHILOX_FACTORS, _PHILOX_STEPS, _PHILOX_ROUNDS = (0xD2511F53, 0xCD9E8D57), (0x9E3779B9, 0xBB67AE85), 10


def _seed(context: Context, draw: Operation) -> Scalar:
    seeds = {name: draw.attributes[name] for name in ("seed", "seed2")}
    inputs = constant([], tf.int32), constant(0, tf.int64), constant(tf.int64.max, tf.int64)
    kernel = draw.but(kind="RandomUniformInt", inputs=inputs, outputs=[Value(tf.int64, ())], attributes=seeds)
    kernel = kernel.noting("T", type=tf.int32.as_datatype_enum).noting("Tout", type=tf.int64.as_datatype_enum)
    with context.scope():
        (number,) = context.call_kernel(kernel)
        seed = context.conformed(number, TensorType(tf.int64, ()))
    assert isinstance(seed, Registers)
    return seed.items[0].to(U64)


def _bits(context: Context, draw: Operation, dims: Dims, each: int = 1) -> Callable[[Sequence[Index], int], Scalar]:
    """Reserves `each` words of 64 bits for every position, and gives the function that computes one."""
    code = context.code
    with code.at(context.entry):
        state, is_seeded = code.variable(0, U64), code.variable(False, BOOL)
    with code.when(~is_seeded.get(), usually=False):
        state.set(_seed(context, draw))
        is_seeded.set(True)
    start = state.get()
    state.set(start + code.scalar(size_of(dims) * each).to(U64) * _SPLITMIX_STEP)

    def word(position: Sequence[Index], number: int) -> Scalar:
        mixed = start + code.scalar(offset_of(position, dims) * each + number).to(U64) * _SPLITMIX_STEP
        for shift, factor in zip((30, 27), _SPLITMIX_FACTORS, strict=True):
            mixed = (mixed ^ (mixed >> shift)) * factor
        return mixed ^ (mixed >> 31)

    return word


def _fraction(word: Scalar, type: Type) -> Scalar:
    """In [0, 1), on the kernel's grid: the bits are the mantissa of a number between 1 and 2."""
    integer, mantissa = (U32, 23) if type.size == 4 else (U64, 52)
    return ((word >> 64 - mantissa).to(integer) | word.code.constant(1, type).bits_as(integer)).bits_as(type) - 1


def _takes(operation: Operation) -> bool:
    shape, *bounds = operation.inputs
    return (
        shape.shape == (rank_of(operation.outputs[0]),) and all(x.shape == () for x in bounds) and is_light(operation)
    )


def _dims(context: Context, shape: Stored) -> Dims:
    dims = tuple(integers(shape))
    context.decline_unless(all_of(is_below(size, 1 << 31) for size in dims))
    return tuple(max(size, 0) if isinstance(size, int) else size for size in dims)


@rule("RandomUniform", takes=_takes)
def _uniform(context: Context, operation: Operation, shape: Stored) -> Tensor:
    dtype, dims = operation.outputs[0].dtype, _dims(context, shape)
    word = _bits(context, operation, dims)
    return Formula(dtype, dims, lambda position: _fraction(word(position, 0), TYPES[dtype]))


@rule("RandomStandardNormal", takes=_takes)
def _normal(context: Context, operation: Operation, shape: Stored) -> Tensor:
    """By the transform of Box and Muller."""
    dtype, dims = operation.outputs[0].dtype, _dims(context, shape)
    word = _bits(context, operation, dims, 2)

    def at(position: Sequence[Index]) -> Scalar:
        first, second = (_fraction(word(position, number), TYPES[dtype]) for number in range(2))
        radius = functions.absolute(2 * functions.log(1 - first)).intrinsic("sqrt")
        return radius * functions.small_sine((second - 0.5) * math.pi)

    return Formula(dtype, dims, at)


@rule("RandomUniformInt", takes=_takes)
def _between(context: Context, operation: Operation, shape: Stored, low: Stored, high: Stored) -> Tensor:
    dtype, dims, least, limit = low.dtype, _dims(context, shape), low.at(()), high.at(())
    context.decline_unless(least < limit)
    word, span = _bits(context, operation, dims), (limit.to(I64) - least.to(I64)).to(U64)
    return Formula(dtype, dims, lambda position: least + (word(position, 0) % span).to(TYPES[dtype]))


def _philox(key: Scalar, counter: Sequence[Scalar]) -> list[Scalar]:
    """Four words of 32 bits, for a key of 64 bits and a counter of two such halves."""
    words, keys = [half for part in counter for half in _halves(part)], _halves(key)
    for _ in range(_PHILOX_ROUNDS):
        (low, high), (other_low, other_high) = (
            _halves(x.to(U64) * y) for x, y in zip(words[::2], _PHILOX_FACTORS, strict=True)
        )
        words = [other_high ^ words[1] ^ keys[0], other_low, high ^ words[3] ^ keys[1], low]
        keys = [part + step for part, step in zip(keys, _PHILOX_STEPS, strict=True)]
    return words


def _halves(number: Scalar) -> list[Scalar]:
    return [number.to(U32), (number >> 32).to(U32)]


def _is_whole_blocks(operation: Operation) -> bool:
    (_, key, counter, algorithm), (result,) = operation.inputs, operation.outputs
    is_words = result.dtype == tf.uint32 and rank_of(result) == 1 and result.size is not None and result.size % 4 == 0
    return is_words and (key.shape, counter.shape) == ((1,), (2,)) and algorithm.is_all(PHILOX) and is_light(operation)


@rule("StatelessRandomUniformFullIntV2", takes=_is_whole_blocks)
def _words(context: Context, operation: Operation, shape: Stored, key: Stored, counter: Stored, _: Stored) -> Tensor:
    count = operation.outputs[0].size or 0
    result = context.array(tf.uint32, (count,))
    for block in context.code.range(0, count // 4):
        low = counter.at([0]) + block.to(U64)
        high = counter.at([1]) + (low < counter.at([0])).to(U64)
        for place, word in enumerate(_philox(key.at([0]), [low, high])):
            result.put([block * 4 + place], word)
    return result
