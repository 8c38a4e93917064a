"""What is compared across groups: a parameter, or a log-normal's median in the units of y."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.observations import Exponentiated
from bayesfit._errors import ModelError, check_size, listing
from bayesfit._fit.checks import check_kind
from bayesfit._fit.fit import Fit, estimation_of
from bayesfit._numeric import Array

MOST_GROUPS = 50_000
DRAWS = 40_000
"""From a sampled posterior. It holds about a tenth as many independent ones."""
FAR = 1e8
"""A distance in log y at which a prior's tail has taken its final shape."""


@dataclass(frozen=True, eq=False)
class Quantity:
    """One parameter's posterior by group. If `is_log`, what is compared is e to its power."""

    parameter: ArrayDistribution
    groups: pd.Index
    draws: Array | None
    """Of the parameter, as draws by groups, if its posterior was sampled."""
    is_log: bool
    has_mean: bool
    """For e to the power: false if the parameter's tails are as heavy as a Student's t."""

    @classmethod
    def of(cls, fit: Fit, parameter: Hashable | None) -> "Quantity":
        check_kind(fit, Fit, "first argument", "bayesfit.fit(..., by=...)")
        groups, names = estimation_of(fit).data.groups, estimation_of(fit).model.function.names
        if groups is None or not 2 <= len(groups) <= MOST_GROUPS:
            raise ModelError(
                f"Comparing groups needs from 2 to {MOST_GROUPS:,} of them, named with by=. "
                f"This fit has {1 if groups is None else len(groups):,}."
            )
        if parameter is None and len(names) > 1 and names[0] != "mean":
            raise ModelError(f"Say which to compare with parameter=, one of {listing(names)}.")
        distribution = fit.posterior.marginal(
            names[0] if parameter is None else parameter
        ).unlabelled
        lacking = np.isnan(distribution.cdf(np.full((1, 1), 0.5)))[:, 0] | (
            distribution.sd()[:, 0] == 0
        )
        if lacking.any():
            raise ModelError(
                f"{listing(groups[lacking])} has no posterior spread to compare. The fit's notes "
                "say why, unless the prior's sd is 0."
            )
        draws = None
        if fit.diagnostics.posterior.ess is not None:
            what = f"Comparing {len(groups):,} sampled groups"
            check_size(4 * DRAWS * len(groups), what, "Compare fewer at a time.")
            draws = distribution.sample(np.random.default_rng(0), DRAWS)[..., 0]
        is_log = is_mean_log(fit, names[0]) and parameter is None
        return cls(distribution, groups, draws, is_log, not is_log or _has_light_tails(fit))

    @property
    def distribution(self) -> ArrayDistribution:
        return Exponentiated(self.parameter, self.has_mean) if self.is_log else self.parameter

    def table(self, columns: dict[str, Array], rows: Array | slice = slice(None)) -> pd.DataFrame:
        """The result, which says what was compared unless that is the parameter itself."""
        table = pd.DataFrame(columns, self.groups[rows])
        return table.rename_axis(columns="median of y") if self.is_log else table


def is_mean_log(fit: Fit, parameter: Hashable | None) -> bool:
    return estimation_of(fit).schema.response == "positive" and parameter == "mean"


def _has_light_tails(fit: Fit) -> bool:
    """Whether the mean log's posterior falls faster than e^-|x|, as the median's mean needs.

    With an unknown variance the likelihood falls only as a power, so it is up to the prior.
    """
    model = estimation_of(fit).model
    terms = model.coefficient_prior
    if model.noise is None:
        return True
    if not terms.terms or model.noise.scales_coefficients:
        return False
    return bool(
        (terms.terms[0].distribution.logpdf(np.array([-FAR, FAR])[:, None, None]) < -FAR).all()
    )
