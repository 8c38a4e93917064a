"""What the two tails of an unknown noise variance v do to a regression's posterior.

As v grows, the likelihood falls as v^(-n / 2), but each coefficient without a proper prior spreads
as its root. As v vanishes, the likelihood does too, unless y can be fitted exactly. With the tails
of the noise's own prior, those say whether the posterior exists, and which of its moments do.
"""

import numpy as np

from bayesfit._errors import listing
from bayesfit._functions.results import Estimate, Flag
from bayesfit._model.model import Model
from bayesfit._numeric import FloatArray


def tail_index(model: Model) -> float:
    """The k for which the posterior has P(v > x) fall as x^-k. It is improper unless k > 0."""
    assert model.noise is not None
    _, at_infinity = model.noise.tail_powers
    n_improper = np.count_nonzero(model.coefficient_prior.improper)
    return float((model.noise.n.item() - n_improper) / 2 - at_infinity)


def moment_orders(model: Model) -> FloatArray:
    """For each parameter, the order from which v's tail leaves it no moments.

    A coefficient with a proper prior gets inf: however large v is, it is held by that prior.
    """
    assert model.noise is not None
    of_variance = tail_index(model)
    of_sd = 2 * of_variance
    of_coefficients = np.where(model.coefficient_prior.improper, of_sd, np.inf)
    return np.append(of_coefficients, of_sd if model.noise.is_sd else of_variance)


def why_noise_is_unbounded(model: Model, mode: Estimate) -> Flag | None:
    """Why a stated prior on the noise leaves one group no posterior, or None if it leaves one.

    An exact fit is not reason enough. It leaves the density v^(-df / 2) near zero, with df the
    rows less the coefficients that they identify, and the prior may still give that an integral.
    """
    assert model.noise is not None and model.regression is not None
    name = listing(model.parameters.names[-1:])
    if tail_index(model) <= 0:
        message = (
            f"The posterior is improper: the prior of {name} is, and the rows are too few beside "
            "the flat coefficients to bound it. Give it a proper prior, such as HalfNormal."
        )
        return Flag("improper_posterior", message)
    at_zero, _ = model.noise.tail_powers
    is_exact = mode.has_flag("exact_fit")
    if is_exact and max(model.regression.residual_df().item(), 0) / 2 >= at_zero:
        message = (
            f"The posterior is improper: the model fits y exactly, and the prior lets {name} "
            "vanish. Give it a prior that is zero at zero, such as LogNormal, or give the "
            "likelihood sd=."
        )
        return Flag("improper_posterior", message)
    return None
