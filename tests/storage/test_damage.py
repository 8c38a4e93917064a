"""Values that are loaded pass the checks that given ones do."""

import json
import re

import pytest
from models import ALL
from scipy import stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P

CHANGES = [
    ("Binomial", "data.statistics.counts", -5),
    ("Binomial", "data.statistics.counts", 1e6),
    ("Poisson", "data.statistics.counts", 2.5),
    ("Poisson", "data.statistics.exposure", "nan"),
    ("Poisson", "data.statistics.max_log_likelihood", "inf"),
    ("Poisson", "data.statistics.rows", 25),
    ("Poisson", "data.statistics.scatter", -1),
    ("Binomial", "data.statistics.sum_of_inverse_exposure", "nan"),
    ("Categorical", "data.statistics.counts", "inf"),
    ("Bernoulli", "data.n", -1),
    ("Bernoulli", "data.n", 3),
    ("Binomial", "prior.a", -5),
    ("Poisson", "prior.rate", 0),
    ("Poisson", "prior.shape", 0),
    ("Categorical", "prior.alpha", "nan"),
    ("Gaussian(sd)", "prior.sd", -1),
    ("Gaussian(sd)", "prior.mean", "inf"),
    ("Gaussian(sd)", "likelihood.sd", -2),
    ("Gaussian", "prior.factor", 0),
    ("Gaussian", "data.statistics.sum_of_squares", -1),
    ("Gaussian", "data.statistics.n", 5),
    ("MultivariateGaussian", "prior.df", 0.5),
    ("MultivariateGaussian", "prior.scale", -1),
    ("LinearRegression", "data.statistics.root", "nan"),
    ("LinearRegression", "data.dropped_rows", -1),
    ("LinearRegression", "data.blank_rows", 0.5),
    ("LinearRegression", "data.statistics.least_squares", "nan"),
    ("LinearRegression", "schema.missing", "ignore"),
    ("LinearRegression", "schema.response", "label"),
    ("LinearRegression", "likelihood.intercept", "no"),
    ("LinearRegression", "seed", -1),
    ("logistic", "data.statistics.blocks.y", 2),
    ("logistic", "data.statistics.blocks.X", "inf"),
    ("logistic", "data.statistics.blocks.frequency", -1),
    ("logistic", "data.statistics.blocks.group", 7),
    ("logistic with trials", "data.statistics.blocks.y", 6),
    ("poisson", "data.statistics.blocks.y", -1),
    ("poisson", "data.statistics.blocks.inputs", -1),
    ("softmax", "data.statistics.blocks.y", 3),
    ("hinge", "data.statistics.blocks.y", 0.5),
    ("huber", "likelihood.loss.delta", 0),
]


def change(document, field, value):
    """Set a field, or the first cell of an array, in the first block if there are blocks."""
    *parents, last = field.split(".")
    owner = document
    for key in parents:
        owner = owner[key][0] if key == "blocks" else owner[key]
    if last == "inputs":
        _, first_input = owner[last]["items"][0]
        first_input["cells"][0] = value
    elif isinstance(owner[last], dict):
        owner[last]["cells"][0] = value
    else:
        owner[last] = value


@pytest.mark.parametrize(("name", "field", "value"), CHANGES)
def test_an_impossible_value_is_refused_by_file_and_field(name, field, value, tmp_path):
    path = tmp_path / "fit.json"
    ALL[name].fit().save(path, include_rows=True)
    document = json.loads(path.read_text())
    change(document, field, value)
    path.write_text(json.dumps(document))
    last = field.rpartition(".")[2]
    with pytest.raises(ValueError, match=r"fit\.json is damaged") as error:
        bf.load(path)
    cause = str(error.value).partition("damaged")[2]
    if field.startswith(("prior", "likelihood")):  # Its own checks speak, as in "Beta's a must".
        assert field.partition(".")[0] in cause and re.search(rf"\b{last}\b", cause)
    else:
        assert field in cause


@pytest.mark.parametrize("distribution", [stats.Normal(mu=1, sigma=2), stats.vonmises(3)])
def test_scipys_other_priors_come_back(distribution, tmp_path):
    fit = bf.fit(L.Gaussian(sd=1), P.from_scipy(distribution), [1, 2])
    fit.save(tmp_path / "fit.json")
    assert bf.load(tmp_path / "fit.json").summary().equals(fit.summary())


@pytest.mark.parametrize(("field", "value"), [("scale", -5), ("scale", 0), ("upper_bound", -99)])
def test_an_impossible_transform_is_refused(field, value, tmp_path):
    path = tmp_path / "fit.json"
    formula = "y ~ scale(a) + bs(b, df=4)"
    bf.fit(L.LinearRegression(), P.Flat(), formula=formula, data=ALL["lasso"].data).save(path)
    path.write_text(re.sub(rf'\["{field}", [-\d.]+\]', f'["{field}", {value}]', path.read_text()))
    with pytest.raises(ValueError, match=rf"fit\.json.*state's {field}"):
        bf.load(path)
