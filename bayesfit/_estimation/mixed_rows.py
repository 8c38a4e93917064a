"""Expected responses and predictive distributions, for the new rows of a mixed model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from bayesfit._data.formula.grouping import INTERCEPT
from bayesfit._data.labels import positions
from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.dependent import Dependent
from bayesfit._distributions.heavy_tailed import HeavyTailed
from bayesfit._distributions.mixture import Mixture, Piecewise, WithMoments
from bayesfit._distributions.symmetric import Normal
from bayesfit._errors import DataError, listing, show
from bayesfit._estimation.estimation import Estimation
from bayesfit._estimation.infinite_rows import Marks, has_exposure, with_infinite_moments
from bayesfit._estimation.levels import mixed_function
from bayesfit._estimation.log_link import MixedLogLinkTails
from bayesfit._estimation.moments import Moment
from bayesfit._estimation.new_rows import NewRows, require_new_labels
from bayesfit._estimation.unsettled import MOST_SHARE, mixture_for, warn_of_far_tail
from bayesfit._functions.results import Estimate
from bayesfit._inference.multilevel.latent import Latent, latent_of
from bayesfit._inference.multilevel.point import point_of
from bayesfit._multilevel.building import levels_of
from bayesfit._multilevel.combinations import Combinations, NewLevels, Noise, Sample
from bayesfit._multilevel.factors import Factor
from bayesfit._multilevel.function import Mixed
from bayesfit._numeric import BoolArray, FloatArray, IntArray, slices
from bayesfit.likelihoods._inputs import NewData

DRAWS = 4000
"""Over which a predictive distribution is averaged, unless it is a mixture of normals."""
LEAST_DRAWS = 500
"""However many effects there are. Each then has so little weight in a prediction that few do."""
DRAW_CELLS = 5e7
"""Draws times effects, 400 MB."""
ROWS_AT_ONCE = 200
"""In a mixture over those draws, which bounds its memory."""


@dataclass(frozen=True, eq=False)
class MixedRows:
    estimation: Estimation
    new: NewData
    predictors: Combinations
    """Each row's eta."""
    new_levels: Sequence[NewLevels]
    """The parts of that which are the effects of new groups."""

    @classmethod
    def of(cls, rows: NewRows) -> "MixedRows":
        estimation, new = rows.estimation, rows.new
        function = mixed_function(estimation)
        design = new.design(intercept=True)
        position = {name: j for j, name in enumerate((INTERCEPT, *rows.batch.features))}
        codes, values, unseen = [], [], []
        for k, factor in enumerate(function.factors):
            level, known = _levels(factor, rows)
            Z = design[:, [position[name] for name in factor.terms]] @ factor.basis
            codes.append(known)
            values.append(Z)
            if np.any(known < 0):
                number = np.unique(np.where(known < 0, level, -1), return_inverse=True)[1]
                unseen.append(NewLevels(k, number, Z * (known < 0)[:, None]))
        X = design[:, [position[name] for name in function.names[: function.n_coefficients]]]
        Z = function.factors.matrix(codes, values)
        return cls(estimation, new, Combinations(np.zeros(len(new)), X, Z, unseen), unseen)

    @property
    def _function(self) -> Mixed:
        return mixed_function(self.estimation)

    @property
    def unknown(self) -> FloatArray:
        """NaN for each row, and for each category of an ordinal response."""
        own = self.estimation
        outputs = own.likelihood.output_names(own.data, own.prior)
        return np.full((len(self.new), len(outputs) if outputs else 1), np.nan)

    def at(self, estimate: Estimate) -> FloatArray:
        """The expected responses, with each effect at its mode. A new group's is zero."""
        point = point_of(estimate)
        if point is None:
            return self.unknown
        eta = point.values(self.predictors)
        if not estimate.has_flag("separation"):  # under which a far predictor is the right one
            codes = np.zeros(len(eta), np.intp)
            for space in estimate.spaces:
                eta = np.where(space.misses_rows(self.predictors.X, codes), np.nan, eta)
        return self._function.expected(eta[None, :, None], point.spread.auxiliary, self.new)[0]

    def is_infinite(self, moment: Moment) -> BoolArray:
        """Marks the rows for which a log link makes this moment so."""
        latent = latent_of(self.estimation.posterior)
        function = None if latent is None else latent.tails.point.problem.generalised
        if function is None or not function.family.has_known_tails:
            return np.zeros(len(self.new), bool)
        tails = MixedLogLinkTails(self.estimation.model, function)
        X, Z = self.predictors.X, self.predictors.Z
        return tails.is_infinite(X, Z, self.new_levels, moment) & has_exposure(self.new)

    def predictive(self) -> ArrayDistribution:
        latent = latent_of(self.estimation.posterior)
        if latent is None:
            return Normal(self.unknown, np.nan)
        predictors = latent.tails.point.problem.coefficients.identified(self.predictors)
        noise = Noise(np.ravel(self.new.se * np.ones((len(self.new), 1))))
        if latent.is_exact:
            marginals = latent.marginals(predictors.plus(noise), (len(self.new), 1))
        else:
            marginals = self._averaged(latent, predictors)
        return Dependent(marginals, partial(self._draws, latent, predictors))

    def _observations(
        self, sample: Sample, eta: FloatArray, rows: IntArray | slice
    ) -> ArrayDistribution:
        new = self.new[np.arange(len(self.new))[rows]]
        return self._function.observation(eta[..., None], sample.spread.auxiliary, new)

    def _draws(
        self, latent: Latent, predictors: Combinations, rng: np.random.Generator, size: int
    ) -> FloatArray:
        sample = latent.sample(rng, size)
        eta = predictors.draws(sample, rng)(slice(None))
        return self._observations(sample, eta, slice(None)).sample(rng, 1)[0]

    def _averaged(self, latent: Latent, predictors: Combinations) -> ArrayDistribution:
        """Over draws from the fit's seed, so that it is the same every time."""
        rng = np.random.default_rng(self.estimation.seed)
        size = int(np.clip(DRAW_CELLS / self._function.factors.n_effects, LEAST_DRAWS, DRAWS))
        sample = latent.sample(rng, size)
        etas = predictors.draws(sample, rng)

        problem = latent.tails.point.problem
        kind = Mixture if problem.generalised is None else mixture_for(problem.generalised.family)

        def of_rows(rows: IntArray) -> ArrayDistribution:
            return kind(self._observations(sample, etas(rows), rows), np.full(size, 1 / size))

        everyone = np.arange(len(self.new))
        pieces = [everyone[part] for part in slices(len(everyone), ROWS_AT_ONCE)]
        averaged = Piecewise(pieces, of_rows)
        if problem.generalised is None:
            return HeavyTailed.of(averaged, latent.tails.of(predictors)[:, None])
        if problem.generalised.family.is_poisson:
            moments = _CountMoments(predictors, sample, self.new, pieces, self.is_infinite)
            return WithMoments(averaged, moments)
        return with_infinite_moments(averaged, self.is_infinite)


@dataclass(frozen=True, eq=False)
class _CountMoments:
    """Those of Poisson counts. A new group's normal effect is integrated out, and not drawn."""

    predictors: Combinations
    sample: Sample
    new: NewData
    pieces: list[IntArray]
    marks: Marks

    def _rate_moment(self, power: int) -> FloatArray:
        """The mean of (exposure e^eta)^power. That of e^(k b) is e^(k^2 variance / 2)."""
        sample = self.sample
        found, doubts = [], []
        for rows in self.pieces:
            own = self.predictors.rows(rows)
            variances = sum(part.variances(sample.spread) for part in own.unseen)
            terms = np.exp(power * own.at(sample.beta, sample.effects) + power**2 * variances / 2)
            found.append(terms.mean(0))
            doubts.append(terms.max(0) >= MOST_SHARE * terms.sum(0))
        is_infinite = self.marks(Moment(1, power)) & ~np.isnan(self.predictors.offset)
        is_unsettled = np.concatenate(doubts) & ~is_infinite & has_exposure(self.new)
        if is_unsettled.any():
            warn_of_far_tail("mean" if power == 1 else "sd")
        moment = np.select([is_infinite, is_unsettled], [np.inf, np.nan], np.concatenate(found))
        exposure = self.new.column("exposure")
        return np.where(exposure > 0, exposure**power * moment[:, None], 0)

    def mean(self) -> FloatArray:
        return self._rate_moment(1)

    def sd(self) -> FloatArray:
        mean, square = self.mean(), self._rate_moment(2)
        return np.where(np.isinf(square), np.inf, np.sqrt(mean + square - mean**2))


def _levels(factor: Factor, rows: NewRows) -> tuple[IntArray, IntArray]:
    """Each row's level among those of the new rows, and among the fit's, where -1 is none."""
    level_of_cell, labels = levels_of(rows.batch.groups, factor.levels.names)
    level = level_of_cell[rows.new.codes]
    known = positions(factor.levels, labels)[level]
    if np.all(known >= 0):
        return level, known
    if rows.new_groups:
        require_new_labels(factor.levels, labels)
        return level, known
    row = int(known.argmin())
    raise DataError(
        f"{show(factor.name)} has {show(labels[level[row]])} in {rows.batch.place.describe(row)}, "
        f"but the fit has only {listing(factor.levels)}. For a group that is new, pass "
        "new_groups=True."
    )
