"""The half, log-normal, Cauchy and uniform priors: as distributions, and on any parameter."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P

PAIRS = [
    (P.HalfNormal(sd=2), stats.halfnorm(scale=2)),
    (P.HalfCauchy(scale=2.5), stats.halfcauchy(scale=2.5)),
    (P.HalfStudentT(1, scale=0.7), stats.halfcauchy(scale=0.7)),
    (P.LogNormal(0.3, sd=0.8), stats.lognorm(0.8, scale=np.exp(0.3))),
    (P.Uniform(0.2, 3), stats.uniform(0.2, 2.8)),
    (P.Gamma(3, rate=2), stats.gamma(3, scale=0.5)),
    (P.Gamma(1, rate=2), stats.expon(scale=0.5)),
    (P.Cauchy(1, scale=2), stats.cauchy(1, 2)),
]
each_pair = pytest.mark.parametrize(("prior", "peer"), PAIRS, ids=[repr(p) for p, _ in PAIRS])


def codes(fit):
    return {note.code for note in fit.notes}


def on_a_grid(log_density, x):
    """The mode, mean, sd and log integral of a density."""
    logs = log_density(x)
    density = np.exp(logs - logs.max())
    total = integrate.simpson(density, x=x)
    mean = integrate.simpson(x * density, x=x) / total
    sd = np.sqrt(integrate.simpson((x - mean) ** 2 * density, x=x) / total)
    return x[logs.argmax()], mean, sd, np.log(total) + logs.max()


@each_pair
def test_a_prior_is_scipys_distribution(prior, peer):
    q = np.array([0, 1e-6, 0.01, 0.3, 0.5, 0.9, 1 - 1e-6, 1])
    x = np.array([-1, 1e-9, 0.5, 2.5, 20])
    assert_allclose(prior.quantile(q), peer.ppf(q), rtol=1e-8)
    for name in ("cdf", "sf", "logpdf"):
        assert_allclose(getattr(prior, name)(x), getattr(peer, name)(x), rtol=1e-10)
        assert_allclose(getattr(prior.to_scipy(), name)(x), getattr(peer, name)(x), rtol=1e-10)
    assert_allclose(prior.mean(), peer.mean())
    assert prior.sd() == pytest.approx(np.nan_to_num(peer.std(), nan=np.inf, posinf=np.inf))
    assert stats.kstest(prior.sample(2000, seed=0), peer.cdf).pvalue > 0.001


@pytest.mark.parametrize("df", [2.5, 4, 300])
def test_a_half_t_has_the_moments_and_quantiles_of_its_density(df):
    prior, t = P.HalfStudentT(df, scale=3), stats.t(df, scale=3)
    mean = 2 * integrate.quad(lambda x: x * t.pdf(x), 0, np.inf)[0]
    expected = [mean, np.sqrt(t.var() - mean**2)]
    assert_allclose([prior.mean(), prior.sd()], expected, rtol=1e-7)
    assert_allclose([prior.to_scipy().mean(), prior.to_scipy().std()], expected, rtol=1e-7)
    assert_allclose(prior.quantile([1e-20, 0.4]), [1e-20 / 2 / t.pdf(0), t.ppf(0.7)], rtol=1e-9)
    assert_allclose(prior.interval(0.9, "hdi"), [0, t.ppf(0.95)], rtol=1e-9)


@each_pair
def test_a_prior_on_a_mean_matches_quadrature(prior, peer):
    y = np.array([0.4, -0.3, 1.1])
    fit = bf.fit(L.Gaussian(sd=1), prior, y)
    x = np.linspace(*np.clip(peer.support(), -8, 8), 100_001)
    expected = on_a_grid(lambda x: peer.logpdf(x) + stats.norm.logpdf(y, x[:, None]).sum(1), x)
    assert fit.map.item() == pytest.approx(expected[0], abs=2e-4)
    found = fit.posterior.mean(), fit.posterior.sd(), fit.log_evidence
    assert_allclose(found, expected[1:], rtol=1e-6)


@pytest.mark.parametrize(("prior", "peer"), PAIRS[:5], ids=[repr(p) for p, _ in PAIRS[:5]])
def test_a_prior_on_a_rate_matches_quadrature(prior, peer):
    y = np.array([3, 1, 4])
    fit = bf.fit(L.Poisson(), prior, y)
    x = np.linspace(*np.clip(peer.support(), 0, 20), 100_001)
    expected = on_a_grid(lambda x: peer.logpdf(x) + stats.poisson.logpmf(y, x[:, None]).sum(1), x)
    assert fit.map.item() == pytest.approx(expected[0], abs=2e-4)
    found = fit.posterior.mean(), fit.posterior.sd(), fit.log_evidence
    assert_allclose(found, expected[1:], rtol=1e-6)


def test_a_uniform_prior_on_a_proportion_truncates_the_beta():
    fit = bf.fit(L.Bernoulli(), P.Uniform(0.1, 0.6), [1, 1, 1, 0])
    beta = stats.beta(4, 2)
    assert fit.map.item() == 0.6
    assert fit.posterior.mean() == pytest.approx(beta.expect(lb=0.1, ub=0.6, conditional=True))


def test_an_unbounded_uniform_has_unit_density_and_says_so():
    fit = bf.fit(L.Gaussian(sd=1), P.Uniform(0, math.inf), [-0.5])
    assert fit.map.item() == 0
    assert fit.log_evidence == pytest.approx(stats.norm.logcdf(-0.5))
    assert codes(fit) == {"flat_evidence"}
    rate = bf.fit(L.Poisson(), P.Uniform(5, math.inf), [3])
    assert rate.map.item() == 5
    assert rate.log_evidence == pytest.approx(stats.gamma(4).logsf(5))
    with pytest.raises(bf.ModelError, match="improper"):
        P.Uniform(0, math.inf).sample(3)


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 2))
    return {"y": 1 + X @ [0.8, -0.3] + rng.normal(size=30), "X": {"a": X[:, 0], "b": X[:, 1]}}


def test_a_uniform_without_bounds_is_flat(rows):
    fits = [
        bf.fit(L.LinearRegression(), prior, **rows)
        for prior in (P.Uniform(-math.inf, math.inf), P.Flat())
    ]
    assert fits[0].summary().equals(fits[1].summary())


@each_pair
def test_a_prior_on_coefficients_matches_quadrature(prior, peer, rows):
    fit = bf.fit(L.LinearRegression(sd=1, intercept=False), prior, **rows)
    X = np.column_stack(list(rows["X"].values()))
    edges = np.linspace(*np.clip(peer.support(), -2, 2.5), 801)
    axis = (edges[1:] + edges[:-1]) / 2
    points = np.stack(np.meshgrid(axis, axis), -1).reshape(-1, 2)
    squares = ((points @ X.T @ X) * points).sum(1) - 2 * points @ X.T @ rows["y"]
    logs = np.add.outer(peer.logpdf(axis), peer.logpdf(axis)).ravel() - squares / 2
    weights = np.exp(logs - logs.max()) / np.exp(logs - logs.max()).sum()
    mean = weights @ points
    sd = np.sqrt(weights @ (points - mean) ** 2)
    assert_allclose(fit.map, points[logs.argmax()], atol=np.diff(axis)[0])
    assert (abs(fit.posterior.mean() - mean) < 0.08 * sd).all()
    assert_allclose(fit.posterior.sd(), sd, rtol=0.08)


def test_bounds_by_name_give_bounded_least_squares(rows):
    prior = P.Uniform({"b": 0, "a": -1}, {"a": 0.5, "b": math.inf})
    fit = bf.fit(L.LinearRegression(), prior, **rows)
    design = np.column_stack([np.ones(30), *rows["X"].values()])
    bounds = [-np.inf, -1, 0], [np.inf, 0.5, np.inf]
    expected = optimize.lsq_linear(design, rows["y"], bounds, method="bvls").x
    assert_allclose(fit.map[:3], expected, atol=1e-8)
    assert (fit.posterior.quantile(0.001)[1:3] >= [-1, 0]).all()
    assert np.isfinite(fit.log_evidence)


def test_one_bound_stops_a_coefficient_only_on_its_own_side(rows):
    a = rows["X"]["a"]
    half_line = P.Uniform(0, math.inf)
    x = np.arange(6)
    held = bf.fit(L.LogisticRegression(), half_line, x < 3, X=x)
    assert_allclose(held.map, 0, atol=1e-9)
    separated = bf.fit(L.LogisticRegression(), half_line, x >= 3, X=x)
    opposed = bf.fit(L.LinearRegression(sd=1), half_line, rows["y"], X=np.column_stack([a, -a]))
    for fit, code in ((separated, "separation"), (opposed, "rank_deficient")):
        with pytest.warns(bf.FitWarning):
            assert not np.isfinite(fit.summary().iloc[1][["map", "mean"]]).any()
        assert {code, "improper_posterior"} <= codes(fit)
    alike = bf.fit(L.LinearRegression(sd=1), half_line, rows["y"], X=np.column_stack([a, a]))
    with pytest.warns(bf.FitWarning, match="equally well"):
        assert alike.map[1:].isna().all()


@pytest.mark.parametrize("sd", [1, None])
def test_a_density_that_is_infinite_on_a_bound_has_its_mode_there(sd, rows):
    fit = bf.fit(L.LinearRegression(sd), P.ByName({"a": P.Gamma(0.5, rate=1)}, P.Flat()), **rows)
    without = bf.fit(L.LinearRegression(sd), P.Flat(), rows["y"], X={"b": rows["X"]["b"]})
    assert fit.map["a"] == 0
    assert_allclose(fit.map.drop("a"), without.map)
    with pytest.warns(bf.FitWarning, match="both its bounds"):
        assert np.isnan(fit.with_prior(P.ByName({"a": P.Beta(0.5, 0.5)}, P.Flat())).map["a"])


def test_a_cauchy_prior_is_a_t_with_one_df_and_is_sampled_by_gibbs():
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(40, 5)), rng.normal(size=40)
    cauchy = bf.fit(L.LinearRegression(), P.Cauchy(scale=0.5), y, X=X)
    t = cauchy.with_prior(P.StudentT(1, scale=0.5))
    assert_allclose(cauchy.summary(), t.summary())
    assert "Gibbs" in cauchy.diagnostics.posterior.method


@pytest.mark.parametrize(
    "prior",
    [
        P.HalfNormal(sd={"b": 1, "a": 2}),
        P.HalfCauchy(scale=[1, 2]),
        P.HalfStudentT({"a": 3, "b": 4}, scale=1),
        P.LogNormal(-1, sd={"a": 1, "b": 2}),
        P.Cauchy({"a": 1, "b": 0}, scale=2),
        P.Uniform(0, {"a": 1, "b": math.inf}),
    ],
    ids=repr,
)
def test_a_prior_survives_its_repr_and_a_file(prior, rows, tmp_path):
    assert eval(repr(prior), {**vars(P), "inf": math.inf}) == prior
    fit = bf.fit(L.LinearRegression(), prior, **rows)
    fit.save(tmp_path / "fit.json")
    loaded = bf.load(tmp_path / "fit.json")
    assert loaded.prior == prior
    assert loaded.map.equals(fit.map)


def test_scaling_narrows_a_prior_and_leaves_bounds_alone():
    assert P.HalfNormal(sd=2).scaled(4) == P.HalfNormal(sd=1)
    assert P.LogNormal(3, sd=2).scaled(4) == P.LogNormal(3, sd=1)
    both = P.ByName({"a": P.Uniform(0, 1)}, default=P.Cauchy(scale=2))
    assert both.scaled(4) == P.ByName({"a": P.Uniform(0, 1)}, default=P.Cauchy(scale=1))
    with pytest.raises(bf.ModelError, match="no strength"):
        P.Uniform(0, 1).scaled(2)


@pytest.mark.parametrize("prior", [P.HalfNormal(sd=1), P.Uniform(0, 1), P.LogNormal(sd=0.3)])
def test_data_far_from_the_prior_is_noted(prior):
    assert "prior_data_conflict" in codes(bf.fit(L.Gaussian(sd=1), prior, [40, 41]))
    assert "prior_data_conflict" in codes(bf.fit(L.Poisson(), prior, [40, 41]))
    assert "prior_data_conflict" not in codes(bf.fit(L.Gaussian(sd=1), prior, [0.5, 1]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: P.Uniform(1, 1), "below its upper"),
        (lambda: P.Uniform(0, math.nan), "must be a number"),
        (lambda: P.Uniform(3), "both bounds"),
        (lambda: P.HalfNormal(1), "always named"),
        (lambda: P.HalfStudentT(0, scale=1), "df must be"),
        (lambda: P.LogNormal(sd=-1), "sd must be"),
        (lambda: bf.fit(L.Bernoulli(), P.Uniform(0, 2), [1]), "cannot be a prior"),
        (lambda: bf.fit(L.Poisson(), P.Cauchy(scale=1), [1]), "cannot be a prior"),
        (lambda: bf.fit(L.Gaussian(), P.InverseGamma(2, scale=1), [1, 2]), "name that in"),
    ],
)
def test_an_impossible_prior_is_refused(call, message):
    with pytest.raises(bf.ModelError, match=message):
        call()
