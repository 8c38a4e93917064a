"""Choosing how to compute one group's regression posterior."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesfit._distributions.draws import Draws
from bayesfit._distributions.gamma import integrate_variance
from bayesfit._distributions.gaussian import MultivariateNormal
from bayesfit._distributions.symmetric import Symmetric
from bayesfit._distributions.wishart import inverse_factor
from bayesfit._errors import check_size, listing
from bayesfit._functions.base import Regression
from bayesfit._functions.linear import Linear
from bayesfit._functions.results import Diagnostic, Flag, Posterior
from bayesfit._inference.chains import run_chains
from bayesfit._inference.gibbs import Gibbs
from bayesfit._inference.hamiltonian import Chains
from bayesfit._inference.importance import check_normal, evidence_from_draws
from bayesfit._inference.mode import Mode, find_mode
from bayesfit._inference.objective import Penalised
from bayesfit._inference.ridge import ridge_posterior
from bayesfit._inference.simple import by_quadrature, improper
from bayesfit._inference.unused import Remainder
from bayesfit._numeric import LOG_2PI, Array
from bayesfit.priors._terms import JointPrior


@dataclass(frozen=True, eq=False)
class Density:
    """Log likelihood plus log prior in centred coordinates, with unknown noise integrated out."""

    function: Regression
    prior: JointPrior

    @cached_property
    def objective(self) -> Penalised:
        return Penalised.of(self.function, self.prior)

    def __call__(self, points: Array) -> Array:
        function, objective, noise = self.function, self.objective, self.prior.noise
        costs = objective.cost.many(points)[0]
        value = self.prior.logpdf(objective.cost.coordinates.uncentre(points))
        if function.sd is None:
            value += integrate_variance(noise.shape, noise.scale, function.n, 2 * costs)
            value += getattr(function, "log_jacobian", 0)
        else:
            value += function.log_constant(function.sd**2) - costs / function.sd**2
        if len(
            constraint_rows := objective._constraint_rows
        ):  # a Gaussian of mass 1 along what the data ignores
            log_peak = (
                np.log(len(objective.constraint.members) * constraint_rows.max(1)).sum()
                - len(constraint_rows) * LOG_2PI / 2
            )
            value += log_peak - ((points @ constraint_rows.T) ** 2).sum(1) / 2
        return np.where(np.isnan(value), -np.inf, value)

    def variance(self, costs: Array) -> tuple[Array, Array]:
        """The shape and scale of the noise variance's inverse-gamma distribution, given the
        coefficients.
        """
        return self.prior.noise.shape + self.function.n / 2, self.prior.noise.scale + costs

    def gradient(self, points: Array) -> Array:
        objective = self.objective
        costs, slopes = objective.cost.many(points, with_gradient=True)
        weight = (
            np.divide(*self.variance(costs))[:, None]
            if self.function.sd is None
            else self.function.sd**-2
        )
        total = (
            weight * slopes
            + objective._prior(points)[1]
            + points @ objective._constraint_rows.T @ objective._constraint_rows
        )
        if objective.penalty is not None:
            total += (
                objective.penalty.weight
                / objective.prior_weight
                * np.sign(points - objective.penalty.centre)
            )
        return -np.nan_to_num(total)


def regression_posterior(
    function: Regression, prior: JointPrior, mode: Mode, rng: np.random.Generator
) -> Posterior:
    if not mode.is_proper:
        reason = next(
            (flag for flag in mode.estimate.flags if flag.code == "exact_fit" and flag.warn), None
        )
        if reason is None and (remainder := Remainder.of(function, prior)):
            own = find_mode(remainder.function, remainder.prior, None, 0)
            if own.is_proper:
                return remainder.padded(
                    regression_posterior(remainder.function, remainder.prior, own, rng)
                )
        flat = listing(function.names[j] for j in prior.flat)
        message = (
            "The posterior is improper, since the data does not bound all that the prior leaves "
            f"flat: {flat}. Give that a proper prior. An intercept has one only if it is named, as "
            "in priors.ByName."
        )
        return improper(function.shape[1], reason or Flag("improper_posterior", message))
    if isinstance(function, Linear) and prior.is_gaussian:
        return ridge_posterior(function, prior)
    density = Density(function, prior)
    objective = density.objective
    lower = objective.cost.coordinates.centre
    assert mode.objective is not None
    if isinstance(function, Linear) and function.shape[1] > 1 and prior.all_are(Symmetric):
        gibbs = Gibbs(function, prior, mode.estimate.best[0], rng)
        draws, diagnostic, flags = run_chains(gibbs.states(), "Gibbs", gibbs.work)
        centred = draws[..., : prior.size]
        return Posterior(
            Draws(draws),
            lambda: evidence_from_draws(density, lower(centred), rng),
            flags,
            diagnostic,
        )

    way_out = "Use fit.map or summary(posterior=False), or fewer columns."
    check_size(
        8 * prior.size**2,
        f"A dense covariance of {prior.size:,} coefficients, with its work space,",
        way_out,
    )
    hessian = (
        mode.objective.hessian_block(mode.z, np.arange(prior.size)) / mode.objective.prior_weight
    )
    if function.noisy and not prior.terms:
        hessian = hessian / mode.estimate.best[0, -1]
    if not function.convex and _levels_off(density, mode.z, hessian):
        message = (
            "The posterior is improper: the curve stops changing as a parameter grows, and still "
            "fits well. Give the parameters a proper prior."
        )
        return improper(function.shape[1], Flag("improper_posterior", message))
    if function.shape[1] == 1:
        distribution = prior.terms[0].distribution if prior.terms else None
        marks = [
            (
                objective.uncentre(mode.z).item(),
                hessian.item() ** -0.5 if hessian.item() > 0 else np.nan,
            )
        ]
        if (mle := function.mle()) is not None:
            marks.append((mle.value.item(), mle.se.item()))
        return by_quadrature(lambda x: density(lower(x[:, None])), distribution, marks)
    factor = inverse_factor(hessian).T
    checked = (
        not function.noisy
        and np.isfinite(factor).all()
        and check_normal(density, mode.z, factor, objective.uncentre, rng)
    )
    if checked:
        steps = objective.constraint.fix(objective.cost.coordinates.uncentre_steps(factor.T))
        normal = MultivariateNormal(objective.uncentre(mode.z)[None], steps.T[None])
        diagnostic = Diagnostic("normal approximation", "converged", pareto_k=checked[0])
        return Posterior(normal, lambda: checked[1], (), diagnostic)
    return _by_metropolis(density, mode.z, hessian, rng)


def _levels_off(density: Density, mode: Array, hessian: Array) -> bool:
    """Whether, along a flat parameter, the density has a plateau high enough for draws to reach."""
    flat = density.prior.flat
    steps = np.eye(len(mode))[flat] / np.sqrt(np.diagonal(hessian))[flat, None]
    far, farther = (density(mode + np.vstack([steps, -steps]) * k) for k in (1e6, 1e9))
    return bool(((abs(far - farther) < 1) & (far > density(mode[None]) - 15)).any())


def _by_metropolis(
    density: Density, mode: Array, hessian: Array, rng: np.random.Generator
) -> Posterior:
    function, objective = density.function, density.objective
    guess = np.zeros(len(mode))
    for (
        index,
        distribution,
    ) in density.prior.terms:  # a kink, a bound or a heavy tail has no curvature to go by
        if not isinstance(distribution, MultivariateNormal):
            guess[index] = 0.5 / (distribution.quantile(0.75) - distribution.quantile(0.25))[0] ** 2
    factor = inverse_factor(hessian + np.diag(guess * (np.diagonal(hessian) < 10 * guess))).T
    if not np.isfinite(factor).all():
        factor = inverse_factor(hessian + np.diag(guess + 1e-8 * np.diagonal(hessian) + 1e-300)).T
    chains = Chains(
        density, density.gradient, mode, factor, objective.start if function.convex else mode, rng
    )
    chains.warm_up()
    raw = []

    def states() -> Iterator[Array]:
        for points in chains.states():
            raw.append(points)
            theta = objective.uncentre(points)
            if function.noisy:
                shape, scale = density.variance(objective.cost.many(points)[0])
                theta = np.column_stack([theta, scale / rng.standard_gamma(shape, scale.shape)])
            yield theta

    passes = 2 + 2 * min(30, 2.5 / chains.step) if chains.hamiltonian else 1
    rows = max(getattr(objective.cost, "n_rows", 1), len(mode))
    # The user's function is evaluated a point at a time.
    by_point = (
        3e5 * len(mode) * (not function.convex) + rows * len(mode) ** 2 * density.prior.jeffreys
    )
    method = "Hamiltonian Monte Carlo" if chains.hamiltonian else "independence Metropolis"
    draws, diagnostic, flags = run_chains(
        states(), method, passes * (rows * (2 * len(mode) + 200) + by_point)
    )
    return Posterior(
        Draws(draws),
        lambda: evidence_from_draws(density, np.stack(raw, axis=1), rng),
        flags,
        diagnostic,
    )
