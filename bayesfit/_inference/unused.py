"""Setting aside an empty level or class, so that it leaves the other coefficients a posterior."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bayesfit._distributions.padded import Padded
from bayesfit._errors import listing
from bayesfit._functions.generalised import Generalised
from bayesfit._functions.rank import RowSpace
from bayesfit._functions.results import Evidence, Flag, Posterior
from bayesfit._inference import cut_points
from bayesfit._model.model import Model
from bayesfit._numeric import BoolArray, FloatArray
from bayesfit._statistics.rows import Block
from bayesfit.families import Family


@dataclass(frozen=True, eq=False)
class Remainder:
    """One group's model without the coefficients of which neither data nor prior says anything.

    Those are a column of zeros under a flat prior, and a class without rows whose intercept is
    flat. That intercept goes to minus infinity, where the class drops out of the likelihood. So
    does an empty category at an end of an ordinal scale, as its flat cut point goes to infinity.
    """

    model: Model
    whole: Model
    kept: BoolArray
    """Marks the parameters of the whole that are left."""
    zero_columns: BoolArray
    """Marks the coefficients that are set aside because their column is zero."""
    limits: FloatArray
    """For predictions, the value of each parameter that is set aside."""

    @classmethod
    def of(cls, whole: Model) -> "Remainder | None":
        """None if there is nothing to set aside, or nothing left."""
        function = whole.generalised
        if function is None or not function.n[0]:
            return None
        family, rows = function.family, function.statistics
        if cut_points.applies(whole):
            return cls._without_end_categories(whole, rows.total(partial(_totals, family)))
        if not whole.n_coefficients:
            return None
        flat = whole.coefficient_prior.uncovered.reshape(family.outputs, -1)
        is_zero = function.constants() == 0
        columns = ~(flat.all(0) & (np.append(False, is_zero) if function.intercept else is_zero))
        outputs = np.ones(family.outputs, bool)
        absent = family.without_outputs(rows.total(partial(_totals, family)), flat[:, 0])
        if absent is not None and function.intercept:
            if len(absent.classes) < 2:
                return None
            family, outputs, rows = absent.family, absent.outputs, rows.reclass(absent.classes)
        coefficients = np.outer(outputs, columns).ravel()
        kept = np.append(coefficients, np.ones(whole.n_auxiliary, bool))
        joint = whole.joint.restricted(kept)
        if coefficients.all() or not coefficients.any() or joint is None:
            return None
        slopes = np.flatnonzero(columns[int(function.intercept) :])
        smaller = Generalised.of(
            None,
            function.n,
            rows if columns.all() else rows.refeature(slopes),
            family,
            function.intercept,
            tuple(function.features[j] for j in slopes),
        )
        model = replace(whole, function=smaller, joint=joint)
        limits = np.where(whole.parameters.is_intercept, -np.inf, 0.0)
        return cls(model, whole, kept, np.tile(~columns, len(outputs)), limits)

    @classmethod
    def _without_end_categories(cls, whole: Model, counts: FloatArray) -> "Remainder | None":
        lowest, highest = np.flatnonzero(counts)[[0, -1]]
        cuts = np.arange(whole.n_auxiliary)
        is_between = (lowest <= cuts) & (cuts < highest)
        if is_between.all() or not is_between.any():
            return None
        model = cut_points.restricted(whole, np.arange(lowest, highest + 1))
        slopes = np.ones(whole.n_coefficients, bool)
        limits = np.append(0 * slopes, np.where(cuts < lowest, -cut_points.FAR, cut_points.FAR))
        return cls(model, whole, np.append(slopes, is_between), ~slopes, limits)

    def padded(self, posterior: Posterior) -> Posterior:
        """The whole model's posterior, from this one's."""
        message = (
            f"No row bears on {listing(self.whole.names(~self.kept))}, so under a flat prior there "
            "is no posterior for it. The other coefficients are unaffected. Drop the empty level "
            "or class, or give it a prior."
        )
        positions = np.flatnonzero(self.kept)
        # For predictions: such a class never occurs, and a row of such a level has no answer.
        zeros = np.flatnonzero(self.zero_columns)
        return replace(
            posterior,
            distribution=Padded(posterior.distribution, positions, np.full(len(self.kept), np.nan)),
            evidence=lambda: Evidence(np.full(1, np.nan)),
            flags=(*posterior.flags, Flag("improper_posterior", message, warn=True)),
            working=Padded(posterior.distribution, positions, self.limits),
            spaces=(RowSpace.of(np.zeros((1, 1, len(zeros))), zeros),) if len(zeros) else (),
        )


def _totals(family: Family, block: Block) -> FloatArray:
    return family.totals(block.y, block.weight, **block.inputs)
