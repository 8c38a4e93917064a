"""The rows as a statistic."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit._fit.fit import estimation_of
from bayesfit._statistics import rows
from bayesfit._statistics.columns import Columns
from bayesfit._statistics.rows import Block, Rows


def test_weighted_rows_count_as_repeated_rows():
    rng = np.random.default_rng(0)
    block = Block(
        X=rng.normal(size=(12, 2)),
        origin=np.array([5.0, -3.0]),
        y=rng.normal(size=12),
        inputs={},
        weight=np.arange(1.0, 13),
        codes=np.arange(12) % 2,
    )
    weighted = Rows([block[:5], block[5:]]).weighted(3).factor(groups=2)
    repeated = Rows([block, block, block]).factor(groups=2)
    assert_allclose(weighted.n, repeated.n)
    assert_allclose(weighted.mean, repeated.mean)
    assert_allclose(weighted.root.mT @ weighted.root, repeated.root.mT @ repeated.root)
    assert_array_equal(block.weight, np.arange(1.0, 13))


@pytest.mark.parametrize("likelihood", [L.LogisticRegression(), L.NegativeBinomialRegression()])
def test_a_design_of_mostly_zeros_is_worked_sparse_to_the_same_fit(likelihood, monkeypatch):
    rng = np.random.default_rng(0)
    level, x = rng.integers(0, 120, 4000), rng.normal(2000, 1, 4000)
    X = np.column_stack([x, level[:, None] == np.arange(1, 120)])
    y = 1 * (rng.logistic(x - 2000) > 0)
    y[level == 5] = 0

    def results():
        fit = bf.fit(likelihood, P.Gaussian(sd=1), y, X=X)
        (piece, *_) = estimation_of(fit).data.rows.whole.pieces
        return sparse.issparse(piece.X), fit.summary(posterior=False), fit.notes

    is_sparse, table, notes = results()
    monkeypatch.setattr(rows, "MOST_NONZERO", 0)
    was_sparse, expected, expected_notes = results()
    assert is_sparse and not was_sparse
    assert_allclose(table, expected, rtol=1e-6, atol=1e-8)
    assert notes == expected_notes and "separation" in {note.code for note in notes}


def test_a_kept_pick_of_sparse_columns_changes_no_product():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((30, 12)) * (rng.random((30, 12)) < 0.3)
    columns = Columns(sparse.csr_array(X))
    for _ in range(60):
        index = np.flatnonzero(rng.random(12) < rng.random())
        assert_allclose(columns.at(index).toarray(), X[:, index])
        slopes = rng.standard_normal((2, 12)) * (rng.random((2, 12)) < 0.15)
        assert_allclose(columns.times(slopes), slopes @ X.T, atol=1e-14)
