"""The result of tuning."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from bayesfit._drawing.sweeps import draw_tuning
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
        """The chosen prior.

        Returns
        -------
        Prior
            The same as `fit.prior`. It can be given to `bayesfit.fit` with other data.

        Examples
        --------
        >>> import bayesfit as bf
        >>> tuned = bf.tune(bf.likelihoods.Binomial(), bf.priors.Beta, [1, 9, 4], trials=20,
        ...                 by=list("abc"))
        >>> tuned.prior
        Beta(a=1.9022, b=6.28983)
        """
        return self.fit.prior

    @cached_property
    def scores(self) -> pd.DataFrame:
        """How well each strength of the prior did. The table is computed on first use, and kept.

        Returns
        -------
        DataFrame
            A row for each `strength`, under its stratum if there is `prior_by=`. The columns are
            `log_evidence`, or the held-out `score` and its `se`, and `chosen`, which marks the
            row that was taken.

        Examples
        --------
        >>> import bayesfit as bf
        >>> tuned = bf.tune(bf.likelihoods.Binomial(), bf.priors.Beta, [1, 9, 4], trials=20,
        ...                 by=list("abc"))
        >>> tuned.scores.query("chosen")["log_evidence"].round(2).tolist()
        [-7.51]
        """
        return self._scores()

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The scores against the prior's strength, with the choice marked.

        Parameters
        ----------
        ax
            Where to draw. By default a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import bayesfit as bf
        >>> tuned = bf.tune(bf.likelihoods.Binomial(), bf.priors.Beta, [1, 9, 4], trials=20,
        ...                 by=list("abc"))
        >>> tuned.plot().get_xlabel()
        'strength of the prior'
        """
        return draw_tuning(self.scores, self.method, ax=ax)

    def __repr__(self) -> str:
        choice = f"{self.prior!r}, chosen by {self.method} for {self.fit.likelihood!r}"
        notes = [f"Note ({code}): {message}" for code, message in self.notes]
        return "\n".join([choice, *notes])
