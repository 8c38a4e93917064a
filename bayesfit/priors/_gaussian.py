"""The Gaussian prior: on a regression's coefficients, it is ridge."""

from collections.abc import Hashable
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special

from bayesfit._distributions.gaussian import MultivariateNormal
from bayesfit._distributions.labels import Labels
from bayesfit._distributions.symmetric import Normal
from bayesfit._distributions.wishart import cholesky, covariance
from bayesfit._errors import TABLE_COPIES, ModelError, check_size, real
from bayesfit._numeric import Array, quietly
from bayesfit._usage import usage
from bayesfit.priors._elicit import Penalty, tail_of
from bayesfit.priors._proper import ProperPrior


class WithMatrix(ProperPrior):
    """A prior with a vector of means and a matrix over the same parameters."""

    def _argument_name(self, field: str) -> str:
        return {"loc": "mean", "a": "shape"}.get(field, field)

    def _mean_beside(self, mean: Any, size: int, names: tuple[Hashable, ...] | None) -> Array:
        """The means for a matrix of this size and these labels, which become the prior's."""
        names = names or (tuple(mean.keys()) if hasattr(mean, "keys") else None)
        loc = self._vector("loc", mean, names)
        if loc.size not in (1, size):
            raise ModelError(
                f"{type(self).__name__} has {loc.size} means for a {size} x {size} matrix."
            )
        self.labels = Labels(None, names or tuple(range(size)))
        return np.broadcast_to(loc, (1, size))

    def _check_matrix_size(self, size: int, groups: int = 1) -> None:
        what = f"{type(self).__name__}'s matrix for {size:,} parameters"
        check_size(TABLE_COPIES * groups * size**2, what, "Use Gaussian(sd=...), and its sd().")

    def _matrix(self, matrices: Array) -> Any:
        size = matrices.shape[-1]
        labels = Labels(self.labels.groups, (self.labels.names or (0,))[:size])
        return pd.DataFrame(matrices.reshape(-1, size), labels.index, labels.name_index, copy=True)


class Gaussian(WithMatrix):
    """A normal distribution, given its `sd` or a covariance matrix `cov`.

    `mean` and `sd` are numbers, or one for each coefficient as a sequence or a mapping by name.
    An intercept stays flat unless it is named.

    Examples
    --------
    >>> Gaussian(sd={"age": 1, "dose": 10}).sd().tolist()
    [1.0, 10.0]
    """

    unlabelled: Normal | MultivariateNormal
    _holds = (Normal, MultivariateNormal)
    _powers = {"scale": -0.5, "factor": -0.5}  # noqa: RUF012

    @usage("Gaussian(0, sd=1), or cov= for a matrix: a spread is always named.")
    @quietly
    def __init__(self, mean: Any = 0.0, *, sd: Any = None, cov: Any = None) -> None:
        if (sd is None) == (cov is None):
            raise ModelError("A Gaussian prior takes either sd= or cov=.")
        if cov is None:
            self._set(Normal, loc=mean, scale=sd)
        else:
            matrix, names = covariance(cov, "Gaussian's cov")
            self.unlabelled = MultivariateNormal(
                self._mean_beside(mean, len(matrix), names), cholesky(matrix)[None]
            )

    def _argument_name(self, field: str) -> str:
        return "sd" if field == "scale" else super()._argument_name(field)

    def _arguments(self) -> dict[str, Any]:
        if isinstance(self.unlabelled, Normal):
            return super()._arguments()
        return {"mean": self._shown(self.unlabelled.loc), "cov": self.cov}

    @property
    def cov(self) -> pd.DataFrame:
        """The covariance matrix."""
        distribution = self.unlabelled
        self._check_matrix_size(distribution.shape[1], distribution.shape[0])
        return self._matrix(
            distribution.sd()[..., None] ** 2 * np.eye(distribution.shape[1])
            if isinstance(distribution, Normal)
            else distribution.cov
        )

    @classmethod
    def from_mean_sd(cls, mean: float, sd: float) -> Self:
        """The Gaussian with this mean and standard deviation."""
        return cls(mean, sd=sd)

    @classmethod
    def from_interval(cls, lower: float, upper: float, mass: float = 0.95) -> Self:
        """The Gaussian with `mass` between the two values, and equal tails."""
        z = -special.ndtri(tail_of(lower, upper, mass, (-np.inf, np.inf)))
        return cls((lower + upper) / 2, sd=(upper - lower) / (2 * z))

    @classmethod
    def from_penalty(
        cls, alpha: float, *, n: float | None = None, sd: float | None = None,
        convention: str = "sklearn", model: str = "linear",
    ) -> Self:  # fmt: skip
        """The prior whose MAP is ridge with penalty `alpha`, for `n` rows and noise `sd`.

        With `model="logistic"` there is no `sd`, and scikit-learn's penalty is `1 / C`.
        With `convention="mean-loss"` the MAP minimises the mean loss plus `alpha` times the sum
        of squares, for any likelihood or loss, and `sd` may be left out.

        Examples
        --------
        >>> Gaussian.from_penalty(4.0, sd=1.0)
        Gaussian(mean=0, sd=0.5)
        """
        penalty = Penalty.of(n, sd, convention, model)
        variance = penalty.unit(2) / real(alpha, "A penalty", positive=True)
        return cls(sd=np.sqrt(variance))._as_penalty(penalty)

    def to_penalty(
        self, *, n: float | None = None, sd: float | None = None,
        convention: str = "sklearn", model: str = "linear",
    ) -> Any:  # fmt: skip
        """The inverse of `from_penalty`."""
        if not isinstance(self.unlabelled, Normal) or np.any(self.unlabelled.loc):
            raise ModelError(
                "Only independent priors that are centred on zero are a plain penalty."
            )
        return (
            Penalty.of(n, sd, convention, model).unit(2) / self._shown(self.unlabelled.scale) ** 2
        )
