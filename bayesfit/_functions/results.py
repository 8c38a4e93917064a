"""What is found out from a likelihood function, as arrays of shape (groups, parameters)."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._functions.rank import RowSpace
from bayesfit._numeric import BoolArray, FloatArray, Floats, IntArray, norm
from bayesfit.optimize import Result

Figure = TypeVar("Figure", int, float)

SEVERITY = {"undefined": 0, "exact": 1, "converged": 2, "diverged": 4}
"""Of a status. A group without a result comes lowest, so that it does not hide the others'."""
STOPPED_EARLY = 3
"""The severity of any other status, such as "max_iter"."""


class Flag(NamedTuple):
    """Something to tell the user. It becomes a note once its groups are given their labels."""

    code: str
    message: str
    groups: IntArray | None = None
    """The numbers of the groups that it concerns, or None for all."""
    warn: bool = False
    """Whether it is also raised as a `FitWarning`."""
    coefficients: IntArray | None = None
    """The positions of any that the data does not pin down. The remedy depends on their prior."""


def flag(code: str, where: BoolArray, message: str, warn: bool = False) -> tuple[Flag, ...]:
    """A flag for the groups that `where` marks, or nothing if it marks none."""
    if not np.any(where):
        return ()
    return (Flag(code, message, np.flatnonzero(where), warn),)


@dataclass(frozen=True, eq=False)
class Diagnostic:
    """How one result was computed. With groups, each figure is that of the worst group.

    It is not built directly: take one from `Fit.diagnostics`.

    Parameters
    ----------
    method
        Such as "closed form", or the name of a solver or a sampler.
    status
        "exact", "undefined", or one of those of `optimize.Result`. A numerical posterior is
        "converged", or "max_iter" if its budget ran out, or "diverged".
    n_iter
        A solver's iterations, or the length of a sampler's chains.
    optimality
        A solver's last optimality, which has no units.
    may_be_local
        Whether this is only the best mode from several starts, of a posterior that need not be
        log-concave.
    ess
        For draws, the least bulk effective sample size. For a quadrature rule in several
        parameters, the effective number of its nodes.
    tail_ess
        For draws, the least effective sample size for the lowest and the highest 5%.
    r_hat
        For draws, the largest rank-normalised R-hat.
    divergences
        For Hamiltonian Monte Carlo, how many trajectories ran away after the warm-up.
    mcse
        The largest numerical standard error of a mean, in posterior standard deviations.
    pareto_k
        The tail shape of the importance weights, for a normal approximation or for
        independence Metropolis.
    runs
        Each group's `optimize.Result`, or None for a group that needed no solver.
    groups
        The groups' labels, if there are any.

    Examples
    --------
    >>> import bayesfit as bf
    >>> bf.fit(bf.likelihoods.Bernoulli(), bf.priors.Beta(2, 2), [0, 1, 1]).diagnostics.map
    Diagnostic(method='closed form', status='exact')
    >>> logistic = bf.likelihoods.LogisticRegression()
    >>> fit = bf.fit(logistic, bf.priors.Gaussian(sd=1), [0, 1, 0, 1], X=[1, 2, 3, 4])
    >>> fit.diagnostics.map.status, fit.diagnostics.map.history.columns.tolist()
    ('converged', ['cost', 'gradient_norm', 'optimality'])
    """

    method: str = "closed form"
    status: str = "exact"
    n_iter: int = 0
    optimality: float = 0.0
    may_be_local: bool = False
    ess: float | None = None
    tail_ess: float | None = None
    r_hat: float | None = None
    divergences: int | None = None
    mcse: float | None = None
    pareto_k: float | None = None
    runs: Sequence[Result | None] = field(default=(), repr=False)
    groups: pd.Index | None = field(default=None, repr=False)

    @classmethod
    def of(cls, run: Result, may_be_local: bool = False) -> "Diagnostic":
        """That of one run of a solver."""
        return cls(run.method, run.status, run.n_iter, run.optimality, may_be_local, runs=[run])

    @classmethod
    def worst(cls, parts: Sequence["Diagnostic"], groups: pd.Index | None) -> "Diagnostic":
        """That of all the groups, from one for each."""
        distinct_methods = dict.fromkeys(part.method for part in parts)
        return cls(
            method=", ".join(distinct_methods),
            status=max((part.status for part in parts), key=_severity, default="exact"),
            n_iter=int(max((part.n_iter for part in parts), default=0)),
            optimality=max((part.optimality for part in parts), default=0.0),
            may_be_local=any(part.may_be_local for part in parts),
            ess=min(_known(part.ess for part in parts), default=None),
            tail_ess=min(_known(part.tail_ess for part in parts), default=None),
            r_hat=max(_known(part.r_hat for part in parts), default=None),
            divergences=max(_known(part.divergences for part in parts), default=None),
            mcse=max(_known(part.mcse for part in parts), default=None),
            pareto_k=max(_known(part.pareto_k for part in parts), default=None),
            runs=[part.runs[0] if part.runs else None for part in parts],
            groups=groups,
        )

    @property
    def history(self) -> pd.DataFrame:
        """The solver's cost, gradient norm and optimality, by any groups and by iteration."""
        by_group = {g: run.history for g, run in enumerate(self.runs) if run is not None}
        if not by_group:
            return pd.DataFrame(columns=["cost", "gradient_norm", "optimality"], dtype=float)
        if self.groups is None:
            return by_group[0].copy()
        labels = self.groups[list(by_group)]
        return pd.concat(by_group.values(), keys=labels, names=self.groups.names)

    def __repr__(self) -> str:
        """It leaves out the figures that do not apply, which are None, zero or False."""
        figures = {
            "method": self.method,
            "status": self.status,
            "n_iter": self.n_iter,
            "optimality": self.optimality,
            "may_be_local": self.may_be_local,
            "ess": self.ess,
            "tail_ess": self.tail_ess,
            "r_hat": self.r_hat,
            "divergences": self.divergences,
            "mcse": self.mcse,
            "pareto_k": self.pareto_k,
        }
        shown = ", ".join(f"{name}={_brief(value)}" for name, value in figures.items() if value)
        return f"Diagnostic({shown})"


def _severity(status: str) -> int:
    return SEVERITY.get(status, STOPPED_EARLY)


def _known(figures: Iterable[Figure | None]) -> list[Figure]:
    return [figure for figure in figures if figure is not None]


def _brief(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else repr(value)


@dataclass(frozen=True, eq=False)
class Estimate:
    """An MLE or a MAP."""

    value: FloatArray
    """NaN for what is not identified, and infinite for what diverges."""
    se: Floats = np.nan
    flags: tuple[Flag, ...] = ()
    diagnostic: Diagnostic = Diagnostic()
    solution: FloatArray | None = None
    """One of the best fits, which can be finite where `value` is not."""
    spaces: tuple[RowSpace, ...] = ()
    """`solution` predicts rightly for the rows that lie in these."""
    predicts: bool = True
    """False if other fits are as good as `solution`, and predict otherwise."""
    local_modes: FloatArray | None = None
    """For one group, the other modes at which its search ended, as rows. Samplers weigh them."""
    posterior: "Posterior | None" = None
    """The whole posterior, if that was found on the way."""
    log_likelihood: Callable[[], FloatArray] | None = None
    """Its value there, if the parameters as they are reported would give it with fewer digits."""
    is_regular: bool = True
    """False at an edge or a kink of a user's density, where the curvature means nothing."""
    steps: FloatArray | None = None
    """By group, rows S for which S'S is the covariance behind `se`, if a search gave that.

    Each row is a step of one standard error, in a direction that is independent of the others.
    """

    @property
    def best(self) -> FloatArray:
        """A best fit, even if there are others."""
        return self.value if self.solution is None else self.solution

    @property
    def for_prediction(self) -> FloatArray:
        return self.best if self.predicts else self.value

    def has_flag(self, code: str) -> bool:
        return any(own.code == code for own in self.flags)

    def without_flag(self, code: str) -> "Estimate":
        return replace(self, flags=tuple(own for own in self.flags if own.code != code))

    def with_se(self, errors: Floats) -> "Estimate":
        """With standard errors for those values that are finite."""
        return replace(self, se=np.where(np.isfinite(self.value), errors, np.nan), steps=None)

    def with_steps(self, steps: FloatArray) -> "Estimate":
        """With the covariance S'S of one group. A parameter without an error has NaN in S."""
        return replace(self.with_se(norm(steps, axis=0)), steps=steps[None])

    def as_map(self) -> "Estimate":
        """The MLE as the MAP under a flat prior. Unlike a missing MLE, a missing MAP warns."""
        is_missing = ~np.all(np.isfinite(self.value), axis=1)
        flags = []
        for own in self.flags:
            concerned = is_missing if own.groups is None else is_missing[own.groups]
            flags.append(own._replace(warn=own.warn or bool(concerned.any())))
        return replace(self, flags=tuple(flags))


def no_steps(size: int) -> FloatArray:
    """Those of an estimate that has no standard errors."""
    return np.full((1, size), np.nan)


def without_held(steps: FloatArray) -> FloatArray:
    """With NaN for the parameters that no step moves, since they are held on a bound."""
    if not len(steps):
        return no_steps(steps.shape[1])
    return np.where(np.any(steps, axis=0), steps, np.nan)


class Evidence(NamedTuple):
    """Each group's log evidence, and its standard error where it was estimated."""

    value: FloatArray
    error: Floats = 0.0
    flags: tuple[Flag, ...] = ()


@dataclass(frozen=True, eq=False)
class Posterior:
    """A posterior distribution, and what goes with it."""

    distribution: ArrayDistribution
    """NaN for what is not identified."""
    evidence: Callable[[], Evidence]
    """A function, so that the evidence is computed only if it is asked for."""
    flags: tuple[Flag, ...] = ()
    diagnostic: Diagnostic = Diagnostic()
    working: ArrayDistribution | None = None
    """A finite stand-in for a `distribution` that is partly NaN."""
    spaces: tuple[RowSpace, ...] = ()
    """`working` predicts rightly for the rows that lie in these."""

    @property
    def for_prediction(self) -> ArrayDistribution:
        return self.working or self.distribution
