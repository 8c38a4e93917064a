"""The means and sds from which `priors.Weak` and `priors.Standardized` take their scales.

They are those of all the rows of all the groups, and follow from what a fit keeps of its data. So
`update` and `merge` give the prior of one fit of everything.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy import special

from bayesfit import families
from bayesfit._errors import ModelError
from bayesfit._functions.base import LikelihoodFunction
from bayesfit._functions.generalised import Generalised
from bayesfit._functions.linear import Linear
from bayesfit._functions.predictor import Predictor
from bayesfit._numeric import BoolArray, FloatArray, totals
from bayesfit._statistics.factor import TriangularFactor
from bayesfit._statistics.rows import Block, Rows
from bayesfit.families import Family
from bayesfit.likelihoods import Likelihood
from bayesfit.parameters._parameter import ParameterVector
from bayesfit.priors import Prior
from bayesfit.priors._units import ColumnUnits, ResponseUnits

HALF_EVENT = 0.5
"""Stands in for a count of zero, whose log or logit would be infinite."""
SPARE_ROWS = 2
"""Beyond one for each coefficient. With fewer, a shape or a dispersion may have no finite sd."""

LINKS: dict[str, Callable[[FloatArray], FloatArray]] = {
    "identity": np.asarray,
    "log": np.log,
    "logit": special.logit,
    "probit": families.Probit().predictor_of,
    "cloglog": families.Cloglog().predictor_of,
}


class Moments(NamedTuple):
    """Of some columns: the rows' total weight, their means, and the sums of squares about those."""

    weight: float
    means: FloatArray
    squares: FloatArray

    def merge(self, other: "Moments") -> "Moments":
        if not self.weight or not other.weight:
            return self if self.weight else other
        weight = self.weight + other.weight
        gap = other.means - self.means
        between = gap**2 * self.weight * other.weight / weight
        means = self.means + gap * other.weight / weight
        return Moments(weight, means, self.squares + other.squares + between)

    @property
    def sds(self) -> FloatArray:
        """A column that never varies has its size instead, or 1 if that is 0."""
        sds = np.sqrt(self.squares / (self.weight or 1))
        return np.where(sds > 0, sds, np.where(self.means == 0, 1, abs(self.means)))


@dataclass(frozen=True, eq=False)
class DataUnits:
    """For a mixed model, `function` is the regression in each cell, on all the columns."""

    likelihood: Likelihood
    function: LikelihoodFunction
    parameters: ParameterVector
    """Those of the whole model."""
    is_one_group: bool

    def _regression(self, prior: Prior) -> Linear | Generalised:
        regression = self.function.regression()
        if isinstance(regression, Linear | Generalised):
            return regression
        raise ModelError(
            f"{prior!r} takes its units from a regression's columns, and {self.likelihood!r} has "
            "none that it is linear in. For counts or proportions use Jeffreys(), or their "
            "regression with the formula 'y ~ 1'. Otherwise give a prior in the data's units."
        )

    def of_columns(self, prior: Prior) -> ColumnUnits:
        regression = self._regression(prior)
        outputs = regression.outputs
        positions = np.arange(len(self.parameters.declared[0].names)).reshape(outputs, -1)
        if "X" not in self.likelihood.inputs:  # one mean, which is as an intercept
            return ColumnUnits(positions[:, :0], positions[:, 0], np.zeros(0), np.zeros(0))
        first = int(len(self.parameters.intercepts) > 0)
        slopes = positions[:, first:]
        moments = _of_columns(regression)
        features = regression.columns[int(regression.intercept) :]
        place = {name: j for j, name in reversed(list(enumerate(features)))}
        names = (self.parameters.columns or self.parameters.names)[first : positions.shape[1]]
        index = np.array([place[name] for name in names], np.intp)
        intercepts = positions[:, :first].ravel()
        return ColumnUnits(slopes, intercepts, moments.means[index], moments.sds[index])

    def of_response(self, prior: Prior) -> ResponseUnits:
        regression = self._regression(prior)
        if isinstance(regression, Linear):
            return _of_gaussian(regression)
        family = regression.family
        if not family.is_likelihood or (family.link is None and not self.likelihood.discrete):
            raise ModelError(
                f"{prior!r} cannot tell the units of the predictor of {self.likelihood!r}. Use "
                "Standardized(Gaussian(sd=...)) or, in a family of your own, declare its link."
            )
        return _Response(regression, self.is_one_group).units()


def _of_columns(regression: Linear | Generalised) -> Moments:
    """A factor has y as well, as its last column."""
    if isinstance(regression.statistics, TriangularFactor):
        return _pooled(regression.statistics)
    moments: Moments = regression.statistics.total(_columns_of_block, Moments.merge)
    return moments


def _pooled(factor: TriangularFactor) -> Moments:
    """The scatter within the groups, plus that of their means."""
    weight = float(factor.n.sum())
    if not weight:
        return Moments(0.0, *np.zeros((2, factor.origin.shape[1])))
    origin = factor.origin[factor.n.argmax()]
    offsets = (factor.origin - origin) + factor.offset
    offset = factor.n @ offsets / weight
    within = np.einsum("gij,gij->j", factor.root, factor.root)
    return Moments(weight, origin + offset, within + factor.n @ (offsets - offset) ** 2)


def _columns_of_block(block: Block) -> Moments:
    """Each trial counts as a row, so that it does not matter how the trials were grouped."""
    weight = block.weight * block.inputs.get("trials", 1)
    offset = weight @ block.X / (weight.sum() or 1)
    about_origin = Block(block.X, 0 * block.origin, block.y, {}, weight, block.codes)
    squares = Predictor(Family(), False, offset).squares(weight, about_origin)
    return Moments(float(weight.sum()), block.origin + offset, squares)


def _linked_response(link: str, block: Block) -> Moments:
    """Of link(y), where that is finite."""
    values = LINKS[link](block.y)
    is_finite = np.isfinite(values)
    values, weight = values[is_finite], block.weight[is_finite]
    if not len(values):
        return Moments(0.0, np.zeros(1), np.zeros(1))
    mean = values[0] + np.average(values - values[0], weights=weight)
    return Moments(weight.sum(), np.array([mean]), np.array([weight @ (values - mean) ** 2]))


def _of_gaussian(regression: Linear) -> ResponseUnits:
    """The predictor is never taken to be better known than one row would make it."""
    if isinstance(regression.statistics, Rows):
        of_y = regression.statistics.total(partial(_linked_response, "identity"), Moments.merge)
    else:
        of_y = _pooled(regression.statistics)
    centre = of_y.means[-1:]
    if regression.sd is None:
        return ResponseUnits(centre, float(of_y.sds[-1]), noise=regression.names[-1])
    # Under se= a row has the weight 1 / se^2, and the noise sd is that of a weight of 1.
    rows_per_weight = regression.n.sum() / of_y.weight if of_y.weight else 1.0
    variance = max(of_y.squares[-1] / (of_y.weight or 1), regression.sd**2 * rows_per_weight)
    return ResponseUnits(centre, float(np.sqrt(variance)))


@dataclass(frozen=True, eq=False)
class _Response:
    """That of a family."""

    function: Generalised
    is_one_group: bool

    @property
    def family(self) -> Family:
        return self.function.family

    @cached_property
    def _rows(self) -> Rows:
        rows = self.function.statistics
        return rows.map(_in_one_group) if self.is_one_group else rows

    @property
    def _n_groups(self) -> int:
        return 1 if self.is_one_group else len(self.function.n)

    def units(self) -> ResponseUnits:
        family = self.family
        if family.has_cut_points:
            n_classes = len(family.auxiliary[0].names) + 1
            counts = self._rows.total(partial(_class_counts, self._n_groups, n_classes))
            return ResponseUnits(np.zeros(1), class_counts=counts)
        units = self._of_recorded_values()
        if "censored" in family.inputs:
            units = self._with_censoring(units)
        return self._with_needed_priors(units) if family.weak_priors else units

    def _of_recorded_values(self) -> ResponseUnits:
        """Equal values have no sd. The size of a log is no guide to one, and 1 serves for any."""
        family = self.family
        if family.link is None or family.noise is None:
            return ResponseUnits(self._link_of_mean())
        of_y = self._rows.total(partial(_linked_response, family.link), Moments.merge)
        has_sd = of_y.squares[0] > 0 or family.link == "identity"
        return ResponseUnits(of_y.means, float(of_y.sds[0]) if has_sd else 1.0, family.noise)

    def _with_censoring(self, units: ResponseUnits) -> ResponseUnits:
        """The recorded times bunch at the end of a study, so they understate the mean and the sd.

        At a steady risk, the mean life is the total time over the number of events, and the sd of
        a log life is about 1.
        """
        rows, events = self._rows.total(_rows_and_events)
        if events == rows:
            return units
        centre = units.centre + np.log(rows / max(events, HALF_EVENT))
        return replace(units, centre=centre, sd=max(units.sd, 1.0))

    def _with_needed_priors(self, units: ResponseUnits) -> ResponseUnits:
        is_scant = self._scant_groups()
        if not is_scant.any():
            return units
        groups = self.function.groups
        needy = None if groups is None or is_scant.all() else groups[is_scant]
        return replace(units, needed_priors=self.family.weak_priors, needy_groups=needy)

    def _link_of_mean(self) -> FloatArray:
        family = self.family
        if family.link is None:
            counts = self._rows.total(partial(_family_totals, family))
            constant = family.best_constant(np.maximum(counts, HALF_EVENT))
            return np.zeros(family.outputs) if constant is None else constant
        total, size = self._rows.total(_total_and_size)
        if family.response == "binary":
            successes, failures = np.maximum([total, size - total], HALF_EVENT)
            total, size = successes, successes + failures
        elif family.discrete:
            total = max(total, HALF_EVENT)
        centre = LINKS[family.link](np.divide([total], size))
        return np.where(np.isfinite(centre), centre, 0)

    def _scant_groups(self) -> BoolArray:
        """Marks those whose rows that bound the auxiliary parameters are few, or equal."""
        of_block = partial(_bounding_rows, self.family, self._n_groups)
        counts, least, most = self._rows.total(of_block, _merge_bounding_rows)
        are_few = counts < len(self.function.coefficients) + SPARE_ROWS
        are_equal = (least == most) & (not self.family.discrete)
        return np.asarray(are_few | are_equal)


def _in_one_group(block: Block) -> Block:
    return Block(block.X, block.origin, block.y, block.inputs, block.weight, 0 * block.codes)


def _class_counts(n_groups: int, n_classes: int, block: Block) -> FloatArray:
    cells = block.codes * n_classes + block.y
    return totals(cells, block.weight, n_groups * n_classes).reshape(n_groups, n_classes)


def _family_totals(family: Family, block: Block) -> FloatArray:
    return family.totals(block.y, block.weight, **block.inputs)


def _total_and_size(block: Block) -> tuple[float, float]:
    """The sum of y, and that of the trials or the exposure that it is out of."""
    size = block.inputs.get("trials", 1) * block.inputs.get("exposure", 1)
    return float(block.y @ block.weight), float(np.sum(size * block.weight))


def _rows_and_events(block: Block) -> tuple[float, float]:
    has_ended = ~np.asarray(block.inputs["censored"], bool)
    return float(block.weight.sum()), float(block.weight[has_ended].sum())


def _bounding_rows(family: Family, n_groups: int, block: Block) -> FloatArray:
    """For each group their number, their least y and their greatest."""
    is_bounding = family.bounds_auxiliary(block.y, **block.inputs)
    y, codes = block.y[is_bounding], block.codes[is_bounding]
    least, most = np.outer([np.inf, -np.inf], np.ones(n_groups))
    np.minimum.at(least, codes, y)
    np.maximum.at(most, codes, y)
    return np.array([totals(codes, block.weight[is_bounding], n_groups), least, most])


def _merge_bounding_rows(first: FloatArray, second: FloatArray) -> FloatArray:
    counts = first[0] + second[0]
    return np.array([counts, np.minimum(first[1], second[1]), np.maximum(first[2], second[2])])
