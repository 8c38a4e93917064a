"""The one place that chooses between the conjugacy table and the numerical methods."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._errors import ModelError, listing
from bayesfit._functions.base import LikelihoodFunction, Regression
from bayesfit._functions.links import OfLoss
from bayesfit._functions.results import Estimate, Evidence, Flag, Posterior
from bayesfit._inference.groups import join_estimates, join_posteriors
from bayesfit._inference.mode import Mode, find_mode
from bayesfit._inference.posterior import regression_posterior
from bayesfit._inference.simple import descend_to, peak_of, scalar_posterior
from bayesfit._numeric import Array, quietly
from bayesfit._progress import with_progress
from bayesfit._statistics.rows import Rows
from bayesfit.conjugacy._table import ConjugateResult, closed_form, has_rule, mode_of
from bayesfit.optimize import Solver
from bayesfit.optimize._newton import MOST_DENSE
from bayesfit.priors import Flat, Jeffreys, Prior
from bayesfit.priors._base import ProperPrior
from bayesfit.priors._terms import JointPrior

LEAST_EIGENVALUE = 1e-6
"""Of a Hessian with a unit diagonal. Below it, a Newton step has fewer than ten digits."""


def _lost_digits(mode: Mode) -> bool:
    """Whether a sparse ridge is so ill-conditioned that it needs the closed form's dense QR.

    Newton's method works on cross-products, which square the condition number.
    """
    objective = mode.objective
    if objective is None or mode.z is None or len(mode.z) > MOST_DENSE:
        return False
    total = objective.curvature(mode.z)
    prior_share = 1 - objective.data_weight * objective.cost.curvature() / total
    if (np.delete(prior_share, objective.prior.flat) > LEAST_EIGENVALUE).all():
        return False  # the prior alone keeps the eigenvalues up
    scaled = objective.hessian(mode.z) / np.sqrt(np.outer(total, total))
    return not np.linalg.eigvalsh(np.nan_to_num(scaled))[0] > LEAST_EIGENVALUE


@dataclass(frozen=True, eq=False)
class Analysis:
    """A likelihood function and a prior. Each result is computed on first use and kept."""

    function: LikelihoodFunction
    prior: Prior
    solver: Solver | None
    seed: int

    @cached_property
    def regression(self) -> Regression | None:
        return self.function.regression()

    @cached_property
    def terms(self) -> JointPrior:
        assert self.regression is not None
        return self.prior._terms(self.regression)

    @cached_property
    @quietly
    def update(self) -> ConjugateResult | None:
        return closed_form(self.function, self.prior)

    @property
    def has_posterior(self) -> bool:
        return not isinstance(getattr(self.function, "family", None), OfLoss)

    @property
    def is_direct(self) -> bool:
        """Whether the posterior comes at once, without a sampler or a loop over groups."""
        return not isinstance(self.function.statistics, Rows) and self.update is not None

    @cached_property
    def parts(self) -> Sequence[Regression]:
        """The regression of each group."""
        assert self.regression is not None
        return self.regression.split()

    def _modes(self, terms: JointPrior, solver: Solver | None) -> list[Mode]:
        return [
            find_mode(part, terms.group(g), solver, self.seed)
            for g, part in enumerate(with_progress("groups", self.parts))
        ]

    @cached_property
    def _default_modes(self) -> list[Mode]:
        return self._modes(self.terms, None)

    @cached_property
    def mle(self) -> Estimate:
        if (estimate := self.function.mle()) is None:
            assert self.regression is not None
            if isinstance(self.prior, Flat):
                estimate = self.map
            else:
                modes = self._modes(JointPrior(len(self.regression.intercepts)), self.solver)
                estimate = join_estimates(self.function, [mode.estimate for mode in modes])
        routine = ("diverged", "max_iter", "stalled")
        return replace(
            estimate,
            flags=tuple(f._replace(warn=f.warn and f.code in routine) for f in estimate.flags),
        )

    @cached_property
    def map(self) -> Estimate:
        function, solver = self.function, self.solver
        if solver is None and isinstance(self.prior, Flat) and (mle := function.mle()):
            return mle.as_map()
        if solver is None and self.is_direct:
            assert self.update is not None
            return mode_of(function, self.update)
        if self.regression is not None:
            modes = self._default_modes if solver is None else self._modes(self.terms, solver)
            ridge = solver is None and has_rule(function, self.prior) and self.terms.is_gaussian
            if ridge and any(map(_lost_digits, modes)) and self.update is not None:
                return mode_of(function, self.update)
            return join_estimates(function, [mode.estimate for mode in modes])
        if solver is None:
            return join_estimates(function, [peak_of(part) for part in self._scalar_posteriors])
        known, parts = replace(self, solver=None).map, []
        for g, part in enumerate(with_progress("groups", function.split())):
            flags = tuple(f for f in known.flags if f.groups is None or g in f.groups)
            own = Estimate(known.value[[g]], flags=flags)
            parts.append(descend_to(part, self._log_prior(g), own, solver, self.seed))
        return join_estimates(function, parts)

    def _prior_distribution(self, g: int) -> ArrayDistribution:
        assert isinstance(self.prior, ProperPrior)
        return self.prior._for_groups(self.function.labels.groups).of_groups([g])

    def _log_prior(self, g: int) -> Callable[[Array], Array]:
        if isinstance(self.prior, Flat):
            return lambda theta: 0.0
        if self.update is None:
            return self._prior_distribution(g).joint_logpdf
        log_prior = self.update.log_prior
        assert log_prior is not None
        return lambda theta: (values := log_prior(theta))[..., [g if values.shape[-1] > 1 else 0]]

    @cached_property
    def _scalar_posteriors(self) -> list[Posterior]:
        return [
            scalar_posterior(part, self._prior_distribution(g))
            for g, part in enumerate(with_progress("groups", self.function.split()))
        ]

    @cached_property
    def posterior(self) -> Posterior:
        if not self.has_posterior:
            raise ModelError(
                "A loss is not a likelihood, so FromLoss has no posterior, predictive or evidence. "
                "Use fit.map, or summary(posterior=False)."
            )
        if self.update is not None:
            return self.update.posterior
        if self.regression is None:
            return join_posteriors(self.function, self._scalar_posteriors)
        parts = [
            regression_posterior(
                part, self.terms.group(g), self._default_modes[g], np.random.default_rng(self.seed)
            )
            for g, part in enumerate(with_progress("groups", self.parts))
        ]
        return join_posteriors(self.function, parts)

    @property
    def flat_parts(self) -> tuple[object, ...]:
        """The parameters whose prior is improper."""
        function = self.function
        if self.regression is not None:
            flat = [function.names[j] for j in self.terms.flat]
            return (
                *flat,
                *function.names[-1:]
                * (self.regression.noisy and not np.any(self.terms.noise.shape)),
            )
        bounded = function.support in ("probability", "simplex")
        proper = bounded and (
            isinstance(self.prior, Flat) or min(getattr(function, "jeffreys", [0])) > 0
        )
        return function.names if isinstance(self.prior, Flat | Jeffreys) and not proper else ()

    @cached_property
    def evidence(self) -> Evidence:
        evidence = self.posterior.evidence()
        if not self.flat_parts:
            return evidence
        message = (
            f"The prior of {listing(self.flat_parts)} is improper, and the evidence gives it unit "
            "density. Compare it only with fits that have the same flat parts."
        )
        return evidence._replace(flags=(*evidence.flags, Flag("flat_evidence", message)))
