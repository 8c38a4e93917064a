"""Choosing the picture that suits a fit."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from bayesfit._drawing.curve import draw_curve, has_own_curve
from bayesfit._drawing.forest import draw_forest
from bayesfit._drawing.group_effects import draw_group_effects
from bayesfit._drawing.posteriors import MAX_OVERLAID, draw_overlay
from bayesfit._drawing.subject import classes_of, is_of_shares
from bayesfit._drawing.update import draw_update
from bayesfit._estimation.estimation import Estimation
from bayesfit._estimation.levels import mixed_function

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Picture = Callable[..., "Axes"]
"""A function of an `Estimation` and of `ax=`."""


def draw_natural(estimation: Estimation, *, ax: "Axes | None") -> "Axes":
    """The picture that says most about this kind of model, with its default options."""
    draw: Picture
    if len(estimation.data.n) == 1 and has_own_curve(estimation):
        draw = draw_curve
    elif estimation.schema.has_group_terms:
        draw = _for_group_terms(estimation)
    elif estimation.data.features:
        draw = _for_regression(estimation)
    else:
        draw = _for_model_without_columns(estimation)
    return draw(estimation, ax=ax)


def _for_group_terms(estimation: Estimation) -> Picture:
    """The slopes if there are any, and otherwise what the groups do."""
    n_slopes = len(estimation.data.features)
    if n_slopes == 1:
        return draw_update
    if n_slopes == 0 and len(mixed_function(estimation).factors) == 1:
        return draw_group_effects
    return draw_forest


def _for_regression(estimation: Estimation) -> Picture:
    n_groups, _ = estimation.model.function.shape
    has_one_slope = len(estimation.data.features) == 1 and classes_of(estimation) is None
    if n_groups != 1 or not has_one_slope:
        return draw_forest
    return draw_update if estimation.inference.has_posterior else draw_forest


def _for_model_without_columns(estimation: Estimation) -> Picture:
    if not estimation.inference.has_posterior:
        return draw_forest
    n_groups, n_parameters = estimation.model.function.shape
    last_is_auxiliary = estimation.model.parameters.declared[-1].auxiliary
    # A mean with its variance, say, is shown by the mean alone.
    has_one_of_interest = n_parameters == 1 or (n_parameters == 2 and last_is_auxiliary)
    if has_one_of_interest and n_groups == 1:
        return draw_update
    if has_one_of_interest and 0 < n_groups <= MAX_OVERLAID:
        return draw_overlay
    is_ungrouped = estimation.data.groups is None
    if is_of_shares(estimation) and is_ungrouped and n_parameters <= MAX_OVERLAID:
        return draw_overlay
    return draw_forest
