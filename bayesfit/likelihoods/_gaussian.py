"""Gaussian measurements: of one variable, of its log, and of several."""

from collections.abc import Hashable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bayesfit._data.batch import Batch
from bayesfit._data.column import Column
from bayesfit._data.labels import declared
from bayesfit._data.schema import Response
from bayesfit._distributions import wishart
from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.gamma import InverseGamma
from bayesfit._distributions.gaussian import MultivariateNormal
from bayesfit._distributions.observations import Exponentiated
from bayesfit._distributions.symmetric import Normal, StudentT
from bayesfit._errors import DataError, ModelError, check_size, listing
from bayesfit._functions.base import LikelihoodFunction
from bayesfit._functions.gaussian import Mean, MeanVariance, Variance
from bayesfit._functions.multivariate import MeanCovariance, MeanVector
from bayesfit._numeric import Array
from bayesfit._statistics.factor import TriangularFactor
from bayesfit._statistics.moments import Moments
from bayesfit._statistics.reduced import Reduced
from bayesfit._usage import constructor_usage
from bayesfit.likelihoods._base import Likelihood
from bayesfit.likelihoods._inputs import NewData
from bayesfit.likelihoods._linear import linear_predictive
from bayesfit.parameters import COVARIANCE, REAL, VARIANCE, Parameter
from bayesfit.parameters._parameter import ParameterVector
from bayesfit.priors import Prior


@dataclass(frozen=True, repr=False)
class _Univariate(Likelihood):
    _: KW_ONLY
    mean: float | None = None
    sd: float | None = None

    def __post_init__(self) -> None:
        self._set_number("mean", positive=False)
        self._set_number("sd")
        if self.mean is not None and self.sd is not None:
            raise ModelError("With both mean= and sd= known, there is nothing to estimate.")

    @property
    def parameters(self) -> tuple[Parameter, ...]:  # type: ignore[override]
        if self.sd is not None:
            return (Parameter("mean", REAL),)
        if self.mean is not None:
            return (Parameter("variance", VARIANCE),)
        return Parameter("mean", REAL), Parameter("variance", VARIANCE, auxiliary=True)

    @property
    def noise_sd(self) -> float | None:
        return self.sd

    @property
    def has_unknown_noise(self) -> bool:
        return self.mean is None and self.sd is None

    def _normal(self, mean: Array | None = None, variance: Array | None = None) -> Normal:
        """From those of the parameters that are unknown."""
        loc = self.mean if mean is None else mean
        scale = self.sd if variance is None else np.sqrt(variance)
        assert loc is not None and scale is not None
        return Normal(loc, scale)

    def likelihood_function(self, data: Reduced, prior: Prior) -> LikelihoodFunction:
        assert isinstance(data.statistics, Moments)
        shared = self.parameter_vector(), data.groups, data.n, data.statistics
        if self.sd is not None:
            return Mean(*shared, self.sd)
        if self.mean is not None:
            return Variance(*shared, self.mean)
        return MeanVariance(*shared)

    def predictive(self, posterior: ArrayDistribution, new: NewData) -> ArrayDistribution | None:
        if isinstance(posterior, InverseGamma) and self.mean is not None:
            shape, scale = posterior.rows(new.codes).parameters.values()
            return StudentT(self.mean, np.sqrt(scale / shape), 2 * shape)
        if isinstance(posterior, Normal) and self.sd:
            mean, spread = posterior.rows(new.codes).parameters.values()
            return Normal(mean, np.hypot(spread, self.sd))
        return linear_predictive(posterior, new, True, self.sd)


@constructor_usage(
    "Gaussian(), or Gaussian(sd=2) if the sd is known. For a prior, use priors.Gaussian."
)
@dataclass(frozen=True, repr=False)
class Gaussian(_Univariate):
    """Measurements with a `mean` and a `variance`. Give `sd=` or `mean=` if one is known.

    Examples
    --------
    >>> import bayesfit as bf
    >>> bf.fit(Gaussian(sd=2), bf.priors.Gaussian(0, sd=1), [1, 2, 3, 6]).posterior
    Gaussian(mean=1.5, sd=0.707107)
    """

    forms = {"Gaussian(sd)": Mean, "Gaussian(mean)": Variance, "Gaussian": MeanVariance}  # noqa: RUF012

    def distribution(self, mean: Array | None = None, variance: Array | None = None) -> Normal:
        return self._normal(mean, variance)

    def reduce(self, batch: Batch, keep_rows: bool) -> Moments:
        return Moments.of(batch, batch.y.values)


@constructor_usage("LogNormal(), or LogNormal(sd=0.5) if the sd of the log is known.")
@dataclass(frozen=True, repr=False)
class LogNormal(_Univariate):
    """Positive values whose log is Gaussian. The parameters are those of the log.

    Examples
    --------
    >>> import bayesfit as bf
    >>> bf.fit(LogNormal(), bf.priors.Flat(), [0.5, 1, 2]).mle.round(3).tolist()
    [0.0, 0.32]
    """

    forms = {"LogNormal(sd)": Mean, "LogNormal(mean)": Variance, "LogNormal": MeanVariance}  # noqa: RUF012

    def response(self, given: Mapping[str, Any]) -> Response:
        return "positive"

    def distribution(
        self, mean: Array | None = None, variance: Array | None = None
    ) -> Exponentiated:
        return Exponentiated(self._normal(mean, variance))

    def check(self, y: Column) -> None:
        y.require(y.values > 0, "a log-normal value must be above 0.")

    def reduce(self, batch: Batch, keep_rows: bool) -> Moments:
        self.check(batch.y)
        logs = np.log(batch.y.values)
        return Moments.of(batch, logs, log_jacobian=-logs)

    def observation(self, theta: Array, new: NewData, data: Reduced) -> ArrayDistribution:
        """Of log y, as is `predictive`."""
        by_row = np.broadcast_to(theta, (len(theta), len(new), theta.shape[-1]))
        return self._normal(**self.parameter_vector().by_name(by_row))

    def expected(self, theta: Array, new: NewData, data: Reduced) -> Array:
        return Exponentiated(self.observation(theta, new, data)).mean()

    def observed(self, predictive: ArrayDistribution) -> ArrayDistribution:
        return Exponentiated(predictive, light=self.sd is not None)


@dataclass(frozen=True, repr=False)
class MultivariateGaussian(Likelihood):
    """Rows of several measurements, whose covariance is estimated unless `cov` is given.

    Each mean goes by its column's name; then come `var[a]` and `cov[a, b]`.

    Examples
    --------
    >>> import bayesfit as bf
    >>> rows = {"a": [0, 1, 2, 5], "b": [1, 0, 2, 1]}
    >>> bf.fit(MultivariateGaussian(), bf.priors.Flat(), rows).mle.round(3).to_dict()
    {'a': 2.0, 'b': 1.0, 'var[a]': 3.5, 'var[b]': 0.5, 'cov[a, b]': 0.25}
    """

    cov: Any = None
    columns: tuple[Hashable, ...] | None = field(default=None, kw_only=True)
    """The labels of `cov`, taken from it if it is a DataFrame."""
    forms = {"MultivariateGaussian(cov)": MeanVector, "MultivariateGaussian": MeanCovariance}  # noqa: RUF012

    def __post_init__(self) -> None:
        if self.cov is not None:
            matrix, names = wishart.covariance(self.cov, "MultivariateGaussian's cov")
            object.__setattr__(self, "cov", tuple(map(tuple, matrix.tolist())))
            object.__setattr__(self, "columns", names or self.columns)

    @property
    def goes_by_position(self) -> bool:
        return self.cov is not None and self.columns is None

    def response(self, given: Mapping[str, Any]) -> Response:
        return "table"

    def classes_of(self, batch: Batch) -> pd.Index:
        count = batch.y.values.shape[1]
        names = batch.y.headers or self.columns or tuple(f"y{j}" for j in range(count))
        size = count if self.cov is None else len(self.cov)
        if size != count or set(names) != set(self.columns or names):
            raise DataError(
                f"y has {count} columns, {listing(batch.y.headers or ())}, but cov is for "
                f"{listing(self.columns) if self.columns else size}."
            )
        return declared(names, "y")

    def reduce(self, batch: Batch, keep_rows: bool) -> TriangularFactor:
        table, count = batch.y.values[:], len(self.classes_of(batch))
        check_size(
            4 * batch.n_groups * count**2, f"A covariance of {count:,} columns", "Use fewer."
        )
        return TriangularFactor.of(
            table[:, :-1], table[:, -1], batch.get("frequency"), batch.codes, batch.n
        )

    def likelihood_function(self, data: Reduced, prior: Prior) -> LikelihoodFunction:
        assert data.classes is not None
        if self.columns:
            data = data.with_classes(pd.Index(self.columns, tupleize_cols=False))
        assert isinstance(data.statistics, TriangularFactor)
        columns = self.columns or tuple(data.classes)  # type: ignore[arg-type]
        means = Parameter("mean", REAL, entries=columns)
        shared = data.groups, data.n, data.statistics
        if self.cov is not None:
            return MeanVector(ParameterVector((means,)), *shared, np.array(self.cov))
        cells = wishart.cell_names(columns)[len(columns) :]
        cov = Parameter("cov", COVARIANCE, auxiliary=True, entries=cells)
        return MeanCovariance(ParameterVector((means, cov)), *shared)

    def output_names(self, data: Reduced, prior: Prior) -> tuple[Hashable, ...]:
        assert data.classes is not None
        return self.columns or tuple(data.classes)

    def expected(self, theta: Array, new: NewData, data: Reduced) -> Array:
        assert data.classes is not None
        return np.broadcast_to(theta, (len(theta), len(new), theta.shape[-1]))[
            ..., : len(data.classes)
        ]

    def observation(self, theta: Array, new: NewData, data: Reduced) -> ArrayDistribution:
        return wishart.SharedCovariance(self.expected(theta, new, data), self.cov)

    def predictive(self, posterior: ArrayDistribution, new: NewData) -> ArrayDistribution | None:
        if not isinstance(posterior, MultivariateNormal | wishart.NormalInverseWishart):
            return None
        own = posterior.rows(new.codes)
        if isinstance(own, MultivariateNormal):
            return MultivariateNormal(own.loc, wishart.cholesky(own.cov + np.array(self.cov)))
        assert isinstance(own, wishart.NormalInverseWishart)
        return own.predictive()
