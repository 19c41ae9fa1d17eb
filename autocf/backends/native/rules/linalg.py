"""Small products and solves. Large ones keep TensorFlow's threaded kernels."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence

from autocf.backends.native.assembler import VOID, Index, Scalar
from autocf.backends.native.indices import SMALL, Dims, equal, is_known, is_small, positions, same_dims, size_of
from autocf.backends.native.rules import functions
from autocf.backends.native.rules.reductions import reduced
from autocf.backends.native.rules.table import Context, rank_of, rule
from autocf.backends.native.values import TYPES, Array, Formula, Stored, Tensor
from autocf.program import Operation

# With more multiplications than this, a product pays for the call of the kernel and for its threads.
_MOST_MULTIPLICATIONS = 1 << 19
_MOST_UNKNOWNS = 16
_SHORT_DOT = 64


def _flips(operation: Operation) -> tuple[bool, bool]:
    names = ("transpose_a", "transpose_b") if operation.kind == "MatMul" else ("adj_x", "adj_y")
    return operation[names[0]], operation[names[1]]


def _takes_product(operation: Operation) -> bool:
    (left, right), (result,) = operation.inputs, operation.outputs
    ranks = {rank_of(left), rank_of(right)}
    if not (left.dtype == right.dtype == result.dtype and min(ranks) >= 2 and ranks <= {2, rank_of(result)}):
        return False
    shared = (left.shape or ())[-1 - _flips(operation)[0]]
    return (result.size or 0) * (shared or 0) <= _MOST_MULTIPLICATIONS


def _matrix(tensor: Stored, batch: Sequence[Index], is_flipped: bool) -> Formula:
    prefix, order = batch[: len(tensor.dims) - 2], -1 if is_flipped else 1
    return Formula(tensor.dtype, tensor.dims[-2:][::order], lambda position: tensor.at([*prefix, *position[::order]]))


@rule("BatchMatMulV2", "BatchMatMulV3", "MatMul", takes=_takes_product)
def _product(context: Context, operation: Operation, left: Stored, right: Stored) -> Tensor:
    code, dtype, (flips_left, flips_right) = context.code, left.dtype, _flips(operation)
    (m, k), (other_k, n) = _matrix(left, (), flips_left).dims, _matrix(right, (), flips_right).dims
    batch = left.dims[:-2] or right.dims[:-2]
    # Batches that broadcast are left to the kernel too.
    context.decline_unless(equal(k, other_k) & same_dims(batch, right.dims[:-2] or batch))
    # The first test keeps the product in the second from overflowing.
    context.decline_unless(size_of((*batch, m)) + n + k <= _MOST_MULTIPLICATIONS)
    context.decline_unless((work := size_of((*batch, m, n, k))) <= _MOST_MULTIPLICATIONS)

    def at(position: Sequence[Index]) -> Scalar:
        a, b = _matrix(left, position[:-2], flips_left), _matrix(right, position[:-2], flips_right)
        i, j = position[-2:]
        if isinstance(k, int) and 0 < k <= SMALL:
            return functools.reduce(operator.add, (a.at([i, inner]) * b.at([inner, j]) for inner in range(k)))
        return reduced(context, "Sum", dtype, (k,), lambda inner: a.at([i, *inner]) * b.at([*inner, j]))

    context.charge(work)
    if not dtype.is_floating or is_known(k, 1) or (is_small((m, n)) and is_small([k])):
        return Formula(dtype, (*batch, m, n), at)
    is_short = isinstance(k, int) and isinstance(m, int) and k < min(_SHORT_DOT, 8 * m) and not is_known(n, 1)
    if flips_right and (flips_left or is_short):
        # Each dot product ends with a sum across a vector, which for short ones costs more than this transpose.
        stored, dims = right, (*right.dims[:-2], other_k, n)
        right = context.stored(Formula(dtype, dims, lambda x: stored.at([*x[:-2], x[-1], x[-2]])))
        flips_right = False
    result, name = context.array(dtype, (*batch, m, n)), TYPES[dtype].name
    for position in positions(code, batch):
        target, a, b = (
            Array(dtype, x.dims, None, x.data).part(position[: len(x.dims) - 2], ()).data for x in (result, left, right)
        )
        if is_known(n, 1) and flips_left:
            # The product of a transposed matrix and a column is that of a row and the matrix.
            code.call(f"autocf_product_{name}", VOID, target, b, a, 1, m, k, k, 1)
        elif flips_right or is_known(n, 1):
            code.call(f"autocf_dots_{name}", VOID, target, *((b, a, 1, m) if is_known(n, 1) else (a, b, m, n)), k)
        else:
            code.call(f"autocf_product_{name}", VOID, target, a, b, m, n, k, *((1, m) if flips_left else (k, 1)))
    return result


def _is_small_system(operation: Operation) -> bool:
    matrices = operation.inputs
    if not all(
        x.is_static and rank_of(x) == 2 and all(0 < n <= _MOST_UNKNOWNS for n in x.dimensions) for x in matrices
    ):
        return False
    return all(x.dimensions[0] == matrices[0].dimensions[1] for x in matrices)


def _scratch(context: Context, source: Tensor) -> Array:
    """A copy on the stack, so that the rule can still decline."""
    count = size_of(source.dims)
    assert isinstance(count, int)
    return context.fill(Array(source.dtype, source.dims, None, context.code.array(TYPES[source.dtype], count)), source)


def _pivot(context: Context, matrix: Array, step: Index) -> Scalar:
    """A matrix that is singular, or not finite, is left to the kernel."""
    pivot = matrix.at([step, step])
    context.decline_unless((functions.absolute(pivot) > 0) & (functions.absolute(pivot) < float("inf")))
    return pivot


def _eliminate(context: Context, a: Array, *others: Array) -> Scalar:
    """Makes `a` upper triangular, with partial pivoting as in the kernels, and does the same to the rows of the others.

    Gives the determinant.
    """
    code, size = context.code, a.dims[0]
    determinant = code.variable(1, TYPES[a.dtype])
    for step in code.range(0, size):
        best = code.variable(step)
        for row in code.range(step + 1, size):
            is_larger = functions.absolute(a.at([row, step])) > functions.absolute(a.at([best.get(), step]))
            best.set(is_larger.select(row, best.get()))
        with code.when(best.get().compare("ne", step)):
            determinant.set(-determinant.get())
            for side in (a, *others):
                for column in code.range(0, side.dims[1]):
                    upper, lower = side.at([step, column]), side.at([best.get(), column])
                    side.put([step, column], lower)
                    side.put([best.get(), column], upper)
        determinant.set(determinant.get() * (pivot := _pivot(context, a, step)))
        for row in code.range(step + 1, size):
            factor = a.at([row, step]) / pivot
            for side in (a, *others):
                _subtract_row(context, side, (row, step), factor, step + 1 if side is a else 0)
    return determinant.get()


def _substitute(context: Context, a: Array, b: Array, is_lower: bool) -> Array:
    """Solves a triangular system in `b`."""
    code, size = context.code, a.dims[0]
    for turn in code.range(0, size):
        step = turn if is_lower else size - 1 - turn
        pivot = _pivot(context, a, step)
        for column in code.range(0, b.dims[1]):
            b.put([step, column], b.at([step, column]) / pivot)
        for row in code.range(step + 1, size) if is_lower else code.range(0, step):
            _subtract_row(context, b, (row, step), a.at([row, step]), 0)
    return b


@rule("MatrixInverse", "MatrixSolve", takes=_is_small_system)
def _solve(context: Context, operation: Operation, matrix: Stored, *right: Stored) -> Tensor:
    code, type = context.code, TYPES[matrix.dtype]
    identity = Formula(matrix.dtype, matrix.dims, lambda x: code.scalar(x[0]).compare("eq", x[1]).to(type))
    a, b = (_scratch(context, x) for x in (_operand(operation, matrix), right[0] if right else identity))
    _eliminate(context, a, b)
    return _substitute(context, a, b, is_lower=False)


@rule("MatrixTriangularSolve", takes=_is_small_system)
def _solve_triangular(context: Context, operation: Operation, matrix: Stored, right: Stored) -> Tensor:
    a, b = (_scratch(context, x) for x in (_operand(operation, matrix), right))
    return _substitute(context, a, b, operation["lower"] != operation["adjoint"])


def _operand(operation: Operation, matrix: Stored) -> Tensor:
    return _matrix(matrix, (), operation["adjoint"])


@rule("MatrixDeterminant", takes=_is_small_system)
def _determinant(context: Context, operation: Operation, matrix: Stored) -> Tensor:
    determinant = _eliminate(context, _scratch(context, matrix))
    context.decline_unless(functions.absolute(determinant) > 0)
    context.decline_unless(functions.absolute(determinant) < float("inf"))
    return Formula(matrix.dtype, (), lambda _: determinant)


def _subtract_row(context: Context, matrix: Array, rows: Dims, factor: Scalar, first: Index) -> None:
    for column in context.code.range(first, matrix.dims[1]):
        matrix.put([rows[0], column], matrix.at([rows[0], column]) - factor * matrix.at([rows[1], column]))


@rule("Cholesky", takes=_is_small_system)
def _cholesky(context: Context, operation: Operation, matrix: Stored) -> Tensor:
    code, size, a = context.code, matrix.dims[0], _scratch(context, matrix)
    for column in code.range(0, size):
        for row in code.range(column, size):
            rest = code.variable(a.at([row, column]))
            for inner in code.range(0, column):
                rest.set(rest.get() - a.at([row, inner]) * a.at([column, inner]))
            a.put([row, column], rest.get())
        context.decline_unless(a.at([column, column]) > 0)
        a.put([column, column], root := a.at([column, column]).intrinsic("sqrt"))
        for row in code.range(column + 1, size):
            a.put([row, column], a.at([row, column]) / root)
            a.put([column, row], root.like(0))
    return a
