"""`likelihoods.FromLogDensity`, against algebra and the built-in likelihoods."""

import math

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P

rng = np.random.default_rng(0)
frame = pd.DataFrame({"u": rng.normal(size=20), "v": rng.normal(size=20)})
frame["y"] = 2 * frame.u - frame.v + rng.normal(size=20)
sample = frame.y.to_numpy()
POSITIVE_SD = {"sd": (0, None)}


def normal(y, mean, sd):
    return -np.log(sd) - (y - mean) ** 2 / (2 * sd**2)


def normal_of_numbers(y, mean, sd):
    if sd <= 0:
        return -math.inf
    return [-math.log(sd) - (value - mean) ** 2 / (2 * sd**2) for value in y]


def waiting(y, rate):
    return np.log(rate) - rate * y


@pytest.mark.parametrize(
    ("function", "sd", "bounds"),
    [(normal, 1, POSITIVE_SD), (normal, -1, None), (normal_of_numbers, 1, None)],
)
def test_the_mle_and_its_errors_are_the_textbooks(function, sd, bounds):
    fit = bf.fit(L.FromLogDensity(function, {"mean": 0, "sd": sd}, bounds), P.Flat(), sample)
    table = fit.summary(posterior=False)
    assert_allclose(table["mle"], [sample.mean(), sample.std()], 1e-6)
    assert_allclose(table["mle_se"], sample.std() / np.sqrt([20, 40]), 1e-5)


def test_flat_is_constant_and_a_lone_bounded_parameter_takes_the_prior():
    likelihood = L.FromLogDensity(waiting, {"rate": 1}, {"rate": (0, np.inf)})
    for prior, exact in [(P.Flat(), (4, 0, 1 / 12)), (P.Gamma(2, rate=1), (5, 0, 1 / 13))]:
        fit = bf.fit(likelihood, prior, [1, 2, 9])
        assert_allclose(fit.posterior.interval(), stats.gamma(*exact).interval(0.95), 1e-6)


def test_a_plain_prior_leaves_out_what_is_bounded():
    likelihood = L.FromLogDensity(
        normal, {"mean": 0, "sd": 1}, POSITIVE_SD | {"mean": (None, None)}
    )
    fit = bf.fit(likelihood, P.Gaussian(3, sd=1e-4), sample)
    assert_allclose(fit.map, [3, np.sqrt(np.mean((sample - 3) ** 2))], 1e-5)


@pytest.mark.parametrize(
    ("line", "X"),
    [
        (lambda x, a, b: a * x["u"] + b * x.v, frame[["u", "v"]]),
        (lambda x, a, b: x @ [a, b], frame[["u", "v"]].to_numpy()),
    ],
)
def test_x_comes_as_it_does_for_a_curve(line, X):
    def log_density(y, x, a, b):
        return stats.norm.logpdf(y, line(x, a, b))

    fit = bf.fit(L.FromLogDensity(log_density, {"a": 0, "b": 0}), P.Flat(), sample, X=X)
    assert_allclose(fit.mle, np.linalg.lstsq(X, sample)[0], 1e-6)


def test_a_parameter_may_have_any_name():
    def log_density(values, self, x, y, df):
        return normal(values, self, y) - (x - 1) ** 2 - (df - 2) ** 2

    likelihood = L.FromLogDensity(log_density, {"self": 0, "x": 0, "y": 1, "df": 0})
    assert_allclose(
        bf.fit(likelihood, P.Flat(), sample).mle, [sample.mean(), 1, sample.std(), 2], 1e-6
    )


def test_groups_updates_and_partitions_are_one_fit():
    def log_density(y, x, slope):
        return -((y - slope * x) ** 2) / 2

    def slope(rows):
        return rows.u @ rows.y / (rows.u @ rows.u)

    model, rows = (
        (L.FromLogDensity(log_density, {"slope": 0}), P.Flat()),
        frame.assign(g=[0, 1] * 10),
    )
    fit = bf.fit(*model, "y", X="u", by="g", data=rows[:7]).update(data=rows[7:])
    assert_allclose(fit.mle, [slope(rows[::2]), slope(rows[1::2])], 1e-7)
    remote = bf.fit(*model, "y", X="u", data=dd.from_pandas(frame, 2))
    assert_allclose(remote.mle, slope(frame), 1e-7)


def test_the_start_chooses_between_twins():
    likelihood = L.FromLogDensity(lambda y, root: normal(y, root**2, 1), {"root": 1})
    assert bf.fit(likelihood, P.Flat(), [3, 5]).mle.item() == pytest.approx(2)
    assert bf.fit(likelihood, P.Flat(), [3, 5], start={"root": -1}).mle.item() == pytest.approx(-2)


@pytest.mark.parametrize(
    ("function", "X", "words"),
    [
        (lambda y, a: waiting(y, a).sum(), None, "not their sum"),
        (lambda y, a: None, None, "returned None"),
        (lambda y, a: y[:2], None, r"shape \(2,\) for 3 rows"),
        (lambda y, a: math.log(y), None, r"start=\{'a': 1.0\} the function raised TypeError"),
        (lambda y, x, a: y, None, r"called as function\(y, a\)"),
        (lambda y, a: y, [4, 5, 6], r"called as function\(y, x, a\)"),
        (lambda y, a: np.log(y) - a**2, None, r"start=\{'a': 1.0\}.* nan for the row with y = -2"),
        (lambda y, x, a: np.log(x) - a**2, [4, 5, 0], "-inf for the row with y = 3 and x = 0"),
    ],
)
def test_a_wrong_function_is_refused_by_the_call(function, X, words):
    with pytest.raises(bf.ModelError, match=words):
        bf.fit(L.FromLogDensity(function, {"a": 1}), P.Flat(), [1, -2, 3], X=X)


@pytest.mark.parametrize(
    ("start", "bounds", "words"),
    [
        ([1], None, "takes a function and start="),
        ({"rate": [1, 2]}, None, "one number"),
        ({"rate": np.nan}, None, "start of 'rate'"),
        ({"rate": 1}, [(0, None)], "goes by name"),
        ({"rate": 1}, {"sd": (0, None)}, "bounds names 'sd'"),
        ({"rate": 1}, {"rate": 0}, "a pair"),
        ({"rate": 0}, {"rate": (0, None)}, "strictly between"),
    ],
)
def test_a_wrong_start_or_bound_is_refused(start, bounds, words):
    with pytest.raises(bf.ModelError, match=words):
        L.FromLogDensity(waiting, start, bounds)


def test_it_is_not_predicted_from_or_saved_or_tuned(tmp_path):
    likelihood = L.FromLogDensity(waiting, {"rate": 1})
    fit = bf.fit(likelihood, P.Flat(), [1, 2, 9])
    for call in (fit.predict, fit.predictive):
        with pytest.raises(bf.ModelError, match="cannot predict"):
            call()
    with pytest.raises(bf.ModelError, match="a function of your own, waiting"):
        fit.save(tmp_path / "fit.json", include_rows=True)
    with pytest.raises(bf.ModelError, match="cannot be learnt"):
        bf.tune(likelihood, P.Gaussian, [1, 2, 9])
