"""The posteriors of a stack of regressions, by one lattice rule that is moved to each mode.

A settled group's posterior is log-concave, so it has no other mode and no heavy tail to look for.
Its rule is that of `_sampling/cubature.py` under a single t, and must be as accurate.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from bayesfit._distributions.draws import Draws
from bayesfit._functions.results import Diagnostic, Evidence, Posterior
from bayesfit._inference.posterior.cubature import ALWAYS, LAST_SLACK
from bayesfit._inference.stacked.regressions import Regressions, can_stack
from bayesfit._inference.task import Task
from bayesfit._model.model import Model
from bayesfit._numeric import FloatArray, slices
from bayesfit._progress import with_progress
from bayesfit._sampling.cubature import SHIFTS, Rule
from bayesfit._sampling.lattice import lattice, standard_t
from bayesfit._sampling.proposal import StudentMixture

MOST_COEFFICIENTS = 8
"""With more, the rule needs more nodes than a sampler needs draws."""
MOST_ROWS = 1000
"""With more, the normal approximation may do, which takes fewer values of the density."""
ROUNDS = (64, 576, 1024, 4096)
"""The nodes of each shift. The first only adapts, and the second is enough if weights are even."""
CELLS = 2**14
"""Rows times nodes at one time, so that all the temporary arrays stay in the cache."""
DF = 12
"""Of the t. It is nearly normal, yet its tails cover any log-concave density's."""


def applies(model: Model) -> bool:
    return 1 < model.n_coefficients <= MOST_COEFFICIENTS and can_stack(model)


def posterior(task: Task) -> Posterior:
    rules = [_StandardRule(size, task.model.n_coefficients, task.seed) for size in ROUNDS]
    found = {}
    places = [(modes, k) for modes in task.stacked_modes for k in range(len(modes.z))]
    for modes, k in with_progress("groups", places):
        own = modes.stack[np.array([k])]
        rule = _integrate(own, modes.z[k], modes.hessian[k], rules)
        if rule is not None:
            group = int(own.groups[0])
            at_mode = own.coefficients(modes.z[[k]])
            found[group] = _as_posterior(task, group, at_mode, rule)
    return task.posterior_by_group(found)


@dataclass(frozen=True, eq=False)
class _StandardRule:
    """Nodes of the standard t, which are made only if some group needs so many."""

    size: int
    dimension: int
    seed: int

    @cached_property
    def nodes(self) -> FloatArray:
        shifts = np.random.default_rng(self.seed).random((SHIFTS, 1, self.dimension))
        uniform = (lattice(self.size, self.dimension) + shifts) % 1
        return standard_t(uniform, DF).reshape(-1, self.dimension)

    @cached_property
    def log_density(self) -> FloatArray:
        standard = StudentMixture.of_one(np.zeros(self.dimension), np.eye(self.dimension), DF)
        return standard.logpdf(self.nodes)


def _integrate(
    own: Regressions, mode: FloatArray, hessian: FloatArray, rules: list[_StandardRule]
) -> Rule | None:
    """The first round that is accurate. Each later one starts from the last one's moments.

    Its weights are relative to the density at the mode.
    """
    if np.count_nonzero(own.weight) > MOST_ROWS:
        return None
    slack = 1.0 if len(mode) <= ALWAYS else LAST_SLACK  # as in the route that it would have alone
    at_mode = own.cost(mode[None])
    light_tails = np.full((2, len(mode)), np.inf)
    # A Laplace prior has no curvature, but narrows the posterior about as its variance would.
    precision = hessian + np.diag(own.l1[0] ** 2 / 2)
    centre, factor = mode, np.linalg.inv(np.linalg.cholesky(precision)).T
    for standard in rules:
        nodes = centre + standard.nodes @ factor.T
        log_proposal = standard.log_density - np.log(np.diagonal(factor)).sum()
        log_weights = np.fmax(at_mode - _costs(own, nodes), -np.inf) - log_proposal
        log_weights = log_weights.reshape(SHIFTS, -1)
        values = (nodes @ own.to_theta[0].T + own.at_zero).reshape(SHIFTS, -1, len(mode))
        distribution = Draws.weighted(values, log_weights, light_tails)
        rule = Rule(nodes.reshape(values.shape), log_weights, distribution)
        if rule.is_accurate(slack):
            return rule
        if not rule.ess > len(mode) ** 2:  # too few for a covariance
            return None
        weights = np.asarray(distribution.weights)
        centre = weights @ nodes
        scale = np.cov(nodes.T, aweights=weights) * (DF - 2) / DF  # of the t with that covariance
        factor = np.asarray(np.linalg.cholesky(scale), float)
    return None


def _costs(own: Regressions, points: FloatArray) -> FloatArray:
    """The only group's, at each row of `points`."""
    used = own.weight[0] > 0
    design, y, weight = own.design[0, used], own.y[0, used, None], own.weight[0, used]
    inputs = {name: values[0, used, None] for name, values in own.inputs.items()}
    costs = own.prior_cost(points[None])[0]
    for part in slices(len(points), CELLS / len(y)):
        costs[part] -= weight @ own.family.log_kernel(y, design @ points[part].T, **inputs)
    return costs


def _as_posterior(task: Task, group: int, mode: FloatArray, rule: Rule) -> Posterior:
    diagnostic = Diagnostic(
        "adaptive quadrature",
        "converged",
        n_iter=rule.log_weights.size,
        ess=rule.ess,
        mcse=rule.mean_error,
    )
    evidence = partial(_evidence, task.model, group, mode, rule.log_integral, rule.integral_error)
    return Posterior(rule.distribution, evidence, diagnostic=diagnostic)


def _evidence(
    model: Model, group: int, mode: FloatArray, log_integral: float, error: float
) -> Evidence:
    return Evidence(model.groups[group].log_posterior(mode) + log_integral, np.full(1, error))
