"""The linear systems of Gibbs sampling with a wide X: (X D X' / v + I) u = r, for each chain.

D holds a chain's prior variances, and v is its noise variance. Forming that matrix takes n^2 p
operations for n rows and p columns, and a product with it only 4 n p. Each entry is a sum over
many columns, so the matrix changes little from draw to draw. With a typical one as the
preconditioner, conjugate gradients therefore need only ten to forty products.
"""

import numpy as np
import scipy

from bayesfit._numeric import FloatArray, slices

CELLS = 2**20
"""Chains times entries of X that are handled at once, which is 8 MB."""
RESIDUAL = 1e-4
"""The length of r's unexplained part. It bounds a draw's error, in posterior sds."""
ROWS_PER_STEP = 2
"""Forming and solving with the matrix takes as long as one product for every so many rows."""
LEAST_STEPS = 25
"""With so few rows that fewer steps are worth taking, they would seldom be enough."""
RENEWAL = 20
"""The sweeps that one preconditioner serves. If it fails, the rest of them are solved directly."""


class Duals:
    """Arrays have a row for each chain."""

    def __init__(self, X: FloatArray) -> None:
        self.X = np.ascontiguousarray(X)
        self.most_steps = len(X) // ROWS_PER_STEP
        self.n_sweeps = 0
        self.preconditioner: FloatArray | None = None

    def solve(self, ratios: FloatArray, r: FloatArray) -> FloatArray:
        """u, given the `ratios` D / v."""
        if self.most_steps >= LEAST_STEPS and self.n_sweeps % RENEWAL == 0:
            (typical,) = self._matrices(ratios.mean(axis=0, keepdims=True))
            self.preconditioner = np.asarray(np.linalg.inv(typical), float)
        self.n_sweeps += 1
        if self.preconditioner is not None:
            u = self._by_conjugate_gradients(ratios, r, self.preconditioner)
            if u is not None:
                return u
            self.preconditioner = None
        return self._directly(ratios, r)

    def _matrices(self, ratios: FloatArray) -> FloatArray:
        scaled = self.X * np.sqrt(ratios)[:, None]
        return np.asarray(scaled @ scaled.mT + np.eye(len(self.X)))

    def _directly(self, ratios: FloatArray, r: FloatArray) -> FloatArray:
        u = np.empty(r.shape)
        for chains in slices(len(r), CELLS / self.X.size):
            u[chains] = np.linalg.solve(self._matrices(ratios[chains]), r[chains, :, None])[..., 0]
        return u

    def _by_conjugate_gradients(
        self, ratios: FloatArray, r: FloatArray, preconditioner: FloatArray
    ) -> FloatArray | None:
        """All the chains as one system. None if that needs more steps than it is worth."""

        def times(u: FloatArray) -> FloatArray:
            return ((u.reshape(r.shape) @ self.X * ratios) @ self.X.T).ravel() + u

        def roughly_solved(u: FloatArray) -> FloatArray:
            return (u.reshape(r.shape) @ preconditioner).ravel()

        A, M = (
            scipy.sparse.linalg.LinearOperator((r.size, r.size), own, dtype=float)
            for own in (times, roughly_solved)
        )
        u, has_failed = scipy.sparse.linalg.cg(
            A, r.ravel(), rtol=0, atol=RESIDUAL, maxiter=self.most_steps, M=M
        )
        return None if has_failed else np.reshape(u, r.shape)
