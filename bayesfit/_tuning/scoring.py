"""How well some estimates predict rows that were held out."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bayesfit import losses
from bayesfit._errors import ModelError
from bayesfit._model.model import Model
from bayesfit._numeric import FloatArray, IntArray
from bayesfit._statistics.reduced import Reduced
from bayesfit._statistics.rows import Block, Rows
from bayesfit.families import Family
from bayesfit.likelihoods import Likelihood
from bayesfit.likelihoods._inputs import NewData
from bayesfit.parameters._parameter import ParameterVector


def checked_score(
    likelihood: Likelihood, score: Any, inputs: Mapping[str, Any]
) -> losses.Loss | None:
    """The user's `score=`, or None if the model's own cost serves, which needs no rows kept."""
    if score is None or (likelihood.is_linear and _is_squared_error(score)):
        return None
    if not isinstance(score, losses.Loss):
        raise ModelError(f"score= takes a loss such as losses.Absolute(), not {score!r}.")

    response = likelihood.response({})
    is_classifier = response in ("binary", "label")
    # The probability of a success is a number too, so a loss of either kind can score it.
    predicts_probability = response == "binary" and likelihood.discrete
    if score.classifies != is_classifier and not predicts_probability:
        kind = "classification" if is_classifier else "regression"
        raise ModelError(f"{score!r} cannot score {likelihood!r}. Use a {kind} loss.")
    if "censored" in likelihood.inputs and inputs["censored"] is not None:
        raise ModelError(
            f"{score!r} cannot score censored rows, whose y is only a bound. Leave score= out, "
            "to use the log likelihood."
        )
    return score


def _is_squared_error(score: Any) -> bool:
    """A subclass of `Squared` counts too, unless it has a shape of its own."""
    return isinstance(score, losses.Squared) and type(score).shape is losses.Squared.shape


def predictable_part(tested: Model, fitted: Model) -> Model:
    """The held-out rows of one group, without those whose outcome the training rows never show.

    Under a flat intercept such an outcome has the probability 0 at every strength. Its score says
    only where a descent towards infinity stopped.
    """
    function, training = tested.generalised, fitted.generalised
    if function is None or training is None:
        return tested
    has_flat_intercept = training.intercepts[fitted.coefficient_prior.flat].any()
    if training.cost().has_finite_intercepts or not has_flat_intercept:
        return tested
    totals = training.statistics.total(partial(_totals, training.family))
    rows = function.statistics.map(partial(_seen_rows, training.family, totals))
    n = np.array([rows.total(_total_weight)])
    return replace(tested, function=replace(function, statistics=rows, n=n))


def _totals(family: Family, block: Block) -> FloatArray:
    return family.totals(block.y, block.weight, **block.inputs)


def _seen_rows(family: Family, totals: FloatArray, block: Block) -> Block:
    return block[~family.unseen(totals, block.y, **block.inputs)]


def _total_weight(block: Block) -> float:
    return float(block.weight.sum())


def own_costs(model: Model, thetas: FloatArray) -> FloatArray:
    """One group's total cost at each row of `thetas`.

    Under Gaussian noise that is the sum of squared errors. Otherwise it is the negative log
    likelihood, or the loss that the model minimises.
    """
    function = model.regression
    assert function is not None
    if not function.has_gaussian_noise:
        return -function.log_likelihood_of_group(thetas)
    cost = function.cost()
    half_squares, _ = cost.many(cost.coordinates.centre(thetas))
    return 2 * half_squares


def total_losses(model: Model, thetas: FloatArray, loss: losses.Loss, data: Reduced) -> FloatArray:
    """One group's total `loss` at each row of `thetas`. Of `data`, only the labels are used."""
    labels = replace(data, statistics=Rows([]))
    family = None if model.generalised is None else model.generalised.family
    scorer = _Scorer(model.likelihood, family, loss, labels)
    return model.function.statistics.total(partial(scorer.totals, thetas))


@dataclass(frozen=True, eq=False)
class _Scorer:
    """A loss of a model's predictions. It holds no rows, so it can travel to Dask's workers."""

    likelihood: Likelihood
    family: Family | None
    """Every model of classes has one."""
    loss: losses.Loss
    labels: Reduced

    def totals(self, thetas: FloatArray, block: Block) -> FloatArray:
        """The loss of a block of rows, at each row of `thetas`."""
        new = NewData(np.zeros(len(block), np.intp), block.inputs, block.unshifted)
        if not self.loss.classifies:
            by_row = self._of_numbers
        elif self.likelihood.response({}) == "label":
            by_row = self._of_classes
        else:
            by_row = self._of_two_outcomes
        return np.array([by_row(theta, new, block) @ block.weight for theta in thetas])

    def _of_numbers(self, theta: FloatArray, new: NewData, block: Block) -> FloatArray:
        """The loss of y against its expected value."""
        return self._loss(block.y, self._expected(theta, new)[:, 0])

    def _of_two_outcomes(self, theta: FloatArray, new: NewData, block: Block) -> FloatArray:
        """The loss of each success and each failure, with the log odds as the prediction."""
        log_odds = self._log_odds(theta, new)
        of_success = self._loss(np.ones(len(block)), log_odds)
        of_failure = self._loss(np.zeros(len(block)), log_odds)
        failures = block.inputs.get("trials", 1) - block.y
        return block.y * of_success + failures * of_failure

    def _of_classes(self, theta: FloatArray, new: NewData, block: Block) -> FloatArray:
        """The loss of the margin: the log probability of the true class less that of its rival.

        For a loss such as the logistic, the rival is all the other classes together, which gives
        the cross-entropy. For a loss such as the hinge, it is the likeliest of them.
        """
        log_p = self._log_class_probabilities(theta, new)
        rows = np.arange(len(block))
        of_true_class = log_p[rows, block.y]
        log_p[rows, block.y] = -np.inf
        if self.loss.vanishes_at_infinity:
            of_rival = np.logaddexp.reduce(log_p, axis=1)
        else:
            of_rival = log_p.max(axis=1)
        return self._loss(np.ones(len(block)), of_true_class - of_rival)

    def _loss(self, y: FloatArray, predicted: FloatArray) -> FloatArray:
        value, _, _ = self.loss.terms(y, predicted)
        return value

    # What one vector of parameters predicts for each row.

    def _expected(self, theta: FloatArray, new: NewData) -> FloatArray:
        return self.likelihood.expected(theta[None, None], new, self.labels)[0]

    def _predictor(self, theta: FloatArray, new: NewData) -> FloatArray:
        return new.linear(theta[None, None], bool(self.likelihood.has_intercept))[0, :, 0]

    def _log_odds(self, theta: FloatArray, new: NewData) -> FloatArray:
        """Under the logit link this is the predictor, which also stands for it in a loss."""
        assert self.family is not None
        if self.family.link == "logit" or not self.family.is_likelihood:
            return self._predictor(theta, new)
        log_p = self._log_probabilities(np.array([0.0, 1.0]), theta, new)
        return log_p[:, 1] - log_p[:, 0]

    def _log_class_probabilities(self, theta: FloatArray, new: NewData) -> FloatArray:
        assert self.family is not None and self.labels.classes is not None
        if self.family.output_labels is not None:  # it predicts the probability of each class
            return np.log(self._expected(theta, new))
        return self._log_probabilities(np.arange(len(self.labels.classes)), theta, new)

    def _log_probabilities(
        self, outcomes: FloatArray | IntArray, theta: FloatArray, new: NewData
    ) -> FloatArray:
        """The family's `logpdf` of each outcome in a single trial, as rows by outcomes."""
        assert self.family is not None
        auxiliary = ParameterVector(tuple(self.family.auxiliary))
        given = {**new.inputs, **auxiliary.by_name(theta[len(theta) - auxiliary.size :])}
        if "trials" in given:
            given["trials"] = np.ones(len(new))
        eta = self._predictor(theta, new)[None]
        log_p = [self.family.logpdf(np.full(len(new), y), eta, **given)[0] for y in outcomes]
        return np.column_stack(log_p)
