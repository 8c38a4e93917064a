"""The likelihood as a function of its parameters, once the data is fixed."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from bayesfit._distributions.labels import Labels
from bayesfit._errors import ModelError, listing
from bayesfit._functions.costs import NegativeLogLikelihood
from bayesfit._functions.rank import RowSpace
from bayesfit._functions.results import Estimate, Flag, flag
from bayesfit._numeric import LOG_2PI, BoolArray, FloatArray, Floats, IntArray
from bayesfit.parameters import SCALE, VARIANCE, Parameter
from bayesfit.parameters._parameter import ParameterVector
from bayesfit.priors import Prior

NOISE_VARIANCE = Parameter("noise_variance", VARIANCE, auxiliary=True)
NOISE_SD = Parameter("noise_sd", SCALE, auxiliary=True)


@dataclass(frozen=True, eq=False)
class LikelihoodFunction:
    """Statistics by group, and the parameters that they inform.

    Several likelihoods can share one kind. Bernoulli, binomial and geometric data all give
    p^successes (1 - p)^failures, and so share one row of the conjugacy table.
    """

    parameters: ParameterVector
    groups: pd.Index | None
    n: FloatArray
    statistics: Any

    takes_all_groups: ClassVar[bool] = True
    """Whether `log_likelihood` works on all the groups as one array."""

    @property
    def names(self) -> tuple[Hashable, ...]:
        return self.parameters.names

    @cached_property
    def labels(self) -> Labels:
        return Labels(self.groups, self.parameters.names)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.n), self.parameters.size

    def log_likelihood(self, theta: FloatArray) -> FloatArray:
        """With all constants, for `theta` of shape (..., groups, parameters)."""
        raise NotImplementedError

    def mle(self) -> Estimate | None:
        """The MLE, if it has a formula."""
        return None

    def mle_steps(self, mle: Estimate) -> FloatArray:
        """The `steps` of that formula. By default the parameters' errors are independent."""
        errors = np.broadcast_to(mle.se, self.shape)
        return errors[:, None] * np.eye(self.parameters.size)

    def starts(self) -> FloatArray:
        """For one group, points inside the support at which a search can begin, the best first."""
        raise NotImplementedError

    def starting_at(self, start: Mapping[Hashable, float]) -> "LikelihoodFunction":
        """With the user's `start=`, for a function that has starts which may be impossible."""
        return self

    def check_start(self) -> None:
        """Refuse a start at which the user's function fails."""

    def fits_alike(self, first: FloatArray, second: FloatArray) -> bool:
        """Whether two of one group's points are twins that give each row the same density."""
        return False

    def predicts_alike(self, first: FloatArray, second: FloatArray) -> bool:
        """The same for new rows."""
        return self.fits_alike(first, second)

    @property
    def is_log_concave(self) -> bool:
        """Whether it surely has one peak: for a regression, in the coefficients."""
        return True

    @property
    def is_tested(self) -> bool:
        """False for a user's density, which may have a kink or a slip in its derivatives."""
        return True

    @property
    def is_likelihood(self) -> bool:
        """False for a loss, which has a minimum but no posterior."""
        return True

    @property
    def reports_sd(self) -> bool:
        """Whether its last parameter is the sd of Gaussian noise, in the place of the variance."""
        return False

    def in_variance(self) -> Self:
        """The function whose last parameter is the square of that sd, as closed forms have it."""
        if not self.reports_sd:
            return self
        *others, sd = self.parameters.declared
        declared = (*others, replace(sd, support=VARIANCE))
        return replace(self, parameters=replace(self.parameters, declared=declared))

    @property
    def closed_form_is_costly(self) -> bool:
        """Whether a closed form would first have to make a sparse X dense."""
        return False

    @property
    def work(self) -> float:
        """About how many arithmetic operations one value of one group's log likelihood takes."""
        return 200.0 * self.parameters.size

    @property
    def has_jeffreys_prior(self) -> bool:
        return True

    @property
    def jeffreys_is_proper(self) -> bool:
        return False

    def log_jeffreys(self, theta: FloatArray) -> FloatArray:
        """The log density of Jeffreys' prior. For locations and scales that is the flat one."""
        shares = [own.support.log_flat(theta[..., place]) for own, place in self.parameters]
        return np.concatenate(shares, -1).sum(-1)

    @property
    def has_group_effects(self) -> bool:
        """Whether it is a mixed model's, with the effects integrated out."""
        return False

    @property
    def is_population(self) -> bool:
        """Whether it is that of a conjugate population, with the groups integrated out."""
        return False

    @property
    def totals(self) -> tuple[FloatArray, FloatArray]:
        """What each group adds to a conjugate population: its counts, and their exposure."""
        raise NotImplementedError

    def default_priors(self, named: Collection[Hashable]) -> Mapping[Hashable, Prior]:
        """For parameters that are not left flat when a prior names only these others."""
        return {}

    def summary(self) -> dict[str, Any]:
        """What a user's conjugate rule is told of one group's data."""
        raise ModelError(f"A rule cannot be added for a model of {listing(self.names)}.")

    def regression(self) -> "RegressionFunction | None":
        """The same function as a regression, if its parameters can be seen as coefficients."""
        return None

    def split(self) -> Sequence[Self]:
        """The function of each group."""
        if self.groups is None:
            return [self]
        parts = self.statistics.split(len(self.n))
        return [
            replace(self, groups=None, n=self.n[[g]], statistics=statistics)
            for g, statistics in enumerate(parts)
        ]

    def of_groups(self, index: IntArray) -> Self:
        """The function of some groups."""
        assert self.groups is not None
        statistics = self.statistics.regroup(index)
        return replace(self, groups=self.groups[index], n=self.n[index], statistics=statistics)

    def no_data(self, where: BoolArray | None = None) -> tuple[Flag, ...]:
        where = self.n == 0 if where is None else where
        return flag("no_data", where, "There is no data, so there is no MLE.")


@dataclass(frozen=True, eq=False)
class GroupByGroup(LikelihoodFunction):
    """A function that is evaluated for one group at a time."""

    takes_all_groups = False

    def log_likelihood(self, theta: FloatArray) -> FloatArray:
        theta = np.broadcast_to(theta, (*theta.shape[:-2], *self.shape))
        values = np.empty(theta.shape[:-1])
        for g, part in enumerate(self.split()):
            points = theta[..., g, :].reshape(-1, self.parameters.size)
            values[..., g] = part.log_likelihood_of_group(points).reshape(values.shape[:-1])
        return values

    def log_likelihood_of_group(self, points: FloatArray) -> FloatArray:
        """The only group's, at each row of `points`."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class RegressionFunction(GroupByGroup):
    """A function of many unbounded coefficients, and then of a few auxiliary parameters.

    As for any generalised linear model, its log is

        log_constant(auxiliary) - cost(coefficients | auxiliary) / dispersion(auxiliary).
    """

    has_gaussian_noise: ClassVar[bool] = False
    """If so, the cost is half the residual sum of squares, and the dispersion the variance."""

    @cached_property
    def coefficients(self) -> tuple[Hashable, ...]:
        return self.parameters.declared[0].names

    @property
    def intercepts(self) -> BoolArray:
        """Marks the coefficients that stay flat unless a prior names them."""
        return self.parameters.is_intercept[: len(self.coefficients)]

    @property
    def columns(self) -> tuple[Hashable, ...]:
        """The column of X that each coefficient multiplies."""
        return self.parameters.columns or self.coefficients

    @property
    def outputs(self) -> int:
        """How many linear predictors a row has."""
        return 1

    @property
    def outputs_shift_together(self) -> bool:
        """Whether adding one vector to the coefficients of every output changes nothing."""
        return False

    def regression(self) -> Self:
        return self

    @cached_property
    def _costs(self) -> dict[bool, Any]:
        return {}

    def cost(self, centred: bool = True) -> NegativeLogLikelihood:
        """One group's cost. If `centred`, its intercepts are measured at the columns' means."""
        if centred not in self._costs:
            self._costs[centred] = self._cost(centred)
        return self._costs[centred]

    def _cost(self, centred: bool) -> NegativeLogLikelihood:
        raise NotImplementedError

    def dispersion(self, auxiliary: FloatArray) -> Floats:
        """For auxiliary parameters along the last axis."""
        return 1.0

    def log_constant(self, auxiliary: FloatArray) -> Floats:
        raise NotImplementedError

    def check_derivatives(self) -> None:
        """Refuse any that a user stated wrongly."""

    def auxiliary_start(self) -> FloatArray:
        """Values of one group's auxiliary parameters that suit the cost's own start."""
        return np.zeros(0)

    def starts(self) -> FloatArray:
        cost = self.cost()
        return np.append(cost.coordinates.uncentre(cost.start), self.auxiliary_start())[None]

    def log_likelihood_of_group(self, points: FloatArray) -> FloatArray:
        coefficients, auxiliary = np.hsplit(points, [len(self.coefficients)])
        cost = self.cost().given(auxiliary)
        values = cost.many(cost.coordinates.centre(coefficients))[0]
        return self.log_constant(auxiliary) - values / self.dispersion(auxiliary)

    @property
    def work(self) -> float:
        count = len(self.coefficients)
        return max(self.cost().n_rows, count) * (2.0 * count + 200)

    def residual_df(self) -> FloatArray:
        """For each group, the rows less the coefficients that they identify."""
        return self.n - len(self.coefficients)

    def constants(self) -> FloatArray:
        """For each column of X, its value if it has only one, and otherwise NaN."""
        return np.zeros(0)

    def row_space_at(self, z: FloatArray, columns: IntArray) -> RowSpace:
        """Which combinations of some coefficients change the fit at z."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class LeastSquaresFunction(RegressionFunction):
    """A regression with Gaussian noise. If unknown, its variance or sd is the last parameter."""

    sd: float | None
    log_jacobian: Floats
    """For each group, if y is a transform of what was observed, or is divided by each row's se."""

    has_gaussian_noise = True

    def split(self) -> Sequence[Self]:
        if self.groups is None:
            return [self]
        jacobians = np.broadcast_to(self.log_jacobian, self.n.shape)
        return [replace(part, log_jacobian=own) for part, own in zip(super().split(), jacobians)]

    def of_groups(self, index: IntArray) -> Self:
        jacobians = np.broadcast_to(self.log_jacobian, self.n.shape)
        return replace(super().of_groups(index), log_jacobian=jacobians[index])

    def dispersion(self, auxiliary: FloatArray) -> Floats:
        if self.sd is not None:
            return self.sd**2
        return auxiliary[..., 0] ** 2 if self.reports_sd else auxiliary[..., 0]

    @cached_property
    def reports_sd(self) -> bool:
        return self.parameters.declared[-1].support == SCALE

    def log_constant(self, auxiliary: FloatArray) -> Floats:
        return self.log_jacobian - self.n * (LOG_2PI + np.log(self.dispersion(auxiliary))) / 2

    def auxiliary_start(self) -> FloatArray:
        if self.sd is not None:
            return np.zeros(0)
        total_squares = 2 * self.cost().unit
        variance = np.array([total_squares / self.n[0] if total_squares > 0 else 1.0])
        return np.sqrt(variance) if self.reports_sd else variance


def noise_mle(variance: FloatArray, n: FloatArray, as_sd: bool) -> tuple[FloatArray, FloatArray]:
    """The MLE of a noise variance, RSS / n, or else its root, and the standard error of that."""
    if as_sd:
        return np.sqrt(variance), np.sqrt(variance / (2 * n))
    return variance, variance * np.sqrt(2 / n)


def regression_parameters(
    names: tuple[Hashable, ...], intercepts: Sequence[int], auxiliary: Sequence[Parameter] = ()
) -> ParameterVector:
    """Coefficients of these names, and then the auxiliary parameters."""
    return ParameterVector((Parameter("coefficients", entries=names), *auxiliary), intercepts)
