"""The call, and its table."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesfit._errors import ModelError, show
from bayesfit._fit.call import fixed_seed
from bayesfit._fit.checks import check_kind, prior_for
from bayesfit._numeric import quietly
from bayesfit._risk.measures import ERRORS, MEASURES, measures_of
from bayesfit._risk.plans import plans_of
from bayesfit._risk.samples import Sampling
from bayesfit._risk.truths import read_truth, truths_of
from bayesfit._usage import usage
from bayesfit.likelihoods import Likelihood
from bayesfit.priors import Prior

LEAST_SAMPLES = 2
"""A variance takes two."""


@usage("risk(likelihood, prior, truth, n=20), or for a regression risk(..., X=X).")
@quietly
def risk(
    likelihood: Likelihood,
    prior: Prior,
    truth: Mapping[Any, Any] | pd.Series,
    *,
    n: Any = None,
    X: Any = None,
    formula: str | None = None,
    data: Any = None,
    trials: Any = None,
    exposure: Any = None,
    se: Any = None,
    level: float = 0.95,
    posterior: bool = True,
    samples: int | None = None,
    seed: int | None = 0,
) -> pd.DataFrame:
    """Which is closer to the truth on average: the MLE, the MAP or the posterior mean?

    The average is over repeated samples from the likelihood at `truth`. If a sample comes down to
    one total, as a coin's does, it is a sum over every outcome. Otherwise samples are simulated.

    Parameters
    ----------
    likelihood, prior
        As for `bayesfit.fit`.
    truth
        A value for each parameter, by name, such as `fit.map`. Give an array of values to get the
        risk at each. Several arrays give every combination.
    n
        The rows in a sample, or an array of such sizes. Rows that are given below are repeated
        to make that many, or thinned by a stratified sample that is the same every time.
    X, formula, data, trials, exposure, se
        The rows, as for `bayesfit.fit`. They are the same in every sample, and only y is drawn.
    level
        Of the intervals. The MLE's is `mle` ± z `mle_se`, and the others have the posterior's.
    posterior
        False gives the MLE and the MAP alone, and never starts a sampler.
    samples
        How many to simulate. By default up to 20,000 for a closed form, and otherwise 500.
    seed
        The source of all randomness.

    Returns
    -------
    pandas.DataFrame
        By `parameter` and `estimator`, after a level for each array in `truth` or `n`. `undefined`
        is the share of samples that have no finite estimate. `bias`, `variance`, `mse` and
        `coverage` are those of the other samples. A simulation adds each one's Monte Carlo
        standard error, as in `mse_se`.

    Examples
    --------
    >>> import bayesfit as bf
    >>> risk(bf.likelihoods.Bernoulli(), bf.priors.Beta(2, 2), {"p": 0.3}, n=10).round(3)
                          bias  variance    mse  coverage  undefined
    parameter estimator
    p         mle        0.000     0.021  0.021     0.840        0.0
              map        0.033     0.015  0.016     0.953        0.0
              mean       0.057     0.011  0.014     0.953        0.0
    """
    check_kind(likelihood, Likelihood, "likelihood", "likelihoods.Bernoulli()")
    prior = prior_for(likelihood, prior)
    _check_options(level, samples)
    values = read_truth(truth)
    inputs = {"X": X, "trials": trials, "exposure": exposure, "se": se}
    plans = plans_of(likelihood, prior, list(values), n, inputs, formula, data)
    thetas, levels = truths_of(values, plans[0].parameters)

    by_plan = []
    for plan in plans:
        sampling = Sampling(plan, posterior, samples, fixed_seed(seed))
        by_truth = zip(sampling.estimates(thetas), thetas, strict=True)
        by_plan.append([measures_of(estimates, theta, level) for estimates, theta in by_truth])
    # From (plans, truths, measures, estimators, parameters) to the order of the table.
    cells = np.transpose(by_plan, (1, 0, 4, 3, 2))

    if np.ndim(n):
        levels.append(pd.Index([plan.size for plan in plans], name="n"))
    levels.append(pd.Index(plans[0].parameters.names, name="parameter", tupleize_cols=False))
    levels.append(pd.Index(["mle", "map", "mean"][: cells.shape[3]], name="estimator"))
    index = _every_combination(levels)
    table = pd.DataFrame(cells.reshape(len(index), -1), index, [*MEASURES, *ERRORS])
    is_exact = not table[list(ERRORS)].any(axis=None)
    return table[list(MEASURES)].copy() if is_exact else table


def _every_combination(levels: list[pd.Index]) -> pd.MultiIndex:
    """`from_product` would sort the levels, and `unstack` would then put the MLE last."""
    codes, distinct = zip(*(level.factorize() for level in levels))
    grid = [own.ravel() for own in np.meshgrid(*codes, indexing="ij")]
    return pd.MultiIndex(distinct, grid, names=[level.name for level in levels])


def _check_options(level: Any, samples: Any) -> None:
    if not isinstance(level, float | np.floating) or not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95, not {show(level)}.")
    is_count = isinstance(samples, int | np.integer) and samples >= LEAST_SAMPLES
    if samples is not None and not is_count:
        raise ModelError(
            f"samples must be a whole number, {LEAST_SAMPLES} or more, not {show(samples)}."
        )
