"""The observed rows that a picture sets beside a model."""

from collections.abc import Hashable
from typing import Any

from bayesfit._data.batch import Batch
from bayesfit._estimation.estimation import Estimation


def read_observed(estimation: Estimation, data: Any, with_se: bool = True, **inputs: Any) -> Batch:
    """Rows with their responses, read as the fit read its own."""
    roles = ["y", *estimation.likelihood.inputs]
    if not with_se and "se" in roles:
        roles.remove("se")
    if estimation.data.groups is not None:
        roles.append("by")
    batch, _ = estimation.schema.read(dict.fromkeys(roles) | inputs, data, "fit")
    return batch


def response_name(estimation: Estimation) -> Hashable:
    """The axis label for the response."""
    return estimation.schema.response_name or "y"
