"""A column is read in one way, whichever library holds it."""

import io

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars
import pyarrow
import pytest
from models import codes
from numpy.testing import assert_allclose
from scipy import sparse

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P

Y = [1.0, 2.0, 4.0, 3.0, 7.0, 5.0]
BIG = 2**60
RATE = L.Poisson(), P.Gamma(1, rate=1)
LIBRARIES = {
    "dict": lambda frame: {name: frame[name] for name in frame},
    "polars": polars.from_pandas,
    "arrow": pyarrow.Table.from_pandas,
    "record batch": pyarrow.RecordBatch.from_pandas,
    "batches": lambda frame: pyarrow.Table.from_pandas(frame).to_batches(2),
    "batch reader": lambda frame: pyarrow.Table.from_pandas(frame).to_reader(4),
    "dict of Polars Series": lambda frame: polars.from_pandas(frame).to_dict(),
    "dask": lambda frame: dd.from_pandas(frame, npartitions=2),
}
libraries = pytest.mark.parametrize("convert", LIBRARIES.values(), ids=LIBRARIES)


def ridge(data, formula="y ~ x", **options):
    """A regression that has an answer however few rows there are."""
    return bf.fit(L.LinearRegression(sd=1), P.Gaussian(sd=1), formula=formula, data=data, **options)


def counts(fit):
    """The number of observations by group."""
    return fit.summary()["n"].droplevel(-1).to_dict()


# Numbers and labels that come as text


@pytest.mark.parametrize(
    "form",
    [
        "{},00 \u20ac", "\u20ac {},50", "{}\u00a0\u20ac", "\u00a5{}00", "\u20b9 {}", "R$ {},00",
        "{} EUR", "USD {}", "CHF {}.-", "{} kr", "{},5 %", "({}.00)", "-${}", "{} kg", "{}.5kg",
        "{} \u00b0C", "1\u202f00{}", "{}'000",
    ],
)  # fmt: skip
def test_amounts_as_text_never_become_levels(form):
    data = {"y": Y, "x": [form.format(k) for k in (1, 2, 3, 1, 2, 4)]}
    with pytest.raises(bf.DataError, match=r"'x' has .* in row 0.*C\(\)"):
        ridge(data)
    assert len(ridge(data, "y ~ C(x)").map) == 4


@pytest.mark.parametrize(
    "labels",
    [
        ("1st", "2nd", "3rd"), ("Q1", "Q2", "Q3"), ("3G", "4G", "5G"),
        ("18-24", "25-34", "35+"), ("1A", "2B", "3C"),
        ("1_1", "1_2", "2_1"), ("2020-01", "2020-02", "2020-03"), ("1 low", "2 mid", "3 high"),
    ],
)  # fmt: skip
def test_labels_with_digits_stay_levels(labels):
    assert len(ridge({"y": Y, "x": labels * 2}).map) == 3


@pytest.mark.parametrize(
    "values", [("007", "020", "041"), ("02134", "10001", "94110"), ("1", "02", "3")]
)
def test_leading_zeros_mark_codes(values):
    data = {"y": Y, "x": values * 2}
    with pytest.raises(bf.DataError, match=r"leading zero.*C\(\)"):
        ridge(data)
    with pytest.raises(bf.DataError, match="leading zero"):
        bf.fit(L.LinearRegression(), P.Flat(), "y", X=["x"], data=data)
    assert len(ridge(data, "y ~ C(x)").map) == 3


def test_plain_numbers_as_text_are_numbers_and_underscores_are_not():
    text = ["0", "0.5", " -0.25", "10", "1e2", ".5"]
    assert ridge({"y": Y, "x": text}).map.equals(ridge({"y": Y, "x": [*map(float, text)]}).map)
    with pytest.raises(bf.DataError, match="'1_2' in row 0"):
        bf.fit(L.Gaussian(), P.Flat(), ["1_2", "3"])


def test_later_rows_are_read_as_the_first_were():
    fit = ridge({"y": Y, "x": ["10", "a", "b"] * 2}, "y ~ I(x + 'z')")
    assert fit.predict(data={"x": ["10"]}).item() == fit.map["intercept"]
    fit = ridge({"y": Y, "x": Y})
    with pytest.raises(bf.DataError, match="'n/a' in row 0"):
        fit.predict(data={"x": ["n/a"]})
    assert_allclose(
        fit.predict(data={"x": pd.Categorical([3, 1])}), fit.predict(data={"x": [3, 1]})
    )


# Frames and Series of each library


@libraries
def test_a_categorical_of_digits_is_levels(convert):
    data = pd.DataFrame({"y": Y, "x": pd.Categorical(["40", "10", "20"] * 2)})
    found = ridge(convert(data)).map
    assert len(found) == 3
    assert found.to_dict() == pytest.approx(ridge(data).map.to_dict())


def test_an_enum_keeps_its_order_and_unused_levels():
    size = polars.Series("x", ["M", "S", "M"] * 2, polars.Enum(["S", "M", "L"]))
    data = polars.DataFrame({"y": Y, "x": size})
    assert [*ridge(data).map.index] == ["intercept", "x[T.M]", "x[T.L]"]
    assert_allclose(ridge(data, "y ~ I(x > 'S')").map, ridge({"y": Y, "x": [1, 0, 1] * 2}).map)
    assert counts(bf.fit(*RATE, Y, by=size)) == {"S": 2, "M": 4, "L": 0}


@pytest.mark.parametrize(
    "series",
    [polars.Series, pyarrow.array, lambda v: pyarrow.chunked_array([v[:2], v[2:]])],
    ids=["polars", "array", "chunked"],
)
def test_a_series_keeps_large_ids_and_time_zones(series):
    fit = bf.fit(*RATE, series([1, 2, 3, 4]), by=series([BIG, BIG + 1, None, BIG]), missing="drop")
    assert counts(fit) == {BIG: 2, BIG + 1: 1}
    days = pd.date_range("2026-01-01", periods=3, tz="Asia/Tokyo")
    keys = [*counts(bf.fit(*RATE, [1, 2, 3], by=series([*days.to_pydatetime()])))]
    assert keys == [*days]
    assert str(keys[0].tz) == "Asia/Tokyo"


def test_ids_that_floats_have_rounded_are_refused():
    data = pd.read_csv(io.StringIO(f"id,y\n{BIG},1\n{BIG + 1},2\n,3\n"))
    with pytest.raises(bf.DataError, match="dtype="):
        bf.fit(*RATE, "y", by="id", data=data, missing="drop")


def test_columns_that_are_not_needed_are_not_converted():
    plain = polars.DataFrame({"y": [*Y, None], "x": [*Y[::-1], None]})
    data = plain.with_columns(s=polars.struct(a=polars.col("y"), b=polars.lit("b")), l=[1, 2])
    expected = ridge(plain).map
    for frame in (data, data.to_arrow()):
        assert ridge(frame, missing="drop").map.equals(expected)
        with pytest.raises(bf.DataError, match="row 6"):
            ridge(frame)
    assert ridge({"y": Y, "x": Y[::-1], "note": "any", "other": [1]}).map.equals(expected)


def test_dask_reads_only_the_columns_needed():
    frame = pd.DataFrame({"junk": "a", "y": Y, "X": Y[::-1], "g": 1})
    asked = set()

    def partition(start, columns=None):
        columns = frame.columns if columns is None else columns
        asked.update(columns)
        return frame[start : start + 3][columns]

    data = dd.from_map(partition, [0, 3], meta=frame[:0])
    assert_allclose(ridge(data, by="g").map, ridge(frame, by="g").map)
    assert asked == {"y", "X", "g"}


@libraries
def test_a_blank_row_is_skipped_and_an_incomplete_one_is_not(convert):
    data = pd.DataFrame({"y": [*Y, None], "x": [*Y[::-1], None], "note": [*"abcdef", " "]})
    fit = ridge(convert(data))
    assert "blank_rows" in codes(fit)
    assert fit.n == 6
    assert bf.fit(*RATE, "y", data=convert(data)).n == 6
    with pytest.raises(bf.DataError, match="row 6"):
        ridge(convert(data.assign(note="kept")))


@pytest.mark.parametrize("name", ["dict", "polars", "arrow", "record batch"])
def test_any_frame_can_be_predicted_for_or_be_X(name):
    data = pd.DataFrame({"y": Y, "x": Y[::-1], "g": list("aab") * 2, "z": [1, 0, 0, 2, 5, 1]})
    other = LIBRARIES[name](data)
    model = L.LinearRegression(sd=1), P.Gaussian(sd=1)
    by_frame = bf.fit(*model, data.y.to_numpy(), X=LIBRARIES[name](data[["z", "x"]]))
    assert_allclose(by_frame.map, ridge(data, "y ~ z + x").map)
    for fit in (ridge(data, "y ~ x + g"), ridge(data, by="g"), by_frame):
        assert_allclose(fit.predict(other), fit.predict(data=data))
        assert_allclose(fit.predictive(data=other).sd(), fit.predictive(data=data).sd())


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"])
def test_X_may_be_sparse_in_any_format(form):
    X = np.column_stack([Y[::-1], [1, 0, 0, 2, 0, 1]])
    stored = sparse.csr_array(X).asformat(form)
    model = L.LinearRegression(sd=1), P.Gaussian(sd=1)
    named = bf.fit(*model, Y, X=pd.DataFrame(X, columns=["a", "b"]))
    assert_allclose(bf.fit(*model, Y, X=stored).map, named.map)
    assert_allclose(named.predict(stored), named.predict(X))


# Keys that are integers


@pytest.mark.parametrize("with_gap", [False, True])
def test_integers_between_the_ids_are_no_groups(with_gap):
    ids = np.tile([5, 8, 11], 500)  # enough rows for the ids to be read as slots
    y = np.ones(len(ids))
    if with_gap:
        y[ids == 11] = np.nan
    fit = bf.fit(*RATE, y, by=ids, missing="drop")
    assert counts(fit) == ({5: 500, 8: 500} if with_gap else {5: 500, 8: 500, 11: 500})


@pytest.mark.parametrize("keys", ["01 02 01 x", "01 x 01 02", "1.10 2 1.10 x", "7 8 09 x"])
def test_keys_whose_type_changes_between_chunks_ask_for_dtype(keys):
    text = "g,y\n" + "".join(f"{key},1\n" for key in keys.split())

    def chunks(**options):
        return pd.read_csv(io.StringIO(text), chunksize=2, **options)

    for call in (
        lambda data: bf.fit(*RATE, "y", by="g", data=data),
        lambda data: bf.fit(*RATE, "y", by=["y", "g"], data=data),
        lambda data: bf.fit(L.Categorical(), P.Dirichlet(1), "g", data=data),
        lambda data: ridge(data, "y ~ C(g)"),
    ):
        with pytest.raises(bf.DataError, match="dtype="):
            call(chunks())
        assert call(chunks(dtype={"g": str})).n == 4


# The order of categories, and counts in place of labels


LEVELS = ["low", "high", "mid", "low"]


@pytest.mark.parametrize(
    "y",
    [LEVELS, pd.Series(LEVELS, dtype="category"), polars.Series(LEVELS, dtype=polars.Categorical)],
)
def test_a_prior_by_position_needs_a_stated_order(y):
    with pytest.raises(bf.ModelError, match=r"mapping.*categories="):
        bf.fit(L.Categorical(), P.Dirichlet([1, 5, 10]), y)
    with pytest.raises(bf.ModelError, match="no stated order"):
        bf.fit(L.Multinomial(), P.Dirichlet([1, 5, 10]), pd.Series(LEVELS).value_counts())
    assert bf.fit(L.Categorical(), P.Dirichlet([2, 2, 2]), y).posterior.alpha["low"] == 4


def test_a_stated_order_decides():
    order = ["low", "mid", "high"]
    prior = P.Dirichlet([1, 5, 10])
    for fit in (
        bf.fit(L.Categorical(order), prior, LEVELS),
        bf.fit(L.Categorical(), prior, pd.Categorical(LEVELS, order)),
        bf.fit(L.Categorical(), prior, polars.Series(LEVELS, dtype=polars.Enum(order))),
        bf.fit(L.Multinomial(), prior, {"low": 1, "mid": 1, "high": 0}).update(
            {"high": 1, "mid": 0, "low": 1}
        ),
    ):
        assert fit.posterior.alpha.to_dict() == {"low": 3, "mid": 6, "high": 11}


@pytest.mark.parametrize(
    "tally",
    [
        pd.Series(LEVELS).value_counts(),
        pd.Series(LEVELS).value_counts(normalize=True),
        pd.Series([0, 0, 1]).value_counts(),
        pd.Series([3, 7, 7], name="stars").value_counts().sort_index(),
        pd.DataFrame({"g": LEVELS}).groupby("g").size(),
        pd.DataFrame({"stars": [3, 5, 5]}).groupby("stars").size(),
        pd.Series(LEVELS).value_counts().rename("n"),
        {"a": 3, "b": 1},
    ],
)
def test_counts_are_not_taken_for_labels(tally):
    with pytest.raises(bf.DataError, match="Multinomial"):
        bf.fit(L.Categorical(), P.Dirichlet(1), tally)


def test_labels_with_an_index_of_their_own_are_labels():
    stars = pd.Series([5, 4, 5], ["ann", "bo", "cy"], name="stars")
    assert bf.fit(L.Categorical(), P.Dirichlet(1), stars).posterior.alpha.to_dict() == {4: 2, 5: 3}


def test_counts_without_names_keep_their_width_and_numbered_categories_need_not(tmp_path):
    model = L.Multinomial(), P.Dirichlet(1)
    unnamed = bf.fit(*model, [3, 1]).update([1, 1])
    unnamed.save(tmp_path / "fit.json")
    for fit in (unnamed, bf.load(tmp_path / "fit.json")):
        with pytest.raises(bf.DataError, match="y had the columns 0, 1, but now has 0, 1, 2"):
            fit.update([1, 1, 1])
    numbered = bf.fit(*model, {0: 3, 1: 1}).update({0: 1, 1: 1, 2: 1})
    assert numbered.posterior.alpha.to_dict() == {0: 5, 1: 3, 2: 2}


# The limits on a value's size


@pytest.mark.parametrize("unit", [1e160, 1e-170, 1e71, 1e-72])
def test_values_past_the_limit_are_refused(unit):
    values = np.array([1, -2, 1, 0, 3, -3]) * unit
    ordinary = np.arange(6.0)
    line = L.LinearRegression(), P.Flat()
    for call in (
        lambda: bf.fit(L.Gaussian(), P.Flat(), values),
        lambda: bf.fit(L.Exponential(), P.Flat(), abs(values)),
        lambda: bf.fit(L.Poisson(), P.Flat(), [0] * 6, exposure=abs(values)),
        lambda: bf.fit(L.MultivariateGaussian(), P.Flat(), {"a": ordinary, "b": values}),
        lambda: bf.fit(*line, values, X=ordinary),
        lambda: bf.fit(*line, Y, X=np.column_stack([ordinary, values])),
        lambda: bf.fit(*line, Y, X=sparse.csr_array(np.column_stack([ordinary, values]))),
        lambda: bf.fit(*line, formula="y ~ x", data={"y": Y, "x": values}),
        lambda: bf.fit(*line, formula="I(x * 1) ~ y", data={"y": Y, "x": values}),
    ):
        with pytest.raises(bf.DataError, match=r"1e[-+]70.*units"):
            call()


@pytest.mark.parametrize("unit", [1e69, 1e-69])
def test_values_within_the_limit_are_right(unit):
    def gaussian(unit):
        return bf.fit(L.Gaussian(), P.Flat(), np.multiply(Y, unit)).summary().to_numpy()

    def line(unit):
        fit = bf.fit(L.LinearRegression(), P.Flat(), np.multiply(Y, unit), X=np.arange(6) / unit)
        return fit.summary().to_numpy()

    assert_allclose(gaussian(unit) / [[unit], [unit**2]], gaussian(1))
    assert_allclose(line(unit) / [[unit], [unit**2], [unit**2]], line(1))


def test_logs_and_single_tiny_values_have_no_limit():
    huge = np.multiply(Y, 1e200)
    assert bf.fit(L.LogNormal(), P.Flat(), huge).mle["mean"] == pytest.approx(np.log(huge).mean())
    assert np.isfinite(ridge({"y": Y, "x": huge}, "y ~ log(x)").map).all()
    assert bf.fit(L.Gaussian(), P.Flat(), [1e-300, 2]).update([1e-300]).n == 3


def test_the_limit_on_small_values_is_for_each_group_of_all_the_data():
    model = L.Gaussian(), P.Flat()
    tiny = [1e-170, 2e-170]
    for call in (
        lambda: bf.fit(*model, []).update(tiny),
        lambda: bf.fit(*model, [*tiny, 1, 2], by=list("aabb")),
        lambda: ridge(iter([{"y": tiny, "x": [1, 2]}])),
    ):
        with pytest.raises(bf.DataError, match=r"1e-70.*units"):
            call()
    assert bf.fit(*model, "y", data=iter([{"y": tiny}, {"y": [1, 2]}])).mle["mean"] == 0.75


@pytest.mark.parametrize("size", [1e160, 1e-170])
def test_a_regressions_spreads_have_limits_too(size):
    for likelihood, prior in [
        (L.LinearRegression(sd=size), P.Flat()),
        (L.LinearRegression(), P.Gaussian(sd=size)),
        (L.PoissonRegression(), P.Laplace(scale=size)),
    ]:
        with pytest.raises(bf.ModelError, match="must lie between"):
            bf.fit(likelihood, prior, Y, X=range(6))
    vague = bf.fit(L.LinearRegression(), P.Gaussian(sd=1e100), Y, X=range(6))
    assert_allclose(vague.summary(), vague.with_prior(P.Flat()).summary(), 1e-4)
