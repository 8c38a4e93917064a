"""Letting a formula's transforms learn from the first data.

Before any column of the design is made, each factor with a transform in it is computed once, for
the sake of the state that it leaves: the mean of `center(x)`, or the knots of `bs(x, df=5)`.
`Design.state` keeps that, and all rows, the first included, are then computed with it.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bayesfit._data.column import Column, Place
from bayesfit._data.formula import sizes, transforms
from bayesfit._data.formula.expressions import Evaluator
from bayesfit._data.formula.syntax import Factor
from bayesfit._numeric import FloatArray


def learn_state(
    factors: Sequence[Factor],
    columns: Mapping[str, Column],
    size: int,
    frequency: FloatArray | None,
) -> dict[str, Any]:
    """The state of each call of a transform in the factors, from `size` rows of the columns."""
    learners = [factor for factor in factors if any(transforms.calls_in(factor))]
    if not learners:
        return {}
    _check_widths(learners, columns, size)
    if frequency is not None:
        columns = _repeated_rows(learners, columns, frequency)
    evaluate = Evaluator(columns, state={})
    for factor in learners:
        evaluate(factor)
    return evaluate.state


def has_learnt(factor: Factor, state: Mapping[str, Any]) -> bool:
    """Whether the factor depends on the state. One such as `poly(x, 2, raw=True)` does not."""
    return any(transforms.state_key(call) in state for _, call in transforms.calls_in(factor))


def _check_widths(factors: Sequence[Factor], columns: Mapping[str, Column], size: int) -> None:
    """Refuse splines that are too large together, before any one is computed."""
    widths = []
    for factor in factors:
        widths += Evaluator(columns, state={}).transform_widths(factor)
    adds_columns = sum(widths) > len(widths)
    if adds_columns:
        sizes.check_matrix(size, sum(widths), "Ask its splines for fewer columns.")


def _repeated_rows(
    factors: Sequence[Factor], columns: Mapping[str, Column], frequency: FloatArray
) -> dict[str, Column]:
    """The factors' columns with each row repeated, since formulaic's transforms take no weights."""
    names = {name for factor in factors for name in factor.columns}
    sizes.check_repeated_rows(frequency, len(names))
    rows = np.repeat(np.arange(len(frequency)), frequency.astype(np.intp))
    return {name: columns[name].subset(Place(), rows) for name in names}
