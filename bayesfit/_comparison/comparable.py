"""Refusing two fits whose Bayes factor would mean nothing.

Evidence is the probability or the density of the responses, so both fits must have the same ones.
An improper prior multiplies it by an arbitrary constant, which cancels only if both fits are flat
in the same parameters, with the same meaning and in the same units.
"""

from collections.abc import Hashable
from functools import partial
from typing import NamedTuple

import numpy as np

from bayesfit import likelihoods
from bayesfit._errors import ModelError, listing
from bayesfit._estimation.estimation import Estimation
from bayesfit._functions.generalised import Generalised
from bayesfit._functions.predictor import Predictor
from bayesfit._model.model import Model
from bayesfit._multilevel.function import Mixed
from bayesfit._multilevel.generalised import GeneralisedMixed
from bayesfit._numeric import FloatArray, quietly
from bayesfit._statistics.rows import Block
from bayesfit.families import Family
from bayesfit.likelihoods import Likelihood
from bayesfit.parameters import POSITIVE, REAL

SIZE_TOLERANCE = 1e-6
"""Columns whose sums of squares agree this closely differ only by round-off, and not in units."""

GAUSSIAN_IN_Y = (
    likelihoods.Gaussian,
    likelihoods.LinearRegression,
    likelihoods.NonlinearRegression,
)
"""In all of these, y is a mean plus Gaussian noise, so that their parameters mean the same."""
REGRESSION_NAMES = {"mean": "intercept", "variance": "noise_variance", "sd": "noise_sd"}
"""What a regression calls the parameters of `likelihoods.Gaussian`."""


def check_comparable(first: Estimation, second: Estimation, pair: str) -> None:
    """`pair` names the two fits in a message."""
    _check_same_data(first, second, pair)
    if first.likelihood.discrete != second.likelihood.discrete:
        raise ModelError(
            f"Of {pair}, one gives the data a probability and the other a density, and those "
            "cannot be compared. Use two models of counts, or two of measurements. "
            "A model of counts of your own declares discrete = True."
        )
    if not _have_same_flat_parts(first, second):
        flat = [listing(own.inference.improper_names) or "none" for own in (first, second)]
        raise ModelError(
            f"{pair} differ in their flat parts ({flat[0]} against {flat[1]}), in number, name, "
            "units or the density that they belong to, so the Bayes factor would be arbitrary. "
            "Give those parameters proper priors. "
            "An intercept or a noise variance is flat unless it is named, as in priors.ByName."
        )


def _check_same_data(first: Estimation, second: Estimation, pair: str) -> None:
    rows = [round(own.data.n.sum()) for own in (first, second)]
    if rows[0] != rows[1]:
        raise ModelError(
            f"{pair} were fitted to different data ({rows[0]:,} and {rows[1]:,} rows), so their "
            "evidence cannot be compared. Fit both to the same rows, read in the same way."
        )
    if first.data.checksum == second.data.checksum:
        return
    names = [own.schema.response_name for own in (first, second)]
    names_differ = None not in names and names[0] != names[1]
    which = f", {listing(names)}" if names_differ else ""
    raise ModelError(
        f"{pair} were fitted to different data: they have as many rows, but other responses"
        f"{which}. Evidence is a density of the response, so it changes with a transform such as "
        "log(y). Fit both to the same response. For a log scale there is likelihoods.LogNormal."
    )


def _have_same_flat_parts(first: Estimation, second: Estimation) -> bool:
    if _flat_parts(first) != _flat_parts(second):
        return False
    sizes = _sizes_of_flat_columns(first.model)
    other_sizes = _sizes_of_flat_columns(second.model)
    if len(sizes) != len(other_sizes):
        return False
    return np.allclose(sizes, other_sizes, rtol=SIZE_TOLERANCE, atol=0)


class _FlatParts(NamedTuple):
    """The parameters to which the evidence gives unit density."""

    names: set[Hashable]
    n_groups: int
    """Each group has its own, and so its own arbitrary constant."""
    density: object
    """What gives them their meaning: a probit's intercept is on another scale than a logit's."""


def _flat_parts(estimation: Estimation) -> _FlatParts | None:
    """Under `Hierarchical` they are the populations', and any intercepts."""
    model = estimation.model
    names: set[Hashable] = set()
    copies = len(model.function.n)
    if model.joint.is_hierarchical:
        names = set(model.names(model.parameters.is_intercept))
        strata = estimation.inference.strata
        copies = copies if names else len(strata)
        model = strata[0].inference.model
    names |= {_meaning(model, j) for j in np.flatnonzero(model.is_improper).tolist()}
    if not names:
        return None
    return _FlatParts(names, copies, _density_of(estimation.model))


def _meaning(model: Model, j: int) -> Hashable:
    """An improper parameter's name, with a mark if its stated prior is not what flat means.

    A noise that is left flat is flat in log sd under either name. Under a `Uniform` it is not.
    """
    name = model.parameters.names[j]
    name = REGRESSION_NAMES.get(str(name), name)
    parameter = next(own for own, place in model.parameters if j < place.stop)
    if not model.joint.uncovered[j] and parameter.support not in (REAL, POSITIVE):
        return name, "stated"
    is_noise_sd = model.function.reports_sd and j == model.parameters.size - 1
    return "noise_variance" if is_noise_sd else name


def _density_of(model: Model) -> object:
    """A key that is equal for models with one density of y, such as a class and its subclass."""
    if isinstance(model.likelihood, GAUSSIAN_IN_Y):
        return GAUSSIAN_IN_Y
    function = model.function
    owner: Likelihood | Family = model.likelihood
    link = None
    if isinstance(function, Generalised | GeneralisedMixed):
        owner, link = function.family, function.family.link
    return type(owner).logpdf, type(owner).distribution, link


@quietly
def _sizes_of_flat_columns(model: Model) -> FloatArray:
    """The sums of squares of the columns whose slopes are flat, in the order of their names.

    They show the columns' units, with which the evidence changes.
    """
    if isinstance(model.function, Mixed):
        return _sizes_in_mixed(model, model.function)
    function = model.linear or model.generalised
    if function is None or "X" not in model.likelihood.inputs or model.joint.is_hierarchical:
        return np.zeros(0)
    slopes = np.flatnonzero(model.coefficient_prior.improper & ~function.intercepts).tolist()
    if not slopes:
        return np.zeros(0)
    slopes.sort(key=lambda j: str(function.names[j]))
    if model.generalised is None:
        by_group = [part.cost().curvature() for part in function.split()]
    else:
        by_group = [_column_squares(part) for part in model.generalised.split()]
    return np.sum(by_group, axis=0)[slopes]


def _sizes_in_mixed(model: Model, function: Mixed) -> FloatArray:
    """As they are without the effects: about their means, if there is an intercept."""
    slopes = np.flatnonzero(model.is_improper & ~model.parameters.is_intercept)
    slopes = slopes[slopes < function.n_coefficients].tolist()
    slopes.sort(key=lambda j: str(function.names[j]))
    if isinstance(function, GeneralisedMixed):
        return _column_squares(function.plain)[slopes] if slopes else np.zeros(0)
    return (function.root[len(model.parameters.intercepts) :, slopes] ** 2).sum(0)


def _column_squares(function: Generalised) -> FloatArray:
    """For each coefficient of one group, its column's sum of squares.

    The cost's curvature would not do, since it also depends on the family's settings.
    """
    predictor = function.cost().predictor
    squares = function.statistics.total(partial(_of_block, predictor))
    return np.tile(squares, function.outputs)


def _of_block(predictor: Predictor, block: Block) -> FloatArray:
    return predictor.squares(block.weight, block)
