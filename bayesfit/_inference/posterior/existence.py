"""Whether a posterior exists. It does not if nothing bounds what the prior leaves flat."""

from dataclasses import replace

import numpy as np

from bayesfit._distributions.symmetric import Normal
from bayesfit._errors import listing
from bayesfit._functions.results import Diagnostic, Estimate, Evidence, Flag, Posterior
from bayesfit._inference.posterior.noise_tails import why_noise_is_unbounded
from bayesfit._inference.posterior.survey import Survey
from bayesfit._inference.vanishing_noise import has_finite_mass
from bayesfit._model.model import Model
from bayesfit._numeric import BoolArray

NO_MODE = ("separation", "rank_deficient", "no_data", "exact_fit", "too_large")
"""The notes on a MAP which show that the posterior is improper."""


def no_posterior(model: Model, reason: Flag) -> Posterior:
    """One group's posterior, where there is none."""
    return Posterior(
        Normal(np.full((1, model.parameters.size), np.nan), np.nan),
        lambda: Evidence(np.full(1, np.nan)),
        (reason._replace(warn=True),),
        Diagnostic("none", "undefined"),
    )


def why_improper(survey: Survey) -> Flag | None:
    """The reason that one group has no posterior, or None if it has one."""
    model, mode = survey.model, survey.map
    if model.noise is not None and not model.noise.is_conjugate:
        reason = why_noise_is_unbounded(model, mode)
        if reason is not None:
            return reason
        mode = mode.without_flag("exact_fit")
    if (
        mode.has_flag("exact_fit")
        and not model.joint.is_flat
        and has_finite_mass(model, mode.best[0])
    ):
        mode = replace(mode.without_flag("exact_fit"), value=mode.best)
    if not np.any(np.isnan(mode.value[0]) & model.is_improper):  # as under Uniform
        mode = mode.without_flag("no_data")
    for own in mode.flags:
        if own.code == "exact_fit" and own.warn:
            return own
    # An auxiliary parameter may have an infinite mode and a posterior, but no location may.
    is_location = np.arange(model.parameters.size) < model.n_coefficients
    is_location |= model.generalised is not None and model.generalised.family.has_cut_points
    runs_away = np.isinf(mode.value[0, is_location]).any()
    if runs_away or any(own.code in NO_MODE for own in mode.flags) or _has_flat_ridge(model, mode):
        return _unbounded(model, _suspects(model))
    if not np.any(model.is_improper) or not np.isfinite(mode.best).all():
        return None
    if np.any(survey.runs_away & model.is_improper):
        return _unbounded(model, survey.runs_away & model.is_improper)
    is_endless = survey.tails.indices.min(axis=0) <= 0
    if not is_endless.any():
        return None
    flat = is_endless & model.is_improper
    message = (
        f"The posterior is improper: {survey.tails.cause}, which leaves it unlimited mass along "
        f"{listing(model.names(is_endless))}. "
    )
    if np.any(is_endless & ~flat):
        heavy = listing(model.names(is_endless & ~flat))
        message += f"The prior of {heavy} has too heavy a tail to stop that. "
    names = listing(model.names(flat if flat.any() else model.is_improper))
    message += f"Give {names} a proper prior, by name if need be, as in priors.ByName."
    return Flag("improper_posterior", message)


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
    if not mode.is_regular:  # a pole or a flat top can have a finite mass, so the walks decide
        return False
    undetermined = np.isnan(mode.value[0]) & model.is_improper
    return model.noise is None and bool(undetermined[model.n_coefficients :].any())
