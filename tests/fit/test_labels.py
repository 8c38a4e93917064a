"""Group keys and classes stay exactly what they were, however they are stored or split."""

import datetime

import numpy as np
import pandas as pd
import polars
import pyarrow
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P

MODEL = L.Poisson(), P.Gamma(1, rate=1)
BIG, DAYS = 2**60, ["2020-01-01", "2020-01-02"]


def counts(fit):
    return fit.summary()["n"].droplevel(-1).to_dict()


@given(st.integers(-50, 10**12), st.integers(1, 40), st.integers(1, 25), st.booleans())
def test_integer_keys_with_gaps_match_a_groupby(first, step, count, drop):
    rng = np.random.default_rng(count)
    data = pd.DataFrame({"g": first + step * rng.integers(count, size=1500)})
    data["y"] = np.where(drop & (np.arange(1500) % 7 == 0), np.nan, rng.poisson(2, 1500))
    fit = bf.fit(*MODEL, "y", by="g", data=data, missing="drop")
    assert fit.mle.droplevel(-1).to_dict() == pytest.approx(data.groupby("g").y.mean().to_dict())


@pytest.mark.parametrize(
    "frame",
    [
        lambda ids: {"id": ids, "y": [1] * 5},
        lambda ids: pd.DataFrame({"id": pd.array(ids, "Int64"), "y": 1}),
        lambda ids: polars.DataFrame({"id": ids, "y": 1}),
        lambda ids: pyarrow.table({"id": ids, "y": [1] * 5}),
    ],
)
def test_large_ids_stay_exact_beside_a_gap_or_a_fraction(frame):
    data = frame([BIG, BIG + 1, None, BIG + 2, BIG])
    fit = bf.fit(*MODEL, "y", by="id", data=data, missing="drop")
    assert counts(fit) == {BIG: 2, BIG + 1: 1, BIG + 2: 1}
    assert counts(fit.update([1], by=[1.5])) == {1.5: 1, BIG: 2, BIG + 1: 1, BIG + 2: 1}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([True, False], [1, 0]),
        (pd.to_datetime(DAYS), DAYS),
        (pd.to_datetime(DAYS), pd.to_datetime(DAYS, utc=True)),
        (pd.to_datetime(DAYS), [datetime.date.fromisoformat(day) for day in DAYS]),
        (pd.PeriodIndex(DAYS, freq="D"), DAYS),
        (pd.cut([1, 5], [0, 2, 6]), [1, 5]),
    ],
)
def test_labels_that_change_their_type_are_refused_and_not_lost(first, second):
    for before, after in ((first, second), (second, first)):
        with pytest.raises(bf.DataError, match="same type"):
            bf.fit(*MODEL, [1, 2], by=before).update([1, 2], by=after)
        with pytest.raises(bf.DataError, match="same type"):
            bf.fit(L.Categorical(), P.Dirichlet(1), before).update(after)


def test_other_frames_keep_their_levels_and_time_zones():
    days = pd.to_datetime(DAYS).tz_localize("Europe/Paris")
    data = pd.DataFrame({"y": 1, "day": days, "g": pd.Categorical(["a", "c"], list("cab"), True)})
    table = pyarrow.Table.from_pandas(data)
    assert [*counts(bf.fit(*MODEL, "y", by="g", data=table))] == list("cab")
    for frame in (table, polars.from_arrow(table)):
        assert [*counts(bf.fit(*MODEL, "y", by="day", data=frame))] == [*days]


def test_zero_and_minus_one_are_ambiguous_in_any_split():
    with pytest.raises(bf.DataError, match="'0', '-1'"):
        bf.fit(L.Bernoulli(), P.Flat(), [0, 1]).update([1, -1])


def test_a_baseline_may_first_appear_in_a_late_chunk():
    data = pd.DataFrame({"g": list("ccbbaa"), "y": [1, 2, 4, 6, 9, 10]})
    whole, parts = (
        bf.fit(L.LinearRegression(), P.Flat(), formula="y ~ C(g, Treatment('b'))", data=source)
        for source in (data, [data[:2], data[2:]])
    )
    assert_allclose(parts.summary(), whole.summary().loc[parts.map.index])
