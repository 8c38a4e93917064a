"""A different prior for each parameter."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesfit._errors import ModelError, listing, show
from bayesfit._functions.base import LikelihoodFunction, Regression
from bayesfit.priors._base import Prior, ProperPrior, spread
from bayesfit.priors._gamma import InverseGamma
from bayesfit.priors._reference import Flat
from bayesfit.priors._terms import JointPrior, Noise, Term


@dataclass(frozen=True)
class ByName(Prior):
    """Independent priors by parameter name, and a `default` for the coefficients not named.

    This is how an intercept gets a prior. An unknown noise variance takes an `InverseGamma`.

    Examples
    --------
    >>> from bayesfit.priors import Gaussian, Laplace
    >>> ByName({"intercept": Gaussian(sd=10)}, default=Laplace(scale=0.1))
    ByName({'intercept': Gaussian(mean=0, sd=10)}, default=Laplace(loc=0, scale=0.1))
    """

    priors: Mapping[Hashable, Prior]
    default: Prior | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.priors, Mapping):
            raise ModelError(
                f"ByName takes a mapping from names to priors, not {show(self.priors)}."
            )
        object.__setattr__(self, "priors", dict(self.priors))
        for prior in [*self.priors.values(), self.default or Flat()]:
            if not (
                isinstance(prior, Flat)
                or (isinstance(prior, ProperPrior) and prior.unlabelled.shape[1] == 1)
            ):
                raise ModelError(
                    f"ByName takes Flat() and priors of one parameter, not {show(prior)}."
                )

    def __repr__(self) -> str:
        return f"ByName({self.priors}{f', default={self.default!r}' if self.default else ''})"

    def __hash__(self) -> int:
        return hash(frozenset(self.priors))

    def _scaled(self, k: float) -> Self:
        def scale(prior: Prior) -> Prior:
            return prior if isinstance(prior, Flat) else prior.scaled(k)

        named = {name: scale(prior) for name, prior in self.priors.items()}
        return type(self)(named, self.default and scale(self.default))

    @property
    def _describes_slopes(self) -> bool:
        """Its `default` does, unless the intercept was thought of."""
        return "intercept" not in self.priors and isinstance(self.default, ProperPrior)

    @property
    def named_parameters(self) -> Collection[Hashable]:
        return self.priors.keys()

    def _for_noise(self, variance: float | None, conventions: Collection[str]) -> Self:
        named = {name: own._for_noise(variance, conventions) for name, own in self.priors.items()}
        return type(self)(named, self.default and self.default._for_noise(variance, conventions))

    def supports(self, function: LikelihoodFunction) -> bool:
        return function.regression() is not None

    def _terms(self, function: Regression) -> JointPrior:
        known = {*function.names, *function.columns}
        if strangers := [name for name in self.priors if name not in known]:
            raise ModelError(
                f"ByName names {listing(strangers)}, but the parameters are "
                f"{listing(function.names, 30)}."
            )
        shares: dict[int, tuple[Prior, list[int]]] = {}
        for j, (name, column) in enumerate(zip(function.coefficients, function.columns)):
            unnamed = Flat() if function.intercepts[j] else self.default
            prior = self.priors.get(name, self.priors.get(column, unnamed))
            if prior is None:
                raise ModelError(
                    f"ByName has no prior for {show(name)}. Name it, or give default=."
                )
            shares.setdefault(id(prior), (prior, []))[1].append(j)
        groups = function.labels.groups
        terms: list[Term] = []
        for prior, index in shares.values():
            if isinstance(prior, ProperPrior):
                distribution = prior._for_groups(groups)
                terms += spread(getattr(distribution, "marginals", distribution), np.array(index))
        noise = self.priors.get(function.names[-1], Flat()) if function.noisy else Flat()
        if isinstance(noise, Flat):
            return JointPrior(len(function.intercepts), tuple(terms))
        if not isinstance(noise, InverseGamma):
            raise ModelError(
                f"{show(function.names[-1])} takes an InverseGamma or Flat(), not {noise!r}."
            )
        shape, scale = (field[:, 0] for field in noise._for_groups(groups).parameters.values())
        return JointPrior(
            len(function.intercepts), tuple(terms), Noise(shape, scale, mode_in_log=False)
        )
