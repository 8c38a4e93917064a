"""One declared parameter, and all of a model's laid end to end."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property

import numpy as np

from bayesfit._errors import DataError, ModelError, listing, show
from bayesfit._numeric import BoolArray, FloatArray, IntArray
from bayesfit.parameters._supports import REAL, Support


@dataclass(frozen=True)
class Parameter:
    """A number, or a vector, that a model estimates.

    Parameters
    ----------
    name
        The keyword under which `logpdf` gets it, and for a number its row in the results.
    support
        Where it lives, such as `REAL` or `POSITIVE`.
    auxiliary
        True for a parameter that stays flat unless `priors.ByName` names it, such as a noise
        scale. A plain prior such as `Gaussian(sd=1)` describes all the others.
    entries
        For a vector, the names of its rows in the results. `logpdf` gets the entries along the
        first axis, so that `cuts[0]` is the first.
    start
        Where a search begins. By default the best of several guesses from the size of y.

    Examples
    --------
    >>> from bayesfit.parameters import ORDERED
    >>> Parameter("cuts", ORDERED, entries=("low|mid", "mid|high")).names
    ('low|mid', 'mid|high')
    """

    name: str
    support: Support = REAL
    _: KW_ONLY
    auxiliary: bool = False
    entries: tuple[Hashable, ...] | None = None
    start: float | Sequence[float] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.support, Support):
            raise ModelError(
                f"The support of {show(self.name)} must be one such as parameters.POSITIVE, not "
                f"{show(self.support)}."
            )
        # As tuples, so that a parameter can be hashed.
        if self.entries is not None:
            object.__setattr__(self, "entries", tuple(self.entries))
        if self.start is not None and np.ndim(self.start):
            object.__setattr__(self, "start", tuple(np.ravel(self.start).tolist()))

    @property
    def names(self) -> tuple[Hashable, ...]:
        """Its rows in the results."""
        return (self.name,) if self.entries is None else self.entries


@dataclass(frozen=True, eq=False)
class ParameterVector:
    """A model's parameters as one vector, theta. A regression's coefficients come first."""

    declared: tuple[Parameter, ...]
    intercepts: Sequence[int] = ()
    """The positions of the coefficients that stay flat unless a prior names them."""
    columns: tuple[Hashable, ...] = ()
    """The column of X behind each coefficient, where several classes share a column."""

    def __post_init__(self) -> None:
        if len(set(self.names)) == len(self.names):
            return
        twice = [name for name, count in Counter(self.names).items() if count > 1]
        mend = "Rename the column."
        if any(str(name).startswith("intercept") for name in twice):
            mend = "Rename the column or, if it is a column of ones, pass intercept=False."
        raise DataError(f"Two parameters would be named {listing(twice)}. {mend}")

    @cached_property
    def names(self) -> tuple[Hashable, ...]:
        return sum((parameter.names for parameter in self.declared), ())

    @property
    def size(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[tuple[Parameter, slice]]:
        """Each parameter, with its place in theta."""
        start = 0
        for parameter in self.declared:
            stop = start + len(parameter.names)
            yield parameter, slice(start, stop)
            start = stop

    @cached_property
    def primary(self) -> list[Parameter]:
        """The parameters that a plain prior describes."""
        return [parameter for parameter in self.declared if not parameter.auxiliary]

    @cached_property
    def is_auxiliary(self) -> BoolArray:
        mask = np.zeros(self.size, bool)
        for parameter, place in self:
            mask[place] = parameter.auxiliary
        return mask

    @cached_property
    def is_intercept(self) -> BoolArray:
        mask = np.zeros(self.size, bool)
        mask[list(self.intercepts)] = True
        return mask

    @cached_property
    def described(self) -> IntArray:
        """The positions of the entries that a prior describes without naming them."""
        return np.flatnonzero(~self.is_auxiliary & ~self.is_intercept)

    def by_name(self, theta: FloatArray) -> dict[str, FloatArray]:
        """The keywords for `logpdf`, from an array whose last axis is theta.

        That axis stays, with length 1, to stand for the rows. A vector's entries come first.
        """
        values = {}
        for parameter, place in self:
            own = theta[..., place]
            if parameter.entries is not None:
                own = np.moveaxis(own[..., None], -2, 0)
            values[parameter.name] = own
        return values
