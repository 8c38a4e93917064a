"""What must not change the answer, for every model."""

import copy
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models import ALL, CONJUGATE, ITERATIVE, quick_summary
from numpy.testing import assert_allclose

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import losses
from bayesfit import priors as P

seeds, few = st.integers(0, 10**6), settings(max_examples=3)


def table(fit):
    return quick_summary(fit).drop(columns="n", errors="ignore")


def assert_same(first, second):
    assert_allclose(first, second, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("name", ALL)
@few
@given(seeds)
def test_the_order_of_rows_and_columns_and_the_split_into_updates(name, seed):
    model, rng = ALL[name], np.random.default_rng(seed)
    data, cut = model.data.sample(frac=1, random_state=rng).iloc[:, ::-1], rng.integers(12, 20)
    first, expected = model.fit(data=data[:cut]), table(model.fit())
    assert_same(table(first.update(data=data[cut:])), expected)
    assert_same(table(first.merge(model.fit(data=data[cut:]))), expected)


@pytest.mark.parametrize("name", [name for name in ITERATIVE if name != "nonlinear"])
def test_the_order_of_the_coefficients(name):
    expected = table(ALL[name].fit())
    assert_same(table(ALL[name].fit(X=["b", "a"])).loc[expected.index], expected)


@pytest.mark.parametrize("name", ALL)
def test_groups_against_separate_fits_and_frequency_against_repeats(name):
    model = ALL[name]
    data = model.data.assign(g=np.arange(len(model.data)) % 2, k=np.arange(len(model.data)) % 3 + 1)
    grouped = table(model.fit(data=data, by="g", frequency="k"))
    for g, part in data.groupby("g"):
        assert_same(grouped.loc[g], table(model.fit(data=part.loc[part.index.repeat(part.k)])))


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("dtype", ["float32", "Float64", "double[pyarrow]", "object", "str"])
def test_the_type_in_which_numbers_are_stored(name, dtype):
    model = ALL[name]
    exact = model.data.astype("float32").astype(float)
    kept = exact[["y"]] if dtype == "str" and name in ("Categorical", "softmax") else exact[[]]
    assert_same(
        table(model.fit(data=exact.astype(dtype).assign(**kept))), table(model.fit(data=exact))
    )


@pytest.mark.parametrize("name", [name for name in ITERATIVE if name != "nonlinear"])
@few
@given(st.integers(-30, 30), st.integers(-30, 30), st.sampled_from([0, 1e6]))
def test_the_units_and_origin_of_the_columns(name, first, second, origin):
    model, units = ALL[name], {"a": 2.0**first, "b": 2.0**second}
    data = model.data.assign(**{c: (model.data[c] + origin) * u for c, u in units.items()})
    prior = P.ByName(
        {
            c: model.prior.scaled(u ** (1 if isinstance(model.prior, P.Laplace) else 2))
            for c, u in units.items()
        }
    )
    found, expected = table(model.fit(prior, data)), table(model.fit())
    for column, unit in units.items():
        rows = expected.index.str.match(rf"{column}\b")
        assert_same(found[rows] * unit, expected[rows])


@pytest.mark.parametrize("unit", [1e-30, 1e30])
@pytest.mark.parametrize("sd", [None, 1.2])
@pytest.mark.parametrize("family", [P.Gaussian, P.Laplace])
def test_the_units_and_origin_of_the_response(family, sd, unit):
    data = CONJUGATE["LinearRegression"].data

    def slopes(unit, origin):
        likelihood, prior = L.LinearRegression(sd and sd * unit), family.from_mean_sd(0, unit)
        return (
            bf.fit(likelihood, prior, (data.y + origin) * unit, X=data[["a", "b"]]).summary()[1:3]
            / unit
        )

    assert_same(slopes(unit, 1e5), slopes(1, 0))


@pytest.mark.parametrize("name", ALL)
def test_a_fit_is_not_changed_by_its_inputs_or_by_being_copied(name):
    model = ALL[name]
    arrays = {column: np.array(values, float) for column, values in model.data.items()}
    fit, expected = model.fit(data=arrays), table(model.fit())
    assert all((arrays[column] == model.data[column]).all() for column in arrays)
    for values in arrays.values():
        values[:] = 1
    result = fit.map
    result[:] = 0
    for other in (fit, copy.deepcopy(fit), pickle.loads(pickle.dumps(fit))):
        assert_same(table(other), expected)


LIKELIHOODS = [
    L.LinearRegression(),
    L.LinearRegression(sd=1),
    L.LinearRegression(sd=1, intercept=False),
    L.LogisticRegression(),
    L.PoissonRegression(),
    L.SoftmaxRegression(),
    L.FromLoss(losses.Absolute()),
    L.FromLoss(losses.Hinge()),
    L.FromLoss(losses.Huber()),
]
PRIORS = [
    P.Flat(),
    P.Gaussian(sd=1),
    P.Laplace(scale=1),
    P.ElasticNet(scale=1, sd=1),
    P.StudentT(3, scale=1),
]


@pytest.mark.slow
@pytest.mark.parametrize("likelihood", LIKELIHOODS, ids=repr)
@settings(max_examples=40)
@given(seeds)
def test_any_input_gives_an_optimum_or_says_why_not(likelihood, seed):
    rng = np.random.default_rng(seed)
    rows, columns = rng.integers(0, 9), rng.integers(1, 5)
    X = rng.integers(-1, 2, (rows, columns)) * 10.0 ** rng.choice([-6, 0, 0, 6], columns)
    prior, y = PRIORS[rng.integers(5)], rng.integers(0, 2, rows)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", bf.FitWarning)
        try:
            fit = bf.fit(likelihood, prior, y, X=X)
        except bf.DataError as error:
            assert "classes" in str(error)
            return
        found = pd.DataFrame({"mle": fit.mle, "map": fit.map})
    assert np.isfinite(found).all().all() or fit.notes
    assert np.isfinite(found["map"]).all() or caught
    assert fit.diagnostics.map.status in ("exact", "converged", "undefined")
    assert fit.diagnostics.map.optimality < 1e-5 or not np.isfinite(found["map"]).all()


@pytest.mark.parametrize("name", ALL)
@pytest.mark.filterwarnings("ignore::bayesfit.FitWarning")
def test_an_empty_group_prints_quietly_and_has_no_mle(name):
    model = ALL[name]
    fit = model.fit(P.Flat(), by=pd.Categorical(["a"] * len(model.data), ["a", "b"]))
    assert "no_data" in repr(fit) and fit.mle["b"].isna().all()
