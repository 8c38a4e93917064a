import numpy as np
import pytest
from models import CONJUGATE
from numpy.testing import assert_allclose
from scipy import stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P

line = CONJUGATE["LinearRegression(sd)"]


def test_estimates_line_up_by_name():
    full, small = line.fit(), line.fit(P.Gaussian(sd=1), X=["b"])
    table = bf.compare({"small": small, "full": full})
    assert table["full"].to_dict() == full.map.to_dict()
    assert table["small"]["b"] == small.map["b"] and np.isnan(table["small"]["a"])
    wide = bf.compare({"full": full}, ["mle", "lower"], level=0.5)
    assert wide["full"].equals(full.summary(0.5)[["mle", "lower"]])


def test_bayes_factors_are_ratios_of_marginal_likelihoods():
    fits = {a: bf.fit(L.Binomial(), P.Beta(a, 3), [7], trials=10) for a in (1, 9)}
    marginal = stats.betabinom.pmf(7, 10, [1, 9], 3)
    table = bf.bayes_factors(fits, prior={9: 1, 1: 4})
    assert_allclose(table["bayes_factor"], marginal / marginal.max())
    assert_allclose(table["probability"], marginal * [4, 1] / (marginal @ [4, 1]))


def test_the_same_rows_in_another_order_or_model_are_the_same_data():
    y = np.array([1.0, 2, 2, 5])
    prior = P.NormalInverseGamma(kappa=1, shape=2, scale=2)
    fits = {
        "plain": bf.fit(L.Gaussian(), prior, y[::-1]),
        "log": bf.fit(L.LogNormal(), prior, [1, 2, 5], frequency=[1, 2, 1]),
    }
    assert bf.bayes_factors(fits)["probability"].sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (lambda: line.fit(data=line.data[1:]), "different data"),
        (lambda: line.fit(data=line.data.assign(y=line.data.y + 1e-9)), "different data"),
        (lambda: line.fit(P.Flat()), "flat parts"),
        (lambda: line.fit(by=np.arange(24) % 2), "flat parts"),
    ],
)
def test_bayes_factors_refuse_what_cannot_be_compared(other, cause):
    with pytest.raises(bf.ModelError, match=cause):
        bf.bayes_factors({"a": line.fit(), "b": other()})


def test_bayes_factors_refuse_other_units_for_a_flat_slope_and_a_mass_against_a_density():
    wide = line.data.assign(a=1000 * line.data.a)
    with pytest.raises(bf.ModelError, match="units"):
        bf.bayes_factors({"m": line.fit(P.Flat()), "mm": line.fit(P.Flat(), wide)})
    fits = {kind: bf.fit(kind(), P.Gamma(1, rate=1), [3, 5]) for kind in (L.Poisson, L.Exponential)}
    with pytest.raises(bf.ModelError, match="density"):
        bf.bayes_factors(fits)
