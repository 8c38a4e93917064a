"""What a family declares, and the general defaults that follow from its log density."""

from collections.abc import Hashable, Mapping
from types import MappingProxyType
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from bayesfit._data.column import Column
from bayesfit._data.schema import Response
from bayesfit._differences import row_derivatives, row_scale
from bayesfit._distributions.scipy_family import as_array_distribution
from bayesfit._errors import ModelError
from bayesfit._numeric import BoolArray, FloatArray, IntArray
from bayesfit._values import Value, keep_one_density
from bayesfit.parameters import Parameter
from bayesfit.priors import Prior

Link = Literal["identity", "log", "logit", "probit", "cloglog"]

FAR = 50.0
"""In units of the predictor's own scale. A probability that nears its limit as e^-eta is there."""
ROUND_OFF = 1e-12
"""A fall in a log density that is this small is no fall."""


class Recession(NamedTuple):
    """Directions in which a row's log density rises for ever, towards a limit."""

    rows: IntArray
    directions: FloatArray
    """For each, the change in the row's predictors."""
    remaining: FloatArray
    """The share of probability still to be gained. It is 1 for a row that has a finite best."""


class Family(Value):
    """The distribution of a regression's response y, given the linear predictor `eta`.

    A new family defines `logpdf`, or `distribution`, or both. All else has a general default.
    The methods work cell by cell, on arrays that broadcast. They get each of the `inputs` and
    each `auxiliary` parameter as a keyword.

    Attributes
    ----------
    auxiliary
        Parameters beside the coefficients, such as a dispersion.
    inputs
        Which of "trials", "exposure" and "censored" a row has. Left out of a call, they are 1,
        1 and False.
    response
        "number", or "binary" for two outcomes as 0 and 1, or "label" for classes as 0, 1, 2, ...
    discrete
        Whether `logpdf` is a probability. Those are never compared with densities.
    log_concave
        Whether `logpdf` is concave in `eta`. If not, the search for a mode has several starts.
    link
        What takes a typical y to `eta`: "identity", "log", "logit", "probit" or "cloglog".
        `priors.Weak` needs it.
    noise
        The auxiliary parameter, if there is one, that is the sd or scale of link(y) about `eta`.
    default_priors
        By name, for auxiliary parameters that should not be left flat when the prior omits them.

    Examples
    --------
    >>> import bayesfit as bf
    >>> from scipy import special
    >>> class Probit(Family):
    ...     response = "binary"
    ...     log_concave = True
    ...     def logpdf(self, y, eta):
    ...         return special.log_ndtr((2 * y - 1) * eta)
    >>> probit = bf.likelihoods.Regression(Probit())
    >>> bf.fit(probit, bf.priors.Flat(), [0, 1, 0, 1, 1], X=range(5)).mle.round(3).tolist()
    [-1.002, 0.695]
    """

    auxiliary: tuple[Parameter, ...] = ()
    inputs: tuple[str, ...] = ()
    response: Response = "number"
    discrete: bool = False
    log_concave: bool = False
    link: Link | None = None
    noise: str | None = None
    default_priors: Mapping[str, Prior] = MappingProxyType({})

    def logpdf(self, y: FloatArray, eta: FloatArray, *args: Any, **given: Any) -> FloatArray:
        """Each row's log density or log probability, with all its constants.

        By default it is that of `distribution`, and the log of its `sf` for a censored row.

        Parameters
        ----------
        y, eta
            The responses and their linear predictors.
        **given
            The inputs and the auxiliary parameters.

        Returns
        -------
        ndarray
            Of the shape to which the arguments broadcast.
        """
        censored = given.pop("censored", None)
        rows = as_array_distribution(self.distribution(eta, **given))
        if censored is None:
            return rows.logpdf(y)
        return np.where(censored, rows.logsf(y), rows.logpdf(y))

    def derivatives(
        self, y: FloatArray, eta: FloatArray, *args: Any, **given: Any
    ) -> tuple[FloatArray, FloatArray]:
        """The first two derivatives of `logpdf` in `eta`. By default they are differences.

        Each fit compares them with differences on some of its rows.

        Parameters
        ----------
        y, eta, **given
            As for `logpdf`.

        Returns
        -------
        first, second : ndarray
        """
        if np.ndim(eta) > 1 and eta.shape[-2] == 1:
            return row_derivatives(lambda at: self.logpdf(y, at, **given), eta)
        first, second = Family.derivatives(self, y, np.atleast_1d(eta)[..., None, :], **given)
        return first[..., 0, :], second[..., 0, :]

    def distribution(self, eta: FloatArray, *args: Any, **given: Any) -> Any:
        """The distribution of a new row. `predict` and `predictive` need it.

        Parameters
        ----------
        eta, **given
            As for `logpdf`, but without `censored`.

        Returns
        -------
        frozen scipy.stats distribution
        """
        raise ModelError(
            f"{type(self).__name__} defines no distribution(). It needs that to predict, and also "
            "to be fitted unless it defines logpdf()."
        )

    def check(self, y: Column, *args: Any, **inputs: Any) -> None:
        """Refuse impossible rows, as in `y.require(y.values > 0, "it must be above 0.")`.

        Parameters
        ----------
        y, **inputs
            Columns. An input that the call left out comes only if its argument has no default.
        """

    def with_classes(self, classes: tuple[Hashable, ...]) -> Self:
        """For a "label" response, the family that knows the classes.

        Parameters
        ----------
        classes
            In the order of their codes in y.

        Returns
        -------
        Family
        """
        return self

    def mean(self, eta: FloatArray, *args: Any, **given: Any) -> FloatArray:
        """The expected response."""
        return as_array_distribution(self.distribution(eta, **given)).mean()

    # Shortcuts. Each default follows from `logpdf`, and a family may know something quicker.

    _SHORTCUTS: ClassVar[tuple[str, ...]] = (
        "derivatives",
        "log_kernel",
        "log_constant",
        "score",
        "kernel_and_score",
        "expected_curvature",
        "score_and_weight",
        "information",
        "cost_unit",
        "totals",
        "best_constant",
        "guess_auxiliary",
        "limits",
        "has_cut_points",
        "recession_directions",
        "unseen",
        "has_skew",
        "is_poisson",
        "is_log_normal",
        "has_known_tails",
        "tail_slopes",
        "log_moment",
        "overdispersion_advice",
        "log_concave",
    )
    is_tested: ClassVar[bool] = False
    """True for the built-in densities. Any other is checked for kinks and wrong derivatives."""

    def __init_subclass__(cls) -> None:
        """A subclass with another density keeps nothing that rests on its parent's."""
        own = set(vars(cls))
        keep_one_density(cls, Family, ("mean", *cls._SHORTCUTS))
        if own & {"logpdf", "distribution", "derivatives"} and "is_tested" not in own:
            cls.is_tested = False

    def log_kernel(self, y: FloatArray, eta: FloatArray, *args: Any, **given: Any) -> FloatArray:
        """`logpdf` less `log_constant`."""
        values = self.logpdf(y, eta, **given)
        return np.where(np.isnan(values), -np.inf, values)

    def log_constant(self, y: FloatArray, *args: Any, **inputs: Any) -> FloatArray:
        """A part of `logpdf` that depends on no parameter, and need be summed only once."""
        return np.zeros(len(y))

    def score(self, y: FloatArray, eta: FloatArray, *args: Any, **given: Any) -> FloatArray:
        """The first of the `derivatives`."""
        return self.derivatives(y, eta, **given)[0]

    def kernel_and_score(
        self, y: FloatArray, eta: FloatArray, *args: Any, **given: Any
    ) -> tuple[FloatArray, FloatArray]:
        """`log_kernel` and `score`, which may share their work."""
        return self.log_kernel(y, eta, **given), self.score(y, eta, **given)

    def expected_curvature(
        self, y: FloatArray, eta: FloatArray, *args: Any, **given: Any
    ) -> FloatArray:
        """Minus the second of the `derivatives`, averaged over y if the family knows how."""
        return -self.derivatives(y, eta, **given)[1]

    def score_and_weight(
        self, y: FloatArray, eta: FloatArray, *args: Any, **given: Any
    ) -> tuple[FloatArray, FloatArray]:
        """`score`, and a positive curvature with which a Newton step in `eta` is safe."""
        first, second = self.derivatives(y, eta, **given)
        return first, abs(np.broadcast_to(second, first.shape))

    def information(
        self, y: FloatArray, eta: FloatArray, weight: FloatArray, **given: Any
    ) -> FloatArray:
        """A typical curvature for each predictor and weighted row, by which solvers scale."""
        second = np.broadcast_to(-self.expected_curvature(y, eta, **given), eta.shape)
        own = [self.mixed_derivative(second, k, k) for k in range(self.outputs)]
        return abs(np.array(own)) * weight

    def cost_unit(
        self, y: FloatArray, eta: FloatArray, weight: FloatArray, *args: Any, **given: Any
    ) -> float:
        """A typical size of the rows' log likelihood, against which progress is measured."""
        return float(weight.sum())

    def totals(self, y: FloatArray, weight: FloatArray, *args: Any, **inputs: Any) -> FloatArray:
        """Sums over the rows, from which `best_constant` follows."""
        return np.zeros(0)

    def best_constant(self, totals: FloatArray) -> FloatArray | None:
        """The MLE of a constant predictor or a start near it, if a formula gives that.

        It is infinite exactly if the MLE is, as when no row is a success.
        """
        return None

    def guess_auxiliary(
        self, y: FloatArray, eta: FloatArray, weight: FloatArray, *args: Any, **inputs: Any
    ) -> FloatArray | None:
        """Rough values of the auxiliary parameters, from the rows' residuals about `eta`."""
        return None

    limits: Mapping[str, float] = MappingProxyType({})
    """By name, an edge of an auxiliary parameter's range at which the density is still one, as the
    negative binomial is Poisson at a dispersion of 0. Each method must take that value."""

    power_of_predictor: str | None = None
    """What e^eta is, such as the "mean of y", if groups are to be compared by that."""

    has_cut_points: bool = False
    """Whether y shows which of the auxiliary parameters, its cut points, eta plus noise is between.
    They then stand in for an intercept."""

    def recession_directions(
        self, y: FloatArray, eta: FloatArray, *args: Any, **given: Any
    ) -> Recession:
        """Which rows can be separated. By default, found by looking far out on both sides."""

        def at(predictor: FloatArray) -> FloatArray:
            return self.log_kernel(y, predictor, **given)

        # A row that is far out already looks level on both sides, unless the step reaches back.
        far = FAR * row_scale(at, eta) + abs(eta[0])
        below, here, above = at(eta + np.outer([-1, 0, 1], far))
        gain = np.maximum(above, below) - here
        remaining = np.where(gain >= -ROUND_OFF, -np.expm1(-gain), 1.0)
        return Recession(np.arange(len(y)), np.where(above > below, 1.0, -1.0)[:, None], remaining)

    def unseen(self, totals: FloatArray, y: FloatArray, *args: Any, **inputs: Any) -> BoolArray:
        """Marks the rows with an outcome that never occurs among the rows with these `totals`."""
        return np.zeros(len(y), bool)

    is_poisson: bool = False
    """Whether y is Poisson with a mean of exposure times e^eta, whose tails are then known."""

    is_log_normal: bool = False
    """Whether log y is Gaussian about eta, with the sd or the variance `noise`."""

    has_known_tails: bool = False
    """Whether y scales as e^eta, and the next two methods say when its moments are infinite."""

    def tail_slopes(self, y: FloatArray, *args: Any, **given: Any) -> FloatArray:
        """How fast each row's log density falls as eta goes far down, and far up, as two rows.

        Each auxiliary parameter is given as its range (lower, upper), over which these are the
        least slopes. A fall that steepens without end has the slope inf.
        """
        raise NotImplementedError

    def log_moment(self, order: int, *args: Any, **auxiliary: Any) -> FloatArray:
        """log E[y^order] at eta = 0, or 0 if that moment grows no faster than a power."""
        return np.zeros(np.broadcast_shapes(*map(np.shape, auxiliary.values())))

    overdispersion_advice: str | None = None
    """For Poisson or binomial counts: what to use if they vary more than `distribution` allows."""

    @property
    def exact_fit_advice(self) -> str:
        """What to do if the `noise` vanishes."""
        return "Give that a prior which keeps it from 0, such as LogNormal."

    has_skew: bool = False
    """Whether `skew` is defined, as Jeffreys' prior needs."""

    def skew(self, eta: FloatArray) -> FloatArray:
        """The derivative of the log of `expected_curvature`."""
        raise NotImplementedError

    # What `priors.Weak` asks.

    def in_noise_sd(self) -> Self:
        """The family whose `noise` is an sd, if this one's is a variance."""
        return self

    def bounds_auxiliary(self, y: FloatArray, *args: Any, **inputs: Any) -> BoolArray:
        """Marks the rows that keep the auxiliary parameters from running off to an edge."""
        return np.ones(len(y), bool)

    weak_priors: Mapping[str, Prior] = MappingProxyType({})
    """By name, proper priors for those parameters, which serve if such rows are too few."""

    # A family with several predictors, which are the last axis but one of `eta`.

    @property
    def outputs(self) -> int:
        """How many linear predictors a row has."""
        return 1

    @property
    def output_labels(self) -> tuple[Hashable, ...] | None:
        """Their names, if there are several."""
        return None

    @property
    def predicts_classes(self) -> bool:
        """Whether a new row's `distribution` has a column for each class."""
        return self.output_labels is not None

    @property
    def outputs_shift_together(self) -> bool:
        """Whether adding one number to all of a row's predictors changes nothing."""
        return False

    def mixed_derivative(self, second: FloatArray, k: int, j: int) -> FloatArray:
        """The second derivative in the predictors k and j, from the last of `derivatives`."""
        return second[k]

    def without_outputs(self, totals: FloatArray, flat: BoolArray) -> "Absent | None":
        """The family without the classes that have no rows and a `flat` intercept."""
        return None

    # What sets a loss apart from a likelihood.

    is_likelihood: ClassVar[bool] = True

    @property
    def depends_on_residual(self) -> bool:
        """Whether only eta - y matters, so that both may be shifted."""
        return False

    @property
    def constant_curvature(self) -> float | None:
        """For squared loss, minus the second of the `derivatives`, which is the same everywhere."""
        return None

    @property
    def is_separable(self) -> bool:
        """Whether a row can be fitted ever better as its predictor grows without bound."""
        return True

    @property
    def hinges(self) -> int:
        """How many kinks a row's cost has."""
        return 0

    @property
    def may_be_straight(self) -> bool:
        """Whether a row's cost may be linear in its predictor over some interval."""
        return False

    @property
    def has_floor(self) -> bool:
        """Whether a row's cost is at its least on a whole interval of predictors."""
        return False


class Absent(NamedTuple):
    """A family from which classes were left out."""

    family: Family
    outputs: BoolArray
    """Marks the predictors that are left."""
    classes: IntArray
    """The classes that are left."""
