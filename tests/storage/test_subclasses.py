"""A file holds no code, so a user's subclass is saved only if its parent can stand in for it."""

import copy

import pytest
from models import ALL

import bayesfit as bf
from bayesfit import likelihoods as L
from bayesfit import losses
from bayesfit import priors as P
from bayesfit.optimize import Newton


def fit_with(parent, kind):
    """A fit in which `kind` takes the place of `parent`."""
    chosen = {parent: kind}
    loss = chosen.get(losses.Huber, losses.Huber)(2.0)
    likelihood = chosen.get(L.FromLoss, L.FromLoss)(loss)
    default = chosen.get(P.Gaussian, P.Gaussian)(sd=2)
    flat = chosen.get(P.Flat, P.Flat)()
    prior = chosen.get(P.ByName, P.ByName)({"a": flat}, default)
    solver = chosen.get(Newton, Newton)(max_iter=77)
    return bf.fit(likelihood, prior, "y", X=["a", "b"], data=ALL["huber"].data, solver=solver)


def empty(parent):
    class _Empty(parent):
        """A docstring changes no behaviour."""

    return _Empty


def empty_grandchild(parent):
    return empty(empty(parent))


def with_method(parent):
    class _Own(parent):
        def describe(self):
            return "mine"

    return _Own


def with_attribute(parent):
    class _Own(parent):
        unit = "kg"

    return _Own


def with_method_in_between(parent):
    return empty(with_method(parent))


def with_mixin(parent):
    class Mixin:
        unit = "kg"

    class _Own(parent, Mixin):
        pass

    return _Own


PARENTS = [L.FromLoss, P.Gaussian, P.Flat, P.ByName, losses.Huber, Newton]


@pytest.mark.parametrize("subclass_of", [empty, empty_grandchild])
@pytest.mark.parametrize("parent", PARENTS)
def test_an_empty_subclass_is_saved_as_its_parent(parent, subclass_of, tmp_path):
    fit = fit_with(parent, subclass_of(parent))
    copy.deepcopy((fit.likelihood, fit.prior))  # This leaves `__slotnames__` on the classes.
    fit.save(tmp_path / "subclass.json", include_rows=True)
    fit_with(parent, parent).save(tmp_path / "parent.json", include_rows=True)
    assert (tmp_path / "subclass.json").read_text() == (tmp_path / "parent.json").read_text()
    assert bf.load(tmp_path / "subclass.json").map.equals(fit.map)


@pytest.mark.parametrize(
    "subclass_of", [with_method, with_attribute, with_method_in_between, with_mixin]
)
@pytest.mark.parametrize("parent", PARENTS)
def test_a_subclass_with_anything_of_its_own_is_refused(parent, subclass_of, tmp_path):
    fit = fit_with(parent, subclass_of(parent))
    with pytest.raises(bf.ModelError, match=r"an object of your own, .* holds no code"):
        fit.save(tmp_path / "fit.json", include_rows=True)
    assert not list(tmp_path.iterdir())
