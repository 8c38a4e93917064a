"""Whether a posterior exists. It does not if the data fails to bound what the prior leaves flat."""

import numpy as np

from bayesfit._distributions.symmetric import Normal
from bayesfit._errors import listing
from bayesfit._functions.results import Diagnostic, Estimate, Evidence, Flag, Posterior
from bayesfit._inference.targets import Target, target_at
from bayesfit._model.model import Model
from bayesfit._numeric import BoolArray, FloatArray

NO_MODE = ("separation", "rank_deficient", "no_data", "exact_fit", "too_large")
"""The notes on a MAP which show that the posterior is improper."""
FAR_IN_SDS = (1e6, 1e9)
"""Two distances from the mode, between which a density that has an integral must fall."""
FAR_IN_LOGS = (8.0, 12.0)
"""The same for the log of a positive parameter. Further out, round-off spoils many densities."""
LEAST_FALL = 1.0
"""In log density, between those two."""
REACHABLE = 15.0
"""A plateau further below the mode than this, in log density, is one that no draw would reach."""


def no_posterior(model: Model, reason: Flag) -> Posterior:
    """One group's posterior, where there is none."""
    return Posterior(
        Normal(np.full((1, model.parameters.size), np.nan), np.nan),
        lambda: Evidence(np.full(1, np.nan)),
        (reason._replace(warn=True),),
        Diagnostic("none", "undefined"),
    )


def why_improper(model: Model, mode: Estimate) -> Flag | None:
    """The reason that one group has no posterior, or None if it has one."""
    for own in mode.flags:
        if own.code == "exact_fit" and own.warn:
            return own
    if any(own.code in NO_MODE for own in mode.flags) or _has_flat_ridge(model, mode):
        return _unbounded(model, _suspects(model))
    if not _may_level_off(model) or not np.isfinite(mode.best).all():
        return None
    target = target_at(model, mode.best[0])
    if _coefficients_level_off(model, target):
        message = (
            "The posterior is improper: the curve stops changing as a parameter grows, and still "
            "fits well. Give the parameters a proper prior."
        )
        return Flag("improper_posterior", message)
    if not _auxiliaries_level_off(model, target):
        return None
    is_coefficient = np.arange(model.parameters.size) < model.n_coefficients
    return _unbounded(model, model.is_improper & ~is_coefficient)


def _suspects(model: Model) -> BoolArray:
    """The flat parameters, apart from Gaussian noise, which an exact fit alone leaves unbounded."""
    flat = model.is_improper.copy()
    if model.noise is not None:
        flat[model.n_coefficients :] = False
    return flat


def _unbounded(model: Model, flat: BoolArray) -> Flag:
    message = (
        "The posterior is improper, since the data does not bound all that the prior leaves flat: "
        f"{listing(model.names(flat))}. Give that a proper prior. An intercept or an auxiliary "
        "parameter has one only if it is named, as in priors.ByName."
    )
    return Flag("improper_posterior", message)


def _has_flat_ridge(model: Model, mode: Estimate) -> bool:
    """Whether a flat parameter that is no coefficient fits equally well at many values."""
    undetermined = np.isnan(mode.value[0]) & model.is_improper
    return model.noise is None and bool(undetermined[model.n_coefficients :].any())


def _may_level_off(model: Model) -> bool:
    """A log-concave density with a mode falls for ever, and so does that of Gaussian noise."""
    count = model.n_coefficients
    if model.is_improper[:count].any() and not model.function.is_log_concave:
        return True
    return model.noise is None and bool(model.is_improper[count:].any())


def _coefficients_level_off(model: Model, target: Target) -> bool:
    if model.regression is None or model.function.is_log_concave:
        return False
    flat = model.coefficient_prior.flat
    sds = np.diagonal(target.information())[flat] ** -0.5
    steps = np.eye(len(target.mode))[flat] * sds[:, None]
    return _has_plateau(target, *(distance * steps for distance in FAR_IN_SDS))


def _auxiliaries_level_off(model: Model, target: Target) -> bool:
    count = model.n_coefficients
    if model.noise is not None or not model.n_auxiliary:
        return False
    flat = model.transform.coordinates_of(model.is_improper)[count:]
    has_units = model.transform.has_units[count:]
    axes = np.eye(len(target.mode))[count:]
    widths = model.widths(target.mode)

    def steps(sds: float, logs: float) -> FloatArray:
        """Along each flat coordinate, as rows."""
        lengths = np.where(has_units, sds * widths, logs)
        return (lengths[:, None] * axes)[flat]

    far, farther = map(steps, FAR_IN_SDS, FAR_IN_LOGS)
    return _has_plateau(target, far, farther)


def _has_plateau(target: Target, far: FloatArray, farther: FloatArray) -> bool:
    """Whether the density stays high from any step in `far`, either way, to that in `farther`."""
    if not len(far):
        return False
    top = target.log_density(target.mode[None])
    first = target.log_density(target.mode + np.vstack([far, -far]))
    second = target.log_density(target.mode + np.vstack([farther, -farther]))
    return bool(((first - second < LEAST_FALL) & (first > top - REACHABLE)).any())
