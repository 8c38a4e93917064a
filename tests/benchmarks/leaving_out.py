"""Leave-one-out scores of the MLE and the MAP, against the time of one fit of both."""

import numpy as np
from scipy import special
from timing import best, correlated, shown

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P

MOST_FITS = 5


def shapes():
    """(name, X, predictor): the headline one, and another seed with weak and with rare effects."""
    for name, seed, rho, size, intercept in (
        ("100,000 x 20", 0, 0.0, 0.3, 0),
        ("correlated, weak effects, Fortran order", 1, 0.8, 0.01, 0),
        ("rare events", 2, 0.3, 0.2, -5),
    ):
        rng = np.random.default_rng(seed)
        X = correlated(100_000, 20, rho, rng)
        X = np.asfortranarray(X) if "Fortran" in name else X
        yield name, X, intercept + X @ rng.normal(0, size, 20), rng


def against_one_fit(name, likelihood, prior, y, X):
    def estimates():
        fit = bf.fit(likelihood, prior, y, X=X)
        return fit.mle, fit.map

    def fit_and_loo():
        return bf.loo(bf.fit(likelihood, prior, y, X=X), y, X=X, posterior=False)

    of_fit, _ = best(estimates, rounds=5)
    of_both, table = best(fit_and_loo, rounds=5)
    # With so many rows, leaving one out costs the log likelihood about 1 for each parameter.
    fit = bf.fit(likelihood, prior, y, X=X)
    assert abs(fit.log_likelihood() - len(fit.mle) - table["elpd"]["mle"]) < 2
    fits = of_both / of_fit
    verdict = "met" if fits <= MOST_FITS else "MISSED"
    return (
        f"{name}, {prior!r}: {shown(of_both)} with its fit | one fit {shown(of_fit)} | "
        f"{fits:.2g} fits (target {MOST_FITS}: {verdict})"
    )


def linear():
    for name, X, eta, rng in shapes():
        y = eta + rng.normal(size=len(eta))
        for prior in (
            P.Weak(),
            P.NormalInverseGamma(kappa=1, shape=2, scale=1),
            P.Laplace(scale=1),
        ):
            yield against_one_fit(name, L.LinearRegression(), prior, y, X)


def logistic():
    for name, X, eta, rng in shapes():
        y = rng.binomial(1, special.expit(eta))
        for prior in (P.Weak(), P.Laplace(scale=0.01)):
            yield against_one_fit(name, L.LogisticRegression(), prior, y, X)


WORKLOADS = {"loo-linear": linear, "loo-logistic": logistic}
