"""Several fits side by side: their estimates, and their evidence."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesfit._comparison.comparable import check_comparable
from bayesfit._errors import ModelError, listing, real, show
from bayesfit._fit.fit import Fit, estimation_of
from bayesfit._numeric import FloatArray

POINT_COLUMNS = ("mle", "mle_se", "map")
"""The columns of a summary that need no posterior."""
COLUMNS = (*POINT_COLUMNS, "mean", "sd", "lower", "upper")


def compare(
    fits: Mapping[Hashable, Fit], columns: str | Sequence[str] = "map", *, level: float = 0.95
) -> pd.DataFrame:
    """The estimates of several fits, side by side.

    Parameters
    ----------
    fits
        The fits by name. They must have the same keys in `by=`.
    columns
        The name of a column of `Fit.summary`, or a list of them.
    level
        The probability between `lower` and `upper`.

    Returns
    -------
    pandas.DataFrame
        A row for each parameter, with NaN where a fit lacks it. There is a column for each fit,
        or if `columns` is a list, for each fit and name.

    Examples
    --------
    >>> import bayesfit as bf
    >>> coin = bf.fit(bf.likelihoods.Bernoulli(), bf.priors.Flat(), [1, 1, 1, 0])
    >>> compare({"mle": coin, "sceptic": coin.with_prior(bf.priors.Beta(9, 9))})
                mle  sceptic
    parameter
    p          0.75     0.55
    """
    _check_named_fits(fits)
    wanted = [columns] if isinstance(columns, str) else list(columns)
    unknown = [name for name in wanted if name not in COLUMNS]
    if unknown:
        raise ModelError(f"There is no column {listing(unknown)}. There are: {listing(COLUMNS)}.")
    keys = {tuple(estimation_of(fit).labels.index.names) for fit in fits.values()}
    if len(keys) > 1:
        raise ModelError("Fits can be set side by side only if they have the same keys in by=.")

    tables = [_estimates(fit, wanted, level) for fit in fits.values()]
    headers = pd.Index(list(fits), tupleize_cols=False)
    if not isinstance(columns, str):
        headers = pd.MultiIndex.from_product([headers, wanted])
    return pd.concat(tables, axis=1, sort=False).set_axis(headers, axis=1)


def _estimates(fit: Fit, wanted: list[str], level: float) -> pd.DataFrame:
    """Some columns of the summary. The MLE and the posterior are computed only if needed."""
    if wanted == ["map"]:
        return fit.map.to_frame()
    needs_posterior = any(name not in POINT_COLUMNS for name in wanted)
    return fit.summary(level, posterior=needs_posterior).reindex(columns=wanted)


def bayes_factors(
    fits: Mapping[Hashable, Fit], prior: Mapping[Hashable, float] | None = None
) -> pd.DataFrame:
    """Each model's evidence, its Bayes factor against the best, and its probability.

    Parameters
    ----------
    fits
        Fits of the same responses, by name.
    prior
        Each model's weight before the data, by name. By default they are equal.

    Returns
    -------
    pandas.DataFrame
        By model: `log_evidence` and its Monte Carlo `error`, `log_bayes_factor`, `bayes_factor`
        and the posterior `probability`.

    Raises
    ------
    ModelError
        If the fits saw different data, or differ in which parameters have an improper prior.

    Examples
    --------
    >>> import bayesfit as bf
    >>> vague = bf.fit(bf.likelihoods.Bernoulli(), bf.priors.Beta(1, 1), [1, 1])
    >>> fits = {"vague": vague, "fair": vague.with_prior(bf.priors.Beta(1e9, 1e9))}
    >>> bayes_factors(fits)["bayes_factor"].round(3).to_dict()
    {'vague': 1.0, 'fair': 0.75}
    """
    _check_named_fits(fits)
    names = list(fits)
    first, *others = (estimation_of(fit) for fit in fits.values())
    for name, other in zip(names[1:], others):
        check_comparable(first, other, pair=f"{show(names[0])} and {show(name)}")
    weights = _prior_weights(prior, names)

    log_evidence = np.array([fit.log_evidence for fit in fits.values()])
    lacking = [name for name, value in zip(names, log_evidence) if not np.isfinite(value)]
    if lacking:
        raise ModelError(f"{listing(lacking)} has no log evidence. Its notes say why.")
    log_bayes_factor = log_evidence - log_evidence.max()
    columns = {
        "log_evidence": log_evidence,
        "error": [fit.log_evidence_error for fit in fits.values()],
        "log_bayes_factor": log_bayes_factor,
        "bayes_factor": np.exp(log_bayes_factor),
        "probability": special.softmax(log_evidence + np.log(weights)),
    }
    return pd.DataFrame(columns, pd.Index(names, name="model", tupleize_cols=False))


def _prior_weights(prior: Any, names: Sequence[Hashable]) -> FloatArray:
    if prior is None:
        return np.ones(len(names))
    if not isinstance(prior, Mapping) or set(prior) != set(names):
        raise ModelError(f"prior= must give a weight for each of {listing(names)}.")
    return real([prior[name] for name in names], "A model's weight", positive=True)


def _check_named_fits(fits: Any) -> None:
    are_named = isinstance(fits, Mapping) and all(isinstance(fit, Fit) for fit in fits.values())
    if not are_named or not fits:
        raise ModelError("Give the fits by name, as in {'ridge': first, 'lasso': second}.")
