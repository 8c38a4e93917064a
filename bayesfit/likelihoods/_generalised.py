"""Regressions whose predictor is linear but whose response is not Gaussian."""

from collections.abc import Hashable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import special

from bayesfit._data.batch import Batch
from bayesfit._data.schema import Response
from bayesfit._distributions import observations
from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.labels import Labels
from bayesfit._errors import DataError, ModelError, listing, show
from bayesfit._functions import links
from bayesfit._functions.base import LikelihoodFunction
from bayesfit._functions.generalised import Generalised
from bayesfit._numeric import Array
from bayesfit._statistics.reduced import Reduced
from bayesfit._statistics.rows import Block, Rows
from bayesfit._usage import constructor_usage
from bayesfit.likelihoods._base import Likelihood, NewData, exposure_of, parameter_names, trials_of
from bayesfit.likelihoods._linear import coefficients
from bayesfit.losses import LOSS_VARIANCE, Loss, Misclassification, Squared

MOST_CLASSES = 1000


def _trials(groups: int, block: Block) -> Array:
    return np.bincount(block.codes, block.inputs["trials"] * block.weight, groups)


class _Generalised(Likelihood):
    intercept: bool
    inputs: ClassVar[tuple[str, ...]] = ("X",)

    def _family(self, data: Reduced) -> links.Family:
        raise NotImplementedError

    def reduce(self, batch: Batch, keep_rows: bool) -> Rows:
        return Rows.of(batch)

    def _penalty_terms(self) -> tuple[float | None, tuple[str, ...]]:
        return LOSS_VARIANCE, ("mean-loss",)

    def _names(self, columns: tuple[Any, ...], data: Reduced) -> tuple[Hashable, ...]:
        return columns

    def _function(self, data: Reduced, prior: object) -> Generalised:
        assert isinstance(data.statistics, Rows)
        family, (columns, intercepts) = self._family(data), coefficients(data, self.intercept)
        labels = Labels(data.groups, parameter_names(*self._names(columns, data)))
        flat = np.tile(intercepts, family.outputs)
        return Generalised(
            labels, data.n, data.statistics, flat, 1.0, family, self.intercept, data.features
        )


@constructor_usage("LogisticRegression(success=None, intercept=True). A penalty goes in the prior.")
@dataclass(frozen=True, repr=False)
class LogisticRegression(_Generalised):
    """The log odds of `success` are intercept + X w. With `trials=`, y counts successes.

    Examples
    --------
    >>> import bayesfit as bf
    >>> fit = bf.fit(LogisticRegression(), bf.priors.Gaussian(sd=2.5), [0, 0, 0, 1, 1, 1],
    ...              X=[1, 2, 3, 4, 5, 6])
    >>> fit.mle.tolist(), fit.map.round(3).tolist()
    ([-inf, inf], [-7.893, 2.255])
    """

    success: Hashable | None = None
    intercept: bool = True
    inputs = ("X", "trials")

    def response(self, given: Mapping[str, Any]) -> Response:
        return "binary" if given.get("trials") is None else "number"

    def reduce(self, batch: Batch, keep_rows: bool) -> Rows:
        return Rows.of(
            batch,
            {"trials": trials_of(batch) if "trials" in batch.columns else np.ones(batch.size)},
        )

    def _observations(self, data: Reduced) -> Array:
        assert isinstance(data.statistics, Rows)
        return data.statistics.total(partial(_trials, len(data.n)))

    def _family(self, data: Reduced) -> links.Family:
        return links.Logit()

    def _observation(self, theta: Array, new: NewData, data: Reduced) -> ArrayDistribution:
        return observations.Binomial(new.size, special.expit(new.linear(theta, self.intercept)))


@dataclass(frozen=True, repr=False)
class PoissonRegression(_Generalised):
    """The log of the rate is intercept + X w, and y counts the events in `exposure=`.

    Examples
    --------
    >>> import bayesfit as bf
    >>> bf.fit(PoissonRegression(), bf.priors.Flat(), [2, 4, 8], X=[0, 1, 2]).mle.round(3).tolist()
    [0.693, 0.693]
    """

    _: KW_ONLY
    intercept: bool = True
    inputs = ("X", "exposure")

    def reduce(self, batch: Batch, keep_rows: bool) -> Rows:
        return Rows.of(batch, {"exposure": exposure_of(batch)})

    def _family(self, data: Reduced) -> links.Family:
        return links.Log()

    def _observation(self, theta: Array, new: NewData, data: Reduced) -> ArrayDistribution:
        return observations.Poisson(new.size * np.exp(new.linear(theta, self.intercept)))


@dataclass(frozen=True, repr=False)
class SoftmaxRegression(_Generalised):
    """Each class has its own coefficients, named `column[class]`.

    The prior treats all classes alike, and what it leaves free sums to zero over them, as in
    scikit-learn. With a `reference` class they are contrasts with it, as in statsmodels.

    Examples
    --------
    >>> import bayesfit as bf
    >>> fit = bf.fit(SoftmaxRegression(), bf.priors.Gaussian(sd=1), list("aabbcc"), X=range(6))
    >>> fit.predict([0.0]).round(2).to_dict("records")
    [{'a': 0.82, 'b': 0.17, 'c': 0.01}]
    """

    _: KW_ONLY
    reference: Hashable | None = None
    intercept: bool = True

    def response(self, given: Mapping[str, Any]) -> Response:
        return "label"

    def classes_of(self, batch: Batch) -> pd.Index:
        return batch.y.levels

    def _outputs(
        self, data: Reduced, function: LikelihoodFunction | None = None
    ) -> tuple[Hashable, ...]:
        assert data.classes is not None
        return tuple(data.classes.tolist())

    def _family(self, data: Reduced) -> links.Softmax:
        classes = self._outputs(data)
        if not 2 <= len(classes) <= MOST_CLASSES:
            raise DataError(
                f"SoftmaxRegression needs from 2 to {MOST_CLASSES} classes, but y has "
                f"{len(classes)}: {listing(classes)}."
            )
        if self.reference is not None and self.reference not in classes:
            raise ModelError(
                f"The reference {show(self.reference)} is not among {listing(classes)}."
            )
        return links.Softmax(
            len(classes), None if self.reference is None else classes.index(self.reference)
        )

    def _names(self, columns: tuple[Any, ...], data: Reduced) -> tuple[Hashable, ...]:
        classes = [label for label in self._outputs(data) if label != self.reference]
        return tuple(f"{column}[{label}]" for label in classes for column in columns)

    def _observation(self, theta: Array, new: NewData, data: Reduced) -> ArrayDistribution:
        family = self._family(data)
        eta = new.linear(theta, self.intercept, family.outputs)
        return observations.Categorical(np.exp(family.log_probabilities(eta.mT)).mT)


@dataclass(frozen=True, repr=False)
class FromLoss(_Generalised):
    """The sum of a loss of intercept + X w, treated as a negative log likelihood.

    `mle` is the plain minimiser and `map` the regularised one; there is no posterior or evidence.
    `predict` gives intercept + X w, whose sign is the class for a classification loss.

    Examples
    --------
    >>> import bayesfit as bf
    >>> median = bf.fit(FromLoss(bf.losses.Absolute()), bf.priors.Flat(), [1, 2, 100])
    >>> median.mle.round(6).tolist()
    [2.0]
    """

    loss: Loss
    intercept: bool = True
    success: Hashable | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.loss, Loss):
            raise ModelError(
                f"FromLoss takes a loss such as losses.Huber(), not {show(self.loss)}."
            )
        if isinstance(self.loss, Misclassification):
            raise ModelError(
                "Misclassification has no useful gradient. Fit Hinge() or Logistic(), and score "
                "with it."
            )

    def response(self, given: Mapping[str, Any]) -> Response:
        return "binary" if self.loss.classifies else "number"

    def _penalty_terms(self) -> tuple[float | None, tuple[str, ...]]:
        # scikit-learn's Ridge and Lasso are defined for the squared loss alone.
        return LOSS_VARIANCE, ("mean-loss", "sklearn") if self.loss == Squared() else ("mean-loss",)

    def _family(self, data: Reduced) -> links.Family:
        return links.OfLoss(self.loss)

    def _expected(self, theta: Array, new: NewData, data: Reduced) -> Array:
        return new.linear(theta, self.intercept)
