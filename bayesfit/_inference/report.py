"""The end of a descent as an estimate, with its notes and its standard errors."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bayesfit._errors import listing
from bayesfit._functions.linear import MOST_DENSE_COLUMNS
from bayesfit._functions.results import Diagnostic, Estimate, Flag, no_steps
from bayesfit._inference.curves.objective import CurveObjective
from bayesfit._inference.identifiability import Identifiability
from bayesfit._inference.modes import OtherModes, with_other_modes
from bayesfit._inference.noise_modes import with_own_noise
from bayesfit._model.conditional import Conditional
from bayesfit._model.model import Model
from bayesfit._numeric import FloatArray
from bayesfit.optimize import Result

NO_LOSS = 1e-9
"""As a share of the cost's unit. A loss this small has reached its floor in every row."""

_UNIDENTIFIED = {
    "separation": "The outcomes are separated, so {names} can grow without bound and the fit "
    "only improves.",
    "rank_deficient": "The data does not identify {names}: columns are collinear, or outnumber "
    "the rows.",
    "no_unique_mode": "Many values of {names} fit equally well. A Gaussian or ElasticNet prior "
    "on all of them singles one out.",
    "no_data": "There is no data to estimate {names} from.",
}
_LEVEL_CURVE = "The data does not identify {names}: other values give the same curve at these rows."
_TWO_POLES = "The prior density of {names} is infinite at both its bounds, so it has no MAP."
_STATUS = {
    "diverged": "{method} diverged, so there is no estimate. If you set a learning_rate, lower it "
    "or leave it out.",
    "max_iter": "{method} had not converged after {n_iter} iterations (optimality "
    "{optimality:.2g}). Give a nearer start=. If you chose the solver, raise its max_iter, or "
    "use the default.",
    "stalled": "{method} could not lower the cost any further, but had not converged "
    "(optimality {optimality:.2g}).",
    "stopped": "The callback stopped {method} after {n_iter} iterations.",
    "early_stopped": "{method} stopped on its validation loss, short of the optimum.",
}
_RUNAWAY = (
    "The curve has no best fit at finite values: it goes on improving as {names} grows without "
    "bound. A simpler curve or a proper prior gives a finite answer."
)


@dataclass(frozen=True, eq=False)
class Descent:
    """Where the search for a regression's coefficients ended."""

    objective: Conditional
    run: Result
    unidentified: Identifiability | None = None
    others: OtherModes = field(default_factory=OtherModes)
    """In the objective's coordinates."""
    limits: FloatArray | None = None
    """For a curve that has no finite minimum, what each parameter tends to."""
    finite: FloatArray | None = None
    """Past a thin gap, a fit without the separated rows. Only its identified entries count."""

    @property
    def is_separated(self) -> bool:
        return self.unidentified is not None and self.unidentified.code == "separation"

    @property
    def constrained(self) -> Conditional:
        """The objective, with the sums of softmax coefficients taken over what is identified."""
        if self.unidentified is None or self.unidentified.constraint is None:
            return self.objective
        return replace(self.objective, constraint=self.unidentified.constraint)

    @property
    def coefficients(self) -> FloatArray:
        return self.constrained.uncentre(self.run.x)

    def beside(self, modes: Sequence[FloatArray]) -> "Descent":
        """With the coefficients, in the user's coordinates, of modes at other noise levels."""
        centred = [self.objective.cost.coordinates.centre(mode) for mode in modes]
        return replace(self, others=self.others.after(centred))

    @property
    def n_unidentified(self) -> int:
        """How many directions among the flat coefficients the data says nothing of."""
        if self.unidentified is None:
            return 0
        return len(self.run.x) - int(self.unidentified.space.rank[0])


def absent(model: Model, reason: Flag) -> Estimate:
    value = np.full(model.function.shape, np.nan)
    return Estimate(value, flags=(reason,), diagnostic=Diagnostic("none", "undefined"))


def status_flags(run: Result) -> tuple[Flag, ...]:
    """A note if it did not converge, which is a warning unless the user asked it to stop."""
    if run.converged:
        return ()
    message = _STATUS[run.status].format(
        method=run.method, n_iter=run.n_iter, optimality=run.optimality
    )
    return (Flag(run.status, message, warn="stopped" not in run.status),)


def report(model: Model, descent: Descent, auxiliary: FloatArray) -> Estimate:
    """The estimate of the descent's coefficients, followed by these auxiliary parameters."""
    names = model.parameters.names[: model.n_coefficients]
    solution = np.append(descent.coefficients, auxiliary)[None]
    value, flags = solution.copy(), status_flags(descent.run)
    if descent.finite is not None:
        value[0, : len(names)] = descent.finite
    unidentified = descent.unidentified
    diagnostic = Diagnostic.of(replace(descent.run, names=names), not model.is_log_concave)
    unknown = np.zeros(0, np.intp)
    if unidentified is not None:
        unknown = np.flatnonzero(unidentified.space.unknown((1, len(names))))
    if descent.limits is not None:
        value[0, : len(names)] = descent.limits
        unknown = unknown[descent.limits[unknown] == descent.coefficients[unknown]]
        growing = listing(names[j] for j in np.flatnonzero(np.isinf(descent.limits)))
        message = _RUNAWAY.format(names=growing)
        drifting = [names[j] for j in np.flatnonzero(np.isnan(descent.limits))]
        if drifting:
            message += f" Meanwhile {listing(drifting)} drifts too slowly to show its limit."
        flags += (Flag("boundary", message, warn=True),)
        diagnostic = replace(diagnostic, status="undefined")
    if unidentified is not None and (descent.limits is None or len(unknown)):
        value[0, unknown] = unidentified.limits(len(names))[unknown]
        code = unidentified.code if model.function.n[0] else "no_data"
        message = _UNIDENTIFIED[code].format(names=listing(names[j] for j in unknown))
        if code == "rank_deficient" and model.curve is not None:
            message = _LEVEL_CURVE.format(names=listing(names[j] for j in unknown))
        needs_prior = unknown if code in ("separation", "rank_deficient") else None
        flags += (Flag(code, message, warn=True, coefficients=needs_prior),)
    has_two_poles = np.flatnonzero(model.coefficient_prior.poles.all(0))
    if len(has_two_poles):
        value[0, has_two_poles] = np.nan
        message = _TWO_POLES.format(names=listing(names[j] for j in has_two_poles))
        flags += (Flag("no_unique_mode", message, warn=True),)
    if _is_on_floor(model, descent):
        value[:] = np.nan
        message = _UNIDENTIFIED["no_unique_mode"].format(names=listing(names))
        flags += (Flag("no_unique_mode", message, warn=True),)
    estimate = Estimate(
        value,
        flags=flags,
        diagnostic=diagnostic,
        solution=solution,
        spaces=(unidentified.space,) if unidentified and unidentified.limits_predictions else (),
    )
    if descent.is_separated or descent.limits is not None or not descent.run.converged:
        return estimate
    others = descent.others.map(descent.constrained.uncentre)
    if model.noise is not None and not model.noise.scales_coefficients:
        others = with_own_noise(model, model.noise, solution[0], others)
    else:
        others = others.map(lambda coefficients: np.append(coefficients, auxiliary))
    return with_other_modes(model, estimate, others)


def _is_on_floor(model: Model, descent: Descent) -> bool:
    """Whether a loss has reached its least in every row, as a whole region of fits then does."""
    function, objective = model.generalised, descent.objective
    if function is None or not function.family.has_floor:
        return False
    if not descent.run.converged or not function.n[0]:
        return False
    if descent.unidentified is not None and descent.unidentified.code == "no_unique_mode":
        return False  # the tied coefficients are known already
    if objective.prior.terms:  # then only a flat intercept is free, and only if there is one class
        has_flat_intercept = bool(function.intercepts[objective.prior.flat].any())
        return has_flat_intercept and not objective.cost.has_finite_intercepts
    return objective.loss(descent.run.x) <= NO_LOSS * objective.unit


def covariance_steps(information: FloatArray, scale: FloatArray, lost: int) -> FloatArray:
    """Rows S with S'S the inverse of the information, less its `lost` weakest directions."""
    values, vectors = np.linalg.eigh(np.nan_to_num(information / scale / scale[:, None]))
    return (vectors[:, lost:] / np.sqrt(values[lost:])).T / scale


def coefficient_scale(objective: Conditional) -> FloatArray:
    """About 1 / se for each coefficient, by which the information is made free of units."""
    curvature = objective.cost.curvature() * objective.data_weight / objective.weight
    return np.sqrt(np.where(curvature > 0, curvature, 1))


def error_steps(model: Model, descent: Descent) -> FloatArray:
    """Of the coefficients' MLE at the objective's own auxiliary parameters, held fixed.

    They are rows S with S'S the inverse of the observed information.
    """
    objective, z, lost = descent.constrained, descent.run.x, descent.n_unidentified
    is_computable = len(z) <= MOST_DENSE_COLUMNS and np.isfinite(z).all() and lost < len(z)
    if not is_computable or not model.function.is_likelihood:
        return no_steps(len(z))
    if model.curve is not None:  # J'J would have half the digits of J, which are few enough
        curve = CurveObjective.of(objective)
        local = curve.at(z)
        singular, directions = local.spectrum(local.scale > 0)
        steps = (directions / singular[:, None])[: len(z) - lost]
        return np.where(local.scale > 0, steps * np.sqrt(objective.weight), np.nan)
    information = objective.hessian(z) / objective.weight
    steps = covariance_steps(information, coefficient_scale(objective), lost)
    return objective.uncentre_steps(steps)
