"""`prior_by=` is read just as `by=` is."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars
import pyarrow
import pytest
from numpy.testing import assert_allclose

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P

DATA = pd.DataFrame(
    {
        "league": ["major", "minor"] * 6,
        "player": range(12),
        "hits": [30, 2, 12, 9, 41, 1, 19, 15, 25, 4, 8, 20],
    }
)
IN_MEMORY = {
    "pandas": lambda: DATA,
    "dict": lambda: DATA.to_dict("list"),
    "polars": lambda: polars.from_pandas(DATA),
    "arrow": lambda: pyarrow.Table.from_pandas(DATA),
}
IN_PARTS = {
    "dask": lambda: dd.from_pandas(DATA, npartitions=2),
    "iterator": lambda: iter([DATA[:5], DATA[5:]]),
    "list of frames": lambda: [DATA[:5], DATA[5:]],
}
SOURCES = IN_MEMORY | IN_PARTS


def tune(data, **keys):
    return bf.tune(L.Poisson(), P.Gamma, "hits", data=data, **keys)


@pytest.fixture(scope="module")
def shapes():
    """The shape of each league's prior, learnt from its rows alone."""
    return [tune(rows, by="player").prior.shape for _, rows in DATA.groupby("league")]


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize(
    ("by", "prior_by"),
    [("player", "league"), (["league", "player"], ("league",)), (["Player"], pd.Index(["League"]))],
)
def test_names_are_names_in_every_kind_of_data(source, by, prior_by, shapes):
    tuning = tune(SOURCES[source](), by=by, prior_by=prior_by)
    assert_allclose(tuning.prior.shape, shapes, rtol=1e-6)
    assert np.sum(tuning.fit.update(data=DATA).n) == 2 * len(DATA)


@pytest.mark.parametrize("source", IN_MEMORY)
@pytest.mark.parametrize(
    ("by", "prior_by"),
    [
        ("player", DATA["league"].tolist()),
        ("player", ["hits", "runs"] * 6),  # labels, though the first is also a column's name
        (np.arange(12), "league"),
        (["league", "player"], DATA["league"]),
    ],
)
def test_names_and_values_can_be_mixed(source, by, prior_by, shapes):
    tuning = tune(IN_MEMORY[source](), by=by, prior_by=prior_by)
    assert_allclose(tuning.prior.shape, shapes, rtol=1e-6)


@pytest.mark.parametrize("source", IN_PARTS)
def test_data_in_parts_takes_only_names(source):
    with pytest.raises(bf.DataError, match="prior_by= must name columns"):
        tune(IN_PARTS[source](), by="player", prior_by=DATA["league"])


def test_different_keys_with_one_name_are_refused():
    early = DATA["player"] < 6
    with pytest.raises(bf.DataError, match="key named 'league', but its values differ"):
        tune(DATA, by=["league", "player"], prior_by=early.rename("league"))
    with pytest.raises(bf.DataError, match="Two keys of by= have the same name"):
        tune(DATA, by=[DATA["player"], early], prior_by="league")


def test_a_formula_may_have_its_data_in_X():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=40), "g": [*"abcd"] * 10, "h": [*"uv"] * 20})
    data["y"] = 2 * data["x"] + rng.normal(size=40)
    model = L.LinearRegression(sd=1), P.Gaussian
    options = {"formula": "y ~ x", "by": ["g"], "prior_by": "h"}
    as_X = bf.tune(*model, X=data, **options)
    assert_allclose(as_X.fit.map, bf.tune(*model, data=data, **options).fit.map)
