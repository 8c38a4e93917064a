"""Tables of results against the strength of the prior."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesfit._drawing.canvas import (
    LIKELIHOOD,
    NEUTRAL,
    POSTERIOR,
    PRIOR,
    axes_or_new,
    finish,
    finite_or_nan,
    padded,
    series_style,
)
from bayesfit._drawing.labels import shortened
from bayesfit._drawing.legend import legend_entries
from bayesfit._drawing.subject import sds_of_unlike_columns
from bayesfit._errors import ModelError, listing, show
from bayesfit._estimation.estimation import Estimation
from bayesfit._numeric import quietly

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

MAX_NAMED_LINES = 12
"""More lines than this cannot be told apart by their colours and dashes, so they get no name."""
MAX_LINES = 500
"""The most paths that are drawn. Those left out move least, and would only slow the drawing."""
MAX_REACH = 5
"""How far the y axis may reach beyond the fit's own interval, in widths of that."""
MAX_EVIDENCE_DROP = 30
"""Log evidence further than this below the best is left out, since it would flatten the peak."""

NOT_SLOPES = r"intercept(\[.*\])?|noise_variance|noise_sd|(sd|corr)\(.*\|.*\)"
"""The names of parameters that a path leaves out, since they are on other scales."""

STRENGTH = "strength of the prior"
RELATIVE_STRENGTH = "strength of the prior (1 is the fit's own)"


@quietly
def draw_path(table: pd.DataFrame, estimation: Estimation | None, *, ax: "Axes | None") -> "Axes":
    """A line for each slope in a table with a row for each strength, of the fit if that's known."""
    sds = None if estimation is None else sds_of_unlike_columns(estimation)
    if sds is not None:
        table = table * np.resize(sds, table.shape[1])  # for each group in turn
    names = table.columns.get_level_values(-1).astype(str)
    is_left_out = names.str.fullmatch(NOT_SLOPES)
    if not is_left_out.all():
        table = table.loc[:, ~is_left_out]
    values = finite_or_nan(table)
    movement = np.ptp(np.nan_to_num(values), axis=0)
    by_movement = np.argsort(-movement, kind="stable")
    named = np.sort(by_movement[:MAX_NAMED_LINES])
    unnamed = by_movement[MAX_NAMED_LINES:MAX_LINES]

    ax = axes_or_new(ax)
    if len(unnamed):
        ax.plot(table.index, values[:, unnamed], color=NEUTRAL, linewidth=0.5, alpha=0.5)
    lines = [
        ax.plot(table.index, values[:, j], **series_style(number))[0]
        for number, j in enumerate(named)
    ]
    entries = legend_entries(lines, table.columns[named])
    _set_strength_axis(ax, table.index)
    ylabel = "MAP" if sds is None else "MAP, for one sd of the column"
    return finish(ax, RELATIVE_STRENGTH, ylabel, entries)


@quietly
def draw_sensitivity(
    table: pd.DataFrame, parameter: Hashable | None, *, group: Hashable | None, ax: "Axes | None"
) -> "Axes":
    """One parameter's estimates, from a table that stacks a summary for each strength."""
    strengths = table.index.get_level_values(0).unique()
    summary_length = len(table) // len(strengths)
    cells = [label[1:] for label in table.index[:summary_length]]
    position = _find_cell(cells, parameter, group)
    rows = table.iloc[position::summary_length].replace([np.inf, -np.inf], np.nan)

    ax = axes_or_new(ax)
    if "mean" in rows:
        ax.fill_between(
            strengths,
            rows["lower"],
            rows["upper"],
            color=POSTERIOR,
            alpha=0.15,
            linewidth=0,
            label="interval",
        )
        ax.plot(strengths, rows["mean"], ":", color=POSTERIOR, label="mean")
    ax.plot(strengths, rows["map"], color=POSTERIOR, label="MAP")
    if rows["mle"].notna().any():
        ax.plot(strengths, rows["mle"], "--", color=LIKELIHOOD, label="MLE")
    _set_strength_axis(ax, strengths)
    if "mean" in rows and 1 in strengths and rows["mle"].isna().all():
        _keep_in_sight(ax, *rows[["lower", "upper"]].to_numpy()[strengths.get_loc(1)])
    return finish(ax, RELATIVE_STRENGTH, shortened(cells[position], max_length=40))


def _keep_in_sight(ax: "Axes", lower: float, upper: float) -> None:
    """Without a finite MLE, the estimates under ever weaker priors would squash the fit's own."""
    reach = MAX_REACH * (upper - lower)
    if reach > 0:
        ax.set_ylim(*padded(np.clip(ax.dataLim.intervaly, lower - reach, upper + reach)))


def _find_cell(
    cells: Sequence[tuple[Hashable, ...]], parameter: Hashable | None, group: Hashable | None
) -> int:
    """The position of the first (*group, parameter) that matches, an intercept only if it must."""
    keys = group if isinstance(group, tuple) else (group,)
    matches = []
    for position, cell in enumerate(cells):
        is_parameter = parameter is None or cell[-1] == parameter
        is_group = group is None or cell[:-1] == keys
        if is_parameter and is_group:
            matches.append(position)
    if not matches:
        raise ModelError(f"There is no {show(parameter)} of {show(group)} among {listing(cells)}.")
    slopes = [position for position in matches if cells[position][-1] != "intercept"]
    return slopes[0] if slopes else matches[0]


def _set_strength_axis(ax: "Axes", strengths: pd.Index) -> None:
    """A log axis, with a line at the fit's own prior."""
    ax.set_xscale("log")
    if strengths.min() <= 1 <= strengths.max():
        ax.axvline(1, color=PRIOR, linewidth=1, label="this prior")


@quietly
def draw_tuning(scores: pd.DataFrame, method: str, *, ax: "Axes | None") -> "Axes":
    """The scores from which a prior was chosen, by the `method` "cv" or "evidence"."""
    ax = axes_or_new(ax)
    ax.set_xscale("log")
    if method == "cv":
        _draw_held_out_scores(ax, scores)
        return finish(ax, STRENGTH, "held-out error (lower is better)")

    entries = []
    if scores.index.nlevels == 1:
        _draw_evidence(ax, scores, 0)
    else:
        labels, strata = zip(*_strata(scores))
        lines = [_draw_evidence(ax, stratum, number) for number, stratum in enumerate(strata)]
        entries = legend_entries(lines, labels[:MAX_NAMED_LINES])
    return finish(ax, STRENGTH, "log evidence, less the chosen prior's", entries)


def _draw_held_out_scores(ax: "Axes", scores: pd.DataFrame) -> None:
    mean = scores["score"]
    se = scores["se"]
    chosen = scores[scores["chosen"]]
    ax.fill_between(
        scores.index,
        mean - se,
        mean + se,
        color=POSTERIOR,
        alpha=0.15,
        linewidth=0,
        label="one standard error",
    )
    ax.plot(scores.index, mean, color=POSTERIOR, label="mean over the folds")
    ax.plot(chosen.index, chosen["score"], "o", color=PRIOR, label="chosen prior")


def _strata(scores: pd.DataFrame) -> list[tuple[Hashable, pd.DataFrame]]:
    """Each stratum's label and rows. The index's last level is the strength, and the rest label."""
    levels = list(range(scores.index.nlevels - 1))
    # pandas warns of a list that holds a single level.
    by = levels if len(levels) > 1 else levels[0]
    return list(scores.groupby(level=by, sort=False))


def _draw_evidence(ax: "Axes", scores: pd.DataFrame, number: int) -> "Line2D":
    """The log evidence of the stratum with this number, relative to that of its chosen prior."""
    strengths = scores.index.get_level_values(-1)
    is_chosen = scores["chosen"].to_numpy()
    log_evidence = scores["log_evidence"].to_numpy()
    relative = log_evidence - log_evidence[is_chosen]

    # One more point on each side, so that even a sharp peak is drawn as a line.
    is_near = relative > -MAX_EVIDENCE_DROP
    is_shown = is_near.copy()
    is_shown[1:] |= is_near[:-1]
    is_shown[:-1] |= is_near[1:]

    (line,) = ax.plot(strengths[is_shown], relative[is_shown], **series_style(number))
    ax.plot(
        strengths[is_chosen], 0, "o", color=PRIOR, label="chosen prior" if number == 0 else None
    )
    return line
