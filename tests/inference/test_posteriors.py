"""Posteriors without a closed form, against quadrature, grids and simulation."""

import mpmath
import numpy as np
import pytest
from models import ITERATIVE, codes, decay
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit._distributions.draws import Draws
from bayesfit._inference import routes
from bayesfit._sampling import chains, cubature

mp = mpmath.mp


def _t_density(x, df, scale):
    return (
        mp.gamma((df + 1) / 2)
        / mp.gamma(df / 2)
        / mp.sqrt(df * mp.pi)
        / scale
        * (1 + (x / scale) ** 2 / df) ** (-(df + 1) / 2)
    )


ONE_PARAMETER = {
    "kink": (
        (L.Gaussian(sd=1), P.Laplace(scale=0.3), [0.9]),
        {},
        lambda x: mp.npdf(0.9, x, 1) * mp.exp(-abs(x) / 0.3) / 0.6,
        [-30, -2, 0, 2, 30],
    ),
    "sharp peak": (
        (L.Gaussian(sd=1e-6), P.Laplace(scale=100), [7.0]),
        {},
        lambda x: mp.npdf(7, x, 1e-6) * mp.exp(-abs(x) / 100) / 200,
        7 + 1e-6 * np.r_[-20, -3, 3, 20],
    ),
    "two modes": (
        (L.Gaussian(sd=1), P.StudentT(1, scale=0.02), [4.0]),
        {},
        lambda x: mp.npdf(4, x, 1) * _t_density(x, 1, 0.02),
        [-12, -1, -0.1, 0, 0.1, 1, 4, 20],
    ),
    "boundary": (
        (L.Binomial(), P.from_scipy(stats.uniform(0.2, 0.6)), [0]),
        {"trials": 30},
        lambda p: (1 - p) ** 30 / 0.6,
        [0.2, 0.3, 0.8],
    ),
    "unbounded density": (
        (L.Poisson(), P.from_scipy(stats.weibull_min(0.5)), [0]),
        {},
        lambda r: mp.exp(-r - mp.sqrt(r)) / (2 * mp.sqrt(r)),
        [0, 0.01, 1, 10, 80],
    ),
    "variance": (
        (L.Gaussian(mean=0), P.Gamma(2, rate=1), [1.0, -2.0]),
        {},
        lambda v: v * mp.exp(-v - 2.5 / v) / (2 * mp.pi * v),
        [0, 0.5, 3, 10, 90],
    ),
    "log odds": (
        (L.LogisticRegression(), P.Flat(), [1, 1, 1, 0]),
        {},
        lambda x: mp.exp(3 * x) / (1 + mp.exp(x)) ** 4,
        [-30, -3, 1, 8, 80],
    ),
}


@pytest.mark.parametrize("case", ONE_PARAMETER)
@mpmath.workdps(24)
def test_one_parameter_is_integrated_to_eight_digits(case):
    arguments, options, density, breaks = ONE_PARAMETER[case]
    fit, breaks = bf.fit(*arguments, **options), [float(b) for b in breaks]
    total = mp.quad(density, breaks)
    mean = mp.quad(lambda x: x * density(x), breaks) / total
    sd = float(mp.sqrt(mp.quad(lambda x: (x - mean) ** 2 * density(x), breaks) / total))
    assert abs(fit.posterior.mean() - mean) < 1e-8 * sd
    assert fit.posterior.sd() == pytest.approx(sd, rel=1e-8)
    assert fit.log_evidence == pytest.approx(float(mp.log(total)), abs=1e-8)
    for q in (0.025, 0.5, 0.975):
        x = fit.posterior.quantile(q)
        below = mp.quad(density, [b for b in breaks if b < x] + [x]) / total
        assert abs(below - q) < 1e-8


x6, y6 = np.arange(1.0, 7), np.array([0, 0, 0, 1, 1, 1])
xs, ys = np.array([-1.5, -0.5, 0.2, 0.8, 1.0]), np.array([0.2, -0.4, 0.9, 0.3, 1.5])
counts, decayed = np.array([0, 0, 1, 0, 4]), np.array([2.9, 1.9, 1.1, 0.5, 0.6, 0.1])
_rng = np.random.default_rng(0)
x_many = _rng.normal(size=3000)
y_many = 1 * (_rng.random(3000) < special.expit(0.5 * x_many))


def _bernoulli(x, y):
    return lambda a, b: sum(special.log_expit((2 * t - 1) * (a + b * s)) for s, t in zip(x, y))


def _normal(curve, x, y, sd):
    return lambda a, b: sum(stats.norm.logpdf(t, curve(s, a, b), sd) for s, t in zip(x, y))


def _firth(a, b):
    w = [special.expit(a + b * s) * special.expit(-a - b * s) for s in x6]
    determinant = sum(w[i] * w[j] * (i - j) ** 2 for i in range(6) for j in range(i))
    return _bernoulli(x6, y6)(a, b) + np.log(determinant) / 2


TWO_PARAMETERS = {
    "kink": (
        (L.LinearRegression(sd=1), P.Laplace(scale=0.3), ys),
        xs,
        [(-2.5, 3.5), (-2.5, 3)],
        lambda a, b: (
            _normal(lambda s, a, b: a + b * s, xs, ys, 1)(a, b) + stats.laplace.logpdf(b, 0, 0.3)
        ),
    ),
    "elastic net": (
        (L.LinearRegression(sd=1), P.ElasticNet(scale=1, sd=0.5), ys),
        xs,
        [(-2.5, 3.5), (-2.5, 3)],
        lambda a, b: (
            _normal(lambda s, a, b: a + b * s, xs, ys, 1)(a, b)
            - abs(b)
            - 2 * b**2
            - np.log(integrate.quad(lambda b: 2 * np.exp(-b - 2 * b * b), 0, 9)[0])
        ),
    ),
    "two modes": (
        (L.LinearRegression(sd=1), P.StudentT(1, scale=0.05), ys + xs),
        xs,
        [(-2.5, 3.5), (-1.5, 4.5)],
        lambda a, b: (
            _normal(lambda s, a, b: a + b * s, xs, ys + xs, 1)(a, b)
            + stats.cauchy.logpdf(b, 0, 0.05)
        ),
    ),
    "separation": (
        (L.LogisticRegression(), P.Gaussian(sd=2.5), y6),
        x6,
        [(-55, 12), (-3, 14)],
        lambda a, b: _bernoulli(x6, y6)(a, b) + stats.norm.logpdf(b, 0, 2.5),
    ),
    "separation and a kink": (
        (L.LogisticRegression(), P.Laplace(scale=1), y6),
        x6,
        [(-70, 12), (-3, 18)],
        lambda a, b: _bernoulli(x6, y6)(a, b) + stats.laplace.logpdf(b),
    ),
    "Jeffreys": ((L.LogisticRegression(), P.Jeffreys(), y6), x6, [(-110, 15), (-4, 30)], _firth),
    "Poisson": (
        (L.PoissonRegression(), P.Gaussian(sd=2), counts),
        xs,
        [(-11, 3), (-3, 11)],
        lambda a, b: (
            sum(stats.poisson.logpmf(k, np.exp(a + b * s)) for s, k in zip(xs, counts))
            + stats.norm.logpdf(b, 0, 2)
        ),
    ),
    "nonlinear": (
        (L.NonlinearRegression(decay, {"height": 1, "rate": 1}, sd=0.3), P.Gaussian(sd=3), decayed),
        x6,
        [(1, 11), (0.05, 1.5)],
        lambda a, b: (
            _normal(decay, x6, decayed, 0.3)(a, b)
            + stats.norm.logpdf(a, 0, 3)
            + stats.norm.logpdf(b, 0, 3)
        ),
    ),
    "bounded prior": (
        (L.LinearRegression(sd=1), P.from_scipy(stats.expon()), -ys),
        xs,
        [(-3.5, 2.5), (0, 2.5)],
        lambda a, b: _normal(lambda s, a, b: a + b * s, xs, -ys, 1)(a, b) - b,
    ),
    "unknown noise": (
        (L.Gaussian(), P.Laplace(scale=0.5), np.tile(ys, 4)),
        None,
        [(-0.8, 1.6), (0.05, 4)],
        lambda m, v: (
            sum(4 * stats.norm.logpdf(t, m, np.sqrt(v)) for t in ys)
            + stats.laplace.logpdf(m, 0, 0.5)
            - np.log(2 * v)
        ),
    ),
    "many rows": (
        (L.LogisticRegression(), P.Gaussian(sd=1), y_many),
        x_many,
        [(-0.3, 0.3), (0.2, 0.8)],
        lambda a, b: _bernoulli(x_many, y_many)(a, b) + stats.norm.logpdf(b),
    ),
}


def on_grid(log_density, ranges, size):
    """Each parameter's mean, sd and interval, and the log evidence, by the midpoint rule."""
    edges = [np.linspace(*ends, size + 1) for ends in ranges]
    middles = [(e[1:] + e[:-1]) / 2 for e in edges]
    logs = log_density(middles[0][:, None], middles[1])
    rows = []
    for axis, (x, e) in enumerate(zip(middles, edges)):
        mass = special.softmax(logs).sum(1 - axis)
        ends = np.interp([0.025, 0.975], np.append(0, np.cumsum(mass)), e)
        rows.append([mass @ x, np.sqrt(mass @ (x - mass @ x) ** 2), *ends])
    return np.array(rows), special.logsumexp(logs) + sum(np.log(e[1] - e[0]) for e in edges)


@pytest.mark.parametrize("by_sampling", [False, True])
@pytest.mark.parametrize("case", TWO_PARAMETERS)
def test_two_parameters_agree_with_a_grid(case, by_sampling, force):
    if by_sampling:
        force("sampling")
    arguments, X, ranges, log_density = TWO_PARAMETERS[case]
    fit = bf.fit(*arguments, X=X)
    expected, evidence = on_grid(log_density, ranges, 80 if case == "many rows" else 700)
    errors = abs(fit.summary().to_numpy()[:, 3:] - expected) / expected[:, [1]]
    assert errors[:, :2].max() < 0.06
    assert errors[:, 2:].max() < 0.2
    assert abs(fit.log_evidence - evidence) < 4 * fit.log_evidence_error + 0.005 < 0.1
    found = fit.diagnostics.posterior
    assert (found.method == "normal approximation") == (case == "many rows")
    if case != "many rows":
        assert (found.method == "adaptive quadrature") != by_sampling
        assert found.ess >= 4000 and found.mcse < 0.016
        assert not by_sampling or (found.r_hat < 1.01 and found.tail_ess >= 2000)


def test_ridge_with_unknown_noise_is_integrated_and_not_sampled():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(12, 3))
    y = X @ [1, 0, -1] + rng.normal(size=12)
    fit = bf.fit(L.LinearRegression(intercept=False), P.Gaussian(sd=0.7), y, X=X)

    def average(function):
        def integrand(log_sd):
            v = np.exp(2 * log_sd)
            cov = np.linalg.inv(X.T @ X / v + np.eye(3) / 0.49)
            weight = stats.multivariate_normal.pdf(y, cov=v * np.eye(12) + 0.49 * X @ X.T)
            return 1e9 * weight * function(cov @ X.T @ y / v, cov, v)

        return integrate.quad_vec(integrand, -4, 6, epsrel=1e-11)[0]

    total = average(lambda *_: 1.0)
    assert "quadrature" in fit.diagnostics.posterior.method
    assert fit.log_evidence == pytest.approx(np.log(total / 1e9), abs=1e-8)
    assert_allclose(fit.posterior.mean(), average(lambda m, _, v: np.append(m, v)) / total, 1e-8)
    upper, new = fit.summary()["upper"].to_numpy()[:3], fit.predictive(X[:1]).quantile(0.9).item()
    below = average(lambda m, cov, _: stats.norm.cdf(upper, m, np.sqrt(np.diag(cov))))
    assert_allclose(below / total, 0.975, 1e-8)
    below = average(lambda m, c, v: stats.norm.cdf(new, X[0] @ m, np.sqrt(X[0] @ c @ X[0] + v)))
    assert below / total == pytest.approx(0.9, abs=1e-8)


def test_gibbs_is_right_with_more_columns_than_rows():
    rng = np.random.default_rng(2)
    X, y = rng.normal(size=(4, 12)), np.array([1.0, -2, 0.5, 3])
    fit = bf.fit(L.LinearRegression(sd=1.5, intercept=False), P.Laplace(scale=0.4), y, X=X)
    draws = rng.laplace(0, 0.4, (400_000, 12))
    weights = special.softmax(stats.norm.logpdf(y, draws @ X.T, 1.5).sum(1))
    sd = np.sqrt(weights @ (draws - weights @ draws) ** 2)
    assert (abs(fit.posterior.mean() - weights @ draws) < 0.06 * sd).all()
    assert_allclose(fit.posterior.sd(), sd, 0.07)


@pytest.mark.slow
def test_a_posterior_with_many_coefficients_agrees_with_importance_sampling():
    rng = np.random.default_rng(3)
    X = rng.normal(size=(15, 25)) / 2
    y = rng.random(15) < 0.5
    fit = bf.fit(L.LogisticRegression(intercept=False), P.Laplace(scale=0.5), y, X=X)
    draws = rng.laplace(0, 0.5, (600_000, 25))
    weights = special.softmax(special.log_expit(draws @ X.T * (2 * y - 1)).sum(1))
    sd = np.sqrt(weights @ (draws - weights @ draws) ** 2)
    assert fit.diagnostics.posterior.method == "Hamiltonian Monte Carlo"
    assert (abs(fit.posterior.mean() - weights @ draws) < 0.08 * sd).all()
    assert_allclose(fit.posterior.sd(), sd, 0.1)


def _simulate(route, rng):
    """A fit to data drawn under its own prior, and the true slope."""
    x = np.linspace(-1, 1, 4000 if route == "normal approximation" else 12)
    is_kinked = route in ("quadrature", "Gibbs", "adaptive quadrature")
    prior = P.Laplace(scale=1) if is_kinked else P.Gaussian(sd=1)
    prior = P.Gaussian(sd=0.3) if route == "normal approximation" else prior
    a, b = prior.sample(2, rng)
    both = P.ByName({"intercept": prior}, default=prior)
    if route == "quadrature":
        return bf.fit(L.Gaussian(sd=2), prior, rng.normal(b, 2, 3)), b
    if route == "quadrature over the noise":
        noise = P.InverseGamma(3, scale=3)
        y = rng.normal(a + b * x, np.sqrt(noise.sample(1, rng)))
        both = P.ByName({"intercept": prior, "noise_variance": noise}, default=prior)
        return bf.fit(L.LinearRegression(), both, y, X=x), b
    if route in ("closed form", "Gibbs"):
        return bf.fit(L.LinearRegression(sd=2), both, rng.normal(a + b * x, 2), X=x), b
    if route == "collapsed MCMC":
        noise = P.HalfNormal(sd=1)
        y = rng.normal(decay(x, a, b), noise.sample(1, rng))
        curve = L.NonlinearRegression(decay, {"height": 1, "rate": 1})
        return bf.fit(curve, P.ByName({"noise_sd": noise}, default=prior), y, X=x), b
    x = x.round(1)
    levels, trials = np.unique(x, return_counts=True)
    y = rng.binomial(trials, special.expit(a + b * levels))
    return bf.fit(L.LogisticRegression(), both, y, X=levels, trials=trials), b


@pytest.mark.slow
@pytest.mark.parametrize(
    ("route", "method", "forced"),
    [
        ("closed form", "closed form", None),
        ("quadrature", "quadrature", None),
        ("quadrature over the noise", "quadrature over the noise", None),
        ("normal approximation", "normal approximation", None),
        ("adaptive quadrature", "adaptive quadrature", None),
        ("Gibbs", "Gibbs", "sampling"),
        ("collapsed MCMC", "independence Metropolis", "sampling"),
        ("MCMC", "independence Metropolis", "sampling"),
        ("MCMC", "Hamiltonian Monte Carlo", "trajectories"),
    ],
)
def test_ninety_percent_intervals_cover_ninety_percent(route, method, forced, force):
    force(forced)
    rng, ranks, methods = np.random.default_rng(5), [], []
    for _ in range(120):
        fit, truth = _simulate(route, rng)
        ranks.append(fit.posterior.marginal(fit.map.index[min(1, len(fit.map) - 1)]).cdf(truth))
        methods.append(fit.diagnostics.posterior.method)
    covered = int((abs(np.array(ranks) - 0.5) < 0.45).sum())
    assert methods.count(method) > 90
    assert stats.binomtest(covered, 120, 0.9).pvalue > 0.01
    assert stats.kstest(ranks, "uniform").pvalue > 0.01


@pytest.mark.parametrize("name", [name for name, m in ITERATIVE.items() if m.log_rows])
def test_every_pair_has_a_summary_and_a_predictive_that_its_draws_bear_out(name):
    model = ITERATIVE[name]
    fit = model.fit()
    assert np.isfinite(fit.summary().drop(columns="mle_se")).all().all()
    new = fit.predictive(data=model.data[:2])
    draws = new.sample(4000, seed=0)
    assert (abs(draws.mean().to_numpy() - new.mean()) < 0.07 * new.sd()).all()
    assert_allclose(draws.std(), new.sd(), 0.12)


@pytest.mark.parametrize("forced", [None, "sampling"])
def test_a_posterior_is_seeded_and_waits_until_it_is_asked_for(forced, force, monkeypatch):
    force(forced)
    model, state = ITERATIVE["lasso"], np.random.get_state()[1].copy()  # noqa: NPY002
    first, again, other = (model.fit(seed=seed).summary() for seed in (1, 1, 2))
    assert first.equals(again) and not first.equals(other)
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002
    monkeypatch.setattr(routes, "find_posterior", lambda *_, **__: pytest.fail("it was computed"))
    fit = model.fit()
    assert "map" in repr(fit) and len(fit.summary(posterior=False)) == 3
    assert [note.code for note in fit.notes] == ["prior_data_conflict"]  # a slope of 2, scale 0.1


@pytest.mark.parametrize("forced", [None, "sampling"])
def test_running_out_of_the_budget_warns(forced, force, monkeypatch):
    force(forced)
    monkeypatch.setattr(chains, "MOST_DRAWS", 2000)
    monkeypatch.setattr(cubature, "ROUNDS", (256, 512))
    fit = ITERATIVE["lasso"].fit()
    with pytest.warns(bf.FitWarning, match="budget"):
        fit.summary()
    assert "sampling_budget" in codes(fit) and fit.diagnostics.posterior.status == "max_iter"


def _quality(draws):
    return chains.convergence(Draws(draws, np.full((2, 1), np.inf)))


def test_the_effective_size_and_r_hat_see_slow_and_stuck_chains():
    rng, rho = np.random.default_rng(0), 0.8
    draws = rng.normal(size=(16, 4000, 1))
    for t in range(1, 4000):
        draws[:, t] = rho * draws[:, t - 1] + np.sqrt(1 - rho**2) * draws[:, t]
    quality = _quality(draws)
    assert quality.ess == pytest.approx(64_000 * (1 - rho) / (1 + rho), rel=0.12)
    assert quality.r_hat < 1.01 and quality.shortfall < 1
    draws[0] += 2
    assert _quality(draws).r_hat > 1.05


def test_chains_that_stick_in_a_tail_fall_short_though_their_bulk_does_not():
    draws = np.random.default_rng(0).normal(size=(32, 1000, 1))
    for chain in draws:  # its highest draws come all in one visit
        highest = np.argsort(chain[:, 0])[-50:]
        visit = np.delete(chain, highest, axis=0)
        chain[:] = np.insert(visit, highest[0] % 950, chain[highest], axis=0)
    quality = _quality(draws)
    assert quality.tail_ess < 1000 < quality.ess and quality.shortfall > 2


def test_a_quadrature_posterior_has_its_mode_at_the_map():
    fit = bf.fit(L.Poisson(), P.from_scipy(stats.lognorm(1)), [3, 5])
    best = optimize.brentq(lambda r: (7 - np.log(r)) / r - 2, 1, 9)
    assert fit.map["rate"] == pytest.approx(best, rel=1e-7)
