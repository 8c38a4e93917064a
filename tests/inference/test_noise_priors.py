"""Any prior on the noise, against brute-force quadrature and posteriordb's reference draws."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, signal, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P

ON_NOISE = [
    (P.HalfCauchy(scale=2.5), stats.halfcauchy(0, 2.5)),
    (P.HalfNormal(sd=0.5), stats.halfnorm(0, 0.5)),
    (P.LogNormal(1, sd=0.3), stats.lognorm(0.3, scale=np.e)),
    (P.Uniform(0.1, 0.7), stats.uniform(0.1, 0.6)),
    (P.InverseGamma(3, scale=2), stats.invgamma(3, scale=2)),
    (P.from_scipy(stats.triang(0.3, 0, 3)), stats.triang(0.3, 0, 3)),
]
each_prior = pytest.mark.parametrize(
    ("prior", "peer"), ON_NOISE, ids=[repr(p) for p, _ in ON_NOISE]
)
HALF_CAUCHY = P.HalfCauchy(scale=2.5)
FLAT_SD = P.Uniform(0, math.inf)


def codes(fit):
    return {note.code for note in fit.notes}


def on_sd(prior, default=P.Flat()):  # noqa: B008
    return P.ByName({"noise_sd": prior}, default=default)


def line(seed, n=12):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    return x, 0.8 * x + rng.normal(size=n)


class BruteForce:
    """The posterior of one slope through the origin and of the noise, on a grid."""

    def __init__(self, x, y, of_slope, of_noise, is_sd, curve=lambda x, w: w * x):
        def log_density(w, noise):
            variance = noise**2 if is_sd else noise
            rss = ((y - curve(x, np.asarray(w)[..., None])) ** 2).sum(-1)
            fit = -(len(y) * np.log(2 * np.pi * variance) + rss / variance) / 2
            return fit + of_slope.logpdf(w) + of_noise.logpdf(noise)

        ends = np.clip(of_noise.support(), 0.02, 300) * [1 + 1e-12, 1 - 1e-12]
        self.w, self.noise = np.linspace(-6, 6, 1201), np.geomspace(*ends, 1201)
        logs = log_density(self.w[:, None], self.noise)
        i, j = np.unravel_index(logs.argmax(), logs.shape)
        self.mode = optimize.minimize(
            lambda p: -log_density(*p),
            [self.w[i], self.noise[j]],
            method="Nelder-Mead",
            bounds=[(None, None), ends],
            options={"xatol": 1e-9, "fatol": 1e-14},
        ).x
        self.density = np.exp(logs)
        self.evidence = 1.0
        self.evidence = self.expect(lambda w, noise: 1)
        self.mean = np.array([self.expect(lambda *p, j=j: p[j]) for j in (0, 1)])
        squares = np.array([self.expect(lambda *p, j=j: p[j] ** 2) for j in (0, 1)])
        self.sd = np.sqrt(squares - self.mean**2)

    def expect(self, function):
        values = self.density * function(self.w[:, None], self.noise)
        return integrate.simpson(integrate.simpson(values, x=self.noise), x=self.w) / self.evidence


@each_prior
@pytest.mark.parametrize(("name", "seed"), [("noise_sd", 0), ("noise_variance", 1)])
def test_a_ridge_matches_quadrature_under_any_noise_prior(prior, peer, name, seed):
    x, y = line(seed, n=16)
    both = P.ByName({name: prior}, default=P.Gaussian(sd=0.7))
    fit = bf.fit(L.LinearRegression(intercept=False), both, y, X=x)
    exact = BruteForce(x, y, stats.norm(0, 0.7), peer, name == "noise_sd")
    table = fit.summary()
    assert list(table.index) == ["x0", name]
    assert_allclose(table["map"], exact.mode, rtol=2e-5)
    assert_allclose(table["mean"], exact.mean, rtol=2e-5)
    assert_allclose(table["sd"], exact.sd, rtol=2e-5)
    assert fit.log_evidence == pytest.approx(np.log(exact.evidence), abs=2e-5)
    power = 1 if name == "noise_sd" else 0.5
    below = exact.expect(lambda w, noise: stats.norm.cdf(1, 2 * w, noise**power))
    assert fit.predictive([2.0]).cdf(1).item() == pytest.approx(below, abs=2e-5)
    assert_allclose(fit.posterior.sample(20_000, seed=0).mean(), exact.mean, rtol=0.02)


def assert_close_to_draws(fit, exact):
    assert_allclose(fit.map, exact.mode, rtol=1e-5, atol=1e-7)
    assert (abs(fit.posterior.mean() - exact.mean) < 0.06 * exact.sd).all()
    assert_allclose(fit.posterior.sd(), exact.sd, rtol=0.06)
    assert fit.log_evidence == pytest.approx(np.log(exact.evidence), abs=0.05)


@pytest.mark.parametrize(("prior", "peer"), ON_NOISE[:4], ids=[repr(p) for p, _ in ON_NOISE[:4]])
def test_a_lasso_matches_quadrature_under_any_noise_prior(prior, peer):
    x, y = line(2)
    fit = bf.fit(L.LinearRegression(intercept=False), on_sd(prior, P.Laplace(scale=1)), y, X=x)
    exact = BruteForce(x, y, stats.laplace(), peer, True)
    assert_close_to_draws(fit, exact)
    below = exact.expect(lambda w, sd: stats.norm.cdf(1, 2 * w, sd))
    assert fit.predictive([2.0]).cdf(1).item() == pytest.approx(below, abs=0.015)


def test_a_curve_matches_quadrature_and_has_the_mle_of_its_sd():
    x, y = line(3, n=20)

    def curve(x, w):
        return w * x + w**3 / 10

    likelihood = L.NonlinearRegression(curve, {"w": 1})
    fit = bf.fit(likelihood, on_sd(HALF_CAUCHY, P.Gaussian(sd=1)), y, X=x)
    assert_close_to_draws(fit, BruteForce(x, y, stats.norm(), ON_NOISE[0][1], True, curve))
    table = fit.summary(posterior=False)
    plain = bf.fit(likelihood, P.Flat(), y, X=x).summary(posterior=False)
    sd = np.sqrt(plain["mle"].iloc[1])
    assert_allclose(table["mle"], [plain["mle"].iloc[0], sd], rtol=1e-6)
    assert_allclose(table["mle_se"], [plain["mle_se"].iloc[0], sd / np.sqrt(40)], rtol=1e-6)


@pytest.mark.parametrize("kind", [L.Gaussian, L.LogNormal])
def test_a_mean_and_sd_match_quadrature(kind):
    _, logs = line(4)
    y, jacobian = (logs, 0) if kind is L.Gaussian else (np.exp(logs), -logs.sum())
    fit = bf.fit(kind(), P.ByName({"sd": HALF_CAUCHY, "mean": P.Gaussian(sd=1)}), y)
    exact = BruteForce(np.ones(12), logs, stats.norm(), ON_NOISE[0][1], True)
    table = fit.summary()
    assert_allclose(table[["map", "mean", "sd"]].T, [exact.mode, exact.mean, exact.sd], rtol=1e-5)
    assert_allclose(table.loc["sd", ["mle", "mle_se"]], logs.std() / np.sqrt([1, 24]))
    assert fit.log_evidence == pytest.approx(np.log(exact.evidence) + jacobian, abs=1e-6)
    at = {"mean": 0.2, "sd": 1.5}
    assert fit.log_likelihood(at) == pytest.approx(
        stats.norm.logpdf(logs, 0.2, 1.5).sum() + jacobian
    )
    mean, sd = fit.map
    assert fit.predict() == pytest.approx(mean if kind is L.Gaussian else np.exp(mean + sd**2 / 2))


def test_an_sd_about_a_known_mean_matches_quadrature():
    _, y = line(5)
    fit = bf.fit(L.Gaussian(mean=0), P.ByName({"sd": P.HalfNormal(sd=1)}), y)
    sd = np.linspace(0.1, 8, 20_001)
    density = np.exp(stats.norm.logpdf(y, 0, sd[:, None]).sum(1)) * stats.halfnorm.pdf(sd)
    assert fit.mle["sd"] == pytest.approx(np.sqrt(np.mean(y**2)))
    assert fit.map["sd"] == pytest.approx(sd[density.argmax()], abs=4e-4)
    assert fit.posterior.mean() == pytest.approx(density @ sd / density.sum())
    assert fit.predictive().sd() == pytest.approx(np.sqrt(density @ sd**2 / density.sum()))


def test_a_flat_named_sd_is_the_default_in_other_units():
    x, y = line(6)
    plain = bf.fit(L.LinearRegression(), P.Flat(), y, X=x)
    named = plain.with_prior(on_sd(P.Flat()))
    columns = ["mle", "map", "lower", "upper"]
    expected = plain.summary()[columns].to_numpy().copy()
    expected[-1] **= 0.5
    assert_allclose(named.summary()[columns], expected, rtol=1e-7)
    assert named.log_evidence == pytest.approx(plain.log_evidence)
    assert list(named.with_prior(P.Flat()).mle.index) == list(plain.mle.index)


@pytest.mark.parametrize("seed", range(6))
def test_the_map_is_the_higher_of_two_noise_levels(seed):
    """At a small sd the data decides the slope, and at a large one its prior does."""
    rng = np.random.default_rng(seed)
    x = np.tile([-1.0, 1.0], 10)
    y = 5 * x + 0.3 * rng.normal(size=20)
    prior_sd = rng.uniform(0.42, 0.55)
    prior = on_sd(HALF_CAUCHY, P.Gaussian(sd=prior_sd))
    fit = bf.fit(L.LinearRegression(intercept=False), prior, y, X=x)
    exact = BruteForce(x, y, stats.norm(0, prior_sd), ON_NOISE[0][1], True)
    assert_allclose(fit.map, exact.mode, rtol=1e-5)
    assert_allclose(fit.posterior.mean(), exact.mean, rtol=1e-5)


@pytest.mark.parametrize("default", [P.Flat(), P.Gaussian(sd=1), P.Laplace(scale=1)], ids=repr)
@pytest.mark.parametrize(("bounds", "mode"), [((0, 0.3), 0.3), ((7, math.inf), 7)])
def test_a_mode_on_a_bound_is_that_bound(default, bounds, mode):
    x, y = line(7)
    fit = bf.fit(L.LinearRegression(), on_sd(P.Uniform(*bounds), default), y, X=x)
    assert fit.map["noise_sd"] == mode
    assert_allclose(fit.map[:2], bf.fit(L.LinearRegression(mode), default, y, X=x).map, atol=1e-8)


@pytest.mark.parametrize("unit", [1e2, 1e4, 1e6, 1e9])
def test_data_far_beyond_a_bound_leaves_the_sd_on_it(unit):
    x, y = line(7)
    fit = bf.fit(L.LinearRegression(), on_sd(P.Uniform(0, 1)), unit * y, X=x)
    known = bf.fit(L.LinearRegression(sd=1), P.Flat(), unit * y, X=x)
    assert_allclose(fit.posterior.sd()[:2], known.posterior.sd(), rtol=1e-4)
    assert_allclose(fit.posterior.marginal("noise_sd").interval(), 1, rtol=1e-4)
    # The likelihood falls away from the bound as exp(-rss * distance).
    rss = 12 * fit.mle["noise_sd"] ** 2
    assert fit.log_evidence == pytest.approx(known.log_evidence - np.log(rss), rel=1e-13, abs=1e-3)


@pytest.mark.parametrize("unit", [1e6, 1e12, 1e20, 1e40])
def test_data_far_beyond_a_half_normal_meets_it_at_the_geometric_mean(unit):
    x, y = line(7)
    fit = bf.fit(L.LinearRegression(), on_sd(P.HalfNormal(sd=1)), unit * y, X=x)
    expected = (12 * fit.mle["noise_sd"] ** 2) ** 0.25
    assert_allclose(fit.summary().loc["noise_sd", ["map", "mean"]], expected, rtol=1e-5)


@pytest.mark.parametrize("unit", [1e-40, 1e40])
def test_units_do_not_matter(unit):
    x, y = line(8)
    tables = [
        bf.fit(
            L.LinearRegression(), on_sd(P.HalfCauchy(scale=k), P.Gaussian(sd=k)), k * y, X=x
        ).summary()
        for k in (1, unit)
    ]
    assert_allclose(tables[1] / unit, tables[0], rtol=1e-7)


@pytest.mark.parametrize("n", [3, 4, 5, 6])
def test_a_flat_sd_gives_a_t_and_only_the_moments_that_exist(n):
    _, y = line(9, n)
    fit = bf.fit(L.Gaussian(), P.ByName({"sd": FLAT_SD}, P.Flat()), y)
    squares, df = n * y.var(), n - 2
    t = stats.t(df, y.mean(), np.sqrt(squares / df / n))
    variance = stats.invgamma(df / 2, scale=squares / 2)
    table = fit.summary()
    ends = [t.interval(0.95), np.sqrt(variance.interval(0.95))]
    assert_allclose(table[["lower", "upper"]], ends, rtol=1e-7)
    assert_allclose(table.loc["mean", "mean"], y.mean() if df > 1 else np.nan)
    assert_allclose(table.loc["mean", "sd"], t.std() if df > 2 else np.inf, rtol=1e-6)
    assert_allclose(table.loc["sd", "mean"], variance.expect(np.sqrt) if df > 1 else np.inf)
    assert np.isfinite([table.loc["sd", "sd"], fit.predictive().sd()]).tolist() == [df > 2] * 2
    assert ("no_moment" in codes(fit)) == (df <= 2)


@pytest.mark.parametrize(
    ("prior", "y"), [(FLAT_SD, [1, 2]), (FLAT_SD, [3] * 5), (HALF_CAUCHY, [3, 3])]
)
@pytest.mark.parametrize("default", [P.Flat(), P.Uniform(0, math.inf)], ids=repr)
@pytest.mark.filterwarnings("ignore:The model can fit y exactly")
def test_an_improper_posterior_is_named(prior, y, default):
    fit = bf.fit(L.Gaussian(), P.ByName({"sd": prior}, default), y)
    with pytest.warns(bf.FitWarning, match="improper"):
        assert fit.posterior.mean().isna().all()
    assert "improper_posterior" in codes(fit)
    assert np.isnan(fit.log_evidence)


def test_an_exact_fit_has_a_mode_at_zero_unless_the_prior_vanishes_there():
    fit = bf.fit(L.LinearRegression(), on_sd(HALF_CAUCHY), [1, 3, 5], X=[0, 1, 2])
    assert_allclose(fit.map, [1, 2, 0], atol=1e-12)
    assert "exact_fit" in codes(fit)
    fit = fit.with_prior(on_sd(P.LogNormal(sd=0.5)))
    assert_allclose(fit.map, [1, 2, np.exp(-0.25 * 4)])
    assert fit.posterior.quantile(0.5)["noise_sd"] == pytest.approx(np.exp(-0.25))


def test_one_row_leaves_the_sd_its_prior():
    fit = bf.fit(L.Gaussian(), P.ByName({"sd": HALF_CAUCHY}, P.Flat()), [4.0])
    assert_allclose(fit.posterior.marginal("sd").interval(), HALF_CAUCHY.interval(), rtol=1e-7)
    assert fit.log_evidence == pytest.approx(0, abs=1e-9)


def test_a_wide_ridge_has_a_posterior_although_it_has_no_map():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(5, 8)), 3 * rng.normal(size=5)
    prior = on_sd(P.HalfNormal(sd=2), P.Gaussian(sd=1))
    fit = bf.fit(L.LinearRegression(intercept=False), prior, y, X=X)
    with pytest.warns(bf.FitWarning, match="no MAP"):
        assert fit.map.isna().all()
    assert np.isnan(fit.log_likelihood("map"))

    def density(sd):
        cov = X @ X.T + sd**2 * np.eye(5)
        return stats.multivariate_normal.pdf(y, cov=cov) * stats.halfnorm.pdf(sd, 0, 2)

    evidence = integrate.quad(density, 0, 20, epsabs=0)[0]
    mean = integrate.quad(lambda sd: sd * density(sd), 0, 20, epsabs=0)[0] / evidence
    assert fit.log_evidence == pytest.approx(np.log(evidence))
    assert fit.posterior.mean()["noise_sd"] == pytest.approx(mean)


@pytest.mark.slow
def test_a_wide_lasso_has_a_posterior_although_it_has_no_map():
    """The oracle weighs draws of the Laplace prior's Gaussian variances, and of the sd."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(4, 7)), 4 * rng.normal(size=4)
    prior = on_sd(P.HalfNormal(sd=2), P.Laplace(scale=1))
    fit = bf.fit(L.LinearRegression(intercept=False), prior, y, X=X)
    variances, sd = rng.exponential(2, (100_000, 1, 7)), abs(rng.normal(0, 2, 100_000))
    cov = (X * variances) @ X.T + sd[:, None, None] ** 2 * np.eye(4)
    dual = np.linalg.solve(cov, y[:, None])[..., 0]
    weights = np.exp(-(dual @ y + np.linalg.slogdet(cov)[1]) / 2)
    expected = weights @ np.column_stack([variances[:, 0] * (dual @ X), sd]) / weights.sum()
    assert (abs(fit.posterior.mean() - expected) < 0.06 * fit.posterior.sd()).all()


def test_parts_groups_and_files_give_the_same_fit(tmp_path):
    x, y = line(10, 30)
    d = pd.DataFrame({"x": x, "y": y, "g": np.tile(["a", "b"], 15)})

    def fit(data, **options):
        prior = on_sd(HALF_CAUCHY, P.Gaussian(sd=1))
        return bf.fit(L.LinearRegression(), prior, formula="y ~ x", data=data, **options)

    whole = fit(d)
    whole.save(tmp_path / "fit.json")
    for other in (
        fit(d[:9]).update(data=d[9:]),
        fit(d[:9]).merge(fit(d[9:])),
        fit(iter([d[:9], d[9:]])),
        bf.load(tmp_path / "fit.json"),
        pickle.loads(pickle.dumps(whole)),
    ):
        pd.testing.assert_frame_equal(other.summary(), whole.summary(), rtol=1e-7)
    grouped = fit(d, by="g").summary().drop(columns="n")
    assert_allclose(grouped.loc["b"], fit(d[d.g == "b"]).summary(), rtol=1e-7)


def test_a_path_raises_the_noise_prior_to_each_power():
    x, y = line(11)
    fit = bf.fit(L.LinearRegression(), on_sd(P.HalfNormal(sd=1), P.Gaussian(sd=1)), y, X=x)
    stronger = fit.with_prior(on_sd(P.HalfNormal(sd=0.5), P.Gaussian(sd=0.5)))
    assert_allclose(bf.path(fit, [1, 4]), [fit.map, stronger.map], rtol=1e-7)


def test_a_noise_prior_in_the_wrong_units_is_noted():
    x, y = line(12)
    fit = bf.fit(L.LinearRegression(), on_sd(P.HalfNormal(sd=10)), 5 * y, X=x)
    assert not codes(fit)
    assert codes(fit.with_prior(on_sd(P.HalfNormal(sd=0.2)))) == {"prior_data_conflict"}


def test_a_column_called_noise_sd_keeps_its_name():
    x, y = line(13)
    fit = bf.fit(L.LinearRegression(), on_sd(P.Gaussian(sd=1)), y, X={"noise_sd": x})
    assert list(fit.map.index) == ["intercept", "noise_sd", "noise_variance"]


@pytest.mark.parametrize(
    ("call", "likelihood", "named", "message"),
    [
        (bf.fit, L.LinearRegression(), ["noise_sd", "noise_variance"], "one parameter"),
        (bf.fit, L.LinearRegression(sd=1), ["noise_sd"], "noise is known"),
        (bf.fit, L.LinearRegression(), ["sd"], "noise_variance"),
        (bf.tune, L.LinearRegression(), ["noise_sd"], "estimates the noise itself"),
    ],
)
def test_a_noise_prior_that_makes_no_sense_is_refused(call, likelihood, named, message):
    x, y = line(14)
    with pytest.raises(bf.ModelError, match=message):
        call(likelihood, P.ByName(dict.fromkeys(named, HALF_CAUCHY), P.Gaussian(sd=1)), y, X=x)


# posteriordb

EXACT_PRIORS = {
    "earnings-earn_height": lambda d: on_sd(FLAT_SD),
    "kidiq-kidscore_interaction": lambda d: on_sd(HALF_CAUCHY),
    "kilpisjarvi_mod-kilpisjarvi": lambda d: P.ByName(
        {"noise_sd": FLAT_SD, "intercept": P.Gaussian(d["pmualpha"], sd=d["psalpha"])},
        default=P.Gaussian(d["pmubeta"], sd=d["psbeta"]),
    ),
    "mesquite-logmesquite": lambda d: on_sd(FLAT_SD),
    "sblri-blr": lambda d: on_sd(P.HalfNormal(sd=10), P.Gaussian(sd=10)),
}


def assert_matches_reference(fit, case):
    expected = pd.DataFrame(case["reference"]).T
    shift = abs(fit.posterior.mean().to_numpy() - expected["mean"]) / expected["sd"]
    ratio = abs(fit.posterior.sd().to_numpy() / expected["sd"] - 1)
    assert (shift < 0.05).all()
    assert (ratio < 0.04).all()


@pytest.mark.parametrize("name", EXACT_PRIORS)
def test_posteriordbs_regressions_under_their_exact_priors(name, reference):
    case = reference(f"posteriordb/{name}.json")
    data = {key: np.array(value) for key, value in case["data"].items()}
    y, *columns = (
        eval(text, {"log": np.log}, data) for text in [case["response"], *case["columns"]]
    )
    likelihood = L.LinearRegression(intercept=case["intercept"])
    fit = bf.fit(likelihood, EXACT_PRIORS[name](data), y, X=np.column_stack(columns))
    assert_matches_reference(fit, case)


@pytest.mark.slow
def test_posteriordbs_arma_model_as_a_curve(reference):
    case = reference("posteriordb/arma-arma11.json")
    y = np.array(case["data"]["y"])

    def one_step_ahead(t, mu, phi, theta):
        errors = signal.lfilter([1], [1, theta], y - mu - phi * np.append(mu, y[:-1]))
        return (y - errors)[t.astype(int)]

    likelihood = L.NonlinearRegression(one_step_ahead, {"mu": 0.1, "phi": 0.5, "theta": 0.1})
    prior = P.ByName({"mu": P.Gaussian(sd=10), "noise_sd": HALF_CAUCHY}, P.Gaussian(sd=2))
    assert_matches_reference(bf.fit(likelihood, prior, y, X=np.arange(len(y))), case)
