"""Likelihoods, families and priors as a user would write them, with public names only."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special, stats

from bayesfit import families, likelihoods, priors
from bayesfit.parameters import ORDERED, POSITIVE, REAL, SCALE, UNIT, VARIANCE, Parameter


class Gumbel(likelihoods.Likelihood):
    parameters = (Parameter("loc", REAL), Parameter("scale", SCALE, auxiliary=True))

    def logpdf(self, y, loc, scale):
        z = (y - loc) / scale
        return -z - np.exp(-z) - np.log(scale)

    def distribution(self, loc, scale):
        return stats.gumbel_r(loc, scale)


class Normal(likelihoods.Likelihood):
    parameters = (Parameter("mean", REAL), Parameter("variance", VARIANCE, auxiliary=True))

    def distribution(self, mean, variance):
        return stats.norm(mean, np.sqrt(variance))


class Weibull(likelihoods.Likelihood):
    parameters = (Parameter("shape", SCALE), Parameter("scale", SCALE))
    inputs = ("censored",)

    def distribution(self, shape, scale, **_):
        return stats.weibull_min(shape, scale=scale)


class Coin(likelihoods.Likelihood):
    parameters = (Parameter("p", UNIT),)
    inputs = ("trials",)
    discrete = True

    def distribution(self, p, trials):
        return stats.binom(trials, p)


class Pareto(likelihoods.Likelihood):
    parameters = (Parameter("shape", POSITIVE),)

    def __init__(self, least=1.0):
        self.least = least

    def logpdf(self, y, shape):
        return np.log(shape / y) - shape * np.log(y / self.least)

    def check(self, y):
        y.require(y.values >= self.least, "it is below the least value.")


class Probit(families.Family):
    response = "binary"
    log_concave = True

    def logpdf(self, y, eta):
        return special.log_ndtr((2 * y - 1) * eta)

    def distribution(self, eta):
        return stats.bernoulli(special.ndtr(eta))


class Noisy(families.Family):
    auxiliary = (Parameter("noise_variance", VARIANCE),)
    log_concave = True

    def logpdf(self, y, eta, noise_variance):
        return -(np.log(2 * np.pi * noise_variance) + (y - eta) ** 2 / noise_variance) / 2

    def distribution(self, eta, noise_variance):
        return stats.norm(eta, np.sqrt(noise_variance))


class Overdispersed(families.Family):
    auxiliary = (Parameter("dispersion", POSITIVE),)
    inputs = ("exposure",)
    discrete = True
    log_concave = True

    def logpdf(self, y, eta, exposure, dispersion):
        size, odds = 1 / dispersion, dispersion * exposure * np.exp(eta)
        ways = -special.betaln(size, y + 1) - np.log(y + size)
        return ways + y * np.log(odds) - (y + size) * np.log1p(odds)

    def distribution(self, eta, exposure, dispersion):
        return stats.nbinom(1 / dispersion, 1 / (1 + dispersion * exposure * np.exp(eta)))


class HeavyTailed(families.Family):
    auxiliary = (Parameter("scale", SCALE),)

    def logpdf(self, y, eta, scale):
        z = (y - eta) / scale
        return np.log(3 / 8) - 2.5 * np.log1p(z * z / 4) - np.log(scale)


@dataclass(frozen=True)
class Ordinal(families.Family):
    classes: tuple = ()
    response = "label"
    log_concave = True

    def with_classes(self, classes):
        return replace(self, classes=classes)

    @property
    def auxiliary(self):
        names = tuple(f"{low}|{high}" for low, high in zip(self.classes, self.classes[1:]))
        return (Parameter("cuts", ORDERED, entries=names),)

    def logpdf(self, y, eta, cuts):
        below = [0, *(special.expit(cut - eta) for cut in cuts), 1]
        return np.log(np.choose(y, below[1:]) - np.choose(y, below[:-1]))


@dataclass(frozen=True)
class HalfCauchy(priors.Prior):
    scale: float = 1.0
    support = POSITIVE

    def logpdf(self, x):
        return -np.log1p((x / self.scale) ** 2)


class Bell(priors.Prior):
    log_concave = True

    def __init__(self, mean, sd):
        self.mean, self.sd = mean, sd

    def logpdf(self, x):
        return -(((x - self.mean) / self.sd) ** 2) / 2
