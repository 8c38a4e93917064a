"""Many linear regressions with Gaussian or flat coefficients and unknown noise.

Write the coefficients as their least-squares values plus `steps @ u`, chosen so that the residual
sum of squares is rss + |u|^2 and the prior's cost is sum (s u - b)^2 / 2. At a noise variance v,
the entries of u are then independent normals, with

    mean = s b v / (1 + s^2 v),    variance = v / (1 + s^2 v).

That leaves the noise, which is one parameter, and all the groups' are integrated together.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial

import numpy as np

from bayesfit._distributions.base import PARAMETER_AXIS, ArrayDistribution, Stack
from bayesfit._distributions.grid import Grid
from bayesfit._distributions.mixture import Mixture
from bayesfit._distributions.summarised import Summarised
from bayesfit._distributions.symmetric import Normal
from bayesfit._functions.results import Diagnostic, Estimate, Evidence, Posterior
from bayesfit._inference.quadrature import prior_landmarks
from bayesfit._inference.stacked import runs
from bayesfit._inference.stacked.grids import GROUPS_AT_ONCE, has_one_peak, is_resolved
from bayesfit._inference.stacked.regressions import Regressions, has_stacks, regressions_of
from bayesfit._inference.task import Task
from bayesfit._model.model import Model
from bayesfit._numeric import (
    LOG_2PI,
    FloatArray,
    IntArray,
    apply,
    diagonal,
    norm,
    slices,
    tanh_sinh,
    triangle,
)
from bayesfit.priors._joint_prior import JointPrior

LEAST_DF = 6
"""Of a group's residuals. With fewer, its noise has a tail that needs a rule of its own."""
LEAST_PIVOT = 1e-4
"""Of the triangular factor of [X y], as a share of its column. Less is near collinear or exact."""
MOST_PULL = 1e5
"""Of s times the noise sd. A prior so much narrower than the data would cost the SVD its digits."""


def applies(model: Model) -> bool:
    if model.noise is None or model.noise.scales_coefficients or model.joint.is_flat:
        return False
    stated = model.noise.stated
    has_one_range = stated is None or all(np.size(end) == 1 for end in stated.support())
    is_ridge = model.linear is not None and model.coefficient_prior.is_gaussian
    return is_ridge and has_one_range and has_stacks(model)


def mode(task: Task) -> Estimate:
    """A group whose noise has a second mode is left to the search, which compares the two."""
    found = {}
    diagnostic = Diagnostic("global scan", "converged")
    for ridges in _ridges_of(task.model):
        grid = ridges.grid(for_mode=True)
        values = np.column_stack([ridges.given(grid.peak[None]).mean()[0], grid.peak])[:, None]
        for k in np.flatnonzero(has_one_peak(grid) & (grid.peak > 0)):
            found[int(ridges.groups[k])] = Estimate(values[k], diagnostic=diagnostic)
    return task.map_by_group(found)


def posterior(task: Task) -> Posterior:
    found = {}
    diagnostic = Diagnostic("quadrature over the noise", "converged")
    of_group = partial(_own_distribution, task)
    for ridges in _ridges_of(task.model):
        grid = ridges.grid(for_mode=False)
        is_settled = has_one_peak(grid) & is_resolved(grid)
        # The nodes are each group's own quantiles of the noise, so all share the weights.
        levels, weights = tanh_sinh()
        coefficients = Mixture(ridges.given(grid.quantile(levels)[..., 0]), weights)
        table = Stack([coefficients, grid], PARAMETER_AXIS)
        for run in runs(ridges.groups, is_settled):
            distribution = Summarised(table.rows(run), ridges.groups[run], of_group)
            evidence = partial(Evidence, grid.log_normaliser[run])
            found[int(ridges.groups[run[0]])] = Posterior(distribution, evidence, (), diagnostic)
    return task.posterior_by_group(found)


def _own_distribution(task: Task, group: int) -> ArrayDistribution:
    return task.posterior_of(group).distribution


@dataclass(frozen=True, eq=False)
class _Ridges:
    """Each array has a leading axis for the groups."""

    model: Model
    groups: IntArray
    least_squares: FloatArray
    steps: FloatArray
    rss: FloatArray
    s: FloatArray
    b: FloatArray
    log_constant: FloatArray
    """The part of the log evidence that is free of the noise."""

    def __getitem__(self, chosen: slice | IntArray) -> "_Ridges":
        _, *arrays = (own.name for own in fields(self))
        return replace(self, **{name: getattr(self, name)[chosen] for name in arrays})

    def _variance(self, noise: FloatArray) -> FloatArray:
        return noise**2 if self.model.function.reports_sd else noise

    def given(self, noise: FloatArray) -> Normal:
        """The coefficients' marginals, at each row of values of the groups' noise parameter."""
        v = self._variance(noise)[..., None]
        variances = v / (1 + self.s**2 * v)
        means = self.least_squares + apply(self.steps, self.s * self.b * variances)
        return Normal(means, np.sqrt(apply(self.steps**2, variances)))

    @cached_property
    def _noise_prior(self) -> JointPrior:
        joint = self.model.joint
        prior = joint.restricted(np.arange(joint.size) == joint.size - 1)
        assert prior is not None
        return prior.of_groups(self.groups)

    def _log_density(self, noise: FloatArray, for_mode: bool) -> FloatArray:
        """With the coefficients at their best `for_mode`, and otherwise integrated out."""
        v, prior = self._variance(noise), self._noise_prior
        value = -(self.model.function.n[self.groups] * np.log(v) + self.rss / v) / 2
        for s, b in zip(self.s.T, self.b.T):
            shrinkage = 1 / (1 + s**2 * v)
            value -= b**2 * shrinkage / 2
            if not for_mode:
                value += np.log(v * shrinkage) / 2
        value += prior.logpdf(noise[..., None])
        if for_mode:
            return value + prior.log_stretch(noise[..., None])
        flat = 0 if prior.terms else self.model.parameters.declared[-1].support.log_flat(noise)
        return value + flat + self.log_constant

    def grid(self, for_mode: bool) -> Grid:
        """The noise can peak where the data decides the coefficients, or where the prior does."""
        n = self.model.function.n[self.groups, None]
        to_prior = np.where(self.s > 0, self.b / self.s, 0)
        variances = np.column_stack([self.rss, self.rss + (to_prior**2).sum(axis=1)]) / n
        places = np.sqrt(variances) if self.model.function.reports_sd else variances
        of_prior = prior_landmarks(self._noise_prior, len(n))
        landmarks = np.concatenate([[places, places / np.sqrt(n)], of_prior], axis=-1)
        lower, upper = (bound[-1] for bound in self.model.bounds())
        return Grid.of_many(
            partial(self._log_density, for_mode=for_mode), (lower, upper), *landmarks
        )


def _ridges_of(model: Model) -> Iterator[_Ridges]:
    """The groups that have enough rows and are well conditioned."""
    for stack in regressions_of(model):
        rows = np.concatenate([stack.design, stack.y[..., None]], axis=-1)
        upper = triangle(rows)
        is_regular = np.all(abs(diagonal(upper)) > LEAST_PIVOT * norm(rows, axis=1), axis=1)
        has_rows = model.function.n[stack.groups] >= model.n_coefficients + LEAST_DF
        ridges = _rotated(model, stack[is_regular & has_rows], upper[is_regular & has_rows])
        sds = np.sqrt(ridges.rss / model.function.n[ridges.groups])
        ridges = ridges[np.flatnonzero(ridges.s[:, 0] * sds < MOST_PULL)]
        if len(ridges.groups):
            yield from (ridges[part] for part in slices(len(ridges.groups), GROUPS_AT_ONCE))


def _rotated(model: Model, stack: Regressions, upper: FloatArray) -> _Ridges:
    """From the triangular factor of [design y]. An SVD makes the prior diagonal too."""
    assert model.linear is not None
    prior, n = model.coefficient_prior, model.function.n
    inverse = np.asarray(np.linalg.inv(upper[:, :-1, :-1]), float)
    z = apply(inverse, upper[:, :-1, -1])
    left, s, right = np.linalg.svd(stack.root @ inverse)
    s[:, prior.size - len(prior.flat) :] = 0  # which round-off leaves a little above that

    of_rows = model.linear.log_jacobian - (n - prior.size) * LOG_2PI / 2
    log_constant = (of_rows + prior.logpdf(prior.centre()))[stack.groups]
    return _Ridges(
        model,
        stack.groups,
        least_squares=stack.coefficients(z),
        steps=stack.to_theta @ inverse @ right.mT,
        rss=upper[:, -1, -1] ** 2,
        s=s,
        b=apply(left.mT, stack.target - apply(stack.root, z)),
        log_constant=log_constant + np.log(abs(diagonal(inverse))).sum(axis=1),
    )
