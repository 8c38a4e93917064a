"""The result of tuning."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from bayesfit._errors import Note
from bayesfit._fit.fit import Fit
from bayesfit.priors import Prior

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Tuning:
    """A learnt prior, and the fit under it. `bayesfit.tune` makes one.

    Attributes
    ----------
    fit
        All the data under the chosen prior. An unknown noise sd is now `fit.likelihood.sd`.
    method
        "evidence" or "cv".
    notes
        What to know of the choice, such as an optimum at infinity.

    Examples
    --------
    >>> import bayesfit as bf
    >>> bf.tune(bf.likelihoods.Binomial(), bf.priors.Beta, [1, 9, 4], trials=20, by=list("abc"))
    Beta(a=1.9022, b=6.28983), chosen by evidence for Binomial()
    """

    fit: Fit
    method: str
    notes: tuple[Note, ...]
    _scores: Callable[[], pd.DataFrame]

    @property
    def prior(self) -> Prior:
        """The chosen prior."""
        return self.fit.prior

    @cached_property
    def scores(self) -> pd.DataFrame:
        """By the prior's `strength`: `log_evidence`, or the held-out `score` and its `se`.

        The column `chosen` marks the row that was taken.
        """
        return self._scores()

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The scores against the prior's strength."""
        from bayesfit.plots import tuning

        return tuning(self, ax=ax)

    def __repr__(self) -> str:
        choice = f"{self.prior!r}, chosen by {self.method} for {self.fit.likelihood!r}"
        return "\n".join([choice, *(f"Note ({code}): {message}" for code, message in self.notes)])
