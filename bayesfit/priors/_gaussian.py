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
from bayesfit._numeric import FloatArray, quietly
from bayesfit._usage import usage
from bayesfit.priors._elicit import Penalty, tail_of
from bayesfit.priors._proper import ProperPrior, is_named


class WithMatrix(ProperPrior):
    """A prior with a vector of means and a matrix over the same parameters."""

    def _argument_name(self, field: str) -> str:
        return {"loc": "mean", "a": "shape"}.get(field, field)

    def _means_and_names(
        self, mean: Any, size: int, names: tuple[Hashable, ...] | None
    ) -> tuple[FloatArray, tuple[Hashable, ...]]:
        """The row of means for a matrix of this size and these `names`, and the labels of both.

        The labels are the matrix's, or else the means', or else 0, 1, 2 and so on.
        """
        if not names and is_named(mean):
            names = tuple(mean.keys())
        loc = self._vector("loc", mean, names)
        if loc.size not in (1, size):
            raise ModelError(
                f"{type(self).__name__} has {loc.size} means for a {size} x {size} matrix."
            )
        return np.broadcast_to(loc, (1, size)), names or tuple(range(size))

    def _check_matrix_size(self, size: int, groups: int = 1) -> None:
        what = f"{type(self).__name__}'s matrix for {size:,} parameters"
        check_size(TABLE_COPIES * groups * size**2, what, "Use Gaussian(sd=...), and its sd().")

    def _shown_matrix(self, matrices: FloatArray) -> pd.DataFrame:
        """Each group's matrix under the one before, labelled by the first parameters' names."""
        size = matrices.shape[-1]
        names = self.labels.names or (0,)
        labels = Labels(self.labels.groups, names[:size])
        rows = matrices.reshape(-1, size)
        return pd.DataFrame(rows, index=labels.index, columns=labels.name_index, copy=True)


class Gaussian(WithMatrix):
    """A normal distribution. On a regression's coefficients its MAP is ridge.

    An intercept stays flat unless it is named.

    Parameters
    ----------
    mean
        A number, or one for each coefficient as a sequence or a mapping by name.
    sd
        The standard deviation of independent priors, in any of those forms.
    cov
        Or else a covariance matrix. A DataFrame's labels name the coefficients.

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
            matrix, matrix_names = covariance(cov, "Gaussian's cov")
            loc, names = self._means_and_names(mean, len(matrix), matrix_names)
            self.unlabelled = MultivariateNormal(loc, cholesky(matrix)[None])
            self.labels = Labels(None, names)

    def _argument_name(self, field: str) -> str:
        return "sd" if field == "scale" else super()._argument_name(field)

    def _arguments(self) -> dict[str, Any]:
        if self.unlabelled.is_independent:
            return super()._arguments()
        return {"mean": self._shown(self.unlabelled.loc), "cov": self.cov}

    @property
    def cov(self) -> pd.DataFrame:
        """The covariance matrix, with each group's under the one before."""
        distribution = self.unlabelled
        groups, size = distribution.shape
        self._check_matrix_size(size, groups)
        if isinstance(distribution, MultivariateNormal):
            return self._shown_matrix(distribution.cov)
        variances = distribution.sd() ** 2
        return self._shown_matrix(variances[..., None] * np.eye(size))

    @classmethod
    def from_mean_sd(cls, mean: float, sd: float) -> Self:
        """The Gaussian with this mean and standard deviation.

        Parameters
        ----------
        mean, sd
            As for the constructor.

        Returns
        -------
        Gaussian

        Examples
        --------
        >>> Gaussian.from_mean_sd(100, 15)
        Gaussian(mean=100, sd=15)
        """
        return cls(mean, sd=sd)

    @classmethod
    def from_interval(cls, lower: float, upper: float, mass: float = 0.95) -> Self:
        """The Gaussian with this central interval.

        Parameters
        ----------
        lower, upper
            The interval's ends.
        mass
            The probability between them. The two tails share the rest equally.

        Returns
        -------
        Gaussian

        Examples
        --------
        >>> Gaussian.from_interval(70, 130)
        Gaussian(mean=100, sd=15.3064)
        """
        tail = tail_of(lower, upper, mass, (-np.inf, np.inf))
        z = -special.ndtri(tail)
        return cls((lower + upper) / 2, sd=(upper - lower) / (2 * z))

    @classmethod
    def from_penalty(
        cls,
        alpha: float,
        *,
        n: float | None = None,
        sd: float | None = None,
        convention: str = "sklearn",
        model: str = "linear",
    ) -> Self:
        """The prior whose MAP is ridge with the penalty `alpha`.

        Parameters
        ----------
        alpha
            What the sum of the squared coefficients is multiplied by. In the "precision"
            convention that sum is halved, so `alpha` is the prior's precision.
        n
            The number of rows, for a convention that divides the cost by it.
        sd
            The noise's standard deviation. Give the likelihood the same.
        convention
            "sklearn" for the `alpha` of scikit-learn's estimators. "mean-loss" for a penalty that
            is added to the mean of any loss or negative log likelihood; `sd` may then be left out.
            "precision" for one that is added to the total negative log likelihood.
        model
            "linear" or "logistic". The second has no `sd`, and scikit-learn's penalty is 1 / C.

        Returns
        -------
        Gaussian

        Examples
        --------
        >>> Gaussian.from_penalty(4.0, sd=1.0)
        Gaussian(mean=0, sd=0.5)
        """
        penalty = Penalty.of(n, sd, convention, model)
        variance = penalty.ridge_unit() / real(alpha, "A penalty", positive=True)
        return cls(sd=np.sqrt(variance))._as_penalty(penalty)

    def to_penalty(
        self,
        *,
        n: float | None = None,
        sd: float | None = None,
        convention: str = "sklearn",
        model: str = "linear",
    ) -> Any:
        """The ridge penalty that this prior stands for: the inverse of `from_penalty`.

        Parameters
        ----------
        n, sd, convention, model
            As for `from_penalty`.

        Returns
        -------
        float or Series
            A Series if the prior has several sds.

        Examples
        --------
        >>> Gaussian(sd=0.5).to_penalty(sd=1.0)
        4.0
        """
        if not self.unlabelled.is_independent or np.any(self.unlabelled.loc):
            raise ModelError(
                "Only independent priors that are centred on zero are a plain penalty."
            )
        prior_sd = self._arguments()["sd"]
        return Penalty.of(n, sd, convention, model).ridge_unit() / prior_sd**2
