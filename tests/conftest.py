import json
import os
from importlib.util import find_spec
from pathlib import Path

if "PYTEST_XDIST_WORKER" in os.environ:  # the workers already fill the cores
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pandas as pd
import pytest
from benchmarks.hard_posteriors import overrides
from hypothesis import HealthCheck, Phase, settings

os.environ.setdefault("MPLBACKEND", "Agg")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=15,
    database=None,
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

REFERENCE = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def reference():
    """Reads a file of the reference data, which lives beside the checkout."""
    if not REFERENCE.is_dir():
        pytest.skip("the reference data is not in ../shared/data")

    def read(name):
        if name.endswith(".json"):
            return json.loads((REFERENCE / name).read_text())
        return pd.read_csv(REFERENCE / f"{name}.csv")

    return read


@pytest.fixture(scope="session")
def published(reference):
    return reference("published.json")


@pytest.fixture
def force(monkeypatch):
    """`force("sampling")` bars quadrature in several parameters, and `force("trajectories")` bars
    every sampler but Hamiltonian Monte Carlo as well.
    """

    def force(method):
        for module, name, value in overrides(method):
            monkeypatch.setattr(module, name, value)

    return force


@pytest.fixture(autouse=True)
def rows_stay_on_workers(monkeypatch):
    """The tests' small Dask frames stand for large ones, so their rows are not fetched.

    `fit/test_small_dask.py` overrides this fixture, and tests the fetching.
    """
    if find_spec("dask"):
        monkeypatch.setattr("bayesfit._fit.partitions.MOST_FETCHED_CELLS", -1)
