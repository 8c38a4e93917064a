"""What a regression expects of the rows along a curve, each of one trial or unit of exposure."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import pandas as pd

from bayesfit._data.formula.grouping import INTERCEPT
from bayesfit._distributions.base import ArrayDistribution
from bayesfit._estimation import predicting
from bayesfit._estimation.estimation import Estimation
from bayesfit._estimation.levels import mixed_function
from bayesfit._estimation.mixed_rows import MixedRows
from bayesfit._estimation.new_rows import SIZES, read_new
from bayesfit._inference.multilevel.latent import identified, latent_of
from bayesfit._inference.multilevel.point import point_of
from bayesfit._inference.multilevel.tails import Tails
from bayesfit._multilevel.combinations import NewLevels
from bayesfit._multilevel.factors import Spread
from bayesfit._numeric import FloatArray
from bayesfit.likelihoods._inputs import NewData


class Responses(Protocol):
    @property
    def new(self) -> NewData:
        """The rows, in the model's own columns."""

    def at(self, using: str) -> FloatArray:
        """The expected responses at the "mle" or the "map", of shape (rows, outputs)."""

    def draws(self, rng: np.random.Generator, size: int) -> FloatArray:
        """The same at draws from the posterior, along a new first axis."""

    def predictive(self) -> ArrayDistribution:
        """The distribution of new observations."""


def responses_for(estimation: Estimation, columns: pd.DataFrame) -> Responses:
    """`columns` are those that a prediction needs, in the fit's order, without any keys."""
    inputs: dict[str, Any] = {role: 1 for role in SIZES if role in estimation.likelihood.inputs}
    if estimation.schema.has_group_terms:
        return _TypicalGroup.of(estimation, inputs, columns)
    if estimation.data.groups is not None:  # of which there is just one
        inputs["by"] = estimation.data.groups.repeat(len(columns)).to_frame(index=False)
    if estimation.schema.named or estimation.schema.design:
        return _Plain(estimation, read_new(estimation, inputs, columns).new)
    return _Plain(estimation, read_new(estimation, {"X": columns.to_numpy(), **inputs}, None).new)


@dataclass(frozen=True, eq=False)
class _Plain:
    estimation: Estimation
    new: NewData

    def at(self, using: str) -> FloatArray:
        return predicting.expected(self.estimation, self.new, using)

    def draws(self, rng: np.random.Generator, size: int) -> FloatArray:
        estimation = self.estimation
        theta = estimation.posterior.distribution.sample(rng, size)
        return estimation.likelihood.expected(theta, self.new, estimation.data)

    def predictive(self) -> ArrayDistribution:
        return predicting.predictive(self.estimation, self.new)


@dataclass(frozen=True, eq=False)
class _TypicalGroup:
    """A mixed model's group whose effects are zero. A new observation is from a new group."""

    rows: MixedRows

    @classmethod
    def of(
        cls, estimation: Estimation, inputs: dict[str, Any], columns: pd.DataFrame
    ) -> "_TypicalGroup":
        """The rows are read as those of the first level of each factor, and then made new."""
        cells = estimation.stored.groups
        assert cells is not None
        keys = cells[:1].repeat(len(columns)).to_frame(index=False)
        keys = keys.drop(columns=columns.columns, errors="ignore")
        read = read_new(estimation, inputs, pd.concat([columns, keys], axis=1), new_groups=True)
        known = MixedRows.of(read)
        design = read.new.design(intercept=True)
        names = [INTERCEPT, *read.batch.features]
        unseen = []
        for k, factor in enumerate(mixed_function(estimation).factors):
            Z = design[:, [names.index(term) for term in factor.terms]] @ factor.basis
            unseen.append(NewLevels(k, np.zeros(len(Z), np.intp), Z))
        return cls(replace(known, predictors=replace(known.predictors, Z=None, unseen=unseen)))

    @property
    def new(self) -> NewData:
        return self.rows.new

    def at(self, using: str) -> FloatArray:
        estimation = self.rows.estimation
        point = point_of(estimation.mle if using == "mle" else estimation.map)
        if point is None:
            return np.full((len(self.new), 1), np.nan)
        eta = point.values(identified(Tails(point), self.rows.predictors))
        return self._expected(eta[None], point.spread)[0]

    def _expected(self, eta: FloatArray, spread: Spread) -> FloatArray:
        function = mixed_function(self.rows.estimation)
        return function.expected(eta[..., None], spread.auxiliary, self.new)

    def draws(self, rng: np.random.Generator, size: int) -> FloatArray:
        rows = self.rows
        latent = latent_of(rows.estimation.posterior)
        assert latent is not None
        sample = latent.sample(rng, size, with_effects=False)
        eta = rows.predictors.at(sample.beta, sample.effects)
        return self._expected(eta, sample.spread)

    def predictive(self) -> ArrayDistribution:
        return self.rows.predictive()
