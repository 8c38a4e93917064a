"""Priors for coefficients with a sharper peak or heavier tails than the Gaussian."""

from typing import Any, Self

import numpy as np

from bayesfit._distributions import symmetric
from bayesfit._errors import ModelError, real, show
from bayesfit._usage import usage
from bayesfit.priors._elicit import Penalty, tail_of
from bayesfit.priors._proper import ProperPrior


class _LocationScale(ProperPrior):
    unlabelled: symmetric.Symmetric

    @property
    def loc(self) -> Any:
        """The centre: a float, or a Series by coefficient."""
        return self._shown(self.unlabelled.loc)

    @property
    def scale(self) -> Any:
        """The scale: a float, or a Series by coefficient."""
        return self._shown(self.unlabelled.scale)


class Laplace(_LocationScale):
    """Density proportional to exp(-|x - loc| / scale). Its MAP is the lasso, with exact zeros.

    Parameters
    ----------
    loc
        The centre: a number, or one for each coefficient as a sequence or a mapping by name.
    scale
        The mean distance from the centre, in any of those forms.

    Examples
    --------
    >>> Laplace(scale=2).cdf(0)
    0.5
    """

    _holds = (symmetric.Laplace,)
    _powers = {"scale": -1}  # noqa: RUF012

    @usage("Laplace(0, scale=1): a spread is always named.")
    def __init__(self, loc: Any = 0.0, *, scale: Any) -> None:
        self._set(symmetric.Laplace, loc=loc, scale=scale)

    @classmethod
    def from_mean_sd(cls, mean: float, sd: float) -> Self:
        """The Laplace with this mean and standard deviation.

        Parameters
        ----------
        mean
            Its `loc`.
        sd
            Above 0. It is sqrt(2) times the scale.

        Returns
        -------
        Laplace

        Examples
        --------
        >>> Laplace.from_mean_sd(0, 1)
        Laplace(loc=0, scale=0.707107)
        """
        return cls(mean, scale=real(sd, "sd", positive=True) / np.sqrt(2))

    @classmethod
    def from_interval(cls, lower: float, upper: float, mass: float = 0.95) -> Self:
        """The Laplace with this central interval.

        Parameters
        ----------
        lower, upper
            The interval's ends.
        mass
            The probability between them. The two tails share the rest equally.

        Returns
        -------
        Laplace

        Examples
        --------
        >>> Laplace.from_interval(-3, 3)
        Laplace(loc=0, scale=1.00142)
        """
        tail = tail_of(lower, upper, mass, (-np.inf, np.inf))
        half_width = (upper - lower) / 2
        # Each tail has the mass exp(-half_width / scale) / 2.
        return cls((lower + upper) / 2, scale=-half_width / np.log(2 * tail))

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
        """The prior whose MAP is the lasso with the penalty `alpha`.

        Parameters
        ----------
        alpha
            What the sum of the coefficients' absolute values is multiplied by.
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
        Laplace

        Examples
        --------
        >>> Laplace.from_penalty(0.1, n=100, sd=2.0)
        Laplace(loc=0, scale=0.4)
        """
        penalty = Penalty.of(n, sd, convention, model)
        scale = penalty.lasso_unit() / real(alpha, "A penalty", positive=True)
        return cls(scale=scale)._as_penalty(penalty)

    def to_penalty(
        self,
        *,
        n: float | None = None,
        sd: float | None = None,
        convention: str = "sklearn",
        model: str = "linear",
    ) -> Any:
        """The lasso penalty that this prior stands for: the inverse of `from_penalty`.

        Parameters
        ----------
        n, sd, convention, model
            As for `from_penalty`.

        Returns
        -------
        float or Series
            A Series if the prior has several scales.

        Examples
        --------
        >>> Laplace(scale=0.5).to_penalty(n=100, sd=2.0)
        0.08
        """
        if np.any(self.unlabelled.loc):
            raise ModelError("Only a prior that is centred on zero is a plain penalty.")
        return Penalty.of(n, sd, convention, model).lasso_unit() / self.scale


class ElasticNet(_LocationScale):
    """The product of `Laplace(scale=scale)` and `Gaussian(sd=sd)`, normalised.

    Its MAP is the elastic net (Zou and Hastie, 2005), without their final rescaling.

    Parameters
    ----------
    scale
        Of the Laplace: a number, or one for each coefficient as a sequence or a mapping by name.
    sd
        Of the Gaussian, in any of those forms. The product's own `sd()` is smaller.

    Examples
    --------
    >>> ElasticNet(scale=1, sd=2)
    ElasticNet(scale=1, sd=2)
    """

    unlabelled: symmetric.ElasticNet
    _holds = (symmetric.ElasticNet,)
    _powers = {"scale": -1, "spread": -0.5}  # noqa: RUF012

    @usage("ElasticNet(scale=1, sd=2): a spread is always named.")
    def __init__(self, *, scale: Any, sd: Any) -> None:
        self._set(symmetric.ElasticNet, loc=0.0, scale=scale, spread=sd)

    def _argument_name(self, field: str) -> str:
        return "sd" if field == "spread" else field

    def _arguments(self) -> dict[str, Any]:
        return {name: value for name, value in super()._arguments().items() if name != "loc"}

    @classmethod
    def from_penalty(
        cls,
        alpha: float,
        l1_ratio: float = 0.5,
        *,
        n: float | None = None,
        sd: float | None = None,
        convention: str = "sklearn",
        model: str = "linear",
    ) -> Self:
        """The prior whose MAP is the elastic net with the penalty `alpha`.

        Parameters
        ----------
        alpha
            The lasso penalty and the ridge penalty together.
        l1_ratio
            The lasso's share of it, strictly between 0 and 1.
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
        ElasticNet

        Examples
        --------
        >>> ElasticNet.from_penalty(0.5, l1_ratio=0.5, n=100, sd=2.0)
        ElasticNet(scale=0.16, sd=0.4)
        """
        if not 0 < l1_ratio < 1:
            raise ModelError(
                f"l1_ratio must lie between 0 and 1, not {show(l1_ratio)}. At 0 use Gaussian, at "
                "1 Laplace."
            )
        penalty = Penalty.of(n, sd, convention, model)
        lasso_unit, ridge_unit = penalty.elastic_net_units()
        total = real(alpha, "A penalty", positive=True)
        scale = lasso_unit / total / l1_ratio
        variance = ridge_unit / total / (1 - l1_ratio)
        return cls(scale=scale, sd=np.sqrt(variance))._as_penalty(penalty)

    def to_penalty(
        self,
        *,
        n: float | None = None,
        sd: float | None = None,
        convention: str = "sklearn",
        model: str = "linear",
    ) -> tuple[Any, Any]:
        """The penalty that this prior stands for: the inverse of `from_penalty`.

        Parameters
        ----------
        n, sd, convention, model
            As for `from_penalty`.

        Returns
        -------
        alpha, l1_ratio : float or Series
            Series if the prior has several scales or sds.

        Examples
        --------
        >>> ElasticNet(scale=1, sd=1).to_penalty(n=100, sd=2.0)
        (0.08, 0.5)
        """
        lasso_unit, ridge_unit = Penalty.of(n, sd, convention, model).elastic_net_units()
        lasso = lasso_unit / self.scale
        ridge = ridge_unit / self._shown(self.unlabelled.spread) ** 2
        alpha = lasso + ridge
        return alpha, lasso / alpha


class StudentT(_LocationScale):
    """`loc + scale * t`, where t has Student's distribution.

    Its heavy tails leave large coefficients almost unshrunk. The posterior can have several modes.

    Parameters
    ----------
    df
        The degrees of freedom, of which 1 gives a Cauchy prior. It is a number, or one for each
        coefficient as a sequence or a mapping by name.
    loc, scale
        The centre and the scale, in any of those forms.

    Examples
    --------
    >>> round(StudentT(1, scale=2.5).quantile(0.75), 9)
    2.5
    """

    unlabelled: symmetric.StudentT
    _holds = (symmetric.StudentT,)
    _powers = {"scale": -0.5}  # noqa: RUF012

    @usage("StudentT(3, loc=0, scale=1): a spread is always named.")
    def __init__(self, df: Any, *, loc: Any = 0.0, scale: Any) -> None:
        self._set(symmetric.StudentT, loc=loc, scale=scale, df=df)

    @property
    def df(self) -> Any:
        """The degrees of freedom: a float, or a Series by coefficient."""
        return self._shown(self.unlabelled.df)

    def _arguments(self) -> dict[str, Any]:
        return {"df": self.df, "loc": self.loc, "scale": self.scale}


class Cauchy(_LocationScale):
    """Student's t with one degree of freedom. It has no mean, and its sd is infinite.

    Parameters
    ----------
    loc, scale
        The median, and its distance from each quartile. Each is a number, or one for each
        coefficient as a sequence or a mapping by name.

    Examples
    --------
    >>> Cauchy(scale=2.5).quantile([0.25, 0.75]).round(9)
    array([-2.5,  2.5])
    """

    _holds = (symmetric.Cauchy,)
    _powers = {"scale": -0.5}  # noqa: RUF012

    @usage("Cauchy(0, scale=2.5): a spread is always named.")
    def __init__(self, loc: Any = 0.0, *, scale: Any) -> None:
        self._set(symmetric.Cauchy, loc=loc, scale=scale)
