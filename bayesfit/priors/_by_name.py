"""A different prior for each parameter."""

from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from bayesfit._distributions.distribution import Distribution
from bayesfit._errors import ModelError, listing, show
from bayesfit._numeric import BoolArray
from bayesfit.parameters._parameter import ParameterVector
from bayesfit.priors._base import BuiltIn, Prior
from bayesfit.priors._joint_prior import JointPrior, Term
from bayesfit.priors._proper import NAMES_SHOWN
from bayesfit.priors._reference import Flat
from bayesfit.priors._units import Units
from bayesfit.priors._weak import Weak


@dataclass(frozen=True, repr=False)
class ByName(BuiltIn):
    """Independent priors by parameter name.

    This is how an intercept gets a prior. Unknown Gaussian noise takes any positive prior, on
    `noise_variance` or on `noise_sd`, and the results then have the row that was named. For the
    `Gaussian` and `LogNormal` likelihoods those names are `variance` and `sd`.

    Parameters
    ----------
    priors
        For each name, `Flat()` or a prior of one number. In a softmax regression a column's name
        stands for its coefficient in every class.
    default
        For the parameters that are not named. An intercept or an auxiliary parameter, such as the
        noise variance, stays flat instead, unless this is `Weak()`. Under that, naming a slope
        leaves the intercept flat.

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
        default = Flat() if self.default is None or isinstance(self.default, Weak) else self.default
        for prior in [*self.priors.values(), default]:
            if not isinstance(prior, Prior) or not (prior.is_flat or prior.is_scalar):
                raise ModelError(
                    f"ByName takes Flat() and priors of one parameter, not {show(prior)}."
                )

    def __repr__(self) -> str:
        default = "" if self.default is None else f", default={self.default!r}"
        return f"ByName({self.priors}{default})"

    def __hash__(self) -> int:
        return hash(frozenset(self.priors))

    def _map(self, change: Callable[[Prior], Prior]) -> Self:
        named = {name: change(prior) for name, prior in self.priors.items()}
        default = None if self.default is None else change(self.default)
        return replace(self, priors=named, default=default)

    def _scaled(self, k: float) -> Self:
        return self._map(lambda prior: prior if prior.is_level else prior.scaled(k))

    def for_noise(self, variance: float | None, conventions: Collection[str]) -> Self:
        return self._map(lambda prior: prior.for_noise(variance, conventions))

    def in_units(self, units: Units) -> Self:
        if not self.takes_units_from_data:
            return self
        return self._map(lambda prior: prior.in_units(units))

    def as_distribution(self) -> Distribution:
        raise ModelError(f"{self!r} names no prior and has no default, so it has no density.")

    @property
    def priors_by_name(self) -> Mapping[Hashable, Prior]:
        return self.priors if self.default is None else {**self.priors, "(default)": self.default}

    @property
    def _rest(self) -> Prior:
        return self.default or Flat()

    @property
    def takes_units_from_data(self) -> bool:
        return any(prior.takes_units_from_data for prior in (*self.priors.values(), self._rest))

    @property
    def is_on_noise_sd(self) -> bool:
        return self._rest.is_on_noise_sd

    @property
    def is_scalar(self) -> bool:
        return False

    @property
    def describes_slopes(self) -> bool:
        """Its `default` does, unless the intercept was thought of."""
        return self._rest.describes_slopes and "intercept" not in self.priors

    @property
    def named_parameters(self) -> Collection[Hashable]:
        return self.priors.keys() | (() if self._rest.is_scalar else self._rest.named_parameters)

    @property
    def exceptions(self) -> Mapping[Hashable, tuple[pd.Index, Prior]]:
        return {name: own for name, own in self._rest.exceptions.items() if name not in self.priors}

    def supports(self, parameters: ParameterVector) -> bool:
        return all(parameter.support.takes_scalar_priors for parameter in parameters.primary)

    def bind(self, parameters: ParameterVector, groups: pd.Index | None) -> JointPrior:
        self._check_names(parameters)
        terms: list[Term] = []
        for parameter, place in parameters:
            # The entries that share one prior become one term.
            shared: dict[int, tuple[Prior, list[int]]] = {}
            for position in range(place.start, place.stop):
                prior = self._prior_at(position, parameters)
                if not prior.is_flat:
                    shared.setdefault(id(prior), (prior, []))[1].append(position)
            for prior, positions in shared.values():
                if not prior.lies_within(parameter.support):
                    raise ModelError(
                        f"{prior!r} cannot be the prior of {show(parameters.names[positions[0]])}, "
                        "since it allows values that the parameter cannot take. For an sd or a "
                        "variance, use one such as HalfNormal, Gamma or InverseGamma."
                    )
                distribution = prior.for_groups(groups)
                if not distribution.is_independent:  # such as a Gaussian with a 1 x 1 cov
                    distribution = distribution.columns(np.zeros(1, np.intp))
                terms += prior.as_terms(distribution, np.array(positions))
        of_rest = self._rest.terms_beside(parameters, self._is_named(parameters))
        return JointPrior(parameters.size, (*terms, *of_rest))

    def explained(self, parameters: ParameterVector, is_named: BoolArray) -> list[str]:
        return self._rest.explained(parameters, self._is_named(parameters))

    def _is_named(self, parameters: ParameterVector) -> BoolArray:
        is_named = np.array([name in self.priors for name in parameters.names], bool)
        for position, column in enumerate(parameters.columns):
            is_named[position] |= column in self.priors
        return is_named

    def _check_names(self, parameters: ParameterVector) -> None:
        known = {*parameters.names, *parameters.columns}
        strangers = [name for name in self.priors if name not in known]
        if strangers:
            has_noise = "noise_variance" in known
            raise ModelError(
                f"ByName names {listing(strangers)}, but the parameters are "
                f"{listing(parameters.names, NAMES_SHOWN)}."
                + (" For a prior on the noise's sd, name 'noise_sd'." if has_noise else "")
            )

    def _prior_at(self, position: int, parameters: ParameterVector) -> Prior:
        name = parameters.names[position]
        if name in self.priors:
            return self.priors[name]
        if position < len(parameters.columns) and parameters.columns[position] in self.priors:
            return self.priors[parameters.columns[position]]
        if parameters.is_intercept[position] or parameters.is_auxiliary[position]:
            return Flat()
        if self.default is None:
            raise ModelError(f"ByName has no prior for {show(name)}. Name it, or give default=.")
        return self.default if self.default.is_scalar else Flat()
