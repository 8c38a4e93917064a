"""Priors for a proportion, and for shares that sum to one."""

from collections.abc import Hashable
from typing import Any, Self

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
from bayesfit.priors._proper import ByGroup, ProperPrior


class Beta(ByGroup):
    """Density proportional to p^(a - 1) (1 - p)^(b - 1).

    `a` and `b` may be Series by group.

    Examples
    --------
    >>> Beta(2, 6).mean()
    0.25
    """

    unlabelled: beta.Beta
    _holds = (beta.Beta,)
    support = UNIT
    _powers = {"a": 1, "b": 1}  # noqa: RUF012

    @usage("Beta(a, b), as in Beta(2, 2), or Beta.from_mean_sd(0.5, 0.1).")
    def __init__(self, a: Any, b: Any) -> None:
        self._set(beta.Beta, a=a, b=b)

    @property
    def a(self) -> Any:
        return self._shown(self.unlabelled.a)

    @property
    def b(self) -> Any:
        return self._shown(self.unlabelled.b)

    @classmethod
    def from_mean_sd(cls, mean: float, sd: float) -> Self:
        """The Beta with this mean and standard deviation.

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
        total = mean * (1 - mean) / sd**2 - 1
        return cls(mean * total, (1 - mean) * total)

    @classmethod
    def from_interval(cls, lower: float, upper: float, mass: float = 0.95) -> Self:
        """The Beta with `mass` between the two values, and equal tails.

        Examples
        --------
        >>> belief = Beta.from_interval(0.02, 0.06, mass=0.9)
        >>> round(belief.a, 2), round(belief.b, 1)
        (9.06, 230.5)
        """
        tail = tail_of(lower, upper, mass, (0, 1))

        def b_for(a: float) -> float:
            return positive_root(lambda b: special.betainc(a, b, lower) - tail, a / lower)

        a = positive_root(lambda a: tail - special.betaincc(a, b_for(a), upper), 1.0)
        return cls(a, b_for(a))


class Dirichlet(ProperPrior):
    """Density proportional to the product of p_k^(alpha_k - 1).

    `alpha` is one number for every category, a mapping by label, or a sequence in the categories'
    order, if that is stated or they are numbers. A mapping's labels are categories even if the
    data has none of them.

    Examples
    --------
    >>> Dirichlet({"a": 1, "b": 3}).mean()["b"]
    np.float64(0.75)
    """

    unlabelled: beta.Dirichlet
    _holds = (beta.Dirichlet,)
    support = SIMPLEX
    _powers = {"alpha": 1}  # noqa: RUF012

    @usage("Dirichlet({'a': 1, 'b': 2}), or Dirichlet(1) for one value for all.")
    def __init__(self, alpha: Any) -> None:
        self._set(beta.Dirichlet, alpha=alpha)
        self.by_position = not hasattr(alpha, "keys")

    by_position = False

    @property
    def alpha(self) -> Any:
        return self._shown(self.unlabelled.alpha)

    def categories(self, seen: pd.Index, fixed: bool) -> pd.Index:
        own, count = self.labels.name_index if self.labels.names else None, self.unlabelled.shape[1]
        if own is None:
            return seen
        if self.by_position and count == len(seen):
            if self.goes_by_position and not fixed and not has_stated_order(seen):
                raise ModelError(
                    f"The prior's values go by position, but the categories {listing(seen)} have "
                    "no stated order. Give alpha as a mapping by label, or list them in order in "
                    "the likelihood's categories=."
                )
            return seen
        if not self.by_position:
            if len(strangers := seen[~seen.isin(own)]):
                raise DataError(
                    f"The data has the categories {listing(strangers)}, but the prior has only "
                    f"{listing(own)}. Add them to the prior, or mend the labels."
                )
            return seen if fixed and len(seen) == count else own.rename(None)
        for first in (0, 1):
            numbered = pd.RangeIndex(first, first + count)
            # Seeing only 1 and 2 of three categories leaves open whether the third is 0 or 3.
            telling = not len(seen) or (count if first else 0) in seen
            if not fixed and telling and seen.isin(numbered).all():
                return numbered
        raise ModelError(
            f"The prior has {count} values, but the categories are {listing(seen)}. Give alpha as "
            "a mapping by label, or list all the categories in the likelihood's categories=."
        )

    @property
    def is_scalar(self) -> bool:
        return False

    def supports(self, parameters: ParameterVector) -> bool:
        return [parameter.support for parameter in parameters.primary] == [SIMPLEX]

    def bind(self, parameters: ParameterVector, groups: pd.Index | None) -> JointPrior:
        """With the concentrations in the order of the model's categories."""
        alpha = self.for_groups(groups).parameters["alpha"]
        shares = np.flatnonzero(~parameters.is_auxiliary)
        if self.by_position:
            self._cover(parameters, alpha.shape[1])
            alpha = np.broadcast_to(alpha, (len(alpha), len(shares)))
        else:
            alpha = alpha[:, self._order_of(parameters.primary[0].names)]
        return JointPrior(parameters.size, (Term(shares, beta.Dirichlet(alpha)),))

    def _order_of(self, categories: tuple[Hashable, ...]) -> IntArray:
        own = self.labels.name_index
        order = own.get_indexer(Labels(None, categories).name_index)
        if len(order) != len(own) or (order < 0).any():
            raise ModelError(
                f"The prior names {listing(own)}, but the categories are {listing(categories)}."
            )
        return order
