"""Pictures of multilevel fits, against values that are computed here from the textbook."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import plots
from bayesfit import priors as P

FLAT = P.ByName({}, default=P.Flat())
SLEEP = "Reaction ~ Days + (Days | Subject)"
EFFECT = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
SE = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
SUCCESSES = np.array([0, 9, 4, 6, 14, 3])
TRIALS = np.array([8, 20, 25, 12, 30, 18])
ODD = ["$x^{", "_hidden", "<b>bold</b> $a$ $\\nope$"]

rng = np.random.default_rng(0)
ROWS = pd.DataFrame({"g": np.repeat(list("abcdef"), [4, 5, 6, 8, 12, 15])})
ROWS = ROWS.assign(x=rng.normal(size=50), z=rng.normal(size=50))
ROWS["y"] = ROWS.g.map(dict(zip("abcdef", [0, 1, 2, -1, 1.5, 0]))) + ROWS.x + rng.normal(size=50)
ROWS["k"] = rng.binomial(5, special.expit(ROWS.y / 2))
ROWS["n"] = 5


def linear(formula, data=ROWS, prior=FLAT):
    return bf.fit(L.LinearRegression(), prior, formula=formula, data=data)


def schools(**known):
    prior = P.Hierarchical(P.Gaussian, **known)
    return bf.fit(L.Gaussian(), prior, EFFECT, se=SE, by=list("ABCDEFGH"))


def shops():
    return bf.fit(L.Binomial(), P.Hierarchical(P.Beta), SUCCESSES, trials=TRIALS, by=list("abcdef"))


def ridge():
    return bf.tune(L.LinearRegression(), P.Gaussian, "y", X=["x", "z"], data=ROWS).fit


def lines(ax):
    return {line.get_label(): line for line in ax.lines}


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def assert_fits_its_figure(ax):
    ax.figure.canvas.draw()
    box, page = ax.get_tightbbox(), ax.figure.bbox.padded(1)
    assert page.contains(box.x0, box.y0) and page.contains(box.x1, box.y1)


def assert_profile(ax, profile, mle, count=9):
    """The curve has the shape of exp(profile), and peaks at the MLE."""
    x, y = lines(ax)["profile likelihood"].get_data()
    assert ax.get_xlim()[0] == 0
    assert x[y.argmax()] == pytest.approx(mle, abs=x[-1] / 250)
    at = np.linspace(0.01, 0.9, count) * x[-1]
    expected = np.exp(np.array([profile(sd) for sd in at]) - profile(max(mle, 1e-4)))
    assert_allclose(np.interp(at, x, y / y.max()), expected, atol=0.015)


def highest(log_likelihood, start):
    return -optimize.minimize(lambda theta: -log_likelihood(theta), start).fun


def default_prior(sd, scale):
    t = sd / scale
    return 1.5 * np.sqrt(t) / (1 + t) ** 2.5 / scale


# A group sd


def test_the_eight_schools_have_their_three_curves_and_an_mle_of_zero():
    ax = plots.group_sd(schools())

    def profile(sd):
        variance = SE**2 + sd**2
        mean = np.average(EFFECT, weights=1 / variance)
        return stats.norm.logpdf(EFFECT, mean, np.sqrt(variance)).sum()

    assert_profile(ax, profile, 0)
    assert lines(ax)["MLE = 0"].get_xdata() == [0]
    scale = stats.hmean(SE**2) ** 0.5
    x, y = lines(ax)["prior"].get_data()
    assert_allclose(y, default_prior(x, scale))

    fine = np.linspace(0, 15, 3000) ** 2
    marginal = [np.exp(profile(sd)) / np.sqrt(np.sum(1 / (SE**2 + sd**2))) for sd in fine]
    exact = marginal * default_prior(fine, scale)
    exact /= np.trapezoid(exact, fine)
    x, y = lines(ax)["posterior"].get_data()
    assert_allclose(y, np.interp(x, fine, exact), atol=0.01 * exact.max())


def test_a_slopes_sd_has_its_profile_and_its_prior_in_its_own_units(reference):
    sleep = reference("sleepstudy")
    fit = linear(SLEEP, sleep)
    ax = plots.group_sd(fit, "sd(Days|Subject)")
    y = sleep.Reaction.to_numpy().reshape(18, 10)
    Z = np.column_stack([np.ones(10), np.arange(10)])
    residuals = y - Z @ np.linalg.lstsq(Z, y.mean(0))[0]  # which is GLS, as the design is balanced

    def profile(sd):
        def log_likelihood(theta):
            root = np.array([[theta[0], theta[1]], [sd, 0]])
            covariance = Z @ root @ root.T @ Z.T + theta[2] ** 2 * np.eye(10)
            return stats.multivariate_normal.logpdf(residuals, cov=covariance).sum()

        return highest(log_likelihood, [2, 20, 25])

    assert_profile(ax, profile, fit.mle["sd(Days|Subject)"])
    x, prior = lines(ax)["prior"].get_data()
    assert_allclose(prior, default_prior(x, fit.map["noise_variance"] ** 0.5 / Z[:, 1].std()))


def test_a_column_far_from_zero_keeps_its_profile_and_moves_the_intercepts_prior(reference):
    sleep = reference("sleepstudy")
    near, far = linear(SLEEP, sleep), linear(SLEEP, sleep.assign(Days=sleep.Days + 2000))
    x, y = lines(plots.group_sd(near, "sd(Days|Subject)"))["profile likelihood"].get_data()
    far_x, far_y = lines(plots.group_sd(far, "sd(Days|Subject)"))["profile likelihood"].get_data()
    assert_allclose(np.interp(x, far_x, far_y / far_y.max()), y / y.max(), atol=0.02)

    # So far from the data, the sd of the intercepts is that of the slopes times the distance.
    drawn = lines(plots.group_sd(far, "sd(intercept|Subject)"))
    far_x, far_y = drawn["profile likelihood"].get_data()
    assert_allclose(np.interp(2000 * x, far_x, far_y / far_y.max()), y / y.max(), atol=0.03)
    scale = 2004.5 * far.map["noise_variance"] ** 0.5 / np.arange(10).std()
    at = np.array([0.2, 0.4, 0.6]) * far_x[-1]
    assert_allclose(np.interp(at, *drawn["prior"].get_data()), default_prior(at, scale), 0.1)


@pytest.mark.parametrize("family", ["logistic", "poisson"])
def test_a_sampled_sd_agrees_with_quadrature(family):
    rows = {"y": SUCCESSES, "n": TRIALS, "g": list("abcdef")}
    model = {"formula": "y ~ 1 + (1 | g)", "data": rows}
    if family == "logistic":
        fit = bf.fit(L.LogisticRegression(), FLAT, trials="n", **model)
    else:
        fit = bf.fit(L.PoissonRegression(), FLAT, exposure="n", **model)
    ax = plots.group_sd(fit)
    u = np.linspace(-7, 7, 281)[:, None]

    def log_likelihood(intercept, sd):
        eta = np.reshape(intercept, (-1, 1, 1)) + sd * u
        if family == "logistic":
            terms = SUCCESSES * eta - TRIALS * np.logaddexp(0, eta)
        else:
            terms = SUCCESSES * eta - TRIALS * np.exp(eta)
        return special.logsumexp(terms - u**2 / 2, axis=1).sum(1)

    def profile(sd):
        return highest(lambda b: log_likelihood(b, sd)[0], [-1])

    assert_profile(ax, profile, fit.mle["sd(intercept|g)"])
    fine = np.linspace(0, 2.5, 80) ** 2
    marginal = [special.logsumexp(log_likelihood(np.linspace(-7, 5, 121), sd)) for sd in fine]
    exact = np.exp(marginal - np.max(marginal)) * default_prior(fine, 1)
    exact /= np.trapezoid(exact, fine)
    x, y = lines(ax)["posterior"].get_data()
    assert_allclose(y, np.interp(x, fine, exact), atol=0.08 * exact.max())
    assert y[0] < 0.01 * y.max()


def test_a_beta_populations_spread_has_the_beta_binomial_profile():
    def profile(spread):
        def log_likelihood(logit):
            a, b = special.expit([logit[0], -logit[0]]) / spread**2
            return stats.betabinom.logpmf(SUCCESSES, TRIALS, a, b).sum()

        return highest(log_likelihood, [-0.7])

    fit = shops()
    assert_profile(plots.group_sd(fit), profile, fit.population().loc["spread", "mle"])


def test_a_gamma_populations_spread_has_the_negative_binomial_profile(reference):
    pumps = reference("pumps")
    prior = P.Hierarchical(P.Gamma)
    fit = bf.fit(L.Poisson(), prior, "failures", exposure="thousand_hours", by="pump", data=pumps)

    def profile(spread):
        def log_likelihood(log_mean):
            p = 1 / (1 + spread**2 * np.exp(log_mean) * pumps.thousand_hours)
            return stats.nbinom.logpmf(pumps.failures, spread**-2, p).sum()

        return highest(log_likelihood, [0])

    assert_profile(plots.group_sd(fit), profile, fit.population().loc["spread", "mle"])


def test_a_ridges_spread_has_the_profile_of_its_evidence():
    X = ROWS[["x", "z"]].to_numpy()
    contrasts = np.linalg.svd(np.ones((1, 50)))[2][1:]

    def profile(sd):
        def log_likelihood(log_noise):
            covariance = sd**2 * X @ X.T + np.exp(2 * log_noise) * np.eye(50)
            projected = contrasts @ covariance @ contrasts.T
            return stats.multivariate_normal.logpdf(contrasts @ ROWS.y, cov=projected)

        return highest(log_likelihood, [0.3])

    fit = ridge()
    assert_profile(plots.group_sd(fit), profile, fit.population().loc["spread", "mle"])


def test_a_stated_prior_of_an_sd_is_drawn_as_it_is_and_a_flat_one_as_improper():
    fit = linear(
        "y ~ x + (1 | g)", prior=P.ByName({"sd(intercept|g)": P.HalfNormal(sd=2)}, P.Flat())
    )
    x, y = lines(plots.update(fit, "sd(intercept|g)"))["prior"].get_data()
    assert_allclose(y, stats.halfnorm.pdf(x, scale=2))
    assert "prior (improper)" in legend(plots.group_sd(fit.with_prior(P.Flat())))


def test_an_infinite_mle_has_a_likelihood_that_rises_to_the_edge():
    rows = {"k": np.repeat([0, 1] * 3, 4), "g": np.repeat(range(6), 4)}
    fit = bf.fit(L.LogisticRegression(), FLAT, formula="k ~ 1 + (1 | g)", data=rows)
    with pytest.warns(bf.FitWarning):
        ax = plots.group_sd(fit)
    assert (np.diff(lines(ax)["profile likelihood"].get_ydata()) > 0).all()
    assert "MLE = inf" in legend(ax)
    assert "no posterior" in ax.get_legend().get_title().get_text()
    assert ax.get_xlim()[1] > fit.map["sd(intercept|g)"]


def test_each_stratum_has_its_own_spread():
    keys = pd.DataFrame({"side": list("lllrrr"), "shop": range(6)})
    prior = P.Hierarchical(P.Beta, within="side")
    fit = bf.fit(L.Binomial(), prior, SUCCESSES, trials=TRIALS, by=keys)
    alone = bf.fit(
        L.Binomial(), P.Hierarchical(P.Beta), SUCCESSES[3:], trials=TRIALS[3:], by=range(3)
    )
    assert legend(plots.group_sd(fit, stratum="r")) == legend(plots.group_sd(alone))
    with pytest.raises(bf.ModelError, match="stratum= from: 'l', 'r'"):
        plots.group_sd(fit)


# Group effects


def test_group_effects_are_sorted_and_have_their_intervals(reference):
    fit = linear(SLEEP, reference("sleepstudy"))
    ax = plots.group_effects(fit, term="intercept", level=0.8)
    table = fit.group_effects(level=0.8).xs("intercept", level="term")
    table = table.sort_values("mean", ascending=False)
    assert [row.get_text() for row in ax.get_yticklabels()] == list(map(str, table.index))
    assert_allclose(np.array(ax.collections[0].get_segments())[..., 0], table[["lower", "upper"]])
    assert_allclose(lines(ax)["MLE"].get_xdata(), table["mle"])
    assert_allclose(lines(ax)["MAP"].get_xdata(), table["map"])
    furthest = table["mean"].abs().nlargest(3).index
    kept = plots.group_effects(fit, "Subject", "intercept", top=3).get_yticklabels()
    assert {row.get_text() for row in kept} == set(map(str, furthest))


@pytest.mark.parametrize("draw", [plots.group_effects, plots.shrinkage, plots.group_sd])
@pytest.mark.parametrize("labels", [ODD, range(2000)], ids=["3 odd levels", "2000 levels"])
def test_few_and_many_levels_fit_the_figure(draw, labels):
    own = np.random.default_rng(1)
    y = np.repeat(own.normal(size=len(labels)), 4) + own.normal(size=4 * len(labels))
    ax = draw(linear("y ~ 1 + (1 | `$g^{`)", {"y": y, "$g^{": np.repeat(labels, 4)}))
    assert_fits_its_figure(ax)
    assert ax.figure.get_figheight() < 5 and len(ax.get_yticks()) < 15


# Shrinkage


def test_unpooled_slopes_are_each_subjects_own_least_squares(reference):
    sleep = reference("sleepstudy")
    fit = linear(SLEEP, sleep)
    own = np.polyfit(np.arange(10), sleep.Reaction.to_numpy().reshape(18, 10).T, 1)
    for term, expected in zip(["Days", "intercept"], own):
        drawn = lines(plots.shrinkage(fit, term))
        assert_allclose(drawn["unpooled MLE"].get_ydata(), expected, 1e-6)
        effects = fit.group_effects(posterior=False)["map"].xs(term, level="term")
        assert_allclose(drawn["pooled MAP"].get_ydata(), fit.map[term] + effects)
        assert drawn["population mean"].get_ydata()[0] == fit.map[term]


def test_a_level_with_one_row_has_an_intercept_but_no_slope():
    rows = pd.concat([ROWS, pd.DataFrame({"g": ["z"], "x": [0.0], "y": [1.25]})])
    fit = linear("y ~ x + (x | g)", rows[["g", "x", "y"]])
    ax = plots.shrinkage(fit, "x")
    assert np.isnan(lines(ax)["unpooled MLE"].get_ydata()).tolist() == [False] * 6 + [True]
    assert "not identified in 1 of" in ax.get_legend().get_title().get_text()
    intercepts = lines(plots.shrinkage(fit, "intercept"))["unpooled MLE"].get_ydata()
    assert intercepts[-1] == pytest.approx(1.25)


def test_an_outer_factors_unpooled_estimate_is_the_mean_of_its_rows():
    rows = ROWS.assign(h=np.arange(50) % 2)
    ax = plots.shrinkage(linear("y ~ 1 + (1 | g/h)", rows), factor="g")
    assert_allclose(lines(ax)["unpooled MLE"].get_ydata(), rows.groupby("g").y.mean(), 1e-6)


def test_an_unpooled_logit_may_be_infinite():
    rows = {"y": [*SUCCESSES, 5], "n": [*TRIALS, 5], "g": list("abcdefg")}
    fit = bf.fit(L.LogisticRegression(), FLAT, formula="y ~ 1 + (1 | g)", trials="n", data=rows)
    drawn = lines(plots.shrinkage(fit))
    expected = [np.nan, *special.logit(SUCCESSES / TRIALS)[1:], np.nan]
    assert_allclose(drawn["unpooled MLE"].get_ydata(), expected, atol=1e-6)
    assert drawn["unpooled MLE below"].get_xdata().tolist() == [8]
    assert drawn["unpooled MLE above"].get_xdata().tolist() == [5]


def test_a_separated_level_has_an_infinite_slope_and_one_of_failures_has_none():
    rows = ROWS.assign(k=np.select([ROWS.g == "e", ROWS.g == "d"], [5 * (ROWS.x > 0), 0], ROWS.k))
    model = L.LogisticRegression(), P.Gaussian(sd=2)
    ax = plots.shrinkage(bf.fit(*model, formula="k ~ x + (x || g)", trials="n", data=rows))
    assert lines(ax)["unpooled MLE above"].get_xdata().tolist() == [60]
    assert "not identified in 1 of" in ax.get_legend().get_title().get_text()
    last = rows[rows.g == "f"]

    def cost(beta):
        return -stats.binom.logpmf(last.k, 5, special.expit(beta[0] + beta[1] * last.x)).sum()

    slope = optimize.minimize(cost, [0, 0]).x[1]
    assert lines(ax)["unpooled MLE"].get_ydata()[-1] == pytest.approx(slope, abs=1e-4)


def test_pooled_groups_are_shrunk_towards_their_populations_mean():
    fit = shops()
    drawn = lines(plots.shrinkage(fit))
    mean, spread = fit.population()["map"]
    assert drawn["population mean"].get_ydata()[0] == mean
    assert_allclose(drawn["MLE"].get_ydata(), SUCCESSES / TRIALS)
    modes = (mean / spread**2 + SUCCESSES - 1) / (spread**-2 + TRIALS - 2)
    assert_allclose(drawn["MAP"].get_ydata(), modes)
    assert lines(plots.shrinkage(schools(mean=3)))["population mean"].get_ydata()[0] == 3


# The other pictures


def test_a_pooled_group_keeps_its_population():
    fit = shops()
    drawn = lines(plots.update(fit, group="b"))
    mean, spread = fit.population()["map"]
    x, y = drawn["population at its MAP"].get_data()
    assert_allclose(y, stats.beta.pdf(x, mean / spread**2, (1 - mean) / spread**2))
    likelihood = drawn["likelihood (scaled)"].get_ydata()
    own = stats.binom.pmf(9, 20, x)
    assert_allclose(likelihood / likelihood.max(), own / own.max())
    centre = np.trapezoid(x * drawn["posterior"].get_ydata(), x)
    assert centre == pytest.approx(fit.posterior.mean()["b", "p"], abs=0.003)


def test_a_pooled_groups_triangle_holds_its_draws():
    model = L.Categorical(), P.Hierarchical(P.Dirichlet)
    fit = bf.fit(*model, list("uuuvvwvvvwwuuvw" * 3), by=list("aaabbbcccdddeee" * 3))
    outer, inner = plots.simplex(fit, group="e").collections[1].get_paths()
    shares = np.asarray(fit.posterior.sample(4000, 0)).reshape(4000, 5, 3)[:, -1]
    points = shares @ [[0, 0], [1, 0], [0.5, 0.75**0.5]]
    masses = [path.contains_points(points).mean() for path in (outer, inner)]
    assert_allclose(masses, [0.95, 0.5], atol=0.04)


def test_one_of_three_correlations_has_its_marginal_under_lkj():
    own = np.random.default_rng(2)
    rows = pd.DataFrame(own.normal(size=(300, 3)), columns=list("xzy")).assign(
        g=np.arange(300) % 20
    )
    rows["y"] += (own.normal(size=(20, 3))[rows.g] * rows[["x", "z"]].assign(one=1)).sum(axis=1)
    ax = plots.update(linear("y ~ x + z + (x + z | g)", rows), "corr(x,z|g)")
    x, y = lines(ax)["prior"].get_data()
    assert_allclose(y, stats.beta.pdf(x, 2.5, 2.5, -1, 2), atol=1e-12)


def test_a_mixed_curve_is_a_typical_groups_with_a_band_for_a_new_one():
    fit = linear("y ~ x + (x | g)")
    ax = plots.curve(fit, data=ROWS)
    x, y = lines(ax)["MAP"].get_data()
    assert_allclose(np.ravel(y), fit.map["intercept"] + fit.map["x"] * x)
    new = fit.predictive(data={"x": x[:1], "g": ["new"]}, new_groups=True)
    band = ax.collections[0].get_paths()[0].vertices
    ends = band[band[:, 0] == x[0], 1]
    assert_allclose([ends.min(), ends.max()], np.ravel(new.interval()), atol=0.03)


def test_a_tuned_ridges_path_is_that_of_its_population_at_the_map():
    fit = ridge()
    X = ROWS[["x", "z"]] - ROWS[["x", "z"]].mean()
    penalty = fit.map["noise_variance"] / fit.population().loc["spread", "map"] ** 2
    path = bf.path(fit, [1, 30])[["x", "z"]]
    for k in (1, 30):
        expected = np.linalg.solve(X.T @ X + k * penalty * np.eye(2), X.T @ ROWS.y)
        assert_allclose(path.loc[k], expected, 1e-6)
    assert_allclose(path.loc[1], fit.map[["x", "z"]], 1e-6)


@pytest.mark.parametrize(
    "likelihood, family, y",
    [
        (L.Poisson(), P.Gamma, ROWS.k),
        (L.Bernoulli(), P.Beta, ROWS.k > 2),
        (L.Gaussian(mean=0), P.InverseGamma, ROWS.y),
        (L.Gaussian(sd=1), P.Gaussian, ROWS.y),
        (L.Categorical(), P.Dirichlet, (ROWS.k % 3).astype(str)),
    ],
)
@pytest.mark.parametrize("within", [(), "half"])
def test_a_populations_path_passes_through_the_fit(likelihood, family, y, within):
    keys = ROWS[["g"]].assign(half=np.arange(len(ROWS)) % 2)
    fit = bf.fit(likelihood, P.Hierarchical(family, within=within), y, by=["g", "half"], data=keys)
    assert_allclose(bf.path(fit, [1]).iloc[0], fit.map, 1e-8)
    assert_allclose(bf.sensitivity(fit, [1, 5]).loc[1, "map"], fit.map, 1e-8)
    assert "profile likelihood" in legend(plots.group_sd(fit, stratum=0 if within else None))


@pytest.mark.parametrize("terms", ["x", "x + z", "x + z + k + I(100 * x * z)"])
def test_the_path_of_pooled_slopes_passes_through_the_fit(terms):
    prior = P.Hierarchical(P.Gaussian)
    fit = bf.fit(L.LinearRegression(sd=1), prior, formula=f"y ~ {terms}", by="g", data=ROWS)
    assert_allclose(bf.path(fit, [1]).iloc[0], fit.map, 1e-7)


def test_a_mixed_path_is_the_map_under_each_scaled_prior():
    fit = linear("y ~ x + (1 | g)", prior=P.Gaussian(sd=1))
    assert_allclose(bf.path(fit, [100]).iloc[0], fit.with_prior(P.Gaussian(sd=0.1)).map)
    assert legend(plots.path(bf.path(fit, [1, 100]))) == ["this prior", "x"]


@pytest.fixture(scope="module")
def fits():
    prior = P.Gaussian(sd=2)
    logistic = {"formula": "k ~ x + (1 | g)", "trials": "n", "data": ROWS}
    return {
        "linear": linear("y ~ x + z + (1 | g)", prior=prior),
        "logistic": bf.fit(L.LogisticRegression(), prior, **logistic),
        "beta": bf.tune(L.Binomial(), P.Beta, "k", trials="n", by="g", data=ROWS).fit,
        "gaussian": bf.tune(L.Gaussian(), P.Gaussian, "y", by="g", data=ROWS).fit,
        "ridge": ridge(),
    }


MIXED, BY, RIDGE = {"linear", "logistic"}, {"beta", "gaussian"}, {"ridge"}
PICTURES = {
    "natural": (plots.natural, MIXED | BY | RIDGE),
    "forest": (plots.forest, MIXED | BY | RIDGE),
    "overlay": (plots.overlay, MIXED | BY | RIDGE),
    "group_sd": (plots.group_sd, MIXED | BY | RIDGE),
    "path": (lambda fit: plots.path(bf.path(fit, [0.1, 10])), MIXED | BY | RIDGE),
    "predictive": (lambda fit: plots.predictive(fit, data=ROWS), MIXED | BY | RIDGE),
    "update": (plots.update, MIXED | RIDGE),
    "update of a group": (lambda fit: plots.update(fit, group="a"), BY),
    "narrowing": (lambda fit: plots.narrowing([fit]), MIXED | RIDGE),
    "convergence": (lambda fit: plots.convergence([fit]), MIXED | RIDGE),
    "curve": (lambda fit: plots.curve(fit, "x", data=ROWS), MIXED | RIDGE),
    "shrinkage": (plots.shrinkage, MIXED | BY),
    "group_effects": (plots.group_effects, MIXED),
    "sensitivity": (lambda fit: plots.sensitivity(bf.sensitivity(fit, [1, 9])), MIXED | BY | RIDGE),
    "contours": (plots.contours, RIDGE),
    "descent": (plots.descent, RIDGE),
    "learning_rates": (plots.learning_rates, RIDGE),
    "simplex": (plots.simplex, set()),
}


@pytest.mark.parametrize("kind", sorted(MIXED | BY | RIDGE))
@pytest.mark.parametrize("name", PICTURES)
def test_a_picture_is_drawn_or_refused_with_what_to_use(fits, name, kind):
    draw, kinds = PICTURES[name]
    if kind in kinds:
        assert draw(fits[kind]).has_data()
    else:
        with pytest.raises(bf.ModelError, match=r"plots\.\w+|group="):
            draw(fits[kind])


@pytest.mark.parametrize(
    "formula, xlabel",
    [
        ("y ~ 1 + (1 | g)", "intercept, less the average"),
        ("y ~ x + (1 | g)", "x"),
        ("y ~ x + z + (1 | g)", "estimate"),
        ("y ~ 1 + (1 | g) + (1 | k)", "estimate"),
    ],
)
def test_the_natural_picture_shows_the_slopes_or_else_the_groups(formula, xlabel):
    assert linear(formula).plot().get_xlabel() == xlabel


@pytest.mark.parametrize(
    "draw, message",
    [
        (lambda: plots.group_sd(linear("y ~ x")), "Use plots.update"),
        (lambda: plots.group_sd(linear("y ~ x + (1 | g)"), "x"), r"There are: 'sd\(intercept"),
        (lambda: plots.group_sd(schools(spread=2)), "as a number"),
        (lambda: plots.group_sd(schools(), stratum="A"), "within="),
        (lambda: plots.group_effects(linear("y ~ x + (1 | g)"), term="x"), "no effect of 'x'"),
        (lambda: plots.group_effects(linear("y ~ x + (1 | g)"), top=0), "1 or more"),
        (lambda: plots.shrinkage(linear("y ~ 1 + (1 | g) + (1 | k)")), "Name one"),
        (lambda: plots.shrinkage(schools(), factor="g"), "group terms"),
        (lambda: bf.path(linear("y ~ x + (1 | g)")), "no strength"),
        (
            lambda: bf.sensitivity(bf.tune(L.Binomial(), P.Beta, [5, 5], trials=5, by=[1, 2]).fit),
            "edge of its range",
        ),
    ],
)
def test_bad_input_is_refused(draw, message):
    with pytest.raises(bf.ModelError, match=message):
        draw()
