"""A weakly informative prior that takes its units from the data."""

from collections.abc import Collection, Hashable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import special

from bayesfit._distributions.distribution import Distribution
from bayesfit._distributions.gamma import Gamma
from bayesfit._distributions.symmetric import Normal
from bayesfit._distributions.weak import CentredCutPoints, CentredNormal, CutPoints
from bayesfit._errors import ModelError, listing, real, show
from bayesfit._numeric import BoolArray, FloatArray
from bayesfit._usage import constructor_usage
from bayesfit.parameters._parameter import ParameterVector
from bayesfit.priors._base import BuiltIn, Prior
from bayesfit.priors._joint_prior import JointPrior, Term
from bayesfit.priors._units import ColumnUnits, ResponseUnits, Units

PADDING = 0.5
"""Added to the count of each category, so that an empty one has distinct cut points."""
SLOPES_SHOWN = 4
"""In a printed fit."""


class _WithUnits(BuiltIn):
    _known: tuple[ColumnUnits, ResponseUnits] | None = None
    """Only the copy that `in_units` makes for one model has them."""


@constructor_usage("Weak(), or Weak(scale=2.5).")
@dataclass(frozen=True, repr=False)
class Weak(_WithUnits):
    """A prior for a regression that rules out only the absurd, in whatever units the data has.

    With s_x the sd of a column, and s_y that of y if the model has a noise sd and otherwise 1:

    - A coefficient is Gaussian about 0, with an sd of `scale` * s_y / s_x.
    - At the columns' means, the predictor is Gaussian about the link of the mean response, with an
      sd of `scale` * s_y.
    - A noise sd is exponential with the mean s_y.

    Those follow Gelman, Hill and Vehtari (2020). Censored rows understate the mean and the sd, so
    the mean is then multiplied by the rows over the events, and s_y is at least 1.

    Other auxiliary parameters keep their defaults, unless the data cannot bound them. They then get
    a proper prior, which the printed fit shows. To give some parameters other priors, use
    `ByName({...}, default=Weak())`.

    Parameters
    ----------
    scale
        A larger one makes the prior weaker.

    Examples
    --------
    >>> import bayesfit as bf
    >>> cured = [0, 0, 0, 1, 1, 1]
    >>> for doses in (np.arange(6), np.arange(6) / 1000):
    ...     fit = bf.fit(bf.likelihoods.LogisticRegression(), Weak(), cured, X=doses)
    ...     print(fit.mle["x0"], fit.map["x0"].round(2))
    inf 1.52
    inf 1517.63
    """

    scale: float = 2.5

    takes_units_from_data = True
    is_on_noise_sd = True
    is_scalar = False
    describes_slopes = False

    def __post_init__(self) -> None:
        scale = real(self.scale, "Weak's scale", positive=True)
        if scale.ndim:
            raise ModelError(f"Weak's scale must be one number, not {show(self.scale)}.")
        object.__setattr__(self, "scale", float(scale))

    def _scaled(self, k: float) -> Self:
        scaled = copy(self)
        object.__setattr__(scaled, "scale", self.scale / k**0.5)
        return scaled

    def supports(self, parameters: ParameterVector) -> bool:
        """A model that has no units for it has refused it already."""
        return True

    def as_distribution(self) -> Distribution:
        raise ModelError(
            f"{self!r} has no density of its own, since it takes its units from the data. Fit a "
            "model with it, and plots.update(fit, parameter) draws it beside the posterior."
        )

    def in_units(self, units: Units) -> Self:
        known = copy(self)
        found = self._known or (units.of_columns(self), units.of_response(self))
        object.__setattr__(known, "_known", found)
        return known

    @property
    def _columns(self) -> ColumnUnits:
        assert self._known is not None
        return self._known[0]

    @property
    def _response(self) -> ResponseUnits:
        assert self._known is not None
        return self._known[1]

    @property
    def named_parameters(self) -> Collection[Hashable]:
        if self._known is None or self._response.needy_groups is not None:
            return ()
        return self._response.needed_priors.keys()

    @property
    def exceptions(self) -> Mapping[Hashable, tuple[pd.Index, Prior]]:
        """A group that cannot bound a parameter is no reason to restrain it in the others."""
        groups = None if self._known is None else self._response.needy_groups
        if groups is None:
            return {}
        return {name: (groups, prior) for name, prior in self._response.needed_priors.items()}

    def bind(self, parameters: ParameterVector, groups: pd.Index | None) -> JointPrior:
        nothing = np.zeros(parameters.size, bool)
        return JointPrior(parameters.size, self.terms_beside(parameters, nothing))

    def terms_beside(self, parameters: ParameterVector, is_named: BoolArray) -> tuple[Term, ...]:
        terms = [*self._of_coefficients(is_named), *self._of_auxiliary(parameters, is_named)]
        return tuple(term for term in terms if not is_named[term.positions].any())

    @property
    def _slope_sds(self) -> FloatArray:
        """Without an intercept, the slopes may also have to carry the predictor to its centre."""
        columns, response = self._columns, self._response
        sds = self.scale * response.sd / columns.sds
        if len(columns.intercepts):
            return sds
        size = np.hypot(response.sd, abs(response.centre).max())
        return np.maximum(sds, self.scale * size / np.hypot(columns.sds, columns.means))

    def _of_coefficients(self, is_named: BoolArray) -> Iterator[Term]:
        """The intercept's prior depends on all the slopes', so it is flat if any is named."""
        columns, response, sds = self._columns, self._response, self._slope_sds
        for output, slopes in enumerate(columns.slopes):
            both = np.append(columns.intercepts[output : output + 1], slopes)
            if len(columns.intercepts) and not is_named[both].any():
                loc = np.append(response.centre[output], np.zeros(len(slopes)))[None]
                scale = np.append(self.scale * response.sd, sds)[None]
                is_apart = not columns.means.any()
                tied = CentredNormal(loc, scale, columns.means[None])
                yield Term(both, Normal(loc, scale) if is_apart else tied)
            elif not is_named[slopes].all():
                own = sds[None, ~is_named[slopes]]
                yield Term(slopes[~is_named[slopes]], Normal(np.zeros(own.shape), own))

    def _of_auxiliary(self, parameters: ParameterVector, is_named: BoolArray) -> Iterator[Term]:
        response = self._response
        for parameter, place in parameters:
            positions = np.arange(place.start, place.stop)
            if parameter.name == response.noise:
                yield Term(positions, Gamma(np.ones((1, 1)), np.full((1, 1), 1 / response.sd)))
            elif parameter.name in self.named_parameters:
                yield Term(positions, response.needed_priors[parameter.name].for_groups(None))
        cut_points = self._cut_points(is_named)
        if cut_points is not None:
            yield Term(np.arange(parameters.size)[-cut_points.shape[1] :], cut_points)

    def _cut_points(self, is_named: BoolArray) -> CutPoints | None:
        """They stay flat if every group has every category. Otherwise their gaps get a prior.

        Their mean needs one too if a group has only the lowest category, or only the highest. Like
        an intercept's, that is at the columns' means, and they all stay flat if a slope is named.
        """
        counts = self._response.class_counts
        if counts is None or counts.all():
            return None
        padded = counts.sum(0) + PADDING
        typical = special.logit(np.cumsum(padded)[:-1] / padded.sum())
        is_bounded = counts[:, 1:].any(1) & counts[:, :-1].any(1)
        columns = self._columns
        spread = np.full((1, 1), self.scale)
        if not len(columns.means):
            return CutPoints(typical[None], spread)
        if is_bounded.all():
            return CutPoints(typical[None], np.full((1, 1), np.inf))
        if is_named[columns.slopes].any():
            return None
        return CentredCutPoints(typical[None], spread, columns.means[None], self._slope_sds[None])

    def explained(self, parameters: ParameterVector, is_named: BoolArray) -> list[str]:
        columns, response = self._columns, self._response
        covered = JointPrior(parameters.size, self.terms_beside(parameters, is_named))
        names = {parameters.names[j] for j in np.flatnonzero(~covered.uncovered)}
        clauses = [
            f"{show(parameters.names[j])} ~ Gaussian(sd={sd:.3g})"
            for j, sd in zip(columns.slopes[0], self._slope_sds)
            if parameters.names[j] in names
        ]
        if len(clauses) > SLOPES_SHOWN:
            clauses[SLOPES_SHOWN:] = ["the other slopes likewise"]
        for j, centre in zip(columns.intercepts[:1], response.centre):
            if parameters.names[j] in names:
                what = show(parameters.names[j])
                what = "the predictor at the columns' means" if columns.means.size else what
                clauses.append(
                    f"{what} ~ Gaussian({centre:.4g}, sd={self.scale * response.sd:.3g})"
                )
        if response.noise in names:
            clauses.append(f"{show(response.noise)} ~ Gamma(1, rate={1 / response.sd:.3g})")
        lines = [f"In these units, {'; '.join(clauses)}."] if clauses else []
        needy = response.needy_groups
        where = "" if needy is None else f" in {listing(needy)}"
        for name, prior in response.needed_priors.items():
            if not is_named[parameters.names.index(name)]:
                lines.append(f"Too few rows bound {show(name)}{where}, so it has {prior!r}.")
        if self._cut_points(is_named) is not None and parameters.names[-1] in names:
            cuts = listing(parameters.declared[-1].names)
            lines.append(f"A category is empty, so the gaps between {cuts} have Gamma priors.")
        return lines
