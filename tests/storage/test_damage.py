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
    ("Categorical", "data.statistics.counts", "inf"),
    ("Bernoulli", "data.n", -1),
    ("Bernoulli", "data.n", 3),
    ("Binomial", "prior.law.a", -5),
    ("Poisson", "prior.law.rate", 0),
    ("Categorical", "prior.law.alpha", "nan"),
    ("Gaussian(sd)", "prior.law.scale", -1),
    ("Gaussian(sd)", "prior.law.loc", "inf"),
    ("Gaussian(sd)", "likelihood.sd", -2),
    ("Gaussian", "prior.law.factor", 0),
    ("Gaussian", "data.statistics.squares", -1),
    ("Gaussian", "data.statistics.n", 5),
    ("MultivariateGaussian", "prior.law.df", 0.5),
    ("MultivariateGaussian", "prior.law.scale", -1),
    ("LinearRegression", "data.statistics.root", "nan"),
    ("LinearRegression", "data.dropped", -1),
    ("LinearRegression", "schema.missing", "ignore"),
    ("LinearRegression", "schema.response", "label"),
    ("LinearRegression", "likelihood.intercept", "no"),
    ("LinearRegression", "seed", -1),
    ("logistic", "data.statistics.blocks.y", 2),
    ("logistic", "data.statistics.blocks.X", "inf"),
    ("logistic", "data.statistics.blocks.weight", -1),
    ("logistic", "data.statistics.blocks.codes", 7),
    ("logistic with trials", "data.statistics.blocks.y", 6),
    ("poisson", "data.statistics.blocks.y", -1),
    ("poisson", "data.statistics.blocks.inputs", -1),
    ("softmax", "data.statistics.blocks.y", 3),
    ("hinge", "data.statistics.blocks.y", 0.5),
    ("huber", "likelihood.loss.delta", 0),
]


@pytest.mark.parametrize(("name", "field", "value"), CHANGES)
def test_an_impossible_value_is_refused_by_file_and_field(name, field, value, tmp_path):
    path = tmp_path / "fit.json"
    ALL[name].fit().save(path, include_rows=True)
    owner = document = json.loads(path.read_text())
    *parents, last = field.split(".")
    for key in parents:
        owner = owner[key][0] if key == "blocks" else owner[key]
    if last == "inputs":
        owner[last]["items"][0][1]["cells"][0] = value
    elif isinstance(owner[last], dict):
        owner[last]["cells"][0] = value
    else:
        owner[last] = value
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match=r"fit\.json is damaged") as error:
        bf.load(path)
    # A prior's field goes by its argument's name.
    argument = {"scale": "sd", "loc": "mean"}.get(last, last) if name == "Gaussian(sd)" else last
    cause = str(error.value).partition("damaged")[2]
    assert field.partition(".")[0] in cause and argument in cause


@pytest.mark.parametrize("distribution", [stats.Normal(mu=1, sigma=2), stats.vonmises(3)])
def test_scipys_other_priors_come_back(distribution, tmp_path):
    fit = bf.fit(L.Gaussian(sd=1), P.from_scipy(distribution), [1, 2])
    fit.save(tmp_path / "fit.json")
    assert bf.load(tmp_path / "fit.json").summary().equals(fit.summary())


@pytest.mark.parametrize(("field", "value"), [("scale", -5), ("scale", 0), ("upper_bound", -99)])
def test_an_impossible_transform_is_refused(field, value, tmp_path):
    path, data = tmp_path / "fit.json", ALL["lasso"].data
    bf.fit(L.LinearRegression(), P.Flat(), formula="y ~ scale(a) + bs(b, df=4)", data=data).save(
        path
    )
    path.write_text(re.sub(rf'\["{field}", [-\d.]+\]', f'["{field}", {value}]', path.read_text()))
    with pytest.raises(ValueError, match=rf"fit\.json.*state's {field}"):
        bf.load(path)
