"""Mixed models the slow way: with dummy matrices, dense covariances and grids."""

import re

import numpy as np
import pandas as pd
from scipy import linalg, special, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P

DEFAULTS = P.ByName({}, default=P.Flat())
"""Flat coefficients, and the default priors of the sds and correlations."""
COLUMNS = ["mean", "sd", "lower", "upper"]


def simulate(seed, groups=6, rows=60, family="gaussian", sd=1.0, slope=0.0, others=0):
    rng = np.random.default_rng(seed)
    g = np.arange(rows) % groups
    x = rng.normal(0.5, 2, rows)
    h = rng.integers(0, max(others, 1), rows)
    eta = -0.3 + 0.2 * x + sd * rng.normal(size=groups)[g] + slope * rng.normal(size=groups)[g] * x
    eta += (others > 0) * 0.7 * rng.normal(size=max(others, 1))[h]
    if family == "binomial":
        y = rng.binomial(1, special.expit(eta))
    elif family == "poisson":
        y = rng.poisson(np.exp(eta))
    else:
        y = eta + rng.normal(size=rows)
    return pd.DataFrame({"y": y, "x": x, "g": g, "h": h, "w": rng.normal(size=rows)})


LIKELIHOODS = {
    "gaussian": L.LinearRegression(),
    "binomial": L.LogisticRegression(),
    "poisson": L.PoissonRegression(),
}


def fit(formula, data, family="gaussian", prior=DEFAULTS, **options):
    return bf.fit(LIKELIHOODS[family], prior, formula=formula, data=data, **options)


def column(data, term):
    return np.ones(len(data)) if term == "intercept" else data[term].to_numpy(float)


class Dense:
    """The matrices of a model whose parameters have these names and values."""

    def __init__(self, data, values):
        values = dict(values)
        self.coefficients = [name for name in values if "|" not in name and "noise" not in name]
        self.X = np.column_stack([column(data, name) for name in self.coefficients])
        self.beta = np.array([values[name] for name in self.coefficients])
        self.variance = values.get("noise_variance", 1.0)
        terms = {}
        for name in values:
            if found := re.fullmatch(r"sd\((.+)\|(.+)\)", name):
                terms.setdefault(found[2], []).append(found[1])
        self.labels, columns, blocks = [], [], []
        for factor, own in terms.items():
            sds = np.array([values[f"sd({term}|{factor})"] for term in own])
            pairs = [[values.get(f"corr({a},{b}|{factor})", 0) for b in own] for a in own]
            correlations = np.nan_to_num(pairs) + np.nan_to_num(pairs).T + np.eye(len(own))
            codes = data.groupby(factor.split(":")).ngroup().to_numpy()
            for level in range(codes.max() + 1):
                columns += [(codes == level) * column(data, term) for term in own]
                self.labels += [factor] * len(own)
                blocks.append(correlations * np.outer(sds, sds))
        self.Z, self.G = np.column_stack(columns), linalg.block_diag(*blocks)
        self.y = data["y"].to_numpy(float)
        noise = data["se"] ** 2 if "se" in data else np.full(len(data), self.variance)
        self.V = self.Z @ self.G @ self.Z.T + np.diag(noise)

    def of(self, factor):
        return np.array(self.labels) == factor

    def log_likelihood(self):
        return stats.multivariate_normal(self.X @ self.beta, self.V).logpdf(self.y)

    def effects(self):
        """Their conditional means and sds."""
        gain = np.linalg.solve(self.V, self.Z @ self.G).T
        variances = np.diag(self.G - gain @ self.Z @ self.G)
        return gain @ (self.y - self.X @ self.beta), np.sqrt(np.maximum(variances, 0))

    def joint(self, prior_sd=1e4):
        """The log evidence, and the mean and covariance of (beta, b), under a Gaussian prior."""
        sds = np.broadcast_to(prior_sd, len(self.beta))
        precision = self.X.T @ np.linalg.solve(self.V, self.X) + np.diag(sds**-2.0)
        covariance = np.linalg.inv(precision)
        beta = covariance @ self.X.T @ np.linalg.solve(self.V, self.y)
        log_evidence = stats.multivariate_normal.logpdf(self.y, self.X @ beta, self.V)
        log_evidence += stats.norm.logpdf(beta, 0, sds).sum()
        log_evidence += np.linalg.slogdet(2 * np.pi * covariance)[1] / 2
        gain = np.linalg.solve(self.V, self.Z @ self.G).T
        moves = np.vstack([np.eye(len(beta)), -gain @ self.X])
        own = linalg.block_diag(0 * covariance, self.G - gain @ self.Z @ self.G)
        mean = np.append(beta, gain @ (self.y - self.X @ beta))
        return log_evidence, mean, moves @ covariance @ moves.T + own

    def _mode(self, family):
        """For a binomial or Poisson model: Z Lambda, the mode of u, and the information there."""
        values, vectors = np.linalg.eigh(self.G)
        W = self.Z @ vectors * np.sqrt(np.maximum(values, 0))
        u = np.zeros(W.shape[1])
        for _ in range(50):
            eta = self.X @ self.beta + W @ u
            mean = special.expit(eta) if family == "binomial" else np.exp(eta)
            weight = mean * (1 - mean) if family == "binomial" else mean
            information = W.T @ (weight[:, None] * W) + np.eye(len(u))
            step = np.linalg.solve(information, W.T @ (self.y - mean) - u)
            u += step / max(1, abs(W @ step).max())
        return W, u, information

    def laplace(self, family):
        """Laplace's approximation of the log likelihood."""
        W, u, information = self._mode(family)
        height = log_density(family, self.y, self.X @ self.beta + W @ u).sum() - u @ u / 2
        return height - np.linalg.slogdet(information)[1] / 2

    def sampled(self, family):
        """The log likelihood by importance sampling. For a dozen effects it is right to 0.003."""
        W, u, information = self._mode(family)
        proposal = stats.multivariate_t(u, np.linalg.inv(information), df=20, seed=0)
        draws = proposal.rvs(50_000)
        heights = log_density(family, self.y, self.X @ self.beta + draws @ W.T).sum(1)
        log_weights = heights + stats.norm.logpdf(draws).sum(1) - proposal.logpdf(draws)
        return special.logsumexp(log_weights) - np.log(len(draws))


def log_density(family, y, eta):
    if family == "binomial":
        return special.log_expit((2 * y - 1) * eta)
    return y * eta - np.exp(np.minimum(eta, 500)) - special.gammaln(y + 1)


def integrated(data, values, family):
    """The log likelihood of one factor g with one or two terms, by the trapezoid rule."""
    dense = Dense(data, values)
    count = len(dense.G) // data["g"].nunique()
    axis = np.linspace(-8, 8, 801 if count == 1 else 161)
    u = np.stack(np.meshgrid(*[axis] * count), -1).reshape(-1, count)
    log_weights = stats.norm.logpdf(u).sum(1) + count * np.log(axis[1] - axis[0])
    eigenvalues, vectors = np.linalg.eigh(dense.G[:count, :count])
    b = u @ (vectors * np.sqrt(np.maximum(eigenvalues, 0))).T
    total = 0.0
    for k, rows in enumerate(data.groupby("g").indices.values()):
        eta = dense.X[rows] @ dense.beta + b @ dense.Z[rows, k * count : (k + 1) * count].T
        total += special.logsumexp(log_density(family, dense.y[rows], eta).sum(1) + log_weights)
    return total


def boundary_avoiding(sd, sigma=1.0):
    """The log density of an sd for which sd / (sd + sigma) is Beta(1.5, 1)."""
    return stats.beta.logpdf(sd / (sd + sigma), 1.5, 1) + np.log(sigma / (sd + sigma) ** 2)


def is_peak(function, values, held=()):
    """Whether a change of any one value by a part in a thousand lowers the function."""
    top = function(values)
    for name, value in values.drop(list(held)).items():
        for change in np.array([-1e-3, 1e-3]) * max(abs(value), 0.05):
            if function({**values, name: value + change}) > top + 1e-9:
                return False
    return True


def of_points(values, weights):
    """The mean, sd and 95% interval of a rising grid of values."""
    weights = weights / weights.sum()
    mean = weights @ values
    ends = np.interp([0.025, 0.975], np.cumsum(weights) - weights / 2, values)
    return np.array([mean, np.sqrt(weights @ (values - mean) ** 2), *ends])


def of_normals(means, variances, weights):
    """The same for a mixture of normals."""
    weights = weights / weights.sum()
    mean = weights @ means
    sd = np.sqrt(weights @ (variances + (means - mean) ** 2))
    x = mean + sd * np.linspace(-4, 4, 401)
    cdf = stats.norm.cdf(x[:, None], means, np.sqrt(variances)) @ weights
    return np.array([mean, sd, *np.interp([0.025, 0.975], cdf, x)])


def error(found, expected):
    """The largest difference of a mean, an sd or an end, in sds."""
    return abs(np.asarray(found[COLUMNS], float) - expected).max() / expected[1]
