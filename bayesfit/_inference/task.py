"""What a route is given."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bayesfit._functions.results import Estimate
from bayesfit._model.model import Model
from bayesfit.conjugacy._table import ConjugateResult, solve
from bayesfit.optimize import Solver

if TYPE_CHECKING:
    from bayesfit._inference.multilevel.strata import Stratum
    from bayesfit._inference.posterior.survey import Survey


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
