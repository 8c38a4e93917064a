"""Each built-in family beside its statement in scipy.stats, which is the tests' oracle."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayesfit as bf
from bayesfit import families as F
from bayesfit import likelihoods as L

CLASSES = (0, 1, 2)


class Classes:
    """Like a frozen SciPy distribution, with the classes' probabilities on the last axis."""

    def __init__(self, p):
        self.p = p

    def logpmf(self, y):
        with np.errstate(divide="ignore"):
            return np.log(np.where(np.equal.outer(y, CLASSES), self.p, 0).sum(-1))

    def cdf(self, y):
        return np.where(np.greater_equal.outer(y, CLASSES), self.p, 0).sum(-1)

    def rvs(self, random_state):
        return random_state.multinomial(1, self.p).argmax(-1)


def ordinal(eta, low, high):
    first, second = stats.logistic.cdf(low - eta), stats.logistic.cdf(high - eta)
    p = np.stack(np.broadcast_arrays(first, second - first, stats.logistic.sf(high - eta)), -1)
    return Classes(np.where(np.less(low, high)[..., None], p, 0))


def softmax(first, second):
    return Classes(special.softmax(np.stack(np.broadcast_arrays(0, first, second), -1), -1))


def negative_binomial(eta, dispersion, exposure=1):
    return stats.nbinom(1 / dispersion, 1 / (1 + dispersion * exposure * np.exp(eta)))


def binomial(link):
    return lambda eta, trials=1: stats.binom(trials, link.cdf(eta))


@dataclass(frozen=True)
class Case:
    family: F.Family
    likelihood: L.Likelihood
    scipy: Callable
    """From the predictors, the auxiliary parameters and the input to a frozen distribution."""
    auxiliary: dict = field(default_factory=dict)
    """Typical values, by name."""
    input: str | None = None
    discrete: bool = False
    outputs: int = 1
    intercept: bool = True

    @property
    def has_classes(self):
        return self.scipy in (ordinal, softmax)

    def truth(self, slopes):
        """Parameters in the order of a fit: each predictor's coefficients, then the rest."""
        coefficients = np.array([0.4] * self.intercept + list(slopes))
        by_output = [coefficients / (-2) ** k for k in range(self.outputs)]
        return np.concatenate([*by_output, list(self.auxiliary.values())])

    def rows(self, parameters, data):
        """SciPy's distribution of the rows. Each parameter may be an array that ends in 1."""
        columns = [np.ones(len(data))] * self.intercept
        columns += [data[name].to_numpy() for name in data if name.startswith("x")]
        rest = iter(parameters)
        etas = [
            sum((column * next(rest) for column in columns), np.zeros(len(data)))
            for _ in range(self.outputs)
        ]
        sizes = {name: data[name].to_numpy() for name in ("trials", "exposure") if name in data}
        return self.scipy(*etas, *rest, **sizes)

    def log_density(self, distribution, y, censored=False):
        if self.discrete:
            return distribution.logpmf(y)
        if np.any(censored):
            return np.where(censored, distribution.logsf(y), distribution.logpdf(y))
        return distribution.logpdf(y)

    def log_likelihood(self, parameters, data):
        rows = self.rows(parameters, data)
        censored = np.asarray(data.get("censored", False))
        return self.log_density(rows, data["y"].to_numpy(), censored).sum(-1)

    def simulate(self, n, columns=1, seed=0, parameters=None):
        rng = np.random.default_rng(seed)
        data = pd.DataFrame({f"x{j}": rng.normal(size=n) for j in range(columns)}, range(n))
        if self.input == "trials":
            data["trials"] = rng.integers(1, 5, n)
        if self.input == "exposure":
            data["exposure"] = rng.uniform(1, 4, n)
        if parameters is None:
            parameters = self.truth([0.7, -0.5, 0.0][:columns])
        data["y"] = self.rows(parameters, data).rvs(random_state=rng)
        if self.input == "censored":
            end = rng.exponential(6, n)
            data["censored"] = data["y"] > end
            data["y"] = np.minimum(data["y"], end)
        return data

    def arguments(self, data):
        terms = " + ".join(name for name in data.columns if name.startswith("x")) or "1"
        inputs = {self.input: self.input} if self.input else {}
        return {"formula": f"y ~ {terms}", "data": data, **inputs}

    def fit(self, prior, data, **options):
        return bf.fit(self.likelihood, prior, **self.arguments(data), **options)


OLD = {
    "logit": Case(
        F.Binomial(), L.LogisticRegression(), binomial(stats.logistic), {}, "trials", discrete=True
    ),
    "poisson": Case(
        F.Poisson(),
        L.PoissonRegression(),
        lambda eta, exposure=1: stats.poisson(exposure * np.exp(eta)),
        input="exposure",
        discrete=True,
    ),
    "softmax": Case(
        F.Softmax(0, classes=CLASSES),
        L.SoftmaxRegression(reference=0),
        softmax,
        discrete=True,
        outputs=2,
    ),
}
NEW = {
    "probit": Case(
        F.Probit(),
        L.LogisticRegression(link="probit"),
        binomial(stats.norm),
        input="trials",
        discrete=True,
    ),
    "cloglog": Case(
        F.Cloglog(),
        L.LogisticRegression(link="cloglog"),
        binomial(stats.gumbel_l),
        input="trials",
        discrete=True,
    ),
    "negative_binomial": Case(
        F.NegativeBinomial(),
        L.NegativeBinomialRegression(),
        negative_binomial,
        {"dispersion": 0.6},
        "exposure",
        discrete=True,
    ),
    "student_t": Case(
        F.StudentT(),
        L.StudentTRegression(),
        lambda eta, scale, df: stats.t(df, eta, scale),
        {"noise_scale": 0.7, "df": 2.5},
    ),
    "student_t_4": Case(
        F.StudentT(4),
        L.StudentTRegression(4),
        lambda eta, scale: stats.t(4, eta, scale),
        {"noise_scale": 0.7},
    ),
    "gamma": Case(
        F.Gamma(),
        L.GammaRegression(),
        lambda eta, shape: stats.gamma(shape, scale=np.exp(eta) / shape),
        {"shape": 3.0},
    ),
    "log_normal": Case(
        F.LogNormal(),
        L.LogNormalRegression(),
        lambda eta, variance: stats.lognorm(np.sqrt(variance), scale=np.exp(eta)),
        {"noise_variance": 0.4},
        "censored",
    ),
    "weibull": Case(
        F.Weibull(),
        L.WeibullRegression(),
        lambda eta, shape: stats.weibull_min(shape, scale=np.exp(eta)),
        {"shape": 1.7},
        "censored",
    ),
    "ordinal": Case(
        F.Ordinal(classes=CLASSES),
        L.OrdinalRegression(CLASSES),
        ordinal,
        {"cut[0|1]": -0.7, "cut[1|2]": 0.8},
        discrete=True,
        intercept=False,
    ),
}
CASES = OLD | NEW


def each(names):
    """Runs a test with each of the named cases as its `case`."""
    return pytest.mark.parametrize("case", [CASES[name] for name in names], ids=list(names))
