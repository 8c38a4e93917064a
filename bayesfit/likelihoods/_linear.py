"""Linear regression."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bayesfit._data.batch import Batch
from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.gaussian import MultivariateNormal, NormalInverseGamma
from bayesfit._distributions.labels import Labels
from bayesfit._distributions.symmetric import Normal
from bayesfit._errors import ModelError, check_size
from bayesfit._functions.linear import KnownNoise, Linear, UnknownNoise
from bayesfit._numeric import Array
from bayesfit._statistics.factor import TriangularFactor
from bayesfit._statistics.reduced import Reduced
from bayesfit._statistics.rows import Rows
from bayesfit._usage import constructor_usage
from bayesfit.likelihoods._base import Likelihood, NewData, parameter_names


@constructor_usage("LinearRegression(sd=None, intercept=True). A penalty goes in the prior.")
@dataclass(frozen=True, repr=False)
class LinearRegression(Likelihood):
    """y = intercept + X w + Gaussian noise, whose `sd` is estimated unless it is given.

    Examples
    --------
    >>> import bayesfit as bf
    >>> fit = bf.fit(LinearRegression(sd=1), bf.priors.Gaussian(sd=1), [1, 3, 5], X=[0, 1, 2])
    >>> fit.mle.round(3).tolist(), fit.map.round(3).tolist()
    ([1.0, 2.0], [1.667, 1.333])
    """

    sd: float | None = None
    intercept: bool = True
    inputs = ("X",)
    _forms = {"LinearRegression(sd)": KnownNoise, "LinearRegression": UnknownNoise}  # noqa: RUF012

    def __post_init__(self) -> None:
        self._set_number("sd")

    def _penalty_terms(self) -> tuple[float | None, tuple[str, ...]]:
        return self.sd and self.sd * self.sd, ()

    def reduce(self, batch: Batch, keep_rows: bool) -> TriangularFactor | Rows:
        X = batch.get("X", np.empty((batch.size, 0)))
        if keep_rows or sparse.issparse(X):
            return Rows.of(batch)
        if batch.codes is not None:
            width = X.shape[1] + 1
            check_size(
                batch.n_groups * width * min(width, np.bincount(batch.codes).max(initial=0)),
                f"{batch.n_groups:,} regressions on {width - 1:,} columns",
                "Fit fewer groups at a time.",
            )
        return TriangularFactor.of(
            X, batch.y.values, batch.get("frequency"), batch.codes, batch.n, self.intercept
        )

    def _function(self, data: Reduced, prior: object) -> Linear:
        assert isinstance(data.statistics, TriangularFactor | Rows)
        names, intercepts = coefficients(data, self.intercept)
        labels = Labels(
            data.groups, parameter_names(*names, *["noise_variance"] * (self.sd is None))
        )
        kind = UnknownNoise if self.sd is None else KnownNoise
        return kind(labels, data.n, data.statistics, intercepts, self.sd, self.intercept)

    def _observation(self, theta: Array, new: NewData, data: Reduced) -> ArrayDistribution:
        return Normal(new.linear(theta, self.intercept), self.sd or np.sqrt(theta[..., -1:]))

    def _predictive(self, posterior: ArrayDistribution, new: NewData) -> ArrayDistribution | None:
        return linear_predictive(posterior, new, self.intercept, self.sd)


def coefficients(data: Reduced, intercept: bool) -> tuple[tuple[object, ...], Array]:
    """The coefficients' names, and which of them is the intercept."""
    if not data.features and not intercept:
        raise ModelError(
            "The model has no coefficients: give X= or formula=, or keep the intercept."
        )
    names = ("intercept",) * intercept + data.features
    return names, np.arange(len(names)) < intercept


def linear_predictive(
    posterior: ArrayDistribution, new: NewData, intercept: bool, sd: float | None
) -> ArrayDistribution | None:
    """A new y is the uncertain mean plus noise, so their variances add."""
    if isinstance(posterior, MultivariateNormal):
        mean = posterior.project(new.design(intercept), new.codes)
        return Normal(mean.loc, np.hypot(mean.scale, sd or 0))
    if isinstance(posterior, NormalInverseGamma):
        mean = posterior.normal.project(new.design(intercept), new.codes)
        return posterior.student(Normal(mean.loc, np.hypot(mean.scale, 1)), new.codes)
    observe = getattr(posterior, "observe", None)
    return observe(new.design(intercept)) if observe else None
