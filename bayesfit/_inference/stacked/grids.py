"""The modes and the posteriors of one parameter in many groups, by quadrature of them all."""

from dataclasses import replace
from functools import partial

import numpy as np

from bayesfit._distributions.grid import Grid
from bayesfit._functions.results import Diagnostic, Estimate, Evidence, Posterior
from bayesfit._inference.quadrature import known_landmarks, limits_of
from bayesfit._inference.stacked import has_many_groups, runs
from bayesfit._inference.task import Task
from bayesfit._model.model import Model
from bayesfit._numeric import BoolArray, FloatArray, slices
from bayesfit.priors._density import has_finite_mass

GROUPS_AT_ONCE = 256
"""Their nodes then fit the cache."""
MOST_IN_CAPS = 1e-10
"""Of a group's mass. With more so near a bound, its panels need landmarks from a search."""
RIPPLE = 1e-9
"""A log density that rises by less, once it has begun to fall, has no second peak there."""

_CONVERGED = Diagnostic("quadrature", "converged")


def applies(model: Model) -> bool:
    """One parameter with a proper prior, in a likelihood that takes all its groups at once."""
    if model.parameters.size > 1 or not has_many_groups(model):
        return False
    if not model.function.takes_all_groups or not model.joint.terms or model.is_improper.any():
        return False
    return all(np.size(end) == 1 for end in model.joint.distributions[0].support())


def grids_of(model: Model) -> list[Grid] | None:
    """Of consecutive groups. It is None if some posterior is improper."""
    grids = []
    for part in slices(len(model.function.n), GROUPS_AT_ONCE):
        some = model.of_groups(np.arange(part.start, part.stop))
        grid = Grid.of_many(partial(_log_density, some), limits_of(some), *known_landmarks(some))
        if not has_finite_mass(grid):
            return None
        grids.append(grid)
    return grids


def _log_density(model: Model, x: FloatArray) -> FloatArray:
    return model.log_posterior(x[..., None])


def peak(task: Task) -> Estimate | None:
    """A Gaussian mean's search has a note for a second mode, so such a group is left to it."""
    grids = task.stacked_grids
    if grids is None:
        return None
    peaks = np.concatenate([grid.peak for grid in grids])
    is_settled = np.concatenate([is_resolved(grid) for grid in grids]) & ~np.isnan(peaks)
    if task.model.regression is not None:
        is_settled &= np.concatenate([has_one_peak(grid) for grid in grids])
    diagnostic = replace(_CONVERGED, method="global scan")
    values = peaks[:, None, None]
    settled = np.flatnonzero(is_settled).tolist()
    return task.map_by_group({g: Estimate(values[g], diagnostic=diagnostic) for g in settled})


def posterior(task: Task) -> Posterior | None:
    grids = task.stacked_grids
    if grids is None:
        return None
    found = {}
    for number, grid in enumerate(grids):
        groups = number * GROUPS_AT_ONCE + np.arange(len(grid.peak))
        # A group that lacks a moment gets its note from its own route.
        for run in runs(groups, is_resolved(grid) & np.isfinite(grid.sd()[:, 0])):
            evidence = partial(Evidence, grid.log_normaliser[run])
            own = grid if len(run) == len(groups) else grid.rows(run)
            found[int(groups[run[0]])] = Posterior(own, evidence, diagnostic=_CONVERGED)
    return task.posterior_by_group(found)


def is_resolved(grid: Grid) -> BoolArray:
    return np.asarray(grid.caps[..., 0].sum(axis=1) < MOST_IN_CAPS)


def has_one_peak(grid: Grid) -> BoolArray:
    """No node lies in a valley between higher ones."""
    logs = grid.logs.reshape(len(grid.logs), -1)
    from_left = np.maximum.accumulate(logs, axis=1)
    from_right = np.maximum.accumulate(logs[:, ::-1], axis=1)[:, ::-1]
    is_node = np.repeat(np.diff(grid.edges) > 0, grid.logs.shape[2], axis=1)
    return ~np.any(is_node & (logs < np.minimum(from_left, from_right) - RIPPLE), axis=1)
