"""One battery, run over every entry of the conjugacy table."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models import CONJUGATE, N
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import bayesfit as bf
from bayesfit import priors as P

ENTRIES = [tuple(row) for row in bf.conjugacy.table().to_numpy()]
entries = pytest.mark.parametrize(("form", "prior_name", "posterior_name"), ENTRIES)
forms = pytest.mark.parametrize("form", CONJUGATE)


def fit_of(form, prior_name, **options):
    model = CONJUGATE[form]
    prior = getattr(P, prior_name)() if prior_name in ("Flat", "Jeffreys") else model.prior
    assert type(prior).__name__ == prior_name
    return model.fit(prior, **options)


def log_prior(form, prior_name, t):
    """Each prior's density in SciPy's terms, with unit density on flat parts."""
    cov = np.array([[t[2], t[4]], [t[4], t[3]]]) if len(t) == 5 else None
    if prior_name in ("Flat", "Jeffreys"):
        jeffreys = prior_name == "Jeffreys"
        if form in ("Categorical", "Multinomial"):
            return stats.dirichlet.logpdf(t, [0.5 if jeffreys else 1] * 3)
        if form in ("Bernoulli", "Binomial"):
            return jeffreys * stats.beta.logpdf(t[0], 0.5, 0.5)
        if form in ("Geometric", "NegativeBinomial"):
            return jeffreys * (-np.log(t[0]) - np.log1p(-t[0]) / 2)
        if form in ("Poisson", "Exponential"):
            return jeffreys * -np.log(t[0]) / (2 if form == "Poisson" else 1)
        if cov is not None:
            return -1.5 * np.log(np.linalg.det(2 * cov))
        return 0.0 if form.endswith(("(sd)", "(cov)")) else -np.log(2 * t[-1])
    variance = stats.invgamma.logpdf(t[-1], 3, scale=4)
    if form == "LinearRegression":
        return variance + stats.norm.logpdf(t[1:3], [0.5, 0], np.sqrt(t[3] / [2, 1])).sum()
    if form == "LinearRegression(sd)":
        return stats.norm.logpdf(t[1:], [0.5, 0], [1, 2]).sum()
    if form == "MultivariateGaussian(cov)":
        return stats.multivariate_normal.logpdf(t, [0.5, 0], [[2, -0.5], [-0.5, 1]])
    return {
        "Beta": lambda: stats.beta.logpdf(t[0], 2, 3),
        "Dirichlet": lambda: stats.dirichlet.logpdf(t, [1.5, 2, 3]),
        "Gamma": lambda: stats.gamma.logpdf(t[0], 2, scale=1 / 3),
        "Gaussian": lambda: stats.norm.logpdf(t[0], 1, 1.5),
        "InverseGamma": lambda: variance,
        "NormalInverseGamma": lambda: variance + stats.norm.logpdf(t[0], 1, np.sqrt(t[1] / 2)),
        "NormalInverseWishart": lambda: (
            stats.invwishart.logpdf(cov, 5, [[1, 0.5], [0.5, 4]])
            + stats.multivariate_normal.logpdf(t[:2], [0.5, 0], cov / 2)
        ),
    }[prior_name]()


def log_joint(form, prior_name, t):
    return CONJUGATE[form].log_likelihood(t) + log_prior(form, prior_name, t)


def draws(fit, count, seed=1):
    return np.asarray(fit.posterior.sample(count, seed=seed)).reshape(count, -1)


def test_the_battery_has_a_model_for_every_likelihood_in_the_table():
    assert {form for form, *_ in ENTRIES} == set(CONJUGATE)


@entries
def test_prior_times_likelihood_is_posterior_times_evidence(form, prior_name, posterior_name):
    fit = fit_of(form, prior_name)
    assert type(fit.posterior).__name__ == posterior_name
    for t in draws(fit, 4):
        density = np.ravel(fit.posterior.logpdf(t))[0]
        assert_allclose(log_joint(form, prior_name, t) - density, fit.log_evidence, rtol=1e-10)


def cubature(fit):
    """Gauss-Hermite nodes in unbounded coordinates, placed by the draws' spread."""
    sample, names = draws(fit, 2000), list(fit.map.index)
    simplex, count = type(fit.posterior) is P.Dirichlet, len(names)
    if simplex:
        free = np.log(sample[:, 1:] / sample[:, :1])
    elif count == 5:
        free = np.column_stack(
            [
                sample[:, :2],
                np.log(sample[:, 2:4]),
                np.arctanh(sample[:, 4] / np.sqrt(sample[:, 2] * sample[:, 3])),
            ]
        )
    else:
        kinds = [
            special.logit if n == "p" else np.log if n.endswith(("rate", "variance")) else np.array
            for n in names
        ]
        free = np.column_stack([kind(column) for kind, column in zip(kinds, sample.T)])
    size = free.shape[1]
    nodes, weights = special.roots_hermitenorm({1: 40, 2: 18, 3: 6, 4: 7, 5: 5}[size])
    grid = np.array(np.meshgrid(*[np.arange(len(nodes))] * size)).reshape(size, -1).T
    factor = np.linalg.cholesky(np.atleast_2d(np.cov(free.T)))
    u = free.mean(0) + nodes[grid] @ factor.T
    volume = (weights * np.exp(nodes**2 / 2))[grid].prod(1) * np.linalg.det(factor)
    if simplex:
        t = special.softmax(np.column_stack([np.zeros(len(u)), u]), axis=1)
        return t, volume * t.prod(1)
    t = u.copy()
    if count == 5:
        t[:, 2:4] = np.exp(u[:, 2:4])
        t[:, 4] = np.tanh(u[:, 4]) * np.sqrt(t[:, 2] * t[:, 3])
        return t, volume * (t[:, 2] * t[:, 3]) ** 1.5 / np.cosh(u[:, 4]) ** 2
    for j, kind in enumerate(kinds):
        if kind is not np.array:
            t[:, j] = np.exp(u[:, j]) if kind is np.log else special.expit(u[:, j])
            volume = volume * t[:, j] * (1 if kind is np.log else 1 - t[:, j])
    return t, volume


@entries
def test_posterior_and_evidence_match_numerical_integration(form, prior_name, posterior_name):
    fit = fit_of(form, prior_name)
    t, volume = cubature(fit)
    if len(t) > 1000:  # the density is checked against SciPy above; here, its integrals
        mass = volume * np.exp(fit.posterior.logpdf(t))
    else:
        mass = volume * np.exp(
            [log_joint(form, prior_name, point) - fit.log_evidence for point in t]
        )
    # The rule's own error grows with the dimension, as its nodes thin out.
    error = {1: 1e-8, 2: 1e-4, 3: 1e-4, 4: 1e-2, 5: 6e-2}[t.shape[1]]
    table, mean = fit.summary(), mass @ t / mass.sum()
    assert_allclose(mass.sum(), 1, rtol=error)
    assert_allclose((mean - table["mean"]) / table["sd"], 0, atol=error)
    assert_allclose(np.sqrt(mass @ (t - mean) ** 2 / mass.sum()), table["sd"], rtol=2 * error)


@entries
def test_intervals_and_moments_match_the_draws(form, prior_name, posterior_name):
    fit = fit_of(form, prior_name)
    table, sample = fit.summary(0.8), draws(fit, 40_000)
    assert_allclose((sample < table["lower"].to_numpy()).mean(0), 0.1, atol=0.006)
    assert_allclose((sample > table["upper"].to_numpy()).mean(0), 0.1, atol=0.006)
    assert_allclose((sample.mean(0) - table["mean"]) / table["sd"], 0, atol=0.02)
    assert_allclose(sample.std(0), table["sd"], rtol=0.03)


def gradient_and_hessian(function, t, scale, simplex):
    steps = (
        1e-3
        * (np.eye(len(t))[1:] - np.eye(len(t))[0] if simplex else np.eye(len(t)))
        * (scale.min() if simplex else scale)
    )
    gradient = [(function(t + a) - function(t - a)) / 2e-3 for a in steps]
    hessian = [
        [
            (function(t + a + b) - function(t + a - b) - function(t - a + b) + function(t - a - b))
            / 4e-6
            for b in steps
        ]
        for a in steps
    ]
    return np.array(gradient), np.array(hessian), steps * 1e3


@entries
def test_the_map_is_the_top_of_the_joint_density(form, prior_name, posterior_name):
    fit = fit_of(form, prior_name)
    if prior_name == "Flat":
        pd.testing.assert_series_equal(fit.map, fit.mle, check_names=False)
        return
    t, scale = fit.map.to_numpy(), np.ravel(fit.posterior.sd())
    gradient, hessian, _ = gradient_and_hessian(
        lambda t: log_joint(form, prior_name, t), t, scale, posterior_name == "Dirichlet"
    )
    assert_allclose(gradient, 0, atol=2e-5)
    assert np.linalg.eigvalsh(hessian).max() < 0


@forms
def test_the_mle_and_its_error_come_from_the_top_of_the_likelihood(form):
    model = CONJUGATE[form]
    table = model.fit().summary()
    t, se = table["mle"].to_numpy(), table["mle_se"].to_numpy()
    gradient, hessian, steps = gradient_and_hessian(
        model.log_likelihood, t, se, isinstance(model.prior, P.Dirichlet)
    )
    expected = np.sqrt(np.diag(steps.T @ np.linalg.inv(-hessian) @ steps))
    locations = {
        "Gaussian": 1,
        "LogNormal": 1,
        "MultivariateGaussian": 2,
        "LinearRegression": 3,
    }.get(form, 0)
    expected[:locations] *= np.sqrt(N / (N - (3 if form == "LinearRegression" else 1)))
    assert_allclose(gradient, 0, atol=1e-5)
    assert_allclose(se, expected, rtol=1e-4)


def assert_same(first, second):
    pd.testing.assert_frame_equal(first.summary(), second.summary(), rtol=1e-9, atol=1e-12)
    assert_allclose(first.log_evidence, second.log_evidence, rtol=1e-10)
    assert first.n == second.n


@entries
@given(cuts=st.lists(st.integers(0, N), min_size=1, max_size=3).map(sorted))
def test_updating_or_merging_in_any_split_equals_one_fit(form, prior_name, posterior_name, cuts):
    data = CONJUGATE[form].data
    parts = [data.iloc[a:b] for a, b in zip([0, *cuts], [*cuts, N])]
    fit = fit_of(form, prior_name, data=parts[0])
    for part in parts[1:-1]:
        fit = fit.update(data=part)
    whole, joined = fit_of(form, prior_name), fit.merge(fit_of(form, prior_name, data=parts[-1]))
    for read in (
        lambda f: f.map,
        lambda f: f.mle,
        lambda f: f.posterior.sd(),
        lambda f: f.log_evidence,
    ):
        assert_allclose(read(joined), read(whole), rtol=1e-9)


@entries
def test_frequency_equals_repeated_rows(form, prior_name, posterior_name):
    data = CONJUGATE[form].data.assign(times=np.arange(N) % 4)
    repeated = data.loc[data.index.repeat(data.times)]
    assert_same(
        fit_of(form, prior_name, data=data, frequency="times"),
        fit_of(form, prior_name, data=repeated),
    )


@entries
def test_each_group_equals_its_separate_fit(form, prior_name, posterior_name):
    data = CONJUGATE[form].data.assign(g=np.where(np.arange(N) % 3, "large", "small"))
    grouped = fit_of(form, prior_name, data=data, by="g")
    table, apart = (
        grouped.summary(),
        {key: fit_of(form, prior_name, data=part) for key, part in data.groupby("g")},
    )
    for key, fit in apart.items():
        pd.testing.assert_frame_equal(table.loc[key].drop(columns="n"), fit.summary(), rtol=1e-8)
        assert (table.loc[key, "n"] == fit.n).all()
        assert_allclose(
            np.ravel(grouped.predictive(data=data).sd().loc[data.index[data.g == key]]),
            np.ravel(fit.predictive(data=data[data.g == key]).sd()),
        )
    assert_allclose(grouped.log_evidence, sum(fit.log_evidence for fit in apart.values()))


@entries
def test_a_posterior_serves_as_the_next_prior(form, prior_name, posterior_name):
    data = CONJUGATE[form].data
    first, whole = fit_of(form, prior_name, data=data[:15]), fit_of(form, prior_name)
    second = CONJUGATE[form].fit(first.posterior, data=data[15:])
    assert_allclose(second.posterior.mean(), whole.posterior.mean(), rtol=1e-9)
    assert_allclose(second.posterior.sd(), whole.posterior.sd(), rtol=1e-9)
    assert_allclose(first.log_evidence + second.log_evidence, whole.log_evidence, rtol=1e-10)


@entries
def test_the_predictive_is_the_ratio_of_evidences(form, prior_name, posterior_name):
    model = CONJUGATE[form]
    data = model.data.assign(gave_up=False)
    fit, new = fit_of(form, prior_name, data=data[1:]), data[:1]
    y = new[model.roles["y"]].to_numpy()[0]
    predictive = (
        fit.predictive(trials=y.sum()) if form == "Multinomial" else fit.predictive(data=new)
    )
    value = predictive.logpmf(y) if form == "Categorical" else predictive.logpdf(y)
    assert_allclose(value, fit.update(data=new).log_evidence - fit.log_evidence, rtol=1e-9)


@forms
def test_the_predictive_agrees_with_its_own_draws(form):
    model = CONJUGATE[form]
    fit = model.fit()
    predictive = (
        fit.predictive(trials=7) if form == "Multinomial" else fit.predictive(data=model.data[:1])
    )
    sample, upper = (
        np.asarray(predictive.sample(30_000, seed=0)).reshape(30_000, -1),
        np.ravel(predictive.quantile(0.7)),
    )
    assert_allclose((sample <= upper).mean(0), predictive.cdf(upper), atol=0.01)
    assert_allclose(np.ravel(predictive.cdf(upper)) + np.ravel(predictive.sf(upper)), 1)
    if form not in ("LogNormal", "LogNormal(mean)"):
        assert_allclose(sample.mean(0), predictive.mean(), atol=0.025 * np.max(predictive.sd()))
        assert_allclose(sample.std(0), predictive.sd(), rtol=0.05)
    else:
        assert np.isposinf(predictive.mean()).all()


def test_flat_prior_evidence_matches_a_plain_integral():
    y = np.array([2.0, 3, 7, 4])
    fit = bf.fit(bf.likelihoods.Gaussian(), P.Flat(), y)
    best = optimize.minimize(
        lambda t: -stats.norm.logpdf(y, t[0], np.exp(t[1])).sum(), [0, 0], tol=1e-10
    ).x
    assert_allclose(fit.map, [best[0], np.exp(2 * best[1])], rtol=1e-5)
    mean, log_sd = np.meshgrid(np.linspace(-300, 300, 3001), np.linspace(-3, 8, 200))
    integral = (
        np.exp(stats.norm.logpdf(y[:, None, None], mean, np.exp(log_sd)).sum(0)).sum()
        * 0.2
        * 11
        / 199
    )
    assert_allclose(fit.log_evidence, np.log(integral), atol=1e-4)
    assert "flat_evidence" in {note.code for note in fit.notes}
