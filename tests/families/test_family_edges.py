"""MLEs that are infinite or on a boundary, responses that are refused, and unusual dtypes."""

import warnings

import numpy as np
import pandas as pd
import pytest
from families.cases import NEW, each
from numpy import inf, log, nan
from numpy.testing import assert_allclose
from scipy import special, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P

COUNTS = L.NegativeBinomialRegression()
HEAVY = L.StudentTRegression()
AMOUNTS = L.GammaRegression()
LOG_NORMAL = L.LogNormalRegression()
WEIBULL = L.WeibullRegression()
ORDINAL = L.OrdinalRegression()
PROBIT = L.LogisticRegression(link="probit")
CLOGLOG = L.LogisticRegression(link="cloglog")

HALVES = [0] * 4 + [1] * 4
EVENTS = np.array([3, 5, 9, 4])
NO_EVENTS_IN_A_GROUP = {"y": [*EVENTS, 7, 7, 7, 7], "X": HALVES, "censored": HALVES}
ALL_CENSORED = {"y": [3, 5, 9], "censored": [1, 1, 1]}
LAST_IS_THE_EVENT = {"y": [3, 5, 9], "censored": [1, 1, 0]}
SEPARATED = {"y": [0, 0, 0, 1, 1, 1], "X": range(6)}
FINITE = object()
"""Stands for an estimate of which no more is asked."""

# The likelihood, the data, the MLE and its note.
EDGES = {
    "counts that vary too little": (
        COUNTS,
        {"y": [2, 3, 3, 4, 5, 6, 6, 7], "X": HALVES},
        {"intercept": log(3), "x0": log(2), "dispersion": 0},
        "boundary",
    ),
    "counts that are all zero": (
        COUNTS,
        {"y": [0] * 8},
        {"intercept": -inf, "dispersion": nan},
        "separation",
    ),
    "a group of zero counts": (
        COUNTS,
        {"y": [1, 9, 0, 20, 0, 0, 0, 0], "X": HALVES},
        {"intercept": log(7.5), "x0": -inf, "dispersion": FINITE},
        "separation",
    ),
    "light tails": (
        HEAVY,
        {"y": range(1, 8)},
        {"intercept": 4, "noise_scale": 2, "df": inf},
        "boundary",
    ),
    "weibull, all censored": (
        WEIBULL,
        ALL_CENSORED,
        {"intercept": inf, "shape": nan},
        "separation",
    ),
    "log-normal, all censored": (
        LOG_NORMAL,
        ALL_CENSORED,
        {"intercept": inf, "noise_variance": nan},
        "separation",
    ),
    "weibull, one event at the end": (
        WEIBULL,
        LAST_IS_THE_EVENT,
        {"intercept": log(9), "shape": inf},
        "exact_fit",
    ),
    "log-normal, one event at the end": (
        LOG_NORMAL,
        LAST_IS_THE_EVENT,
        {"intercept": log(9), "noise_variance": 0},
        "exact_fit",
    ),
    "weibull, a group without events": (
        WEIBULL,
        NO_EVENTS_IN_A_GROUP,
        {"intercept": FINITE, "x0": inf, "shape": FINITE},
        "separation",
    ),
    "log-normal, a group without events": (
        LOG_NORMAL,
        NO_EVENTS_IN_A_GROUP,
        {"intercept": log(EVENTS).mean(), "x0": inf, "noise_variance": log(EVENTS).var()},
        "separation",
    ),
    "an empty middle category": (
        L.OrdinalRegression([1, 2, 3]),
        {"y": [1, 3, 3, 3]},
        {"cut[1|2]": special.logit(1 / 4), "cut[2|3]": special.logit(1 / 4)},
        "boundary",
    ),
    "empty end categories": (
        L.OrdinalRegression([0, 1, 2, 3]),
        {"y": [1, 2, 2, 2]},
        {"cut[0|1]": -inf, "cut[1|2]": special.logit(1 / 4), "cut[2|3]": inf},
        "boundary",
    ),
    "only the top category": (
        L.OrdinalRegression([1, 2, 3]),
        {"y": [3] * 5},
        {"cut[1|2]": -inf, "cut[2|3]": -inf},
        "boundary",
    ),
    "separated categories": (
        ORDINAL,
        {"y": [1, 1, 2, 2, 3, 3], "X": range(6)},
        {"x0": inf, "cut[1|2]": inf, "cut[2|3]": inf},
        "separation",
    ),
    "a group in the top category": (
        ORDINAL,
        {"y": [1, 2, 3, 3, 3, 3, 3, 3], "X": HALVES},
        {"x0": inf, "cut[1|2]": FINITE, "cut[2|3]": FINITE},
        "separation",
    ),
    "probit, separated": (PROBIT, SEPARATED, {"intercept": -inf, "x0": inf}, "separation"),
    "cloglog, separated": (CLOGLOG, SEPARATED, {"intercept": -inf, "x0": inf}, "separation"),
    "probit, a group of failures": (
        PROBIT,
        {"y": [0, 1, 1, 1, 0, 0, 0, 0], "X": HALVES},
        {"intercept": stats.norm.ppf(3 / 4), "x0": -inf},
        "separation",
    ),
    "cloglog, a group of successes": (
        CLOGLOG,
        {"y": [0, 1, 1, 1, 1, 1, 1, 1], "X": HALVES},
        {"intercept": stats.gumbel_l.ppf(3 / 4), "x0": inf},
        "separation",
    ),
    "constant amounts": (AMOUNTS, {"y": [2] * 5}, {"intercept": log(2), "shape": inf}, "exact_fit"),
    "constant lifetimes": (
        WEIBULL,
        {"y": [2] * 5},
        {"intercept": log(2), "shape": inf},
        "exact_fit",
    ),
    "constant measurements": (
        HEAVY,
        {"y": [3] * 6},
        {"intercept": 3, "noise_scale": 0, "df": nan},
        "exact_fit",
    ),
}


def estimates(likelihood, prior, data, which):
    """The estimates, the fit's notes, and the messages of its warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", bf.FitWarning)
        fit = bf.fit(likelihood, prior, **data)
        found = getattr(fit, which)
        return found, fit.notes, [str(warning.message) for warning in caught]


@pytest.mark.parametrize("edge", EDGES)
def test_an_mle_at_an_edge_is_given_for_each_parameter_with_a_note(edge):
    likelihood, data, expected, code = EDGES[edge]
    mle, notes, _ = estimates(likelihood, P.Flat(), data, "mle")
    assert mle.index.tolist() == list(expected)
    for name, value in expected.items():
        if value is FINITE:
            assert np.isfinite(mle[name])
        else:
            assert_allclose(mle[name], value, rtol=1e-6)
    assert code in [note.code for note in notes]
    said = " ".join(note.message for note in notes)
    if isinstance(likelihood, L.OrdinalRegression) and code == "boundary":
        empty = sorted(set(likelihood.categories) - set(data["y"]))
        assert f"No row is {', '.join(map(str, empty))}," in said
    else:
        assert all(name in said for name in mle.index[np.isinf(mle)])


@pytest.mark.parametrize("edge", [edge for edge in EDGES if EDGES[edge][-1] == "separation"])
def test_a_flat_prior_warns_that_its_map_is_infinite(edge):
    likelihood, data, _, _ = EDGES[edge]
    found, _, warned = estimates(likelihood, P.Flat(), data, "map")
    assert np.isinf(found).any()
    assert all(name in " ".join(warned) for name in found.index[np.isinf(found)])


def proper_prior(name, position):
    if name.startswith("noise"):  # it must vanish at 0 faster than an exact fit's density grows
        return P.InverseGamma(2, scale=1)
    if name in ("dispersion", "shape", "df"):
        return P.Gamma(2, rate=1)
    return P.Gaussian(position if name.startswith("cut") else 0, sd=2)


@pytest.mark.parametrize("edge", [edge for edge in EDGES if edge != "only the top category"])
def test_a_proper_prior_gives_a_finite_map_where_the_mle_is_at_an_edge(edge):
    likelihood, data, names, _ = EDGES[edge]
    prior = P.ByName({name: proper_prior(name, k) for k, name in enumerate(names)})
    found, _, warned = estimates(likelihood, prior, data, "map")
    assert not warned
    assert (abs(found) < 20).all()
    assert (found.filter(regex="noise|dispersion|shape|df") > 1e-3).all()


def test_normal_priors_give_finite_cut_points_if_all_rows_are_in_the_top_category():
    likelihood, data, _, _ = EDGES["only the top category"]
    prior = P.ByName({"cut[1|2]": P.Gaussian(-5, sd=1), "cut[2|3]": P.Gaussian(0, sd=1)})
    (low, high), _, _ = estimates(likelihood, prior, data, "map")
    assert low == pytest.approx(-5, abs=1e-6)
    assert -high == pytest.approx(len(data["y"]) * stats.logistic.cdf(high), abs=1e-6)


@pytest.mark.parametrize(
    ("edge", "expected"),
    [
        (
            "counts that vary too little",
            stats.poisson.logpmf([2, 3, 3, 4, 5, 6, 6, 7], np.repeat([3, 6], 4)).sum(),
        ),
        ("light tails", stats.norm.logpdf(range(1, 8), 4, 2).sum()),
    ],
)
def test_at_its_limit_a_family_has_the_likelihood_of_the_simpler_one(edge, expected):
    likelihood, data, _, _ = EDGES[edge]
    assert bf.fit(likelihood, P.Flat(), **data).log_likelihood() == pytest.approx(expected, 1e-10)


@pytest.mark.parametrize(
    ("likelihood", "y", "inputs", "message"),
    [
        (COUNTS, [1, -2, 3], {}, "-2 in row 1.*count"),
        (COUNTS, [1, 2.5, 3], {}, "2.5 in row 1.*count"),
        (COUNTS, [1, 2, 3], {"exposure": [1, 0, 1]}, "row 1.*must be above 0"),
        (COUNTS, [1, 2, 3], {"exposure": [1, -1, 1]}, "row 1.*cannot be negative"),
        (AMOUNTS, [1, 0, 3], {}, "0 in row 1.*must be above 0"),
        (AMOUNTS, [1, -2, 3], {}, "-2 in row 1.*must be above 0"),
        (WEIBULL, [0, 2, 3], {}, "0 in row 0.*unless the row is censored"),
        (WEIBULL, [1, -2, 3], {"censored": [0, 1, 0]}, "-2 in row 1.*cannot be negative"),
        (WEIBULL, [1, 2, 3], {"censored": [0, 2, 1]}, "'censored' has 2 in row 1"),
        (LOG_NORMAL, [0, 2, 3], {}, "0 in row 0.*unless the row is censored"),
        (LOG_NORMAL, [1, -2, 3], {}, "-2 in row 1.*cannot be negative"),
        (HEAVY, [1, inf, 3], {}, "inf in row 1"),
        (HEAVY, ["a", "b", "c"], {}, "'a' in row 0"),
        (PROBIT, [1, 5, 0], {"trials": [2, 2, 2]}, "5 in row 1.*more than the 2 trials"),
        (CLOGLOG, [1, -1, 0], {"trials": [2, 2, 2]}, "-1 in row 1.*count"),
        (ORDINAL, ["low", "mid", "high"], {}, "order .* is not known.*categories="),
        (ORDINAL, [2, 2, 2], {}, "two or more categories"),
        (ORDINAL, range(40), {}, "can have 31 categories, but y has 40"),
        (L.OrdinalRegression([1, 2]), [1, 3, 2], {}, "3 in row 1.*categories are 1, 2"),
    ],
)
def test_an_impossible_row_is_refused_with_its_cause(likelihood, y, inputs, message):
    with pytest.raises(bf.DataError, match=message):
        bf.fit(likelihood, P.Flat(), y, **inputs)


@pytest.mark.parametrize("df", [0, -1, nan, [3, 4]])
def test_impossible_degrees_of_freedom_are_refused(df):
    with pytest.raises(bf.ModelError, match="df"):
        bf.fit(L.StudentTRegression(df), P.Flat(), [1, 2, 4])


@each(NEW)
@pytest.mark.parametrize(
    ("whole", "real", "flag"),
    [("Int64", "Float64", "boolean"), ("int8", "float32", "uint8"), ("uint8", "float16", "Int8")],
)
def test_nullable_and_narrow_dtypes_give_the_same_fit(case, whole, real, flag):
    data = case.simulate(40)
    if case.input == "trials":  # so that a sum of two would overflow a byte
        data["trials"] *= 30
        data["y"] = case.rows(case.truth([0.7]), data).rvs(random_state=np.random.default_rng(0))
    dtypes = {name: {"i": whole, "f": real, "b": flag}[data[name].dtype.kind] for name in data}
    narrow = data.astype(dtypes)
    expected = case.fit(P.Flat(), narrow.astype(data.dtypes))
    fit = case.fit(P.Flat(), narrow)
    assert fit.mle.to_dict() == pytest.approx(expected.mle.to_dict(), rel=1e-12)
    assert fit.log_likelihood() == pytest.approx(expected.log_likelihood(), rel=1e-12)


def test_an_unordered_categorical_is_no_scale_though_its_levels_are_not_sorted():
    said = ["good", "poor", "fair", "poor"]
    as_they_came = pd.Categorical(said, categories=["good", "poor", "fair"])
    with pytest.raises(bf.DataError, match="order of"):
        bf.fit(L.OrdinalRegression(), P.Flat(), as_they_came)


@pytest.mark.parametrize(
    "y", [pd.Categorical([3, 1, 2, 1], categories=[3, 1, 2]), np.array([3, 1, 2, 1], "float16")]
)
def test_numbers_are_ordered_by_their_size_however_they_are_stored(y):
    cuts = bf.fit(L.OrdinalRegression(), P.Flat(), y).mle
    assert cuts.to_dict() == pytest.approx({"cut[1|2]": 0, "cut[2|3]": np.log(3)}, abs=1e-7)


def test_other_labels_for_censoring_get_advice_that_can_be_followed():
    with pytest.raises(bf.DataError, match="the one that means censored"):
        bf.fit(L.WeibullRegression(), P.Flat(), [1, 2, 3], censored=["alive", "dead", "dead"])


@pytest.mark.parametrize("amount", [0.01, 2.8, 3, 55, 100, 1000])
def test_equal_amounts_have_an_infinite_shape_however_their_log_is_rounded(amount):
    fit = bf.fit(L.GammaRegression(), P.Flat(), [amount] * 3)
    assert fit.mle["shape"] == np.inf
    assert [note.code for note in fit.notes] == ["exact_fit"]
