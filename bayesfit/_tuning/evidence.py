"""Empirical Bayes: the prior under which the data is most probable."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from bayesfit._errors import DataError, FitWarning, ModelError, Note, listing, show
from bayesfit._estimation.estimation import Estimation
from bayesfit._estimation.notes import callers_level
from bayesfit._fit.fit import Fit
from bayesfit._functions.base import LikelihoodFunction
from bayesfit._functions.gaussian import Mean, MeanVariance, Variance
from bayesfit._functions.linear import Linear
from bayesfit._functions.rates import Proportion, Rate, Shares
from bayesfit._inference.multilevel.strata import split_into_strata
from bayesfit._numeric import FloatArray, quietly
from bayesfit._tuning.count_profiles import (
    BetaProfile,
    DirichletProfile,
    GammaProfile,
    InverseGammaProfile,
)
from bayesfit._tuning.gaussian_profiles import MeansProfile, RidgeProfile
from bayesfit._tuning.profile import Point, Profile
from bayesfit._tuning.slope_profiles import SlopesProfile, why_not_pooled
from bayesfit._tuning.tuning import Tuning
from bayesfit.priors import Hierarchical, LogNormal, Prior

PROFILES: Mapping[type[LikelihoodFunction], type[Profile]] = {
    Proportion: BetaProfile,
    Shares: DirichletProfile,
    Rate: GammaProfile,
    Variance: InverseGammaProfile,
    Mean: MeansProfile,
    MeanVariance: MeansProfile,
    Linear: RidgeProfile,
}
"""The kinds of likelihood function whose evidence is exact, and so can be maximised."""

EVENTLESS_SD = 3.0
"""Of the log of a population's mean rate, about that of half an event, if there are none. Two sds
are a factor of 400, so a few later events outweigh it."""

MOST_VARIANCE_ROUNDS = 500
"""A safeguard on the alternation between the strata's priors and their shared noise."""
VARIANCE_TOLERANCE = 1e-11
"""The relative change at which that ends. The weights themselves are no more exact."""

# The table of scores has a coarse scan of the weights, and a fine one around the best.
CURVATURE_STEP = 0.1
"""In log weight. The slope is zero at the peak, so its value this far off gives the curvature."""
FINE_STANDARD_ERRORS = 7
"""The fine scan's reach on each side, over which the log evidence falls by about 25."""
MOST_FINE_REACH = 2.5
"""In log weight. The coarse scan shows a peak that is wider than this well enough."""
FINE_STEPS = 12
"""On each side of the best weight, enough for the peak to plot as a smooth curve."""
DECADES_SHOWN = 4
"""Of the coarse scan, on each side of a peak."""
DECADES_SHOWN_AT_A_LIMIT = 12
"""Without a finite optimum the evidence is level for many decades before it shows any shape."""


def _profile_class(function: LikelihoodFunction) -> type[Profile] | None:
    """The entry for the function's own class, or else for its nearest parent."""
    for kind in type(function).__mro__:
        if kind in PROFILES:
            return PROFILES[kind]
    return None


def learnable_family(function: LikelihoodFunction) -> type[Prior] | None:
    """The family of priors that can be learnt from this function's evidence, if there is one."""
    profile = _profile_class(function)
    return None if profile is None else profile.family


def by_evidence(base: Estimation, keys: Sequence[Hashable]) -> Tuning:
    """Learn the prior that maximises the evidence, and with it an unknown noise sd.

    `base` is the fit under a flat prior. `keys` names those levels of its groups that make the
    strata, each of which gets its own prior. With no keys, all the groups share one.
    """
    sd = base.likelihood.noise_sd
    variance = None if sd is None else sd**2
    labels, parts = _split(base, keys) if keys else (None, [base])
    kind, kind_notes = _profile_for(parts)
    if labels is not None:
        _check_strata(kind, labels, parts)
        if base.likelihood.has_unknown_noise:
            variance = _shared_variance(kind, base, parts)

    strata = [_Stratum(kind, part, variance) for part in parts]
    prior = strata[0].profile.prior([stratum.best for stratum in strata], labels)
    plug_in = _with_prior_and_noise(base, prior, variance or strata[0].best.variance)
    hierarchical = Hierarchical(kind.family, mean=_population_mean(strata), within=tuple(keys))
    return Tuning(
        prior,
        plug_in.likelihood,
        "evidence",
        kind_notes + _notes(strata, labels),
        partial(_hierarchical_fit, base, hierarchical, plug_in),
        partial(_scores, strata, labels),
    )


def _profile_for(parts: Sequence[Estimation]) -> tuple[type[Profile], tuple[Note, ...]]:
    """Regressions by group pool each slope towards its mean, or failing that towards zero."""
    functions = [part.model.function for part in parts]
    kind = _profile_class(functions[0])
    assert kind is not None
    by_group = [own for own in functions if isinstance(own, Linear) and own.groups is not None]
    if not by_group:
        return kind, ()
    reason = next(filter(None, map(why_not_pooled, by_group)), None)
    if reason is None:
        return SlopesProfile, ()
    message = (
        f"The slopes share one prior about 0, and are not pooled towards their means. {reason}"
    )
    return kind, (Note("not_pooled", message),)


def _population_mean(strata: Sequence["_Stratum"]) -> Prior | float | None:
    """Ridge's is 0. Without any events a Gamma's default prior would leave no posterior."""
    kind = strata[0].kind
    if kind is RidgeProfile:
        return 0.0
    eventless = [own for own in strata if kind is GammaProfile and own.profile.has_unseen_outcome]
    if not eventless:
        return None
    log_means = np.log([own.best.distribution.mean().item() for own in eventless])
    return LogNormal(float(log_means.mean()), sd=EVENTLESS_SD)


def _hierarchical_fit(base: Estimation, prior: Hierarchical, plug_in: Estimation) -> Fit:
    """The fit that averages over the priors that the data allows, the best among them.

    Where there is none, as when y is fitted exactly, the best prior has to serve.
    """
    try:
        return Fit(replace(base, prior=prior))
    except DataError as error:
        message = f"This fit treats the tuned prior and noise as known, for this reason: {error}"
        warnings.warn(message, FitWarning, callers_level())
        return Fit(plug_in)


@dataclass(frozen=True, eq=False)
class _Stratum:
    """Groups that share one prior."""

    kind: type[Profile]
    base: Estimation
    """Their fit under a flat prior."""
    variance: float | None
    """Of the noise. It is None if it is to be learnt, or if the model has none."""

    @cached_property
    def profile(self) -> Profile:
        return self.kind(self.base.model.function, self.variance)

    def log_evidence(self, weight: float) -> float:
        """That of an ordinary fit under the best prior of this weight."""
        point = self.profile.result_at(weight)
        prior = self.profile.prior([point], None)
        estimation = _with_prior_and_noise(self.base, prior, self.variance or point.variance)
        return float(estimation.inference.evidence.value.sum())

    @cached_property
    def best_weight(self) -> float:
        maxima = self.profile.local_maxima()
        if len(maxima) == 1:
            return maxima[0]
        return max(maxima, key=self.log_evidence)

    @cached_property
    def best(self) -> Point:
        return self.profile.result_at(self.best_weight)

    @property
    def note(self) -> str | None:
        """Why the evidence has no finite optimum, or None if it has one."""
        return self.profile.note_at(self.best_weight)

    @quietly
    def scores(self) -> pd.DataFrame:
        """The log evidence at a range of weights, the best among them."""
        best = self.best_weight
        weights = np.unique([*self._fine_scan(), *self.profile.scan_weights(), best])
        decades = DECADES_SHOWN_AT_A_LIMIT if self.note else DECADES_SHOWN
        weights = weights[abs(np.log10(weights / best)) <= decades]
        columns = {
            "log_evidence": [self.log_evidence(weight) for weight in weights],
            "chosen": weights == best,
        }
        return pd.DataFrame(columns, pd.Index(weights, name="strength"))

    def _fine_scan(self) -> FloatArray:
        """Weights around the best, spaced to suit the width of its peak."""
        beside_peak = self.profile.at(self.best_weight * np.exp(-CURVATURE_STEP))
        curvature = abs(beside_peak.slope) / CURVATURE_STEP
        reach = MOST_FINE_REACH
        if not self.note:
            reach = min(reach, FINE_STANDARD_ERRORS / np.sqrt(curvature))
        steps = np.arange(-FINE_STEPS, FINE_STEPS + 1)
        weights = self.best_weight * np.exp(reach * steps / FINE_STEPS)
        return weights[(weights > self.profile.least) & (weights < self.profile.most)]


def _with_prior_and_noise(base: Estimation, prior: Prior, variance: float) -> Estimation:
    """The fit under this prior. If its noise was unknown, it now has this variance."""
    likelihood = base.likelihood
    if likelihood.has_unknown_noise:
        likelihood = likelihood.with_noise(float(np.sqrt(variance)))
    return replace(base, likelihood=likelihood, prior=prior)


def _split(base: Estimation, keys: Sequence[Hashable]) -> tuple[pd.Index, list[Estimation]]:
    """The labels of the strata, and the fit of each one's groups."""
    groups = base.data.groups
    assert groups is not None
    if len(keys) == groups.nlevels:
        raise ModelError("prior_by= must leave a key of by= to tell a stratum's groups apart.")
    labels, members = split_into_strata(groups, keys)
    assert labels is not None
    return labels, [base.of_groups(groups[own]) for own in members]


def _check_strata(kind: type[Profile], labels: pd.Index, parts: Sequence[Estimation]) -> None:
    """Refuse a stratum from which no prior can be learnt at any noise, and say which it is."""
    for label, part in zip(labels, parts):
        try:
            _Stratum(kind, part, variance=1.0).profile  # noqa: B018
        except DataError as error:
            raise DataError(f"In the stratum {show(label)}: {error}") from None


def _shared_variance(kind: type[Profile], base: Estimation, parts: Sequence[Estimation]) -> float:
    """The best noise variance for all the strata together.

    Two steps alternate: each stratum finds its best weight at the present variance, and the
    variances that those weights call for are pooled. The start is the variance without strata.
    """
    variance = _Stratum(kind, base, variance=None).best.variance
    for _ in range(MOST_VARIANCE_ROUNDS):
        previous = variance
        strata = [_Stratum(kind, part, previous) for part in parts]
        variances = [stratum.best.variance for stratum in strata]
        variance = np.average(variances, weights=[stratum.profile.noise_df for stratum in strata])
        if abs(variance / previous - 1) < VARIANCE_TOLERANCE:
            break
    return float(variance)


def _notes(strata: Sequence[_Stratum], labels: pd.Index | None) -> tuple[Note, ...]:
    """One note for each reason why there is no finite optimum, naming the strata concerned."""
    concerned: dict[str, list[int]] = {}
    for position, stratum in enumerate(strata):
        if stratum.note is not None:
            concerned.setdefault(stratum.note, []).append(position)
    notes = []
    for reason, own in concerned.items():
        where = "" if labels is None else f"In {listing(labels[own])}: "
        notes.append(Note("no_finite_optimum", where + reason))
    return tuple(notes)


def _scores(strata: Sequence[_Stratum], labels: pd.Index | None) -> pd.DataFrame:
    tables = [stratum.scores() for stratum in strata]
    if labels is None:
        return tables[0]
    return pd.concat(tables, keys=labels, names=labels.names)
