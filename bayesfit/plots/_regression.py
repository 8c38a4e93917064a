"""A model against its data, and two coefficients against each other."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesfit import likelihoods
from bayesfit._data.column import Place, dense, numbers
from bayesfit._data.frames import as_frame
from bayesfit._errors import ModelError, listing
from bayesfit._estimation import predicting
from bayesfit._estimation.new_rows import read_new
from bayesfit._fit.fit import Fit, estimation_of
from bayesfit._functions.base import RegressionFunction
from bayesfit._numeric import Array, quietly
from bayesfit._statistics.rows import Rows
from bayesfit.plots import _marginals as marginals
from bayesfit.plots._canvas import (
    LIKELIHOOD,
    NEUTRAL,
    PLAIN,
    POSTERIOR,
    PRIOR,
    axes,
    finish,
    key,
    percent,
    text,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def variables(fit: Fit) -> list[Hashable]:
    """The columns that a prediction needs."""
    design = estimation_of(fit).schema.design
    return list(
        design.variables(with_response=False) if design else estimation_of(fit).data.features
    )


def _response(fit: Fit) -> Hashable:
    return estimation_of(fit).schema.response_name or "y"


def _holds_labels(fit: Fit, name: Hashable) -> bool:
    design = estimation_of(fit).schema.design
    return design is not None and design.holds_labels(str(name))


def _observed(fit: Fit, data: Any, **given: Any) -> Any:
    """New rows, read as the fit read its own."""
    roles = ("y", *fit.likelihood.inputs, *["by"] * (estimation_of(fit).data.groups is not None))
    return estimation_of(fit).schema.read(dict.fromkeys(roles) | given, data, "fit")[0]


def kept_column(fit: Fit) -> Array | None:
    """The values of a regression's one plain column, if the fit has them."""
    rows, features = estimation_of(fit).data.statistics, estimation_of(fit).data.features
    if not isinstance(rows, Rows) or not rows.is_local or fit.n < 2:
        return None
    plain = len(features) == 1 and tuple(variables(fit)) == features
    return dense(rows.whole.unshifted)[:, 0] if plain else None


@quietly
def curve(
    fit: Fit, x: Any = None, y: Any = None, *, data: Any = None, level: float = 0.95,
    ax: "Axes | None" = None,
) -> "Axes":  # fmt: skip
    """A regression along one column: MLE and MAP, with credible and predictive bands.

    Give the points as `x` and `y`, or as `data` with `x` the column's name if there are several.
    Other columns are then held at their mean, or their commonest label.
    """
    fit, needed = marginals.one_group(fit), variables(fit)
    data = None if data is None else as_frame(data)
    name = x if isinstance(x, str) else needed[0] if len(needed) == 1 else None
    x = kept_column(fit) if x is None and data is None else x
    if name not in needed or (data is None and (x is None or isinstance(x, str))):
        raise ModelError(
            f"A curve runs along one of the columns {listing(needed)}: give x and data=."
        )
    if _holds_labels(fit, name):
        raise ModelError(
            f"A curve runs along a number, and {name!r} is a category. Use plots.forest."
        )
    if isinstance(fit.likelihood, likelihoods.SoftmaxRegression):
        raise ModelError("A curve shows one response, and softmax has several. Use plots.forest.")
    held = {}
    if data is not None:
        columns = {other: pd.Series(data.column(other)) for other in needed}
        x = columns.pop(name)
        held = {
            k: v.mode()[0] if _holds_labels(fit, k) else v.astype(float).mean()
            for k, v in columns.items()
        }
        batch = _observed(fit, data)
        x = x if batch.place.kept is None else x.iloc[batch.place.kept]
        y = batch.y.values / batch.get("trials", batch.get("exposure", 1))
    x = numbers(x, name, Place()).values
    along = np.linspace(np.nanmin(x), np.nanmax(x), 120)
    frame = pd.DataFrame({name: along, **held})
    where: dict[str, Any] = (
        {"data": frame}
        if estimation_of(fit).schema.named or estimation_of(fit).schema.design
        else {"X": frame[needed].values}
    )
    where |= {role: 1 for role in ("trials", "exposure") if role in fit.likelihood.inputs}
    ax = axes(ax)
    if (
        estimation_of(fit).inference.has_posterior
        and np.isfinite(fit.posterior.unlabelled.quantile(0.5)).all()
    ):
        _bands(ax, fit, along, where, level)
    if y is not None:
        ax.plot(x, y, ".", color=NEUTRAL, label="data", rasterized=len(x) > 2000, zorder=1.5)
    ax.plot(along, fit.predict(**where), color=POSTERIOR, label="MAP")
    ax.set_ylim(ax.get_ylim())  # a wild MLE leaves the picture
    if np.isfinite(fit.mle).all():
        ax.plot(along, fit.predict(**where, using="mle"), "--", color=LIKELIHOOD, label="MLE")
    ax.set_xlim(ax.get_xlim())
    return finish(ax, name, _response(fit))


def _bands(ax: "Axes", fit: Fit, along: Array, where: dict[str, Any], level: float) -> None:
    inputs = {role: value for role, value in where.items() if role != "data"}
    new, _ = read_new(estimation_of(fit), inputs, where.get("data"))
    draws = fit.posterior.unlabelled.sample(np.random.default_rng(0), 4000)
    expected = fit.likelihood.expected(draws, new, estimation_of(fit).data)[..., 0]
    band: dict[str, Any] = {"color": POSTERIOR, "linewidth": 0}
    if estimation_of(fit).schema.response == "number" and not {"trials", "exposure"} & set(
        estimation_of(fit).schema.roles
    ):
        low, high = predicting.predictive(estimation_of(fit), new).equal_tailed(level)
        label = f"{percent(level)} predictive"
        ax.fill_between(along, low.ravel(), high.ravel(), alpha=0.12, label=label, **band)
    low, high = np.quantile(expected, [(1 - level) / 2, (1 + level) / 2], axis=0)
    ax.fill_between(along, low, high, alpha=0.3, label=f"{percent(level)} credible", **band)


@quietly
def predictive(
    fit: Fit, y: Any = None, *, data: Any = None, ax: "Axes | None" = None, **inputs: Any
) -> "Axes":
    """A histogram of observed responses, against what the posterior predicts for the same rows.

    The inputs are those of `Fit.update`, without `frequency`.
    """
    if estimation_of(fit).schema.response == "table":
        raise ModelError("This picture is for one response a row, and this fit has several.")
    batch = _observed(fit, data, y=y, **inputs)
    if np.any(batch.get("censored", 0)):
        raise ModelError("A censored time is no outcome, so a histogram of them would mislead.")
    given = {role: inputs.get(role) for role in ("X", "trials", "exposure", "by")}
    new, index = read_new(estimation_of(fit), given, data)
    if len(new.codes) > 400:
        new = new[np.linspace(0, len(new.codes) - 1, 400).astype(int)]
    distribution = predicting.predictive(estimation_of(fit), new)
    ax, values = axes(ax), batch.y.values
    if batch.y.levels is not None:
        names = predicting.labels_of(estimation_of(fit), index).name_index
        seen = pd.Series(np.bincount(values, minlength=len(batch.y.levels)), [*batch.y.levels])
        observed, expected = (
            seen.reindex(names, fill_value=0) / len(values),
            distribution.mean().mean(0),
        )
        edges = np.arange(len(names) + 1) - 0.5
        ax.set_xticks(edges[1:] - 0.5, [text(name, 12) for name in names], **PLAIN)
    else:
        ends = np.array([*distribution.equal_tailed(0.98)]).reshape(2, -1).mean(1)
        low, high = np.fmin(values.min(), ends[0]), np.fmax(values.max(), ends[1])
        edges = np.linspace(low, high, int(np.clip(np.sqrt(len(values)) * 1.5, 10, 40)))
        if distribution.discrete:
            step = np.ceil((high - low + 1) / 40)
            edges = np.arange(np.floor(low), high + step + 0.5, step) - 0.5
            ax.locator_params("x", integer=True)
        observed = np.histogram(values, edges)[0] / len(values)
        expected = np.diff(distribution.cdf(edges.astype(float)[:, None, None]).mean((1, 2)))
    middles, width = (edges[1:] + edges[:-1]) / 2, 0.9 * np.diff(edges)
    ax.bar(middles, observed, width, color=LIKELIHOOD, alpha=0.45, label="observed")
    style = "o" if distribution.discrete else "-"
    ax.plot(middles, expected, style, color=POSTERIOR, label="posterior predictive")
    return finish(ax, _response(fit), "share of the rows")


def plane(
    fit: Fit, first: Hashable | None, second: Hashable | None
) -> tuple[RegressionFunction, Array]:
    """The regression, and the positions of two coefficients: by default the first two slopes."""
    function = estimation_of(marginals.one_group(fit)).model.regression
    if function is None or len(function.intercepts) < 2:
        raise ModelError("This picture needs a regression with two or more coefficients.")
    chosen = [marginals.position(fit, name) for name in (first, second) if name is not None]
    chosen += [j for j in np.argsort(function.intercepts, kind="stable") if j not in chosen]
    if (
        not np.isfinite(fit.map).all()
        or chosen[0] == chosen[1]
        or max(chosen[:2]) >= len(function.intercepts)
    ):
        raise ModelError("This picture needs two different coefficients, and a MAP.")
    return function, np.array(chosen[:2] if first or second else sorted(chosen[:2]))


@quietly
def contours(
    fit: Fit, first: Hashable | None = None, second: Hashable | None = None, *,
    ax: "Axes | None" = None,
) -> "Axes":  # fmt: skip
    """The likelihood, prior and posterior of two coefficients, with the others held at the MAP.

    The bold contours touch at the MAP. A Laplace prior's has corners, where a coefficient is zero.
    """
    (function, pair), terms = (
        plane(fit, first, second),
        estimation_of(fit).model.coefficient_prior.group(0),
    )
    cost, best = function.cost(centred=not function.intercepts[pair].any()), fit.map.to_numpy()
    theta, cost = best[: terms.size], cost.given(best[terms.size :])
    variance, z = (
        function.dispersion(best[terms.size :]),
        cost.coordinates.centre(theta),
    )
    spread = np.sqrt(np.diagonal(np.linalg.pinv(cost.hessian(z, np.sort(pair)) / variance)))
    spread = np.where(np.isfinite(spread) & (spread > 0), spread, 1)[np.argsort(np.argsort(pair))]
    mle, centre = fit.mle.to_numpy()[pair], terms.centre()[0, pair]
    distributions = [marginals.prior_of(fit, j) for j in pair]
    widths = np.array(
        [
            np.ptp(marginals.quantiles(distribution, 0.25, 0.75)) if distribution else np.nan
            for distribution in distributions
        ]
    )
    radius = widths * np.nansum(abs(theta[pair] - centre) / widths)
    marks = [theta[pair] + 2.5 * spread, theta[pair] - 2.5 * spread, mle + spread, mle - spread]
    marks += [centre + 1.15 * radius, centre - 1.15 * radius]
    near = np.where(abs(np.array(marks) - theta[pair]) < 40 * spread, marks, np.nan)
    x, y = np.meshgrid(*np.linspace(np.nanmin(near, 0), np.nanmax(near, 0), 121).T)
    points = np.tile(z, (x.size + 1, 1))
    points[:-1, pair] = np.column_stack([x.ravel(), y.ravel()])
    data = cost.many(points)[0] / variance
    belief = -terms.logpdf(cost.coordinates.uncentre(points)[:, None])[:, 0]
    belief = belief / variance if estimation_of(fit).model.joint.scaled_by is not None else belief

    ax, keys = axes(ax), [key("posterior", color=POSTERIOR, linewidth=6, alpha=0.35)]
    total = (data + belief)[:-1].reshape(x.shape) - (data + belief)[-1]
    for depth in (np.log(20), np.log(2)):  # 95% and 50% of a normal posterior
        ax.contourf(x, y, total, [-1e9, depth], colors=POSTERIOR, alpha=0.2)
    for values, colour, name in ((data, LIKELIHOOD, "likelihood"), (belief, PRIOR, "prior")):
        heights = values[:-1].reshape(x.shape) - (floor := np.nanmin(values))
        if np.nanmax(heights) > 0:
            touch = values[-1] - floor if values[-1] - floor > 1e-3 else 1.0
            levels, bold = touch * np.array([0.3, 1, 2.5]), [0.6, 2, 0.6]
            ax.contour(x, y, heights, levels, colors=colour, linewidths=bold)
            keys.append(key(name, color=colour))
    ax.plot(*mle, "v", color=LIKELIHOOD, label="MLE" if np.isfinite(mle).all() else None)
    ax.plot(*theta[pair], "^", color=POSTERIOR, label="MAP")
    ax.axhline(0, color=NEUTRAL, linewidth=0.6, zorder=0)
    ax.axvline(0, color=NEUTRAL, linewidth=0.6, zorder=0)
    ax.set(xlim=(x.min(), x.max()), ylim=(y.min(), y.max()))
    return finish(ax, function.names[pair[0]], function.names[pair[1]], keys)
