"""The log likelihood at an estimate, or at values that the user gives."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesfit._errors import ModelError, listing, real, show
from bayesfit._estimation.estimation import Estimation
from bayesfit._functions.base import LikelihoodFunction
from bayesfit._functions.results import Estimate
from bayesfit._numeric import FloatArray, quietly


@quietly
def log_likelihood(estimation: Estimation, at: Any) -> float:
    """Summed over the groups. One without rows adds nothing, whatever its parameters."""
    function = estimation.model.function
    if not function.is_likelihood:
        raise ModelError("FromLoss minimises a loss, so it has no log likelihood.")
    if isinstance(at, Mapping | pd.Series):
        by_group = _at_values(function, _as_theta(at, function))
    elif isinstance(at, str) and at in ("mle", "map"):
        by_group = _at_estimate(function, estimation.mle if at == "mle" else estimation.map)
    else:
        raise ModelError(
            f"at must be 'mle', 'map', or a mapping from parameters to values, not {show(at)}."
        )
    return float(by_group[estimation.sample_sizes > 0].sum())


def _at_estimate(function: LikelihoodFunction, estimate: Estimate) -> FloatArray:
    """Where the estimate is infinite or not unique, this is the height that it approaches."""
    if estimate.log_likelihood is not None:
        return estimate.log_likelihood()
    values = function.log_likelihood(estimate.best)
    # At a variance of zero, or at events without any exposure, the likelihood is unbounded.
    unbounded = np.any(np.isposinf(estimate.best), axis=1)
    for flag in estimate.flags:
        groups = slice(None) if flag.groups is None else flag.groups
        if flag.code == "exact_fit" and flag.warn:  # there is no estimate, only a sampler's start
            values[groups] = np.nan
        elif flag.code == "exact_fit":
            unbounded[groups] = True
    return np.where(unbounded, np.inf, values)


def _at_values(function: LikelihoodFunction, theta: FloatArray) -> FloatArray:
    for parameter, place in function.parameters:
        if not parameter.support.contains(theta[:, place]).all():
            raise ModelError(
                f"The values of {listing(parameter.names)} are not ones that the model allows."
            )
    values = function.log_likelihood(theta)
    return np.where(np.isnan(values), -np.inf, values)  # as at a variance of zero


def _as_theta(values: Mapping[Any, Any] | pd.Series, function: LikelihoodFunction) -> FloatArray:
    """From values by parameter, which serve every group, or by (group, parameter) as in `mle`."""
    labels = function.labels
    given = dict(values.items())
    if len(given) < len(values):
        raise ModelError("at names a parameter twice.")
    by_group = function.groups is not None and any(key in given for key in labels.index[:1])
    wanted = list(labels.index) if by_group else list(function.names)
    missing = [key for key in wanted if key not in given]
    if missing:
        raise ModelError(f"at has no value for {listing(missing)}.")
    strangers = given.keys() - set(wanted)
    if strangers:
        raise ModelError(
            f"at names {listing(strangers)}, but the parameters are {listing(function.names)}."
        )
    theta = real([given[key] for key in wanted], "Each value in at", positive=False)
    if theta.ndim > 1:
        raise ModelError("Each value in at must be one number.")
    return np.broadcast_to(theta.reshape(-1, function.shape[1]), function.shape)
