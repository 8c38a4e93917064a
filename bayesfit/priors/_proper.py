"""Priors that are distributions too: checking their arguments, and matching their labels."""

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
from bayesfit._errors import ModelError, listing, real
from bayesfit._numeric import FloatArray, IntArray
from bayesfit.parameters._parameter import ParameterVector
from bayesfit.priors._base import BuiltIn, Prior
from bayesfit.priors._elicit import Penalty
from bayesfit.priors._joint_prior import JointPrior

NAMES_SHOWN = 30
"""Of a model's parameters, in a message that helps to find a misspelt one."""


class ProperPrior(Distribution, BuiltIn):
    """A proper prior. A closed-form posterior is one too, and can be the next prior."""

    _powers: ClassVar[Mapping[str, float]] = {}
    """The power of k by which `scaled(k)` multiplies each field of the distribution."""
    _keeps_to_its_kind: ClassVar[bool] = False
    """Whether a parameter with a wider range must be named in `ByName` to get this prior.

    A plain Beta for a rate, or an InverseGamma for a mean, is more likely a slip than a belief.
    """
    _penalty: Penalty | None = None
    """What `from_penalty` assumed, if that made this prior."""
    _is_prior = True

    # Taking the constructor's arguments.

    def _set(self, kind: type[ArrayDistribution], **arguments: Any) -> None:
        """Hold a distribution whose fields are numbers, or lists or mappings by parameter."""
        mappings = [value for value in arguments.values() if is_named(value)]
        names = tuple(mappings[0].keys()) if mappings else None
        fields = {field: self._vector(field, value, names) for field, value in arguments.items()}
        sizes = {vector.size for vector in fields.values()} - {1}
        if len(sizes) > 1:
            raise ModelError(
                f"{type(self).__name__}'s arguments differ in length: {listing(sizes)}."
            )
        if not names and sizes:
            names = tuple(range(max(sizes)))
        self.unlabelled = kind(**fields)
        self.labels = Labels(None, names)

    def _vector(self, field: str, value: Any, names: tuple[Hashable, ...] | None) -> FloatArray:
        """An argument as one row of numbers, in the order of `names` if it is a mapping."""
        what = self._argument_in_words(field)
        if is_named(value):
            assert names is not None
            if len(value) != len(set(names)) or set(value.keys()) != set(names):
                raise ModelError(f"{what} must name each of {listing(names)} once.")
            value = list(map(dict(value).get, names))
        array = self._numbers(field, value)
        if array.ndim > 1 or not array.size:
            raise ModelError(f"{what} must be a number, or a list or mapping of numbers.")
        return array.reshape(1, -1)

    def _numbers(self, field: str, value: Any) -> FloatArray:
        """An argument as an array, if its values are ones that the field can have."""
        return real(value, self._argument_in_words(field), positive=field != "loc")

    def _argument_name(self, field: str) -> str:
        """The constructor's name for a field of the distribution."""
        return field

    def _argument_in_words(self, field: str) -> str:
        return f"{type(self).__name__}'s {self._argument_name(field)}"

    def _arguments(self) -> dict[str, Any]:
        fields = self.unlabelled.parameters
        return {self._argument_name(field): self._shown(fields[field]) for field in fields}

    def check_values(self) -> None:
        """Make the constructor's checks, on a prior that was put together from a file."""
        for field, value in self.unlabelled.parameters.items():
            what = self._argument_in_words(field)
            is_zero_sd = field == "scale" and self.unlabelled.is_point and np.all(value >= 0)
            if np.ndim(value) == 3:
                _check_matrices(field, real(value, what, positive=False), what)
            elif not is_zero_sd:
                self._numbers(field, value)
        groups, names = self.labels.groups, self.labels.names
        shape = (1 if groups is None else len(groups), len(names) if names else 1)
        if self.unlabelled.shape != shape:
            raise ModelError(f"{type(self).__name__}'s values do not match its labels.")

    # Changing its strength.

    def _scaled(self, k: float) -> Self:
        fields = self.unlabelled.parameters
        powered = {field: fields[field] * k ** self._powers.get(field, 0) for field in fields}
        scaled = copy(self)
        scaled.unlabelled = type(self.unlabelled)(**powered)
        return scaled

    def _as_penalty(self, penalty: Penalty) -> Self:
        self._penalty = penalty
        return self

    def for_noise(self, variance: float | None, conventions: Collection[str]) -> Self:
        penalty = self._penalty
        if penalty is None or (penalty.sd_was_given and penalty.convention not in conventions):
            return self
        if variance is None:
            raise ModelError(
                "A penalty on the mean squared error is a prior only for a known noise sd. Give "
                "the likelihood sd=, or use FromLoss(losses.Squared())."
            )
        # The MAP stays put if the log prior is divided by the variance, as the log likelihood is.
        scaled = self._scaled(penalty.variance / variance)
        return scaled._as_penalty(penalty._replace(variance=variance))

    def as_distribution(self) -> Distribution:
        return self

    # Lining up with a model.

    def supports(self, parameters: ParameterVector) -> bool:
        own = self.support
        for parameter in parameters.primary:
            support = parameter.support
            if not support.takes_scalar_priors or not support.includes(own):
                return False
            if self._keeps_to_its_kind and not own.includes(support):
                return False
        return True

    def bind(self, parameters: ParameterVector, groups: pd.Index | None) -> JointPrior:
        distribution = self.for_groups(groups)
        covered = self._cover(parameters, distribution.shape[1])
        return JointPrior(parameters.size, self.as_terms(distribution, covered))

    def for_groups(self, groups: pd.Index | None) -> ArrayDistribution:
        if self.labels.names is not None:  # only a posterior can be NaN, and it has names
            self._require_finite()
        own = self.labels.groups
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

    def of_group(self, groups: pd.Index | None, g: int) -> Self:
        if self.labels.groups is None:
            return self
        own = copy(self)
        own.unlabelled = self.for_groups(groups).rows(np.array([g]))
        own.labels = Labels(None, self.labels.names)
        return own

    def _require_finite(self) -> None:
        fields = self.unlabelled.parameters.values()
        if not all(np.isfinite(v).all() for v in fields if isinstance(v, np.ndarray)):
            raise ModelError("That posterior does not exist, so it cannot be a prior.")

    def _cover(self, parameters: ParameterVector, count: int) -> IntArray:
        """The positions, among a model's parameters, of this prior's first `count` cells."""
        needed = parameters.described
        own = (self.labels.names or ())[:count]
        # The posterior of one mean serves for each coefficient, as one number would.
        is_a_mean = own == ("mean",) and "mean" not in parameters.names
        if self._has_names and not is_a_mean:
            return _positions_by_name(own, parameters, needed)
        if count not in (1, len(needed)):
            names = listing(parameters.names[j] for j in needed)
            message = f"The prior has {count} values for the {len(needed)} parameters {names}."
            if len(parameters.intercepts):
                message += " The intercept is flat unless the prior names it."
            raise ModelError(message)
        return needed

    @property
    def _has_names(self) -> bool:
        """Whether its values go by name. Those that go by position are named 0, 1, 2 and so on."""
        names = self.labels.names
        return names is not None and names != tuple(range(len(names)))

    @property
    def is_scalar(self) -> bool:
        return self.unlabelled.shape[1] == 1

    @property
    def named_parameters(self) -> Collection[Hashable]:
        return (self.labels.names or ()) if self._has_names else ()

    @property
    def goes_by_position(self) -> bool:
        if self.labels.names is None or self._has_names:
            return False
        # Values that are all alike, as in Gaussian(sd=[1, 1]), mean the same in any order.
        fields = self.unlabelled.parameters.values()
        vectors = [field for field in fields if np.ndim(field) and np.shape(field)[-1] > 1]
        return any(np.ndim(vector) > 2 or np.ptp(vector) > 0 for vector in vectors)


class ByGroup(ProperPrior):
    """A prior for one parameter of any name, whose arguments may differ by group."""

    def _set(self, kind: type[ArrayDistribution], **arguments: Any) -> None:
        by_group = [value for value in arguments.values() if is_named(value)]
        for value in arguments.values():
            if not isinstance(value, int | float) and not is_named(value) and np.ndim(value):
                raise ModelError(f"{type(self).__name__} takes numbers, or Series by group.")
        super()._set(kind, **arguments)
        if by_group:
            self.unlabelled = self.unlabelled.map(np.transpose)
            self.labels = Labels(pd.Series(by_group[0]).index)

    def bind(self, parameters: ParameterVector, groups: pd.Index | None) -> JointPrior:
        return Prior.bind(self, parameters, groups)

    @property
    def _has_names(self) -> bool:
        return False


def is_named(value: Any) -> bool:
    """Whether an argument is a mapping or a Series."""
    return hasattr(value, "keys")


def _positions_by_name(
    own: tuple[Hashable, ...], parameters: ParameterVector, needed: IntArray
) -> IntArray:
    place = {parameters.names[j]: j for j in np.flatnonzero(~parameters.is_auxiliary)}
    strangers = [name for name in own if name not in place]
    if strangers:
        raise ModelError(
            f"The prior names {listing(strangers)}, but the parameters are "
            f"{listing(place, NAMES_SHOWN)}."
        )
    covered = np.array([place[name] for name in own])
    left_out = np.setdiff1d(needed, covered)
    if len(left_out):
        names = listing(parameters.names[j] for j in left_out)
        raise ModelError(f"The prior says nothing of {names}.")
    return covered


def _check_matrices(field: str, matrices: FloatArray, what: str) -> None:
    """A `factor` is any square root of a covariance, and anything else is a covariance."""
    if field != "factor":
        for matrix in matrices:
            covariance(matrix, what)
    elif not np.linalg.slogdet(matrices)[0].all():
        raise ModelError(f"{what} must be the root of a positive definite matrix.")
