"""Expected responses and average effects, against statsmodels, R and draws."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from families.cases import CASES, each
from models import ALL, CONJUGATE, ITERATIVE
from scipy import sparse, special, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P

POSTERIOR = ["mean", "sd", "lower", "upper"]
LINE = CONJUGATE["LinearRegression"]
LOGISTIC = ITERATIVE["logistic"]


def assert_like_draws(table, draws, tolerance=0.08):
    """`draws` has a column for each row of the table."""
    expected = np.vstack([draws.mean(0), draws.std(0), np.quantile(draws, [0.025, 0.975], axis=0)])
    assert np.all(abs(table[POSTERIOR].to_numpy().T - expected) < tolerance * draws.std(0))


@pytest.mark.parametrize("name", ALL)
def test_the_estimates_are_those_of_predict(name):
    model = ALL[name]
    fit, rows = model.fit(), model.data[5:8]
    table = fit.expected(data=rows)
    usings = {"mle": "mle", "map": "map"} | ({"mean": "posterior"} if model.log_rows else {})
    for column, using in usings.items():
        expected = np.ravel(fit.predict(data=rows, using=using))
        np.testing.assert_allclose(table[column], expected, rtol=1e-9)
    assert table.index.unique(0).tolist() == [5, 6, 7]
    if model.log_rows and name != "Gaussian(mean)":  # whose expected response is known
        assert ((table["lower"] < table["map"]) & (table["map"] < table["upper"])).all()
        assert (table["mle_se"] > 0).all()


def test_a_fitted_line_has_the_classical_band():
    data = LINE.data.assign(a=LINE.data.a + 1e6)
    known = smf.ols("y ~ a + b", LINE.data).fit().get_prediction(LINE.data).summary_frame(0.1)
    table = LINE.fit(P.Flat(), data).expected(data=data, level=0.9)
    np.testing.assert_allclose(
        table[["mle", "mle_se", "lower", "upper"]], known.iloc[:, :4], rtol=1e-6
    )


def test_a_logistic_curve():
    data, fit = LOGISTIC.data, LOGISTIC.fit()
    table = fit.expected(data=data)
    glm = smf.glm("y ~ a + b", data, family=sm.families.Binomial()).fit(tol=1e-13)
    known = glm.get_prediction(data).summary_frame()
    np.testing.assert_allclose(table[["mle", "mle_se"]], known.iloc[:, :2], rtol=1e-5)
    theta = fit.posterior.sample(100_000, seed=1).to_numpy()
    assert_like_draws(table, special.expit(theta @ sm.add_constant(data[["a", "b"]]).T.to_numpy()))


@each([name for name, case in CASES.items() if not case.has_classes and name != "student_t"])
def test_every_family(case):
    data = case.simulate(200)
    prior = P.Gaussian(sd=2)
    if case.family.link == "log":  # whose moments are infinite unless the auxiliary is bounded
        ranges = {name: P.Uniform(own / 5, own * 5) for name, own in case.auxiliary.items()}
        prior = P.ByName(ranges, default=prior)
    fit, rows = case.fit(prior, data), data[:3]
    theta = fit.posterior.sample(50_000, seed=1).to_numpy()
    assert_like_draws(fit.expected(data=rows), case.rows(theta.T[..., None], rows).mean(), 0.12)


def test_counts_and_waiting_times():
    visits = bf.fit(L.Poisson(), P.Gamma(2, rate=1), [3, 5], by=["a", "b"]).expected(exposure=10)
    np.testing.assert_allclose(visits.loc["b", ["mle", "mle_se"]], [50, 10 * np.sqrt(5)])
    np.testing.assert_allclose(
        visits.loc["b", POSTERIOR[2:]], stats.gamma(7, scale=5).interval(0.95)
    )
    wait = bf.fit(L.Exponential(), P.Gamma(2, rate=1), [1, 2, 3, 4]).expected().iloc[0]
    known = stats.invgamma(6, scale=11)
    expected = [2.5 / 2, known.mean(), known.std(), *known.interval(0.95)]
    np.testing.assert_allclose(wait[["mle_se", *POSTERIOR]], expected, rtol=1e-5)


def test_a_mean_that_diverges_has_no_sd_but_has_an_interval():
    table = bf.fit(L.LogNormal(), P.Flat(), [1, 2, 5, 9]).expected()
    assert table[["mean", "sd"]].eq(np.inf).all(axis=None) and np.isfinite(table["upper"]).all()


@pytest.mark.filterwarnings("ignore::bayesfit.FitWarning")
def test_a_row_that_is_not_identified():
    fit = LINE.fit(P.Flat(), LINE.data.assign(b=LINE.data.a))
    table = fit.expected(data={"a": [1, 1], "b": [1, 0]})
    assert table.loc[0].notna().all() and table.loc[1].isna().all()


def test_each_row_has_its_own_group():
    data = LOGISTIC.data.assign(g=np.arange(80) % 2)
    rows = data[:4]
    together = LOGISTIC.fit(data=data, by="g").expected(data=rows)
    apart = [LOGISTIC.fit(data=data[data.g == g]).expected(data=rows[rows.g == g]) for g in (0, 1)]
    np.testing.assert_allclose(together, pd.concat(apart).sort_index(), atol=0.01)


def test_group_terms_with_known_and_new_groups():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": np.arange(40) % 8})
    data["y"] = rng.normal(2 * rng.normal(size=8)[data.g])
    fit = bf.fit(L.LinearRegression(sd=1), P.Flat(), formula="y ~ 1 + (1 | g)", data=data)
    table = fit.expected(data={"g": [3, 99]}, new_groups=True)

    # Given the group sd all is Gaussian. The sd's own error moves the mean by a derivative.
    sd, sd_error = fit.summary().iloc[1][["mle", "mle_se"]]
    means = data.groupby("g").y.mean()
    share, total = sd**2 / (sd**2 + 0.2), sd**2 + 0.2
    of_sd = (means[3] - means.mean()) * 0.4 * sd / total**2 * sd_error
    variance = share * 0.2 + (1 - share) ** 2 * total / 8 + of_sd**2
    assert table["mle"][0] == pytest.approx(means.mean() + share * (means[3] - means.mean()))
    np.testing.assert_allclose(table["mle_se"], np.sqrt([variance, total / 8]), rtol=1e-5)
    predictive = fit.predictive(data={"g": [3, 99]}, new_groups=True)
    np.testing.assert_allclose(table["sd"] ** 2 + 1, predictive.sd() ** 2)


def test_group_terms_of_a_family(reference):
    herds = reference("cbpp")
    formula = "incidence ~ C(period) + (1 | herd)"
    fit = bf.fit(L.LogisticRegression(), P.Weak(), formula=formula, trials="size", data=herds)
    rows, trials = herds[:3], 10**6
    shares = fit.predictive(data=rows, trials=trials).sample(40_000, seed=1).to_numpy() / trials
    table = fit.expected(data=rows, trials=1)
    assert_like_draws(table, shares, 0.15)
    np.testing.assert_allclose(table["mle_se"], table["sd"], rtol=0.1)
    effect = bf.average_effect(fit, {"period": (1, 4)}, data=herds, trials=1).loc["period"]
    ends = [fit.predict(data=herds.assign(period=own), trials=1).mean() for own in (1, 4)]
    assert effect["map"] == pytest.approx(ends[1] - ends[0])
    assert effect["mle_se"] == pytest.approx(effect["sd"], rel=0.1)


# Average effects


def test_the_wells_effect(reference):
    wells, known = reference("wells"), reference("reference_fits.json")["wells_average_effect"]
    fit = bf.fit(L.LogisticRegression(), P.Weak(), formula="switch ~ dist + arsenic", data=wells)
    table = bf.average_effect(fit, {"dist": (0, 100)}, data=wells)
    assert table["mle"]["dist"] == pytest.approx(known["mle"], rel=1e-7)
    a, b, c = fit.posterior.sample(20_000, seed=1).to_numpy().T[..., None]
    arsenic, shares = wells["arsenic"].value_counts(normalize=True).reset_index().to_numpy().T
    changes = special.expit(a + 100 * b + c * arsenic) - special.expit(a + c * arsenic)
    assert_like_draws(table, changes @ shares[:, None], 0.12)


def test_the_standard_error_is_that_of_statsmodels():
    data = LOGISTIC.data.assign(a=1 * (LOGISTIC.data.a > 1))
    known = smf.logit("y ~ a + b", data).fit(disp=0, tol=1e-13).get_margeff(dummy=True)
    table = bf.average_effect(LOGISTIC.fit(data=data), {"a": (0, 1)}, data=data, posterior=False)
    np.testing.assert_allclose(
        table.iloc[0, :2], [known.margeff[0], known.margeff_se[0]], rtol=1e-6
    )


def test_transforms_and_interactions_follow_the_column():
    data = LINE.data.assign(g=list("pqr") * 8)
    fit = bf.fit(L.LinearRegression(), P.Flat(), formula="y ~ np.exp(a) * b + g", data=data)
    table = bf.average_effect(fit, {"A": (0, 1), "g": ("q", "r")}, data=data)
    by_hand = fit.derive(
        A=lambda p: (np.e - 1) * (p[fit.mle.index[1]] + data.b.mean() * p[fit.mle.index[-2]]),
        g=lambda p: p["g[T.r]"] - p["g[T.q]"],
    )
    np.testing.assert_allclose(table, by_hand, rtol=1e-9)
    assert table.index.tolist() == ["A", "g"]


def test_any_form_of_the_same_rows_gives_the_same_effect():
    polars = pytest.importorskip("polars")
    data = LOGISTIC.data.assign(times=np.resize([1, 2, 0], 80))
    expanded = data.loc[data.index.repeat(data.times)]
    X, likelihood, prior = expanded[["a", "b"]], LOGISTIC.likelihood, LOGISTIC.prior
    by_formula = bf.fit(likelihood, prior, formula="y ~ a + b", frequency="times", data=data)
    by_array = bf.fit(likelihood, prior, expanded.y, X=X.to_numpy())

    def effect(fit, name, **rows):
        return bf.average_effect(fit, {name: (0, 1)}, posterior=False, **rows).to_numpy()

    expected = effect(LOGISTIC.fit(data=expanded), "a", data=expanded)
    for found in (
        effect(by_formula, "a", data=data),
        effect(by_formula, "a", data=data.drop(columns=["a", "times"]), frequency=data.times),
        effect(by_formula, "a", data=polars.DataFrame(data.to_dict("list"))),
        effect(by_array, "x0", X=X.to_numpy()),
        effect(by_array, "x0", X=sparse.csr_array(X.to_numpy())),
    ):
        np.testing.assert_allclose(found, expected, rtol=1e-6)
    pd.testing.assert_frame_equal(X, expanded[["a", "b"]])


def test_by_group_and_by_class():
    model = ITERATIVE["softmax"]
    data = model.data.assign(g=np.arange(80) % 2)
    fit = model.fit(data=data, by="g")
    table = bf.average_effect(fit, {"a": (0, 1)}, data=data, posterior=False)
    changes = fit.predict(data=data.assign(a=1)) - fit.predict(data=data.assign(a=0))
    assert table.index.names == ["g", "change", "parameter"]
    np.testing.assert_allclose(table["map"], changes.groupby(data.g).mean().to_numpy().ravel())


@pytest.mark.parametrize(
    ("changes", "rows", "message"),
    [
        ({"c": (0, 1)}, {"data": LINE.data}, "no column 'c' to change. It has 'a', 'b'"),
        ({"a": 1}, {"data": LINE.data}, "takes a pair"),
        ({"a": (0, None)}, {"data": LINE.data}, "takes a pair"),
        ({"a": ("low", "high")}, {"data": LINE.data}, "must be numeric"),
        ("a", {"data": LINE.data}, "Name the column"),
        ({"a": (0, 1)}, {}, "Give the rows"),
    ],
)
def test_refusals(changes, rows, message):
    with pytest.raises(bf.ModelError, match=message):
        bf.average_effect(LINE.fit(), changes, **rows)


@pytest.mark.filterwarnings("ignore::bayesfit.FitWarning")
@pytest.mark.parametrize("empty", [[], [-1], [0.5], [-1, 3]], ids=str)
@pytest.mark.parametrize("groups", ["", " + (1 | g)"])
def test_an_ordinal_fit_answers_only_what_collinear_columns_identify(empty, groups):
    grades = pd.Categorical([0, 1, 0, 2, 1, 0, 1, 2, 0, 2, 1, 2], sorted([0, 1, 2, *empty]), True)
    data = pd.DataFrame({"x": np.arange(12.0), "grade": grades, "g": np.arange(12) % 3})
    data["other"] = 2 * data["x"] + 1
    alone, both = (
        bf.fit(L.OrdinalRegression(), P.Flat(), formula=f"grade ~ {terms}{groups}", data=data)
        for terms in ("x", "x + other")
    )
    found, expected = (fit.expected(data=data[:3], posterior=False) for fit in (both, alone))
    np.testing.assert_allclose(found["mle"], expected["mle"], atol=1e-4)
    for strange in (data.assign(other=9.5), data.assign(other=2 * data["x"])):
        assert both.predict(data=strange, using="mle").isna().all(axis=None)
    assert bf.average_effect(both, {"x": (0, 1)}, data=data, posterior=False)["mle"].isna().all()
    slope = both.derive(slope=lambda p: p["x"] + 2 * p["other"], posterior=False)
    assert slope["mle"].item() == pytest.approx(alone.mle["x"], abs=1e-4)


@pytest.mark.parametrize("model", [{"formula": "y ~ x + z"}, {"y": "y", "X": ["x", "z"]}], ids=str)
def test_an_average_skips_the_rows_that_the_fit_did(model):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=30), "z": rng.normal(size=30), "y": [0, 1] * 15})
    with_blank = data.reindex([-1, *data.index, 30])
    with_gap = pd.concat([pd.DataFrame({"x": [1.0], "y": [1]}), with_blank])

    def effect(rows, **options):
        fit = bf.fit(L.LogisticRegression(), P.Flat(), data=data, **model, **options)
        return bf.average_effect(fit, {"x": (0, 1)}, data=rows, posterior=False)

    np.testing.assert_allclose(effect(with_blank), effect(data))
    np.testing.assert_allclose(effect(with_gap, missing="drop"), effect(data))
    with pytest.raises(bf.DataError, match="missing"):
        effect(with_gap)


def test_a_change_to_an_unknown_level_is_blamed_on_the_change():
    data = pd.DataFrame({"arm": list("abab"), "y": [1.0, 2, 2, 4]})
    fit = bf.fit(L.LinearRegression(), P.Flat(), formula="y ~ arm", data=data)
    with pytest.raises(bf.DataError, match=r"With 'arm' set to 'c': .* row 0"):
        bf.average_effect(fit, {"arm": ("a", "c")}, data=data)
