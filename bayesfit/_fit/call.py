"""The one call."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np

from bayesfit._data.folds import KFold
from bayesfit._data.frames import as_frame, is_dask, is_frame
from bayesfit._data.inputs import ROLES
from bayesfit._data.schema import Schema
from bayesfit._errors import ModelError, show
from bayesfit._estimation.checks import check_new_model
from bayesfit._estimation.estimation import Estimation
from bayesfit._estimation.start import check_start, read_start
from bayesfit._fit.checks import check_inputs, check_kind, check_required, prior_for
from bayesfit._fit.fit import Fit
from bayesfit._fit.reading import Reader
from bayesfit._fit.sources import coded_for, read
from bayesfit._statistics.reduced import Reduced
from bayesfit._usage import usage
from bayesfit.likelihoods import Likelihood
from bayesfit.optimize import Solver
from bayesfit.priors import Prior


@usage(
    "fit(likelihood, prior, y), and name the rest, as in X=, formula= and data=. The prior is "
    "required: priors.Flat() gives the MLE."
)
def fit(
    likelihood: Likelihood,
    prior: Prior,
    y: Any = None,
    *,
    X: Any = None,
    formula: str | None = None,
    data: Any = None,
    trials: Any = None,
    exposure: Any = None,
    censored: Any = None,
    se: Any = None,
    frequency: Any = None,
    by: Any = None,
    missing: str = "raise",
    solver: Solver | None = None,
    start: Any = None,
    seed: int | None = 0,
) -> Fit:
    """Pair a likelihood with a prior, and get the MLE, the MAP and the posterior.

    Parameters
    ----------
    likelihood
        How the data arises: an instance from `bayesfit.likelihoods`, such as `Bernoulli()` or
        `LinearRegression()`, or of your own subclass of `Likelihood`.
    prior
        What is believed before the data: an instance from `bayesfit.priors`, such as `Beta(2, 2)`.
        It is in the data's units. An intercept or a noise variance stays flat unless the prior
        names it, as `ByName` can. Under `Flat()` the MAP is the MLE.
    y, X
        The response and a regression's columns. These and the six inputs from `trials` to `by`
        are array-likes, or column names when `data` is given.
    formula
        In place of `y` and `X`, such as `"price ~ area + C(district)"`.
    data
        A pandas, Polars, PyArrow or Dask frame, a dict of columns, or an iterator of frames.
    trials, exposure
        What each count is out of. One number stands for every row.
    censored
        Marks waiting times that had not ended.
    se
        Each row's known standard error, for `Gaussian`, `LinearRegression` and
        `NonlinearRegression`. There is then no noise parameter.
    frequency
        How many times each row occurs.
    by
        One or more keys. Each group gets its own parameters under the same prior.
    missing
        "raise", or "drop" to leave out incomplete rows and note how many.
    solver
        `GD()`, `SGD()` or `Newton()` from `bayesfit.optimize`, for the MAP of any pair.
    start
        Values of some parameters, by name, at which the search for the MLE and the MAP begins.
        Where there may be several modes, other starts are tried as well, and the highest wins.
    seed
        The source of all randomness.

    Returns
    -------
    Fit
        Its results are computed when they are first asked for.

    Raises
    ------
    DataError
        If the data is impossible or ambiguous.
    ModelError
        If the likelihood, prior and inputs do not go together.

    Examples
    --------
    >>> from bayesfit import likelihoods, priors
    >>> shop = {"page": ["A", "B"], "sales": [12, 20], "visits": [200, 210]}
    >>> rates = fit(likelihoods.Binomial(), priors.Beta(2, 30), "sales", trials="visits",
    ...             by="page", data=shop)
    >>> rates.summary()[["mle", "map", "lower", "upper"]].round(3)
                      mle    map  lower  upper
    page parameter
    A    p          0.060  0.057  0.034  0.094
    B    p          0.095  0.088  0.058  0.130
    """
    inputs = dict(zip(ROLES, (y, X, trials, exposure, censored, frequency, by, se)))
    if isinstance(likelihood, Prior) and isinstance(prior, Likelihood):
        raise ModelError("The likelihood comes first, then the prior.")
    check_kind(likelihood, Likelihood, "likelihood", "likelihoods.Bernoulli()")
    prior = prior_for(likelihood, prior)
    if solver is not None:
        check_kind(solver, Solver, "solver", "optimize.GD()")
    keep_rows = solver is not None and solver.needs_rows
    likelihood, reduced, schema = prepare(likelihood, inputs, formula, data, missing, keep_rows)
    reduced, schema = coded_for(prior, reduced, schema)
    estimation = Estimation(
        likelihood, prior, reduced, schema, solver, fixed_seed(seed), read_start(start)
    )
    check_new_model(estimation.model)
    if start is not None:
        check_start(estimation.model)
    return Fit(estimation)


def load(path: str | PathLike[str]) -> Fit:
    """Read a file that `Fit.save` wrote. No code is run from it, now or later.

    Parameters
    ----------
    path
        Of a file from this release or any earlier one.

    Returns
    -------
    Fit

    Raises
    ------
    ValueError
        If the file is cut short, is not a fit, or comes from a newer release.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from bayesfit import likelihoods, priors
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "coin.json")
    ...     fit(likelihoods.Bernoulli(), priors.Beta(1, 1), [1, 0, 1]).save(path)
    ...     load(path).update([1]).posterior
    Beta(a=4, b=2)
    """
    from bayesfit._storage.file import read

    return Fit(read(path, _loaded))


def _loaded(*parts: Any) -> Estimation:
    estimation = Estimation(*parts)
    if estimation.start:  # `with_prior` may have left it outside the prior's bounds
        check_start(estimation.model.without_prior())
    return estimation


def fixed_seed(seed: Any) -> int:
    """A whole number, so that a fit's lazy results do not depend on when they are asked for."""
    if isinstance(seed, int | np.integer) and seed >= 0:
        return int(seed)
    if seed is not None and not isinstance(seed, np.random.Generator):
        raise ModelError(f"seed must be a whole number, 0 or more, not {show(seed)}.")
    return int(np.random.default_rng(seed).integers(2**53))


def _is_column(name: str, data: Any) -> bool:
    return is_frame(data) and not is_dask(data) and as_frame(data).headers.has(name)


def prepare(
    likelihood: Likelihood,
    inputs: Mapping[str, Any],
    formula: str | None,
    data: Any,
    missing: str,
    keep_rows: bool,
    whole_frequency: bool = True,
    k_fold: KFold | None = None,
) -> tuple[Likelihood, Reduced, Schema]:
    """Read the data. The likelihood comes back without its intercept if the formula has none."""
    y = inputs["y"]
    if isinstance(y, str) and "~" in y and not _is_column(y, data):
        raise ModelError(f"{show(y)} looks like a formula. Pass it as formula={show(y)}.")
    design = None
    if formula is not None:
        from bayesfit._data.formula.design import Design

        check_kind(formula, str, "formula", "'y ~ a + b'")
        design = Design(formula, likelihood.has_baselines)
    response = likelihood.response(inputs)
    schema = Schema(
        response, likelihood.success, missing, design=design, whole_frequency=whole_frequency
    )
    check_inputs(likelihood, inputs, schema)
    check_required(likelihood, inputs, schema)
    given = {role: value for role, value in inputs.items() if value is not None or role == "y"}
    reduced, schema = read(Reader(likelihood, schema, given, keep_rows, k_fold), data)
    if schema.design and likelihood.has_intercept and not schema.design.has_intercept:
        likelihood = likelihood.without_intercept()
    return likelihood.for_fit(reduced), reduced, schema
