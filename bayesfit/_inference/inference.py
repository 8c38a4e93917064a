"""A model's results. Each is computed on first use, by the routes' tables, and kept."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from bayesfit._distributions.grid import Grid
from bayesfit._errors import ModelError, listing
from bayesfit._functions.results import Estimate, Evidence, Flag, Posterior
from bayesfit._inference import routes
from bayesfit._inference.condensed import agree, condensed
from bayesfit._inference.groups import join_estimates, join_posteriors
from bayesfit._inference.posterior.existence import no_posterior, why_improper
from bayesfit._inference.posterior.notes import with_note_on_moments
from bayesfit._inference.posterior.survey import Survey
from bayesfit._inference.smoothness import checked_for_kinks
from bayesfit._inference.stacked import grids, newton
from bayesfit._inference.task import Task
from bayesfit._inference.unused import Remainder
from bayesfit._inference.vanishing_noise import why_collapsed
from bayesfit._numeric import quietly
from bayesfit._progress import with_progress
from bayesfit.priors._ordering import log_mass_in_order

if TYPE_CHECKING:
    from bayesfit._inference.multilevel.strata import Stratum

FAILURES = ("diverged", "max_iter", "stalled")
"""The notes on an MLE that are worth a warning. That there is none is routine."""


@dataclass(frozen=True, eq=False)
class GroupInference(Task):
    """One group's results, by the numerical routes."""

    @cached_property
    def _quick(self) -> "GroupInference | None":
        """That of fewer rows with the same likelihood, if there are such."""
        model = condensed(self.model)
        quick = None if model is None else GroupInference(model, None, self.seed)
        return quick if quick and agree(self.model, quick.model, quick.map) else None

    @cached_property
    def map(self) -> Estimate:
        if self.solver is None and self._quick is not None:
            return self._quick.map
        estimate = routes.find_map(self, all_groups=False)
        assert estimate is not None
        return checked_for_kinks(self.model, estimate)

    @cached_property
    def default_mode(self) -> Estimate:
        if self.solver is None:
            return self.map
        default = replace(self, solver=None)
        return routes.find_map(default, all_groups=True) or default.map

    @cached_property
    def survey(self) -> Survey:
        return Survey(self.model, self.default_mode, self.seed)

    @cached_property
    def posterior(self) -> Posterior:
        if self._quick is not None:
            return self._quick.posterior
        reason = why_improper(self.survey)
        if reason is not None:
            return self._partial_posterior() or no_posterior(self.model, reason)
        posterior = routes.find_posterior(self, all_groups=False)
        assert posterior is not None
        reason = why_collapsed(self.model, self.default_mode, posterior)
        if reason is not None:
            return no_posterior(self.model, reason)
        return with_note_on_moments(self.model, posterior)

    def _partial_posterior(self) -> Posterior | None:
        """That of the other coefficients, if an empty level or class is all that is amiss."""
        remainder = Remainder.of(self.model)
        if remainder is None:
            return None
        rest = GroupInference(remainder.model, None, self.seed)
        if why_improper(rest.survey) is not None:
            return None
        return remainder.padded(rest.posterior)


@dataclass(frozen=True, eq=False)
class Inference(Task):
    """The results for all the groups."""

    @cached_property
    def groups(self) -> list[GroupInference]:
        return [GroupInference(model, self.solver, self.seed) for model in self.model.groups]

    @cached_property
    def strata(self) -> list["Stratum"]:
        from bayesfit._inference.multilevel.strata import strata_of

        return strata_of(self.model, lambda model: Inference(model, None, self.seed))

    @cached_property
    def stacked_modes(self) -> list[newton.Modes]:
        return newton.find_modes(self.model)

    @cached_property
    def stacked_grids(self) -> list[Grid] | None:
        return grids.grids_of(self.model)

    @cached_property
    def default_mode(self) -> Estimate:
        """Only multilevel routes ask for it, and those take no solver."""
        return self.map

    @cached_property
    def mle(self) -> Estimate:
        estimate = self.model.function.mle()
        if estimate is None and self.model.joint.is_flat:
            estimate = self.map
        elif estimate is None:
            estimate = Inference(self.model.without_prior(), self.solver, self.seed).map
        flags = [own._replace(warn=own.warn and own.code in FAILURES) for own in estimate.flags]
        return replace(estimate, flags=tuple(flags))

    @cached_property
    def map(self) -> Estimate:
        return routes.find_map(self, all_groups=True) or self.map_by_group({})

    def map_by_group(self, known: Mapping[int, Estimate]) -> Estimate:
        by_group = [known.get(g) or self.groups[g].map for g in self._each_group()]
        return join_estimates(self.model.function, by_group)

    @cached_property
    def posterior(self) -> Posterior:
        if not self.has_posterior:
            raise ModelError(
                "FromLoss minimises a loss, which is not the log of a density, so it has no "
                "posterior, predictive or evidence. Use fit.map, or summary(posterior=False)."
            )
        return routes.find_posterior(self, all_groups=True) or self.posterior_by_group({})

    def posterior_by_group(self, known: Mapping[int, Posterior]) -> Posterior:
        parts, n_covered = [], 0
        for g in self._each_group():
            if g == n_covered:
                parts.append(known.get(g) or self.posterior_of(g))
                n_covered += parts[-1].distribution.shape[0]
        return join_posteriors(self.model.function, parts)

    @quietly
    def posterior_of(self, group: int) -> Posterior:
        return self.groups[group].posterior

    def _each_group(self) -> Iterable[int]:
        return with_progress("groups", range(len(self.model.function.n)))

    @cached_property
    def evidence(self) -> Evidence:
        evidence = self.posterior.evidence()
        in_order = log_mass_in_order(self.model.joint, self.model.parameters)
        evidence = evidence._replace(value=evidence.value - in_order)
        if not self.improper_names:
            return evidence
        message = (
            f"The prior of {listing(self.improper_names)} is improper, and "
            "the evidence gives it unit density. Compare it only with fits that have the same "
            "flat parts."
        )
        return evidence._replace(flags=(*evidence.flags, Flag("flat_evidence", message)))

    @property
    def improper_names(self) -> tuple[Hashable, ...]:
        """The parameters whose prior is not a distribution, a population's among them."""
        model = self.model
        if not model.joint.is_hierarchical:
            return model.names(model.is_improper)
        own = model.names(model.parameters.is_intercept)
        return tuple(dict.fromkeys(own + self.strata[0].inference.improper_names))

    @property
    def has_posterior(self) -> bool:
        return self.model.function.is_likelihood

    @property
    @quietly
    def is_direct(self) -> bool:
        """Whether the posterior comes at once, without a sampler or a loop over groups."""
        return not self.model.function.closed_form_is_costly and self.closed_form is not None

    @property
    def posterior_is_known(self) -> bool:
        """Whether it comes at once, or has been computed."""
        return self.is_direct or "posterior" in self.__dict__

    @property
    def evidence_is_known(self) -> bool:
        return "evidence" in self.__dict__
