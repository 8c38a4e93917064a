"""A mixed model's posterior of coefficients and effects, as later questions need it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from bayesfit._distributions.arranged import Arranged
from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.draws import Draws
from bayesfit._errors import check_size
from bayesfit._functions.results import Posterior
from bayesfit._inference.multilevel.tails import Tails
from bayesfit._multilevel.combinations import Combinations, Sample
from bayesfit._numeric import FloatArray

Shape = tuple[int, int]


class Latent(Protocol):
    @property
    def tails(self) -> Tails: ...

    @property
    def is_exact(self) -> bool:
        """Whether its marginals are mixtures of normals, and not known through draws."""

    def marginals(self, wanted: Combinations, shape: Shape) -> ArrayDistribution:
        """Those of some quantities, as a table of this shape."""

    def sample(self, rng: np.random.Generator, size: int, with_effects: bool = True) -> Sample: ...


@dataclass(frozen=True, eq=False)
class MixedPosterior(Posterior):
    latent: Latent | None = None


def latent_of(posterior: Posterior) -> Latent | None:
    """None if there is no posterior."""
    return posterior.latent if isinstance(posterior, MixedPosterior) else None


def identified(tails: Tails, wanted: Combinations) -> Combinations:
    return tails.point.problem.coefficients.identified(wanted)


def sampler(
    latent: Latent, wanted: Combinations, shape: Shape, others: slice
) -> Callable[[np.random.Generator, int], FloatArray]:
    """Joint draws of some quantities as a table, with some of the `others` beside each row."""
    return partial(_draws, latent, identified(latent.tails, wanted), shape, others)


def _draws(
    latent: Latent,
    wanted: Combinations,
    shape: Shape,
    others: slice,
    rng: np.random.Generator,
    size: int,
) -> FloatArray:
    sample = latent.sample(rng, size, with_effects=wanted.Z is not None)
    values = wanted.draws(sample, rng)(slice(None)).reshape(size, *shape)
    shared = sample.others[:, None, others]
    return np.concatenate([values, np.broadcast_to(shared, (size, shape[0], shared.shape[2]))], 2)


@dataclass(frozen=True, eq=False)
class Sampled:
    """It is known through draws of equal weight, which are made when first needed."""

    tails: Tails
    make: Callable[[], Sample]
    seed: int

    is_exact = False

    @cached_property
    def draws(self) -> Sample:
        return self.make()

    def marginals(self, wanted: Combinations, shape: Shape) -> ArrayDistribution:
        what = f"The draws of {len(wanted):,} quantities"
        check_size(3.0 * len(wanted) * len(self.draws.beta), what, "Ask for fewer at a time.")
        own = identified(self.tails, wanted)
        values = own.draws(self.draws, np.random.default_rng(self.seed))(slice(None))
        indices = self.tails.of(wanted)
        in_a_row = Draws(values[None], np.array([indices, indices]))
        return Arranged(in_a_row, np.arange(len(wanted)).reshape(shape))

    def sample(self, rng: np.random.Generator, size: int, with_effects: bool = True) -> Sample:
        """In a random order, and with as few repeated as can be."""
        return self.draws.at(np.resize(rng.permutation(len(self.draws.beta)), size))


def without_unidentified(tails: Tails, draws: Draws) -> Draws:
    """The draws of all the parameters, with NaN for the coefficients that nothing pins down."""
    function = tails.point.problem.function
    offset = identified(tails, Combinations.of_coefficients(function)).offset
    if not np.isnan(offset).any():
        return draws
    return replace(draws, chains=draws.chains + np.append(offset, np.zeros(len(tails.of_others.T))))
