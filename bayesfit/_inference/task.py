"""What a route is given."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bayesfit._functions.results import Estimate, Posterior
from bayesfit._model.model import Model
from bayesfit.conjugacy._table import ConjugateResult, solve
from bayesfit.optimize import Solver

if TYPE_CHECKING:
    from bayesfit._distributions.grid import Grid
    from bayesfit._inference.multilevel.strata import Stratum
    from bayesfit._inference.posterior.survey import Survey
    from bayesfit._inference.stacked.newton import Modes


@dataclass(frozen=True, eq=False)
class Task:
    """A model, the user's options, and the work that several routes can share."""

    model: Model
    solver: Solver | None
    seed: int

    @cached_property
    def closed_form(self) -> ConjugateResult | None:
        return solve(self.model)

    @cached_property
    def rng(self) -> np.random.Generator:
        """For a posterior's draws."""
        return np.random.default_rng(self.seed)

    @cached_property
    def default_mode(self) -> Estimate:
        """The MAP as it is without `solver=`. Samplers start there."""
        raise NotImplementedError

    @cached_property
    def survey(self) -> "Survey":
        """One group's modes and tails."""
        raise NotImplementedError

    @cached_property
    def strata(self) -> list["Stratum"]:
        """Under `priors.Hierarchical`, each population and its own results."""
        raise NotImplementedError

    @cached_property
    def stacked_modes(self) -> list["Modes"]:
        """Of many small regressions, those that Newton's method settles together."""
        raise NotImplementedError

    @cached_property
    def stacked_grids(self) -> list["Grid"] | None:
        """The posteriors of one parameter in many groups."""
        raise NotImplementedError

    def map_by_group(self, known: Mapping[int, Estimate]) -> Estimate:
        """That of all the groups. Each that is not `known` takes the routes for one group."""
        raise NotImplementedError

    def posterior_by_group(self, known: Mapping[int, Posterior]) -> Posterior:
        """Likewise. One that is known may be of several groups, from the one that is its key."""
        raise NotImplementedError

    def posterior_of(self, group: int) -> Posterior:
        """By the routes for one group."""
        raise NotImplementedError
