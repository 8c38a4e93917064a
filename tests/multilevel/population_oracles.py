"""Hierarchical posteriors by brute force, from SciPy's densities and dense Gaussian algebra."""

import numpy as np
from scipy import interpolate, optimize, special, stats

COLUMNS = ["mean", "sd", "lower", "upper"]


def boundary_avoiding(t):
    return np.log(1.5) + 0.5 * np.log(t) - 2.5 * np.log1p(t)


def middles(lower, upper, count):
    """The nodes of the midpoint rule, and the log of their spacing."""
    step = (upper - lower) / count
    return lower + step * (np.arange(count) + 0.5), np.log(step)


def peak(function, start):
    options = {"xatol": 1e-7, "fatol": 1e-10}
    return optimize.minimize(lambda u: -function(u), start, method="Nelder-Mead", options=options).x


def of_axis(values, masses):
    """The mean, sd and interval of a parameter that is one axis of a grid."""
    mean = masses @ values
    places = np.arange(len(values))
    fine = np.linspace(-0.5, len(values) - 0.5, 30 * len(values))
    cdf = interpolate.CubicSpline(np.append(-0.5, places + 0.5), np.append(0, np.cumsum(masses)))
    ends = interpolate.CubicSpline(places, values)(np.interp([0.025, 0.975], cdf(fine), fine))
    return np.array([mean, np.sqrt(masses @ (values - mean) ** 2), *ends])


def assert_is_mixture(row, family, arguments, weights, tolerance=0.02):
    """Of a SciPy family, with a component for each node. A Newton step finds each true end."""
    matters = weights > 1e-9
    components = family(*(np.broadcast_to(own, weights.shape)[matters] for own in arguments))
    weights = weights[matters] / weights[matters].sum()
    mean = weights @ components.mean()
    sd = np.sqrt(weights @ (components.var() + (components.mean() - mean) ** 2))
    ends = row[["lower", "upper"]].to_numpy(float)[:, None]
    steps = (components.cdf(ends) @ weights - [0.025, 0.975]) / (components.pdf(ends) @ weights)
    assert_agrees(row, np.array([mean, sd, *(ends[:, 0] - steps)]), tolerance)


def assert_agrees(row, expected, tolerance=0.02):
    """In posterior sds."""
    errors = (row[COLUMNS].to_numpy(float) - expected) / expected[1]
    assert abs(errors).max() < tolerance, errors


class Dense:
    """y = flat @ a + random @ b + noise, with a flat and each b ~ N(0, its variance).

    `variances` and `noise` have a row for each node.
    """

    def __init__(self, y, flat, random, variances, noise):
        self.y, self.flat, self.random, self.variances = y, flat, random, variances
        covariance = (random * variances[:, None]) @ random.T + noise[..., None] * np.eye(len(y))
        self.inverse = np.linalg.inv(covariance)
        self.information = flat.T @ self.inverse @ flat
        self.a = np.linalg.solve(self.information, (flat.T @ self.inverse @ y)[..., None])[..., 0]
        residuals = y - self.a @ flat.T
        self.scores = (self.inverse @ residuals[..., None])[..., 0]
        deviance = np.linalg.slogdet(2 * np.pi * covariance)[1] + (residuals * self.scores).sum(1)
        self.log_profile = -deviance / 2
        volume = -np.linalg.slogdet(self.information / (2 * np.pi))[1] / 2
        self.log_marginal = self.log_profile + volume

    def moments(self, of_flat, of_random):
        """The mean and sd of of_flat @ a + of_random @ b at each node."""
        cross = (self.variances * of_random) @ self.random.T
        gain = (self.inverse @ cross[..., None])[..., 0]
        left = of_flat - gain @ self.flat
        of_a = (np.linalg.solve(self.information, left[..., None])[..., 0] * left).sum(1)
        variance = self.variances @ of_random**2 - (gain * cross).sum(1) + of_a
        return self.a @ of_flat + (cross * self.scores).sum(1), np.sqrt(np.maximum(variance, 1e-18))

    def check(self, row, of_flat, of_random, log_masses):
        moments = self.moments(of_flat, of_random)
        assert_is_mixture(row, stats.norm, moments, special.softmax(log_masses))
