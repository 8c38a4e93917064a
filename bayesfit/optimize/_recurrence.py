"""Plain SGD on tiny batches, a block of rows at a time. The iterates are those of the loop.

With rates R and a ridge P, both diagonal, batch number t makes the update

    x[t + 1] = A x[t] + R c + R sum(s_i d_i) / B,    where A = 1 - R P.

The sum is over its B rows, d_i is a row of the design, s_i is its score at the predictor
eta_i = d_i @ x[t], and c is constant. Measured as A^-t x[t], the iterate is a running sum of those
steps. So within a block, each predictor is linear in the scores of the earlier batches:

    eta = start + G s(eta),    for a strictly lower triangular G of the rows' inner products.

For squared loss that is a triangular system. Otherwise it is solved by sweeps, each of which makes
one more batch exact, and at a usual rate gains a digit or two in all the others.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy

from bayesfit._numeric import FloatArray
from bayesfit.optimize._linear_rows import Gathered

BLOCK_ROWS = 64
"""A row's share of Python's overhead falls with this, and its share of G rises."""
MOST_BATCH = 16
"""With larger batches, a block has too few of them to repay G."""
MOST_COORDINATES = 1000
"""With more, G takes longer than the loop."""
MOST_DECAY = 0.9
"""Of x in one update, by the ridge. With more, the powers of A could leave the range of floats."""
SETTLED = 1e-11
"""Sweeps end once they change the scores by this share. The iterates then have twelve digits."""


class Block(NamedTuple):
    """The updates of one block."""

    last: FloatArray
    iterates: Callable[[], FloatArray]
    """Gives the one after each batch, as rows."""


class Recurrence:
    """The updates of one epoch, in which the rates stay the same."""

    def __init__(
        self, batch_size: int, rates: FloatArray, scale: float, decay: FloatArray, push: FloatArray
    ) -> None:
        """`decay` is R P, `push` is R c, and `scale` multiplies the scores."""
        self.n_batches = BLOCK_ROWS // batch_size
        self.n_rows = self.n_batches * batch_size
        batch_of_row = np.arange(self.n_rows) // batch_size
        self.is_earlier = 1.0 * (batch_of_row[:, None] > batch_of_row)

        # A^t by logs, since 1 - decay would be rounded the same way at every update.
        self.powers = np.exp(np.outer(np.arange(self.n_batches + 1), np.log1p(-decay)))
        self.pushed = np.cumsum(np.vstack([0 * push, push / self.powers[1:]]), axis=0)
        self.row_powers = self.powers[batch_of_row]
        self.row_pushed = self.pushed[batch_of_row]
        self.row_rates = (rates * scale / batch_size / self.powers[1:])[batch_of_row]
        self.usual_sweeps = 1

    def blocks(self, x: FloatArray, rows: Gathered, anchor: FloatArray | None) -> Iterator[Block]:
        """The whole blocks among the rows, up to any whose sweeps overflow.

        With an `anchor`, each row's score there is taken off its own, as in SVRG.
        """
        count = len(rows.design) // self.n_rows
        design = rows.design[: count * self.n_rows].reshape(count, self.n_rows, len(x))
        readers = design * self.row_powers
        steps = design * self.row_rates
        grams = readers @ steps.mT
        grams *= self.is_earlier
        offsets = np.vecdot(readers, self.row_pushed)
        at_anchor = np.zeros(offsets.shape)
        if anchor is not None:
            whole = slice(offsets.size)
            at_anchor = rows.score_of(whole)(rows.design[whole] @ anchor).reshape(offsets.shape)
            offsets -= (grams @ at_anchor[..., None])[..., 0]

        for k in range(count):
            part = slice(k * self.n_rows, (k + 1) * self.n_rows)
            start = readers[k].dot(x) + offsets[k]
            if rows.curvature is None:
                scores = self._by_sweeps(rows.score_of(part), start, grams[k])
            else:
                scores = _by_substitution(
                    rows.score_of(part)(start), rows.curvature[part], grams[k]
                )
            if scores is None:
                return
            scores = scores - at_anchor[k]
            iterates = partial(self._iterates, x, scores, steps[k])
            x = self.powers[-1] * (x + self.pushed[-1] + scores.dot(steps[k]))
            yield Block(x, iterates)

    def _by_sweeps(
        self, score: Callable[[FloatArray], FloatArray], start: FloatArray, gram: FloatArray
    ) -> FloatArray | None:
        """A look at the change costs as much as a sweep, so it waits for the usual number."""
        scores = score(start)
        for sweep in range(1, self.n_batches):
            previous = scores
            scores = score(start + gram.dot(scores))
            if sweep >= self.usual_sweeps:
                change = scores - previous
                if not change.dot(change) > SETTLED**2 * scores.dot(scores):  # NaN ends it too
                    break
        self.usual_sweeps = sweep - 1 if sweep == self.usual_sweeps else sweep
        return scores if np.isfinite(scores.dot(scores)) else None

    def _iterates(self, x: FloatArray, scores: FloatArray, steps: FloatArray) -> FloatArray:
        by_batch = (scores[:, None] * steps).reshape(self.n_batches, -1, len(x)).sum(axis=1)
        return self.powers[1:] * (x + self.pushed[1:] + np.cumsum(by_batch, axis=0))


def _by_substitution(at_start: FloatArray, curvature: FloatArray, gram: FloatArray) -> FloatArray:
    """The scores are s = at_start - curvature * (G s). BLAS takes a unit diagonal as read."""
    lower = curvature[:, None] * gram
    return np.asarray(scipy.linalg.blas.dtrsv(lower.T, at_start, trans=1, diag=1))


def suits(batch_size: int, decay: FloatArray) -> bool:
    """Whether the recurrence is safe, and quicker than the loop."""
    is_small = batch_size <= MOST_BATCH and len(decay) <= MOST_COORDINATES
    return is_small and bool(abs(decay).max(initial=0) < MOST_DECAY)
