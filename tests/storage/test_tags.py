"""The table of tags leaves nothing out, and the manual shows it as it is."""

import inspect
import re
from pathlib import Path

import pytest

from bayesfit import families, likelihoods, losses, optimize, priors
from bayesfit._storage.forms import PriorRecord, Record
from bayesfit._storage.tags import HOLDS_A_FUNCTION, TAGS

BASES = (likelihoods.Likelihood, families.Family, priors.Prior, losses.Loss, optimize.Solver)
PAGE = Path(__file__).parents[2] / "docs" / "files.md"


def public_classes():
    """Every likelihood, prior, loss and solver, under a name such as "priors.Beta"."""
    found = {}
    for module in (likelihoods, families, priors, losses, optimize):
        for name in module.__all__:
            kind = getattr(module, name)
            if isinstance(kind, type) and issubclass(kind, BASES):
                found[f"{module.__name__.removeprefix('bayesfit.')}.{name}"] = kind
    return found


@pytest.mark.parametrize(("name", "kind"), public_classes().items())
def test_a_public_class_is_stored_under_its_name_or_is_refused_on_purpose(name, kind):
    if kind in BASES or kind in HOLDS_A_FUNCTION:
        assert name not in TAGS
    else:
        assert TAGS[name].classes == (kind,)


@pytest.mark.parametrize(
    "tag", [tag for tag, form in TAGS.items() if isinstance(form, Record | PriorRecord)]
)
def test_every_argument_of_a_constructor_is_stored(tag):
    """One that was left out would silently come back as its default."""
    form = TAGS[tag]
    record = form.arrays if isinstance(form, PriorRecord) else form
    assert sorted(record.attributes) == sorted(inspect.signature(record.kind).parameters)


def test_no_field_is_taken_for_another():
    for tag, form in TAGS.items():
        assert len({"type", *form.fields}) == len(form.fields) + 1
        assert "cells" not in form.fields or tag == "array"


def test_the_manual_lists_the_tags_and_fields_of_the_table():
    section = PAGE.read_text("utf-8").partition("\n## Tags")[2].partition("\n## ")[0]
    listed = {}
    for tags, fields in re.findall(r"^\| (`.*?) \|(.*?)\|", section, re.MULTILINE):
        for tag in re.findall("`(.+?)`", tags):
            listed[tag] = tuple(re.findall("`(.+?)`", fields))
    assert listed == {tag: form.fields for tag, form in TAGS.items()}
