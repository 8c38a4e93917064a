"""A prior lined up with a model's parameters: independent terms, and the rest flat."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._numeric import BoolArray, FloatArray, IntArray


class Term(NamedTuple):
    """The distribution of the parameters at `positions`: one row for all groups, or one each."""

    positions: IntArray
    distribution: ArrayDistribution


def terms_for(distribution: ArrayDistribution, positions: IntArray) -> tuple[Term, ...]:
    """The term that gives `distribution` to those parameters, to each if it is of only one."""
    if not len(positions):
        return ()
    if len(positions) > 1 and distribution.shape[1] == 1:
        distribution = distribution.columns(np.zeros(len(positions), np.intp))
    return (Term(positions, distribution),)


@dataclass(frozen=True, eq=False)
class JointPrior:
    """The prior of a vector of `size` parameters. Those that no term covers are flat."""

    size: int
    terms: tuple[Term, ...] = ()
    scaled_by: int | None = None
    """The position of a variance that multiplies the covariance of the terms before it."""
    jeffreys: bool = False
    """Whether it is Jeffreys' prior, whose density only the likelihood knows."""
    power: float = 1.0
    """What the log density is multiplied by. Such a prior serves only for a mode."""
    is_hierarchical: bool = False
    """Whether the parameters come from a population that is learnt. It then has no terms."""
    exceptions: tuple[tuple[BoolArray, Term], ...] = ()
    """Marks some groups, and gives a term that `group` puts in the place of the usual one there."""

    def to_the_power(self, k: float) -> "JointPrior":
        return replace(self, power=k * self.power)

    def of_groups(self, index: IntArray) -> "JointPrior":
        """The usual prior of some groups, without any `exceptions`."""
        terms = [Term(positions, own.of_groups(index)) for positions, own in self.terms]
        return replace(self, terms=tuple(terms), exceptions=())

    def group(self, g: int) -> "JointPrior":
        """The prior of the group numbered g."""
        joint = self.of_groups(np.array([g]))
        for is_excepted, term in self.exceptions:
            if is_excepted[g]:
                rest = joint.flat_in(np.isin(np.arange(self.size), term.positions))
                joint = replace(rest, terms=(*rest.terms, term))
        return joint

    def restricted(self, kept: BoolArray) -> "JointPrior | None":
        """The prior of the kept parameters, or None if it ties them to the others.

        If the variance in `scaled_by` is left out, the terms are those at a variance of 1. If the
        slopes are, a term of `centred_cuts` is that at slopes of 0.
        """
        if kept.all():
            return self
        new_positions = np.cumsum(kept) - 1
        terms = []
        for positions, distribution in self.terms:
            own = kept[positions]
            if own.all():
                terms.append(Term(new_positions[positions], distribution))
            elif own.any() and not distribution.is_independent:
                return None
            elif own.any():
                part = distribution.columns(np.flatnonzero(own))
                terms.append(Term(new_positions[positions[own]], part))
        return replace(self, size=int(kept.sum()), terms=tuple(terms), scaled_by=None)

    def flat_in(self, chosen: BoolArray) -> "JointPrior":
        """The prior without what it says of the chosen parameters, which must be independent."""
        terms = []
        for positions, distribution in self.terms:
            kept = np.flatnonzero(~chosen[positions])
            if len(kept) == len(positions):
                terms.append(Term(positions, distribution))
            elif len(kept):
                terms.append(Term(positions[kept], distribution.columns(kept)))
        return replace(self, terms=tuple(terms))

    def marginal(self, position: int) -> ArrayDistribution | None:
        """What its term says of one parameter, or None if that is flat."""
        for positions, distribution in self.terms:
            if position in positions:
                if len(positions) == 1 and distribution.is_independent:
                    return distribution
                return distribution.columns(np.flatnonzero(positions == position))
        return None

    @cached_property
    def centred_cuts(self) -> Term | None:
        """The term of cut points that are measured at some columns' values. Slopes come first."""
        for term in self.terms:
            if term.distribution.measured_at is not None and term.positions[0] > 0:
                return term
        return None

    def _with_cuts_centred(self, theta: FloatArray) -> FloatArray:
        if self.centred_cuts is None:
            return theta
        positions, distribution = self.centred_cuts
        means = np.asarray(distribution.measured_at)
        centred = np.array(theta)
        centred[..., positions] -= theta[..., : len(means)] @ means[:, None]
        return centred

    @property
    def is_flat(self) -> bool:
        return not self.terms and not self.jeffreys and not self.is_hierarchical

    @cached_property
    def uncovered(self) -> BoolArray:
        """Marks the parameters that no term covers."""
        mask = np.ones(self.size, bool)
        for positions, _ in self.terms:
            mask[positions] = False
        return mask

    @property
    def flat(self) -> IntArray:
        """The positions of those parameters."""
        return np.flatnonzero(self.uncovered)

    @property
    def improper(self) -> BoolArray:
        """Marks the parameters that are flat, or whose term has no finite integral."""
        mask = self.uncovered.copy()
        for positions, distribution in self.terms:
            mask[positions] = not distribution.is_proper
        return mask

    @property
    def distributions(self) -> list[ArrayDistribution]:
        return [term.distribution for term in self.terms]

    @property
    def is_gaussian(self) -> bool:
        return all(own.is_gaussian for own in self.distributions)

    @property
    def is_independent(self) -> bool:
        return all(own.is_independent for own in self.distributions)

    @property
    def is_quadratic(self) -> bool:
        """Whether it is a ridge, a lasso or an elastic net."""
        return all(own.is_quadratic for own in self.distributions)

    @property
    def is_scale_mixture(self) -> bool:
        return all(own.is_scale_mixture for own in self.distributions)

    @property
    def is_log_concave(self) -> bool:
        return all(own.is_log_concave for own in self.distributions)

    @property
    def is_uniform(self) -> bool:
        return bool(self.terms) and all(own.is_uniform for own in self.distributions)

    @property
    def is_point(self) -> bool:
        """Whether it leaves no doubt about some parameter."""
        return any(own.is_point for own in self.distributions)

    def centre(self) -> FloatArray:
        """The medians, of shape (1 or groups, parameters), with zero for what is flat."""
        groups = max((own.shape[0] for own in self.distributions), default=1)
        centre = np.zeros((max(groups, 1), self.size))
        for positions, distribution in self.terms:
            centre[:, positions] = distribution.centre()
        return centre

    def bounds(self) -> tuple[FloatArray, FloatArray]:
        """The least and the greatest value that it allows each parameter."""
        lower = np.full(self.size, -np.inf)
        upper = np.full(self.size, np.inf)
        for positions, distribution in self.terms:
            if distribution.is_independent:
                lower[positions], upper[positions] = map(np.ravel, distribution.support())
        return lower, upper

    @cached_property
    def poles(self) -> BoolArray:
        """Marks the bounds at which one group's density is infinite, as a Gamma's can be at 0.

        The first row is for the lower bounds, and the second for the upper.
        """
        is_pole = np.zeros((2, self.size), bool)
        ends = np.array(self.bounds())
        for positions, distribution in self.terms:
            own = ends[:, positions]
            if np.isfinite(own).any():
                with np.errstate(all="ignore"):  # the logs of zero
                    is_pole[:, positions] = np.isposinf(distribution.logpdf(own[:, None])[:, 0])
        return is_pole

    def l1_weights(self) -> FloatArray:
        """One group's weight of |theta - centre| in -log density, for each parameter."""
        weights = np.zeros(self.size)
        for positions, distribution in self.terms:
            weights[positions] = np.ravel(distribution.l1_weight)
        return weights

    def precision_root(self) -> FloatArray:
        """For Gaussian terms, the rows U that make U @ (theta - centre) standard normal."""
        root = np.zeros((len(self.centre()), self.size - len(self.flat), self.size))
        first = 0
        for positions, distribution in self.terms:
            rows = first + np.arange(len(positions))
            root[:, rows[:, None], positions] = distribution.precision_root()
            first += len(positions)
        return root

    def log_stretch(self, theta: FloatArray) -> FloatArray:
        """What takes `logpdf` to the density on the scales that the prior was stated on.

        For a prior on the root t of x, that is log(dx / dt), where dx / dt = 2 t.
        """
        total = np.zeros(theta.shape[:-1])
        for positions, distribution in self.terms:
            if distribution.is_stated_on_root:
                total = total + np.log(2 * np.sqrt(theta[..., positions])).sum(-1)
        return total

    def logpdf(self, theta: FloatArray) -> FloatArray:
        """The terms' log density, for `theta` of shape (..., groups, parameters)."""
        total = np.zeros(theta.shape[:-1])
        theta = self._with_cuts_centred(theta)
        for positions, distribution in self.terms:
            values = theta[..., positions]
            if self.scaled_by is not None and positions[0] < self.scaled_by:
                sd = np.sqrt(theta[..., self.scaled_by, None])
                values = distribution.centre() + (values - distribution.centre()) / sd
                total = total - len(positions) * np.log(sd[..., 0])
            total = total + distribution.joint_logpdf(values)
        return total
