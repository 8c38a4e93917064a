"""Quantities that are linear in the parameters, and what is known exactly of their posterior."""

from collections.abc import Callable
from functools import singledispatch
from typing import NamedTuple

import numpy as np

from bayesfit._distributions.base import GROUP_AXIS, ArrayDistribution, Stack
from bayesfit._distributions.beta import Beta, Dirichlet
from bayesfit._distributions.gaussian import MultivariateNormal, NormalInverseGamma
from bayesfit._distributions.heavy_tailed import HeavyTailed
from bayesfit._distributions.mixture import Mixture
from bayesfit._distributions.symmetric import Normal, StudentT
from bayesfit._distributions.wishart import NormalInverseWishart
from bayesfit._estimation.derived.columns import OF_POSTERIOR, Columns, Wanted
from bayesfit._functions.ridge_posterior import RidgePosterior
from bayesfit._numeric import FloatArray, IntArray

PROBE_SIZES = np.repeat([1e-3, 1.0, 1e3], 4)
"""Of the random points at which linearity is tested, in typical sizes of the parameters."""
ROUND_OFF = 1e-12
"""Of the sum of the terms' sizes. A function that is this close to a linear one is that one."""


class Linear(NamedTuple):
    """Quantity i is `offset[i] + weights[i] @ theta`, for the theta of the group `codes[i]`."""

    offset: FloatArray
    weights: FloatArray
    codes: IntArray

    def at(self, theta: FloatArray) -> FloatArray:
        """For theta of shape (..., groups, parameters)."""
        return self.offset + self.change(theta)

    def change(self, steps: FloatArray) -> FloatArray:
        """A parameter that a quantity does not involve may be anything, even NaN."""
        if steps.shape[-2] == 1 and np.isfinite(steps).all():
            return steps[..., 0, :] @ self.weights.T
        terms = self.weights * steps[..., self.codes, :]
        return np.where(self.weights == 0, 0, terms).sum(-1)


def as_linear(
    function: Callable[[FloatArray], FloatArray], typical: FloatArray
) -> tuple[FloatArray, FloatArray] | None:
    """The offsets and the weights of a function from points as rows to quantities as columns.

    It is None unless the function is linear at some random points, both near and far.
    """
    scale = 2 ** np.round(np.log2(abs(typical)))  # which multiplies and divides without round-off
    scale = np.where(np.isfinite(scale) & (scale > 0), scale, 1)
    normals = np.random.default_rng(0).standard_normal((len(PROBE_SIZES), len(scale)))
    probes = normals * scale * PROBE_SIZES[:, None]
    at_probes = function(np.vstack([probes, -probes]))
    offset = function(np.zeros((1, len(scale))))[0]
    ahead, behind = np.split(at_probes - offset, 2)
    if not np.all(abs(ahead + behind) <= np.sqrt(ROUND_OFF) * (abs(ahead) + abs(offset))):
        return None  # which most functions show by now, without a value for each parameter

    weights = (function(np.diag(scale)) - offset).T / scale
    size_of_terms = abs(offset) * (1 + abs(probes / scale).sum(1, keepdims=True))
    size_of_terms = size_of_terms + abs(probes) @ abs(weights).T
    is_linear = abs(ahead - probes @ weights.T) <= ROUND_OFF * size_of_terms
    return (offset, weights) if is_linear.all() else None


def exact_columns(posterior: ArrayDistribution, linear: Linear, wanted: Wanted) -> Columns:
    """All the posterior's columns if the quantities have a closed form, and else those known."""
    if np.count_nonzero(linear.weights, axis=1).max(initial=0) <= 1:
        return _of_multiples(posterior, linear, wanted)
    columns = _of_combinations(posterior, linear._replace(offset=0 * linear.offset), wanted)
    return {name: own + (0 if name == "sd" else linear.offset) for name, own in columns.items()}


def _of_multiples(posterior: ArrayDistribution, linear: Linear, wanted: Wanted) -> Columns:
    """Each quantity involves one parameter at most, so it has that one's row of the summary."""
    used, place = np.unique(abs(linear.weights).argmax(1), return_inverse=True)
    of_parameters = wanted.columns_of(posterior.columns(used))
    own = {name: values[linear.codes, place] for name, values in of_parameters.items()}
    return _rescaled(own, linear.offset, linear.weights.sum(1))


def _rescaled(columns: Columns, offset: FloatArray, factor: FloatArray) -> Columns:
    """Those of offset + factor x. If the factor is 0, x may be anything."""
    mean, sd, *ends = (np.where(factor == 0, 0, factor * columns[name]) for name in OF_POSTERIOR)
    lower, upper = np.where(factor < 0, ends[::-1], ends)
    return dict(zip(OF_POSTERIOR, (offset + mean, abs(sd), offset + lower, offset + upper)))


def _in_a_row(distribution: ArrayDistribution, wanted: Wanted) -> Columns:
    return {name: np.ravel(own) for name, own in wanted.columns_of(distribution).items()}


@singledispatch
def _of_combinations(posterior: ArrayDistribution, linear: Linear, wanted: Wanted) -> Columns:
    """There is a function for each closed form, for quantities without an offset."""
    return _mean_alone(posterior, linear)


def _mean_alone(posterior: ArrayDistribution, linear: Linear) -> Columns:
    """The mean of a sum is the sum of the means, whatever the posterior."""
    mean = linear.change(posterior.mean())
    return {"mean": mean} if np.isfinite(mean).all() else {}


@_of_combinations.register
def _of_normal(posterior: MultivariateNormal, linear: Linear, wanted: Wanted) -> Columns:
    return _in_a_row(posterior.project(linear.weights, linear.codes), wanted)


@_of_combinations.register
def _of_normal_inverse_gamma(
    posterior: NormalInverseGamma, linear: Linear, wanted: Wanted
) -> Columns:
    """A combination of the coefficients is a Student's t."""
    if linear.weights[:, -1].any():
        return _mean_alone(posterior, linear)
    at_unit_variance = posterior.normal.project(linear.weights[:, :-1], linear.codes)
    return _in_a_row(posterior.student(at_unit_variance, linear.codes), wanted)


@_of_combinations.register
def _of_normal_inverse_wishart(
    posterior: NormalInverseWishart, linear: Linear, wanted: Wanted
) -> Columns:
    """A combination of the means is a Student's t."""
    size = posterior.loc.shape[1]
    weights, of_covariance = np.hsplit(linear.weights, [size])
    if of_covariance.any():
        return _mean_alone(posterior, linear)
    own = posterior.rows(linear.codes).parameters
    df = own["df"] - size + 1
    mean = (weights * own["loc"]).sum(1, keepdims=True)
    squares = np.einsum("ci,cij,cj->c", weights, own["scale"], weights)[:, None]
    return _in_a_row(StudentT(mean, np.sqrt(squares / (own["kappa"] * df)), df), wanted)


@_of_combinations.register
def _of_ridge(posterior: RidgePosterior, linear: Linear, wanted: Wanted) -> Columns:
    """A combination of the coefficients is a mixture of normals, over the noise."""
    weights, of_noise = np.hsplit(linear.weights, [len(posterior.svd.centre)])
    if of_noise.any():
        return _mean_alone(posterior, linear)
    by_variance = posterior.svd.predictive(posterior.variances, weights, se=0.0)
    components = Normal(*(np.asarray(own)[..., None] for own in by_variance.parameters.values()))
    mixture: ArrayDistribution = Mixture(components, posterior.weights)
    if posterior.noise is not None:
        orders = np.where(weights != 0, posterior.noise.orders[:-1], np.inf)
        mixture = HeavyTailed.of(mixture, orders.min(1, keepdims=True))
    return _in_a_row(mixture, wanted)


@_of_combinations.register
def _of_dirichlet(posterior: Dirichlet, linear: Linear, wanted: Wanted) -> Columns:
    """A sum of some shares is a Beta. Of any other combination, the mean and the sd are known."""
    alpha, weights = posterior.alpha[linear.codes], linear.weights
    least, most = weights.min(1), weights.max(1)
    is_most = weights == most[:, None]
    if np.all(is_most | (weights == least[:, None])):
        a, b = ((alpha * own).sum(1, keepdims=True) for own in (is_most, ~is_most))
        return _rescaled(_in_a_row(Beta(a, np.where(b > 0, b, 1)), wanted), least, most - least)
    total = alpha.sum(1)
    mean = (alpha * weights).sum(1) / total
    variance = (alpha * (weights - mean[:, None]) ** 2).sum(1) / (total * (total + 1))
    return {"mean": mean, "sd": np.sqrt(variance)}


@_of_combinations.register
def _of_stack(posterior: Stack, linear: Linear, wanted: Wanted) -> Columns:
    """Groups that were fitted one by one. A column is known if it is so for them all."""
    if posterior.axis != GROUP_AXIS:
        return _mean_alone(posterior, linear)
    columns = {name: np.empty(len(linear.codes)) for name in OF_POSTERIOR}
    order = np.argsort(linear.codes, kind="stable")
    for cells in np.split(order, np.flatnonzero(np.diff(linear.codes[order])) + 1):
        own = Linear(linear.offset[cells], linear.weights[cells], np.zeros_like(cells))
        found = _of_combinations(posterior.rows(linear.codes[cells[:1]]), own, wanted)
        columns = {name: columns[name] for name in columns if name in found}
        for name, values in columns.items():
            values[cells] = found[name]
    return columns
