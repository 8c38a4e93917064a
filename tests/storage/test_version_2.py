"""The files in `version_2` keep opening with their numbers, and are what saving writes today.

`PYTHONPATH=tests python tests/storage/test_version_2.py` writes the file and the numbers of each
case that has no file yet. A file of a released format is never written again.
"""

import datetime
import json
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import numpy as np
import pandas as pd
import pytest
from frozen import write
from numpy.testing import assert_allclose
from scipy import sparse, stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import losses
from bayesfit import priors as P
from bayesfit.optimize import GD, SGD, Newton

FOLDER = Path(__file__).parent / "version_2"
RESULTS = FOLDER / "results.json"

DATA = pd.DataFrame(
    {
        "y": [1.5, 0.25, 3.0, 2.5, 4.75, 3.5],
        "x": [0.5, 1.0, 2.0, 3.5, 4.0, 6.0],
        "k": [1, 3, 2, 5, 1, 4],
        "n": [5, 6, 5, 8, 7, 6],
        "won": [0, 1, 0, 1, 0, 1],
        "g": ["p", "q", "r", "p", "q", "p"],
        "size": pd.Categorical(list("slslls"), list("sml"), ordered=True),
    }
)


@dataclass
class Case:
    likelihood: L.Likelihood
    prior: P.Prior
    inputs: dict
    """What both the fit and its update are given."""
    options: dict = field(default_factory=dict)
    """What only the fit is given."""

    def fit(self):
        return bf.fit(self.likelihood, self.prior, data=DATA, **self.inputs, **self.options)


RIDGE = P.Gaussian(sd=2)
LINE = {"y": "y", "X": ["x", "k"]}
KNOWN_NOISE = L.LinearRegression(sd=1.5)


def of_loss(loss, y):
    """Without an intercept the prior is on every coefficient, so that there is only one MAP."""
    return Case(L.FromLoss(loss, intercept=False), RIDGE, {"y": y, "X": ["x"]})


def of_family(likelihood, y, **inputs):
    return Case(likelihood, P.Weak(), {"y": y, "X": ["x"], **inputs})


def by_labels(*pairs):
    """Groups with one key for each pair of labels."""
    keys = pd.DataFrame({f"key{j}": [*pair] * 3 for j, pair in enumerate(pairs)})
    return Case(L.Poisson(), P.Gamma(2, rate=1), {"y": "k", "by": keys})


CASES = {
    "bernoulli": Case(L.Bernoulli(success="l"), P.Beta(2, 3), {"y": list("slslls")}),
    "binomial": Case(L.Binomial(), P.Jeffreys(), {"y": "k", "trials": "n", "by": "won"}),
    "geometric": Case(L.Geometric(), P.Flat(), {"y": "k", "censored": "won"}),
    "negative_binomial": Case(L.NegativeBinomial(3), P.Beta(2, 3), {"y": "k"}),
    "categorical": Case(L.Categorical(["r", "q", "p"]), P.Dirichlet([1, 2, 3]), {"y": "g"}),
    "multinomial": Case(L.Multinomial(), P.Dirichlet({"k": 2, "n": 3}), {"y": ["n", "k"]}),
    "unnamed_classes": Case(L.Multinomial(), P.Dirichlet(2), {"y": DATA[["k", "n"]].to_numpy()}),
    "poisson": Case(L.Poisson(), P.from_scipy(stats.lognorm(1, scale=2)), {"y": "k"}),
    "scattered_counts": Case(L.Poisson(), P.Gamma(2, rate=1), {"y": "k", "exposure": "n"}),
    "exponential": Case(
        L.Exponential(), P.Gamma({"p": 1, "q": 2, "r": 3}, rate=2), {"y": "y", "by": "g"}
    ),
    "gaussian": Case(L.Gaussian(), P.NormalInverseGamma(1, kappa=2, shape=3, scale=4), {"y": "y"}),
    "lognormal": Case(L.LogNormal(mean=0.5), P.InverseGamma(3, scale=4), {"y": "y"}),
    "multivariate": Case(
        L.MultivariateGaussian(),
        P.NormalInverseWishart([1, 0], kappa=2, df=5, scale=3),
        {"y": ["x", "y"]},
    ),
    "known_covariance": Case(
        L.MultivariateGaussian([[1, 0.5], [0.5, 4]]),
        P.Gaussian([1, 0], cov=[[2, -0.5], [-0.5, 1]]),
        {"y": ["x", "y"]},
    ),
    "by_name": Case(
        KNOWN_NOISE,
        P.ByName({"x": P.StudentT(30, scale=1)}, default=P.ElasticNet(scale=4, sd=2)),
        LINE,
    ),
    "sparse": Case(
        KNOWN_NOISE, P.Laplace(scale=2), {"y": "y", "X": sparse.csr_array(DATA[["x", "won"]])}
    ),
    "formula": Case(KNOWN_NOISE, RIDGE, {}, {"formula": "y ~ center(x) + poly(k, 1) + size"}),
    "logistic": Case(L.LogisticRegression(), RIDGE, {"y": "k", "X": ["x"], "trials": "n"}),
    "poisson_regression": Case(L.PoissonRegression(), RIDGE, {"y": "k", "X": "x", "exposure": "n"}),
    "softmax": Case(L.SoftmaxRegression(reference="q"), RIDGE, {"y": "g", "X": ["x"]}),
    "probit": of_family(L.LogisticRegression(link="probit"), "won"),
    "negative_binomial_regression": of_family(L.NegativeBinomialRegression(), "k", exposure="n"),
    "student_t_regression": of_family(L.StudentTRegression(df=4), "y"),
    "gamma_regression": of_family(L.GammaRegression(), "y"),
    "log_normal_regression": of_family(L.LogNormalRegression(), "y", censored="won"),
    "weibull_regression": of_family(L.WeibullRegression(), "y", censored="won"),
    "ordinal_regression": of_family(L.OrdinalRegression(["r", "q", "p"]), "g"),
    "standardized": Case(KNOWN_NOISE, P.Standardized(P.Laplace(scale=2)), LINE),
    "hierarchical": Case(
        L.Binomial(),
        P.Hierarchical(P.Beta, mean=0.4, spread=P.HalfNormal(sd=1)),
        {"y": "k", "trials": "n", "by": "g"},
    ),
    "group_terms": Case(
        KNOWN_NOISE,
        P.ByName({"sd(x|g)": P.BoundaryAvoiding(), "corr(intercept,x|g)": P.LKJ(3)}, RIDGE),
        {},
        {"formula": "y ~ x + (x | g)"},
    ),
    "crossed_counts": Case(
        L.PoissonRegression(), RIDGE, {}, {"formula": "k ~ x + (1|g) + (1|won)"}
    ),
    "loss_absolute": of_loss(losses.Absolute(), "y"),
    "loss_cross_entropy": of_loss(losses.CrossEntropy(), "won"),
    "loss_epsilon_insensitive": of_loss(losses.EpsilonInsensitive(0.5), "y"),
    "loss_exponential": of_loss(losses.Exponential(), "won"),
    "loss_hinge": of_loss(losses.Hinge(2), "won"),
    "loss_huber": of_loss(losses.Huber(0.5), "y"),
    "loss_huberised_squared_hinge": of_loss(losses.HuberisedSquaredHinge(), "won"),
    "loss_logistic": of_loss(losses.Logistic(), "won"),
    "loss_squared": of_loss(losses.Squared(), "y"),
    "loss_squared_hinge": of_loss(losses.SquaredHinge(), "won"),
    "gd": Case(KNOWN_NOISE, RIDGE, LINE, {"solver": GD()}),
    "newton": Case(KNOWN_NOISE, RIDGE, LINE, {"solver": Newton(max_iter=50)}),
    "sgd": Case(KNOWN_NOISE, RIDGE, LINE, {"solver": SGD(batch_size=3), "seed": 3}),
    "times": by_labels(
        pd.date_range("2026-03-28", periods=2, tz="Europe/Paris"),
        pd.period_range("2026-01", periods=2, freq="M"),
        pd.to_timedelta([1, 2], unit="h"),
        [datetime.date(2026, 1, 1), datetime.date(2026, 1, 2)],
        [datetime.time(9), datetime.time(17, 30)],
    ),
    "other_labels": by_labels(
        [Decimal("1.10"), Decimal(2)],
        [UUID(int=1), UUID(int=2)],
        [b"a", b"b"],
        pd.IntervalIndex.from_breaks([0, 2, np.inf]),
    ),
}

WITHOUT_SCATTER = ("binomial", "poisson", "hierarchical", "times", "other_labels")
"""These files hold `counts`, where saving now writes `scattered_counts`."""


def numbers(fit, case):
    """The names and the MAP, and the MAP again after the same rows have come a second time."""
    return {
        "names": fit.map.index.to_frame().map(str).to_numpy().tolist(),
        "n": fit.n,
        "map": fit.map.tolist(),
        "updated": fit.update(data=DATA, **case.inputs).map.tolist(),
    }


def tags_and_fields(item, where=""):
    """Each tagged object's place in a document, its tag, and the names of its fields."""
    if isinstance(item, list):
        return {found for part in item for found in tags_and_fields(part, where)}
    if not isinstance(item, dict):
        return set()
    found = {(where, item.get("type"), frozenset(item))}
    for name, part in item.items():
        found |= tags_and_fields(part, f"{where}.{name}")
    return found


@pytest.mark.parametrize("name", CASES)
def test_a_file_opens_and_updates_with_its_frozen_numbers(name):
    found = numbers(bf.load(FOLDER / f"{name}.json"), CASES[name])
    frozen = json.loads(RESULTS.read_text())[name]
    assert found["names"] == frozen["names"]
    for key in ("n", "map", "updated"):
        assert_allclose(found[key], frozen[key], rtol=1e-6, atol=1e-8, err_msg=key)


@pytest.mark.parametrize("name", CASES)
def test_a_file_holds_the_model_that_was_saved(name):
    fit = bf.load(FOLDER / f"{name}.json")
    assert fit.likelihood == CASES[name].likelihood
    assert repr(fit.prior) == repr(CASES[name].prior)


@pytest.mark.parametrize("name", CASES)
def test_saving_today_writes_the_same_tags_and_fields(name, tmp_path):
    CASES[name].fit().save(tmp_path / "fit.json", include_rows=True)
    today = json.loads((tmp_path / "fit.json").read_text())
    frozen = json.loads((FOLDER / f"{name}.json").read_text())
    assert today["version"] == frozen["version"]
    if name in WITHOUT_SCATTER:
        scattered = json.loads((FOLDER / "scattered_counts.json").read_text())
        frozen["data"]["statistics"] = scattered["data"]["statistics"]
    assert tags_and_fields(today) == tags_and_fields(frozen)


def write_new_cases():
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    for name, case in CASES.items():
        path = FOLDER / f"{name}.json"
        if not path.exists():
            fit = case.fit()
            results[name] = numbers(fit, case)
            fit.save(path, include_rows=True)
    write(RESULTS, results)


if __name__ == "__main__":
    write_new_cases()
