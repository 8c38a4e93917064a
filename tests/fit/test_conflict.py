"""A prior in the wrong units is pointed out, and a true one seldom is."""

import numpy as np
import pytest
from models import ALL, codes
from scipy import integrate, special, stats

import bayesfit as bf
from bayesfit import families, losses
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit.parameters import POSITIVE, SCALE, UNIT, Parameter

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


@pytest.mark.slow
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
    X = rng.normal(size=(rows, columns))
    prior = P.Gaussian(sd=0.3)
    slopes = rng.normal(0, 0.3, columns)
    if kind == "lasso":
        prior = P.Laplace(scale=0.3)
        slopes = rng.laplace(0, 0.3, columns)
    eta = X @ slopes
    if kind == "logistic":
        return bf.fit(L.LogisticRegression(), prior, rng.random(rows) < special.expit(eta), X=X)
    if kind == "groups":
        successes = rng.binomial(50, rng.beta(4, 9, columns))
        return bf.fit(L.Binomial(), P.Beta(4, 9), successes, trials=50, by=range(columns))
    y = eta + rng.normal(size=rows)
    if kind == "loss":
        return bf.fit(L.FromLoss(losses.Huber()), prior, y, X=X)
    if kind == "unknown noise":
        prior = P.NormalInverseGamma(kappa=0.3**-2, shape=1e6, scale=1e6)
        return bf.fit(L.LinearRegression(), prior, y, X=X)
    return bf.fit(L.LinearRegression(sd=1), prior, y, X=X)


@pytest.mark.slow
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


# Likelihoods and families that a user writes


class Gumbel(L.Likelihood):
    parameters = (Parameter("loc"), Parameter("scale", SCALE, auxiliary=True))

    def logpdf(self, y, loc, scale):
        z = (y - loc) / scale
        return -z - np.exp(-z) - np.log(scale)


class Counts(L.Likelihood):
    parameters = (Parameter("rate", POSITIVE),)

    def logpdf(self, y, rate):
        return stats.poisson.logpmf(y, rate)


class Coin(L.Likelihood):
    parameters = (Parameter("p", UNIT),)

    def logpdf(self, y, p):
        return special.xlogy(y, p) + special.xlog1py(1 - y, -p)


class TwoPeaks(L.Likelihood):
    parameters = (Parameter("first"), Parameter("second"))

    def logpdf(self, y, first, second):
        return np.logaddexp(stats.norm.logpdf(y, first), stats.norm.logpdf(y, second)) - np.log(2)


class Probit(families.Family):
    response = "binary"

    def logpdf(self, y, eta):
        return special.log_ndtr((2 * y - 1) * eta)


class LogisticNoise(families.Family):
    auxiliary = (Parameter("scale", SCALE),)
    log_concave = True

    def logpdf(self, y, eta, scale):
        z = (y - eta) / scale
        return special.log_expit(z) + special.log_expit(-z) - np.log(scale)


ABOUT_ONE = P.Gamma(50, rate=50)
UNIT_SCALE = P.ByName({"scale": ABOUT_ONE}, P.Gaussian(sd=0.3))


def with_unit_scale(likelihood, rng, shift=0.0, stretch=1.0):
    """A fit under UNIT_SCALE of data from that prior, but for a `shift` and a `stretch`."""
    scale = stretch * rng.gamma(50, 1 / 50)
    coefficient = shift + rng.normal(0, 0.3)
    if likelihood == "Gumbel":
        return bf.fit(Gumbel(), UNIT_SCALE, rng.gumbel(coefficient, scale, 30))
    x = rng.normal(size=30)
    y = rng.logistic(coefficient * x, scale)
    return bf.fit(L.Regression(LogisticNoise()), UNIT_SCALE, y, X=x)


@pytest.mark.parametrize(("likelihood", "name"), [("Gumbel", "loc"), ("regression", "x0")])
def test_each_parameter_of_a_users_model_is_checked(likelihood, name):
    rng = np.random.default_rng(0)
    assert f"puts '{name}'" in conflict(with_unit_scale(likelihood, rng, shift=100))
    assert "'scale' far" in conflict(with_unit_scale(likelihood, rng, stretch=100))
    assert "'scale' far" in conflict(with_unit_scale(likelihood, rng, stretch=0.01))


@pytest.mark.slow
@pytest.mark.parametrize("likelihood", ["Gumbel", "regression"])
def test_a_true_prior_of_a_users_model_is_seldom_questioned(likelihood):
    rng = np.random.default_rng(0)
    assert sum(bool(conflict(with_unit_scale(likelihood, rng))) for _ in range(40)) <= 2


@pytest.mark.parametrize(
    ("likelihood", "wrong", "right"),
    [(Counts(), P.Gamma(200, rate=2), P.Gamma(2, rate=2)), (Coin(), P.Beta(2, 2000), P.Beta(1, 1))],
    ids=["rate", "share"],
)
def test_a_bounded_parameter_of_a_users_likelihood_is_checked(likelihood, wrong, right):
    y = [0, 1] * 15
    assert conflict(bf.fit(likelihood, wrong, y))
    assert not conflict(bf.fit(likelihood, right, y))


@pytest.mark.parametrize("events", [0, 1, 2, 3, 12])
def test_a_few_events_are_judged_as_the_built_in_likelihood_judges_them(events):
    y = 1 * (np.arange(100) < events)
    half_an_event = P.Gamma(50, rate=10_000)
    built_in = conflict(bf.fit(L.Poisson(), half_an_event, y))
    assert conflict(bf.fit(Counts(), half_an_event, y)) == built_in
    assert bool(built_in) == (events == 12)


@pytest.mark.parametrize("centres", [[-3, 3], [3, -3]])
def test_a_mixture_that_fits_as_well_with_its_parts_swapped_is_no_conflict(centres):
    y = np.random.default_rng(0).normal(np.tile([-3, 3], 20))
    assert not conflict(bf.fit(TwoPeaks(), P.Gaussian(centres, sd=0.5), y))


def test_a_users_binary_family_is_checked_without_an_mle():
    x = np.linspace(-1e-3, 1e-3, 20)
    fit = bf.fit(L.Regression(Probit()), P.Gaussian(sd=1), x > 0, X=x)
    assert not np.isfinite(fit.mle["x0"]) and "'x0'" in conflict(fit)
    assert not conflict(fit.with_prior(P.Gaussian(sd=1e4)))
