"""The likelihood, prior and posterior of a group sd, or of a population's spread."""

from collections.abc import Hashable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._drawing.belief import Belief
from bayesfit._drawing.canvas import (
    LIKELIHOOD,
    POSTERIOR,
    PRIOR,
    WINDOW_PADDING,
    X_TICK_BINS,
    axes_or_new,
    finish,
)
from bayesfit._drawing.curves import (
    IMPROPER_PRIOR_HEIGHT,
    MAX_PRIOR_HEIGHT,
    draw_likelihood,
    draw_posterior,
    mark_estimate,
)
from bayesfit._drawing.density import (
    HEADROOM,
    bulk,
    density,
    density_within,
    grid,
    has_density,
    height,
    quantiles,
)
from bayesfit._drawing.labels import shortened
from bayesfit._drawing.likelihood import LikelihoodCurve
from bayesfit._drawing.marginals import marginal_prior, prior_in_own_units
from bayesfit._drawing.peaks import misses_peak, why_map_differs
from bayesfit._drawing.profile import relative_profile
from bayesfit._errors import ModelError, listing, show
from bayesfit._estimation.estimation import Estimation
from bayesfit._estimation.levels import mixed_function
from bayesfit._inference.inference import Inference
from bayesfit._inference.multilevel.strata import hierarchical_prior, split_into_strata
from bayesfit._numeric import FloatArray, quietly
from bayesfit.priors import ByName, Flat

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PROFILE = "profile likelihood"
TAIL = 0.005
"""The posterior's mass left out on the right. With few groups that tail is long."""
LIKELIHOOD_REACH = 4
"""Without a posterior, the window ends so many standard errors above the MLE."""
MAP_REACH = 3
"""Without a standard error either, it ends at the prior's median or at this many times the MAP."""
MLE_REACH = 6
"""An MLE widens the window up to this many times. One further out is an arrow at the edge."""
DEFAULT_PRIORS = ByName({}, default=Flat())
"""Where neither the data nor the prior gives an sd a scale, the window takes the default's."""
JUST_ABOVE_ZERO = 1e-6
"""The first point of the curves, as a share of the window. A table in log sd has no value at 0."""


def sd_names(estimation: Estimation) -> tuple[Hashable, ...]:
    """A formula's group sds, or a population's spreads. Other fits have none."""
    if estimation.prior.is_hierarchical:
        pooling = estimation.inference.strata[0].pooling
        return tuple(label for label in pooling.labels if pooling.kind_of(label) == "spread")
    if not estimation.schema.has_group_terms:
        return ()
    function = mixed_function(estimation)
    return function.names[function.n_coefficients :][: function.n_sds]


@quietly
def draw_group_sd(
    estimation: Estimation,
    parameter: Hashable | None = None,
    *,
    stratum: Hashable | None = None,
    level: float = 0.95,
    ax: "Axes | None" = None,
) -> "Axes":
    """The three curves on an axis from 0, with the MLE, the MAP and the credible interval."""
    belief = belief_of_sd(estimation, parameter, stratum)
    name, prior, posterior = belief.name, belief.prior, belief.posterior
    inference = _inference_of(estimation, stratum)
    j = inference.model.function.names.index(name)

    window = np.array([0, _upper_limit(inference, j, posterior, prior)])
    x = grid(window, [] if posterior is None else [posterior])
    x = np.maximum(x, JUST_ABOVE_ZERO * window[1])
    vanishes = belief.vanishes_at_zero

    ax = axes_or_new(ax)
    top = 1 / window[1] if posterior is None else height(posterior, x)
    if prior is None:
        level_line = np.full(len(x), IMPROPER_PRIOR_HEIGHT * top)
        ax.plot(x, level_line, ":", color=PRIOR, label="prior (improper)")
    else:
        beyond = np.append(x, x + window[1])  # an estimate from draws droops where its points end
        y = density_within(prior, beyond, 0, np.inf, vanishes_at_zero=vanishes)[: len(x)]
        ax.plot(x, y, color=PRIOR, label="prior")
        top = max(top, min(height(prior, x), MAX_PRIOR_HEIGHT * top))
    draw_likelihood(ax, x, _log_profile(inference, j, x), top, PROFILE)
    remark: str | None = "There is no posterior: see the fit's notes."
    if posterior is not None:
        y = density_within(posterior, x, *belief.bounds, vanishes_at_zero=vanishes)
        top = max(top, min(y.max(), MAX_PRIOR_HEIGHT * top))
        draw_posterior(ax, x, y, posterior, level, top)
        remark = belief.why_map_differs if misses_peak(x, y, belief.map) else None

    mark_estimate(ax, window, "MLE", belief.mle, colour=LIKELIHOOD, marker="v", y=0.07)
    mark_estimate(ax, window, "MAP", belief.map, colour=POSTERIOR, marker="^", y=0.02)
    ax.set(xlim=window, ylim=(0, HEADROOM * top))
    ax.locator_params("x", nbins=X_TICK_BINS)
    xlabel = name if stratum is None else f"{name} in {shortened(stratum)}"
    return finish(ax, xlabel, "density", remark=remark)


def belief_of_sd(
    estimation: Estimation, parameter: Hashable | None, stratum: Hashable | None = None
) -> Belief:
    """Its likelihood is the profile, since an MLE of 0 has no normal approximation."""
    name = _chosen_sd(estimation, parameter)
    inference = _inference_of(estimation, stratum)
    estimation.warn(posterior=True, mle=not estimation.prior.is_hierarchical)
    j = inference.model.function.names.index(name)
    marginal = inference.posterior.distribution.columns([j])
    lower, upper = (ends[j] for ends in inference.model.bounds())
    stated = marginal_prior(inference.model, j)
    is_zero_at_zero = stated is not None and density(stated, np.zeros(1)).item() == 0
    mle = inference.mle
    return Belief(
        name=name,
        prior=prior_in_own_units(inference, j),
        posterior=marginal if has_density(marginal) else None,
        mle=mle.value[0, j],
        se=np.broadcast_to(mle.se, mle.value.shape)[0, j],
        map=inference.map.value[0, j],
        support=(0, np.inf),
        bounds=(lower, upper),
        likelihood=LikelihoodCurve(partial(_log_profile, inference, j), PROFILE),
        improper_shape=np.ones_like,
        why_map_differs=why_map_differs(inference.model, j),
        vanishes_at_zero=is_zero_at_zero and lower == 0,
    )


def _log_profile(inference: Inference, j: int, x: FloatArray) -> FloatArray:
    """NaN, which draws nothing, if there is no profile."""
    profile = relative_profile(inference, j, x)
    return np.full(len(x), np.nan) if profile is None else np.log(profile)


def _chosen_sd(estimation: Estimation, parameter: Hashable | None) -> Hashable:
    names = sd_names(estimation)
    if not names:
        raise ModelError(
            "Only a formula with group terms, such as 'y ~ x + (1 | g)', or a fit under "
            "priors.Hierarchical has a group sd. Use plots.update."
        )
    if estimation.prior.is_hierarchical and "spread" in hierarchical_prior(estimation.model).known:
        raise ModelError("The prior gives the spread as a number. Leave spread= out to learn it.")
    if parameter is not None and parameter not in names:
        raise ModelError(f"There is no group sd {show(parameter)}. There are: {listing(names)}.")
    return names[0] if parameter is None else parameter


def _inference_of(estimation: Estimation, stratum: Hashable | None) -> Inference:
    """That of the model in which the sd is a parameter."""
    is_hierarchical = estimation.prior.is_hierarchical
    within = hierarchical_prior(estimation.model).within if is_hierarchical else ()
    index, _ = split_into_strata(estimation.data.groups, within)
    if index is None and stratum is not None:
        raise ModelError("Only a fit under Hierarchical with within= has strata. Leave it out.")
    if not is_hierarchical:
        return estimation.inference
    strata = estimation.inference.strata
    if index is None or (stratum is None and len(strata) == 1):
        return strata[0].inference
    labels = index.tolist()
    if stratum not in labels:
        raise ModelError(
            f"Each stratum has its own population. Choose with stratum= from: {listing(labels)}."
        )
    return strata[labels.index(stratum)].inference


def _upper_limit(
    inference: Inference,
    j: int,
    posterior: ArrayDistribution | None,
    prior: ArrayDistribution | None,
) -> float:
    """Beyond the posterior's bulk and both estimates, or else beyond the likelihood's peak."""
    estimate = inference.mle
    mle = estimate.value[0, j]
    if posterior is not None:
        end = np.fmax(bulk(posterior, TAIL)[1], inference.map.value[0, j])
        return float((1 + WINDOW_PADDING) * (max(end, mle) if mle < MLE_REACH * end else end))
    se = np.broadcast_to(estimate.se, estimate.value.shape)[0, j]
    end = mle + LIKELIHOOD_REACH * se
    if np.isfinite(end):
        return float(end)
    if prior is None:
        default = inference.model.with_prior(DEFAULT_PRIORS)
        prior = prior_in_own_units(Inference(default, None, inference.seed), j)
    median = np.nan if prior is None else quantiles(prior, 0.5).item()
    ends = np.array([median, MAP_REACH * inference.map.value[0, j]])
    return float(max(ends[np.isfinite(ends) & (ends > 0)], default=1.0))
