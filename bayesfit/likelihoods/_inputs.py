"""What a row has beside its response, in the data and in the rows to predict."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesfit._data.batch import Batch
from bayesfit._data.column import dense
from bayesfit._errors import ModelError, listing
from bayesfit._numeric import BoolArray, FloatArray, Floats, IntArray

IF_LEFT_OUT = {"trials": 1.0, "exposure": 1.0, "censored": 0.0}
"""The inputs that a likelihood or a family can ask for, and each one's value by default."""


def row_input(batch: Batch, role: str) -> FloatArray:
    if role in batch.columns:
        return batch.columns[role].values
    return np.full(batch.size, IF_LEFT_OUT[role])


def row_inputs(batch: Batch, roles: tuple[str, ...]) -> dict[str, Any]:
    """As `logpdf` gets them: numbers, and booleans for `censored`."""
    unknown = [role for role in roles if role not in IF_LEFT_OUT]
    if unknown:
        raise ModelError(
            f"inputs must be a tuple of some of {listing(IF_LEFT_OUT)}, not {listing(unknown)}. "
            "For a model with X, write a family."
        )
    inputs: dict[str, Any] = {role: row_input(batch, role) for role in roles}
    if "censored" in inputs:
        inputs["censored"] = inputs["censored"] == 1
    return inputs


@dataclass(frozen=True, eq=False)
class NewData:
    """Rows to predict."""

    codes: IntArray
    """Each row's group."""
    inputs: Mapping[str, FloatArray]
    X: Any

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: IntArray | BoolArray | slice) -> "NewData":
        inputs = {role: values[rows] for role, values in self.inputs.items()}
        return NewData(self.codes[rows], inputs, self.X[rows])

    def column(self, role: str) -> FloatArray:
        """An input, with an axis for the parts of an observation."""
        if role in self.inputs:
            return self.inputs[role][:, None]
        return np.full((len(self), 1), IF_LEFT_OUT[role])

    @property
    def se(self) -> Floats:
        """The rows' standard errors as a column, or 1 if they have none."""
        return self.inputs["se"][:, None] if "se" in self.inputs else 1.0

    def given(self, roles: Iterable[str]) -> dict[str, FloatArray]:
        return {role: self.column(role) for role in roles}

    def design(self, intercept: bool) -> FloatArray:
        return np.hstack([np.ones((len(self), int(intercept))), dense(self.X)])

    def linear(self, theta: FloatArray, intercept: bool, outputs: int = 1) -> FloatArray:
        """The predictors (nodes, rows, outputs), for `theta` of shape (nodes, rows or 1, all)."""
        features = self.X.shape[1]
        width = features + intercept
        table = theta[..., : outputs * width].reshape(*theta.shape[:2], outputs, width)
        slopes = table[..., int(intercept) :]
        if theta.shape[1] == 1:  # one matrix product serves all the rows
            product = self.X @ slopes.reshape(len(theta) * outputs, features).T
            eta = product.reshape(len(self), len(theta), outputs).swapaxes(0, 1)
        else:
            eta = np.einsum("rj,srkj->srk", dense(self.X), slopes)
        if intercept:
            eta += table[..., 0]
        return eta
