"""The oracle of leave-one-out scores: a real fit without each row, and SciPy's density of it."""

import warnings

import numpy as np
import pandas as pd
from scipy import special

import bayesfit as bf

DRAWS = 20_000


def by_refits(fit_to, data, score, posterior=True):
    """Each row's scores. `score(refit, estimate, row)` takes a frame of one row.

    `posterior` may be a function of the refit and the row. If it is True, the posterior's score is
    the ratio of two evidences, which must then be exact, under a prior that the rows do not change.
    """
    found = []
    with warnings.catch_warnings(action="ignore", category=bf.FitWarning):
        if posterior is True:
            posterior = by_evidence(fit_to(data))
        for i in range(len(data)):
            refit, row = fit_to(data.drop(data.index[i])), data.iloc[[i]]
            own = {name: score(refit, getattr(refit, name), row) for name in ("mle", "map")}
            found.append(own | ({"posterior": posterior(refit, row)} if posterior else {}))
    return pd.DataFrame(found).map(lambda value: np.asarray(value).item())


def by_evidence(whole):
    return lambda refit, row: whole.log_evidence - refit.log_evidence


def by_draws(log_rows):
    """The density averaged over draws. `log_rows` takes each parameter as a column of them."""

    def score(refit, row):
        draws = np.asarray(refit.posterior.sample(DRAWS, seed=0))
        return special.logsumexp(log_rows(draws.T[..., None], row)) - np.log(DRAWS)

    return score


def by_density(log_rows):
    """A `score` from a function of the parameters and a frame."""
    return lambda refit, estimate, row: log_rows(estimate.to_numpy(), row)


def by_likelihood(whole):
    """A `score` for group terms: what the row adds to the log likelihood, at the estimate."""

    def score(refit, estimate, row):
        # A correlation is NaN if one of its sds is 0, and any value then gives the same likelihood.
        estimate = estimate.fillna(estimate.filter(like="cor").fillna(0))
        return whole.log_likelihood(estimate) - refit.log_likelihood(estimate)

    return score


def standard_errors(scores):
    return scores.std() * np.sqrt(len(scores))


def errors_in_se(table, scores):
    """How far each estimator's elpd is from the refits', in its standard errors."""
    return (table["elpd"][scores.columns] - scores.sum(skipna=False)) / standard_errors(scores)
