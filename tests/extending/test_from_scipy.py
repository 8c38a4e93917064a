"""`likelihoods.from_scipy`, against SciPy's own fits, algebra and the built-in likelihoods."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models import codes
from numpy.testing import assert_allclose
from scipy import optimize, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit.optimize import GD

floods = stats.gumbel_r(4, 0.6).rvs(30, random_state=0)


class Rising(stats.rv_continuous):
    def _pdf(self, x, power):
        return power * x ** (power - 1)


rising = Rising(a=0, b=1, name="powerlaw")


@pytest.mark.parametrize(
    ("name", "shapes", "fixed"),
    [
        ("norm", (), {}),
        ("t", (2,), {}),
        ("cauchy", (), {}),
        ("skewnorm", (3,), {}),
        ("genextreme", (-0.2,), {}),
        ("genpareto", (0.2,), {"loc": 0}),
        ("gamma", (0.7,), {"loc": 0}),
        ("lognorm", (0.6,), {}),
        ("weibull_min", (1.8,), {"loc": 0}),
        ("beta", (0.5, 4), {"loc": 0, "scale": 1}),
        ("vonmises", (3,), {"scale": 1}),
    ],
)
def test_the_mle_is_at_least_as_good_as_scipys(name, shapes, fixed):
    family = getattr(stats, name)
    y = family.rvs(*shapes, size=80, random_state=1)
    fit = bf.fit(L.from_scipy(family, **fixed), P.Flat(), y)
    theirs = family.fit(y, **{f"f{key}": value for key, value in fixed.items()})
    ours = family.logpdf(y, **fit.mle, **fixed).sum()
    assert 0 <= ours - family.logpdf(y, *theirs).sum() + 1e-9 < 1e-4
    assert fit.log_likelihood() == pytest.approx(ours)
    assert fit.summary(posterior=False)["mle_se"].notna().all()


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(-20, 20), st.sampled_from([0, 1e6, -1e3]), st.integers(0, 99))
def test_units_and_origin_change_nothing(exponent, origin, seed):
    y, unit = stats.logistic.rvs(size=25, random_state=seed), 10.0**exponent
    fit = bf.fit(L.from_scipy(stats.logistic), P.Flat(), (y + origin) * unit)
    assert_allclose(fit.mle / unit - [origin, 0], stats.logistic.fit(y), atol=1e-6)
    assert not fit.notes


def test_a_count_model_is_the_built_in_one():
    y, prior = [3, 0, 4, 2, 7], P.Gamma(2, rate=1)
    own, built_in = (bf.fit(kind, prior, y) for kind in (L.from_scipy(stats.poisson), L.Poisson()))
    assert_allclose(own.summary(), built_in.summary(), 1e-6)
    assert_allclose(own.log_evidence, built_in.log_evidence, 1e-7)
    assert_allclose(own.predictive().cdf(2), built_in.predictive().cdf(2), 1e-6)
    assert own.predict() == pytest.approx(built_in.predict())


def test_flat_is_flat_in_the_log_of_a_scale():
    fit = bf.fit(L.from_scipy(stats.expon, loc=0), P.Flat(), floods)
    assert_allclose(fit.posterior.interval(), stats.invgamma(30, scale=floods.sum()).interval(0.95))


def test_a_plain_prior_describes_loc_or_else_everything():
    tight = P.LogNormal(np.log(3), sd=1e-4)
    located = bf.fit(L.from_scipy(stats.norm), tight, floods)
    assert_allclose(located.map, [3, np.sqrt(np.mean((floods - 3) ** 2))], 1e-4)
    assert_allclose(bf.fit(L.from_scipy(stats.gamma, loc=0), tight, floods).map, [3, 3], 1e-4)


def test_the_n_of_a_negative_binomial_need_not_be_whole():
    y = stats.nbinom.rvs(2.5, 0.1, size=80, random_state=0)

    def cost(n):
        return -stats.nbinom.logpmf(y, n, n / (n + y.mean())).sum()

    n = optimize.minimize_scalar(cost, (1, 3)).x
    fit = bf.fit(L.from_scipy(stats.nbinom), P.Flat(), y)
    assert_allclose(fit.mle, [n, n / (n + y.mean())], 1e-5)


def test_censoring_is_scipys():
    times, censored = np.minimum(floods, 4.5), floods > 4.5
    fit = bf.fit(L.from_scipy(stats.gumbel_r), P.Flat(), times, censored=censored)
    theirs = stats.gumbel_r.fit(stats.CensoredData.right_censored(times, censored))
    assert_allclose(fit.mle, theirs, atol=1e-4)


def test_a_censored_count_exceeds_its_y():
    # 2 successes in 2 + 3 + 5 trials, since all 5 of the last row's failed.
    fit = bf.fit(L.from_scipy(stats.geom), P.Flat(), [2, 3, 5], censored=[0, 0, 1])
    assert fit.mle.item() == pytest.approx(0.2)


def test_angles_are_fitted_across_the_cut():
    y = stats.vonmises.rvs(4, loc=3.1, size=40, random_state=0)
    fit = bf.fit(L.from_scipy(stats.vonmises), P.Flat(), y)
    assert fit.mle["loc"] == pytest.approx(np.angle(np.exp(1j * y).sum()))


def test_groups_frequencies_updates_partitions_and_solvers_are_one_fit():
    frame = pd.DataFrame({"y": floods, "g": np.arange(30) % 2, "times": np.arange(30) % 3})
    model = L.from_scipy(stats.gumbel_r), P.Flat()
    roles = {"y": "y", "by": "g", "frequency": "times"}
    repeated = frame.loc[frame.index.repeat(frame.times)]
    expected = np.ravel([stats.gumbel_r.fit(part.y) for _, part in repeated.groupby("g")])
    first, second = (bf.fit(*model, data=part, **roles) for part in (frame[:11], frame[11:]))
    assert_allclose(first.update(data=frame[11:]).mle, expected, 1e-6)
    assert_allclose(first.merge(pickle.loads(pickle.dumps(second))).mle, expected, 1e-6)
    solved = bf.fit(*model, floods, solver=GD(), start={"loc": 3})
    assert_allclose(solved.mle, stats.gumbel_r.fit(floods), 1e-5)
    remote = bf.fit(L.from_scipy(stats.expon, loc=0), P.Flat(), "y", data=dd.from_pandas(frame, 2))
    assert_allclose(remote.mle, floods.mean(), 1e-7)


def test_other_fixed_values_are_not_merged():
    first, second = (bf.fit(L.from_scipy(stats.expon, loc=x), P.Flat(), [3, 4]) for x in (1, 2))
    with pytest.raises(bf.ModelError, match=r"\(expon, loc=1\) and from_scipy\(expon, loc=2\)"):
        first.merge(second)


def test_it_is_saved_by_name(tmp_path):
    likelihood = L.from_scipy(stats.binom, n=10)
    bf.fit(likelihood, P.Flat(), [3, 4, 8]).save(tmp_path / "fit.json", include_rows=True)
    loaded = bf.load(tmp_path / "fit.json")
    assert loaded.likelihood == likelihood and loaded.mle.item() == pytest.approx(0.5)


def test_a_subclass_is_fitted_but_not_saved_as_its_namesake(tmp_path):
    y = np.array([0.3, 0.8, 0.9])
    fit = bf.fit(L.from_scipy(rising, loc=0, scale=1), P.Flat(), y)
    assert fit.mle["power"] == pytest.approx(-1 / np.log(y).mean()) and not codes(fit)
    with pytest.raises(bf.ModelError, match="of your own"):
        fit.save(tmp_path / "fit.json", include_rows=True)


@pytest.mark.parametrize(
    ("distribution", "fixed", "words"),
    [
        (stats.norm(0, 1), {}, "frozen"),
        (Rising, {}, r"write Rising\(\)"),
        (stats.multivariate_normal, {}, "of one variable"),
        (stats.poisson_binom, {}, "vector"),
        (stats.gamma, {"floc": 0}, "no parameter 'floc'"),
        (stats.poisson, {"scale": 2}, "no parameter 'scale'"),
        (stats.norm, {"loc": 0, "scale": 1}, "Every parameter"),
        (stats.binom, {}, "n of binom is a whole number"),
        (stats.binom, {"n": 2.5}, "must be a whole number"),
        (stats.norm, {"scale": 0}, "scale of norm"),
        (stats.norm, {"loc": [1, 2]}, "one number"),
        (stats.beta, {"a": -1}, "between 0 and inf"),
        (stats.truncnorm, {"a": 2, "b": 1}, "not defined"),
    ],
)
def test_a_wrong_call_names_its_cause(distribution, fixed, words):
    with pytest.raises(bf.ModelError, match=words):
        L.from_scipy(distribution, **fixed)


def test_impossible_rows_are_refused():
    with pytest.raises(bf.DataError, match=r"1\.5 in row 1.*whole numbers"):
        bf.fit(L.from_scipy(stats.poisson), P.Flat(), [2, 1.5])
    with pytest.raises(bf.ModelError, match="every y from -1"):
        bf.fit(L.from_scipy(stats.gamma, loc=0), P.Flat(), [2, -1]).mle.item()
