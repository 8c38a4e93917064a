"""Long labels, mixed scales and many groups leave a picture readable."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import colors, pyplot
from numpy.testing import assert_allclose

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import plots
from bayesfit import priors as P
from bayesfit._drawing.labels import shortened_apart
from bayesfit.optimize import GD, SGD

SITES = [
    f"Northern regional distribution centre, building {i} (main warehouse)" for i in range(200)
]
ORANGE = "#E69F00"
rng = np.random.default_rng(0)
VISITS = rng.integers(5, 400, 200)
SALES = rng.binomial(VISITS, 0.25)
COLUMNS = pd.DataFrame(rng.normal(size=(60, 3)) * [1e-3, 1, 1e4], columns=["tiny", "plain", "vast"])
Y = COLUMNS @ [2e3, -1, 1e-4] + rng.normal(size=60)


def sites(n):
    return bf.fit(L.Binomial(), P.Beta(6, 20), SALES[:n], trials=VISITS[:n], by=SITES[:n])


def named_columns(**options):
    X = dict(zip(SITES, np.random.default_rng(1).normal(size=(5, 60))))
    return bf.fit(L.LinearRegression(sd=1), P.Gaussian(sd=1), Y, X=X, **options)


def texts(artists):
    return [artist.get_text() for artist in artists]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.lists(st.tuples(st.text("ab (2)", max_size=4), st.text("ab", max_size=2)), max_size=12),
    st.tuples(*[st.integers(0, 40)] * 3),
    st.sampled_from([24, 28, 32]),
)
def test_shortened_labels_all_differ_and_are_short(parts, lengths, max_length):
    start, middle, end = ("x" * length for length in lengths)
    labels = [start + first + middle + second + end for first, second in parts]
    short = shortened_apart(labels, max_length)
    assert len(set(short)) == len(labels)
    assert all(len(text) <= max_length + len(" (12)") for text in short)


def test_labels_that_print_alike_are_numbered():
    assert shortened_apart([1, "1", "1 (2)"]) == ["1", "1 (3)", "1 (2)"]


@pytest.mark.parametrize("n", [2, 200])
def test_a_forests_long_labels_keep_the_part_that_differs(n):
    fit = sites(n)
    shown = texts(plots.forest(fit).get_yticklabels())
    best = fit.posterior.mean().nlargest(30).index.get_level_values(0)
    for text, label in zip(shown, best, strict=True):
        assert f"building {SITES.index(label)} " in text


LEGENDS = {
    "two groups": lambda ax: sites(2).plot(ax),
    "six groups": lambda ax: sites(6).plot(ax),
    "posteriors": lambda ax: sites(5).posterior.plot(ax),
    "path": lambda ax: plots.path(named_columns(), ax=ax),
    "update": lambda ax: plots.update(named_columns(), ax=ax),
    "shrinkage": lambda ax: plots.shrinkage(sites(200), ax=ax),
    "priors": lambda ax: plots.compare_priors(
        sites(1), {name: P.Beta(i + 1, 3) for i, name in enumerate(SITES[:3])}, ax=ax
    ),
}


@pytest.mark.parametrize("layout", ["constrained", None])
@pytest.mark.parametrize("name", LEGENDS)
def test_a_legend_is_on_the_page_covers_nothing_and_repeats_no_entry(name, layout):
    figure, ax = pyplot.subplots(layout=layout)
    LEGENDS[name](ax)
    title = ax.set_title("A title")
    figure.canvas.draw()
    legend = ax.get_legend().get_window_extent()
    assert legend.y0 >= ax.bbox.y1
    assert all(figure.bbox.padded(1).contains(*corner) for corner in legend.corners())
    assert not legend.overlaps(title.get_window_extent())
    assert title.get_window_extent().y1 <= figure.bbox.y1
    entries = texts(ax.get_legend().get_texts())
    assert len(set(entries)) == len(entries)


@pytest.mark.parametrize("is_tightened", [False, True])
def test_legends_in_a_plain_grid_cover_no_other_axes_or_legend(is_tightened):
    figure, grid = pyplot.subplots(2, 2)
    for ax in grid.flat:
        plots.update(sites(1), ax=ax)
    if is_tightened:
        figure.tight_layout()
    figure.canvas.draw()
    boxes = [ax.bbox for ax in grid.flat] + [
        ax.get_legend().get_window_extent() for ax in grid.flat
    ]
    assert [box.padded(-1).count_overlaps(boxes) for box in boxes] == [1] * 8


def test_groups_of_one_size_are_ranked_and_named():
    fit = bf.fit(L.Binomial(), P.Beta(2, 2), [9, 1, 5], trials=20, by=list("abc"))
    ax = plots.shrinkage(fit)
    mle = dict(ax.lines[0].get_xydata())
    assert sorted(zip(ax.get_xticks(), texts(ax.get_xticklabels()))) == [
        (1, "b"),
        (2, "c"),
        (3, "a"),
    ]
    assert mle == {1: 0.05, 2: 0.25, 3: 0.45}


OF_SEVERAL_COLOURS = {
    "groups": lambda: sites(6).plot(),
    "posteriors": lambda: sites(6).posterior.plot(),
    "path": lambda: plots.path(named_columns()),
    "losses": plots.losses,
    "learning rates": lambda: plots.learning_rates(named_columns()),
    "descent": lambda: plots.descent(
        {"GD": named_columns(solver=GD()), "SGD": named_columns(solver=SGD())}
    ),
}


@pytest.mark.parametrize("name", OF_SEVERAL_COLOURS)
def test_only_a_prior_is_orange(name):
    prior_hue = colors.rgb_to_hsv(colors.to_rgb(ORANGE))[0]
    for line in OF_SEVERAL_COLOURS[name]().lines:
        hue, saturation, _ = colors.rgb_to_hsv(colors.to_rgb(line.get_color()))
        is_orange = saturation > 0.2 and abs(hue - prior_hue) < 0.08
        assert is_orange == ("prior" in line.get_label())


def shares_of_width(ax):
    """That each row's interval takes of the Axes."""
    ax.figure.canvas.draw()
    ends = [ax.transData.transform(row)[:, 0] for row in ax.collections[0].get_segments()]
    return np.ptp(ends, axis=1) / ax.bbox.width


def test_a_forest_of_mixed_units_shows_every_interval_and_gives_its_figures():
    fit = bf.fit(L.LinearRegression(), P.Weak(), Y, X=COLUMNS)
    ax = fit.plot()
    assert shares_of_width(ax).min() > 0.05
    assert texts(ax.get_yticklabels()) == list(COLUMNS)
    written = [text.translate(str.maketrans("[],", "   ")).split() for text in texts(ax.texts)]
    expected = fit.summary().loc[list(COLUMNS), ["map", "lower", "upper"]]
    assert_allclose(np.array(written, float), expected, rtol=5e-3)


def test_the_top_rows_of_mixed_units_do_not_depend_on_those_units():
    def kept(X):
        fit = bf.fit(L.LinearRegression(), P.Weak(), Y, X=X)
        return texts(plots.forest(fit, top=2).get_yticklabels())

    assert kept(COLUMNS) == kept(COLUMNS * [1e8, 1e-3, 1e-9])


def test_rates_that_differ_a_thousandfold_get_a_log_axis():
    fit = bf.fit(L.Poisson(), P.Jeffreys(), [9, 9, 9], exposure=[1, 30, 1000], by=list("abc"))
    ax = plots.forest(fit)
    assert ax.get_xscale() == "log" and shares_of_width(ax).min() > 0.05


@pytest.mark.parametrize("by", [None, ["a", "b"] * 30])
def test_a_path_of_mixed_units_is_that_of_standardised_columns(by):
    def slopes(X):
        fit = bf.fit(L.LinearRegression(sd=1), P.Standardized(P.Laplace(scale=1)), Y, X=X, by=by)
        return [line.get_ydata() for line in plots.path(fit).lines[:-1]]

    assert_allclose(slopes(COLUMNS), slopes(COLUMNS / COLUMNS.std(ddof=0)), atol=1e-6)


def test_whole_numbers_under_a_continuous_model_get_a_bar_each():
    days = np.repeat(range(8), 100)
    ax = plots.predictive(bf.fit(L.Gaussian(), P.Weak(), days), days)
    bars = {bar.get_center()[0]: bar.get_height() for bar in ax.patches if bar.get_height()}
    assert_allclose(list(bars.items()), [(day, 1 / 8) for day in range(8)], atol=1e-12)


def test_a_forests_figures_stay_inside_plain_axes_and_tell_an_intervals_ends_apart():
    figure, ax = pyplot.subplots()
    plots.forest(bf.fit(L.LinearRegression(), P.Flat(), Y + 3e6 * COLUMNS.tiny, X=COLUMNS), ax=ax)
    figure.canvas.draw()
    rightmost = max(ax.transData.transform(row)[1, 0] for row in ax.collections[0].get_segments())
    for text in ax.texts:
        box = text.get_window_extent()
        assert rightmost < box.x0 < box.x1 <= ax.bbox.x1
        assert len(set(text.get_text().translate(str.maketrans("[],", "   ")).split())) == 3


def test_axes_that_share_their_y_axis_stay_level():
    figure, (left, right) = pyplot.subplots(1, 2, sharey=True)
    plots.update(sites(1), ax=left)
    figure.canvas.draw()
    assert left.bbox.y1 == right.bbox.y1
