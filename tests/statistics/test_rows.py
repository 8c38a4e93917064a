"""The rows as a statistic."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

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
