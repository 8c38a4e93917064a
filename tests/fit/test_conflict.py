"""A prior in the wrong units is pointed out, and a true one seldom is."""

import numpy as np
import pytest
from models import ALL, codes
from scipy import integrate, special, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import losses
from bayesfit import priors as P

HEIGHTS = [170, 180, 175]


def conflict(fit):
    return next((note.message for note in fit.notes if note.code == "prior_data_conflict"), "")


@pytest.mark.parametrize(
    "prior",
    [
        P.Gaussian(sd=1),
        P.Laplace(scale=1),
        P.NormalInverseGamma(0, kappa=1, shape=0.01, scale=0.01),
        P.from_scipy(stats.uniform(1, 1.5)),
        P.ByName({"mean": P.Gaussian(1.75, sd=0.1)}),
    ],
    ids=repr,
)
def test_heights_in_centimetres_contradict_a_prior_in_metres(prior):
    printed = repr(bf.fit(L.Gaussian(), prior, HEIGHTS))
    assert "(prior_data_conflict)" in printed and "'mean'" in printed and "data's units" in printed


def test_the_note_names_the_coefficient(reference):
    model = L.LinearRegression(), P.Gaussian(sd=2.5)
    fit = bf.fit(*model, formula="kid_score ~ mom_hs * mom_iq", data=reference("kidiq"))
    assert "puts 'mom_hs' far" in conflict(fit) and "data's units" in conflict(fit)
    assert not conflict(fit.with_prior(P.Gaussian(sd=50)))


WRONG = {
    "Beta": P.Beta(2, 2000),
    "Gamma": P.Gamma(200, rate=2),
    "InverseGamma": P.InverseGamma(3, scale=4e-4),
    "NormalInverseGamma": P.NormalInverseGamma(100, kappa=2, shape=3, scale=4),
    "NormalInverseWishart": P.NormalInverseWishart([50, 0], kappa=2, df=5, scale=2),
    "Gaussian": P.Gaussian(sd=0.01),
    "Laplace": P.Laplace(scale=0.01),
}


@pytest.mark.parametrize("name", ALL)
def test_every_model_is_checked(name):
    model = ALL[name]
    wrong = WRONG.get(type(model.prior).__name__) or P.Dirichlet([1000, 10, 10])
    assert conflict(model.fit(wrong))
    assert not conflict(model.fit(P.Flat()))
    # These three priors are far out: a slope of 2 at scale 0.1, and variances of 0.3 for 2.
    assert bool(conflict(model.fit())) == (name in ("lasso", "LogNormal", "LogNormal(mean)"))


def test_a_prior_on_the_noise_is_checked_and_groups_are_named():
    prior = P.ByName({"variance": P.InverseGamma(3, scale=0.02)}, P.Gaussian(sd=1000))
    fit = bf.fit(L.Gaussian(), prior, [*HEIGHTS, 1.7, 1.8, 1.75], by=["cm"] * 3 + ["m"] * 3)
    assert conflict(fit).startswith("In 1 of 2 groups ('cm'): The data puts 'variance' far")


@pytest.mark.parametrize(
    ("likelihood", "prior", "y", "options"),
    [
        (L.Binomial(), P.Beta(1, 1), 3, {"trials": 10**6}),
        (L.Binomial(), P.Beta(0.5, 0.5), 0, {"trials": 10**9}),
        (L.Poisson(), P.Gamma(0.001, rate=0.001), [40, 50], {}),
        (L.Gaussian(mean=0), P.InverseGamma(0.001, scale=0.001), [0.1, -0.2, 0.1], {}),
        (L.Categorical(), P.Dirichlet(1), ["a", "b"], {"frequency": [10**6, 1]}),
    ],
)
def test_a_vague_prior_contradicts_nothing(likelihood, prior, y, options):
    assert codes(bf.fit(likelihood, prior, y, **options)) <= {"boundary"}


@pytest.mark.parametrize(
    ("prior", "oracle"),
    [
        (P.Gaussian(sd=2), stats.norm(0, 2)),
        (P.Laplace(scale=0.3), stats.laplace(0, 0.3)),
        (P.StudentT(3, scale=0.5), stats.t(3, 0, 0.5)),
    ],
    ids=["Gaussian", "Laplace", "StudentT"],
)
def test_the_note_comes_at_a_prior_predictive_tail_of_one_percent(prior, oracle):
    def tail(y):
        return 2 * integrate.quad(lambda e: stats.norm.pdf(e) * oracle.sf(y - e), -9, 9)[0]

    for y in np.arange(2, 8, 0.25):
        if not 0.008 < tail(y) < 0.012:
            for sign in (1, -1):
                assert bool(conflict(bf.fit(L.Gaussian(sd=1), prior, sign * y))) == (tail(y) < 0.01)


def test_small_groups_contradict_the_prior_together():
    fit = bf.fit(L.Gaussian(), P.Gaussian(sd=1), HEIGHTS * 1000, by=np.repeat(range(1000), 3))
    assert conflict(fit).startswith("In 1,000 of 1,000 groups")


def test_waiting_in_vain_contradicts_a_high_rate():
    seconds = [3600, 7200, 5000]
    assert conflict(bf.fit(L.Exponential(), P.Gamma(20, rate=10), seconds, censored=True))
    assert not conflict(bf.fit(L.Exponential(), P.Gamma(20, rate=1e6), seconds, censored=True))


def test_a_conflict_is_found_without_an_mle():
    rng = np.random.default_rng(0)
    x = np.linspace(-1e-3, 1e-3, 40)
    separated = bf.fit(L.LogisticRegression(), P.Gaussian(sd=1), x > 0, X=x)
    X = rng.normal(size=(30, 100))
    wide = bf.fit(L.LinearRegression(sd=1), P.Gaussian(sd=1), 1000 * X[:, 3], X=X)
    assert not np.isfinite([separated.mle["x0"], wide.mle["x3"]]).any()
    assert "'x0'" in conflict(separated) and "'x3'" in conflict(wide)
    assert not conflict(separated.with_prior(P.Gaussian(sd=1e4)))


def test_a_curve_that_fits_as_well_at_the_priors_centre_is_no_conflict():
    x = np.linspace(0, 5, 40)
    y = 3 * np.sin(2 * x) + np.random.default_rng(0).normal(0, 0.1, 40)
    wave = L.NonlinearRegression(lambda x, a, w: a * np.sin(w * x), {"a": -3, "w": -2}, sd=0.1)
    fit = bf.fit(wave, P.Gaussian([3, 2], sd=0.3), y, X=x)
    assert fit.mle["a"] < 0 < fit.map["a"] and not conflict(fit)


def simulated(kind, columns, rng):
    """A fit of data that is drawn from its own prior."""
    rows = 30 if kind == "wide" else 40 + 8 * columns
    X, slopes = rng.normal(size=(rows, columns)), rng.normal(0, 0.3, columns)
    if kind == "lasso":
        slopes = rng.laplace(0, 0.3, columns)
    eta, prior = X @ slopes, P.Laplace(scale=0.3) if kind == "lasso" else P.Gaussian(sd=0.3)
    if kind == "logistic":
        return bf.fit(L.LogisticRegression(), prior, rng.random(rows) < special.expit(eta), X=X)
    if kind == "groups":
        successes = rng.binomial(50, rng.beta(4, 9, columns))
        return bf.fit(L.Binomial(), P.Beta(4, 9), successes, trials=50, by=range(columns))
    y = eta + rng.normal(size=rows)
    if kind == "loss":
        return bf.fit(L.FromLoss(losses.Huber()), prior, y, X=X)
    if kind == "unknown noise":
        return bf.fit(
            L.LinearRegression(), P.NormalInverseGamma(kappa=0.3**-2, shape=1e6, scale=1e6), y, X=X
        )
    return bf.fit(L.LinearRegression(sd=1), prior, y, X=X)


@pytest.mark.parametrize(
    ("kind", "columns", "fits"),
    [
        ("ridge", 1, 600),
        ("ridge", 30, 600),
        ("unknown noise", 5, 400),
        ("groups", 200, 400),
        ("lasso", 10, 200),
        ("logistic", 4, 200),
        ("loss", 3, 200),
        ("wide", 60, 200),
    ],
)
def test_data_from_the_prior_is_questioned_in_about_one_percent_of_fits(kind, columns, fits):
    rng = np.random.default_rng(columns)
    count = sum(bool(conflict(simulated(kind, columns, rng))) for _ in range(fits))
    least, most = stats.binom(fits, 0.01).interval(0.995)
    assert least <= count <= most
