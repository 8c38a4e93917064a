"""A formula fits what it says, or is refused with the mend."""

import warnings

import formulaic
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models import codes
from numpy.testing import assert_allclose

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P

rng = np.random.default_rng(1)
N = 60
DATA = pd.DataFrame(
    {
        "y": rng.normal(size=N),
        "x": rng.uniform(0.5, 2, N),
        "z": rng.normal(size=N),
        "g": rng.choice(list("abc"), N),
        "h": rng.choice(list("uv"), N),
        "k": rng.integers(1, 4, N),
        "flag": rng.random(N) < 0.5,
        "size": pd.Categorical(rng.choice(["S", "M", "L"], N), ["S", "M", "L"], ordered=True),
    }
)
pytestmark = pytest.mark.filterwarnings("ignore:The (MLE|posterior) of .* is not identified")


def ols(formula, data=DATA, **options):
    """A linear regression under a flat prior."""
    return bf.fit(L.LinearRegression(), P.Flat(), formula=formula, data=data, **options)


def coefficients(fit):
    return fit.mle.drop("noise_variance", errors="ignore")


def coefficient_names(fit):
    return list(coefficients(fit).index)


def least_squares(y, *columns):
    """The oracle: NumPy's intercept and slopes for columns that the test has made itself."""
    design = np.column_stack([np.ones(len(y)), *columns]).astype(float)
    return np.linalg.lstsq(design, np.asarray(y, float))[0]


def with_levels_of_g(letters):
    """DATA with a declared level of g for each letter. Any but a, b and c has no rows."""
    return DATA.assign(g=pd.Categorical(DATA.g, list(letters)))


# Operators between terms


@pytest.mark.parametrize("left", ["after - before", "after + before", "after / before", "-after"])
def test_arithmetic_in_the_response_asks_for_I(left):
    data = {"after": [2, 4, 5, 5], "before": [1, 2, 3, 4]}
    with pytest.raises(bf.ModelError, match=r"I\("):
        ols(f"{left} ~ 1", data)
    assert ols("I(after - before) ~ 1", data).mle["intercept"] == 1.5


@pytest.mark.parametrize(
    ("terms", "mend"),
    [
        ("x - z", r"I\(a - b\)"),
        ("-x", r"I\(a - b\)"),
        ("(x - 1) : z", r"I\(a - b\)"),
        ("x + x ** 2", r"I\(x \*\* 2\)"),
        ("x ^ 2", r"I\(x \*\* 2\)"),
        ("x * x", r"I\(x \*\* 2\)"),
        ("x ** 0.5", r"I\(x \*\* 0.5\)"),
        ("2 * x", r"I\(2 \* x\)"),
        ("x / 10", r"I\(2 \* x\)"),
        ("x > 1", r"I\(...\)"),
        (". - log(x)", r"no log\(x\) to remove"),
        ("x + Y", "also a term"),
    ],
)
def test_an_operator_that_would_do_nothing_is_refused(terms, mend):
    with pytest.raises(bf.ModelError, match=mend):
        ols(f"y ~ {terms}")


ATOMS = ["x", "z", "g", "h", "C(k, Sum)", "C(size, Helmert)", "poly(z, 2)", "np.log(x)", "flag"]


@st.composite
def formulas(draw):
    """A right-hand side, made by joining neighbours until one is left.

    Each atom is used once, since an operator that changes nothing would be refused.
    """
    atoms = draw(st.permutations(ATOMS))
    parts = atoms[: draw(st.integers(1, 5))]
    while len(parts) > 1:
        j = draw(st.integers(0, len(parts) - 2))
        symbol = draw(st.sampled_from(["+", "+", "*", ":", "/", "%in%"]))
        power = draw(st.sampled_from(["", "", "** 2", "^ 3"])) if symbol == "+" else ""
        parts[j : j + 2] = [f"({parts[j]} {symbol} {parts[j + 1]}){power}"]
    return draw(st.sampled_from(["{}", "0 + {}", "{} - 1", "{} + g:h"])).format(parts[0])


@settings(max_examples=150)
@given(formulas())
def test_the_columns_are_formulaics_own(terms):
    expected = formulaic.model_matrix(terms, DATA.astype({"flag": float, "g": object, "h": object}))
    fit = bf.fit(L.LinearRegression(sd=1), P.Gaussian(sd=1), formula=f"y ~ {terms}", data=DATA)
    assert [*fit.map.index] == [name.replace("Intercept", "intercept") for name in expected.columns]
    with warnings.catch_warnings(action="ignore"):
        assert_allclose(fit.predict(data=DATA), np.asarray(expected, float) @ fit.map, atol=1e-9)


def test_long_formulas_and_high_powers_take_no_time():
    data = pd.DataFrame(rng.normal(size=(20, 3000))).add_prefix("x").assign(y=DATA.y[:20])
    fit = ols("y ~ " + " + ".join(data.columns[:-1]), data)
    assert len(fit.mle) == 3002
    assert len(ols("y ~ (x + z + k) ** 50").mle) == 9


# Names of columns and levels


IN_NUMPY = {
    "center": lambda x: x - x.mean(),
    "scale": lambda x: (x - x.mean()) / x.std(ddof=1),
    "standardize": lambda x: (x - x.mean()) / x.std(ddof=0),
}


@pytest.mark.parametrize("transform", IN_NUMPY)
@pytest.mark.parametrize("names", [("t+1", "t-1"), ("a b", "a_b"), ("cost ($)", "cost (%)")])
def test_transforms_of_columns_with_like_names_keep_their_own_state(transform, names):
    y = [2, 1, 7, 4, 6]
    first = np.arange(1, 6)
    second = np.array([30, 10, 50, 20, 40])
    data = {"y": y, names[0]: first, names[1]: second}
    fit = ols(f"y ~ {transform}(`{names[0]}`) + {transform}(`{names[1]}`)", data)
    in_numpy = IN_NUMPY[transform]
    assert_allclose(coefficients(fit), least_squares(y, in_numpy(first), in_numpy(second)))
    if transform == "scale":
        assert fit.mle.iloc[2] == pytest.approx(1.859, abs=5e-4)


def test_columns_with_like_names_stay_apart_in_one_expression():
    data = {"y": DATA.y, "cost ($)": DATA.z, "cost (%)": DATA.x}
    fit = ols("y ~ I(`cost ($)` / `cost (%)`)", data)
    assert_allclose(coefficients(fit), least_squares(DATA.y, DATA.z / DATA.x))


@pytest.mark.parametrize("name", ["_q0", "_q_0", "_q__0"])
@pytest.mark.parametrize("terms", ["{} + `a b`", "I({}) + I(`a b`)"])
def test_a_column_is_not_taken_for_the_placeholder_of_a_quoted_name(terms, name):
    data = {"y": DATA.y, name: DATA.x, "a b": DATA.z}
    fit = ols("y ~ " + terms.format(name), data)
    assert_allclose(coefficients(fit), least_squares(DATA.y, DATA.x, DATA.z))


def test_case_is_forgiven_in_what_is_removed_and_a_slip_is_not():
    data = pd.DataFrame({"price": DATA.y, "Share": DATA.x, "z": DATA.z})
    assert coefficient_names(ols("price ~ . - share", data)) == ["intercept", "z"]
    assert coefficient_names(ols("price ~ share + SHARE", data)) == ["intercept", "share"]
    with pytest.raises(bf.DataError, match="no column 'shar'"):
        ols("price ~ . - shar", data)


@pytest.mark.parametrize("others", [["pay"], ["pay", "net"]])
@pytest.mark.parametrize("name", ["pay-net", "pay/net", "pay:net", "pay + net", "pay net", "pay-1"])
def test_an_unusual_name_without_backticks_is_refused(name, others):
    data = {"y": DATA.y, name: DATA.x} | dict.fromkeys(others, DATA.z)
    with pytest.raises(ValueError, match="backticks"):
        ols(f"y ~ {name}", data)
    assert_allclose(coefficients(ols(f"y ~ `{name}`", data)), least_squares(DATA.y, DATA.x))


def test_arithmetic_inside_I_is_not_taken_for_a_name():
    data = {"y": DATA.y, "pay": DATA.x, "net": DATA.z, "pay-net": DATA.k}
    assert_allclose(
        coefficients(ols("y ~ I(pay-net)", data)), least_squares(DATA.y, DATA.x - DATA.z)
    )


@pytest.mark.parametrize("level", ["__other__", "__", "{0}", "a]:b[", "T.A"])
def test_a_level_keeps_its_coefficient_whatever_its_name(level):
    data = {"g": ["A", "B", level] * 2, "y": [0, 0, 10] * 2}
    assert_allclose(ols("y ~ g", data).predict(data=data), data["y"], atol=1e-12)


def test_a_column_does_not_hide_a_function():
    data = {"Treatment": ["drug", "drug", "placebo", "placebo"], "y": [1, 2, 4, 6]}
    assert_allclose(coefficients(ols("y ~ C(Treatment, Treatment('placebo'))", data)), [5, -3.5])
    data = {"y": DATA.y, "log": DATA.x, "Sum": DATA.g, "C": DATA.z}
    found = ols("y ~ log(log) + C(Sum, contrasts=Sum) + C", data)
    assert_allclose(found.mle, ols("y ~ log(x) + C(g, Sum) + z").mle)


# The dot


@pytest.mark.parametrize(
    "response", ["log(`a.b`)", "log(a.b)", "a.b", "A.B", "Q('a.b')", "I(`A.b` * 2)", "scale(a.b)"]
)
def test_the_dot_leaves_out_the_response_however_it_is_spelt(response):
    data = pd.DataFrame({"a.b": DATA.x, "z": DATA.z})
    assert coefficient_names(ols(f"{response} ~ .", data)) == ["intercept", "z"]


@pytest.mark.parametrize("name", ["log", "C", "scale", "np", "I"])
def test_the_dot_leaves_out_a_response_that_is_named_like_a_function(name):
    data = pd.DataFrame({name: DATA.x, "z": DATA.z})
    assert coefficient_names(ols(f"np.log({name}) ~ .", data)) == ["intercept", "z"]


@pytest.mark.parametrize("terms", [".", ". - k", ". - h - w"])
def test_the_dot_leaves_out_columns_with_other_roles(terms):
    data = DATA[["z", "k", "h"]].assign(y=DATA.k % 2, w=2, t=DATA.x)
    model = L.PoissonRegression(), P.Flat()
    expected = {"intercept", "z", "k"} - set(terms.split())
    for by in ("H", ["h"], data.h):
        fit = bf.fit(*model, formula=f"y ~ {terms}", data=data, by=by, frequency="w", exposure="t")
        assert set(fit.mle.index.unique("parameter")) == expected


def test_the_dot_leaves_out_the_column_of_folds():
    folds = DATA[["y", "x", "k"]]
    tuned = bf.tune(L.LinearRegression(), P.Laplace, formula="y ~ .", data=folds, folds="k")
    assert [*tuned.fit.map.index] == ["intercept", "x"]


def test_the_dot_keeps_columns_that_are_named_with_numbers():
    data = pd.DataFrame({0: DATA.x, 1: DATA.z, 2: DATA.k, "y": DATA.y})
    fit = ols("y ~ .", data)
    assert_allclose(coefficients(fit), least_squares(DATA.y, DATA.x, DATA.z, DATA.k))
    assert coefficient_names(ols("y ~ 0 + . - `1`", data)) == ["0", "2"]


# Expressions within a factor


@pytest.mark.parametrize(
    "term",
    [
        "I(x > x.median())",
        "I(x > np.median(x))",
        "I(x == x.max())",
        "I(x.rank())",
        "np.sort(x)",
        "np.cumsum(x)",
        "np.maximum.accumulate(x)",
        "np.roll(x, 0)",
        "I(x.shift(1).fillna(0))",
        "I(x.isin(z))",
        "np.isin(x, z)",
        "np.digitize(x, np.sort(z))",
        "np.interp(x, z, z)",
        "I(x @ z + x)",
        "I(x[::-1])",
        "I(x + len(x))",
        "I(x + np.random.rand())",
        "I(x.clip(upper=x.quantile(0.99)))",
        "I(x.groupby(g).transform('mean'))",
        "C(x.duplicated())",
        "lag(x)",
        "I(g.cat.codes)",
        "poly(x, degree=x.nunique())",
        "np.add(x, z, out=x)",
    ],
)
def test_a_term_that_may_read_other_rows_is_refused(term):
    with pytest.raises(bf.ModelError, match="other rows"):
        ols(f"y ~ {term}")
    with pytest.raises(bf.ModelError, match="other rows"):
        ols(f"{term} ~ z")


def test_an_aggregate_is_refused_even_if_rows_alone_agree_with_it():
    data = {"x": [1, 9, 2, 3, 8, 7, 4], "y": [0, 10, 1, 0, 11, 9, -1]}
    with pytest.raises(bf.ModelError, match="other rows"):
        ols("y ~ I(x > x.median())", data)


@pytest.mark.parametrize("term", ["I(x * np.arange(60))", "np.linspace(0, 1, 60)"])
def test_constants_are_not_paired_with_rows_by_position(term):
    with pytest.raises(ValueError, match="as a column"):
        ols(f"y ~ {term}")


ROW_BY_ROW = {
    "exp10(x)": lambda d: 10**d.x,
    "I(~flag)": lambda d: ~d.flag,
    "I(flag & (x > 1))": lambda d: d.flag & (d.x > 1),
    "I(flag | ~(g == 'a'))": lambda d: d.flag | (d.g != "a"),
    "I((x > 1) + (z > 0))": lambda d: 1.0 * (d.x > 1) + (d.z > 0),
    "I(-(x > 1))": lambda d: -1.0 * (d.x > 1),
    "I(1 < x < 1.5)": lambda d: d.x.between(1, 1.5),
    "I(size > 'S')": lambda d: d["size"] != "S",
    "np.where(x > 1, 'hi', 'lo')": lambda d: d.x <= 1,
    "np.where(flag, x, z)": lambda d: d.x.where(d.flag, d.z),
    "np.select([x > 1.5, x > 1], [5, z], 1)": lambda d: np.select(
        [d.x > 1.5, d.x > 1], [5, d.z], 1
    ),
    "I(center(x) * center(x))": lambda d: (d.x - d.x.mean()) ** 2,
    "scale(log(x))": lambda d: (np.log(d.x) - np.log(d.x).mean()) / np.log(d.x).std(),
    "scale(x, center=x.median(), scale=2)": lambda d: (d.x - d.x.median()) / 2,
    "scale(x, center=0, scale=np.std(x, ddof=1))": lambda d: d.x / d.x.std(),
    "scale(x, center=0, scale=x.std(ddof=0))": lambda d: d.x / np.std(d.x),
    "scale(x, center=x.quantile(q=0.2), scale=1)": lambda d: d.x - np.percentile(d.x, 20),
    "scale(x, center=np.quantile(x, q=0.2, method='lower'), scale=1)": lambda d: (
        d.x - np.sort(d.x)[11]
    ),
    "scale(x, center=np.median(x, overwrite_input=True), scale=1)": lambda d: d.x - d.x.median(),
    "I(size.gt('S'))": lambda d: d["size"] != "S",
    "I(x.le(other=1))": lambda d: d.x <= 1,
    "I(flag != (x > 1))": lambda d: d.flag ^ (d.x > 1),
    "np.sin(2 * np.pi * x)": lambda d: np.sin(2 * np.pi * d.x),
    "sqrt(abs(z))": lambda d: abs(d.z) ** 0.5,
    "I(z.clip(lower=0))": lambda d: np.maximum(d.z, 0),
    "np.digitize(x, [1, 1.5])": lambda d: 1.0 * (d.x >= 1) + (d.x >= 1.5),
    "I(g.isin(['a', 'c']))": lambda d: d.g != "b",
    "I(g.map({'a': 1, 'b': 5, 'c': 2}))": lambda d: 1 + 4 * (d.g == "b") + (d.g == "c"),
    "I(g.str.upper() == 'B')": lambda d: d.g == "b",
    "I((x > 1).astype(int) * k ** -1)": lambda d: (d.x > 1) / d.k,
    "I(k.astype(str) == '1')": lambda d: d.k == 1,
    "I(flag.astype(str).str[0] == 'T')": lambda d: d.flag,
    "I(size.cat.codes)": lambda d: d["size"].cat.codes,
    "np.where(k - 1, x, 0)": lambda d: d.x * (d.k != 1),
    "{x / z}": lambda d: d.x / d.z,
    "2:x": lambda d: 2 * d.x,
}


@pytest.mark.parametrize("term", ROW_BY_ROW)
def test_an_expression_is_computed_and_no_prediction_depends_on_other_rows(term):
    fit = ols(f"y ~ {term}")
    column = np.asarray(ROW_BY_ROW[term](DATA), float)
    intercept, slope = least_squares(DATA.y, column)
    assert_allclose(coefficients(fit), [intercept, slope])
    for rows in ([7], [3, 3], [0, 9, 4]):
        new = DATA.iloc[rows].astype({"size": str})
        assert_allclose(fit.predict(data=new), intercept + slope * column[rows])


def test_knots_may_come_from_the_first_data():
    knots = np.quantile(DATA.x, [0.3, 0.6]).tolist()
    found = ols("y ~ bs(x, knots=np.quantile(x, [0.3, 0.6]))")
    expected = ols(f"y ~ bs(x, knots={knots})")
    assert_allclose(found.predict(data=DATA[:2]), expected.predict(data=DATA[:2]))


@pytest.mark.parametrize(
    ("term", "cause"),
    [
        ("I(x > 1 & flag)", "brackets"),
        ("I(~k)", "true and false"),
        ("I(x == '1')", "holds numbers"),
        ("I(g == 1)", "holds text"),
        ("I(g.eq(1))", "holds text"),
        ("I(k.ne('1'))", "holds numbers"),
        ("I(flag ^ flag)", "a != b"),
        ("I(g.replace({'.': 'z'}, regex=True))", "no regex="),
        ("I(x.astype(int, errors='ignore'))", "no errors="),
        ("I(x.to_numpy('int64'))", "astype"),
        ("np.select([flag], [1], otherwise=2)", "no otherwise="),
        ("np.where(flag, x, z, out=1)", "no out="),
        ("I(g * 2)", "needs numbers"),
        ("log(z)", "gives no number"),
        ("log(x, 10)", "takes 1"),
        ("C(g, 'b')", r"Treatment\('b'\)"),
        ("C(g, Treatment('d'))", "not among the levels"),
        ("C(g, levels=['a', 'b'])", "'g' has 'c'"),
    ],
)
def test_an_expression_that_makes_no_sense_is_refused(term, cause):
    with pytest.raises(ValueError, match=cause):
        ols(f"y ~ {term}")


def test_digits_that_are_compared_with_text_are_text():
    fit = ols("y ~ I(k == '2')", DATA.astype({"k": str}))
    assert_allclose(coefficients(fit), least_squares(DATA.y, DATA.k == 2))


def test_a_column_can_be_a_category_and_a_number_at_once():
    fit = ols("y ~ C(k) + I(k ** 2):z")
    expected = least_squares(DATA.y, DATA.k == 2, DATA.k == 3, DATA.k**2 * DATA.z)
    assert_allclose(coefficients(fit), expected)


def test_an_ordered_column_is_compared_with_another_in_its_own_order():
    data = DATA.assign(usual="M", other=DATA["size"].cat.reorder_categories(["L", "M", "S"]))
    expected = least_squares(DATA.y, DATA["size"] == "L")
    assert_allclose(coefficients(ols("y ~ I(size > usual)", data)), expected)
    with pytest.raises(bf.DataError, match="same order"):
        ols("y ~ I(size > other)", data)


# Contrasts and empty levels


def test_an_empty_level_is_not_the_baseline():
    data = pd.DataFrame({"g": pd.Categorical(list("ppqq"), list("opq")), "y": [1, 2, 4, 6]})
    fit = ols("y ~ g", data)
    found = coefficients(fit)
    assert found.dropna().to_dict() == pytest.approx({"intercept": 1.5, "g[T.q]": 3.5})
    assert np.isnan(found["g[T.o]"])
    assert "rank_deficient" in codes(fit)
    assert_allclose(fit.predict(data={"g": list("opq")}), [np.nan, 1.5, 5])


@pytest.mark.parametrize("levels", ["_abc", "a_bc", "abc_", "_a-bc"])
@pytest.mark.parametrize(
    "terms", ["g", "g * x", "g * h", "h + g:x", "C(g, Sum)", "C(g, Helmert)", "C(g, Poly)", "0 + g"]
)
def test_an_empty_level_spoils_only_its_own_rows(terms, levels):
    found = ols(f"y ~ {terms}", with_levels_of_g(levels)).summary()
    expected = ols(f"y ~ {terms}").summary()
    assert_allclose(found.loc[expected.index], expected, atol=1e-10)
    assert found.drop(expected.index)["mle"].isna().all()
    assert len(found) > len(expected)


@pytest.mark.parametrize(
    ("factor", "labels"),
    [
        ("C(g, Treatment)", ["T._", "T.b", "T.c"]),
        ("C(g, Treatment('b'))", ["T._", "T.a", "T.c"]),
        ("C(g, Treatment('_'))", ["T.a", "T.b", "T.c"]),
        ("C(g, contrasts=contr.treatment)", ["T._", "T.b", "T.c"]),
        ("C(g, contr.treatment(base='_'))", ["T.a", "T.b", "T.c"]),
        ("C(g, contr.SAS)", ["T._", "T.a", "T.b"]),
        ("C(Treatment, Sum)", ["_", "S.a", "S.b"]),
    ],
)
def test_a_treatment_contrast_is_known_however_it_is_spelt(factor, labels):
    """Only a treatment contrast marks the empty level with T., or can make it the baseline."""
    data = with_levels_of_g("_abc")
    data["Treatment"] = data.g
    fit = bf.fit(L.LinearRegression(sd=1), P.Gaussian(sd=1), formula=f"y ~ {factor}", data=data)
    assert list(fit.map.index) == ["intercept", *(f"{factor}[{label}]" for label in labels)]


@pytest.mark.parametrize("likelihood", [L.LinearRegression(sd=1), L.LogisticRegression()], ids=repr)
@pytest.mark.parametrize("terms", ["g", "g * x + h", "C(g, Sum):x", "0 + h:g"])
def test_the_baseline_is_that_of_all_the_data_however_it_arrives(terms, likelihood, tmp_path):
    data = with_levels_of_g("abc").assign(y=1 * (DATA.y > 0), h=DATA.h.astype("category"))
    data = data.sort_values("g", ascending=False)

    def fit(rows):
        return bf.fit(likelihood, P.Gaussian(sd=1), formula=f"y ~ {terms}", data=rows)

    whole = fit(data)
    parts = [part for _, part in data.groupby("g", sort=False, observed=True)]
    fit(parts[0]).save(tmp_path / "fit.json", include_rows=True)
    for found in (
        bf.load(tmp_path / "fit.json").update(data=parts[1]).update(data=parts[2]),
        fit(parts[1]).merge(fit(parts[0])).merge(fit(parts[2])),
        fit(parts[0]).merge(fit(data[len(parts[0]) :])),
        fit(data[:0]).update(data=data),
    ):
        assert found.map.to_dict() == pytest.approx(whole.map.to_dict(), abs=1e-8)
        assert_allclose(found.predict(data=data), whole.predict(data=data), atol=1e-8)


@pytest.mark.parametrize("terms", ["C(g, Sum) * h", "C(g, Poly) + x", "g:h", "0 + x:g"])
def test_any_contrast_can_be_built_from_chunks(terms):
    chunks = [part for _, part in DATA.groupby("g")][::-1]
    found = ols(f"y ~ {terms}", iter(chunks)).summary()
    expected = ols(f"y ~ {terms}").summary()
    pd.testing.assert_frame_equal(found, expected, atol=1e-9)


def test_an_empty_level_leaves_a_logistic_regression_its_posterior():
    def fit(data):
        return bf.fit(L.LogisticRegression(), P.Flat(), formula="flag ~ g", data=data)

    with pytest.warns(bf.FitWarning):
        found = fit(with_levels_of_g("_abc"))
        table = found.summary()
        predicted = found.predict(data={"g": ["a", "_"]}, using="posterior")
    assert_allclose(table.drop("g[T._]"), fit(DATA).summary(), atol=1e-6)
    assert table.loc["g[T._]"].isna().all()
    assert np.isnan(found.posterior.marginal("g[T._]").interval()).all()
    assert_allclose(predicted, [DATA.flag[DATA.g == "a"].mean(), np.nan], atol=0.01)


@pytest.mark.parametrize("reference", [None, "b"])
@pytest.mark.parametrize("prior", [P.Flat(), P.Gaussian(sd=1)], ids=repr)
def test_an_empty_class_spoils_only_its_own_rows(prior, reference):
    def fit(data):
        return bf.fit(L.SoftmaxRegression(reference=reference), prior, formula="g ~ z", data=data)

    with pytest.warns(bf.FitWarning):
        found = fit(with_levels_of_g("a_bc"))
        expected = fit(DATA)
        table = found.summary()
        predicted = found.predict(data=DATA[:2], using="posterior")
    assert_allclose(table.loc[expected.map.index], expected.summary(), atol=1e-6)
    assert table.loc["intercept[_]", "mle"] == -np.inf
    assert (predicted["_"] == 0).all()
    assert_allclose(predicted[list("abc")], expected.predict(data=DATA[:2], using="posterior"))


def test_a_prior_that_is_written_for_the_declared_levels_keeps_them():
    first = with_levels_of_g("_abc")
    second = with_levels_of_g("_abc")
    second.loc[:9, "g"] = "_"

    def fit(prior, data, terms="g"):
        return bf.fit(L.LinearRegression(sd=1), prior, formula=f"y ~ {terms}", data=data)

    for prior in (
        P.Gaussian([10, 0, 0], sd=1e-4),
        P.ByName({"g[T.a]": P.Gaussian(10, sd=1e-4)}, P.Gaussian(sd=1)),
    ):
        for found in (fit(prior, first), fit(P.Flat(), first).with_prior(prior)):
            assert found.map["g[T.a]"] == pytest.approx(10, abs=1e-3)
            whole = fit(prior, pd.concat([first, second]))
            assert_allclose(found.update(data=second).map, whole.map)
    for terms in ("g", "C(g, Sum)"):
        earlier = fit(P.Gaussian(sd=1), second, terms)
        assert_allclose(fit(earlier.posterior, first, terms).map, earlier.update(data=first).map)
        # Its contrasts leave the empty level out, so they are not those of the other data.
        with pytest.raises(bf.ModelError, match="The prior names"):
            fit(fit(P.Gaussian(sd=1), first, terms).posterior, second, terms)
