"""A table of dependent cells, whose marginals are known and which can be drawn together."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bayesfit._distributions.base import (
    GROUP_AXIS,
    PARAMETER_AXIS,
    ArrayDistribution,
    Generator,
    Index,
    Joint,
)
from bayesfit._distributions.modes import no_joint_mode
from bayesfit._errors import ModelError
from bayesfit._numeric import FloatArray

Sampler = Callable[[Generator, int], FloatArray]
"""Gives that many draws, of shape (draws, groups, parameters)."""


@dataclass(frozen=True, eq=False)
class Dependent(Joint):
    """Unlike in other tables, even the rows depend on each other, as groups of a population do."""

    inner: ArrayDistribution
    """It answers every question about single cells."""
    sampler: Sampler
    is_slight: bool = False
    """Whether a comparison of two rows comes out the same if they are taken to be independent."""

    @property
    def marginals(self) -> ArrayDistribution:
        return self.inner

    @property
    def discrete(self) -> bool:
        return self.inner.discrete

    def as_independent_rows(self) -> ArrayDistribution | None:
        return self.inner if self.is_slight else None

    def rows(self, index: Index) -> ArrayDistribution:
        sampler = partial(_part, self.sampler, index, GROUP_AXIS)
        return replace(self, inner=self.inner.rows(index), sampler=sampler)

    def columns(self, index: Index) -> ArrayDistribution:
        sampler = partial(_part, self.sampler, index, PARAMETER_AXIS)
        return replace(self, inner=self.inner.columns(index), sampler=sampler)

    def mode(self) -> FloatArray:
        """Each row's own, where a row has a joint density."""
        if self.shape[1] == 1 or self.discrete:
            return self.inner.mode()
        raise no_joint_mode()

    def joint_logpdf(self, x: FloatArray) -> FloatArray:
        if self.shape[1] == 1 or self.discrete:
            return self.inner.joint_logpdf(x)
        raise ModelError(
            "This distribution has a density for one parameter at a time. Take marginal(name) "
            "first, or use sample()."
        )

    def sample(self, rng: Generator, size: int) -> FloatArray:
        return self.sampler(rng, size)


def _part(sampler: Sampler, index: Index, axis: int, rng: Generator, size: int) -> FloatArray:
    return np.take(sampler(rng, size), index, axis)
