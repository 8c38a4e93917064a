"""Counts that vary far more than their likelihood allows get a note, and other counts do not."""

import pickle
import warnings
from itertools import pairwise
from pathlib import Path

import dask.dataframe as dd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit._estimation.overdispersion import _is_overdispersed
from bayesfit._estimation.residuals import pearson_at
from bayesfit._fit.fit import estimation_of
from bayesfit.optimize import GD

N = 60
rng = np.random.default_rng(0)
DATA = pd.DataFrame({"x": rng.normal(size=N), "n": rng.integers(40, 80, N), "row": range(N)})
DATA["arm"] = np.tile(list("abc"), N // 3)
DATA["events"] = rng.poisson(0.2 * DATA.n * rng.gamma(2, 1 / 2, N))
DATA["wins"] = rng.binomial(DATA.n, rng.beta(3, 5, N))
DATA["calm"] = rng.poisson(0.2 * DATA.n)
DATA["steep"] = rng.poisson(0.2 * DATA.n * np.exp(DATA.x))

GAMMA, BETA, RIDGE = P.Gamma(1, rate=1), P.Beta(1, 1), P.Gaussian(sd=2)
EVENTS, WINS = {"y": "events", "exposure": "n"}, {"y": "wins", "trials": "n"}
MODELS = {
    "Poisson": (L.Poisson(), GAMMA, EVENTS),
    "Binomial": (L.Binomial(), BETA, WINS),
    "Poisson by arm": (L.Poisson(), GAMMA, EVENTS | {"by": "arm"}),
    "pooled arms": (L.Binomial(), P.Hierarchical(P.Beta), WINS | {"by": "arm"}),
    "PoissonRegression": (L.PoissonRegression(), RIDGE, EVENTS | {"X": ["x"]}),
    "logistic by arm": (L.LogisticRegression(), RIDGE, WINS | {"X": ["x"], "by": "arm"}),
    "group terms": (
        L.PoissonRegression(),
        RIDGE,
        {"formula": "events ~ x + (1 | arm)", "exposure": "n"},
    ),
}


def fit_of(name, data=DATA, **more):
    likelihood, prior, inputs = MODELS[name]
    return bf.fit(likelihood, prior, data=data, **inputs, **more)


def note(fit):
    return dict(fit.notes).get("overdispersion")


def pearson(fit):
    estimation = estimation_of(fit)
    with np.errstate(all="ignore"):
        if estimation.data.rows is None:
            return estimation.data.statistics.pearson()
        return pearson_at(estimation.model, estimation.inference.mle)


def warnings_of(call):
    with warnings.catch_warnings(record=True, action="always") as caught:
        call()
    return caught


# The statistic


@pytest.mark.parametrize("columns", [[], ["x"]])
def test_poisson_counts_have_the_statistic_of_statsmodels(columns):
    X = np.column_stack([np.ones(N), DATA[columns]])
    peer = sm.GLM(DATA.events, X, sm.families.Poisson(), exposure=DATA.n).fit()
    fit = fit_of("PoissonRegression" if columns else "Poisson")
    assert_allclose(np.ravel(pearson(fit)[:2]), [peer.pearson_chi2, peer.df_resid], 1e-6)
    assert f"have {peer.pearson_chi2 / peer.df_resid:.2g} times the variance" in note(fit)
    assert f"about {np.sqrt(peer.pearson_chi2 / peer.df_resid):.2g} times too narrow" in note(fit)


def test_binomial_counts_have_the_statistic_of_the_peers():
    table = np.column_stack([DATA.wins, DATA.n - DATA.wins])
    peer = stats.chi2_contingency(table)
    unbiased = peer.statistic * (1 - 1 / table.sum())
    assert_allclose(np.ravel(pearson(fit_of("Binomial"))[:2]), [unbiased, peer.dof], 1e-12)
    found = pearson(fit_of("logistic by arm"))
    for g, (_, arm) in enumerate(DATA.groupby("arm")):
        peer = sm.GLM(table[arm.index], sm.add_constant(arm.x), sm.families.Binomial()).fit()
        assert_allclose([found.statistic[g], found.df[g]], [peer.pearson_chi2, peer.df_resid], 1e-6)


def test_group_terms_are_judged_by_the_residuals_at_the_effects():
    fit = fit_of("group terms")
    with pytest.warns(bf.FitWarning, match="too narrow"):
        mean = fit.predict(data=DATA, using="mle")
    assert_allclose(pearson(fit).statistic, ((DATA.events - mean) ** 2 / mean).sum(), 1e-6)


@pytest.mark.parametrize("likelihood", [L.Poisson(), L.Binomial()], ids=repr)
@given(
    rows=st.lists(
        st.tuples(st.integers(0, 30), st.integers(0, 30), st.integers(0, 3), st.sampled_from("ab")),
        min_size=1,
        max_size=12,
    ),
    cuts=st.lists(st.integers(0, 12), max_size=4),
)
def test_merged_parts_have_the_scatter_of_the_rows_written_out(likelihood, rows, cuts):
    data = pd.DataFrame([(3, 4, 2, "a"), *rows], columns=["y", "more", "f", "g"])
    data["n"] = data.y + data.more
    inputs = {"y": "y", likelihood.inputs[0]: "n", "by": "g", "frequency": "f"}
    edges = [0, *sorted(cuts), len(data)]
    first, *others = (data[a:b] for a, b in pairwise(edges))
    fit = bf.fit(likelihood, P.Flat(), data=first, **inputs)
    for part in others:
        fit = fit.update(data=part)
    stored = estimation_of(fit).stored
    counts = stored.statistics
    written_out = data.loc[data.index.repeat(data.f)].query("n > 0")
    for g, label in enumerate(stored.groups):
        own = written_out[written_out.g == label]
        rate = own.y.sum() / max(own.n.sum(), 1)
        expected = len(own), ((own.y - rate * own.n) ** 2 / own.n).sum(), (1 / own.n).sum()
        found = counts.rows[g], counts.scatter[g], counts.inverse_exposure[g]
        assert_allclose(found, expected, 1e-12, 1e-12)
        assert counts.greatest_inverse[g] == max(1 / own.n, default=0)


@pytest.mark.parametrize("name", ["Poisson by arm", "pooled arms", "PoissonRegression"])
def test_the_note_is_that_of_one_fit_however_the_rows_came(name, tmp_path):
    expected = note(fit_of(name))
    fit_of(name, DATA[:2]).save(tmp_path / "fit.json", include_rows=True)
    fits = [
        bf.load(tmp_path / "fit.json").update(data=DATA[2:]),
        fit_of(name, DATA[:25]).merge(fit_of(name, DATA[25:])),
        fit_of(name, dd.from_pandas(DATA, 2)),
        pickle.loads(pickle.dumps(fit_of(name))),
    ]
    if name != "PoissonRegression":  # which must be able to read its rows again
        fits.append(fit_of(name, iter([DATA[:7], DATA[7:]])))
    assert expected and [note(fit) for fit in fits] == [expected] * len(fits)


def test_a_file_without_the_scatter_counts_as_one_row_of_its_totals():
    old = bf.load(Path(__file__).parents[1] / "storage" / "version_2" / "poisson.json")
    assert note(old) is None  # It holds 16 events in 6 rows.
    more = pd.DataFrame({"k": [40, 45]})
    new = bf.fit(old.likelihood, old.prior, "k", data=more)
    as_rows = bf.fit(L.Poisson(), GAMMA, [16, 40, 45], exposure=[6, 1, 1])
    for fit in (old.update(data=more), old.merge(new), new.merge(old)):
        assert_allclose(pearson(fit), pearson(as_rows), 1e-12)
        assert note(fit)


def test_a_long_sample_has_scipys_log_likelihood_and_statistic():
    y = np.random.default_rng(0).poisson(3, 40_000)
    fit = bf.fit(L.Poisson(), GAMMA, y)
    assert_allclose(fit.log_likelihood(), stats.poisson.logpmf(y, y.mean()).sum(), 1e-12)
    assert_allclose(pearson(fit).statistic, stats.chisquare(y).statistic, 1e-12)


# False alarms and power


def share_noted(likelihood, y, sizes):
    """Each row of y is a data set. They are read as the groups of one fit, and judged singly."""
    inputs = {likelihood.inputs[0]: np.broadcast_to(sizes, y.shape).ravel()}
    by = np.repeat(np.arange(len(y)), y.shape[1])
    fit = bf.fit(likelihood, P.Flat(), y.ravel(), by=by, **inputs)
    return _is_overdispersed(pearson(fit), n_tests=1).mean()


@pytest.mark.parametrize("n", [2, 8, 50])
@pytest.mark.parametrize("spread", [0, 3])
def test_one_sample_that_follows_the_model_is_noted_in_under_one_percent(n, spread):
    rng = np.random.default_rng(n)
    sizes = np.exp(spread * rng.normal(size=n))
    for mean in (0.005, 0.05, 1, 10, 1e6):
        y = rng.poisson(mean * sizes, (3000, n))
        assert share_noted(L.Poisson(), y, sizes) < 0.01
    trials = np.ceil(2 * sizes).astype(int)
    for p in (0.005, 0.5):
        assert share_noted(L.Binomial(), rng.binomial(trials, p, (3000, n)), trials) < 0.01


@pytest.mark.parametrize(("mean", "n"), [(0.1, 1000), (1, 300), (10, 60)])
def test_three_times_the_variance_is_found(mean, n):
    y = np.random.default_rng(0).negative_binomial(mean / 2, 1 / 3, (200, n))
    assert share_noted(L.Poisson(), y, 1.0) > 0.9


def test_regressions_that_follow_the_model_are_noted_in_under_one_percent():
    rng = np.random.default_rng(0)
    noted = []
    for n, width, mean, slope in [(10, 1, 1, 0.5), (12, 9, 30, 0.5), (40, 2, 0.1, 2), (8, 1, 4, 3)]:
        for _ in range(40):
            X = rng.normal(size=(n, width))
            eta = np.log(mean) + slope * X[:, 0]
            events, wins = rng.poisson(np.exp(eta)), rng.binomial(20, special.expit(eta))
            noted.append(note(bf.fit(L.PoissonRegression(), P.Flat(), events, X=X)))
            noted.append(note(bf.fit(L.LogisticRegression(), P.Flat(), wins, X=X, trials=20)))
    assert np.mean([message is not None for message in noted]) < 0.01


@pytest.mark.parametrize("trials", [1, 2, 1000])
def test_many_tiny_groups_raise_no_alarm(trials):
    y = np.random.default_rng(0).binomial(trials, 0.5, 40_000)
    assert note(bf.fit(L.Binomial(), BETA, y, trials=trials, by=np.arange(len(y)) // 2)) is None


def test_tiny_groups_show_it_together():
    y = np.random.default_rng(0).negative_binomial(10, 1 / 2, 2000)
    assert note(bf.fit(L.Poisson(), GAMMA, y, by=np.arange(len(y)) // 2)).startswith("The counts")


def test_a_slight_excess_is_not_noted_however_sure():
    y = np.random.default_rng(0).negative_binomial(50, 1 / 1.2, 100_000)
    assert y.var() / y.mean() > 1.15 and note(bf.fit(L.Poisson(), GAMMA, y)) is None


def test_only_the_groups_that_are_affected_are_named():
    data = DATA.assign(events=DATA.events.where(DATA.arm == "b", DATA.calm))
    assert note(fit_of("Poisson by arm", data)).startswith("In 1 of 3 groups ('b'): The counts")


def test_neither_a_strong_prior_nor_an_unfinished_descent_is_taken_for_it():
    inputs = {"y": "steep", "X": ["x"], "exposure": "n", "data": DATA}
    held = bf.fit(L.PoissonRegression(), P.Gaussian(sd=1e-3), **inputs)
    assert abs(held.map["x"]) < 0.01 and note(held) is None
    unfinished = bf.fit(L.PoissonRegression(), RIDGE, solver=GD(1e-9, max_iter=1), **inputs)
    assert "max_iter" in dict(unfinished.notes) and note(unfinished) is None


def test_a_map_that_fits_well_or_has_single_trials_needs_no_mle():
    calm = fit_of("PoissonRegression", DATA.assign(events=DATA.calm))
    single = bf.fit(L.LogisticRegression(), RIDGE, DATA.wins > 20, X=DATA.x)
    for fit in (calm, single):
        assert np.isfinite(fit.map).all() and "mle" not in vars(estimation_of(fit).inference)


def test_a_subclass_with_another_density_is_not_checked():
    class Geometric(bf.families.Poisson):
        def distribution(self, eta, exposure):
            return stats.nbinom(1, 1 / (1 + exposure * np.exp(eta)))

    y = np.tile([0] * 19 + [500], 10)
    assert note(bf.fit(L.Regression(bf.families.Poisson()), P.Flat(), y))
    assert note(bf.fit(L.Regression(Geometric()), P.Flat(), y)) is None


def test_roaches_declare_no_winner_between_random_halves_without_the_warning(reference):
    data = reference("roaches")
    rng = np.random.default_rng(0)
    winners = 0
    for _ in range(20):
        arm = rng.permutation(len(data)) % 2
        fit = bf.fit(L.Poisson(), GAMMA, data.y, exposure=data.exposure2, by=arm)
        with pytest.warns(bf.FitWarning, match="too narrow.*NegativeBinomialRegression"):
            winners += bf.rank_groups(fit).prob_best.max() > 0.975
    assert winners > 10


def test_the_rats_tumours_vary_more_than_one_rate_explains(reference):
    fit = bf.fit(L.Binomial(), BETA, "tumours", trials="rats", data=reference("rat_tumours"))
    assert "have 2 times the variance" in note(fit)


# The warning and the advice


@pytest.mark.parametrize("name", MODELS)
def test_a_fit_prints_the_note_and_warns_once_at_the_users_line(name):
    fit = fit_of(name)
    assert f"Note (overdispersion): {note(fit)}" in repr(fit)
    (warning,) = warnings_of(lambda: (fit.map, fit.mle, fit.summary(posterior=False)))
    assert warning.category is bf.FitWarning and warning.filename == __file__
    assert str(warning.message) == note(fit)


@pytest.mark.parametrize("name", ["Poisson", "PoissonRegression"])
@pytest.mark.parametrize(
    "ask",
    [
        lambda fit: fit.mle,
        lambda fit: fit.posterior,
        lambda fit: fit.summary(),
        lambda fit: fit.predictive(data=DATA[:2]),
        lambda fit: bf.sensitivity(fit, [1, 2]),
    ],
    ids=["mle", "posterior", "summary", "predictive", "sensitivity"],
)
def test_whichever_result_comes_first_warns(name, ask):
    fit = fit_of(name)
    assert len(warnings_of(lambda: ask(fit))) == 1
    assert not warnings_of(lambda: (ask(fit), fit.map))


def test_every_comparison_of_groups_warns_once():
    fit = fit_of("Poisson by arm")
    for compare in (lambda: bf.rank_groups(fit), lambda: bf.contrast(fit, "a")) * 2:
        (warning,) = warnings_of(compare)
        assert warning.filename == __file__ and str(warning.message) == note(fit)


def test_the_fits_behind_a_result_add_no_warnings():
    def explore():
        bf.path(pooled, [1, 2])
        bf.sensitivity(pooled, [1, 2])
        bf.plots.update(pooled, group="a")
        pooled.plot()
        plt.close("all")

    pooled = fit_of("pooled arms")
    assert len(warnings_of(explore)) == 1
    inputs = EVENTS | {"X": ["x"], "data": DATA}
    assert (
        len(warnings_of(lambda: bf.tune(L.PoissonRegression(), P.Gaussian, **inputs).fit.map)) == 1
    )


def test_the_advice_for_binomial_counts_widens_the_interval_and_ends_the_note():
    plain = fit_of("Binomial")
    assert "Hierarchical(priors.Beta)" in note(plain) and "(1 | row)" in note(plain)
    by_row = bf.fit(L.Binomial(), P.Hierarchical(P.Beta), by="row", data=DATA, **WINS)
    effects = bf.fit(
        L.LogisticRegression(), RIDGE, formula="wins ~ arm + (1 | row)", trials="n", data=DATA
    )
    assert note(by_row) is None and note(effects) is None
    assert_allclose(by_row.population().sd["mean"], stats.sem(DATA.wins / DATA.n), 0.1)
