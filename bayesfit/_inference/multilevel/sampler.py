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

import numpy as np

from bayesfit._functions.results import Evidence, Posterior
from bayesfit._inference.multilevel import collapsed, nodes
from bayesfit._inference.multilevel.latent import MixedPosterior, Sampled, without_unidentified
from bayesfit._inference.multilevel.problem import Problem
from bayesfit._inference.multilevel.proposal import Proposal
from bayesfit._inference.multilevel.tails import Tails
from bayesfit._inference.posterior.draws import NO_EVIDENCE, diagnostic_and_flags
from bayesfit._multilevel.combinations import Sample
from bayesfit._multilevel.elimination import Elimination, Factorisation
from bayesfit._multilevel.factors import Spread
from bayesfit._multilevel.given import Given, residual_vectors
from bayesfit._multilevel.triangles import by_node
from bayesfit._numeric import LOG_2PI, BoolArray, FloatArray, slices
from bayesfit._progress import progress_bar
from bayesfit._sampling.chains import run_chains
from bayesfit._sampling.importance import MOST_EVIDENCE_ERROR, bridge

METHOD = "whitened Hamiltonian Monte Carlo"
CHAINS = (4, 48)
"""The fewest and the most. Small models run many, since NumPy then serves them in the same time."""
CHAIN_CELLS = 8e5
"""Chains times the numbers that each takes, between those limits."""
WINDOWS = (15, 20, 35)
"""The iterations of each part of the warm-up. The t is fitted again after all but the last."""
REFIT_STATES = 100
"""Over which the rows' scores and curvatures are averaged, for the working model."""
LOG_LOCAL = (-1.6, -0.2)
"""A short move of z is 0.2 to 0.8 times as long. It frees a chain where the t is too thin."""
GOOD_FIT = 0.75
"""If the warm-up accepts more of the long moves, the t fits, and short ones are seldom due."""
SELDOM = 0.15
"""The share of iterations that then have one."""
Z_ACCEPTANCE = 0.35
"""At which those moves aim, unless even independent proposals do better."""
ACCEPTANCE = 0.8
"""Of the trajectories, as in Stan."""
TURN = (1.5, 2.2)
"""The range of a trajectory's angle. At pi / 2 a standard normal forgets where it was."""
LOG_JITTER = (-0.7, 0.2)
"""Each chain's step is scaled by 0.5 to 1.2. The short ones get out of where the rows are steep."""
LONGEST_STEP = 1.1
"""As an angle. A trajectory of one step would be an independent proposal, at which chains stick."""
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
    log_constant: FloatArray
    """The prior of z, and the Jacobian of the map."""

    @classmethod
    def of(cls, problem: Problem, working_model: Elimination, z: FloatArray) -> "_Frame":
        spread = problem.natural.spread(z)
        found = working_model.at(spread.lambdas)
        products = Given.in_gamma(problem.coefficients, found.cross_products)
        given = Given.from_products(
            problem.coefficients, products, found.log_determinant, spread.sigma
        )
        of_map = given.log_volume - given.log_determinant / 2
        of_effects = -problem.function.factors.n_effects * LOG_2PI / 2
        log_constant = problem.natural.log_prior(z, True) + of_map + of_effects
        return cls(problem, z, spread, found, given, log_constant)

    def at(self, z: FloatArray) -> "_Frame":
        return _Frame.of(self.problem, self.factorisation.elimination, z)

    def taking(self, other: "_Frame", is_taken: BoolArray) -> "_Frame":
        """With the other's z in the marked chains. Nothing is factorised again."""
        found = self.factorisation.taking(other.factorisation, is_taken)
        auxiliary = by_node(is_taken, other.spread.auxiliary, self.spread.auxiliary)
        sigma = by_node(is_taken, other.spread.sigma, self.spread.sigma)
        return _Frame(
            self.problem,
            by_node(is_taken, other.z, self.z),
            Spread(found.lambdas, auxiliary, sigma),
            found,
            self.given.taking(other.given, is_taken),
            by_node(is_taken, other.log_constant, self.log_constant),
        )

    def place(self, v: FloatArray) -> tuple[FloatArray, FloatArray]:
        """gamma and u."""
        count = self.problem.coefficients.size
        of_gamma, of_u = v[:, :count], v[:, count:]
        gamma = self.given.gamma(of_gamma)
        d = residual_vectors(self.problem.coefficients.c(gamma))
        return gamma, self.factorisation.standard_effects(d, self.spread.sigma[:, None] * of_u)

    def predictors(self, gamma: FloatArray, u: FloatArray) -> FloatArray:
        function = self.problem.function
        eta = self.problem.coefficients.c(gamma) @ function.whitened_X.T
        eta += (function.factors.Z @ function.factors.scaled(self.spread.lambdas, u).T).T
        return eta

    def remainder(self, v: FloatArray) -> FloatArray:
        """The log posterior plus |v|^2 / 2."""
        gamma, u = self.place(v)
        values = self.problem.function.log_rows(self.predictors(gamma, u), self.spread)
        values = values + self.problem.coefficients.log_prior(gamma) + self.log_constant
        values += ((v**2).sum(1) - (u**2).sum(1) / self.spread.sigma**2) / 2
        return np.where(np.isfinite(values), values, -np.inf)

    def force(self, v: FloatArray) -> FloatArray:
        """The remainder's gradient, by the chain rule back through `place`."""
        function, coefficients = self.problem.function, self.problem.coefficients
        sigma = self.spread.sigma[:, None]
        gamma, u = self.place(v)
        scores = function.scores(self.predictors(gamma, u), self.spread)
        of_b = (function.factors.transposed_Z @ scores.T).T
        of_u = function.factors.scaled([own.mT for own in self.spread.lambdas], of_b) - u / sigma**2
        of_d, of_noise = self.factorisation.pull_back(of_u)
        of_gamma = (scores @ function.whitened_X - of_d[:, :-1]) @ coefficients.to_c
        if coefficients.prior.terms:
            of_gamma += np.nan_to_num(coefficients.prior_gradient(gamma))
        of_first = self.given.factor.solve(of_gamma[..., None])[..., 0]
        return v + np.hstack([of_first, sigma * of_noise])


def _rotated(v: FloatArray, p: FloatArray, angle: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Where a position and a momentum are after that time, under a standard normal."""
    cos, sin = np.cos(angle), np.sin(angle)
    return cos * v + sin * p, cos * p - sin * v


@dataclass(eq=False)
class _Chains:
    rng: np.random.Generator
    proposal: Proposal
    frame: _Frame
    v: FloatArray
    remainder: FloatArray
    step: float = 0.5
    """Of a trajectory, as an angle."""
    novelty: float = 1.0
    """The sd of the new part of a move of z. At 1 the move is an independent draw."""
    local_share: float = 1.0
    """Of the iterations, those with a short move of z."""

    def move_z(self) -> float:
        """A long move, whose acceptance rate it returns, and then perhaps a short one."""
        rates = []
        local = self.novelty * np.exp(self.rng.uniform(*LOG_LOCAL, (len(self.v), 1)))
        is_due = self.rng.random() < self.local_share
        for novelty in (self.novelty, local) if is_due else (self.novelty,):
            z, correction = self.proposal.moved(self.frame.z, novelty, self.rng)
            trial = self.frame.at(z)
            is_accepted = self._accept(trial.remainder(self.v), correction)
            self.frame = self.frame.taking(trial, is_accepted)
            rates.append(float(is_accepted.mean()))
        return rates[0]

    def _accept(self, remainder: FloatArray, correction: FloatArray) -> BoolArray:
        luck = self.rng.standard_exponential(len(remainder))
        is_accepted = remainder + correction + luck > self.remainder
        self.remainder = np.where(is_accepted, remainder, self.remainder)
        return is_accepted

    def move_v(self) -> float:
        """It returns the acceptance rate."""
        turn = self.rng.uniform(*TURN)
        n_steps = min(int(np.ceil(turn / self.step)), MOST_STEPS)
        step = min(turn / n_steps, self.step) * np.exp(
            self.rng.uniform(*LOG_JITTER, (len(self.v), 1))
        )
        v = self.v
        momentum = self.rng.standard_normal(v.shape)
        energy = (v**2 + momentum**2).sum(1) / 2
        for taken in range(n_steps):
            v, momentum = _rotated(v, momentum, step if taken else step / 2)
            momentum = momentum + step * self.frame.force(v)
        v, momentum = _rotated(v, momentum, step / 2)
        remainder = self.frame.remainder(v)
        is_accepted = self._accept(remainder, energy - (v**2 + momentum**2).sum(1) / 2)
        self.v = np.where(is_accepted[:, None], v, self.v)
        return float(is_accepted.mean())

    def warm_up(self) -> None:
        """Steer both steps towards their acceptance rates (Robbins and Monro, 1951)."""
        with progress_bar("warm-up", sum(WINDOWS)) as progress:
            for length in WINDOWS:
                visited, rates = [], []
                for iteration in range(length):
                    gain = 2 / (3 + iteration) ** 0.6
                    self.step *= np.exp(gain * (self.move_v() - ACCEPTANCE))
                    rates.append(self.move_z())
                    self.novelty *= np.exp(gain * (rates[-1] - Z_ACCEPTANCE))
                    self.step = float(np.clip(self.step, 0.01, LONGEST_STEP))
                    self.novelty = min(self.novelty, 1.0)
                    visited.append((self.frame.z, self.v))
                    progress.update()
                if length != WINDOWS[-1]:
                    self._refit(*map(np.vstack, zip(*visited[length // 3 :])))
        if np.mean(rates) > GOOD_FIT:
            self.local_share = SELDOM

    def _refit(self, z: FloatArray, v: FloatArray) -> None:
        """Fit the t to the states that were visited, and the working model to the last of them."""
        self.proposal = self.proposal.fitted_to(z)
        problem, frame = self.frame.problem, self.frame
        if problem.generalised is None:
            return
        n_chains = len(self.v)
        last = list(slices(len(z), n_chains))[-max(2, REFIT_STATES // n_chains) :]
        frames = ((frame.at(z[part]), v[part]) for part in last)
        eta = np.vstack([own.predictors(*own.place(state)) for own, state in frames])
        auxiliary = problem.natural.auxiliary(z[-len(eta) :])
        working_model = problem.generalised.working_model(eta, auxiliary)
        self.frame = _Frame.of(problem, working_model, frame.z)
        self.remainder = self.frame.remainder(self.v)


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
            yield np.hstack([beta, problem.natural.reported_at(frame.spread)])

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
    z = peak.point + rng.standard_normal((n_chains, len(root))) @ root.T
    frame = _Frame.of(problem, point.working_model, z)

    gamma = np.repeat(point.gamma, n_chains, axis=0)
    penalty = problem.coefficients.penalty(0)
    if penalty is not None:  # strictly inside any bounds
        margin = np.minimum(0.1, (penalty.upper - penalty.lower) / 2)
        gamma = np.clip(gamma, penalty.lower + margin, penalty.upper - margin)
    of_effects = rng.standard_normal((n_chains, problem.function.factors.n_effects))
    v = np.hstack([frame.given.standardised(gamma), of_effects])
    proposal = Proposal.about(peak.point, root, problem.function.n_sds)
    return _Chains(rng, proposal, frame, v, frame.remainder(v))


def posterior(tails: Tails, rng: np.random.Generator) -> Posterior:
    problem = tails.point.problem
    chains = _first_chains(tails, rng)
    chains.warm_up()
    record = _Record()
    n_values = 3 + np.ceil(TURN[1] / chains.step)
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
        frame = chains.frame.at(proposal.sample(rng, n_chains))
        own = frame.remainder(rng.standard_normal(chains.v.shape))
        of_proposal.append(log_weights(frame.z, own))
    value, variance = bridge(of_posterior, np.concatenate(of_proposal), n_chains)
    if not variance < MOST_EVIDENCE_ERROR**2:
        return NO_EVIDENCE
    return Evidence(np.full(1, value), np.full(1, np.sqrt(variance)))
