"""Results against the strength of the prior."""

from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesfit._errors import ModelError, listing, show
from bayesfit._fit.fit import Fit
from bayesfit._numeric import quietly
from bayesfit._tuning import sweeps
from bayesfit._tuning.tuning import Tuning
from bayesfit.plots._canvas import (
    LIKELIHOOD,
    NEUTRAL,
    POSTERIOR,
    PRIOR,
    axes,
    dashes,
    finish,
    named,
    text,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_NAMED, MOST_LINES = 12, 500
STRENGTH = "strength of the prior (1 is the fit's own)"


def _strength_axis(ax: "Axes", strengths: pd.Index) -> None:
    ax.set_xscale("log")
    if strengths.min() <= 1 <= strengths.max():
        ax.axvline(1, color=PRIOR, linewidth=1, label="this prior")


@quietly
def path(source: Fit | pd.DataFrame, *, ax: "Axes | None" = None) -> "Axes":
    """The MAP against the prior's strength, from a fit or from the table of `bayesfit.path`.

    The twelve coefficients that move most are named. Intercepts and the noise are left out.
    """
    table = sweeps.path(source) if isinstance(source, Fit) else source
    names = table.columns.get_level_values(-1).astype(str)
    extra = names.str.fullmatch(r"intercept(\[.*\])?|noise_variance")
    table = table if extra.all() else table.loc[:, ~extra]
    values = np.where(np.isfinite(table), table, np.nan)
    order = np.argsort(-np.ptp(np.nan_to_num(values), axis=0), kind="stable")
    ax, keys = axes(ax), []
    if len(rest := order[MOST_NAMED:MOST_LINES]):
        ax.plot(table.index, values[:, rest], color=NEUTRAL, linewidth=0.5, alpha=0.5)
    for number, j in enumerate(np.sort(order[:MOST_NAMED])):
        (line,) = ax.plot(table.index, values[:, j], dashes(number))
        keys.append(named(line, table.columns[j]))
    _strength_axis(ax, table.index)
    return finish(ax, STRENGTH, "MAP", keys)


@quietly
def sensitivity(
    source: Fit | pd.DataFrame, parameter: Hashable | None = None, *,
    group: Hashable | None = None, ax: "Axes | None" = None,
) -> "Axes":  # fmt: skip
    """One parameter's estimates against the prior's strength, from a fit or `bayesfit.sensitivity`.

    By default it is the first parameter that is not an intercept, in the first group.
    """
    table = sweeps.sensitivity(source) if isinstance(source, Fit) else source
    strengths = table.index.get_level_values(0).unique()
    cells = [label[1:] for label in table.index[: len(table) // len(strengths)]]
    keys = group if isinstance(group, tuple) else (group,)
    wanted = [
        j
        for j, cell in enumerate(cells)
        if parameter in (None, cell[-1]) and (group is None or cell[:-1] == keys)
    ]
    if not wanted:
        raise ModelError(f"There is no {show(parameter)} of {show(group)} among {listing(cells)}.")
    j = next((j for j in wanted if cells[j][-1] != "intercept"), wanted[0])
    rows, ax = table.iloc[j :: len(cells)].replace([np.inf, -np.inf], np.nan), axes(ax)
    if "mean" in rows:
        ax.fill_between(strengths, rows["lower"], rows["upper"], color=POSTERIOR, alpha=0.15,
                        linewidth=0, label="interval")  # fmt: skip
        ax.plot(strengths, rows["mean"], ":", color=POSTERIOR, label="mean")
    ax.plot(strengths, rows["map"], color=POSTERIOR, label="MAP")
    if rows["mle"].notna().any():
        ax.plot(strengths, rows["mle"], "--", color=LIKELIHOOD, label="MLE")
    _strength_axis(ax, strengths)
    return finish(ax, STRENGTH, text(cells[j], 50))


@quietly
def tuning(result: Tuning, *, ax: "Axes | None" = None) -> "Axes":
    """What `Tuning.plot()` draws: the scores against the prior's strength, and the choice."""
    table, ax, keys = result.scores, axes(ax), []
    ax.set_xscale("log")
    if result.method == "cv":
        score, se, chosen = table["score"], table["se"], table[table["chosen"]]
        ax.fill_between(table.index, score - se, score + se, color=POSTERIOR, alpha=0.15,
                        linewidth=0, label="one standard error")  # fmt: skip
        ax.plot(table.index, score, color=POSTERIOR, label="mean over the folds")
        ax.plot(chosen.index, chosen["score"], "o", color=PRIOR, label="chosen")
        return finish(ax, "strength of the prior", "held-out score")
    levels = list(range(table.index.nlevels - 1))
    strata = (
        table.groupby(level=levels if levels[1:] else 0, sort=False) if levels else [("", table)]
    )
    for number, (label, part) in enumerate(strata):
        strengths, best = part.index.get_level_values(-1), part["chosen"].to_numpy()
        drop = part["log_evidence"].to_numpy() - part["log_evidence"].to_numpy()[best]
        near = np.convolve(drop > -30, np.ones(3))[1:-1] > 0  # and a neighbour on each side
        colour = None if levels else POSTERIOR
        (line,) = ax.plot(strengths[near], drop[near], dashes(number), color=colour)
        ax.plot(strengths[best], 0, "o", color=PRIOR, label=None if number else "chosen")
        keys += [named(line, label)] * (bool(levels) and number < MOST_NAMED)
    return finish(ax, "strength of the prior", "log evidence, less the chosen prior's", keys)
