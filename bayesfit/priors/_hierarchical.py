"""A prior that is learnt along with the groups."""

from collections.abc import Hashable
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any

import pandas as pd

from bayesfit._distributions.distribution import Distribution
from bayesfit._errors import ModelError, real, show
from bayesfit._usage import constructor_usage
from bayesfit.parameters import POSITIVE, REAL, UNIT, Support
from bayesfit.parameters._parameter import ParameterVector
from bayesfit.priors._base import BuiltIn, Prior
from bayesfit.priors._gamma import Gamma, InverseGamma
from bayesfit.priors._gaussian import Gaussian
from bayesfit.priors._joint_prior import JointPrior
from bayesfit.priors._proportions import Beta, Dirichlet

FAMILIES: dict[type[Prior], Support | None] = {
    Beta: UNIT,
    Dirichlet: None,
    Gamma: POSITIVE,
    Gaussian: REAL,
    InverseGamma: POSITIVE,
}
"""With the range of each one's mean, if that is one number."""


@constructor_usage("Hierarchical(priors.Beta), and name the rest: mean=, spread= or within=.")
@dataclass(frozen=True, repr=False)
class Hierarchical(BuiltIn):
    """The groups of `by=` come from one population, which is learnt from them.

    What is not known of the population stays in each group's interval. `Fit.population` gives
    its mean and spread. In a regression without `by=` the coefficients take the place of the
    groups, so `Hierarchical(Gaussian, mean=0)` is ridge with its strength integrated out.

    Parameters
    ----------
    family
        The class `Beta`, `Gamma` or `Gaussian`, without brackets. `Dirichlet` is for shares, and
        `InverseGamma` for variances about a known mean.
    mean
        The population's: a prior, or a number if it is known. By default it is uniform for Beta
        and Dirichlet, flat for Gaussian, and otherwise flat in its log. For `InverseGamma` it is
        the harmonic mean of the variances.
    spread
        Likewise. It is 1 / sqrt(a + b), 1 / sqrt(shape) or the sd, so 0 is complete pooling. The
        default is `BoundaryAvoiding()`. In a regression with `by=` each slope has its own mean
        and spread, but by default four or more share the spread of slope times column's sd.
    within
        One or more keys of `by=`. The groups that share those keys then have their own population.

    Examples
    --------
    >>> import bayesfit as bf
    >>> shops = bf.fit(bf.likelihoods.Binomial(), Hierarchical(Beta), [1, 9, 4, 6], trials=20,
    ...                by=list("abcd"))
    >>> shops.posterior.mean().round(2).tolist()
    [0.12, 0.4, 0.22, 0.29]
    """

    family: type[Prior]
    _: KW_ONLY
    mean: Any = None
    spread: Any = None
    within: Any = ()

    def __post_init__(self) -> None:
        if not isinstance(self.family, type) or self.family not in FAMILIES:
            names = ", ".join(family.__name__ for family in FAMILIES)
            given = getattr(self.family, "__name__", show(self.family))
            raise ModelError(
                f"Hierarchical takes one of the priors' classes {names}, without brackets, not "
                f"{given}."
            )
        self._check("mean", FAMILIES[self.family])
        self._check("spread", POSITIVE)
        keys = self.within if isinstance(self.within, list | tuple) else [self.within]
        object.__setattr__(self, "within", tuple(key for key in keys if key is not None))

    def _check(self, name: str, support: Support | None) -> None:
        """A keyword must be a prior or a number within its range. A number is kept as a float."""
        value = getattr(self, name)
        if value is None:
            return
        what = f"The {name} of a {self.family.__name__} population"
        if support is None:
            raise ModelError(f"{what} is always uniform over the shares. Leave {name}= out.")
        if isinstance(value, Prior):
            if not value.is_flat and not value.lies_within(support):
                raise ModelError(
                    f"{what} lies between {show(support.lower)} and {show(support.upper)}, so "
                    f"{value!r} cannot be its prior."
                )
            return
        if not isinstance(value, Real):
            raise ModelError(f"{what} must be a prior or a number, not {show(value)}.")
        number = float(real(value, what, positive=False))
        is_complete_pooling = name == "spread" and number == 0
        if not support.lower < number < support.upper and not is_complete_pooling:
            raise ModelError(
                f"{what} must lie between {show(support.lower)} and {show(support.upper)}, not "
                f"{show(value)}."
            )
        object.__setattr__(self, name, number)

    def as_distribution(self) -> Distribution:
        raise ModelError(
            f"{self!r} has no density of its own, since its population is learnt from the data. "
            "Fit a model with it. Then plots.update(fit, group=...) draws the population, and "
            "plots.group_sd(fit) the prior of its spread."
        )

    @property
    def known(self) -> dict[str, float]:
        """The mean and the spread, as far as they are given as numbers."""
        given = {"mean": self.mean, "spread": self.spread}
        return {name: value for name, value in given.items() if isinstance(value, float)}

    @property
    def hyperpriors(self) -> dict[str, Prior]:
        """The same, as far as they are given as priors."""
        given = {"mean": self.mean, "spread": self.spread}
        return {name: value for name, value in given.items() if isinstance(value, Prior)}

    def supports(self, parameters: ParameterVector) -> bool:
        """Whether it suits the likelihood is settled when the population's model is made."""
        return True

    def bind(self, parameters: ParameterVector, groups: pd.Index | None) -> JointPrior:
        return JointPrior(parameters.size, is_hierarchical=True)

    def _scaled(self, k: float) -> Prior:
        raise ModelError(
            f"{self!r} learns its strength, so it has none to scale. To see what the prior of its "
            "spread does, compare fits from with_prior under several."
        )

    @property
    def is_hierarchical(self) -> bool:
        return True

    @property
    def is_scalar(self) -> bool:
        return False

    def __repr__(self) -> str:
        given: dict[str, Hashable] = {"mean": self.mean, "spread": self.spread}
        if self.within:
            given["within"] = self.within[0] if len(self.within) == 1 else self.within
        keywords = [
            f", {name}={value!r}" if isinstance(value, Prior) else f", {name}={show(value)}"
            for name, value in given.items()
            if value is not None
        ]
        return f"Hierarchical({self.family.__name__}{''.join(keywords)})"
