"""Pictures show the right numbers, stay readable in hard cases, and change nothing else."""

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.figure import Figure
from models import ALL, CONJUGATE, ITERATIVE
from numpy.testing import assert_allclose
from scipy import stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import plots
from bayesfit import priors as P
from bayesfit.optimize import GD, SGD

ODD = ["$x^{", "_hidden", "<b>bold</b> $a$ $\\nope$", "a very long label " * 9]
rng = np.random.default_rng(0)
line, coin = CONJUGATE["LinearRegression(sd)"], CONJUGATE["Binomial"]
trials = rng.geometric(0.01, 10_000)
many = {"y": rng.binomial(trials, rng.beta(20, 60, 10_000)), "trials": trials, "by": range(10_000)}


def rate(k, n, prior, **options):
    return bf.fit(L.Binomial(), prior, k, trials=n, **options)


def separated():
    return bf.fit(L.LogisticRegression(), P.Gaussian(sd=2.5), [0, 0, 0, 1, 1, 1], X=range(6))


def odd_columns():
    return bf.fit(
        line.likelihood, P.Laplace(scale=1), line.data.y, X=dict(zip(ODD, rng.normal(size=(4, 24))))
    )


PICTURES = {name: lambda model=model: model.fit().plot() for name, model in ALL.items()} | {
    "unbounded": lambda: rate([0], 6, P.Beta(0.5, 0.5)).plot(),
    "narrow": lambda: rate([3e11], 1e12, P.Beta(2, 2)).plot(),
    "improper": lambda: bf.fit(L.Poisson(), P.Jeffreys(), [3, 1]).plot(),
    "conflict": lambda: rate([900], 1000, P.Beta(200, 1800)).plot(),
    "no data": lambda: rate([], [], P.Beta(2, 5)).plot(),
    "two modes": lambda: bf.fit(L.Gaussian(sd=1), P.StudentT(1, scale=0.1), [3.5]).plot(),
    "infinite MLE": lambda: plots.update(separated()),
    "infinite MLE in a forest": lambda: plots.forest(separated()),
    "noise": lambda: plots.update(CONJUGATE["LinearRegression"].fit(), "noise_variance"),
    "odd groups": lambda: rate([1, 2, 3, 4], 9, P.Beta(1, 1), by=ODD).plot(),
    "odd forest": lambda: odd_columns().plot(),
    "odd path": lambda: plots.path(odd_columns()),
    "odd contours": lambda: plots.contours(odd_columns(), ODD[0], ODD[3]),
    "odd triangle": lambda: plots.simplex(bf.fit(L.Categorical(), P.Dirichlet(1), ODD[1:] * 3)),
    "many groups": lambda: bf.fit(L.Binomial(), P.Beta(20, 60), **many).plot(),
    "all of many groups": lambda: plots.forest(
        bf.fit(L.Binomial(), P.Beta(20, 60), **many), top=None
    ),
    "shrinkage": lambda: plots.shrinkage(bf.fit(L.Binomial(), P.Beta(20, 60), **many)),
    "equal sizes": lambda: plots.shrinkage(rate([1, 5, 9, 12], 20, P.Beta(9, 9), by=ODD)),
    "evidence": lambda: bf.tune(L.Binomial(), P.Beta, **many).plot(),
    "strata": lambda: bf.tune(L.Binomial(), P.Beta, prior_by=np.arange(10_000) % 2, **many).plot(),
    "validation": lambda: bf.tune(
        L.LinearRegression(), P.Laplace, data=line.data, **line.roles
    ).plot(),
    "sensitivity": lambda: plots.sensitivity(line.fit(), "b"),
    "narrowing": lambda: plots.narrowing([coin.fit(data=coin.data[:n]) for n in (0, 2, 24)]),
    "convergence": lambda: plots.convergence([coin.fit(data=coin.data[:n]) for n in range(25)]),
    "curve among columns": lambda: plots.curve(line.fit(), "a", data=line.data),
    "curve of counts": lambda: plots.curve(
        ITERATIVE["poisson"].fit(), "a", data=ITERATIVE["poisson"].data
    ),
    "predictive": lambda: plots.predictive(line.fit(), data=line.data),
    "predictive labels": lambda: plots.predictive(CONJUGATE["Categorical"].fit(), [0, 2, 2]),
    "learning rates": lambda: plots.learning_rates(ITERATIVE["logistic"].fit()),
    "descent": lambda: plots.descent(
        {"GD": line.fit(solver=GD(0.1)), "_SGD": line.fit(solver=SGD())}
    ),
    "losses": plots.losses,
}


@pytest.mark.parametrize("name", PICTURES)
def test_a_picture_is_labelled_fits_its_figure_and_changes_no_setting(name):
    plt.get_backend()
    before = dict(matplotlib.rcParams)
    ax = PICTURES[name]()
    ax.figure.canvas.draw()
    assert ax.get_xlabel() and (ax.get_ylabel() or "triangle" in name) and ax.has_data()
    box, page = ax.get_tightbbox(), ax.figure.bbox.padded(1)
    assert page.contains(box.x0, box.y0) and page.contains(box.x1, box.y1)
    assert dict(matplotlib.rcParams) == before


def lines(ax):
    return {line.get_label(): line for line in ax.lines}


def test_the_update_shows_the_three_densities_and_both_estimates():
    drawn = lines(rate([15], 20, P.Beta(8, 8)).plot())
    x = drawn["posterior"].get_xdata()
    assert_allclose(drawn["posterior"].get_ydata(), stats.beta.pdf(x, 23, 13), atol=1e-12)
    assert_allclose(drawn["prior"].get_ydata(), stats.beta.pdf(x, 8, 8), atol=1e-12)
    assert_allclose(drawn["likelihood (scaled)"].get_ydata(), stats.beta.pdf(x, 16, 6), atol=1e-3)
    assert {"MLE = 0.75", "MAP = 0.647"} <= set(drawn)


def test_the_window_follows_the_mass():
    assert np.ptp(PICTURES["narrow"]().get_xlim()) < 1e-5
    assert PICTURES["unbounded"]().get_ylim()[1] < 60
    assert "MLE = inf" in lines(PICTURES["infinite MLE"]())


def test_a_forest_is_ranked_and_cut():
    fit = rate([1, 5, 9, 3], 20, P.Beta(1, 1), by=list("abcd"))
    assert [t.get_text() for t in plots.forest(fit, top=3).get_yticklabels()] == list("cbd")
    assert [t.get_text() for t in plots.forest(fit, top=1, best="low").get_yticklabels()] == ["a"]


def test_odd_labels_are_shown_as_typed():
    shown = {entry.get_text() for entry in PICTURES["odd groups"]().get_legend().get_texts()}
    assert set(ODD[:3]) <= shown


def test_a_picture_draws_on_the_given_axes_in_the_users_style():
    with matplotlib.rc_context({"lines.linewidth": 4}):
        ax = Figure().subplots()
        assert coin.fit().plot(ax) is ax
    assert lines(ax)["posterior"].get_linewidth() == 4 and not plt.get_fignums()


def test_one_group_of_a_sampled_posterior_has_a_density():
    fit = ITERATIVE["lasso"].fit(by=[0, 1] * 12)
    x, y = lines(plots.update(fit, "a", group=1))["posterior"].get_data()
    assert np.trapezoid(x * y, x) == pytest.approx(fit.posterior.mean()[1, "a"], abs=0.02)


@pytest.mark.parametrize("by", [["a"] * 6, {"shop": ["a"] * 6, "year": [2020] * 6}])
def test_a_regression_with_a_single_group_has_its_curve(by):
    model = L.LogisticRegression(), P.Gaussian(sd=2), [0, 1, 0, 1, 1, 1]
    grouped = lines(bf.fit(*model, X=range(6), by=by).plot())
    plain = lines(bf.fit(*model, X=range(6)).plot())
    assert_allclose(grouped["MAP"].get_ydata(), plain["MAP"].get_ydata())


def test_contours_include_jeffreys_prior():
    fit = ITERATIVE["logistic"].fit(P.Jeffreys())
    ax = plots.contours(fit)
    assert "prior" in [entry.get_text() for entry in ax.get_legend().get_texts()]
    through_map = ax.collections[-1].get_paths()[-1].vertices
    assert np.linalg.norm(through_map - fit.map[["a", "b"]].to_numpy(), axis=1).min() < 0.02


@pytest.mark.parametrize("name", sorted(set(plots.__all__) - {"losses"}))
def test_a_picture_refuses_what_is_not_a_fit(name):
    with pytest.raises(bf.ModelError, match="first argument"):
        getattr(plots, name)([3])


def test_a_curve_needs_a_column():
    with pytest.raises(bf.ModelError, match="regression on a column"):
        plots.curve(coin.fit())


def test_two_narrow_modes_are_drawn_at_their_own_width():
    x = np.linspace(0, 6, 25)
    curve = L.NonlinearRegression(lambda x, a, w: a * np.sin(w * x), {"a": 1, "w": 1}, sd=0.3)
    fit = bf.fit(curve, P.Gaussian(0.1, sd=3), 2 * np.sin(1.3 * x), X=x)
    drawn = next(own for own in plots.update(fit, "w").lines if own.get_label() == "posterior")
    w, density = drawn.get_data()
    assert density[abs(abs(w) - 1.3) > 0.15].max() < 0.01 * density.max()
