"""A file of format 1 keeps the fit that was saved, even where its call now means another."""

import json
from pathlib import Path

import numpy as np
import pytest
from misread import CASES
from numpy.testing import assert_allclose

import bayesfit as bf

FOLDER = Path(__file__).parent / "version_1" / "misread"
RESULTS = json.loads((FOLDER / "results.json").read_text())


@pytest.mark.parametrize("name", CASES)
def test_a_fit_opens_predicts_and_updates_as_it_did(name, tmp_path):
    (_, more, rows), expected = CASES[name], RESULTS[name]
    opened = bf.load(FOLDER / f"{name}.json")
    opened.save(tmp_path / "fit.json")
    for fit in (opened, bf.load(tmp_path / "fit.json")):
        assert [*map(str, fit.map.index)] == expected["names"]
        assert_allclose(fit.map, expected["map"], 1e-9, 1e-12)
        assert_allclose(fit.update(**more).map, expected["updated"], 1e-9, 1e-12)
        assert_allclose(np.ravel(fit.predict(**rows)), expected["predicted"], 1e-9, 1e-12)


@pytest.mark.parametrize("name", ["exp10", "sum_of_conditions", "shared_state", "dropped_level"])
def test_it_is_not_merged_with_the_new_meaning(name):
    with pytest.raises(bf.ModelError, match="differ"):
        bf.load(FOLDER / f"{name}.json").merge(CASES[name][0]())
