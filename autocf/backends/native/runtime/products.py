"""Matrix products for sizes at which calling TensorFlow's kernel would cost more than the arithmetic.

Each keeps a tile of the result in vector registers while it runs along the shared axis.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from autocf.backends.native.assembler import F32, F64, I32, I64, POINTER, VOID, Code, Index, Module, Scalar, Type

_VECTOR_BYTES = 32


def define(module: Module, name: str) -> None:
    """Adds one of `autocf_product_float`, `autocf_dots_float`, and the same for `double`."""
    type = F32 if name.endswith(F32.name) else F64
    if name.startswith("autocf_dots"):
        _by_dots(module.function(name, VOID, *[POINTER] * 3, *[I64] * 3), type)
    else:
        _by_rows(module.function(name, VOID, *[POINTER] * 3, *[I64] * 5), type)


def _vector(type: Type, lanes: int) -> Type:
    return Type(f"<{lanes} x {type.name}>", "f", type.size)


def _zeros(code: Code, vector: Type) -> Scalar:
    return Scalar(code, vector, "zeroinitializer")


def _splat(number: Scalar, lanes: int) -> Scalar:
    code, vector = number.code, _vector(number.type, lanes)
    first = code.emit(vector, f"insertelement {vector.name} poison, {number}, i32 0")
    return code.emit(vector, f"shufflevector {first}, {first}, {_zeros(code, _vector(I32, lanes))}")


def _tiles(code: Code, length: Scalar, widths: Sequence[int]) -> Iterator[tuple[Scalar, int]]:
    """Covers an axis with tiles of each width in turn. Yields once for each width, with the start of a tile."""
    covered: Index = 0
    for width in widths:
        end = length - (length - covered) % width
        for start in code.range(covered, end, width):
            yield start, width
        covered = end


def _by_rows(code: Code, type: Type) -> None:
    """result[m, n] = left[m, k] @ right[k, n], where `left` has any strides."""
    result, left, right, m, n, k, row_stride, column_stride = code.parameters
    most_lanes = _VECTOR_BYTES // type.size
    for row, height in _tiles(code, m, [4, 1]):
        widest = most_lanes * (2 if height > 1 else 8)
        for column, width in _tiles(code, n, [widest, most_lanes, most_lanes // 2, 1]):
            lanes = min(width, most_lanes)
            vector, starts = _vector(type, lanes), range(0, width, lanes)
            sums = [[code.variable(_zeros(code, vector)) for _ in starts] for _ in range(height)]
            for inner in code.range(0, k):
                parts = [right.advanced(inner * n + column + start, type).load(vector) for start in starts]
                for i, row_sums in enumerate(sums):
                    factor = _splat(left.load(type, (row + i) * row_stride + inner * column_stride), lanes)
                    for total, part in zip(row_sums, parts, strict=True):
                        total.set(total.get() + factor * part)
            for i, row_sums in enumerate(sums):
                for start, total in zip(starts, row_sums, strict=True):
                    result.advanced((row + i) * n + column + start, type).store(total.get())


def _by_dots(code: Code, type: Type) -> None:
    """result[m, n] = left[m, k] @ transpose(right[n, k])."""
    result, left, right, m, n, k = code.parameters
    lanes = _VECTOR_BYTES // type.size
    vector, whole = _vector(type, lanes), k - k % lanes
    reduce = f"llvm.vector.reduce.fadd.v{lanes}f{8 * type.size}"
    code.module.declarations[reduce] = f"declare {type.name} @{reduce}({type.name}, {vector.name})"
    for row, height in _tiles(code, m, [2, 1]):
        for column, width in _tiles(code, n, [4, 1]):
            rows = [left.advanced((row + i) * k, type) for i in range(height)]
            columns = [right.advanced((column + j) * k, type) for j in range(width)]
            pairs = [(i, j) for i in range(height) for j in range(width)]
            sums = {pair: code.variable(_zeros(code, vector)) for pair in pairs}
            for inner in code.range(0, whole, lanes):
                a, b = ([line.advanced(inner, type).load(vector) for line in side] for side in (rows, columns))
                for (i, j), total in sums.items():
                    total.set(total.get() + a[i] * b[j])
            for pair, total in sums.items():
                folded = f"call reassoc {type.name} @{reduce}({code.constant(-0.0, type)}, {total.get()})"
                sums[pair] = code.variable(code.emit(type, folded))
            for inner in code.range(whole, k):
                for (i, j), total in sums.items():
                    total.set(total.get() + rows[i].load(type, inner) * columns[j].load(type, inner))
            for (i, j), total in sums.items():
                result.store(total.get(), (row + i) * n + column + j)
