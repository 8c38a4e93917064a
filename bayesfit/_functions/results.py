"""What is found out from a likelihood function, as arrays of shape (groups, parameters)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._functions.rank import RowSpace
from bayesfit._numeric import Array
from bayesfit.optimize import Result


class Flag(NamedTuple):
    """A note to be, with the numbers of the groups that it concerns (None for all)."""

    code: str
    message: str
    groups: Array | None = None
    warn: bool = False
    coefficients: Array | None = None
    """The positions of any that the data does not pin down. The remedy depends on their prior."""


def flag(code: str, where: Array, message: str, warn: bool = False) -> tuple[Flag, ...]:
    """A flag for the groups that `where` marks, or nothing if it marks none."""
    return (Flag(code, message, np.flatnonzero(where), warn),) if np.any(where) else ()


@dataclass(frozen=True, eq=False)
class Diagnostic:
    """How one result was computed. With groups, each figure is that of the worst group.

    Attributes
    ----------
    method, status
        `status` is `exact`, `undefined`, or one of those of `optimize.Result`.
    n_iter, optimality
        A solver's iterations and its last unit-free optimality; for draws, the chains' length.
    may_be_local
        The posterior need not be log-concave, so this is the best mode from several starts.
    ess, r_hat, mcse
        For draws: the least bulk effective sample size, the largest rank-normalised R-hat, and
        the largest Monte Carlo error of a mean, in posterior standard deviations.
    pareto_k
        The tail shape of the importance weights that vouched for a normal approximation.
    """

    method: str = "closed form"
    status: str = "exact"
    n_iter: int = 0
    optimality: float = 0.0
    may_be_local: bool = False
    ess: float | None = None
    r_hat: float | None = None
    mcse: float | None = None
    pareto_k: float | None = None
    runs: Sequence[Result | None] = field(default=(), repr=False)
    groups: pd.Index | None = field(default=None, repr=False)

    @classmethod
    def of(cls, run: Result, may_be_local: bool = False) -> "Diagnostic":
        return cls(run.method, run.status, run.n_iter, run.optimality, may_be_local, runs=[run])

    @classmethod
    def worst(cls, parts: Sequence["Diagnostic"], groups: pd.Index | None) -> "Diagnostic":
        def extreme(name: str, choose: Callable[..., float] = max) -> float | None:
            values = [getattr(part, name) for part in parts]
            return choose((value for value in values if value is not None), default=None)

        ranks = {"undefined": 0, "exact": 1, "converged": 2, "diverged": 4}
        return cls(
            ", ".join(dict.fromkeys(part.method for part in parts)),
            max((part.status for part in parts), key=lambda s: ranks.get(s, 3), default="exact"),
            int(extreme("n_iter") or 0),
            extreme("optimality") or 0.0,
            any(part.may_be_local for part in parts),
            extreme("ess", min),
            extreme("r_hat"),
            extreme("mcse"),
            extreme("pareto_k"),
            [part.runs[0] if part.runs else None for part in parts],
            groups,
        )

    @property
    def history(self) -> pd.DataFrame:
        """The solver's cost and gradient norm by iteration, and by group if there are groups."""
        tables = {g: run.history for g, run in enumerate(self.runs) if run is not None}
        if not tables:
            return pd.DataFrame(columns=["cost", "gradient_norm", "optimality"], dtype=float)
        if self.groups is None:
            return tables[0].copy()
        return pd.concat(tables.values(), keys=self.groups[list(tables)], names=self.groups.names)

    def __repr__(self) -> str:
        values = {f.name: getattr(self, f.name) for f in fields(self) if f.repr}
        shown = {k: f"{v:.4g}" if isinstance(v, float) else repr(v) for k, v in values.items() if v}
        return f"Diagnostic({', '.join(f'{name}={text}' for name, text in shown.items())})"


@dataclass(frozen=True, eq=False)
class Estimate:
    """An MLE or a MAP.

    Where `value` is NaN or infinite, `solution` may hold one of the best fits. It predicts
    rightly for any row that lies in the `spaces`.
    """

    value: Array
    se: Array = np.nan
    flags: tuple[Flag, ...] = ()
    diagnostic: Diagnostic = Diagnostic()
    solution: Array | None = None
    spaces: tuple[RowSpace, ...] = ()
    predicts: bool = True
    """False if other fits are as good as `solution`, and predict otherwise."""
    posterior: "Posterior | None" = None
    """The whole posterior, if that was found on the way."""

    @property
    def best(self) -> Array:
        return self.value if self.solution is None else self.solution

    @property
    def for_prediction(self) -> Array:
        return self.best if self.predicts else self.value

    def with_se(self, errors: Array) -> "Estimate":
        """With standard errors for those values that are finite."""
        return replace(self, se=np.where(np.isfinite(self.value), errors, np.nan))

    def as_map(self) -> "Estimate":
        """The MLE as the MAP under a flat prior, whose absence is worth a warning."""
        missing: Array = ~np.isfinite(self.value).all(1)
        flags = [f._replace(warn=f.warn or bool(missing[f.groups].any())) for f in self.flags]
        return replace(self, flags=tuple(flags))


class Evidence(NamedTuple):
    """Each group's log evidence, and its standard error where it was estimated."""

    value: Array
    error: Array = 0.0
    flags: tuple[Flag, ...] = ()


@dataclass(frozen=True, eq=False)
class Posterior:
    """`distribution` is NaN for what is not identified; `working` is then a finite distribution
    that predicts.
    """

    distribution: ArrayDistribution
    evidence: Callable[[], Evidence]
    flags: tuple[Flag, ...] = ()
    diagnostic: Diagnostic = Diagnostic()
    working: ArrayDistribution | None = None
    spaces: tuple[RowSpace, ...] = ()

    @property
    def for_prediction(self) -> ArrayDistribution:
        return self.working or self.distribution
