"""The posterior's score under a prior that takes its units from the other rows."""

import numpy as np
import pandas as pd
import pytest
from refitting import by_draws, by_refits, errors_in_se
from scipy import special, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit._loo import parts, refits

PROMISED = 0.1
"""Of a standard error."""
GRID = np.linspace(-6, 6, 61)
"""In the prior's sds."""


def binary_rows(n, seed):
    rng = np.random.default_rng(seed)
    x = rng.standard_t(3, n)
    y = rng.binomial(1, special.expit(np.clip(0.6 * x, -2, 2)))
    return pd.DataFrame({"x": x, "y": y, "g": np.arange(n) % 2})


def logistic_scores(data, scale, groups):
    """By quadrature, with the prior that the manual states for `Weak`, from all the other rows."""
    x, sign = data.x.to_numpy(), 2 * data.y.to_numpy() - 1
    u, v = (own.reshape(-1, 1) for own in np.meshgrid(GRID, GRID))
    scores = []
    for i in range(len(data)):
        others = np.arange(len(data)) != i
        standard = (x - x[others].mean()) / x[others].std()
        eta = special.logit(data.y[others].mean()) + scale * (u + v * standard)
        log_rows = special.log_expit(sign * eta)
        log_weights = log_rows[:, others & (groups == groups[i])].sum(1) - (u**2 + v**2)[:, 0] / 2
        scores.append(np.log(special.softmax(log_weights) @ np.exp(log_rows[:, i])))
    return pd.DataFrame({"posterior": scores})


@pytest.mark.parametrize(
    ("n", "scale", "seed", "by"),
    [(20, 0.5, 0, None), (20, 0.1, 1, None), (24, 0.2, 0, "g"), (200, 0.05, 0, None)],
)
def test_a_tight_prior_scores_as_by_quadrature(n, scale, seed, by):
    data = binary_rows(n, seed)
    fit = bf.fit(L.LogisticRegression(), P.Weak(scale), formula="y ~ x", by=by, data=data)
    exact = logistic_scores(data, scale, data.g.to_numpy() * (by is not None))
    assert abs(errors_in_se(bf.loo(fit), exact).item()) < PROMISED


def test_a_row_counts_as_often_as_its_frequency():
    data = binary_rows(12, 2).assign(times=np.resize([1, 3, 2], 12))
    fit = bf.fit(L.LogisticRegression(), P.Weak(0.2), "y", X="x", frequency="times", data=data)
    expanded = data.loc[data.index.repeat(data.times)]
    exact = logistic_scores(expanded, 0.2, np.zeros(len(expanded)))
    assert abs(errors_in_se(bf.loo(fit), exact).item()) < PROMISED


@pytest.mark.parametrize("prior", [P.Weak(0.3), P.Standardized(P.Gaussian(sd=0.1))], ids=repr)
def test_the_sds_of_y_and_of_a_column_are_those_of_a_refit(prior):
    data = binary_rows(15, 1)
    data["y"] = np.random.default_rng(1).lognormal(0.6 * data.x)

    def fit_to(rows):
        return bf.fit(L.LogNormalRegression(), prior, formula="y ~ x", data=rows)

    def log_rows(theta, row):
        sd = theta[2] if prior.is_on_noise_sd else np.sqrt(theta[2])
        median = np.exp(theta[0] + theta[1] * row.x.item())
        return stats.lognorm.logpdf(row.y.item(), sd, scale=median)

    scores = by_refits(fit_to, data, lambda *_: 0.0, by_draws(log_rows))[["posterior"]]
    assert abs(errors_in_se(bf.loo(fit_to(data)), scores).item()) < PROMISED


@pytest.mark.slow
def test_group_terms():
    data = binary_rows(24, 0).assign(g=np.arange(24) % 4)

    def fit_to(rows):
        return bf.fit(L.LogisticRegression(), P.Weak(0.1), formula="y ~ x + (1 | g)", data=rows)

    def score(refit, row):
        return stats.bernoulli.logpmf(row.y, refit.predict(data=row, using="posterior"))

    scores = by_refits(fit_to, data, lambda *_: 0.0, score)[["posterior"]]
    assert abs(errors_in_se(bf.loo(fit_to(data)), scores).item()) < PROMISED


def test_many_rows_take_few_passes_over_the_data(monkeypatch):
    calls, model_of_others = [], parts.Part.model_of_others

    def counted(part, row):
        calls.append(row)
        return model_of_others(part, row)

    monkeypatch.setattr(parts.Part, "model_of_others", counted)
    bf.loo(bf.fit(L.LogisticRegression(), P.Weak(), formula="y ~ x", data=binary_rows(3000, 0)))
    assert 0 < len(calls) < 100


def test_classes_that_sum_to_zero_need_no_refit_under_a_normal_approximation(monkeypatch):
    rng = np.random.default_rng(0)
    y, X = rng.integers(0, 3, 1500), rng.normal(size=1500)
    fit = bf.fit(L.SoftmaxRegression(), P.Gaussian(sd=1), y, X=X)
    monkeypatch.delattr(refits, "_of_posterior")
    assert np.isfinite(bf.loo(fit)["elpd"]).all()
