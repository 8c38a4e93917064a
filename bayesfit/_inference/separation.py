"""Separation: a direction of the coefficients in which the likelihood rises for ever.

A row's *margin* is its predictor, signed so that the row fits better as the margin grows: eta for
a success, and -eta for a failure or a count of zero. A *recession direction* lowers no margin and
raises some. If there is one, the MLE is infinite (Albert and Anderson, 1984). The rows that some
such direction raises are *separated*, and the others identify the coefficients that stay finite.

Many directions raise all the separated rows. The one that is reported uses no coefficient that it
can do without, and is chosen from the data alone: `_sparsest` has the rule.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from bayesfit._functions.predictor import Predictor
from bayesfit._functions.rank import LEAST_SLACK, MOST_SLACK, RowSpace
from bayesfit._functions.row_cost import RowCost
from bayesfit._inference.cone import RAISED, ROUND_OFF, Subspace, raise_all, span_of_cone
from bayesfit._model.sum_to_zero import SumToZero
from bayesfit._numeric import BoolArray, FloatArray, IntArray, triangle
from bayesfit._statistics.rows import Block, Rows

CERTAIN = 1e-6
"""A row that is fitted to within this probability may be one that is separated."""
RANK_TOLERANCE = 1e-12
"""A smaller singular value, for columns of unit length, is the round-off of a dependency."""
THIN = 1e-4
"""Along a smaller singular value the curvature is under 1e-8, and a descent may have stalled."""
NEGLIGIBLE = 1e-7
"""The accuracy of a direction that comes from elsewhere, such as a linear programme of SciPy's."""
SATURATED = 50.0
"""A margin at which a row's outcome is certain to round-off."""

LEAST_NEW_ROWS = 200
"""Each pass over the data brings this many rows, and two more for each dimension."""
MOST_ROUNDS = 200
"""Only a guard: the solution rests on about one row to a dimension, so few passes are needed."""
MOST_DIMENSIONS = 300
"""With more, the dense search is too slow. Separation is then noted without its direction."""
MOST_PRUNED = 30
"""With more coefficients to choose among, a search without each of them would take too long."""
SAME_STRENGTH = 8
"""The decimals to which two columns' strengths are compared, so that round-off ranks none."""
INTERCEPT_PRICE = 1e-3
"""Against 1 for a slope, so that the direction uses intercepts wherever they can stand in."""
TIE_BREAK = 1e-2
"""Prices differ by up to this share, so that the programme has only one solution."""


class Separation(NamedTuple):
    """That some rows are separated."""

    direction: FloatArray | None
    """A recession direction in the user's coordinates, or None if there are too many to search."""
    space: RowSpace
    """The combinations of coefficients that the other rows identify."""
    constraint: SumToZero | None
    """For softmax, the classes over which the coefficients are now to sum to zero."""
    beyond: FloatArray | None
    """If the descent left separated rows uncertain, a point z at which they are certain."""


@dataclass(frozen=True, eq=False)
class Margins:
    """The gradients of the rows' margins in the `flat` coefficients, at a descent's end z.

    It holds no rows, so it can travel to where they are.
    """

    predictor: Predictor
    z: FloatArray
    flat: IntArray
    doubt: float = CERTAIN
    """A row with less probability left to gain counts as certain. At 0 no row does, and at 1
    every row does that has no finite best predictor."""

    def of_certain(self, block: Block) -> FloatArray:
        """For the rows that may be separated, in centred coordinates."""
        return self.weighted_certain(block)[0]

    def weighted_certain(self, block: Block) -> tuple[FloatArray, FloatArray]:
        """Those gradients, and each one's frequency."""
        return self._gradients(block, self.predictor, certain=True)

    def of_uncertain(self, block: Block, *, centred: bool = False) -> FloatArray:
        """For the other rows, by default in the user's coordinates, which a note names."""
        frame = self.predictor
        if not centred:
            frame = replace(frame, centre=np.zeros_like(frame.centre))
        return self._gradients(block, frame, certain=False)[0]

    def without_certain(self, block: Block) -> Block:
        """The other rows, of a family with one predictor."""
        predictor = self.predictor
        eta = predictor.eta(self.z, block)
        recession = predictor.family.recession_directions(block.y, eta, **predictor.given(block))
        is_kept = np.ones(len(block), bool)
        is_kept[recession.rows[recession.remaining < self.doubt]] = False
        return block[is_kept]

    def _gradients(
        self, block: Block, frame: Predictor, *, certain: bool
    ) -> tuple[FloatArray, FloatArray]:
        predictor = self.predictor
        eta = predictor.eta(self.z, block)
        recession = predictor.family.recession_directions(block.y, eta, **predictor.given(block))
        chosen = (recession.remaining < self.doubt) == certain
        output, feature = np.divmod(self.flat, predictor.width)
        signs = recession.directions[chosen][:, output]
        rows = block[recession.rows[chosen]]
        return signs * frame.design(rows, feature), rows.weight

    def uncertain_root(self, rows: Rows, *, centred: bool = False) -> FloatArray:
        """A triangular matrix with the same cross-products as the uncertain rows' gradients."""
        return rows.total(partial(self._uncertain_root_of_block, centred), _merge_roots)

    def _uncertain_root_of_block(self, centred: bool, block: Block) -> FloatArray:
        root = np.zeros((len(self.flat), len(self.flat)))
        for piece in block.pieces:
            root = _merge_roots(root, self.of_uncertain(piece, centred=centred))
        return root

    @property
    def is_intercept(self) -> BoolArray:
        """For each flat coefficient."""
        return self.predictor.intercept & (self.flat % self.predictor.width == 0)

    def among_all(self, steps: FloatArray) -> FloatArray:
        """Steps of the flat coefficients as steps of all of them."""
        full = np.zeros((*steps.shape[:-1], len(self.z)))
        full[..., self.flat] = steps
        return full


def _merge_roots(first: FloatArray, second: FloatArray) -> FloatArray:
    return triangle(np.vstack([first, second]))


def find_separation(
    cost: RowCost,
    margins: Margins,
    null: FloatArray | None = None,
    constraint: SumToZero | None = None,
    *,
    converged: bool = True,
) -> Separation | None:
    """Look for a recession direction of the flat coefficients. None means that there is none.

    If `null` is given, only combinations of its rows are tried. They are steps of the flat
    coefficients, in the user's coordinates, that move no uncertain row's margin. If the descent
    has not `converged`, the answer includes a point from which it can.
    """
    search = _Search(cost, margins)
    if null is None:
        search, subspace = _where_to_look(search)
    else:
        subspace = Subspace.spanned_by(np.linalg.qr(search.steps_of(null).T).Q, NEGLIGIBLE)
    if not subspace.dimension:
        return None

    step = None
    if subspace.dimension <= MOST_DIMENSIONS:
        subspace, step = search.span_of_recession_cone(subspace)
    if not len(search.worst_rows(subspace, subspace, np.zeros(len(margins.flat)))):
        return None

    allowed = subspace
    if constraint is not None and constraint.features.size:
        constraint = constraint.among_tied(search.in_own_units(subspace.basis.T))
        allowed = subspace.holding(search.gradients_of(constraint.sums(len(margins.z))))
    if step is None:
        return Separation(None, search.identified(allowed), constraint, None)
    direction = _sparsest(search, subspace, allowed)
    beyond = search.beyond(subspace, step, converged)
    return Separation(direction, search.identified(allowed), constraint, beyond)


def _where_to_look(search: "_Search") -> tuple["_Search", Subspace]:
    """The rows that may be separated, and the directions that move no other row.

    As a rule the descent has done most of the work. It has gone so far along any recession
    direction that the separated rows are all but certain, and only those need be searched. But it
    stalls in a gap that is very thin, which shows as a small singular value of the other rows.
    Then every row is searched that has no finite best predictor.
    """
    everything = Subspace.spanned_by(np.eye(len(search.scale)))
    root = search.scaled_root()
    singular = np.linalg.svd(root, compute_uv=False)
    is_thin = ((singular > ROUND_OFF) & (singular < THIN)).any()
    if is_thin and everything.dimension <= MOST_DIMENSIONS:
        search = _Search(search.cost, replace(search.margins, doubt=1.0))
        root = search.scaled_root()
    return search, everything.null_of(root, RANK_TOLERANCE)


@dataclass(eq=False)
class _Search:
    """Among the certain rows. A *step* is a change of z in the flat coefficients, times `scale`.

    There is an inequality for each row, but few of them bind. So each question is answered for a
    pool of rows, and a pass over the data adds those that the answer fails (constraint generation).
    """

    cost: RowCost
    margins: Margins

    def __post_init__(self) -> None:
        self.pool = np.zeros((0, len(self.margins.flat)))

    @cached_property
    def _moments(self) -> tuple[FloatArray, FloatArray]:
        """The root mean square of each flat coefficient's column, centred and as it was given."""
        predictor = self.margins.predictor
        squares, n = self.cost.rows.total(partial(_column_squares, predictor))
        centred = np.sqrt(squares / (n or 1))
        given = np.hypot(centred, np.append(np.zeros(int(predictor.intercept)), predictor.centre))
        feature = self.margins.flat % predictor.width
        return np.where(centred > 0, centred, 1)[feature], np.where(given > 0, given, 1)[feature]

    @property
    def sd(self) -> FloatArray:
        return self._moments[0]

    @property
    def scale(self) -> FloatArray:
        """Each column's size before centring, since its round-off is in proportion to that."""
        return self._moments[1]

    def steps_of(self, directions: FloatArray) -> FloatArray:
        """From changes of the flat coefficients, in the user's coordinates."""
        coordinates = replace(self.cost.coordinates, level=0.0)
        centred = coordinates.centre(self.margins.among_all(directions))
        return centred[..., self.margins.flat] * self.scale

    def direction_of(self, steps: FloatArray) -> FloatArray:
        """The change in all the coefficients, in the user's coordinates."""
        return self.cost.coordinates.uncentre_steps(self.margins.among_all(steps / self.scale))

    def in_own_units(self, steps: FloatArray) -> FloatArray:
        """Among all the coefficients, with the entries that are only round-off made zero."""
        return self.margins.among_all(np.where(abs(steps) > LEAST_SLACK, steps, 0))

    def gradients_of(self, combinations: FloatArray) -> FloatArray:
        """Rows of weights on all the user's coefficients, as rows of weights on a step."""
        centred = self.cost.coordinates.centre_gradient(combinations)
        return centred[:, self.margins.flat] / self.scale

    @cached_property
    def coefficients(self) -> FloatArray:
        """For each flat coefficient, the row that gives its change in a step."""
        return self.gradients_of(self.margins.among_all(np.eye(len(self.scale))))

    def scaled_root(self) -> FloatArray:
        """Of the uncertain rows, no larger than a single typical row."""
        root = self.margins.uncertain_root(self.cost.rows, centred=True) / self.scale
        return root / max(1.0, float(np.linalg.norm(root, axis=0).max()))

    def identified(self, subspace: Subspace) -> RowSpace:
        """The combinations of coefficients that no step in the subspace changes."""
        flat = self.margins.flat
        space = RowSpace.without(self.direction_of(subspace.basis.T)[:, flat], flat, self.scale)
        error = ROUND_OFF * (subspace.roughness + np.linalg.norm(subspace.spread))
        return replace(space, slack=np.clip([error], LEAST_SLACK, MOST_SLACK))

    def worst_rows(self, span: Subspace, within: Subspace | None, step: FloatArray) -> FloatArray:
        """Of the rows that `span` moves, those that a step falls short for, the worst first.

        A row's rise is measured as it is projected `within` a subspace, or else as it stands.
        """
        finder = _Worst(self.margins, self.scale, span, within, step)
        return self.cost.rows.total(finder.of_block, finder.of_both)

    def span_of_recession_cone(self, subspace: Subspace) -> tuple[Subspace, FloatArray]:
        """That span, and a step in it that raises every row that it moves."""
        step = np.zeros(len(self.scale))
        for _ in range(MOST_ROUNDS):
            if not subspace.dimension:
                break
            worst = self.worst_rows(subspace, subspace, step)
            if not len(worst):
                break
            self.pool = np.vstack([self.pool, worst])
            subspace, step = span_of_cone(subspace, self.pool)
        self.pool = self.pool[subspace.moves(self.pool)]
        return subspace, step

    def raising(
        self,
        span: Subspace,
        within: Subspace | None,
        solve: Callable[[FloatArray], FloatArray | None],
    ) -> FloatArray | None:
        """A step that raises every row that `span` moves, by what `solve` finds for the pool."""
        for _ in range(MOST_ROUNDS):
            step = solve(self.pool)
            if step is None:
                return None
            worst = self.worst_rows(span, within, step)
            if not len(worst):
                break
            self.pool = np.vstack([self.pool, worst])
        return step

    def strengths(self, span: Subspace) -> FloatArray:
        """What each flat coefficient, per sd of its column, adds to the mean separated margin."""
        total, count = self.cost.rows.total(partial(_separated_sum, self.margins, self.scale, span))
        return abs(total) / count / self.sd

    def beyond(self, span: Subspace, step: FloatArray, converged: bool) -> FloatArray | None:
        """A point along the step at which the separated rows are certain, unless they are at z.

        A descent can crawl on after they are all but certain. So if it has not converged, no row
        counts as certain yet.
        """
        if converged and self.margins.doubt == CERTAIN:
            return None
        stalled = replace(self.margins, doubt=CERTAIN if converged else 0.0)
        least = self.cost.rows.total(partial(_least_rise, stalled, self.scale, span, step), min)
        if not 0 < least < np.inf:
            return None
        return self.margins.z + self.margins.among_all(step / self.scale) * SATURATED / least


def _column_squares(predictor: Predictor, block: Block) -> tuple[FloatArray, float]:
    return predictor.squares(block.weight, block), float(block.weight.sum())


def _separated_sum(
    margins: Margins, scale: FloatArray, span: Subspace, block: Block
) -> tuple[FloatArray, float]:
    """The sum of the separated rows' gradients, and their number. Each counts by its frequency."""
    total, count = np.zeros(len(scale)), 0.0
    for piece in block.pieces:
        gradients, weight = margins.weighted_certain(piece)
        weight = weight * span.moves(gradients / scale)
        total += weight @ gradients
        count += weight.sum()
    return total, count


def _least_rise(
    margins: Margins, scale: FloatArray, span: Subspace, step: FloatArray, block: Block
) -> float:
    """Of the separated rows that are still uncertain."""
    least = np.inf
    for piece in block.pieces:
        rows = margins.of_uncertain(piece, centred=True) / scale
        least = (rows[span.moves(rows)] @ step).min(initial=least)
    return float(least)


@dataclass(frozen=True, eq=False)
class _Worst:
    """What `_Search.worst_rows` sends to the rows."""

    margins: Margins
    scale: FloatArray
    span: Subspace
    within: Subspace | None
    step: FloatArray

    def of_block(self, block: Block) -> FloatArray:
        worst = np.zeros((0, len(self.scale)))
        for piece in block.pieces:
            rows = self.margins.of_certain(piece) / self.scale
            worst = self.of_both(worst, rows[self.span.moves(rows)])
        return worst

    def of_both(self, first: FloatArray, second: FloatArray) -> FloatArray:
        rows = np.vstack([first, second])
        if self.within is None:
            rise, enough = rows @ self.step, 1 - 10 * NEGLIGIBLE
        else:
            rise = self.within.project(rows) @ (self.step @ self.within.basis)
            enough = RAISED / 2
        order = np.argsort(rise)[: LEAST_NEW_ROWS + 2 * self.span.dimension]
        return rows[order] if (rise < enough).any() else rows[:0]


def _sparsest(search: _Search, span: Subspace, allowed: Subspace) -> FloatArray | None:
    """An `allowed` direction that raises every row that `span` moves, with few coefficients.

    Each slope in turn, from the weakest up, and then each intercept, is held at zero if the rest
    can still separate those rows. No coefficient that is left can be zero, so each has one sign
    in all the directions that remain. A slope that only widens the margins is thus not reported as
    infinite: the data does not even settle its sign.
    """
    is_intercept = search.margins.is_intercept
    strengths = search.strengths(span).round(SAME_STRENGTH)
    last_first = -np.arange(len(strengths))
    order = np.lexsort([last_first, strengths, is_intercept])
    order = order[allowed.moves(search.coefficients)[order]]
    if len(order) > MOST_PRUNED:
        step = _cheapest_step(search, span, allowed, order)
        if step is None:
            return None
        sizes = abs(step / search.scale * search.sd)
        is_unused = ~is_intercept & (sizes <= NEGLIGIBLE * sizes.max())
        allowed = allowed.holding(search.coefficients[is_unused])
        order = order[~is_unused[order]]
        if len(order) > MOST_PRUNED:  # then only the intercepts are tried
            order = order[is_intercept[order]]
    else:
        step = _any_step(search, span, allowed)
        if step is None:
            return None
    for j in order:
        without = allowed.holding(search.coefficients[[j]])
        other = step if without is allowed else _any_step(search, span, without)
        if other is not None:
            allowed, step = without, other
    direction = search.direction_of(step)
    direction[search.margins.flat[~allowed.moves(search.coefficients)]] = 0
    return direction


def _any_step(search: _Search, span: Subspace, within: Subspace) -> FloatArray | None:
    def solve(rows: FloatArray) -> FloatArray | None:
        step, stuck = raise_all(within, rows)
        return None if stuck.any() else step

    return search.raising(span, within, solve)


def _cheapest_step(
    search: _Search, span: Subspace, allowed: Subspace, order: IntArray
) -> FloatArray | None:
    """The step that raises each margin by 1 with the least sum of standardised slopes' sizes.

    That is an L1 norm, so the step uses few coefficients. Those early in the `order` cost a little
    more.
    """
    price = np.where(search.margins.is_intercept, INTERCEPT_PRICE, 1.0)
    price[order] *= 1 + TIE_BREAK * np.sqrt(np.linspace(1, 0, len(order)))
    to_standard = search.sd / search.scale
    basis = np.linalg.qr(allowed.basis * to_standard[:, None]).Q

    def solve(rows: FloatArray) -> FloatArray | None:
        u = _solve_programme(rows / to_standard @ basis, basis, price)
        return None if u is None else basis @ u / to_standard

    return search.raising(span, None, solve)


def _solve_programme(
    gradients: FloatArray, basis: FloatArray, price: FloatArray
) -> FloatArray | None:
    """Minimise price @ t over u and t, subject to gradients @ u >= 1 and -t <= basis @ u <= t.

    It returns u, or None if there is no solution.
    """
    from scipy.optimize import linprog

    size, dimension = basis.shape
    left = np.block(
        [
            [-gradients, np.zeros((len(gradients), size))],
            [basis, -np.eye(size)],
            [-basis, -np.eye(size)],
        ]
    )
    right = np.append(-np.ones(len(gradients)), np.zeros(2 * size))
    objective = np.append(np.zeros(dimension), price)
    solved = linprog(objective, A_ub=left, b_ub=right, bounds=(None, None))
    return solved.x[:dimension] if solved.success else None
