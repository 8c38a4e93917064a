"""One regression's MAP at many strengths of its prior, and the strengths that are worth trying."""

from dataclasses import replace

import numpy as np

from bayesfit._functions.ridge import RidgeSVD
from bayesfit._inference import joint_newton
from bayesfit._inference.inference import GroupInference
from bayesfit._inference.lasso_path import lasso_path
from bayesfit._inference.search import descend
from bayesfit._model.conditional import Conditional
from bayesfit._model.model import Model
from bayesfit._numeric import BoolArray, FloatArray
from bayesfit.optimize import L1
from bayesfit.priors._joint_prior import JointPrior

FALLBACK_RANGE = (1e-3, 1e3)
"""Three decades each way, for a fit on which the prior's strength has no measurable effect."""
ONE_SD_ABOVE = 0.84
"""A Gaussian's quantile at this level is one sd above its median. Any prior has that quantile."""
WEAKEST_RIDGE = 1e-5
"""The prior's precision over the data's. It is so low since collinear columns leave the data far
less precise in some directions than the diagonal of its curvature shows."""
STRONGEST_RIDGE = 1e3
"""The prior's precision over the data's, at which a thousandth of each coefficient is left."""
WEAKEST_LASSO = 1e-3
"""As a share of the strength that makes every coefficient zero, as in scikit-learn."""
PROBE_LEVELS = np.array([0.5, 0.75, 0.99])
"""Quantiles in a prior's middle and in its tail, at which two log densities are compared."""


def modes_along(model: Model, strengths: FloatArray) -> FloatArray:
    """One group's MAP under `prior.scaled(k)`, with a row for each k. The largest k comes first."""
    if model.n_auxiliary:
        return _by_separate_fits(model, strengths)
    objective = model.conditional()
    linear = model.linear
    # Centring would turn a prior on the intercept into one that ties all the coefficients.
    has_prior_on_intercept = len(objective.centred_intercepts) > 0
    if linear is not None and not linear.closed_form_is_costly and not has_prior_on_intercept:
        if model.joint.is_gaussian:
            # A ridge prior k times as strong has the mode of a noise variance k times as large.
            variances = strengths * linear.dispersion(np.zeros(0))
            return np.asarray(RidgeSVD.of(linear, model.joint).given(variances).loc)
        if model.joint.is_quadratic:
            return objective.uncentre(lasso_path(model, objective, strengths))
    return objective.uncentre(_by_warm_starts(model, objective, strengths))


def _by_separate_fits(model: Model, strengths: FloatArray) -> FloatArray:
    """The joint mode of the coefficients and the auxiliary parameters, by the ordinary routes."""
    if _scales_as_a_power(model):
        models = [replace(model, joint=model.joint.to_the_power(k)) for k in strengths]
    else:
        models = [model.with_prior(model.prior.scaled(k)) for k in strengths]
    modes: list[FloatArray | None] = [None] * len(models)
    if joint_newton.applies(model) and model.coefficient_prior.is_log_concave:
        modes = joint_newton.peaks_along(models)
    return np.vstack(
        [
            GroupInference(scaled, None, 0).map.best if mode is None else mode
            for scaled, mode in zip(models, modes)
        ]
    )


def _by_warm_starts(model: Model, objective: Conditional, strengths: FloatArray) -> FloatArray:
    """A descent at each strength, which starts where the last one ended."""
    is_power = _scales_as_a_power(model)
    start = objective.start
    points = []
    for k in strengths:
        if is_power:
            scaled = replace(objective, prior_weight=k * objective.prior_weight)
        else:
            scaled = replace(objective, prior=_scaled_prior(model, k))
        z = descend(model, scaled, start).x
        points.append(z)
        if np.isfinite(z).all():
            start = z
    return np.array(points)


def _scaled_prior(model: Model, k: float) -> JointPrior:
    return model.prior.scaled(k).bind(model.parameters, model.function.groups)


def _scales_as_a_power(model: Model) -> bool:
    """Whether `prior.scaled(k)` is best taken as k times the log density.

    That is what it means for a user's prior. It saves a quadrature at each k, and it holds where
    the power has no finite integral. A Student's t keeps its shape instead, and only narrows. A
    ridge or a lasso is scaled by formula, and gains nothing.
    """
    prior = model.joint
    if prior.is_gaussian or prior.is_quadratic:
        return False
    points = np.zeros((len(PROBE_LEVELS), 1, prior.size))
    for positions, distribution in prior.terms:
        points[..., positions] = distribution.quantile(PROBE_LEVELS[:, None, None])
    falls = np.diff(prior.logpdf(points), axis=0)
    falls_at_double = np.diff(_scaled_prior(model, 2).logpdf(points), axis=0)
    return np.allclose(falls_at_double, 2 * falls)


def is_proper_at(model: Model, k: float) -> bool:
    """Whether `prior.scaled(k)` has a finite integral. A Cauchy density^k has none for k <= 1/2."""
    scaled = _scaled_prior(model, k)
    return all(own.is_proper or own.is_flat_in_shift for own in scaled.distributions)


def strength_range(model: Model, auxiliary: FloatArray) -> tuple[float, float]:
    """The strengths from where one group's data all but decides its MAP to where the prior does.

    A smooth prior of strength k has a precision of about k / width^2. It matches the data's
    precision, the curvature of the negative log likelihood, at k = curvature * width^2. The range
    reaches well to both sides of every coefficient's such k. For a lasso it ends where the last
    coefficient becomes zero.
    """
    assert model.regression is not None
    objective = model.conditional(auxiliary)
    dispersion = float(model.regression.dispersion(auxiliary))
    curvature = objective.cost.curvature() / dispersion
    width = _widths(model.coefficient_prior)
    is_shrunk = np.isfinite(width) & (curvature > 0)
    if not is_shrunk.any():
        return FALLBACK_RANGE
    matching = curvature * width**2
    least_matching = float(matching[is_shrunk].min())
    most_matching = float(matching[is_shrunk].max())
    if objective.penalty is None:
        return WEAKEST_RIDGE * least_matching, STRONGEST_RIDGE * most_matching

    # A coefficient stays on its kink while k * l1_weight exceeds the data's gradient there.
    l1_weight = objective.penalty.weight / objective.prior_weight
    gradient = _gradient_at_centre(model, objective, is_shrunk) / dispersion
    has_kink = is_shrunk & (l1_weight > 0)
    strongest = float(np.max(abs(gradient[has_kink]) / l1_weight[has_kink], initial=0)) or 1.0
    # A column in small units leaves its kink late, so the range grows with the spread of the units.
    weakest = WEAKEST_LASSO * strongest * float(np.sqrt(least_matching / most_matching))
    is_smooth = is_shrunk & ~has_kink
    if is_smooth.any():
        strongest = max(strongest, STRONGEST_RIDGE * float(matching[is_smooth].max()))
    return weakest, strongest


def _widths(prior: JointPrior) -> FloatArray:
    """About each coefficient's prior sd, which is infinite where the prior is flat."""
    widths = np.full(prior.size, np.inf)
    for positions, distribution in prior.terms:
        widths[positions] = (distribution.quantile(ONE_SD_ABOVE) - distribution.quantile(0.5))[0]
    return widths


def _gradient_at_centre(model: Model, objective: Conditional, is_held: BoolArray) -> FloatArray:
    """The cost's gradient with some coefficients held at the prior's centre, the rest fitted."""
    centre = model.coefficient_prior.centre()[0]
    lower = np.where(is_held, centre, -np.inf)
    upper = np.where(is_held, centre, np.inf)
    null_model = objective.without_prior(bounds=L1(0.0, 0.0, lower, upper))
    _, gradient = objective.cost.evaluate(descend(model, null_model, objective.start).x)
    return gradient
