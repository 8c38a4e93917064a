"""Any mixed model's posterior, by Markov chains that are whitened by the working linear model.

At any sds z, that model makes the coefficients and the effects Gaussian. So they are written as
its mean plus its covariance root times v. The posterior is then

    p(z, v) = the standard normal density of v  x  exp(remainder(z, v)),

in which the remainder hardly depends on v. The funnel between an sd and its effects is gone,
whether groups have much data or little (Tan, 2021). Two moves take turns:

- z moves with v held, by an autoregression that leaves a t fitted to z unchanged.
- v moves by Hamiltonian dynamics. The normal part is a rotation, which is exact, so only the
  remainder limits the step (Shahbaba, Lan, Johnson and Neal, 2014).
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bayesfit._functions.results import Evidence, Posterior
from bayesfit._inference.multilevel import collapsed, nodes
from bayesfit._inference.multilevel.latent import MixedPosterior, Sampled, without_unidentified
from bayesfit._inference.multilevel.problem import Problem
from bayesfit._inference.multilevel.tails import Tails
from bayesfit._inference.posterior.draws import NO_EVIDENCE, diagnostic_and_flags
from bayesfit._multilevel.combinations import Sample
from bayesfit._multilevel.elimination import Factorisation
from bayesfit._multilevel.function import Spread
from bayesfit._multilevel.given import Given, residual_vectors
from bayesfit._numeric import LOG_2PI, BoolArray, FloatArray
from bayesfit._progress import progress_bar
from bayesfit._sampling.chains import run_chains
from bayesfit._sampling.importance import MOST_EVIDENCE_ERROR, bridge
from bayesfit._sampling.proposal import StudentMixture

METHOD = "whitened Hamiltonian Monte Carlo"
CHAINS = (4, 48)
"""The fewest and the most. Small models run many, since NumPy then serves them in the same time."""
CHAIN_CELLS = 3e5
"""Chains times the numbers that each takes, between those limits."""
WINDOWS = (15, 20, 35)
"""The iterations of each part of the warm-up. The t is fitted again after all but the last."""
DF = 6
"""Of that t, beside the number of its coordinates."""
Z_MOVES = 2
"""In each iteration."""
Z_ACCEPTANCE = 0.35
"""At which those moves aim, unless even independent proposals do better."""
ACCEPTANCE = 0.8
"""Of the trajectories, as in Stan."""
TURN = (1.3, 2.1)
"""The range of a trajectory's angle. At pi / 2 a standard normal forgets where it was."""
MOST_STEPS = 30
"""Of a trajectory."""
KEPT_CELLS = 5e7
"""Draws times effects, 400 MB. Beyond that, every other draw of the effects is dropped."""
BRIDGE_DRAWS = 4000
"""From the posterior and from the proposal, for the evidence."""


@dataclass(frozen=True, eq=False)
class _Frame:
    """The map from v to the coefficients and effects, for each chain's z."""

    problem: Problem
    z: FloatArray
    spread: Spread
    factorisation: Factorisation
    given: Given

    @classmethod
    def of(cls, tails: Tails, z: FloatArray) -> "_Frame":
        problem = tails.point.problem
        spread = problem.natural.spread(z)
        found = tails.point.working_model.at(spread.lambdas)
        products = Given.in_gamma(problem.coefficients, found.cross_products)
        given = Given.from_products(
            problem.coefficients, products, found.log_determinant, spread.sigma
        )
        return cls(problem, z, spread, found, given)

    @cached_property
    def _log_constant(self) -> FloatArray:
        """The prior of z, and the Jacobian of the map."""
        of_map = self.given.log_volume - self.given.log_determinant / 2
        n_effects = self.problem.function.factors.n_effects
        return self.problem.natural.log_prior(self.z, True) + of_map - n_effects * LOG_2PI / 2

    def place(self, v: FloatArray) -> tuple[FloatArray, FloatArray]:
        """gamma and u."""
        of_gamma, of_u = np.hsplit(v, [self.problem.coefficients.size])
        gamma = self.given.gamma(of_gamma)
        d = residual_vectors(self.problem.coefficients.c(gamma))
        return gamma, self.factorisation.standard_effects(d, self.spread.sigma[:, None] * of_u)

    def remainder(self, v: FloatArray, with_gradient: bool) -> tuple[FloatArray, FloatArray]:
        """The log posterior plus |v|^2 / 2, and its gradient in v."""
        function, coefficients = self.problem.function, self.problem.coefficients
        factors, lambdas = function.factors, self.spread.lambdas
        sigma = self.spread.sigma[:, None]
        gamma, u = self.place(v)
        eta = coefficients.c(gamma) @ function.whitened_X.T
        eta += (factors.Z @ factors.scaled(lambdas, u).T).T
        values, scores = function.row_terms(eta, self.spread)
        values = values + coefficients.log_prior(gamma) + self._log_constant
        values += ((v**2).sum(1) - ((u / sigma) ** 2).sum(1)) / 2
        values = np.nan_to_num(values, nan=-np.inf, neginf=-np.inf, posinf=-np.inf)
        if not with_gradient:
            return values, v

        of_b = (factors.Z.T @ scores.T).T
        of_u = factors.scaled([own.mT for own in lambdas], of_b) - u / sigma**2
        of_d, of_noise = self.factorisation.pull_back(of_u)
        of_c = scores @ function.whitened_X - of_d[:, :-1]
        of_gamma = of_c @ coefficients.to_c + np.nan_to_num(coefficients.prior_gradient(gamma))
        of_first = self.given.factor.solve(of_gamma[..., None])[..., 0]
        return values, v + np.hstack([of_first, sigma * of_noise])


@dataclass(eq=False)
class _Chains:
    tails: Tails
    rng: np.random.Generator
    proposal: StudentMixture
    frame: _Frame
    v: FloatArray
    remainder: FloatArray
    step: float = 0.5
    """Of a trajectory, as an angle."""
    novelty: float = 1.0
    """The sd of the new part of a move of z. At 1 the move is an independent draw."""

    def move_z(self) -> float:
        """It returns the acceptance rate."""
        z, normal = self.frame.z, self.proposal.normals
        rate = 0.0
        for _ in range(Z_MOVES):
            # A t is a normal with a random scale. That is drawn given z, and then z moves.
            x = normal.whiten(z)[0]
            spread = self.rng.chisquare(self.proposal.df + x.shape[1], len(x))
            scale = np.sqrt((self.proposal.df + (x**2).sum(1)) / spread)[:, None]
            noise = self.novelty * scale * self.rng.standard_normal(x.shape)
            moved = np.sqrt(1 - self.novelty**2) * x + noise
            trial = normal.centres[0] + moved @ normal.factors[0].T

            remainder = _Frame.of(self.tails, trial).remainder(self.v, False)[0]
            correction = self.proposal.logpdf(z) - self.proposal.logpdf(trial)
            is_accepted = self._accept(remainder, correction)
            z = np.where(is_accepted[:, None], trial, z)
            rate += is_accepted.mean() / Z_MOVES
        self.frame = _Frame.of(self.tails, z)
        return rate

    def _accept(self, remainder: FloatArray, correction: FloatArray) -> BoolArray:
        luck = self.rng.standard_exponential(len(remainder))
        is_accepted = remainder + correction + luck > self.remainder
        self.remainder = np.where(is_accepted, remainder, self.remainder)
        return is_accepted

    def move_v(self) -> float:
        """It returns the acceptance rate."""
        turn = self.rng.uniform(*TURN)
        n_steps = min(int(np.ceil(turn / self.step)), MOST_STEPS)
        step = min(turn / n_steps, self.step) * self.rng.uniform(0.7, 1.1, (len(self.v), 1))
        v = self.v
        momentum = self.rng.standard_normal(v.shape)
        energy = (v**2 + momentum**2).sum(1) / 2
        force = self.frame.remainder(v, True)[1]
        for _ in range(n_steps):
            momentum = momentum + step / 2 * force
            v, momentum = (
                np.cos(step) * v + np.sin(step) * momentum,
                np.cos(step) * momentum - np.sin(step) * v,
            )
            remainder, force = self.frame.remainder(v, True)
            momentum = momentum + step / 2 * force
        is_accepted = self._accept(remainder, energy - (v**2 + momentum**2).sum(1) / 2)
        self.v = np.where(is_accepted[:, None], v, self.v)
        return float(is_accepted.mean())

    def warm_up(self) -> None:
        """Steer both steps towards their acceptance rates (Robbins and Monro, 1951)."""
        with progress_bar("warm-up", sum(WINDOWS)) as progress:
            for length in WINDOWS:
                visited = []
                for iteration in range(length):
                    gain = 2 / (3 + iteration) ** 0.6
                    self.step *= np.exp(gain * (self.move_v() - ACCEPTANCE))
                    self.novelty *= np.exp(gain * (self.move_z() - Z_ACCEPTANCE))
                    self.step = float(np.clip(self.step, 0.01, TURN[1]))
                    self.novelty = min(self.novelty, 1.0)
                    visited.append(self.frame.z)
                    progress.update()
                if length != WINDOWS[-1]:
                    self.proposal = self.proposal.fitted_to(np.vstack(visited[length // 3 :]))


@dataclass(eq=False)
class _Record:
    """What is kept of the chains' states, beside the parameters."""

    every: int = 1
    count: int = 0
    samples: list[tuple[FloatArray, FloatArray, FloatArray]] = field(default_factory=list)
    z: list[FloatArray] = field(default_factory=list)
    remainders: list[FloatArray] = field(default_factory=list)

    def states(self, chains: _Chains) -> Iterator[FloatArray]:
        problem = chains.frame.problem
        while True:
            chains.move_z()
            chains.move_v()
            frame = chains.frame
            gamma, u = frame.place(chains.v)
            beta = problem.coefficients.beta(gamma)
            self.z.append(frame.z)
            self.remainders.append(chains.remainder)
            if self.count % self.every == 0:
                effects = problem.function.factors.scaled(frame.spread.lambdas, u)
                self.samples.append((beta, frame.z, effects))
            if len(self.samples) * u.size > KEPT_CELLS:
                self.samples = self.samples[::2]
                self.every *= 2
            self.count += 1
            yield np.hstack([beta, problem.natural.reported(frame.z)])

    def sample(self, problem: Problem) -> Sample:
        beta, z, effects = map(np.vstack, zip(*self.samples))
        return Sample(beta, problem.natural.reported(z), effects, problem.natural.spread(z))


def _first_chains(tails: Tails, rng: np.random.Generator) -> _Chains:
    """About the mode of z under the working model, and with v about that of the MAP."""
    point = tails.point
    problem = point.problem

    def working_density(z: FloatArray) -> FloatArray:
        spread = problem.natural.spread(z)
        if problem.linear is not None:
            return collapsed.log_density(problem, z)
        moved = (z - at_map)[:, problem.function.n_covariance :]
        given = Given.of(point.working_model, problem.coefficients, spread)
        # That model does not depend on a family's auxiliary parameters, so they are held close.
        held = -problem.function.n[0] * (moved**2).sum(1) / 2
        return np.nan_to_num(
            given.log_integral + problem.natural.log_prior(z, True) + held, nan=-1e300
        )

    starts = collapsed.starts(tails)
    at_map = starts[0]
    peak = nodes.rough_mode(working_density, starts)
    root = nodes.covariance_root(peak)
    cells = point.working_model.cells + 4 * len(problem.function.X.ones)
    n_chains = int(np.clip(CHAIN_CELLS / cells, *CHAINS))
    frame = _Frame.of(tails, peak.point + rng.standard_normal((n_chains, len(root))) @ root.T)

    gamma = np.repeat(point.gamma, n_chains, axis=0)
    penalty = problem.coefficients.penalty(0)
    if penalty is not None:  # strictly inside any bounds
        margin = np.minimum(0.1, (penalty.upper - penalty.lower) / 2)
        gamma = np.clip(gamma, penalty.lower + margin, penalty.upper - margin)
    of_effects = rng.standard_normal((n_chains, problem.function.factors.n_effects))
    v = np.hstack([frame.given.standardised(gamma), of_effects])
    proposal = StudentMixture.of_one(peak.point, root, DF + len(root))
    return _Chains(tails, rng, proposal, frame, v, frame.remainder(v, False)[0])


def posterior(tails: Tails, rng: np.random.Generator) -> Posterior:
    problem = tails.point.problem
    chains = _first_chains(tails, rng)
    chains.warm_up()
    record = _Record()
    n_values = Z_MOVES + 1 + np.ceil(TURN[1] / chains.step)
    work = 50.0 * n_values * len(problem.function.X.ones) + 3 * tails.point.working_model.work
    run = run_chains(record.states(chains), tails.of_parameters, METHOD, work, lambda: False)
    diagnostic, flags = diagnostic_and_flags(run, METHOD)
    seed = int(rng.integers(2**63))
    return MixedPosterior(
        without_unidentified(tails, run.draws),
        lambda: _evidence(chains, record, np.random.default_rng(seed)),
        flags,
        diagnostic,
        latent=Sampled(tails, lambda: record.sample(problem), seed),
    )


def _evidence(chains: _Chains, record: _Record, rng: np.random.Generator) -> Evidence:
    """By bridge sampling, to the t of z times the standard normal of v."""
    n_chains, size = chains.v.shape
    thinning = max(1, len(record.z) * n_chains // BRIDGE_DRAWS)
    z = np.stack(record.z[::thinning], axis=1)
    proposal = chains.proposal

    def log_weights(z: FloatArray, remainders: FloatArray) -> FloatArray:
        return remainders + size * LOG_2PI / 2 - proposal.logpdf(z)

    remainders = np.stack(record.remainders[::thinning], axis=1)
    of_posterior = log_weights(z.reshape(-1, z.shape[-1]), remainders.ravel())
    of_proposal = []
    for _ in range(z.shape[1]):
        frame = _Frame.of(chains.tails, proposal.sample(rng, n_chains))
        own = frame.remainder(rng.standard_normal(chains.v.shape), False)[0]
        of_proposal.append(log_weights(frame.z, own))
    value, variance = bridge(of_posterior, np.concatenate(of_proposal), n_chains)
    if not variance < MOST_EVIDENCE_ERROR**2:
        return NO_EVIDENCE
    return Evidence(np.full(1, value), np.full(1, np.sqrt(variance)))
