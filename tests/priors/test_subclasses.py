"""An empty subclass of a built-in prior gives the same numbers, and keeps its own class."""

import pytest

from bayesfit import priors as P

EXAMPLES = {
    P.Beta: {"a": 2, "b": 3},
    P.Dirichlet: {"alpha": [1, 2]},
    P.Gamma: {"shape": 2, "rate": 3},
    P.InverseGamma: {"shape": 2, "scale": 3},
    P.Gaussian: {"cov": [[2, 1], [1, 2]]},
    P.Laplace: {"scale": 2},
    P.ElasticNet: {"scale": 2, "sd": 3},
    P.StudentT: {"df": 3, "scale": 2},
    P.NormalInverseGamma: {"kappa": 1, "shape": 2, "scale": 3},
    P.NormalInverseWishart: {"mean": [0, 0], "kappa": 1, "df": 4, "scale": 1},
}


def assert_subclass_is_kept(parent, make):
    """The subclass has its parent's name, so that the two print alike if their numbers agree."""
    subclass = type(parent.__name__, (parent,), {})
    prior = make(subclass)
    assert type(prior) is subclass
    assert repr(prior) == repr(make(parent))


@pytest.mark.parametrize("family", EXAMPLES)
def test_scaled(family):
    assert_subclass_is_kept(family, lambda kind: kind(**EXAMPLES[family]).scaled(3))


@pytest.mark.parametrize("family", [P.Beta, P.Gamma, P.Gaussian, P.Laplace])
def test_from_a_belief(family):
    assert_subclass_is_kept(family, lambda kind: kind.from_mean_sd(0.3, 0.1))
    assert_subclass_is_kept(family, lambda kind: kind.from_interval(0.1, 0.4))


@pytest.mark.parametrize("family", [P.Gaussian, P.Laplace, P.ElasticNet])
def test_from_a_penalty(family):
    assert_subclass_is_kept(family, lambda kind: kind.from_penalty(0.3, n=10, sd=2))
