"""A user's likelihood, against SciPy, quadrature and the closed forms."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models import ALL, codes
from numpy.testing import assert_allclose
from own import Coin, Gumbel, HalfCauchy, Normal, Pareto, Weibull
from scipy import optimize, special, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit.optimize import GD, SGD, Newton
from bayesfit.parameters import POSITIVE, REAL, SCALE, SIMPLEX, Parameter

floods = stats.gumbel_r(4, 0.6).rvs(30, random_state=0)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(-40, 40), st.sampled_from([0, 1e3, -1e7]), st.integers(0, 99))
def test_the_mle_is_scipys_in_any_units(exponent, origin, seed):
    y, unit = stats.gumbel_r.rvs(size=25, random_state=seed), 10.0**exponent
    fit = bf.fit(Gumbel(), P.Flat(), (y + origin) * unit)
    assert_allclose(fit.mle / unit - [origin, 0], stats.gumbel_r.fit(y), atol=1e-5)
    plain = bf.fit(Gumbel(), P.Flat(), y).summary(posterior=False)
    assert_allclose(fit.summary(posterior=False)["mle_se"] / unit, plain["mle_se"], 1e-3)
    assert not fit.notes


@pytest.mark.parametrize(
    "prior", [P.Flat(), P.Gaussian(1, sd=0.5), P.Laplace(2.4, scale=0.05), ALL["Gaussian"].prior]
)
def test_a_gaussian_of_ones_own_is_the_built_in_one(prior):
    y = ALL["Gaussian"].data.y
    own, built_in = bf.fit(Normal(), prior, y), bf.fit(L.Gaussian(), prior, y)
    found, expected = own.summary(), built_in.summary()
    assert_allclose(found[["mle", "map"]], expected[["mle", "map"]], 1e-6)
    assert (found["map"] == 2.4).tolist() == (expected["map"] == 2.4).tolist()
    assert_allclose(found["mle_se"], expected["mle_se"] * [np.sqrt(23 / 24), 1], 1e-5)
    assert_allclose((found["mean"] - expected["mean"]) / expected["sd"], 0, atol=0.09)
    error = np.hypot(own.log_evidence_error, built_in.log_evidence_error)
    assert_allclose(own.log_evidence, built_in.log_evidence, atol=4 * error)
    assert_allclose(own.predictive().interval(), built_in.predictive().interval(), atol=0.15)


@pytest.mark.parametrize("prior", [P.Flat(), P.Beta(2, 3), P.Beta(0.5, 0.5)])
@pytest.mark.parametrize("successes", [[3, 4], [0, 0], [10, 10]])
def test_a_coin_of_ones_own_is_the_built_in_one(prior, successes):
    own, built_in = (bf.fit(kind, prior, successes, trials=10) for kind in (Coin(), L.Binomial()))
    columns = ["mle", "map", "mean", "sd", "lower", "upper"]
    assert_allclose(own.summary()[columns], built_in.summary()[columns], atol=1e-7)
    assert_allclose(own.log_evidence, built_in.log_evidence, 1e-7)
    assert_allclose(own.predictive(trials=5).cdf(2), built_in.predictive(trials=5).cdf(2), 1e-6)
    assert codes(own) == codes(built_in) - {"prior_data_conflict"}


def test_the_posterior_is_that_of_a_grid():
    prior = P.ByName({"loc": P.Gaussian(4, sd=1), "scale": HalfCauchy(0.5)})
    fit = bf.fit(Gumbel(), prior, floods[:8])
    loc, scale = np.meshgrid(np.linspace(1, 7, 601), np.linspace(0.02, 5, 601))
    logs = stats.gumbel_r.logpdf(floods[:8, None, None], loc, scale).sum(0)
    logs += stats.norm.logpdf(loc, 4) + stats.halfcauchy.logpdf(scale, scale=0.5)
    mass = special.softmax(logs)
    means = np.array([(mass * loc).sum(), (mass * scale).sum()])
    assert_allclose((fit.posterior.mean() - means) / fit.posterior.sd(), 0, atol=0.07)
    evidence = special.logsumexp(logs) + np.log(0.01 * 4.98 / 600)
    assert_allclose(fit.log_evidence, evidence, atol=4 * fit.log_evidence_error + 1e-3)


def test_censoring_follows_from_the_distribution():
    times = stats.weibull_min(1.5, scale=300).rvs(40, random_state=1)
    censored, times = times > 400, np.minimum(times, 400)
    fit = bf.fit(Weibull(), P.Flat(), times, censored=censored)

    def cost(logs):
        rows = stats.weibull_min(np.exp(logs[0]), scale=np.exp(logs[1]))
        return -np.where(censored, rows.logsf(times), rows.logpdf(times)).sum()

    best = optimize.minimize(cost, [0, 5], method="Nelder-Mead", tol=1e-12)
    assert_allclose(fit.mle, np.exp(best.x), 1e-6)
    assert_allclose(fit.log_likelihood(), -best.fun, 1e-10)


@pytest.mark.parametrize("solver", [Newton(), GD(), GD(0.5), SGD()])
def test_every_solver_finds_the_map(solver):
    fits = [bf.fit(Gumbel(), P.Gaussian(3, sd=0.2), floods, solver=s) for s in (None, solver)]
    assert_allclose(fits[1].map, fits[0].map, 1e-5)
    assert fits[1].diagnostics.map.method == type(solver).__name__


def test_groups_frequencies_updates_and_partitions_are_one_fit():
    frame = pd.DataFrame({"y": floods, "g": np.arange(30) % 2, "times": np.arange(30) % 3})
    model, roles = (Gumbel(), P.Gaussian(4, sd=1)), {"y": "y", "by": "g", "frequency": "times"}
    repeated = frame.loc[frame.index.repeat(frame.times)]
    expected = [bf.fit(*model, part.y).map for _, part in repeated.groupby("g")]
    first, second = (bf.fit(*model, data=part, **roles) for part in (frame[:11], frame[11:]))
    fits = [first.update(data=frame[11:]), first.merge(second)]
    fits.append(pickle.loads(pickle.dumps(fits[0])))
    for fit in fits:
        assert_allclose(fit.map, np.ravel(expected), 1e-6)
    remote = bf.fit(Pareto(), P.Flat(), "y", data=dd.from_pandas(frame, 2))
    assert_allclose(remote.mle, 30 / np.log(floods).sum(), 1e-7)


def test_likelihoods_with_other_settings_are_not_merged():
    first, second = (bf.fit(Pareto(least), P.Flat(), [3, 4]) for least in (1, 2))
    with pytest.raises(bf.ModelError, match=r"Pareto\(least=1\) and Pareto\(least=2\)"):
        first.merge(second)


def test_a_vector_parameter_comes_entry_by_entry():
    class Die(L.Likelihood):
        parameters = (Parameter("p", SIMPLEX, entries=(0, 1, 2)),)

        def logpdf(self, y, p):
            return np.log(np.choose(y.astype(int), p))

    y = ALL["Categorical"].data.y
    own, built_in = (bf.fit(kind, P.Dirichlet([2, 3, 4]), y) for kind in (Die(), L.Categorical()))
    found, expected = own.summary(), built_in.summary()
    assert_allclose(found.iloc[:, :3], expected.iloc[:, :3], 1e-5)
    assert_allclose((found["mean"] - expected["mean"]) / expected["sd"], 0, atol=0.07)


def test_a_scale_that_vanishes_is_zero_and_has_no_posterior():
    fit = bf.fit(Normal(), P.Flat(), [0.0, 0.0, 0.0])
    assert fit.mle["variance"] == 0 and abs(fit.mle["mean"]) < 1e-20
    with pytest.warns(bf.FitWarning, match="improper"):
        assert fit.posterior.mean().isna().all()


def test_parameters_that_the_data_cannot_tell_apart_are_nan():
    class Redundant(L.Likelihood):
        parameters = (Parameter("a"), Parameter("b"), Parameter("sd", SCALE))

        def distribution(self, a, b, sd):
            return stats.norm(a + 2 * b, sd)

    fit = bf.fit(Redundant(), P.Flat(), floods)
    assert_allclose(fit.mle, [np.nan, np.nan, floods.std()], 1e-6)
    assert_allclose(fit.log_likelihood(), stats.norm(*stats.norm.fit(floods)).logpdf(floods).sum())
    with pytest.warns(bf.FitWarning, match="improper"):
        assert fit.posterior.mean().isna().all()


def test_a_location_that_runs_away_is_infinite():
    class Logit(L.Likelihood):
        parameters = (Parameter("log_odds", REAL),)

        def logpdf(self, y, log_odds):
            return special.log_expit((2 * y - 1) * log_odds)

    fit = bf.fit(Logit(), P.Gaussian(sd=2), [1, 1, 1])
    assert fit.mle.item() == np.inf and "boundary" in codes(fit)
    assert_allclose(3 * special.expit(-fit.map), fit.map / 4, 1e-6)
    with pytest.warns(bf.FitWarning, match="improper"):
        assert np.isnan(fit.with_prior(P.Flat()).posterior.mean())


def test_two_modes_are_weighed_and_noted():
    class Folded(L.Likelihood):
        parameters = (Parameter("root"), Parameter("sd", SCALE, auxiliary=True))

        def distribution(self, root, sd):
            return stats.norm(root**2, sd)

    fit = bf.fit(Folded(), P.Gaussian(-0.1, sd=2), floods)
    assert fit.map["root"] < 0 and "local_mode" in codes(fit)
    # The likelihood is the same at both, so their masses are in the ratio of the prior's densities.
    root = -fit.map["root"]
    share = special.expit(((root + 0.1) ** 2 - (root - 0.1) ** 2) / (2 * 2**2))
    assert fit.posterior.marginal("root").cdf(0) == pytest.approx(share, abs=0.003)
    assert "several_modes" in codes(fit)


def test_too_many_parameters_are_refused_at_once():
    rows = np.random.default_rng(0).normal(size=(50, 7))
    with pytest.raises(bf.ModelError, match="can have 30 parameters"):
        bf.fit(L.MultivariateGaussian(), P.Gaussian(sd=1), rows).map.item()


def test_a_group_without_rows_keeps_its_prior():
    keys = pd.Categorical(["a"] * 30, ["a", "b"])
    prior = P.ByName({"loc": P.Gaussian(4, sd=1), "scale": P.Gamma(3, rate=2)})
    fit = bf.fit(Gumbel(), prior, floods, by=keys)
    assert fit.mle["b"].isna().all() and "no_data" in codes(fit)
    assert_allclose(fit.map["b"], [4, 1], 1e-6)


class Summed(Pareto):
    def logpdf(self, y, shape):
        return super().logpdf(y, shape).sum()


class Undeclared(L.Likelihood):
    parameters = Parameter("rate", POSITIVE)


class Silent(L.Likelihood):
    parameters = (Parameter("rate", POSITIVE),)


class WithX(Silent):
    inputs = ("X",)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: bf.fit(Pareto(), P.Flat(), [2, 0.5]), bf.DataError, "0.5 in row 1: it is below"),
        (lambda: bf.fit(Weibull(), P.Flat(), [2, -1]).mle, bf.ModelError, "not finite.*start="),
        (lambda: bf.fit(Coin(), P.Flat(), [0, 0.5] + [1] * 2000).mle, bf.ModelError, "not finite"),
        (lambda: bf.fit(Summed(), P.Flat(), [2, 3]).mle, bf.ModelError, "not their sum"),
        (lambda: bf.fit(Undeclared(), P.Flat(), [2]), bf.ModelError, "as a tuple"),
        (lambda: bf.fit(Silent(), P.Flat(), [2]).mle, bf.ModelError, r"defines logpdf\(\)"),
        (lambda: bf.fit(WithX(), P.Flat(), [2], X=[1]), bf.ModelError, "write a family"),
        (lambda: bf.fit(Pareto(), P.Flat(), [2]).predict(), bf.ModelError, "no distribution"),
        (lambda: bf.fit(Pareto(), P.Jeffreys(), [2]), bf.ModelError, "are ByName, Flat, Gamma"),
        (lambda: bf.fit(Pareto(), P.Gaussian(sd=1), [2]), bf.ModelError, "cannot be a prior"),
        (
            lambda: bf.fit(Gumbel(), P.ByName({"scale": P.Gaussian(sd=1)}, P.Flat()), [2]),
            bf.ModelError,
            "cannot be the prior of 'scale'",
        ),
        (lambda: Parameter("rate", "positive"), bf.ModelError, "such as parameters.POSITIVE"),
    ],
)  # fmt: skip
def test_a_mistake_names_its_cause(call, error, words):
    with pytest.raises(error, match=words):
        call()
