"""What every built-in family must do, against scipy.stats and brute-force quadrature."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from families.cases import CASES, CLASSES, each
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, interpolate, optimize, stats

from bayesfit import families as F
from bayesfit import priors as P

LEVEL = 1e-3
"""Of each seeded test of fit."""
SIZES = {"trials": 4.0, "exposure": 2.5}
LIFETIMES = ["log_normal", "weibull"]


def test_every_public_family_is_in_the_battery():
    public = {getattr(F, name) for name in F.__all__} - {F.Family}
    assert {type(case.family) for case in CASES.values()} == public


# The density


def size_of(case):
    return {case.input: SIZES[case.input]} if case.input in SIZES else {}


def keywords(case):
    if isinstance(case.family, F.Ordinal):
        return {"cuts": np.array(list(case.auxiliary.values()))}
    return case.auxiliary | size_of(case)


def predictors(case, eta, rows):
    """With a line for each predictor and a column for each row."""
    return np.outer(eta * np.array([1, -0.5])[: case.outputs], np.ones(rows))


def scipys(case, eta):
    return case.scipy(*predictors(case, eta, 1)[:, 0], *case.auxiliary.values(), **size_of(case))


def logpdf(case, y, eta, **more):
    y = np.atleast_1d(y)
    return case.family.logpdf(y, predictors(case, eta, len(y)), **keywords(case), **more).ravel()


def outcomes(case, eta):
    """Values of y from one tail to the other."""
    if case.has_classes:
        return np.array(CLASSES)
    if case.input == "trials":
        return np.arange(SIZES["trials"] + 1)
    return scipys(case, eta).ppf([1e-9, 0.01, 0.3, 0.5, 0.9, 1 - 1e-9])


@each(CASES)
@pytest.mark.parametrize("eta", [-3.0, 0.0, 0.4, 2.0])
def test_the_density_is_scipys(case, eta):
    y = outcomes(case, eta)
    expected = case.log_density(scipys(case, eta), y)
    assert_allclose(logpdf(case, y, eta), expected, rtol=1e-10, atol=1e-12)


@each(LIFETIMES)
def test_a_censored_row_has_scipys_chance_of_lasting_longer(case):
    y = np.array([0, 1e-6, 0.5, 0.5, 3, 3, 1e4])
    censored = np.array([1, 1, 1, 0, 0, 1, 1], bool)
    expected = np.where(censored, scipys(case, 0.4).logsf(y), scipys(case, 0.4).logpdf(y))
    assert_allclose(logpdf(case, y, 0.4, censored=censored), expected, rtol=1e-10, atol=1e-15)


@pytest.mark.parametrize(
    ("name", "link"),
    [("logit", stats.logistic), ("probit", stats.norm), ("cloglog", stats.gumbel_l)],
)
@pytest.mark.parametrize("eta", [-400.0, -31.0, -29.0, 29.0, 31.0, 200.0])
def test_a_link_keeps_the_log_of_a_chance_that_would_round_to_0_or_1(name, link, eta):
    found = CASES[name].family.logpdf(np.array([0.0, 1.0]), np.full(2, eta))
    assert_allclose(found, [link.logsf(eta), link.logcdf(eta)], rtol=1e-12, atol=1e-15)


@pytest.mark.parametrize("eta", [-300.0, -40.0, -20.0, -4.0, 20.0])
def test_a_count_far_from_its_mean_keeps_its_digits(eta):
    """With a dispersion of 1 the count is geometric, and its log odds of going on are eta."""
    y = np.array([0.0, 1.0, 7.0, 1000.0])
    expected = y * stats.logistic.logcdf(eta) + stats.logistic.logsf(eta)
    found = F.NegativeBinomial().logpdf(y, np.full(4, eta), dispersion=1.0)
    assert_allclose(found, expected, rtol=1e-12, atol=1e-14)


@each(CASES)
@pytest.mark.parametrize("eta", [-1.0, 1.5])
def test_the_density_sums_or_integrates_to_one(case, eta):
    if case.discrete:
        y = np.arange(2000.0) if case.input == "exposure" else outcomes(case, eta)
        total = np.exp(logpdf(case, y, eta)).sum()
    else:
        lowest, _ = scipys(case, eta).support()
        total, _ = integrate.quad(
            lambda y: np.exp(logpdf(case, y, eta)).item(), lowest, np.inf, epsabs=1e-10
        )
    assert total == pytest.approx(1, abs=1e-8)


@each(CASES)
def test_a_fits_log_likelihood_is_scipys_with_all_constants(case):
    data = case.simulate(30)
    fit = case.fit(P.Flat(), data)
    for parameters in (fit.mle, pd.Series(case.truth([0.7]), fit.mle.index)):
        expected = case.log_likelihood(parameters.to_numpy(), data)
        assert fit.log_likelihood(parameters) == pytest.approx(expected, abs=1e-9)


# Derivatives


def assert_is_slope(found, function, eta, output):
    """Against a five-point difference, allowing for the round-off in the values that it takes."""
    step = 1e-3
    shift = step * np.eye(len(eta))[:, [output]]
    values = np.array([function(eta + k * shift) for k in (-2, -1, 1, 2)]).reshape(4, -1)
    expected = np.array([1, -8, 8, -1]) @ values / (12 * step)
    round_off = 100 * np.finfo(float).eps * (1 + abs(values).max(0)) / step
    assert np.isfinite(found).all()
    assert (abs(found - expected) <= 1e-7 * abs(expected) + round_off).all(), (found, expected)


@each(CASES)
@given(eta=st.floats(-40, 40))
@example(eta=0.4)
@example(eta=-30.0)
@example(eta=30.0)
@example(eta=-100.0)
@example(eta=100.0)
def test_derivatives_are_differences_of_the_density_far_into_the_tails(case, eta):
    family, y, others = case.family, outcomes(case, 0.4), keywords(case)
    if case.input == "censored":
        others["censored"] = np.repeat([False, True], len(y))
        y = np.tile(y, 2)
    at = predictors(case, eta, len(y))
    first, second = family.derivatives(y, at, **others)
    for k in range(case.outputs):
        assert_is_slope(first[k], lambda at: family.logpdf(y, at, **others), at, k)
        for j in range(case.outputs):
            mixed = family.mixed_derivative(second, k, j)
            assert_is_slope(mixed, lambda at, k=k: family.derivatives(y, at, **others)[0][k], at, j)


@each(CASES)
def test_the_solvers_shortcuts_agree_with_scipys_density(case):
    family, y, others = case.family, outcomes(case, 0.4), keywords(case)
    inputs = {name: np.full(len(y), size) for name, size in size_of(case).items()}
    if case.input == "censored":
        inputs["censored"] = np.arange(len(y)) % 2 == 1
    others |= inputs

    def expected(at):
        rows = case.scipy(*at, *case.auxiliary.values(), **size_of(case))
        return case.log_density(rows, y, inputs.get("censored", False))

    at = predictors(case, -0.3, len(y))
    kernel, score = family.kernel_and_score(y, at, **others)
    for found in (kernel, family.log_kernel(y, at, **others)):
        whole = found.ravel() + family.log_constant(y, **inputs)
        assert_allclose(whole, expected(at), rtol=1e-10, atol=1e-12)
    for found in (score, family.score(y, at, **others)):
        for k in range(case.outputs):
            assert_is_slope(found[k], expected, at, k)


# Draws


@each(CASES)
def test_draws_follow_scipys_distribution(case):
    n = 20_000
    eta = predictors(case, 0.4, 1).T if case.has_classes else np.array([0.4])
    rng = np.random.default_rng(0)
    draws = case.family.distribution(eta, **keywords(case)).sample(rng, n)
    draws = np.ravel(draws.argmax(-1) if case.has_classes else draws)
    oracle = scipys(case, 0.4)
    if not case.discrete:
        assert stats.kstest(draws, oracle.cdf).pvalue > LEVEL
        return
    top = int(np.quantile(draws, 0.99))  # shares a cell with the rarer values above it
    counts = np.bincount(np.minimum(draws, top).astype(int))
    shares = np.diff([0, *oracle.cdf(np.arange(top)), 1])
    assert stats.chisquare(counts, n * shares).pvalue > LEVEL


# The posterior


def is_positive(name):
    return name in ("dispersion", "noise_scale", "df", "shape", "noise_variance")


def proper_priors(case, names):
    """A prior for the library, and SciPy's distribution for each parameter."""
    named, oracles = {}, []
    for name in names:
        typical = case.auxiliary.get(name, 0.2)
        if is_positive(name):
            named[name] = P.Gamma(5, rate=5 / typical)
            oracles.append(stats.gamma(5, scale=typical / 5))
        else:
            named[name] = P.Gaussian(typical, sd=0.6)
            oracles.append(stats.norm(typical, 0.6))
    return P.ByName(named), oracles


class Grid:
    """The posterior on an even grid, which is in the log of each positive parameter."""

    def __init__(self, case, data, names, priors):
        self.in_logs = [is_positive(name) for name in names]

        def log_joint(point):
            values = [np.exp(u) if log else np.asarray(u) for u, log in zip(point, self.in_logs)]
            log_prior = sum(prior.logpdf(value) for prior, value in zip(priors, values))
            jacobian = sum(u for u, log in zip(point, self.in_logs) if log)
            at = [np.asarray(value)[..., None] for value in values]
            return case.log_likelihood(at, data) + log_prior + jacobian

        start = [np.log(p.mean()) if log else p.mean() for p, log in zip(priors, self.in_logs)]
        mode = optimize.minimize(lambda point: -log_joint(point), start, method="Nelder-Mead").x
        moves = 0.01 * np.eye(len(mode))
        falls = [2 * log_joint(mode) - log_joint(mode + m) - log_joint(mode - m) for m in moves]
        sds = 0.01 / np.sqrt(falls)
        self.axes = [centre + sd * np.linspace(-11, 11, 45) for centre, sd in zip(mode, sds)]
        joint = np.exp(log_joint(np.meshgrid(*self.axes, indexing="ij", sparse=True)))
        self.log_evidence = np.log(joint.sum() * np.prod([u[1] - u[0] for u in self.axes]))
        every = set(range(len(mode)))
        self.marginals = [joint.sum(tuple(every - {k})) / joint.sum() for k in sorted(every)]
        assert max(shares[[0, -1]].max() for shares in self.marginals) < 1e-5, "too narrow a grid"

    def mean_and_sd(self, k):
        values = np.exp(self.axes[k]) if self.in_logs[k] else self.axes[k]
        mean = self.marginals[k] @ values
        return mean, np.sqrt(self.marginals[k] @ (values - mean) ** 2)

    def interval(self, k):
        area = interpolate.CubicSpline(self.axes[k], self.marginals[k]).antiderivative()
        ends = [area.solve(p * area(self.axes[k][-1]), extrapolate=False) for p in (0.025, 0.975)]
        return np.ravel(np.exp(ends) if self.in_logs[k] else ends)


def parameter_names(case, columns):
    return case.fit(P.Flat(), case.simulate(40, columns)).map.index


ACCURACY = {
    "quadrature": (1e-3, 1e-3),
    "adaptive quadrature": (0.007, 3 * 0.007),  # it stops at a standard error of 0.007 in each
    "normal approximation": (0.03, 0.03),
}
"""By method, in sds for a mean or an sd, and in widths for an end of an interval."""
AFFORDABLE = [
    pytest.param(case, columns, id=f"{name}-{columns}")
    for name, case in CASES.items()
    for columns in (0, 1)
    if len(case.truth([0] * columns)) <= 3
]


@pytest.mark.parametrize(("case", "columns"), AFFORDABLE)
def test_the_posterior_and_the_evidence_are_those_of_a_grid(case, columns):
    data = case.simulate(20, columns, seed=1)
    names = parameter_names(case, columns)
    prior, oracles = proper_priors(case, names)
    fit = case.fit(prior, data)
    grid = Grid(case, data, names, oracles)
    summary = fit.summary()
    in_sds, in_widths = ACCURACY[fit.diagnostics.posterior.method]
    for k, (_, row) in enumerate(summary.iterrows()):
        mean, sd = grid.mean_and_sd(k)
        assert_allclose(row[["mean", "sd"]], [mean, sd], rtol=0, atol=in_sds * sd)
        ends = grid.interval(k)
        assert_allclose(row[["lower", "upper"]], ends, rtol=0, atol=in_widths * np.ptp(ends))
    expected = grid.log_evidence
    if isinstance(case.family, F.Ordinal):  # the prior is that given cut points in order
        low, high = oracles[-2:]
        expected -= stats.norm.logsf(0, high.mean() - low.mean(), np.hypot(low.std(), high.std()))
    assert fit.log_evidence == pytest.approx(expected, abs=4 * fit.log_evidence_error + 1e-6)


@pytest.mark.slow
@each(CASES)
def test_the_truths_rank_in_its_posterior_is_uniform(case):
    """Simulation-based calibration, with a group of `by` for each data set."""
    sets = 24
    rng = np.random.default_rng(0)
    names = parameter_names(case, 0)
    prior, oracles = proper_priors(case, names)
    truths = np.column_stack([oracle.rvs(2 * sets, random_state=rng) for oracle in oracles])
    if isinstance(case.family, F.Ordinal):
        truths = truths[truths[:, 0] < truths[:, 1]]
    truths = truths[:sets]
    data = pd.concat(
        [case.simulate(15, 0, rng, truth).assign(set=k) for k, truth in enumerate(truths)],
        ignore_index=True,
    )
    fit = case.fit(prior, data, by="set")
    ranks = np.reshape(fit.posterior.cdf(pd.Series(truths.ravel(), fit.map.index)), truths.shape)
    for of_parameter in ranks.T:
        assert stats.kstest(of_parameter, "uniform").pvalue > LEVEL
        # This sees a posterior that is too wide or too narrow sooner than the largest gap does.
        squares = (stats.norm.ppf(of_parameter) ** 2).sum()
        assert LEVEL / 2 < stats.chi2.cdf(squares, sets) < 1 - LEVEL / 2


# Units


@each(CASES)
@pytest.mark.parametrize(("unit", "origin"), [(1e-6, 0), (1e6, 0), (-1, 1e4)])
def test_the_units_of_a_column_change_only_its_coefficient_and_the_intercepts(case, unit, origin):
    data = case.simulate(60)
    moved = data.assign(x0=unit * data["x0"] + origin)
    fit, other = case.fit(P.Flat(), data), case.fit(P.Flat(), moved)
    expected = fit.mle.to_numpy().copy()
    if case.intercept:
        intercepts, slopes = slice(0, 2 * case.outputs, 2), slice(1, 2 * case.outputs, 2)
        expected[slopes] /= unit
        expected[intercepts] -= origin * expected[slopes]
    else:
        expected[0] /= unit
        expected[1:] += origin * expected[0]
    assert_allclose(other.mle, expected, rtol=1e-6)
    assert other.log_likelihood() == pytest.approx(fit.log_likelihood(), abs=1e-7)


@each(["gamma", *LIFETIMES])
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_unit_of_a_positive_response_shifts_only_the_intercept(case, unit):
    data = case.simulate(60)
    fit, other = case.fit(P.Flat(), data), case.fit(P.Flat(), data.assign(y=unit * data["y"]))
    shift = np.array([np.log(unit), 0, 0])
    assert_allclose(other.mle - shift, fit.mle, rtol=1e-6)
    densities = len(data) - np.sum(data.get("censored", 0))
    expected = fit.log_likelihood() - densities * np.log(unit)
    assert other.log_likelihood() == pytest.approx(expected, abs=1e-7)


@each(["student_t", "student_t_4"])
@pytest.mark.parametrize(("unit", "origin"), [(1e-9, 0), (1e9, 0), (1, 1e6)])
def test_students_t_follows_the_unit_and_origin_of_its_response(case, unit, origin):
    data = case.simulate(60)
    fit = case.fit(P.Flat(), data)
    back = case.fit(P.Flat(), data.assign(y=unit * data["y"] + origin)).mle.copy()
    back["intercept"] -= origin
    back[["intercept", "x0", "noise_scale"]] /= unit
    assert_allclose(back, fit.mle, rtol=1e-6)


@each(["poisson", "negative_binomial"])
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_unit_of_an_exposure_shifts_only_the_intercept(case, unit):
    data = case.simulate(60)
    back = case.fit(P.Flat(), data.assign(exposure=unit * data["exposure"])).mle.copy()
    back["intercept"] += np.log(unit)
    assert_allclose(back, case.fit(P.Flat(), data).mle, rtol=1e-6)


def test_reversing_the_ordered_categories_changes_the_signs():
    case = CASES["ordinal"]
    data = case.simulate(60)
    backwards = replace(case, likelihood=replace(case.likelihood, categories=CLASSES[::-1]))
    slope, low, high = case.fit(P.Flat(), data).mle
    assert_allclose(backwards.fit(P.Flat(), data).mle, [-slope, -high, -low], rtol=1e-6)
