"""Every route keeps giving the numbers in `frozen.json`."""

import json

import pytest
from frozen import CASES, FILE, assert_same, numbers

FROZEN = json.loads(FILE.read_text())


@pytest.mark.parametrize("name", CASES)
def test_a_fit_gives_its_frozen_numbers(name):
    assert_same(numbers(CASES[name]()), FROZEN[name])
