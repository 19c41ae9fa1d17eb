"""`np.linalg`. Eigenvectors and the factors of `svd` and `qr` are left out, for their signs differ by library."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from autocf.overloads.arrays.operands import result_dtype, tensor_for
from autocf.staging.checks import ACCOUNTED
from autocf.staging.control.branches import raise_if
from autocf.staging.values.arrays import numpy_value


def _of_floats(kernel: Callable[..., tf.Tensor], count: int = 1) -> Callable[..., object]:
    def compute(*operands: object) -> object:
        dtype = result_dtype(lambda *given: sum(np.ravel(each)[:1] for each in given) * 1.0, *operands)
        return tf.nest.map_structure(numpy_value, kernel(*(tensor_for(each, dtype) for each in operands)))

    return (lambda a: compute(a)) if count == 1 else lambda a, b: compute(a, b)


def _regular(matrix: tf.Tensor) -> tf.Tensor:
    raise_if(tf.reduce_any(tf.equal(tf.linalg.slogdet(matrix)[0], 0)), lambda: np.linalg.LinAlgError("Singular matrix"))
    return matrix


def _solve(matrix: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
    matrix, is_vector = _regular(matrix), right.shape.rank == 1
    solution = tf.linalg.solve(matrix, right[:, None] if is_vector else right, name=ACCOUNTED)
    return solution[..., 0] if is_vector else solution


def _cholesky(matrix: tf.Tensor) -> tf.Tensor:
    """The kernel gives NaN where NumPy raises."""
    factor = tf.linalg.cholesky(matrix, name=ACCOUNTED)
    raise_if(
        ~tf.reduce_all(tf.linalg.diag_part(factor) > 0),
        lambda: np.linalg.LinAlgError("Matrix is not positive definite"),
    )
    return factor


def _rank(matrix: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.linalg.matrix_rank(matrix) if matrix.shape.rank > 1 else tf.reduce_any(matrix != 0), tf.int64)


_SignAndLogarithm = type(np.linalg.slogdet(np.ones((1, 1))))
LINALG: dict[Callable[..., object], Callable[..., object]] = {
    np.linalg.solve: _of_floats(_solve, 2),
    np.linalg.inv: _of_floats(lambda a: tf.linalg.inv(_regular(a), name=ACCOUNTED)),
    np.linalg.det: _of_floats(lambda a: tf.linalg.det(a, name=ACCOUNTED)),
    np.linalg.slogdet: _of_floats(lambda a: _SignAndLogarithm(*tf.linalg.slogdet(a, name=ACCOUNTED))),
    np.linalg.cholesky: _of_floats(_cholesky),
    np.linalg.eigvalsh: _of_floats(tf.linalg.eigvalsh),
    np.linalg.matrix_rank: _of_floats(_rank),
    np.linalg.pinv: _of_floats(lambda a: tf.linalg.pinv(a, 1e-15)),
}
