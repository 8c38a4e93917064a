"""How far the choice of prior matters."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesfit._drawing.compare_priors import MAX_PRIORS, draw_compare_priors
from bayesfit._errors import ModelError, show
from bayesfit._estimation.estimation import Estimation
from bayesfit._fit.fit import Fit, estimation_of
from bayesfit.priors import Prior

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SAME_MLE = 0.01
"""In standard errors. Two searches of one likelihood end far closer than this."""
_USAGE = "compare_priors(fit, [prior, prior]), or compare_priors({name: fit, name: fit})"


def compare_priors(
    fit: Fit | Mapping[Hashable, Fit] | Sequence[Fit],
    priors: Mapping[Hashable, Prior] | Sequence[Prior] | None = None,
    parameter: Hashable | None = None,
    *,
    group: Hashable | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """One parameter's posterior under each of up to six priors, to show how far they matter.

    Each prior is dotted, with its posterior and its MAP in the same colour. The likelihood and the
    MLE, which they all share, are green. Each curve is the one that `update` draws. An improper
    prior has no height of its own, and is drawn low.

    Parameters
    ----------
    fit
        A fit, whose data is fitted again under each of the `priors`. Or several fits that differ
        only in their priors, in a list or by name.
    priors
        For one fit, the priors in a list or by name. The fit's own is drawn only if it is listed.
    parameter
        Its name. By default it is the first that is not an intercept. It may be a group sd.
    group
        Which group to show, if the fit has several.
    ax
        Where to draw. By default a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes

    Raises
    ------
    ModelError
        If the fits differ in their likelihood or their data, if a prior does not suit the model,
        or if there are more than six.

    Examples
    --------
    >>> import bayesfit as bf
    >>> from bayesfit.priors import Beta
    >>> coin = bf.fit(bf.likelihoods.Binomial(), Beta(1, 1), [7], trials=10)
    >>> ax = bf.plots.compare_priors(coin, {"open": Beta(1, 1), "sceptic": Beta(21, 21)})
    >>> [text.get_text() for text in ax.get_legend().get_texts()][1:]
    ['MLE = 0.7', 'each prior', 'open: MAP = 0.7', 'sceptic: MAP = 0.54']
    """
    if priors is None:
        fits = _labelled(fit, "Without priors, the first argument must be several fits")
    elif isinstance(fit, Fit):
        listed = _labelled(priors, "Give several priors")
        fits = [(label, fit.with_prior(prior)) for label, prior in listed]
    else:
        raise ModelError(f"Beside priors, the first argument must be one fit. Write {_USAGE}.")
    estimations = []
    for label, own in fits:
        estimation = estimation_of(own)
        estimations.append((repr(estimation.prior) if label is None else label, estimation))
    if priors is None:
        _check_alike(estimations)
    return draw_compare_priors(estimations, parameter, group=group, ax=ax)


def _labelled(given: Any, wanted: str) -> list[tuple[Hashable | None, Any]]:
    """A mapping's items, or a list's without labels. `wanted` begins the refusal of all else."""
    if isinstance(given, Mapping):
        items = list(given.items())
    elif isinstance(given, list | tuple):
        items = [(None, value) for value in given]
    else:
        items = []
    if not items:
        raise ModelError(f"{wanted}, in a list or by name. Write {_USAGE}.")
    if len(items) > MAX_PRIORS:
        raise ModelError(
            f"Over {MAX_PRIORS} priors cannot be told apart. For one prior at many strengths, use "
            "plots.sensitivity."
        )
    return items


def _check_alike(estimations: Sequence[tuple[Hashable, Estimation]]) -> None:
    """The picture has one likelihood, so every fit must have that one."""
    (first_label, first), *others = estimations
    for label, other in others:
        if other.likelihood != first.likelihood:
            difference = "likelihoods"
        elif not _have_same_data(first, other):
            difference = "data or columns"
        else:
            continue
        raise ModelError(
            f"The fits {show(first_label)} and {show(label)} differ in their {difference}, and not "
            "only in their priors. Write compare_priors(fit, [prior, prior])."
        )


def _have_same_data(first: Estimation, second: Estimation) -> bool:
    """The checksum covers the responses. Other columns, trials or exposures show in the MLE."""
    if first.data.checksum != second.data.checksum or first.n != second.n:
        return False
    if first.data.features != second.data.features:
        return False
    ours, theirs = (own.table(0.95, "equal-tailed", posterior=False) for own in (first, second))
    ours, theirs = ours.align(theirs, join="inner", axis=0)  # a noise may go by another name
    gaps = abs(ours["mle"] - theirs["mle"]) / np.fmax(ours["mle_se"], theirs["mle_se"])
    return len(ours) > 0 and not (gaps > SAME_MLE).any()
