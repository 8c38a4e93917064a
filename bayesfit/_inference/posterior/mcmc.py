"""Markov chains for any posterior: independence Metropolis, or else Hamiltonian Monte Carlo."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayesfit._functions.results import Flag, Posterior
from bayesfit._inference.posterior.draws import sampled_posterior
from bayesfit._inference.posterior.first_guess import first_factor
from bayesfit._inference.posterior.heavy_priors import hops_of, is_spike, tail_coordinates
from bayesfit._inference.posterior.notes import with_note_on_modes
from bayesfit._inference.posterior.survey import FEW
from bayesfit._inference.posterior.targets import Target
from bayesfit._inference.task import Task
from bayesfit._numeric import FloatArray
from bayesfit._sampling.chains import run_chains
from bayesfit._sampling.hamiltonian import Hamiltonian
from bayesfit._sampling.metropolis import Chains, Hops, Independence, efficiency, has_heavy_tail
from bayesfit._sampling.normals import Normals
from bayesfit._sampling.proposal import StudentMixture

EXTRA_DF = 4
"""A near-normal posterior's proposal has this many degrees of freedom, plus the dimension. In many
dimensions a t with few would propose mostly radii at which there is no mass.
"""
HEAVY_DF = 2
"""Those of a proposal for tails that are known to be heavy."""
HEAVY = 6.0
"""A tail with no greater index counts as that."""
TRIAL_DRAWS = 2000
"""By which a proposal is judged and adapted."""
MOST_TRIALS = 8
"""A shape that so many rounds of adaptation do not cover is left to Hamiltonian moves."""
CENTRING_STEPS = 2
"""Towards the mean, with many coordinates. The second is already short."""
MIRRORED_PAIRS = 64
"""Of draws, over which such a step averages the gradient."""
GOOD_EFFICIENCY = 0.6
"""Of the weights, at which adaptation has little left to gain."""
LEAST_EFFICIENCY = 0.3
"""Below this the proposal fits so poorly that chains may stick."""
COSTLY_GRADIENT = 20
"""In values of the density. A trajectory then costs as much as a hundred independent proposals."""
LEAST_EFFICIENCY_IF_COSTLY = 0.1
"""With such a gradient, independent proposals are still the quicker way to an effective draw."""
BURN_IN = 30
"""Iterations of independence Metropolis, which forgets its start at its first move."""


def posterior(task: Task) -> Posterior:
    """All the parameters are sampled together, in unbounded coordinates."""
    return _sample(task, task.survey.target)


def posterior_without_noise(task: Task) -> Posterior:
    """The coefficients are sampled with the noise integrated out, and then the noise given them."""
    return _sample(task, task.survey.target.smallest())


def _sample(task: Task, target: Target) -> Posterior:
    proposal, log_weights = _proposal(task, target)
    modes = task.survey.modes.leading(target.dimension)
    chains = Chains.around(target.log_density, modes, task.rng)
    is_costly = target.gradient_cost > COSTLY_GRADIENT
    least = LEAST_EFFICIENCY_IF_COSTLY if is_costly else LEAST_EFFICIENCY
    fits_well = efficiency(log_weights) > least and not has_heavy_tail(log_weights)
    # Each spike doubles the number of possible modes, and only hops can reach them all.
    hops = hops_of(task.survey, target)
    found = None
    if fits_well and not is_spike(hops).any():
        found = _by_independence(task, target, chains, proposal)
    found = found or _by_trajectories(task, target, chains, proposal, hops)
    return with_note_on_modes(task.survey, found)


def _proposal(task: Task, target: Target) -> tuple[StudentMixture, FloatArray]:
    """A t at each landmark, adapted if there are few coordinates, and its weights in a trial."""
    survey = task.survey
    df = HEAVY_DF if survey.tails.indices.min() <= HEAVY else EXTRA_DF + target.dimension
    landmarks = survey.landmarks.leading(target.dimension)
    proposal = StudentMixture(landmarks, df)
    for trial in range(1, MOST_TRIALS + 1):
        points, log_weights = _trial(target, proposal, task.rng)
        is_good = efficiency(log_weights) > GOOD_EFFICIENCY and not has_heavy_tail(log_weights)
        if is_good or target.dimension > FEW or trial == MOST_TRIALS:
            break
        proposal = proposal.adapted(target.log_density, points, log_weights).covering(landmarks)
    if not is_good and target.dimension > FEW and len(landmarks) == 1:
        moved = _at_mean(target, landmarks, df, task.rng)
        _, moved_log_weights = _trial(target, moved, task.rng)
        if efficiency(moved_log_weights) > max(efficiency(log_weights), LEAST_EFFICIENCY_IF_COSTLY):
            return moved, moved_log_weights
    return proposal, log_weights


def _trial(
    target: Target, proposal: StudentMixture, rng: np.random.Generator
) -> tuple[FloatArray, FloatArray]:
    """Some draws, and their log weights."""
    points = proposal.sample(rng, TRIAL_DRAWS)
    return points, target.log_density(points) - proposal.logpdf(points)


def _at_mean(target: Target, mode: Normals, df: float, rng: np.random.Generator) -> StudentMixture:
    """A t that has been moved from the mode to about the mean.

    A slight skew in each of many coordinates puts the two far apart, by the measure of the weights.
    The normal that is nearest to the density has a mean gradient of zero (Opper and Archambeau,
    2009), and Newton's method finds its centre. The draws come in mirrored pairs, in which the
    linear part of the gradient cancels.
    """
    centre, factor = mode.centres[0], mode.factors[0]
    for _ in range(CENTRING_STEPS):
        steps = rng.standard_normal((MIRRORED_PAIRS, target.dimension)) @ factor.T
        gradient = target.gradient(np.vstack([centre + steps, centre - steps])).mean(axis=0)
        moved = centre + factor @ (gradient @ factor)
        if not np.isfinite(target.log_density(moved[None])).all():
            break
        centre = moved
        if target.has_models_coordinates:
            factor = first_factor(target.model, centre)
    return StudentMixture.of_one(centre, factor, df)


def _by_independence(
    task: Task, target: Target, chains: Chains, proposal: StudentMixture
) -> Posterior | None:
    """None if its weights turn out to be heavy, or if it does not converge."""
    chains.jump(proposal, BURN_IN)
    sampler = Independence(chains, proposal)
    found = _run(task, target, sampler, target.work)
    if sampler.has_failed() or found.diagnostic.status != "converged":
        return None
    return replace(found, diagnostic=replace(found.diagnostic, pareto_k=sampler.pareto_k))


def _by_trajectories(
    task: Task, target: Target, chains: Chains, proposal: StudentMixture, hops: Hops
) -> Posterior:
    """If trajectories diverge, their draws are dropped and the step is shortened."""
    survey = task.survey
    sampler = Hamiltonian(
        chains,
        target.gradient,
        proposal,
        _origin(task, target),
        hops,
        tail_coordinates(survey, target, hops),
    )
    sampler.warm_up()
    while True:
        found = _run(task, target, sampler, target.work * sampler.evaluations(target.gradient_cost))
        if not sampler.has_failed() or not sampler.shorten_step():
            break
    diagnostic = replace(found.diagnostic, divergences=sampler.divergences)
    if not sampler.has_failed():
        return replace(found, diagnostic=diagnostic)
    message = (
        f"Of {sampler.n_trajectories:,} Hamiltonian trajectories, {sampler.divergences:,} diverged "
        "even with short steps. The draws miss a narrow region, such as the neck of a funnel, so "
        "the posterior is not to be trusted. Write the model in other parameters (non-centred, if "
        "it is hierarchical), or give it tighter priors."
    )
    flags = (Flag("divergences", message, warn=True),)
    return replace(found, flags=flags, diagnostic=replace(diagnostic, status="diverged"))


def _run(task: Task, target: Target, sampler: Independence | Hamiltonian, work: float) -> Posterior:
    visited = []

    def states() -> Iterator[FloatArray]:
        for points in sampler.states():
            visited.append(points)
            yield target.draws(points, task.rng)

    run = run_chains(states(), task.survey.tails.indices, sampler.method, work, sampler.has_failed)
    return sampled_posterior(task, run, sampler.method, lambda: np.stack(visited, axis=1))


def _origin(task: Task, target: Target) -> FloatArray:
    """Where heavy tails radiate from: for coefficients, the centre of the prior or of the data."""
    model, survey = task.model, task.survey
    origin = survey.modes.centres[0, : target.dimension].copy()
    if model.regression is not None and model.function.is_log_concave:
        count = model.n_coefficients
        start = model.conditional(survey.peak[count:]).start
        origin[:count] = np.where(target.has_units[:count], start, origin[:count])
    return origin
