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
from bayesfit._functions.base import LikelihoodFunction
from bayesfit._numeric import Array
from bayesfit._usage import usage
from bayesfit.priors._base import ProperPrior
from bayesfit.priors._elicit import positive_root, tail_of


class Beta(ProperPrior):
    """Density proportional to p^(a - 1) (1 - p)^(b - 1).

    `a` and `b` may be Series by group.

    Examples
    --------
    >>> Beta(2, 6).mean()
    0.25
    """

    unlabelled: beta.Beta
    _holds = (beta.Beta,)
    _supports = frozenset({"probability"})
    _powers = {"a": 1, "b": 1}  # noqa: RUF012

    @usage("Beta(a, b), as in Beta(2, 2), or Beta.from_mean_sd(0.5, 0.1).")
    def __init__(self, a: Any, b: Any) -> None:
        self._set_by_group(beta.Beta, a=a, b=b)

    @property
    def a(self) -> Any:
        return self._shown(self.unlabelled.a)

    @property
    def b(self) -> Any:
        return self._shown(self.unlabelled.b)

    @property
    def _is_uniform(self) -> bool:
        return bool(np.all(self.unlabelled.a == 1) and np.all(self.unlabelled.b == 1))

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
    _supports = frozenset({"simplex"})
    _powers = {"alpha": 1}  # noqa: RUF012

    @usage("Dirichlet({'a': 1, 'b': 2}), or Dirichlet(1) for one value for all.")
    def __init__(self, alpha: Any) -> None:
        self._set(beta.Dirichlet, alpha=alpha)
        self.by_position = not hasattr(alpha, "keys")

    by_position = False

    @property
    def alpha(self) -> Any:
        return self._shown(self.unlabelled.alpha)

    @property
    def _is_uniform(self) -> bool:
        return bool(np.all(self.unlabelled.alpha == 1))

    def _categories(self, seen: pd.Index, fixed: bool) -> pd.Index:
        """The model's categories, given those in the data or, if `fixed`, in the likelihood."""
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

    def _distribution_of(self, function: LikelihoodFunction) -> beta.Dirichlet:
        return beta.Dirichlet(self._alpha(function.labels))

    def _alpha(self, labels: Labels) -> Array:
        """The concentrations in the order of a model's categories."""
        alpha = self._for_groups(labels.groups).parameters["alpha"]
        names: tuple[Hashable, ...] = labels.names or ()
        if self.by_position:
            return np.broadcast_to(alpha, (len(alpha), len(names)))
        return alpha[:, self.labels.name_index.get_indexer(labels.name_index)]
