"""A mixed model under its prior, and where a search of it starts."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesfit._functions.rank import RowSpace
from bayesfit._functions.results import Estimate
from bayesfit._inference import coefficients as plain_coefficients
from bayesfit._inference import cut_points, joint_newton, nested_search
from bayesfit._inference.task import Task
from bayesfit._model.model import Model
from bayesfit._multilevel.coefficients import Coefficients
from bayesfit._multilevel.coordinates import Coordinates, Natural
from bayesfit._multilevel.factors import Spread
from bayesfit._multilevel.function import Marginal, Mixed
from bayesfit._multilevel.gaussian import LinearMixed
from bayesfit._multilevel.generalised import GeneralisedMixed
from bayesfit._multilevel.given import Given, residual_vectors
from bayesfit._numeric import FloatArray, norm
from bayesfit.optimize._ascent import Surface

SCAN = np.array([0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 1e3, 1e4, 1e5, 1e6])
"""The sds that are tried as a start, in noise sds."""
USUAL = (4, 5)
"""The positions of the likeliest two."""
MOST_FOR_A_FAMILY = 8
"""How many of them are tried for a predictor that is a log or a logit."""
QUICK_WORK = 3e6
"""If a value of the likelihood takes more, the scan goes only as far as it rises."""
SEPARATED = 1e-6
"""A row with less than this share of its probability left to gain has been fitted perfectly."""


@dataclass(frozen=True, eq=False)
class Problem:
    model: Model
    function: Mixed
    coefficients: Coefficients
    marginal: Marginal
    auxiliary: FloatArray
    """Their values in the regression without the effects."""
    plain: Estimate | None = None
    """For a family, the MAP of that regression. What diverges there does so with effects too."""
    has_rows: bool = True
    """False if it fits every row perfectly."""

    @classmethod
    def of(cls, task: Task, plain: Estimate | None = None) -> "Problem":
        """`plain` is the MAP without the effects, if that is known already."""
        model = task.model
        function = model.function
        assert isinstance(function, Mixed)
        prior = model.joint.restricted(np.arange(model.joint.size) < function.n_coefficients)
        assert prior is not None
        if isinstance(function, LinearMixed):
            sd = function.sd or float(norm(function.residuals) / np.sqrt(function.n[0])) or 1.0
            coefficients = Coefficients.of(function, prior, function.origin, function.root / sd)
            auxiliary = function.auxiliary_at(np.array([sd**2]))
            return cls(model, function, coefficients, function.marginal(), auxiliary)

        assert isinstance(function, GeneralisedMixed)
        plain = plain or _without_effects(task, function)
        beta, auxiliary = np.hsplit(np.nan_to_num(plain.best), [function.n_coefficients])
        if plain.has_flag("boundary") and function.auxiliary:  # a search could not leave an edge
            auxiliary = function.plain.auxiliary_start()[None]
            if function.family.has_cut_points:
                auxiliary = auxiliary + np.average(function.X.times(beta.T))
        eta = function.X.times(beta.T)[:, 0]
        weight = function.score_and_weight(eta[None], auxiliary)[1][0]
        if plain.has_flag("separation"):
            remaining = function.recessions(eta, auxiliary)[1]
            if function.family.has_cut_points:  # as they part, a middle category can be certain too
                remaining = -np.expm1(function.kernel(eta[None], auxiliary)[0])
            weight = weight * (remaining > SEPARATED)
        coefficients = Coefficients.of(function, prior, beta[0], function.X.root(weight))
        marginal = function.marginal()
        return cls(model, function, coefficients, marginal, auxiliary, plain, bool(weight.any()))

    @property
    def linear(self) -> LinearMixed | None:
        return self.function if isinstance(self.function, LinearMixed) else None

    @property
    def generalised(self) -> GeneralisedMixed | None:
        return self.function if isinstance(self.function, GeneralisedMixed) else None

    @property
    def has_cut_points(self) -> bool:
        return self.generalised is not None and self.generalised.family.has_cut_points

    @property
    def spaces(self) -> tuple[RowSpace, ...]:
        """Only the fit without effects shows columns that are collinear with the cut points."""
        if self.has_cut_points and self.plain is not None and self.plain.spaces:
            return self.plain.spaces
        return (self.coefficients.space,)

    @property
    def has_flat_covariance(self) -> bool:
        """Whether all the sds and correlations are free, and without a prior."""
        function = self.function
        own = self.model.joint.uncovered[function.n_coefficients :][: function.n_covariance]
        return bool(own.all()) and not function.known_sds

    @cached_property
    def limits(self) -> dict[int, float]:
        """The family's that are within the prior's range, by position after the coefficients."""
        if self.generalised is None:
            return {}
        lower, upper = self.model.bounds()
        found = {}
        for name, limit in self.generalised.family.limits.items():
            position = self.function.names.index(name)
            if lower[position] <= limit <= upper[position]:
                found[position - self.function.n_coefficients] = limit
        return found

    @cached_property
    def row_signs(self) -> FloatArray:
        """For a family, the way in which each row gains for ever: see its `recessions`."""
        assert self.generalised is not None
        return self.generalised.recessions(np.zeros(len(self.generalised.rows)), self.auxiliary)[0]

    @cached_property
    def natural(self) -> Natural:
        return Natural(self.function, self.model.joint)

    def surface(self, coordinates: Coordinates, jacobian: bool = False) -> Surface:
        """The log posterior of the points (gamma, z), less any kinks and bounds of its prior."""
        coefficients = self.coefficients

        def evaluate(points: FloatArray, with_gradient: bool) -> tuple[FloatArray, FloatArray]:
            gamma, z = np.hsplit(points, [coefficients.size])
            spread = coordinates.spread(z)
            values, gradients = self.marginal(coefficients.c(gamma), spread, with_gradient)
            of_prior, prior_gradients = coefficients.smooth_prior(gamma)
            values = values + of_prior + coordinates.log_prior(z, jacobian)
            return values, gradients @ coefficients.to_c + prior_gradients

        return evaluate

    # Starts

    def trial(self, sds: FloatArray) -> tuple[FloatArray, Spread]:
        """Independent effects with these sds, with coefficients and a noise that suit them."""
        factors = self.function.factors
        return self.best_given([sds[:, None, None] * np.eye(len(own.terms)) for own in factors])

    def best_given(self, lambdas: list[FloatArray]) -> tuple[FloatArray, Spread]:
        """By generalised least squares in a linear model, and otherwise as without the effects."""
        function = self.function
        n_nodes = len(lambdas[0])
        auxiliary = np.repeat(self.auxiliary, n_nodes, axis=0)
        spread = Spread(lambdas, auxiliary, function.sigma(auxiliary))
        gamma = np.zeros((n_nodes, self.coefficients.size))
        if self.linear is not None:
            elimination = self.linear.elimination
            gamma = Given.of(elimination, self.coefficients, spread).gamma()
            _, cross_products, which = elimination.distinct(lambdas)
            d = residual_vectors(self.coefficients.c(gamma))
            squares = np.einsum("ki,kij,kj->k", d, cross_products[which], d)
            auxiliary = self.linear.auxiliary_at(squares / function.n[0])
            spread = Spread(lambdas, auxiliary, function.sigma(auxiliary))
        penalty = self.coefficients.penalty(0)
        if penalty is not None:
            gamma = np.clip(gamma, penalty.lower, penalty.upper)
        return gamma, spread

    def _heights(self, sds: FloatArray) -> FloatArray:
        gamma, spread = self.trial(sds)
        z = self.natural.of(spread)
        if self.function.known_sds or not self.model.joint.is_flat:
            spread = self.natural.spread(z)
        heights = self.marginal(self.coefficients.c(gamma), spread, False)[0]
        heights = heights + self.coefficients.log_prior(gamma) + self.natural.log_prior(z, False)
        return np.nan_to_num(heights, nan=-np.inf, neginf=-np.inf)

    @cached_property
    def starts(self) -> FloatArray:
        """The sds at which the scan has a peak, the highest first."""
        is_unitless = self.generalised is not None and self.generalised.family.discrete
        scan = SCAN[:MOST_FOR_A_FAMILY] if is_unitless else SCAN
        heights = np.full(len(scan), -np.inf)
        if self.marginal.work < QUICK_WORK:
            heights = self._heights(scan)
        else:
            heights[list(USUAL)] = self._heights(scan[list(USUAL)])
            best = USUAL[int(heights[USUAL[1]] > heights[USUAL[0]])]
            step = 1 if best == USUAL[1] else -1
            while 0 <= best + step < len(scan):
                heights[best + step] = self._heights(scan[[best + step]])[0]
                if not heights[best + step] > heights[best]:
                    break
                best += step
        padded = np.concatenate([[-np.inf], heights, [-np.inf]])
        is_peak = (heights > padded[:-2]) & (heights >= padded[2:])
        peaks = np.flatnonzero(is_peak) if is_peak.any() else np.array(USUAL[:1])
        return np.array([_summit(scan, padded, j) for j in peaks[np.argsort(-heights[peaks])]])


def _summit(scan: FloatArray, padded: FloatArray, j: int) -> float:
    """The top of the parabola, in log sd, through the peak at j and its neighbours."""
    below, peak, above = padded[j : j + 3]
    if not np.isfinite(below + above):
        return float(scan[j])
    x = np.log(scan[j - 1 : j + 2])
    curvature, slope, _ = np.polyfit(x - x[1], [below - peak, 0, above - peak], 2)
    return float(scan[j] * np.exp(-slope / (2 * curvature)))


def plain_model(model: Model, function: GeneralisedMixed) -> Model:
    """The same regression without the effects."""
    kept = np.ones(model.joint.size, bool)
    kept[function.n_coefficients : function.n_coefficients + function.n_covariance] = False
    joint = model.joint.restricted(kept)
    assert joint is not None
    return replace(model, function=function.plain, joint=joint)


def _without_effects(task: Task, function: GeneralisedMixed) -> Estimate:
    if function.parameters.size == function.n_covariance:
        return Estimate(np.zeros((1, 0)))
    plain = Task(plain_model(task.model, function), None, task.seed)
    if not function.auxiliary:
        return plain_coefficients.mode(plain)
    found = cut_points.mode(plain) if cut_points.applies(plain.model) else None
    if found is None and joint_newton.applies(plain.model):
        found = joint_newton.mode(plain)
    return found or nested_search.mode(plain)
