"""Whether `ravel` gives a view or a copy shows when one of the two changes. It is as in NumPy, or refused."""

import numpy as np
import pytest
import tensorflow as tf

import autocf
from tests.support import agrees, as_eager, attempt, traced

INPUTS = [(np.arange(rows * 3.0).reshape(rows, 3).tolist(), count) for rows, count in ((3, 2), (3, 3), (1, 2), (2, 1))]
STAGED = {
    "itself": lambda a, n: a,
    "computed": lambda a, n: np.where(a > 1, a, 0) * 2,
    "copy of a transpose": lambda a, n: a.T.copy(),
    "product of a transpose": lambda a, n: a.T @ a,
    "picked rows": lambda a, n: a[[0, 0]],
    "block": lambda a, n: a[:, :n],
    "transpose": lambda a, n: a.T,
}
IN_DOUBT = {
    "rows": lambda a, n: a[: n + 1],
    "computed from a transpose": lambda a, n: a.T * 2,
    "converted transpose": lambda a, n: np.array(a.T).astype(np.float32),
    "like a transpose": lambda a, n: np.zeros_like(a.T),
    "picked columns": lambda a, n: a[:, [0, 2]],
    "deleted column": lambda a, n: np.delete(a, [0], 1),
    "positions": lambda a, n: np.argwhere(a > 0),
    "column": lambda a, n: a[:, 0],
    "stepped": lambda a, n: a[::2, ::2],
    "transposed on some paths": lambda a, n: a.T + 0 if n > 1 else a + 0,
}


@pytest.mark.parametrize("name", STAGED | IN_DOUBT)
def test_a_change_to_a_flattened_array(name):
    def function(matrix, count):
        array = (STAGED | IN_DOUBT)[name](matrix.numpy(), int(count))
        array.ravel()[0] += 100
        return array

    try:
        staged = traced(function, INPUTS, "function")
    except autocf.AutocfError:
        assert name in IN_DOUBT
        return
    results = [attempt(staged, each) for each in INPUTS]
    assert not isinstance(results[0], Exception)
    for values, got in zip(INPUTS, results, strict=True):
        assert isinstance(got, autocf.AutocfError) or agrees(attempt(function, values), got)


@as_eager(*INPUTS)
def test_flattening_what_never_changes(matrix, count):
    array = matrix.numpy()
    return array[:, : int(count)].ravel(), (array.T * 2).reshape(-1), np.prod(array + 1), np.shape(array)


@as_eager(([[1, 0, 2], [0, 3, 0], [4, 0, 0]], 0), ([[0, 0, 0], [0, 1, 2], [0, 2, 1]], 1))
def test_a_block_is_flattened_and_its_array_changes(matrix, start):
    board, corner = matrix.numpy(), int(start)
    for row in tf.range(3):
        board[row, 0] = board[corner : corner + 2, corner : corner + 2].ravel().sum()
    return board
