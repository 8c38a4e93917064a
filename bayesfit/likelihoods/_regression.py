"""Regressions whose predictor is linear, and whose response comes from a family."""

from collections.abc import Hashable, Mapping, Sequence
from copy import copy
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, Self, get_args

import numpy as np
import pandas as pd

from bayesfit import families
from bayesfit._data.batch import Batch
from bayesfit._data.labels import declared
from bayesfit._data.schema import Response
from bayesfit._data.text import spelling
from bayesfit._distributions.base import ArrayDistribution
from bayesfit._distributions.scipy_family import as_array_distribution
from bayesfit._errors import ModelError, listing, show
from bayesfit._functions.generalised import Generalised
from bayesfit._numeric import FloatArray
from bayesfit._statistics.reduced import Reduced
from bayesfit._statistics.rows import Block, Rows
from bayesfit._usage import constructor_usage
from bayesfit.families import Family
from bayesfit.families._loss import LossFamily
from bayesfit.likelihoods._base import Likelihood
from bayesfit.likelihoods._declared import check_keywords, check_rows
from bayesfit.likelihoods._inputs import NewData, row_inputs
from bayesfit.likelihoods._observations import Observations
from bayesfit.losses import LOSS_VARIANCE, Loss, Misclassification, Squared
from bayesfit.parameters._parameter import ParameterVector
from bayesfit.priors import Prior

LINKS: Mapping[str, Family] = {
    "logit": families.Binomial(),
    "probit": families.Probit(),
    "cloglog": families.Cloglog(),
}


class LinearPredictor(Likelihood):
    """A likelihood that depends on X through eta = intercept + X w."""

    intercept: bool

    @property
    def has_intercept(self) -> bool:
        return self.intercept

    def without_intercept(self) -> Self:
        return replace(self, intercept=False)  # type: ignore[type-var]

    def _require_coefficients(self, data: Reduced) -> None:
        if not data.features and not self.intercept:
            raise ModelError(
                "The model has no coefficients: give X= or formula=, or keep the intercept."
            )


class OfFamily(LinearPredictor):
    """The likelihood owns the predictor, and leaves all else to its family."""

    _in_noise_sd = False
    """Whether the prior speaks of a noise sd. It is set only by `for_fit`."""

    def response_family(self) -> Family:
        raise NotImplementedError

    def for_fit(self, data: Reduced, prior: Prior | None = None) -> Self:
        if prior is None or self.response_family().noise is None:
            return self
        named = set(prior.named_parameters) - set(data.features)
        in_sd = "noise_sd" in named or (prior.is_on_noise_sd and "noise_variance" not in named)
        changed = copy(self)
        object.__setattr__(changed, "_in_noise_sd", in_sd)
        return changed

    def _family_for(self, data: Reduced) -> Family:
        family = self.response_family()
        if self._in_noise_sd:
            family = family.in_noise_sd()
        if data.classes is None:
            return family
        return family.with_classes(tuple(data.classes.tolist()))

    @property
    def inputs(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("X", *self.response_family().inputs)

    @property
    def discrete(self) -> bool:  # type: ignore[override]
        family = self.response_family()
        return family.discrete or family.response != "number"

    @property
    def overdispersion_advice(self) -> str | None:  # type: ignore[override]
        return self.response_family().overdispersion_advice

    def response(self, given: Mapping[str, Any]) -> Response:
        """Two outcomes in several trials are read as a count."""
        response = self.response_family().response
        return "number" if response == "binary" and given.get("trials") is not None else response

    def classes_of(self, batch: Batch) -> pd.Index | None:
        return batch.y.levels if self.response_family().response == "label" else None

    def classes_in(self, names: Sequence[Hashable]) -> pd.Index | None:
        if self.response_family().response != "label":
            return None
        raise ModelError(
            f"{self!r} takes its classes from the data. Give formula= and data=, in place of X."
        )

    def reduce(self, batch: Batch, keep_rows: bool) -> Rows:
        family = self.response_family()
        inputs = row_inputs(batch, family.inputs)
        check_rows(family, batch, family.inputs)
        return Rows.of(batch, inputs)

    def sample_sizes(self, data: Reduced) -> FloatArray:
        if "trials" not in self.inputs:
            return data.n
        assert isinstance(data.statistics, Rows)
        return data.statistics.total(partial(_trials, len(data.n)))

    def penalty_terms(self) -> tuple[float | None, tuple[str, ...]]:
        return LOSS_VARIANCE, ("mean-loss",)

    def likelihood_function(self, data: Reduced, prior: Prior) -> Generalised:
        assert isinstance(data.statistics, Rows)
        family = self._family_for(data)
        self._require_coefficients(data)
        auxiliary = (parameter.name for parameter in family.auxiliary)
        check_keywords(family, ("eta",), (*auxiliary, *family.inputs))
        return Generalised.of(
            data.groups, data.n, data.statistics, family, self.intercept, data.features
        )

    def output_names(self, data: Reduced, prior: Prior) -> tuple[Hashable, ...] | None:
        if data.classes is None or not self._family_for(data).predicts_classes:
            return None
        return tuple(data.classes.tolist())

    def _at(
        self, theta: FloatArray, new: NewData, family: Family
    ) -> tuple[FloatArray, dict[str, FloatArray]]:
        """The new rows' predictors, and the family's keywords."""
        eta = new.linear(theta, self.intercept, family.outputs)
        auxiliary = ParameterVector(tuple(family.auxiliary))
        given = auxiliary.by_name(theta[..., theta.shape[-1] - auxiliary.size :])
        return eta, given | new.given(role for role in self.new_inputs if role != "X")

    def observation(self, theta: FloatArray, new: NewData, data: Reduced) -> ArrayDistribution:
        family = self._family_for(data)
        eta, given = self._at(theta, new, family)
        return as_array_distribution(family.distribution(eta, **given))

    def expected(self, theta: FloatArray, new: NewData, data: Reduced) -> FloatArray:
        family = self._family_for(data)
        eta, given = self._at(theta, new, family)
        return family.mean(eta, **given)

    def _at_observed(
        self, theta: FloatArray, rows: Observations, family: Family
    ) -> tuple[FloatArray, dict[str, Any]]:
        """As `_at`, but with the rows along the last axis, as `logpdf` takes them."""
        eta = rows.new.linear(theta, self.intercept, family.outputs).mT
        auxiliary = ParameterVector(tuple(family.auxiliary))
        given = auxiliary.by_name(theta[..., theta.shape[-1] - auxiliary.size :])
        return eta, given | rows.given(family.inputs)

    def log_densities(
        self, theta: FloatArray, rows: Observations, data: Reduced, prior: Prior
    ) -> FloatArray:
        family = self._family_for(data)
        eta, given = self._at_observed(theta, rows, family)
        return family.logpdf(rows.y, eta, **given)[:, 0]

    def predictor_derivatives(
        self, theta: FloatArray, rows: Observations, data: Reduced
    ) -> tuple[FloatArray, FloatArray]:
        family = self._family_for(data)
        eta, given = self._at_observed(theta[None, None], rows, family)
        first, second = (
            np.broadcast_to(own, eta.shape)[0] for own in family.derivatives(rows.y, eta, **given)
        )
        outputs = range(family.outputs)
        mixed = [[family.mixed_derivative(second, k, j) for j in outputs] for k in outputs]
        return first.T, -np.array(mixed).T


def _trials(groups: int, block: Block) -> FloatArray:
    return np.bincount(block.codes, block.inputs["trials"] * block.weight, groups).astype(float)


@dataclass(frozen=True, repr=False)
class Regression(OfFamily):
    """y comes from a family whose predictor is intercept + X w.

    Parameters
    ----------
    family
        One of `bayesfit.families`, or your own.
    intercept
        Whether there is one. It is flat unless the prior names it.
    success
        For a "binary" response, which of two labels counts as 1.

    Examples
    --------
    >>> import bayesfit as bf
    >>> counts = Regression(bf.families.Poisson())
    >>> bf.fit(counts, bf.priors.Flat(), [2, 4, 8], X=[0, 1, 2]).mle.round(3).tolist()
    [0.693, 0.693]
    """

    family: Family
    _: KW_ONLY
    intercept: bool = True
    success: Hashable | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.family, Family):
            raise ModelError(
                "Regression takes an instance of a family, such as families.Poisson() with its "
                f"brackets, not {show(self.family)}."
            )
        if self.family.has_cut_points:
            raise ModelError("For an ordinal response, use likelihoods.OrdinalRegression().")
        if self.family.response not in get_args(Response):
            raise ModelError(
                "A family's response must be 'number', 'binary' or 'label', not "
                f"{show(self.family.response)}. For counts, declare discrete = True."
            )

    def response_family(self) -> Family:
        return self.family


@constructor_usage(
    "LogisticRegression(success=None, intercept=True, link='logit'). A penalty goes in the prior."
)
@dataclass(frozen=True, repr=False)
class LogisticRegression(OfFamily):
    """The log odds of success are intercept + X w. With `trials=`, y counts the successes.

    Parameters
    ----------
    success
        Which of two labels is the success. It is not needed for 0/1, -1/+1, yes/no or true/false.
    intercept
        Whether there is one. It is flat unless the prior names it.
    link
        "probit" or "cloglog" puts another function of the probability in the place of its log odds.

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
    _: KW_ONLY
    link: str = "logit"

    def __post_init__(self) -> None:
        link = spelling(self.link)
        if link not in LINKS:
            raise ModelError(f"link must be one of {listing(LINKS)}, not {show(self.link)}.")
        if isinstance(self.success, str) and self.success in LINKS:
            raise ModelError(f"The first argument is a label. Write link={show(self.success)}.")
        object.__setattr__(self, "link", link)

    def response_family(self) -> Family:
        return LINKS[self.link]


@dataclass(frozen=True, repr=False)
class PoissonRegression(OfFamily):
    """The log of the rate is intercept + X w, and y counts the events in `exposure=`.

    Parameters
    ----------
    intercept
        Whether there is one. It is flat unless the prior names it.

    Examples
    --------
    >>> import bayesfit as bf
    >>> bf.fit(PoissonRegression(), bf.priors.Flat(), [2, 4, 8], X=[0, 1, 2]).mle.round(3).tolist()
    [0.693, 0.693]
    """

    _: KW_ONLY
    intercept: bool = True

    def response_family(self) -> Family:
        return families.Poisson()


@dataclass(frozen=True, repr=False)
class SoftmaxRegression(OfFamily):
    """Each class has its own coefficients, named `column[class]`.

    Parameters
    ----------
    reference
        By default the prior treats all classes alike, and what it leaves free sums to zero over
        them, as in scikit-learn. With a reference class the coefficients are contrasts with it,
        as in statsmodels.
    intercept
        Whether each class has one. They are flat unless the prior names them.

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

    def response_family(self) -> Family:
        return families.Softmax(self.reference)

    def classes_in(self, names: Sequence[Hashable]) -> pd.Index:
        """Each name ends with its class in brackets."""
        labels = dict.fromkeys(str(name).rpartition("[")[2].removesuffix("]") for name in names)
        reference = [] if self.reference is None else [self.reference]
        return declared([*reference, *labels], "truth")


@dataclass(frozen=True, repr=False)
class FromLoss(OfFamily):
    """The sum of a loss of intercept + X w, in the place of a negative log likelihood.

    `mle` is the plain minimiser and `map` the regularised one. There is no posterior or evidence.
    `predict` gives intercept + X w, whose sign is the class for a classification loss.

    Parameters
    ----------
    loss
        One of `bayesfit.losses`, or your own.
    intercept
        Whether there is one. It is flat unless the prior names it.
    success
        For a classification loss, which of two labels is the positive class.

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

    def response_family(self) -> Family:
        return LossFamily(self.loss)

    def response(self, given: Mapping[str, Any]) -> Response:
        return "binary" if self.loss.classifies else "number"

    def penalty_terms(self) -> tuple[float | None, tuple[str, ...]]:
        # scikit-learn's Ridge and Lasso are defined for the squared loss alone.
        if isinstance(self.loss, Squared):
            return LOSS_VARIANCE, ("mean-loss", "sklearn")
        return super().penalty_terms()
