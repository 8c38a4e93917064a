"""The interface of every distribution on plain arrays, and its forms for several parameters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from types import EllipsisType
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from bayesfit._differences import bounded_derivatives
from bayesfit._distributions.modes import (
    LANDMARK_LEVELS,
    likeliest_category,
    no_joint_mode,
    search_mode,
)
from bayesfit._distributions.searches import continuous_hdi, discrete_hdi, search_quantile
from bayesfit._distributions.shortest import shortest_interval, shortest_run
from bayesfit._errors import ModelError
from bayesfit._numeric import FloatArray, Floats, IntArray, tanh_sinh

Generator = np.random.Generator
Index: TypeAlias = IntArray | list[int]
"""The positions of some groups, or of some parameters."""
Selection: TypeAlias = Index | tuple[Index | slice | EllipsisType, ...]
"""What goes between the brackets when an array is indexed."""
Question: TypeAlias = Callable[..., FloatArray]
"""A function of a distribution, and perhaps of a value for each cell, that answers cell by cell."""

GROUP_AXIS = -2
PARAMETER_AXIS = -1

EXPECTATION_DRAWS = 4000
"""Draws that stand in for several parameters. A mean over them is off by about 1.6% of an sd."""
QUANTILE_TOLERANCE = 1e-9
"""SciPy's quantile is kept if the smaller tail beyond it has this relative error or less."""
CDF_ROUND_OFF = 4e-16
"""The relative rounding error of a cdf, which near 1 is more than that tolerance allows."""


@dataclass(frozen=True, eq=False)
class ArrayDistribution:
    """A table of distributions, of shape (groups, parameters).

    Each entry of the table is a *cell*. Methods work cell by cell unless they say otherwise, and
    their argument may have extra leading axes. A subclass's fields are its own parameters, such
    as a Beta's `a` and `b`, which broadcast to the table's shape. A cell whose fields are NaN
    stands for a distribution that does not exist.

    A subclass defines `mean`, `sd`, `cdf`, `sf` and `logpdf`. Quantiles, modes, intervals, draws
    and derivatives follow from those, and it overrides the ones that have a closed form.
    """

    bounds: ClassVar[tuple[float, float]] = (-np.inf, np.inf)
    """The support, for a family in which it does not depend on the fields."""

    # What solvers and samplers ask of a distribution that serves as a prior.
    is_independent: ClassVar[bool] = True
    """Whether its parameters are independent of each other."""
    is_gaussian: ClassVar[bool] = False
    """If so, it has a `precision_root`."""
    is_scale_mixture: ClassVar[bool] = False
    """Whether it is Gaussian given a random precision, which `sample_precision` draws."""
    is_quadratic: ClassVar[bool] = False
    """Whether -log density is, cell by cell, a quadratic plus `l1_weight * |x - centre|`."""
    has_smooth_part: ClassVar[bool] = True
    """False if -log density is `l1_weight * |x - centre|` and a constant."""
    is_sampled: ClassVar[bool] = False
    """Whether it is known only through draws."""
    is_relative: ClassVar[bool] = False
    """Whether, as the prior of a group sd, it is that of the sd over the noise sd."""
    is_stated_on_root: ClassVar[bool] = False
    """Whether it was stated for the parameter's square root, whose density the MAP then uses."""

    # The table and its parts

    @property
    def parameters(self) -> dict[str, Any]:
        """The dataclass's fields by name, in order."""
        names: tuple[str, ...] = self.__match_args__
        return {name: getattr(self, name) for name in names}

    @property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast(*self.parameters.values()).shape

    def map(self, function: Callable[[FloatArray], Floats]) -> Self:
        """The distribution with `function` applied to each of its fields."""
        fields = {name: function(field) for name, field in self.parameters.items()}
        return replace(self, **fields)

    def select(self, index: Selection) -> "ArrayDistribution":
        """The marginal distributions of the cells that a NumPy `index` picks from the table."""
        shape = self.shape
        return self.map(lambda field: np.broadcast_to(field, shape)[index])

    def rows(self, index: Index) -> "ArrayDistribution":
        """The distribution of the chosen groups."""
        return self.select(index)

    def of_groups(self, index: Index) -> "ArrayDistribution":
        """Like `rows`, except that a distribution with only one row serves every group."""
        return self.rows(index) if self.shape[0] > 1 else self

    def columns(self, index: Index) -> "ArrayDistribution":
        """The marginal distribution of the chosen parameters."""
        return self.select(np.s_[:, index])

    def as_independent_rows(self) -> "ArrayDistribution | None":
        """The table that groups can be compared by, or None if they depend on each other."""
        return self

    def squeezed(self) -> Self:
        """The distribution without axes of length 1, as SciPy wants its arguments."""
        return self.map(_squeeze)

    def to_scipy(self, stats: Any) -> Any:
        """The same distribution from the module `scipy.stats`, which the caller imports."""
        raise ModelError(f"SciPy has no family for this distribution ({type(self).__name__}).")

    def _for_every_cell(self, x: Floats) -> FloatArray:
        """`x` broadcast against the table, with its leading axes kept."""
        return np.broadcast_to(x, np.broadcast_shapes(np.shape(x), self.shape))

    # Moments and probabilities

    @property
    def discrete(self) -> bool:
        """Whether its values are whole numbers."""
        return False

    def support(self) -> tuple[Floats, Floats]:
        """The least and the greatest possible value."""
        return self.bounds

    def mean(self) -> FloatArray:
        raise NotImplementedError

    def sd(self) -> FloatArray:
        raise NotImplementedError

    def mode(self) -> FloatArray:
        """The joint mode; NaN where a density has no single one, and the least of tied counts.

        That of independent cells is each one's own, which by default is searched for.
        """
        return search_mode(self)

    def landmarks(self) -> FloatArray:
        """Where that search starts: `N_LANDMARKS` points for each cell, along a new first axis."""
        return self.quantile(LANDMARK_LEVELS[:, None, None])

    def _mode_of_dependent_cells(self) -> FloatArray:
        """Several cells without a formula have one only if they are one observed category."""
        if self.discrete:
            return likeliest_category(self)
        raise no_joint_mode()

    def log_mgf(self, t: float) -> FloatArray:
        """log E[exp(t x)], for a distribution whose tails are light enough to have one."""
        raise NotImplementedError

    def cdf(self, x: Floats) -> FloatArray:
        raise NotImplementedError

    def sf(self, x: Floats) -> FloatArray:
        raise NotImplementedError

    def logcdf(self, x: Floats) -> FloatArray:
        return np.log(self.cdf(x))

    def logsf(self, x: Floats) -> FloatArray:
        return np.log(self.sf(x))

    def logpdf(self, x: Floats) -> FloatArray:
        """The marginal log density, or log probability, of each cell."""
        raise NotImplementedError

    def joint_logpdf(self, x: FloatArray) -> FloatArray:
        """The log density of each group's parameters together."""
        return self.logpdf(x).sum(-1)

    # Quantiles and intervals

    def quantile(self, q: Floats) -> FloatArray:
        """The least x with cdf(x) >= q."""
        return search_quantile(self, q)

    def checked_quantile(self, x: FloatArray, q: Floats) -> FloatArray:
        """SciPy's quantiles `x`, searched for afresh wherever the cdf disagrees with them."""
        tolerance = QUANTILE_TOLERANCE * np.minimum(q, 1 - q) + CDF_ROUND_OFF * q
        is_right = abs(self.cdf(x) - q) <= tolerance
        if np.count_nonzero(is_right) == is_right.size:  # quicker than all() for a few cells
            return x
        is_wrong = ~is_right
        mended = np.array(x)

        def wrong_cells(values: Floats) -> FloatArray:
            return np.broadcast_to(values, mended.shape)[is_wrong]

        mended[is_wrong] = search_quantile(self.map(wrong_cells), wrong_cells(q))
        return mended

    def equal_tailed(self, level: float) -> tuple[FloatArray, FloatArray]:
        """The interval that holds `level` of the mass and leaves equal shares on both sides."""
        q = np.array([(1 - level) / 2, (1 + level) / 2])
        lower, upper = self.quantile(q[:, None, None])
        return lower, upper

    def hdi(self, level: float) -> tuple[FloatArray, FloatArray]:
        """The highest density interval: the shortest that holds `level` of the mass."""
        if not self.has_simple_shape:
            search = shortest_run if self.discrete else shortest_interval
            return search(self, level)
        if self.discrete:
            return discrete_hdi(self, level)
        return continuous_hdi(self, level)

    @property
    def has_simple_shape(self) -> bool:
        """Whether every cell surely has one peak, or a continuous one a single trough.

        A local search then finds the shortest interval.
        """
        return self.is_log_concave

    # Draws and expectations

    def sample(self, rng: Generator, size: int) -> FloatArray:
        """Draws of shape (size, groups, parameters)."""
        return self.quantile(rng.random((size, *self.shape)))

    def coupled_sample(self, rng: Generator, size: int, chooser: Generator) -> FloatArray:
        """Like `sample`, except that a mixture picks its components with `chooser`."""
        return self.sample(rng, size)

    def nodes(self) -> tuple[FloatArray, FloatArray]:
        """Points (nodes, parameters) and weights that stand for one group in an expectation.

        For one parameter they are a quadrature rule over its quantiles. For more they are draws
        from a fixed seed, so that the expectation is the same every time.
        """
        if self.shape[1] == 1:
            q, weights = tanh_sinh()
            return self.quantile(q)[:, 0], weights
        draws = self.sample(np.random.default_rng(0), EXPECTATION_DRAWS)[:, 0]
        return draws, np.full(len(draws), 1 / len(draws))

    # As a prior

    @property
    def is_log_concave(self) -> bool:
        return self.is_gaussian or self.is_quadratic

    @property
    def is_proper(self) -> bool:
        """Whether its density has a finite integral."""
        return True

    @property
    def is_uniform(self) -> bool:
        return False

    @property
    def is_flat_in_shift(self) -> bool:
        """Whether it is improper only in that all its parameters can move together freely."""
        return False

    @property
    def measured_at(self) -> FloatArray | None:
        """For cut points, the columns' values x if it is the prior of the cuts less slopes @ x."""
        return None

    def slopes_given(self, cuts: FloatArray) -> "ArrayDistribution":
        """If it is `measured_at` some columns' values, the slopes' prior at each row of cuts."""
        raise NotImplementedError

    @property
    def is_point(self) -> bool:
        """Whether a parameter has all its mass on one value."""
        return False

    @property
    def l1_weight(self) -> Floats:
        """The weight of `|x - centre|` in -log density."""
        return 0.0

    def centre(self) -> FloatArray:
        """The medians."""
        return self.quantile(np.full((1, 1), 0.5))

    def smooth(self, x: FloatArray) -> tuple[FloatArray, FloatArray, Floats]:
        """-log density less its L1 part and a constant, with its first two derivatives.

        By default the derivatives are finite differences.
        """
        return bounded_derivatives(
            lambda points: -self.logpdf(points), x, self.support(), self._interquartile_range
        )

    @cached_property
    def _interquartile_range(self) -> FloatArray:
        return self.quantile(0.75) - self.quantile(0.25)

    def precision_root(self) -> FloatArray:
        """For a Gaussian, each group's matrix U that makes U @ (x - centre) standard normal."""
        raise NotImplementedError

    def coupling_rows(self) -> FloatArray:
        """For one group of dependent parameters, rows R. `smooth` omits the curvature R'R."""
        return self.precision_root()[0]

    def times(self, factor: FloatArray) -> "ArrayDistribution":
        """The distribution of each parameter times its own positive factor."""
        from bayesfit._distributions.transformed import Rescaled

        return Rescaled(self, factor)

    def sample_precision(self, x: FloatArray, rng: Generator) -> FloatArray:
        """For a scale mixture, a draw of each cell's precision given its value."""
        raise NotImplementedError

    def as_lkj(self) -> float | None:
        """Its eta, if it stands for the LKJ prior of a whole correlation matrix."""
        return None

    def as_inverse_gamma(self) -> tuple[Floats, Floats] | None:
        """Its shape and scale, if it is an inverse gamma."""
        return None


def _squeeze(field: Any) -> Any:
    """An array without its axes of length 1, or as a scalar if it has one entry."""
    return np.squeeze(field)[()] if isinstance(field, np.ndarray) else field


@dataclass(frozen=True, eq=False)
class Joint(ArrayDistribution):
    """A distribution of dependent parameters. Its fields are arrays with a leading group axis.

    A subclass defines `joint_logpdf`, `sample` and `marginals`, and the marginals answer every
    question about single cells. One that is made of parts overrides `_ask_marginals` instead.
    """

    is_independent = False

    @property
    def marginals(self) -> ArrayDistribution:
        """Each cell's own distribution, with the dependence between cells left out."""
        raise NotImplementedError

    def _ask_marginals(self, question: Question, *by_cell: Floats) -> FloatArray:
        """The answer to `question` for every cell. Each of `by_cell` has a value for each cell."""
        return question(self.marginals, *by_cell)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.marginals.shape

    def select(self, index: Selection) -> ArrayDistribution:
        return self.marginals.select(index)

    def rows(self, index: Index) -> ArrayDistribution:
        groups = self.shape[0]
        return self.map(lambda field: np.broadcast_to(field, (groups, *field.shape[1:]))[index])

    def columns(self, index: Index) -> ArrayDistribution:
        return self.marginals.columns(index)

    def support(self) -> tuple[Floats, Floats]:
        return self.marginals.support()

    def mean(self) -> FloatArray:
        return self._ask_marginals(lambda part: part.mean())

    def sd(self) -> FloatArray:
        return self._ask_marginals(lambda part: part.sd())

    def mode(self) -> FloatArray:
        if self.shape[1] > 1:
            return self._mode_of_dependent_cells()
        return self._ask_marginals(lambda part: part.mode())

    def landmarks(self) -> FloatArray:
        return self._ask_marginals(lambda part: part.landmarks())

    def log_mgf(self, t: float) -> FloatArray:
        return self._ask_marginals(lambda part: part.log_mgf(t))

    def cdf(self, x: Floats) -> FloatArray:
        return self._ask_marginals(lambda part, x: part.cdf(x), x)

    def sf(self, x: Floats) -> FloatArray:
        return self._ask_marginals(lambda part, x: part.sf(x), x)

    def logcdf(self, x: Floats) -> FloatArray:
        return self._ask_marginals(lambda part, x: part.logcdf(x), x)

    def logsf(self, x: Floats) -> FloatArray:
        return self._ask_marginals(lambda part, x: part.logsf(x), x)

    def logpdf(self, x: Floats) -> FloatArray:
        return self._ask_marginals(lambda part, x: part.logpdf(x), x)

    def quantile(self, q: Floats) -> FloatArray:
        return self._ask_marginals(lambda part, q: part.quantile(q), q)

    def hdi(self, level: float) -> tuple[FloatArray, FloatArray]:
        lower, upper = self._ask_marginals(lambda part: part.hdi(level))
        return lower, upper


@dataclass(frozen=True, eq=False)
class Stack(Joint):
    """Independent distributions laid end to end.

    Along `PARAMETER_AXIS` each part adds parameters, and along `GROUP_AXIS` it adds groups.
    """

    parts: Sequence[ArrayDistribution]
    axis: int

    @property
    def shape(self) -> tuple[int, ...]:
        shape = list(self.parts[0].shape)
        shape[self.axis] = self._ends[-1]
        return tuple(shape)

    @cached_property
    def _ends(self) -> IntArray:
        """Where each part ends along the axis."""
        return np.cumsum([part.shape[self.axis] for part in self.parts])

    def _split(self, x: Floats) -> list[FloatArray]:
        """Each part's share of a value for every cell."""
        return np.split(self._for_every_cell(x), self._ends[:-1], axis=self.axis)

    def _ask_marginals(self, question: Question, *by_cell: Floats) -> FloatArray:
        shares = [self._split(x) for x in by_cell]
        answers = [question(part, *share) for part, *share in zip(self.parts, *shares)]
        return np.concatenate(answers, axis=self.axis)

    def rows(self, index: Index) -> ArrayDistribution:
        if self.axis == PARAMETER_AXIS:
            return Stack([part.rows(index) for part in self.parts], self.axis)
        return self._joined([part.rows([row]) for part, row in self._locate(index)])

    def columns(self, index: Index) -> ArrayDistribution:
        if self.axis == GROUP_AXIS:
            return Stack([part.columns(index) for part in self.parts], self.axis)
        return self._joined([part.columns([column]) for part, column in self._locate(index)])

    def _locate(self, index: Index) -> list[tuple[ArrayDistribution, int]]:
        """For each position along the axis, the part that holds it and its position in there."""
        ends = self._ends
        found = []
        for position in np.arange(ends[-1])[index]:
            owner = int(np.searchsorted(ends, position, side="right"))
            part = self.parts[owner]
            start = ends[owner] - part.shape[self.axis]
            found.append((part, position - start))
        return found

    def _joined(self, parts: list[ArrayDistribution]) -> ArrayDistribution:
        return parts[0] if len(parts) == 1 else Stack(parts, self.axis)

    def mode(self) -> FloatArray:
        return np.concatenate([part.mode() for part in self.parts], axis=self.axis)

    def support(self) -> tuple[Floats, Floats]:
        least = self.quantile(np.zeros(self.shape))
        most = self.quantile(np.ones(self.shape))
        return least, most

    def joint_logpdf(self, x: FloatArray) -> FloatArray:
        values = [part.joint_logpdf(share) for part, share in zip(self.parts, self._split(x))]
        if self.axis == PARAMETER_AXIS:
            return sum(values[1:], start=values[0])
        return np.concatenate(values, axis=-1)

    def sample(self, rng: Generator, size: int) -> FloatArray:
        draws = [part.sample(rng, size) for part in self.parts]
        return np.concatenate(draws, axis=self.axis)
