"""The notes on a user's density whose peak is on an edge or a kink, or that has no upper bound."""

from dataclasses import replace

import numpy as np

from bayesfit._errors import listing
from bayesfit._functions.results import Diagnostic, Estimate, Flag
from bayesfit._inference.climb import Maximum
from bayesfit._inference.smoothness import NOT_SMOOTH
from bayesfit._model.model import Model
from bayesfit._numeric import BoolArray

UNBOUNDED = "unbounded_likelihood"


def with_notes_on_peak(model: Model, estimate: Estimate, peak: Maximum) -> Estimate:
    """Several parameters on an edge may slide along it, so then none has a standard error."""
    n_on_edge = np.count_nonzero(peak.is_on_edge)
    if not n_on_edge and peak.is_smooth:
        return estimate
    if not peak.is_smooth or n_on_edge > 1:
        estimate = estimate.with_se(np.nan)
    flags = estimate.flags
    if n_on_edge:
        flags += (_edge_flag(model, peak),)
    elif model.joint.is_flat and not np.isnan(estimate.value).all():
        flags += (NOT_SMOOTH,)
    return replace(estimate, flags=flags, is_regular=False)


def _edge_flag(model: Model, peak: Maximum) -> Flag:
    message = (
        f"The fit goes on improving until {_names(model, peak.is_on_edge)} can go no further "
        "without making a row impossible, so the estimate is that edge. It has no standard error: "
        "use the posterior's interval."
    )
    return Flag("boundary", message)


def at_pole(model: Model, pole: Maximum) -> Estimate:
    """No estimate, since the search found no peak but this."""
    message = (
        f"{_growth(model, pole)}, and the search found no peak elsewhere, so there is no estimate. "
        "Fix that parameter, or keep it from the edge by a bound or a prior."
    )
    return Estimate(
        np.full(model.function.shape, np.nan),
        flags=(Flag(UNBOUNDED, message, warn=True),),
        diagnostic=Diagnostic.of(replace(pole.run, status="undefined")),
        is_regular=False,
    )


def with_note_on_pole(model: Model, estimate: Estimate, pole: Maximum) -> Estimate:
    message = f"{_growth(model, pole)}. The estimate is the highest peak away from that edge."
    return replace(estimate, flags=(*estimate.flags, Flag(UNBOUNDED, message)))


def _growth(model: Model, pole: Maximum) -> str:
    moving = pole.is_on_edge if pole.is_pole else np.isinf(pole.limits)
    names = _names(model, moving)
    return f"The likelihood grows without bound as {names} nears an edge of what the data allows"


def _names(model: Model, coordinates: BoolArray | np.bool_) -> str:
    return listing(model.names(model.transform.parameters_of(np.asarray(coordinates))))
