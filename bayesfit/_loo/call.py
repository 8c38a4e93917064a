"""The call, and its table."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesfit._data.frames import is_stream
from bayesfit._data.inputs import ROLES
from bayesfit._distributions.labels import Labels
from bayesfit._errors import ModelError, Note, listing, show
from bayesfit._estimation.estimation import Estimation
from bayesfit._estimation.noted import with_notes
from bayesfit._fit.fit import Fit, estimation_of
from bayesfit._loo.approximation import standard_error, total
from bayesfit._loo.notes import notes_of
from bayesfit._loo.rows import Sample, sample_of
from bayesfit._loo.same_rows import require_same_responses
from bayesfit._loo.scores import scores_of
from bayesfit._numeric import FloatArray, quietly
from bayesfit._usage import usage


@usage("loo(fit, data=frame), or for several fits loo({'ridge': first, 'lasso': second}, ...).")
@quietly
def loo(
    fits: Fit | Mapping[Hashable, Fit],
    y: Any = None,
    *,
    X: Any = None,
    data: Any = None,
    trials: Any = None,
    exposure: Any = None,
    censored: Any = None,
    se: Any = None,
    frequency: Any = None,
    by: Any = None,
    posterior: bool = True,
) -> pd.DataFrame:
    """Which predicts these data best: the MLE, the MAP or the posterior?

    Each observation in turn is left out, and scored by its log density under a fit of the others.
    An observation is a row, and a row with a frequency of 3 is three of them.

    Parameters
    ----------
    fits
        One fit, or several fits of the same responses by name.
    y, X, data, trials, exposure, censored, se, frequency, by
        The fit's own rows, as for `Fit.update`. They are needed if it kept only sufficient
        statistics, as `LinearRegression` and the likelihoods without X do.
    posterior
        False scores the MLE and the MAP alone, and never starts a sampler.

    Returns
    -------
    pandas.DataFrame
        By `estimator`, under `model` for several fits. `elpd` is the sum of the scores, so higher
        is better, and `se` is its standard error. `diff` is how far it falls short of the best,
        and `diff_se` is the standard error of that. If a score is not a number, the table prints
        a note, which is also in its `attrs["notes"]`.

    Raises
    ------
    DataError
        If the rows are not those of the fit.

    Examples
    --------
    >>> import bayesfit as bf
    >>> flips = [1, 1, 0, 1, 1, 0, 1, 1]
    >>> coin = bf.fit(bf.likelihoods.Bernoulli(), bf.priors.Beta(2, 2), flips)
    >>> loo(coin, flips).round(2)
               elpd    se  diff  diff_se
    estimator
    mle       -5.91  2.11 -0.60     1.00
    map       -5.44  1.44 -0.13     0.33
    posterior -5.31  1.11  0.00     0.00
    """
    estimations = _estimations(fits)
    inputs = dict(zip(ROLES, (y, X, trials, exposure, censored, frequency, by, se)))
    if is_stream(data):  # an iterator can be read only once
        data = list(data)
    samples = {}
    for name, estimation in estimations.items():
        own = _inputs_for(estimation, inputs, list(estimations.values()))
        samples[name] = sample_of(estimation, own, data)
    require_same_responses(samples)

    scores: dict[tuple[Hashable, str], FloatArray] = {}
    notes: list[Note] = []
    for name, sample in samples.items():
        found = scores_of(sample, posterior)
        scores |= {(name, estimator): own.values for estimator, own in found.items()}
        notes += notes_of(found, sample, "" if isinstance(fits, Fit) else f"In {show(name)}: ")
    table = _table(scores, next(iter(samples.values())))
    return with_notes(table.droplevel("model") if isinstance(fits, Fit) else table, notes)


def _estimations(fits: Any) -> dict[Hashable, Estimation]:
    by_name = {"": fits} if isinstance(fits, Fit) else fits
    are_fits = isinstance(by_name, Mapping) and all(isinstance(f, Fit) for f in by_name.values())
    if not are_fits or not by_name:
        raise ModelError(
            "loo takes a fit, or several by name, as in {'ridge': first, 'lasso': second}."
        )
    estimations = {name: estimation_of(fit) for name, fit in by_name.items()}
    if not all(own.inference.has_posterior for own in estimations.values()):
        raise ModelError(
            "FromLoss minimises a loss, so it gives a row no probability to score. For "
            "cross-validation under a loss, use bayesfit.tune."
        )
    discrete = [name for name, own in estimations.items() if own.likelihood.discrete]
    if 0 < len(discrete) < len(estimations):
        raise ModelError(
            f"Only {listing(discrete)} gives the data a probability, and that cannot be compared "
            "with a density. Use models of counts, or models of measurements."
        )
    # A solver only finds the estimate. It is the estimate that is scored.
    return {
        name: own if own.solver is None else own.variant(solver=None)
        for name, own in estimations.items()
    }


def _inputs_for(
    estimation: Estimation, inputs: Mapping[str, Any], everyone: list[Estimation]
) -> dict[str, Any]:
    """Without any input that this fit did not have, though another did."""
    theirs = {role for other in everyone for role in other.schema.roles}
    foreign = theirs - set(estimation.schema.roles)
    if estimation.schema.design is not None and len(everyone) > 1:
        foreign |= {"y", "X"} if any(own.schema.design is None for own in everyone) else set()
    return {role: None if role in foreign else value for role, value in inputs.items()}


def _table(scores: Mapping[tuple[Hashable, str], FloatArray], sample: Sample) -> pd.DataFrame:
    """Two estimators are scored on the same rows, so their difference is that row by row."""
    frequency = sample.rows.frequency
    elpd = np.array([total(own, frequency) for own in scores.values()])
    is_finite = np.isfinite(elpd)
    best = int(np.argmax(np.where(is_finite, elpd, -np.inf)))
    of_best = list(scores.values())[best] if is_finite.any() else np.nan
    columns = {
        "elpd": elpd,
        "se": [standard_error(own, frequency) for own in scores.values()],
        "diff": elpd - (elpd[best] if is_finite.any() else np.nan),
        "diff_se": [standard_error(own - of_best, frequency) for own in scores.values()],
    }
    models, estimators = (tuple(dict.fromkeys(names)) for names in zip(*scores))
    index = Labels(pd.Index(models, tupleize_cols=False), estimators).index
    return pd.DataFrame(columns, index.set_names(["model", "estimator"]))
