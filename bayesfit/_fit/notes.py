"""Flags put into words, with the groups that they concern."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from bayesfit._errors import Note, listing
from bayesfit._fit.analysis import Analysis
from bayesfit._kernels.results import Flag, flag
from bayesfit._statistics.reduced import Reduced
from bayesfit.conjugacy._table import closed_form
from bayesfit.priors import Jeffreys
from bayesfit.priors._base import Family


def worded(found: Flag, groups: pd.Index | None) -> Note:
    if groups is None or found.groups is None:
        return Note(found.code, found.message)
    which = (
        f"{len(found.groups):,} of {len(groups):,} groups ({listing(groups[found.groups[:6]], 5)})"
    )
    return Note(found.code, f"In {which}: {found.message}")


def distinct(flags: Iterable[Flag], groups: pd.Index | None) -> tuple[Note, ...]:
    return tuple(dict.fromkeys(worded(found, groups) for found in flags))


def reading_flags(data: Reduced) -> tuple[Flag, ...]:
    def rows(count: int) -> str:
        return f"{count:,} row{'s' * (count != 1)}"

    dropped = Flag("dropped_rows", f"Dropped {rows(data.dropped)} with a missing value.")
    blank = Flag("blank_rows", f"Skipped {rows(data.blank)} with nothing in any column.")
    return (dropped,) * bool(data.dropped) + (blank,) * bool(data.blank)


def conflict_flags(analysis: Analysis) -> tuple[Flag, ...]:
    """For one parameter: the prior and the data alone give 99% intervals that do not meet.

    With groups the level rises with their number, so that chance alone rarely trips it.
    """
    kernel, prior = analysis.kernel, analysis.prior
    if (
        kernel.shape[1] > 1
        or not isinstance(prior, Family)
        or not (alone := closed_form(kernel, Jeffreys()))
    ):
        return ()
    level = 1 - 0.01 / max(len(kernel.n), 1)
    low, high = prior._for_groups(kernel.labels.groups).equal_tailed(level)
    data, tail = alone.posterior.law, (1 - level) / 2
    apart = ((data.sf(low) < tail) | (data.cdf(high) < tail))[:, 0] & (kernel.n > 0)
    message = (
        "The data conflicts with the prior, so the posterior is a compromise that neither "
        "supports. Check the prior's centre and units."
    )
    return flag("prior_data_conflict", np.asarray(apart), message)
