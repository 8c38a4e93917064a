"""`plot` of priors, posteriors and predictives, and `compare_priors`."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import same_color
from matplotlib.figure import Figure
from models import ALL, CONJUGATE, ITERATIVE
from numpy.testing import assert_allclose
from scipy import stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import plots
from bayesfit import priors as P
from bayesfit._drawing.canvas import POSTERIOR, PRIOR

ODD = ["$x^{", "_hidden", "<b>bold</b> $a$ $\\nope$", "a very long label " * 9]


class TwoHumps(P.Prior):
    def logpdf(self, x):
        return np.logaddexp(-20 * (x - 3) ** 2, -2 * (x + 3) ** 2)


class Reciprocal(P.Prior):
    support = bf.parameters.POSITIVE

    def logpdf(self, x):
        return -np.log(x)


def coin():
    return bf.fit(L.Binomial(), P.Beta(1, 1), [7], trials=10)


def votes(**options):
    return bf.fit(L.Categorical(), P.Dirichlet(1), ODD * 3 + ODD[:1] * 4, **options)


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def ticks(ax):
    return [text.get_text() for text in ax.get_yticklabels()]


PICTURES = {
    "poles": lambda: P.Beta(0.5, 0.5).plot(),
    "heavy": lambda: P.Cauchy(scale=1).plot(),
    "narrow": lambda: P.Gaussian(1e9, sd=1e-3).plot(),
    "point": lambda: P.Gaussian(1, sd=1e-30).plot(),
    "vague": lambda: P.InverseGamma(0.001, scale=0.001).plot(),
    "improper": lambda: P.Uniform(0, np.inf).plot(),
    "own and improper": lambda: Reciprocal().plot(),
    "own and scaled": lambda: TwoHumps().scaled(0.1).plot(),
    "standardized": lambda: P.Standardized(P.Laplace(scale=1)).plot(),
    "correlation": lambda: P.LKJ(2).plot(),
    "shares": lambda: P.Dirichlet(dict(zip(ODD, [0.5, 1, 3, 6]))).plot(),
    "mean and variance": lambda: P.NormalInverseGamma(1, kappa=2, shape=3, scale=4).plot(),
    "by name": lambda: P.ByName(dict.fromkeys(ODD, P.BoundaryAvoiding()), P.Weak()).plot(),
    "many names": lambda: P.ByName(dict.fromkeys(range(12), P.LKJ(1)), P.Flat()).plot(),
    "odd groups": lambda: P.Beta(dict(zip(ODD, [0.5, 2, 3, 4])), 3).plot(),
    "many groups": lambda: P.Beta(pd.Series(np.arange(1.0, 201)), 50).plot(),
    "categories": lambda: votes().predictive().plot(),
    "categories by group": lambda: votes(by=ODD * 4).predictive().plot(),
    "categories in many rows": lambda: votes(by=ODD * 4).predictive(by=ODD * 50).plot(),
    "large counts": lambda: bf.fit(L.Poisson(), P.Flat(), [3e9]).predictive().plot(),
    "odd priors": lambda: plots.compare_priors(
        coin(), dict(zip(ODD, [P.Flat(), P.Jeffreys(), P.Beta(5e3, 5e3), P.Uniform(0, 0.6)]))
    ),
}


@pytest.mark.parametrize("name", PICTURES)
def test_a_picture_fits_its_figure_and_its_legend_covers_no_curve(name):
    ax = PICTURES[name]()
    ax.figure.canvas.draw()
    assert ax.get_xlabel() and ax.get_ylabel()
    box, page = ax.get_tightbbox(), ax.figure.bbox.padded(1)
    assert page.contains(box.x0, box.y0) and page.contains(box.x1, box.y1)
    if ax.get_legend() is not None:
        covered = ax.get_legend().get_window_extent()
        for line in ax.lines:
            points = line.get_transform().transform(line.get_xydata())
            assert not covered.count_contains(points)


@pytest.mark.parametrize("name", [name for name in ALL if name not in ("huber", "hinge")])
def test_every_posterior_and_predictive_can_be_drawn(name):
    fit = ALL[name].fit()
    for distribution in (fit.posterior, fit.predictive(data=ALL[name].data[:2])):
        ax = Figure().subplots()
        assert distribution.plot(ax) is ax
        assert any(own.has_data() for own in (ax, *ax.child_axes))


def test_a_curve_is_the_density_in_the_colour_of_its_role():
    (line,) = P.Gamma(3, rate=2).plot().lines
    assert_allclose(line.get_ydata(), stats.gamma.pdf(line.get_xdata(), 3, scale=0.5), atol=1e-12)
    assert same_color(line.get_color(), PRIOR)
    ax = coin().posterior.plot()
    assert same_color(ax.lines[0].get_color(), POSTERIOR) and ax.get_xlabel() == "p"


def test_a_prior_of_ones_own_is_normalised():
    x, y = TwoHumps().plot().lines[0].get_data()
    area = np.sqrt(np.pi / 20) + np.sqrt(np.pi / 2)
    assert_allclose(y, np.exp(TwoHumps().logpdf(x)) / area, atol=1e-9)


def test_the_window_follows_the_mass():
    assert PICTURES["poles"]().get_ylim()[1] < 5
    assert 10 < PICTURES["heavy"]().get_xlim()[1] < 20
    assert np.ptp(PICTURES["narrow"]().get_xlim()) < 0.01
    ax = PICTURES["vague"]()
    x, y = ax.lines[0].get_data()
    assert ax.get_xscale() == "log"
    assert_allclose(y, np.log(10) * x * stats.invgamma.pdf(x, 0.001, scale=0.001))


def test_counts_are_stems_and_categories_are_bars():
    k, mass = coin().predictive(trials=6).plot().lines[0].get_data()
    assert k.tolist() == list(range(7))
    assert_allclose(mass, stats.betabinom.pmf(k, 6, 8, 4))
    ax = PICTURES["categories"]()
    widths = dict(zip(ticks(ax), (bar.get_width() for bar in ax.patches)))
    assert [widths[label] for label in ODD[:3]] == pytest.approx([0.4, 0.2, 0.2])


def test_draws_are_smoothed():
    posterior = ITERATIVE["lasso"].fit().posterior
    x, y = posterior.plot(parameter="a").lines[0].get_data()
    assert np.trapezoid(y, x) == pytest.approx(1, abs=0.01)
    assert np.trapezoid(x * y, x) == pytest.approx(posterior.mean()["a"], abs=0.02)


def test_parameters_share_an_axis_only_if_their_scales_are_alike():
    alike = P.Gaussian(sd={"a": 1, "b": 2}).plot().child_axes
    assert alike[0].get_xlim() == alike[1].get_xlim()
    narrow, wide = P.Gaussian(sd={"a": 1e-3, "b": 1e3}).plot().child_axes
    assert narrow.get_xlim()[1] < 0.01 and wide.get_xlim()[1] > 3000


def test_many_parameters_get_their_intervals():
    sds = np.arange(1.0, 13)
    ax = P.Gaussian(sd=sds).plot()
    uppers = [segment[1, 0] for segment in ax.collections[0].get_segments()]
    assert_allclose(uppers, stats.norm.ppf(0.975, scale=sds))
    assert legend(ax) == ["95% interval", "median"]


def test_a_second_curve_keeps_the_first_in_view():
    ax = P.Gaussian(50, sd=5).plot(P.Gaussian(sd=1).plot())
    assert ax.get_xlim()[0] < -3 and ax.get_xlim()[1] > 65 and ax.get_ylim()[1] > 0.39
    assert not same_color(*(line.get_color() for line in ax.lines))


def test_one_parameter_can_be_chosen():
    fit = CONJUGATE["LinearRegression"].fit(by=[0, 1] * 12)
    assert fit.posterior.plot().get_xlabel() == "a"
    assert fit.posterior.plot(parameter="b").get_xlabel() == "b"
    named = P.ByName({"b": P.HalfNormal(sd=1)}, default=P.Flat())
    assert legend(named.plot(parameter="b")) == ["HalfNormal(sd=1)"]
    for distribution in (fit.posterior, named):
        with pytest.raises(bf.ModelError, match="no parameter 'c'"):
            distribution.plot(parameter="c")


@pytest.mark.parametrize(
    ("prior", "mend"),
    [
        (P.Flat(), "plots.update"),
        (P.Jeffreys(), "plots.update"),
        (P.Weak(), "plots.update"),
        (P.Hierarchical(P.Beta), "plots.group_sd"),
        (P.Dirichlet(2), r"Dirichlet\(\[2\] \* 3\)"),
        (P.ByName({}), "names no prior"),
        (P.Standardized(P.Laplace), "instance"),
    ],
    ids=repr,
)
def test_a_prior_without_a_density_says_what_to_do(prior, mend):
    with pytest.raises(bf.ModelError, match=mend):
        prior.plot()


def test_a_distribution_loads_matplotlib_only_to_be_drawn():
    code = "import sys, bayesfit; bayesfit.priors.Beta(2, 2).mode(); print(*sys.modules)"
    assert "matplotlib" not in subprocess.check_output([sys.executable, "-c", code], text=True)


# Several priors in one picture


def long_curves(ax, style):
    lines = [line for line in ax.lines if line.get_linestyle() == style]
    return [line.get_data() for line in lines if len(line.get_xdata()) > 2]


def test_each_prior_has_its_posterior_and_map_beside_one_likelihood():
    shapes = [(2, 2), (12, 12), (2, 8)]
    ax = plots.compare_priors(coin(), [P.Beta(*own) for own in shapes])
    drawn = zip(shapes, long_curves(ax, ":"), long_curves(ax, "-"), strict=True)
    for (a, b), (x, prior), (_, posterior) in drawn:
        assert_allclose(prior, stats.beta.pdf(x, a, b), atol=1e-12)
        assert_allclose(posterior, stats.beta.pdf(x, a + 7, b + 3), atol=1e-12)
    ((x, likelihood),) = long_curves(ax, "--")
    assert_allclose(likelihood, stats.beta.pdf(x, 8, 4), atol=1e-3)
    assert {"MLE = 0.7", "Beta(a=2, b=8): MAP = 0.444"} <= set(legend(ax))


def test_a_slope_is_compared_under_priors_that_are_not_conjugate():
    x, y = np.array([1.0, 2, 3]), np.array([1.0, 3, 2.5])
    fit = bf.fit(L.LinearRegression(sd=1, intercept=False), P.Flat(), y, X=x)
    ax = plots.compare_priors(fit, [P.Laplace(scale=0.2), P.Cauchy(scale=0.2)], "x0")
    for prior, (b, drawn) in zip([stats.laplace, stats.cauchy], long_curves(ax, "-"), strict=True):
        product = prior.pdf(b, scale=0.2) * stats.norm.pdf(y, b[:, None] * x).prod(1)
        assert_allclose(drawn, product / np.trapezoid(product, b), rtol=1e-3)


def test_fits_that_differ_only_in_their_priors_can_be_given():
    line = CONJUGATE["LinearRegression"]
    fits = {"flat": line.fit(P.Flat()), "weak": line.fit(P.Weak()), "conjugate": line.fit()}
    ax = plots.compare_priors(fits, parameter="b")
    assert ax.get_xlabel() == "b" and len(long_curves(ax, "-")) == 3
    with pytest.raises(bf.ModelError, match=r"Under the prior 'weak'.*noise_sd"):
        plots.compare_priors(fits, parameter="noise_variance")


def test_a_pooled_group_is_compared_with_its_unpooled_self():
    fits = [
        CONJUGATE["Gaussian"].fit(prior, by=list("abcd") * 6)
        for prior in (P.Hierarchical(P.Gaussian), P.Flat())
    ]
    assert len(long_curves(plots.compare_priors(fits, group="b"), "-")) == 2
    spreads = [P.Hierarchical(P.Gaussian, spread=P.HalfNormal(sd=sd)) for sd in (0.3, 3)]
    assert plots.compare_priors(fits[0], spreads, "spread").get_xlabel() == "spread"


@pytest.mark.filterwarnings("ignore::bayesfit.FitWarning")
def test_a_prior_without_a_posterior_is_named():
    fit = bf.fit(L.LogisticRegression(), P.Weak(), [0, 0, 0, 1, 1, 1], X=range(6))
    ax = plots.compare_priors(fit, [P.Flat(), P.Weak()])
    assert "Flat(): MAP = inf, no posterior density" in legend(ax)
    with pytest.raises(bf.ModelError, match="None of these"):
        plots.compare_priors(fit, [P.Flat()])


def test_what_cannot_be_compared_is_refused():
    fit, line = coin(), CONJUGATE["LinearRegression(sd)"]
    other_column = line.fit(data=line.data.assign(a=2 * line.data.a))
    for arguments, message in [
        ((fit,), "in a list or by name"),
        ((fit, P.Flat()), "in a list or by name"),
        ((fit, []), "in a list or by name"),
        (([fit, fit], [P.Flat()]), "must be one fit"),
        ((fit, [P.Flat()] * 7), "Over 6"),
        ((fit, [P.Gaussian(sd=1)]), "cannot be a prior"),
        (([fit, fit.update([1], trials=2)],), "differ in their data"),
        (([line.fit(), other_column],), "differ in their data"),
        (([line.fit(), CONJUGATE["LinearRegression"].fit()],), "differ in their likelihoods"),
    ]:
        with pytest.raises(bf.ModelError, match=message):
            plots.compare_priors(*arguments)
