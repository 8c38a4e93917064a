"""The call that learns a prior."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayesfit import losses, priors
from bayesfit._data.folds import MOST_FOLDS, KFold
from bayesfit._data.inputs import ROLES
from bayesfit._data.strata import with_strata
from bayesfit._errors import DataError, ModelError, real, show
from bayesfit._estimation.estimation import Estimation
from bayesfit._fit.call import fixed_seed, prepare
from bayesfit._fit.checks import check_kind, prior_for
from bayesfit._fit.fit import Fit
from bayesfit._fit.sources import coded_for
from bayesfit._numeric import quietly
from bayesfit._tuning.evidence import by_evidence, learnable
from bayesfit._tuning.tuning import Tuning
from bayesfit._tuning.validation import by_validation, check_score
from bayesfit._usage import usage
from bayesfit.likelihoods import Likelihood, LinearRegression
from bayesfit.priors import Prior

_PENALTIES = (priors.Gaussian, priors.Laplace, priors.ElasticNet)


@usage("tune(likelihood, family, y), and name the rest, as in X=, formula= and data=.")
@quietly
def tune(
    likelihood: Likelihood, prior: type[Prior] | Prior, y: Any = None, *, X: Any = None,
    formula: str | None = None, data: Any = None, trials: Any = None, exposure: Any = None,
    censored: Any = None, frequency: Any = None, by: Any = None, prior_by: Any = None,
    method: str | None = None, folds: Any = None, grid: Any = None,
    score: losses.Loss | None = None, one_se: bool = False, missing: str = "raise",
    seed: int | None = 0,
) -> Tuning:  # fmt: skip
    """Learn a prior from the data. The inputs are those of `bayesfit.fit`.

    Parameters
    ----------
    prior
        A family, such as `priors.Beta`. For a regression it may also be one prior, whose
        strength is then cross-validated.
    method
        "evidence" maximises the marginal likelihood, across the groups of `by` or for ridge. It
        is the default where that is exact. "cv" cross-validates, and is the default elsewhere.
    prior_by
        Keys of strata that each get their own prior, by evidence. They join the keys of `by`.
    folds
        How many (5 by default), or each row's fold as values or a column's name.
    grid
        The strengths to try. For a family they are scikit-learn's `alpha`, or `1 / C` outside
        linear regression. For one prior they are the k of `prior.scaled(k)`.
    score
        One of `bayesfit.losses`. The default is squared error for Gaussian noise, and otherwise
        the model's own negative log likelihood or loss.
    one_se
        Take the strongest prior whose score is within one standard error of the best.

    Examples
    --------
    >>> import bayesfit as bf
    >>> pumps = {"failures": [5, 1, 14, 22], "hours": [94, 16, 126, 10], "pump": list("abcd")}
    >>> tuning = tune(bf.likelihoods.Poisson(), bf.priors.Gamma, "failures", exposure="hours",
    ...               by="pump", data=pumps)
    >>> round(tuning.prior.shape, 2), round(tuning.prior.rate, 2)
    (0.5, 0.86)
    """
    check_kind(likelihood, Likelihood, "likelihood", "likelihoods.Binomial()")
    if not isinstance(prior, type) or not issubclass(prior, Prior):
        check_kind(prior, Prior, "prior", "priors.Beta, without brackets")
        prior = prior_for(likelihood, prior)
    inputs = dict(zip(ROLES, (y, X, trials, exposure, censored, frequency, by)))
    regression, seed = "X" in likelihood.inputs, fixed_seed(seed)
    exact = not regression or (
        isinstance(likelihood, LinearRegression) and prior is priors.Gaussian
    )
    for_cv = one_se or any(option is not None for option in (folds, grid, score))
    method = method or ("evidence" if exact and not for_cv else "cv")
    if method not in ("evidence", "cv"):
        raise ModelError(f"method must be 'evidence' or 'cv', not {show(method)}.")

    if method == "evidence":
        if not exact:
            raise ModelError(
                "A regression's evidence is exact only for LinearRegression with the family "
                "priors.Gaussian. Use method='cv'."
            )
        if for_cv:
            raise ModelError("folds=, grid=, score= and one_se= belong to method='cv'.")
        inputs["by"], keys = with_strata(inputs, prior_by, data, has_formula=formula is not None)
        likelihood, reduced, schema = prepare(likelihood, inputs, formula, data, missing, False)
        base = Estimation(likelihood, priors.Flat(), reduced, schema, None, seed)
        if (family := learnable(base.model.function)) is not prior:
            mend = f"Pass the family priors.{family.__name__}." if family else "Choose one."
            name = getattr(prior, "__name__", prior)
            raise ModelError(f"{name} cannot be learnt as the prior of {likelihood!r}. {mend}")
        if regression:
            Fit(base).with_prior(priors.Gaussian(sd=1))  # refuses a model without slopes
        return by_evidence(base, keys)

    if not regression or prior_by is not None:
        raise ModelError(
            "Cross-validation is for a regression with one prior. To learn a prior across "
            "groups, or one for each stratum, use method='evidence'."
        )
    template, k_fold = _template(likelihood, prior), _k_fold(5 if folds is None else folds, seed)
    inputs["folds"] = None if k_fold else folds
    grid = None if grid is None else real(grid, "Each strength in grid=", positive=True).ravel()
    if grid is not None and not grid.size:
        raise ModelError("grid= is empty. Give one or more strengths, or leave it out.")
    if isinstance(likelihood, LinearRegression) and score == losses.Squared():
        score = None
    if score is not None:
        check_score(likelihood, score)
    likelihood, reduced, schema = prepare(
        likelihood, inputs, formula, data, missing, score is not None, k_fold=k_fold
    )
    reduced, schema = coded_for(template, reduced, schema)
    if k_fold and k_fold.count > (n := reduced.n.sum()):
        raise DataError(f"There are {k_fold.count} folds but only {show(n)} rows. Use fewer folds.")
    if isinstance(prior, type) and isinstance(likelihood, LinearRegression):
        size = {"n": reduced.n.sum(), "sd": likelihood.sd or 1.0}
        template = prior.from_penalty(1.0, **size)  # type: ignore[attr-defined]
    schema = replace(schema, roles={r: v for r, v in schema.roles.items() if r != "folds"})
    return by_validation(likelihood, template, reduced, schema, seed, grid, score, one_se)


def _template(likelihood: Likelihood, prior: Any) -> Prior:
    """The prior of strength 1."""
    if prior in _PENALTIES:
        prior = prior.from_penalty(1.0, model="logistic")
    if isinstance(prior, type | priors.NormalInverseGamma):
        raise ModelError(
            f"Cross-validation of {likelihood!r} takes the family Gaussian, Laplace or ElasticNet, "
            "or one prior on the coefficients to scale, such as StudentT(3, scale=1)."
        )
    scaled: Prior = prior.scaled(1.0)
    return scaled


def _k_fold(folds: Any, seed: int) -> KFold | None:
    if not isinstance(folds, int | float | np.number):
        return None
    if not 2 <= folds <= MOST_FOLDS or folds != int(folds):
        raise ModelError(f"folds must be from 2 to {MOST_FOLDS:,}, not {show(folds)}.")
    return KFold(int(folds), seed)
