"""Few weighted rows that stand in for the many of one sample, so that its fit is quick.

Without X, a row's log density is a smooth function of one number: y, or for a count its exposure.
Rows that are alike in all else are put into narrow bins of that number. Each bin is replaced by
its two-point Gauss rule, which has the same weight, mean, variance and skewness, and so sums any
cubic exactly (Golub and Meurant, 2010). Rows that are equal simply become one.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayesfit._functions.generalised import Generalised
from bayesfit._functions.results import Estimate
from bayesfit._model.model import Model
from bayesfit._numeric import FloatArray, IntArray, totals
from bayesfit._statistics.rows import Block, Rows

BIN_WIDTH = 0.03
"""In interquartile ranges, near the median. A row's log density is then off by about 1e-9."""
MANY_ROWS = 30_000
"""With more, the bins narrow as n^(-1/4), so that the error of the whole log likelihood stays."""
LEAST_ROWS = 50
"""Fewer are as quick as they can be."""
LEAST_SAVING = 1.5
"""As a ratio of rows. Less would not repay the work."""
PROBES = 6.0
"""In standard errors, at which the log likelihood is compared with that of all the rows."""
MOST_ERROR = 1e-3
"""There. It could move an estimate by 2e-4 standard errors, and a hundredth of it is usual."""


def condensed(model: Model) -> Model | None:
    """One group's model with such rows, if they are fewer. `agree` must then confirm it."""
    function = model.generalised
    if function is None or function.features or not function.statistics.is_local:
        return None
    if not function.is_tested or not function.is_likelihood or function.n[0] < LEAST_ROWS:
        return None
    rows = function.statistics.whole
    fewer = _fewer_rows(function, rows)
    if not 0 < LEAST_SAVING * len(fewer) < len(rows):
        return None
    return replace(model, function=replace(function, statistics=Rows([fewer])))


def agree(model: Model, quick: Model, mode: Estimate) -> bool:
    """Whether the two have the same likelihood, around the quick one's mode."""
    function = model.generalised
    assert function is not None
    exposure = function.statistics.whole.inputs.get("exposure", 1)
    if function.family.discrete and np.ptp(exposure) == 0:  # nothing was binned
        return True
    z = model.transform.unconstrain(mode.best[0])
    if not np.isfinite(mode.value[0, : model.n_coefficients]).all() or not np.isfinite(z).all():
        return False
    steps = np.diag(PROBES * np.fmin(np.diagonal(quick.information(z)) ** -0.5, _longest(model)))
    theta = model.transform.constrain(np.vstack([z, z + steps, z - steps]))[:, None]
    errors = model.function.log_likelihood(theta) - quick.function.log_likelihood(theta)
    return bool(abs(errors).max() < MOST_ERROR)


def _longest(model: Model) -> FloatArray:
    """A log that is at a limit has no standard error, and is moved by 1 in all."""
    return np.where(model.transform.has_units, np.inf, 1 / PROBES)


def _fewer_rows(function: Generalised, rows: Block) -> Block:
    family = function.family
    in_log = family.link == "log"
    number = rows.inputs.get("exposure", np.ones(len(rows))) if family.discrete else rows.y
    if in_log:  # a row without exposure, or censored at 0, says nothing
        rows, number = rows[number > 0], np.log(number[number > 0])
    if not len(rows):
        return rows
    kind = rows.y if family.discrete else rows.inputs.get("censored", np.zeros(len(rows)))
    cell = _cells(kind, rows.inputs.get("trials", kind), _bins(number, function.n[0]))
    member = np.zeros(cell.max() + 1, np.intp)
    member[cell] = np.arange(len(cell))

    nodes, weights = _gauss_rules(number, rows.weight, cell, member)
    is_used = weights > 0
    fewer = replace(rows[np.tile(member, 2)[is_used]], weight=weights[is_used])
    values = np.exp(nodes[is_used]) if in_log else nodes[is_used]
    if not family.discrete:
        return replace(fewer, y=values)
    return replace(fewer, inputs={"exposure": values}) if "exposure" in fewer.inputs else fewer


def _cells(*keys: FloatArray) -> IntArray:
    """A number for each row, which it shares with those that have the same keys."""
    cell = np.zeros(len(keys[0]), np.intp)
    for key in keys:
        codes, distinct = pd.factorize(key)
        cell = pd.factorize(cell * len(distinct) + codes)[0]
    return cell


def _bins(number: FloatArray, n: float) -> FloatArray:
    """They widen in proportion to the distance far out, where a heavy tail is smooth."""
    lower, median, upper = np.quantile(number, [0.25, 0.5, 0.75])
    if lower == upper:
        return number
    width = BIN_WIDTH * min(1, (MANY_ROWS / n) ** 0.25)
    return np.floor(np.arcsinh((number - median) / (upper - lower)) / width)


def _gauss_rules(
    number: FloatArray, weight: FloatArray, cell: IntArray, member: IntArray
) -> tuple[FloatArray, FloatArray]:
    """The lower node of each cell and then the upper, and their weights.

    With the skewness g, they lie g / 2 -+ sqrt(1 + g^2 / 4) sds from the cell's mean.
    """
    total = totals(cell, weight)
    shifted = number - number[member][cell]
    offset = totals(cell, weight * shifted) / total
    centred = shifted - offset[cell]
    sd = np.sqrt(totals(cell, weight * centred**2) / total)
    standard = centred / np.where(sd > 0, sd, 1)[cell]
    half_skewness = totals(cell, weight * standard**3) / total / 2
    half_gap = np.sqrt(1 + half_skewness**2)
    nodes = number[member] + offset + sd * (half_skewness + np.outer([-1, 1], half_gap))
    lower_share = np.where(sd > 0, (1 + half_skewness / half_gap) / 2, 1)
    return nodes.ravel(), (total * np.array([lower_share, 1 - lower_share])).ravel()
