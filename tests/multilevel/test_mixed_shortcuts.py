"""Each shortcut in the mixed models' algebra, against the general way or dense matrices."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from bayesfit._estimation.tilts import TOLERANCE, Slopes
from bayesfit._inference.multilevel.proposal import Proposal
from bayesfit._multilevel.crossed import Crossing
from bayesfit._multilevel.elimination import Elimination
from bayesfit._multilevel.factors import Factor, Factors
from bayesfit._multilevel.secants import Secants

ROWS = 400
DESIGNS = {
    "one factor": [(30, 2)],
    "densely crossed": [(30, 2), (5, 2), (3, 1)],
    "sparsely crossed": [(200, 1), (80, 2)],
    "nested": [(60, 2), (6, 2)],
}
"""The levels and terms of each factor."""


def linear_model(name, rng):
    members = []
    for n_levels, n_terms in DESIGNS[name]:
        codes = rng.permutation(ROWS) % n_levels
        if name == "nested" and members:
            codes = members[0].codes % n_levels
        Z = rng.normal(size=(ROWS, n_terms)) * (rng.random((ROWS, n_terms)) < 0.8)
        levels, terms = pd.RangeIndex(n_levels), tuple(range(n_terms))
        members.append(Factor("g", levels, terms, codes, Z, np.eye(n_terms), np.bincount(codes)))
    factors = Factors(members)
    weight = rng.uniform(0.1, 2, ROWS)
    return Elimination.of(factors, Crossing.of(factors), rng.normal(size=(ROWS, 3)), weight), weight


def random_lambdas(factors, rng, n_nodes):
    return [np.tril(rng.normal(size=(n_nodes, *factor.basis.shape))) for factor in factors]


@pytest.mark.parametrize("name", DESIGNS)
def test_the_rows_variances_are_those_of_dense_matrices(name):
    rng = np.random.default_rng(0)
    model, weight = linear_model(name, rng)
    factors = model.factors
    lambdas = random_lambdas(factors, rng, 1)
    blocks = [np.kron(np.eye(len(own.levels)), root[0]) for own, root in zip(factors, lambdas)]
    columns = (factors.Z @ sparse.block_diag(blocks)).toarray()
    covariance = np.linalg.inv(np.eye(factors.n_effects) + columns.T * weight @ columns)
    expected = (columns @ covariance * columns).sum(1)
    assert_allclose(model.at(lambdas).row_variances(), expected, atol=1e-11)


@pytest.mark.parametrize("name", DESIGNS)
def test_nodes_taken_from_two_steps_are_those_of_a_new_step(name):
    rng = np.random.default_rng(1)
    model, _ = linear_model(name, rng)
    old, new = (model.at(random_lambdas(model.factors, rng, 4)) for _ in range(2))
    is_taken = np.array([True, False, False, True])
    taken = old.taking(new, is_taken)
    pairs = zip(new.lambdas, old.lambdas)
    expected = model.at([np.where(is_taken[:, None, None], *pair) for pair in pairs])
    d, noise = rng.normal(size=(4, 3)), rng.normal(size=(4, model.factors.n_effects))
    assert_allclose(taken.effects(d, noise), expected.effects(d, noise), atol=1e-12)
    assert_allclose(taken.log_determinant, expected.log_determinant)


def test_a_proposals_correction_is_the_fall_in_its_density():
    rng = np.random.default_rng(2)
    proposal = Proposal.about(np.array([0.3, -1, 0.5]), np.tril(rng.normal(size=(3, 3))), n_sds=2)
    z = rng.normal(size=(200, 3))
    with np.errstate(invalid="ignore"):  # some moves are to an sd below zero
        moved, correction = proposal.moved(z, 0.7, rng)
    assert np.isinf(correction).any()
    assert_allclose(correction, proposal.logpdf(z) - proposal.logpdf(moved), atol=1e-9)


def test_secants_predict_a_linear_solution_and_distrust_long_moves():
    rng = np.random.default_rng(4)
    secants = Secants()
    for _ in range(2):  # the slopes at a new centre replace the old ones
        slopes, moves = rng.normal(size=(3, 7)), 1e-4 * rng.normal(size=(20, 3))
        secants.recentre()
        secants.learn(np.ones(3), np.zeros(7))
        for move in moves[1:]:
            secants.learn(move, move @ slopes)
        assert_allclose(secants.guess(moves[0]), moves[0] @ slopes, atol=1e-15)
    assert secants.guess(np.ones(3)) is None


@pytest.mark.parametrize("n_shared", [0, 1])
def test_searches_within_levels_agree_with_those_of_all_the_rows(n_shared):
    """Poisson rows with a free line for each level, and perhaps a column that they all share."""
    rng = np.random.default_rng(3)
    level = np.arange(60) % 12

    def design(x):
        own = np.eye(12)[level]
        shared = rng.normal(size=(60, n_shared))
        return sparse.csr_array(np.hstack([np.ones((60, 1)), shared, own, own * x[:, None]]))

    X, tilts = design(rng.normal(size=60)), design(3 * rng.normal(size=60))
    of_rows = np.array([rng.poisson(0.7, 60), np.full(60, np.inf)])
    slopes = Slopes(X, np.ones(60), of_rows, np.zeros((2, X.shape[1])))
    expected = []
    for tilt in tilts.toarray():
        direction, of_priors, falls = slopes.steepest(tilt)
        gain = tilt @ direction - of_priors.sum() - falls.sum()
        expected.append(gain > TOLERANCE * abs(tilt).sum())
    assert 10 < sum(expected) < 50
    assert slopes.is_infinite(tilts).tolist() == expected
