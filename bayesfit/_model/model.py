"""The model: the one place where a likelihood and a prior make a log posterior."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from bayesfit import _differences
from bayesfit._differences import LogDensity
from bayesfit._functions.base import LeastSquaresFunction, LikelihoodFunction, RegressionFunction
from bayesfit._functions.costs import NegativeLogLikelihood
from bayesfit._functions.curve import Curve
from bayesfit._functions.firth import Firth
from bayesfit._functions.generalised import Generalised
from bayesfit._functions.linear import Linear
from bayesfit._model.auxiliary import Auxiliary
from bayesfit._model.conditional import Conditional
from bayesfit._model.joint_objective import JointObjective
from bayesfit._model.noise import Noise
from bayesfit._model.sum_to_zero import SumToZero
from bayesfit._model.transform import Centred, Transform
from bayesfit._numeric import BoolArray, FloatArray, IntArray
from bayesfit.likelihoods import Likelihood
from bayesfit.parameters._parameter import ParameterVector
from bayesfit.priors import Flat, Prior
from bayesfit.priors._joint_prior import JointPrior, Term


@dataclass(frozen=True, eq=False)
class Model:
    """A likelihood and a prior as the user stated them, and both as functions of theta.

    theta is the parameters as they are reported. Closed forms take all the groups of a model at
    once. Searches and samplers take one of its `groups`, and move in unbounded coordinates z.
    """

    likelihood: Likelihood
    prior: Prior
    function: LikelihoodFunction
    joint: JointPrior
    start: Mapping[Hashable, float] = field(default_factory=dict)
    """Values at which the user asks a search to begin, for some of the parameters."""

    @classmethod
    def of(cls, likelihood: Likelihood, prior: Prior, function: LikelihoodFunction) -> "Model":
        joint = prior.bind(function.parameters, function.groups)
        for name, default in _defaults(prior, function).items():
            position = np.array([function.names.index(name)])
            terms = default.as_terms(default.for_groups(None), position)
            joint = replace(joint, terms=(*joint.terms, *terms))
        return cls(likelihood, prior, function, _with_exceptions(joint, prior, function))

    @property
    def defaults(self) -> Mapping[Hashable, Prior]:
        """The priors of the parameters, such as group sds, that the user's leaves to a default."""
        return _defaults(self.prior, self.function)

    def with_prior(self, prior: Prior) -> "Model":
        return replace(Model.of(self.likelihood, prior, self.function), start=self.start)

    def without_prior(self) -> "Model":
        """The model whose MAP is the MLE."""
        return self.with_prior(Flat())

    @cached_property
    def groups(self) -> list["Model"]:
        """Each group's own model, as a regression where it can be seen as one."""
        parts = (self.regression or self.function).split()
        return [
            replace(self, function=part, joint=self.joint.group(g)) for g, part in enumerate(parts)
        ]

    def of_groups(self, index: IntArray) -> "Model":
        """The model of some groups, for a prior that has no exceptions."""
        return replace(
            self, function=self.function.of_groups(index), joint=self.joint.of_groups(index)
        )

    @property
    def parameters(self) -> ParameterVector:
        return self.function.parameters

    # The log posterior, for `theta` of shape (..., groups, parameters).

    def log_posterior(self, theta: FloatArray, *, with_flat: bool = True) -> FloatArray:
        """log likelihood + log prior, with all constants, so that its integral is the evidence.

        A parameter that the prior leaves flat adds the density that flat means for it, such as
        1 / sd. The MAP leaves that out, which makes it the MLE under a flat prior. It also takes
        each prior's density on the scale that it was stated on.
        """
        value = self.function.log_likelihood(theta) + self.log_prior(theta)
        if with_flat:
            return value + self.log_flat(theta)
        return value + self.joint.power * self.joint.log_stretch(theta)

    def log_prior(self, theta: FloatArray) -> FloatArray:
        """Of what the prior states."""
        if self.joint.jeffreys:
            return self.function.log_jeffreys(theta)
        return self.joint.power * self.joint.logpdf(theta)

    def log_flat(self, theta: FloatArray) -> FloatArray:
        """Of what the prior leaves flat."""
        total = np.zeros(theta.shape[:-1])
        for parameter, place in self.parameters:
            flat = self.left_flat[place]
            if flat.any():
                total = total + parameter.support.log_flat(theta[..., place])[..., flat].sum(-1)
        return total

    @property
    def left_flat(self) -> BoolArray:
        """Marks the parameters that no term of the prior covers. Jeffreys' prior covers all."""
        return self.joint.uncovered & (not self.joint.jeffreys)

    @cached_property
    def is_improper(self) -> BoolArray:
        """Marks the parameters whose prior is not a distribution."""
        if self.joint.jeffreys:
            return np.full(self.joint.size, not self.function.jeffreys_is_proper)
        improper = self.joint.uncovered.copy()
        for parameter, place in self.parameters:
            improper[place] &= not parameter.support.flat_is_proper
        for positions, distribution in self.joint.terms:
            improper[positions] = not distribution.is_proper
        return improper

    def bounds(self) -> tuple[FloatArray, FloatArray]:
        """The least and the greatest value that its support and its prior leave each parameter."""
        lower, upper = self.joint.bounds()
        for parameter, place in self.parameters:
            lower[place] = np.maximum(lower[place], parameter.support.lower)
            upper[place] = np.minimum(upper[place], parameter.support.upper)
        return lower, upper

    def names(self, chosen: BoolArray) -> tuple[Hashable, ...]:
        return tuple(self.parameters.names[j] for j in np.flatnonzero(chosen))

    # One group's log posterior, for points z as rows.

    @cached_property
    def transform(self) -> Transform:
        centred = None
        if self.regression is not None:
            centred = Centred(self._cost(centred=True).coordinates, self._constraint)
        return Transform.of(self.parameters, self.joint, centred)

    def log_density(self, z: FloatArray, *, jacobian: bool = True) -> FloatArray:
        """The log posterior at each point z.

        With the `jacobian` it is the density of z itself, which samplers need, and so it includes
        what flat means. Without, it has neither of those terms, and its peak is the MAP.
        """
        theta = self.transform.constrain(z)
        value = self.log_posterior(theta[:, None], with_flat=jacobian)[:, 0]
        if jacobian:
            value = value + self.transform.log_jacobian(z)
        if self.regression is not None and self._constraint.features.size:
            rows = self._at_start.constraint_rows
            value = value + self._constraint.log_density(rows, z[:, : self.n_coefficients])
        return np.where(np.isnan(value), -np.inf, value)

    def along(self, z: FloatArray, columns: IntArray, *, jacobian: bool = True) -> LogDensity:
        """`log_density` as a function of the coordinates in `columns`, with the rest held at z."""

        def log_density(points: FloatArray) -> FloatArray:
            whole = np.tile(z, (len(points), 1))
            whole[:, columns] = points
            return self.log_density(whole, jacobian=jacobian)

        return log_density

    def widths(self, z: FloatArray) -> FloatArray:
        """About the sd at z of each coordinate after the coefficients, given all the others."""
        rest = np.arange(self.n_coefficients, len(z))
        if not len(rest):
            return np.zeros(0)
        most = np.where(self.transform.has_units[rest], np.inf, 1.0)
        return _differences.widths(self.along(z, rest), z[rest], most)

    def gradient(
        self, z: FloatArray, widths: FloatArray, *, jacobian: bool = True, rough: bool = False
    ) -> FloatArray:
        """Of `log_density`: exact in the coefficients, and by differences in the rest.

        A sampler corrects for its errors, so a `rough` one is enough there.
        """
        gradient = np.empty(z.shape)
        if self.regression is not None:
            gradient[:, : self.n_coefficients] = self._coefficient_gradient(self.regression, z)
        rest = np.arange(self.n_coefficients, z.shape[1])
        if len(rest):
            rule = _differences.rough_gradient if rough else _differences.gradient
            gradient[:, rest] = rule(partial(self.log_density, jacobian=jacobian), z, rest, widths)
        return gradient

    def _coefficient_gradient(self, regression: RegressionFunction, z: FloatArray) -> FloatArray:
        """-(cost' / dispersion + P' + R'R z): the data, the prior, and softmax's constraint."""
        theta = self.transform.constrain(z)
        points, auxiliary = z[:, : self.n_coefficients], theta[:, self.n_coefficients :]
        of_cost = self._cost(centred=True).given(auxiliary).many(points, with_gradient=True)[1]
        of_data = of_cost / np.reshape(regression.dispersion(auxiliary), (-1, 1))
        if self.joint.centred_cuts is None:
            of_prior = self._at_start.prior_gradients(points)
        else:
            slopes = self.joint.centred_cuts.distribution.slopes_given(auxiliary)
            _, of_prior, _ = slopes.smooth(points)
        if self.joint.scaled_by is not None:
            of_prior = of_prior / theta[:, [self.joint.scaled_by]]
        rows = self._at_start.constraint_rows
        return -(of_data + of_prior + points @ rows.T @ rows)

    def information(self, z: FloatArray, *, jacobian: bool = True) -> FloatArray:
        """Minus the Hessian of `log_density` at one point."""
        if self.has_joint_objective and self.is_log_concave and self._is_smooth:
            return self.joint_objective(jacobian=jacobian).information(z)
        count, widths = self.n_coefficients, self.widths(z)
        information = np.empty((len(z), len(z)))
        if count:
            conditional = self.conditional(self.transform.constrain(z)[count:])
            block = conditional.hessian_block(z[:count], np.arange(count))
            information[:count, :count] = block / conditional.weight
        for j, width in enumerate(widths, start=count):
            step = _differences.STEP * width
            around = z + np.outer(_differences.FIVE_POINTS, step * (np.arange(len(z)) == j))
            gradients = self.gradient(around, widths, jacobian=jacobian)
            information[j] = information[:, j] = -_differences.five_point(gradients, step)
        return information

    def starts(self) -> FloatArray:
        """Points z at which a search can begin: the data's guesses, then the prior's centre."""
        theta = self.function.starts()
        lower, upper = self.joint.bounds()
        stated = ~self.joint.uncovered
        if stated.any() and self.joint.is_independent:
            centre = self.joint.centre()
            theta = np.where((lower < theta) & (theta < upper), theta, centre)
            theta = np.vstack([theta, np.where(stated, centre, theta[0])])
        z = self.transform.unconstrain(theta)
        return z[np.isfinite(z).all(1)]

    # A regression: many coefficients, and then a few auxiliary parameters.

    @cached_property
    def regression(self) -> RegressionFunction | None:
        return self.function.regression()

    @property
    def linear(self) -> Linear | None:
        """The regression, if it is least squares on a design matrix."""
        return self.regression if isinstance(self.regression, Linear) else None

    @property
    def generalised(self) -> Generalised | None:
        """The regression, if it is a family of a linear predictor."""
        return self.regression if isinstance(self.regression, Generalised) else None

    @property
    def curve(self) -> Curve | None:
        """The regression, if it is least squares on a function of the user's."""
        return self.regression if isinstance(self.regression, Curve) else None

    @cached_property
    def noise(self) -> Noise | None:
        """The variance of Gaussian noise, if it is unknown."""
        if not isinstance(self.regression, LeastSquaresFunction):
            return None
        return Noise.of(self.regression, self.joint)

    @property
    def n_coefficients(self) -> int:
        return 0 if self.regression is None else len(self.regression.coefficients)

    @property
    def n_auxiliary(self) -> int:
        """How many parameters are not coefficients."""
        return self.parameters.size - self.n_coefficients

    @cached_property
    def coefficient_prior(self) -> JointPrior:
        prior = self.joint.restricted(np.arange(self.joint.size) < self.n_coefficients)
        assert prior is not None
        return prior

    def auxiliary_start(self) -> FloatArray:
        assert self.regression is not None
        return self.regression.auxiliary_start()

    @property
    def is_log_concave(self) -> bool:
        """Whether the coefficients surely have one mode, given the auxiliary parameters."""
        return self.function.is_log_concave and self.coefficient_prior.is_log_concave

    def conditional(self, auxiliary: FloatArray | None = None, centred: bool = True) -> Conditional:
        """The coefficients' objective at fixed auxiliary parameters, by default their start.

        It is minus the log posterior times a `weight`, which is 1 / n so as to give a mean over
        the rows. Under unknown noise of variance v the weight is v / n, so that the data's part
        is half the mean squared error at any variance. With P for minus the log prior:

            a family               J = (cost + P) / n
            known noise            J = (RSS / 2v + P) / n
            unknown noise          J = (RSS / 2 + v P) / n
            NormalInverseGamma     J = (RSS / 2 + P) / n, with P taken at v = 1
        """
        regression = self.regression
        assert regression is not None
        auxiliary = regression.auxiliary_start() if auxiliary is None else auxiliary
        dispersion = float(regression.dispersion(auxiliary))
        weight = (dispersion if len(auxiliary) else 1.0) / (regression.n[0] or 1)
        prior_weight = weight * self.joint.power
        if self.joint.scaled_by is not None:
            prior_weight /= auxiliary[self.joint.scaled_by - self.n_coefficients]
        return Conditional(
            self._cost(centred).given(auxiliary),
            self._coefficient_prior_given(auxiliary),
            self._constraint,
            weight,
            data_weight=weight / dispersion,
            prior_weight=prior_weight,
        )

    def _coefficient_prior_given(self, auxiliary: FloatArray) -> JointPrior:
        if self.joint.centred_cuts is None:
            return self.coefficient_prior
        slopes = self.joint.centred_cuts.distribution.slopes_given(auxiliary[None])
        term = Term(np.arange(self.n_coefficients), slopes)
        return replace(self.coefficient_prior, terms=(term,))

    @property
    def has_joint_objective(self) -> bool:
        """Whether it is a built-in family with auxiliary parameters, on which no prior depends."""
        if self.generalised is None or self.joint.scaled_by is not None:
            return False
        return self.n_auxiliary > 0 and self.function.is_tested

    @property
    def _is_smooth(self) -> bool:
        return not self.joint.l1_weights().any()

    def joint_objective(self, *, jacobian: bool) -> JointObjective:
        """That of the coefficients and the auxiliary parameters together."""
        assert self.generalised is not None
        conditional, means = self.conditional(), None
        auxiliary = Auxiliary.of(self.parameters.declared[1:], self.joint)
        is_free_to_shift = all(own.is_flat_in_shift for own in auxiliary.prior.distributions)
        if self.joint.centred_cuts is not None:  # measured there, they are free of the slopes
            means = np.asarray(self.joint.centred_cuts.distribution.measured_at)
            cost = self.generalised.cost_about(means)
            conditional = replace(conditional, cost=cost, prior=self.coefficient_prior)
        elif self.generalised.family.has_cut_points and is_free_to_shift:
            cost = self.generalised.cost_about_means
            conditional, means = replace(conditional, cost=cost), cost.predictor.centre
        every = np.arange(self.n_auxiliary)
        return JointObjective(conditional, auxiliary, np.zeros(len(every)), every, jacobian, means)

    @cached_property
    def _at_start(self) -> Conditional:
        """For the parts of the objective that no auxiliary parameter changes."""
        return self.conditional()

    @cached_property
    def _constraint(self) -> SumToZero:
        assert self.regression is not None
        return SumToZero.of(self.regression, self.coefficient_prior.uncovered)

    @cached_property
    def can_centre(self) -> bool:
        """Centring mixes the slopes into the intercept, which a kink or bound could not follow."""
        assert self.regression is not None
        prior, intercepts = self.coefficient_prior, self.regression.intercepts
        if prior.uncovered[intercepts].all():
            return True
        lower, upper = prior.bounds()
        is_smooth = (prior.l1_weights() == 0) & np.isinf(lower) & np.isinf(upper)
        return bool(is_smooth[intercepts].all())

    def _cost(self, centred: bool) -> NegativeLogLikelihood:
        """The data's cost, and with it Jeffreys' prior, which depends on the rows as well."""
        assert self.regression is not None
        centred = centred and self.can_centre
        if self.joint.jeffreys and self.generalised is not None:
            return Firth(self.generalised.cost(centred))
        return self.regression.cost(centred)


def _defaults(prior: Prior, function: LikelihoodFunction) -> Mapping[Hashable, Prior]:
    """Under `Flat()` there are none, so that the MAP is the MLE."""
    return {} if prior.is_flat else function.default_priors(prior.named_parameters)


def _with_exceptions(joint: JointPrior, prior: Prior, function: LikelihoodFunction) -> JointPrior:
    for name, (groups, own) in prior.exceptions.items():
        assert function.groups is not None
        (term,) = own.as_terms(own.for_groups(None), np.array([function.names.index(name)]))
        joint = replace(joint, exceptions=(*joint.exceptions, (function.groups.isin(groups), term)))
    return joint.group(0) if joint.exceptions and len(function.n) == 1 else joint
