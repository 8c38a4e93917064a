"""The call that learns a prior: it checks the options, reads the data and picks a method."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesfit import losses, priors
from bayesfit._data.folds import MOST_FOLDS, KFold
from bayesfit._data.inputs import ROLES
from bayesfit._data.strata import with_strata
from bayesfit._errors import DataError, ModelError, real, show
from bayesfit._estimation.checks import check_new_model
from bayesfit._estimation.estimation import Estimation
from bayesfit._fit.call import fixed_seed, prepare
from bayesfit._fit.checks import check_kind, prior_for
from bayesfit._fit.sources import coded_for
from bayesfit._numeric import FloatArray, quietly
from bayesfit._tuning.evidence import by_evidence, learnable_family
from bayesfit._tuning.scoring import checked_score
from bayesfit._tuning.tuning import Tuning
from bayesfit._tuning.validation import by_validation
from bayesfit._usage import usage
from bayesfit.likelihoods import Likelihood
from bayesfit.priors import Prior

DEFAULT_FOLDS = 5
"""As in scikit-learn."""

PenaltyFamily = type[priors.Gaussian] | type[priors.Laplace] | type[priors.ElasticNet]
PENALTY_FAMILIES: tuple[PenaltyFamily, ...] = (priors.Gaussian, priors.Laplace, priors.ElasticNet)
"""The families in which a penalty, such as scikit-learn's `alpha`, picks out one prior."""


@usage("tune(likelihood, family, y), and name the rest, as in X=, formula= and data=.")
@quietly
def tune(
    likelihood: Likelihood,
    prior: type[Prior] | Prior,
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
    prior_by: Any = None,
    method: str | None = None,
    folds: Any = None,
    grid: Any = None,
    score: losses.Loss | None = None,
    one_se: bool = False,
    missing: str = "raise",
    seed: int | None = 0,
) -> Tuning:
    """Learn a prior from the data, by its evidence or by cross-validation.

    Parameters
    ----------
    likelihood
        One of `bayesfit.likelihoods`.
    prior
        A family, such as `priors.Beta`. For a regression it may also be one prior, whose
        strength is then cross-validated, or a family inside `Standardized`, as in
        `Standardized(Laplace)`.
    y, X, formula, data, trials, exposure, censored, se, frequency, by, missing
        As for `bayesfit.fit`.
    prior_by
        Keys of strata that each get their own prior, by evidence. They join the keys of `by`.
    method
        "evidence" maximises the marginal likelihood, across the groups of `by` or for ridge. It
        is the default where that is exact. "cv" cross-validates, and is the default elsewhere.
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
    seed
        For dealing the rows into folds, and for the draws of the resulting fit.

    Returns
    -------
    Tuning
        The chosen `prior`, the `scores` of the strengths that were tried, and the `fit`. By
        evidence that is a hierarchical fit, which does not treat the chosen prior as known.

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
    if prior is priors.Hierarchical or (isinstance(prior, Prior) and prior.is_hierarchical):
        raise ModelError(
            "Hierarchical learns its own population, so pass it to bayesfit.fit. tune takes its "
            "family, such as priors.Beta."
        )
    is_standardized = isinstance(prior, priors.Standardized) and isinstance(prior.prior, type)
    if isinstance(prior, priors.Standardized) and is_standardized:
        prior = prior.prior
    if not _is_family(prior, Prior):
        check_kind(prior, Prior, "prior", "priors.Beta, without brackets")
        prior = prior_for(likelihood, prior)
    inputs = dict(zip(ROLES, (y, X, trials, exposure, censored, frequency, by, se)))
    call = _Call(
        likelihood,
        prior,
        inputs,
        formula,
        data,
        missing,
        prior_by,
        fixed_seed(seed),
        is_standardized,
    )

    _refuse_group_terms(formula)
    has_cv_options = one_se or any(option is not None for option in (folds, grid, score))
    if _method(call, method, has_cv_options) == "evidence":
        return _tune_by_evidence(call)
    return _tune_by_validation(call, folds, grid, score, one_se)


@dataclass(frozen=True, eq=False)
class _Call:
    """The arguments of `tune` that both methods look at."""

    likelihood: Likelihood
    prior: type[Prior] | Prior
    inputs: Mapping[str, Any]
    formula: str | None
    data: Any
    missing: str
    prior_by: Any
    seed: int
    is_standardized: bool
    """Whether `prior` is a family that came inside `Standardized`."""

    @property
    def is_regression(self) -> bool:
        """A user's log density may take X too, but has no coefficients."""
        return self.likelihood.has_intercept is not None or "X" in self.likelihood.required

    @property
    def is_ridge(self) -> bool:
        is_gaussian = _is_family(self.prior, priors.Gaussian) and not self.is_standardized
        return self.likelihood.is_linear and is_gaussian


def _refuse_group_terms(formula: Any) -> None:
    if not isinstance(formula, str) or "|" not in formula:
        return
    from bayesfit._data.formula.terms import parse

    if parse(formula, (), ()).group_terms:
        raise ModelError(
            "tune takes no group terms. bayesfit.fit learns their sds itself, and a prior on the "
            "coefficients can be tuned without them."
        )


def _is_family(prior: object, family: type[Prior]) -> bool:
    """Whether the user passed this class or a subclass of it, rather than one prior."""
    return isinstance(prior, type) and issubclass(prior, family)


def _method(call: _Call, method: str | None, has_cv_options: bool) -> str:
    """The method that was asked for, or else the default. It must suit the call."""
    evidence_is_exact = call.is_ridge or not call.is_regression
    if not method:
        method = "evidence" if evidence_is_exact and not has_cv_options else "cv"
    if method not in ("evidence", "cv"):
        raise ModelError(f"method must be 'evidence' or 'cv', not {show(method)}.")
    if method == "evidence" and not evidence_is_exact:
        raise ModelError(
            "A regression's evidence is exact only for LinearRegression with the family "
            "priors.Gaussian. Use method='cv'."
        )
    if method == "evidence" and has_cv_options:
        raise ModelError("folds=, grid=, score= and one_se= belong to method='cv'.")
    if method == "cv" and (not call.is_regression or call.prior_by is not None):
        raise ModelError(
            "Cross-validation is for a regression with one prior. To learn a prior across "
            "groups, or one for each stratum, use method='evidence'."
        )
    return method


# By evidence


def _tune_by_evidence(call: _Call) -> Tuning:
    has_formula = call.formula is not None
    by, keys = with_strata(call.inputs, call.prior_by, call.data, has_formula=has_formula)
    inputs = {**call.inputs, "by": by}
    likelihood, reduced, schema = prepare(
        call.likelihood, inputs, call.formula, call.data, call.missing, keep_rows=False
    )
    base = Estimation(likelihood, priors.Flat(), reduced, schema, None, call.seed)
    _check_learnable(call.prior, base)
    if call.is_regression:
        # This refuses a model without slopes, which a ridge prior would not touch.
        check_new_model(base.model.with_prior(priors.Gaussian(sd=1)))
    return by_evidence(base, keys)


def _check_learnable(prior: type[Prior] | Prior, base: Estimation) -> None:
    family = learnable_family(base.model.function)
    if family is not None and _is_family(prior, family):
        return
    name = prior.__name__ if isinstance(prior, type) else prior
    mend = "Choose one." if family is None else f"Pass the family priors.{family.__name__}."
    raise ModelError(f"{name} cannot be learnt as the prior of {base.likelihood!r}. {mend}")


# By cross-validation


def _tune_by_validation(
    call: _Call, folds: Any, grid: Any, score: losses.Loss | None, one_se: bool
) -> Tuning:
    family = _penalty_family(call.prior)
    unit_prior = _unit_prior(call, family)
    k_fold = _k_fold(DEFAULT_FOLDS if folds is None else folds, call.seed)
    strengths = _checked_grid(grid)
    score = checked_score(call.likelihood, score, call.inputs)

    inputs = {**call.inputs, "folds": None if k_fold else folds}
    likelihood, reduced, schema = prepare(
        call.likelihood,
        inputs,
        call.formula,
        call.data,
        call.missing,
        keep_rows=score is not None,
        k_fold=k_fold,
    )
    reduced, schema = coded_for(unit_prior, reduced, schema)
    n = reduced.n.sum()
    if k_fold and k_fold.count > n:
        raise DataError(f"There are {k_fold.count} folds but only {show(n)} rows. Use fewer folds.")
    if family is not None and likelihood.is_linear:
        # What scikit-learn's alpha stands for depends on n, which is known only now.
        unit_prior = family.from_penalty(1.0, n=n, sd=likelihood.noise_sd or 1.0)
    if call.is_standardized:
        unit_prior = priors.Standardized(unit_prior)

    # An update of the resulting fit must not ask for folds.
    roles = {role: name for role, name in schema.roles.items() if role != "folds"}
    schema = replace(schema, roles=roles)
    return by_validation(
        likelihood, unit_prior, reduced, schema, call.seed, strengths, score, one_se
    )


def _penalty_family(prior: type[Prior] | Prior) -> PenaltyFamily | None:
    for family in PENALTY_FAMILIES:
        if _is_family(prior, family):
            return family
    return None


def _unit_prior(call: _Call, family: PenaltyFamily | None) -> Prior:
    """The prior of strength 1: the user's own, or the family's at scikit-learn's C = 1."""
    prior = call.prior if family is None else family.from_penalty(1.0, model="logistic")
    if isinstance(prior, type | priors.NormalInverseGamma):
        raise ModelError(
            f"Cross-validation of {call.likelihood!r} takes the family Gaussian, Laplace or "
            "ElasticNet, or one prior on the coefficients to scale, such as StudentT(3, scale=1)."
        )
    if call.likelihood.has_unknown_noise and {"noise_sd", "noise_variance"} & {
        *prior.named_parameters
    }:
        raise ModelError(
            "Cross-validation estimates the noise itself, so the prior cannot name it. Tune the "
            "coefficients' prior alone, and then put it in a ByName with the noise's."
        )
    return prior.scaled(1.0)  # refuses a prior that has no strength


def _k_fold(folds: Any, seed: int) -> KFold | None:
    """The dealer of this many folds, or None if `folds` gives each row's own."""
    if not isinstance(folds, int | float | np.number):
        return None
    if not 2 <= folds <= MOST_FOLDS or folds != int(folds):
        raise ModelError(f"folds must be from 2 to {MOST_FOLDS:,}, not {show(folds)}.")
    return KFold(int(folds), seed)


def _checked_grid(grid: Any) -> FloatArray | None:
    """The distinct strengths of the user's grid, the strongest first."""
    if grid is None:
        return None
    strengths = real(grid, "Each strength in grid=", positive=True)
    if not strengths.size:
        raise ModelError("grid= is empty. Give one or more strengths, or leave it out.")
    return np.unique(strengths)[::-1]
