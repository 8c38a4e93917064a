"""A posterior predictive check: observed responses against those that the model predicts."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesfit._data.column import Column
from bayesfit._distributions.base import ArrayDistribution
from bayesfit._drawing.canvas import NEUTRAL, POSTERIOR, axes_or_new, finish, name_x_ticks
from bayesfit._drawing.labels import shortened_apart
from bayesfit._drawing.legend import MAX_ENTRY_LENGTH
from bayesfit._drawing.observed import read_observed, response_name
from bayesfit._errors import ModelError
from bayesfit._estimation import predicting
from bayesfit._estimation.estimation import Estimation
from bayesfit._estimation.new_rows import read_new
from bayesfit._numeric import FloatArray, quietly

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_PREDICTED_ROWS = 400
"""The prediction is a mean over at most this many evenly spaced rows, since each one is costly."""
PREDICTED_MASS = 0.98
"""The bins cover the data, and an average row's predictive interval of this mass."""
MIN_EDGES = 10
"""Fewer bin edges would not show the shape of the prediction."""
MAX_EDGES = 40
"""More bin edges would make the bars too thin to compare."""
EDGES_PER_ROOT_N = 1.5
"""Between those limits, the number of edges grows as the square root of the number of rows."""


@quietly
def draw_predictive(
    estimation: Estimation, y: Any, data: Any, inputs: Mapping[str, Any], *, ax: "Axes | None"
) -> "Axes":
    """Bars for the observed share of the rows in each bin, and a line or dots for the predicted."""
    batch = read_observed(estimation, data, y=y, **inputs)
    if np.any(batch.get("censored", 0)):
        raise ModelError(
            "A censored time is no outcome, so a histogram of them would mislead. plots.curve "
            "marks such rows, and fit.predictive(...).sf(times) gives a survival curve."
        )
    given = {role: inputs.get(role) for role in ("X", "trials", "exposure", "se", "by")}
    rows = read_new(estimation, given, data, with_noise=True)
    index = rows.position
    distribution = predicting.predictive_of(rows.thinned(MAX_PREDICTED_ROWS))

    ax = axes_or_new(ax)
    values = batch.y.values
    if batch.y.levels is None:
        edges = _bin_edges(values, distribution)
        observed = np.histogram(values, edges)[0] / len(values)
        mean_cdf = distribution.cdf(edges[:, None, None]).mean(axis=(1, 2))
        predicted = np.diff(mean_cdf)
        if distribution.discrete:
            ax.locator_params("x", integer=True)
    else:
        classes = predicting.labels_of(estimation, index).name_index
        edges = np.arange(len(classes) + 1, dtype=np.float64) - 0.5
        observed = _class_shares(batch.y, classes)
        predicted = distribution.mean().mean(axis=0)
        name_x_ticks(ax, np.arange(len(classes)), shortened_apart(classes, MAX_ENTRY_LENGTH))

    middles = (edges[1:] + edges[:-1]) / 2
    ax.bar(middles, observed, 0.9 * np.diff(edges), color=NEUTRAL, alpha=0.45, label="observed")
    style = "o" if distribution.discrete else "-"
    ax.plot(middles, predicted, style, color=POSTERIOR, label="posterior predictive")
    return finish(ax, response_name(estimation), "share of the rows")


def _bin_edges(values: FloatArray, distribution: ArrayDistribution) -> FloatArray:
    """Even bins over the data and the prediction.

    For whole numbers they end halfway between two, so that no bin is empty for lack of one.
    """
    lower, upper = distribution.equal_tailed(PREDICTED_MASS)
    low = np.fmin(values.min(), lower.mean())
    high = np.fmax(values.max(), upper.mean())
    count = np.clip(EDGES_PER_ROOT_N * np.sqrt(len(values)), MIN_EDGES, MAX_EDGES)
    if distribution.discrete or np.all(values == np.round(values)):
        width = np.ceil((high - low + 1) / (MAX_EDGES if distribution.discrete else count))
        return np.arange(np.floor(low), high + width + 0.5, width) - 0.5
    return np.linspace(low, high, int(count))


def _class_shares(y: Column, classes: pd.Index) -> FloatArray:
    """The share of the rows in each of the fit's classes, of which y may have only some."""
    assert y.levels is not None
    counts = pd.Series(np.bincount(y.values, minlength=len(y.levels)), list(y.levels))
    return counts.reindex(classes, fill_value=0).to_numpy() / len(y.values)
