"""How far the prior pulls each group's estimate, against the size of the group."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from bayesfit._distributions.base import ArrayDistribution
from bayesfit._drawing.canvas import (
    LIKELIHOOD,
    LOG_AXIS_RATIO,
    NEUTRAL,
    POSTERIOR,
    PRIOR,
    axes_or_new,
    finish,
    name_x_ticks,
    padded,
)
from bayesfit._drawing.density import has_density
from bayesfit._drawing.group_effects import name_of_term, term_position
from bayesfit._drawing.labels import shortened, shortened_apart
from bayesfit._drawing.marginals import marginal_prior
from bayesfit._drawing.subject import position_of
from bayesfit._drawing.unpooled import unpooled_effects
from bayesfit._errors import ModelError, show
from bayesfit._estimation import levels
from bayesfit._estimation.estimation import Estimation
from bayesfit._estimation.held_population import population_marginal, population_values
from bayesfit._functions.base import LikelihoodFunction
from bayesfit._inference.multilevel.point import point_of
from bayesfit._model.model import Model
from bayesfit._multilevel.combinations import Combinations
from bayesfit._numeric import FloatArray, quietly
from bayesfit._statistics.counts import Counts
from bayesfit.parameters import SIMPLEX, UNIT

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_JOINED_GROUPS = 300
"""With more groups, the lines from each MLE to its MAP would merge, so small dots are drawn."""
USUAL = (0.1, 0.9)
"""The quantiles of the unpooled estimates between which they are usual."""
WILD = 6
"""An estimate this many usual ranges from the median, 15 sds of a normal, would squash the rest."""
SKEWED = 0.05
"""A prior's mode is drawn if it lies this share of the picture's height from its mean."""
MAX_NAMED_GROUPS = 30
"""The names of so many groups fit along the x axis, if they stand upright."""
NAME_LENGTH = 20
"""Letters. An upright name of this length takes about a third of a figure's height."""


class _Estimates(NamedTuple):
    """One parameter's, with an entry for each group."""

    name: Hashable
    groups: pd.Index
    sizes: FloatArray
    unit: str
    unpooled: FloatArray
    pooled: FloatArray
    targets: FloatArray
    """The means that they are pulled towards: one for each population, or NaN."""
    labels: tuple[str, str, str]
    """Of the last three, in the legend."""
    peak: float = np.nan
    """The mode of the one prior, if there is one. It is that to which a MAP is pulled."""


@quietly
def draw_shrinkage(
    estimation: Estimation,
    parameter: Hashable | None,
    *,
    factor: Hashable | None,
    ax: "Axes | None",
) -> "Axes":
    """The two estimates of each group that has data, with the prior's or the population's mean."""
    if estimation.schema.has_group_terms:
        found = _of_levels(estimation, factor, parameter)
    else:
        found = _of_groups(estimation, parameter)
    has_data = found.sizes > 0
    unpooled, pooled = found.unpooled[has_data], found.pooled[has_data]
    of_unpooled, of_pooled, of_targets = found.labels
    targets = found.targets[np.isfinite(found.targets)]

    ax = axes_or_new(ax)
    sizes = found.sizes[has_data]
    if len(sizes) > 1 and np.ptp(sizes) == 0:
        x = _place_by_rank(ax, found.groups[has_data], unpooled)
        xlabel = f"groups by rank ({found.unit}: {sizes[0]:g} each)"
    else:
        x = sizes
        xlabel = found.unit
        if len(sizes) and sizes.max() > LOG_AXIS_RATIO * sizes.min():
            ax.set_xscale("log")
    # An estimate outside the window becomes an arrow at its edge.
    shown = np.clip(unpooled, *_window(unpooled, np.append(pooled, targets)))
    if len(found.sizes) > MAX_JOINED_GROUPS:
        style: dict[str, Any] = {"markersize": 2, "alpha": 0.4, "rasterized": True}
    else:
        style = {"markersize": 5}
        ax.vlines(x, shown, pooled, color=NEUTRAL, linewidth=0.7, alpha=0.6)
    inside = np.where(shown == unpooled, unpooled, np.nan)
    ax.plot(x, inside, "x", color=LIKELIHOOD, label=of_unpooled, **style)
    ax.plot(x, pooled, "o", color=POSTERIOR, label=of_pooled, **style)
    for rows, marker, side in ((unpooled > shown, "^", "above"), (unpooled < shown, "v", "below")):
        if rows.any():
            label = f"{of_unpooled} {side}"
            ax.plot(x[rows], shown[rows], marker, color=LIKELIHOOD, label=label, **style)
    for number, target in enumerate(targets):
        ax.axhline(target, color=PRIOR, label=of_targets if number == 0 else None)
    remarks = []
    if len(targets) == 1 and abs(found.peak - targets[0]) > SKEWED * np.ptp(ax.get_ylim()):
        ax.axhline(found.peak, color=PRIOR, linestyle=":", label="its peak")
        remarks.append("The prior is skewed. It pulls a MAP towards its peak, and not its mean.")
    if n_unknown := np.isnan(unpooled).sum():
        remarks.append(f"The {of_unpooled} is not identified in {n_unknown:,} of the groups.")
    return finish(ax, xlabel, found.name, remark=" ".join(remarks) or None)


def _window(unpooled: FloatArray, essential: FloatArray) -> FloatArray:
    """Limits that hold the `essential` values, and every finite estimate but a wild one."""
    finite = unpooled[np.isfinite(unpooled)]
    if len(finite) and np.ptp(usual := np.quantile(finite, USUAL)) > 0:
        finite = finite[abs(finite - np.median(finite)) <= WILD * np.ptp(usual)]
    shown = np.append(finite, essential[np.isfinite(essential)])
    return padded(np.array([shown.min(), shown.max()]) if len(shown) else np.zeros(2))


def _of_groups(estimation: Estimation, parameter: Hashable | None) -> _Estimates:
    """The groups of by=, whose MLE is their own under any prior."""
    function = estimation.model.function
    j = position_of(estimation, parameter)
    name = function.names[j]
    if estimation.prior.is_hierarchical:
        targets = population_values(estimation, "mean")[:, j].tolist()
        prior = population_marginal(estimation, j, 0)
        labels = "MLE", "MAP", "population mean"
    else:
        prior = _shared_prior(estimation.model, j)
        targets = [np.nan if prior is None else prior.mean().item()]
        labels = "MLE", "MAP", "prior mean"
    sizes, unit = _sizes_and_unit(function)
    mle, map_estimate = estimation.mle.value[:, j], estimation.map.value[:, j]
    peak = prior.mode().item() if prior is not None and has_density(prior) else np.nan
    groups = estimation.data.groups
    return _Estimates(name, groups, sizes, unit, mle, map_estimate, np.array(targets), labels, peak)


def _of_levels(estimation: Estimation, name: Hashable | None, term: Hashable | None) -> _Estimates:
    """The levels of a factor. Each effect is added to its term's coefficient, if there is one."""
    function = levels.mixed_function(estimation)
    position = levels.position_of_factor(function, name)
    factor = function.factors[position]
    k = term_position(factor, term)
    point = point_of(estimation.map)
    if point is None:
        raise ModelError(
            "The fit has no MAP, so nothing is pooled. Its notes say which prior would give one."
        )
    term = factor.terms[k]
    coefficients = function.names[: function.n_coefficients]
    mean = estimation.map.value[0, coefficients.index(term)] if term in coefficients else 0.0
    if not np.isfinite(mean):
        raise ModelError(
            f"{show(term)} has no finite MAP to pool towards. Use plots.group_effects."
        )
    effects = point.values(Combinations.of_effects(function, position)).reshape(factor.shape)
    return _Estimates(
        f"{name_of_term(term)}, by {shortened(factor.name, 14)}",
        factor.levels,
        factor.sizes,
        "trials" if "trials" in estimation.schema.roles else "observations",
        mean + unpooled_effects(point, position, k),
        mean + effects[:, k],
        np.array([mean]),
        ("unpooled MLE", "pooled MAP", "population mean"),
    )


def _sizes_and_unit(function: LikelihoodFunction) -> tuple[FloatArray, str]:
    """How much data each group has, and what that is counted in."""
    if not isinstance(function.statistics, Counts):
        return function.n, "observations"
    is_proportion = function.parameters.declared[0].support in (UNIT, SIMPLEX)
    return function.statistics.exposure, "trials" if is_proportion else "exposure"


def _place_by_rank(ax: "Axes", groups: pd.Index, mle: FloatArray) -> FloatArray:
    """Each group's place on the x axis, where their sizes would put them all in one."""
    ranks = 1 + np.argsort(np.argsort(mle)).astype(float)
    if len(groups) <= MAX_NAMED_GROUPS:
        name_x_ticks(ax, ranks, shortened_apart(groups, NAME_LENGTH))
    return ranks


def _shared_prior(model: Model, j: int) -> ArrayDistribution | None:
    """The proper prior that all the groups share, if there is one."""
    has_groups = len(model.function.n) > 0
    is_shared = all(distribution.shape[0] == 1 for distribution in model.joint.distributions)
    return marginal_prior(model, j) if has_groups and is_shared else None
