"""Gaussian measurements: of one variable, of its log, and of several."""

from collections.abc import Hashable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bayesfit._data.batch import Batch
from bayesfit._data.labels import declared
from bayesfit._data.schema import Response
from bayesfit._distributions import wishart
from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.gamma import InverseGamma
from bayesfit._distributions.gaussian import MultivariateNormal
from bayesfit._distributions.labels import Labels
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
from bayesfit.likelihoods._base import Likelihood, NewData, parameter_names
from bayesfit.likelihoods._linear import linear_predictive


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

    def _function(self, data: Reduced, prior: object) -> LikelihoodFunction:
        assert isinstance(data.statistics, Moments)
        if self.sd is not None:
            return Mean(Labels(data.groups, ("mean",)), data.n, data.statistics, self.sd)
        if self.mean is not None:
            return Variance(Labels(data.groups, ("variance",)), data.n, data.statistics, self.mean)
        return MeanVariance(Labels(data.groups, ("mean", "variance")), data.n, data.statistics)

    def _observation(self, theta: Array, new: NewData, data: Reduced) -> ArrayDistribution:
        mean = theta[..., :1] if self.mean is None else self.mean
        return Normal(mean + 0 * new.size, self.sd or np.sqrt(theta[..., -1:]))

    def _predictive(self, posterior: ArrayDistribution, new: NewData) -> ArrayDistribution | None:
        if isinstance(posterior, InverseGamma):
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

    _forms = {"Gaussian(sd)": Mean, "Gaussian(mean)": Variance, "Gaussian": MeanVariance}  # noqa: RUF012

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

    _forms = {"LogNormal(sd)": Mean, "LogNormal(mean)": Variance, "LogNormal": MeanVariance}  # noqa: RUF012

    def response(self, given: Mapping[str, Any]) -> Response:
        return "positive"

    def reduce(self, batch: Batch, keep_rows: bool) -> Moments:
        batch.y.require(batch.y.values > 0, "a log-normal value must be above 0.")
        logs = np.log(batch.y.values)
        return Moments.of(batch, logs, -logs)

    def _expected(self, theta: Array, new: NewData, data: Reduced) -> Array:
        return Exponentiated(self._observation(theta, new, data)).mean()

    def _observed(self, predictive: ArrayDistribution) -> ArrayDistribution:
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
    _forms = {"MultivariateGaussian(cov)": MeanVector, "MultivariateGaussian": MeanCovariance}  # noqa: RUF012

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

    def _function(self, data: Reduced, prior: object) -> LikelihoodFunction:
        assert data.classes is not None
        if self.columns:
            data = data.with_classes(pd.Index(self.columns, tupleize_cols=False))
        assert isinstance(data.statistics, TriangularFactor)
        columns = self.columns or tuple(data.classes)  # type: ignore[arg-type]
        if self.cov is not None:
            return MeanVector(
                Labels(data.groups, columns), data.n, data.statistics, np.array(self.cov)
            )
        names = parameter_names(*wishart.cell_names(columns))
        return MeanCovariance(Labels(data.groups, names), data.n, data.statistics)

    def _outputs(self, data: Reduced, function: LikelihoodFunction) -> tuple[Hashable, ...]:
        return function.names[: function.statistics.origin.shape[1]]

    def _expected(self, theta: Array, new: NewData, data: Reduced) -> Array:
        assert data.classes is not None
        return theta[..., : len(data.classes)] + 0 * new.size

    def _observation(self, theta: Array, new: NewData, data: Reduced) -> ArrayDistribution:
        return wishart.SharedCovariance(theta + 0 * new.size, self.cov)

    def _predictive(self, posterior: ArrayDistribution, new: NewData) -> ArrayDistribution | None:
        if not isinstance(posterior, MultivariateNormal | wishart.NormalInverseWishart):
            return None
        own = posterior.rows(new.codes)
        if isinstance(own, MultivariateNormal):
            return MultivariateNormal(own.loc, wishart.cholesky(own.cov + np.array(self.cov)))
        assert isinstance(own, wishart.NormalInverseWishart)
        return own.predictive()
