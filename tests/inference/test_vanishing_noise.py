"""A family whose noise can vanish says so, and gives no figures from the spike."""

import numpy as np
import pytest
from scipy import stats

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P


def test_a_t_posterior_that_falls_onto_tied_rows_is_withheld_and_a_fixed_df_has_one():
    y = np.repeat([-3, -2, -1, 0, 1, 2, 4], [1, 2, 5, 14, 5, 2, 1])
    free = bf.fit(L.StudentTRegression(), P.Weak(), y)
    with pytest.warns(bf.FitWarning, match=r"no posterior.*df=4"):
        assert free.summary()["mean"].isna().all()
    fixed = bf.fit(L.StudentTRegression(df=4), P.Weak(), y).summary().loc["noise_scale"]
    assert fixed["lower"] < stats.t.fit(y, fdf=4)[-1] < fixed["upper"] < 2
