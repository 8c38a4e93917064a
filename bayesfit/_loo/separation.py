"""Held-out rows to which an infinite estimate gives no probability.

If the other rows are separated, their fit goes on improving along every direction d that lowers
none of their *margins* a'd. Each such direction leads to a best fit. If one of them lowers a margin
of the held-out row, that fit gives the row no probability. By Farkas's lemma none does just when
each of the row's margins is a sum of the others' with weights of 0 or more.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy
from scipy import special

from bayesfit._functions.generalised import Generalised
from bayesfit._loo.approximation import Scores
from bayesfit._loo.parts import Part
from bayesfit._numeric import BoolArray, FloatArray, IntArray, triangle
from bayesfit.likelihoods._inputs import NewData
from bayesfit.parameters._parameter import ParameterVector

UNCERTAIN = 0.01
"""A margin with more probability left to gain is not separated, so no such direction moves it."""
ROUND_OFF = 1e-8
"""Of a margin's gradient, whose columns have an sd of 1."""
DECIMALS = 7
"""Of two gradients of unit length. If so many agree, they point the same way."""


class Margins(NamedTuple):
    rows: IntArray
    gradients: FloatArray
    """In the parameters that are free to diverge."""
    remaining: FloatArray
    """As in `Recession`. At 1, the row loses as the margin moves either way."""


def penalty(part: Part, theta: FloatArray, estimator: str, row: int) -> float:
    """0 or -inf for a row that the separated fit theta lacked, or NaN if it is not identified."""
    margins = _margins(part, theta, estimator)
    if margins is None or part.rows.frequency[row] > 1:
        return 0.0
    is_own = margins.rows == row
    cone = _Cone.of(margins, held=(margins.remaining > UNCERTAIN) & ~is_own)
    return cone.penalty(row)


def mark_lost_rows(scores: Scores, part: Part, estimator: str) -> None:
    """In a fit that is separated with all its rows, those that no other row keeps on their side."""
    margins = _margins(part, part.theta(estimator), estimator)
    if margins is None:
        return
    cone = _Cone.of(margins, held=margins.remaining > UNCERTAIN)
    for row in cone.lone_rows(part.rows.frequency):
        found = cone.penalty(row)
        if found:
            scores.values[row], scores.influence[row] = found, 0
        if found == -np.inf:
            return


@dataclass(frozen=True, eq=False)
class _Cone:
    """The margins that can move, as unit vectors within the directions that move no other."""

    rows: IntArray
    vectors: FloatArray
    remaining: FloatArray

    @classmethod
    def of(cls, margins: Margins, held: BoolArray) -> "_Cone":
        _, singular, right = np.linalg.svd(triangle(margins.gradients[held]))
        vectors = margins.gradients @ right[singular <= ROUND_OFF].T
        lengths = np.linalg.norm(vectors, axis=1)
        moves = (lengths > ROUND_OFF) & ~held
        unit_vectors = vectors[moves] / lengths[moves, None]
        return cls(margins.rows[moves], unit_vectors, margins.remaining[moves])

    def lone_rows(self, frequency: FloatArray) -> list[int]:
        """Those with a margin that no other observation has, the least certain first."""
        if not len(self.rows):
            return []
        _, way = np.unique(self.vectors.round(DECIMALS) + 0.0, axis=0, return_inverse=True)
        is_lone = np.bincount(way.ravel(), frequency[self.rows])[way.ravel()] == 1
        order = np.argsort(-self.remaining[is_lone], kind="stable")
        return list(dict.fromkeys(self.rows[is_lone][order].tolist()))

    def penalty(self, row: int) -> float:
        is_own = self.rows == row
        others = self.vectors[~is_own].T
        found = 0.0
        for vector, remaining in zip(self.vectors[is_own], self.remaining[is_own]):
            if not others.size or _distance_from_span(others, vector) > 10.0**-DECIMALS:
                found = np.nan
            elif remaining == 1 or scipy.optimize.nnls(others, vector)[1] > 10.0**-DECIMALS:
                return -np.inf
        return found


def _distance_from_span(columns: FloatArray, vector: FloatArray) -> float:
    _, singular, right = np.linalg.svd(triangle(columns.T))
    return float(np.linalg.norm(right[singular <= ROUND_OFF] @ vector))


def _margins(part: Part, theta: FloatArray, estimator: str) -> Margins | None:
    found = part.regression()
    if found is None:
        return None
    function, new = found
    family, count = function.family, len(function.coefficients)
    auxiliary = ParameterVector(tuple(family.auxiliary))
    values = theta[len(theta) - auxiliary.size :]
    is_free = part.model.is_improper | (estimator == "mle")
    is_free = np.append(is_free[:count], is_free[len(theta) - auxiliary.size :])
    eta = new.linear(theta[None, None], function.intercept, family.outputs)[0].T
    # Centring the columns changes nothing if free intercepts or cut points can make up for it.
    shifts = is_free[count:] if family.has_cut_points else is_free[:count][function.intercepts]
    design = _standardised(function, new, centred=bool(len(shifts) and shifts.all()))

    if family.has_cut_points:
        margins = _between_cut_points(part.rows.y, eta[0], values, design)
        return margins._replace(gradients=margins.gradients[:, is_free])
    given = part.rows.given(family.inputs) | auxiliary.by_name(values)
    rows, directions, remaining = family.recession_directions(part.rows.y, eta, **given)
    gradients = (directions[:, :, None] * design[rows, None, :]).reshape(len(rows), -1)
    return Margins(rows, gradients[:, is_free[:count]], remaining)


def _standardised(function: Generalised, new: NewData, centred: bool) -> FloatArray:
    design = new.design(function.intercept)
    slopes = design[:, int(function.intercept) :]
    if centred:
        slopes -= slopes.mean(0)
    sizes = np.sqrt((slopes**2).mean(0))
    slopes /= np.where(sizes > 0, sizes, 1)
    return design


def _between_cut_points(
    y: IntArray, eta: FloatArray, cuts: FloatArray, design: FloatArray
) -> Margins:
    """A row gains as the cut point above its category rises, and as the one below it falls."""
    has_top, has_bottom = np.flatnonzero(y < len(cuts)), np.flatnonzero(y > 0)
    rows = np.append(has_top, has_bottom)
    cut = np.append(y[has_top], y[has_bottom] - 1)
    sign = np.append(np.ones(len(has_top)), -np.ones(len(has_bottom)))
    gradients = sign[:, None] * np.hstack([-design[rows], np.eye(len(cuts))[cut]])
    return Margins(rows, gradients, special.expit(-sign * (cuts[cut] - eta[rows])))
