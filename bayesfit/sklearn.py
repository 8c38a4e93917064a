"""Estimators for scikit-learn's pipelines and searches. They need the `sklearn` extra."""

from copy import deepcopy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from bayesfit import likelihoods, priors
from bayesfit._errors import optional
from bayesfit._estimation.estimation import Estimation
from bayesfit._fit.call import fixed_seed, prepare
from bayesfit._fit.checks import check_kind, prior_for
from bayesfit._fit.fit import Fit, estimation_of
from bayesfit._numeric import Array, quietly
from bayesfit._statistics.rows import Rows
from bayesfit._tuning.evidence import by_evidence
from bayesfit.optimize import Solver

optional("sklearn", extra="sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402
from sklearn.utils.validation import check_array, check_is_fitted, validate_data  # noqa: E402

__all__ = ["BayesianClassifier", "BayesianRegressor"]


class _Estimator(BaseEstimator):  # type: ignore[misc]
    prior: priors.Prior
    solver: Solver | None
    seed: int | None
    fit_intercept: bool

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _columns(self, X: Any) -> Any:
        """A checked X, under its names if it came with any, so that a prior can use them."""
        names = getattr(self, "feature_names_in_", None)
        return X if names is None or sparse.issparse(X) else pd.DataFrame(X, columns=names)

    def _new(self, X: Any) -> Any:
        check_is_fitted(self)
        return self._columns(validate_data(self, X, accept_sparse="csr", reset=False))

    def _learn(
        self, likelihood: likelihoods.Likelihood, X: Any, y: Any, sample_weight: Any, first: bool
    ) -> Fit:
        """The fit of these rows, and unless `first` of the earlier ones, under today's settings."""
        if sample_weight is not None:
            if np.isscalar(sample_weight):
                sample_weight = np.full(len(y), sample_weight)
            sample_weight = check_array(sample_weight, ensure_2d=False, input_name="sample_weight")
        inputs = {"y": y, "X": self._columns(X), "frequency": sample_weight}
        if self.solver is not None:
            check_kind(self.solver, Solver, "solver", "optimize.GD()")
        prior, seed = prior_for(likelihood, deepcopy(self.prior)), fixed_seed(self.seed)
        keep_rows = self.solver is not None and self.solver.needs_rows
        if first:
            if sample_weight is not None and not sample_weight.any():
                raise ValueError("Every sample weight is zero, so there is nothing to fit.")
            _, data, schema = prepare(likelihood, inputs, None, None, "raise", keep_rows, False)
            return Fit(Estimation(likelihood, prior, data, schema, self.solver, seed))
        earlier: Fit = self._all_rows
        if keep_rows and not isinstance(estimation_of(earlier).data.statistics, Rows):
            raise ValueError("The earlier rows were not kept, and this solver needs them. Use fit.")
        if self.fit_intercept != self._has_intercept:
            raise ValueError("fit_intercept has changed since the first partial_fit. Use fit.")
        weighted = "frequency" in estimation_of(earlier).schema.roles
        weights = 1 if sample_weight is None and weighted else sample_weight
        updated = earlier.update(y, X=inputs["X"], frequency=weights)
        return Fit(
            replace(
                estimation_of(updated),
                likelihood=likelihood,
                prior=prior,
                solver=self.solver,
                seed=seed,
            )
        )

    def _keep(self, fit: Fit, outputs: int) -> None:
        self.fit_, self._has_intercept = fit, bool(self.fit_intercept)
        values = fit.map.to_numpy()[: outputs * (self.n_features_in_ + self.fit_intercept)]
        table = values.reshape(outputs, -1)
        self.coef_ = table[:, int(self.fit_intercept) :]
        self.intercept_ = table[:, 0] if self.fit_intercept else np.zeros(outputs)


class BayesianRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """Linear regression under a prior. It predicts with the MAP.

    A `sample_weight` counts a row that many times, and `partial_fit` equals one fit of all the
    rows under the present settings. If `sd` is unknown and the columns can fit y exactly, the
    noise has no MAP, and is set as `bayesfit.tune` would set it for ridge.

    Attributes
    ----------
    coef_, intercept_
        The MAP.
    fit_
        The `bayesfit.Fit`, with its summary, posterior and notes.

    Examples
    --------
    >>> from bayesfit import priors
    >>> model = BayesianRegressor(priors.Gaussian(sd=1), sd=1).fit([[0], [1], [2]], [1, 3, 5])
    >>> [part.round(3) for part in model.predict([[1]], return_std=True)]
    [array([3.]), array([1.155])]
    """

    def __init__(
        self, prior: priors.Prior, *, sd: float | None = None, fit_intercept: bool = True,
        solver: Solver | None = None, seed: int | None = 0,
    ) -> None:  # fmt: skip
        self.prior, self.sd, self.fit_intercept = prior, sd, fit_intercept
        self.solver, self.seed = solver, seed

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._fit(X, y, sample_weight, first=True)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._fit(X, y, sample_weight, first=not hasattr(self, "fit_"))

    @quietly
    def _fit(self, X: Any, y: Any, sample_weight: Any, first: bool) -> Self:
        X, y = validate_data(
            self, X, y, accept_sparse="csr", y_numeric=True, reset=first,
            ensure_min_samples=1 + 2 * (first and self.sd is None),
        )  # fmt: skip
        likelihood = likelihoods.LinearRegression(self.sd, self.fit_intercept)
        fit = all_rows = self._learn(likelihood, X, y, sample_weight, first)
        if self.sd is None and (total := estimation_of(fit).data.n.sum()) < 3:
            raise ValueError(
                f"A weight counts a row that many times, and {total:.3g} rows cannot show the "
                "noise. Scale the weights to a mean of 1, or give sd=."
            )
        if any(f.code == "exact_fit" and f.warn for f in estimation_of(fit).inference.map.flags):
            tuned = by_evidence(
                replace(estimation_of(fit), prior=priors.Flat(), solver=None), ()
            ).fit
            fit = Fit(replace(estimation_of(fit), likelihood=tuned.likelihood))
        self._all_rows = all_rows
        self._keep(fit, 1)
        self.coef_, self.intercept_ = self.coef_[0], float(self.intercept_[0])
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The MAP's predictions, and on request the sd of the posterior predictive."""
        X = self._new(X)
        mean = np.array(self.fit_.predict(X))
        return (mean, np.array(self.fit_.predictive(X).sd())) if return_std else mean


class BayesianClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """Logistic regression under a prior, or softmax for over two classes. It predicts with the MAP.

    Weights, `partial_fit` and the attributes are as for `BayesianRegressor`.

    Examples
    --------
    >>> from bayesfit import priors
    >>> model = BayesianClassifier(priors.Gaussian(sd=2.5)).fit([[1], [2], [3], [4]], list("aabb"))
    >>> model.predict([[0], [9]]).tolist()
    ['a', 'b']
    """

    classes_: Array

    def __init__(
        self, prior: priors.Prior, *, fit_intercept: bool = True, solver: Solver | None = None,
        seed: int | None = 0,
    ) -> None:  # fmt: skip
        self.prior, self.fit_intercept, self.solver, self.seed = prior, fit_intercept, solver, seed

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._fit(X, y, sample_weight, None, first=True)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """`classes` lists them all, if the first call's y does not."""
        return self._fit(X, y, sample_weight, classes, first=not hasattr(self, "fit_"))

    def _fit(self, X: Any, y: Any, sample_weight: Any, classes: Any, first: bool) -> Self:
        X, y = validate_data(self, X, y, accept_sparse="csr", reset=first)
        check_classification_targets(y)
        known = np.unique(y if classes is None else classes) if first else self.classes_
        if classes is not None and not np.array_equal(np.unique(classes), known):
            raise ValueError(f"classes= must stay as in the first call, {known}.")
        if len(known) < 2:
            raise ValueError(f"A classifier needs two or more classes, but y has 1 class: {known}.")
        if not np.isin(y, known).all():
            raise ValueError(f"y has labels that are not among the classes {known}.")
        codes = np.searchsorted(known, y)
        likelihood: likelihoods.Likelihood = likelihoods.LogisticRegression(
            None, self.fit_intercept
        )
        if len(known) > 2:
            likelihood = likelihoods.SoftmaxRegression(intercept=self.fit_intercept)
            codes = pd.Categorical.from_codes(codes, known.tolist())
        self._all_rows = self._learn(likelihood, X, codes, sample_weight, first)
        self.classes_ = known
        self._keep(self._all_rows, len(known) if len(known) > 2 else 1)
        return self

    def predict_proba(self, X: Any) -> Array:
        X = self._new(X)
        p = np.array(self.fit_.predict(X))
        return p if p.ndim == 2 else np.column_stack([1 - p, p])

    def decision_function(self, X: Any) -> Array:
        """The log odds of the second class, or a score for each of more."""
        X = self._new(X)
        theta = estimation_of(self.fit_).inference.map.best.reshape(len(self.coef_), -1)
        X = X.to_numpy() if isinstance(X, pd.DataFrame) else X
        scores = X @ theta[:, int(self._has_intercept) :].T + theta[:, 0] * self._has_intercept
        return scores if len(theta) > 1 else scores[:, 0]

    def predict(self, X: Any) -> Array:
        scores = self.decision_function(X)
        return self.classes_[scores.argmax(1) if scores.ndim == 2 else 1 * (scores > 0)]
