"""Posterior draws for ArviZ."""

from collections.abc import Collection
from typing import Any

import numpy as np

from bayesfit._distributions.draws import Draws
from bayesfit._errors import ModelError, optional, show
from bayesfit._fit.checks import check_kind
from bayesfit._fit.fit import Fit, estimation_of

_RESERVED = frozenset({"chain", "draw"})


def _unused(name: str, taken: Collection[str]) -> str:
    """A name that xarray and netCDF accept: it has no slash, and nothing else has it."""
    name = name.replace("/", "\u2215")
    while name in taken or not name:
        name += "_"
    return name


def to_arviz(fit: Fit, draws: int = 1000, *, seed: int | None = 0) -> Any:
    """The posterior as ArviZ's `InferenceData` (0.x) or `DataTree` (1.x). It needs that extra.

    Each parameter is a variable, with a dimension for the groups if there are any. A sampled
    posterior without groups gives its own chains; any other gives four of `draws` fresh draws.

    Examples
    --------
    >>> import bayesfit as bf
    >>> coin = bf.fit(bf.likelihoods.Bernoulli(), bf.priors.Beta(1, 1), [1, 0])
    >>> bf.to_arviz(coin).posterior["p"].shape  # doctest: +SKIP
    (4, 1000)
    """
    check_kind(fit, Fit, "first argument", "bayesfit.fit(...)")
    if not isinstance(draws, int | np.integer) or draws < 1:
        raise ModelError(f"draws must be a whole number, 1 or more, not {show(draws)}.")
    arviz = optional("arviz", extra="arviz")
    posterior, groups, names = (
        fit.posterior,
        estimation_of(fit).data.groups,
        estimation_of(fit).model.function.names,
    )
    if isinstance(posterior.unlabelled, Draws):
        values = posterior.unlabelled.chains[:, :, None].copy()
    else:
        values = np.asarray(posterior.sample(4 * draws, seed)).reshape(4, draws, -1, len(names))
    dimension = "" if groups is None else _unused("_".join(map(str, groups.names)), _RESERVED)
    labels: list[str] = []
    taken = {*_RESERVED, dimension}
    for name in names:
        labels.append(_unused(str(name), taken))
        taken.add(labels[-1])
    options: dict[str, Any] = {}
    if groups is None:
        values = values[:, :, 0]
    else:
        keys = [", ".join(map(str, key)) if isinstance(key, tuple) else key for key in groups]
        options = {"coords": {dimension: keys}, "dims": {name: [dimension] for name in labels}}
    variables = {name: values[..., j] for j, name in enumerate(labels)}
    if arviz.__version__.startswith("0."):
        return arviz.from_dict(posterior=variables, **options)
    return arviz.from_dict({"posterior": variables}, **options)
