"""Several fits side by side."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesfit import likelihoods
from bayesfit._errors import ModelError, listing, real, show
from bayesfit._fit.fit import Fit, estimation_of
from bayesfit._numeric import quietly

COLUMNS = ("mle", "mle_se", "map", "mean", "sd", "lower", "upper")
_GAUSSIAN = (likelihoods.Gaussian, likelihoods.LinearRegression, likelihoods.NonlinearRegression)


def _check(fits: Any) -> None:
    named = isinstance(fits, Mapping) and all(isinstance(fit, Fit) for fit in fits.values())
    if not named or not fits:
        raise ModelError("Give the fits by name, as in {'ridge': first, 'lasso': second}.")


def compare(
    fits: Mapping[Hashable, Fit], columns: str | Sequence[str] = "map", *, level: float = 0.95
) -> pd.DataFrame:
    """The fits' estimates side by side, with NaN for a parameter that a fit does not have.

    `columns` names columns of `Fit.summary`. With one, the table has a column for each fit; with
    a list, for each fit and name.

    Examples
    --------
    >>> import bayesfit as bf
    >>> coin = bf.fit(bf.likelihoods.Bernoulli(), bf.priors.Flat(), [1, 1, 1, 0])
    >>> compare({"mle": coin, "sceptic": coin.with_prior(bf.priors.Beta(9, 9))})
                mle  sceptic
    parameter
    p          0.75     0.55
    """
    _check(fits)
    wanted = [columns] if isinstance(columns, str) else list(columns)
    if unknown := [name for name in wanted if name not in COLUMNS]:
        raise ModelError(f"There is no column {listing(unknown)}. There are: {listing(COLUMNS)}.")
    if len({tuple(estimation_of(fit).labels.index.names) for fit in fits.values()}) > 1:
        raise ModelError("Fits can be set side by side only if they have the same keys in by=.")

    def table(fit: Fit) -> pd.DataFrame:
        if wanted == ["map"]:
            return fit.map.to_frame()
        posterior = not set(wanted) <= set(COLUMNS[:3])
        return fit.summary(level, posterior=posterior).reindex(columns=wanted)

    joined = pd.concat([table(fit) for fit in fits.values()], axis=1, sort=False)
    names = pd.Index(list(fits), tupleize_cols=False)
    headers = names if isinstance(columns, str) else pd.MultiIndex.from_product([names, wanted])
    return joined.set_axis(headers, axis=1)


def bayes_factors(
    fits: Mapping[Hashable, Fit], prior: Mapping[Hashable, float] | None = None
) -> pd.DataFrame:
    """Each model's evidence, its Bayes factor against the best, and its probability.

    `prior` gives the models' weights before the data, which are equal by default. `error` is the
    Monte Carlo error of the log evidence.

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
    _check(fits)
    (first_name, first), *others = fits.items()
    for name, fit in others:
        pair = f"{show(first_name)} and {show(name)}"
        _require_same_data(first, fit, pair)
        if fit.likelihood.discrete != first.likelihood.discrete:
            raise ModelError(
                f"Of {pair}, one gives the data a probability and the other a density, and those "
                "cannot be compared. Use two models of counts, or two of measurements. "
                "A model of counts of your own declares discrete = True."
            )
        if _flat_parts(fit) != _flat_parts(first) or not np.allclose(
            _flat_units(fit), _flat_units(first), 1e-6, 0
        ):
            parts = " against ".join(listing(_improper(f)) or "none" for f in (first, fit))
            raise ModelError(
                f"{pair} differ in their flat parts ({parts}), in number, name or units, so the "
                "Bayes factor would be arbitrary. Give those parameters proper priors. An "
                "intercept or a noise variance is flat unless it is named, as in priors.ByName."
            )
    weights = np.ones(len(fits))
    if prior is not None:
        if not isinstance(prior, Mapping) or set(prior) != set(fits):
            raise ModelError(f"prior= must give a weight for each of {listing(fits)}.")
        weights = real([prior[name] for name in fits], "A model's weight", positive=True)
    evidence = np.array([fit.log_evidence for fit in fits.values()])
    if lacking := [name for name, value in zip(fits, evidence) if not np.isfinite(value)]:
        raise ModelError(f"{listing(lacking)} has no log evidence. Its notes say why.")
    columns = {
        "log_evidence": evidence,
        "error": [fit.log_evidence_error for fit in fits.values()],
        "log_bayes_factor": evidence - evidence.max(),
        "bayes_factor": np.exp(evidence - evidence.max()),
        "probability": special.softmax(evidence + np.log(weights)),
    }
    return pd.DataFrame(columns, pd.Index(list(fits), name="model", tupleize_cols=False))


def _require_same_data(first: Fit, second: Fit, pair: str) -> None:
    rows = [round(estimation_of(fit).data.n.sum()) for fit in (first, second)]
    if rows[0] != rows[1]:
        raise ModelError(
            f"{pair} were fitted to different data ({rows[0]:,} and {rows[1]:,} rows), so their "
            "evidence cannot be compared. Fit both to the same rows, read in the same way."
        )
    if estimation_of(first).data.checksum == estimation_of(second).data.checksum:
        return
    names = [estimation_of(fit).schema.response_name for fit in (first, second)]
    which = "" if None in names or names[0] == names[1] else f", {listing(names)}"
    raise ModelError(
        f"{pair} were fitted to different data: they have as many rows, but other responses"
        f"{which}. Evidence is a density of the response, so it changes with a transform such as "
        "log(y). Fit both to the same response. For a log scale there is likelihoods.LogNormal."
    )


def _improper(fit: Fit) -> tuple[Hashable, ...]:
    model = estimation_of(fit).model
    return model.names(model.is_improper)


def _flat_parts(fit: Fit) -> object:
    """What has unit density, how many times over, and on which scale."""
    same = {"mean": "intercept", "variance": "noise_variance"}
    names = {same.get(str(name), name) for name in _improper(fit)}
    scale = None if isinstance(fit.likelihood, _GAUSSIAN) else type(fit.likelihood)
    return (names, len(estimation_of(fit).data.n), scale) if names else None


@quietly
def _flat_units(fit: Fit) -> list[float]:
    """The sizes of the columns whose slopes are flat. The evidence changes with their units."""
    function = estimation_of(fit).model.regression
    if function is None or not function.is_log_concave or not estimation_of(fit).data.features:
        return []
    flat = [
        j for j in estimation_of(fit).model.coefficient_prior.flat if not function.intercepts[j]
    ]
    flat.sort(key=lambda j: str(function.names[j]))
    return [*sum(part.cost().curvature()[flat] for part in function.split())] if flat else []  # type: ignore[misc]
