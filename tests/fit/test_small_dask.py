"""The rows of a small Dask frame are fetched once, and those of a large one are not."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import priors as P
from bayesfit._fit import partitions

rng = np.random.default_rng(0)
ROWS = pd.DataFrame({"x": rng.normal(size=240), "g": np.repeat(list("mza"), 80)})
ROWS["count"] = rng.poisson(np.exp(ROWS.x / 2))
ROWS["won"] = 1 * (ROWS["count"] > 0)
ROWS["times"] = rng.integers(0, 4, 240)
FRAME = dd.from_pandas(ROWS, npartitions=4)
MODELS = [
    (L.LogisticRegression(), {"formula": "won ~ x + g"}),
    (L.PoissonRegression(), {"formula": "count ~ x", "by": "g", "frequency": "times"}),
]


@pytest.fixture
def rows_stay_on_workers():
    """In place of the fixture that turns fetching off."""


@pytest.fixture
def passes():
    """A list with an entry for each graph that Dask runs."""
    graphs = []

    def scheduler(graph, keys, **options):
        graphs.append(keys)
        return dask.get(graph, keys)

    with dask.config.set(scheduler=scheduler):
        yield graphs


@pytest.mark.parametrize(("likelihood", "roles"), MODELS)
def test_cross_validation_takes_three_passes(likelihood, roles, passes):
    found, expected = (
        bf.tune(likelihood, P.Gaussian, data=data, grid=[0.1, 1, 10], **roles)
        for data in (FRAME, ROWS)
    )
    assert_allclose(found.scores["score"], expected.scores["score"], 1e-9)
    assert_allclose(found.fit.map, expected.fit.map, 1e-7)
    assert len(passes) == 3


def test_a_summary_takes_two_passes(passes):
    model = L.LogisticRegression(), P.Gaussian(sd=1)
    found, expected = (bf.fit(*model, formula="won ~ x", data=data) for data in (FRAME, ROWS))
    assert_allclose(found.summary(), expected.summary(), 1e-6)
    assert len(passes) == 2


def test_rows_over_the_limit_stay_on_the_workers_and_merge_with_fetched_ones(monkeypatch, tmp_path):
    model, roles = (L.LogisticRegression(), P.Gaussian(sd=1)), {"y": "won", "X": "x"}
    monkeypatch.setattr(partitions, "MOST_FETCHED_CELLS", 5 * 100)
    small = bf.fit(*model, data=dd.from_pandas(ROWS[:100], 2), **roles)
    small.save(tmp_path / "fit.json", include_rows=True)
    both = small.merge(bf.fit(*model, data=dd.from_pandas(ROWS[100:], 2), **roles))
    assert_allclose(both.map, bf.fit(*model, data=ROWS, **roles).map, 1e-7)
    with pytest.raises(bf.ModelError, match="stay on the workers"):
        both.save(tmp_path / "fit.json", include_rows=True)


def test_fetched_rows_take_group_terms():
    model, formula = (L.PoissonRegression(), P.Flat()), "count ~ x + (1 | g)"
    found, expected = (bf.fit(*model, formula=formula, data=data) for data in (FRAME, ROWS))
    assert_allclose(found.mle, expected.mle, 1e-6, 1e-8)


@pytest.mark.parametrize("most_cells", [0, 10**6], ids=["on workers", "fetched"])
@pytest.mark.parametrize(("likelihood", "roles"), MODELS)
def test_a_regression_is_updated_from_a_dask_frame(likelihood, roles, most_cells, monkeypatch):
    monkeypatch.setattr(partitions, "MOST_FETCHED_CELLS", most_cells)
    first = bf.fit(likelihood, P.Weak(), data=ROWS[::2], **roles)
    updated = first.update(data=dd.from_pandas(ROWS[1::2], npartitions=3))
    assert_allclose(updated.map, bf.fit(likelihood, P.Weak(), data=ROWS, **roles).map, atol=1e-7)
