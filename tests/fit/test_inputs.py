"""Data as people save and type it, and calls that make no sense."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd
import polars
import pyarrow
import pytest
from models import codes
from numpy.testing import assert_allclose
from scipy import sparse
from statsmodels.formula.api import ols

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P

CLEAN = """shop,sold,price
north,yes,1.5
south,no,2
north,no,3
south,yes,1
north,yes,2.5
south,no,4
"""
rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {"x": rng.uniform(1, 5, 40), "my z": rng.normal(size=40), "g": list("abcd") * 10}
)
FRAME["y"] = FRAME.x + rng.uniform(size=40)


def sales(data, **options):
    formula = "sold ~ price + shop"
    return bf.fit(L.LogisticRegression(), P.Gaussian(sd=1), formula=formula, data=data, **options)


def read(text):
    return pd.read_csv(io.StringIO(text))


@pytest.mark.parametrize(
    "data",
    [
        read(CLEAN.replace("yes", " YES ", 1).replace("no,", "False,", 1)),
        read(CLEAN.replace("shop,sold,price", "Shop , SOLD,price ")),
        read(CLEAN.replace("\nsouth", "\n,,\nsouth", 1) + ",,\n , ,\n"),
        read(CLEAN).convert_dtypes(),
        read(CLEAN).convert_dtypes(dtype_backend="pyarrow"),
        read(CLEAN).astype({"shop": "category", "sold": "category", "price": "float16"}),
        read(CLEAN).astype({"price": str}),
        read(CLEAN).set_index(pd.Index([3] * 6)),
        read(CLEAN).to_dict("list"),
        polars.read_csv(io.StringIO(CLEAN)),
        polars.read_csv(io.StringIO(CLEAN)).cast({"shop": polars.Categorical}),
        pyarrow.Table.from_pandas(read(CLEAN)),
    ],
)
def test_untidy_data_gives_the_same_fit(data):
    fit, clean = sales(data), sales(read(CLEAN))
    assert fit.map.to_dict() == pytest.approx(clean.map.to_dict())
    assert fit.n == 6


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("2.5", '"2,5"', "'price' has '2,5' in row 4"),
        ("2.5", "$2.5", r"'price' has '\$2.5' in row 4"),
        ("2.5", "inf", "'price' has inf in row 4"),
        ("2.5", "", "'price' has nan in row 4.*missing='drop'"),
        ("no,3", "maybe,3", "'sold' has 'maybe' in row 2"),
        ("price", "cost", "no column 'price'"),
        (",", ";", "wrong separator"),
    ],
)
def test_ambiguous_data_is_refused_by_column_row_and_value(old, new, message):
    with pytest.raises(bf.DataError, match=message):
        sales(read(CLEAN.replace(old, new)))


@pytest.mark.parametrize("frame", [polars.DataFrame, pyarrow.table])
def test_nulls_in_other_frames_are_missing_values(frame):
    data = frame({"y": [True, None, False, True], "g": ["a", "a", None, "b"]})
    with pytest.raises(bf.DataError, match="row 1"):
        bf.fit(L.Bernoulli(), P.Beta(1, 1), "y", by="g", data=data)
    fit = bf.fit(L.Bernoulli(), P.Beta(1, 1), "y", by="g", data=data, missing="drop")
    assert fit.posterior.a.to_dict() == {"a": 2, "b": 2} and "dropped_rows" in codes(fit)


def test_labels_that_differ_by_case_or_spaces_get_a_warning():
    with pytest.warns(bf.FitWarning, match="'North ', 'north'"):
        sales(read(CLEAN.replace("north", "North ", 1)))
    with pytest.warns(bf.FitWarning, match="punctuation"):
        bf.fit(L.Poisson(), P.Flat(), [1, 2], by=["Joe's", "Joe\u2019s"])


@pytest.mark.parametrize(
    "terms",
    [
        "x + g",
        "x * g",
        "0 + g + x",
        "np.log(x) + I(x ** 2)",
        "center(x) + Q('my z')",
        "bs(x, df=5)",
        "C(g, Sum) + x",
        "C(g, Treatment('c'))",
        "g:x",
    ],
)
def test_a_formula_fits_and_predicts_as_statsmodels_does(terms):
    fit = bf.fit(L.LinearRegression(), P.Flat(), formula=f"y ~ {terms}", data=FRAME)
    peer, new = ols(f"y ~ {terms}", FRAME).fit(), FRAME.iloc[[5, 2]].drop(columns="y")
    assert_allclose(fit.predict(data=new), peer.predict(new))
    assert_allclose(np.sort(fit.mle[:-1]), np.sort(peer.params), atol=1e-9)
    ends = peer.get_prediction(new).conf_int(obs=True)
    assert_allclose(np.transpose(fit.predictive(data=new).interval()), ends)


def test_update_keeps_the_first_fits_transforms():
    model = L.LinearRegression(), P.Flat()
    fit = bf.fit(*model, formula="y ~ center(x) + `my z`", data=FRAME[:10]).update(data=FRAME[10:])
    by_hand = bf.fit(*model, FRAME.y, X=FRAME[["x", "my z"]] - [FRAME.x[:10].mean(), 0])
    assert_allclose(fit.summary(), by_hand.summary())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: bf.fit(L.Bernoulli(), P.Gamma(1, rate=1), [1]),
            "priors that fit are Beta, ByName, Flat, Jeffreys",
        ),
        (lambda: bf.fit(L.Bernoulli, P.Flat(), [1]), "with brackets"),
        (lambda: bf.fit(P.Flat(), L.Bernoulli(), [1]), "comes first"),
        (lambda: bf.fit(L.Binomial(), P.Flat(), [1]), "needs trials="),
        (lambda: bf.fit(L.Bernoulli(), P.Flat(), [1], exposure=2), "takes no exposure="),
        (lambda: bf.fit(L.Binomial(), P.Flat(), [1, 2], trials=[3]), "lengths differ"),
        (
            lambda: bf.fit(
                L.LinearRegression(), P.Flat(), formula="y ~ I(x - x.mean())", data=FRAME
            ),
            "other rows",
        ),
        (lambda: bf.fit(L.LinearRegression(), P.Flat(), formula="y x", data=FRAME), "formula"),
        (
            lambda: bf.fit(
                L.LinearRegression(), P.Gaussian(sd=[1, 2, 3]), "y", X=["x", "my z"], data=FRAME
            ),
            "3 values",
        ),
    ],
)
def test_a_call_that_makes_no_sense_names_the_mend(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_an_id_column_is_refused_before_it_is_expanded():
    data = pd.DataFrame({"y": 1.0, "id": np.arange(200_000)})
    with pytest.raises(bf.ModelError, match=r"320.0 GB.*group term.*by="):
        bf.fit(L.LinearRegression(), P.Flat(), formula="y ~ C(id)", data=data)


@pytest.mark.parametrize("likelihood", [L.LinearRegression(sd=1), L.LogisticRegression()])
def test_a_huge_covariance_is_refused_but_the_map_is_found(likelihood):
    X = sparse.random_array((200, 100_000), density=1e-3, format="csr", rng=0)
    fit = bf.fit(likelihood, P.Gaussian(sd=1), np.arange(200) % 2, X=X)
    assert np.isfinite(fit.map).all()
    with pytest.raises(bf.ModelError, match=r"GB.*fit.map"):
        fit.summary()


def test_the_notebook_repr_keeps_labels_as_text():
    fit = bf.fit(L.Binomial(), P.Beta(2, 2), [0, 1], trials=[0, 2], by=["<script>$x$", "_a&b"])
    html = fit._repr_html_()
    assert "<script>" not in html and "&lt;script&gt;$x$" in html and "mathjax_ignore" in html


def test_importing_and_fitting_load_no_heavy_module():
    script = (
        "import sys, scipy.special;"
        "before = set(sys.modules);"  # an older scipy.special loads scipy.sparse itself
        "import bayesfit as bf;"
        "bf.fit(bf.likelihoods.Bernoulli(), bf.priors.Beta(1, 1), [1, 0]).summary();"
        "heavy = 'matplotlib', 'scipy.stats', 'scipy.sparse', 'formulaic', 'dask';"
        "heavy += ('bayesfit._multilevel',);"
        "print([name for name in heavy if name in sys.modules.keys() - before])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
