"""Iterative refinement of an ill-conditioned least-squares fit, in doubled precision."""

from collections.abc import Callable, Iterator

import numpy as np

from bayesfit._numeric import Array, apply, triangle

Blocks = Callable[[], Iterator[tuple[Array, Array | None]]]


def refined_solution(full: Array, delicate: Array, blocks: Blocks, intercept: bool) -> Array:
    """(intercept, slopes, RSS) for each delicate group of full rank, and zeros for the rest.

    `full` is a square root of the cross-products, and `blocks` yields the rows [1 X y]. Each
    step solves R'R step = X'r with X'r nearly exact (Björck's corrected seminormal equations).
    """
    groups, count = len(full), full.shape[2] - 1
    solution = np.zeros((groups, count + 2 - intercept))
    if not delicate.any() or not count:
        return solution
    full = triangle(full)
    norms = np.linalg.norm(full[:, :-1, :-1], axis=1)
    singular = np.linalg.svd(np.nan_to_num(full[:, :-1, :-1] / norms[:, None]), compute_uv=False)
    chosen = delicate & (singular[:, -1] > 1e-13)
    if not chosen.any():
        return solution
    inverse = np.linalg.inv(np.where(chosen[:, None, None], full[:, :-1, :-1], np.eye(count)))
    beta, rest = apply(inverse, full[:, :-1, -1]), np.zeros((groups, count))
    for _ in range(6):
        gradient, rss = _gradient(blocks, beta, rest, intercept)
        whitened = apply(inverse.mT, gradient)
        step = apply(inverse, whitened)
        beta, rest = two_sum(beta, rest + step)
        # A step leaves an error of about its own size times condition number times round-off.
        left = abs(step * norms).max(1) * 1e-14 / singular[:, -1]
        settled = (
            left[:, None] <= 1e-16 * np.maximum(abs(beta * norms), left[:, None] * 1e-9)
        ).all(1)
        if settled[chosen].all():
            break
    solution[:, 1 - intercept : -1] = beta
    solution[:, -1] = np.maximum(rss - (whitened**2).sum(1), 0)
    return np.where((chosen & np.isfinite(solution).all(1))[:, None], solution, 0)


def _gradient(blocks: Blocks, beta: Array, rest: Array, intercept: bool) -> tuple[Array, Array]:
    """X'Wr and r'Wr for the residuals r of the coefficients `beta + rest`."""
    high, low, rss = np.zeros_like(beta), np.zeros_like(beta), np.zeros(len(beta))
    coefficients = np.column_stack([-beta, np.ones(len(beta))])
    for block, weight in blocks():
        block = block[..., 1 - intercept :]
        unit = _power_of_two(abs(block).max(1))
        pieces = _slice(block / unit[:, None])
        residual, error = _product(pieces, coefficients * unit)
        residual, error = two_sum(residual, error - apply(block[..., :-1], rest))
        rss += (residual**2 * (1 if weight is None else weight)).sum(1)
        if weight is not None:
            residual, error = residual * weight, error * weight
        top, bottom = _product([piece.mT for piece in pieces], residual)
        high, carried = two_sum(high, (top * unit)[:, :-1])
        low += carried + (bottom * unit + apply(block.mT, error))[:, :-1]
    return high + low, rss


def _power_of_two(values: Array) -> Array:
    return np.ldexp(1.0, np.frexp(values)[1])


def _slice(values: Array) -> list[Array]:
    """Values up to 1 as three pieces. The first two have 20 bits, so their products sum exactly."""
    first = (values + 1.5 * 2.0**32) - 1.5 * 2.0**32
    rest = values - first
    second = (rest + 1.5 * 2.0**12) - 1.5 * 2.0**12
    return [first, second, rest - second]


def _product(pieces: list[Array], vector: Array) -> tuple[Array, Array]:
    """A sliced matrix times a vector, as a sum of two floats (Ozaki's scheme, on plain BLAS)."""
    unit = _power_of_two(abs(vector).max(-1, keepdims=True))
    parts = np.stack(_slice(vector / unit), axis=-1)
    products = np.concatenate([piece @ parts for piece in pieces], axis=-1)
    high, low = products[..., 0], np.zeros(products.shape[:-1])
    for j in range(1, 9):
        high, error = two_sum(high, products[..., j])
        low = low + error
    return high * unit, low * unit


def two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """a + b, and the error of that sum (Knuth)."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)
