"""Fits that take every route, and the numbers that they must keep giving.

`python tests/frozen.py` writes `frozen.json` afresh. Do that only for a change that is meant to
move a number, and read the difference.
"""

import json
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from models import ALL, CONJUGATE, ITERATIVE, decay
from scipy import sparse, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import losses
from bayesfit import priors as P
from bayesfit.optimize import GD, SGD, Newton

FILE = Path(__file__).with_name("frozen.json")

line, known, logistic = ALL["LinearRegression"], ALL["LinearRegression(sd)"], ALL["logistic"]
curve = ITERATIVE["nonlinear"]
NOISE = P.InverseGamma(3, scale=4)
LOGNORMAL = P.from_scipy(stats.lognorm(1))
BOUNDED = P.from_scipy(stats.uniform(-1, 2.5))
SEPARATED = {"y": [0, 0, 0, 1, 1, 1], "X": np.arange(6.0)}
WIDE = np.random.default_rng(1).normal(size=(12, 30))


def by_group(model, prior=None, **options):
    return model.fit(prior, model.data.assign(g=np.arange(len(model.data)) % 2), by="g", **options)


def noisy_curve(prior, rows=80):
    likelihood = L.NonlinearRegression(decay, {"height": 1, "rate": 1})
    return bf.fit(likelihood, prior, "y", X="a", data=curve.data[:rows])


def sparse_line(likelihood, prior, twin=0.0):
    X = line.data[["a", "b"]].to_numpy()
    X = np.column_stack([X, X[:, 0] + twin * X[:, 1] ** 2]) if twin else X
    return bf.fit(likelihood, prior, line.data.y, X=sparse.csr_array(X))


def large_logistic():
    rng = np.random.default_rng(2)
    X = rng.normal(size=(20_000, 2))
    y = rng.random(20_000) < stats.logistic.cdf(X @ [0.5, -0.3])
    return bf.fit(L.LogisticRegression(), P.Gaussian(sd=1), y, X=X)


def many_coefficients():
    rng = np.random.default_rng(3)
    X = rng.normal(size=(40, 14))
    return bf.fit(L.LogisticRegression(), P.Laplace(scale=1), X[:, 0] + X[:, 1] > 0, X=X)


def of_loss(loss, prior, like):
    return bf.fit(L.FromLoss(loss), prior, "y", X=["a", "b"], data=ITERATIVE[like].data)


CASES = {
    **{name: model.fit for name, model in ALL.items()},
    **{f"{name}, flat": partial(model.fit, P.Flat()) for name, model in ALL.items()},
    **{f"{name}, Jeffreys": partial(model.fit, P.Jeffreys()) for name, model in CONJUGATE.items()},
    **{f"{name}, Newton": partial(model.fit, solver=Newton()) for name, model in CONJUGATE.items()},
    **{f"{name}, by group": partial(by_group, model) for name, model in ALL.items()},
    "proportion, quadrature": partial(ALL["Binomial"].fit, P.from_scipy(stats.triang(0.3))),
    "rate, quadrature": partial(ALL["Poisson"].fit, LOGNORMAL),
    "rate, quadrature by group": partial(by_group, ALL["Poisson"], LOGNORMAL),
    "rate, quadrature and GD": partial(ALL["Poisson"].fit, LOGNORMAL, solver=GD()),
    "rate, inverse gamma": partial(ALL["Exponential"].fit, NOISE),
    "variance, quadrature": partial(ALL["Gaussian(mean)"].fit, P.Gamma(2, rate=1)),
    "variance, Jeffreys and GD": partial(ALL["Gaussian(mean)"].fit, P.Jeffreys(), solver=GD()),
    "mean, Laplace": partial(ALL["Gaussian(sd)"].fit, P.Laplace(scale=0.5)),
    "mean, StudentT": partial(ALL["Gaussian(sd)"].fit, P.StudentT(3, scale=0.5)),
    "mean and variance, Gaussian": partial(ALL["Gaussian"].fit, P.Gaussian(sd=2)),
    "mean and variance, Laplace": partial(ALL["LogNormal"].fit, P.Laplace(scale=1)),
    "mean vector, Laplace": partial(ALL["MultivariateGaussian(cov)"].fit, P.Laplace(scale=0.3)),
    "ridge, noise prior": partial(line.fit, P.ByName({"noise_variance": NOISE}, P.Gaussian(sd=1))),
    "ridge, covariance": partial(line.fit, P.Gaussian(cov=[[1, 0.5], [0.5, 2]])),
    "ridge, by name": partial(known.fit, P.ByName({"intercept": P.Gaussian(sd=1)}, P.Flat())),
    "noise prior alone": partial(line.fit, P.ByName({"noise_variance": NOISE}, P.Flat())),
    "lasso, unknown noise": partial(line.fit, P.Laplace(scale=0.5)),
    "lasso, intercept too": partial(
        known.fit, P.ByName({"intercept": P.Laplace(scale=0.1)}, P.Laplace(scale=0.5))
    ),
    "lasso, wide": partial(bf.fit, L.LinearRegression(1), P.Laplace(scale=0.3), WIDE[:, 0], X=WIDE),
    "lasso, GD": partial(ITERATIVE["lasso"].fit, solver=GD()),
    "lasso, fixed rate": partial(line.fit, P.Laplace(scale=0.5), solver=GD(0.1, max_iter=5)),
    "ridge, SGD": partial(known.fit, solver=SGD(0.01, batch_size=6, max_iter=5), seed=3),
    "elastic net": partial(line.fit, P.ElasticNet(scale=1, sd=2)),
    "linear, StudentT": partial(line.fit, P.StudentT(3, scale=0.5)),
    "linear, bounded": partial(known.fit, BOUNDED),
    "linear, bounded, unknown noise": partial(line.fit, BOUNDED),
    "sparse ridge": partial(sparse_line, known.likelihood, P.Gaussian(sd=1)),
    "sparse ridge, twins": partial(sparse_line, known.likelihood, P.Gaussian(sd=1e6), 1e-5),
    "sparse lasso": partial(sparse_line, line.likelihood, P.Laplace(scale=1)),
    "sparse, shared noise": partial(sparse_line, line.likelihood, line.prior),
    "curve, unknown noise": partial(noisy_curve, P.Gaussian(sd=3)),
    "curve, unknown noise, flat": partial(noisy_curve, P.Flat()),
    "curve, few rows": partial(noisy_curve, P.Gaussian(sd=3), 6),
    "logistic, Firth": partial(logistic.fit, P.Jeffreys()),
    "poisson, Firth": partial(ALL["poisson"].fit, P.Jeffreys()),
    "logistic, StudentT": partial(logistic.fit, P.StudentT(3, scale=1)),
    "logistic, one coefficient": partial(
        bf.fit, L.LogisticRegression(intercept=False), P.Gaussian(sd=1), **SEPARATED
    ),
    "logistic, separated": partial(bf.fit, L.LogisticRegression(), P.Gaussian(sd=2), **SEPARATED),
    "logistic, improper": partial(bf.fit, L.LogisticRegression(), P.Flat(), **SEPARATED),
    "logistic, large": large_logistic,
    "logistic, many coefficients": many_coefficients,
    "softmax, reference": partial(
        bf.fit, L.SoftmaxRegression(reference=0), P.Gaussian(sd=1), "y", X=["a", "b"],
        data=ALL["softmax"].data,
    ),
    "absolute loss": partial(of_loss, losses.Absolute(), P.Laplace(scale=1), "huber"),
    "logistic loss": partial(of_loss, losses.Logistic(), P.Flat(), "hinge"),
}  # fmt: skip


def numbers(fit):
    """All that a fit reports, as plain lists."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", bf.FitWarning)
        found = fit.summary().drop(columns="n", errors="ignore").to_dict("list")
        found["map_method"] = fit.diagnostics.map.method
        if "mean" in found:
            found["posterior_method"] = fit.diagnostics.posterior.method
            found["log_evidence"] = fit.log_evidence
            found["log_evidence_error"] = fit.log_evidence_error
        found["notes"] = sorted(note.code for note in fit.notes)
    return found


def write(path, numbers_by_name):
    lines = [f"{json.dumps(name)}: {json.dumps(found)}" for name, found in numbers_by_name.items()]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def assert_same(found, frozen):
    """Exact results to round-off, and sampled ones to within their Monte Carlo error."""
    assert found.keys() == frozen.keys()
    for name in ("notes", "map_method", "posterior_method"):
        assert found.get(name) == frozen.get(name)
    for name in ("mle", "mle_se", "map"):
        np.testing.assert_allclose(found[name], frozen[name], 1e-6, 1e-8, err_msg=name)
    if "mean" not in frozen:
        return
    words = ("Gibbs", "Metropolis", "Monte", "adaptive")
    sampled = any(word in frozen["posterior_method"] for word in words)
    # In posterior sds. Two runs of 4,000 effective draws differ in a mean by 0.022 and in an
    # interval's end by 0.06, or 0.15 at the long end of a variance. These are four times that.
    allowed = {"mean": 0.09, "sd": 0.15, "lower": 0.3, "upper": 0.6}
    for name, sds in allowed.items():
        if sampled:
            assert np.all(
                abs(np.subtract(found[name], frozen[name])) < sds * np.array(frozen["sd"])
            )
        else:
            np.testing.assert_allclose(found[name], frozen[name], 1e-6, 1e-8, err_msg=name)
    error = np.hypot(found["log_evidence_error"], frozen["log_evidence_error"])
    np.testing.assert_allclose(
        found["log_evidence"], frozen["log_evidence"], 1e-8, 4 * np.nan_to_num(error)
    )


if __name__ == "__main__":
    write(FILE, {name: numbers(fit()) for name, fit in CASES.items()})
