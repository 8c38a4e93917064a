"""A prior, a posterior or a predictive distribution by itself, as its `plot` method draws it.

One number gets a curve. A few get a curve each: overlaid if they are one quantity on one scale,
and otherwise in strips, one below the other. Many get an interval each.
"""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.distribution import Distribution
from bayesfit._drawing.canvas import (
    POSTERIOR,
    PRIOR,
    PRIOR_COLOURS,
    SERIES_COLOURS,
    axes_or_new,
    finish,
)
from bayesfit._drawing.categories import draw_categories, row_label
from bayesfit._drawing.density import HEADROOM
from bayesfit._drawing.intervals import draw_ranked
from bayesfit._drawing.labels import PLAIN_TEXT, shortened, shortened_apart
from bayesfit._drawing.legend import MAX_ENTRY_LENGTH, legend_entry
from bayesfit._drawing.posteriors import MAX_OVERLAID
from bayesfit._drawing.shapes import MISSING, Remark, Shape, shape_of
from bayesfit._errors import ModelError, listing, show
from bayesfit._numeric import FloatArray, quietly
from bayesfit.priors import Prior

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_STRIPS = 10
"""So many strips fill the height of a page."""
ROWS_IN_STRIP = 3
"""A strip with its own ticks is as tall as this many labelled rows of a forest plot."""
STRIP_GAP = 0.4
"""The share of a strip's height that is left below it, for its ticks."""
SHARED_STRIP_GAP = 0.12
"""The same where only the last strip has ticks."""
TICK_LABEL_HEIGHT = 1.6
"""In font sizes: the room that the last strip's ticks take above the x label."""
LEAST_SHARE = 1 / 12
"""Distributions share an axis if each takes up this much of it. A thinner one would be a spike."""
POLE_HEIGHT = 0.8
"""Among overlaid curves, over the least interquartile range. A normal peaks at 0.54 over its."""
MAX_LABELLED = 40
"""Intervals. More are drawn as one band, in the order of their medians."""
LEVEL = 0.95
"""Of those intervals, as in a summary."""
INTERVAL_LEVELS = (0.5, (1 - LEVEL) / 2, (1 + LEVEL) / 2)
MAX_LABEL_LENGTH = 60
"""Letters that fit across a figure of the default width."""


@quietly
def draw_prior(prior: Prior, parameter: Hashable | None, ax: "Axes | None") -> "Axes":
    """A prior that is not a distribution itself, but has one, or holds other priors by name."""
    named = prior.priors_by_name
    if not named:
        return _draw_as_distribution(prior, parameter, prior.stated_for, ax)
    if parameter is not None:
        chosen = named[list(named)[_position(parameter, list(named))]]
        return _draw_as_distribution(chosen, None, _named(parameter, chosen.stated_for), ax)

    labels: list[Hashable] = []
    shapes: list[Shape] = []
    for name, own in named.items():
        if not own.is_scalar:  # Flat or Weak
            labels.append(name)
            shapes.append(Remark(repr(own)))
            continue
        distribution = own.as_distribution()
        groups = distribution.labels.groups
        for g, shape in enumerate(_shapes(distribution.unlabelled)):
            labels.append(_named(name, own.stated_for) if groups is None else (name, groups[g]))
            shapes.append(shape)
    if len(shapes) <= MAX_STRIPS:
        return _draw_strips(shapes, labels, PRIOR, prior.stated_for, "parameter", ax)
    table = np.array([shape.quantiles(*INTERVAL_LEVELS) for shape in shapes]).T
    index = pd.Index(labels, tupleize_cols=False)
    return _draw_intervals(table, index, PRIOR, prior.stated_for, "parameter", ax)


def _named(name: Hashable, stated_for: Hashable) -> Hashable:
    """A parameter's name, with what its prior is stated for if that is not its plain value."""
    return name if stated_for == Prior.stated_for else f"{name}: {stated_for}"


def _draw_as_distribution(
    prior: Prior, parameter: Hashable | None, stated_for: Hashable, ax: "Axes | None"
) -> "Axes":
    distribution = prior.as_distribution()
    return draw_distribution(distribution, parameter, ax, stated_for, repr(prior), is_prior=True)


@quietly
def draw_distribution(
    distribution: Distribution,
    parameter: Hashable | None,
    ax: "Axes | None",
    stated_for: Hashable,
    title: str | None,
    *,
    is_prior: bool,
) -> "Axes":
    """`stated_for` labels the x axis if no name does. A lone curve's legend is the `title`."""
    table, labels = distribution.unlabelled, distribution.labels
    names = labels.names or ()
    n_rows, n_parameters = table.shape
    if not n_rows:
        raise ModelError("This distribution has no groups, so there is nothing to draw.")
    colour = PRIOR if is_prior else POSTERIOR
    if parameter is None and table.discrete and n_parameters > 1:
        return draw_categories(table.mean(), labels.name_index, labels.groups, ax)

    if parameter is None and n_rows == 1 and n_parameters > 1:
        index, ylabel = labels.name_index, "parameter"
    else:
        if parameter is not None or names:
            j = _position(parameter, names)
            table = table.columns([j]) if n_parameters > 1 else table
            stated_for = _named(names[j], stated_for)
        if labels.groups is None or n_rows == 1:
            label = title if n_parameters == 1 else None
            return _draw_one(shape_of(table), colour, stated_for, label, ax)
        index, ylabel = labels.groups, row_label(labels.groups, "group" if is_prior else "row")

    if len(index) > MAX_STRIPS:
        found = table.quantile(np.reshape(INTERVAL_LEVELS, (-1, 1, 1)))
        return _draw_intervals(found.reshape(-1, len(index)), index, colour, stated_for, ylabel, ax)
    shapes = _shapes(table)
    window = _shared_window(shapes)
    if window is not None and 1 < n_rows <= MAX_OVERLAID and not table.discrete:
        keys = [f"{ylabel} {key}" if isinstance(key, int) else key for key in index.tolist()]
        return _draw_overlaid(shapes, keys, window, stated_for, ax)
    return _draw_strips(shapes, index.tolist(), colour, stated_for, ylabel, ax)


def _position(parameter: Hashable | None, names: Sequence[Hashable]) -> int:
    """That of the named parameter, or else of the first that is not an intercept."""
    if parameter is None:
        return 1 if names[0] == "intercept" and len(names) > 1 else 0
    if not names:
        raise ModelError("This distribution has no named parameters. Leave parameter= out.")
    if parameter not in names:
        raise ModelError(f"There is no parameter {show(parameter)}. There are: {listing(names)}.")
    return list(names).index(parameter)


def _shapes(table: ArrayDistribution) -> list[Shape]:
    """For each cell of a table that has one row or one column."""
    n_rows, n_parameters = table.shape
    if n_parameters > 1:
        return [shape_of(table.columns([j])) for j in range(n_parameters)]
    return [shape_of(table.of_groups([g])) for g in range(n_rows)]


def _shared_window(shapes: Sequence[Shape]) -> FloatArray | None:
    """A window that shows all of them well, if there is one."""
    if not all(shape.shares_axis for shape in shapes):
        return None
    windows = np.array([shape.window for shape in shapes])
    whole = np.array([windows.min(), windows.max()])
    return whole if np.ptp(windows, axis=1).min() >= LEAST_SHARE * np.ptp(whole) else None


def _draw_one(
    shape: Shape, colour: str, xlabel: Hashable, label: str | None, ax: "Axes | None"
) -> "Axes":
    """On Axes that hold a curve already, it keeps that in view and takes another colour."""
    if shape is MISSING:
        raise ModelError("This distribution does not exist. The fit's notes say why.")
    ax = axes_or_new(ax)
    window, top = shape.window, 0.0
    if ax.lines:
        drawn = ax.dataLim
        window = np.array([min(window[0], drawn.x0), max(window[1], drawn.x1)])
        top = drawn.y1
        taken = [line.get_color() for line in ax.lines]
        choices = PRIOR_COLOURS if colour == PRIOR else SERIES_COLOURS
        colour = next((own for own in choices if own not in taken), colour)
    label = None if label is None else shortened(label, MAX_LABEL_LENGTH)
    top = max(top, shape.draw(ax, window, colour, label))
    shape.frame(ax, window)
    ax.set_ylim(0, HEADROOM * top)
    return finish(ax, xlabel, shape.ylabel)


def _draw_overlaid(
    shapes: Sequence[Shape],
    labels: Sequence[Hashable],
    window: FloatArray,
    xlabel: Hashable,
    ax: "Axes | None",
) -> "Axes":
    ax = axes_or_new(ax)
    narrowest = min(np.ptp(shape.quantiles(0.25, 0.75)) for shape in shapes)
    shapes = [shape.with_poles_below(POLE_HEIGHT / narrowest) for shape in shapes]
    colours = SERIES_COLOURS[: len(shapes)]
    top = max(shape.draw(ax, window, colour) for shape, colour in zip(shapes, colours))
    shapes[0].frame(ax, window)
    ax.set_ylim(0, HEADROOM * top)
    texts = shortened_apart(labels, MAX_ENTRY_LENGTH)
    entries = [legend_entry(text, color=colour) for text, colour in zip(texts, colours)]
    return finish(ax, xlabel, shapes[0].ylabel, entries)


def _draw_strips(
    shapes: Sequence[Shape],
    labels: Sequence[Hashable],
    colour: str,
    xlabel: Hashable,
    ylabel: str,
    ax: "Axes | None",
) -> "Axes":
    """Each in an inset of its own height. The Axes that hold them carry only the labels."""
    count = len(shapes)
    ax = axes_or_new(ax, rows=ROWS_IN_STRIP * count)
    shared = _shared_window(shapes)
    gap = STRIP_GAP if shared is None else SHARED_STRIP_GAP
    span = count - gap  # the last strip's ticks hang below the Axes, as any others do
    for number, shape in enumerate(shapes):
        strip = ax.inset_axes((0, (count - 1 - number) / span, 1, (1 - gap) / span))
        window = shape.window if shared is None else shared
        top = shape.draw(strip, window, colour)
        shape.frame(strip, window)
        strip.set(ylim=(0, HEADROOM * top), yticks=[])
        strip.spines[["left", "right", "top"]].set_visible(False)
        strip.tick_params(labelsize="small", labelbottom=shared is None or number == count - 1)

    middles = np.arange(count) + (1 - gap) / 2
    ax.set_yticks(middles, shortened_apart(labels), **PLAIN_TEXT)
    ax.set(ylim=(span, 0), xticks=[], frame_on=False)
    ax.tick_params(left=False)
    ax.grid(visible=False)
    ax.xaxis.labelpad += (
        TICK_LABEL_HEIGHT * ax.xaxis.label.get_fontproperties().get_size_in_points()
    )
    return finish(ax, xlabel, ylabel)


def _draw_intervals(
    found: FloatArray,
    index: pd.Index,
    colour: str,
    xlabel: Hashable,
    ylabel: str,
    ax: "Axes | None",
) -> "Axes":
    """`found` has a row for each of the `INTERVAL_LEVELS`."""
    median, lower, upper = found
    columns = {"mle": np.nan, "map": median, "mean": np.nan, "lower": lower, "upper": upper}
    is_labelled = len(index) <= MAX_LABELLED
    return draw_ranked(
        pd.DataFrame(columns, index=index),
        np.arange(len(index)) if is_labelled else np.argsort(-median),
        shortened(xlabel, MAX_LABEL_LENGTH),
        ylabel,
        marks_zero=False,
        level=LEVEL,
        ax=ax,
        most_labelled=MAX_LABELLED,
        dot="median",
        colour=colour,
    )
