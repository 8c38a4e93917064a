"""What every prior declares, and how it is lined up with a model's parameters."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.distribution import Distribution, labelled
from bayesfit._distributions.labels import Labels
from bayesfit._errors import ModelError, show
from bayesfit._numeric import BoolArray, FloatArray, IntArray
from bayesfit._values import Value
from bayesfit.parameters import REAL, Interval, Support
from bayesfit.parameters._parameter import ParameterVector
from bayesfit.priors._density import Density, FromDensity
from bayesfit.priors._joint_prior import JointPrior, Term, terms_for
from bayesfit.priors._units import Units

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Prior(Value):
    """What is believed of a likelihood's parameters before the data.

    A new prior defines `logpdf` for one number, and says where that lives. It then serves for
    each parameter in turn, or inside `ByName`. Quadrature finds its normalising constant.

    Attributes
    ----------
    support
        One from `bayesfit.parameters`, such as `POSITIVE` or `Interval(-1, 1)`. It must lie
        within that of the parameters.
    log_concave
        Whether `logpdf` is concave. If not, the search for a mode has several starts.

    Examples
    --------
    >>> import bayesfit as bf
    >>> class HalfCauchy(Prior):
    ...     support = bf.parameters.POSITIVE
    ...     def logpdf(self, x):
    ...         return -np.log1p(x**2)
    >>> bf.fit(bf.likelihoods.Poisson(), HalfCauchy(), [3, 5]).map.round(3).tolist()
    [3.095]
    """

    support: Support = REAL
    log_concave: bool = False

    def __init_subclass__(cls) -> None:
        if not isinstance(cls.support, Support | property):
            raise ModelError(
                f"{cls.__name__}'s support must be one such as parameters.POSITIVE or "
                f"parameters.Interval(0, 10), not {show(cls.support)}."
            )

    def logpdf(self, x: Any) -> Any:
        """The log density, up to a constant.

        Parameters
        ----------
        x
            An array of values.

        Returns
        -------
        ndarray
            Of the same shape.
        """
        raise ModelError(f"{self!r} has no logpdf(). A prior of your own must define it.")

    def derivatives(self, x: FloatArray) -> tuple[FloatArray, FloatArray] | None:
        """The first two derivatives of `logpdf`. By default they are taken by differences.

        Parameters
        ----------
        x
            An array of values.

        Returns
        -------
        (ndarray, ndarray) or None
        """
        return None

    def scaled(self, k: float) -> "Prior":
        """The prior with `k` times the weight, about the same centre.

        Parameters
        ----------
        k
            What the pseudo-counts, the precision or the penalty is multiplied by. For a prior of
            your own it is the power to which the density is raised.

        Returns
        -------
        Prior

        Examples
        --------
        >>> from bayesfit import priors
        >>> priors.Beta(2, 6).scaled(10), priors.Gaussian(sd=2).scaled(4)
        (Beta(a=20, b=60), Gaussian(mean=0, sd=1))
        """
        if not 0 < k < np.inf:
            raise ModelError(f"A prior's strength is scaled by a number above 0, not {show(k)}.")
        return self._scaled(float(k))

    def _scaled(self, k: float) -> "Prior":
        return self if k == 1 else Tempered(self, k)

    def plot(self, ax: "Axes | None" = None, *, parameter: Hashable | None = None) -> "Axes":
        """Draw its density, or for `ByName` that of each parameter. An improper one is dotted.

        Parameters
        ----------
        ax
            Where to draw. By default a new figure is made.
        parameter
            The one parameter to show, of a prior that names several.

        Returns
        -------
        matplotlib.axes.Axes

        Raises
        ------
        ModelError
            For `Flat`, `Jeffreys`, `Weak` and `Hierarchical`, which have a density only in a fit.
            `bayesfit.plots.update` draws that.

        Examples
        --------
        >>> from bayesfit.priors import ByName, Gaussian, HalfCauchy
        >>> prior = ByName({"noise_sd": HalfCauchy(scale=2)}, default=Gaussian(sd=1))
        >>> [label.get_text() for label in prior.plot().get_yticklabels()]
        ['noise_sd', '(default)']
        """
        # Drawing is a higher layer, so it is found by name, and loaded on first use.
        return resolve_name("bayesfit._drawing.distribution:draw_prior")(self, parameter, ax)

    # What a picture asks of a prior.

    stated_for = "value"
    """What it is the distribution of, as the label of an axis."""

    def as_distribution(self) -> Distribution:
        """The distribution that it states, before it has met a model or any data."""
        return labelled(self.for_groups(None), Labels(), is_prior=True)

    @property
    def priors_by_name(self) -> Mapping[Hashable, "Prior"]:
        """The priors that it is made of, if it gives each parameter its own."""
        return {}

    # What a fit asks of a prior. The defaults are those of a prior for one number at a time.

    def supports(self, parameters: ParameterVector) -> bool:
        """Whether it can be the prior of these parameters."""
        return all(self.lies_within(parameter.support) for parameter in parameters.primary)

    def lies_within(self, support: Support) -> bool:
        """Whether it can be the prior of one entry of a parameter that lives there."""
        return support.includes(self.support) and support.takes_scalar_priors and self.is_scalar

    def bind(self, parameters: ParameterVector, groups: pd.Index | None) -> JointPrior:
        """The prior of a model with these parameters and groups."""
        terms = self.as_terms(self.for_groups(groups), parameters.described)
        return JointPrior(parameters.size, terms)

    def as_terms(self, distribution: ArrayDistribution, positions: IntArray) -> tuple[Term, ...]:
        """Its `distribution`, as the prior of the parameters at these positions."""
        return terms_for(distribution, positions)

    def for_groups(self, groups: pd.Index | None) -> ArrayDistribution:
        """Its distribution, with one row for all the groups or one for each."""
        interval = Interval(self.support.lower, self.support.upper)
        density = Density(self.logpdf, self.derivatives, interval, self.log_concave)
        density.check(repr(self))
        return FromDensity(density)

    def of_group(self, groups: pd.Index | None, g: int) -> "Prior":
        """The prior of the group numbered g among a model's `groups`."""
        return self

    def for_noise(self, variance: float | None, conventions: Collection[str]) -> "Prior":
        """The prior for a likelihood of this noise variance. Only a penalty's depends on that."""
        return self

    def in_units(self, units: Units) -> "Prior":
        """The prior for data of these units. Only one that `takes_units_from_data` changes."""
        return self

    def terms_beside(self, parameters: ParameterVector, is_named: BoolArray) -> tuple[Term, ...]:
        """As a default in `ByName` that is no prior of one number, those of all the rest."""
        return ()

    def explained(self, parameters: ParameterVector, is_named: BoolArray) -> list[str]:
        """For a printed fit, what it amounts to, if its own arguments do not show that."""
        return []

    def categories(self, seen: pd.Index, fixed: bool) -> pd.Index:
        """A model's categories, given those in the data or, if `fixed`, in the likelihood."""
        return seen

    @property
    def is_scalar(self) -> bool:
        """Whether it is the distribution of one number."""
        return self.support.takes_scalar_priors

    @property
    def is_flat(self) -> bool:
        return False

    @property
    def is_level(self) -> bool:
        """Whether its density is constant where it is not zero, so that it has no strength."""
        return self.is_flat

    @property
    def is_jeffreys(self) -> bool:
        return False

    @property
    def is_hierarchical(self) -> bool:
        return False

    @property
    def takes_units_from_data(self) -> bool:
        return False

    @property
    def is_on_noise_sd(self) -> bool:
        """Whether it describes an unknown Gaussian noise by its sd, without naming that."""
        return False

    @property
    def describes_slopes(self) -> bool:
        """Whether it is meant for the coefficients that it does not name."""
        return True

    @property
    def named_parameters(self) -> Collection[Hashable]:
        return ()

    @property
    def exceptions(self) -> Mapping[Hashable, tuple[pd.Index, "Prior"]]:
        """By a parameter's name, some groups and the prior that it has in those alone."""
        return {}

    @property
    def goes_by_position(self) -> bool:
        """Whether it gives several parameters their own values without naming them."""
        return False


@dataclass(frozen=True)
class Tempered(Prior):
    """A prior whose density is raised to the power k."""

    prior: Prior
    k: float

    @property
    def support(self) -> Support:  # type: ignore[override]
        return self.prior.support

    @property
    def log_concave(self) -> bool:  # type: ignore[override]
        return self.prior.log_concave

    def logpdf(self, x: FloatArray) -> FloatArray:
        return self.k * self.prior.logpdf(x)

    def derivatives(self, x: FloatArray) -> tuple[FloatArray, FloatArray] | None:
        known = self.prior.derivatives(x)
        return None if known is None else (self.k * known[0], self.k * known[1])

    def _scaled(self, k: float) -> Prior:
        return self.prior.scaled(self.k * k)

    def __repr__(self) -> str:
        return f"{self.prior!r}.scaled({self.k:.6g})"


class BuiltIn(Prior):
    """A prior whose closed forms and derivatives rest on its density, which is therefore fixed."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "logpdf" in vars(cls):
            raise TypeError(
                f"{cls.__name__} cannot redefine logpdf, since a fit would go on using the closed "
                "forms of its parent's. Subclass priors.Prior instead."
            )

    def _scaled(self, k: float) -> Prior:
        raise ModelError(f"{self!r} has no strength to scale.")
