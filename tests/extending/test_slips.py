"""Natural slips in a class of one's own give the right answer, or an error that names them."""

import numpy as np
import pytest
from models import codes
from numpy.testing import assert_allclose
from own import Noisy, Normal, Overdispersed, Pareto, Probit
from scipy import special, stats

import bayesfit as bf
from bayesfit import families
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit.parameters import POSITIVE, REAL, SCALE, Parameter

rng = np.random.default_rng(3)
x = rng.normal(size=120)
measured = 1 + x + rng.normal(size=120)


def gaussian_family(derivatives, unit=1.0):
    class Own(families.Family):
        def logpdf(self, y, eta):
            return -(((y - eta) / unit) ** 2) / 2

        def derivatives(self, y, eta):
            first, second = derivatives((y - eta) / unit)
            return first / unit, second / unit**2

    return L.Regression(Own())


@pytest.mark.parametrize("unit", [1e-6, 1.0, 1e6])
@pytest.mark.parametrize("by", [None, np.arange(120) % 3])
def test_a_familys_derivatives_are_checked(unit, by):
    def fit(derivatives):
        return bf.fit(gaussian_family(derivatives, unit), P.Flat(), measured * unit, X=x, by=by)

    right = fit(lambda residual: (residual, -1.0)).summary(posterior=False)
    built_in = bf.fit(L.LinearRegression(sd=unit), P.Flat(), measured * unit, X=x, by=by)
    assert_allclose(right, built_in.summary(posterior=False), 1e-6)
    with pytest.raises(bf.ModelError, match="second of the derivatives"):
        fit(lambda residual: (residual, -2.0))
    with pytest.raises(bf.ModelError, match="first of the derivatives"):
        fit(lambda residual: (-residual, -1.0))


def test_derivatives_that_change_formula_pass():
    class Huber(families.Family):
        def logpdf(self, y, eta):
            return -special.huber(0.5, y - eta)

        def derivatives(self, y, eta):
            return np.clip(y - eta, -0.5, 0.5), -1.0 * (abs(y - eta) < 0.5)

    own = bf.fit(L.Regression(Huber()), P.Flat(), measured, X=x)
    loss = bf.fit(L.FromLoss(bf.losses.Huber(0.5)), P.Flat(), measured, X=x)
    assert_allclose(own.mle, loss.mle, 1e-6)


def test_derivatives_that_replace_a_built_in_familys_are_checked():
    class Slip(families.Poisson):
        def derivatives(self, y, eta, exposure):
            return y - np.exp(eta), -np.exp(eta)

    with pytest.raises(bf.ModelError, match="derivatives"):
        bf.fit(L.Regression(Slip()), P.Flat(), np.arange(120) % 5, X=x, exposure=2.0)


@pytest.mark.parametrize("sd", [1e-6, 1.0, 1e6])
def test_a_priors_derivatives_are_checked(sd):
    def fit(curvature):
        class Own(P.Prior):
            def logpdf(self, w):
                return -((w / sd) ** 2) / 2

            def derivatives(self, w):
                return -w / sd**2, np.full_like(w, curvature / sd**2)

        return bf.fit(L.LinearRegression(sd=sd), Own(), measured * sd, X=x)

    assert_allclose(fit(-1.0).map, fit(-1.0).with_prior(P.Gaussian(sd=sd)).map, 1e-6)
    with pytest.raises(bf.ModelError, match="derivatives"):
        fit(-2.0)


class DoubleExponential(L.Likelihood):
    parameters = (Parameter("loc", REAL), Parameter("scale", SCALE))

    def distribution(self, loc, scale):
        return stats.laplace(loc, scale)


@pytest.mark.filterwarnings("ignore::bayesfit.FitWarning")
@pytest.mark.parametrize("n", [5, 20, 21, 101, 1001])
def test_a_kink_gives_no_standard_error(n):
    y = np.random.default_rng(n).laplace(size=n)
    fit = bf.fit(DoubleExponential(), P.Flat(), y)
    assert fit.summary(posterior=False)["mle_se"].isna().all()
    assert codes(fit) & {"not_smooth", "stalled", "no_unique_mode"}


@pytest.mark.filterwarnings("ignore::bayesfit.FitWarning")
@pytest.mark.parametrize("n", [21, 60, 120])
def test_a_kink_in_a_family_gives_no_standard_error(n):
    class Median(families.Family):
        def logpdf(self, y, eta):
            return -abs(y - eta) - np.log(2)

    fit = bf.fit(L.Regression(Median()), P.Flat(), measured[:n], X=x[:n])
    assert fit.summary(posterior=False)["mle_se"].isna().all()
    assert "not_smooth" in codes(fit)


class Events(L.Likelihood):
    parameters = (Parameter("rate", POSITIVE),)
    inputs = ("exposure",)
    discrete = True

    def distribution(self, rate, exposure):
        return stats.poisson(rate * exposure)

    def check(self, y, exposure):
        exposure.require(exposure.values > 0, "it must be above 0.")


class EventsWithRule(Events):
    pass


@bf.conjugacy.rule(EventsWithRule, P.Gamma)
def gamma_events(likelihood, prior, data):
    return P.Gamma(prior.shape + data.y.sum(), rate=prior.rate + data.exposure.sum())


@pytest.mark.parametrize("exposure", [1, 30, 1e3, 1e5])
@pytest.mark.parametrize("likelihood", [Events(), EventsWithRule(), L.Poisson()])
@pytest.mark.parametrize("shape", [0.5, 2, 200])
def test_a_predictive_is_right_for_a_row_that_says_more_than_the_data(likelihood, exposure, shape):
    is_built_in = likelihood == L.Poisson()
    prior = P.from_scipy(stats.gamma(shape)) if is_built_in else P.Gamma(shape, rate=1)
    fit = bf.fit(likelihood, prior, [0, 1], exposure=[1, 2])
    exact = stats.nbinom(shape + 1, 4 / (4 + exposure))
    predictive = fit.predictive(exposure=exposure)
    for count in exact.ppf([0.03, 0.2, 0.5, 0.7, 0.97]):
        assert_allclose(predictive.logpmf(count), exact.logpmf(count), atol=1e-3)
        assert_allclose(predictive.cdf(count), exact.cdf(count), 1e-4)


def test_check_gets_the_default_of_an_input_that_it_needs():
    assert_allclose(bf.fit(Events(), P.Flat(), [1, 5]).mle, 3, 1e-6)


def test_censoring_comes_as_booleans():
    class Lifetime(L.Likelihood):
        parameters = (Parameter("rate", POSITIVE),)
        inputs = ("censored",)

        def logpdf(self, y, rate, censored):
            return ~censored * np.log(rate) - rate * y

    fit = bf.fit(Lifetime(), P.Flat(), [1, 2], censored=[0, 1])
    assert_allclose(fit.update([3, 4], censored=[1, 0]).mle, 2 / 10, 1e-6)
    assert_allclose(bf.fit(Lifetime(), P.Flat(), [1, 3]).mle, 2 / 4, 1e-6)


def test_methods_must_take_what_is_declared():
    class Misnamed(L.Likelihood):
        parameters = (Parameter("rate", POSITIVE),)

        def logpdf(self, y, lam):
            return np.log(lam) - lam * y

    class Undeclared(families.Family):
        parameters = (Parameter("sd", SCALE),)

        def distribution(self, eta, sd):
            return stats.norm(eta, sd)

    with pytest.raises(bf.ModelError, match=r"needs logpdf\(self, y, rate\)"):
        bf.fit(Misnamed(), P.Flat(), [1, 2])
    with pytest.raises(bf.ModelError, match="a family auxiliary ="):
        bf.fit(L.Regression(Undeclared()), P.Flat(), measured, X=x)


def test_static_and_class_methods_serve():
    class Static(L.Likelihood):
        parameters = (Parameter("rate", POSITIVE),)

        @staticmethod
        def logpdf(y, rate):
            return np.log(rate) - rate * y

        @classmethod
        def distribution(cls, rate):
            return stats.expon(scale=1 / rate)

    assert_allclose(bf.fit(Static(), P.Flat(), [1, 3]).mle, 0.5, 1e-6)


def test_slips_in_a_prior_are_named():
    class Summed(P.Prior):
        def logpdf(self, w):
            return -np.sum(w**2)

    with pytest.raises(bf.ModelError, match="not their sum"):
        bf.fit(L.Gaussian(sd=1), Summed(), measured)
    with pytest.raises(bf.ModelError, match="support = "):
        bf.fit(L.Poisson(), Summed(), [1, 2])
    with pytest.raises(bf.ModelError, match="support must be"):
        type("Pair", (P.Prior,), {"support": (0, np.inf)})


def test_slips_in_a_family_are_named():
    with pytest.raises(bf.ModelError, match=r"Regression\(Probit\(\)\)"):
        bf.fit(Probit(), P.Flat(), measured > 1, X=x)
    with pytest.raises(bf.ModelError, match="discrete = True"):
        L.Regression(type("Counts", (Probit,), {"response": "count"})())


def test_an_impossible_row_is_not_blamed_on_a_rule():
    class Bounded(L.Likelihood):
        parameters = Pareto.parameters

        def distribution(self, shape):
            return stats.pareto(shape)

    @bf.conjugacy.rule(Bounded, P.Gamma)
    def gamma_pareto(likelihood, prior, data):
        return P.Gamma(prior.shape + data.n, rate=prior.rate + np.log(data.y).sum())

    with pytest.raises(bf.ModelError, match="some row is impossible"):
        bf.fit(Bounded(), P.Gamma(2, rate=1), [0.5, 2, 3]).posterior  # noqa: B018
    with pytest.raises(bf.ModelError, match=r"every y from 0\.5 to 3"):
        bf.fit(Bounded(), P.Flat(), [0.5, 2, 3]).summary()


def test_an_unbounded_dispersion_is_named_alone():
    class FlatInTheLog(Overdispersed):
        auxiliary = (Parameter(Overdispersed.auxiliary[0].name, SCALE),)

    counts = np.random.default_rng(0).poisson(np.exp(1 + 0.3 * x))
    fit = bf.fit(L.Regression(FlatInTheLog()), P.Gaussian(sd=1), counts, X=x)
    with pytest.warns(bf.FitWarning) as caught:
        fit.posterior  # noqa: B018
    message = next(str(own.message) for own in caught if "improper" in str(own.message))
    assert f"along {Overdispersed.auxiliary[0].name!r}." in message


def test_a_family_that_redefines_its_distribution_is_fitted_by_it():
    class Geometric(families.Poisson):
        def distribution(self, eta, exposure):
            return stats.nbinom(1, 1 / (1 + exposure * np.exp(eta)))

    fit = bf.fit(L.Regression(Geometric()), P.Flat(), [0, 1, 9, 2])
    mean = 3
    assert_allclose(fit.summary(posterior=False)["mle_se"], np.sqrt((1 + mean) / mean / 4), 1e-5)


def test_a_family_that_redefines_its_density_does_not_predict_by_its_parents():
    class Softplus(families.Poisson):
        def logpdf(self, y, eta, exposure):
            return stats.poisson.logpmf(y, exposure * np.logaddexp(0, eta))

    fit = bf.fit(L.Regression(Softplus()), P.Flat(), [1, 2, 3])
    assert_allclose(np.logaddexp(0, fit.mle), 2, 1e-6)
    with pytest.raises(bf.ModelError, match="defines no distribution"):
        fit.predict()


@pytest.mark.parametrize("value", [0.0, 0.3, 1e9])
def test_values_that_do_not_vary_are_an_exact_fit(value):
    fit = bf.fit(Normal(), P.Flat(), [value] * 3)
    assert_allclose(fit.mle, [value, 0], 1e-12, 1e-12)
    assert codes(fit) == {"exact_fit"}
    assert fit.log_likelihood() == np.inf


@pytest.mark.parametrize("unit", [0.1, 1.0, 1e7])
def test_rows_on_a_line_are_an_exact_fit(unit):
    fit = bf.fit(L.Regression(Noisy()), P.Flat(), np.array([1, 3, 5, 7]) * unit, X=[0, 1, 2, 3])
    assert_allclose(fit.mle, [unit, 2 * unit, 0], 1e-9)
    assert "exact_fit" in codes(fit)


def test_a_likelihood_that_redefines_its_distribution_is_fitted_by_it():
    class ByRate(L.Likelihood):
        parameters = (Parameter("theta", POSITIVE),)

        def logpdf(self, y, theta):
            return np.log(theta) - theta * y

    class Predicting(ByRate):
        def distribution(self, theta):
            return stats.expon(scale=1 / theta)

    class ByMean(Predicting):
        def distribution(self, theta):
            return stats.expon(scale=theta)

    assert Predicting.logpdf is ByRate.logpdf
    assert_allclose(bf.fit(Predicting(), P.Flat(), [1, 3]).mle, 1 / 2, 1e-6)
    assert_allclose(bf.fit(ByMean(), P.Flat(), [1, 3]).mle, 2, 1e-6)


def test_an_exact_fit_has_no_map_under_a_prior():
    fits = [
        bf.fit(Normal(), P.Gaussian(sd=1), [0.3, 0.3]),
        bf.fit(L.Regression(Noisy()), P.Gaussian(sd=1), [1, 3, 5, 7], X=[0, 1, 2, 3]),
        bf.fit(L.MultivariateGaussian(), P.Gaussian(sd=1), [[0.1, -0.1], [0.6, 0.2]]),
    ]
    for fit in fits:
        with pytest.warns(bf.FitWarning, match="without bound"):
            assert fit.summary()[["map", "mean"]].isna().all(axis=None)


@pytest.mark.parametrize("y", [[1_234_567], [0, 1, 4], [900_000, 2_000_000]])
def test_round_off_in_logpdf_does_not_fail_right_derivatives(y):
    class Stated(Overdispersed):
        def derivatives(self, y, eta, exposure, dispersion):
            mean = exposure * np.exp(eta)
            inflation = 1 + dispersion * mean
            return (y - mean) / inflation, -mean * (1 + dispersion * y) / inflation**2

    assert bf.fit(L.Regression(Stated()), P.Flat(), y).n == len(y)


@pytest.mark.parametrize("factor", [1.0, 1.01, 1.5])
def test_a_rule_whose_support_is_too_narrow_is_refused(factor):
    class Uniform(L.Likelihood):
        parameters = (Parameter("top", POSITIVE),)

        def distribution(self, top):
            return stats.uniform(0, top)

    class ParetoPrior(P.Prior):
        support = bf.parameters.Interval(1, np.inf)

        def logpdf(self, top):
            return -3 * np.log(top)

    @bf.conjugacy.rule(Uniform, ParetoPrior)
    def pareto(likelihood, prior, data):
        return P.from_scipy(stats.pareto(2 + data.n, scale=factor * max(1, data.y.max())))

    fit = bf.fit(Uniform(), ParetoPrior(), [1, 4, 2])
    if factor == 1:
        assert_allclose(fit.posterior.mean(), 5 * 4 / (5 - 1))
    else:
        with pytest.raises(bf.ModelError, match="is wrong"):
            fit.posterior  # noqa: B018
