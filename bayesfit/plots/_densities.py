"""Beliefs as densities, and how data moves them."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from bayesfit import priors
from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.beta import Dirichlet
from bayesfit._distributions.distribution import interval_of
from bayesfit._errors import ModelError
from bayesfit._fit.fit import Fit, estimation_of
from bayesfit._numeric import Array, quietly
from bayesfit.parameters import SIMPLEX
from bayesfit.plots import _marginals as marginals
from bayesfit.plots._canvas import (
    LIKELIHOOD,
    NEUTRAL,
    PLAIN,
    POSTERIOR,
    PRIOR,
    axes,
    dashes,
    finish,
    key,
    named,
    percent,
    text,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_CURVES = 12


def _posterior(fit: Fit, j: int) -> ArrayDistribution | None:
    """None if it does not exist, or is a single point."""
    distribution = fit.posterior.unlabelled.columns([j])
    return distribution if np.ptp(marginals.bulk(distribution)) > 0 else None


@quietly
def update(
    fit: Fit, parameter: Hashable | None = None, *, group: Hashable | None = None,
    level: float = 0.95, ax: "Axes | None" = None,
) -> "Axes":  # fmt: skip
    """The prior, scaled likelihood and posterior of one parameter, zoomed to where the mass is."""
    fit = marginals.one_group(fit, group)
    j = marginals.position(fit, parameter)
    posterior, prior = _posterior(fit, j), marginals.prior_of(fit, j)
    prior = prior if prior is not None and np.ptp(marginals.bulk(prior)) > 0 else None
    mle, se, peak = fit.summary(posterior=False).to_numpy()[j]
    ax, name = axes(ax), estimation_of(fit).model.function.names[j]
    if (focus := posterior or prior) is None:
        ax.text(0.5, 0.5, "There is no density to draw: see the fit's notes.", ha="center")
        return finish(ax, name, "density")

    window = core = marginals.bulk(focus)
    wishes = [[mle], mle + 3 * se * np.array([-1, 1])]
    for wish in [*wishes, *([marginals.bulk(prior, 0.01)] if prior else [])]:
        wider = np.array([min(*window, *wish), max(*window, *wish)])
        # Something far off is worth the room. Something merely wide is not.
        widest = (25 if np.ptp(wish) < 2 * np.ptp(core) else 6) * np.ptp(core)
        if np.isfinite(wish).all() and np.ptp(wider) < widest:
            window = wider
    x = marginals.grid(window := marginals.padded(window, focus), focus)
    top = marginals.height(focus, x)
    if prior:
        ax.plot(x, marginals.density(prior, x), color=PRIOR, label="prior")
        top = max(top, min(marginals.height(prior, x), 3 * top))
    else:
        ax.plot(x, _improper_shape(fit, x) * top / 12, ":", color=PRIOR, label="prior (improper)")
    logs = marginals.log_likelihood_of(fit, j, x)
    if fit.n and np.isfinite(logs).any():
        shape = np.nan_to_num(np.exp(logs - logs[np.isfinite(logs)].max()), posinf=0)
        shape *= min(1 / np.trapezoid(shape, x), top)
        ax.plot(x, shape, "--", color=LIKELIHOOD, label="likelihood (scaled)", zorder=3)
    if posterior:
        ax.plot(x, marginals.density(posterior, x), color=POSTERIOR, label="posterior")
        lower, upper = (end.item() for end in interval_of(posterior, level, "equal-tailed"))
        inside = np.unique(np.clip([lower, *x, upper], max(lower, x[0]), min(upper, x[-1])))
        heights = np.interp(inside, x, np.minimum(marginals.density(posterior, x), 2 * top))
        label = f"{percent(level)} interval"
        ax.fill_between(inside, heights, color=POSTERIOR, alpha=0.18, linewidth=0, label=label)
    _mark(ax, "MLE", mle, LIKELIHOOD, window, "v")
    _mark(ax, "MAP", peak, POSTERIOR, window, "^")
    ax.set(xlim=window, ylim=(0, 1.04 * top))
    ax.locator_params("x", nbins=6)
    return finish(ax, name, "density")


def _improper_shape(fit: Fit, x: Array) -> Array:
    model = estimation_of(fit).model
    if model.parameters.size > 1 or model.regression is not None:
        return np.ones(len(x))
    points = x[:, None, None]
    logs = np.ravel(model.log_prior(points) + model.log_flat(points))
    return np.exp(logs - logs[len(x) // 2])


def _mark(ax: "Axes", name: str, value: float, colour: str, window: Array, marker: str) -> None:
    """A line at an estimate, or an arrow at the edge if it lies beyond the picture."""
    if np.isnan(value):
        return
    place = float(np.clip(value, *window))
    if place == value:
        ax.axvline(value, color=colour, linewidth=0.8, alpha=0.7)
    else:
        marker = ">" if value > place else "<"
    digits = int(np.clip(np.log10(abs(place) / np.ptp(window) + 1) + 3.5, 3, 15))
    ax.plot(
        place, 0.07 if name == "MLE" else 0.02, marker, color=colour, clip_on=False, zorder=4,
        transform=ax.get_xaxis_transform(), label=f"{name} = {value:.{digits}g}",
    )  # fmt: skip


def _curves(ax: "Axes", distributions: Sequence[ArrayDistribution]) -> list[tuple[Array, Array]]:
    """Fit the axes to several densities, and give each one's points."""
    ends = np.array([marginals.bulk(distribution) for distribution in distributions])
    window = marginals.padded(np.array([ends.min(), ends.max()]), distributions[0])
    x = marginals.grid(window, *distributions)
    ax.set(
        xlim=window,
        ylim=(0, 1.04 * max(marginals.height(distribution, x) for distribution in distributions)),
    )
    ax.locator_params("x", nbins=6)
    return [(x, marginals.density(distribution, x)) for distribution in distributions]


@quietly
def overlay(fit: Fit, parameter: Hashable | None = None, *, ax: "Axes | None" = None) -> "Axes":
    """Posteriors on one axis: a parameter's by group, or the shares' with their priors dotted."""
    function, groups, distribution = (
        estimation_of(fit).model.function,
        estimation_of(fit).data.groups,
        fit.posterior.unlabelled,
    )
    if groups is None:
        labels, name = (
            list(function.names),
            "share" if function.parameters.declared[0].support == SIMPLEX else "value",
        )
        distributions = [distribution.columns([j]) for j in range(len(labels))]
    else:
        j = marginals.position(fit, parameter)
        labels, name = groups.tolist(), str(function.names[j])
        distributions = [
            distribution.rows([g]).columns([j]) for g in range(min(len(labels), MOST_CURVES + 1))
        ]
    if len(labels) > MOST_CURVES:
        raise ModelError(f"Over {MOST_CURVES} densities cannot be told apart. Use plots.forest.")
    drawn = [g for g, own in enumerate(distributions) if np.ptp(marginals.bulk(own)) > 0]
    ax, keys = axes(ax), []
    for g, (x, y) in zip(drawn, _curves(ax, [distributions[g] for g in drawn]) if drawn else ()):
        (line,) = ax.plot(x, y, dashes(g))
        ax.fill_between(x, np.minimum(y, ax.get_ylim()[1]), color=line.get_color(), alpha=0.12)
        keys.append(named(line, labels[g]))
        if groups is None and (prior := marginals.prior_of(fit, g)):
            ax.plot(x, marginals.density(prior, x), ":", color=PRIOR)
    keys += [key("prior", color=PRIOR, linestyle=":")] * (groups is None)
    return finish(ax, name, "posterior density", keys)


def _in_order(fits: Sequence[Fit]) -> list[Fit]:
    if isinstance(fits, Fit) or not (ordered := [marginals.one_group(fit) for fit in fits]):
        raise ModelError("Give a list of fits of more and more data, as update makes them.")
    return sorted(ordered, key=lambda fit: fit.n)


@quietly
def narrowing(
    fits: Sequence[Fit], parameter: Hashable | None = None, *, ax: "Axes | None" = None
) -> "Axes":
    """The belief as data arrives: the prior, then the posterior of each of a list of fits."""
    fits = _in_order(fits)
    j = marginals.position(fits[-1], parameter)
    stages = [
        (fit.n, distribution) for fit in fits if fit.n and (distribution := _posterior(fit, j))
    ]
    if not stages:
        raise ModelError("None of the fits has both data and a posterior.")
    ax = axes(ax)
    curves = _curves(ax, [distribution for _, distribution in stages])
    if prior := marginals.prior_of(fits[-1], j):
        ax.plot(curves[0][0], marginals.density(prior, curves[0][0]), color=PRIOR, label="prior")
    listed = np.linspace(0, len(stages) - 1, 7).round()
    for i, ((n, _), curve) in enumerate(zip(stages, curves)):
        label = f"n = {n:,}" if i in listed else None
        ax.plot(*curve, color=POSTERIOR, alpha=0.15 + 0.85 * (i + 1) / len(stages), label=label)
    return finish(ax, estimation_of(fits[-1]).model.function.names[j], "density")


@quietly
def convergence(
    fits: Sequence[Fit], parameter: Hashable | None = None, *, level: float = 0.95,
    ax: "Axes | None" = None,
) -> "Axes":  # fmt: skip
    """The MLE, the MAP and the interval of each of a list of fits, against its size."""
    fits = [fit for fit in _in_order(fits) if fit.n] or _in_order(fits)
    j, n, ax = marginals.position(fits[-1], parameter), [fit.n for fit in fits], axes(ax)
    columns = ["mle", "map", "lower", "upper"]
    rows = np.array([fit.summary(level).reindex(columns=columns).to_numpy()[j] for fit in fits])
    mle, peak, lower, upper = np.where(np.isfinite(rows), rows, np.nan).T
    label = f"{percent(level)} interval"
    ax.fill_between(n, lower, upper, color=POSTERIOR, alpha=0.15, linewidth=0, label=label)
    ax.plot(n, mle, "--", color=LIKELIHOOD, label="MLE")
    ax.plot(n, peak, color=POSTERIOR, label="MAP")
    if n[-1] > 30 * n[0] > 0:
        ax.set_xscale("log")
    return finish(ax, "observations", estimation_of(fits[-1]).model.function.names[j])


@quietly
def simplex(fit: Fit, *, group: Hashable | None = None, ax: "Axes | None" = None) -> "Axes":
    """Three shares on their triangle: the regions with 50% and 95% of the prior and posterior."""
    fit = marginals.one_group(fit, group)
    function, posterior = estimation_of(fit).model.function, fit.posterior.unlabelled
    if not isinstance(posterior, Dirichlet) or function.shape[1] != 3:
        raise ModelError("The triangle is for three categories. Use plots.overlay or plots.forest.")
    ax, corners = axes(ax), np.array([[0, 0], [1, 0], [0.5, np.sqrt(0.75)]])
    distributions: list[tuple[ArrayDistribution, str, str]] = [(posterior, POSTERIOR, "posterior")]
    if isinstance(fit.prior, priors.Dirichlet):
        distributions.insert(0, (estimation_of(fit).model.joint.distributions[0], PRIOR, "prior"))
    keys = []
    for distribution, colour, name in distributions:
        draws = np.maximum(distribution.sample(np.random.default_rng(0), 4000), 1e-300)
        levels = np.quantile(distribution.joint_logpdf(draws), [0.05, 0.5])
        if not levels[1] - levels[0] > 1e-6:
            keys.append(key(f"{name} (level)", color=colour, linestyle=":"))
            continue
        places = draws[:, 0] @ corners
        x, y = np.meshgrid(*np.linspace(places.min(0), places.max(0), 300).T)
        third = y / corners[2, 1]
        shares = np.stack([1 - x - third / 2, x - third / 2, third], axis=-1)
        logs = np.ma.masked_invalid(distribution.joint_logpdf(shares[..., None, :])[..., 0])
        ax.contour(x, y, logs, levels, colors=colour, linestyles="solid", linewidths=[0.8, 1.8])
        keys.append(key(f"{name}: 50% and 95%", color=colour))
    ax.plot(*corners[[0, 1, 2, 0]].T, color=NEUTRAL, linewidth=1)
    for values, marker, colour in ((fit.mle, "v", LIKELIHOOD), (fit.map, "^", POSTERIOR)):
        ax.plot(*values.to_numpy() @ corners, marker, color=colour, label=str(values.name).upper())
    for label, (x, y) in zip(function.names, corners):
        ax.text(x, y + (0.04 if y else -0.05), text(label, 18), ha="center", va="center", **PLAIN)
    ax.set(xlim=(-0.18, 1.18), ylim=(-0.1, 0.96), aspect="equal", xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    return finish(ax, "a share is 1 at its own corner", "", keys)
