"""The prior that only sets bounds."""

from typing import Any, Self

import numpy as np

from bayesfit._distributions import uniform
from bayesfit._distributions.base import ArrayDistribution
from bayesfit._errors import ModelError, as_floats, show
from bayesfit._numeric import FloatArray, IntArray
from bayesfit._usage import usage
from bayesfit.parameters import Interval
from bayesfit.priors._joint_prior import Term
from bayesfit.priors._proper import ProperPrior


class Uniform(ProperPrior):
    """A constant density between two bounds. The MAP is the best fit within them.

    With an infinite bound the prior is improper, and the evidence gives it a density of 1. So
    `Uniform(0, math.inf)` on `noise_sd` is flat in the sd, where `Flat()` is flat in its log.

    Parameters
    ----------
    lower, upper
        Each is a number, or one for each parameter as a sequence or a mapping by name.

    Examples
    --------
    >>> import bayesfit as bf
    >>> bf.fit(bf.likelihoods.Bernoulli(), Uniform(0, 0.5), [1, 1, 0]).map.tolist()
    [0.5]
    """

    unlabelled: uniform.Uniform
    _holds = (uniform.Uniform,)

    @usage("Uniform(0, 10), with both bounds. Either may be infinite, as in Uniform(0, math.inf).")
    def __init__(self, lower: Any, upper: Any) -> None:
        self._set(uniform.Uniform, lower=lower, upper=upper)
        self._check_order()

    def _numbers(self, field: str, value: Any) -> FloatArray:
        what = self._argument_in_words(field)
        bounds = as_floats(value, what)
        if np.isnan(bounds).any():
            raise ModelError(f"{what} must be a number, which may be infinite, not {show(value)}.")
        return bounds

    def _check_order(self) -> None:
        if not np.all(self.unlabelled.lower < self.unlabelled.upper):
            raise ModelError(f"Uniform's lower must lie below its upper, unlike in {self!r}.")

    def check_values(self) -> None:
        super().check_values()
        self._check_order()

    def _require_finite(self) -> None:
        """A bound may be infinite."""

    @property
    def lower(self) -> Any:
        """The lower bound: a float, or a Series by parameter."""
        return self._shown(self.unlabelled.lower)

    @property
    def upper(self) -> Any:
        """The upper bound: a float, or a Series by parameter."""
        return self._shown(self.unlabelled.upper)

    @property
    def support(self) -> Interval:  # type: ignore[override]
        """From the least lower bound to the greatest upper one."""
        return Interval(float(np.min(self.unlabelled.lower)), float(np.max(self.unlabelled.upper)))

    @property
    def is_level(self) -> bool:
        return True

    def as_terms(self, distribution: ArrayDistribution, positions: IntArray) -> tuple[Term, ...]:
        """A proper term for the parameters with two bounds, and an improper one for those with one.

        A parameter without any is flat, and so has no term.
        """
        terms: list[Term] = []
        for places, whole in super().as_terms(distribution, positions):
            lower, upper = (np.broadcast_to(end, whole.shape)[0] for end in whole.support())
            n_bounds = np.isfinite([lower, upper]).sum(0)
            parts = np.flatnonzero(n_bounds == 2), np.flatnonzero(n_bounds == 1)
            terms += [Term(places[cells], whole.columns(cells)) for cells in parts if len(cells)]
        return tuple(terms)

    def _scaled(self, k: float) -> Self:
        raise ModelError(f"{self!r} has no strength to scale.")

    def sample(self, size: int, seed: int | np.random.Generator | None = None) -> Any:
        self._require_proper("draws")
        return super().sample(size, seed)

    def to_scipy(self) -> Any:
        self._require_proper("counterpart in SciPy")
        return super().to_scipy()

    def _require_proper(self, wanted: str) -> None:
        if not self.unlabelled.is_proper:
            raise ModelError(f"{self!r} is improper, so it has no {wanted}. Give it finite bounds.")
