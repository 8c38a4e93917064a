"""A few components that stand in for the thousands of a predictive mixture.

The average of their cdfs would be noisy. But a component's cdf at any x is a smooth function of its
fields, such as a Poisson's mean. So it is regressed on a cubic in those fields, and the cubic is
averaged over all the components. That comes to giving the few other weights (the regression
estimator; Deville and Särndal, 1992), and its residuals show how far it can be trusted.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._numeric import BoolArray, FloatArray, Floats, IntArray, apply, slices

DEGREE = 3
"""Of the regression. With new rows ten times as wide as the posterior it leaves about 1e-6."""
COMPONENTS_PER_TERM = 6
"""So that the residuals have enough degrees of freedom to show their own size."""
LEAST_SAVING = 8
"""As a ratio of components. Less would not repay the regression."""
CELLS = 2**15
"""In each term's array at one time, so that all of them stay in the cache."""
JITTER = 1e-12
"""Added to the terms' cross-products, so that fields which move together leave them an inverse."""
STANDARD_ERRORS = 30
"""So many count as beyond doubt. The residuals are largest at far components, which few include."""
ROUND_OFF = 1e-10
"""The doubt that is left without any residuals, from the jitter and from rounding."""


@dataclass(frozen=True, eq=False)
class Thinned(ArrayDistribution):
    """It is no exact distribution, and serves only to guide a search for a quantile."""

    component: ArrayDistribution
    """Of shape (few, groups, parameters)."""
    terms: FloatArray
    """The regression's design, of shape (groups, parameters, few, terms)."""
    to_coefficients: FloatArray
    """Its pseudo-inverse."""
    weights: FloatArray
    """Of shape (groups, parameters, few)."""

    @classmethod
    def of(cls, component: ArrayDistribution, weights: FloatArray) -> "Thinned | None":
        """For a mixture's components and weights, unless they are few already."""
        fields = [own for own in component.parameters.values() if _varies(own)]
        powers = [
            chosen
            for degree in range(DEGREE + 1)
            for chosen in combinations_with_replacement(range(len(fields)), degree)
        ]
        count = COMPONENTS_PER_TERM * len(powers)
        if not fields or LEAST_SAVING * count > len(weights):
            return None
        few = np.searchsorted(np.cumsum(weights), (np.arange(count) + 0.5) / count)
        centres = [own[few].mean(axis=0) for own in fields]
        scales = [np.nan_to_num(1 / own[few].std(axis=0), posinf=0) for own in fields]

        def terms_at(chosen: IntArray | slice) -> list[FloatArray]:
            standard = [(own[chosen] - at) * by for own, at, by in zip(fields, centres, scales)]
            return _monomials(standard, powers)

        terms = np.moveaxis(_side_by_side(terms_at(few)), 0, -2)
        totals = [np.zeros(())] * len(powers)
        for part in slices(len(weights), CELLS / max(own[0].size for own in fields)):
            for j, term in enumerate(terms_at(part)):
                totals[j] = totals[j] + (term.T @ weights[part]).T
        means = _side_by_side(totals)

        jitter = JITTER * count * np.eye(len(powers))
        to_coefficients = np.linalg.solve(np.nan_to_num(terms.mT @ terms) + jitter, terms.mT)
        thinned = component.map(lambda own: np.asarray(own)[few] if _varies(own) else own)
        return cls(thinned, terms, to_coefficients, apply(to_coefficients.mT, means))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.component.shape[1:]

    @property
    def discrete(self) -> bool:
        return self.component.discrete

    def _average(self, values: Floats) -> FloatArray:
        by_cell = np.moveaxis(np.broadcast_to(values, self.component.shape), 0, -1)
        return np.vecdot(by_cell, self.weights)

    def support(self) -> tuple[Floats, Floats]:
        least, most = (
            np.broadcast_to(end, self.component.shape) for end in self.component.support()
        )
        return least[0], most[0]

    def mean(self) -> FloatArray:
        return self._average(self.component.mean())

    def sd(self) -> FloatArray:
        between = (self.component.mean() - self.mean()) ** 2
        return np.sqrt(self._average(self.component.sd() ** 2 + between))

    def cdf(self, x: Floats) -> FloatArray:
        return self._average(self.component.cdf(x))

    def sf(self, x: Floats) -> FloatArray:
        return self._average(self.component.sf(x))

    def logpdf(self, x: Floats) -> FloatArray:
        return np.log(self._average(np.exp(self.component.logpdf(x))))

    def is_surely_quantile(self, k: FloatArray, q: Floats) -> BoolArray:
        """Whether the whole mixture's cdf is below q at the count k - 1, and above it at k."""
        before, before_doubt = self._cdf_and_doubt(k - 1)
        at, at_doubt = self._cdf_and_doubt(k)
        # Weights this uneven mean that the few lack far components, and the cubic extrapolates.
        is_supported = np.vecdot(self.weights, self.weights) < 1
        return is_supported & (before + before_doubt < q) & (at - at_doubt > q)

    def _cdf_and_doubt(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        values = np.moveaxis(self.component.cdf(x), 0, -1)
        residuals = values - apply(self.terms, apply(self.to_coefficients, values))
        variance = (residuals**2).mean(-1) * np.vecdot(self.weights, self.weights)
        return np.vecdot(values, self.weights), STANDARD_ERRORS * np.sqrt(variance) + ROUND_OFF


def _varies(field: Floats) -> bool:
    """Whether it has an axis of components."""
    return np.ndim(field) == 3 and len(np.asarray(field)) > 1


def _monomials(fields: list[FloatArray], powers: list[tuple[int, ...]]) -> list[FloatArray]:
    """For each choice of fields, their product. The shorter choices must come first."""
    products = {(): np.ones((len(fields[0]), 1, 1))}
    for chosen in powers[1:]:
        last = fields[chosen[-1]]
        products[chosen] = products[chosen[:-1]] * last if len(chosen) > 1 else last
    return list(products.values())


def _side_by_side(arrays: list[FloatArray]) -> FloatArray:
    return np.stack(np.broadcast_arrays(*arrays), axis=-1)
