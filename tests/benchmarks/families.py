"""Each family's MLE on many rows, beside the fastest peer that fits the same model."""

import time
from functools import partial

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from timing import best, correlated, row, shown

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P

TARGET = 2
AGREEMENT = 1e-5
"""In each slope, which is about a 200th of its standard error."""
SHAPES = ((200_000, 20, 0, "C"), (220_000, 18, 1, "F"))
"""The rows, columns, seed and memory order."""
SLOW = 10
"""Seconds. A peer that takes longer is timed only once."""
TOLERANCES = 10.0 ** -np.arange(3, 13)


def _predictor(rows, columns, seed, order):
    rng = np.random.default_rng(seed)
    X = np.asarray(correlated(rows, columns, 0.5, rng), order=order)
    return X, 0.3 + X @ rng.normal(0, 0.15, columns), rng


def _with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


def _against(peers, likelihood, X, y, **inputs):
    """Each peer gives its slopes from a tolerance, and runs at the loosest at which they agree."""
    ours, found = best(lambda: bf.fit(likelihood, P.Flat(), y, X=X, **inputs).mle)
    slopes = found[[f"x{j}" for j in range(X.shape[1])]].to_numpy()
    times = {}
    for name, peer in peers.items():
        for tol in TOLERANCES:
            start = time.perf_counter()
            found = peer(tol)
            once = time.perf_counter() - start
            if np.allclose(found, slopes, 0, AGREEMENT):
                times[name] = once if once > SLOW else best(partial(peer, tol))[0]
                break
    fastest = min(times, key=times.get)
    return row(ours, times[fastest], fastest, TARGET, f"{X.shape[0]:,} x {X.shape[1]}")


def _statsmodels(model, slopes, *methods):
    """`model` makes it afresh each time, as our call does."""

    def fit(method, tol):
        option = {"newton": "tol", "bfgs": "gtol", "lbfgs": "pgtol"}[method]
        more = {"factr": 10} if method == "lbfgs" else {}
        found = model().fit(method=method, disp=0, maxiter=500, **{option: tol}, **more)
        return np.asarray(found.params)[slopes]

    return {f"statsmodels, {method}": partial(fit, method) for method in methods}


def _glum(X, y, **model):
    from glum import GeneralizedLinearRegressor

    def fit(tol):
        return GeneralizedLinearRegressor(alpha=0, gradient_tol=tol, **model).fit(X, y).coef_

    return {"glum": fit}


def negative_binomial():
    import statsmodels.api as sm

    for shape in SHAPES:
        X, eta, rng = _predictor(*shape)
        y = rng.poisson(np.exp(eta + 1) * rng.gamma(2, 0.5, len(eta)))
        model = partial(sm.NegativeBinomial, y, _with_ones(X))
        peers = _statsmodels(model, slice(1, -1), "newton", "bfgs")  # glum needs the dispersion
        yield _against(peers, L.NegativeBinomialRegression(), X, y)


def student_t():
    from statsmodels.miscmodels.tmodel import TLinearModel

    for shape in SHAPES:
        X, eta, rng = _predictor(*shape)
        y = eta + rng.standard_t(4, len(eta))
        peers = _statsmodels(partial(TLinearModel, y, _with_ones(X)), slice(1, -2), "bfgs")
        yield _against(peers, L.StudentTRegression(), X, y)


def gamma():
    """Neither peer estimates the shape, and glum gives no standard errors."""
    import statsmodels.api as sm

    for shape in SHAPES:
        X, eta, rng = _predictor(*shape)
        y = rng.gamma(3, np.exp(eta) / 3)
        model = partial(sm.GLM, y, _with_ones(X), sm.families.Gamma(sm.families.links.Log()))
        peers = _glum(X, y, family="gamma") | _statsmodels(model, slice(1, None), "newton")
        yield _against(peers, L.GammaRegression(), X, y)


def _lifetimes(likelihood, fitter, part, noise):
    for shape in SHAPES:
        X, eta, rng = _predictor(*shape)
        life, followed = np.exp(eta) * noise(rng, len(eta)), rng.exponential(4, len(eta))
        y, censored = np.minimum(life, followed), life > followed
        frame = pd.DataFrame(X).add_prefix("x").assign(y=y, ended=~censored)

        def peer(tol, frame=frame):
            fitted = fitter().fit(frame, "y", "ended", fit_options={"ftol": tol**2})
            return fitted.params_[part][frame.columns[:-2]].to_numpy()

        yield _against({"lifelines": peer}, likelihood, X, y, censored=censored)


def weibull():
    from lifelines import WeibullAFTFitter

    noise = lambda rng, size: rng.weibull(1.5, size)  # noqa: E731
    yield from _lifetimes(L.WeibullRegression(), WeibullAFTFitter, "lambda_", noise)


def log_normal():
    from lifelines import LogNormalAFTFitter

    noise = lambda rng, size: rng.lognormal(0, 0.8, size)  # noqa: E731
    yield from _lifetimes(L.LogNormalRegression(), LogNormalAFTFitter, "mu_", noise)


def ordinal():
    from statsmodels.miscmodels.ordinal_model import OrderedModel

    for shape in SHAPES:
        X, eta, rng = _predictor(*shape)
        y = np.searchsorted([-1.5, -0.3, 0.8, 2], eta + rng.logistic(size=len(eta)))
        model = partial(OrderedModel, y, X, distr="logit")
        yield _against(_statsmodels(model, slice(-4), "lbfgs"), L.OrdinalRegression(), X, y)


def probit():
    import statsmodels.api as sm

    for shape in SHAPES:
        X, eta, rng = _predictor(*shape)
        y = 1.0 * (eta + rng.standard_normal(len(eta)) > 0)
        peers = _statsmodels(
            partial(sm.Probit, y, _with_ones(X)), slice(1, None), "newton", "lbfgs"
        )
        yield _against(peers, L.LogisticRegression(link="probit"), X, y)


def cloglog():
    import statsmodels.api as sm

    for shape in SHAPES:
        X, eta, rng = _predictor(*shape)
        y = 1.0 * (rng.exponential(size=len(eta)) < np.exp(eta - 1))
        model = partial(sm.GLM, y, _with_ones(X), sm.families.Binomial(sm.families.links.CLogLog()))
        peers = _glum(X, y, family="binomial", link="cloglog")
        peers |= _statsmodels(model, slice(1, None), "newton")
        yield _against(peers, L.LogisticRegression(link="cloglog"), X, y)


def one_sample():
    """A whole A/B decision, whose posterior could take a pass over the rows for each node."""
    rng = np.random.default_rng(0)
    arm = np.repeat(["A", "B"], 100_000)
    samples = {
        L.NegativeBinomialRegression(): rng.negative_binomial(0.5, 0.1, len(arm)),
        L.GammaRegression(): rng.gamma(2, 30, len(arm)),
        L.StudentTRegression(): rng.standard_t(3, len(arm)),
    }
    for likelihood, y in samples.items():

        def decide(likelihood=likelihood, y=y):
            return bf.contrast(bf.fit(likelihood, P.Weak(), y, by=arm), baseline="A")

        ours, found = best(decide)
        difference = y[arm == "B"].mean() - y[arm == "A"].mean()
        assert_allclose(found["mean"], difference, atol=3 * y.std() / np.sqrt(len(y) / 4))
        yield f"{shown(ours):>9} | contrast of two arms of 100,000 rows, {likelihood!r}"


WORKLOADS = {
    "negative-binomial": negative_binomial,
    "student-t": student_t,
    "gamma": gamma,
    "weibull": weibull,
    "log-normal": log_normal,
    "ordinal": ordinal,
    "probit": probit,
    "cloglog": cloglog,
    "one-sample": one_sample,
}
