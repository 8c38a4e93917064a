"""What is read from a file must be what some data could have given.

The checks look at objects that have been built, but each message names the field of the file.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from bayesfit._data.batch import Batch
from bayesfit._data.column import Column, Place
from bayesfit._data.formula.design import Design
from bayesfit._data.inputs import ROLES
from bayesfit._data.schema import Schema
from bayesfit._data.span import Span
from bayesfit._errors import DataError, show
from bayesfit._numeric import FloatArray
from bayesfit._statistics.counts import Counts
from bayesfit._statistics.factor import TriangularFactor
from bayesfit._statistics.moments import Moments
from bayesfit._statistics.reduced import Reduced
from bayesfit._statistics.rows import Block, Rows
from bayesfit._statistics.scatter import ScatteredCounts
from bayesfit._storage.codec import stored_fields
from bayesfit._storage.formulas import check_storable
from bayesfit.likelihoods import Likelihood

ROUND_OFF = 1e-9
"""The relative gap allowed between two totals of the same weights, added in different orders."""

STATISTICS = "data.statistics"
BLOCKS = "data.statistics.blocks"
TRANSFORM_STATE = "schema.formula.transform_state"


def check_loaded(likelihood: Likelihood, data: Reduced, schema: Schema, seed: int) -> None:
    """Raise a ValueError that names the first impossible field."""
    _check_count(seed, "seed")
    _check_sizes_and_labels(data, schema)
    _check_schema(likelihood, data, schema)
    if data.span is not None:
        _check_span(data.span)
    match data.statistics:
        case Rows() as rows:
            _check_rows(likelihood, rows, data, schema)
        case ScatteredCounts() as scattered:
            _check_counts(likelihood, scattered, data)
            _check_scatter(likelihood, scattered, data)
        case Counts() as counts:
            _check_counts(likelihood, counts, data)
        case Moments() as moments:
            _check_moments(moments, data)
        case TriangularFactor() as factor:
            _check_triangular_factor(factor, data)
        case _:
            raise ValueError(f"{STATISTICS} is of the wrong type.")


def _require(holds: bool | np.bool_, field: str, problem: str) -> None:
    if not holds:
        raise ValueError(f"{field} {problem}.")


def _check_count(count: object, field: str) -> None:
    _require(isinstance(count, int) and count >= 0, field, "must be a whole number, 0 or more")


def _check_array(
    array: object,
    field: str,
    shape: tuple[int | None, ...],
    least: float = -np.inf,
    may_be_infinite: bool = False,
) -> None:
    """Require numbers from `least` up, and no NaN. None in `shape` stands for any length."""
    if not isinstance(array, np.ndarray) or not _shape_matches(array.shape, shape):
        shown = str(shape).replace("None", "any")
        raise ValueError(f"{field} must be an array of shape {shown}.")
    wrong = ~(array >= least)  # Unlike `array < least`, this is true of NaN.
    if not may_be_infinite:
        wrong |= np.isinf(array)
    if wrong.any():
        wanted = "finite" if least == -np.inf else f"finite and {show(least)} or more"
        raise ValueError(f"{field} must be {wanted}, not {show(array[wrong][0])}.")


def _shape_matches(shape: tuple[int, ...], wanted: tuple[int | None, ...]) -> bool:
    if len(shape) != len(wanted):
        return False
    return all(length in (None, found) for found, length in zip(shape, wanted))


def _check_agrees_with_n(n: FloatArray, data: Reduced, field: str) -> None:
    """With se= it is a sum of weights, which shows only whether a group has rows."""
    if data.log_se is None:
        agrees = np.allclose(n, data.n, rtol=ROUND_OFF, atol=0)
    else:
        agrees = np.array_equal(np.sign(n), np.sign(data.n))
    _require(agrees, field, "must agree with data.n")


def _check_sizes_and_labels(data: Reduced, schema: Schema) -> None:
    _check_count(data.dropped, "data.dropped_rows")
    _check_count(data.blank, "data.blank_rows")
    for field, labels in (("data.groups", data.groups), ("data.classes", data.classes)):
        _require(labels is None or labels.is_unique, field, "must list each label once")
    n_groups = 1 if data.groups is None else len(data.groups)
    _check_array(data.n, "data.n", (n_groups,), least=0)
    if schema.whole_frequency:
        _require((data.n % 1 == 0).all(), "data.n", "must be whole")


def _check_span(span: object) -> None:
    field = "data.predictor_range"
    if not isinstance(span, Span) or not all(isinstance(end, int | float) for end in span):
        raise ValueError(f"{field} must be a range of numbers.")
    _require(-np.inf < span.least <= span.greatest < np.inf, field, "must be finite and in order")


def _check_schema(likelihood: Likelihood, data: Reduced, schema: Schema) -> None:
    _require(schema.missing in ("raise", "drop"), "schema.missing", "must be 'raise' or 'drop'")
    _require("y" in schema.roles and set(schema.roles) <= set(ROLES), "schema.inputs", "is unknown")

    has_se = "se" in schema.roles
    _require(not has_se or "se" in likelihood.inputs, "schema.inputs", "must be the likelihood's")
    _require(has_se == (data.log_se is not None), "data.sum_of_log_se", "must go with an input se")
    if has_se:
        _check_array(data.log_se, "data.sum_of_log_se", data.n.shape)

    # Logistic regression reads y as 0 or 1, or as a count if it is given trials.
    responses = {likelihood.response({}), likelihood.response({"trials": 1})}
    _require(schema.response in responses, "schema.response", "must be the likelihood's")

    n_keys = 0 if data.groups is None else data.groups.nlevels
    _require(len(schema.keys) == n_keys, "schema.by_names", "must match data.groups")

    intercept = stored_fields(likelihood).get("intercept", True)
    _require(intercept in (True, False), "likelihood.intercept", "must be true or false")

    features = schema.features or ()
    if schema.design is not None:
        _check_formula(schema.design, features)
        keys = () if data.groups is None else tuple(data.groups.names)
        agree = not schema.has_group_terms or set(keys) == set(schema.design.keys)
        _require(agree, "data.groups", "must have the keys of the formula's group terms")
    # While a formula has an empty level, the data has a column for every level instead.
    if schema.design is None or not data.has_cells:
        _require(data.features == features, "data.features", "must be those of the schema")


def _check_formula(design: Design, features: tuple[object, ...]) -> None:
    check_storable(design)  # This comes first, since naming the columns evaluates the formula.
    for call, state in design.state.items():
        _check_transform_state(call, state)
    design.check_size(0, as_cells=False)
    made = design.layout.features()
    if design.kept is None:
        agree = made == features
    else:
        agree = set(design.kept) <= set(made) and len(design.kept) == len(features)
    _require(agree, "schema.formula", "must make the columns of schema.features")


def _check_transform_state(call: str, state: Mapping[str, Any]) -> None:
    """Check what a call such as `scale(x)` or `bs(x, df=4)` learnt from the first data.

    A scale or knots that the call itself gives were not learnt, and may be anything.
    """
    scale = state.get("scale")
    if scale is not None and "scale=" not in call:
        _require(
            not np.any(np.asarray(scale) <= 0), f"{TRANSFORM_STATE}'s scale", "must be above 0"
        )

    squared_norms = np.array(list(state.get("norms2", {}).values()), float)
    _require(not (squared_norms < 0).any(), f"{TRANSFORM_STATE}'s norms2", "must be 0 or more")

    if state.get("lower_bound", 0) > state.get("upper_bound", 0):
        raise ValueError(f"{TRANSFORM_STATE}'s upper_bound must not be below its lower_bound.")

    knots = np.asarray(state.get("knots", ()), float)
    if "knots=" not in call:
        _require(not (np.diff(knots) < 0).any(), f"{TRANSFORM_STATE}'s knots", "must be in order")


def _check_counts(likelihood: Likelihood, counts: Counts, data: Reduced) -> None:
    n_groups = len(data.n)
    n_classes = None if data.classes is None else len(data.classes)
    _check_array(counts.counts, f"{STATISTICS}.counts", (n_groups, n_classes), least=0)
    _check_array(counts.exposure, f"{STATISTICS}.exposure", (n_groups,), least=0)
    _check_array(counts.peak, f"{STATISTICS}.max_log_likelihood", (n_groups,))
    counted_without_rows = (data.n == 0) & counts.counts.any(axis=1)
    possible = likelihood.is_possible(counts, data.n) & ~counted_without_rows
    _require(
        possible.all(),
        f"{STATISTICS}.counts",
        f"must be whole, and agree with {STATISTICS}.exposure and data.n",
    )


def _check_scatter(likelihood: Likelihood, counts: ScatteredCounts, data: Reduced) -> None:
    _require(likelihood.overdispersion_advice is not None, STATISTICS, "is of the wrong type")
    shape = data.n.shape
    _check_array(counts.rows, f"{STATISTICS}.rows", shape, least=0)
    _require((counts.rows <= data.n).all(), f"{STATISTICS}.rows", "must not be above data.n")
    # These divide by each row's exposure, and overflow if that is small enough.
    quotients = {
        "scatter": counts.scatter,
        "sum_of_inverse_exposure": counts.inverse_exposure,
        "greatest_inverse_exposure": counts.greatest_inverse,
    }
    for field, values in quotients.items():
        _check_array(values, f"{STATISTICS}.{field}", shape, least=0, may_be_infinite=True)


def _check_moments(moments: Moments, data: Reduced) -> None:
    shape = data.n.shape
    _check_array(moments.n, f"{STATISTICS}.n", shape)
    _check_array(moments.origin, f"{STATISTICS}.origin", shape)
    _check_array(moments.offset, f"{STATISTICS}.offset", shape)
    _check_array(moments.log_jacobian, f"{STATISTICS}.log_jacobian", shape)
    # Format 1 took values of any size, whose squares could overflow.
    _check_array(
        moments.squares, f"{STATISTICS}.sum_of_squares", shape, least=0, may_be_infinite=True
    )
    _check_agrees_with_n(moments.n, data, f"{STATISTICS}.n")


def _check_triangular_factor(factor: TriangularFactor, data: Reduced) -> None:
    n_groups = len(data.n)
    # The columns are X and y for a regression, and those of y for a multivariate Gaussian.
    width = len(data.features) + 1 if data.classes is None else len(data.classes)
    _check_array(factor.n, f"{STATISTICS}.n", (n_groups,))
    _check_array(factor.origin, f"{STATISTICS}.origin", (n_groups, width))
    _check_array(factor.offset, f"{STATISTICS}.offset", (n_groups, width))
    _check_array(factor.root, f"{STATISTICS}.root", (n_groups, None, width))
    _check_array(factor.solution, f"{STATISTICS}.least_squares", (n_groups, width + 1))
    rss = factor.solution[:, -1]
    _check_array(rss, f"The RSS in {STATISTICS}.least_squares", (n_groups,), least=0)
    _check_agrees_with_n(factor.n, data, f"{STATISTICS}.n")


def _check_rows(likelihood: Likelihood, rows: Rows, data: Reduced, schema: Schema) -> None:
    n = np.zeros(len(data.n))
    for block in rows.blocks:
        _check_block(block, data)
        _check_responses(likelihood, block, data, schema)
        n += np.bincount(block.codes, weights=block.weight, minlength=len(n))
    _check_agrees_with_n(n, data, f"{BLOCKS}.frequency")


def _check_block(block: Block, data: Reduced) -> None:
    n_rows = len(block)
    width = len(data.features)
    _require(block.X.shape == (n_rows, width), f"{BLOCKS}.X", "must match y and data.features")
    cells = block.X.data if sparse.issparse(block.X) else block.X.ravel()
    _check_array(cells, f"{BLOCKS}.X", (None,))
    _check_array(block.origin, f"{BLOCKS}.origin", (width,))
    _check_array(block.y, f"{BLOCKS}.y", (n_rows,))
    for values in block.inputs.values():
        _check_array(values, f"{BLOCKS}.inputs", (n_rows,), least=0)
    _check_array(block.weight, f"{BLOCKS}.frequency", (n_rows,), least=0)
    _check_array(block.codes, f"{BLOCKS}.group", (n_rows,), least=0)
    _require((block.codes < len(data.n)).all(), f"{BLOCKS}.group", "must number the groups")


def _check_responses(likelihood: Likelihood, block: Block, data: Reduced, schema: Schema) -> None:
    """Put the stored rows through the checks that the likelihood makes of new ones."""
    if data.classes is not None:
        class_codes = range(len(data.classes))
        _require(np.isin(block.y, class_codes).all(), f"{BLOCKS}.y", "must be classes")
    inputs_beside_x = set(likelihood.inputs) - {"X", "se"}  # an se is part of the weight
    _require(set(block.inputs) == inputs_beside_x, f"{BLOCKS}.inputs", "must be the likelihood's")
    if schema.response == "binary" and "trials" not in block.inputs:
        _require(np.isin(block.y, (0, 1)).all(), f"{BLOCKS}.y", "must be 0 or 1")

    place = Place()
    levels = data.classes if schema.response == "label" else None
    columns = {"y": Column(f"{BLOCKS}.y", block.y, place, levels)}
    for role, values in block.inputs.items():
        columns[role] = Column(f"{BLOCKS}.inputs", values, place)
    try:
        likelihood.reduce(Batch(len(block), place, columns), keep_rows=True)
    except DataError as error:
        raise ValueError(str(error)) from None
