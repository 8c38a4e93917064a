"""Whether Poisson or binomial counts vary far more than their likelihood allows.

Pearson's X^2 over its degrees of freedom estimates the true variance over the model's. Intervals
are too narrow by about the root of that ratio. It is reported only if it is both large and beyond
chance, so that data which follows the model is questioned in under 1% of fits.
"""

import numpy as np
from scipy import special

from bayesfit._estimation.residuals import has_count_residuals, pearson_at
from bayesfit._functions.results import Flag
from bayesfit._inference.inference import Inference
from bayesfit._numeric import BoolArray
from bayesfit._statistics.pearson import Pearson

LEAST_RATIO = 1.5
"""Of X^2 to its df. At this ratio a 95% interval still holds the truth 89% of the time."""
LEVEL = 0.001
"""Of the chi-square test. It leaves most of the 1% to small counts, which are less predictable."""
SPARSE_SDS = 4.0
"""The margin for small counts. Simulation shows that it is enough where no event is very rare."""
RARE_SDS = 12.0
"""The margin for rare events. One where 0.01 were expected adds 100 to X^2, so nothing but
Chebyshev's inequality bounds that tail: the margin is passed in at most 1 / 12^2 = 0.7% of fits."""


def overdispersion_flags(inference: Inference) -> tuple[Flag, ...]:
    """It rests on the MLE, so that the pull of a strong prior is not taken for overdispersion."""
    advice = inference.model.likelihood.overdispersion_advice
    if advice is None:
        return ()
    if has_count_residuals(inference.model):
        pearson = pearson_at(inference.model, inference.mle)
    else:
        pearson = inference.model.function.statistics.pearson()
    if pearson is None:
        return ()
    affected = _affected_groups(pearson)
    if not affected.any():
        return ()
    together = pearson.pooled(affected)
    ratio = (together.statistic / together.df).item()
    message = (
        f"The counts have {_rounded(ratio)} times the variance that the likelihood allows, so "
        f"intervals are about {_rounded(ratio**0.5)} times too narrow, and chance differences look "
        f"real. {advice}"
    )
    groups = None if affected.all() else np.flatnonzero(affected)
    return (Flag("overdispersion", message, groups, warn=True),)


def is_cleared_by_map(inference: Inference) -> bool:
    """Whether a regression's MAP fits well enough, so that no MLE need be found for the check."""
    if not has_count_residuals(inference.model):
        return False
    return not _affected_groups(pearson_at(inference.model, inference.map)).any()


def _affected_groups(pearson: Pearson) -> BoolArray:
    """Those that are overdispersed on their own, or all if the others are so together."""
    is_large = _has_large_ratio(pearson)
    if not is_large.any():  # Then they have none together either.
        return is_large
    n_tests = int(np.count_nonzero(pearson.df))
    on_their_own = _is_overdispersed(pearson, n_tests)
    others = pearson.pooled(~on_their_own)
    return on_their_own | _is_overdispersed(others, n_tests=1)


def _has_large_ratio(pearson: Pearson) -> BoolArray:
    return (pearson.df > 0) & (pearson.statistic > LEAST_RATIO * pearson.df)


def _is_overdispersed(pearson: Pearson, n_tests: int) -> BoolArray:
    """By group. The chance of a false alarm is shared among `n_tests` (Bonferroni).

    X^2 - df must pass a chi-square's margin and those for small counts and rare events. They add
    in squares, as the sds of independent terms do.
    """
    is_overdispersed = _has_large_ratio(pearson)
    suspects = np.flatnonzero(is_overdispersed)
    statistic, df, sparse_variance, rare_variance = pearson.of_groups(suspects)
    squared_margin = n_tests * (SPARSE_SDS**2 * sparse_variance + RARE_SDS**2 * rare_variance)
    unexplained = np.sqrt(np.maximum((statistic - df) ** 2 - squared_margin, 0))
    is_left = unexplained > 0  # Among a million groups few are, which saves their p-values.
    p_values = np.ones(len(suspects))
    p_values[is_left] = special.chdtrc(df[is_left], (df + unexplained)[is_left])
    is_overdispersed[suspects] = p_values < LEVEL / n_tests
    return is_overdispersed


def _rounded(value: float) -> str:
    """To two digits, which is all that an estimate of a variance is good for."""
    return f"{float(f'{value:.2g}'):,.15g}"
