"""The likelihood function of a model that is linear only in its predictor."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from bayesfit._differences import agree, row_scale, trusted_row_derivatives
from bayesfit._errors import ModelError
from bayesfit._functions.base import RegressionFunction, regression_parameters
from bayesfit._functions.firth import Firth
from bayesfit._functions.guesses import some_rows
from bayesfit._functions.row_cost import RowCost, column_means
from bayesfit._numeric import FloatArray
from bayesfit._statistics.rows import Block, Rows
from bayesfit.families import Family
from bayesfit.parameters import VARIANCE
from bayesfit.parameters._parameter import ParameterVector
from bayesfit.priors import Prior

CHECKED_POINTS = 200
"""Fewer rows are repeated up to this many, so that one poor difference cannot fail a check."""


@dataclass(frozen=True, eq=False)
class Generalised(RegressionFunction):
    """The coefficients stand output by output, each output's intercept first."""

    statistics: Rows
    family: Family
    intercept: bool
    features: tuple[Hashable, ...]
    start: Mapping[Hashable, float] = field(default_factory=dict)
    """The user's, for the auxiliary parameters."""

    @classmethod
    def of(
        cls,
        groups: pd.Index | None,
        n: FloatArray,
        rows: Rows,
        family: Family,
        intercept: bool,
        features: tuple[Hashable, ...],
    ) -> "Generalised":
        columns = ("intercept", *features) if intercept else features
        names = columns
        if family.output_labels is not None:
            names = tuple(f"{name}[{label}]" for label in family.output_labels for name in columns)
        intercepts = range(0, len(names), len(columns)) if intercept else ()
        auxiliary = [replace(parameter, auxiliary=True) for parameter in family.auxiliary]
        parameters = regression_parameters(names, intercepts, auxiliary)
        parameters = replace(parameters, columns=columns * family.outputs)
        return cls(parameters, groups, n, rows, family, intercept, features)

    @property
    def outputs(self) -> int:
        return self.family.outputs

    @property
    def outputs_shift_together(self) -> bool:
        return self.family.outputs_shift_together

    @property
    def is_log_concave(self) -> bool:
        return self.family.log_concave

    @property
    def is_likelihood(self) -> bool:
        return self.family.is_likelihood

    @property
    def is_tested(self) -> bool:
        return self.family.is_tested

    @property
    def has_jeffreys_prior(self) -> bool:
        return self.family.has_skew and not self.family.auxiliary

    def log_jeffreys(self, theta: FloatArray) -> FloatArray:
        firth = Firth(self.cost())
        points = firth.coordinates.centre(theta.reshape(-1, theta.shape[-1]))
        return firth.log_prior(points).reshape(theta.shape[:-1])

    def default_priors(self, named: Collection[Hashable]) -> Mapping[Hashable, Prior]:
        own = self.family.default_priors
        return {name: prior for name, prior in own.items() if name not in named}

    def noise_sd(self, auxiliary: FloatArray) -> FloatArray:
        """The family's noise as an sd or scale, at each row of auxiliary parameters, or else 1."""
        declared = self.parameters.declared[1:]
        for parameter, place in ParameterVector(declared):
            if parameter.name == self.family.noise:
                values = auxiliary[:, place.start]
                return np.sqrt(values) if parameter.support == VARIANCE else values
        return np.ones(len(auxiliary))

    def constants(self) -> FloatArray:
        return self.statistics.constants()

    def cost(self, centred: bool = True) -> RowCost:
        cost = super().cost(centred)
        assert isinstance(cost, RowCost)
        return cost

    def _cost(self, centred: bool) -> RowCost:
        return RowCost.of(
            self.statistics, self.family, len(self.features), self.intercept, centred, self.start
        )

    @cached_property
    def cost_about_means(self) -> RowCost:
        """Without an intercept, that of the columns less their means."""
        cost = self.cost()
        means = column_means(self.statistics, self.n[0]) if self.n[0] else cost.predictor.centre
        return self.cost_about(means)

    def cost_about(self, centre: FloatArray) -> RowCost:
        """Without an intercept, that of the columns less these values."""
        cost = self.cost()
        return replace(cost, predictor=replace(cost.predictor, centre=centre))

    def check_derivatives(self) -> None:
        """Those that a family states must be its density's, on some rows around the start."""
        if self.is_tested or not self.n.sum():
            return
        cost, rows = self.cost(), some_rows(self.statistics)
        block = rows[np.arange(max(len(rows), CHECKED_POINTS)) % len(rows)]
        given = cost.predictor.given(block)
        logpdf = partial(self.family.logpdf, block.y, **given)
        start = cost.predictor.eta(cost.start, block)
        scale = row_scale(logpdf, start)
        eta = start + scale * np.random.default_rng(0).uniform(-0.5, 0.5, start.shape)
        stated = self.family.derivatives(block.y, eta, **given)
        for which, own, expected in zip(
            ("first", "second"), stated, trusted_row_derivatives(logpdf, eta)
        ):
            if not agree(own, expected):
                raise ModelError(
                    f"The {which} of the derivatives() of {self.family!r} is not that of its "
                    "logpdf(). Mend it, or leave the method out."
                )

    def starting_at(self, start: Mapping[Hashable, float]) -> "Generalised":
        auxiliary = self.names[len(self.coefficients) :]
        return replace(self, start={name: start[name] for name in auxiliary if name in start})

    def auxiliary_start(self) -> FloatArray:
        return self.cost().predictor.auxiliary[0]

    @cached_property
    def _log_constant(self) -> float:
        return float(self.statistics.total(partial(_log_constant, self.family)))

    def log_constant(self, auxiliary: FloatArray) -> float:
        return self._log_constant


def _log_constant(family: Family, block: Block) -> float:
    return float(family.log_constant(block.y, **block.inputs) @ block.weight)
