"""The costs of many small regressions as one array, with the groups along its first axis."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace

import numpy as np

from bayesfit._functions.generalised import Generalised
from bayesfit._functions.linear import Linear
from bayesfit._inference.stacked import has_many_groups
from bayesfit._model.model import Model
from bayesfit._numeric import BoolArray, FloatArray, IntArray, apply, slices
from bayesfit._statistics.factor import TriangularFactor
from bayesfit._statistics.stacks import STACK_ROWS, stacks
from bayesfit.families import Family
from bayesfit.families._loss import LossFamily
from bayesfit.losses import Squared
from bayesfit.priors._joint_prior import JointPrior

MOST_COEFFICIENTS = 30
"""With more, a group's arithmetic outweighs Python's overhead."""
MOST_ROWS = 5000
"""So it does with more rows, and such a group is left out."""


def can_stack(model: Model) -> bool:
    """A built-in regression with coefficients alone, under a flat, ridge or lasso prior."""
    return has_stacks(model) and not model.n_auxiliary


def has_stacks(model: Model) -> bool:
    """The same, but it may have other parameters."""
    if not has_many_groups(model) or model.start:
        return False
    if not 0 < model.n_coefficients <= MOST_COEFFICIENTS:
        return False
    priors = model.coefficient_prior.distributions
    if not all(own.is_gaussian or own.is_quadratic for own in priors):
        return False
    if any(np.isfinite(end).any() for own in priors for end in own.support()):
        return False
    if model.linear is not None:
        return isinstance(model.linear.statistics, TriangularFactor)
    function = model.generalised
    if function is None or not function.statistics.is_local or function.outputs > 1:
        return False
    is_dense = isinstance(function.statistics.whole.X, np.ndarray)
    return is_dense and function.is_tested and function.is_likelihood and function.is_log_concave


@dataclass(frozen=True, eq=False)
class Regressions:
    """Minus each group's log posterior, less a constant, in coordinates z of its own:

        -sum(weight * log_kernel(y, design @ z)) + |root @ z - target|^2 / 2 + l1 @ |z - centre|.

    The user's coefficients are to_theta @ z + at_zero. As for one group, z has the intercept at the
    columns' means. A group with fewer rows than another is padded with rows of weight 0.
    """

    family: Family
    inputs: Mapping[str, FloatArray]
    groups: IntArray
    design: FloatArray
    y: FloatArray
    weight: FloatArray
    start: FloatArray
    to_theta: FloatArray
    at_zero: FloatArray
    root: FloatArray
    target: FloatArray
    l1: FloatArray
    centre: FloatArray
    """The prior's, in theta. It is the same in z wherever it has a kink."""

    def __getitem__(self, chosen: BoolArray | IntArray) -> "Regressions":
        _, _, *arrays = (own.name for own in fields(self))
        inputs = {name: values[chosen] for name, values in self.inputs.items()}
        return replace(
            self, inputs=inputs, **{name: getattr(self, name)[chosen] for name in arrays}
        )

    def coefficients(self, z: FloatArray) -> FloatArray:
        return apply(self.to_theta, z) + self.at_zero

    def cost(self, z: FloatArray) -> FloatArray:
        kernel = self.family.log_kernel(self.y, apply(self.design, z), **self.inputs)
        return self.prior_cost(z[:, None])[:, 0] - np.vecdot(kernel, self.weight)

    def prior_cost(self, points: FloatArray) -> FloatArray:
        """At some points for each group, as (groups, points, coordinates)."""
        residuals = points @ self.root.mT - self.target[:, None]
        cost = np.einsum("gpi,gpi->gp", residuals, residuals) / 2
        return cost + apply(abs(points - self.centre[:, None]), self.l1) if self.l1.any() else cost

    def derivatives(self, z: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The gradient and the Hessian of the smooth part."""
        first, second = self.family.derivatives(self.y, apply(self.design, z), **self.inputs)
        of_prior = apply(self.root.mT, apply(self.root, z) - self.target)
        gradient = of_prior - apply(self.design.mT, first * self.weight)
        weighted = self.design * (second * self.weight)[..., None]
        return gradient, self.root.mT @ self.root - weighted.mT @ self.design

    def unit(self) -> FloatArray:
        """A typical size of each cost, as `Family.cost_unit` has it."""
        eta = apply(self.design, self.start)
        if self.family.depends_on_residual:
            sizes = self.family.log_kernel(self.y, eta)
        else:
            sizes = self.family.expected_curvature(self.y, eta, **self.inputs)
        return np.vecdot(abs(sizes), self.weight)


def regressions_of(model: Model) -> Iterator[Regressions]:
    """The groups that have rows, and not too many, a stack of like sizes at a time."""
    prior = _QuadraticPrior.of(model.coefficient_prior, len(model.function.n))
    if model.linear is not None:
        return _of_factors(model.linear, prior)
    assert model.generalised is not None
    return _of_rows(model.generalised, prior)


@dataclass(frozen=True, eq=False)
class _QuadraticPrior:
    """By group, the cost |root @ (theta - centre)|^2 / 2 + l1 @ |theta - centre|."""

    root: FloatArray
    centre: FloatArray
    l1: FloatArray

    @classmethod
    def of(cls, joint: JointPrior, n_groups: int) -> "_QuadraticPrior":
        centre = joint.centre()
        root = np.zeros((len(centre), joint.size, joint.size))
        l1 = np.zeros(centre.shape)
        for positions, distribution in joint.terms:
            if distribution.is_gaussian:
                root[:, positions[:, None], positions] = distribution.precision_root()
            else:
                _, _, precision = distribution.smooth(centre[:, positions])
                root[:, positions, positions] = np.sqrt(precision)
                l1[:, positions] = distribution.l1_weight
        by_group = (np.broadcast_to(own, (n_groups, *own.shape[1:])) for own in (root, centre, l1))
        return cls(*by_group)

    @property
    def allows_centring(self) -> bool:
        """Centring mixes the slopes into the intercept, which a kink there could not follow."""
        return not self.l1[:, 0].any()

    def in_coordinates(
        self, groups: IntArray, means: FloatArray, level: FloatArray
    ) -> dict[str, FloatArray]:
        """Some groups' fields, if z has the intercept at these `means`, and less the `level`."""
        count = means.shape[1] + 1
        to_theta = np.tile(np.eye(count), (len(groups), 1, 1))
        to_theta[:, 0, 1:] = -means
        at_zero = level[:, None] * np.eye(1, count)
        root, centre = self.root[groups], self.centre[groups]
        return {
            "to_theta": to_theta,
            "at_zero": at_zero,
            "root": root @ to_theta,
            "target": apply(root, centre - at_zero),
            "l1": self.l1[groups],
            "centre": centre,
        }


def _of_rows(function: Generalised, prior: _QuadraticPrior) -> Iterator[Regressions]:
    block, family = function.statistics.whole, function.family
    first, count = int(function.intercept), len(function.coefficients)
    is_centred = function.intercept and prior.allows_centring
    constant = family.best_constant(family.totals(block.y, block.weight, **block.inputs))
    start = np.zeros(count)
    if is_centred and constant is not None and np.isfinite(constant).all():
        start[:1] = constant

    for groups, padded in stacks(len(block), block.X.shape[1] + 1, block.codes, len(function.n)):
        if padded.shape[1] > MOST_ROWS:
            continue
        rows = np.where(padded >= 0, padded, padded[:, :1])
        weight = np.where(padded >= 0, block.weight[rows], 0)
        X = block.X.take(rows, axis=0)
        design = np.ones((*rows.shape, count))
        if is_centred:
            offsets = apply(X.mT, weight) / weight.sum(axis=1, keepdims=True)
            design[..., first:], means = X - offsets[:, None], block.origin + offsets
        else:
            design[..., first:], means = X + block.origin, np.zeros((len(groups), count - 1))
        yield Regressions(
            family,
            {name: values[rows] for name, values in block.inputs.items()},
            groups,
            design,
            block.y[rows],
            weight,
            np.tile(start, (len(groups), 1)),
            **prior.in_coordinates(groups, means, np.zeros(len(groups))),
        )


def _of_factors(function: Linear, prior: _QuadraticPrior) -> Iterator[Regressions]:
    """The rows of a group's triangular factor have the same sums of squares as its own."""
    factor, count = function.factor, len(function.coefficients)
    rows = factor.uncentred(function.intercept)
    means = np.zeros((len(rows), count))
    if function.intercept and prior.allows_centring:
        rows[:, 0, 1:], means = 0, factor.mean
    family = LossFamily(Squared(), 0.5 / (function.sd or 1.0) ** 2)
    with_rows = np.flatnonzero(function.n > 0)
    for part in slices(len(with_rows), STACK_ROWS / rows.shape[1]):
        groups = with_rows[part]
        design, y = rows[groups, :, :-1], rows[groups, :, -1]
        prior_fields = prior.in_coordinates(groups, means[groups, :-1], means[groups, -1])
        start = np.zeros((len(groups), count))
        yield Regressions(family, {}, groups, design, y, np.ones(y.shape), start, **prior_fields)
