"""`se=`: each row's known standard error, against weighted least squares and direct sums."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P

RIDGE = P.Gaussian(sd=0.5)
DECAY = L.NonlinearRegression(lambda x, a, k: a * np.exp(-k * x), {"a": 1, "k": 0.5})


def table(seed=0, n=24):
    rng = np.random.default_rng(seed)
    d = pd.DataFrame({"x": rng.uniform(0, 2, n), "z": rng.normal(size=n)})
    d["s"] = rng.uniform(0.05, 0.6, n)
    d["y"] = 2 * np.exp(-d.x) + d.s * rng.normal(size=n)
    return d.assign(g=np.resize(["a", "b", "c"], n), f=np.resize([1, 3, 0, 2], n))


D = table()
MODELS = {
    "mean": lambda data, **more: bf.fit(L.Gaussian(), RIDGE, "y", se="s", data=data, **more),
    "line": lambda data, **more: bf.fit(
        L.LinearRegression(), RIDGE, formula="y ~ x + z", se="s", data=data, **more
    ),
}
each_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


def assert_same(first, second):
    pd.testing.assert_frame_equal(first.summary(), second.summary(), rtol=1e-9)
    assert first.n == second.n
    assert first.log_evidence == pytest.approx(second.log_evidence)
    assert first.log_likelihood() == pytest.approx(second.log_likelihood())


@pytest.mark.parametrize("seed", range(3))
def test_a_flat_prior_gives_weighted_least_squares(seed):
    sm = pytest.importorskip("statsmodels.api")
    d = table(seed)
    fit = bf.fit(L.LinearRegression(), P.Flat(), formula="y ~ .", se="s", data=d[["y", "x", "s"]])
    peer = sm.WLS(d.y, sm.add_constant(d.x), d.s**-2).fit(cov_type="fixed scale")
    summary = fit.summary()
    assert list(summary.index) == ["intercept", "x"]
    assert_allclose(summary[["mle", "map", "mean"]].T, [peer.params] * 3)
    assert_allclose(summary[["mle_se", "sd"]].T, [peer.bse] * 2)
    assert fit.n == 24
    assert fit.log_likelihood() == pytest.approx(
        stats.norm.logpdf(d.y, peer.fittedvalues, d.s).sum()
    )


def test_the_meta_analysis_of_the_bcg_trials(reference):
    d = reference("bcg")
    fixed = bf.fit(L.Gaussian(), P.Flat(), "log_risk_ratio", se="se", data=d)
    weights = d.se**-2
    expected = [np.average(d.log_risk_ratio, weights=weights), weights.sum() ** -0.5]
    assert_allclose(fixed.summary().loc["mean", ["mle", "mle_se", "mean", "sd"]], expected * 2)
    assert_allclose(expected, [-0.4303, 0.0405], atol=5e-5)


@pytest.mark.parametrize("unit", [1, 1e-12, 1e12])
def test_tuning_across_groups_is_the_random_effects_mle(unit):
    y, se = unit * D.y, unit * D.s
    tuning = bf.tune(L.Gaussian(), P.Gaussian, y, se=se, by=np.arange(24))
    best = optimize.minimize(
        lambda p: -stats.norm.logpdf(D.y, p[0], np.hypot(p[1], D.s)).sum(), [1, 0.5], tol=1e-10
    )
    assert_allclose([tuning.prior.mean(), tuning.prior.sd()], unit * best.x, rtol=1e-5)
    alike = bf.tune(L.Gaussian(), P.Gaussian, unit * np.array([1, 1.001]), se=unit, by=[0, 1])
    assert [note.code for note in alike.notes] == ["no_finite_optimum"]


@pytest.mark.parametrize("seed", range(3))
def test_the_evidence_and_the_predictive_have_all_their_constants(seed):
    d = table(seed)
    fits = {
        "mean": (bf.fit(L.Gaussian(), RIDGE, d.y, se=d.s), np.ones((24, 1)), {}),
        "line": (
            bf.fit(L.LinearRegression(intercept=False), RIDGE, d.y, X=d.x, se=d.s),
            d[["x"]].to_numpy(),
            {"X": [1, 1]},
        ),
    }
    for fit, X, new in fits.values():
        cov = 0.25 * X @ X.T + np.diag(d.s**2)
        assert fit.log_evidence == pytest.approx(stats.multivariate_normal.logpdf(d.y, cov=cov))
        variance = 1 / (4 + (X[:, 0] ** 2 / d.s**2).sum())
        mean = variance * (X[:, 0] * d.y / d.s**2).sum()
        assert_allclose([fit.posterior.mean(), fit.posterior.sd() ** 2], [mean, variance])
        assert_allclose(
            fit.predictive(se=[0.1, 2], **new).sd() ** 2, variance + np.array([0.01, 4])
        )
        assert_allclose(fit.predict(using="posterior", **new), mean)


@pytest.mark.parametrize("prior", [P.Laplace(scale=0.1), RIDGE], ids=repr)
def test_one_se_for_all_rows_is_a_known_sd(prior):
    fit = bf.fit(L.LinearRegression(), prior, D.y, X=D[["x", "z"]], se=0.3)
    known = bf.fit(L.LinearRegression(sd=0.3), prior, D.y, X=D[["x", "z"]])
    assert_allclose(fit.summary(), known.summary(), atol=0.01)
    assert fit.log_evidence == pytest.approx(known.log_evidence, abs=0.05)
    assert_allclose(fit.predictive(D[:2], se=0.3).sd(), known.predictive(D[:2]).sd(), rtol=0.01)


def test_a_curve_is_weighted_as_curve_fit_weighs_it():
    fit = bf.fit(DECAY, P.Flat(), "y", X="x", se="s", data=D)
    best, cov = optimize.curve_fit(
        DECAY.function, D.x, D.y, [1, 1], D.s, True, xtol=1e-13, ftol=1e-13
    )
    summary = fit.summary(posterior=False)
    assert_allclose(summary[["mle", "mle_se"]].T, [best, np.sqrt(np.diag(cov))], rtol=1e-5)
    expected = stats.norm.logpdf(D.y, DECAY.function(D.x, *best), D.s).sum()
    assert fit.log_likelihood() == pytest.approx(expected)
    assert fit.predictive([1.0], se=50).sd().item() == pytest.approx(50, rel=1e-4)


def test_kept_rows_give_the_same_fit_and_can_be_saved(tmp_path):
    X = D[["x", "z"]].to_numpy()
    dense = bf.fit(L.LinearRegression(), RIDGE, D.y, X=X, se=D.s)
    kept = bf.fit(L.LinearRegression(), RIDGE, D.y, X=sparse.csr_array(X), se=D.s)
    kept.save(tmp_path / "fit.json", include_rows=True)
    assert_same(bf.load(tmp_path / "fit.json"), dense)


@each_model
def test_parts_give_the_fit_of_the_whole(model, tmp_path):
    whole = model(D, by="g")
    assert_same(model(D[:2], by="g").update(data=D[2:]), whole)
    assert_same(model(D[:2], by="g").merge(model(D[2:], by="g")), whole)
    assert_same(model(iter([D[:5], D[5:]]), by="g"), whole)
    whole.save(tmp_path / "fit.json")
    assert_same(bf.load(tmp_path / "fit.json"), whole)
    alone = [model(part).log_evidence for _, part in D.groupby("g")]
    assert whole.log_evidence == pytest.approx(sum(alone))


@each_model
def test_dask_gives_the_fit_of_the_whole(model):
    dd = pytest.importorskip("dask.dataframe")
    assert_same(model(dd.from_pandas(D, npartitions=3)), model(D))


@each_model
def test_a_frequency_repeats_a_row_and_a_missing_se_drops_it(model):
    assert_same(model(D, frequency="f"), model(D.loc[D.index.repeat(D.f)]))
    gappy = D.assign(s=D.s.mask(D.index == 3))
    assert_same(model(gappy, missing="drop"), model(D.drop(3)))
    with pytest.raises(bf.DataError, match="missing"):
        model(gappy)


@each_model
def test_only_a_predictive_needs_the_new_rows_se(model):
    fit = model(D)
    assert_allclose(fit.predictive(data=D).mean(), fit.predict(data=D.drop(columns="s")))
    assert (fit.predictive(data=D).sd() > D.s).all()
    with pytest.raises(bf.ModelError, match="Pass se= here too, or data= with the column 's'"):
        fit.predictive(data=D.drop(columns="s"))


@pytest.mark.parametrize("options", [{}, {"method": "cv"}], ids=["evidence", "cv"])
def test_tuning_keeps_the_noise_known(options):
    rows = {"y": D.y, "X": D[["x", "z"]], **options}
    tuned = bf.tune(L.LinearRegression(), P.Gaussian, se=0.3, **rows)
    known = bf.tune(L.LinearRegression(sd=0.3), P.Gaussian, **rows)
    assert tuned.fit.likelihood == L.LinearRegression()
    assert_same(tuned.fit, known.fit)


def test_a_file_whose_se_is_damaged_is_refused(tmp_path):
    path = tmp_path / "fit.json"
    MODELS["mean"](D).save(path)
    document = json.loads(path.read_text())
    del document["data"]["sum_of_log_se"]
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match="sum_of_log_se"):
        bf.load(path)


def plain(likelihood=L.Gaussian(), prior=RIDGE, **inputs):  # noqa: B008
    return bf.fit(likelihood, prior, [1.0, 2.0], **inputs)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plain(se=[1, 0]), "above 0"),
        (lambda: plain(se=-1), "above 0"),
        (lambda: plain(se=[1, np.inf]), "finite"),
        (lambda: plain(se=[1, 1e-200]), "limit"),
        (lambda: plain(se=[1, "wide"]), "wide"),
        (lambda: plain(se=[1, 2, 3]), "lengths differ"),
        (lambda: plain(L.Gaussian(sd=1), se=1), "no sd="),
        (lambda: plain(L.LinearRegression(sd=1), X=[0, 1], se=1), "no sd="),
        (lambda: plain(L.Gaussian(mean=0), P.Flat(), se=1), "no mean="),
        (lambda: plain(L.Poisson(), P.Flat(), se=1), "takes no se="),
        (lambda: plain(prior=P.ByName({"sd": P.HalfNormal(sd=1)}, RIDGE), se=1), "noise is known"),
        (
            lambda: plain(prior=P.NormalInverseGamma(kappa=1, shape=1, scale=1), se=1),
            "se= is given",
        ),
        (lambda: plain(se=1).update([3]), "first fit had se="),
        (lambda: plain().update([3], se=1), "had no se="),
        (lambda: plain().predictive(se=1), "had no se="),
        (lambda: plain(se=1).predictive(se=0), "above 0"),
        (lambda: plain(se=1).merge(plain()), "cannot be merged"),
    ],
)
def test_an_se_that_makes_no_sense_is_refused(call, message):
    with pytest.raises((bf.ModelError, bf.DataError), match=message):
        call()
