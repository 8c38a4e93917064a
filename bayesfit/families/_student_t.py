"""Measurements with outliers: the predictor plus noise from Student's t."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayesfit import priors
from bayesfit._distributions import symmetric
from bayesfit._errors import ModelError, real, show
from bayesfit._numeric import FloatArray, Floats, log_gamma_ratio
from bayesfit.families._base import Family
from bayesfit.parameters import DEGREES, SCALE, Parameter

AS_GAUSSIAN = 1e100
"""Stands in for infinitely many degrees of freedom."""
USUAL_DF = 4.0
"""Where a search starts. Lange, Little and Taylor (1989) found that it suits many data sets."""
MEDIAN_SIZE = 0.74
"""Of a t with those degrees of freedom, in scales."""


@dataclass(frozen=True, repr=False)
class StudentT(Family):
    """y is eta plus `noise_scale` times a Student's t variable.

    Parameters
    ----------
    df
        The degrees of freedom. By default they are estimated.

    Examples
    --------
    >>> float(StudentT(df=1).distribution(eta=0.0, noise_scale=2.0).cdf(2.0).round(6))
    0.75
    """

    df: float | None = None
    is_tested = True
    link = "identity"
    noise = "noise_scale"

    def __post_init__(self) -> None:
        if self.df is None:
            return
        df = real(self.df, "The df of Student's t", positive=True)
        if df.ndim:
            raise ModelError(f"The df of Student's t must be one number, not {show(self.df)}.")
        object.__setattr__(self, "df", float(df))

    @property
    def auxiliary(self) -> tuple[Parameter, ...]:  # type: ignore[override]
        scale = Parameter("noise_scale", SCALE)
        return (scale, Parameter("df", DEGREES)) if self.df is None else (scale,)

    @property
    def limits(self) -> Mapping[str, float]:  # type: ignore[override]
        return {"df": np.inf} if self.df is None else {}

    @property
    def exact_fit_advice(self) -> str:
        """The scale vanishes if the exact rows outnumber the others by more than df to 1."""
        if self.df is not None:
            return super().exact_fit_advice
        return "Tied values of y do that under a free df: fix it, as in StudentTRegression(df=4)."

    @property
    def default_priors(self) -> Mapping[str, priors.Prior]:  # type: ignore[override]
        """That of Juárez and Steel (2010), with most of its mass between 2 and 50."""
        return {"df": priors.Gamma(2, rate=0.1)} if self.df is None else {}

    def _degrees(self, df: Floats | None) -> FloatArray:
        """The estimated ones, or else the known."""
        return np.minimum(np.asarray(self.df if df is None else df, float), AS_GAUSSIAN)

    def logpdf(
        self, y: FloatArray, eta: FloatArray, noise_scale: Floats, df: Floats | None = None
    ) -> FloatArray:
        df = self._degrees(df)
        peak = log_gamma_ratio(df / 2, 0.5) - np.log(np.pi * df) / 2 - np.log(noise_scale)
        return peak - (df + 1) / 2 * np.log1p(((y - eta) / noise_scale) ** 2 / df)

    def derivatives(
        self, y: FloatArray, eta: FloatArray, noise_scale: Floats, df: Floats | None = None
    ) -> tuple[FloatArray, FloatArray]:
        """A row's pull is that under Gaussian noise, times a weight that falls far out."""
        df = self._degrees(df)
        z = (y - eta) / noise_scale
        weight = (df + 1) / (df + z**2)
        second = weight * (z**2 - df) / (df + z**2) / noise_scale**2
        return weight * z / noise_scale, second

    def distribution(
        self, eta: FloatArray, noise_scale: Floats, df: Floats | None = None
    ) -> symmetric.StudentT:
        return symmetric.StudentT(eta, noise_scale, self._degrees(df))

    def mean(self, eta: FloatArray, noise_scale: Floats, df: Floats | None = None) -> FloatArray:
        """The centre, which is also the mean if there is one."""
        return eta

    def expected_curvature(
        self, y: FloatArray, eta: FloatArray, noise_scale: Floats, df: Floats | None = None
    ) -> FloatArray:
        df = self._degrees(df)
        return (df + 1) / (df + 3) / noise_scale**2 * np.ones(eta.shape)

    def score_and_weight(
        self, y: FloatArray, eta: FloatArray, noise_scale: Floats, df: Floats | None = None
    ) -> tuple[FloatArray, FloatArray]:
        """The weight is that of the EM algorithm, whose steps never lower the likelihood."""
        df = self._degrees(df)
        weight = (df + 1) / (df * noise_scale**2 + (y - eta) ** 2)
        return weight * (y - eta), weight

    def score(
        self, y: FloatArray, eta: FloatArray, noise_scale: Floats, df: Floats | None = None
    ) -> FloatArray:
        return self.score_and_weight(y, eta, noise_scale, df)[0]

    def totals(self, y: FloatArray, weight: FloatArray) -> FloatArray:
        return np.array([y @ weight, weight.sum()])

    def best_constant(self, totals: FloatArray) -> FloatArray:
        return totals[:1] / totals[1:]

    def guess_auxiliary(self, y: FloatArray, eta: FloatArray, weight: FloatArray) -> FloatArray:
        """From the median size of the residuals, which outliers do not inflate."""
        sizes = abs(y - eta)
        median = np.quantile(sizes, 0.5, weights=weight, method="inverted_cdf")
        scale = (median or sizes.max()) / MEDIAN_SIZE
        return np.array([scale, USUAL_DF])[: len(self.auxiliary)]

    @property
    def depends_on_residual(self) -> bool:
        return True

    @property
    def is_separable(self) -> bool:
        return False
