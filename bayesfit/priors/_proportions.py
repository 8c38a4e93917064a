"""Priors for a proportion, and for shares that sum to one."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from scipy import special

from bayesfit._data.labels import has_stated_order
from bayesfit._distributions import beta
from bayesfit._distributions.labels import Labels
from bayesfit._errors import DataError, ModelError, listing, show
from bayesfit._numeric import IntArray
from bayesfit._usage import usage
from bayesfit.parameters import SIMPLEX, UNIT
from bayesfit.parameters._parameter import ParameterVector
from bayesfit.priors._elicit import positive_root, tail_of
from bayesfit.priors._joint_prior import JointPrior, Term
from bayesfit.priors._proper import ByGroup, ProperPrior, is_named

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Beta(ByGroup):
    """Density proportional to p^(a - 1) (1 - p)^(b - 1): the conjugate prior of a proportion.

    Parameters
    ----------
    a, b
        Each is a number above 0, or a Series by group. They count as successes and failures.

    Examples
    --------
    >>> Beta(2, 6).mean()
    0.25
    """

    unlabelled: beta.Beta
    _holds = (beta.Beta,)
    _keeps_to_its_kind = True
    support = UNIT
    _powers = {"a": 1, "b": 1}  # noqa: RUF012

    @usage("Beta(a, b), as in Beta(2, 2), or Beta.from_mean_sd(0.5, 0.1).")
    def __init__(self, a: Any, b: Any) -> None:
        self._set(beta.Beta, a=a, b=b)

    @property
    def a(self) -> Any:
        """The pseudo-count of successes: a float, or a Series by group."""
        return self._shown(self.unlabelled.a)

    @property
    def b(self) -> Any:
        """The pseudo-count of failures: a float, or a Series by group."""
        return self._shown(self.unlabelled.b)

    @classmethod
    def from_mean_sd(cls, mean: float, sd: float) -> Self:
        """The Beta with this mean and standard deviation.

        Parameters
        ----------
        mean
            Between 0 and 1.
        sd
            Between 0 and sqrt(mean * (1 - mean)).

        Returns
        -------
        Beta

        Examples
        --------
        >>> Beta.from_mean_sd(0.5, 0.1)
        Beta(a=12, b=12)
        """
        if not (0 < mean < 1 and sd > 0 and sd * sd < mean * (1 - mean)):
            raise ModelError(
                "A Beta needs a mean between 0 and 1, and an sd between 0 and "
                f"sqrt(mean * (1 - mean)); not {show(mean)} and {show(sd)}."
            )
        # The variance is mean (1 - mean) / (a + b + 1).
        total = mean * (1 - mean) / sd**2 - 1
        return cls(mean * total, (1 - mean) * total)

    @classmethod
    def from_interval(cls, lower: float, upper: float, mass: float = 0.95) -> Self:
        """The Beta with this central interval.

        Parameters
        ----------
        lower, upper
            The interval's ends, both between 0 and 1.
        mass
            The probability between them. The two tails share the rest equally.

        Returns
        -------
        Beta

        Examples
        --------
        >>> belief = Beta.from_interval(0.02, 0.06, mass=0.9)
        >>> round(belief.a, 2), round(belief.b, 1)
        (9.06, 230.5)
        """
        tail = tail_of(lower, upper, mass, (0, 1))

        def b_for(a: float) -> float:
            """The b that gives the lower tail its mass."""
            return positive_root(lambda b: special.betainc(a, b, lower) - tail, guess=a / lower)

        def upper_tail_shortfall(a: float) -> float:
            """It rises with a, since the distribution narrows while its lower end stays put."""
            return tail - special.betaincc(a, b_for(a), upper)

        a = positive_root(upper_tail_shortfall, guess=1.0)
        return cls(a, b_for(a))


class Dirichlet(ProperPrior):
    """Density proportional to the product of p_k^(alpha_k - 1): the conjugate prior of shares.

    Parameters
    ----------
    alpha
        Pseudo-counts above 0: one number for every category, a mapping by label, or a sequence.
        A mapping's labels are categories even if the data has none of them. A sequence needs
        categories that are numbers, or whose order is stated.

    Examples
    --------
    >>> Dirichlet({"a": 1, "b": 3}).mean().to_dict()
    {'a': 0.25, 'b': 0.75}
    """

    unlabelled: beta.Dirichlet
    _holds = (beta.Dirichlet,)
    support = SIMPLEX
    _powers = {"alpha": 1}  # noqa: RUF012
    by_position = False
    """Whether `alpha` came without labels. Labels alone cannot tell, since they may be 0, 1, ..."""

    @usage("Dirichlet({'a': 1, 'b': 2}), or Dirichlet(1) for one value for all.")
    def __init__(self, alpha: Any) -> None:
        self._set(beta.Dirichlet, alpha=alpha)
        self.by_position = not is_named(alpha)

    @property
    def alpha(self) -> Any:
        """The pseudo-counts: one float for all the categories, or a Series."""
        return self._shown(self.unlabelled.alpha)

    def plot(self, ax: "Axes | None" = None, *, parameter: Hashable | None = None) -> "Axes":
        """Draw each share's density, as `Distribution.plot` does. The categories must be known."""
        if not self.labels.names:
            raise ModelError(
                f"{self!r} serves any number of categories, and its picture depends on how many. "
                f"Give a value for each, as in Dirichlet([{self.alpha:g}] * 3)."
            )
        return super().plot(ax, parameter=parameter)

    def categories(self, seen: pd.Index, fixed: bool) -> pd.Index:
        if not self.labels.names:  # one value serves for any number of categories
            return seen
        if self.by_position:
            return self._categories_by_position(seen, fixed)
        return self._categories_by_label(seen, fixed)

    def _categories_by_label(self, seen: pd.Index, fixed: bool) -> pd.Index:
        """The prior's own labels, in the likelihood's order if that lists them all."""
        own = self.labels.name_index
        strangers = seen[~seen.isin(own)]
        if len(strangers):
            raise DataError(
                f"The data has the categories {listing(strangers)}, but the prior has only "
                f"{listing(own)}. Add them to the prior, or mend the labels."
            )
        if fixed and len(seen) == self.unlabelled.shape[1]:
            return seen
        return own.rename(None)

    def _categories_by_position(self, seen: pd.Index, fixed: bool) -> pd.Index:
        """One category for each value, if it is clear which goes with which."""
        count = self.unlabelled.shape[1]
        if count == len(seen):
            if self.goes_by_position and not fixed and not has_stated_order(seen):
                raise ModelError(
                    f"The prior's values go by position, but the categories {listing(seen)} have "
                    "no stated order. Give alpha as a mapping by label, or list them in order in "
                    "the likelihood's categories=."
                )
            return seen
        numbered = None if fixed else _numbered_categories(seen, count)
        if numbered is None:
            raise ModelError(
                f"The prior has {count} values, but the categories are {listing(seen)}. Give alpha "
                "as a mapping by label, or list all the categories in the likelihood's categories=."
            )
        return numbered

    @property
    def is_scalar(self) -> bool:
        """Never, even if `alpha` is one number."""
        return False

    def supports(self, parameters: ParameterVector) -> bool:
        return [parameter.support for parameter in parameters.primary] == [SIMPLEX]

    def bind(self, parameters: ParameterVector, groups: pd.Index | None) -> JointPrior:
        """With the concentrations in the order of the model's categories."""
        alpha = self.for_groups(groups).parameters["alpha"]
        shares = np.flatnonzero(~parameters.is_auxiliary)
        if self.by_position:
            self._cover(parameters, alpha.shape[1])  # which refuses the wrong number of values
            alpha = np.broadcast_to(alpha, (len(alpha), len(shares)))
        else:
            alpha = alpha[:, self._order_of(parameters.primary[0].names)]
        return JointPrior(parameters.size, (Term(shares, beta.Dirichlet(alpha)),))

    def _order_of(self, categories: tuple[Hashable, ...]) -> IntArray:
        """The position of each of a model's categories among the prior's labels."""
        own = self.labels.name_index
        order = own.get_indexer(Labels(None, categories).name_index)
        if len(order) != len(own) or (order < 0).any():
            raise ModelError(
                f"The prior names {listing(own)}, but the categories are {listing(categories)}."
            )
        return order


def _numbered_categories(seen: pd.Index, count: int) -> pd.Index | None:
    """`count` categories numbered from 0 or from 1, if those `seen` show which.

    Seeing only 1 and 2 of three categories leaves open whether the third is 0 or 3.
    """
    from_zero = pd.RangeIndex(count)
    from_one = pd.RangeIndex(1, count + 1)
    if not len(seen) or (0 in seen and seen.isin(from_zero).all()):
        return from_zero
    if count in seen and seen.isin(from_one).all():
        return from_one
    return None
