"""Whether a mixed model's posterior exists, and which moments it has.

A tail has the index a if the mass beyond x falls as x^-a. As an sd grows, each level whose rows
bound its effect divides the likelihood by that sd. Each flat coefficient that the effects could
stand in for gives one such factor back, as its own range grows with the sd. So

    the index of an sd = its prior's + the levels that bound their effect - those coefficients.

With G groups and a flat intercept that is G under the default prior, and G - 2 under a flat one.
The two counts are read off the slope of the working linear model's likelihood, far out.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._errors import listing
from bayesfit._functions.results import Flag
from bayesfit._inference.cone import Subspace, span_of_cone
from bayesfit._inference.multilevel.point import Point
from bayesfit._inference.multilevel.problem import Problem
from bayesfit._multilevel.columns import whitening
from bayesfit._multilevel.combinations import Combinations
from bayesfit._multilevel.factors import Factor, Spread
from bayesfit._multilevel.given import Given
from bayesfit._multilevel.moments import moments
from bayesfit._numeric import FloatArray, IntArray, norm

LIGHT = 6
"""A tail with a greater index than this has all the moments that matter, and is not measured."""
FAR = 1e3 * np.array([1, np.e])
"""Two sds a factor of e apart, in noise sds or as multiples of the mode's."""
FAR_IN_PRIOR = 1e9
"""Times its median, where a prior's tail has taken its final shape."""
SCREENS = ((30, 20), (100, 40), (300, 80), (1000, 160))
"""So many levels, with so many rows of each outcome, are searched in turn before all the rows."""
MOST_SEPARABLE_WORK = 2e10
"""Rows times the square of the columns. A search for separation then takes about half a minute."""
GROWS = 4.0
"""A variance that follows an sd grows by e^2 = 7.4 between those two, and any other not at all."""


def one_sided_levels(problem: Problem) -> tuple[IntArray, IntArray]:
    """For each sd, the levels whose rows all gain as its effect grows one way, and all its levels.

    Such a level, as one without any successes, does not bound its effect.
    """
    function, family_model = problem.function, problem.generalised
    one_sided, levels = np.zeros((2, function.n_sds), np.intp)
    for block in function.blocks:
        factor = function.factors[block.factor]
        if family_model is None:
            levels[block.sds] += np.count_nonzero(factor.sizes)
            continue
        signs = problem.row_signs
        for j, column in zip(block.sds, (factor.Z @ factor.inverse_basis)[:, block.terms].T):
            is_used = (abs(column) > 1e-9 * abs(column).max()) & ~np.isnan(signs)
            n_rows = factor.totals(1.0 * is_used)
            n_agreeing = abs(factor.totals(np.where(is_used, signs * np.sign(column), 0)))
            levels[j] += np.count_nonzero(n_rows)
            one_sided[j] += np.count_nonzero((n_agreeing == n_rows) & (n_rows > 0))
    return one_sided, levels


def _ever_more_rows(factor: Factor, signs: FloatArray) -> Iterator[IntArray]:
    """Those of each of the `SCREENS`, and then all. Levels with mixed outcomes come first."""
    n_informative = factor.totals(1.0 * ~np.isnan(signs))
    n_mixed = n_informative - abs(factor.totals(np.nan_to_num(signs)))
    level_ranks = np.argsort(np.argsort(-n_mixed, kind="stable"))[factor.codes]
    by_outcome = pd.Series(signs).groupby([factor.codes, signs], dropna=False)
    row_ranks = by_outcome.cumcount().to_numpy()
    for n_levels, n_rows in SCREENS:
        is_taken = (level_ranks < n_levels) & (row_ranks < n_rows)
        if not is_taken.all():
            yield np.flatnonzero(is_taken)
    yield np.arange(len(signs))


def _prior_index(prior: ArrayDistribution | None) -> float:
    if prior is None:
        return -1.0
    if np.isfinite(prior.support()[1]).all():
        return np.inf
    near, far = prior.logpdf(FAR_IN_PRIOR * FAR[:, None, None] * prior.centre()).ravel()
    return float(np.nan_to_num(np.round(near - far - 1, 3), nan=np.inf, posinf=np.inf))


@dataclass(frozen=True, eq=False)
class Tails:
    point: Point

    @property
    def _problem(self) -> Problem:
        return self.point.problem

    def _far_out(self, j: int) -> Spread:
        """Two nodes at which the sd at j is huge, and the others are zero."""
        function = self._problem.function
        lambdas = [np.zeros((len(FAR), *own.basis.shape)) for own in function.factors]
        for block in function.blocks:
            for term in (block.terms.start or 0) + np.flatnonzero(block.sds == j):
                direction = function.factors[block.factor].inverse_basis[:, term]
                size = max(1, abs(self.point.spread.lambdas[block.factor]).max())
                lambdas[block.factor][:, :, term] = np.outer(
                    size * FAR, direction / norm(direction)
                )
        twice = self.point.spread.at(np.zeros(len(FAR), np.intp))
        return twice._replace(lambdas=lambdas)

    @cached_property
    def of_sds(self) -> FloatArray:
        problem = self._problem
        one_sided, levels = one_sided_levels(problem)
        n_flat = np.count_nonzero(problem.coefficients.prior.improper)
        indices = np.full(len(levels), np.inf)
        for j, prior in enumerate(problem.natural.priors[: len(levels)]):
            known = _prior_index(prior) - one_sided[j]
            if j in problem.function.known_sds or known + levels[j] - n_flat > LIGHT:
                continue
            given = Given.of(self.point.working_model, problem.coefficients, self._far_out(j))
            near, far = given.log_volume - given.log_determinant / 2
            indices[j] = known + np.round(near - far)
        for position in range(len(problem.function.factors)):
            own = [
                j
                for block in problem.function.blocks
                if block.factor == position
                for j in block.sds
            ]
            of_priors = sum(_prior_index(problem.natural.priors[j]) for j in own)
            if np.isfinite(of_priors):
                power = self._bounding_power(position, enough=LIGHT - of_priors)
                indices[own] = np.minimum(indices[own], of_priors + power)
        return indices

    def _bounding_power(self, position: int, enough: float) -> float:
        """The power of a factor's sds by which the likelihood falls as they all grow together.

        Each effect's density falls as their inverse. Each direction of the effects and the flat
        coefficients that lowers no row's likelihood gives one such factor back. If a column
        separates the outcomes within every level, there can be more of those than effects.

        More rows can only raise the power. So it is given as infinite once some have over `enough`.
        """
        problem = self._problem
        is_shared = problem.function.n_sds < len(problem.function.blocks)
        if problem.generalised is None or is_shared:
            return np.inf
        factor = problem.function.factors[position]
        n_flat = np.count_nonzero(problem.coefficients.prior.improper)
        for rows in _ever_more_rows(factor, problem.row_signs):
            n_columns = n_flat + len(np.unique(factor.codes[rows])) * len(factor.terms)
            if len(rows) * n_columns**2 > MOST_SEPARABLE_WORK:
                return np.inf
            power = self._power_of_rows(factor, rows)
            if power > enough:
                return np.inf
        return power

    def _power_of_rows(self, factor: Factor, rows: IntArray) -> int:
        function, signs = self._problem.function, self._problem.row_signs[rows]
        flat = np.flatnonzero(self._problem.coefficients.prior.improper)
        X = function.X[flat].times(whitening(function.root[:, flat]))
        levels, codes = np.unique(factor.codes[rows], return_inverse=True)
        Z = np.zeros((len(rows), len(levels), len(factor.terms)))
        Z[np.arange(len(rows)), codes] = factor.Z[rows]
        design = np.hstack([X[rows] * np.sqrt(len(X)), Z.reshape(len(rows), -1)])
        everything = Subspace.spanned_by(np.eye(design.shape[1]))
        rising = (signs[:, None] * design)[abs(signs) == 1]
        free, _ = span_of_cone(everything.holding(design[signs == 0]), rising)
        return len(levels) * len(factor.terms) - free.dimension

    @cached_property
    def of_noise(self) -> float:
        """That of its sd, from the rows that the flat coefficients leave."""
        problem = self._problem
        if problem.linear is None or problem.linear.sd is not None:
            return np.inf
        prior = problem.model.joint.marginal(problem.model.joint.size - 1)
        power = 1 if problem.linear.reports_sd else 2
        own = 0.0 if prior is None else power * _prior_index(prior)
        n_flat = problem.coefficients.size - len(problem.coefficients.working_rows)
        return float(own + problem.function.n[0] - n_flat)

    def of(self, wanted: Combinations) -> FloatArray:
        """For each quantity, the least index among the sds that its variance grows with."""
        indices = np.full(len(wanted), self.of_noise)
        for j in np.flatnonzero(self.of_sds <= LIGHT).tolist():
            model, coefficients = self.point.working_model, self._problem.coefficients
            _, (near, far) = moments(model, coefficients, self._far_out(j), wanted)
            indices = np.where(far > GROWS * near, np.minimum(indices, self.of_sds[j]), indices)
        return indices

    @cached_property
    def of_others(self) -> FloatArray:
        """For the lower and the upper tail of the sds, correlations and auxiliary parameters."""
        problem = self._problem
        function = problem.function
        indices = np.full((2, function.parameters.size - function.n_coefficients), np.inf)
        indices[1, : function.n_sds] = np.minimum(self.of_sds, self.of_noise)
        if problem.linear is not None and problem.linear.sd is None:
            indices[1, -1] = self.of_noise / (1 if problem.linear.reports_sd else 2)
        return indices

    @cached_property
    def of_parameters(self) -> FloatArray:
        own = self.of(Combinations.of_coefficients(self._problem.function))
        return np.hstack([np.array([own, own]), self.of_others])

    def why_improper(self) -> Flag | None:
        is_endless = self.of_others[1] <= 0
        if not is_endless.any():
            return None
        function = self._problem.function
        names = listing(np.array(function.names[function.n_coefficients :], object)[is_endless])
        message = (
            f"The posterior is improper: it has unlimited mass at large values of {names}, since "
            "there are too few groups, or the outcomes can be fitted perfectly within each. Give "
            "it a prior with a lighter tail, such as HalfNormal, by name in priors.ByName."
        )
        return Flag("improper_posterior", message)
