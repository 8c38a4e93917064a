"""Adding the faint, far modes that a sampler's draws seldom visit.

A mode with a ten-thousandth of the mass, a hundred sds away, doubles a variance. Chains would have
to run for millions of draws to weigh it. So M points from a proposal q at such modes are pooled
with the chains' N draws from the posterior p, and each point gets the weight p / (N p + M q). That
is right for any q (Veach and Guibas, 1995), but needs p normalised, and so the evidence.
"""

from dataclasses import replace

import numpy as np

from bayesfit._distributions.draws import Draws
from bayesfit._functions.results import Posterior
from bayesfit._inference.task import Task
from bayesfit._numeric import BoolArray, FloatArray
from bayesfit._sampling.normals import Normals
from bayesfit._sampling.proposal import StudentMixture

FAINT = 0.02
"""A mode with more of the mass gets enough draws of its own."""
FAR = 20.0
"""In the sds of the heaviest mode. What is nearer can add to a variance only if it is not rare."""
LEAST_SHARE = 0.002
"""Of a variance. It is low, since the modes' masses are rough."""
POINTS = 8000
"""From the proposal, for each trial and at the end."""
TRIALS = 3
"""In which the proposal is adapted to the faint modes."""
EXTRA_DF = 4
"""The proposal's degrees of freedom are this plus the dimension."""


def are_faint(landmarks: Normals) -> BoolArray:
    """Marks those that chains would seldom visit, and that add to a variance even so."""
    distances = (abs(landmarks.centres - landmarks.centres[0]) / landmarks.sds[0]).max(axis=1)
    shares = landmarks.shares
    return (shares < FAINT) & (distances > FAR) & (shares * distances**2 > LEAST_SHARE)


def with_faint_modes(task: Task, found: Posterior, draws: Draws, points: FloatArray) -> Posterior:
    """`draws` are the distribution that was `found`, and `points` their coordinates, as rows."""
    survey, rng = task.survey, task.rng
    target = survey.target.smallest()
    evidence = found.evidence()
    if np.isnan(evidence.value).any():
        return found
    landmarks = survey.landmarks.leading(target.dimension)
    is_faint = are_faint(survey.landmarks)
    everywhere = StudentMixture(landmarks, EXTRA_DF + target.dimension)

    def log_faint_density(points: FloatArray) -> FloatArray:
        return np.where(is_faint[everywhere.nearest(points)], target.log_density(points), -np.inf)

    proposal = replace(everywhere, normals=landmarks[is_faint])
    for _ in range(TRIALS):
        trial = proposal.sample(rng, POINTS)
        log_weights = log_faint_density(trial) - proposal.logpdf(trial)
        proposal = proposal.adapted(target.log_density, trial, log_weights)
    added = proposal.sample(rng, POINTS)

    pooled = np.vstack([points[:, : target.dimension], added])
    log_p = target.log_density(pooled) - evidence.value
    log_q = proposal.logpdf(pooled)
    log_weights = log_p - np.logaddexp(np.log(len(points)) + log_p, np.log(POINTS) + log_q)
    # A point without weight may have no noise to draw, so it takes the place of a real draw.
    added[np.isneginf(log_p[len(points) :])] = pooled[0]
    values = np.vstack([*draws.chains, target.draws(added, rng)])
    distribution = Draws.weighted(values[None], log_weights[None], draws.tail_indices)
    return replace(found, distribution=distribution, evidence=lambda: evidence)
