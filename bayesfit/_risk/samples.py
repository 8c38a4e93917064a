"""Every outcome of a sample, or some simulated ones, and the estimates from each.

The samples are the groups of one fit, so a closed form takes them all at once.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from bayesfit._errors import DataError, ModelError, check_size
from bayesfit._estimation.checks import check_new_model
from bayesfit._estimation.estimation import Estimation
from bayesfit._inference.inference import Inference
from bayesfit._numeric import FloatArray, slices
from bayesfit._progress import progress_bar, with_progress
from bayesfit._risk.plans import Plan
from bayesfit._sampling.scores_rule import ScoresRule
from bayesfit._statistics.reduced import Reduced
from bayesfit.likelihoods._observations import Observations
from bayesfit.likelihoods._totals import Outcomes, Total

CELLS_AT_ONCE = 2**21
"""Rows times columns, of the samples that are fitted together: 16 MB."""
ROW_COPIES = 8
"""How many arrays the size of one sample it takes to draw and fit it."""
MOST_KEPT = 2000
"""Fits of single outcomes that are kept, since other true values can give the same ones."""
SUM_TO_ZERO = 1e-6
"""Of the largest coefficient. Those that sum to less over the classes sum to zero."""


class Effort(NamedTuple):
    """How many samples can be fitted in a few seconds."""

    most_samples: int
    least_samples: int
    most_outcomes: int
    rule: ScoresRule
    at_once: int


CLOSED_FORM = Effort(20_000, 1000, 400_000, ScoresRule(100), at_once=50_000)
"""20,000 samples leave an error of 1% in a mean squared error."""
NUMERICAL = Effort(500, 500, 2000, ScoresRule(8), at_once=1)
"""500 leave one of 6%, and much less in the difference between two estimators."""
SAMPLE_CELLS = 3e7
"""Samples times rows times columns, beyond which a closed form gets fewer samples."""


class Estimates(NamedTuple):
    """As (samples, estimators, parameters)."""

    values: FloatArray
    distances: FloatArray
    """Of the truth, as normal scores. A 95% interval covers it if this is at most 1.96."""
    outcomes: Outcomes | None
    """If the samples are all that there can be, and were not simulated."""

    @classmethod
    def of(cls, parts: list[FloatArray], outcomes: Outcomes | None) -> "Estimates":
        values, distances = np.concatenate(parts).swapaxes(0, 1)
        return cls(values, distances, outcomes)


@dataclass(frozen=True, eq=False)
class Sampling:
    plan: Plan
    posterior: bool
    samples: int | None
    seed: int

    def estimates(self, thetas: FloatArray) -> Iterator[Estimates]:
        """At each true value. All share their random numbers, so that a curve is smooth."""
        self._check_sums(thetas)
        plan = self.plan
        totals = [plan.likelihood.total(theta, plan.new, plan.frequency) for theta in thetas]
        known = [total for total in totals if total is not None]
        if known and self._can_share_a_fit:
            return self._of_totals(known, thetas)
        return self._of_rows(thetas)

    @property
    def _can_share_a_fit(self) -> bool:
        """Not if the prior learns from the data, since it would learn from all the samples."""
        prior = self.plan.prior
        return not prior.takes_units_from_data and not prior.is_hierarchical

    def _check_sums(self, thetas: FloatArray) -> None:
        function = self.plan.function.regression()
        if function is None or not function.outputs_shift_together:
            return
        by_class = thetas.reshape(len(thetas), function.outputs, -1)
        if abs(by_class.sum(1)).max() > SUM_TO_ZERO * abs(by_class).max():
            raise ModelError(
                "Without a reference class, each column's coefficients are estimated to sum to "
                "zero over the classes. Give true values that do, or the likelihood reference=."
            )

    def _effort(self, one_sample: Reduced) -> Effort:
        """This first fit also refuses a prior that does not go with the likelihood."""
        estimation = self._estimation(replace(one_sample, groups=None))
        check_new_model(estimation.model)
        is_quick = self._can_share_a_fit and estimation.inference.is_direct
        return CLOSED_FORM if is_quick else NUMERICAL

    # From a total

    def _of_totals(self, totals: list[Total], thetas: FloatArray) -> Iterator[Estimates]:
        first = totals[0].sample(np.random.default_rng(self.seed), 1)
        effort = self._effort(self._with_totals(totals[0], first))
        known: dict[bytes, Inference] = {}
        for total, theta in with_progress("true values", list(zip(totals, thetas))):
            outcomes = total.outcomes(effort.most_outcomes, effort.rule)
            if outcomes is None:
                size = self.samples or effort.most_samples
                values = total.sample(np.random.default_rng(self.seed), size)
            else:
                values = outcomes.totals
            parts = []
            for part in with_progress("samples", list(slices(len(values), effort.at_once))):
                key = values[part].tobytes()
                inference = known.get(key) or self._inference(
                    self._with_totals(total, values[part])
                )
                if effort.at_once == 1 and len(known) < MOST_KEPT:
                    known[key] = inference
                parts.append(self._results(inference, theta))
            yield Estimates.of(parts, outcomes)

    def _with_totals(self, total: Total, values: FloatArray) -> Reduced:
        return self.plan.with_statistics(total.statistics(_checked(values)), len(values))

    # From simulated rows

    @cached_property
    def _cells(self) -> int:
        """Of one sample."""
        plan = self.plan
        n_classes = 1 if plan.empty.classes is None else len(plan.empty.classes)
        cells = plan.size * (len(plan.empty.features) + n_classes)
        check_size(ROW_COPIES * cells, f"A sample of {plan.size:,} rows", "Use a smaller n.")
        return cells

    def _of_rows(self, thetas: FloatArray) -> Iterator[Estimates]:
        cells = self._cells
        effort = self._effort(self._drawn(thetas[0], 1, np.random.default_rng(self.seed)))
        size = int(np.clip(SAMPLE_CELLS / cells, effort.least_samples, effort.most_samples))
        size = self.samples or size
        at_once = min(effort.at_once, CELLS_AT_ONCE / cells) if self._can_share_a_fit else 1
        with progress_bar("samples", size * len(thetas)) as progress:
            for theta in thetas:
                rng, parts = np.random.default_rng(self.seed), []
                for part in slices(size, at_once):
                    samples = self._drawn(theta, part.stop - part.start, rng)
                    parts.append(self._results(self._inference(samples), theta))
                    progress.update(len(samples.n))
                yield Estimates.of(parts, None)

    def _drawn(self, theta: FloatArray, count: int, rng: np.random.Generator) -> Reduced:
        """So many samples, as groups."""
        plan, new = self.plan, self.plan.each_row
        likelihood, response = plan.likelihood, plan.schema.response
        rows = likelihood.observed(likelihood.observation(theta[None, None], new, plan.empty))
        y = _checked(rows.sample(rng, count)).reshape(count * len(new), -1)
        if response == "label":
            y = y.argmax(1) if y.shape[1] > 1 else y[:, 0].astype(np.intp)
        elif response != "table":
            y = y[:, 0]
        sample, row = np.divmod(np.arange(len(y)), len(new))
        observations = Observations(new[row], y, np.ones(len(y))).in_groups(sample)
        groups = pd.RangeIndex(count) if self._can_share_a_fit else None
        try:
            return observations.reduced(likelihood, replace(plan.empty, groups=groups))
        except DataError as error:
            raise ModelError(f"These true values give a y that cannot be fitted. {error}") from None

    # The estimates

    def _estimation(self, samples: Reduced) -> Estimation:
        plan = self.plan
        return Estimation(plan.likelihood, plan.prior, samples, plan.schema, None, self.seed)

    def _inference(self, samples: Reduced) -> Inference:
        return self._estimation(samples).inference

    def _results(self, inference: Inference, theta: FloatArray) -> FloatArray:
        """The `values` and the `distances` of `Estimates`, along the second axis.

        The truth is within an equal-tailed interval just when its cdf is, which spares the search
        for the interval's ends.
        """
        mle = inference.mle
        errors = abs(mle.value - theta)
        from_mle = np.where(errors == 0, 0, errors / mle.se)
        values = [mle.value, inference.map.value]
        if self.posterior:
            distribution = inference.posterior.distribution
            values.append(np.broadcast_to(distribution.mean(), errors.shape))
            below_truth = distribution.cdf(np.tile(theta, (len(errors), 1)))
            from_posterior = abs(special.ndtri(below_truth))
            distances = [from_mle, from_posterior, from_posterior]  # the MAP shares its interval
        else:
            distances = [from_mle, np.full(errors.shape, np.nan)]
        return np.array([values, distances]).transpose(2, 0, 1, 3)


def _checked(values: FloatArray) -> FloatArray:
    if not np.isfinite(values).all():
        raise ModelError("These true values give a y that is no finite number. Use milder ones.")
    return np.asarray(values, float)
