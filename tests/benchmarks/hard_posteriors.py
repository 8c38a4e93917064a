"""Seeded random posteriors of two and three parameters, each with its answer by brute force.

The log densities are written out here, and share nothing with the library.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import interpolate, special, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit._inference import routes
from bayesfit._inference.posterior import mcmc


@dataclass
class Problem:
    fit: Callable
    """Takes `seed`."""
    log_density: Callable
    """Of one broadcasting array for each parameter, with all constants."""
    ranges: list
    """Each parameter's support."""
    peaks: list | None = None
    """For each parameter, the places and widths of peaks that a coarse grid would miss."""


REAL, POSITIVE = (-np.inf, np.inf), (0, np.inf)


def _student(df, scale):
    return P.StudentT(df, scale=scale), partial(stats.t.logpdf, df=df, scale=scale), REAL


def _gaussian(sd):
    return P.Gaussian(sd=sd), partial(stats.norm.logpdf, scale=sd), REAL


def _scipy(frozen):
    return P.from_scipy(frozen), frozen.logpdf, frozen.support()


FLAT = P.Flat(), np.zeros_like, REAL


def _problem(likelihood, log_likelihood, priors, y, **inputs):
    """`priors` has a prior, its log density and its support for each parameter, by name."""
    prior = P.ByName({name: own[0] for name, own in priors.items()})

    def log_density(*values):
        return log_likelihood(*values) + sum(own[1](x) for own, x in zip(priors.values(), values))

    fit = partial(bf.fit, likelihood, prior, y, **inputs)
    return Problem(fit, log_density, [own[2] for own in priors.values()])


def _predictors(X, intercept, slopes):
    return (intercept + sum(x * b for x, b in zip(row, slopes)) for row in X)


def _named(intercept, slopes):
    return {"intercept": intercept} | {f"x{j}": prior for j, prior in enumerate(slopes)}


def _logistic(X, y, trials, intercept, slopes):
    def log_likelihood(a, *b):
        rows = zip(y, np.broadcast_to(trials, len(y)), _predictors(X, a, b))
        return sum(np.log(special.comb(n, k)) + k * t - n * np.logaddexp(0, t) for k, n, t in rows)

    priors = _named(intercept, slopes)
    return _problem(L.LogisticRegression(), log_likelihood, priors, y, X=X, trials=trials)


def _poisson(X, y, intercept, slopes):
    def log_likelihood(a, *b):
        rows = zip(y, _predictors(X, a, b))
        return sum(k * t - np.exp(t) - special.gammaln(k + 1) for k, t in rows)

    return _problem(L.PoissonRegression(), log_likelihood, _named(intercept, slopes), y, X=X)


def _gaussian_rows(means, y, variance):
    rss = sum((own - mean) ** 2 for own, mean in zip(y, means))
    return -rss / (2 * variance) - len(y) * np.log(2 * np.pi * variance) / 2


def _linear(X, y, sd, intercept, slopes):
    def log_likelihood(a, *b):
        return _gaussian_rows(_predictors(X, a, b), y, sd**2)

    return _problem(L.LinearRegression(sd=sd), log_likelihood, _named(intercept, slopes), y, X=X)


def _curve(function, truth, priors, x, sd, rng):
    y = function(x, **truth) + sd * rng.normal(size=len(x))

    def log_likelihood(*values):
        return _gaussian_rows((function(own, *values) for own in x), y, sd**2)

    return _problem(L.NonlinearRegression(function, truth, sd=sd), log_likelihood, priors, y, X=x)


def separation(rng, size):
    """Logistic rows that are separated wholly or in part, or a Poisson level without events."""
    df = rng.choice([1, 2, 3, 7])
    slopes = [_student(df, rng.choice([1, 2.5, 5]))] * (size - 1)
    intercept = FLAT if df >= 3 and rng.random() < 0.5 else _student(df, 10)
    X = rng.normal(size=(8, size - 1))
    kind = rng.integers(3)
    if kind == 0:
        X[:, 0] += np.sign(X[:, 0]) / 2
        X[:2, 0] = -1, 1
        return _logistic(X, 1 * (X[:, 0] > 0), 1, intercept, slopes)
    X[:, 0] = np.arange(8) < 3
    if kind == 1:
        return _logistic(X, np.array([2, 2, 2, 0, 1, 1, 2, 0]), 2, intercept, slopes)
    return _poisson(X, (1 + rng.poisson(2, 8)) * (X[:, 0] == 0), intercept, slopes)


def conflict(rng, size):
    """A narrow, heavy-tailed prior, and data so far from it that both have a say."""
    df, scale = rng.choice([1, 2, 3, 5]), 10 ** rng.uniform(-3, -1)
    X = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1], [1, 1], [-1, -1]])[:, : size - 1]
    se = 0.2
    effects = se * np.sqrt(2 * df * np.log(3 * se / scale)) * rng.uniform(0.8, 1.4, size - 1)
    means = X @ (effects * rng.choice([-1, 1], size - 1))
    slopes = [_student(df, scale)] * (size - 1)
    if rng.random() < 0.5:
        return _linear(X, 1 + means, se * np.sqrt(6), FLAT, slopes)
    return _logistic(X, np.round(20 * special.expit(means)), 20, FLAT, slopes)


def _wave(x, a, w, c=0):
    return c + a * np.sin(w * x)


def _squared(x, a, b, c=0):
    return a + b**2 * x + c * x**2


def two_modes(rng, size):
    """Two levels of the noise, or a curve whose parameters can change sign."""
    kind = rng.integers(3)
    if kind == 0:
        return _two_noise_levels(rng, size)
    x = np.linspace(-1, 3, 10)
    shifted = _scipy(stats.norm(rng.uniform(0, 0.8), 1.5))
    if kind == 1:
        truth = dict(list({"a": 2, "w": rng.uniform(1, 2), "c": 0.5}.items())[:size])
        return _curve(_wave, truth, dict.fromkeys(truth, shifted), x, 0.6, rng)
    truth = dict(list({"a": 1, "b": rng.uniform(0.7, 1.5), "c": 0.3}.items())[:size])
    return _curve(_squared, truth, dict.fromkeys(truth, shifted), x, 0.7, rng)


def _two_noise_levels(rng, size):
    n, effect = 2 * rng.integers(5, 15), 10 ** rng.uniform(1, 1.5)
    x = np.tile([-1.0, 1.0], n // 2)
    y = effect * x + rng.normal(size=n)
    scale = effect / ((n - 2) * np.log(effect) + rng.uniform(-2, 2))
    slope = P.Laplace(scale=scale), partial(stats.laplace.logpdf, scale=scale), REAL
    noise = P.Flat(), lambda v: -np.log(2 * v), POSITIVE

    def log_likelihood(a, b, v):
        return _gaussian_rows((a + b * own for own in x), y, v)

    priors = {"intercept": FLAT, "x0": slope, "noise_variance": noise}
    if size == 2:
        del priors["intercept"]
        log_likelihood = partial(log_likelihood, 0)
    found = _problem(L.LinearRegression(intercept=size == 3), log_likelihood, priors, y, X=x)
    of_intercept = [(y.mean(), 0.3), (y.mean(), effect / 4)]
    of_slope = [(0, scale), (x @ y / n, 0.3)]
    of_log_variance = [(0, 0.5), (2 * np.log(effect), 0.5)]
    found.peaks = [of_intercept, of_slope, of_log_variance][-size:]
    return found


def bounds(rng, size):
    """Priors that end near the data's estimate, or before it. Some are infinite at their bound."""
    options = [
        stats.halfnorm(0, 1),
        stats.halfcauchy(0, 0.5),
        stats.uniform(-0.2, 0.5),
        stats.gamma(0.5),
        stats.beta(0.7, 2),
        stats.lognorm(1.5),
    ]
    slopes = [_scipy(options[k]) for k in rng.integers(len(options), size=size - 1)]
    X = rng.normal(size=(8, size - 1)) + rng.normal(size=(8, 1))
    means = X @ rng.uniform(-0.7, 0.7, size - 1)
    kind = rng.integers(3)
    if kind == 0:
        return _linear(X, means + rng.normal(size=8) / 2, 0.5, FLAT, slopes)
    if kind == 1:
        return _logistic(X, rng.binomial(5, special.expit(means)), 5, _gaussian(3), slopes)
    return _poisson(X, rng.poisson(np.exp(1 + means)), _gaussian(3), slopes)


def _product(x, a, b, c=0):
    return a * b * x + c


def _parabola(x, a, b, c=0):
    return (a + b**2) * x + c * b


def _saturating(x, a, b, c=0):
    return a * x / (b + x) + c


def _decaying(x, a, b, c=0):
    return a * np.exp(-b * x) + c


def banana(rng, size):
    """Curves whose data fixes only a curved combination of two parameters."""
    function = [_product, _parabola, _saturating, _decaying][rng.integers(4)]
    prior = _gaussian(rng.uniform(1, 2))
    if function in (_saturating, _decaying):
        prior = _scipy(stats.lognorm(1, scale=2))
    truth = dict(list({"a": 2, "b": rng.uniform(0.5, 2), "c": 0.5}.items())[:size])
    priors = dict(list({"a": prior, "b": prior, "c": _gaussian(1)}.items())[:size])
    return _curve(function, truth, priors, np.linspace(0.2, 1.5, 8), rng.uniform(0.1, 0.4), rng)


KINDS = (separation, conflict, two_modes, bounds, banana)


def problem(number):
    """The kinds take turns, and so do two and three parameters."""
    return KINDS[number % len(KINDS)](np.random.default_rng(number), 2 + number // len(KINDS) % 2)


class _Axis:
    """Grid lines that are even in t = the sum of asinh((u - place) / width) over some peaks.

    u is the parameter, or its log or logit. That map is smooth, so the midpoint rule in t is as
    accurate as it is for a smooth function on the whole line.
    """

    def __init__(self, support, peaks, window, cells):
        self.lower, self.upper = support
        places, widths = np.transpose(peaks)
        reach = 1e7 if np.isinf(self.lower) else 30
        fine = np.concatenate([c + s * np.sinh(np.linspace(-30, 30, 6001)) for c, s in peaks])
        fine = np.unique(np.clip(fine, *np.clip(window, -reach, reach)))
        t = np.arcsinh((fine[:, None] - places) / widths).sum(1)
        steps = np.linspace(t[0], t[-1], 2 * cells + 1)
        u = np.interp(steps, t, fine)
        self.edges, middles = u[::2], u[1::2]
        rates = (1 / np.hypot(middles[:, None] - places, widths)).sum(1)
        self.values = self.value(middles)
        slopes = (self.value(middles + 1e-3) - self.value(middles - 1e-3)) / 2e-3
        self.log_widths = np.log(slopes * (steps[2] - steps[0]) / rates)

    def value(self, u):
        if np.isfinite(self.upper):
            return self.lower + (self.upper - self.lower) * special.expit(u)
        return u if np.isinf(self.lower) else self.lower + np.exp(u)

    def quantiles(self, mass, levels):
        """In u."""
        cdf = interpolate.PchipInterpolator(self.edges, np.append(0, np.cumsum(mass)))
        parts = np.arange(0, len(mass), 0.02)
        fine = np.interp(parts, np.arange(len(self.edges)), self.edges)
        return np.interp(levels, cdf(fine), fine)


def _on_grid(log_density, axes):
    """The log of the integral, and each axis's marginal masses."""
    log_widths = sum(np.ix_(*[axis.log_widths for axis in axes]))
    logs = log_density(*np.ix_(*[axis.values for axis in axes])) + log_widths
    logs[~np.isfinite(logs)] = -np.inf
    masses = np.exp(logs - logs.max())
    total, every = masses.sum(), range(len(axes))
    marginals = [masses.sum(tuple(k for k in every if k != j)) / total for j in every]
    return logs.max() + np.log(total), marginals


@np.errstate(all="ignore")
def brute_force(problem, fineness=1.0):
    """The ends of the 95% intervals as (2, parameters), the means, the sds and the log evidence.

    The grid is drawn again several times, finer around the last one's quantiles, and without the
    ranges in which that found no mass.
    """
    cells = {2: 500, 3: 150}[len(problem.ranges)] * fineness
    known = problem.peaks or [[(0, 0.01)]] * len(problem.ranges)
    found = [[(0, 0.01), (-2, 1), (2, 1)]] * len(known)
    levels = np.array([0.003, 0.025, 0.12, 0.35, 0.65, 0.88, 0.975, 0.997])
    windows = [REAL] * len(known)
    for share in (0.8, 0.6, 0.6, 1):
        peaks = map(list.__add__, known, found)
        axes = [_Axis(*own, int(share * cells)) for own in zip(problem.ranges, peaks, windows)]
        log_evidence, marginals = _on_grid(problem.log_density, axes)
        found, windows = [], []
        for axis, mass in zip(axes, marginals):
            places = axis.quantiles(mass, levels)
            gaps = np.diff(places)
            widths = np.minimum(np.r_[gaps[0], gaps], np.r_[gaps, gaps[-1]])
            found.append(list(zip(places, widths)))
            low, high = axis.quantiles(mass, [1e-10, 1 - 1e-10])
            windows.append((low - (high - low) / 4, high + (high - low) / 4))
    ends, means, sds = [], [], []
    for axis, mass in zip(axes, marginals):
        ends.append(axis.value(axis.quantiles(mass, [0.025, 0.975])))
        means.append(mass @ axis.values)
        sds.append(np.sqrt(mass @ (axis.values - means[-1]) ** 2))
    return np.transpose(ends), np.array(means), np.array(sds), log_evidence


def end_error(fit, ends):
    """The largest error of an end of a 95% interval, over that interval's width."""
    found = fit.summary()[["lower", "upper"]].to_numpy().T
    return float((abs(found - ends) / np.diff(ends, axis=0)).max())


def overrides(method):
    """What to patch so that small posteriors take "sampling" or "trajectories"."""
    barred = {None: (), "sampling": ("cubature",), "trajectories": ("cubature", "Gibbs")}[method]
    kept = [route for route in routes.POSTERIOR_ROUTES if route.name not in barred]
    found = [(routes, "POSTERIOR_ROUTES", kept)]
    if method == "trajectories":
        found += [(mcmc, "LEAST_EFFICIENCY", 1), (mcmc, "LEAST_EFFICIENCY_IF_COSTLY", 1)]
    return found
