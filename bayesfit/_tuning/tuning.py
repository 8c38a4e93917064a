"""The result of tuning."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from bayesfit._drawing.sweeps import draw_tuning
from bayesfit._errors import Note
from bayesfit._fit.fit import Fit
from bayesfit.likelihoods import Likelihood
from bayesfit.priors import Prior

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Tuning:
    """A learnt prior, and the fit that goes with it. `bayesfit.tune` makes one.

    Attributes
    ----------
    prior
        The chosen prior. It can be given to `bayesfit.fit` with other data.
    likelihood
        The one that goes with it. An unknown noise sd has been learnt too, and is its `sd`.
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

    prior: Prior
    likelihood: Likelihood
    method: str
    notes: tuple[Note, ...]
    _fit: Callable[[], Fit]
    _scores: Callable[[], pd.DataFrame]

    @cached_property
    def fit(self) -> Fit:
        """The fit of all the data. It is made on first use, and kept.

        Returns
        -------
        Fit
            After tuning by evidence its prior is `priors.Hierarchical`, so its intervals allow for
            what is not known of the prior, and `update` learns that anew. After cross-validation
            it is the fit of `likelihood` and `prior`.

        Examples
        --------
        >>> import bayesfit as bf
        >>> tuned = bf.tune(bf.likelihoods.Binomial(), bf.priors.Beta, [1, 9, 4], trials=20,
        ...                 by=list("abc"))
        >>> tuned.fit.prior
        Hierarchical(Beta)
        """
        return self._fit()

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
        choice = f"{self.prior!r}, chosen by {self.method} for {self.likelihood!r}"
        return "\n".join([choice, *map(str, self.notes)])
