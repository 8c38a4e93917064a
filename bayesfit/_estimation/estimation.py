"""A likelihood, a prior and reduced data, and the model that they make."""

from collections.abc import Hashable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from bayesfit._data.schema import Schema
from bayesfit._distributions.labels import Labels
from bayesfit._errors import Note
from bayesfit._estimation import notes
from bayesfit._estimation.checks import check_model, check_multilevel, check_pair
from bayesfit._estimation.conflict import conflict_flags
from bayesfit._estimation.overdispersion import is_cleared_by_map, overdispersion_flags
from bayesfit._estimation.start import with_start
from bayesfit._estimation.table import side_by_side
from bayesfit._estimation.units import DataUnits
from bayesfit._functions.results import Estimate, Evidence, Flag, Posterior
from bayesfit._inference.inference import Inference
from bayesfit._model.model import Model
from bayesfit._numeric import FloatArray, quietly
from bayesfit._statistics.reduced import Reduced
from bayesfit.likelihoods import Likelihood
from bayesfit.optimize import Solver
from bayesfit.priors import Prior

Result = TypeVar("Result", Estimate, Posterior, Evidence)


@dataclass(eq=False)
class Estimation:
    """The fields are what is saved of a fit, and never change. Results come on first use."""

    likelihood: Likelihood
    prior: Prior
    stored: Reduced
    schema: Schema
    solver: Solver | None
    seed: int
    start: dict[Hashable, float] | None = None

    @quietly
    def __post_init__(self) -> None:
        """The model is made now, so that a prior that does not fit is refused by its own call."""
        self.data = self.stored.coded(self.schema.design)
        """What is stored, in the model's own columns."""
        self.likelihood = self.likelihood.for_fit(self.data, self.prior)
        function = by_group = self.likelihood.likelihood_function(self.data, self.prior)
        if self.schema.design is not None and self.schema.has_group_terms:
            from bayesfit._estimation.mixed_model import as_one_group, mixed_function

            function = mixed_function(self.likelihood, function, self.data, self.schema.design)
            self.data = as_one_group(self.data, self.schema.design)
        check_multilevel(self.prior, function, self.solver, self.start)
        is_one_group = function.groups is None
        self.units = DataUnits(self.likelihood, by_group, function.parameters, is_one_group)
        prior = self.prior.in_units(self.units)
        check_pair(self.likelihood, prior, function)
        self.model = Model.of(self.likelihood, prior, function)
        if self.start:
            self.model = with_start(self.model, self.start)
        self.model.function.check_start()
        self.inference = Inference(self.model, self.solver, self.seed)
        """The results, without a warning."""
        check_model(self.inference)
        self.original: Estimation | None = None
        """The user's fit, if this is a `variant` of it."""
        self._has_warned_of_overdispersion = False

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds no results."""
        return Estimation, tuple(getattr(self, own.name) for own in fields(self))

    def variant(self, **changes: Any) -> "Estimation":
        """A fit made on the way to some result. It leaves warning of the data to this one."""
        variant = replace(self, **changes)
        variant.original = self
        return variant

    def with_scaled_prior(self, k: float) -> "Estimation":
        """Under `prior.scaled(k)` and the default solver."""
        return self.variant(prior=self.prior.scaled(k), solver=None)

    def of_groups(self, groups: pd.Index) -> "Estimation":
        """The prior keeps any units that it took from all the groups."""
        return self.variant(prior=self.model.prior, stored=self.stored.with_groups(groups))

    @property
    def labels(self) -> Labels:
        return self.model.function.labels

    @cached_property
    def sample_sizes(self) -> FloatArray:
        if self.schema.has_group_terms:
            return self.likelihood.sample_sizes(self.stored).sum(keepdims=True)
        return self.likelihood.sample_sizes(self.data)

    @property
    def n(self) -> int:
        return round(float(self.sample_sizes.sum()))

    # The results, each with a warning the first time if something is amiss.

    @cached_property
    @quietly
    def mle(self) -> Estimate:
        return self._with_warnings(self.inference.mle, "mle")

    @cached_property
    @quietly
    def map(self) -> Estimate:
        return self._with_warnings(self.inference.map, "map")

    @cached_property
    @quietly
    def posterior(self) -> Posterior:
        return self._with_warnings(self.inference.posterior, "posterior")

    @cached_property
    @quietly
    def evidence(self) -> Evidence:
        self.posterior  # noqa: B018
        return self._with_warnings(self.inference.evidence, "evidence")

    def _with_warnings(self, result: Result, name: str) -> Result:
        for flag in result.flags:
            notes.warn_of(flag, self.inference, name)
        self.warn_of_overdispersion(screen=name != "mle")
        return result

    def warn_of_overdispersion(self, *, screen: bool = True, again: bool = False) -> None:
        """Once for a fit, unless asked `again`. To `screen` is to try the MAP's residuals first."""
        if self.original is not None:
            self.original.warn_of_overdispersion(screen=screen, again=again)
            return
        if self._has_warned_of_overdispersion and not again:
            return
        if screen and self._is_cleared_by_map:
            return
        for flag in self._overdispersion:
            notes.warn_of(flag, self.inference, "mle")
            self._has_warned_of_overdispersion = True

    @cached_property
    def _is_cleared_by_map(self) -> bool:
        return self._has_single_trials or is_cleared_by_map(self.inference)

    @cached_property
    def _overdispersion(self) -> tuple[Flag, ...]:
        return () if self._has_single_trials else overdispersion_flags(self.inference)

    @property
    def _has_single_trials(self) -> bool:
        return self.schema.response == "binary"

    def warn(self, *, posterior: bool, mle: bool = True) -> None:
        """Of whatever is amiss in a summary, unless that has been done."""
        if mle:
            self.mle  # noqa: B018
        self.map  # noqa: B018
        if posterior:
            self.posterior  # noqa: B018

    @cached_property
    def _conflicts(self) -> tuple[Flag, ...]:
        return conflict_flags(self.inference)

    @quietly
    def notes(self, *, posterior: bool, evidence: bool) -> tuple[Note, ...]:
        """On the data, the MLE and the MAP, and on the other results if they are asked for."""
        inference = self.inference
        flags = {"mle": inference.mle.flags, "map": inference.map.flags}
        if self.prior.is_hierarchical:
            from bayesfit._inference.multilevel.members import flags_by_stratum

            of_populations = [stratum.inference.mle.flags for stratum in inference.strata]
            flags["population"] = flags_by_stratum(inference.strata, of_populations)
        if posterior:
            flags["posterior"] = inference.posterior.flags
        if evidence:
            flags["evidence"] = inference.evidence.flags
        flags["likelihood"] = self._overdispersion
        flags["prior"] = self._conflicts
        found = notes.of_reading(self.data)
        for result, own in flags.items():
            found += [notes.worded(flag, inference, result) for flag in own]
        return tuple(dict.fromkeys(found))

    @quietly
    def table(
        self, level: float, interval: str, posterior: bool, mle: Estimate | None = None
    ) -> pd.DataFrame:
        """The summary, without a warning. The `mle` may be known from another prior's fit."""
        inference, shape = self.inference, self.model.function.shape
        mle = mle or inference.mle
        points = {"mle": mle.value, "mle_se": mle.se, "map": inference.map.value}
        distribution = inference.posterior.distribution if posterior else None
        table = side_by_side(self.labels.index, shape, points, distribution, level, interval)
        if posterior and self.data.groups is not None:
            table["n"] = np.repeat(self.sample_sizes.round().astype(np.int64), shape[1])
        return table
