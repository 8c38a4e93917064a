"""The maps from unbounded coordinates to each support, against differences."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import bayesfit as bf
from bayesfit.parameters import COVARIANCE, ORDERED, POSITIVE, REAL, SIMPLEX, UNIT, Interval

SUPPORTS = [REAL, POSITIVE, UNIT, Interval(-3, 2), Interval(upper=4), SIMPLEX, ORDERED, COVARIANCE]


@pytest.mark.parametrize("support", SUPPORTS, ids=repr)
@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.floats(-2, 2), min_size=6, max_size=6))
def test_a_map_has_its_inverse_and_its_jacobian(support, coordinates):
    z = np.array(coordinates)
    x = support.constrain(z)
    assert support.contains(x) and len(support.has_units(len(x))) == len(z)
    assert_allclose(support.unconstrain(x), z, atol=1e-8)
    steps = 1e-5 * np.eye(6)
    jacobian = (support.constrain(z + steps) - support.constrain(z - steps)) / 2e-5
    assert_allclose(support.log_jacobian(z), np.linalg.slogdet(jacobian[:, :6])[1], atol=1e-5)


def test_an_interval_must_rise():
    with pytest.raises(bf.ModelError, match="must rise"):
        Interval(1, 0)
