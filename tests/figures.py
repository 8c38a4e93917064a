"""A pytest plugin, so that it serves the package's doctests too, which no conftest.py reaches."""

import sys

import pytest


@pytest.fixture(autouse=True)
def _close_figures():
    """Matplotlib warns once more than 20 figures are open, and warnings are errors here."""
    yield
    pyplot = sys.modules.get("matplotlib.pyplot")
    if pyplot is not None:
        pyplot.close("all")
