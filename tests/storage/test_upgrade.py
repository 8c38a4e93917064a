"""A file of format 1 keeps the fit that was saved, even where its call now means another."""

import json
from pathlib import Path

import numpy as np
import pytest
from misread import CASES, NESTED
from numpy.testing import assert_allclose

import bayesfit as bf

FOLDER = Path(__file__).parent / "version_1" / "misread"
NESTED_FOLDER = Path(__file__).parent / "version_1_nested"


@pytest.mark.parametrize("name", CASES | NESTED)
def test_a_fit_opens_predicts_and_updates_as_it_did(name, tmp_path):
    case = (CASES | NESTED)[name]
    folder = FOLDER if name in CASES else NESTED_FOLDER
    expected = json.loads((folder / "results.json").read_text())[name]
    opened = bf.load(folder / f"{name}.json")
    opened.save(tmp_path / "fit.json")
    for fit in (opened, bf.load(tmp_path / "fit.json")):
        assert [*map(str, fit.map.index)] == expected["names"]
        assert_allclose(fit.map, expected["map"], 1e-9, 1e-12)
        assert_allclose(fit.update(**case.more).map, expected["updated"], 1e-9, 1e-12)
        assert_allclose(np.ravel(fit.predict(**case.new)), expected["predicted"], 1e-9, 1e-12)


@pytest.mark.parametrize("name", ["exp10", "sum_of_conditions", "shared_state", "dropped_level"])
def test_it_is_not_merged_with_the_new_meaning(name):
    with pytest.raises(bf.ModelError, match="differ"):
        bf.load(FOLDER / f"{name}.json").merge(CASES[name].fit())


def test_a_polynomial_numbered_from_0_is_not_merged_with_one_numbered_from_1():
    with pytest.raises(bf.ModelError, match="differ"):
        bf.load(NESTED_FOLDER / "scaled_polynomial.json").merge(NESTED["scaled_polynomial"].fit())


@pytest.mark.parametrize(
    ("text", "damaged", "cause"),
    [
        ('"squares": ', '"squared": ', r"data\.statistics\.sum_of_squares is missing.*format 2"),
        ('"blank": 0', '"blank": 0, "lost": 1', r"data\.lost is no field"),
        ('"dropped": 0', '"dropped": -1', r"data\.dropped_rows must be"),
        ('"law.NormalInverseGamma"', '"law.Unknown"', "prior: 'law.Unknown'"),
    ],
)
def test_a_damaged_file_is_refused_after_the_upgrade(text, damaged, cause, tmp_path):
    whole = (FOLDER.parent / "gaussian.json").read_text()
    (tmp_path / "fit.json").write_text(whole.replace(text, damaged))
    with pytest.raises(ValueError, match=rf"fit\.json is damaged.*{cause}"):
        bf.load(tmp_path / "fit.json")
