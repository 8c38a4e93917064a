"""The parts of multilevel fits, whose parameters are those left with the groups integrated out.

Leaving a row out takes from the log likelihood of those parameters the row's log density given the
other rows. So that takes the place of a plain row's density, and the methods are the same.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Self

import numpy as np

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._estimation.estimation import Estimation
from bayesfit._estimation.mixed_rows import MixedRows
from bayesfit._estimation.new_rows import NewRows
from bayesfit._functions.generalised import Generalised
from bayesfit._inference.inference import Inference
from bayesfit._inference.multilevel.latent import latent_of
from bayesfit._inference.multilevel.members import predictors_of
from bayesfit._inference.multilevel.population import population_of
from bayesfit._inference.multilevel.strata import Stratum
from bayesfit._loo.cavity import Cavities, FamilyRows, GaussianRows
from bayesfit._loo.closed_forms import log_predictive
from bayesfit._loo.parts import Part, Parts, Some
from bayesfit._loo.rows import Sample
from bayesfit._loo.small_levels import SmallLevels
from bayesfit._model.model import Model
from bayesfit._multilevel.combinations import Combinations
from bayesfit._multilevel.function import Mixed
from bayesfit._multilevel.generalised import GeneralisedMixed
from bayesfit._numeric import FloatArray, Floats, totals
from bayesfit._progress import with_progress
from bayesfit._statistics.reduced import Reduced
from bayesfit.likelihoods._inputs import NewData
from bayesfit.priors import Prior

MOST_DRAWS = 1000
"""Each takes a pass over all the rows. With the effects integrated out, their weights are even."""


def parts_of(sample: Sample) -> Parts:
    estimation, codes = sample.estimation, sample.rows.codes
    if estimation.schema.has_group_terms:
        whole = WithGroupTerms(sample, np.arange(len(codes)), np.arange(len(sample.data.n)))
        return Parts(sample, np.zeros_like(codes), lambda number: whole)
    owners = np.empty(len(sample.data.n), np.intp)
    for number, stratum in enumerate(estimation.inference.strata):
        owners[stratum.groups] = number
    return Parts(sample, owners[codes], cache(partial(_of_stratum, sample)))


def _of_stratum(sample: Sample, number: int) -> Part:
    stratum = sample.estimation.inference.strata[number]
    places = np.sort(np.concatenate([sample.by_group[g] for g in stratum.groups]))
    kind = ConjugateGroups if stratum.pooling.members is None else GaussianGroups
    return kind(sample, places, stratum.groups)


@dataclass(frozen=True, eq=False)
class _Multilevel(Part):
    """Its `inference` has one group."""

    @property
    def position(self) -> int:
        return 0

    @property
    def model(self) -> Model:
        return self.inference.model

    def log_corrections(self, draws: FloatArray) -> FloatArray:
        return np.zeros(len(draws))

    def predictor_derivatives(self, theta: FloatArray, some: Some) -> None:
        return None

    def regression(self) -> tuple[Generalised, NewData] | None:
        return None

    def is_undetermined(self, refit: Self, estimator: str, row: int) -> bool:
        return False


# Gaussian effects


@dataclass(frozen=True, eq=False)
class _WithEffects(_Multilevel):
    """Its densities are those of `cavity.py`."""

    takes_all_rows = True
    draw_cells = 1e7

    @property
    def function(self) -> Mixed:
        function = self.model.function
        assert isinstance(function, Mixed)
        return function

    @property
    def predictors(self) -> Combinations:
        raise NotImplementedError

    @property
    def unit_variances(self) -> Floats:
        """What else the predictors vary by, at a noise sd of 1."""
        return 0.0

    @cached_property
    def family_rows(self) -> FamilyRows | None:
        function = self.function
        return (
            FamilyRows.of(function, self.rows) if isinstance(function, GeneralisedMixed) else None
        )

    @cached_property
    def cavities(self) -> Cavities:
        y, se = self.rows.y, np.ravel(self.rows.new.se)
        is_logged = self.sample.estimation.schema.response == "positive"
        rows = self.family_rows or (
            GaussianRows(np.log(y), se, -np.log(y)) if is_logged else GaussianRows(y, se, 0.0)
        )
        return Cavities(self.function, self.predictors, rows, self.unit_variances)

    def draws(self, n_rows: int) -> FloatArray:
        size = min(self._number_of_draws(n_rows), MOST_DRAWS)
        latent = latent_of(self.inference.posterior)
        if latent is None:
            return np.full((size, self.model.parameters.size), np.nan)
        rng = np.random.default_rng(self.sample.estimation.seed)
        sample = latent.sample(rng, size, with_effects=False)
        return np.hstack([sample.beta, sample.others])

    def log_densities(self, theta: FloatArray, some: Some) -> FloatArray:
        points = map(self.function.split_point, with_progress("points", theta))
        return np.array([self.cavities.averaged(*point)[some] for point in points])


@dataclass(frozen=True, eq=False)
class WithGroupTerms(_WithEffects):
    """The effects are no parameters, so they are integrated out for the MLE and the MAP too."""

    @cached_property
    def predictors(self) -> Combinations:
        sample = self.sample
        rows = NewRows(sample.estimation, self.rows.batch(sample.data), self.rows.new, None, False)
        return MixedRows.of(rows).predictors

    def theta(self, estimator: str) -> FloatArray:
        """A correlation has no value if one of its sds is 0, and any then gives the same scores."""
        theta, function = super().theta(estimator).copy(), self.function
        first = function.n_coefficients
        correlations = slice(first + function.n_sds, first + function.n_covariance)
        theta[correlations] = np.nan_to_num(theta[correlations])
        return theta

    def log_densities(self, theta: FloatArray, some: Some) -> FloatArray:
        found = super().log_densities(theta, some)
        if self.family_rows is None:
            return found
        small_levels = SmallLevels(self.cavities, self.family_rows, self.rows.frequency)
        return found + small_levels.corrections(theta, np.arange(len(self.rows))[some])

    def regression(self) -> tuple[Generalised, NewData] | None:
        if self.family_rows is None:
            return None
        plain = self.family_rows.function.plain
        return plain, replace(self.rows.new, X=self.predictors.X[:, int(plain.intercept) :])

    def _variant(self, estimation: Estimation, stored: Reduced, prior: Prior) -> Estimation:
        """A level has no effect once it has no rows."""
        assert stored.groups is not None
        used = np.flatnonzero(stored.n)
        return estimation.variant(stored=stored.at(used, stored.groups[used]), prior=prior)

    def is_undetermined(self, refit: Self, estimator: str, row: int) -> bool:
        name = "map" if estimator == "posterior" else estimator
        if refit.has_flag(name, "separation"):
            return False
        design, codes = self.predictors.X[[row]], np.zeros(1, np.intp)
        return any(space.misses_rows(design, codes)[0] for space in refit.estimate(name).spaces)


# Under `priors.Hierarchical`


@dataclass(frozen=True, eq=False)
class _OfPopulation(_Multilevel):
    """The MAP is that of the row's own group, given the population's MAP."""

    @cached_property
    def stratum(self) -> Stratum:
        strata = self.sample.estimation.inference.strata
        return next(own for own in strata if own.groups[0] == self.groups[0])

    @property
    def inference(self) -> Inference:
        return self.stratum.inference

    @cached_property
    def new(self) -> NewData:
        """The rows, with their groups numbered within the stratum."""
        return replace(self.rows.new, codes=np.searchsorted(self.groups, self.rows.codes))

    def score_after(self, refit: Self, estimator: str, row: int) -> FloatArray:
        theta = refit.sample.estimation.inference.map.for_prediction[self.new.codes[row]]
        return self.sample.log_densities(theta[None, None], self.rows.one(row))[0]


@dataclass(frozen=True, eq=False)
class GaussianGroups(_OfPopulation, _WithEffects):
    """A Gaussian population of means or slopes."""

    @cached_property
    def predictors(self) -> Combinations:
        return predictors_of(self.stratum, self.new)

    @cached_property
    def unit_variances(self) -> Floats:
        """That of each group's flat intercept in a linear regression, given the slopes."""
        likelihood = self.sample.estimation.likelihood
        if not likelihood.is_linear or not likelihood.has_intercept:
            return 0.0
        weights = self.rows.frequency / np.ravel(self.new.se) ** 2
        return 1 / totals(self.new.codes, weights)[self.new.codes]

    def is_undetermined(self, refit: Self, estimator: str, row: int) -> bool:
        """A regression pools its slopes alone, so a group's only row is all its intercept has."""
        has_intercept = bool(self.sample.estimation.likelihood.has_intercept)
        return has_intercept and not refit.sample.data.n[self.new.codes[row]]

    def scores(self, theta: FloatArray, some: Some) -> FloatArray:
        points = map(self.function.split_point, theta)
        return np.array([self.cavities.at_modes(*point)[some] for point in points])


@dataclass(frozen=True, eq=False)
class ConjugateGroups(_OfPopulation):
    """A Beta, Dirichlet, Gamma or inverse-gamma population."""

    draw_cells = 4e6

    @cached_property
    def _totals_without(self) -> tuple[FloatArray, FloatArray]:
        """For each row, its group's counts and exposure less one observation of it."""
        estimation, codes = self.sample.estimation, self.new.codes
        likelihood = estimation.likelihood
        once = replace(self.rows, frequency=np.ones(len(codes)))
        each = once.each_reduced(likelihood, self.sample.data)
        of_rows = likelihood.likelihood_function(each, estimation.prior).totals
        counts, exposure = (
            np.maximum(whole[codes] - own, 0)
            for whole, own in zip(self.stratum.function.totals, of_rows)
        )
        return counts, exposure

    def _without(self, theta: FloatArray, some: Some) -> ArrayDistribution:
        """The posterior of each row's group without it, for each population and row in turn."""
        counts, exposure = (own[some] for own in self._totals_without)
        others = replace(population_of(self.model), counts=counts, exposure=exposure)
        return others.conditional(theta, slice(None))

    def _at_own(self, own: FloatArray, some: Some) -> FloatArray:
        """The rows' log densities at their groups' own parameters, in that order."""
        rows = self.rows[some]
        return self.sample.log_densities(own.reshape(-1, len(rows), own.shape[-1]), rows).ravel()

    def log_densities(self, theta: FloatArray, some: Some) -> FloatArray:
        full = population_of(self.model).conditional(theta, self.new.codes[some])
        at_own = partial(self._at_own, some=some)
        return log_predictive(at_own, self._without(theta, some), full).reshape(len(theta), -1)

    def scores(self, theta: FloatArray, some: Some) -> FloatArray:
        """A group that has no other observation predicts by the population's mean."""
        without = self._without(theta, some)
        sizes = self.stratum.function.n[self.new.codes[some]]
        has_others = np.tile(sizes > 1, len(theta))[:, None]
        own = np.where(has_others, without.mode(), without.mean())
        return self._at_own(own, some).reshape(len(theta), -1)
