"""Results mean what their labels say."""

import numpy as np
import pandas as pd
import pytest
from models import ALL, CONJUGATE
from numpy.testing import assert_allclose
from scipy import integrate, optimize, stats
from sklearn.linear_model import Ridge

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import losses
from bayesfit import priors as P

SPEND, PAGES = np.array([20, 30, 45, 25, 40, 60]), list("AAABBB")


@pytest.mark.parametrize("unit", [1, 100, 1e-3])
def test_a_log_normal_lift_has_no_units(unit):
    fit = bf.fit(L.LogNormal(sd=0.5), P.Flat(), SPEND * unit, by=PAGES)
    lift = bf.contrast(fit, "A", kind="relative")
    assert_allclose(lift.loc["B", ["mean", "lower", "upper"]], [0.4184, -0.4137, 1.9047], atol=5e-5)
    assert "median of y" in repr(lift) and "median of y" in repr(bf.rank_groups(fit))


@pytest.mark.parametrize(
    ("likelihood", "prior"),
    [
        (L.LogNormal(sd=0.5), P.Flat()),
        (L.LogNormal(sd=0.5), P.Laplace(3, scale=1)),
        (L.LogNormal(), P.Gaussian(3.5, sd=0.5)),
        (L.LogNormal(), P.Laplace(3.5, scale=0.2)),
    ],
    ids=repr,
)
def test_log_normal_groups_are_compared_in_the_units_of_y(likelihood, prior):
    fit = bf.fit(likelihood, prior, SPEND, by=PAGES)
    draws = np.exp(fit.posterior.marginal("mean").sample(100_000, seed=0))
    for kind, values in (("difference", draws.B - draws.A), ("relative", draws.B / draws.A - 1)):
        expected = [values.mean(), *values.quantile([0.025, 0.975])]
        found = bf.contrast(fit, "A", kind).loc["B"]
        assert_allclose(found[:3], expected, atol=0.06 * values.std())
    for best, extreme in (("high", draws.max(axis=1)), ("low", draws.min(axis=1))):
        losses_ = draws.sub(extreme, axis=0).abs().mean()
        assert_allclose(bf.rank_groups(fit, best)["expected_loss"], losses_, 0.03)
    assert bf.rank_groups(fit).loc["B", "prob_best"] == pytest.approx(found["prob_greater"])


def test_a_log_normal_of_unknown_variance_has_quantiles_but_no_mean():
    dollars, cents = (bf.fit(L.LogNormal(), P.Flat(), SPEND * unit, by=PAGES) for unit in (1, 100))
    logs = np.log(SPEND).reshape(2, 3)
    a, b = (stats.t(2, own.mean(), stats.sem(own)) for own in logs)
    lift, gain = bf.contrast(dollars, "A", "relative").loc["B"], bf.contrast(dollars, "A").loc["B"]

    def below(point):
        return integrate.quad(lambda u: b.cdf(point(a.ppf(u))), 0, 1, limit=200)[0]

    assert below(lambda m: m + np.log1p(lift["upper"])) == pytest.approx(0.975, abs=1e-5)
    assert below(lambda m: np.logaddexp(m, np.log(gain["upper"]))) == pytest.approx(0.975, abs=1e-4)
    assert lift["median"] == pytest.approx(np.expm1(np.ptp(logs.mean(1))))
    assert lift["mean"] == np.inf and np.isnan(gain["mean"])
    assert (bf.rank_groups(dollars)["expected_loss"] == np.inf).all()
    assert_allclose(bf.contrast(cents, "A", "relative").loc["B"], lift)
    assert bf.contrast(cents, "A").loc["B", "lower"] == pytest.approx(100 * gain["lower"])


def test_the_mean_log_is_compared_only_on_request_and_never_as_a_ratio():
    fit = bf.fit(L.LogNormal(sd=0.5), P.Flat(), SPEND, by=PAGES)
    assert bf.contrast(fit, "A", parameter="mean")["mean"].item() == pytest.approx(
        np.log(60 / 27) / 3
    )
    with pytest.raises(bf.ModelError, match="changes with the units"):
        bf.contrast(fit, "A", "relative", parameter="mean")


def test_n_counts_trials():
    flips = [1] * 15 + [0] * 5
    for fit in (
        bf.fit(L.Bernoulli(), P.Flat(), flips),
        bf.fit(L.Binomial(), P.Flat(), 15, trials=20),
        bf.fit(L.Binomial(), P.Flat(), 3, trials=4, frequency=5),
        bf.fit(L.Multinomial(), P.Flat(), {"heads": 15, "tails": 5}),
        bf.fit(L.LogisticRegression(), P.Flat(), [7, 8], trials=10),
    ):
        assert fit.n == 20 and "n = 20" in repr(fit)
    by_page = bf.fit(L.Binomial(), P.Flat(), [1, 2, 3], trials=[5, 7, 9], by=list("aab"))
    assert by_page.summary()["n"].tolist() == [12, 9]


def test_convergence_is_drawn_against_trials():
    first = bf.fit(L.Binomial(), P.Beta(2, 2), 15, trials=20)
    ax = bf.plots.convergence([first.update(50, trials=80), first])
    assert [*ax.lines[0].get_xdata()] == [20, 100]


def test_a_path_starts_at_the_mle():
    table = bf.path(bf.fit(L.Binomial(), P.Beta(2, 2), 3, trials=4))["p"]
    assert_allclose(table, (3 + table.index) / (4 + 2 * table.index))
    assert_allclose(table.iloc[[0, -1]], [0.75, 0.5], atol=0.003)


def test_a_uniform_priors_path_is_the_mle():
    assert (bf.path(bf.fit(L.Bernoulli(), P.Beta(1, 1), [1, 1, 1, 0]))["p"] == 0.75).all()
    assert (
        bf.path(bf.fit(L.Categorical(), P.Dirichlet(1), list("aaab")), [1e16])["a"] == 0.75
    ).all()


def log_nig(t):
    return stats.norm.logpdf(t[0], 1, np.sqrt(t[1] / 2)) + stats.invgamma.logpdf(t[1], 3, scale=4)


PATHS = {
    "Poisson": (None, lambda t: stats.gamma.logpdf(t[0], 2, scale=1 / 3)),
    "Geometric": (None, lambda t: stats.beta.logpdf(t[0], 2, 3)),
    "Gaussian(mean)": (None, lambda t: stats.invgamma.logpdf(t[0], 3, scale=4)),
    "Gaussian": (None, log_nig),
    "Exponential": (P.from_scipy(stats.lognorm(0.5)), lambda t: stats.lognorm.logpdf(t[0], 0.5)),
    "logistic": (P.StudentT(3, scale=1), lambda t: stats.t.logpdf(t[1:], 3).sum()),
    "LinearRegression": (
        P.NormalInverseGamma(kappa=2, shape=0.1, scale=4),
        lambda t: (
            stats.norm.logpdf(t[1:3], 0, np.sqrt(t[3] / 2)).sum()
            + stats.invgamma.logpdf(t[3], 0.1, scale=4)
        ),
    ),
    "ridge, unknown noise": (
        P.ByName({"noise_variance": P.InverseGamma(3, scale=4)}, P.Gaussian(sd=1)),
        lambda t: stats.norm.logpdf(t[1:3]).sum() + stats.invgamma.logpdf(t[3], 3, scale=4),
    ),
}


@pytest.mark.parametrize("name", PATHS)
def test_the_strength_multiplies_the_log_prior(name):
    model, (prior, log_prior) = ALL[name], PATHS[name]
    for k, row in bf.path(model.fit(prior), [0.01, 7, 300]).iterrows():

        def cost(t, k=k):
            return -model.log_likelihood(t) - k * log_prior(t)

        best = optimize.minimize(cost, 1.02 * row, method="Nelder-Mead", tol=1e-7)
        assert_allclose(row, best.x, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", CONJUGATE)
def test_every_closed_forms_path_runs_from_the_mle_through_the_map(name):
    fit = CONJUGATE[name].fit()
    table = bf.path(fit)
    assert (abs(table.iloc[0] - fit.mle) <= 0.01 * np.ptp(table, axis=0) + 1e-12).all()
    assert_allclose(table.loc[1.0], fit.map)


@pytest.mark.parametrize(
    "call",
    [
        lambda: bf.fit(L.LogisticRegression(), P.Gaussian(sd=1), [1, 1, 0]),
        lambda: bf.fit(L.PoissonRegression(), P.Laplace(scale=1), formula="y ~ 1", data={"y": [1]}),
        lambda: bf.fit(L.SoftmaxRegression(), P.ByName({}, P.Gaussian(sd=1)), list("abc")),
        lambda: bf.fit(
            L.LinearRegression(), P.NormalInverseGamma(5, kappa=1, shape=1, scale=1), [1]
        ),
        lambda: bf.fit(L.LinearRegression(), P.Flat(), [1, 2]).with_prior(P.Gaussian(sd=1)),
        lambda: bf.tune(L.LinearRegression(), P.Gaussian, [1, 2, 4]),
        lambda: bf.tune(L.LinearRegression(), P.Laplace, range(9)),
    ],
)
def test_a_prior_that_would_touch_nothing_is_refused(call):
    with pytest.raises(bf.ModelError, match=r"ByName\(\{'intercept'"):
        call()


@pytest.mark.parametrize(
    "prior", [P.ByName({"intercept": P.Gaussian(sd=1)}), P.Gaussian(sd={"intercept": 1})]
)
def test_a_named_intercept_has_its_prior(prior):
    found = bf.fit(L.LogisticRegression(), prior, [1, 1, 0]).map.item()
    assert 2 - 3 / (1 + np.exp(-found)) == pytest.approx(found)


def test_predicted_labels_are_not_read_as_scores():
    wrong = losses.Misclassification(cost=3)
    assert wrong([0, 0, 1, 1], [0, 0, 1, 1]).tolist() == [0, 0, 0, 0]
    assert wrong([0, 0, 1, 1], [True, False, False, True]).tolist() == [1, 0, 3, 0]
    assert wrong([-1, 1, -1], [0, 0, 1]).tolist() == [1, 0, 1]
    assert wrong([0, 1, 0], [-2, -0.1, 0.3]).tolist() == [0, 3, 1]
    with pytest.raises(bf.DataError, match="probabilities"):
        wrong([0, 1], [0.2, 0.9])
    with pytest.raises(bf.DataError, match="look like labels"):
        losses.Hinge()([0, 1], [0, 1])


@pytest.mark.parametrize("options", [{}, {"sd": 1}, {"sd": 3}, {"model": "logistic"}], ids=str)
@pytest.mark.parametrize(
    ("family", "penalty"),
    [
        (P.Gaussian, lambda w: w @ w),
        (P.Laplace, lambda w: abs(w).sum()),
        (P.ElasticNet, lambda w: (abs(w).sum() + w @ w) / 2),
    ],
)
@pytest.mark.parametrize(
    "loss", [losses.Squared(), losses.Huber(), losses.SquaredHinge()], ids=repr
)
def test_a_mean_loss_penalty_is_added_to_the_mean_loss(loss, family, penalty, options):
    data = ALL["hinge" if loss.classifies else "huber"].data
    X, y = data[["a", "b"]].to_numpy(), 2 * data.y - loss.classifies
    prior = family.from_penalty(0.05, n=len(y), convention="mean-loss", **options)
    found = bf.fit(L.FromLoss(loss), prior, y, X=X).map.to_numpy()
    best = optimize.minimize(
        lambda t: loss(y, t[0] + X @ t[1:]).mean() + 0.05 * penalty(t[1:]), 1.1 * found
    )
    assert_allclose(found, best.x, atol=1e-4)


def test_a_penalty_follows_its_likelihood():
    data = ALL["huber"].data
    X, n = data[["a", "b"]], len(data)
    expected = Ridge(0.5 * n).fit(X, data.y).coef_
    mean_loss = P.Gaussian.from_penalty(0.5, n=n, convention="mean-loss")
    for likelihood, prior in [
        (L.LinearRegression(sd=3), mean_loss),
        (L.LinearRegression(sd=3), P.ByName({}, mean_loss)),
        (L.FromLoss(losses.Squared()), P.Gaussian.from_penalty(0.5 * n, sd=2)),
    ]:
        fit = bf.fit(likelihood, prior, data.y, X=X)
        assert_allclose(fit.map[1:], expected)
        assert_allclose(fit.with_prior(fit.prior).map[1:], expected)
    with pytest.raises(bf.ModelError, match="sd="):
        bf.fit(L.LinearRegression(), mean_loss, data.y, X=X)


@pytest.mark.parametrize("name", ["Poisson", "Binomial", "poisson", "logistic with trials"])
def test_predict_is_the_predictives_mean(name):
    model = ALL[name]
    fit, rows = model.fit(), model.data[:5]
    role = "exposure" if "exposure" in model.roles else "trials"
    unit = fit.predict(data=rows, using="posterior", **{role: 1})
    for data, expected in ((rows, unit * rows.n), (rows.drop(columns="n"), unit)):
        assert_allclose(fit.predict(data=data, using="posterior"), expected)
        assert_allclose(fit.predictive(data=data).mean(), expected)


def test_one_number_of_trials_is_not_used_again():
    fit = bf.fit(L.Binomial(), P.Beta(1, 1), 15, trials=20)
    assert fit.predictive().mean() == fit.predict(using="posterior") == pytest.approx(16 / 22)


@pytest.mark.parametrize(
    "distribution",
    [
        stats.truncnorm(-7 / 3, 1, 0.7, 0.3),
        stats.truncnorm(-0.1 / 0.7, 0.9 / 0.7, 0.1, 0.7),
        stats.uniform(0.1 + 0.2, 0.7 + 1e-16),
    ],
)
def test_a_support_that_rounds_past_its_end_is_accepted(distribution):
    fit = bf.fit(L.Binomial(), P.from_scipy(distribution), 0, trials=4)
    ends = distribution.support()
    weight = [
        integrate.quad(lambda p, k=k: p**k * (1 - p) ** 4 * distribution.pdf(p), *ends)[0]
        for k in (0, 1)
    ]
    assert fit.posterior.mean() == pytest.approx(weight[1] / weight[0]) and fit.map["p"] >= 0
    with pytest.raises(bf.ModelError, match="cannot be a prior"):
        fit.with_prior(P.from_scipy(stats.uniform(-1e-6, 1)))


@pytest.mark.parametrize(
    ("variable", "frozen"),
    [
        (lambda: stats.Normal(), stats.norm()),
        (lambda: stats.Normal(mu=1, sigma=2), stats.norm(1, 2)),
        (lambda: stats.Uniform(a=-1, b=4), stats.uniform(-1, 5)),
        (lambda: stats.truncate(stats.Normal(), 0, 3), stats.truncnorm(0, 3)),
        (lambda: 2 * stats.make_distribution(stats.gamma)(a=3), stats.gamma(3, scale=2)),
    ],
)
def test_scipys_random_variables_are_priors(variable, frozen):
    found, expected = (
        bf.fit(L.Gaussian(sd=1), P.from_scipy(own), [1, 2]).summary()
        for own in (variable(), frozen)
    )
    pd.testing.assert_frame_equal(found, expected, rtol=1e-6)


def test_von_mises_is_kept_to_one_period():
    fit = bf.fit(L.Gaussian(sd=10), P.from_scipy(stats.vonmises(2, loc=1)), [7.0])

    def moment(k):
        return integrate.quad(
            lambda m: m**k * stats.norm.pdf(7, m, 10) * stats.vonmises.pdf(m, 2, 1),
            1 - np.pi,
            1 + np.pi,
        )[0]

    assert fit.log_evidence == pytest.approx(np.log(moment(0)))
    assert fit.posterior.mean() == pytest.approx(moment(1) / moment(0))


@pytest.mark.parametrize("distribution", [stats.poisson(3), stats.norm, stats.Normal, 3])
def test_what_is_no_continuous_distribution_is_refused(distribution):
    with pytest.raises(bf.ModelError, match="one continuous distribution"):
        P.from_scipy(distribution)
