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
        return self._shown(self.unlabelled.loc)

    @property
    def scale(self) -> Any:
        return self._shown(self.unlabelled.scale)


class Laplace(_LocationScale):
    """Density proportional to exp(-|x - loc| / scale). Its MAP is the lasso, with exact zeros.

    Each argument is a number, or one for each coefficient as a sequence or a mapping by name.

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
        """The Laplace with this mean and standard deviation."""
        return cls(mean, scale=real(sd, "sd", positive=True) / np.sqrt(2))

    @classmethod
    def from_interval(cls, lower: float, upper: float, mass: float = 0.95) -> Self:
        """The Laplace with `mass` between the two values, and equal tails."""
        tail = tail_of(lower, upper, mass, (-np.inf, np.inf))
        return cls((lower + upper) / 2, scale=(lower - upper) / (2 * np.log(2 * tail)))

    @classmethod
    def from_penalty(
        cls, alpha: float, *, n: float | None = None, sd: float | None = None,
        convention: str = "sklearn", model: str = "linear",
    ) -> Self:  # fmt: skip
        """The prior whose MAP is the lasso with penalty `alpha`, for `n` rows and noise `sd`.

        With `model="logistic"` there is no `sd`, and scikit-learn's penalty is `1 / C`.

        Examples
        --------
        >>> Laplace.from_penalty(0.1, n=100, sd=2.0)
        Laplace(loc=0, scale=0.4)
        """
        penalty = Penalty.of(n, sd, convention, model)
        scale = penalty.unit(1) / real(alpha, "A penalty", positive=True)
        return cls(scale=scale)._as_penalty(penalty)

    def to_penalty(
        self, *, n: float | None = None, sd: float | None = None,
        convention: str = "sklearn", model: str = "linear",
    ) -> Any:  # fmt: skip
        """The inverse of `from_penalty`."""
        if np.any(self.unlabelled.loc):
            raise ModelError("Only a prior that is centred on zero is a plain penalty.")
        return Penalty.of(n, sd, convention, model).unit(1) / self.scale


class ElasticNet(_LocationScale):
    """The product of `Laplace(scale=scale)` and `Gaussian(sd=sd)`, normalised.

    `sd()` is that product's own standard deviation, which is smaller than the argument.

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

    @staticmethod
    def _units(penalty: Penalty) -> tuple[float, float]:
        # scikit-learn's ElasticNet divides both parts by n, like its Lasso and unlike its Ridge.
        return penalty.unit(1), penalty.unit(1 if penalty.convention == "sklearn" else 2)

    @classmethod
    def from_penalty(
        cls, alpha: float, l1_ratio: float = 0.5, *, n: float | None = None,
        sd: float | None = None, convention: str = "sklearn", model: str = "linear",
    ) -> Self:  # fmt: skip
        """The prior with lasso penalty `alpha * l1_ratio` and ridge `alpha * (1 - l1_ratio)`."""
        if not 0 < l1_ratio < 1:
            raise ModelError(
                f"l1_ratio must lie between 0 and 1, not {show(l1_ratio)}. At 0 use Gaussian, at "
                "1 Laplace."
            )
        penalty = Penalty.of(n, sd, convention, model)
        l1, l2 = np.array(cls._units(penalty)) / real(alpha, "A penalty", positive=True)
        return cls(scale=l1 / l1_ratio, sd=np.sqrt(l2 / (1 - l1_ratio)))._as_penalty(penalty)

    def to_penalty(
        self, *, n: float | None = None, sd: float | None = None,
        convention: str = "sklearn", model: str = "linear",
    ) -> tuple[Any, Any]:  # fmt: skip
        """`(alpha, l1_ratio)`: the inverse of `from_penalty`."""
        l1, l2 = self._units(Penalty.of(n, sd, convention, model))
        lasso, ridge = l1 / self.scale, l2 / self._shown(self.unlabelled.spread) ** 2
        return lasso + ridge, lasso / (lasso + ridge)


class StudentT(_LocationScale):
    """`loc + scale * t`, with `df` degrees of freedom. The posterior can have several modes.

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
        return self._shown(self.unlabelled.df)

    def _arguments(self) -> dict[str, Any]:
        return {"df": self.df, "loc": self.loc, "scale": self.scale}
