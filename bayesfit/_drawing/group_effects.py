"""The effects of one term of a grouping factor, in order, with their credible intervals."""

from collections.abc import Hashable
from typing import TYPE_CHECKING

from bayesfit._data.formula.grouping import INTERCEPT
from bayesfit._drawing.forest import ranked
from bayesfit._drawing.intervals import draw_ranked
from bayesfit._drawing.labels import shortened
from bayesfit._errors import ModelError, listing, show
from bayesfit._estimation import levels
from bayesfit._estimation.estimation import Estimation
from bayesfit._multilevel.factors import Factor
from bayesfit._numeric import quietly

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_LABELLED_LEVELS = 40
"""This many fill a page. More are drawn as one band, against their rank."""


def term_position(factor: Factor, term: Hashable | None) -> int:
    """The position of the named term, or else of the first that is not an intercept."""
    if term is None:
        return next((k for k, own in enumerate(factor.terms) if own != INTERCEPT), 0)
    if term not in factor.terms:
        raise ModelError(
            f"{show(factor.name)} has no effect of {show(term)}. It has: {listing(factor.terms)}."
        )
    return factor.terms.index(term)


def name_of_term(term: Hashable) -> str:
    return "intercept" if term == INTERCEPT else f"slope of {shortened(term, 12)}"


@quietly
def draw_group_effects(
    estimation: Estimation,
    name: Hashable | None = None,
    term: Hashable | None = None,
    *,
    top: int | None = None,
    level: float = 0.95,
    ax: "Axes | None" = None,
) -> "Axes":
    """The highest is at the top. The `top` that are kept are those furthest from zero."""
    if not estimation.schema.has_group_terms:
        raise ModelError(
            "Only a formula with group terms, such as 'y ~ x + (1 | g)', has group effects. For "
            "the groups of by=, or for coefficients, use plots.forest."
        )
    function = levels.mixed_function(estimation)
    factor = function.factors[levels.position_of_factor(function, name)]
    k = term_position(factor, term)
    table = levels.group_effects(estimation, factor.name, level, "equal-tailed", posterior=True)
    table = table.iloc[k :: len(factor.terms)].set_axis(factor.levels)
    table = table[["mle", "map", "mean", "lower", "upper"]]

    kept = ranked(table, top, "high", by_size=True)
    xlabel = f"{name_of_term(factor.terms[k])}, less the average"
    return draw_ranked(
        table,
        kept,
        xlabel,
        shortened(factor.name),
        marks_zero=True,
        level=level,
        ax=ax,
        most_labelled=MAX_LABELLED_LEVELS,
    )
