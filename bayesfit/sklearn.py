"""Estimators for scikit-learn's pipelines and searches. They need the `sklearn` extra."""

from copy import deepcopy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from bayesfit import likelihoods, priors
from bayesfit._errors import optional
from bayesfit._estimation.estimation import Estimation
from bayesfit._fit.call import fixed_seed, prepare
from bayesfit._fit.checks import check_kind, prior_for
from bayesfit._fit.fit import Fit, estimation_of
from bayesfit._numeric import FloatArray, quietly
from bayesfit._tuning.evidence import by_evidence
from bayesfit.optimize import Solver

optional("sklearn", extra="sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402
from sklearn.utils.validation import check_array, check_is_fitted, validate_data  # noqa: E402

__all__ = ["BayesianClassifier", "BayesianRegressor"]

LEAST_ROWS_FOR_NOISE = 3
"""A line passes through any two rows, so it takes a third to show the noise."""


class _Estimator(BaseEstimator):  # type: ignore[misc]
    """What the two estimators share: reading rows, and keeping the fit."""

    prior: priors.Prior
    solver: Solver | None
    seed: int | None
    fit_intercept: bool

    _all_rows: Fit
    """The fit of every row so far, to which `partial_fit` adds."""
    _has_intercept: bool
    """`fit_intercept` as it was for those rows."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @property
    def _is_fitted(self) -> bool:
        return hasattr(self, "fit_")

    def _with_names(self, X: Any) -> Any:
        """A checked X, under its names if it came with any, so that a prior can use them."""
        names = getattr(self, "feature_names_in_", None)  # scikit-learn sets it only for a frame
        if names is None or sparse.issparse(X):
            return X
        return pd.DataFrame(X, columns=names)

    def _checked_new_rows(self, X: Any) -> Any:
        check_is_fitted(self)
        return validate_data(self, X, accept_sparse="csr", reset=False)

    def _learn(
        self, likelihood: likelihoods.Likelihood, X: Any, y: Any, sample_weight: Any, first: bool
    ) -> Estimation:
        """The fit of these rows, and unless `first` of the earlier ones too, as now set."""
        weights = _checked_weights(sample_weight, len(y))
        X = self._with_names(X)
        if self.solver is not None:
            check_kind(self.solver, Solver, "solver", "optimize.GD()")
        prior = prior_for(likelihood, deepcopy(self.prior))
        seed = fixed_seed(self.seed)
        keep_rows = self.solver is not None and self.solver.needs_rows
        if not first:
            updated = self._with_more_rows(X, y, weights, keep_rows)
            return replace(
                updated, likelihood=likelihood, prior=prior, solver=self.solver, seed=seed
            )

        if weights is not None and not weights.any():
            raise ValueError("Every sample weight is zero, so there is nothing to fit.")
        _, data, schema = prepare(
            likelihood,
            inputs={"y": y, "X": X, "frequency": weights},
            formula=None,
            data=None,
            missing="raise",
            keep_rows=keep_rows,
            whole_frequency=False,
        )
        return Estimation(likelihood, prior, data, schema, self.solver, seed)

    def _with_more_rows(
        self, X: Any, y: Any, weights: FloatArray | None, keep_rows: bool
    ) -> Estimation:
        """The earlier fit with these rows added, still at the earlier settings."""
        earlier = estimation_of(self._all_rows)
        if keep_rows and earlier.data.rows is None:
            raise ValueError("The earlier rows were not kept, and this solver needs them. Use fit.")
        if self.fit_intercept != self._has_intercept:
            raise ValueError("fit_intercept has changed since the first partial_fit. Use fit.")
        # A fit that was given a frequency asks for one in every update.
        needs_frequency = weights is None and "frequency" in earlier.schema.roles
        frequency = 1 if needs_frequency else weights
        return estimation_of(self._all_rows.update(y, X=X, frequency=frequency))

    def _keep(self, fit: Fit, outputs: int) -> tuple[FloatArray, FloatArray]:
        """Keep the fit, and return its MAP's intercepts and slopes, with a row for each output."""
        self.fit_ = fit
        self._has_intercept = bool(self.fit_intercept)
        return self._intercepts_and_slopes(fit.map.to_numpy(), outputs)

    def _intercepts_and_slopes(
        self, theta: FloatArray, outputs: int
    ) -> tuple[FloatArray, FloatArray]:
        """Theta holds each output's intercept and slopes in turn, and then any noise variance."""
        width = self.n_features_in_ + int(self._has_intercept)
        table = theta[: outputs * width].reshape(outputs, width)
        if self._has_intercept:
            return table[:, 0], table[:, 1:]
        return np.zeros(outputs), table


def _checked_weights(sample_weight: Any, n_rows: int) -> FloatArray | None:
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    return check_array(sample_weight, ensure_2d=False, input_name="sample_weight")


class BayesianRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """Linear regression under a prior. It predicts with the MAP.

    Parameters
    ----------
    prior
        One of `bayesfit.priors`, such as `Gaussian(sd=1)` for ridge or `Laplace(scale=1)` for the
        lasso. It can name the columns of a DataFrame.
    sd
        Of the noise, if it is known. If it is not, and the columns can fit y exactly, the noise
        has no MAP. It is then set as `bayesfit.tune` would set it for ridge.
    fit_intercept
        Whether there is an intercept. It is flat unless the prior names it.
    solver, seed
        As for `bayesfit.fit`.

    Attributes
    ----------
    coef_, intercept_
        The MAP.
    fit_
        The `bayesfit.Fit`, with its summary, posterior and notes.

    Examples
    --------
    >>> model = BayesianRegressor(priors.Gaussian(sd=1), sd=1).fit([[0], [1], [2]], [1, 3, 5])
    >>> model.coef_.round(3), round(model.intercept_, 3)
    (array([1.333]), 1.667)
    """

    def __init__(
        self,
        prior: priors.Prior,
        *,
        sd: float | None = None,
        fit_intercept: bool = True,
        solver: Solver | None = None,
        seed: int | None = 0,
    ) -> None:
        self.prior = prior
        self.sd = sd
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.seed = seed

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit these rows, and forget any earlier ones.

        Parameters
        ----------
        X
            The columns, as an array, a DataFrame or a sparse matrix.
        y
            A number for each row.
        sample_weight
            How many times each row counts. It need not be whole.

        Returns
        -------
        BayesianRegressor
            The estimator itself.

        Examples
        --------
        >>> model = BayesianRegressor(priors.Gaussian(sd=1), sd=1)
        >>> model.fit([[0], [1], [2]], [1, 3, 5], sample_weight=2).coef_.round(3)
        array([1.6])
        """
        return self._fit(X, y, sample_weight, first=True)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add these rows. The result equals one fit of all the rows, at the present settings.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.

        Returns
        -------
        BayesianRegressor
            The estimator itself.

        Examples
        --------
        >>> model = BayesianRegressor(priors.Gaussian(sd=1), sd=1)
        >>> model.partial_fit([[0], [1]], [1, 3]).partial_fit([[2]], [5]).coef_.round(3)
        array([1.333])
        """
        return self._fit(X, y, sample_weight, first=not self._is_fitted)

    @quietly
    def _fit(self, X: Any, y: Any, sample_weight: Any, first: bool) -> Self:
        learns_noise = self.sd is None
        least_rows = LEAST_ROWS_FOR_NOISE if first and learns_noise else 1
        X, y = validate_data(
            self,
            X,
            y,
            accept_sparse="csr",
            y_numeric=True,
            reset=first,
            ensure_min_samples=least_rows,
        )
        likelihood = likelihoods.LinearRegression(self.sd, self.fit_intercept)
        estimation = self._learn(likelihood, X, y, sample_weight, first)
        n = estimation.data.n.sum()
        if learns_noise and n < LEAST_ROWS_FOR_NOISE:
            raise ValueError(
                f"A weight counts a row that many times, and {n:.3g} rows cannot show the "
                "noise. Scale the weights to a mean of 1, or give sd=."
            )
        fit = all_rows = Fit(estimation)
        if _noise_has_no_map(estimation):
            fit = Fit(_with_noise_of_ridge(estimation))
        self._all_rows = all_rows
        intercepts, slopes = self._keep(fit, outputs=1)
        self.intercept_ = float(intercepts[0])
        self.coef_ = slopes[0]
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The MAP's prediction for each row.

        Parameters
        ----------
        X
            New rows, with the columns of the fit.
        return_std
            Whether to return the sd of each row's posterior predictive distribution too.

        Returns
        -------
        ndarray, or a pair of them with `return_std`

        Examples
        --------
        >>> model = BayesianRegressor(priors.Gaussian(sd=1), sd=1).fit([[0], [1], [2]], [1, 3, 5])
        >>> [part.round(3) for part in model.predict([[1]], return_std=True)]
        [array([3.]), array([1.155])]
        """
        X = self._with_names(self._checked_new_rows(X))
        mean = np.array(self.fit_.predict(X))
        if not return_std:
            return mean
        return mean, np.array(self.fit_.predictive(X).sd())


def _noise_has_no_map(estimation: Estimation) -> bool:
    """Whether the columns can fit y exactly, so that the density is unbounded at zero noise."""
    return any(flag.code == "exact_fit" and flag.warn for flag in estimation.inference.map.flags)


def _with_noise_of_ridge(estimation: Estimation) -> Estimation:
    """The same fit, with the noise sd fixed at the one that maximises the evidence of ridge."""
    flat = replace(estimation, prior=priors.Flat(), solver=None)
    ridge = by_evidence(flat, keys=()).fit
    return replace(estimation, likelihood=ridge.likelihood)


class BayesianClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """Logistic regression under a prior, or softmax for over two classes. It predicts with the MAP.

    Parameters
    ----------
    prior
        One of `bayesfit.priors`, for the coefficients. It can name the columns of a DataFrame.
    fit_intercept
        Whether there is an intercept. It is flat unless the prior names it.
    solver, seed
        As for `bayesfit.fit`.

    Attributes
    ----------
    classes_
        The labels, sorted.
    coef_, intercept_
        The MAP: one row for two classes, and otherwise one for each class.
    fit_
        The `bayesfit.Fit`, with its summary, posterior and notes.

    Examples
    --------
    >>> model = BayesianClassifier(priors.Gaussian(sd=1)).fit([[1], [2], [3], [4]], list("aabb"))
    >>> model.coef_.round(3)
    array([[0.958]])
    """

    classes_: NDArray[np.generic]

    def __init__(
        self,
        prior: priors.Prior,
        *,
        fit_intercept: bool = True,
        solver: Solver | None = None,
        seed: int | None = 0,
    ) -> None:
        self.prior = prior
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.seed = seed

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit these rows, and forget any earlier ones.

        Parameters
        ----------
        X
            The columns, as an array, a DataFrame or a sparse matrix.
        y
            A label for each row.
        sample_weight
            How many times each row counts. It need not be whole.

        Returns
        -------
        BayesianClassifier
            The estimator itself.

        Examples
        --------
        >>> model = BayesianClassifier(priors.Gaussian(sd=1))
        >>> model.fit([[1], [2], [3], [4]], list("bbaa")).classes_.tolist()
        ['a', 'b']
        """
        return self._fit(X, y, sample_weight, classes=None, first=True)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add these rows. The result equals one fit of all the rows, at the present settings.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.
        classes
            All the labels, if the first call's y lacks some.

        Returns
        -------
        BayesianClassifier
            The estimator itself.

        Examples
        --------
        >>> model = BayesianClassifier(priors.Gaussian(sd=1)).partial_fit([[1], [3]], ["a", "b"])
        >>> model.partial_fit([[2], [4]], ["a", "b"]).coef_.round(3)
        array([[0.958]])
        """
        return self._fit(X, y, sample_weight, classes, first=not self._is_fitted)

    def _fit(self, X: Any, y: Any, sample_weight: Any, classes: Any, first: bool) -> Self:
        X, y = validate_data(self, X, y, accept_sparse="csr", reset=first)
        check_classification_targets(y)
        labels = self._checked_classes(y, classes, first)
        codes = np.searchsorted(labels, y)

        likelihood: likelihoods.Likelihood
        if len(labels) == 2:
            likelihood = likelihoods.LogisticRegression(intercept=self.fit_intercept)
            response = codes
            outputs = 1
        else:
            likelihood = likelihoods.SoftmaxRegression(intercept=self.fit_intercept)
            response = pd.Categorical.from_codes(codes, labels.tolist())
            outputs = len(labels)
        self._all_rows = Fit(self._learn(likelihood, X, response, sample_weight, first))
        self.classes_ = labels
        self.intercept_, self.coef_ = self._keep(self._all_rows, outputs)
        return self

    def _checked_classes(self, y: Any, classes: Any, first: bool) -> NDArray[np.generic]:
        """All the labels, sorted. The first call settles them."""
        if first:
            labels = np.unique(y if classes is None else classes)
        else:
            labels = self.classes_
            if classes is not None and not np.array_equal(np.unique(classes), labels):
                raise ValueError(f"classes= must stay as in the first call, {labels}.")
        if len(labels) < 2:
            raise ValueError(
                f"A classifier needs two or more classes, but y has 1 class: {labels}."
            )
        if not np.isin(y, labels).all():
            raise ValueError(f"y has labels that are not among the classes {labels}.")
        return labels

    def predict_proba(self, X: Any) -> FloatArray:
        """The probability of each class under the MAP.

        Parameters
        ----------
        X
            New rows, with the columns of the fit.

        Returns
        -------
        ndarray
            Rows by classes, in the order of `classes_`.

        Examples
        --------
        >>> X, y = [[1], [2], [3], [4]], list("aabb")
        >>> BayesianClassifier(priors.Gaussian(sd=1)).fit(X, y).predict_proba([[4]]).round(2)
        array([[0.19, 0.81]])
        """
        X = self._with_names(self._checked_new_rows(X))
        p = np.array(self.fit_.predict(X))
        if len(self.classes_) == 2:
            return np.column_stack([1 - p, p])
        return p

    def decision_function(self, X: Any) -> FloatArray:
        """The linear predictors under the MAP.

        Parameters
        ----------
        X
            New rows, with the columns of the fit.

        Returns
        -------
        ndarray
            For two classes, each row's log odds of the second. For more, rows by classes.

        Examples
        --------
        >>> X, y = [[1], [2], [3], [4]], list("aabb")
        >>> BayesianClassifier(priors.Gaussian(sd=1)).fit(X, y).decision_function([[4]]).round(2)
        array([1.44])
        """
        X = self._checked_new_rows(X)
        # Where `coef_` is infinite or NaN, this is one of the best fits, and can still predict.
        theta = estimation_of(self.fit_).inference.map.best[0]
        intercepts, slopes = self._intercepts_and_slopes(theta, outputs=len(self.coef_))
        predictors = X @ slopes.T + intercepts
        if len(self.classes_) == 2:
            return predictors[:, 0]
        return predictors

    def predict(self, X: Any) -> NDArray[np.generic]:
        """The likeliest class under the MAP.

        Parameters
        ----------
        X
            New rows, with the columns of the fit.

        Returns
        -------
        ndarray
            A label for each row.

        Examples
        --------
        >>> X, y = [[1], [2], [3], [4]], list("aabb")
        >>> BayesianClassifier(priors.Gaussian(sd=1)).fit(X, y).predict([[0], [9]]).tolist()
        ['a', 'b']
        """
        predictors = self.decision_function(X)
        if len(self.classes_) == 2:
            return self.classes_[np.where(predictors > 0, 1, 0)]
        return self.classes_[predictors.argmax(axis=1)]
