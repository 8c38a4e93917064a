"""One small data set for each likelihood, with its log likelihood written in SciPy's terms."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import special, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import losses
from bayesfit import priors as P


@dataclass
class Model:
    likelihood: L.Likelihood
    prior: P.Prior
    data: pd.DataFrame
    log_rows: Callable | None
    """From the parameters and a frame to each row's log probability."""
    roles: dict = field(default_factory=lambda: {"y": "y"})

    def fit(self, prior=None, data=None, **options):
        data = self.data if data is None else data
        return bf.fit(self.likelihood, prior or self.prior, data=data, **self.roles | options)

    def log_likelihood(self, theta):
        return self.log_rows(np.asarray(theta), self.data).sum()


def codes(fit):
    return {note.code for note in fit.notes}


def quick_summary(fit):
    """The summary, with the posterior only if that has a closed form."""
    return fit.summary(posterior=fit.diagnostics.map.status == "exact")


def _frame(**columns):
    return pd.DataFrame(columns)


def _cov(t):
    return [[t[2], t[4]], [t[4], t[3]]]


_rng = np.random.default_rng(7)
N = 24
_a, _b = _rng.normal(1, 1, N), _rng.normal(0, 2, N)
_real = _frame(y=_rng.normal(3, 2, N))
_positive = _frame(y=_rng.lognormal(0.5, 0.7, N), gave_up=_rng.random(N) < 0.25)
_counts = _frame(y=_rng.poisson(2, N) + 1, n=_rng.integers(9, 15, N), gave_up=_rng.random(N) < 0.25)
_line = _frame(y=1 + 2 * _a - 0.1 * _b + _rng.normal(0, 1, N), a=_a, b=_b)
_pair = _frame(a=_a, b=_a + _b)
_KNOWN = [[1.0, 0.5], [0.5, 4.0]]
_XY = {"y": "y", "X": ["a", "b"]}


def _eta(t, d):
    return t[0] + t[1] * d.a + t[2] * d.b


CONJUGATE = {
    "Bernoulli": Model(
        L.Bernoulli(),
        P.Beta(2, 3),
        _frame(y=_rng.integers(0, 2, N)),
        lambda t, d: stats.bernoulli.logpmf(d.y, t[0]),
    ),
    "Binomial": Model(
        L.Binomial(),
        P.Beta(2, 3),
        _counts,
        lambda t, d: stats.binom.logpmf(d.y, d.n, t[0]),
        {"y": "y", "trials": "n"},
    ),
    "Geometric": Model(
        L.Geometric(),
        P.Beta(2, 3),
        _counts,
        lambda t, d: np.where(d.gave_up, stats.geom.logsf(d.y, t[0]), stats.geom.logpmf(d.y, t[0])),
        {"y": "y", "censored": "gave_up"},
    ),
    "NegativeBinomial": Model(
        L.NegativeBinomial(3), P.Beta(2, 3), _counts, lambda t, d: stats.nbinom.logpmf(d.y, 3, t[0])
    ),
    "Categorical": Model(
        L.Categorical([0, 1, 2]),
        P.Dirichlet([1.5, 2, 3]),
        _frame(y=_rng.integers(0, 3, N)),
        lambda t, d: np.log(t[d.y]),
    ),
    "Multinomial": Model(
        L.Multinomial(),
        P.Dirichlet({"u": 1.5, "v": 2, "w": 3}),
        pd.DataFrame(_rng.poisson([1, 2, 3], (N, 3)) + np.array([0, 0, 1]), columns=list("uvw")),
        lambda t, d: stats.multinomial.logpmf(k := d[list("uvw")].to_numpy(), k.sum(1), t),
        {"y": list("uvw")},
    ),
    "Poisson": Model(
        L.Poisson(),
        P.Gamma(2, rate=3),
        _counts,
        lambda t, d: stats.poisson.logpmf(d.y, t[0] * d.n),
        {"y": "y", "exposure": "n"},
    ),
    "Exponential": Model(
        L.Exponential(),
        P.Gamma(2, rate=3),
        _positive,
        lambda t, d: np.where(
            d.gave_up, stats.expon.logsf(d.y, 0, 1 / t[0]), stats.expon.logpdf(d.y, 0, 1 / t[0])
        ),
        {"y": "y", "censored": "gave_up"},
    ),
    "Gaussian(sd)": Model(
        L.Gaussian(sd=2), P.Gaussian(1, sd=1.5), _real, lambda t, d: stats.norm.logpdf(d.y, t[0], 2)
    ),
    "Gaussian(mean)": Model(
        L.Gaussian(mean=2),
        P.InverseGamma(3, scale=4),
        _real,
        lambda t, d: stats.norm.logpdf(d.y, 2, np.sqrt(t[0])),
    ),
    "Gaussian": Model(
        L.Gaussian(),
        P.NormalInverseGamma(1, kappa=2, shape=3, scale=4),
        _real,
        lambda t, d: stats.norm.logpdf(d.y, t[0], np.sqrt(t[1])),
    ),
    "LogNormal(sd)": Model(
        L.LogNormal(sd=0.7),
        P.Gaussian(1, sd=1.5),
        _positive,
        lambda t, d: stats.lognorm.logpdf(d.y, 0.7, scale=np.exp(t[0])),
    ),
    "LogNormal(mean)": Model(
        L.LogNormal(mean=0.4),
        P.InverseGamma(3, scale=4),
        _positive,
        lambda t, d: stats.lognorm.logpdf(d.y, np.sqrt(t[0]), scale=np.exp(0.4)),
    ),
    "LogNormal": Model(
        L.LogNormal(),
        P.NormalInverseGamma(1, kappa=2, shape=3, scale=4),
        _positive,
        lambda t, d: stats.lognorm.logpdf(d.y, np.sqrt(t[1]), scale=np.exp(t[0])),
    ),
    "MultivariateGaussian(cov)": Model(
        L.MultivariateGaussian(_KNOWN),
        P.Gaussian([0.5, 0], cov=[[2, -0.5], [-0.5, 1]]),
        _pair,
        lambda t, d: stats.multivariate_normal.logpdf(d[["a", "b"]], t, _KNOWN),
        {"y": ["a", "b"]},
    ),
    "MultivariateGaussian": Model(
        L.MultivariateGaussian(),
        P.NormalInverseWishart([0.5, 0], kappa=2, df=5, scale=_KNOWN),
        _pair,
        lambda t, d: stats.multivariate_normal.logpdf(d[["a", "b"]], t[:2], _cov(t)),
        {"y": ["a", "b"]},
    ),
    "LinearRegression(sd)": Model(
        L.LinearRegression(sd=1.2),
        P.Gaussian([0.5, 0], sd=[1, 2]),
        _line,
        lambda t, d: stats.norm.logpdf(d.y, _eta(t, d), 1.2),
        _XY,
    ),
    "LinearRegression": Model(
        L.LinearRegression(),
        P.NormalInverseGamma([0.5, 0], kappa=[2, 1], shape=3, scale=4),
        _line,
        lambda t, d: stats.norm.logpdf(d.y, _eta(t, d), np.sqrt(t[3])),
        _XY,
    ),
}


def decay(x, height, rate):
    return height * np.exp(-rate * x)


_big = pd.DataFrame(_rng.normal([1, 0], [1, 2], (80, 2)), columns=["a", "b"])
_score = _big.a - 1 + 0.3 * _big.b
_binary = _big.assign(y=1 * (_rng.random(80) < special.expit(_score)))
_noisy = _big.assign(y=_score + _rng.standard_t(3, 80))


def _log_softmax(t, d):
    eta = np.column_stack([_eta(part, d) for part in t.reshape(3, 3)])
    return special.log_softmax(eta, axis=1)[np.arange(len(d)), d.y]


ITERATIVE = {
    "lasso": Model(
        L.LinearRegression(sd=1.2),
        P.Laplace(scale=0.1),
        _line,
        CONJUGATE["LinearRegression(sd)"].log_rows,
        _XY,
    ),
    "ridge, unknown noise": Model(
        L.LinearRegression(), P.Gaussian(sd=1), _line, CONJUGATE["LinearRegression"].log_rows, _XY
    ),
    "logistic": Model(
        L.LogisticRegression(),
        P.Gaussian(sd=1),
        _binary,
        lambda t, d: stats.bernoulli.logpmf(d.y, special.expit(_eta(t, d))),
        _XY,
    ),
    "logistic with trials": Model(
        L.LogisticRegression(),
        P.Laplace(scale=1),
        _big.assign(y=_rng.binomial(5, special.expit(_score)), n=5),
        lambda t, d: stats.binom.logpmf(d.y, d.n, special.expit(_eta(t, d))),
        _XY | {"trials": "n"},
    ),
    "poisson": Model(
        L.PoissonRegression(),
        P.Gaussian(sd=1),
        _big.assign(y=_rng.poisson(2 * np.exp(_score / 2)), n=_rng.uniform(1, 3, 80)),
        lambda t, d: stats.poisson.logpmf(d.y, d.n * np.exp(_eta(t, d))),
        _XY | {"exposure": "n"},
    ),
    "softmax": Model(
        L.SoftmaxRegression(),
        P.Gaussian(sd=1),
        _big.assign(y=np.digitize(_noisy.y, [-0.7, 0.7])),
        _log_softmax,
        _XY,
    ),
    "nonlinear": Model(
        L.NonlinearRegression(decay, {"height": 1, "rate": 1}, sd=0.3),
        P.Gaussian(sd=3),
        _big.assign(y=decay(_big.a, 3, 0.5) + _rng.normal(0, 0.3, 80)),
        lambda t, d: stats.norm.logpdf(d.y, decay(d.a, *t), 0.3),
        {"y": "y", "X": "a"},
    ),
    "huber": Model(L.FromLoss(losses.Huber()), P.Gaussian(sd=1), _noisy, None, _XY),
    "hinge": Model(L.FromLoss(losses.Hinge()), P.Gaussian(sd=1), _binary, None, _XY),
}

ALL = CONJUGATE | ITERATIVE
