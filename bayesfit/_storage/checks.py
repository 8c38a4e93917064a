"""What is read from a file must be what some data could have given."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from bayesfit._data.batch import Batch
from bayesfit._data.column import Column, Place
from bayesfit._data.inputs import ROLES
from bayesfit._data.schema import Schema
from bayesfit._errors import DataError, show
from bayesfit._numeric import Array
from bayesfit._statistics.counts import Counts
from bayesfit._statistics.factor import TriangularFactor
from bayesfit._statistics.moments import Moments
from bayesfit._statistics.reduced import Reduced
from bayesfit._statistics.rows import Block, Rows
from bayesfit._storage.formulas import check_storable
from bayesfit.likelihoods import Likelihood

ROUND_OFF = 1e-9
"""Between two totals of the same weights that were added in different orders."""


def check_loaded(likelihood: Likelihood, data: Reduced, schema: Schema, seed: int) -> None:
    """Raise a ValueError that names the first impossible field."""
    for field, count in (
        ("seed", seed),
        ("data.dropped", data.dropped),
        ("data.blank", data.blank),
    ):
        _require(isinstance(count, int) and count >= 0, field, "must be a whole number, 0 or more")
    for field, labels in (("data.groups", data.groups), ("data.classes", data.classes)):
        _require(labels is None or labels.is_unique, field, "must list each label once")
    groups = 1 if data.groups is None else len(data.groups)
    _check_array(data.n, "data.n", (groups,), least=0)
    _require(not schema.whole_frequency or (data.n % 1 == 0).all(), "data.n", "must be whole")
    _check_schema(likelihood, data, schema)
    statistics = data.statistics
    if isinstance(statistics, Rows):
        _check_rows(likelihood, statistics, data, schema)
    elif isinstance(statistics, Counts):
        _check_tally(likelihood, statistics, data)
    elif isinstance(statistics, Moments):
        _check_moments(statistics, data)
    else:
        _require(
            isinstance(statistics, TriangularFactor), "data.statistics", "is of the wrong type"
        )
        _check_factor(statistics, data)


def _require(holds: Any, field: str, problem: str) -> None:
    if not holds:
        raise ValueError(f"{field} {problem}.")


def _check_array(
    array: Any, field: str, shape: tuple[int | None, ...], least: float = -np.inf,
    finite: bool = True,
) -> None:  # fmt: skip
    """None in `shape` stands for any length."""
    fits = isinstance(array, np.ndarray) and array.ndim == len(shape)
    fits = fits and all(wanted in (None, found) for wanted, found in zip(shape, array.shape))
    _require(fits, field, f"must be an array of shape {shape}".replace("None", "any"))
    wrong = ~(array >= least) | (np.isinf(array) & finite)
    if wrong.any():
        wanted = "finite" if least == -np.inf else f"finite and {show(least)} or more"
        raise ValueError(f"{field} must be {wanted}, not {show(array[wrong][0])}.")


def _check_counts_agree(found: Array, data: Reduced, field: str) -> None:
    _require(np.allclose(found, data.n, ROUND_OFF, 0), field, "must agree with data.n")


def _check_schema(likelihood: Likelihood, data: Reduced, schema: Schema) -> None:
    _require(schema.missing in ("raise", "drop"), "schema.missing", "must be 'raise' or 'drop'")
    _require("y" in schema.roles and set(schema.roles) <= set(ROLES), "schema.roles", "is unknown")
    responses = {likelihood.response(given) for given in ({}, {"trials": 1})}
    _require(schema.response in responses, "schema.response", "must be the likelihood's")
    keys = 0 if data.groups is None else data.groups.nlevels
    _require(len(schema.keys) == keys, "schema.keys", "must match data.groups")
    intercept = getattr(likelihood, "intercept", True)
    _require(intercept in (True, False), "likelihood.intercept", "must be true or false")
    features, design = schema.features or (), schema.design
    if design is not None:
        check_storable(design)
        for call, state in design.state.items():
            _check_state(call, state)
        design.check_size(0, as_cells=False)
        made = design.layout.features()
        if design.kept is None:
            agree = made == features
        else:
            agree = set(design.kept) <= set(made) and len(design.kept) == len(features)
        _require(agree, "schema.design", "must make the columns of schema.features")
    if not (design and data.has_cells):
        _require(data.features == features, "data.features", "must be those of the schema")


def _check_state(call: str, state: Mapping[str, Any]) -> None:
    """What a transform learnt from data. A scale that the formula gives is the user's affair."""
    field = "schema.design.state"
    scale = state.get("scale")
    learnt = scale is not None and "scale=" not in call
    _require(not (learnt and np.any(np.asarray(scale) <= 0)), f"{field}'s scale", "must be above 0")
    norms = np.array(list(state.get("norms2", {}).values()), float)
    _require(not (norms < 0).any(), f"{field}'s norms2", "must be 0 or more")
    ends = [state.get("lower_bound", 0), state.get("upper_bound", 0)]
    _require(not ends[0] > ends[1], f"{field}'s upper_bound", "must not be below its lower_bound")
    knots = np.asarray(state.get("knots", ()), float)
    in_order = "knots=" in call or not (np.diff(knots) < 0).any()
    _require(in_order, f"{field}'s knots", "must be in order")


def _check_tally(likelihood: Likelihood, tally: Counts, data: Reduced) -> None:
    groups, classes = len(data.n), None if data.classes is None else len(data.classes)
    _check_array(tally.counts, "data.statistics.counts", (groups, classes), least=0)
    _check_array(tally.exposure, "data.statistics.exposure", (groups,), least=0)
    _check_array(tally.peak, "data.statistics.peak", (groups,))
    possible = likelihood.is_possible(tally, data.n) & ((data.n > 0) | ~tally.counts.any(1))
    _require(
        possible.all(),
        "data.statistics.counts",
        "must be whole, and agree with data.statistics.exposure and data.n",
    )


def _check_moments(moments: Moments, data: Reduced) -> None:
    for field in ("n", "origin", "offset", "log_jacobian"):
        _check_array(getattr(moments, field), f"data.statistics.{field}", data.n.shape)
    # Format 1 took values of any size, whose squares could overflow.
    _check_array(moments.squares, "data.statistics.squares", data.n.shape, least=0, finite=False)
    _check_counts_agree(moments.n, data, "data.statistics.n")


def _check_factor(factor: Any, data: Reduced) -> None:
    groups = len(data.n)
    width = len(data.features) + 1 if data.classes is None else len(data.classes)
    _check_array(factor.n, "data.statistics.n", (groups,))
    _check_array(factor.origin, "data.statistics.origin", (groups, width))
    _check_array(factor.offset, "data.statistics.offset", (groups, width))
    _check_array(factor.root, "data.statistics.root", (groups, None, width))
    _check_array(factor.solution, "data.statistics.solution", (groups, width + 1))
    _check_array(factor.solution[:, -1], "data.statistics.solution's RSS", (groups,), least=0)
    _check_counts_agree(factor.n, data, "data.statistics.n")


def _check_rows(likelihood: Likelihood, rows: Rows, data: Reduced, schema: Schema) -> None:
    n = np.zeros(len(data.n))
    for block in rows.blocks:
        _check_block(block, data)
        _check_responses(likelihood, block, data, schema)
        n += np.bincount(block.codes, block.weight, len(n))
    _check_counts_agree(n, data, "data.statistics.blocks.weight")


def _check_block(block: Block, data: Reduced) -> None:
    field, size, width = "data.statistics.blocks", len(block), len(data.features)
    _require(block.X.shape == (size, width), f"{field}.X", "must match y and data.features")
    cells = block.X.data if sparse.issparse(block.X) else block.X.ravel()
    _check_array(cells, f"{field}.X", (None,))
    _check_array(block.origin, f"{field}.origin", (width,))
    _check_array(block.y, f"{field}.y", (size,))
    for values in block.inputs.values():
        _check_array(values, f"{field}.inputs", (size,), least=0)
    for name in ("weight", "codes"):
        _check_array(getattr(block, name), f"{field}.{name}", (size,), least=0)
    _require((block.codes < len(data.n)).all(), f"{field}.codes", "must number the groups")


def _check_responses(likelihood: Likelihood, block: Block, data: Reduced, schema: Schema) -> None:
    """By the likelihood's own checks of the rows that it is given."""
    field, place = "data.statistics.blocks", Place()
    if data.classes is not None:
        _require(np.isin(block.y, range(len(data.classes))).all(), f"{field}.y", "must be classes")
    columns = {"y": Column(f"{field}.y", block.y, place)}
    roles = set(likelihood.inputs) - {"X"}
    _require(set(block.inputs) == roles, f"{field}.inputs", "must be the likelihood's")
    for role, values in block.inputs.items():
        columns[role] = Column(f"{field}.inputs", values, place)
    if schema.response == "binary" and "trials" not in columns:
        _require(np.isin(block.y, (0, 1)).all(), f"{field}.y", "must be 0 or 1")
    try:
        likelihood.reduce(Batch(len(block), place, columns), keep_rows=True)
    except DataError as error:
        raise ValueError(str(error)) from None
