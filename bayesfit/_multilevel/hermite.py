"""One factor's effects, integrated out level by level with adaptive Gauss-Hermite quadrature.

Let f(u) be the log of a level's likelihood times the normal density of its u. With its mode m, and
L L' for minus its Hessian there, the substitution u = m + L'^-1 x leaves nearly a standard normal
in x, which a few of Hermite's points integrate well (Liu and Pierce, 1994). One point would be
Laplace's method, which underestimates the sd of small binary groups by a fifth.

Arrays by level have the shape (terms, nodes, levels), as in `small`.
"""

from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import special

from bayesfit._multilevel import small
from bayesfit._multilevel.elimination import Elimination
from bayesfit._multilevel.factors import Spread
from bayesfit._numeric import FloatArray, IntArray, slices

if TYPE_CHECKING:
    from bayesfit._multilevel.generalised import GeneralisedMixed

MOST_TERMS = 4
"""With more, even the smallest rule has hundreds of points, and Laplace's method is used."""
ORDERS = (3, 5, 7, 11, 17, 25, 41, 65, 101, 151)
"""The points along each term, in the rules that are tried in turn."""
FIRST_ORDER = {1: 11, 2: 7, 3: 5, 4: 5}
"""By the number of terms. With one fewer, the gradient would be too rough to search by."""
MOST_POINTS = 2000
"""Of one rule, over all the terms."""
MOST_CELLS = 3e7
"""Points times rows, beyond the first rule. One value of the likelihood then takes about 1 s."""
TOLERANCE = 1e-9
"""In the log likelihood, for each level. A rule is accurate if the next differs from it by less."""
QUICK_CELLS = 3e5
"""Points times rows, which take about 10 ms."""
TOLERANCE_IF_SLOW = 1e-6
"""For a rule that has more. The estimates are then right to about 1e-5 of a standard error."""
CORNER = 6.5
"""A product rule's points that are further out than this, and than any on an axis, are dropped."""
LAST_DECREMENT = 1e-6
"""Newton's, in the search for a level's mode. The rule hardly depends on an error of 1e-3 sds."""
SAFE_DECREMENT = 0.1
"""A longer step is halved until it gains."""
MOST_STEPS = 60
"""Of that search, and of those halvings."""
CACHE_CELLS = 2**15
"""Points times nodes times rows in one array. A family holds several such at a time."""
PROPOSAL_DF = 4
"""Of the t from which effects are proposed. A level with one outcome only has a long tail."""
METROPOLIS_STEPS = 8
"""For a draw of the effects. Each one is accepted about four times in five."""


@cache
def _rule(order: int, n_terms: int) -> tuple[FloatArray, FloatArray]:
    """The product rule's points, less its corners, and their log weights over the normal's."""
    x, weights = special.roots_hermitenorm(order)
    index = np.indices((order,) * n_terms).reshape(n_terms, -1).T
    points = x[index]
    squares = (points**2).sum(1)
    log_weights = np.log(weights / weights.sum())[index].sum(1) + squares / 2
    is_inside = squares <= max(x.max(), CORNER) ** 2
    return points[is_inside], log_weights[is_inside]


class Modes(NamedTuple):
    u: FloatArray
    eta: FloatArray
    """The rows' predictors there."""
    lower: FloatArray
    """L."""
    columns: FloatArray
    """Z Lambda, by term."""


@dataclass(frozen=True, eq=False)
class Hermite:
    function: "GeneralisedMixed"
    order: int
    last: dict[str, FloatArray] = field(default_factory=dict)
    """The effects that were found last. The next search, which is close by, starts there."""

    @classmethod
    def of(cls, function: "GeneralisedMixed") -> "Hermite":
        return cls(function, FIRST_ORDER[len(function.factors[0].terms)])

    @property
    def method(self) -> str:
        return f"Newton, on Gauss-Hermite quadrature with {self.order} points"

    @property
    def _n_terms(self) -> int:
        return len(self.function.factors[0].terms)

    @property
    def _codes(self) -> IntArray:
        return self.function.factors[0].codes

    @property
    def work(self) -> float:
        n_points = len(_rule(self.order, self._n_terms)[0])
        return 50.0 * len(self._codes) * (n_points + 5)

    @cached_property
    def _starts(self) -> IntArray:
        return np.flatnonzero(np.diff(self._codes, prepend=-1))

    def _totals(self, by_row: FloatArray) -> FloatArray:
        return np.add.reduceat(by_row, self._starts, axis=-1)

    def _by_row(self, by_level: FloatArray) -> FloatArray:
        return by_level.take(self._codes, axis=-1)

    def _moved(self, eta: FloatArray, columns: FloatArray, u: FloatArray) -> FloatArray:
        """eta + Z Lambda u."""
        for column, own in zip(columns, u):
            eta = eta + column * self._by_row(own)
        return eta

    def _height(self, eta: FloatArray, u: FloatArray, auxiliary: FloatArray) -> FloatArray:
        """f(u)."""
        return self._totals(self.function.kernel(eta, auxiliary)) - (u**2).sum(0) / 2

    # The modes

    def modes(
        self, c: FloatArray, spread: Spread, start: FloatArray, last_decrement: float
    ) -> Modes:
        """By Newton's method from u = `start`, at which nodes drop out as they finish."""
        Z = self.function.factors[0].Z
        columns = np.moveaxis(spread.lambdas[0].mT @ Z.T, 1, 0)
        u = np.array(start)
        eta = self._moved(c @ self.function.whitened_X.T, columns, u)
        lower = np.empty((len(u), *u.shape))
        nodes = np.arange(len(eta))
        active: slice | IntArray = slice(None)
        for _ in range(MOST_STEPS):
            own = columns[:, active]
            auxiliary = spread.auxiliary[active]
            step, decrement, lower[:, :, active] = self._newton(
                eta[active], u[:, active], own, auxiliary
            )
            largest = decrement.max(-1)
            is_long = largest > SAFE_DECREMENT
            if is_long.any():
                far = nodes[active][is_long]
                step[:, is_long] = self._shortened(
                    step[:, is_long], eta[far], u[:, far], columns[:, far], auxiliary[is_long]
                )
            u[:, active] += step
            eta[active] = self._moved(eta[active], own, step)
            active = nodes[active][largest > last_decrement]
            if not len(active):
                break
        return Modes(u, eta, lower, columns)

    def _newton(
        self, eta: FloatArray, u: FloatArray, columns: FloatArray, auxiliary: FloatArray
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Each level's step, its decrement, and L."""
        score, weight = self.function.safe_score_and_weight(eta, auxiliary)
        gradient = self._totals(columns * score) - u
        information = np.zeros((len(u), *u.shape))
        for i, column in enumerate(columns):
            information[i, : i + 1] = self._totals(columns[: i + 1] * (column * weight))
            information[i, i] += 1
        lower = small.cholesky(information)
        whitened = small.solve(lower, gradient)
        return small.solve_transposed(lower, whitened), (whitened**2).sum(0), lower

    def _shortened(
        self,
        step: FloatArray,
        eta: FloatArray,
        u: FloatArray,
        columns: FloatArray,
        auxiliary: FloatArray,
    ) -> FloatArray:
        least = self._height(eta, u, auxiliary) - SAFE_DECREMENT / 100
        active = np.arange(len(eta))
        for _ in range(MOST_STEPS):
            own = step[:, active]
            moved = self._moved(eta[active], columns[:, active], own)
            height = self._height(moved, u[:, active] + own, auxiliary[active])
            falls = ~(height >= least[active]) & np.isfinite(least[active] + own.sum(0))
            step[:, active] = np.where(falls, own / 4, own)
            active = active[falls.any(-1)]
            if not len(active):
                break
        return step

    def _modes_near_last(self, c: FloatArray, spread: Spread) -> Modes:
        shape = self._n_terms, len(c), len(self._starts)
        start = np.zeros(shape)
        if self.last:
            drift = abs(spread.lambdas[0] - self.last["lambda"]).max((1, 2))
            is_near = drift < abs(self.last["lambda"]).max() / 2
            start[:, is_near] = self.last["u"]
        modes = self.modes(c, spread, start, LAST_DECREMENT**2)
        if np.isfinite(modes.u[:, 0]).all():
            self.last.update({"u": modes.u[:, :1].copy(), "lambda": spread.lambdas[0][0]})
        return modes

    # The integrals

    def integrals(
        self, modes: Modes, auxiliary: FloatArray, with_gradient: bool
    ) -> tuple[FloatArray, FloatArray]:
        """The log likelihood, and if asked its gradient in c."""
        by_level, gradient = self._integrals_by_level(modes, auxiliary, with_gradient)
        return by_level.sum(-1) + self.function.log_constant, gradient

    def by_level(self, c: FloatArray, spread: Spread) -> FloatArray:
        """Each level's log likelihood at one node, less its share of the function's constant."""
        modes = self._modes_near_last(c, spread)
        return self._integrals_by_level(modes, spread.auxiliary, False)[0][0]

    def _integrals_by_level(
        self, modes: Modes, auxiliary: FloatArray, with_gradient: bool
    ) -> tuple[FloatArray, FloatArray]:
        """By Fisher's identity the gradient is the mean score given y."""
        function = self.function
        points, log_weights = _rule(self.order, self._n_terms)
        directions = small.solve(self._by_row(modes.lower), modes.columns)
        inverse = small.solve_transposed(modes.lower, small.identity(self._n_terms, 2))
        peak = self._height(modes.eta, modes.u, auxiliary)
        total = np.zeros(peak.shape)
        scores = np.zeros(modes.eta.shape)
        for part in slices(len(points), CACHE_CELLS / modes.eta.size):
            x = points[part]
            eta = modes.eta + np.tensordot(x, directions, 1)
            u = modes.u + np.tensordot(x, inverse, (1, 1))
            if with_gradient:
                kernel, score = function.kernel_and_score(eta, auxiliary)
            else:
                kernel = function.kernel(eta, auxiliary)
            heights = self._totals(kernel) - (u**2).sum(1) / 2
            terms = np.exp(np.fmax(heights - peak + log_weights[part, None, None], -np.inf))
            total += terms.sum(0)
            if with_gradient:
                shares = self._by_row(terms)
                scores += np.where(shares > 0, shares * score, 0).sum(0)
        by_level = peak + np.log(total) - small.log_determinant(modes.lower)
        if not with_gradient:
            return by_level, np.zeros((len(by_level), function.whitened_X.shape[1]))
        return by_level, (scores / self._by_row(total)) @ function.whitened_X

    def batches(self, n_nodes: int) -> list[slice]:
        return list(slices(n_nodes, CACHE_CELLS / len(self._codes)))

    def __call__(
        self, c: FloatArray, spread: Spread, with_gradient: bool
    ) -> tuple[FloatArray, FloatArray]:
        found = []
        for part in self.batches(len(c)):
            own = spread.at(part)
            modes = self._modes_near_last(c[part], own)
            found.append(self.integrals(modes, own.auxiliary, with_gradient))
        values, gradients = zip(*found)
        return np.concatenate(values), np.concatenate(gradients)

    def finer(self) -> "Hermite | None":
        """The next rule, if it is affordable."""
        for order in ORDERS:
            if order > self.order:
                size = order**self._n_terms
                is_affordable = size <= MOST_POINTS and size * len(self._codes) <= MOST_CELLS
                return replace(self, order=order) if is_affordable else None
        return None

    def screen(self) -> None:
        return None

    def refined(self, c: FloatArray, spread: Spread) -> "Hermite":
        modes = self._modes_near_last(c, spread)
        rule = self
        value = rule.integrals(modes, spread.auxiliary, False)[0]
        while (finer := rule.finer()) is not None:
            finer_value = finer.integrals(modes, spread.auxiliary, False)[0]
            is_quick = finer.order**self._n_terms * len(self._codes) <= QUICK_CELLS
            tolerance = (TOLERANCE if is_quick else TOLERANCE_IF_SLOW) * len(self._starts)
            if not abs(finer_value - value) > tolerance:
                break
            rule = finer
            value = finer_value
        return rule

    def linearised(self, c: FloatArray, spread: Spread) -> Elimination:
        return self.function.working_model(self._modes_near_last(c, spread).eta, spread.auxiliary)

    # Draws

    def draw(self, modes: Modes, auxiliary: FloatArray, rng: np.random.Generator) -> FloatArray:
        """A draw of u at each node, by independence Metropolis from a t at the mode."""
        state = np.zeros(modes.u.shape)
        state_weight = np.full(modes.u.shape[1:], -np.inf)
        for _ in range(METROPOLIS_STEPS):
            scale = np.sqrt(PROPOSAL_DF / rng.chisquare(PROPOSAL_DF, state_weight.shape))
            x = scale * rng.standard_normal(state.shape)
            log_proposal = -(PROPOSAL_DF + len(x)) / 2 * np.log1p((x**2).sum(0) / PROPOSAL_DF)
            step = small.solve_transposed(modes.lower, x)
            eta = self._moved(modes.eta, modes.columns, step)
            weight = self._height(eta, modes.u + step, auxiliary) - log_proposal
            is_accepted = weight + rng.standard_exponential(weight.shape) > state_weight
            state = np.where(is_accepted, step, state)
            state_weight = np.where(is_accepted, weight, state_weight)
        return modes.u + state
