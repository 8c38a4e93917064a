"""Linear algebra on very many very small matrices.

The matrices' own two axes come first, so that `matrix[i, j]` is one entry of them all. LAPACK would
spend far longer on each call than on a 2 x 2 matrix, so the textbook loops run here, on arrays.
"""

from functools import cache

import numpy as np

from bayesfit._numeric import FloatArray, IntArray

LARGE = 10
"""From this size on, the loops have too many steps, and LAPACK or whole rows are faster."""


@cache
def pairs(size: int) -> tuple[IntArray, IntArray]:
    """The rows and the columns of the entries above the diagonal: (0, 1), (0, 2), ..., (1, 2)."""
    i, j = np.triu_indices(size, 1)
    return i, j


def factor_of_one_plus_square(matrix: FloatArray) -> FloatArray:
    """The Cholesky factor of I + M M'."""
    size = len(matrix)
    if size >= LARGE:  # by QR, which unlike Cholesky's method passes NaN on and cannot fail
        stack = np.moveaxis(matrix, (1, 0), (-2, -1))
        upper = np.linalg.qr(np.concatenate(np.broadcast_arrays(stack, np.eye(size)), -2), "r")
        signs = np.sign(np.diagonal(upper, axis1=-2, axis2=-1))
        return np.moveaxis(upper * signs[..., None], (-1, -2), (0, 1))
    lower = np.zeros((size, size, *matrix.shape[2:]))
    for i in range(size):
        for j in range(i + 1):
            lower[i, j] = np.einsum("k...,k...->...", matrix[i], matrix[j])
        lower[i, i] += 1
    return cholesky(lower)


def cholesky(matrix: FloatArray) -> FloatArray:
    """In place, from the lower triangle. It is NaN where a matrix is not positive definite."""
    for i in range(len(matrix)):
        for j in range(i + 1):
            for k in range(j):
                matrix[i, j] -= matrix[i, k] * matrix[j, k]
            if i == j:
                np.sqrt(matrix[i, i], out=matrix[i, i])
            else:
                matrix[i, j] /= matrix[j, j]
    return matrix


def log_determinant(lower: FloatArray) -> FloatArray:
    """Of a triangular matrix."""
    if len(lower) >= LARGE:  # the product could overflow
        return np.asarray(np.log(np.diagonal(lower)).sum(-1))
    product = lower[0, 0]
    for i in range(1, len(lower)):
        product = product * lower[i, i]
    return np.log(product)


def solve(lower: FloatArray, vector: FloatArray) -> FloatArray:
    """L^-1 v, by forward substitution. `vector[i]` broadcasts against `lower[i, j]`."""
    shape = np.broadcast_shapes(lower.shape[2:], vector.shape[1:])
    solution = np.empty((len(lower), *shape))
    for i in range(len(lower)):
        remainder = vector[i]
        if len(lower) >= LARGE:
            remainder = remainder - np.einsum("j...,j...->...", lower[i, :i], solution[:i])
        else:
            for j in range(i):
                remainder = remainder - lower[i, j] * solution[j]
        np.divide(remainder, lower[i, i], out=solution[i])
    return solution


def solve_transposed(lower: FloatArray, vector: FloatArray) -> FloatArray:
    """L'^-1 v. With its rows and columns reversed, L' is lower triangular."""
    return solve(transposed(lower)[::-1, ::-1], vector[::-1])[::-1]


def transposed(matrix: FloatArray) -> FloatArray:
    return matrix.swapaxes(0, 1)


def times(matrix: FloatArray, vector: FloatArray) -> FloatArray:
    """M v."""
    return np.asarray(np.einsum("ij...,j...->i...", matrix, vector))


def identity(size: int, n_axes: int) -> FloatArray:
    """With so many further axes of length 1."""
    return np.eye(size).reshape(size, size, *(1,) * n_axes)
