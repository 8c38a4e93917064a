"""The verbs that every distribution answers, on plain arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special

from bayesfit._errors import ModelError
from bayesfit._numeric import Array, tanh_sinh

Generator = np.random.Generator

DIFFERENCE_STEP = 3e-4
"""As a share of the spread. A five-point rule's own error and its round-off are then alike."""
LEAST_ROOM = 1e-4
"""As a share of the spread. Nearer to a bound than this, the step shrinks no further."""


@dataclass(frozen=True, eq=False)
class ArrayDistribution:
    """A table of distributions of shape (groups, parameters).

    Every method works cell by cell, and its argument may have extra leading axes. The fields
    of a plain distribution are arrays that broadcast to its shape. NaN fields mean "does not
    exist".
    """

    discrete: ClassVar[bool] = False
    bounds: ClassVar[tuple[float, float]] = (-np.inf, np.inf)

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

    @property
    def parameters(self) -> dict[str, Any]:
        names: tuple[str, ...] = self.__match_args__
        return {name: getattr(self, name) for name in names}

    @property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast(*self.parameters.values()).shape

    def map(self, function: Callable[[Array], Array]) -> Self:
        """The distribution with `function` applied to each of its fields."""
        return replace(self, **{name: function(v) for name, v in self.parameters.items()})

    def rows(self, index: Array) -> "ArrayDistribution":
        """The distribution of the chosen groups."""
        return self.map(lambda v: np.broadcast_to(v, self.shape)[index])

    def columns(self, index: Array) -> "ArrayDistribution":
        """The marginal distribution of the chosen parameters."""
        return self.map(lambda v: np.broadcast_to(v, self.shape)[:, index])

    def squeezed(self) -> Self:
        """The distribution without axes of length 1, as SciPy wants its arguments."""
        return self.map(lambda v: np.squeeze(v)[()] if isinstance(v, np.ndarray) else v)

    def support(self) -> tuple[Array, Array]:
        return self.bounds

    def mean(self) -> Array:
        raise NotImplementedError

    def sd(self) -> Array:
        raise NotImplementedError

    def mode(self) -> Array:
        """The joint mode; NaN where there is no single one."""
        raise NotImplementedError

    def cdf(self, x: Array) -> Array:
        raise NotImplementedError

    def sf(self, x: Array) -> Array:
        raise NotImplementedError

    def logcdf(self, x: Array) -> Array:
        return np.log(self.cdf(x))

    def logsf(self, x: Array) -> Array:
        return np.log(self.sf(x))

    def logpdf(self, x: Array) -> Array:
        """The marginal log density, or log probability, of each cell."""
        raise NotImplementedError

    def of_groups(self, index: Array) -> "ArrayDistribution":
        """The rows of these groups. A distribution with only one row serves every group."""
        return self.rows(index) if self.shape[0] > 1 else self

    def log_mgf(self, t: Array) -> Array:
        """log E[exp(t x)], for a distribution whose tails are light enough to have one."""
        raise NotImplementedError

    def joint_logpdf(self, x: Array) -> Array:
        """The log density of each group's parameters together."""
        return self.logpdf(x).sum(-1)

    def sample(self, rng: Generator, size: int) -> Array:
        """Draws of shape (size, groups, parameters)."""
        return self.quantile(rng.random((size, *self.shape)))

    def nodes(self) -> tuple[Array, Array]:
        """Points (nodes, parameters) and weights that stand for one group in an expectation."""
        if self.shape[1] == 1:
            levels, weights = tanh_sinh()
            return self.quantile(levels)[:, 0], weights
        draws = self.sample(np.random.default_rng(0), 4000)[:, 0]
        return draws, np.full(len(draws), 1 / len(draws))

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
    def is_point(self) -> bool:
        """Whether a parameter has all its mass on one value."""
        return False

    @property
    def l1_weight(self) -> Array:
        """The weight of `|x - centre|` in -log density."""
        return 0.0

    def centre(self) -> Array:
        """The medians."""
        return self.quantile(np.full((1, 1), 0.5))

    def smooth(self, x: Array) -> tuple[Array, Array, Array]:
        """-log density less its L1 part and a constant, with its first two derivatives.

        By default they are five-point differences, which stay inside the support.
        """
        least, most = self.support()
        spread = self._interquartile_range
        room = np.minimum(x - least, most - x)
        step = DIFFERENCE_STEP * np.clip(room, LEAST_ROOM * spread, spread)
        middle = np.clip(x, least + 3 * step, most - 3 * step)
        points = [middle + k * step for k in (-2, -1, 0, 1, 2)]
        far_left, left, central, right, far_right, value = -self.logpdf(np.stack([*points, x]))
        first = (far_left - 8 * left + 8 * right - far_right) / (12 * step)
        second = (far_left - 2 * central + far_right) / (2 * step) ** 2
        return value, first + second * (x - middle), second

    @cached_property
    def _interquartile_range(self) -> Array:
        return self.quantile(0.75) - self.quantile(0.25)

    def precision_root(self) -> Array:
        """For a Gaussian, each group's matrix U that makes U @ (x - centre) standard normal."""
        raise NotImplementedError

    def sample_precision(self, x: Array, rng: Generator) -> Array:
        """For a scale mixture, a draw of each cell's precision given its value."""
        raise NotImplementedError

    def as_inverse_gamma(self) -> tuple[Array, Array] | None:
        """Its shape and scale, if it is an inverse gamma."""
        return None

    def to_scipy(self, stats: Any) -> Any:
        raise ModelError(f"SciPy has no family for this distribution ({type(self).__name__}).")

    def quantile(self, q: Array) -> Array:
        """The least x with cdf(x) >= q: Newton steps inside a bracket that always shrinks."""
        mean, sd = self.mean(), self.sd()
        least, most = self.support()
        # Cantelli's inequality gives the bracket.
        low = np.fmax(least, mean - 1.01 * sd * np.sqrt((1 - q) / q))
        high = np.fmin(most, mean + 1.01 * sd * np.sqrt(q / (1 - q)))
        if self.discrete:
            x = first_whole(lambda k: self._excess(k, q) >= -1e-14 * np.fmin(q, 1 - q), low, high)
        else:
            x = mean + sd * special.ndtri(q)
            x = np.where((low < x) & (x < high), x, midpoint(low, high))
            for step in range(90):
                excess = self._excess(x, q)
                low, high = np.where(excess < 0, x, low), np.where(excess < 0, high, x)
                middle = midpoint(low, high)
                done = ~(abs(excess) > 1e-13 * np.fmin(q, 1 - q)) | (middle <= low)
                if done.all():
                    break
                newton = x - excess / np.exp(self.logpdf(x)) if step < 20 else middle
                x = np.where(done, x, np.where((low < newton) & (newton < high), newton, middle))
        x = np.where(q == 0, least, np.where(q == 1, most, x))
        return np.where(np.isnan(q + sd), np.nan, x)

    def _excess(self, x: Array, q: Array) -> Array:
        """cdf(x) - q, through the smaller tail."""
        lower = np.asarray(q) <= 0.5
        below = self.cdf(x) - q if lower.any() else 0.0
        return below if lower.all() else np.where(lower, below, (1 - q) - self.sf(x))

    def checked_quantile(self, x: Array, q: Array) -> Array:
        """SciPy's quantiles `x`, searched for afresh wherever the cdf disagrees with them."""
        right = abs(self.cdf(x) - q) <= 1e-9 * np.minimum(q, 1 - q) + 4e-16 * q
        if not right.all():
            x, wrong = np.array(x), ~right
            suspects = self.map(lambda v: np.broadcast_to(v, x.shape)[wrong])
            x[wrong] = ArrayDistribution.quantile(suspects, np.broadcast_to(q, x.shape)[wrong])
        return x

    def equal_tailed(self, level: float) -> tuple[Array, Array]:
        lower, upper = self.quantile(np.array([[[(1 - level) / 2]], [[(1 + level) / 2]]]))
        return lower, upper

    def hdi(self, level: float) -> tuple[Array, Array]:
        """The shortest interval that holds `level` of the mass."""
        if self.discrete:
            return self._discrete_hdi(level)
        below = np.full(self.shape, (1 - level) / 2)
        for halving in range(2, 44):  # slide the interval until its ends are equally dense
            lower, upper = self.logpdf(self.quantile(np.stack([below, below + level])))
            below = below + np.nan_to_num(np.sign(upper - lower)) * (1 - level) / 2**halving
        tails = np.stack(np.broadcast_arrays(0.0, 1 - level, below))
        lower, upper = self.quantile(tails), self.quantile(np.minimum(tails + level, 1))
        upper[1] = self.quantile(np.ones(self.shape))
        width = (upper - lower) * np.array([1, 1, 1 + 1e-9])[:, None, None]
        width[2] = np.where(below == (1 - level) / 2, width[2] * (1 - 2e-9), width[2])
        best = np.argmin(width, axis=0)
        return np.choose(best, lower), np.choose(best, upper)

    def _discrete_hdi(self, level: float) -> tuple[Array, Array]:
        def end(start: Array) -> Array:
            return self.quantile(np.minimum(self.cdf(start - 1) + level, 1))

        least, latest = self.support()[0], self.quantile(np.full(self.shape, 1 - level))
        start = first_whole(lambda k: self.logpdf(k) >= self.logpdf(end(k) + 1), least, latest)
        upper = end(start)
        lower = first_whole(lambda k: self.cdf(upper) - self.cdf(k) < level, start, upper)
        return lower + 0 * upper, upper


def midpoint(low: Array, high: Array) -> Array:
    """The float halfway between two in rank, so that bisection ends within 64 steps."""

    def flip(bits: Array) -> Array:
        return np.where(bits < 0, np.iinfo(np.int64).min - bits, bits)

    a, b = (flip(np.asarray(end, dtype=float).view(np.int64)) for end in (low, high))
    return flip((a >> 1) + (b >> 1) + (a & b & 1)).view(float)


def first_whole(holds: Callable[[Array], Array], low: Array, high: Array) -> Array:
    """The least whole number in [low, high] at which a monotone condition holds, else `high`."""
    low, high = np.broadcast_arrays(np.floor(low), np.ceil(np.fmin(high, 1e300)))
    while (unsettled := low + np.fmax(0.5, low * 1e-15) < high).any():
        middle = np.clip(np.floor(midpoint(low + 1, high + 1)) - 1, low, high - 1)
        found = holds(middle)
        high = np.where(unsettled & found, middle, high)
        low = np.where(unsettled & ~found, middle + 1, low)
    return high


@dataclass(frozen=True, eq=False)
class Joint(ArrayDistribution):
    """A distribution of dependent parameters. Its fields are arrays with a leading group axis."""

    is_independent = False

    @property
    def marginals(self) -> ArrayDistribution:
        raise NotImplementedError

    def each(self, verb: str, *arguments: Array) -> Array:
        return getattr(self.marginals, verb)(*arguments)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.marginals.shape

    def rows(self, index: Array) -> ArrayDistribution:
        return self.map(lambda v: np.broadcast_to(v, (self.shape[0], *v.shape[1:]))[index])

    def columns(self, index: Array) -> ArrayDistribution:
        return self.marginals.columns(index)

    def support(self) -> tuple[Array, Array]:
        return self.marginals.support()

    def mean(self) -> Array:
        return self.each("mean")

    def sd(self) -> Array:
        return self.each("sd")

    def cdf(self, x: Array) -> Array:
        return self.each("cdf", x)

    def sf(self, x: Array) -> Array:
        return self.each("sf", x)

    def logcdf(self, x: Array) -> Array:
        return self.each("logcdf", x)

    def logsf(self, x: Array) -> Array:
        return self.each("logsf", x)

    def logpdf(self, x: Array) -> Array:
        return self.each("logpdf", x)

    def log_mgf(self, t: Array) -> Array:
        return self.each("log_mgf", t)

    def quantile(self, q: Array) -> Array:
        return self.each("quantile", q)

    def hdi(self, level: float) -> tuple[Array, Array]:
        lower, upper = self.each("hdi", level)
        return lower, upper


@dataclass(frozen=True, eq=False)
class Stack(Joint):
    """Independent distributions laid end to end: as more parameters (axis -1) or more groups
    (axis -2).
    """

    parts: Sequence[ArrayDistribution]
    axis: int

    @property
    def shape(self) -> tuple[int, ...]:
        shape = list(self.parts[0].shape)
        shape[self.axis] = self._ends[-1]
        return tuple(shape)

    @property
    def _ends(self) -> Array:
        return np.cumsum([part.shape[self.axis] for part in self.parts])

    def _split(self, x: Array) -> list[Array]:
        x = np.broadcast_to(x, np.broadcast_shapes(np.shape(x), self.shape))
        return np.split(x, self._ends[:-1], axis=self.axis)

    def each(self, verb: str, *arguments: Array) -> Array:
        whole = verb in ("hdi", "log_mgf")  # their argument is one number
        shares = [[a] * len(self.parts) if whole else self._split(a) for a in arguments]
        results = [getattr(part, verb)(*share) for part, *share in zip(self.parts, *shares)]
        return np.concatenate(results, axis=self.axis)

    def _choose(self, verb: str, index: Array, axis: int) -> ArrayDistribution:
        if axis != self.axis:
            return Stack([getattr(part, verb)(index) for part in self.parts], self.axis)
        ends = self._ends
        chosen = []
        for position in np.arange(ends[-1])[index]:
            owner = int(np.searchsorted(ends, position, side="right"))
            part = self.parts[owner]
            chosen.append(getattr(part, verb)([position - ends[owner] + part.shape[axis]]))
        return chosen[0] if len(chosen) == 1 else Stack(chosen, axis)

    def rows(self, index: Array) -> ArrayDistribution:
        return self._choose("rows", index, -2)

    def columns(self, index: Array) -> ArrayDistribution:
        return self._choose("columns", index, -1)

    def support(self) -> tuple[Array, Array]:
        return self.quantile(np.zeros(self.shape)), self.quantile(np.ones(self.shape))

    def joint_logpdf(self, x: Array) -> Array:
        values = [part.joint_logpdf(share) for part, share in zip(self.parts, self._split(x))]
        return sum(values) if self.axis == -1 else np.concatenate(values, axis=-1)

    def sample(self, rng: Generator, size: int) -> Array:
        return np.concatenate([part.sample(rng, size) for part in self.parts], axis=self.axis)
