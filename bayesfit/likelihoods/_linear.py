"""Linear regression."""

from dataclasses import dataclass

import numpy as np
import scipy

from bayesfit._data.batch import Batch
from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.gaussian import MultivariateNormal, NormalInverseGamma
from bayesfit._distributions.symmetric import Normal
from bayesfit._errors import check_size
from bayesfit._functions.base import NOISE_SD, NOISE_VARIANCE, regression_parameters
from bayesfit._functions.linear import KnownNoise, Linear, UnknownNoise
from bayesfit._functions.ridge_posterior import RidgePosterior
from bayesfit._numeric import FloatArray, Floats
from bayesfit._statistics.factor import TriangularFactor
from bayesfit._statistics.reduced import Reduced
from bayesfit._statistics.rows import Rows
from bayesfit._usage import constructor_usage
from bayesfit.likelihoods._inputs import NewData
from bayesfit.likelihoods._noise import WithNoise
from bayesfit.likelihoods._observations import Observations
from bayesfit.likelihoods._regression import LinearPredictor
from bayesfit.priors import Prior


class GaussianNoise(WithNoise):
    """A regression whose y is its expected value plus Gaussian noise."""

    _noise_variance = NOISE_VARIANCE
    _noise_sd = NOISE_SD

    @property
    def inputs(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("X", "se") if self.sd is None else ("X",)

    def penalty_terms(self) -> tuple[float | None, tuple[str, ...]]:
        return None if self.sd is None else self.sd * self.sd, ()

    def observation(self, theta: FloatArray, new: NewData, data: Reduced) -> ArrayDistribution:
        return Normal(self.expected(theta, new, data), self._sd_at(theta, new))


@constructor_usage("LinearRegression(sd=None, intercept=True). A penalty goes in the prior.")
@dataclass(frozen=True, repr=False)
class LinearRegression(GaussianNoise, LinearPredictor):
    """y = intercept + X w + Gaussian noise.

    Parameters
    ----------
    sd
        Of the noise, if it is known. Otherwise its `noise_variance` is estimated, or its
        `noise_sd` if the prior names that. With `se=` in the call, each row has its own.
    intercept
        Whether there is one. It is flat unless the prior names it.

    Examples
    --------
    >>> import bayesfit as bf
    >>> fit = bf.fit(LinearRegression(sd=1), bf.priors.Gaussian(sd=1), [1, 3, 5], X=[0, 1, 2])
    >>> fit.mle.round(3).tolist(), fit.map.round(3).tolist()
    ([1.0, 2.0], [1.667, 1.333])
    """

    sd: float | None = None
    intercept: bool = True
    forms = {"LinearRegression(sd)": KnownNoise, "LinearRegression": UnknownNoise}  # noqa: RUF012
    is_linear = True

    def __post_init__(self) -> None:
        self._set_number("sd")

    def reduce(self, batch: Batch, keep_rows: bool) -> TriangularFactor | Rows:
        X = batch.get("X", np.empty((batch.size, 0)))
        if keep_rows or scipy.sparse.issparse(X):
            return Rows.of(batch)
        if batch.codes is not None:
            width = X.shape[1] + 1
            largest_group = np.bincount(batch.codes).max(initial=0)
            check_size(
                batch.n_groups * width * min(width, largest_group),
                f"{batch.n_groups:,} regressions on {width - 1:,} columns",
                "Fit fewer groups at a time.",
            )
        refined_for = None if batch.are_cells else self.intercept
        return TriangularFactor.of(
            X, batch.y.values, batch.get("frequency"), batch.codes, batch.n, refined_for
        )

    def likelihood_function(self, data: Reduced, prior: Prior) -> Linear:
        assert isinstance(data.statistics, TriangularFactor | Rows)
        self._require_coefficients(data)
        names = ("intercept", *data.features) if self.intercept else data.features
        parameters = regression_parameters(names, (0,) if self.intercept else (), self._auxiliary)
        sd = self.noise_sd
        kind = UnknownNoise if sd is None else KnownNoise
        return kind(
            parameters, data.groups, data.n, data.statistics, sd, data.log_jacobian, self.intercept
        )

    def expected(self, theta: FloatArray, new: NewData, data: Reduced) -> FloatArray:
        return new.linear(theta, self.intercept)

    def predictor_derivatives(
        self, theta: FloatArray, rows: Observations, data: Reduced
    ) -> tuple[FloatArray, FloatArray]:
        point = theta[None, None]
        residuals = rows.y[:, None] - self.expected(point, rows.new, data)[0]
        precision = np.broadcast_to(self._sd_at(point[0], rows.new) ** -2, residuals.shape)
        return residuals * precision, precision[..., None]

    def predictive(self, posterior: ArrayDistribution, new: NewData) -> ArrayDistribution | None:
        return linear_predictive(posterior, new, self.intercept, self._known_sd(new))


def linear_predictive(
    posterior: ArrayDistribution, new: NewData, intercept: bool, sd: Floats | None
) -> ArrayDistribution | None:
    """A new y is the uncertain mean plus noise, so their variances add."""
    if isinstance(posterior, MultivariateNormal):
        mean = posterior.project(new.design(intercept), new.codes)
        return Normal(mean.loc, np.hypot(mean.scale, 0 if sd is None else sd))
    if isinstance(posterior, NormalInverseGamma):
        mean = posterior.normal.project(new.design(intercept), new.codes)
        return posterior.student(Normal(mean.loc, np.hypot(mean.scale, 1)), new.codes)
    if isinstance(posterior, RidgePosterior):
        return posterior.observe(new.design(intercept), new.se)
    return None
