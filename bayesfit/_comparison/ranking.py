"""Each of some independent groups' probability of being the best, and its expected loss.

Let f be a group's density, F(x) the probability that it is worse than x, and G(x) the probability
that all the others are. It is the best with probability integral f G dx. Its loss is the length of
the x that lie between it and the best, so has the mean integral F (1 - G) dx.

That loss is also the mean of the best less the group's own mean. So it is integrated only for the
*favourite*, the group with the best mean, and each other group adds its distance from that one.
"""

from bisect import bisect_left

import numpy as np

from bayesfit._comparison.integration import integrate
from bayesfit._comparison.lines import Heights, Line, line_for
from bayesfit._comparison.quantity import Quantity
from bayesfit._numeric import FloatArray

LOG_UNDERFLOW = -745.0
"""The log of the least float above zero."""


def rank_by_quadrature(quantity: Quantity, high_is_best: bool) -> tuple[FloatArray, FloatArray]:
    """It works in v, which is the line's u or else -u, so that a high v is better."""
    sign = 1 if high_is_best else -1
    line, kinds = line_for(quantity.parameter).distinct()
    counts = np.bincount(kinds)
    merits = sign * quantity.distribution.mean()[:, 0]
    favourite = int(np.nan_to_num(merits).argmax())
    own = kinds[favourite]
    own_line = line_for(quantity.parameter.rows([favourite]))

    def at(line: Line, v: FloatArray) -> Heights:
        """The cdf is now the probability of being worse, and the sf that of being better."""
        heights = line.at(sign * v)
        if quantity.typical:  # then x = e^u. Without a mean, the loss has no integral to find.
            heights = heights._replace(dx_du=np.exp(sign * v)[:, None] if quantity.has_mean else 0)
        return heights if high_is_best else heights._replace(cdf=heights.sf, sf=heights.cdf)

    def is_in_contest(v: float) -> bool:
        """Before this, one of the others is surely better. Nothing changes that at a lower v."""
        log_others_worse = _log_others_worse(at(line, np.array([v])), counts)
        return bool(log_others_worse.max() > LOG_UNDERFLOW)

    def is_past_all(v: float) -> bool:
        return not at(line, np.array([v])).sf.any()

    def in_contest(v: FloatArray) -> FloatArray:
        heights = at(line, v)
        log_others_worse = _log_others_worse(heights, counts)
        of_prob_best = heights.density * np.exp(log_others_worse)
        of_loss = -heights.cdf[:, [own]] * np.expm1(log_others_worse[:, [own]]) * heights.dx_du
        return np.hstack([of_prob_best, of_loss])

    def before_contest(v: FloatArray) -> FloatArray:
        heights = at(own_line, v)
        return heights.cdf * heights.dx_du

    edges = np.sort(sign * line.edges())
    first = max(bisect_left(edges, True, key=is_in_contest) - 1, 0)
    last = max(bisect_left(edges, True, key=is_past_all), first + 1)
    integrals = integrate(in_contest, edges[first : last + 1], len(counts) + 1)
    least_loss = integrals[-1]
    if first:
        least_loss += integrate(before_contest, edges[: first + 1], 1)[0]
    return integrals[kinds], least_loss + (merits[favourite] - merits)


def _log_others_worse(heights: Heights, counts: FloatArray) -> FloatArray:
    """log G for each kind of group, of which there are so many.

    The other kinds are summed from both sides, since the total less a kind's own would cancel.
    """
    log_worse = np.where(heights.sf < 0.5, np.log1p(-heights.sf), np.log(heights.cdf))
    by_kind = counts * log_worse
    sums = np.where(counts > 1, (counts - 1) * log_worse, 0)
    sums[:, 1:] += np.cumsum(by_kind[:, :-1], axis=1)
    sums[:, :-1] += np.cumsum(by_kind[:, :0:-1], axis=1)[:, ::-1]
    return sums
