"""A formula with group terms is a fit like any other, and says what it cannot do."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from mixed_oracles import DEFAULTS, fit, simulate
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P

ROWS = simulate(0, rows=90, slope=0.3, others=3).assign(
    f=np.resize(list("uvvuw"), 90), count=lambda rows: np.exp(rows["y"] / 2).round()
)
BY_GROUP = ROWS.sort_values(["g", "f"])
MODELS = [
    ("y ~ x + (x | g)", "gaussian"),
    ("y ~ f + (0 + f || g)", "gaussian"),
    ("y ~ x + (1 | g) + (0 + w | h)", "gaussian"),
    ("count ~ x + (1 | g)", "poisson"),
]


def assert_same(first, second):
    assert_frame_equal(first.summary(), second.summary(), atol=1e-4, rtol=1e-4)
    tables = [own.group_effects("g", posterior=False) for own in (first, second)]
    assert_frame_equal(*tables, atol=1e-5)


@pytest.mark.parametrize(("formula", "family"), MODELS)
def test_update_and_merge_equal_one_fit(formula, family):
    whole = fit(formula, ROWS, family)
    first, second = BY_GROUP.iloc[:40], BY_GROUP.iloc[40:]  # one group is in both
    assert_same(fit(formula, first, family).update(data=second), whole)
    assert_same(fit(formula, second, family).merge(fit(formula, first, family)), whole)


@pytest.mark.parametrize("formula", [formula for formula, _ in MODELS[:3]])
def test_a_linear_model_comes_from_chunks_dask_and_polars(formula):
    whole = fit(formula, ROWS)
    assert_same(fit(formula, (BY_GROUP.iloc[j : j + 4] for j in range(0, 90, 4))), whole)
    assert_same(fit(formula, dd.from_pandas(BY_GROUP.reset_index(), npartitions=7)), whole)
    assert_same(fit(formula, pl.from_dict(ROWS.to_dict("list"))), whole)


@pytest.mark.parametrize(("formula", "family"), MODELS)
def test_a_saved_or_pickled_fit_is_the_same_and_can_be_updated(formula, family, tmp_path):
    original = fit(formula, ROWS, family)
    holds_rows = family != "gaussian" or "h" in formula
    if holds_rows:
        with pytest.raises(bf.ModelError, match="include_rows"):
            original.save(tmp_path / "fit.json")
    original.save(tmp_path / "fit.json", include_rows=holds_rows)
    assert_same(bf.load(tmp_path / "fit.json").update(data=ROWS), original.update(data=ROWS))
    assert_same(pickle.loads(pickle.dumps(original)), original)


def test_the_priors_of_sds_and_correlations_are_saved(tmp_path):
    prior = P.ByName({"sd(x|g)": P.BoundaryAvoiding(), "corr(intercept,x|g)": P.LKJ(4)}, P.Flat())
    changed = fit("y ~ x + (x | g)", ROWS).with_prior(prior)
    changed.save(tmp_path / "fit.json")
    assert bf.load(tmp_path / "fit.json").prior == prior
    assert_same(changed, fit("y ~ x + (x | g)", ROWS, prior=prior))


def test_printing_shows_the_defaults_and_does_not_change():
    found = fit("y ~ x + (x | g)", ROWS, prior=P.Gaussian(sd=1))
    text = repr(found)
    assert "'sd(intercept|g)', 'sd(x|g)' ~ BoundaryAvoiding()" in text and "LKJ(eta=2)" in text
    found.summary()
    assert repr(found) == text
    assert "By default" not in repr(found.with_prior(P.Flat()))


@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("(1 | g) - 1 + x", ["x", "sd(intercept|g)"]),
        ("(x - 1 | G)", ["intercept", "sd(x|G)"]),
        ("(x || C(g))", ["intercept", "sd(intercept|g)", "sd(x|g)"]),
        ("(1 | g) + (0 + x | g)", ["intercept", "sd(intercept|g)", "sd(x|g)"]),
        ("(1 | g / h)", ["intercept", "sd(intercept|g)", "sd(intercept|g:h)"]),
        ("(1 | g:h)", ["intercept", "sd(intercept|g:h)"]),
        (". - count - f + (1 | g)", ["intercept", "x", "h", "w", "sd(intercept|g)"]),
        ("(0 + f || g)", ["intercept", "sd(f[u]|g)", "sd(f[v]|g)", "sd(f[w]|g)"]),
        ("(0 + I((x > 0) | (w > 0)) | g)", ["intercept", "sd(I((x > 0) | (w > 0))|g)"]),
    ],
)
def test_lme4s_notation_gives_these_rows(formula, names):
    assert fit(f"y ~ {formula}", ROWS).map.index.tolist() == [*names, "noise_variance"]


def test_inner_labels_that_repeat_are_nested_by_a_slash_and_crossed_by_a_plus():
    unique = ROWS.assign(inner=ROWS["g"] * 10 + ROWS["h"])
    nested = fit("y ~ (1 | g / h)", ROWS)
    assert_allclose(nested.map, fit("y ~ (1 | g) + (1 | inner)", unique).map, rtol=1e-6)
    assert nested.group_effects("h : g", posterior=False).index.names == ["g", "h", "term"]
    assert len(fit("y ~ (1 | g) + (1 | h)", ROWS).group_effects("h", posterior=False)) == 3


@pytest.mark.parametrize(
    "keys",
    [
        ROWS["g"].astype("Int8"),
        ROWS["g"].astype(float),
        pd.Categorical(ROWS["g"], categories=range(-2, 9)),
        pd.Timestamp("2020-01-01") + pd.to_timedelta(ROWS["g"], unit="D"),
    ],
    ids=["nullable", "float", "unused categories", "dates"],
)
def test_keys_of_any_type_give_one_answer(keys):
    found = fit("y ~ x + (1 | g) + (1 | h)", ROWS.assign(g=keys))
    assert_allclose(found.map, fit("y ~ x + (1 | g) + (1 | h)", ROWS).map, rtol=1e-7)
    assert len(found.group_effects("g", posterior=False)) == 6


def test_integer_keys_are_labels_so_one_between_them_is_a_new_group():
    found = fit("y ~ x + (1 | g)", ROWS.assign(g=10 * ROWS["g"]))
    new = pd.DataFrame({"x": 1.0, "g": [20, 25, 25, 35]})
    with pytest.raises(bf.DataError, match=r"25 in row 1.*new_groups=True"):
        found.predict(data=new)
    effect = found.group_effects().loc[(20, "intercept")]
    for using, column in (("mle", "mle"), ("map", "map"), ("posterior", "mean")):
        population = found.summary()[column].iloc[:2].sum()
        expected = population + np.array([effect[column], 0, 0, 0])
        assert_allclose(found.predict(data=new, using=using, new_groups=True), expected, atol=1e-3)

    # Rows of one new group share its effect, and rows of two do not.
    draws = found.predictive(data=new, new_groups=True).sample(20_000, seed=0)
    sds = found.posterior.sample(20_000, seed=1)["sd(intercept|g)"]
    shared = draws.cov().iloc[1, 2] - draws.cov().iloc[1, 3]
    assert shared == pytest.approx((sds**2).mean(), rel=0.15)


def test_a_key_of_another_type_is_not_taken_for_a_new_group():
    with pytest.raises(bf.DataError, match="same type"):
        fit("y ~ (1 | g)", ROWS).predict(data={"g": ["1"]}, new_groups=True)


def test_counts_are_predicted_with_their_exposure_and_their_groups_uncertainty():
    data = simulate(1, groups=40, rows=400, family="poisson", sd=0.5)
    # Under a heavier tail than this, a new group's count has no mean or no sd.
    prior = P.ByName({"sd(intercept|g)": P.HalfNormal(sd=0.3)}, default=P.Weak())
    found = bf.fit(L.PoissonRegression(), prior, formula="y ~ x + (1 | g)", data=data)
    new = {"x": [1.0, 1.0], "g": [3, 99]}
    predictive = found.predictive(data=new, exposure=10, new_groups=True)
    draws = predictive.sample(20_000, seed=0)
    assert_allclose(predictive.mean(), draws.mean(), rtol=0.02)
    assert_allclose(predictive.sd(), draws.std(), rtol=0.05)
    assert_allclose(predictive.cdf(8), (draws <= 8).mean(), atol=0.02)
    theta = found.posterior.sample(20_000, seed=0)
    rates = np.exp(theta["intercept"] + theta["x"] + theta["sd(intercept|g)"] ** 2 / 2)
    assert predictive.mean()[1] == pytest.approx(10 * rates.mean(), rel=0.01)


def test_with_few_groups_a_new_groups_count_has_no_mean_but_an_interval():
    found = fit("y ~ (1 | g)", simulate(2, groups=3, family="poisson"), "poisson")
    predictive = found.predictive(data={"g": [0, 9]}, new_groups=True)
    assert np.isfinite(predictive.mean()).tolist() == [True, False]
    assert np.isfinite(predictive.interval()).all()


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + 1 | g", "its own brackets"),
        ("y ~ x * (1 | g)", "only be added"),
        ("y ~ x - (1 | g)", "only be added"),
        ("y ~ (1 | g | h)", "one | and a column"),
        ("y ~ (0 | g)", "no effects"),
        ("y ~ (1 | 1)", "comes a column"),
        ("y ~ (1 | log(g))", "must be a column"),
        ("y ~ (1 | y)", "cannot also be the groups"),
        ("y ~ (y | g)", "also a term"),
        ("y ~ (1 | g) + (x | g)", "Two group terms"),
        ("y ~ (C(i) | g)", "over the limit of 66"),
    ],
)
def test_a_group_term_that_makes_no_sense_is_refused(formula, message):
    with pytest.raises(bf.ModelError, match=message):
        fit(formula, ROWS.assign(i=np.arange(90) % 13))


@pytest.mark.parametrize(
    ("formula", "changes", "family", "message"),
    [
        ("y ~ (1 | g)", {"g": 1}, "gaussian", "two or more, but 'g' has 1"),
        ("y ~ (1 | g)", {"g": range(90)}, "gaussian", "cannot be told from the noise"),
        ("y ~ (1 | g)", {"g": range(90), "y": ROWS["y"] > 0}, "binomial", "has one trial"),
        ("y ~ (1 | g)", {"g": ROWS["g"].where(ROWS.index != 7)}, "gaussian", "row 7.*missing"),
        ("y ~ (1 | school)", {}, "gaussian", "no column 'school'"),
        ("y ~ x + (1 | g)", {"y": ROWS["g"] ** 2 + ROWS["x"]}, "gaussian", "no noise"),
        ("y ~ (x + w | g)", {"w": 2 * ROWS["x"]}, "gaussian", "cannot be told apart"),
    ],
)
def test_data_that_cannot_show_the_effects_is_refused(formula, changes, family, message):
    with pytest.raises(bf.DataError, match=message):
        fit(formula, ROWS.assign(**changes), family)


def test_a_row_without_a_key_can_be_dropped():
    with_gap = ROWS.assign(g=ROWS["g"].where(ROWS.index != 7))
    assert_same(fit("y ~ (1 | g)", with_gap, missing="drop"), fit("y ~ (1 | g)", ROWS.drop(7)))


def test_too_many_crossed_effects_are_refused_at_once():
    rng = np.random.default_rng(0)
    data = {"y": rng.normal(size=60_000), "g": rng.integers(0, 8000, 60_000)}
    with pytest.raises(bf.ModelError, match="limit is 6,000"):
        fit("y ~ (1 | g) + (1 | h)", {**data, "h": rng.integers(0, 7000, 60_000)})


ONE = "y ~ x + (1 | g)"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit(ONE, ROWS, by="h"), "takes no by="),
        (lambda: fit(ONE, ROWS, solver=bf.optimize.SGD()), "takes no solver="),
        (lambda: fit(ONE, ROWS, start={"x": 1}), "takes no start="),
        (lambda: fit(ONE, ROWS, prior=P.Jeffreys()), "with group terms"),
        (lambda: fit(ONE, ROWS, prior=P.Hierarchical(P.Gaussian)), "populations already"),
        (lambda: fit(ONE, ROWS, prior=P.ByName({"sd(g)": P.Flat()})), r"sd\(intercept\|g\)"),
        (lambda: fit(ONE, ROWS).merge(fit("y ~ x + (1 | h)", ROWS)), "same terms"),
        (lambda: fit(ONE, ROWS).merge(fit("y ~ x", ROWS)), "same terms"),
        (lambda: fit(ONE, ROWS).group_effects("h"), "no factor 'h'"),
        (lambda: fit(ONE + " + (1 | h)", ROWS).group_effects(), "Name one"),
        (lambda: fit(ONE, ROWS).population(), "rows of summary"),
        (lambda: fit("y ~ x", ROWS).group_effects(), "Only a formula with group terms"),
        (lambda: fit("y ~ (1 | g)", ROWS).predict(), "what to predict"),
        (lambda: fit("count ~ (1 | g)", iter([ROWS]), "poisson"), "reread its rows"),
        (lambda: fit("count ~ (1 | g)", dd.from_pandas(ROWS, 2), "poisson"), "data.compute"),
        (lambda: bf.tune(L.LinearRegression(), P.Gaussian, formula=ONE, data=ROWS), "group terms"),
        (
            lambda: bf.fit(L.SoftmaxRegression(), DEFAULTS, formula="f ~ (1 | g)", data=ROWS),
            "takes no group terms",
        ),
        (
            lambda: bf.fit(L.FromLoss(bf.losses.Huber()), DEFAULTS, formula=ONE, data=ROWS),
            "takes no group terms",
        ),
    ],
)
def test_what_cannot_be_done_is_refused_with_the_reason(call, message):
    with pytest.raises(bf.ModelError, match=message):
        call()


@pytest.mark.parametrize("term", ["(c | g)", "(c || g)", "(0 + c | g)"])
def test_an_unused_level_before_the_bar_changes_nothing(term):
    data = simulate(0, groups=12, rows=150).assign(c=list("ab") * 75)
    declared = data.assign(c=pd.Categorical(data["c"], list("zab")))
    expected, found = (fit(f"y ~ x + {term}", own) for own in (data, declared))
    assert_allclose(found.mle, expected.mle, rtol=1e-6)
    assert_allclose(found.predict(data=declared), expected.predict(data=data), rtol=1e-6)


def test_float32_labels_beside_their_decimals_are_warned_of():
    data = simulate(0).eval("g = g / 10")
    first = fit("y ~ x + (1 | g)", data.astype({"g": "float32"}))
    with pytest.warns(bf.FitWarning, match="0.10000000149"):
        first.update(data=data)
