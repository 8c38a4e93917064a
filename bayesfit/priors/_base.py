"""What all priors share: checking their arguments, and lining up with a model's labels."""

from collections.abc import Collection, Hashable, Mapping
from copy import copy
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from bayesfit._data.labels import positions
from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.distribution import Distribution
from bayesfit._distributions.labels import Labels
from bayesfit._distributions.wishart import covariance
from bayesfit._errors import ModelError, listing, real, show
from bayesfit._functions.base import LikelihoodFunction, Regression
from bayesfit._numeric import Array
from bayesfit.priors._elicit import Penalty
from bayesfit.priors._terms import JointPrior, Term

COEFFICIENTS = frozenset({"real", "location-variance"})


class Prior:
    """What is believed of a likelihood's parameters before the data."""

    _supports: ClassVar[frozenset[str]] = frozenset()
    """The kinds of parameter, as in `support`, that this prior can describe."""

    def scaled(self, k: float) -> Self:
        """The prior with `k` times the weight, about the same centre.

        That is `k` times the pseudo-counts, the precision or the penalty.

        Examples
        --------
        >>> from bayesfit import priors
        >>> priors.Beta(2, 6).scaled(10), priors.Gaussian(sd=2).scaled(4)
        (Beta(a=20, b=60), Gaussian(mean=0, sd=1))
        """
        if not 0 < k < np.inf:
            raise ModelError(f"A prior's strength is scaled by a number above 0, not {show(k)}.")
        return self._scaled(float(k))

    def _scaled(self, k: float) -> Self:
        raise ModelError(f"{self!r} has no strength to scale.")

    @property
    def _is_point(self) -> bool:
        """Whether it leaves no doubt at all."""
        return False

    @property
    def _describes_slopes(self) -> bool:
        """Whether it says something of the coefficients that it does not name."""
        return False

    @property
    def named_parameters(self) -> Collection[Hashable]:
        """The parameters that it names."""
        return ()

    @property
    def _is_uniform(self) -> bool:
        return False

    @property
    def goes_by_position(self) -> bool:
        """Whether it gives several parameters their own values without naming them."""
        return False

    def supports(self, function: LikelihoodFunction) -> bool:
        return function.support in self._supports

    def _terms(self, function: Regression) -> JointPrior:
        raise NotImplementedError

    def _distribution_of(self, function: LikelihoodFunction) -> ArrayDistribution | None:
        """Its distribution for the parameters of a likelihood function that is no regression,
        if it is a distribution.
        """
        return None

    def _for_noise(self, variance: float | None, conventions: Collection[str]) -> Self:
        """The prior for a likelihood of this noise variance. Only a penalty's depends on that."""
        return self


class ProperPrior(Prior, Distribution):
    """A proper prior, which is also a distribution."""

    _powers: ClassVar[Mapping[str, float]] = {}
    """The power of k by which `scaled(k)` multiplies each field of the distribution."""
    _penalty: Penalty | None = None
    """What `from_penalty` assumed, if that made this prior."""

    def _set(self, kind: type[ArrayDistribution], **arguments: Any) -> None:
        """Hold a distribution whose fields are numbers, or one for each parameter, by position
        or name.
        """
        names = next((tuple(v.keys()) for v in arguments.values() if _is_named(v)), None)
        fields = {field: self._vector(field, v, names) for field, v in arguments.items()}
        sizes = {v.size for v in fields.values()} - {1}
        if len(sizes) > 1:
            raise ModelError(
                f"{type(self).__name__}'s arguments differ in length: {listing(sizes)}."
            )
        self.unlabelled = kind(**fields)
        self.labels = Labels(None, names or (tuple(range(max(sizes))) if sizes else None))

    def _set_by_group(self, kind: type[ArrayDistribution], **arguments: Any) -> None:
        """Hold a distribution of one parameter, whose fields are numbers or Series by group."""
        given = [pd.Series(v).index for v in arguments.values() if _is_named(v)]
        if any(
            hasattr(v, "__len__") and np.ndim(v) and not _is_named(v) for v in arguments.values()
        ):
            raise ModelError(f"{type(self).__name__} takes numbers, or Series by group.")
        self._set(kind, **arguments)
        if given:
            self.unlabelled, self.labels = self.unlabelled.map(np.transpose), Labels(given[0])

    def _vector(self, field: str, value: Any, names: tuple[Hashable, ...] | None) -> Array:
        what = f"{type(self).__name__}'s {self._argument_name(field)}"
        if _is_named(value):
            assert names is not None
            if len(value) != len(set(names)) or set(value.keys()) != set(names):
                raise ModelError(f"{what} must name each of {listing(names)} once.")
            value = list(map(dict(value).get, names))
        array = real(value, what, positive=field != "loc")
        if array.ndim > 1 or not array.size:
            raise ModelError(f"{what} must be a number, or a list or mapping of numbers.")
        return array.reshape(1, -1)

    def _argument_name(self, field: str) -> str:
        return field

    def _arguments(self) -> dict[str, Any]:
        return {
            self._argument_name(f): self._shown(v) for f, v in self.unlabelled.parameters.items()
        }

    def _scaled(self, k: float) -> Self:
        scaled, fields = copy(self), self.unlabelled.parameters
        scaled.unlabelled = type(self.unlabelled)(
            **{f: v * k ** self._powers.get(f, 0) for f, v in fields.items()}
        )
        return scaled

    def _distribution_of(self, function: LikelihoodFunction) -> ArrayDistribution:
        return self._for_groups(function.labels.groups)

    def _as_penalty(self, penalty: Penalty) -> Self:
        self._penalty = penalty
        return self

    def _for_noise(self, variance: float | None, conventions: Collection[str]) -> Self:
        penalty = self._penalty
        if penalty is None or (penalty.sd_was_given and penalty.convention not in conventions):
            return self
        if variance is None:
            raise ModelError(
                "A penalty on the mean squared error is a prior only for a known noise sd. Give "
                "the likelihood sd=, or use FromLoss(losses.Squared())."
            )
        # The MAP stays put if the log prior is divided by the variance, as the log likelihood is.
        return self.scaled(penalty.variance / variance)._as_penalty(
            penalty._replace(variance=variance)
        )

    def _for_groups(self, groups: pd.Index | None) -> ArrayDistribution:
        """The distribution with one row, or one for each of the model's groups."""
        own = self.labels.groups
        if self.labels.names is not None:  # only a posterior can be NaN, and it has names
            self._check_proper()
        if own is None:
            return self.unlabelled
        if groups is None:
            raise ModelError("This prior differs by group, so the fit needs by= too.")
        if own.nlevels < groups.nlevels and set(own.names) <= set(groups.names):
            groups = groups.droplevel([name for name in groups.names if name not in own.names])
        index = positions(own, groups)
        if (index < 0).any():
            raise ModelError(
                "This prior differs by group, and has nothing for "
                f"{listing(groups[index < 0].unique())}."
            )
        return self.unlabelled.rows(index)

    def check_values(self) -> None:
        """Make the constructor's checks, on a prior that was put together from a file."""
        for field, value in self.unlabelled.parameters.items():
            what = f"{type(self).__name__}'s {self._argument_name(field)}"
            if np.ndim(value) == 3:
                self._check_matrices(field, real(value, what, positive=False), what)
            elif not (field == "scale" and self._is_point and (np.asarray(value) >= 0).all()):
                real(value, what, positive=field != "loc")
        groups, names = self.labels.groups, self.labels.names
        if self.unlabelled.shape != (1 if groups is None else len(groups), len(names or (0,))):
            raise ModelError(f"{type(self).__name__}'s values do not match its labels.")

    def _check_matrices(self, field: str, matrices: Array, what: str) -> None:
        """A `factor` is any square root of a covariance, and anything else is a covariance."""
        if field != "factor":
            for matrix in matrices:
                covariance(matrix, what)
        elif not np.linalg.slogdet(matrices)[0].all():
            raise ModelError(f"{what} must be the root of a positive definite matrix.")

    def _check_proper(self) -> None:
        fields = self.unlabelled.parameters.values()
        if not all(np.isfinite(v).all() for v in fields if isinstance(v, np.ndarray)):
            raise ModelError("That posterior does not exist, so it cannot be a prior.")

    @property
    def _named(self) -> bool:
        names = self.labels.names
        return names is not None and names != tuple(range(len(names)))

    @property
    def _describes_slopes(self) -> bool:
        return True

    @property
    def named_parameters(self) -> Collection[Hashable]:
        return (self.labels.names or ()) if self._named else ()

    @property
    def goes_by_position(self) -> bool:
        if self.labels.names is None or self._named:
            return False
        # Values that are all alike, as in Gaussian(sd=[1, 1]), mean the same in any order.
        vectors = [
            v for v in self.unlabelled.parameters.values() if np.ndim(v) and np.shape(v)[-1] > 1
        ]
        return any(np.ndim(v) > 2 or np.ptp(v) > 0 for v in vectors)

    def _cover(self, names: tuple[Hashable, ...], optional: Array, count: int) -> Array:
        """The positions, among a model's parameters, of this prior's first `count` cells."""
        needed = np.flatnonzero(~optional)
        own = (self.labels.names or ())[:count]
        if self._named and not (count == 1 and own[0] == "mean" and "mean" not in names):
            place = {name: j for j, name in enumerate(names)}
            if strangers := [name for name in own if name not in place]:
                raise ModelError(
                    f"The prior names {listing(strangers)}, but the parameters are "
                    f"{listing(names, 30)}."
                )
            index = np.array([place[name] for name in own])
            if len(left_out := np.setdiff1d(needed, index)):
                raise ModelError(
                    f"The prior says nothing of {listing(names[j] for j in left_out)}."
                )
            return index
        if count not in (1, len(needed)):
            flat = " The intercept is flat unless the prior names it." * bool(optional.any())
            raise ModelError(
                f"The prior has {count} values for the {len(needed)} parameters "
                f"{listing(names[j] for j in needed)}.{flat}"
            )
        return needed

    def _terms(self, function: Regression) -> JointPrior:
        distribution = self._for_groups(function.labels.groups)
        index = self._cover(function.coefficients, function.intercepts, distribution.shape[1])
        return JointPrior(len(function.intercepts), spread(distribution, index))


def spread(distribution: ArrayDistribution, index: Array) -> tuple[Term, ...]:
    """The term that gives `distribution` to the coefficients at `index`, repeated if it has one
    cell.
    """
    if not len(index):
        return ()
    return (
        Term(
            index,
            distribution
            if distribution.shape[1] == len(index)
            else distribution.columns(np.zeros(len(index), int)),
        ),
    )


def _is_named(value: Any) -> bool:
    return hasattr(value, "keys")
