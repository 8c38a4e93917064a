"""Gaussian measurements: of one variable, of its log, and of several."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesfit._data.batch import Batch
from bayesfit._data.column import Column
from bayesfit._data.labels import declared, positions
from bayesfit._data.schema import Response
from bayesfit._distributions import wishart
from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.gamma import Gamma, InverseGamma
from bayesfit._distributions.gaussian import MultivariateNormal
from bayesfit._distributions.gaussian_vectors import GaussianVectors, log_gaussian_density
from bayesfit._distributions.observations import Exponentiated
from bayesfit._distributions.symmetric import Normal, StudentT
from bayesfit._errors import TABLE_COPIES, DataError, ModelError, check_size, listing
from bayesfit._functions.base import LikelihoodFunction
from bayesfit._functions.gaussian import Mean, MeanVariance, Variance
from bayesfit._functions.multivariate import MeanCovariance, MeanVector
from bayesfit._numeric import FloatArray, Floats, quietly
from bayesfit._statistics.factor import TriangularFactor
from bayesfit._statistics.moments import Moments
from bayesfit._statistics.reduced import Reduced
from bayesfit._usage import constructor_usage
from bayesfit.likelihoods._base import Likelihood
from bayesfit.likelihoods._inputs import NewData
from bayesfit.likelihoods._linear import linear_predictive
from bayesfit.likelihoods._noise import NoiseForm, WithNoise
from bayesfit.likelihoods._observations import Observations
from bayesfit.likelihoods._totals import OneTotal, Total
from bayesfit.parameters import COVARIANCE, REAL, SCALE, VARIANCE, Parameter
from bayesfit.parameters._parameter import ParameterVector
from bayesfit.priors import Prior


def _for_each_row(theta: FloatArray, new: NewData) -> FloatArray:
    """theta with the shape (nodes, rows, parameters), even if the rows share it."""
    return np.broadcast_to(theta, (len(theta), len(new), theta.shape[-1]))


@dataclass(frozen=True, repr=False)
class _Univariate(WithNoise):
    """A likelihood whose parameters are a Gaussian's mean and variance, less any that is known."""

    _: KW_ONLY
    mean: float | None = None
    sd: float | None = None
    _noise_variance = Parameter("variance", VARIANCE, auxiliary=True)
    _noise_sd = Parameter("sd", SCALE, auxiliary=True)

    def __post_init__(self) -> None:
        self._set_number("mean", positive=False)
        self._set_number("sd")
        if self.mean is not None and self.sd is not None:
            raise ModelError("With both mean= and sd= known, there is nothing to estimate.")
        object.__setattr__(self, "parameters", self._unknowns())

    def _in_form(self, form: NoiseForm) -> Self:
        changed = super()._in_form(form)
        if changed is not self:
            object.__setattr__(changed, "parameters", changed._unknowns())
        return changed

    def _unknowns(self) -> tuple[Parameter, ...]:
        if self.mean is None:
            return Parameter("mean", REAL), *self._auxiliary
        return tuple(replace(noise, auxiliary=False) for noise in self._auxiliary)

    @property
    def has_unknown_noise(self) -> bool:
        """Whether the variance is estimated beside the mean."""
        return self.mean is None and self.noise_sd is None

    def _normal(self, mean: Floats | None, variance: Floats | None, sd: Floats | None) -> Normal:
        """The Gaussian at these values of the parameters, with the known value for any other."""
        loc = self.mean if mean is None else mean
        scale = self.sd if sd is None else sd
        if variance is not None:
            scale = np.sqrt(variance)
        assert loc is not None and scale is not None
        return Normal(loc, scale)

    def observation(self, theta: FloatArray, new: NewData, data: Reduced) -> ArrayDistribution:
        """For a log-normal it is of log y, as `predictive` is. `observed` turns it into y's."""
        by_row = _for_each_row(theta, new)
        mean = by_row[..., :1] if self.mean is None else self.mean
        return Normal(mean, self._sd_at(by_row, new))

    def likelihood_function(self, data: Reduced, prior: Prior) -> LikelihoodFunction:
        moments = data.statistics
        assert isinstance(moments, Moments)
        if data.log_se is not None:
            moments = replace(moments, log_jacobian=-data.log_se)
        parameters = self.parameter_vector()
        if self.noise_sd is not None:
            return Mean(parameters, data.groups, data.n, moments, self.noise_sd)
        if self.mean is not None:
            return Variance(parameters, data.groups, data.n, moments, self.mean)
        return MeanVariance(parameters, data.groups, data.n, moments)

    def predictive(self, posterior: ArrayDistribution, new: NewData) -> ArrayDistribution | None:
        if isinstance(posterior, InverseGamma) and self.mean is not None:
            # A Gaussian whose variance is inverse gamma is a Student's t.
            shape, scale = posterior.rows(new.codes).parameters.values()
            return StudentT(self.mean, np.sqrt(scale / shape), df=2 * shape)
        sd = self._known_sd(new)
        if isinstance(posterior, Normal) and sd is not None:
            mean, sd_of_mean = posterior.rows(new.codes).parameters.values()
            return Normal(mean, np.hypot(sd_of_mean, sd))
        # Otherwise it is a regression on an intercept alone.
        return linear_predictive(posterior, new, True, sd)

    def total(self, theta: FloatArray, new: NewData, frequency: FloatArray) -> Total | None:
        """The mean or else the sum of squares, if the other parameter is known."""
        weight = float(np.sum(frequency / np.ravel(new.se) ** 2))

        def moments(mean: Floats, squares: Floats) -> Moments:
            return Moments(*np.broadcast_arrays(weight, mean, 0.0, squares, 0.0))

        if self.noise_sd is not None:
            of_mean = Normal(theta[None], self.noise_sd / np.sqrt(weight))
            return OneTotal(lambda means: moments(means[:, 0], 0.0), of_mean)
        known_mean = self.mean
        if known_mean is None:
            return None
        of_squares = Gamma(weight / 2, 1 / (2 * self._sd_at(theta[None], new) ** 2))
        return OneTotal(lambda squares: moments(known_mean, squares[:, 0]), of_squares)


@constructor_usage(
    "Gaussian(), or Gaussian(sd=2) if the sd is known. For a prior, use priors.Gaussian."
)
@dataclass(frozen=True, repr=False)
class Gaussian(_Univariate):
    """Measurements with a `mean` and a `variance`, or an `sd` if the prior names that.

    With `se=` in the call each has its own known error, and only the mean is estimated.

    Parameters
    ----------
    mean
        If it is known. Only the variance is then estimated.
    sd
        If it is known. Only the mean is then estimated.

    Examples
    --------
    >>> import bayesfit as bf
    >>> bf.fit(Gaussian(sd=2), bf.priors.Gaussian(0, sd=1), [1, 2, 3, 6]).posterior
    Gaussian(mean=1.5, sd=0.707107)
    """

    forms = {"Gaussian(sd)": Mean, "Gaussian(mean)": Variance, "Gaussian": MeanVariance}  # noqa: RUF012

    @property
    def inputs(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("se",) if self.mean is None and self.sd is None else ()

    def distribution(
        self, mean: Floats | None = None, variance: Floats | None = None, sd: Floats | None = None
    ) -> Normal:
        return self._normal(mean, variance, sd)

    def reduce(self, batch: Batch, keep_rows: bool) -> Moments:
        return Moments.of(batch, batch.y.values)


@constructor_usage("LogNormal(), or LogNormal(sd=0.5) if the sd of the log is known.")
@dataclass(frozen=True, repr=False)
class LogNormal(_Univariate):
    """Positive values whose log is Gaussian. The `mean` and the `variance` are those of the log.

    If the prior names `sd`, that takes the place of the variance.

    Parameters
    ----------
    mean
        Of log y, if it is known. Only the variance is then estimated.
    sd
        Of log y, if it is known. Only the mean is then estimated.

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
        self, mean: Floats | None = None, variance: Floats | None = None, sd: Floats | None = None
    ) -> Exponentiated:
        return Exponentiated(self._normal(mean, variance, sd))

    def check(self, y: Column) -> None:
        y.require(y.values > 0, "a log-normal value must be above 0.")

    def reduce(self, batch: Batch, keep_rows: bool) -> Moments:
        """The density of y is that of log y, times the Jacobian 1 / y."""
        self.check(batch.y)
        logs = np.log(batch.y.values)
        return Moments.of(batch, logs, log_jacobian=-logs)

    def expected(self, theta: FloatArray, new: NewData, data: Reduced) -> FloatArray:
        return Exponentiated(self.observation(theta, new, data)).mean()

    def observed(self, predictive: ArrayDistribution) -> ArrayDistribution:
        """An unknown sd gives log y the tails of a t, and y then has no finite mean."""
        return Exponentiated(predictive, light=self.sd is not None)


@dataclass(frozen=True, repr=False)
class MultivariateGaussian(Likelihood):
    """Rows of several measurements, with a vector of means and a covariance matrix.

    Each mean goes by its column's name. An unknown covariance follows as `var[a]` and `cov[a, b]`.

    Parameters
    ----------
    cov
        The covariance matrix, if it is known. Only the means are then estimated.
    columns
        The labels of `cov`, by which it is matched to the columns of y. They are taken from it
        if it is a DataFrame.

    Examples
    --------
    >>> import bayesfit as bf
    >>> rows = {"a": [0, 1, 2, 5], "b": [1, 0, 2, 1]}
    >>> bf.fit(MultivariateGaussian(), bf.priors.Flat(), rows).mle.round(3).to_dict()
    {'a': 2.0, 'b': 1.0, 'var[a]': 3.5, 'var[b]': 0.5, 'cov[a, b]': 0.25}
    """

    cov: Any = None
    columns: tuple[Hashable, ...] | None = field(default=None, kw_only=True)
    forms = {"MultivariateGaussian(cov)": MeanVector, "MultivariateGaussian": MeanCovariance}  # noqa: RUF012

    def __post_init__(self) -> None:
        if self.cov is None:
            return
        matrix, names = wishart.covariance(self.cov, "MultivariateGaussian's cov")
        hashable = tuple(tuple(row) for row in matrix.tolist())
        object.__setattr__(self, "cov", hashable)
        object.__setattr__(self, "columns", names or self.columns)

    @quietly
    def logpdf(self, y: ArrayLike, mean: ArrayLike, cov: ArrayLike | None = None) -> FloatArray:
        """Each row's log density, -(log det(2 pi cov) + (y - mean)' cov^-1 (y - mean)) / 2.

        Parameters
        ----------
        y
            Of shape (..., columns).
        mean
            Of shape (columns, ...). Each `mean[i]` broadcasts with the rows.
        cov
            Of shape (columns, columns, ...). It may be left out if it is known.

        Returns
        -------
        ndarray
            Of the shape to which `y[..., i]`, `mean[i]` and `cov[i, j]` broadcast. It is NaN where
            `cov` is not positive definite.

        Examples
        --------
        >>> MultivariateGaussian(np.eye(2)).logpdf([[0, 0], [1, 1]], mean=[0, 0]).round(3)
        array([-1.838, -2.838])
        """
        if cov is None:
            cov = self.cov
        if cov is None:
            raise ModelError("This MultivariateGaussian has no known cov, so logpdf needs cov=.")
        vectors = np.moveaxis(np.asarray(mean, dtype=float), 0, -1)
        matrices = np.moveaxis(np.asarray(cov, dtype=float), (0, 1), (-2, -1))
        return log_gaussian_density(np.asarray(y, dtype=float) - vectors, matrices)

    @property
    def goes_by_position(self) -> bool:
        """Whether it has a known `cov` without labels."""
        return self.cov is not None and self.columns is None

    def response(self, given: Mapping[str, Any]) -> Response:
        return "table"

    def classes_of(self, batch: Batch) -> pd.Index:
        """The labels of the columns of y: their own, or those of `cov`, or else y0, y1, ..."""
        count = batch.y.values.shape[1]
        names = batch.y.headers or self.columns or tuple(f"y{j}" for j in range(count))
        size = count if self.cov is None else len(self.cov)
        names_match = not self.columns or set(names) == set(self.columns)
        if size != count or not names_match:
            expected = listing(self.columns) if self.columns else size
            raise DataError(
                f"y has {count} columns, {listing(batch.y.headers or ())}, but cov is for "
                f"{expected}."
            )
        return declared(names, "y")

    def classes_in(self, names: Sequence[Hashable]) -> pd.Index:
        means = [name for name in names if not str(name).startswith(("var[", "cov["))]
        return declared(self.columns or means, "truth")

    def reduce(self, batch: Batch, keep_rows: bool) -> TriangularFactor:
        """The statistic of a regression serves, with the last column in the place of its y."""
        table = batch.y.values[:]
        count = len(self.classes_of(batch))
        cells = TABLE_COPIES * batch.n_groups * count**2
        check_size(cells, f"A covariance of {count:,} columns", "Use fewer.")
        return TriangularFactor.of(
            table[:, :-1], table[:, -1], batch.get("frequency"), batch.codes, batch.n
        )

    def likelihood_function(self, data: Reduced, prior: Prior) -> LikelihoodFunction:
        columns = self.output_names(data, prior)
        if self.columns:  # put the data in the order of cov
            data = data.with_classes(pd.Index(columns, tupleize_cols=False))
        factor = data.statistics
        assert isinstance(factor, TriangularFactor)
        means = Parameter("mean", REAL, entries=columns)
        if self.cov is not None:
            parameters = ParameterVector((means,))
            return MeanVector(parameters, data.groups, data.n, factor, np.array(self.cov))
        cells = wishart.cell_names(columns)[len(columns) :]
        cov = Parameter("cov", COVARIANCE, auxiliary=True, entries=cells)
        return MeanCovariance(ParameterVector((means, cov)), data.groups, data.n, factor)

    def output_names(self, data: Reduced, prior: Prior) -> tuple[Hashable, ...]:
        assert data.classes is not None
        return self.columns or tuple(data.classes)

    def expected(self, theta: FloatArray, new: NewData, data: Reduced) -> FloatArray:
        assert data.classes is not None
        n_means = len(data.classes)
        return _for_each_row(theta, new)[..., :n_means]

    def observation(self, theta: FloatArray, new: NewData, data: Reduced) -> ArrayDistribution:
        means = self.expected(theta, new, data)
        if self.cov is not None:
            return wishart.SharedCovariance(means, self.cov)
        _, cov = wishart.unpack(theta, means.shape[-1])
        return GaussianVectors.of(means, cov)

    def log_densities(
        self, theta: FloatArray, rows: Observations, data: Reduced, prior: Prior
    ) -> FloatArray:
        assert data.classes is not None
        columns = pd.Index(self.output_names(data, prior), tupleize_cols=False)
        y = rows.y[:, positions(data.classes, columns)]
        if self.cov is not None:
            return log_gaussian_density(y - theta, np.array(self.cov))
        mean, cov = wishart.unpack(theta, len(columns))
        return log_gaussian_density(y - mean, cov)

    def predictive(self, posterior: ArrayDistribution, new: NewData) -> ArrayDistribution | None:
        if not isinstance(posterior, MultivariateNormal | wishart.NormalInverseWishart):
            return None
        by_row = posterior.rows(new.codes)
        if isinstance(by_row, MultivariateNormal):
            # A new row is the uncertain mean plus noise, so their covariances add.
            cov = by_row.cov + np.array(self.cov)
            return MultivariateNormal(by_row.loc, wishart.cholesky(cov))
        assert isinstance(by_row, wishart.NormalInverseWishart)
        return by_row.predictive()
