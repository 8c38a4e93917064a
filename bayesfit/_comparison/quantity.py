"""What is compared across groups: a parameter, or e to its power in the units of y."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.observations import Exponentiated
from bayesfit._errors import ModelError, check_size, listing
from bayesfit._estimation.estimation import Estimation
from bayesfit._fit.fit import Fit, estimation_of
from bayesfit._model.model import Model
from bayesfit._numeric import FloatArray, Floats, IntArray

MOST_GROUPS = 50_000
"""Every group is evaluated at every node of an integral, so time and memory grow with them."""
DRAWS = 40_000
"""From a sampled posterior. It holds about a tenth as many independent ones."""
DEPENDENT_DRAWS = (2000, 100_000)
"""The fewest and the most from groups that share a population. Those are all independent."""
DEPENDENT_CELLS = 2e7
"""Draws times groups, between those limits. They take a few seconds."""
DRAW_COPIES = 4
"""About how many arrays of draws by groups a comparison holds at once."""
NARROW = 0.3
"""The sd of a log, which about ten rows or events give."""
FAR = 1e8
"""A distance in log y at which a prior's tail has taken its final shape."""


@dataclass(frozen=True, eq=False)
class Quantity:
    """The posterior, by group, of the number that is compared."""

    parameter: ArrayDistribution
    """The posterior of the parameter behind it."""
    groups: pd.Index
    draws: FloatArray | None
    """Of the quantity, as draws by groups, if they are sampled or depend on each other."""
    is_log: bool
    """Whether the parameter is the log of a typical y, such as a log-normal's median."""
    typical: str | None
    """What e to that power is, if that is the quantity and not the parameter itself."""
    has_mean: bool
    """False if it is such a power, and the parameter has tails as heavy as a Student's t."""

    @classmethod
    def of(cls, fit: Fit, parameter: Hashable | None) -> "Quantity":
        """The named parameter. By default the only one, or a mean, or else a typical y."""
        estimation = estimation_of(fit, "bayesfit.fit(..., by=...)")
        model = estimation.model
        groups = _checked_groups(estimation)
        name = _default_name(model) if parameter is None else parameter
        # A winner may be declared from this table alone, so an earlier warning is not enough.
        estimation.warn_of_overdispersion(screen=False, again=True)
        posterior = fit.posterior.marginal(name).unlabelled
        independent = posterior.as_independent_rows()
        posterior = independent or posterior
        _check_spread(posterior, groups)

        meaning = _meaning_of_power(estimation, name)
        typical = meaning if parameter is None else None
        has_mean = typical is None or _has_light_tails(model, posterior)
        draws = None
        if independent is None or fit.diagnostics.posterior.ess is not None:
            size = DRAWS if independent else _affordable_draws(len(groups))
            draws = _draws(posterior, size, len(groups), estimation.seed)
            if typical:
                draws = np.exp(draws)
        return cls(posterior, groups, draws, meaning is not None, typical, has_mean)

    @property
    def distribution(self) -> ArrayDistribution:
        if self.typical:
            return Exponentiated(self.parameter, self.has_mean)
        return self.parameter

    def table(
        self, columns: Mapping[str, Floats], rows: IntArray | slice = slice(None)
    ) -> pd.DataFrame:
        """A table by group, which says what was compared unless that is the parameter itself."""
        table = pd.DataFrame(columns, self.groups[rows])
        return table.rename_axis(columns=self.typical) if self.typical else table


def _checked_groups(estimation: Estimation) -> pd.Index:
    groups = estimation.data.groups
    count = 1 if groups is None else len(groups)
    if not 2 <= count <= MOST_GROUPS:
        raise ModelError(
            f"Comparing groups needs from 2 to {MOST_GROUPS:,} of them, named with by=. "
            f"This fit has {count:,}."
        )
    return groups


def _default_name(model: Model) -> Hashable:
    names = model.parameters.names
    if len(names) > 1 and names[0] != "mean" and not _is_one_sample(model):
        raise ModelError(f"Say which to compare with parameter=, one of {listing(names)}.")
    return names[0]


def _is_one_sample(model: Model) -> bool:
    """Whether it is a family without X, whose intercept is its only coefficient."""
    function = model.generalised
    return function is not None and function.intercept and not function.features


def _meaning_of_power(estimation: Estimation, name: Hashable) -> str | None:
    """What e to the power of a parameter is, if that is a typical y."""
    if estimation.schema.response == "positive" and name == "mean":
        return "median of y"
    function = estimation.model.generalised
    if function is None or name != "intercept" or not _is_one_sample(estimation.model):
        return None
    return function.family.power_of_predictor


def _check_spread(posterior: ArrayDistribution, groups: pd.Index) -> None:
    """Refuse a group whose posterior does not exist, so that its cdf is NaN, or is one point."""
    is_absent = np.isnan(posterior.cdf(np.full((1, 1), 0.5)))
    is_point = posterior.sd() == 0
    lacks_spread = (is_absent | is_point)[:, 0]
    if lacks_spread.any():
        raise ModelError(
            f"{listing(groups[lacks_spread])} has no posterior spread to compare. The fit's notes "
            "say why, unless the prior's sd is 0."
        )


def _affordable_draws(n_groups: int) -> int:
    return int(np.clip(DEPENDENT_CELLS / n_groups, *DEPENDENT_DRAWS))


def _draws(posterior: ArrayDistribution, size: int, n_groups: int, seed: int) -> FloatArray:
    """From the fit's seed, so that a comparison is the same every time."""
    what = f"Comparing {n_groups:,} sampled groups"
    check_size(DRAW_COPIES * size * n_groups, what, "Compare fewer at a time.")
    return posterior.sample(np.random.default_rng(seed), size)[..., 0]


def _has_light_tails(model: Model, posterior: ArrayDistribution) -> bool:
    """Whether the posterior of the mean log x falls faster than e^-|x|, so that e^x has a mean.

    With a known or bounded variance the likelihood sees to that. With any other it is taken to fall
    only as a power of x, and then the prior must. For a family it is enough that the posterior is
    so narrow that nothing of such a tail shows.
    """
    if model.generalised is not None:
        prior = model.coefficient_prior
        return (bool(prior.terms) and prior.is_gaussian) or bool(np.all(posterior.sd() < NARROW))
    if model.noise is None or (
        model.noise.stated is not None and np.isfinite(model.bounds()[1][-1])
    ):
        return True
    prior = model.coefficient_prior
    if not prior.terms or model.noise.scales_coefficients:
        return False
    far_out = np.array([-FAR, FAR])[:, None, None]
    return bool((prior.distributions[0].logpdf(far_out) < -FAR).all())
